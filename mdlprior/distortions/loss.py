"""What every distortion tells the rest of the package."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.formula import LossFormula, Vectors, derivatives
from mdlprior.messages import counted, quoted
from mdlprior.runtime.arrays import Flags, Floats
from mdlprior.runtime.jit import inlined
from mdlprior.runtime.vectors import Vector

Cdf = Callable[[Floats, Floats], Floats]
"""P(Y ≤ y), from y and f."""
Sigma = Floats | float | None
"""The distortion's own positive parameter, if it has one."""
SHARPENING = 4  # Larger steps need fewer fits, but start each one farther from its minimum.


@inlined
def terms(formula: LossFormula, y: Vector, f: Vector, log_sigma: float, place: int) -> Vectors:
    """The derivatives of a formula that has one predictor."""
    return derivatives(formula, y, (f,), (log_sigma,), place)


def is_compiled(formula: LossFormula) -> bool:
    """Whether kernels can evaluate it. If not, it is a `Callback`, which calls Python."""
    return getattr(formula, "is_compiled", True)


class Response(NamedTuple):
    values: Floats
    weights: Floats
    offset: Floats

    @classmethod
    def of(cls, table: Table) -> Response:
        weights = np.ones(len(table.response)) if table.weights is None else table.weights
        offset = np.zeros(len(weights)) if table.offset is None else table.offset
        return cls(table.response.copy(), weights.copy(), offset.copy())

    def mean(self, values: Floats) -> float:
        return float(self.weights @ values / self.weights.sum())

    def moments(self) -> tuple[float, float]:
        """The mean and sd of the response less the offset."""
        values = self.values - self.offset
        intercept = self.mean(values)
        size = np.abs(values - intercept).max() or 1
        return intercept, float(size * np.sqrt(self.mean(((values - intercept) / size) ** 2)))

    def quantiles(self, values: Floats, shares: Floats | float) -> Floats:
        return np.quantile(values, shares, weights=self.weights, method="inverted_cdf")


class FittedValues(NamedTuple):
    """One model's fit to the training rows."""

    response: Response
    f: Floats
    sigma: float | None
    n_params: int


class Guess(NamedTuple):
    """Roughly, the best constant f, the change in f that one row can detect, and ln σ."""

    intercept: float
    unit: float
    log_sigma: float = 0.0


