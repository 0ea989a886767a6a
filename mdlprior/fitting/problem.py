"""A list of models, the data and a criterion: what a search is asked to weigh."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from mdlprior.fitting.criteria import Criterion, DescriptionLength
from mdlprior.fitting.evidence import (
    LOG_WEIGHT,
    RHO,
    SHRINK,
    SHRINK_VARIANCE,
    Evidence,
    variances,
)
from mdlprior.fitting.grid import Grids
from mdlprior.fitting.least_squares import INVERSES, RHO_ONLY, SLOPES, Fits, Fitter, arrange
from mdlprior.fitting.posterior import Moments, Posteriors, pool
from mdlprior.fitting.reduction import Reduction
from mdlprior.models.space import Space
from mdlprior.runtime.arrays import PAD, Floats, Ints

_BATCH_FLOPS = 2**27
_BATCH_CELLS = 2**20


@dataclass(frozen=True)
class Problem:
    """Log weights here include the model's code, and leave out `criterion.constant`."""

    space: Space
    criterion: Criterion
    evidence: Evidence
    grids: Grids | None = None
    """Present where weights are sums over the grid points themselves."""

    @classmethod
    def of(cls, space: Space, criterion: Criterion, integration: str = "auto") -> "Problem":
        grids = None
        if integration == "grid" and isinstance(criterion, DescriptionLength):
            grids = Grids(criterion.reduction, criterion.code)
        return cls(space, criterion, criterion.evidence, grids)

    @property
    def reduction(self) -> Reduction:
        return self.criterion.reduction

    @cached_property
    def column_range(self) -> range:
        """The numbers of columns that models may have."""
        space = self.space
        fewest = space.model_columns(space.smallest).shape[1]
        widest = np.sort(space.columns.lengths[space.free])[::-1]
        most = fewest + int(widest[: space.max_terms - space.smallest.shape[1]].sum())
        return range(fewest, min(most, self.evidence.max_columns, len(self.reduction.means)) + 1)

    def tabulated(self, least_rho: float, uses: int, most_columns: int | None = None) -> "Problem":
        """The same problem, made ready to weigh many models whose ρ is at least `least_rho`."""
        sizes = self.column_range
        if most_columns is not None:
            sizes = range(sizes.start, min(sizes.stop, most_columns + 1))
        return replace(self, evidence=self.evidence.tabulated(sizes, least_rho, uses))

    def fit_flops(self, models: Ints) -> int:
        """About what it costs to fit one of these models afresh."""
        return len(self.reduction.response) * (models.shape[1] + 1) ** 2

    def batch_size(self, width: int) -> int:
        """How many models with this many columns make a short, small piece of work."""
        cells = max(width, 1) ** 2
        size = min(_BATCH_CELLS // cells, _BATCH_FLOPS // (cells * len(self.reduction.response)))
        return max(min(size, 8192 if self.grids is None else 256), 1)

    def _fits(self, columns: Ints, detail: int) -> Iterator[tuple[Ints, Ints, Fits]]:
        """Short, small batches of fits, each with its rows of `columns` and their own columns."""
        order, columns = arrange(columns)
        width = columns.shape[1]
        fitter, effort = (
            Fitter.of(self.reduction, width, detail),
            width * len(self.reduction.response),
        )
        cells = (width + 1) ** 2 if detail == INVERSES else width + 1
        shares = np.full(len(columns), cells / _BATCH_CELLS)
        if effort * columns.size > _BATCH_FLOPS:
            is_shared = np.logical_and.accumulate(columns[1:] == columns[:-1], axis=1)
            shares[1:] += (~is_shared & (columns[1:] != PAD)).sum(axis=1) * effort / _BATCH_FLOPS
        ends = np.flatnonzero(np.diff(np.cumsum(shares).astype(int))) + 1
        for start, stop in pairwise([0, *ends, len(columns)]):
            yield order[start:stop], columns[start:stop], fitter.fit(columns[start:stop])

    def fit(self, models: Ints) -> tuple[Ints, Floats]:
        """Each model's number of columns, and its floored ρ."""
        columns, rho = self.space.model_columns(models), np.empty(len(models))
        for rows, _, fits in self._fits(columns, RHO_ONLY):
            rho[rows] = fits.unexplained
        return (columns != PAD).sum(axis=1), np.maximum(rho, self.evidence.floor)

    def log_weights(self, models: Ints) -> Floats:
        values = self.evidence.weigh(*self.fit(models))[LOG_WEIGHT]
        if self.grids is not None:
            live = np.flatnonzero(values > -np.inf)
            scan = self.grids.scan(self.space.model_columns(models[live]), summing=True)
            values[live] = scan.log_mass - self.criterion.constant
        return values - self.space.costs(models)

    def posteriors(self, models: Ints, detail: int = SLOPES) -> Iterator[tuple[Ints, Posteriors]]:
        """The models' posteriors, a batch at a time, each with its rows of `models`."""
        for rows, columns, fits in self._fits(self.space.model_columns(models), detail):
            sizes = (columns != PAD).sum(axis=1)
            sheet = self.evidence.weigh(sizes, fits.unexplained)
            t, t_variance = sheet[SHRINK], np.maximum(sheet[SHRINK_VARIANCE], 0)
            noises = variances(self.evidence, sizes, sheet[RHO], t, t_variance)
            places = np.column_stack([columns, np.full(len(rows), len(self.reduction.means))])
            dof = self.criterion.t_dof(sizes)
            yield rows, Posteriors(places, fits, 1 - t, t_variance, *noises, dof)

    def moments(self, models: Ints, weights: Floats) -> Moments:
        """The moments of the slopes, averaged over these models."""
        models, weights = models[weights > 0], weights[weights > 0]
        batches = self.posteriors(models)
        return pool((weights[rows].sum(), batch.average(weights[rows])) for rows, batch in batches)
