"""The ways to weigh a list of models, and the choice among them."""

from typing import Protocol

from mdlprior.fitting.problem import Problem
from mdlprior.messages import check_option
from mdlprior.search.exhaustive import Exhaustive
from mdlprior.search.findings import Findings, Request


class Search(Protocol):
    def run(self, problem: Problem, request: Request) -> Findings: ...


def choose(search: object) -> Search:
    """The search that the user's option means."""
    if isinstance(search, Exhaustive):
        return search
    check_option("search", search, ["auto", Exhaustive.name])
    return Exhaustive()
