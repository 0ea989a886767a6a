"""The posteriors of Gaussian models. Each is near a Student t, and exactly one at fixed g."""

from dataclasses import dataclass

import numpy as np

from mdlprior.fitting.gaussian.criteria import Criterion
from mdlprior.fitting.least_squares import LeastSquaresFits
from mdlprior.fitting.posterior import Posteriors, correlated
from mdlprior.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class StudentPosteriors(Posteriors):
    places: Ints
    dof: Floats
    criterion: Criterion
    fits: LeastSquaresFits
    kept: Floats
    """The mean share of each slope that shrinking keeps."""
    kept_variance: Floats
    slope_noise: Floats
    noise: Floats

    @property
    def intercepts(self) -> Floats:
        return np.zeros(len(self.places))

    @property
    def sigmas(self) -> Floats:
        return np.sqrt(self.noise / self.criterion.lam)

    @property
    def noises(self) -> Floats:
        return self.noise

    @property
    def t_scale(self) -> float:
        return self.criterion.t_scale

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
