"""The ways to weigh a list of models, and the choice among them."""

from mdlprior.fitting.problem import Problem
from mdlprior.messages import check_option
from mdlprior.search.bounding import BranchAndBound
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.greedy import Greedy
from mdlprior.search.sampling import Sampling

Search = Exhaustive | BranchAndBound | Sampling | Greedy

_SEARCHES: dict[str, type[Search]] = {
    search.name: search for search in (Exhaustive, BranchAndBound, Sampling, Greedy)
}
_EXACT_WORK = 5e9  # In nanoseconds of a typical core. It admits 2^30 subsets.


def check(search: object) -> None:
    if not isinstance(search, Search):
        check_option("search", search, ["auto", *_SEARCHES])


def choose(search: str | Search, problem: Problem) -> Search:
    """The search that the user's option means. It goes by counted work, never by the clock."""
    if problem.space.listed is not None or problem.space.n_models == 1:
        return Exhaustive()  # Such a list has no structure to search.
    if search == "auto":
        is_exact = problem.grids is not None or Exhaustive.work(problem) <= _EXACT_WORK
        return Exhaustive() if is_exact else Sampling()
    chosen = _SEARCHES[search]() if isinstance(search, str) else search
    if problem.grids is not None and isinstance(chosen, BranchAndBound | Sampling):
        raise ValueError(
            f"search={chosen.name!r} needs weights in closed form: use integration='auto', or "
            "else search='exhaustive' or 'greedy'."
        )
    return chosen
