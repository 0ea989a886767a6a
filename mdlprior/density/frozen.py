"""A fit with the methods of a frozen SciPy distribution."""

from typing import Any

import numpy as np
from scipy import special

from mdlprior.density.fit import DensityFit


class FrozenDensity:
    def __init__(self, state: DensityFit) -> None:
        self.state = state

    def logpdf(self, x: Any, use: str = "average") -> Any:
        """Several variables are matched by name, or else lie along the last axis."""
        values, shape = self.state.places.read(x)
        return self.state.distribution(use).log_heights(values).reshape(shape)[()]

    def pdf(self, x: Any, use: str = "average") -> Any:
        return np.exp(self.logpdf(x, use))

    def cdf(self, x: Any, use: str = "average") -> Any:
        return special.expit(self._log_odds(x, use))

    def sf(self, x: Any, use: str = "average") -> Any:
        return special.expit(-self._log_odds(x, use))

    def logcdf(self, x: Any, use: str = "average") -> Any:
        return special.log_expit(self._log_odds(x, use))

    def logsf(self, x: Any, use: str = "average") -> Any:
        return special.log_expit(-self._log_odds(x, use))

    def ppf(self, q: Any, use: str = "average") -> Any:
        return self._quantiles(q, 1, use)

    def isf(self, q: Any, use: str = "average") -> Any:
        return self._quantiles(q, -1, use)

    def median(self, use: str = "average") -> float:
        return self.ppf(0.5, use)

    def interval(self, confidence: Any, use: str = "average") -> tuple[Any, Any]:
        """The central interval that holds this share of the distribution."""
        tail = (1 - np.asarray(confidence)) / 2
        return self.ppf(tail, use), self.isf(tail, use)

    def mean(self, use: str = "average") -> float:
        """Infinite or NaN, as in SciPy, if a tail is too heavy."""
        return self.state.distribution(use).univariate.moments[0]

    def var(self, use: str = "average") -> float:
        return self.state.distribution(use).univariate.moments[1]

    def std(self, use: str = "average") -> float:
        return self.var(use) ** 0.5

    def rvs(self, size: Any = None, random_state: Any = None, use: str = "average") -> Any:
        """Several variables lie along a last axis, in the order that they were given."""
        shape = np.empty(() if size is None else size, dtype=[]).shape
        draws = self.state.distribution(use).draw(
            int(np.prod(shape)), np.random.default_rng(random_state)
        )
        return self.state.places.arranged(draws, shape)

    def _log_odds(self, x: Any, use: str) -> Any:
        distribution = self.state.distribution(use).univariate
        values, shape = self.state.places.read(x)
        return distribution.log_odds(values).reshape(shape)[()]

    def _quantiles(self, q: Any, sign: int, use: str) -> Any:
        log_odds = sign * special.logit(np.asarray(q, dtype=float))
        quantiles = self.state.distribution(use).univariate.quantiles(log_odds.ravel())
        return quantiles.reshape(log_odds.shape)[()]
