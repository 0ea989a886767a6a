"""Choose and average statistical models by description length, after Barron (1991)."""

from mdlprior import codes
from mdlprior.codes.prior import Prior
from mdlprior.distortions import Absolute, Binomial, Distortion, Squared
from mdlprior.messages import (
    DroppedRowsWarning,
    DroppedTermWarning,
    MDLWarning,
    PointMassWarning,
    SearchWarning,
)
from mdlprior.models.candidates import Candidates
from mdlprior.models.linear import Linear
from mdlprior.models.network import Network
from mdlprior.models.polynomial import Polynomial
from mdlprior.models.spline import Spline
from mdlprior.models.trigonometric import Trigonometric
from mdlprior.plots.study import plot_study
from mdlprior.search import BranchAndBound, Exhaustive, Greedy, Sampling
from mdlprior.selection.density_selection import DensitySelection
from mdlprior.selection.saved.load import load
from mdlprior.selection.select import select
from mdlprior.selection.select_density import select_density
from mdlprior.selection.selection import Selection
from mdlprior.selection.study import resolvability, risk_study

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
