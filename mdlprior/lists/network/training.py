"""A network at its mode, with the scales of its prior, and Laplace's sum over its weights."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mdlprior.codes.normal import stepped
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import is_compiled
from mdlprior.fitting.marquardt import Mode, minimise
from mdlprior.lists.network.code import architecture_nats
from mdlprior.lists.network.descent import NetLoss, workspace
from mdlprior.lists.network.net import DIRECT, INTERCEPT, OUTWARD, Net
from mdlprior.lists.network.training_set import TrainingSet
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import checkpoint

# The prior's, by kind, and the last two in units of noise. A fit pays to move them by powers of 2.
_TYPICAL_SDS = np.array([2.0, 2.0, 4.0, 2.0, 1.0])
_INTERCEPT_SD = 1e3  # Nearly flat. The evidence divides it out, for the linear models' own code.
_LIVE = 4.0  # A unit is live if its best connection, beside its siblings, is 2 sds from 0.
_CALL_WORK = 4e9  # In multiplications. Ctrl-C waits for no more.
_SHARPEST = 12.0  # σ is at least e^−12 of its guess, so that an exact fit stays well conditioned.
_WORKING_STEPS = 12  # On one quadratic. More save calls of a user's loss, but trust it further.
_LEAST_CURVATURE = 1e-12  # In nats, for an output of unit size. It only keeps a divisor from 0.


@dataclass(frozen=True)
class NetFit:
    net: Net
    log_sigma: float
    sds: Floats
    """The prior's, for each kind of connection."""
    loss: float = math.inf
    hessian: Floats | None = None
    """Gauss and Newton's, with the prior's precisions."""
    root: Floats | None = None
    """R, where RᵀR is the covariance of the weights."""
    log_evidence: float = -math.inf
    """The sum over the weights, where the intercept and ln σ have unit density."""
    scale_nats: float = 0.0

    @classmethod
    def start(cls, data: TrainingSet, is_polynomial: bool) -> NetFit:
        sds = _TYPICAL_SDS * [1, 0.3, 0.3, 0.5, 1] if is_polynomial else _TYPICAL_SDS
        sds = np.append(sds, _INTERCEPT_SD)
        return cls(Net.constant(len(data.x) - 1, is_polynomial), data.guess.log_sigma, sds)

    @property
    def corrected_loss(self) -> float:
        """With half a nat for each weight, which is what one gains by fitting noise."""
        return self.loss + self.net.n_weights / 2

    @cached_property
    def scores(self) -> Floats:
        """For each unit, about twice the loss that doing without it would add."""
        assert self.hessian is not None
        net, scores = self.net, np.zeros(self.net.links.shape[1])
        starts, sources, weights = net.wiring.starts, net.edges[1], net.weights
        for row in range(int(np.searchsorted(net.layers, 2)), net.n_units + 1):
            own = slice(starts[row], starts[row + 1])
            found = weights[own] ** 2 / np.linalg.inv(self.hessian[own, own]).diagonal()
            scores[sources[own]] = np.maximum(scores[sources[own]], found)
        return scores[net.first_unit :]

    @cached_property
    def log_copies(self) -> float:
        """Live units can be reordered within their layers, and logistic ones can change sign."""
        if self.hessian is None:
            return 0.0
        counts = np.bincount(self.net.layers[self.scores > _LIVE])
        flips = counts.sum() * LN2 * (not self.net.is_polynomial)
        return sum(math.lgamma(count + 1) for count in counts.tolist()) + flips

    @cached_property
    def log_mass(self) -> float:
        if self.log_evidence == -math.inf:
            return -math.inf
        return self.log_evidence + self.log_copies - architecture_nats(self.net)


def train(
    data: TrainingSet,
    net: Net,
    last: NetFit,
    steps: int,
    tolerance: float,
    noise: float | None = None,
) -> NetFit:
    """From these weights, under the last fit's σ and prior, which are then brought up to date.

    `noise` is the scale of the output's priors, by default σ or else the guess's unit.
    """
    precisions = last.sds[net.kinds] ** -2
    descend = _descend if is_compiled(data.formula) else _descend_by_squares
    mode = descend(data, net, last, steps, tolerance)
    net, information = net.at(mode.params), mode.hessian + np.tril(mode.hessian, -1).T
    root = _inverse_root(information + np.diag(precisions))
    if root is None or not mode.loss < math.inf:
        return NetFit(net, last.log_sigma, last.sds)
    loss, log_sigma, log_width = mode.loss, last.log_sigma, 0.0
    variances = np.square(root).sum(axis=0)
    if data.has_sigma:
        n_effective = len(variances) - precisions @ variances
        n_free = data.is_scale * min(n_effective, 0.9 * data.n / data.lam)
        log_sigma, loss, curvature = best_sigma(data, data.predictor(net), log_sigma, n_free)
        information *= math.exp(2 * data.is_scale * (last.log_sigma - log_sigma))
        log_width = math.log(2 * math.pi / max(curvature, 0.04)) / 2
    noise = math.exp(log_sigma) if data.is_scale else noise or data.guess.unit
    sds, scale_nats = _prior_sds(net, variances, last.sds, noise / data.guess.unit)
    own = sds[net.kinds]
    hessian = information + np.diag(own**-2)
    if (root := _inverse_root(hessian)) is None:
        return NetFit(net, last.log_sigma, last.sds)
    log_prior = -np.square(mode.params / own).sum() / 2 - np.log(own).sum() - scale_nats
    intercept = math.log(_INTERCEPT_SD * data.guess.unit * math.sqrt(2 * math.pi))
    log_evidence = log_prior - loss + np.log(root.diagonal()).sum() + log_width + intercept
    return NetFit(net, log_sigma, sds, loss, hessian, root, float(log_evidence), scale_nats)


