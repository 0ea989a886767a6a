"""Each row's distribution under a likelihood. Its centre is the mean, or f for a user's own."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from mdlprior.distortions.custom import Custom
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.logistic import Logistic
from mdlprior.distortions.loss import Loss
from mdlprior.runtime.arrays import Floats


def centring(loss: Loss) -> Loss:
    """The loss whose `mean` gives the centres."""
    return Gaussian() if isinstance(loss, Custom) else loss


class Outcomes(NamedTuple):
    loss: Loss
    centres: Floats
    sigma: Floats | float | None

    @property
    def is_normal(self) -> bool:
        return isinstance(self.loss, Gaussian)

    def logpdf(self, y: Floats) -> Floats:
        mean, sigma = self.centres, np.asarray(1.0 if self.sigma is None else self.sigma)
        if isinstance(self.loss, Custom):
            y, f = np.broadcast_arrays(y, mean)
            return -self.loss.formula.values(y, f, np.log(sigma))
        if self.is_normal:
            return -np.square((y - mean) / sigma) / 2 - np.log(sigma * math.sqrt(2 * math.pi))
        if isinstance(self.loss, Logistic):
            values = special.xlogy(y, mean) + special.xlog1py(1 - y, -mean)
            return np.where((y < 0) | (y > 1), -np.inf, values)
        if self.sigma is None:
            return special.xlogy(y, mean) - mean - special.gammaln(y + 1)
        ways = -special.betaln(1 / sigma, y + 1) - np.log(y + 1 / sigma)
        return ways + special.xlogy(y, mean * sigma) - (y + 1 / sigma) * np.log1p(mean * sigma)

    def frozen(self) -> object:
        """As SciPy has it. It is not for a user's own."""
        from scipy import stats

        if self.is_normal:
            return stats.norm(self.centres, self.sigma)
        if isinstance(self.loss, Logistic):
            return stats.bernoulli(self.centres)
        if self.sigma is None:
            return stats.poisson(self.centres)
        return stats.nbinom(1 / self.sigma, 1 / (1 + self.centres * self.sigma))
