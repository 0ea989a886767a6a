"""A base at its mode, and its weight."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdlprior.codes.normal import NormalCode
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.models.base import Base
from mdlprior.runtime.arrays import Floats, Ints

FLOOR = 0.3
"""Where a mixture's components can trade places, its likelihood is flat only to the fourth order.
So each keeps this share of the information that the square root of its count of rows would give."""


class BaseFit[AnyBase: Base](NamedTuple):
    base: AnyBase
    code: NormalCode
    log_likelihood: float
    information: Floats
    """The diagonal of the Hessian of minus the log posterior."""
    log_volume: float
    """ln of the volume that Laplace's method gives the mode, with that of its relabelled copies."""
    size_nats: float = 0.0
    """The code for what its family leaves open, such as a mixture's size."""
    maximise: Callable[[AnyBase, CondensedSample], AnyBase] | None = None
    """None where the fit made no use of the code, as in several variables."""

    def likeliest(self, data: CondensedSample) -> AnyBase:
        """The base by maximum likelihood, from its mode."""
        return self.maximise(self.base, data) if self.maximise else self.base

    @property
    def log_mass(self) -> float:
        """The sum of the likelihood over its parameters' grid."""
        prior = float(self.code.log_density(self.base.params))
        return self.log_likelihood + prior + self.log_volume


def laplace(hessian: Floats, code: NormalCode) -> tuple[Floats, float, Floats]:
    """From the lower triangle of the loss's Hessian: the information, the log volume, and a matrix
    R whose RRᵀ is the covariance."""
    if not np.isfinite(hessian).all():
        return code.sds**-2, -math.inf, np.diag(code.sds)
    gains, axes = np.linalg.eigh(hessian * code.sds * code.sds[:, None])
    gains = np.maximum(gains, 0) + 1  # No direction is wider than the prior, as at a saddle.
    log_volume = float(np.log(2 * math.pi * code.sds**2 / gains).sum()) / 2
    root = code.sds[:, None] * axes / np.sqrt(gains)
    return np.maximum(hessian.diagonal(), 0) + code.sds**-2, log_volume, root


def log_copies(params: Floats, places: Ints, root: Floats) -> float:
    """Relabelling a mixture gives new modes only as far as the posterior tells its parts apart.

    `places` is over (kind of parameter, component).
    """
    gaps = params[places][:, None] - params[places][..., None]
    products = root[places] @ root[places].swapaxes(1, 2)
    own = np.diagonal(products, axis1=1, axis2=2)
    variances = np.maximum(own[:, None] + own[..., None] - 2 * products, 1e-300)
    overlaps = np.exp((gaps * gaps / variances).sum(axis=0) / -4)
    return math.lgamma(places.shape[1] + 1) - float(np.log(np.tril(overlaps).sum(axis=1)).sum())
