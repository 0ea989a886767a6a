"""The checked options that regressions and densities share."""

import math
from dataclasses import dataclass, replace
from typing import Self

from mdlprior import search as searches
from mdlprior.codes.prior import Prior
from mdlprior.criteria import CRITERIA, Criterion
from mdlprior.messages import check_between, check_integer, check_option
from mdlprior.runtime.workers import QUIET
from mdlprior.search.result import Request

LEAST_LAM = 1e-6  # Below it, a likelihood's weights are lost to rounding.


@dataclass(frozen=True)
class Options:
    criterion_name: str
    given_prior: Prior | None
    given_lam: float | None
    integration: str
    search: str | searches.Search
    request: Request

    def check(self) -> None:
        check_option("criterion", self.criterion_name, list(CRITERIA))
        check_option("integration", self.integration, ["auto", "grid"])
        searches.check(self.search)
        if self.given_lam is not None:
            check_between("lam", self.given_lam, 0, math.inf)
        check_integer("top", self.request.top, 1)
        check_integer("seed", self.request.seed, 0)
        if not isinstance(self.given_prior, Prior | None):
            raise TypeError(f"prior must be a Prior, as in Prior('uniform'): {self.given_prior!r}.")
        has_lam = self.given_lam not in (None, 1)
        if not self.codes_parameters and (has_lam or self.sums_grid):
            argument = "lam" if has_lam else "integration"
            raise ValueError(
                f"{argument} applies to criterion='mdl', not to {self.criterion_name!r}."
            )

    @property
    def codes_parameters(self) -> bool:
        return CRITERIA[self.criterion_name].codes_parameters

    @property
    def sums_grid(self) -> bool:
        return self.integration == "grid"

    @property
    def search_name(self) -> str:
        return self.search if isinstance(self.search, str) else self.search.name

    @property
    def is_greedy(self) -> bool:
        return searches.kind(self.search_name).is_quick

    def criterion(self, n: float, default_lam: float = 1.0, has_root: bool = False) -> Criterion:
        """For n rows. The other arguments are the distortion's."""
        kind = CRITERIA[self.criterion_name]
        lam = self.given_lam if self.given_lam and kind.codes_parameters else default_lam
        sums_grid = self.sums_grid and kind.codes_parameters
        criterion = kind(n, self.given_prior or kind.default_prior, float(lam), sums_grid)
        return criterion.with_root() if has_root else criterion

    def under(self, criterion_name: str, can_sample: bool = True) -> Self:
        """For the same selection by another criterion, which may not suit a sampler."""
        is_unsuited = not can_sample and searches.kind(self.search_name).follows_weight
        search = "auto" if is_unsuited and criterion_name != self.criterion_name else self.search
        return replace(self, criterion_name=criterion_name, search=search)

    def quiet(self) -> Self:
        """For a refit that is itself one of many run side by side."""
        return replace(self, request=self.request._replace(workers=QUIET))

    def local(self) -> Self:
        """For a result, which may need more work after the user's executor has shut down."""
        return replace(self, request=self.request._replace(workers=self.request.workers.local()))
