"""What each model, and an average of models, says about the slopes. All is in standard units."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from mdlprior.runtime.arrays import PAD, Floats, Ints, indicators, lookup
from mdlprior.storage.group import Group

_COPIED_CELLS = 2**20  # Up to 8 MB, a matrix for each draw is quicker than a loop over the models.


class Moments(NamedTuple):
    """Over the slopes of all columns, then their contribution at x = 0."""

    mean: Floats
    spread: Floats
    """The covariance matrix, or just its diagonal."""
    noise: float
    """The mean of `Posteriors.noises`. In Gaussian regression it is λσ²."""

    def variances(self, n: float) -> Floats:
        """Those of the slopes, then of the whole fit at x = 0."""
        values = np.maximum(np.diagonal(self.spread) if self.spread.ndim == 2 else self.spread, 0)
        values[-1] += self.noise / n
        return values

    def blend(self, other: Moments, share: float, rest: float) -> Moments:
        """The mixture with `other`, which has weight `share` against this one's `rest`."""
        gap = other.mean - self.mean
        between = np.outer(gap, gap) if self.spread.ndim == 2 else gap * gap
        return Moments(
            rest * self.mean + share * other.mean,
            rest * self.spread + share * other.spread + rest * share * between,
            rest * self.noise + share * other.noise,
        )


def with_origin(columns: Ints, n_columns: int) -> Ints:
    """The `places` of models with these columns."""
    return np.column_stack([columns, np.full(len(columns), n_columns)])


class Posteriors(ABC):
    """The posteriors of a batch of models. Each coefficient's is a Student t."""

    places: Ints
    """Where each model's slopes, then its value at x = 0, stand in `Moments`."""
    dof: Floats
    t_scale: float
    """The squared scale of the t, over its variance."""

    kind: ClassVar[str]
    """Its name in a file."""

    @classmethod
    @abstractmethod
    def joined(cls, batches: Sequence[Self]) -> Self: ...

    @abstractmethod
    def saved(self) -> Group: ...

    @classmethod
    @abstractmethod
    def loaded(cls, group: Group, columns: Ints, origin: Floats) -> Self:
        """For models with these columns, where x = 0 lies at `origin` in standard units."""

    @property
    @abstractmethod
    def intercepts(self) -> Floats:
        """The values at the columns' means."""

    @property
    @abstractmethod
    def sigmas(self) -> Floats | None: ...

    @property
    def noises(self) -> Floats:
        """n times the variance of an intercept that is independent of the slopes."""
        return np.zeros(len(self.places))

    @abstractmethod
    def coefficients(self) -> tuple[Floats, Floats]:
        """The means and variances at `places`."""

    @abstractmethod
    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """The means and variances of f over (model, point), for x over (column, point)."""

    @abstractmethod
    def draw(
        self, rows: Ints, n: float, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats | None]:
        """The slopes, the intercept and any σ, once for each of these rows of the batch."""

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
        return Moments(mean, spread, float(weights @ self.noises))


def correlated(noise: Floats, roots: Floats, rows: Ints) -> Floats:
    """`noise[i] @ roots[rows[i]]` for each draw i, where the roots are over (model, …)."""
    if len(rows) * roots[0].size <= _COPIED_CELLS:
        return (noise[:, None] @ roots[rows])[:, 0]
    steps = np.empty((len(rows), roots.shape[2]))
    for row in np.unique(rows):
        steps[rows == row] = noise[rows == row] @ roots[row]
    return steps


def pool(batches: Iterable[tuple[Ints, Posteriors]], weights: Floats) -> Moments:
    """The moments of the mixture of all the batches, each of which comes with its rows."""
    parts = ((weights[rows].sum(), batch.average(weights[rows])) for rows, batch in batches)
    total, pooled = next(parts)
    for weight, part in parts:
        pooled = pooled.blend(part, weight / (total + weight), total / (total + weight))
        total += weight
    return pooled
