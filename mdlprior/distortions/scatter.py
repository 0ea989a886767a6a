"""New observations that scatter as a fit's residuals do."""

import numpy as np

from mdlprior.distortions.loss import Cdf, FittedValues, Loss
from mdlprior.runtime.arrays import Floats

_QUANTILES = 999  # Enough for a 99.8% interval.


def residual_quantiles(loss: Loss, fit: FittedValues) -> Floats:
    """At evenly spaced chances, and widened for the parameters that were fitted."""
    response, n = fit.response, fit.response.weights.sum()
    shares = _shares(int(min(n, _QUANTILES)))
    residuals = response.quantiles(response.values - loss.mean(fit.f), shares)
    return residuals * np.sqrt(n / max(n - fit.n_params, 1))


def residual_cdf(loss: Loss, quantiles: Floats) -> Cdf:
    shares = _shares(len(quantiles))
    return lambda y, f: np.interp(y - loss.mean(f), quantiles, shares, 0, 1)


def _shares(count: int) -> Floats:
    return np.linspace(0, 1, count + 2)[1:-1]
