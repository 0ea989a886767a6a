"""Branch and bound for any problem with ceilings: no subset fits better than its superset."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.problem import ModelScorer
from mdlprior.runtime.arrays import Flags, Floats, Ints, Ragged, least_onward, slices
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Scored
from mdlprior.search.weight_cache import WeightCache

_STEP_WORK = 5e7  # Nanoseconds between checks of the budget, the cut and Ctrl-C.
_MOST_NODES = 4096  # In a step: enough to hide NumPy's overhead, in little memory.


class _Subtrees(NamedTuple):
    """Each stands for the models between its held terms and its allowed ones."""

    held: Flags
    allowed: Flags
    ceilings: Floats

    def take(self, rows: Flags | Ints | slice) -> _Subtrees:
        return _Subtrees(*(part[rows] for part in self))


class Pruner:
    def __init__(self, problem: ModelScorer) -> None:
        self.problem, self.space = problem, problem.space
        self.n_bounded, self.work = 0, 0.0
        self._size_costs = least_onward(self.space.size_costs)

    def survivors(self, cut: Callable[[], float], n_unbounded: int = 0) -> Iterator[Ints]:
        """Batches, some of them empty, that hold every model above the cut.

        The last `n_unbounded` terms split the models without new bounds.
        """
        space, free = self.space, np.flatnonzero(self.space.free)
        everything = (space.free | space.forced)[None]
        lacking_one = np.vstack([self._without(everything, term) for term in free.tolist()])
        harms = self._ceilings(lacking_one)
        order = free[np.argsort(harms, kind="stable")]  # The strongest terms come first.
        step = int(np.clip(_STEP_WORK / self._work(everything), 16, _MOST_NODES))
        pending = [(0, _Subtrees(space.forced[None], everything, self._ceilings(everything)))]
        while pending:
            depth, nodes = pending.pop()
            bounds = self._bounds(nodes)
            best_first = np.argsort(-bounds, kind="stable")
            nodes = nodes.take(best_first[bounds[best_first] > cut()])
            is_bounded = depth < len(order) - n_unbounded
            if depth == len(order):
                yield _models(nodes.held)
            elif len(nodes.held) > (step if is_bounded else _MOST_NODES):
                pieces = slices(len(nodes.held), step)
                pending += [(depth, nodes.take(rows)) for rows in reversed(pieces)]
            elif len(nodes.held):
                pending.append((depth + 1, self._split(nodes, order[depth], is_bounded)))
                yield space.smallest[:0]

    def _split(self, nodes: _Subtrees, term: int, is_bounded: bool) -> _Subtrees:
        holding = nodes.take(nodes.allowed[:, term])
        holding.held[:, np.append(self.space.parents.row(term), term)] = True
        held, before, ceilings = nodes.take(~nodes.held[:, term])
        allowed = self._without(before, term)
        if is_bounded:
            changed = before[:, term]
            ceilings[changed] = np.minimum(ceilings[changed], self._ceilings(allowed[changed]))
        return _Subtrees(*map(np.concatenate, zip(holding, (held, allowed, ceilings), strict=True)))

    def _without(self, allowed: Flags, term: int) -> Flags:
        allowed = allowed.copy()
        allowed[:, np.append(self.space.children.row(term), term)] = False
        return allowed

    def _bounds(self, nodes: _Subtrees) -> Floats:
        space, held = self.space, nodes.held
        widths = held.sum(axis=1) * 0 if space.shares_columns else held @ space.columns.lengths
        costs = self._size_costs[held.sum(axis=1)] + held @ space.term_costs
        costs += (nodes.allowed & ~held) @ np.minimum(space.term_costs, 0)
        costs += self.problem.column_price * widths
        return np.where(costs < np.inf, nodes.ceilings - np.minimum(costs, 1e300), -np.inf)

    def _work(self, allowed: Flags) -> float:
        n_columns = (allowed @ self.space.columns.lengths).sum()
        return self.problem.work(n_columns / max(len(allowed), 1))

    def _ceilings(self, allowed: Flags) -> Floats:
        self.n_bounded += len(allowed)
        self.work += 3e5 + len(allowed) * self._work(allowed)
        return self.problem.ceilings(_models(allowed))


def prove(
    problem: ModelScorer, kept: Scored, top: int, work: float, workers: Workers
) -> tuple[Scored, int, bool]:
    """From the kept models to the `top` best, the fits made, and whether `work` was enough."""
    cache, pruner = WeightCache(problem, top, workers), Pruner(problem)
    if problem.space.n_terms * problem.work(problem.column_range.stop) > work:
        return kept, 0, False
    cache(kept.heaviest(top).models)
    survivors = pruner.survivors(lambda: cache.kept.cut(top))
    for models in workers.track(survivors, None, "Bounding models"):
        if cache.work + pruner.work > work:
            return cache.kept, cache.n_fitted + pruner.n_bounded, False
        cache(models)
    return cache.kept, cache.n_fitted + pruner.n_bounded, True


def _models(held: Flags) -> Ints:
    return Ragged.where(held).padded()
