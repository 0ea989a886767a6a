"""The ways to weigh a list of models, and the choice among them."""

from mdlprior.fitting.newton.root import RootProblem
from mdlprior.fitting.problem import Problem
from mdlprior.messages import check_option
from mdlprior.search.bounding import BranchAndBound
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.findings import Findings, Request
from mdlprior.search.greedy import Greedy, climb
from mdlprior.search.sampling import Sampling

Search = Exhaustive | BranchAndBound | Sampling | Greedy

_SEARCHES: dict[str, type[Search]] = {
    search.name: search for search in (Exhaustive, BranchAndBound, Sampling, Greedy)
}
_EXACT_WORK = 5e9  # In nanoseconds of a typical core. It admits 2^30 subsets.
_MOST_ROUNDS = 3


def check(search: object) -> None:
    if not isinstance(search, Search):
        check_option("search", search, ["auto", *_SEARCHES])


def run(search: str | Search, problem: Problem, request: Request) -> Findings:
    """Search until the weights, which under criterion [11] hang on the best model, stand still."""
    chosen = _choose(search, problem)
    if isinstance(problem, RootProblem) and problem.space.listed is None:
        problem = problem.settled(climb(problem, 1, patience=2)[0].models[0])
    for _ in range(_MOST_ROUNDS):
        findings = chosen.run(problem, request)
        problem = problem.settled(findings.best.models[0])
        if problem is findings.problem:
            break
    return findings


def _choose(search: str | Search, problem: Problem) -> Search:
    """The search that the user's option means. It goes by counted work, never by the clock."""
    if problem.space.listed is not None or problem.space.n_models == 1:
        return Exhaustive()  # Such a list has no structure to search.
    if search == "auto":
        is_exact = problem.sums_grid or Exhaustive.work(problem) <= _EXACT_WORK
        # Under criterion [11] the weights of a long list drift to its huge, idle models.
        inexact = Greedy if isinstance(problem, RootProblem) else Sampling
        return Exhaustive() if is_exact else inexact()
    chosen = _SEARCHES[search]() if isinstance(search, str) else search
    if problem.sums_grid and isinstance(chosen, BranchAndBound | Sampling):
        raise ValueError(
            f"search={chosen.name!r} needs weights in closed form: use integration='auto', or "
            "else search='exhaustive' or 'greedy'."
        )
    return chosen
