"""A network at its mode, with the scales of its prior, and Laplace's sum over its weights."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mdlprior.codes.normal import stepped
from mdlprior.distortions.custom import Callback
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.fitting.marquardt import Mode, minimise
from mdlprior.lists.network.code import architecture_nats
from mdlprior.lists.network.fitting.descent import NetLoss
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.net import DIRECT, INTERCEPT, OUTWARD, Net
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import checkpoint

_TYPICAL_SDS = np.array([2.0, 2.0, 4.0, 2.0, 1.0])  # By kind. The last two are in units of noise.
_INTERCEPT_SD = 1e3
_LIVE = 4.0  # A unit is live if its best connection's squared score, beside its siblings', is this.
_CALL_WORK = 4e9  # In multiplications. Ctrl-C waits for no more.
_SHARPEST = 12.0  # σ is at least e^−12 of its guess, so that an exact fit stays well conditioned.
_WORKING_STEPS = 12
_LEAST_CURVATURE = (
    1e-12  # In nats, for an output of unit size. It only keeps a divisor from being 0.
)


@dataclass(frozen=True)
class Trained:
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
    def start(cls, task: TrainingSet, is_polynomial: bool) -> Trained:
        sds = np.append(
            _TYPICAL_SDS * [1, 0.3, 0.3, 0.5, 1] if is_polynomial else _TYPICAL_SDS, _INTERCEPT_SD
        )
        return cls(Net.constant(len(task.x) - 1, is_polynomial), task.guess.log_sigma, sds)

    @property
    def fair_loss(self) -> float:
        """With half a nat for each weight, which is what one gains by fitting noise."""
        return self.loss + len(self.net.kinds) / 2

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
    task: TrainingSet,
    net: Net,
    last: Trained,
    n_steps: int,
    tolerance: float,
    noise: float | None = None,
) -> Trained:
    """From these weights, under the last fit's σ and prior, which are then brought up to date.

    `noise` is the scale of the output's priors, by default σ or else the guess's unit.
    """
    precisions = last.sds[net.kinds] ** -2
    mode = _descend(task, net, last.log_sigma, precisions, n_steps, tolerance)
    net, data = net.at(mode.params), mode.hessian + np.tril(mode.hessian, -1).T
    root = _inverse_root(data + np.diag(precisions))
    if root is None or not mode.loss < math.inf:
        return Trained(net, last.log_sigma, last.sds)
    loss, log_sigma, log_width = mode.loss, last.log_sigma, 0.0
    variances = np.square(root).sum(axis=0)
    if task.has_sigma:
        n_free = task.is_scale * min(
            len(variances) - precisions @ variances, 0.9 * task.n / task.lam
        )
        log_sigma, loss, curvature = best_sigma(task, task.predictor(net), log_sigma, n_free)
        data *= math.exp(2 * task.is_scale * (last.log_sigma - log_sigma))
        log_width = math.log(2 * math.pi / max(curvature, 0.04)) / 2
    noise = math.exp(log_sigma) if task.is_scale else noise or task.guess.unit
    sds, scale_nats = _prior_sds(net, variances, last.sds, noise / task.guess.unit)
    own = sds[net.kinds]
    hessian = data + np.diag(own**-2)
    if (root := _inverse_root(hessian)) is None:
        return Trained(net, last.log_sigma, last.sds)
    log_prior = -np.square(mode.params / own).sum() / 2 - np.log(own).sum() - scale_nats
    intercept = math.log(_INTERCEPT_SD * task.guess.unit * math.sqrt(2 * math.pi))
    log_evidence = log_prior - loss + np.log(root.diagonal()).sum() + log_width + intercept
    return Trained(net, log_sigma, sds, loss, hessian, root, float(log_evidence), scale_nats)


def _descend(
    task: TrainingSet,
    net: Net,
    log_sigma: float,
    precisions: Floats,
    n_steps: int,
    tolerance: float,
) -> Mode:
    centres, params = np.zeros(len(precisions)), net.weights
    if isinstance(task.formula, Callback):
        return _descend_by_squares(task, net, log_sigma, precisions, n_steps, tolerance)
    (y, weights, offset), scale = task.arrays, task.scale
    unit, rows = task.guess.unit / scale, (y / scale, weights, offset / scale)
    least_bend = _LEAST_CURVATURE * task.lam / (unit * unit)
    loss = NetLoss.of(
        net, task.formula, log_sigma - math.log(scale), unit, least_bend, task.x, rows
    )
    stride, height = max(int(_CALL_WORK / (task.x.shape[1] * (len(params) + 10) ** 2)), 8), math.inf
    for done in range(0, n_steps, stride):
        checkpoint()
        mode = minimise(loss, params, centres, precisions, tolerance, min(stride, n_steps - done))
        if not mode.height < height - 4 * tolerance:
            break
        params, height = mode.params, mode.height
    shift = task.scale_loss
    return mode._replace(loss=mode.loss + shift, height=mode.height + shift)


def _descend_by_squares(
    task: TrainingSet,
    net: Net,
    log_sigma: float,
    precisions: Floats,
    n_steps: int,
    tolerance: float,
) -> Mode:
    """A user's own loss is in Python, so the kernel fits its quadratic, again and again."""
    best, params, (_, weights, offset) = None, net.weights, task.arrays
    for _ in range(-(-n_steps // 4)):
        checkpoint()
        f = task.predictor(net.at(params))
        value = task.loss(f, log_sigma, task.formula)
        height = value + precisions @ params**2 / 2
        if best is not None and not height < best.height:
            params = (params + best.params) / 2
            continue
        slopes, curvatures = task.derivatives(f, log_sigma)
        curvatures = np.maximum(curvatures, 0.2 * np.abs(curvatures).mean() + 1e-300)
        # In the guess's unit, since the formula's constant would swamp very small residuals.
        unit = task.guess.unit
        rows = (f - slopes / curvatures) / unit, weights * curvatures * unit**2, offset / unit
        working = NetLoss.of(net, Gaussian.formula, 0.0, 1.0, _LEAST_CURVATURE, task.x, rows)
        mode = minimise(working, params, 0 * params, precisions, tolerance, _WORKING_STEPS)
        gain = best.height - height if best else math.inf
        best, params = Mode(params, value, height, mode.hessian), mode.params
        if gain < tolerance:
            break
    assert best is not None
    return best


def _inverse_root(matrix: Floats) -> Floats | None:
    factor, fault = lapack.dpotrf(matrix, lower=True)
    return (
        None if fault or not np.isfinite(factor[-1, -1]) else lapack.dtrtri(factor, lower=True)[0]
    )


def best_sigma(
    task: TrainingSet, f: Floats, log_sigma: float, n_free: float
) -> tuple[float, float, float]:
    """ln σ, with the loss and its curvature there."""
    low, high = task.guess.log_sigma - _SHARPEST, task.guess.log_sigma + _SHARPEST
    for _ in range(30):
        loss, slope, curvature = task.by_sigma(f, log_sigma)
        step = min(
            max((n_free - slope) / max(abs(curvature), 1e-9), -1, low - log_sigma),
            1,
            high - log_sigma,
        )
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
