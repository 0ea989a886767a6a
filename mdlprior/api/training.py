"""From checked rows to what a result keeps of them, for each model list."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mdlprior.api.choices import Choices
from mdlprior.api.scale import check_scale
from mdlprior.codes.prior import Prior
from mdlprior.data.encoder import Encoder
from mdlprior.data.observed import Observed
from mdlprior.data.scope import FORMULA_VERSION
from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Loss, Response
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.gaussian.criteria import DescriptionLength
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.regression import Regression, full_columns
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.problem import Scales
from mdlprior.fitting.reduction import Reduction, independent, informative_columns, reduce_table
from mdlprior.fitting.space import Space
from mdlprior.lists.candidates.functions import Candidates
from mdlprior.lists.candidates.losses import Fixed
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.network import Network
from mdlprior.lists.network.fitting.pool import Networks
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.inputs import Inputs
from mdlprior.lists.network.search.race import grow_networks
from mdlprior.lists.network.terms import network_terms
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.dictionary import Dictionary, Series
from mdlprior.lists.series.growth import Grown, grow
from mdlprior.messages import DroppedTermWarning, quoted, warn
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints
from mdlprior.search import check_endless
from mdlprior.search.greedy import climb
from mdlprior.search.result import Request

ModelList = Linear | Series | Network | Candidates
_MARGIN = 0.2
_MERGED_CELLS = 2**13


class Design(NamedTuple):
    """One model list on the training rows."""

    models: ModelList
    terms: Terms
    kept: Flags
    """Which columns the models may use."""
    data: Reduction | Regression | Fixed | Networks
    """Gaussian regression keeps only a reduction of the rows."""
    encoder: Encoder
    grown: Grown | None = None
    band: tuple[float, float] = (-np.inf, np.inf)

    @property
    def reduction(self) -> Reduction:
        """For `Linear` or a series, under any loss."""
        reduction = self.data.reduction if isinstance(self.data, Regression) else self.data
        assert isinstance(reduction, Reduction)
        return reduction

    @property
    def starts(self) -> Ints | None:
        return self.grown.models if self.grown and len(self.grown.models) else None


class Training(NamedTuple):
    designs: list[Design]
    loss: Loss
    response_name: str
    event: object
    """The class that predictions speak of, if there are two."""
    input_names: list[str]
    left_out: list[str]
    n_obs: int
    n_dropped: int
    observed: Observed
    given_loss: Loss
    """Before any pilot fit has set its λ."""
    formula_version: int = 1
    """The meanings that the functions in the response's formula had."""


def train(tables: list[Table], loss: Loss, lists: list[ModelList], choices: Choices) -> Training:
    """Each list comes with the table as it reads it."""
    fitted, first = loss.prepare(tables[0])
    if (
        not loss.is_discrete
        and np.ptp(first.response - (0 if first.offset is None else first.offset)) == 0
    ):
        raise constant_response(first)
    if loss.name != "gaussian":
        check_scale(first, f"{loss.name} loss")
    designs, input_names, given = [], [], fitted
    request, is_greedy = choices.request, choices.is_greedy
    tables = [replace(table, response=first.response) for table in tables]
    dictionaries = _dictionaries(lists, tables, fitted, choices)
    for models, table in zip(lists, tables, strict=True):
        if isinstance(models, Candidates):
            designs.append(_fixed(models, table, fitted))
        elif isinstance(models, Linear):
            designs.append(_linear(models, table, fitted, request))
        elif isinstance(models, Network):
            linear = next(each for each in designs if isinstance(each.models, Linear))
            designs += _networks(models, table, linear, fitted, request, is_greedy)
            continue
        else:
            designs.append(_series(models, table, dictionaries.pop(0), fitted, request, is_greedy))
        is_series = isinstance(models, Series)
        input_names += (table if is_series else designs[-1]).terms.input_names
    left_out = announce_left_out(designs)
    if isinstance(fitted, ResidualLoss):
        designs, fitted = _under_one_lam(designs)
    inputs = [name for name in dict.fromkeys(input_names) if name not in left_out]
    event = first.classes[-1] if first.classes else None
    counts = (first.columns.n_rows, first.n_dropped)
    return Training(
        designs,
        fitted,
        first.response_name,
        event,
        inputs,
        left_out,
        *counts,
        Observed.of(tables),
        given,
        FORMULA_VERSION,
    )


def announce_left_out(designs: list[Design]) -> list[str]:
    left_out = list(dict.fromkeys(name for design in designs for name in design.terms.left_out))
    if left_out:
        cause = "empty, constant, or adding nothing to lower-order terms"
        warn(f"Left out {quoted(left_out)}: {cause}.", DroppedTermWarning)
    return left_out


def constant_response(table: Table) -> ValueError:
    less = "" if table.offset is None else ", less the offset,"
    return ValueError(f"The response {table.response_name!r}{less} is constant.")


def _reduced(table: Table, loss: Loss, request: Request) -> Reduction:
    reduction = reduce_table(table, request.workers)
    if reduction.response_norm == 0 and not loss.is_discrete:
        raise constant_response(table)
    return reduction


def _fixed(models: Candidates, table: Table, loss: Loss) -> Design:
    check_scale(table, "Candidates")
    kept = np.ones(len(table.terms.names), dtype=bool)
    scales = Scales(np.zeros(len(kept)), np.ones(len(kept)))
    data = Fixed(loss, Rows.of(table.columns, kept, scales, Response.of(table)))
    data = data.piloted() if isinstance(loss, ResidualLoss) else data
    return Design(models, table.terms, kept, data, table.encoder)