@dataclass(frozen=True)
class Loss(ABC):
    """A distortion d(y, f), where f is the model's linear predictor plus any offset."""

    name: ClassVar[str]
    title: ClassVar[str]
    mean_name: ClassVar[str] = "mean log loss"
    sigma_name: ClassVar[str] = "σ"
    meaning: ClassVar[str] = ""
    """What the summary says of the coefficients."""
    is_likelihood: ClassVar[bool] = True
    is_least_squares: ClassVar[bool] = False
    """Whether fits and weights are in closed form, from the columns' products alone."""
    needs_pilot: ClassVar[bool] = False
    """Whether it has no scale of its own, so that its λ comes from a pilot fit."""
    has_distribution: ClassVar[bool] = True
    """Whether `frozen` gives the distribution of y."""
    fits_median: ClassVar[bool] = False
    is_vote: ClassVar[bool] = False
    """Whether only the sign of f counts."""
    takes_classes: ClassVar[bool] = False
    is_discrete: ClassVar[bool] = False
    """Whether the response takes only whole numbers."""
    log_sigma_reach: ClassVar[float] = 36.0
    """How far ln σ may move from its guess. e^−36 is about a float's rounding."""
    row_work: ClassVar[float] = 1.0
    """What `formula` costs for one row, in nanoseconds of a typical core."""
    passes: ClassVar[int] = 3
    """About how many passes over the rows a fit takes from a good start."""
    least_error: ClassVar[float] = 0.0
    """The error in inclusion that Laplace's method leaves, and that sampling need not go below."""
    robust_formula: ClassVar[LossFormula | None] = None
    """A stand-in that gives the search for a grid point a second start."""
    has_one_minimum: ClassVar[bool] = True
    """Whether Newton's method can be trusted to find the least loss, which bounds rest on."""

    @property
    def has_sigma(self) -> bool:
        return False

    @property
    def sigma_is_scale(self) -> bool:
        """Whether the loss depends on y and f through (y − f)/σ."""
        return False

    @property
    def has_scale(self) -> bool:
        """Whether its likelihood, for BIC and AIC, has a parameter besides those of f."""
        return self.has_sigma or self.needs_pilot

    @property
    def is_linear(self) -> bool:
        """Whether the prediction is f itself."""
        return False

    @property
    def ends(self) -> tuple[float, float]:
        """The range of the response."""
        return -math.inf, math.inf

    @property
    def width(self) -> float | None:
        """The paper's b, for a loss with a known range."""
        return None

    @property
    def uses_root(self) -> bool:
        """Whether the criterion is the paper's [11], L + λ√(C/n), and not L + λC/n."""
        return False

    @property
    def default_lam(self) -> float:
        if self.width is None:
            return 1.0
        return self.width / math.sqrt(2) if self.uses_root else self.width**2

    @property
    def practical_lam(self) -> float:
        """The λ that makes the loss a log-likelihood."""
        return 1.0

    def piloted(self, fit: FittedValues) -> Loss:
        """The same loss with its practical λ, from a pilot fit."""
        return self

    def unit(self, lam: float) -> float | None:
        """1/√(the information in one row) under loss/λ, unless that must be measured."""
        return None

    def likelihood(self, total: Floats, n: float) -> Floats:
        """The log-likelihood for BIC and AIC, from the total loss with its constant."""
        return -total

    def as_likelihood(self) -> Loss:
        """A likelihood with the same best f, for a search that has no pilot fit yet."""
        return self

    def prepare(self, table: Table) -> tuple[Loss, Table]:
        """Refuse a response out of range, and suit the loss and the table to each other."""
        return self, table

    @property
    @abstractmethod
    def formula(self) -> LossFormula:
        """The loss, or a smooth stand-in, for Newton's method."""

    @property
    def summed_formula(self) -> LossFormula:
        """The loss that a model's weight sums over its grid."""
        return self.formula

    @property
    def point_formula(self) -> LossFormula:
        """The loss that judges a single function."""
        return self.summed_formula

    @property
    def rounding(self) -> float:
        """By how much the total of `formula` exceeds that of `summed_formula`, near a good fit."""
        return 0.0

    def sharper(self) -> list[LossFormula]:
        """Stand-ins that lead from `formula` to the loss itself, each `SHARPENING` times closer."""
        return []

    def kink_curvature(self, fit: FittedValues) -> float | None:
        """The mean curvature near a fit, if the few rows that lie at a kink hold all of it."""
        return None

    def constant(self, response: Response) -> float:
        """The part of the total loss that the formulas leave out."""
        return 0.0

    @abstractmethod
    def guess(self, response: Response) -> Guess: ...

    def constant_params(self, guess: Guess) -> Floats:
        """Roughly those of the best constant model, as the formula lays them out."""
        return np.array([guess.log_sigma, guess.intercept])

    def mean(self, f: Floats) -> Floats:
        """The prediction."""
        return f

    def centre(self, f: Floats) -> Floats:
        """What stands for f in `frozen` and `logpdf`, and is averaged over the models there."""
        return self.mean(f)

    def frozen(self, centres: Floats, sigma: Sigma) -> Any:
        """Each row's distribution in SciPy, if the loss `has_distribution`."""
        raise NotImplementedError

    def logpdf(self, y: Floats, centres: Floats, sigma: Sigma) -> Floats:
        """Or the log mass. A loss overrides this where SciPy is slow."""
        frozen = self.frozen(centres, sigma)
        return frozen.logpmf(y) if self.is_discrete else frozen.logpdf(y)

    def logpdf_at(self, y: Floats, f: Floats, sigma: Sigma) -> Floats:
        """The same from f itself, for a loss whose centres can round to the end of their range."""
        return self.logpdf(y, self.centre(f), sigma)

    def scatter(self, fit: FittedValues) -> Floats | None:
        """What `cdf` needs to know of a fit's residuals, if anything."""
        return None

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        """That of new observations."""
        return lambda y, f: self.frozen(self.centre(f), sigma).cdf(y)

    def of_misses(self, misses: Floats) -> Floats:
        """For a loss with a known range: its value where predictions miss y by so much."""
        raise NotImplementedError

    def remarks(self, fit: FittedValues) -> list[str]:
        """What the summary should say of the best model's fit."""
        return []


def refuse(table: Table, is_bad: Flags, requirement: str) -> None:
    """Name the responses that are out of range, if there are any."""
    if is_bad.any():
        values = quoted((f"{value:.10g}" for value in np.unique(table.response[is_bad])), 3)
        raise ValueError(
            f"The response {table.response_name!r} is {values} in "
            f"{counted(int(is_bad.sum()), 'row')}, but {requirement}."
        )


def whole_counts(table: Table, requirement: str) -> Floats:
    counts = np.rint(table.response)
    is_fraction = np.abs(table.response - counts) > 1e-12 * (counts + 1)
    refuse(table, (counts < 0) | is_fraction, requirement)
    return counts
