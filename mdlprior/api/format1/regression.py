"""The records of format 1 that regressions use, with those that densities share.

Each function takes the fields that the first release wrote. Where today's class has the very same
fields, it serves as the function. Records that have no counterpart wait as namespaces.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from mdlprior import search
from mdlprior.api.supplied import Supplied
from mdlprior.codes.prior import Prior
from mdlprior.data.encoder import Encoder
from mdlprior.data.expansion import Expansion, TermCodes, learn, made_up_rows
from mdlprior.data.functions import Functions
from mdlprior.data.observed import Observed
from mdlprior.data.saving import check_probes, no_columns, no_inputs
from mdlprior.data.scope import FORMULA_VERSION, SavedScope, Scope, with_distinct_calls
from mdlprior.data.table import Provenance, Table
from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.distortions import absolute, custom, gaussian, logistic, negative_binomial, poisson
from mdlprior.distortions.custom import Distortion
from mdlprior.distortions.loss import Guess, Loss
from mdlprior.distortions.squared import Squared
from mdlprior.distortions.zero_one import ZeroOne
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.posterior import Moments
from mdlprior.fitting.reduction import Reduction
from mdlprior.lists.candidates.component import CandidatesDesign
from mdlprior.lists.candidates.losses import Fixed
from mdlprior.lists.linear.subsets import Linear, SubsetsDesign
from mdlprior.lists.model_list import Design
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.net import Net
from mdlprior.lists.network.networks import Network, NetworkDesign
from mdlprior.lists.network.search.multistart import NetworkPool
from mdlprior.lists.network.training import NetFit
from mdlprior.lists.network.training_set import TrainingSet
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.dictionary import Dictionary, Hierarchy
from mdlprior.lists.series.polynomial import Polynomial
from mdlprior.lists.series.pool import Pool
from mdlprior.lists.series.series import SeriesDesign
from mdlprior.lists.series.spline import Spline
from mdlprior.lists.series.trigonometric import Trigonometric
from mdlprior.regression.fit import RegressionData, RegressionFit
from mdlprior.regression.options import RegressionOptions
from mdlprior.regression.training import Training
from mdlprior.runtime.arrays import Floats, Ragged
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Ensemble, Request, Scored, SearchReport, SearchResult
from mdlprior.storage.values import TYPES

_PROBES = 16  # A formula was saved with its columns on about so many of its rows, evenly spaced.
_RECORDS: dict[str, Callable[..., Any]] = {
    **{name: each.build for name, each in TYPES.items()},
    "objects": lambda items: np.array(items, object),
    "options": lambda criterion, **rest: RegressionOptions(criterion, **rest),
    "request": Request,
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
    "hyperbolic formula": absolute.HyperbolicFormula,
    "guess": lambda level, **rest: Guess(level, **rest),
    "variables": Variables,
    "terms": Terms,
    "table": lambda encoder, **rest: Table(encoder=_encoder(encoder), **rest),
    "ragged": Ragged,
    "reduction": Reduction,
    "setting": Regression,
    "rows": Rows,
    "fixed": Fixed,
    "axis": Axis,
    "dictionary": Dictionary,
    "hierarchy": Hierarchy,
    "network pool": lambda task, networks, ends, heights, n_fits: NetworkPool(
        task, networks, ends, heights, n_fits
    ),
    "network task": TrainingSet,
    "network inputs": lambda squashed, squashes, **rest: Inputs(
        heavy_tailed=squashed, asinh_constants=squashes, **rest
    ),
    "trained": NetFit,
    "net": Net,
    "report": SearchReport,
    "scored": Scored,
    "ensemble": Ensemble,
    "moments": Moments,
    "findings": partial(SearchResult, None),  # type: ignore[type-var]  # Its problem comes later.
    **dict.fromkeys(
        ("training", "design", "observed", "encoder", "grown", "pool", "networks"), SimpleNamespace
    ),
}


def records(supplied: Supplied) -> dict[str, Callable[..., Any]]:
    own = cast(Distortion, supplied.distortion)  # "custom" comes first, and checks it.
    return _RECORDS | {
        "formula": partial(_formula, supplied),
        "candidates": lambda names, bits: supplied.candidates(names, bits),
        "functions": lambda names, are_votes, dimensions: Functions(
            supplied.named(names), are_votes, dimensions
        ),
        "custom": lambda name, start: custom.Custom(supplied.own_distortion(name), start),
        "custom formula": lambda has_sigma, guess: custom.Callback(own.loss, has_sigma, guess),
    }


def _formula(
    supplied: Supplied,
    terms: TermCodes,
    inputs: Variables,
    row_dependent: tuple[str, ...],
    probes: Floats,
    version: int = 1,
    **names: Any,
) -> Expansion:
    """It kept its rows in place of what its transforms had learnt from them."""
    codes = list(dict.fromkeys(code for term in terms for code, _ in term))
    scope = supplied.scope(codes, SavedScope(version=version, **names))  # type: ignore
    spec = learn(terms, inputs, scope).model_spec
    if not row_dependent:
        rows = np.arange(0, inputs.n_rows, inputs.n_rows // _PROBES + 1)
        check_probes(Expansion(spec, scope, inputs.at(rows)), probes)
    calls = [code for code in codes if "(" in code and version < FORMULA_VERSION]
    outdated = tuple(scope.readable(code) for code in calls if _has_changed(code, inputs, scope))
    return Expansion(spec, scope, made_up_rows(inputs), row_dependent, outdated)


def _has_changed(code: str, inputs: Variables, scope: Scope) -> bool:
    """Whether a factor would have other values in a new fit."""
    if with_distinct_calls(code) != code:
        return True
    terms = [[[code, "python"]]]
    try:
        today = learn(terms, inputs, replace(scope, version=FORMULA_VERSION))
    except ValueError:  # A new fit would refuse it.
        return True
    return not np.array_equal(today, learn(terms, inputs, scope))


def converted(
    training: SimpleNamespace, options: RegressionOptions, found: list[SearchResult]
) -> RegressionFit:
    """The result that these searches gave. None is repeated."""
    designs = [_design(each, training.loss, training.input_names) for each in training.designs]
    n = _reduction(training.designs[0].data).n
    tables = training.observed.tables or [_layout(training, each, n) for each in designs]
    has_exp10 = re.search(r"\bexp10\(", training.response_name) is not None
    first = tables[0]  # Its weights count trials too.
    provenance = Provenance(
        has_sample_weight=first.weights is not None
        and not np.array_equal(first.weights, first.trials),
        is_outdated=has_exp10 and getattr(training, "formula_version", 1) < FORMULA_VERSION,
    )
    event = training.event  # A table had no classes if they were numbers.
    classes = first.classes or (None if event is None else [f"not {event}", event])
    encoders = {id(each.encoder.expansion): each.encoder for each in tables}
    own: dict[str, Any] = {"classes": classes, "provenance": provenance}
    tables = [replace(each, encoder=encoders[id(each.encoder.expansion)], **own) for each in tables]
    designs = [replace(each, encoder=encoders[id(each.encoder.expansion)]) for each in designs]

    observed = Observed.sharing(tables if training.observed.tables else [])
    layouts = [each.without_rows() for each in tables]
    data = RegressionData(layouts, observed, training.given_loss, n, training.n_obs)
    fit, top = RegressionFit(data, options), options.request.top
    fit.training = Training(designs)
    problems = fit.training.problems(fit.training.criterion(options, n), top)
    found = [each.of_problem(problem) for each, problem in zip(found, problems, strict=True)]
    fit.union = fit.training.union(found, top)
    return fit


def _reduction(data: Any) -> Any:
    """A design's `data` was a reduction, or held one, or else had its own count of rows."""
    return getattr(data, "reduction", data)


