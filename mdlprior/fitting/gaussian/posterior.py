"""The posteriors of Gaussian models. Each is near a Student t, and exactly one at fixed g."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from mdlprior.fitting.least_squares import LeastSquaresFits, solve
from mdlprior.fitting.posterior import Posteriors, correlated, with_origin
from mdlprior.fitting.reduction import Reduction
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.storage.group import Group

# By its name in a file, each field that has a number for each model.
_SAVED = {
    "shrinkage": "kept",
    "shrinkage_variance": "kept_variance",
    "slope_variance": "slope_noise",
    "noise_variance": "noise",
}


@dataclass(frozen=True)
class StudentPosteriors(Posteriors):
    places: Ints
    dof: Floats
    t_scale: float
    lam: float
    kept: Floats
    """The mean share of each slope that shrinking keeps."""
    kept_variance: Floats
    slope_noise: Floats
    noise: Floats
    reduction: Reduction | None
    known_fits: LeastSquaresFits | None
    """Without them, they follow from the reduction."""

    kind = "student"

    @cached_property
    def fits(self) -> LeastSquaresFits:
        if self.known_fits is not None:
            return self.known_fits
        assert self.reduction is not None
        return solve(self.reduction, self.places[:, :-1])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        fits = map(np.concatenate, zip(*(each.fits for each in batches), strict=True))
        by_model: dict[str, Any] = {
            name: np.concatenate([getattr(each, name) for each in batches])
            for name in ("places", "dof", *_SAVED.values())
        }
        return replace(batches[0], known_fits=LeastSquaresFits(*fits), **by_model)

    def saved(self) -> Group:
        """Many models share one triangular factor, which is then smaller than all their own."""
        data, inverses = self.reduction, self.fits.inverses
        entries = {name: ("member", getattr(self, own)) for name, own in _SAVED.items()}
        if data and data.is_triangular and data.columns.size < inverses.size:
            entries["factor"] = "column basis", data.columns
            entries["factor_response"] = "basis", data.response
        else:
            entries["inverse_factor"] = "member basis slot", inverses
            entries["projection"] = "member basis", self.fits.projections
            entries["least_squares"] = "member slot", self.fits.slopes[:, :-1]
        return Group.of(dof=("member", self.dof), t_scale=self.t_scale, lam=self.lam, **entries)

    @classmethod
    def loaded(cls, group: Group, columns: Ints, origin: Floats) -> Self:
        (count, width), size = columns.shape, len(origin)
        reduction = fits = None
        if "factor" in group:
            vectors = group.floats("factor", "column basis", column=size)
            response = group.floats("factor_response", "basis")
            reduction = Reduction(vectors, response, -origin, np.ones(size), 0, 1, np.inf, True)
        else:
            inverses = group.floats("inverse_factor", "member basis slot", basis=width, slot=width)
            slopes = np.pad(group.floats("least_squares", "member slot"), [(0, 0), (0, 1)])
            projections = group.floats("projection", "member basis")
            fits = LeastSquaresFits(np.empty(0), slopes, np.empty(0), projections, inverses)
        own: dict[str, Any] = {key: group.defined(name, "member") for name, key in _SAVED.items()}
        shape = (
            group.defined("dof", "member", member=count),
            group.number("t_scale"),
            group.number("lam"),
        )
        return cls(with_origin(columns, size), *shape, reduction=reduction, known_fits=fits, **own)

    @property
    def intercepts(self) -> Floats:
        return np.zeros(len(self.places))

    @property
    def sigmas(self) -> Floats:
        return np.sqrt(self.noise / self.lam)

    @property
    def noises(self) -> Floats:
        return self.noise

    def coefficients(self) -> tuple[Floats, Floats]:
        return self._shrink(self.fits.slopes, self.fits.leverages)

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        rotated = self.fits.inverses @ points[self.places[:, :-1]]
        fitted = (self.fits.projections[:, None, :] @ rotated)[:, 0]
        return self._shrink(fitted, np.einsum("kbp,kbp->kp", rotated, rotated))

    def draw(self, rows: Ints, n: float, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        count, width = len(rows), self.fits.inverses.shape[1]
        widening = np.sqrt(self.t_scale * self.dof[rows] / rng.chisquare(self.dof[rows]))
        kept = self.kept[rows] + np.sqrt(self.kept_variance[rows]) * rng.standard_normal(count)
        noise = correlated(rng.standard_normal((count, width)), self.fits.inverses, rows)
        slopes = (
            kept[:, None] * self.fits.slopes[rows, :-1]
            + (np.sqrt(self.slope_noise[rows]) * widening)[:, None] * noise
        )
        intercepts = np.sqrt(self.noise[rows] / n) * widening * rng.standard_normal(count)
        return slopes, intercepts, self.sigmas[rows] * widening

    def _shrink(self, fitted: Floats, leverages: Floats) -> tuple[Floats, Floats]:
        variances = self.slope_noise[:, None] * leverages + self.kept_variance[:, None] * fitted**2
        return self.kept[:, None] * fitted, variances
