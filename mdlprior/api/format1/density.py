"""The records that a file may hold, under the names that it knows them by.

These names and their fields are the format. A class may move or be renamed, and may gain a field
with a default. Any other change needs a new `netcdf.VERSION`, and a migration from the old one.
"""

from functools import partial
from typing import Any, cast

from mdlprior import search
from mdlprior.api.options import Options
from mdlprior.api.saved.supplied import Supplied
from mdlprior.api.training import Design, Training
from mdlprior.codes.normal import NormalCode
from mdlprior.codes.prior import Prior
from mdlprior.data.encoder import Encoder
from mdlprior.data.observed import Observed
from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.density.data import observations, sample, single
from mdlprior.density.fitting import bench, expansion, fitted, tilts
from mdlprior.density.models import bend, catalogue, cores, joint, mixture, named, warps
from mdlprior.density.options import DensityOptions
from mdlprior.density.search import branches
from mdlprior.density.training import DensityTraining
from mdlprior.distortions import absolute, gaussian, logistic, negative_binomial, poisson
from mdlprior.distortions.loss import Guess
from mdlprior.distortions.squared import Squared
from mdlprior.distortions.zero_one import ZeroOne
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.posterior import Moments
from mdlprior.fitting.reduction import Reduction
from mdlprior.fitting.space import Space
from mdlprior.lists.candidates.losses import Fixed
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.network.fitting import pool, task, training
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.net import Net
from mdlprior.lists.network.networks import Network
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.dictionary import Dictionary, Hierarchy
from mdlprior.lists.series.growth import Grown
from mdlprior.lists.series.polynomial import Polynomial
from mdlprior.lists.series.pool import Pool
from mdlprior.lists.series.spline import Spline
from mdlprior.lists.series.trigonometric import Trigonometric
from mdlprior.runtime.arrays import Ragged
from mdlprior.runtime.workers import Workers
from mdlprior.search import result as findings
from mdlprior.storage.graph import Kind
from mdlprior.storage.values import VALUES

_OPTIONS = {
    "options": Options,
    "density options": DensityOptions,
    "request": findings.Request,
    "workers": Workers,
    "prior": Prior,
    "linear": Linear,
    "polynomial": Polynomial,
    "spline": Spline,
    "trigonometric": Trigonometric,
    "network": Network,
    "exhaustive": search.Exhaustive,
    "branch and bound": search.BranchAndBound,
    "sampling": search.Sampling,
    "greedy": search.Greedy,
}
_DISTORTIONS = {
    "gaussian": gaussian.Gaussian,
    "logistic": logistic.Logistic,
    "poisson": poisson.Poisson,
    "negative binomial": negative_binomial.NegativeBinomial,
    "squared": Squared,
    "absolute": absolute.Absolute,
    "zero-one": ZeroOne,
    "gaussian formula": gaussian.GaussianFormula,
    "logistic formula": logistic.LogisticFormula,
    "poisson formula": poisson.PoissonFormula,
    "negative binomial formula": negative_binomial.NegativeBinomialFormula,
    "hyperbolic formula": task.HyperbolicFormula,
}
_REGRESSIONS = {
    "training": Training,
    "design": Design,
    "variables": Variables,
    "terms": Terms,
    "encoder": Encoder,
    "ragged": Ragged,
    "reduction": Reduction,
    "setting": Regression,
    "rows": Rows,
    "fixed": Fixed,
    "axis": Axis,
    "dictionary": Dictionary,
    "hierarchy": Hierarchy,
    "pool": Pool,
    "grown": Grown,
    "networks": pool.Networks,
    "network pool": pool.NetPool,
    "network task": task.TrainingSet,
    "network inputs": Inputs,
    "trained": training.Trained,
    "net": Net,
    "report": findings.SearchReport,
    "scored": findings.Scored,
    "ensemble": findings.Ensemble,
    "moments": Moments,
}
_DENSITIES = {
    "density training": DensityTraining,
    "column": sample.Column,
    "summary": single.Summary,
    "variable": single.Variable,
    "observations": observations.Observations,
    "branch": branches.Branch,
    "root": branches.Root,
    "found": branches.Found,
    "fitted": fitted.Fitted,
    "normal code": NormalCode,
    "named": named.Named,
    "line": warps.Line,
    "half-line": warps.HalfLine,
    "interval warp": warps.Interval,
    "mixture": mixture.Mixture,
    "joint": joint.Joint,
    "standardiser": joint.Standardiser,
    "bend": bend.Bend,
    "copula": cores.Copula,
    "elliptical": cores.Elliptical,
    "catalogue": catalogue.Catalogue,
    "unit axis": catalogue.UnitAxis,
    "space": Space,
    "tally": tilts.Tally,
    "density criterion": expansion.Criterion,
}


def _less(record: type, build: Any, *derived: str) -> Kind:
    """Without the fields that `build` can do without."""
    fields = Kind.of(record).fields
    return Kind(
        record, lambda own: {k: v for k, v in fields(own).items() if k not in derived}, build
    )


_PARTIAL = {
    "guess": Kind(
        Guess,
        lambda own: dict(zip(("level", "unit", "log_sigma"), own, strict=True)),
        lambda level, **rest: Guess(level, **rest),
    ),
    "table": _less(Table, Table, "index"),
    "sample": _less(sample.Sample, sample.Sample, "labels"),
    "findings": _less(
        findings.SearchResult, partial(findings.SearchResult, cast(Any, None)), "problem"
    ),
    "expansion": _less(expansion.Expansion, expansion.Expansion, "leaders"),
    "bench": _less(bench.Bench, bench.bench, "rules", "reduction"),
    "observed": Kind(
        Observed, lambda own: {"tables": own.tables if own.is_held else []}, Observed.sharing
    ),
}


def kinds(supplied: Supplied) -> dict[str, Kind]:
    records = _OPTIONS | _DISTORTIONS | _REGRESSIONS | _DENSITIES
    whole = {name: Kind.of(record) for name, record in records.items()}
    return VALUES | whole | _PARTIAL | supplied.kinds
