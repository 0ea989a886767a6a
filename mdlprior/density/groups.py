"""Fills the groups of `to_datatree`, for regressions and for densities."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from mdlprior.api.regression_risk import own_truth, reader
from mdlprior.data.encoder import NewRows
from mdlprior.density.data.sample import Sample
from mdlprior.density.results.draws import draws, nodes_of
from mdlprior.distortions.custom import Custom
from mdlprior.distortions.logistic import Logistic
from mdlprior.distortions.loss import FittedValues, Loss
from mdlprior.distortions.outcomes import Outcomes, centring
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.messages import MDLWarning, warn
from mdlprior.results.datatree import BLOCK_CELLS, Groups, Rows, Values, variable_name
from mdlprior.results.draws import Draws
from mdlprior.results.union import Part
from mdlprior.risk.distances import of_masses
from mdlprior.risk.truths import measures
from mdlprior.runtime.arrays import Floats, slices

if TYPE_CHECKING:
    from mdlprior.api.density_selection import DensitySelection
    from mdlprior.api.selection import Selection

# Spread is a mean over the rows, so some of them serve: about 500 for the default 4,000 draws.
_SPREAD_CELLS, _FEWEST_SPREAD_ROWS = 2**21, 32
_SUMMED_SPREAD_ROWS = 128  # The most, where each row's distance is a sum over many values of y.
_SPREAD_BLOCK = BLOCK_CELLS // 4  # A distance takes over a dozen temporary arrays.
_CHANCES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_NO_ROWS = "The training rows are not at hand, so the groups by row are left out."


def of_regression(
    fit: Selection, groups: Groups, pointwise: bool | str, rng: np.random.Generator
) -> None:
    observed, drawn = fit._training.observed, Draws(fit._union, groups.count, rng)
    (coefficients, names), (included, terms) = drawn.coefficients(), drawn.included()
    values: Values = {
        "coefficients": (("coefficient",), coefficients),
        "included": (("term",), included),
        "n_terms": ((), included.sum(axis=1)),
    }
    if (sigmas := drawn.sigmas) is not None:
        values["sigma"] = (), sigmas
    groups.add("posterior", values, coefficient=names, term=terms)
    if not observed.is_held and pointwise is not True:
        warn(_NO_ROWS, MDLWarning)
        return
    table, name = observed.table, variable_name(fit._training.response_name)
    y, weights = table.response, table.weights
    if table.trials is not None:  # The fit holds shares of successes, weighted by their trials.
        y, weights = y * table.trials, observed.weights / table.trials
        weights = None if (weights == 1).all() else weights
    if fit._loss.is_discrete:
        y = np.rint(y).astype(int)
    rows, is_pointwise = groups.rows(len(y), weights, table.index, pointwise)
    groups.add_data(xr.Dataset({name: ("row", y)}), rows, table.trials)
    groups.add("spread", _spread(fit, drawn, rng))
    if is_pointwise:
        _by_row(fit, groups, drawn, rows, name, rng)


def _outcomes(loss: Loss, drawn: Draws, read: Callable[[Part], NewRows], block: slice) -> Outcomes:
    centres, sigmas = centring(loss).mean(drawn.predictors(read, block)), drawn.sigmas
    return Outcomes(loss, centres, None if sigmas is None else sigmas[:, None])


def _spread(fit: Selection, drawn: Draws, rng: np.random.Generator) -> Values:
    """Each draw's distance from the average."""
    observed, loss = fit._training.observed, fit._loss
    count = _SPREAD_CELLS // drawn.count
    if not (isinstance(loss, Logistic) or loss.name == "gaussian"):
        count = min(count // 16, _SUMMED_SPREAD_ROWS)
    rows = np.sort(rng.permutation(len(observed.weights))[: max(count, _FEWEST_SPREAD_ROWS)])
    some = observed.take(rows, observed.weights[rows])
    truth, shares = own_truth(fit, some), some.weights / some.weights.sum()
    centres = _outcomes(loss, drawn, reader(some), slice(0, len(rows))).centres
    is_summed = loss.is_likelihood and not truth.normal
    cells = truth.nodes.values.size if is_summed else len(rows)
    sigmas, pieces = drawn.sigmas, []
    for block in slices(drawn.count, _SPREAD_BLOCK // cells):
        own = Outcomes(loss, centres[block], None if sigmas is None else sigmas[block, None])
        pieces.append(truth.distances(own) @ shares)
    spread = np.concatenate(pieces, axis=1)
    return {name: ((), each) for name, each in zip(measures(loss)[:2], spread, strict=False)}


def _by_row(
    fit: Selection, groups: Groups, drawn: Draws, rows: Rows, name: str, rng: np.random.Generator
) -> None:
    """The groups with a value for each draw and row, a block of rows at a time."""
    observed, loss, sources = fit._training.observed, fit._loss, rows.sources
    y, trials = observed.table.response, observed.table.trials
    can_simulate = not isinstance(loss, Custom)
    logs = np.empty((groups.count, len(sources) if loss.is_likelihood else 0))
    simulated = np.empty(
        (groups.count, len(sources) if can_simulate else 0), int if loss.is_discrete else float
    )
    best = fit._best_fit if isinstance(loss, ResidualLoss) else None
    residuals = None if best is None else _Residuals.of(best, loss)
    known = {id(part): observed.rows(part.encoder) for part in fit._union.parts}

    def fill(task: tuple[slice, np.random.Generator]) -> None:
        block, own_rng = task
        own = sources[block]
        each = _outcomes(loss, drawn, lambda part: known[id(part)], slice(own[0], own[-1] + 1))
        each = each._replace(centres=each.centres[:, own - own[0]])
        own_trials = None if trials is None else trials[own]
        if loss.is_likelihood:
            logs[:, block] = _log_likelihood(each, y[own], own_trials)
        if can_simulate:
            simulated[:, block] = _simulated(each, residuals, own_trials, own_rng)

    blocks = slices(len(sources), BLOCK_CELLS // groups.count)
    tasks = list(zip(blocks, rng.spawn(len(blocks)), strict=True))
    fit._options.request.workers.gather(fill, tasks, "Drawing")
    if loss.is_likelihood:
        groups.add_likelihood(name, logs, rows, rng)
    if can_simulate:
        groups.add("posterior_predictive", {name: (("row",), simulated)}, **rows.coords)


def _log_likelihood(outcomes: Outcomes, y: Floats, trials: Floats | None) -> Floats:
    """With trials, y is the share of successes, and the likelihood is that of their count."""
    if trials is None:
        return outcomes.logpdf(y)
    successes = np.rint(y * trials)
    log_ways = -np.log1p(trials) - special.betaln(successes + 1, trials - successes + 1)
    return trials * outcomes.logpdf(y) + log_ways


class _Residuals(NamedTuple):
    """The best model's, for a loss that has no distribution of its own."""

    values: Floats
    cumulative_weights: Floats

    @classmethod
    def of(cls, fit: FittedValues, loss: Loss) -> _Residuals:
        return cls(fit.response.values - loss.mean(fit.f), np.cumsum(fit.response.weights))

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        ends = self.cumulative_weights
        return self.values[np.searchsorted(ends[:-1], rng.uniform(0, ends[-1], shape))]


def _simulated(
    outcomes: Outcomes,
    residuals: _Residuals | None,
    trials: Floats | None,
    rng: np.random.Generator,
) -> Floats:
    loss, centres = outcomes.loss, outcomes.centres
    if residuals is not None:
        return (centres + residuals.draw(centres.shape, rng)).clip(*loss.ends)
    if trials is not None:
        return rng.binomial(trials.astype(int), centres)
    if isinstance(loss, Logistic):
        return rng.random(centres.shape) < centres
    return outcomes.frozen().rvs(centres.shape, rng)  # type: ignore[attr-defined]


def of_density(
    fit: DensitySelection, groups: Groups, pointwise: bool | str, rng: np.random.Generator
) -> None:
    """Each draw is large, so it is reduced to its entries in the groups before the next is made."""
    members, sample, names = fit._members, fit._training.sample, fit._training.names
    nodes, count, by_row = nodes_of(members, rng), groups.count, None
    size, is_joint = nodes.shape[-1], nodes.ndim > 1
    places, bases = fit._places.arranged(nodes, (size,)), fit.bases["base"].values
    if sample is not None:
        rows, is_pointwise = groups.rows(
            fit.n_obs, sample.weights, sample.labels, pointwise, len(names)
        )
        observed = _density_data(sample)
        groups.add_data(observed.to_dataset(), rows)
        if is_pointwise:
            by_row = _DensityByRow(fit, sample, observed, rows, places, count)
    elif pointwise:
        warn(_NO_ROWS, MDLWarning)

    summaries = np.empty((count, len(names) if is_joint else len(_CHANCES)))
    n_params, included = np.empty(count, int), np.empty((count, len(bases)), np.int8)
    spread, even = np.empty((2, count)), np.full(size, 1 / size)
    drawn = draws(members, nodes, by_row.x if by_row else nodes[..., :0], count, rng)
    for i, (member, log_ratios, logs) in zip(rng.permutation(count), drawn, strict=True):
        shares = np.exp(log_ratios) / size
        below = np.cumsum(shares)
        summaries[i] = (
            shares @ places if is_joint else np.interp(_CHANCES, below - shares / 2, nodes)
        )
        n_params[i] = member.base.n_params + len(member.model)
        included[i] = bases == member.base.name
        spread[:, i] = of_masses(even, log_ratios, is_whole=False)[:2]
        if by_row:
            by_row.record(i, logs, below, rng)

    values: Values = {"n_params": ((), n_params), "included": (("base",), included)}
    if is_joint:
        values = {"mean": (("variable",), summaries)} | values
        groups.add("posterior", values, variable=names, base=bases)
    else:
        values = {"quantiles": (("chance",), summaries)} | values
        groups.add("posterior", values, chance=_CHANCES, base=bases)
    groups.add("spread", {"hellinger2": ((), spread[0]), "l1": ((), spread[1])})
    if by_row:
        by_row.add_to(groups, rng)


def _density_data(sample: Sample) -> xr.DataArray:
    first, *others = sample.columns
    if not others:
        return xr.DataArray(first.values, dims="row", name=variable_name(first.name))
    table = np.column_stack([column.values for column in sample.columns])
    names = [column.name for column in sample.columns]
    return xr.DataArray(table, {"variable": names}, ("row", "variable"), "x")


class _DensityByRow:
    """A density's groups with a value for each draw and row, filled a draw at a time."""

    def __init__(
        self,
        fit: DensitySelection,
        sample: Sample,
        observed: xr.DataArray,
        rows: Rows,
        places: Floats,
        count: int,
    ) -> None:
        """`places` are the nodes, each of which has an equal share of the average."""
        self.fit, self.observed, self.rows, self.places = fit, observed, rows, places
        values = observed.values
        self.x = fit._members.average.inside(fit._places.read(values)[0])
        self.logs = np.empty((count, len(rows.sources)))
        self.simulated = np.empty((count, len(rows.sources), *values.shape[1:]))
        self.censored, self.ends = np.empty(0, dtype=int), np.empty((2, 0))
        if sample.upper is not None:
            self.censored = np.flatnonzero(sample.upper > values)
            self.ends = fit.cdf(np.array([values, sample.upper])[:, self.censored])

    def record(self, i: int, logs: Floats, below: Floats, rng: np.random.Generator) -> None:
        """Draw i has these log densities at `x`, and this cumulative mass at the nodes."""
        size, sources = len(below), self.rows.sources
        if len(self.censored):
            low, high = np.interp(self.ends, np.linspace(0, 1, size + 1), np.append(0, below))
            logs[self.censored] = np.log(np.maximum(high - low, 1e-300))
        self.logs[i] = logs[sources]
        picks = np.searchsorted(below[:-1], rng.random(len(sources)))
        if self.observed.ndim > 1:
            self.simulated[i] = self.places[picks]
        else:  # These are chances under the average, until `add_to` takes their quantiles.
            self.simulated[i] = (picks + rng.random(len(picks))) / size

    def add_to(self, groups: Groups, rng: np.random.Generator) -> None:
        name, dims = str(self.observed.name), ("row", "variable")[: self.observed.ndim]
        if self.observed.ndim == 1:
            for block in slices(groups.count, BLOCK_CELLS // len(self.rows.sources)):
                self.simulated[block] = self.fit.ppf(self.simulated[block])
        coords = {str(dim): each.values for dim, each in self.observed.coords.items()}
        groups.add_likelihood(name, self.logs, self.rows, rng)
        groups.add(
            "posterior_predictive", {name: (dims, self.simulated)}, **self.rows.coords, **coords
        )