def gaussian_linear(models: Linear, table: Table, reduction: Reduction) -> Design:
    kept = informative_columns(reduction, table.terms, models.needs_parents)
    return Design(models, table.terms.keeping(kept), kept, reduction.keeping(kept), table.encoder)


def _linear(models: Linear, table: Table, loss: Loss, request: Request) -> Design:
    n_rows, n_columns = table.columns.n_rows, len(table.terms.column_names)
    if n_rows <= 2 * n_columns and n_rows * n_columns <= _MERGED_CELLS:
        # Near interpolation, rounding would tell a weight of 3 from three copies of a row.
        table = table.merged()
    design = gaussian_linear(models, table, _reduced(table, loss, request))
    if isinstance(loss, Gaussian):
        return design
    _, terms, kept, reduction, *_ = design
    assert isinstance(reduction, Reduction)
    full = full_columns(reduction)
    pilot = _best_columns(Linear().space(terms, Prior()), reduction) if full is None else full
    regression = Regression.of(table, kept, reduction, loss, pilot, is_narrow=full is not None)
    return design._replace(data=regression)


def _networks(
    models: Network, table: Table, linear: Design, loss: Loss, request: Request, is_greedy: bool
) -> list[Design]:
    """None, if no input varies or no network can be fitted."""
    reduction, response = linear.reduction, Response.of(table)
    if not len(reduction.means):
        return []
    sds = reduction.norms / math.sqrt(reduction.n)
    inputs = Inputs.of(table.columns, linear.kept, reduction.means, sds, response.weights)
    pool = grow_networks(
        models,
        TrainingSet.of(inputs(table.columns, slice(None)), response, loss),
        request,
        is_greedy,
    )
    if not pool.networks:
        return []
    networks = Networks(loss, inputs, pool).piloted()
    terms = network_terms([each.net for each in pool.networks], linear.terms, inputs)
    band = (
        _band(response.values - response.offset, 0)
        if pool.task.is_scale
        else _band(networks.values, 2 * pool.task.guess.unit)
    )
    return [Design(models, terms, linear.kept, networks, table.encoder, None, band)]


def _dictionaries(
    lists: list[ModelList], tables: list[Table], loss: Loss, choices: Choices
) -> list[Dictionary]:
    """Each series', so that a search that cannot cover one is refused before any has begun."""
    pairs = zip(lists, tables, strict=True)
    if (table := next((table for each, table in pairs if isinstance(each, Series)), None)) is None:
        return []
    variables = table.columns
    columns = zip(variables.names, variables.values, strict=True)
    axes = [
        Axis.of(name, each, table.weights, variables.levels.get(name)) for name, each in columns
    ]
    found = [each.dictionary(axes, table.n) for each in lists if isinstance(each, Series)]
    if any(each.whole is None for each in found):
        drifts = choices.drifts(loss.uses_root)
        check_endless(choices.search_name, choices.integration == "grid", drifts)
    return found


def _series(
    models: Series,
    table: Table,
    dictionary: Dictionary,
    loss: Loss,
    request: Request,
    is_greedy: bool,
) -> Design:
    grown = grow(dictionary, table, loss, request, is_greedy)
    table = grown.pool.held_to(np.reshape(table.columns.values, (-1, len(table.response)))).table(
        table
    )
    reduction = _reduced(table, loss, request)
    kept = reduction.norms > 0
    terms = replace(table.terms.keeping(kept), left_out=table.terms.left_out)
    grown, reduction = grown.keeping(kept), reduction.keeping(kept)
    if isinstance(loss, Gaussian):
        values = table.response - (0 if table.offset is None else table.offset)
        return Design(models, terms, kept, reduction, table.encoder, grown, _band(values, 0))
    if len(grown.models):
        pilot = grown.models[0][grown.models[0] != PAD]
        pilot = pilot[independent(reduction.columns[pilot])]
    else:
        pilot = _best_columns(grown.pool.dictionary.space(grown.pool.terms), reduction)
    regression = Regression.of(table, kept, reduction, loss, pilot, is_narrow=True)
    f = regression.rows.predictor(pilot, regression.reference[1])
    band = _band(f - regression.rows.response.offset, 2 * regression.flat.unit)
    return Design(models, terms, kept, regression, table.encoder, grown, band)


def _band(values: Floats, noise: float) -> tuple[float, float]:
    """Terms that nearly cancel on the training rows need not on others, so a series is bounded."""
    margin = _MARGIN * float(np.ptp(values)) + noise
    return float(values.min()) - margin, float(values.max()) + margin


def _best_columns(space: Space, reduction: Reduction) -> Ints:
    """Those of a good Gaussian model, for a pilot fit where there are too many for all."""
    if reduction.response_norm == 0 or not space.n_terms:
        return np.empty(0, dtype=int)
    problem = GaussianProblem.of(space, DescriptionLength(reduction, 1.0, "mixture"))
    return space.model_columns(climb(problem, 1)[0].models)[0]


def _under_one_lam(designs: list[Design]) -> tuple[list[Design], Loss]:
    """The practical λ of a union is that of its best pilot fit."""
    piloted: list[Any] = [design.data for design in designs]
    loss = min((data.loss for data in piloted), key=lambda loss: loss.practical_lam)
    return [
        design._replace(data=replace(data, loss=loss))
        for design, data in zip(designs, piloted, strict=True)
    ], loss
