"""Any list whose models are linear in some columns, on the training rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mdlprior.codes.grids import InterceptCode
from mdlprior.criteria import Criterion
from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.gaussian.grid import Grids
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.gaussian.weights import GPriorWeights, LikelihoodWeights
from mdlprior.fitting.newton.laplace import LaplaceProblem
from mdlprior.fitting.newton.likelihood import LikelihoodProblem
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.newton.root import RootProblem
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.problem import Problem
from mdlprior.fitting.reduction import Reduction, reduce_table
from mdlprior.fitting.space import Space
from mdlprior.lists.model_list import Design
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Ints
from mdlprior.runtime.workers import Workers
from mdlprior.search.greedy import climb


@dataclass(frozen=True)
class LinearDesign(Design):
    reduction: Reduction
    regression: Regression | None
    """For Newton's method. Least squares needs only the reduction."""

    @property
    def rows(self) -> Rows | None:
        return self.regression.rows if self.regression else None

    def under(self, loss: Loss) -> Self:
        regression = self.regression and replace(self.regression, loss=loss)
        return replace(self, loss=loss, regression=regression)

    def size_cap(self, space: Space, criterion: Criterion) -> int | None:
        """The most columns in a model, where the criterion needs a cap."""
        cap = criterion.size_cap(len(self.reduction.means) if space.is_whole else math.inf)
        if cap is None or space.listed is not None:
            return None
        return max(cap, space.model_columns(space.smallest).shape[1])

    def problem(self, space: Space, criterion: Criterion, code: InterceptCode | None) -> Problem:
        problem = self._problem(space, criterion, self.size_cap(space, criterion))
        if space.forced.any() and space.listed is None and not problem.can_fit(space.smallest)[0]:
            raise ValueError(
                f"No model can be fitted: {quoted(np.array(self.terms.names)[space.forced])} must "
                "always be in, but they have dependent columns, or more than the rows can support."
            )
        return problem

    def _problem(self, space: Space, criterion: Criterion, cap: int | None) -> Problem:
        if self.regression:
            kind: Callable[..., NewtonProblem] = criterion.pick(
                summed=LaplaceProblem, best_point=RootProblem, penalised=LikelihoodProblem
            )
            return kind(space, self.regression, criterion, cap)
        if not criterion.codes_parameters:
            return GaussianProblem.of(
                space, LikelihoodWeights(self.reduction, criterion.parameter_nats, cap)
            )
        weights = GPriorWeights(self.reduction, criterion.lam, criterion.prior.g)
        grids = Grids(self.reduction, weights.code) if criterion.sums_grid else None
        return GaussianProblem(space, weights, weights.evidence, grids)


def reduced(table: Table, loss: Loss, workers: Workers) -> Reduction:
    reduction = reduce_table(table, workers)
    if reduction.response_norm == 0 and not loss.is_discrete:
        raise constant_response(table)
    return reduction


def constant_response(table: Table) -> ValueError:
    less = "" if table.offset is None else ", less the offset,"
    return ValueError(f"The response {table.response_name!r}{less} is constant.")


def pilot_columns(space: Space, reduction: Reduction) -> Ints:
    """Those of a good Gaussian model, for a pilot fit where there are too many for all."""
    if reduction.response_norm == 0 or not space.n_terms:
        return np.empty(0, dtype=int)
    problem = GaussianProblem.of(space, GPriorWeights(reduction, 1.0, "mixture"))
    return space.model_columns(climb(problem, 1)[0].models)[0]
