"""A true distribution for each row, and how far a regression's estimates are from it."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdlprior.distortions.loss import Cdf, Loss, Sigma
from mdlprior.risk import distances
from mdlprior.risk.quantiles import quantiles
from mdlprior.runtime.arrays import Floats

# 16 MB for each array of nodes. A large table gets few a row, and their errors average out.
_CELLS, _FEWEST_NODES, _MOST_NODES = 2**21, 48, 1000
_TAIL = 1e-13  # A sum over counts leaves out this chance on each side, which is rounding error.
_EVEN_NODES = 128  # Each costs a search of the cdf on every row.
_BULK_TAIL = 0.002  # Even steps span all but this chance on each side. Less would make them coarse.
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples, modulo 1, fill the unit interval most evenly.


def measures(loss: Loss) -> tuple[str, ...]:
    return distances.NAMES if loss.is_likelihood else ("regret",)


class Outcomes(NamedTuple):
    """An estimate of each row's distribution."""

    loss: Loss
    centres: Floats
    sigma: Sigma

    def logpdf(self, y: Floats) -> Floats:
        return self.loss.logpdf(y, self.centres, self.sigma)


@dataclass(frozen=True)
class Nodes:
    """Values of y over (node, row), their masses, and the log density there."""

    values: Floats
    masses: Floats
    logs: Floats
    is_whole: bool = True

    @classmethod
    def of_cdf(cls, cdf: Cdf, f: Floats, outcomes: Outcomes) -> Nodes:
        """Equally likely ones, for a fit whose distortion has no distribution in SciPy."""
        loss = outcomes.loss
        if loss.is_vote:
            first = cdf(np.zeros(len(f)), f)
            return cls(np.outer([0, 1], np.ones(len(f))), np.array([first, 1 - first]), np.empty(0))
        chances = (np.arange(_EVEN_NODES) + 0.5) / _EVEN_NODES
        solve = partial(quantiles, lambda y, rows: cdf(y, f[rows]))
        values = np.clip([solve(chance, loss.mean(f), False) for chance in chances], *loss.ends)
        logs = outcomes.logpdf(values) if loss.is_likelihood else np.empty(0)
        return cls(values, np.full(values.shape, 1 / _EVEN_NODES), logs, False)

    @classmethod
    def of_density(cls, frozen: Any, n_rows: int, count: int) -> Nodes:
        """So many quantiles of a continuous distribution, and half as many even steps.

        Quantiles follow peaks and tails, but leap over a dip where an estimate may have much of
        its mass. So the two sets share the integral, in the ratio of the density to a smooth bump
        over its bulk. Each row's nodes are shifted differently, so that the rows' errors cancel.
        """
        shifts = (0.5 + _GOLDEN * np.arange(n_rows)) % 1
        odds = distances.log_odds_at((np.arange(count)[:, None] + shifts) / count)
        lower, upper = np.split(special.expit(-np.abs(odds)), 2)
        low, high = frozen.ppf(_BULK_TAIL), frozen.isf(_BULK_TAIL)
        width, n_steps = high - low, count // 2
        steps = low + width * (np.arange(n_steps)[:, None] + shifts) / n_steps
        values = np.vstack([frozen.ppf(lower), frozen.isf(upper), steps])
        logs = frozen.logpdf(values)
        # A quantile may round onto a pole. The greatest finite density then stands in.
        logs = np.minimum(logs, logs.max(axis=0, where=logs < np.inf, initial=-np.inf))

        bump = 2 * np.sin(np.pi * np.clip((values - low) / width, 0, 1)) ** 2
        masses = np.exp(np.minimum(logs + np.log(width), 700))  # It overflows next to a pole.
        masses /= masses + bump + 1e-300
        spacings = distances.masses_at(odds)
        masses[:count] *= spacings / spacings.sum(axis=0)
        masses[count:] *= bump[count:] / n_steps
        return cls(values, masses / masses.sum(axis=0), logs)

    def draw(self, rng: np.random.Generator) -> Floats:
        picks = (np.cumsum(self.masses, axis=0)[:-1] < rng.random(self.values.shape[1])).sum(axis=0)
        return self.values[picks, np.arange(len(picks))]

    def few(self, count: int) -> tuple[Floats, Floats]:
        """At most so many values and masses that stand for all."""
        if len(self.values) <= count:
            return self.values, self.masses
        below = np.cumsum(self.masses, axis=0)
        picks = np.array([(below[:-1] < (k + 0.5) / count).sum(axis=0) for k in range(count)])
        return np.take_along_axis(self.values, picks, axis=0), np.full(picks.shape, 1 / count)