def _descend(data: TrainingSet, net: Net, last: NetFit, steps: int, tolerance: float) -> Mode:
    params, precisions, centres = net.weights, last.sds[net.kinds] ** -2, np.zeros(net.n_weights)
    (y, weights, offset), scale = data.arrays, data.scale
    unit, rows = data.guess.unit / scale, (data.x, y / scale, weights, offset / scale)
    log_sigma, floor = last.log_sigma - math.log(scale), _LEAST_CURVATURE * data.lam / (unit * unit)
    loss = NetLoss(data.formula, log_sigma, unit, floor, *rows, *workspace(net))
    stride, height = max(int(_CALL_WORK / (data.x.shape[1] * (len(params) + 10) ** 2)), 8), math.inf
    for done in range(0, steps, stride):
        checkpoint()
        mode = minimise(loss, params, centres, precisions, tolerance, min(stride, steps - done))
        if not mode.height < height - 4 * tolerance:
            break
        params, height = mode.params, mode.height
    shift = data.scale_loss
    return mode._replace(loss=mode.loss + shift, height=mode.height + shift)


def _descend_by_squares(
    data: TrainingSet, net: Net, last: NetFit, steps: int, tolerance: float
) -> Mode:
    """A user's own loss is in Python, so the kernel fits its quadratic, again and again."""
    best, params, (_, weights, offset) = None, net.weights, data.arrays
    log_sigma, precisions = last.log_sigma, last.sds[net.kinds] ** -2
    for _ in range(math.ceil(steps / 4)):
        checkpoint()
        f = data.predictor(net.at(params))
        value = data.loss(f, log_sigma, data.formula)
        height = value + precisions @ params**2 / 2
        if best is not None and not height < best.height:
            params = (params + best.params) / 2
            continue
        slopes, curvatures = data.derivatives(f, log_sigma)
        curvatures = np.maximum(curvatures, 0.2 * np.abs(curvatures).mean() + 1e-300)
        # In the guess's unit, since the formula's constant would swamp very small residuals.
        unit = data.guess.unit
        rows = (f - slopes / curvatures) / unit, weights * curvatures * unit**2, offset / unit
        loss = NetLoss(Gaussian.formula, 0.0, 1.0, _LEAST_CURVATURE, data.x, *rows, *workspace(net))
        mode = minimise(loss, params, 0 * params, precisions, tolerance, _WORKING_STEPS)
        gain = best.height - height if best else math.inf
        best, params = Mode(params, value, height, mode.hessian), mode.params
        if gain < tolerance:
            break
    assert best is not None
    return best


def _inverse_root(matrix: Floats) -> Floats | None:
    factor, fault = lapack.dpotrf(matrix, lower=True)
    is_singular = fault or not np.isfinite(factor[-1, -1])
    return None if is_singular else lapack.dtrtri(factor, lower=True)[0]


def best_sigma(
    data: TrainingSet, f: Floats, log_sigma: float, n_free: float
) -> tuple[float, float, float]:
    """ln σ, with the loss and its curvature there."""
    low, high = data.guess.log_sigma - _SHARPEST, data.guess.log_sigma + _SHARPEST
    for _ in range(30):
        loss, slope, curvature = data.by_sigma(f, log_sigma)
        step = (n_free - slope) / max(abs(curvature), 1e-9)
        step = min(max(step, -1, low - log_sigma), 1, high - log_sigma)
        if not abs(step) > 0.02:
            break
        log_sigma += step
    return log_sigma + step, loss + step * (slope + step * curvature / 2), curvature


def _prior_sds(net: Net, variances: Floats, last: Floats, noise: float) -> tuple[Floats, float]:
    """Each is a power of 2 times its typical value; and the nats that send those powers."""
    counts = np.bincount(net.kinds, minlength=INTERCEPT + 1).tolist()
    squares = np.bincount(net.kinds, net.weights**2 + variances, INTERCEPT + 1).tolist()
    sds, nats = last.copy(), 0.0
    for kind in filter(counts.__getitem__, range(INTERCEPT)):
        typical = _TYPICAL_SDS[kind] * (noise if kind in (OUTWARD, DIRECT) else 1)
        ratio = math.log(squares[kind] / counts[kind] / typical**2) / 2
        exponent, cost = stepped(ratio * counts[kind] / (counts[kind] + 0.5), LN2)
        sds[kind], nats = typical * math.exp(exponent), nats + cost
    return sds, nats
