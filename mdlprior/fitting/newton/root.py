"""The paper's criterion [11], L + λ√(C/n), under which a model stands for its best grid point."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.least_squares import SLOPES
from mdlprior.fitting.newton import step
from mdlprior.fitting.newton.lattice import Lattice, ModelLattice
from mdlprior.fitting.newton.posterior import NormalPosteriors
from mdlprior.fitting.newton.problem import NewtonProblem
from mdlprior.fitting.newton.rows import INTERCEPT
from mdlprior.fitting.newton.step import Penalty
from mdlprior.runtime.arrays import Floats, Ints

_REMEMBERED = 2**18  # Points that are kept for the next τ, which trades memory for refits.
_ROBUST_STEPS = 24  # That fit is only a start for the descent, so it need not converge.


class Point(NamedTuple):
    loss: float
    cost: float
    indices: Ints
    params: Floats


_UNFIT = Point(np.inf, 1.0, np.empty(0, dtype=int), np.empty(0))


@dataclass(frozen=True)
class RootProblem(NewtonProblem):
    known: dict[int, Point] = field(default_factory=dict, repr=False)
    """The points found so far, which do not depend on the criterion's τ."""

    uses_root = True

    @property
    def penalty(self) -> Penalty:
        return self.regression.mild

    @property
    def constant(self) -> float:
        return 0.0

    def work(self, width: float) -> float:
        n_points = 30 + 16 * (width + 2)
        point = 100 + len(self.regression.rows.values) * (2 + width) / 40
        return 4 * super().work(width) + 1000 * width + n_points * point

    def root_cost(self, model: Ints) -> float:
        return self._points(model[None])[0].cost

    def priced_at(self, cost: float) -> RootProblem:
        criterion = self.criterion.priced_at(cost)
        return self if criterion == self.criterion else replace(self, criterion=criterion)

    def log_weights(self, models: Ints) -> Floats:
        points = self._points(models)
        return -self.criterion.nats(*(np.array([point[i] for point in points]) for i in range(2)))

    def _losses(self, models: Ints, columns: Ints, likelihoods: Floats) -> Floats:
        losses = np.array([point.loss for point in self._points(models)])
        return self.criterion.nats(losses, np.zeros(len(losses)))

    def posteriors(
        self, models: Ints, detail: int = SLOPES
    ) -> Iterator[tuple[Ints, NormalPosteriors]]:
        for rows, columns in self.batches(models):
            params = np.zeros((len(columns), columns.shape[1] + 2))
            for row, point in zip(params, self._points(models[rows]), strict=True):
                row[: len(point.params)] = point.params
            blur = 1e-12 * self.code.level_step
            posteriors = NormalPosteriors.of_points(columns, params, blur, self.scales)
            yield np.arange(rows.start, rows.stop), posteriors

    def grid(self, model: Ints) -> ModelLattice:
        lattice, models = replace(self._lattice, criterion=self.criterion.nats), model[None]
        frames = lattice.frames(self.space.model_columns(models), self.space.costs(models))
        return ModelLattice(lattice, frames, self._points(models)[0].indices)

    @cached_property
    def _lattice(self) -> Lattice:
        regression, loss = self.regression, self.regression.loss
        pivot = 0.0 if loss.is_vote else float(regression.solver.null[INTERCEPT])
        objective = regression.objective(loss.point_formula)
        criterion = self.criterion.priced_at(1.0)
        return Lattice(objective, regression.reduction, self.code, criterion.nats, pivot)

    def _points(self, models: Ints) -> list[Point]:
        keys, lattice = self.space.keys(models).tolist(), self._lattice
        points = [self.known.get(key, _UNFIT) for key in keys]
        new = np.flatnonzero([point is _UNFIT for point in points])
        for rows, columns in self.batches(models[new]):
            fits, costs = self.fit(columns), self.space.costs(models[new[rows]])
            is_live = fits.states != step.DEPENDENT
            starts, robust = fits.params[:, None], self.regression.loss.robust_formula
            if robust is not None:
                refits = self.regression.solver.of_formula(robust).fit(
                    columns, self.penalty, fits.params, _ROBUST_STEPS
                )
                starts = np.stack([fits.params, refits.params], axis=1)
            for some, frames, params in lattice.groups(columns, costs, starts, is_live):
                best = lattice.descend(frames, params)[:, None]
                parts = (*lattice.score(frames, best), best, lattice.params(frames, best))
                for i, *point in zip(new[rows][some], *(part[:, 0] for part in parts), strict=True):
                    points[i] = Point(*point)
        if len(self.known) < _REMEMBERED:
            self.known.update((keys[i], points[i]) for i in new)
        return points
