"""Branch and bound for any problem with ceilings: no subset fits better than its superset."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.problem import ModelScorer
from mdlprior.runtime.arrays import Flags, Floats, Ints, Ragged, slices
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Scored
from mdlprior.search.weigher import Weigher

_STEP_WORK = 5e7
_MOST_NODES = 4096


class _Nodes(NamedTuple):
    """Each stands for the models between its held terms and its allowed ones."""

    held: Flags
    allowed: Flags
    ceilings: Floats

    def take(self, rows: Flags | Ints | slice) -> _Nodes:
        return _Nodes(*(part[rows] for part in self))


class Pruner:
    def __init__(self, problem: ModelScorer) -> None:
        self.problem, self.space = problem, problem.space
        self.n_bounded, self.work = 0, 0.0
        self._size_costs = np.minimum.accumulate(self.space.size_costs[::-1])[::-1]

    def survivors(self, cut: Callable[[], float], n_unbounded: int = 0) -> Iterator[Ints]:
        """Batches, some of them empty, that hold every model above the cut.

        The last `n_unbounded` terms split the models without new bounds.
        """
        space, free = self.space, np.flatnonzero(self.space.free)
        everything = (space.free | space.forced)[None]
        harms = self._ceilings(
            np.vstack([self._without(everything, term) for term in free.tolist()])
        )
        order = free[np.argsort(harms, kind="stable")]  # The strongest terms come first.
        step = int(np.clip(_STEP_WORK / self._work(everything), 16, _MOST_NODES))
        pending = [(0, _Nodes(space.forced[None], everything, self._ceilings(everything)))]
        while pending:
            depth, nodes = pending.pop()
            bounds = self._bounds(nodes)
            best_first = np.argsort(-bounds, kind="stable")
            nodes = nodes.take(best_first[bounds[best_first] > cut()])
            is_bounded = depth < len(order) - n_unbounded
            if depth == len(order):
                yield _models(nodes.held)
            elif len(nodes.held) > (step if is_bounded else _MOST_NODES):
                pending += [
                    (depth, nodes.take(rows)) for rows in slices(len(nodes.held), step)[::-1]
                ]
            elif len(nodes.held):
                pending.append((depth + 1, self._split(nodes, order[depth], is_bounded)))
                yield space.smallest[:0]

    def _split(self, nodes: _Nodes, term: int, is_bounded: bool) -> _Nodes:
        holding = nodes.take(nodes.allowed[:, term])
        holding.held[:, np.append(self.space.parents.row(term), term)] = True
        held, before, ceilings = nodes.take(~nodes.held[:, term])
        allowed = self._without(before, term)
        if is_bounded:
            changed = before[:, term]
            ceilings[changed] = np.minimum(ceilings[changed], self._ceilings(allowed[changed]))
        return _Nodes(*map(np.concatenate, zip(holding, (held, allowed, ceilings), strict=True)))

    def _without(self, allowed: Flags, term: int) -> Flags:
        allowed = allowed.copy()
        allowed[:, np.append(self.space.children.row(term), term)] = False
        return allowed

    def _bounds(self, nodes: _Nodes) -> Floats:
        space, held = self.space, nodes.held
        widths = held.sum(axis=1) * 0 if space.shares_columns else held @ space.columns.lengths
        costs = self._size_costs[held.sum(axis=1)] + held @ space.term_costs
        costs += (nodes.allowed & ~held) @ np.minimum(space.term_costs, 0)
        costs += self.problem.column_price * widths
        return np.where(costs < np.inf, nodes.ceilings - np.minimum(costs, 1e300), -np.inf)

    def _work(self, allowed: Flags) -> float:
        return self.problem.work(
            (allowed @ self.space.columns.lengths).sum() / max(len(allowed), 1)
        )

    def _ceilings(self, allowed: Flags) -> Floats:
        self.n_bounded += len(allowed)
        self.work += 3e5 + len(allowed) * self._work(allowed)
        return self.problem.ceilings(_models(allowed))


def prove(
    problem: ModelScorer, kept: Scored, top: int, work: float, workers: Workers
) -> tuple[Scored, int, bool]:
    """From the kept models to the `top` best, the fits made, and whether `work` was enough."""
    weigher, pruner = Weigher(problem, top, workers), Pruner(problem)
    if problem.space.n_terms * problem.work(problem.column_range.stop) > work:
        return kept, 0, False
    weigher(kept.heaviest(top).models)
    survivors = pruner.survivors(lambda: weigher.kept.cut(top))
    for models in workers.track(survivors, None, "Bounding models"):
        if weigher.work + pruner.work > work:
            return weigher.kept, weigher.n_fitted + pruner.n_bounded, False
        weigher(models)
    return weigher.kept, weigher.n_fitted + pruner.n_bounded, True


def _models(held: Flags) -> Ints:
    return Ragged.where(held).padded()
