"""Weighs every model of the list."""

from dataclasses import dataclass

import numpy as np

from mdlprior.fitting.problem import ModelScorer
from mdlprior.runtime.arrays import tidy
from mdlprior.search import listing, tree
from mdlprior.search.base import Search
from mdlprior.search.result import Request, SearchReport, SearchResult, readable
from mdlprior.search.tally import RunningSums

_MOST_WORK = 1e12  # About a quarter of an hour on one core.


@dataclass(frozen=True)
class Exhaustive(Search):
    """Weigh every model, so that the weights are exact."""

    name = "exhaustive"
    needs_whole_list = True

    @staticmethod
    def work(problem: ModelScorer) -> float:
        """The cost, in the nanoseconds of a typical core."""
        if (squares := problem.least_squares) and tree.applies(squares):
            return min(listing.work(problem), tree.work(squares))
        return listing.work(problem)

    def run[P: ModelScorer](self, problem: P, request: Request) -> SearchResult[P]:
        space, work = problem.space, self.work(problem)
        if work > _MOST_WORK:
            advice = "Use search='auto', or shorten the list with Linear(max_terms=...)."
            if problem.sums_grid:
                advice = "integration='grid' is for a few small models: use integration='auto'."
            raise ValueError(
                f"The list has {readable(space.n_models)} models, too many to enumerate. {advice}"
            )
        running = RunningSums(space.n_models, request.top)
        if (squares := problem.least_squares) and work < listing.work(problem):
            tallies = tree.tallies(squares, request, running)
        else:
            tallies = listing.tallies(problem, request)
        for tally in filter(None, tallies):
            running.add(tally)
        total = running.total
        if total is None:
            raise ValueError(
                "None of the subsets can be fitted: each has dependent columns, or more than the "
                "rows can support."
            )
        best = total.best.heaviest(request.top)
        best, count = best._replace(models=tidy(best.models)), space.n_models
        report = SearchReport(self.name, True, True, count, count, count - total.n_scored)
        inclusion, errors = np.minimum(total.inclusion, 1), np.zeros(space.n_terms)
        members, moments = running.ensemble(), total.moments
        return SearchResult(
            problem, report, best, total.log_total, inclusion, errors, members, moments
        )
