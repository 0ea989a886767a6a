"""Gaussian regression as a problem for the searches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from mdlprior.codes.grids import GaussianCode
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.fitting import least_squares
from mdlprior.fitting.gaussian import evidence as sheets
from mdlprior.fitting.gaussian.evidence import LOG_WEIGHT, Evidence, variances
from mdlprior.fitting.gaussian.grid import Grids, ModelGrid
from mdlprior.fitting.gaussian.neighbourhood import Screen
from mdlprior.fitting.gaussian.posterior import StudentPosteriors
from mdlprior.fitting.gaussian.weights import SHARED_PARAMETERS, Weights
from mdlprior.fitting.least_squares import INVERSES, RHO_ONLY, SLOPES, Fitter, LeastSquaresFits
from mdlprior.fitting.posterior import Moments, pool, with_origin
from mdlprior.fitting.problem import Assessment, LeastSquaresProblem, Scales
from mdlprior.fitting.reduction import Reduction
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, row_sizes

_BATCH_FLOPS = 2**27  # A batch of fits ends soon enough for Ctrl-C.
_BATCH_CELLS = 2**20  # And each of its arrays takes at most 8 MB.


@dataclass(frozen=True)
class GaussianProblem(LeastSquaresProblem):
    space: Space
    weights: Weights
    evidence: Evidence
    grids: Grids | None = None
    """Present where weights are sums over the grid points themselves."""

    @classmethod
    def of(cls, space: Space, weights: Weights) -> GaussianProblem:
        return cls(space, weights, weights.evidence)

    @property
    def intercept_code(self) -> GaussianCode | None:
        return self.weights.code

    @property
    def lam(self) -> float:
        return self.weights.lam

    @property
    def reduction(self) -> Reduction:
        return self.weights.reduction

    @property
    def n(self) -> float:
        return self.reduction.n

    @property
    def scales(self) -> Scales:
        data = self.reduction
        return Scales(data.means, data.norms, data.response_mean, data.response_norm)

    @property
    def constant(self) -> float:
        return self.weights.constant

    @property
    def max_columns(self) -> int:
        return self.evidence.max_columns

    @property
    def size_cap(self) -> int | None:
        return self.weights.size_cap

    @property
    def sums_grid(self) -> bool:
        return self.grids is not None

    def tabulated(
        self, least_rho: float, uses: int, most_columns: int | None = None
    ) -> GaussianProblem:
        sizes = self.column_range
        if most_columns is not None:
            sizes = range(sizes.start, min(sizes.stop, most_columns + 1))
        return replace(self, evidence=self.evidence.tabulated(sizes, least_rho, uses))

    def with_term_costs(self, costs: Floats) -> GaussianProblem:
        return replace(self, space=replace(self.space, term_costs=costs))

    def screen(self) -> Screen:
        return Screen(self)

    def work(self, width: float) -> float:
        return len(self.reduction.response) * (width + 1) ** 2 / 10

    def batch_size(self, width: int) -> int:
        cells = max(width, 1) ** 2
        size = min(_BATCH_CELLS // cells, _BATCH_FLOPS // (cells * len(self.reduction.response)))
        return max(min(size, 8192 if self.grids is None else 256), 1)

    def _fits(self, columns: Ints, detail: int) -> Iterator[tuple[Ints, Ints, LeastSquaresFits]]:
        """Short, small batches of fits, each with its rows of `columns` and their own columns."""
        order, columns = least_squares.arrange(columns)
        width = columns.shape[1]
        fitter = Fitter.of(self.reduction, width, detail)
        effort = width * len(self.reduction.response)
        cells = (width + 1) ** 2 if detail == INVERSES else width + 1
        shares = np.full(len(columns), cells / _BATCH_CELLS)
        if effort * columns.size > _BATCH_FLOPS:
            is_shared = np.logical_and.accumulate(columns[1:] == columns[:-1], axis=1)
            shares[1:] += (~is_shared & (columns[1:] != PAD)).sum(axis=1) * effort / _BATCH_FLOPS
        ends = np.flatnonzero(np.diff(np.cumsum(shares).astype(int))) + 1
        for start, stop in pairwise([0, *ends, len(columns)]):
            yield order[start:stop], columns[start:stop], fitter.fit(columns[start:stop])

    def fit(self, models: Ints) -> tuple[Ints, Floats]:
        columns, rho = self.space.model_columns(models), np.empty(len(models))
        for rows, _, fits in self._fits(columns, RHO_ONLY):
            rho[rows] = fits.unexplained
        return row_sizes(columns), np.maximum(rho, self.evidence.floor)

    def log_weights(self, models: Ints) -> Floats:
        values = self.evidence.weigh(*self.fit(models))[LOG_WEIGHT]
        if self.grids is not None:
            live = np.flatnonzero(values > -np.inf)
            scan = self.grids.scan(self.space.model_columns(models[live]), summing=True)
            values[live] = scan.log_mass - self.weights.constant
        return values - self.space.costs(models)

    def can_fit(self, models: Ints) -> Flags:
        n_columns, rho = self.fit(models)
        return (rho < np.inf) & (n_columns <= self.max_columns)

    def assess(self, models: Ints) -> Assessment:
        n_columns, rho = self.fit(models)
        losses = self.weights.loss(n_columns, rho)
        likelihoods = Gaussian.log_likelihood(self.n, np.sqrt(rho) * self.reduction.response_norm)
        return Assessment(n_columns + SHARED_PARAMETERS, losses, likelihoods)

    @cached_property
    def _point_grids(self) -> Grids:
        assert self.weights.code
        return Grids(self.reduction, self.weights.code)

    def grid(self, model: Ints) -> ModelGrid:
        columns, costs = self.space.model_columns(model[None]), self.space.costs(model[None])
        return ModelGrid(self._point_grids, columns[0], costs[0])

    def best_point_masses(self, models: Ints) -> Floats:
        scan = self._point_grids.scan(self.space.model_columns(models), summing=False)
        return scan.log_mass - (self.constant + self.space.costs(models))

    def best_point_bounds(self) -> GaussianProblem:
        return replace(self, evidence=self.weights.peak_evidence, grids=None)

    def posteriors(
        self, models: Ints, detail: int = SLOPES
    ) -> Iterator[tuple[Ints, StudentPosteriors]]:
        for rows, columns, fits in self._fits(self.space.model_columns(models), detail):
            sizes = row_sizes(columns)
            sheet = self.evidence.weigh(sizes, fits.unexplained)
            t, t_variance = sheet[sheets.SHRINK], np.maximum(sheet[sheets.SHRINK_VARIANCE], 0)
            noises = variances(self.evidence, sizes, sheet[sheets.RHO], t, t_variance)
            places, weights = with_origin(columns, len(self.reduction.means)), self.weights
            shape = weights.t_dof(sizes), weights.t_scale, weights.lam
            shrinkage = 1 - t, t_variance
            yield rows, StudentPosteriors(places, *shape, *shrinkage, *noises, self.reduction, fits)

    def moments(self, models: Ints, weights: Floats) -> Moments:
        return pool(self.posteriors(models[weights > 0]), weights[weights > 0])
