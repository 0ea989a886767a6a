"""What every search is."""

from abc import ABC, abstractmethod
from typing import ClassVar

from mdlprior.fitting.problem import ModelScorer
from mdlprior.search.result import Request, SearchResult


class Search(ABC):
    """A way to weigh a list of models. The defaults are also what `search="auto"` promises."""

    name: ClassVar[str]
    needs_whole_list: ClassVar[bool] = False
    needs_closed_form: ClassVar[bool] = False
    """Whether it cannot work with weights that are sums over grid points."""
    follows_weight: ClassVar[bool] = False
    """Whether it goes wherever the weight is, as Markov chains do, even to huge models."""
    is_quick: ClassVar[bool] = False
    """Whether it settles for a good model, so that a list's own search should be brief too."""

    @classmethod
    def suited_to(cls, problem: ModelScorer) -> Search:
        """What its name means, for this problem."""
        return cls()

    @abstractmethod
    def run[P: ModelScorer](self, problem: P, request: Request) -> SearchResult[P]: ...
