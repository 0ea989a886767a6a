"""What each model, and an average of models, says about the slopes. All is in standard units."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mdlprior.runtime.arrays import PAD, Floats, Ints, lookup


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

    columns: Ints
    slopes: Floats
    """The least-squares slopes, before shrinking."""
    inverses: Floats
    kept: Floats
    """The mean share of each slope that shrinking keeps."""
    kept_variance: Floats
    slope_noise: Floats
    noise: Floats
    dof: Floats

    def coefficients(self, origin: Floats) -> tuple[Ints, Floats, Floats]:
        """Places in `Moments`, means and variances: each model's slopes, then its fit at x = 0."""
        leverages = np.einsum("kbc,kbc->kc", self.inverses, self.inverses)
        pairs = zip(self._shrink(self.slopes, leverages), self.at(origin[:, None]), strict=True)
        means, variances = map(np.hstack, pairs)
        return np.column_stack([self.columns, np.full(len(means), len(origin))]), means, variances

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """The means and variances of x·slopes over (model, point), for x over (column, point)."""
        picked = points[self.columns]
        rotated = self.inverses @ picked
        fitted = (self.slopes[:, None, :] @ picked)[:, 0]
        return self._shrink(fitted, np.einsum("kbp,kbp->kp", rotated, rotated))

    def _shrink(self, fitted: Floats, leverages: Floats) -> tuple[Floats, Floats]:
        variances = self.slope_noise[:, None] * leverages + self.kept_variance[:, None] * fitted**2
        return self.kept[:, None] * fitted, variances

    def average(self, weights: Floats, origin: Floats) -> Moments:
        """The moments under these weights, which sum to 1."""
        size = len(origin) + 1
        places, means, variances = self.coefficients(origin)

        def total(values: Floats | float) -> Floats:
            shares = np.broadcast_to(weights[:, None] * values, places.shape)
            return np.bincount(places.ravel() - PAD, shares.ravel(), size + 1)[1:]

        mean, held = total(means), total(1.0)
        # Sum the weight without each column directly: 1 − held would lose a small one to rounding.
        absent, likely = 1 - held, np.flatnonzero(held > 0.5)
        absent[likely] = [weights[~(places == j).any(axis=1)].sum() for j in likely]
        spread = total(variances + (means - lookup(mean, places)) ** 2) + absent * mean**2
        return Moments(mean, spread, float(weights @ self.noise))
