"""Normal and t densities of several standardised variables, and mixtures of the former."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from mdlprior.codes.normal import NormalCode, stepped
from mdlprior.density.models.mixture import (
    LOG_SIGMA_SD,
    LOG_WEIGHT_SD,
    MIXTURE,
    mixture_label,
    spread_of,
)
from mdlprior.runtime.arrays import Floats, Ints, log_sum, slices

# The code for a t's df. Two sds reach from 0.25 to 100, where it is nearly normal.
_TYPICAL_DF, _LOG_DF_SD = 5.0, 1.5
_BLOCK_CELLS = 2**16  # 512 KB, which stays in the cache.


class Ellipses(NamedTuple):
    """Component k is means[k] + factors[k]·noise. One factor may serve them all."""

    log_weights: Floats
    means: Floats
    factors: Floats
    """Lower triangles."""
    df: float = math.inf

    @property
    def log_sds(self) -> Floats:
        """Of each variable, given those before it."""
        return np.log(np.diagonal(self.factors, axis1=1, axis2=2))

    def logpdf(self, z: Floats) -> Floats:
        size, values, inverses = len(z), np.empty(z.shape[1]), np.linalg.inv(self.factors)
        heights = (self.log_weights - self.log_sds.sum(axis=1))[:, None]
        for rows in slices(len(values), _BLOCK_CELLS // self.means.size):
            white = inverses @ (z[:, rows] - self.means[..., None])
            logs = heights + log_kernel(np.einsum("kdn,kdn->kn", white, white), size, self.df)
            values[rows] = log_sum(logs)
        return values

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        z = rng.standard_normal((self.means.shape[1], count))
        if self.df < math.inf:
            z *= np.sqrt(self.df / rng.chisquare(self.df, count))
        owners = rng.choice(len(self.means), count, p=special.softmax(self.log_weights))
        for k, mean in enumerate(self.means):
            is_own, factor = owners == k, self.factors[k % len(self.factors)]
            z[:, is_own] = factor @ z[:, is_own] + mean[:, None]
        return z


def log_kernel(squares: Floats, size: int, df: float) -> Floats:
    """The log density of a standard normal or t vector, from its squared length."""
    if df == math.inf:
        return -(squares + size * math.log(2 * math.pi)) / 2
    scale = math.lgamma((df + size) / 2) - math.lgamma(df / 2) - size * math.log(df * math.pi) / 2
    return scale - (df + size) / 2 * np.log1p(squares / df)


@dataclass(frozen=True)
class Core(ABC):
    """A way to write `Ellipses` as free parameters."""

    n_variables: int

    kind: ClassVar[str]
    """Its name in a file."""
    has_margins: ClassVar[bool]
    """Whether it has means and spreads of its own."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    @abstractmethod
    def n_params(self) -> int: ...

    @property
    def has_correlations(self) -> bool:
        return True

    @abstractmethod
    def ellipses(self, params: Floats) -> Ellipses: ...

    @abstractmethod
    def params(self, ellipses: Ellipses) -> Floats: ...

    @abstractmethod
    def code(self, params: Floats) -> NormalCode: ...

    @abstractmethod
    def information(self, ellipses: Ellipses, n: float) -> tuple[Floats, Floats]:
        """The diagonal of Fisher's information, and the pivots whose product is its determinant."""

    @property
    def _below(self) -> Any:
        return np.tril_indices(self.n_variables, -1)


@dataclass(frozen=True)
class Copula(Core):
    """Standard normal margins. The parameters fill a unit triangle, whose rows are then scaled."""

    is_independent: bool = False

    kind, has_margins = "copula", False

    @property
    def name(self) -> str:
        return "independent" if self.is_independent else "copula"

    @property
    def label(self) -> str:
        return "independent" if self.is_independent else "normal copula"

    @property
    def n_params(self) -> int:
        return math.comb(self.n_variables, 2) * self.has_correlations

    @property
    def has_correlations(self) -> bool:
        return not self.is_independent

    def ellipses(self, params: Floats) -> Ellipses:
        factor = np.eye(self.n_variables)
        factor[self._below] = 0 if self.is_independent else params
        factor /= np.linalg.norm(factor, axis=1, keepdims=True)
        return Ellipses(np.zeros(1), np.zeros((1, self.n_variables)), factor[None])

    def params(self, ellipses: Ellipses) -> Floats:
        factor = ellipses.factors[0]
        return (factor / factor.diagonal()[:, None])[self._below][: self.n_params]

    def code(self, params: Floats) -> NormalCode:
        sd, nats = spread_of(params, 1 / 64) if len(params) else (1.0, 0.0)
        return NormalCode(np.zeros(len(params)), np.full(len(params), sd), nats)

    def information(self, ellipses: Ellipses, n: float) -> tuple[Floats, Floats]:
        own = ellipses.factors[0][self._below] ** 2
        values = (n * (1 - own * own))[: self.n_params]
        return values, values


