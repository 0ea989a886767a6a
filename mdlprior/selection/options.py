"""The checked options of one call, and the problem that they pose."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdlprior import search as searches
from mdlprior.codes.prior import Prior
from mdlprior.data.terms import Terms
from mdlprior.fitting.criteria import (
    CRITERIA,
    Criterion,
    DescriptionLength,
    PenalisedLikelihood,
    size_cap,
)
from mdlprior.fitting.problem import Problem
from mdlprior.fitting.reduction import Reduction
from mdlprior.messages import check_between, check_integer, check_option, quoted
from mdlprior.models.linear import Linear
from mdlprior.models.space import Space
from mdlprior.search.findings import Request

MOST_TOP_CELLS = 10**9


@dataclass(frozen=True)
class Options:
    models: Linear
    criterion: str
    given_prior: Prior | None
    lam: float
    integration: str
    search: str | searches.Search
    request: Request

    def check(self) -> None:
        check_option("criterion", self.criterion, CRITERIA)
        check_option("integration", self.integration, ["auto", "grid"])
        searches.check(self.search)
        check_between("lam", self.lam, 1e-6, math.inf)
        check_integer("top", self.request.top, 1)
        check_integer("seed", self.request.seed, 0)
        if not isinstance(self.given_prior, Prior | None):
            raise TypeError(f"prior must be a Prior, as in Prior('uniform'): {self.given_prior!r}.")
        if self.criterion != "mdl" and (self.lam != 1 or self.integration != "auto"):
            argument = "lam" if self.lam != 1 else "integration"
            raise ValueError(f"{argument} applies to criterion='mdl', not to {self.criterion!r}.")

    @property
    def prior(self) -> Prior:
        return self.given_prior or Prior("sparse" if self.criterion == "mdl" else "uniform")

    def problem(self, terms: Terms, reduction: Reduction) -> Problem:
        space = self.models.space(terms, self.prior)
        criterion: Criterion = (
            DescriptionLength(reduction, float(self.lam), self.prior.g)
            if self.criterion == "mdl"
            else PenalisedLikelihood(reduction, self.criterion, self._size_cap(space, reduction))
        )
        if min(self.request.top, space.n_models) * (space.n_terms + 100) > MOST_TOP_CELLS:
            most = MOST_TOP_CELLS // (space.n_terms + 100)
            raise ValueError(
                f"top={self.request.top:,} is too many rows: the limit here is {most:,}."
            )
        problem = Problem.of(space, criterion, self.integration)
        if (
            space.forced.any()
            and problem.log_weights(space.smallest)[0] == -np.inf
            and space.listed is None
        ):
            raise ValueError(
                f"No model can be fitted: {quoted(np.array(terms.names)[space.forced])} must "
                "always be in, but they have dependent columns, or more than the rows can support."
            )
        return problem

    def _size_cap(self, space: Space, reduction: Reduction) -> int | None:
        """A cap on the columns, unless the user has set the models' sizes."""
        cap = size_cap(reduction.n, len(reduction.means))
        if cap is None or self.models.max_terms is not None or space.listed is not None:
            return None
        return max(cap, space.model_columns(space.smallest).shape[1])


def model_list(models: Any) -> Linear:
    lists = list(models) if isinstance(models, list | tuple) else [models]
    if models is None:
        return Linear()
    if len(lists) != 1 or not isinstance(lists[0], Linear):
        raise TypeError(f"models must be one model list, such as mp.Linear(), not {models!r}.")
    return lists[0]