def _mean_and_sd(loc: Floats | float = 0.0, scale: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """From the arguments of `stats.norm`, whose own `std` overflows for a very large scale."""
    return np.asarray(loc), np.asarray(scale)


def _of_one_trial(frozen: Any) -> Any:
    from scipy import stats

    low, trials = frozen.support()
    if not (hasattr(frozen, "pmf") and np.all(low >= 0) and np.all(trials < np.inf)):
        raise ValueError(
            "A fit of two classes needs a truth such as stats.bernoulli or stats.binom."
        )
    return stats.bernoulli(frozen.mean() / np.maximum(trials, 1))


@dataclass(frozen=True)
class Truth:
    """It is a frozen SciPy distribution whose parameters run over the rows, or else just nodes."""

    frozen: Any
    n_rows: int
    given: Nodes | None = None
    is_coarse: bool = False
    """Whether to take the fewest nodes, for many estimates. Distances then move by under 1%."""

    @classmethod
    def of(cls, frozen: Any, n_rows: int, loss: Loss | None = None) -> Truth:
        """For a loss on two classes, a count of successes stands for one of its trials."""
        if not hasattr(frozen, "ppf"):
            raise TypeError(
                "truth must map the inputs to a frozen SciPy distribution, as in "
                f"lambda X: stats.norm(X @ beta, 1), but it gave {type(frozen).__name__}."
            )
        medians = frozen.ppf(0.5)
        if np.shape(medians) not in ((), (1,), (n_rows,)):
            raise ValueError(f"truth gave parameters of shape {medians.shape} for {n_rows:,} rows.")
        if not np.isfinite(medians).all():
            raise ValueError("truth gave parameters that are missing, or out of their range.")
        return cls(_of_one_trial(frozen) if loss and loss.takes_classes else frozen, n_rows)

    @property
    def is_discrete(self) -> bool:
        return hasattr(self.frozen, "pmf")

    @cached_property
    def normal(self) -> tuple[Floats, Floats] | None:
        if getattr(getattr(self.frozen, "dist", None), "name", "") != "norm":
            return None
        mean, sd = _mean_and_sd(*self.frozen.args, **self.frozen.kwds)
        return self._each(mean), self._each(sd)

    @property
    def _room(self) -> int:
        """The number of quantiles. It is even, to keep off a median that may have no density."""
        share = 0 if self.is_coarse else _CELLS / self.n_rows
        return 2 * int(np.clip(share, _FEWEST_NODES, _MOST_NODES))

    @cached_property
    def _distance_nodes(self) -> Nodes:
        """They cover any gaps in the truth, and so are not in order."""
        if self.given or self.is_discrete:
            return self.nodes
        return Nodes.of_density(self.frozen, self.n_rows, self._room)

    @cached_property
    def nodes(self) -> Nodes:
        if self.given:
            return self.given
        frozen, room = self.frozen, self._room
        logpdf = frozen.logpmf if self.is_discrete else frozen.logpdf
        if self.is_discrete:
            low, high = self._each(frozen.ppf(_TAIL)), self._each(frozen.isf(_TAIL))
            if (count := (high - low).max() + 1) <= 8 * room:
                values = low + np.arange(count)[:, None]
                return Nodes(values, np.exp(logs := logpdf(values)), logs)
        odds = distances.log_odds(room)[:, None]
        chances = special.expit(-np.abs(odds))
        values = np.where(odds < 0, frozen.ppf(chances), frozen.isf(chances))
        values = values + np.zeros(self.n_rows)
        masses = distances.masses_at(odds)
        masses = np.broadcast_to(masses / masses.sum(), values.shape)
        return Nodes(values, masses, logpdf(values), not self.is_discrete)

    def _each(self, values: Any) -> Floats:
        return np.broadcast_to(values, self.n_rows).astype(float)

    def draw(self, rng: np.random.Generator) -> Floats:
        if self.given:
            return self.given.draw(rng)
        return self.frozen.rvs(size=self.n_rows, random_state=rng).astype(float)

    def few(self, loss: Loss) -> tuple[Floats, Floats]:
        """Values and masses on which a fit has about its expected loss."""
        if self.normal and loss.is_linear and not loss.fits_median:
            mean, sd = self.normal
            return np.array([mean - sd, mean + sd]), np.full((2, self.n_rows), 0.5)
        values, masses = self.nodes.few(16)
        return values.clip(*loss.ends), masses

    def distances(self, estimate: Outcomes) -> Floats:
        """Over (measure, …, row), for centres over (…, row)."""
        loss, centres = estimate.loss, estimate.centres
        if not loss.is_likelihood:
            return self._regret(loss, centres)[None]
        if self.normal and loss.is_least_squares:
            return distances.of_normals(*self.normal, centres, estimate.sigma)
        if (
            self.frozen is not None
            and self.is_discrete != loss.is_discrete
            and loss.has_distribution
        ):
            raise ValueError(
                f"The truth is {'discrete' if self.is_discrete else 'continuous'}, and a "
                f"{loss.name} fit is not, so their distance is the greatest possible."
            )
        nodes, spare = self._distance_nodes, (slice(None),) + (None,) * (centres.ndim - 1)
        with np.errstate(invalid="ignore"):
            ratios = estimate.logpdf(nodes.values[spare]) - nodes.logs[spare]
        return distances.of_masses(nodes.masses[spare], ratios, nodes.is_whole)

    def _regret(self, loss: Loss, centres: Floats) -> Floats:
        """Expected loss, over the least that any function has. A vote counts by its majority."""
        if loss.fits_median:
            values, masses = self.nodes.values, self.nodes.masses
            least = np.abs(values - (self.given.few(1)[0] if self.given else self.frozen.median()))
            nodes = zip(values, masses, least, strict=True)
            return np.maximum(sum(m * (np.abs(v - centres) - gap) for v, m, gap in nodes), 0)
        if self.given:
            mean = (self.given.values * self.given.masses).sum(axis=0)
        else:
            mean = self._each(self.frozen.mean())
        if loss.is_vote:
            wrong = np.where(centres == 0.5, 0.5, (centres > 0.5) != (mean > 0.5))
            return np.abs(2 * mean - 1) * wrong
        return np.square(centres - mean) if np.isfinite(mean).all() else centres * math.nan
