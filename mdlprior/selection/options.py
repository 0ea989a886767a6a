"""The checked options of one call, and the problem that they pose."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdlprior import search as searches
from mdlprior.codes.prior import Prior
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.fixed.losses import Fixed
from mdlprior.fitting.fixed.problem import FixedProblem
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
from mdlprior.search.growth import MOST_TERMS
from mdlprior.selection.training import Design, ModelList, Training

MOST_TOP_CELLS = 10**9
LEAST_LAM = 1e-6  # For a likelihood. Other losses have the response's units.


@dataclass(frozen=True)
class Choices:
    """Those that regression and densities share."""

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
    def is_coded(self) -> bool:
        return self.criterion == "mdl" or self.prior.models != "uniform"


@dataclass(frozen=True)
class Options(Choices):
    lists: list[ModelList]

    def check(self) -> None:
        super().check()
        is_fixed = all(isinstance(each, Candidates) for each in self.lists)
        if self.given_prior is not None and is_fixed:
            raise ValueError("prior does not apply to Candidates. Give their code lengths as bits.")

    @property
    def is_greedy(self) -> bool:
        return getattr(self.search, "name", self.search) == searches.Greedy.name

    def lam(self, training: Training) -> float:
        loss = training.loss
        if self.given_lam is None or self.criterion != "mdl":
            return loss.default_lam
        if not isinstance(loss, ResidualLoss):
            check_between("lam", self.given_lam, LEAST_LAM, math.inf)
        return float(self.given_lam)

    def requests(self, training: Training) -> list[Request]:
        return [self.request._replace(starts=design.starts) for design in training.designs]

    def problems(self, training: Training) -> list[Problem]:
        """One for each list. Naming the list is a part of each model's code."""
        spaces, lam = [self._space(design) for design in training.designs], self.lam(training)
        costs = np.zeros(len(spaces))
        if not self.is_coded:  # Every model of the union counts alike.
            costs -= [math.log(space.n_models) for space in spaces]
        costs += np.logaddexp.reduce(-costs)
        return [
            self._problem(
                design, replace(space, size_costs=space.size_costs + cost) if cost else space, lam
            )
            for design, space, cost in zip(training.designs, spaces, costs, strict=True)
        ]

    def _space(self, design: Design) -> Space:
        if isinstance(design.models, Linear):
            return design.models.space(design.terms, self.prior)
        if isinstance(design.models, Candidates):
            return design.models.space(design.terms, self.is_coded)
        assert design.grown is not None
        pool = design.grown.pool
        space = pool.dictionary.space(pool.terms, design.terms.inputs)
        if self.is_coded:
            return space
        by_size = np.full(space.n_terms + 1, math.log(space.n_models))
        return replace(space, size_costs=by_size, term_costs=np.zeros(space.n_terms))

    def _problem(self, design: Design, space: Space, lam: float) -> Problem:
        terms, data = design.terms, design.data
        if isinstance(data, Fixed):
            is_root = data.loss.uses_root and self.criterion == "mdl"
            return FixedProblem(
                space, data, self.criterion, lam, RootCriterion(data.n, lam) if is_root else None
            )
        if min(self.request.top, space.n_models) * (space.n_terms + 100) > MOST_TOP_CELLS:
            most = MOST_TOP_CELLS // (space.n_terms + 100)
            raise ValueError(
                f"top={self.request.top:,} is too many rows: the limit here is {most:,}."
            )
        if isinstance(data, Reduction):
            problem = self._gaussian(space, data, lam, _size_cap(design.models, space, data))
        else:
            problem = self._newton(
                space, data, lam, _size_cap(design.models, space, data.reduction)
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


def _size_cap(models: ModelList, space: Space, reduction: Reduction) -> int | None:
    """A cap on the columns for BIC and AIC, unless the user has set the models' sizes."""
    cap = size_cap(reduction.n, len(reduction.means) if space.is_whole else math.inf)
    if cap is None or getattr(models, "max_terms", None) is not None or space.listed is not None:
        return None
    return max(
        cap if space.is_whole else min(cap, MOST_TERMS),
        space.model_columns(space.smallest).shape[1],
    )


def model_lists(models: Any) -> list[ModelList]:
    lists = (
        [Linear()]
        if models is None
        else list(models)
        if isinstance(models, list | tuple)
        else [models]
    )
    if not lists or not all(isinstance(each, ModelList) for each in lists):
        raise TypeError(
            f"models must be a model list, such as mp.Linear() or mp.Spline(), or a Python list of "
            f"them, not {models!r}."
        )
    return lists
