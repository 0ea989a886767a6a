"""The share of a result of any list whose models are linear in some columns."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
import xarray as xr

from mdlprior.codes.subsets import subset_bits
from mdlprior.data.encoder import NewRows
from mdlprior.distortions.loss import FittedValues, Response
from mdlprior.fitting.least_squares import INVERSES, solve
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.problem import LinearFunction, LinearProblem
from mdlprior.fitting.reduction import Reduction
from mdlprior.lists.component import LOG_SIGMA, RegressionComponent, as_grid_point
from mdlprior.lists.linear.overlaps import overlaps
from mdlprior.lists.linear.predictor import LinearPosterior, LinearPredictor
from mdlprior.lists.linear.separation import separation
from mdlprior.lists.predictor import Estimator
from mdlprior.results import points
from mdlprior.results.estimates import Model, coefficient_array, intercept_name
from mdlprior.risk.certificate import Certificate, certify_line
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.search.best_point import best_point_model
from mdlprior.search.result import Request

# So many functions, or coefficients in all (64 MB), stand for a whole list in an average.
_MOST_FUNCTIONS, _MOST_CELLS = 2**13, 2**23
_FEWEST_MODELS = 16  # In a posterior, however wide its models or light its list.


@dataclass(frozen=True)
class LinearComponent(RegressionComponent):
    reduction: Reduction | None
    rows: Rows | None
    """Least squares keeps no copy of them."""

    @property
    def problem(self) -> LinearProblem:
        return cast(LinearProblem, self.found.problem)

    @property
    def column_sds(self) -> Floats:
        return self.features.scales.norms / math.sqrt(self.problem.n)

    def overlaps(self) -> list[str]:
        return overlaps(self.own_terms, self.reduction.columns) if self.reduction else []

    def remarks(self, model: Ints) -> list[str]:
        return separation(self.problem, self.terms.shares, model, self.own_terms, self.loss)

    def median(self, inclusion: Floats) -> Ints:
        """The terms with inclusion above ½, less any that are dependent."""
        if self.is_fixed or not self.problem.space.is_whole:
            return super().median(inclusion)
        likely = np.argsort(-inclusion, kind="stable")[: np.count_nonzero(inclusion > 0.5 + 1e-9)]
        model = np.full(len(likely), PAD)
        for i, term in enumerate(likely):
            model[i] = term
            if not self.problem.can_fit(model[None])[0]:
                model[i] = PAD
        return model

    def unexplained(self, model: Ints) -> float | None:
        if self.rows is not None or self.reduction is None:
            return None
        columns = self.problem.space.model_columns(model[None])
        share = float(solve(self.reduction, columns).unexplained[0])
        return share if share > self.reduction.floor else 0.0

    def fitted(self, model: Ints) -> FittedValues:
        assert self.rows is not None
        function = self.problem.function(model)
        return self.rows.fitted(function, (len(function.columns) + 1) * (not self.is_fixed))

    def estimator(self, model: Ints, bits: float) -> Estimator:
        return self._estimator(model, self.problem.function(model), bits)

    def _estimator(self, model: Ints, function: LinearFunction, bits: float) -> Estimator:
        values = self._coefficients(function)
        named = coefficient_array(values, self._coefficient_names(function.columns))
        equation = self._equation(values, function.columns)
        shown = Model(self.term_names(model), named, bits, equation, function.sigma)
        return Estimator([LinearPredictor.of_one(self.features, 1, function)], shown.sigma, shown)

    def _coefficients(self, function: LinearFunction) -> Floats:
        """In the user's units, with the intercept first."""
        means, norms, centre, unit = self.features.scales
        slopes = function.slopes * unit / norms[function.columns]
        return np.append(
            centre + unit * function.intercept - slopes @ means[function.columns], slopes
        )

    def _coefficient_names(self, columns: Ints) -> list[str]:
        names = self.features.column_names
        return [intercept_name(names), *(names[c] for c in columns.tolist())]

    def _equation(self, coefficients: Floats, columns: Ints) -> str:
        sums, digits = {"": float(coefficients[0])}, 4
        for column, value in zip(columns.tolist(), coefficients[1:].tolist(), strict=True):
            parts = self._monomials(column)
            digits = max(digits, min(3 + len(parts), 12))  # Powers cancel each other.
            for name, size in parts.items():
                sums[name] = sums.get(name, 0.0) + value * size
        return f"{sums.pop(''):.{digits}g}" + "".join(
            f" {'-' if value < 0 else '+'} {abs(value):.{digits}g}·{name}"
            for name, value in sums.items()
        )

    def _monomials(self, column: int) -> dict[str, float]:
        """A column as an equation writes it: the multiple of each of some named products."""
        return {self.features.column_names[column]: 1.0}

    def average(self, share: float) -> LinearPredictor:
        """Each model's estimate; or just their mean, where the prediction is linear in f."""
        found, ensemble = self.found, self.found.ensemble
        if self.loss.is_linear:
            batches = [] if found.exact_moments else found.posteriors
            intercept = sum(ensemble.weights[rows] @ batch.intercepts for rows, batch in batches)
            slopes = found.moments.mean[:-1]
            mean = LinearFunction(np.arange(len(slopes)), slopes, float(intercept), None)
            return LinearPredictor.of_one(self.features, share, mean)
        used = np.setdiff1d(self.problem.space.model_columns(ensemble.models), PAD)
        models, weights = thinned = ensemble.thinned(
            min(_MOST_FUNCTIONS, _MOST_CELLS // (len(used) + 1))
        )
        slopes, intercepts = np.zeros((len(weights), len(used) + 1)), np.empty(len(weights))
        for rows, batch in (
            found.posteriors if thinned is ensemble else self.problem.posteriors(models)
        ):
            columns = batch.places[:, :-1]
            places = np.where(columns == PAD, len(used), np.searchsorted(used, columns))
            slopes[rows[:, None], places] = batch.coefficients()[0][:, :-1]
            intercepts[rows] = batch.intercepts
        return LinearPredictor(self.features, share, weights, used, slopes[:, :-1], intercepts)

    def mean_sigma(self) -> float:
        """Under least squares it is the root of the mean variance."""
        found = self.found
        if self.rows is None:
            return math.sqrt(found.moments.noise / self.problem.lam) * self.features.scales.unit
        weights = found.ensemble.weights
        return float(
            np.sum([weights[rows] @ cast(Floats, each.sigmas) for rows, each in found.posteriors])
        )

    def posterior(self, share: float, count: int, has_noise: bool) -> LinearPosterior:
        problem, found = self.problem, self.found
        width = problem.space.model_columns(found.best.models).shape[1] + 1
        count = max(min(int(share * count), _MOST_CELLS // width**2), _FEWEST_MODELS)
        models, weights = found.ensemble.thinned(count)
        rows, batches = zip(*problem.posteriors(models, INVERSES), strict=True)
        order, batch = np.concatenate(rows), batches[0].joined(batches)
        noises, moments = batch.noises / problem.n + (batch.sigmas**2 if has_noise else 0), None
        if batch.noises.any():
            moments = found.moments._replace(
                noise=found.moments.noise * noises[0] / batch.noises[0]
            )
        own = models[order], batch, problem.n, noises, moments
        return LinearPosterior(self.features, share, weights[order], *own)

    def best_point_model(self, request: Request) -> tuple[Ints, bool]:
        return best_point_model(self.found, request)

    def grid_point(self, model: Ints) -> Estimator:
        grid = self.problem.grid(model)
        count = len(grid.best) - len(grid.shared)
        shared = dict(zip(grid.shared, grid.best[count:].tolist(), strict=True))
        indices = np.append(shared.get("intercept", 0), grid.best[:count])
        estimator = self._estimator(model, grid.decode(grid.best), math.nan)
        return as_grid_point(estimator, grid, indices, shared.get("sigma"))

    def neighbourhood(self, model: Ints, axes: points.Axes) -> xr.DataArray:
        grid = self.problem.grid(model)
        intercept, *slopes = self._coefficient_names(grid.columns)
        shared = ({"intercept": intercept, "sigma": LOG_SIGMA}[axis] for axis in grid.shared)
        return points.neighbourhood(grid, [*slopes, *shared], axes)

    def certify(
        self, model: Ints, response: Response, rows: NewRows, bits: float, delta: float
    ) -> Certificate:
        grid, kept = self.problem.grid(model), self.features.kept
        function = grid.decode(grid.best)
        x = rows.columns.matrix(slice(None), np.zeros(len(kept)))[kept][function.columns]
        bits += self._naming_bits(function.columns)
        coefficients = self._coefficients(function)
        return certify_line(self.loss, response, x, coefficients, self.features.band, bits, delta)

    def _naming_bits(self, columns: Ints) -> float:
        """For a code for these columns that owes nothing to the training rows."""
        return float(subset_bits(len(columns), len(self.features.kept)))
