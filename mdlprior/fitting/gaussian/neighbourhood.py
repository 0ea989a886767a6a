"""Which changes to a Gaussian model look promising, among any number of columns.

These screens work column by column on rows of the Gram matrix, never on the whole of a wide one.
They only propose models: the problem's `log_weights` has the last word.
"""

from copy import copy
from functools import cached_property

import numpy as np

from mdlprior.fitting import least_squares
from mdlprior.fitting.gaussian.evidence import LOG_WEIGHT
from mdlprior.fitting.gaussian.lookalikes import lookalikes
from mdlprior.fitting.problem import LeastSquaresProblem
from mdlprior.fitting.reduction import RESOLVED
from mdlprior.runtime.arrays import PAD, Floats, Ints, row_sizes, slices, stack

_NARROW = 400  # Up to this many columns, all pairs and backward elimination are cheap.
_CACHED_CELLS = 2**20  # Gram rows are kept up to twice this, or 16 MB.
_UNPACKED_WORK = 800_000  # Multiplications in a product so small that BLAS does not repack it.
_POOL = 96  # The likeliest columns of a wide table to try in pairs, which cost its square.
_LOOKAHEAD = 16  # One pass over the table gives so many Gram rows for little more than one.
_PATH_PATIENCE = 2  # So that a column which pays only with the next is still found.
_RIDGE = 1e-6  # Keeps backward elimination stable among dependent columns.


