"""The ways to weigh a list of models, and the choice among them."""

from dataclasses import replace

from mdlprior.fitting.problem import ModelScorer, Problem
from mdlprior.messages import check_option
from mdlprior.search.base import Search
from mdlprior.search.bounding import BranchAndBound
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.greedy import Greedy
from mdlprior.search.result import Request, SearchResult
from mdlprior.search.sampling import Sampling
from mdlprior.search.sampling.working_set import has_room

_SEARCHES: dict[str, type[Search]] = {
    search.name: search for search in (Exhaustive, BranchAndBound, Sampling, Greedy)
}
_EXACT_WORK = 5e9  # In nanoseconds of a typical core. It admits 2^30 subsets.
_MOST_ROUNDS = 2  # One at the τ of a first estimate, and one more if that was not the winner.


def check(search: object) -> None:
    if not isinstance(search, Search):
        check_option("search", search, ["auto", *_SEARCHES])


def kind(name: str) -> type[Search]:
    """The search of this name, or for "auto" the base of them all."""
    return _SEARCHES.get(name, Search)


def run(
    search: str | Search, problems: list[Problem], requests: list[Request]
) -> list[SearchResult]:
    """Search each list of a union."""
    chosen = [choose(search, problem) for problem in problems]
    if not any(problem.uses_root for problem in problems):
        return _each(chosen, problems, requests)
    # Under criterion [11], τ hangs on the best model of all. A sampler waits for a first estimate.
    ran = [Greedy() if way.follows_weight else way for way in chosen]
    found = _each(ran, problems, requests)
    for _ in range(_MOST_ROUNDS):
        winner = max(found, key=lambda each: each.best.log_weights[0])
        cost = winner.problem.root_cost(winner.best.models[0])
        problems = [problem.priced_at(cost) for problem in problems]
        if ran == chosen and problems[0] is found[0].problem:
            break
        ran, found = chosen, _each(chosen, problems, requests)
    return [replace(each, root_cost=cost) for each in found]


def _each(
    ways: list[Search], problems: list[Problem], requests: list[Request]
) -> list[SearchResult]:
    return [way.run(p, request) for way, p, request in zip(ways, problems, requests, strict=True)]


def check_endless(name: str, sums_grid: bool, drifts: bool) -> None:
    """Refuse what cannot be done with a list that is too long to build."""
    if kind(name).needs_whole_list or sums_grid:
        asked = "integration='grid'" if sums_grid else f"search={name!r}"
        raise ValueError(
            f"{asked} needs a list with at most 100 terms in all. Bound its degree, frequency or "
            "interactions, or use the default."
        )
    if kind(name).follows_weight and drifts:
        raise ValueError(
            "Under this loss and criterion, the weights of so long a list drift to huge models, "
            "and cannot be sampled. Use search='auto' or 'greedy'."
        )


def choose(search: str | Search, problem: ModelScorer) -> Search:
    """The search that the user's option means. It goes by counted work, never by the clock."""
    if problem.space.listed is not None or problem.space.n_models == 1:
        return Exhaustive()  # Such a list has no structure to search.
    name = search if isinstance(search, str) else search.name
    is_whole = problem.space.is_whole
    if not is_whole:
        check_endless(name, problem.sums_grid, problem.uses_root)
    if name == "auto":
        if is_whole and (problem.sums_grid or Exhaustive.work(problem) <= _EXACT_WORK):
            return Exhaustive()
        # Under criterion [11] the weights of a long list drift to its huge, idle models.
        can_sample = not problem.uses_root and has_room(problem.space)
        search = Sampling.name if can_sample else Greedy.name
    chosen = kind(search).suited_to(problem) if isinstance(search, str) else search
    if problem.sums_grid and chosen.needs_closed_form:
        raise ValueError(
            f"search={chosen.name!r} needs weights in closed form: use integration='auto', or "
            "else search='exhaustive' or 'greedy'."
        )
    return chosen
