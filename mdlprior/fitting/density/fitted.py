"""A base at its mode, and its weight."""

import math
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from mdlprior.codes.normal import NormalCode
from mdlprior.models.density.base import Base
from mdlprior.runtime.arrays import Floats

AnyBase = TypeVar("AnyBase", bound=Base, covariant=True)


class Fitted(NamedTuple, Generic[AnyBase]):
    base: AnyBase
    code: NormalCode
    log_likelihood: float
    information: Floats
    """The diagonal of the Hessian of minus the log posterior."""
    log_volume: float
    """ln of the volume that Laplace's method gives the mode, with that of its relabelled copies."""
    size_nats: float = 0.0
    """The code for what its family leaves open, such as a mixture's size."""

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
