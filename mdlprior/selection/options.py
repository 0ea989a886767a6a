"""The checked options of one call, and the problem that they pose."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdlprior import search as searches
from mdlprior.codes.prior import Prior
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.fixed import Fixed, FixedProblem
from mdlprior.fitting.gaussian.criteria import Criterion, DescriptionLength, PenalisedLikelihood
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.laplace import LaplaceProblem
from mdlprior.fitting.newton.likelihood import LikelihoodProblem
from mdlprior.fitting.newton.root import RootProblem
from mdlprior.fitting.newton.setting import Setting
from mdlprior.fitting.penalties import CRITERIA, RootCriterion, size_cap
from mdlprior.fitting.problem import Problem
from mdlprior.fitting.reduction import Reduction
from mdlprior.messages import check_between, check_integer, check_option, quoted
from mdlprior.models.candidates import Candidates
from mdlprior.models.linear import Linear
from mdlprior.models.space import Space
from mdlprior.search.findings import Request
from mdlprior.selection.training import Training

MOST_TOP_CELLS = 10**9
_LEAST_LAM = 1e-6  # For a likelihood. Other losses have the response's units.


@dataclass(frozen=True)
class Options:
    models: Linear | Candidates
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
        if self.given_prior is not None and isinstance(self.models, Candidates):
            raise ValueError("prior does not apply to Candidates. Give their code lengths as bits.")
        has_lam = self.given_lam not in (None, 1)
        if self.criterion != "mdl" and (has_lam or self.integration != "auto"):
            argument = "lam" if has_lam else "integration"
            raise ValueError(f"{argument} applies to criterion='mdl', not to {self.criterion!r}.")

    @property
    def prior(self) -> Prior:
        return self.given_prior or Prior("sparse" if self.criterion == "mdl" else "uniform")

    def lam(self, training: Training) -> float:
        loss = training.loss if isinstance(training.data, Reduction) else training.data.loss
        if self.given_lam is None or self.criterion != "mdl":
            return loss.default_lam
        if not isinstance(loss, ResidualLoss):
            check_between("lam", self.given_lam, _LEAST_LAM, math.inf)
        return float(self.given_lam)

    def problem(self, training: Training) -> Problem:
        terms, data, lam = training.terms, training.data, self.lam(training)
        if isinstance(self.models, Candidates):
            assert isinstance(data, Fixed)
            space = self.models.space(terms, is_coded=self.criterion == "mdl")
            return FixedProblem(space, data, self.criterion, lam)
        assert not isinstance(data, Fixed)
        space = self.models.space(terms, self.prior)
        if min(self.request.top, space.n_models) * (space.n_terms + 100) > MOST_TOP_CELLS:
            most = MOST_TOP_CELLS // (space.n_terms + 100)
            raise ValueError(
                f"top={self.request.top:,} is too many rows: the limit here is {most:,}."
            )
        cap = self._size_cap(
            self.models, space, data if isinstance(data, Reduction) else data.reduction
        )
        problem = (
            self._gaussian(space, data, lam, cap)
            if isinstance(data, Reduction)
            else self._newton(space, data, lam, cap)
        )
        if space.forced.any() and space.listed is None and not problem.can_fit(space.smallest)[0]:
            raise ValueError(
                f"No model can be fitted: {quoted(np.array(terms.names)[space.forced])} must "
                "always be in, but they have dependent columns, or more than the rows can support."
            )
        return problem

    def _gaussian(self, space: Space, data: Reduction, lam: float, cap: int | None) -> Problem:
        criterion: Criterion = (
            DescriptionLength(data, lam, self.prior.g)
            if self.criterion == "mdl"
            else PenalisedLikelihood(data, self.criterion, cap)
        )
        return GaussianProblem.of(space, criterion, self.integration)

    def _newton(self, space: Space, setting: Setting, lam: float, cap: int | None) -> Problem:
        if self.criterion != "mdl":
            return LikelihoodProblem(space, setting, self.criterion, cap)
        code = setting.code(lam, self.prior.g)
        if setting.loss.uses_root:
            return RootProblem(space, setting, RootCriterion(setting.n, lam), code)
        return LaplaceProblem(space, setting, lam, code, self.integration)

    @staticmethod
    def _size_cap(models: Linear, space: Space, reduction: Reduction) -> int | None:
        """A cap on the columns for BIC and AIC, unless the user has set the models' sizes."""
        cap = size_cap(reduction.n, len(reduction.means))
        if cap is None or models.max_terms is not None or space.listed is not None:
            return None
        return max(cap, space.model_columns(space.smallest).shape[1])


def model_list(models: Any) -> Linear | Candidates:
    lists = list(models) if isinstance(models, list | tuple) else [models]
    if models is None:
        return Linear()
    if len(lists) != 1 or not isinstance(lists[0], Linear | Candidates):
        raise TypeError(f"models must be one model list, such as mp.Linear(), not {models!r}.")
    return lists[0]
