"""Fills the groups of `to_datatree`, for regressions and for densities."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from mdlprior.data.encoder import NewRows
from mdlprior.distortions.custom import Custom
from mdlprior.distortions.logistic import Logistic
from mdlprior.distortions.loss import Loss
from mdlprior.distortions.outcomes import Outcomes, centring
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.messages import MDLWarning, warn
from mdlprior.results.datatree import Groups, Values, variable_name
from mdlprior.results.density.draws import draws, nodes_of
from mdlprior.results.draws import Draws
from mdlprior.results.union import Part
from mdlprior.risk.distances import of_masses
from mdlprior.risk.truths import measures
from mdlprior.runtime.arrays import Floats, slices
from mdlprior.selection.regression_risk import own_truth, reader

if TYPE_CHECKING:
    from mdlprior.selection.density_selection import DensitySelection
    from mdlprior.selection.selection import Selection

_SPREAD_CELLS, _BLOCK_CELLS = 2**21, 2**19
_CHANCES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def of_regression(
    fit: Selection, groups: Groups, pointwise: bool | str, rng: np.random.Generator
) -> None:
    observed, loss, drawn = (
        fit._training.observed,
        fit._training.loss,
        Draws(fit._union, groups.count, rng),
    )
    (coefficients, names), (included, terms), sigmas = (
        drawn.coefficients(),
        drawn.included(),
        drawn.sigmas,
    )
    values: Values = {
        "coefficients": (("coefficient",), coefficients),
        "included": (("term",), included),
    }
    values |= {"n_terms": ((), included.sum(axis=1))} | (
        {} if sigmas is None else {"sigma": ((), sigmas)}
    )
    groups.add("posterior", values, coefficient=names, term=terms)
    if not observed.is_held and pointwise is not True:
        warn("The training rows are not at hand, so the groups by row are left out.", MDLWarning)
        return
    name, y = variable_name(fit._training.response_name), observed.table.response
    groups.datasets["observed_data"] = xr.Dataset({name: ("row", y.copy())}, {"row": range(len(y))})

    # Spread is a mean over the rows, so on a large table some of them serve.
    cost = 1 if isinstance(loss, Logistic) or loss.name == "gaussian" else 16
    rows = np.sort(rng.permutation(len(y))[: max(_SPREAD_CELLS // (cost * groups.count), 32)])
    some = observed.take(rows, observed.weights[rows])
    truth, near = own_truth(fit, some), _outcomes(loss, drawn, reader(some), slice(0, len(rows)))
    pieces = [
        truth.distances(
            Outcomes(loss, near.centres[each], None if sigmas is None else sigmas[each, None])
        )
        for each in slices(groups.count, 256)
    ]
    spread = np.concatenate(pieces, axis=1) @ (some.weights / some.weights.sum())
    groups.add(
        "spread",
        {measure: ((), each) for measure, each in zip(measures(loss)[:2], spread, strict=False)},
    )
    if groups.has_room(len(y), pointwise):
        _by_row(fit, groups, partial(_outcomes, loss, drawn), name, rng)


def _outcomes(loss: Loss, drawn: Draws, read: Callable[[Part], NewRows], block: slice) -> Outcomes:
    centres, sigmas = centring(loss).mean(drawn.predictors(read, block)), drawn.sigmas
    return Outcomes(loss, centres, None if sigmas is None else sigmas[:, None])


def _by_row(
    fit: Selection, groups: Groups, outcomes: Callable, name: str, rng: np.random.Generator
) -> None:
    """The groups with a value for each draw and row, a block of rows at a time."""
    observed, loss = fit._training.observed, fit._loss
    y = observed.table.response
    logs, simulated = (np.empty((groups.count, len(y))) for _ in range(2))
    best = fit._best_fit if isinstance(loss, ResidualLoss) else None
    residuals = None if best is None else best.response.values - loss.mean(best.f)
    blocks, trials = slices(len(y), _BLOCK_CELLS // groups.count), observed.table.trials
    workers, weights = fit._options.request.workers, observed.weights
    known = {id(part): observed.rows(part.encoder) for part in fit._union.parts}

    def fill(task: tuple[slice, np.random.Generator]) -> None:
        block, own = task
        each = outcomes(lambda part: known[id(part)], block)
        if loss.is_likelihood:
            logs[:, block] = each.logpdf(y[block]) * weights[block]
        if not isinstance(loss, Custom):
            simulated[:, block] = _simulated(
                each, residuals, None if trials is None else trials[block], own
            )

    workers.gather(fill, list(zip(blocks, rng.spawn(len(blocks)), strict=True)), "Drawing")
    if loss.is_likelihood:
        groups.add_likelihood(name, logs, rng)
    if not isinstance(loss, Custom):
        groups.add("posterior_predictive", {name: (("row",), simulated)}, row=range(len(y)))


def _simulated(
    outcomes: Outcomes, residuals: Floats | None, trials: Floats | None, rng: np.random.Generator
) -> Floats:
    loss, centres = outcomes.loss, outcomes.centres
    if residuals is not None:
        return (centres + rng.choice(residuals, centres.shape)).clip(*loss.ends)
    if isinstance(loss, Logistic):  # Grouped counts are observed as shares of their trials.
        if trials is None:
            return rng.random(centres.shape) < centres
        return rng.binomial(trials.astype(int), centres) / trials
    return outcomes.frozen().rvs(random_state=rng)  # type: ignore[attr-defined]


def of_density(
    fit: DensitySelection, groups: Groups, pointwise: bool | str, rng: np.random.Generator
) -> None:
    members, sample, names = fit._members, fit._training.sample, fit._training.names
    nodes = nodes_of(members, rng)
    size, is_joint = nodes.shape[-1], nodes.ndim > 1
    has_rows = groups.has_room(fit.n_obs * len(names), pointwise) and sample is not None
    table = (
        np.column_stack([column.values for column in sample.columns])
        if sample
        else np.empty((0, len(names)))
    )
    x = (
        members.average.inside(fit._places.read(table if is_joint else table[:, 0])[0])
        if has_rows
        else nodes[..., :0]
    )
    drawn = list(draws(members, nodes, x, groups.count, rng))
    drawn = [drawn[i] for i in rng.permutation(groups.count)]
    log_ratios = np.array([each.log_ratios for each in drawn])
    shares, places = np.exp(log_ratios) / size, fit._places.arranged(nodes, (size,))
    below, bases = np.cumsum(shares, axis=1), fit.bases["base"].values
    values: Values = {
        "n_params": (
            (),
            np.array([each.member.base.n_params + len(each.member.model) for each in drawn]),
        ),
        "included": (
            ("base",),
            np.equal.outer([each.member.base.name for each in drawn], bases).astype(np.int8),
        ),
    }
    if is_joint:
        groups.add(
            "posterior",
            {"mean": (("variable",), shares @ places)} | values,
            variable=names,
            base=bases,
        )
    else:
        quantiles = np.array([np.interp(_CHANCES, each, nodes) for each in below - shares / 2])
        groups.add(
            "posterior",
            {"quantiles": (("chance",), quantiles)} | values,
            chance=_CHANCES,
            base=bases,
        )
    spread = of_masses(np.full((size, 1), 1 / size), log_ratios.T, is_whole=False)
    groups.add("spread", {"hellinger2": ((), spread[0]), "l1": ((), spread[1])})
    if sample is None:
        return
    name, dims = variable_name("x" if is_joint else names[0]), ("row", "variable")[: 1 + is_joint]
    coords = {"row": range(len(table))} | ({"variable": names} if is_joint else {})
    groups.datasets["observed_data"] = xr.Dataset(
        {name: (dims, table if is_joint else table[:, 0])}, coords
    )
    if not has_rows:
        return
    logs = np.array([each.logs for each in drawn])
    if sample.upper is not None:
        is_open, edges = sample.upper > table[:, 0], np.linspace(0, 1, size + 1)
        ends = fit.cdf(np.array([table[is_open, 0], sample.upper[is_open]]))
        chances = [np.diff(np.interp(ends, edges, np.append(0, each)), axis=0)[0] for each in below]
        logs[:, is_open] = np.log(np.maximum(chances, 1e-300))
    groups.add_likelihood(name, logs * (1 if sample.weights is None else sample.weights), rng)
    picks = np.array([np.searchsorted(each[:-1], rng.random(len(table))) for each in below])
    simulated = places[picks] if is_joint else fit.ppf((picks + rng.random(picks.shape)) / size)
    groups.add("posterior_predictive", {name: (dims, simulated)}, **coords)
