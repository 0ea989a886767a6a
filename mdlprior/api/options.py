"""The checked options of one call, and the problem that they pose."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdlprior.api.choices import LEAST_LAM, Choices
from mdlprior.api.training import Design, ModelList, Training
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.gaussian.criteria import Criterion, DescriptionLength, PenalisedLikelihood
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.laplace import LaplaceProblem
from mdlprior.fitting.newton.likelihood import LikelihoodProblem
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.root import RootProblem
from mdlprior.fitting.penalties import RootCriterion, size_cap
from mdlprior.fitting.problem import Problem
from mdlprior.fitting.reduction import Reduction
from mdlprior.fitting.space import Space
from mdlprior.lists.candidates.functions import Candidates
from mdlprior.lists.candidates.losses import Fixed
from mdlprior.lists.candidates.problem import FixedProblem
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.network import Network
from mdlprior.lists.network.code import architecture_nats
from mdlprior.lists.network.fitting.grid import Shared
from mdlprior.lists.network.fitting.pool import Networks
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.lists.series.growth import MOST_TERMS
from mdlprior.messages import check_between, quoted
from mdlprior.search.result import Request

MOST_TOP_CELLS = 10**9


@dataclass(frozen=True)
class Options(Choices):
    lists: list[ModelList]

    def check(self) -> None:
        super().check()
        name = self.search_name
        if any(isinstance(each, Network) for each in self.lists) and (
            name in ("exhaustive", "branch-and-bound") or self.integration == "grid"
        ):
            asked = "integration='grid'" if self.integration == "grid" else f"search={name!r}"
            raise ValueError(
                f"{asked} cannot cover a Network, whose list has no end. Use the default."
            )
        is_fixed = all(isinstance(each, Candidates) for each in self.lists)
        if self.given_prior is not None and is_fixed:
            raise ValueError("prior does not apply to Candidates. Give their code lengths as bits.")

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
        problems: list[Problem] = []
        for design, space, cost in zip(training.designs, spaces, costs, strict=True):
            space = replace(space, size_costs=space.size_costs + cost) if cost else space
            if isinstance(design.data, Networks):
                problems.append(self._networks(design.data, space, lam, problems))
            else:
                problems.append(self._problem(design, space, lam))
        return problems

    def _networks(
        self, data: Networks, space: Space, lam: float, earlier: list[Problem]
    ) -> Problem:
        """They send their level and σ as the linear models do, so as to be on their scale."""
        if self.criterion != "mdl":
            return NetworkProblem(space, data, self.criterion, lam, None, None)
        linear: Any = next(each for each in earlier if not isinstance(each, FixedProblem))
        code = (
            linear if isinstance(linear, LaplaceProblem | RootProblem) else linear.criterion
        ).code
        root = RootCriterion(linear.n, lam) if data.loss.uses_root else None
        return NetworkProblem(space, data, self.criterion, lam, Shared(code), root)

    def _space(self, design: Design) -> Space:
        if isinstance(design.models, Linear):
            return design.models.space(design.terms, self.prior)
        if isinstance(design.models, Candidates):
            return design.models.space(design.terms, self.is_coded)
        if isinstance(design.data, Networks):
            fits = design.data.pool.networks
            costs = np.array([architecture_nats(each.net) - each.log_copies for each in fits])
            costs = costs if self.is_coded else np.full(len(fits), math.log(len(fits)))
            return Space.of_singles(
                design.terms.columns, design.terms.inputs, costs, is_whole=False
            )
        assert design.grown is not None
        pool = design.grown.pool
        space = pool.dictionary.space(pool.terms, design.terms.inputs)
        if self.is_coded:
            return space
        by_size = np.full(space.n_terms + 1, math.log(space.n_models))
        return replace(space, size_costs=by_size, term_costs=np.zeros(space.n_terms))

    def _problem(self, design: Design, space: Space, lam: float) -> Problem:
        terms, data = design.terms, design.data
        assert not isinstance(data, Networks)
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

    def _newton(self, space: Space, regression: Regression, lam: float, cap: int | None) -> Problem:
        if self.criterion != "mdl":
            return LikelihoodProblem(space, regression, self.criterion, cap)
        code = regression.code(lam, self.prior.g)
        if regression.loss.uses_root:
            return RootProblem(space, regression, RootCriterion(regression.n, lam), code)
        return LaplaceProblem(space, regression, lam, code, self.integration)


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
    networks = [each for each in lists if isinstance(each, Network)]
    others = [each for each in lists if not isinstance(each, Network)]
    # The networks without a hidden unit are the linear models.
    is_lacking = bool(networks) and not any(isinstance(each, Linear) for each in others)
    return [*[Linear()] * is_lacking, *others, *networks]
