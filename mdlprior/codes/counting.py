"""Counts the models of each size, which a code needs in order to sum to 1."""

import math
from decimal import Decimal
from functools import reduce

import numpy as np

from mdlprior.codes.subsets import log_binomials
from mdlprior.runtime.arrays import Floats, Ragged

# Each term's cost, and the positions of its parents.
Poset = tuple[tuple[float, frozenset[int]], ...]

_MOST_STEPS = 400_000  # Each runs in Python. Past this, a bound is better than the wait.
_MOST_DEEP_MAINS = 6  # The three-way interactions of more would use up those steps.


class _TooTangled(Exception):
    """Counting exactly would take too long."""


def log_counts(parents: Ragged, costs: Floats, most: int) -> Floats:
    """ln Σ e^−cost over the sets of each size up to `most` that hold their terms' parents.

    Where heredity is too tangled to count, as among all the three-way interactions of many
    variables, the sums are upper bounds, so Kraft's inequality still holds.
    """
    if len(parents.items):
        needs = [frozenset(parents.row(t).tolist()) for t in range(len(costs))]
        mains = frozenset(np.flatnonzero(parents.lengths == 0).tolist())
        for relaxed in (needs, [need & mains for need in needs]):
            try:
                poset = tuple(zip(costs.tolist(), relaxed, strict=True))
                return _Counter(most).count(poset)
            except _TooTangled, RecursionError:
                continue
    return _unrelated(costs, most)


class _Counter:
    """Splits on one parent at a time, and remembers the shapes that recur."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.known: dict[Poset, Floats] = {}
        self.steps = 0

    def count(self, poset: Poset) -> Floats:
        self.steps += len(poset)
        if self.steps > _MOST_STEPS:
            raise _TooTangled
        if poset not in self.known:
            self.known[poset] = self._split(poset)
        return self.known[poset]

    def _split(self, poset: Poset) -> Floats:
        needed = frozenset().union(*(parents for _, parents in poset))
        loose = {t for t, (_, parents) in enumerate(poset) if not parents and t not in needed}
        if loose or not poset:
            alone = _unrelated([poset[t][0] for t in loose], self.most)
            rest = self.count(_without(poset, loose)) if needed else np.zeros(1)
            return _convolve(alone, rest, self.most)
        if (counts := _of_factorial(poset, self.most)) is not None:
            return counts
        below = {t for t, (_, parents) in enumerate(poset) if 0 in parents}
        held = np.append(-np.inf, self.count(_without(poset, {0})) - poset[0][0])[: self.most + 1]
        lacking = self.count(_without(poset, {0} | below))
        held[: len(lacking)] = np.logaddexp(held[: len(lacking)], lacking)
        return held


def _of_factorial(poset: Poset, most: int) -> Floats | None:
    """For all the interactions of some variables up to an order, as in (a + b + c)**2."""
    mains = frozenset(t for t, (_, parents) in enumerate(poset) if not parents)
    orders = range(2, max(len(parents & mains) for _, parents in poset) + 1)
    within = [sum(math.comb(held, order) for order in orders) for held in range(len(mains) + 1)]
    products = {parents & mains for _, parents in poset if len(parents & mains) > 1}
    if not len(poset) - len(mains) == len(products) == within[-1]:
        return None
    is_flat = all(parents <= mains for _, parents in poset)
    if not is_flat and len(mains) > _MOST_DEEP_MAINS:
        raise _TooTangled
    if not is_flat or len({cost for cost, _ in poset}) > 1:
        return None
    counts = np.full(len(poset) + 1, -np.inf)
    for held, choices in enumerate(log_binomials(len(mains))):
        window = counts[held : held + within[held] + 1]
        np.logaddexp(window, choices + log_binomials(within[held]), out=window)
    return (counts - poset[0][0] * np.arange(len(counts)))[: most + 1]


def _without(poset: Poset, gone: set[int]) -> Poset:
    position = {t: i for i, t in enumerate(t for t in range(len(poset)) if t not in gone)}
    return tuple(
        (poset[t][0], frozenset(position[parent] for parent in poset[t][1] - gone))
        for t in position
    )


def _unrelated(costs: Floats | list[float], most: int) -> Floats:
    alike = (
        (log_binomials(count) - cost * np.arange(count + 1))[: most + 1]
        for cost, count in zip(*np.unique(costs, return_counts=True), strict=True)
    )
    return reduce(lambda first, second: _convolve(first, second, most), alike, np.zeros(1))


def _convolve(first: Floats, second: Floats, most: int) -> Floats:
    short, long = sorted((first, second), key=len)
    total = np.full(len(short) + len(long) - 1, -np.inf)
    for shift, value in enumerate(short):
        window = total[shift : shift + len(long)]
        np.logaddexp(window, long + value, out=window)
    return total[: most + 1]


def count_models(parents: Ragged, log_counts: Floats) -> int:
    """The number of models. Under heredity, only its first 12 digits or so are right."""
    n_terms, n_sizes = len(parents.lengths), len(log_counts)
    if len(parents.items):
        return round(Decimal(np.logaddexp.reduce(log_counts)).exp())
    return 2**n_terms if n_sizes > n_terms else sum(math.comb(n_terms, k) for k in range(n_sizes))
