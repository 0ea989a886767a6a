"""Fits a mixture of normals in one variable, with its exact derivatives.

The weights are left free of scale, and the whole support enters as one more interval, whose count
is −n. That normalises the weights and cuts the density off at once.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.density.data.observations import Observations
from mdlprior.density.data.single import CondensedSample, Variable
from mdlprior.density.fitting.base_fit import FLOOR, BaseFit, laplace, log_copies
from mdlprior.density.models.mixture import Mixture, mixture_nats
from mdlprior.fitting.marquardt import Curve, Mode, minimise
from mdlprior.runtime.arithmetic import exp, log
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.vectors import LANES, load, new_array, store, total, where, whole_vectors

_MANY = 2e5  # Past so many observations, the tolerance is for each so many.
MOST_COMPONENTS = 48  # Each size is fitted in turn, at a cost that grows as its square.
# A gain of so many nats would change a weight by 2%. The steps bound a fit that creeps.
_TOLERANCE, _MOST_STEPS = 0.02, 100
_LEAST_COUNT = 0.5  # A component with fewer observations is dead, and earns no credit as a copy.
_FAR = 35.0  # Beyond so many sds an interval's chance underflows, and it counts as a point.
_ROOT_TAU = math.sqrt(2 * math.pi)  # From the normal density.
_WEIGHT, _MEAN, _LOG_SD = range(3)


class _MixtureLoss(NamedTuple):
    """In standard units. The columns of the work arrays are the points, then the intervals."""

    points: Floats
    weights: Floats
    """Of the points, padded to whole vectors, and then of the intervals."""
    ends: Floats
    places: Ints
    moments: Floats
    """Over (order, component, column): the component's share, times a Hermite polynomial's mean."""
    scores: Floats

    def loss_at(self, params: Floats) -> float:
        places, moments, size, loss = self.places, self.moments, self.places.shape[1], 0.0
        for b in range(len(self.points) // LANES):
            x = load(self.points, b)
            peak = x * 0.0 - 1e300
            for k in range(size):
                log_sd = params[places[_LOG_SD, k]]
                z = (x - params[places[_MEAN, k]]) * math.exp(-log_sd)
                height = z * z * -0.5 + (params[places[_WEIGHT, k]] - log_sd)
                peak = where(height > peak, height, peak)
                store(moments[0, k], b, height)
                store(moments[1, k], b, z)
            density = x * 0.0
            for k in range(size):
                share = exp(load(moments[0, k], b) - peak)
                store(moments[0, k], b, share)
                density = density + share
            loss -= total(load(self.weights, b) * (log(density) + peak - math.log(_ROOT_TAU)))
            inverse = 1.0 / density
            for k in range(size):
                share, z = load(moments[0, k], b) * inverse, load(moments[1, k], b)
                store(moments[0, k], b, share)
                store(moments[1, k], b, share * z)
                store(moments[2, k], b, share * (z * z - 1.0))
                store(moments[3, k], b, share * z * (z * z - 3.0))
                store(moments[4, k], b, share * ((z * z - 6.0) * z * z + 3.0))
        for i in range(len(self.ends)):
            column, chance = len(self.points) + i, 1e-300
            for k in range(size):
                mean, rate = params[places[_MEAN, k]], math.exp(-params[places[_LOG_SD, k]])
                low, high = (self.ends[i, 0] - mean) * rate, (self.ends[i, 1] - mean) * rate
                for order in range(5):
                    moments[order, k, column] = 0.0
                if low > _FAR or high < -_FAR:
                    continue
                low, high = max(low, -_FAR - 1), min(high, _FAR + 1)
                weight, side = math.exp(params[places[_WEIGHT, k]]), math.copysign(1, low + high)
                near, far = min(side * low, side * high), max(side * low, side * high)
                mass = weight * (math.erfc(near * 0.5**0.5) - math.erfc(far * 0.5**0.5)) / 2
                at_low = weight * math.exp(-low * low / 2) / _ROOT_TAU
                at_high = weight * math.exp(-high * high / 2) / _ROOT_TAU
                moments[0, k, column], moments[1, k, column] = mass, at_low - at_high
                moments[2, k, column] = at_low * low - at_high * high
                moments[3, k, column] = at_low * (low**2 - 1) - at_high * (high**2 - 1)
                moments[4, k, column] = at_low * low * (low**2 - 3) - at_high * high * (high**2 - 3)
                chance += mass
            loss -= self.weights[column] * math.log(chance)
            for k in range(size):
                for order in range(5):
                    moments[order, k, column] /= chance
        return loss if loss > -1e300 else np.inf

    def add_curvature(self, params: Floats, curve: Curve) -> None:
        places, moments, scores, weights = self.places, self.moments, self.scores, self.weights
        gradient, hessian, scales = curve
        columns = range(np.uint64(len(self.points) + len(self.ends)))
        for i in range(len(params)):
            gradient[i] = 0.0
            for c in columns:
                scores[i, c] = 0.0
            for j in range(i + 1):
                hessian[i, j] = 0.0
        for k in range(places.shape[1]):
            weight, mean, log_sd = places[_WEIGHT, k], places[_MEAN, k], places[_LOG_SD, k]
            rate = math.exp(-params[log_sd])
            m0 = m1 = m2 = m3 = m4 = 0.0
            for c in columns:
                m0 += weights[c] * moments[0, k, c]
                m1 += weights[c] * moments[1, k, c]
                m2 += weights[c] * moments[2, k, c]
                m3 += weights[c] * moments[3, k, c]
                m4 += weights[c] * moments[4, k, c]
            for order in range(3):
                row, size = scores[places[order, k]], rate if order == _MEAN else 1.0
                for c in columns:
                    row[c] += moments[order, k, c] * size
            gradient[weight] -= m0
            gradient[mean] -= m1 * rate
            gradient[log_sd] -= m2
            hessian[weight, weight] -= m0
            hessian[mean, weight] -= m1 * rate
            hessian[mean, mean] -= m2 * rate * rate
            hessian[log_sd, weight] -= m2
            hessian[log_sd, mean] -= m3 * rate
            hessian[log_sd, log_sd] -= m4 + 2 * m2
            count = m0 - weights[columns.stop - 1] * moments[0, k, columns.stop - 1]
            scales[weight], scales[mean] = count, count * rate * rate
            scales[log_sd] = 2 * count + (
                scales[log_sd] if k and log_sd == places[_LOG_SD, 0] else 0
            )
        weighted = scores[-1]
        for i in range(len(params)):
            for c in columns:
                weighted[c] = weights[c] * scores[i, c]
            for j in range(i + 1):
                along = 0.0
                for c in columns:
                    along += weighted[c] * scores[j, c]
                hessian[i, j] += along


class MixtureFitter:
    """It keeps work arrays, so one thread at a time may use it."""

    def __init__(self, variable: Variable, observations: Observations) -> None:
        x, weights, lows, highs, counts, constant = observations
        self.n, padded = observations.n, whole_vectors(len(x))
        self.constant = constant - weights.sum() * math.log(variable.scale)
        self.points, self.weights = np.zeros(padded), np.zeros(padded + len(counts) + 1)
        self.points[: len(x)] = (x - variable.centre) / variable.scale
        self.weights[: len(x)] = weights
        self.weights[padded:] = *counts, -self.n
        ends = np.vstack([np.column_stack([lows, highs]), variable.support])
        self.ends = (ends - variable.centre) / variable.scale
        self._work = self._room(8)

    def descend(
        self, start: Mixture, prior_share: float = 1.0, tolerance: float = _TOLERANCE
    ) -> Mode:
        """Under the code that suits the start."""
        if start.size > self._work[0].shape[1]:
            self._work = self._room(2 * start.size)
        loss = _MixtureLoss(self.points, self.weights, self.ends, start.places, *self._work)
        code = start.code
        precisions = prior_share / code.sds**2
        tolerance *= max(self.n / _MANY, 1)
        return minimise(loss, start.params, code.centres, precisions, tolerance, _MOST_STEPS)

    def fit(self, starts: list[Mixture]) -> BaseFit[Mixture]:
        """The best of their modes. Its log-likelihood is that of the fitter's own observations."""
        params, loss, _, hessian = min(map(self.descend, starts), key=lambda mode: mode.height)
        base = starts[0].at(params)
        code = base.code
        log_weights, _, log_sds = base.components()
        floors = np.sqrt(self.n * np.exp(log_weights)) * np.exp(np.outer([0, -2, 0], log_sds))
        hessian += np.diag(np.bincount(base.places.ravel(), FLOOR * floors.ravel()))
        information, log_volume, root = laplace(hessian, code)
        is_live = log_weights.min() > math.log(_LEAST_COUNT / self.n)
        log_volume += log_copies(base.params, base.places[1:], root) if is_live else -math.inf
        fields = base, code, self.constant - loss, information, log_volume
        return BaseFit(*fields, mixture_nats(base.size), likeliest_mixture)

    def _room(self, size: int) -> tuple[Floats, Floats]:
        width = whole_vectors(len(self.weights))
        return new_array(5, size, width), new_array(3 * size + 1, width)


def likeliest_mixture(base: Mixture, data: CondensedSample) -> Mixture:
    """The nearest peak. A trace of the prior stays, since the likelihood itself has no bound."""
    return base.at(MixtureFitter(base.variable, data.fine).descend(base, 1e-3, 1e-5).params)
