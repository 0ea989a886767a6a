"""Fills the groups of a regression's `to_datatree`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from mdlprior.distortions.loss import FittedValues, Loss
from mdlprior.lists.predictor import Reader
from mdlprior.regression.draws import Draws
from mdlprior.regression.fit import RegressionFit
from mdlprior.regression.risk import own_truth
from mdlprior.results.datatree import (
    BLOCK_CELLS,
    Groups,
    TreeRows,
    Values,
    variable_name,
    warn_of_no_rows,
)
from mdlprior.risk.truths import Outcomes, measures
from mdlprior.runtime.arrays import Floats, slices

# Spread is a mean over the rows, so some of them serve: about 500 for the default 4,000 draws.
_SPREAD_CELLS, _FEWEST_SPREAD_ROWS = 2**21, 32
_SUMMED_SPREAD_ROWS = 128  # The most, where each row's distance is a sum over many values of y.
_SPREAD_BLOCK = BLOCK_CELLS // 4  # A distance takes over a dozen temporary arrays.


def fill(
    fit: RegressionFit, groups: Groups, pointwise: bool | str, rng: np.random.Generator
) -> None:
    observed, drawn = fit.observed, Draws(fit.features, fit.posterior("mean"), groups.count, rng)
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
        warn_of_no_rows()
        return
    table, name = observed.table, variable_name(observed.table.response_name)
    y, weights = table.response, table.weights
    if table.trials is not None:  # The fit holds shares of successes, weighted by their trials.
        y, weights = y * table.trials, observed.weights / table.trials
        weights = None if (weights == 1).all() else weights
    if fit.loss.is_discrete:
        y = np.rint(y).astype(int)
    rows, is_pointwise = groups.rows(len(y), weights, table.index, pointwise)
    groups.add_data(xr.Dataset({name: ("row", y)}), rows, table.trials)
    groups.add("spread", _spread(fit, drawn, rng))
    if is_pointwise:
        _by_row(fit, groups, drawn, rows, name, rng)


def _outcomes(loss: Loss, drawn: Draws, read: Reader, block: slice) -> Outcomes:
    centres, sigmas = loss.centre(drawn.predictors(read, block)), drawn.sigmas
    return Outcomes(loss, centres, None if sigmas is None else sigmas[:, None])


def _spread(fit: RegressionFit, drawn: Draws, rng: np.random.Generator) -> Values:
    """Each draw's distance from the average."""
    observed, loss = fit.observed, fit.loss
    count = _SPREAD_CELLS // drawn.count
    if not (loss.takes_classes or loss.is_least_squares):
        count = min(count // 16, _SUMMED_SPREAD_ROWS)
    rows = np.sort(rng.permutation(len(observed.weights))[: max(count, _FEWEST_SPREAD_ROWS)])
    some = observed.take(rows, observed.weights[rows])
    truth = replace(own_truth(fit, some), is_coarse=True)
    shares = some.weights / some.weights.sum()
    centres = _outcomes(loss, drawn, some.rows, slice(0, len(rows))).centres
    is_summed = loss.is_likelihood and not truth.normal
    cells = truth.nodes.values.size if is_summed else len(rows)
    sigmas, pieces = drawn.sigmas, []
    for block in slices(drawn.count, _SPREAD_BLOCK // cells):
        own = Outcomes(loss, centres[block], None if sigmas is None else sigmas[block, None])
        pieces.append(truth.distances(own) @ shares)
    spread = np.concatenate(pieces, axis=1)
    return {name: ((), each) for name, each in zip(measures(loss)[:2], spread, strict=False)}


def _by_row(
    fit: RegressionFit,
    groups: Groups,
    drawn: Draws,
    rows: TreeRows,
    name: str,
    rng: np.random.Generator,
) -> None:
    """The groups with a value for each draw and row, a block of rows at a time."""
    observed, loss, sources = fit.observed, fit.loss, rows.sources
    y, trials = observed.table.response, observed.table.trials
    can_simulate = loss.has_distribution or loss.needs_pilot
    logs = np.empty((groups.count, len(sources) if loss.is_likelihood else 0))
    simulated = np.empty(
        (groups.count, len(sources) if can_simulate else 0), int if loss.is_discrete else float
    )
    residuals = _Residuals.of(fit.best_values(), loss) if loss.needs_pilot else None
    known = {id(each.encoder): observed.rows(each.encoder) for each in fit.features}

    def fill_block(task: tuple[slice, np.random.Generator]) -> None:
        block, own_rng = task
        own = sources[block]
        f = drawn.predictors(lambda encoder: known[id(encoder)], slice(own[0], own[-1] + 1))
        f, sigmas = f[:, own - own[0]], None if drawn.sigmas is None else drawn.sigmas[:, None]
        own_trials = None if trials is None else trials[own]
        if loss.is_likelihood:
            logs[:, block] = _with_trials(loss.logpdf_at(y[own], f, sigmas), y[own], own_trials)
        if can_simulate:
            each = Outcomes(loss, loss.centre(f), sigmas)
            simulated[:, block] = _simulated(each, residuals, own_trials, own_rng)

    blocks = slices(len(sources), BLOCK_CELLS // groups.count)
    tasks = list(zip(blocks, rng.spawn(len(blocks)), strict=True))
    fit.options.request.workers.gather(fill_block, tasks, "Drawing")
    if loss.is_likelihood:
        groups.add_likelihood(name, logs, rows, rng)
    if can_simulate:
        groups.add("posterior_predictive", {name: (("row",), simulated)}, **rows.coords)


def _with_trials(logs: Floats, y: Floats, trials: Floats | None) -> Floats:
    """With trials, y is the share of successes, and the likelihood is that of their count."""
    if trials is None:
        return logs
    successes = np.rint(y * trials)
    log_ways = -np.log1p(trials) - special.betaln(successes + 1, trials - successes + 1)
    return trials * logs + log_ways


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
    if loss.takes_classes:
        return rng.random(centres.shape) < centres
    return loss.frozen(centres, outcomes.sigma).rvs(centres.shape, rng)
