"""Weighs every model of the list."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.problem import ModelScorer, Problem
from mdlprior.runtime.arrays import tidy
from mdlprior.search import listing, tree
from mdlprior.search.result import Request, SearchReport, SearchResult, readable
from mdlprior.search.tally import Ledger

_MOST_WORK = 1e12  # About a quarter of an hour on one core.


@dataclass(frozen=True)
class Exhaustive:
    """Weigh every model, so that the weights are exact."""

    name: ClassVar[str] = "exhaustive"

    @staticmethod
    def work(problem: ModelScorer) -> float:
        """The cost, in the nanoseconds of a typical core."""
        if isinstance(problem, GaussianProblem) and tree.applies(problem):
            return min(listing.work(problem), tree.work(problem))
        return listing.work(problem)

    def run(self, problem: Problem, request: Request) -> SearchResult:
        space, work = problem.space, self.work(problem)
        if work > _MOST_WORK:
            raise ValueError(
                f"The list has {readable(space.n_models)} models, too many to enumerate. "
                + (
                    "Use search='auto', or shorten the list with Linear(max_terms=...)."
                    if not problem.sums_grid
                    else "integration='grid' is for a few small models: use integration='auto'."
                )
            )
        ledger = Ledger(space.n_models, request.top)
        if isinstance(problem, GaussianProblem) and work < listing.work(problem):
            tallies = tree.tallies(problem, request, ledger)
        else:
            tallies = listing.tallies(problem, request)
        for tally in tallies:
            if tally is not None:
                ledger.add(tally)
        total = ledger.total
        if total is None:
            raise ValueError(
                "None of the subsets can be fitted: each has dependent columns, or more than the "
                "rows can support."
            )
        best = total.best.heaviest(request.top)
        n_skipped = space.n_models - total.n_scored
        return SearchResult(
            problem,
            SearchReport(self.name, True, True, space.n_models, space.n_models, n_skipped),
            best._replace(models=tidy(best.models)),
            total.log_total,
            np.minimum(total.inclusion, 1),
            np.zeros(space.n_terms),
            ledger.ensemble(),
            total.moments,
        )
