"""Splits the list until the kernel can take each part, and keeps to a budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.problem import LeastSquaresProblem, ModelScorer
from mdlprior.fitting.reduction import DEPENDENT
from mdlprior.messages import SearchWarning, check_integer, warn
from mdlprior.runtime.arrays import PAD, Floats, Ints, Ragged, tidy
from mdlprior.runtime.workers import Workers
from mdlprior.search import pruning
from mdlprior.search.base import Search
from mdlprior.search.bounding import descent
from mdlprior.search.bounding.incumbents import Incumbents
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.greedy import climb
from mdlprior.search.result import Request, Scored, SearchReport, SearchResult

MOST_COLUMNS = 256  # The kernel keeps columns³ numbers, which is then 134 MB.
_MOST_CONDITION = 1e4  # The kernel's inverse Gram matrix squares it, which leaves eight digits.
_WIDE_TERM = 16  # The kernel drops a column at a time, so wider terms are split on outside it.
_TRIAL_WORK = 2e6  # Bounding gets this long even where enumeration is quick, to cover its set-up.
_SLICE = 200_000  # The nodes between checks for Ctrl-C.
NODE_WORK = 200  # What a node of the kernel costs, in the nanoseconds of a typical core.


@dataclass(frozen=True)
class BranchAndBound(Search):
    """Prove which `top` models are the heaviest, without weighing the rest.

    Parameters
    ----------
    max_nodes
        The budget, where a fit by Newton's method counts for as many nodes as it costs.
        When it runs out, the best models found are returned, unproven.
    """

    max_nodes: int = 10**8

    name = "branch-and-bound"
    needs_whole_list = True
    needs_closed_form = True

    def __post_init__(self) -> None:
        check_integer("max_nodes", self.max_nodes, 1)

    def run[P: ModelScorer](self, problem: P, request: Request) -> SearchResult[P]:
        patience = int(request.top > 1) if can_bound(problem) else None
        kept, n_evaluated = climb(problem, request.top, patience)
        kept, n_nodes, is_proven = prove(problem, kept, request, self.max_nodes * NODE_WORK)
        if not is_proven:
            advice = self._advice(problem)
            warn(f"Branch and bound has not proven its best model. {advice}", SearchWarning)
        n_models = problem.space.n_models
        n_evaluated = min(n_evaluated + n_nodes, n_models)
        report = SearchReport(
            self.name, False, is_proven, n_models, n_evaluated, converged=is_proven
        )
        return SearchResult.of_kept(problem, kept, report)

    def _advice(self, problem: ModelScorer) -> str:
        if can_bound(problem):
            return f"Allow it more: search=mp.BranchAndBound(max_nodes={10 * self.max_nodes:_})."
        cause = "It has no bounds for this distortion or this many columns."
        if problem.least_squares:
            cause = (
                f"It needs more rows than columns, at most {MOST_COLUMNS} columns, and no terms "
                "that share columns."
            )
        return f"{cause} Shorten the list with Linear(max_terms=...)."


def can_bound(problem: ModelScorer) -> bool:
    """Whether the fit of all the columns together says anything, and the kernel can hold them."""
    if problem.least_squares is None:
        return problem.has_ceilings
    space, data = problem.space, problem.least_squares.reduction
    widths = space.columns.lengths[space.free]
    has_room = widths[widths < _WIDE_TERM].sum() <= MOST_COLUMNS
    return len(data.means) < data.n - 1 and has_room and not space.shares_columns


def prove(
    problem: ModelScorer, kept: Scored, request: Request, work: float
) -> tuple[Scored, int, bool]:
    """From the kept models to the `top` best, the nodes visited, and whether that is proven."""
    if not problem.space.is_whole:
        return kept, 0, False
    top, workers = request.top, request.workers
    whole_work, n_nodes, is_proven = Exhaustive.work(problem), 0, False
    if (squares := problem.least_squares) and can_bound(problem):
        search = _Brancher(squares, Incumbents(squares, kept.heaviest(top), top))
        is_proven = search.run(min(work, whole_work + _TRIAL_WORK) / NODE_WORK, workers)
        kept, n_nodes = search.incumbents.kept, search.n_nodes
    elif problem.has_ceilings:
        kept, n_nodes, is_proven = pruning.prove(problem, kept, top, min(work, whole_work), workers)
    if is_proven or whole_work > work:
        return kept, n_nodes, is_proven
    return Exhaustive().run(problem, request).best, problem.space.n_models, True


class _Node(NamedTuple):
    held: Ints
    open: Ints
    factor: float


class _Brancher:
    def __init__(self, problem: LeastSquaresProblem, incumbents: Incumbents) -> None:
        self.space, self.data, self.incumbents = problem.space, problem.reduction, incumbents
        self.n_nodes, self.spent = 0, 0.0

    def run(self, budget: float, workers: Workers) -> bool:
        """Search, and say whether the budget was enough."""
        root = _Node(self.space.smallest[0], np.flatnonzero(self.space.free), 1.0)
        steps = workers.track(self._visit_all(root, budget), None, "Bounding models")
        return not any(self.spent >= budget for _ in steps)

    def _visit_all(self, root: _Node, budget: float) -> Iterator[None]:
        """Yields before each short piece of work."""
        pending = [root]
        while pending:
            yield
            node = pending.pop()
            held, opened = (self.space.columns.take(terms).items for terms in node[:2])
            self.n_nodes += 1
            self.spent += 1000 + len(self.data.response) * (len(held) + len(opened)) ** 2 / 200
            vectors = self._beyond(held, opened)
            if vectors is None:
                continue
            if not len(opened):
                self.incumbents.offer(tidy(node.held[None]))
                continue
            lengths = np.linalg.norm(vectors[:-1], axis=1)
            owners = np.repeat(node.open, self.space.columns.lengths[node.open])
            if lengths.min() <= DEPENDENT:
                pending.append(self._dropping(node, owners[lengths.argmin()]))
                continue
            units = vectors[:-1] / lengths[:, None]
            left, values, right = np.linalg.svd(units, full_matrices=False)
            spanned = values > 1e-13
            projections = right @ vectors[-1] * spanned
            rho = float(np.sum((vectors[-1] - projections @ right) ** 2))
            limits = self.incumbents.limits
            if rho >= limits.by_columns[len(held)] * limits.by_terms[len(node.held)] * node.factor:
                continue
            widths = self.space.columns.lengths[node.open]
            if widths.max() >= _WIDE_TERM:
                term = node.open[widths.argmax()]
            elif values[0] > _MOST_CONDITION * values[-1]:
                term = owners[np.abs(left[:, -1]).argmax()]  # The heart of the worst collinearity.
            else:
                yield from self._descend(node, len(held), left / values, projections, rho, budget)
                continue
            pending += [self._holding(node, term), self._dropping(node, term)]

    def _beyond(self, held: Ints, opened: Ints) -> Floats | None:
        """The open columns and the response, less their fit on the held ones, if independent."""
        vectors = np.vstack([self.data.columns[opened], self.data.response])
        if not len(held):
            return vectors
        basis, upper = np.linalg.qr(self.data.columns[held].T)
        if np.abs(np.diagonal(upper)).min() <= DEPENDENT:
            return None
        return vectors - vectors @ basis @ basis.T

    def _holding(self, node: _Node, term: int) -> _Node:
        taken = np.isin(node.open, np.append(self.space.parents.row(term), term))
        factor = node.factor * self.incumbents.hold_factors[node.open[taken]].prod()
        return _Node(np.append(node.held, node.open[taken]), node.open[~taken], factor)

    def _dropping(self, node: _Node, term: int) -> _Node:
        gone = np.isin(node.open, np.append(self.space.children.row(term), term))
        factor = node.factor * self.incumbents.drop_factors[node.open[gone]].prod()
        return _Node(node.held, node.open[~gone], factor)

    def _descend(
        self, node: _Node, n_held: int, root: Floats, projections: Floats, rho: float, budget: float
    ) -> Iterator[None]:
        """Run the kernel below a node, whose inverse Gram matrix is root·rootᵀ."""
        inverse, incumbents = root @ root.T, self.incumbents
        room = min(8 + incumbents.top // 2, 4096)
        stack = descent.new_stack(inverse, root @ projections, rho, len(node.open), room)
        sizes = len(node.held), n_held, len(node.held) + len(node.open), n_held + len(inverse)
        stack.nodes[0, descent.HELD_TERMS : descent.COLUMNS + 1] = sizes
        stack.factors[0] = node.factor
        terms, counts = self._terms(node.open, inverse, stack.stages.shape[2]), stack.counts
        while counts[descent.DEPTH] >= 0:
            yield
            before = counts[descent.VISITED]
            allowed = int(np.clip(budget - self.spent, 1, _SLICE))
            descent.descend(terms, incumbents.limits, stack, before + allowed)
            self.n_nodes += int(counts[descent.VISITED] - before)
            self.spent += counts[descent.VISITED] - before + 20 * counts[descent.FOUND]
            if counts[descent.FOUND]:
                states = stack.found[: counts[descent.FOUND]]
                kept = np.where(states == descent.DROPPED, PAD, node.open)
                incumbents.offer(tidy(np.hstack([np.tile(node.held, (len(kept), 1)), kept])))
                counts[descent.FOUND] = 0

    def _terms(self, opened: Ints, inverse: Floats, padded: int) -> descent.OpenTerms:
        space, is_open = self.space, np.isin(np.arange(self.space.n_terms), opened)
        columns = Ragged.runs(space.columns.lengths[opened])
        # V is at most its diagonal times the largest eigenvalue of its correlations, at any stage.
        scales = np.sqrt(np.diagonal(inverse))
        harm_scales = np.zeros(padded)
        eigenvalue = np.linalg.eigvalsh(inverse / np.outer(scales, scales))[-1]
        harm_scales[: len(scales)] = 1 / (eigenvalue * scales**2)
        return descent.OpenTerms(
            columns,
            space.parents.take(opened).among(is_open),
            space.children.take(opened).among(is_open),
            columns.owners,
            self.incumbents.hold_factors[opened],
            self.incumbents.drop_factors[opened],
            harm_scales,
        )
