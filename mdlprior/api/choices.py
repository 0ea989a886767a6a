"""The checked options that regression and densities share."""

import math
from dataclasses import dataclass, replace
from typing import Self

from mdlprior import search as searches
from mdlprior.codes.prior import Prior
from mdlprior.fitting.penalties import CRITERIA
from mdlprior.messages import check_between, check_integer, check_option
from mdlprior.runtime.workers import QUIET
from mdlprior.search.result import Request

LEAST_LAM = 1e-6  # For a likelihood. Other losses have the response's units.


@dataclass(frozen=True)
class Choices:
    criterion: str
    given_prior: Prior | None
    given_lam: float | None
    integration: str
    search: str | searches.Search
    request: Request

    def check(self) -> None:
        check_option("criterion", self.criterion, CRITERIA)
        check_option("integration", self.integration, ["auto", "grid"])
        searches.check(self.search)
        if self.given_lam is not None:
            check_between("lam", self.given_lam, 0, math.inf)
        check_integer("top", self.request.top, 1)
        check_integer("seed", self.request.seed, 0)
        if not isinstance(self.given_prior, Prior | None):
            raise TypeError(f"prior must be a Prior, as in Prior('uniform'): {self.given_prior!r}.")
        has_lam = self.given_lam not in (None, 1)
        if self.criterion != "mdl" and (has_lam or self.integration != "auto"):
            argument = "lam" if has_lam else "integration"
            raise ValueError(f"{argument} applies to criterion='mdl', not to {self.criterion!r}.")

    @property
    def prior(self) -> Prior:
        return self.given_prior or Prior("sparse" if self.criterion == "mdl" else "uniform")

    @property
    def search_name(self) -> str:
        return self.search if isinstance(self.search, str) else self.search.name

    @property
    def is_greedy(self) -> bool:
        return self.search_name == searches.Greedy.name

    def drifts(self, uses_root: bool) -> bool:
        """Whether the weight of a long list lies in its countless huge models."""
        return uses_root and self.criterion == "mdl"

    def under(self, criterion: str, uses_root: bool) -> Self:
        """For the same selection by another criterion, which may not suit a sampler."""
        if criterion == self.criterion:
            return self
        other = replace(self, criterion=criterion)
        is_unsuited = other.drifts(uses_root) and self.search_name == searches.Sampling.name
        return replace(other, search="auto") if is_unsuited else other

    def quiet(self) -> Self:
        """For a refit that is itself one of many run side by side."""
        return replace(self, request=self.request._replace(workers=QUIET))

    @property
    def is_coded(self) -> bool:
        return self.criterion == "mdl" or self.prior.models != "uniform"