class Screen:
    """Proposes models for one problem, and remembers the Gram rows that it has computed."""

    def __init__(self, problem: LeastSquaresProblem) -> None:
        self.problem, self.space, self.data = problem, problem.space, problem.reduction
        self.is_open = self.space.column_terms != PAD
        self._rows: dict[int, Floats] = {}

    def using(self, problem: LeastSquaresProblem) -> Screen:
        """The same screen, for the same columns with a table or another response."""
        screen = copy(self)
        screen.problem, screen.data = problem, problem.reduction
        return screen

    @cached_property
    def gram(self) -> Floats | None:
        columns = self.data.columns
        return _gram(columns) if len(columns) <= _NARROW else None

    def prepare(self, columns: Ints) -> None:
        """Compute the Gram rows of these columns, or of as many as can be kept, in one pass."""
        vectors = self.data.columns
        room = max(_CACHED_CELLS // len(vectors), _LOOKAHEAD)
        if self.gram is not None:
            return
        if new := [c for c in columns.tolist() if c not in self._rows][:room]:
            for column in list(self._rows)[: max(len(self._rows) + len(new) - 2 * room, 0)]:
                del self._rows[column]
            self._rows.update(zip(new, map(np.copy, _products(vectors, new)), strict=True))

    def gram_rows(self, columns: Ints) -> Floats:
        if self.gram is not None:
            return self.gram[columns]
        self.prepare(columns)
        vectors = self.data.columns
        rows = np.empty((len(columns), len(vectors)))
        known = np.array([c in self._rows for c in columns.tolist()], dtype=bool)
        for i in np.flatnonzero(known):
            rows[i] = self._rows[columns[i]] = self._rows.pop(columns[i])  # Now the last to go.
        if not known.all():
            rows[~known] = vectors[columns[~known]] @ vectors.T
        return rows

    def paths(self) -> list[Ints]:
        """Batches of nested models: forward selection, and backward elimination if it is cheap."""
        orders = [self._forward()]
        if self.gram is not None and len(self.gram) <= self.problem.evidence.max_columns:
            orders.append(self._backward(self.gram))
        batches = []
        for order in orders:
            terms = self.space.column_terms[order]
            terms = terms[np.sort(np.unique(terms, return_index=True)[1])]
            terms = terms[terms != PAD]
            nested = self.space.closed(np.where(np.tri(len(terms) + 1, len(terms), -1), terms, PAD))
            batches.append(nested[row_sizes(nested) <= self.space.max_terms])
        return batches

    def _forward(self) -> Ints:
        """Columns in the order that each most improves the fit, until two in a row do not pay."""
        space, evidence = self.space, self.problem.evidence
        start = Neighbourhood(self, space.smallest[0])
        lengths, along, rho = start.lengths, start.along, start.rho
        basis, size = start.projected, len(start.columns)
        order: list[int] = []
        best, idle, n_terms = -np.inf, 0, space.smallest.shape[1]
        while idle < _PATH_PATIENCE and size < self.problem.column_range[-1]:
            gains = _gains(along, lengths) * self.is_open
            column = int(gains.argmax())
            if gains[column] <= 0:
                break
            if size == len(basis):
                basis = np.vstack([basis, np.empty((size + 16, len(lengths)))])
            if self.gram is None and column not in self._rows:
                self.prepare(_largest(gains, _LOOKAHEAD))  # The runners-up may well come next.
            row = self.gram_rows(np.array([column]))[0] - basis[:size, column] @ basis[:size]
            basis[size] = row / np.sqrt(lengths[column])
            along = along - row * (along[column] / lengths[column])
            lengths = lengths - basis[size] ** 2
            order.append(column)
            size, rho = size + 1, rho - gains[column]
            n_terms = min(n_terms + 1, space.max_terms)
            height = evidence.weigh(np.array([size]), np.array([rho]))[LOG_WEIGHT, 0]
            height -= space.size_costs[n_terms]
            best, idle = max(best, height), 0 if height > best else idle + 1
        return np.array(order, dtype=int)

    def _backward(self, gram: Floats) -> Ints:
        """Columns in the reverse of the order in which each least harms the fit by leaving."""
        inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(gram)))
        slopes, order = inverse @ self.data.correlations, []
        barrier = np.where(self.is_open, 0, np.inf)
        for _ in range(np.count_nonzero(self.is_open)):
            pivots = np.maximum(np.diagonal(inverse), 0.5)
            column = int((slopes**2 / pivots + barrier).argmin())
            multipliers = inverse[column] / pivots[column]
            slopes -= multipliers * slopes[column]
            inverse -= np.outer(multipliers, inverse[column])
            barrier[column] = np.inf
            order.append(column)
        return np.array(order[::-1], dtype=int)

    def neighbours(self, model: Ints, count: int) -> Ints:
        """Every removal, and the most promising `count` or so of the additions, swaps and pairs."""
        near, space, terms = Neighbourhood(self, model), self.space, self.space.column_terms
        leaving = model[space.free[model]]
        by_term = np.bincount(terms[self.is_open], near.gains[self.is_open], space.n_terms)
        # A gain counts by how far it exceeds what as many columns of noise would give.
        scale = near.rho / max(2 * self.problem.evidence.power, 1)
        promise = by_term / scale - space.columns.lengths * 2 - 2 * space.term_costs
        entering = _largest(np.where(by_term > 0, promise, -np.inf), count)
        changes = [
            (leaving[:, None], np.full((len(leaving), 1), PAD)),
            (np.full((len(entering), 1), PAD), entering[:, None]),
        ]
        if len(leaving):
            can_swap = self.is_open[near.columns, None] & self.is_open
            fits = np.where(can_swap, -near.swapped(), -np.inf)
            n_swaps = count if self.gram is not None else count // 3
            rows, columns = np.divmod(_largest(fits.ravel(), n_swaps), len(terms))
            changes.append((terms[near.columns[rows], None], terms[columns, None]))
        pool = self._pair_pool(near)
        gram = (
            _gram(self.data.columns[pool]) if self.gram is None else self.gram[np.ix_(pool, pool)]
        )
        gains = np.where(np.tri(len(pool), k=-1, dtype=bool), near.paired(pool, gram), -np.inf)
        pairs = np.column_stack(np.unravel_index(_largest(gains.ravel(), count // 8), gains.shape))
        changes.append((np.full((len(pairs), 1), PAD), terms[pool[pairs]]))
        return space.changed(model, *(stack(part) for part in zip(*changes, strict=True)))

    def _pair_pool(self, near: Neighbourhood) -> Ints:
        """The columns to try in pairs.

        Two that matter only together either show a little alone, or else are much alike.
        """
        if self.gram is not None:
            return np.flatnonzero(self.is_open)
        pairs, correlations = self._lookalikes
        contrasts = near.along[pairs[:, 0]] - np.sign(correlations) * near.along[pairs[:, 1]]
        alike = pairs[_largest(_gains(contrasts, 1 - np.abs(correlations)), _POOL // 4)]
        pool = np.union1d(_largest(near.gains * self.is_open, _POOL), alike)
        return pool[self.is_open[pool]]

    @cached_property
    def _lookalikes(self) -> tuple[Ints, Floats]:
        return lookalikes(self.data)

    def chances(self, model: Ints, with_swaps: bool = False) -> Floats:
        """Each simple term's chance of being in, given all of the model's other terms.

        A second row gives its chance against the member that it could best replace.
        """
        near, space = Neighbourhood(self, model), self.space
        terms, evidence = np.flatnonzero(space.simple), self.problem.evidence
        columns = space.columns.take(terms).items
        size = np.count_nonzero(model != PAD)
        width = len(near.columns)
        here = evidence.weigh(np.array([width]), np.array([near.rho]))[LOG_WEIGHT, 0]
        steps = np.where(np.isin(columns, near.columns), -1, 1)
        by_size = np.append(space.size_costs, np.inf)
        costs = by_size[size + steps] - by_size[size] + steps * space.term_costs[terms]
        flipped = evidence.weigh(width + steps, near.flipped()[columns])[LOG_WEIGHT]
        log_odds = [steps * (flipped - here - costs)]
        if with_swaps and width:
            rho = near.swapped().min(axis=0)[columns]
            swapped = evidence.weigh(np.full(len(terms), width), rho)
            log_odds.append(swapped[LOG_WEIGHT] - here - space.term_costs[terms])
        chances = np.zeros((1 + with_swaps, space.n_terms))
        chances[: len(log_odds), terms] = 1 / (1 + np.exp(np.minimum(-np.array(log_odds), 700)))
        return chances


class Neighbourhood:
    """The fit of one model, and what adding, dropping or swapping any one column would do to ρ."""

    def __init__(self, screen: Screen, model: Ints) -> None:
        self.columns = screen.space.model_columns(model[None])[0]
        fits = least_squares.solve(screen.data, self.columns[None])
        self.rho = max(float(fits.unexplained[0]), screen.problem.evidence.floor)
        self.slopes, self.inverse = fits.slopes[0, :-1], fits.inverses[0]
        self.projected = self.inverse @ screen.gram_rows(self.columns)
        # Each column's squared distance from the model's span, and its product with the residual.
        self.lengths = 1 - np.einsum("bc,bc->c", self.projected, self.projected)
        self.lengths[self.columns] = 0
        self.along = screen.data.correlations - fits.projections[0] @ self.projected

    @cached_property
    def gains(self) -> Floats:
        """How much ρ falls when each column enters."""
        return _gains(self.along, self.lengths)

    @cached_property
    def _scales(self) -> Floats:
        """The distance of each of the model's columns from the span of the others."""
        return 1 / np.sqrt(np.einsum("bc,bc->c", self.inverse, self.inverse))

    def flipped(self) -> Floats:
        """ρ when each column enters, or leaves if it is in."""
        rho = np.where(self.lengths > RESOLVED, self.rho - self.gains, np.inf)
        rho[self.columns] = self.rho + (self.slopes * self._scales) ** 2
        return rho

    def swapped(self) -> Floats:
        """ρ when one of the model's columns gives way to another, over (own column, column)."""
        freed = (self.inverse * self._scales).T @ self.projected
        lost = (self.slopes * self._scales)[:, None]
        rho = self.rho + lost**2 - _gains(self.along + freed * lost, self.lengths + freed**2)
        rho[:, self.columns] = np.inf
        return rho

    def paired(self, pool: Ints, gram: Floats) -> Floats:
        """How much ρ falls when two of these columns, with this Gram matrix, enter together."""
        lengths, along, first = self.lengths[pool], self.along[pool], self.gains[pool, None]
        products = gram - _gram(self.projected[:, pool].T)
        shares = products / np.maximum(lengths, RESOLVED)[:, None]
        second = _gains(along - shares * along[:, None], lengths - shares * products)
        return np.where((first > 0) & (second > 0), first + second, -np.inf)


def _products(vectors: Floats, some: list[int]) -> Floats:
    """Of some vectors with all. For a few, BLAS is faster on pieces too small to be repacked."""
    if len(some) > _LOOKAHEAD:
        return vectors[some] @ vectors.T
    few = vectors[some].T.copy()
    pieces = slices(len(vectors), max(_UNPACKED_WORK // few.size, 64))
    return np.concatenate([vectors[piece] @ few for piece in pieces]).T


def _gram(vectors: Floats) -> Floats:
    return vectors @ vectors.T


def _gains(along: Floats, lengths: Floats) -> Floats:
    return np.divide(along * along, lengths, np.zeros(np.shape(along)), where=lengths > RESOLVED)


def _largest(values: Floats, count: int) -> Ints:
    """Where the largest values are, leaving out −∞."""
    places = np.arange(len(values))
    if len(values) > 256 * count > 0:  # A bar from a sample spares partitioning them all.
        places = np.flatnonzero(values >= np.partition(values[::16], -count)[-count])
    if count < len(places):
        places = places[np.argpartition(values[places], -count)[-count:]]
    return places[values[places] > -np.inf]
