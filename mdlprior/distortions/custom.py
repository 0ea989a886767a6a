"""The user's own −log p(y | f), with derivatives by finite differences."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.formula import Others, Vectors
from mdlprior.distortions.loss import Cdf, FittedValues, Guess, Loss, Response, Sigma, refuse
from mdlprior.distortions.scatter import residual_cdf, residual_quantiles
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector, load

_STEP = 2.0**-10  # Second differences err by its square, and by rounding over its square.
# Where the loss is taken, in steps of f and of ln σ.
_STENCIL = np.array([[0, 1, -1, 0, 0, 1, -1], [0, 0, 0, 1, -1, 1, -1]])


class Distortion(ABC):
    """Subclass this for a likelihood of your own. Its methods take arrays, which broadcast.

    Define `loss(y, f)`, or `loss(y, f, sigma)` for a likelihood with one positive parameter, which
    is then coded and fitted too. Define `mean(f)` if the prediction is not f itself. Then
    intervals for new observations also need `cdf(y, f)`, or `cdf(y, f, sigma)`.
    """

    @abstractmethod
    def loss(self, y: Floats, f: Floats, *sigma: Floats) -> Floats:
        """−ln p(y | f), which must be smooth in f. f is the linear predictor plus any offset."""

    def mean(self, f: Floats) -> Floats:
        """E[Y | f]."""
        return f


class Callback(NamedTuple):
    """A formula that Python evaluates, for all the rows of several models at once."""

    loss: Callable[..., Floats]
    has_sigma: bool
    guess: Guess

    @property
    def is_compiled(self) -> bool:
        return False

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        raise TypeError("No kernel can call Python. Hand it the `differences`, as `Given`.")

    def values(self, y: Floats, f: Floats, log_sigma: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = np.asarray(self.loss(y, f, *[np.exp(log_sigma)][: self.has_sigma]), float)
        if values.shape != f.shape:
            raise ValueError(
                f"A Distortion's loss must give one value for each element of f, {f.shape}, "
                f"but it gave shape {values.shape}. Do not add them up."
            )
        return np.where(np.isfinite(values), values, np.inf)

    def differences(self, y: Floats, f: Floats, log_sigma: Floats) -> list[Floats]:
        """The loss and its derivatives, over (model, row)."""
        sharpening = np.exp(-np.abs(log_sigma - self.guess.log_sigma))
        step = 2.0 ** np.round(np.log2(_STEP * self.guess.unit * sharpening))  # f ± step is exact.
        along, across = _STENCIL[:, : 7 if self.has_sigma else 3, None, None]
        here, up, down, *rest = self.values(y, f + along * step, log_sigma + across * _STEP)
        with np.errstate(all="ignore"):
            curvature = up + down - 2 * here
            parts = [here, (up - down) / (2 * step), curvature / step**2]
            if self.has_sigma:
                wider, narrower, both_up, both_down = rest
                crossed = (both_up + both_down - wider - narrower - curvature) / (2 * step * _STEP)
                slope = (wider - narrower) / (2 * _STEP)
                parts += [slope, (wider + narrower - 2 * here) / _STEP**2, crossed]
        return parts


class Given(NamedTuple):
    """Hands a kernel the derivatives that a callback worked out."""

    parts: Floats
    """Over (part, model, row)."""

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        parts = self.parts
        loss, d_f, d_ff = load(parts[0], place), load(parts[1], place), load(parts[2], place)
        return loss, d_f, d_ff, load(parts[3], place), load(parts[4], place), load(parts[5], place)


@dataclass(frozen=True)
class Custom(Loss):
    own: Distortion
    start: Guess = Guess(0.0, 1.0)  # noqa: RUF009

    name = "custom"
    log_sigma_reach = 18.0  # Finite differences resolve no sharper fit.
    row_work = 30.0
    has_one_minimum = has_distribution = False

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"{type(self.own).__name__} regression"

    @property
    def has_sigma(self) -> bool:
        parameters = list(inspect.signature(self.own.loss).parameters.values())
        return len(parameters) > 2 and parameters[2].default is inspect.Parameter.empty

    @property
    def sigma_is_scale(self) -> bool:
        return self.has_sigma

    @property
    def formula(self) -> Callback:
        return Callback(self.own.loss, self.has_sigma, self.start)

    def prepare(self, table: Table) -> tuple[Loss, Table]:
        response = Response.of(table)
        starts = _starts(response)
        losses = [self._losses(response, start.intercept, start.log_sigma) for start in starts]
        best = min(range(len(starts)), key=lambda i: (np.isinf(losses[i]).sum(), losses[i].sum()))
        refuse(table, np.isinf(losses[best]), f"the loss of {self.title} is not finite there")
        return replace(self, start=self._constant_fit(response, starts[best])), table

    def guess(self, response: Response) -> Guess:
        return self.start

    def mean(self, f: Floats) -> Floats:
        return np.asarray(self.own.mean(f), dtype=float)

    def centre(self, f: Floats) -> Floats:
        return f

    def logpdf(self, y: Floats, centres: Floats, sigma: Sigma) -> Floats:
        y, f = np.broadcast_arrays(y, centres)
        return -self.formula.values(y, f, np.log(np.asarray(1.0 if sigma is None else sigma)))

    def scatter(self, fit: FittedValues) -> Floats | None:
        """The residuals serve if the loss depends on y − f alone."""
        intercept, unit, log_sigma = self.start
        probes = intercept + unit * np.arange(2.0)
        here, there = self.formula.values(probes + unit / 2, probes, np.array(log_sigma))
        is_shift = here < np.inf and math.isclose(here, there, rel_tol=1e-6)
        return residual_quantiles(self, fit) if is_shift and not hasattr(self.own, "cdf") else None

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        if cdf := getattr(self.own, "cdf", None):
            return lambda y, f: np.nan_to_num(cdf(y, f, *[sigma][: self.has_sigma]))
        if scatter is None:
            raise ValueError(
                f"{type(self.own).__name__} needs a method cdf, with the arguments of its loss, to "
                "give intervals for observations. Add one, or use kind='mean'."
            )
        return residual_cdf(self, scatter)

    def _losses(self, response: Response, intercept: float, log_sigma: float) -> Floats:
        f = response.offset + intercept
        return self.formula.values(response.values, f, np.array(log_sigma))

    def _constant_fit(self, response: Response, start: Guess) -> Guess:
        from scipy import optimize

        def mean_loss(point: Floats) -> float:
            intercept = start.intercept + point[0] * start.unit
            losses = self._losses(response, intercept, start.log_sigma + point[1])
            return response.mean(losses) + 1e-6 * point[1] ** 2

        simplex = {"initial_simplex": np.eye(3, 2, -1), "xatol": 1e-3, "fatol": 1e-7}
        with np.errstate(invalid="ignore"):
            best = optimize.minimize(mean_loss, [0, 0], method="Nelder-Mead", options=simplex)

        def curvature(step: float) -> float:
            shift = np.array([step / start.unit, 0])
            return mean_loss(best.x + shift) + mean_loss(best.x - shift) - 2 * best.fun

        unit = start.unit
        for _ in range(12):
            unit /= np.clip(math.sqrt(max(curvature(unit / 8), 0)) * 8, 0.01, 100)
        is_quadratic = 0.5 < curvature(unit * _STEP) / _STEP**2 < 2
        if not is_quadratic or self._has_kink(response, start, unit):
            raise ValueError(
                f"The loss of {type(self.own).__name__} must be smooth in f, and least at some "
                "finite f. Round off any kink; for absolute error, use distortion='absolute'."
            )
        return Guess(start.intercept + best.x[0] * start.unit, unit, start.log_sigma + best.x[1])

    def _has_kink(self, response: Response, start: Guess, unit: float) -> bool:
        """At f = y, where most kinks are, and which few rows of a fit come near."""
        y = response.quantiles(response.values, 0.5)
        steps = np.array([-8, -1, 0, 1, 8]) * unit * _STEP
        values = self.formula.values(y, y + steps, np.array(start.log_sigma))
        if np.isinf(values).any():
            return False
        near, far = (values[[1, 0]] + values[[3, 4]] - 2 * values[2]) / [1, 64]
        return bool(near > 4 * far > 1e-9 * abs(values[2]))


def _starts(response: Response) -> list[Guess]:
    """Guesses that suit the identity link, the log link, and others."""
    values = response.values - response.offset
    median = float(response.quantiles(values, 0.5))
    spread = float(response.quantiles(np.abs(values - median), 0.5)) or response.moments()[1] or 1
    shift = response.mean(response.offset)
    log_size = math.log(response.mean(np.abs(response.values)) or 1)
    intercepts = [(median, spread), (log_size - shift, 1.0), (-shift, 1.0)]
    return [
        Guess(*intercept, log_sigma)
        for intercept in intercepts
        for log_sigma in (math.log(spread), 0.0)
    ]
