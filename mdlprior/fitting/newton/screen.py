"""Which changes to a model look promising, by least squares on Newton's working response."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mdlprior.fitting.gaussian.neighbourhood import Screen
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.gaussian.weights import GPriorWeights
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.reduction import DEPENDENT
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import Floats, Ints


class WorkingScreen:
    """Every row gets the mean curvature, so that one Gram matrix serves every model."""

    def __init__(self, space: Space, regression: Regression) -> None:
        self.space, self.regression = space, regression
        self.screen = Screen(self._least_squares(*self.regression.reference))

    def paths(self) -> list[Ints]:
        return self.screen.paths()

    def neighbours(self, model: Ints, count: int) -> Ints:
        columns = self.space.model_columns(model[None])
        params = self.regression.solver.fit(columns, self.regression.mild).params
        self.screen = self.screen.using(self._least_squares(columns[0], params[0]))
        return self.screen.neighbours(model, count)

    def _least_squares(self, columns: Ints, params: Floats) -> GaussianProblem:
        rows, data = self.regression.rows, self.regression.reduction
        response = rows.response
        slopes, curvatures = self.regression.solver.objective.derivatives(columns, params)
        working = rows.predictor(columns, params) - response.offset
        working -= slopes / max(response.mean(np.abs(curvatures)), 1e-100)
        working = (working - response.mean(working)) * np.sqrt(response.weights)
        working /= np.abs(working).max() or 1
        vector = working / (np.linalg.norm(working) or 1)
        if data.is_triangular:
            along = rows.columns[:-1, : rows.n_rows] @ (vector * np.sqrt(response.weights))
            vector = self._inverse @ along
            vector[-1] = np.sqrt(max(1 - vector @ vector, 0))
        reduction = replace(data, response=vector, response_mean=0.0, response_norm=1.0)
        return GaussianProblem.of(self.space, GPriorWeights(reduction, 1.0, "mixture"))

    @cached_property
    def _inverse(self) -> Floats:
        """From products with the columns to a vector of the reduction."""
        return np.linalg.pinv(self.regression.reduction.columns, rcond=DEPENDENT)
