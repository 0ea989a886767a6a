"""Choose and average statistical models by description length, after Barron (1991)."""

from mdlprior import codes
from mdlprior.api.density_selection import DensitySelection
from mdlprior.api.load import load
from mdlprior.api.select import select
from mdlprior.api.select_density import select_density
from mdlprior.api.selection import Selection
from mdlprior.api.study import resolvability, risk_study
from mdlprior.codes.prior import Prior
from mdlprior.distortions import Absolute, Binomial, Distortion, Squared
from mdlprior.lists.candidates.functions import Candidates
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.network.networks import Network
from mdlprior.lists.series.polynomial import Polynomial
from mdlprior.lists.series.spline import Spline
from mdlprior.lists.series.trigonometric import Trigonometric
from mdlprior.messages import (
    DroppedRowsWarning,
    DroppedTermWarning,
    MDLWarning,
    PointMassWarning,
    SearchWarning,
)
from mdlprior.plots.study import plot_study
from mdlprior.search import BranchAndBound, Exhaustive, Greedy, Sampling

__version__ = "0.1.0"

__all__ = [
    "Absolute",
    "Binomial",
    "BranchAndBound",
    "Candidates",
    "DensitySelection",
    "Distortion",
    "DroppedRowsWarning",
    "DroppedTermWarning",
    "Exhaustive",
    "Greedy",
    "Linear",
    "MDLWarning",
    "Network",
    "PointMassWarning",
    "Polynomial",
    "Prior",
    "Sampling",
    "SearchWarning",
    "Selection",
    "Spline",
    "Squared",
    "Trigonometric",
    "codes",
    "load",
    "plot_study",
    "resolvability",
    "risk_study",
    "select",
    "select_density",
]