@dataclass(frozen=True)
class Elliptical(Core):
    """Any log weights, the means, the log sds, the factors' other entries, and any log df."""

    size: int = 1
    is_pooled: bool = False
    is_student: bool = False

    kind, has_margins = "elliptical", True

    @property
    def name(self) -> str:
        return MIXTURE if self.size > 1 else "t" if self.is_student else "normal"

    @property
    def label(self) -> str:
        return mixture_label(self.size, self.is_pooled) if self.size > 1 else self.name

    @property
    def n_params(self) -> int:
        return sum(self._counts)

    @property
    def _counts(self) -> list[int]:
        d, n_factors = self.n_variables, 1 if self.is_pooled else self.size
        weights = self.size * (self.size > 1)
        return [weights, self.size * d, n_factors * d, n_factors * math.comb(d, 2), self.is_student]

    def _split(self, params: Floats) -> list[Floats]:
        return np.split(params, np.cumsum(self._counts)[:-1])

    def ellipses(self, params: Floats) -> Ellipses:
        (log_weights, means, log_sds, entries, log_df), d = self._split(params), self.n_variables
        factors = np.exp(log_sds).reshape(-1, d, 1) * np.eye(d)
        factors[:, *self._below] = entries.reshape(len(factors), -1)
        log_weights = special.log_softmax(log_weights) if self.size > 1 else np.zeros(1)
        df = _TYPICAL_DF * math.exp(log_df[0]) if self.is_student else math.inf
        return Ellipses(log_weights, means.reshape(-1, d), factors, df)

    def params(self, ellipses: Ellipses) -> Floats:
        log_weights, means, factors, df = ellipses
        log_df = np.log([df / _TYPICAL_DF])
        parts = log_weights - log_weights.mean(), means, ellipses.log_sds, factors[:, *self._below]
        return self._joined([*parts, log_df])

    def _joined(self, parts: list[Floats]) -> Floats:
        return np.concatenate(
            [part.ravel()[:count] for part, count in zip(parts, self._counts, strict=True)]
        )

    def code(self, params: Floats) -> NormalCode:
        _, means, log_sds, entries, _ = self._split(params)
        typical, typical_nats = stepped(float(log_sds.mean()), 0.5)
        reach, reach_nats = spread_of(means, 1 / 8)
        lean, lean_nats = spread_of(entries / math.exp(typical), 1 / 64)
        rough, rough_nats = spread_of((log_sds - typical) / LOG_SIGMA_SD, 1 / 4)
        centres = np.repeat([0, 0, typical, 0, 0], self._counts)
        sds = [LOG_WEIGHT_SD, reach, rough * LOG_SIGMA_SD, lean * math.exp(typical), _LOG_DF_SD]
        nats = typical_nats + reach_nats + lean_nats + rough_nats
        return NormalCode(centres, np.repeat(sds, self._counts), nats)

    def information(self, ellipses: Ellipses, n: float) -> tuple[Floats, Floats]:
        """As if each row's component were known, which makes a mixture look a little sharper."""
        counts, d = n * np.exp(ellipses.log_weights)[:, None], self.n_variables
        sharing, df = np.full((1, 1), n) if self.is_pooled else counts, min(ellipses.df, 1e4)
        by_df = special.polygamma(1, df / 2) - special.polygamma(1, (df + d) / 2)
        by_df = df * df * (by_df / 4 - d * (df + d + 4) / (2 * df * (df + d) * (df + d + 2)))
        pivots = np.exp(-2 * ellipses.log_sds)
        diagonal = np.square(np.linalg.inv(ellipses.factors)).sum(axis=1)

        def joined(precisions: Floats) -> Floats:
            spreads = sharing * (1 + precisions / pivots), sharing * precisions[:, self._below[0]]
            return self._joined([counts, counts * precisions, *spreads, np.array([n * by_df])])

        return joined(diagonal), joined(pivots)

    @property
    def places(self) -> Ints:
        """Where each component's means, then its log sds, stand among the parameters."""
        _, means, log_sds, *_ = self._split(np.arange(self.n_params))
        parts = (each.reshape(-1, self.n_variables).T for each in (means, log_sds))
        return np.vstack(np.broadcast_arrays(*parts))

    def scores(self, ellipses: Ellipses, z: Floats) -> Floats:
        """For a mixture, the derivatives of each row's log density, over (parameter, row)."""
        inverses, (rows, columns) = np.linalg.inv(ellipses.factors), self._below
        white = inverses @ (z - ellipses.means[..., None])
        heights = (ellipses.log_weights - ellipses.log_sds.sum(axis=1))[:, None]
        shares = special.softmax(heights - np.square(white).sum(axis=1) / 2, axis=0)
        pulls = inverses.swapaxes(1, 2) @ white * shares[:, None]
        by_log_sds = pulls * white * np.exp(ellipses.log_sds)[..., None] - shares[:, None]
        spreads = by_log_sds, pulls[:, rows] * white[:, columns]
        parts = [shares - np.exp(ellipses.log_weights)[:, None], pulls]
        parts += [each.sum(axis=0) if self.is_pooled else each for each in spreads]
        return np.vstack([part.reshape(-1, z.shape[1]) for part in parts])
