"""Finds a good model quickly, by adding, dropping and swapping terms."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from mdlprior.fitting.gaussian.neighbourhood import Screen
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.problem import ModelScorer, Problem
from mdlprior.messages import check_integer
from mdlprior.runtime.arrays import PAD, Ints
from mdlprior.search.result import Request, Scored, SearchReport, SearchResult
from mdlprior.search.weigher import Weigher

_FEWEST_CHANGES, _MOST_CHANGES = 16, 256
_SPARE_MODELS = 64


class Proposer(Protocol):
    def paths(self) -> list[Ints]:
        """Batches of models, such as stepwise fits, the best of each of which is a start."""

    def neighbours(self, model: Ints, count: int) -> Ints: ...


@dataclass(frozen=True)
class Greedy:
    """Climb from stepwise fits to a model that no addition, removal or swap improves.

    Parameters
    ----------
    patience
        How many of the best models to try climbing from, while none is improved on. By
        default it is from 1 to 24, and the less the larger the table.
    """

    patience: int | None = None

    name: ClassVar[str] = "greedy"

    def __post_init__(self) -> None:
        if self.patience is not None:
            check_integer("patience", self.patience, 1)

    def run(self, problem: Problem, request: Request) -> SearchResult:
        kept, n_evaluated = climb(problem, request.top, self.patience, starts=request.starts)
        report = SearchReport(self.name, False, False, problem.space.n_models, n_evaluated)
        return SearchResult.of_kept(problem, kept, report)


def climb(
    problem: ModelScorer,
    top: int,
    patience: int | None = None,
    screen: Proposer | None = None,
    starts: Ints | None = None,
) -> tuple[Scored, int]:
    """The heaviest models that a best-first search meets, and how many it weighed.

    With no patience it takes the stepwise fits as they are.
    """
    effort = int(problem.work(8))
    if isinstance(problem, GaussianProblem):
        screen, effort = screen or Screen(problem), max(problem.reduction.columns.size, 1)
    elif screen is None:
        assert isinstance(problem, NewtonProblem)
        screen = problem.screen()
    if patience is None:
        patience = 1 if starts is not None else int(np.clip(4e6 / effort, 1, 24))
    search = _Climb(Weigher(problem, top + _SPARE_MODELS), screen)
    search.weigh(problem.space.smallest)
    count = int(np.clip(top, _FEWEST_CHANGES, _MOST_CHANGES))
    paths = search.screen.paths() if starts is None else [starts]
    for start in [search.weigh(path).heaviest(1) for path in paths][: 2 * bool(patience)]:
        while len(start.models):
            near = search.expand(start.models[0], count).heaviest(1)
            start = near.take(near.log_weights > start.log_weights[0])
    if patience > 1:  # A pair's stand-ins may hide it from every larger model.
        search.expand(problem.space.smallest[0], count)
    search.explore(patience - 1, count)
    return search.weigh.kept.heaviest(top), search.weigh.n_fitted


def fitting_starts(problem: Problem, starts: Ints) -> Scored:
    """Those that can be fitted, heaviest first; or failing that, the smallest model."""
    scored = Scored(starts, problem.log_weights(starts)).heaviest(len(starts))
    smallest = problem.space.smallest
    return scored if len(scored.models) else Scored(smallest, problem.log_weights(smallest))


class _Climb:
    def __init__(self, weigh: Weigher, screen: Proposer) -> None:
        self.problem, self.weigh, self.screen = weigh.problem, weigh, screen
        self.expanded: set[int] = set()

    def expand(self, model: Ints, count: int) -> Scored:
        """Score a model's neighbours, unless that is done."""
        mark = int(self.problem.space.keys(model[None])[0])
        if mark in self.expanded:
            return self.weigh.kept.take(np.zeros(0, dtype=int))
        self.expanded.add(mark)
        return self.weigh(self.screen.neighbours(model[model != PAD], count))

    def explore(self, patience: int, count: int) -> None:
        """Expand the heaviest unexpanded model, until `patience` in a row improve nothing."""
        idle = 0
        while idle < patience:
            keys = self.problem.space.keys(self.weigh.kept.models).tolist()
            row = next((i for i, key in enumerate(keys) if key not in self.expanded), None)
            if row is None:
                return
            height = self.weigh.kept.log_weights[0]
            self.expand(self.weigh.kept.models[row], count)
            idle = 0 if self.weigh.kept.log_weights[0] > height else idle + 1
