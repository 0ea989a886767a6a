"""What each model, and an average of models, says about the slopes. All is in standard units."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.least_squares import Fits
from mdlprior.runtime.arrays import PAD, Floats, Ints, indicators, lookup


class Moments(NamedTuple):
    """Over the slopes of all columns, then their contribution at x = 0."""

    mean: Floats
    spread: Floats
    """The covariance matrix, or just its diagonal."""
    noise: float
    """n times the variance of the mean level, which is λσ²."""

    def variances(self, n: float) -> Floats:
        """Those of the slopes, then of the whole fit at x = 0."""
        values = np.maximum(np.diagonal(self.spread) if self.spread.ndim == 2 else self.spread, 0)
        values[-1] += self.noise / n
        return values

    def blend(self, other: "Moments", share: float, rest: float) -> "Moments":
        """The mixture with `other`, which has weight `share` against this one's `rest`."""
        gap = other.mean - self.mean
        between = np.outer(gap, gap) if self.spread.ndim == 2 else gap * gap
        return Moments(
            rest * self.mean + share * other.mean,
            rest * self.spread + share * other.spread + rest * share * between,
            rest * self.noise + share * other.noise,
        )


def pool(parts: Iterable[tuple[float, Moments]]) -> Moments:
    """The mixture of weighted parts."""
    remaining = iter(parts)
    total, pooled = next(remaining)
    for weight, part in remaining:
        pooled = pooled.blend(part, weight / (total + weight), total / (total + weight))
        total += weight
    return pooled


class Posteriors(NamedTuple):
    """The posteriors of a batch of models. Each is near a Student t, and exactly one at fixed g."""

    places: Ints
    """Where each of a fit's `slopes` stands in `Moments`."""
    fits: Fits
    kept: Floats
    """The mean share of each slope that shrinking keeps."""
    kept_variance: Floats
    slope_noise: Floats
    noise: Floats
    dof: Floats

    def coefficients(self) -> tuple[Floats, Floats]:
        """The means and variances at `places`."""
        return self._shrink(self.fits.slopes, self.fits.leverages)

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """The means and variances of x·slopes over (model, point), for x over (column, point)."""
        rotated = self.fits.inverses @ points[self.places[:, :-1]]
        fitted = (self.fits.projections[:, None, :] @ rotated)[:, 0]
        return self._shrink(fitted, np.einsum("kbp,kbp->kp", rotated, rotated))

    def _shrink(self, fitted: Floats, leverages: Floats) -> tuple[Floats, Floats]:
        variances = self.slope_noise[:, None] * leverages + self.kept_variance[:, None] * fitted**2
        return self.kept[:, None] * fitted, variances

    def average(self, weights: Floats) -> Moments:
        """The moments of the mixture with weights in these proportions."""
        places, size, weights = self.places, self.places[0, -1] + 1, weights / weights.sum()
        means, variances = self.coefficients()

        def total(values: Floats | float) -> Floats:
            shares = np.broadcast_to(weights[:, None] * values, places.shape)
            return np.bincount(places.ravel() - PAD, shares.ravel(), size + 1)[1:]

        mean, held = total(means), total(1.0)
        # Sum the weight without each column directly: 1 − held would lose a small one to rounding.
        absent, likely = 1 - held, np.flatnonzero(held > 0.5)
        absent[likely] = weights @ ~indicators(places, size, likely)
        spread = total(variances + (means - lookup(mean, places)) ** 2) + absent * mean**2
        return Moments(mean, spread, float(weights @ self.noise))