def _design(old: SimpleNamespace, loss: Loss, inputs: list[str]) -> Design:
    """One record served every list, so which of its fields are filled tells the list."""
    shared, data = (old.terms, old.kept, _encoder(old.encoder), loss), old.data
    if hasattr(data, "pool"):
        return NetworkDesign(*shared, data.inputs, data.pool, old.band)
    if hasattr(old.models, "functions"):
        return CandidatesDesign(*shared, data, old.models.bits)
    fitting = _reduction(data), data if hasattr(data, "reduction") else None
    if old.grown is None:
        return SubsetsDesign(*shared, *fitting, old.models)
    # The encoder had the whole pool, and `grown` only those of its terms that were kept.
    whole, kept = old.encoder.basis, old.grown.pool
    basis = replace(Pool(whole.dictionary, whole.terms).basis, ends=whole.ends)
    pool = Pool(kept.dictionary, kept.terms, old.grown.models)
    return SeriesDesign(*shared, *fitting, old.models.family, inputs, pool, basis, old.band)


def _encoder(old: SimpleNamespace) -> Encoder:
    return Encoder(**{name: each for name, each in vars(old).items() if name != "basis"})


def _layout(training: SimpleNamespace, design: Design, n: float) -> Table:
    """For a file without rows, which has no tables either."""
    encoder, terms = design.encoder, design.terms
    columns = inputs = no_inputs(encoder)
    if encoder.expansion is not None:
        columns = no_columns(encoder.expansion.column_names)
    if columns.column_names != terms.column_names:  # The design has left some out, or is a series.
        terms = Terms.one_per_variable(columns)
    return Table(
        columns=columns,
        terms=terms,
        response=np.empty(0),
        response_name=training.response_name,
        weights=None if n == training.n_obs else np.empty(0),
        offset=np.empty(0) if encoder.has_offset else None,
        n_dropped=training.n_dropped,
        encoder=encoder,
        inputs=inputs,
        array_dimensions=getattr(encoder.expansion, "array_dimensions", None),
    )
