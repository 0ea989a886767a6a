"""Independent draws of a regression's model and parameters, by the weights of the whole list."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mdlprior.data.encoder import NewRows
from mdlprior.fitting.least_squares import INVERSES
from mdlprior.fitting.network.problem import NetworkProblem
from mdlprior.models.network.net import Net
from mdlprior.results import networks
from mdlprior.results.union import Names, Part, Union
from mdlprior.runtime.arrays import PAD, Floats, Ints, indicators, lookup, spread_out, stack

_MOST_NAMES = 500  # Past so many terms or columns, only those in some draw are given.
Standard = Callable[[NewRows, slice], Floats]


@dataclass(frozen=True)
class _Batch:
    """Draws from one list, in its standard units."""

    part: Part
    places: Ints
    """Among all the draws."""
    models: Ints
    columns: Ints
    slopes: Floats
    levels: Floats
    sigmas: Floats | None
    values: Standard | None = None
    """f over (draw, row), where the slopes do not give it."""


class Draws:
    def __init__(self, union: Union, count: int, rng: np.random.Generator) -> None:
        self.union, self.count, self.batches = union, count, []
        shares, parts = zip(*union.weighty, strict=True)
        owners = rng.choice(len(parts), count, p=np.divide(shares, sum(shares)))
        for i in np.unique(owners):
            draw = (
                _of_networks if isinstance(parts[i].findings.problem, NetworkProblem) else _of_lines
            )
            self.batches += draw(parts[i], np.flatnonzero(owners == i), rng)
        self._order = np.argsort(np.concatenate([each.places for each in self.batches]))

    @property
    def sigmas(self) -> Floats | None:
        parts = [each.sigmas for each in self.batches if each.sigmas is not None]
        return np.concatenate(parts)[self._order] if parts else None

    def _shared(self, names: Names, rows: Callable[[_Batch], Ints]) -> Ints:
        index = {
            id(part): places for part, places in zip(self.union.parts, names.places, strict=True)
        }
        return stack([lookup(index[id(each.part)], rows(each), PAD) for each in self.batches])[
            self._order
        ]

    def included(self) -> tuple[Floats, list[str]]:
        models, names = (
            self._shared(self.union.terms, lambda each: each.models),
            self.union.terms.names,
        )
        wanted = (
            np.arange(len(names)) if len(names) <= _MOST_NAMES else np.unique(models[models != PAD])
        )
        return indicators(models, len(names), wanted).astype(np.int8), [names[t] for t in wanted]

    def coefficients(self) -> tuple[Floats, list[str]]:
        """In the user's units, with the intercept first."""
        columns, names = (
            self._shared(self.union.columns, lambda each: each.columns),
            self.union.coefficient_names,
        )
        slopes, intercepts = np.zeros(columns.shape), np.empty(self.count)
        for each in self.batches:
            means, norms, centre, unit = each.part.units.scales
            own = each.slopes * unit / lookup(norms, each.columns, 1)
            slopes[each.places, : own.shape[1]] = own
            intercepts[each.places] = (
                centre + unit * each.levels - (own * lookup(means, each.columns)).sum(axis=1)
            )
        used, dense = spread_out(columns, slopes)
        if len(names) > _MOST_NAMES:
            return np.column_stack([intercepts, dense]), [names[0], *(names[c + 1] for c in used)]
        whole = np.zeros((self.count, len(names)))
        whole[:, 0], whole[:, used + 1] = intercepts, dense
        return whole, names

    def predictors(self, read: Callable[[Part], NewRows], block: slice) -> Floats:
        """f over (draw, row)."""
        f = np.empty((self.count, block.stop - block.start))
        for each in self.batches:
            units, rows = each.part.units, read(each.part)
            if each.values:
                values = each.values(rows, block)
            else:
                used, dense = spread_out(each.columns, each.slopes)
                x = units.scales.centred(rows.columns, units.kept, block)[used]
                values = dense / units.scales.norms[used] @ x + each.levels[:, None]
            f[each.places] = (
                np.clip(units.scales.centre + units.scales.unit * values, *units.band)
                + rows.offset[block]
            )
        return f


def _of_lines(part: Part, places: Ints, rng: np.random.Generator) -> list[_Batch]:
    problem, (models, weights) = part.findings.problem, part.findings.ensemble
    chosen, picks = np.unique(rng.choice(len(weights), len(places), p=weights), return_inverse=True)
    batches, local = [], np.empty(len(chosen), dtype=int)
    for rows, posteriors in problem.posteriors(models[chosen], INVERSES):
        is_own, local[rows] = np.isin(picks, rows), np.arange(len(rows))
        which = local[picks[is_own]]
        slopes, levels, sigmas = posteriors.draw(which, problem.n, rng)
        columns, sigmas = (
            posteriors.places[which, :-1],
            None if sigmas is None else sigmas * problem.scales.unit,
        )
        batches.append(
            _Batch(
                part, places[is_own], models[chosen[picks[is_own]]], columns, slopes, levels, sigmas
            )
        )
    return batches


def _of_networks(part: Part, places: Ints, rng: np.random.Generator) -> list[_Batch]:
    """Each network is taken as linear in its weights near its mode."""
    problem, (models, weights), batches = (
        part.findings.problem,
        networks.averaged(part.findings),
        [],
    )
    assert isinstance(problem, NetworkProblem)
    picks = rng.choice(len(weights), len(places), p=weights)
    for i in np.unique(picks):
        line, own = problem.line(models[i]), places[picks == i]
        net, root = line.net, problem.trained(int(models[i, 0])).root
        assert root is not None
        steps = rng.standard_normal((len(own), len(root))) @ root * (not problem.root)
        direct = np.flatnonzero(
            (net.edges[0] == net.n_units) & (net.edges[1] <= problem.max_columns)
        )
        values, columns = (
            (net.weights + steps)[:, direct],
            np.tile(net.edges[1][direct[1:]] - 1, (len(own), 1)),
        )
        sigmas = (
            None
            if line.sigma is None
            else line.sigma
            * np.exp(rng.standard_normal(len(own)) * math.sqrt(problem.lam / (2 * problem.n)))
        )
        near = partial(_near, problem, net, steps)
        batches.append(
            _Batch(
                part,
                own,
                np.tile(models[i], (len(own), 1)),
                columns,
                values[:, 1:],
                values[:, 0],
                sigmas,
                near,
            )
        )
    return batches


def _near(problem: NetworkProblem, net: Net, steps: Floats, rows: NewRows, block: slice) -> Floats:
    x = problem.data.inputs(rows.columns, block)
    trace = net.trace(x)
    return (trace.output + steps @ net.jacobian(x, trace))[:, : block.stop - block.start]
