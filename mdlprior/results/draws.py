"""Independent draws of a regression's model and parameters, by the weights of the whole list."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mdlprior.data.encoder import NewRows
from mdlprior.fitting.least_squares import INVERSES
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.lists.network.net import Net
from mdlprior.results import networks
from mdlprior.results.datatree import BLOCK_CELLS
from mdlprior.results.union import Names, Part, Union
from mdlprior.runtime.arrays import PAD, Floats, Ints, slices, spread_out

_MOST_NAMES = 500  # Past so many terms or columns, only those in some draw are given.
Standard = Callable[[NewRows, slice], Floats]


@dataclass(frozen=True)
class _Batch:
    """Some draws from one list, in its standard units."""

    part: Part
    places: Ints
    """Among all the draws."""
    models: Ints
    columns: Ints
    """Those that any of the draws use."""
    slopes: Floats
    """Over (draw, column)."""
    intercepts: Floats
    sigmas: Floats | None
    values: Standard | None = None
    """f over (draw, row), where the slopes do not give it."""

    def predictors(self, rows: NewRows, block: slice) -> Floats:
        """f over (draw, row), in the user's units and without any offset."""
        units, scales = self.part.units, self.part.units.scales
        if self.values:
            values = self.values(rows, block)
        else:
            x = scales.centred(rows.columns, units.kept, block)[self.columns]
            values = self.slopes @ (x / scales.norms[self.columns, None]) + self.intercepts[:, None]
        return np.clip(scales.centre + scales.unit * values, *units.band)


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

    def _layout(
        self, names: Names, items: Callable[[_Batch], Ints], is_whole: bool
    ) -> tuple[list[str], dict[int, Ints]]:
        """The names to give, and by the id of each list, where its items stand among them."""
        places = {id(part): own for part, own in zip(self.union.parts, names.places, strict=True)}
        is_given = np.full(len(names.names), is_whole)
        for each in self.batches:
            own = items(each)
            is_given[places[id(each.part)][own[own != PAD]]] = True
        ranks = np.cumsum(is_given) - 1
        given = [names.names[i] for i in np.flatnonzero(is_given)]
        return given, {part: ranks[own] for part, own in places.items()}

    def included(self) -> tuple[Floats, list[str]]:
        terms = self.union.terms
        is_whole = len(terms.names) <= _MOST_NAMES
        names, places = self._layout(terms, lambda each: each.models, is_whole)
        flags = np.zeros((self.count, len(names)), dtype=np.int8)
        for each in self.batches:
            draws, slots = np.nonzero(each.models != PAD)
            flags[each.places[draws], places[id(each.part)][each.models[draws, slots]]] = 1
        return flags, names

    def coefficients(self) -> tuple[Floats, list[str]]:
        """In the user's units, with the intercept first."""
        all_names = self.union.coefficient_names
        is_whole = len(all_names) <= _MOST_NAMES
        names, places = self._layout(self.union.columns, lambda each: each.columns, is_whole)
        values = np.zeros((self.count, 1 + len(names)))
        for each in self.batches:
            means, norms, centre, unit = each.part.units.scales
            slopes = each.slopes * unit / norms[each.columns]
            values[np.ix_(each.places, 1 + places[id(each.part)][each.columns])] = slopes
            values[each.places, 0] = centre + unit * each.intercepts - slopes @ means[each.columns]
        return values, [all_names[0], *names]

    def predictors(self, read: Callable[[Part], NewRows], block: slice) -> Floats:
        """f over (draw, row)."""
        f = np.empty((self.count, block.stop - block.start))
        for each in self.batches:
            rows = read(each.part)
            for some in slices(f.shape[1], BLOCK_CELLS // (len(each.part.units.kept) + 1)):
                own = slice(block.start + some.start, block.start + some.stop)
                f[each.places, some] = each.predictors(rows, own) + rows.offset[own]
        return f


def _of_lines(part: Part, places: Ints, rng: np.random.Generator) -> list[_Batch]:
    problem, (models, weights) = part.findings.problem, part.findings.ensemble
    chosen, picks = np.unique(rng.choice(len(weights), len(places), p=weights), return_inverse=True)
    batches, local = [], np.empty(len(chosen), dtype=int)
    for rows, posteriors in problem.posteriors(models[chosen], INVERSES):
        local[rows] = np.arange(len(rows))
        draws = np.flatnonzero(np.isin(picks, rows))
        for block in slices(len(draws), BLOCK_CELLS // posteriors.places.shape[1]):
            own = draws[block]
            which = local[picks[own]]
            slopes, intercepts, sigmas = posteriors.draw(which, problem.n, rng)
            sigmas = None if sigmas is None else sigmas * problem.scales.unit
            terms = models[chosen[picks[own]]]
            columns, slopes = spread_out(posteriors.places[which, :-1], slopes)
            batches.append(_Batch(part, places[own], terms, columns, slopes, intercepts, sigmas))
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
        values, columns = (net.weights + steps)[:, direct], net.edges[1][direct[1:]] - 1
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
