"""A distortion on the training rows, as a network's fit sees it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdlprior.distortions.formula import LossFormula
from mdlprior.distortions.loss import FittedValues, Guess, Loss, Response, is_compiled
from mdlprior.fitting.newton.regression import NO_COLUMNS
from mdlprior.fitting.newton.rows import LOG_SIGMA, Rows
from mdlprior.fitting.newton.sums import Objective, Sums
from mdlprior.lists.network.inputs import rounded_to
from mdlprior.lists.network.net import Net
from mdlprior.runtime.arrays import Flags, Floats, Ints, slices
from mdlprior.runtime.vectors import new_array, whole_vectors

_RESOLUTION = 2.0**-26  # Half of a float's digits, so that a change of units rounds away.
_DUPLICATE = 1 - 1e-6  # Inputs that correlate so well differ by little more than their rounding.


@dataclass(frozen=True)
class TrainingSet:
    """f is the offset, plus the guess's intercept, plus its unit times a network's output."""

    x: Floats
    rows: Floats
    """The response, the weights and the offset. Like x, they are padded to whole vectors."""
    n_rows: int
    guess: Guess
    formula: LossFormula
    has_sigma: bool
    is_scale: bool
    """Whether σ scales the residuals, which a fit's free parameters then shrink."""
    lam: float = 1.0

    @classmethod
    def of(cls, x: Floats, response: Response, loss: Loss) -> TrainingSet:
        """Squared and absolute error become likelihoods, since their λ awaits a fit."""
        rows, count = new_array(3, x.shape[1], zeroed=True), len(response.values)
        rows[:, :count], rows[0, count:] = response, response.values[0]
        loss = loss.as_likelihood()
        guess = loss.guess(response)
        return cls(x, rows, count, guess, loss.formula, loss.has_sigma, loss.sigma_is_scale)

    def under(self, loss: Loss, lam: float) -> TrainingSet:
        has_sigma, is_scale = loss.has_sigma, self.is_scale and loss.has_sigma
        return replace(self, formula=loss.formula, has_sigma=has_sigma, is_scale=is_scale, lam=lam)

    def canonical(self) -> tuple[TrainingSet, Ints]:
        """The same set, whatever the order of the rows and inputs, and the response's units.

        Equal rows are merged, and so are equal inputs. Also where each of its inputs came from,
        and then those that it lacks.
        """
        (y, weights, offset), guess = self.response, self.guess
        if self._takes_any_units:
            y = rounded_to((y - offset - guess.intercept) / guess.unit, _RESOLUTION)
            offset, guess = np.zeros(len(y)), Guess(0.0, 1.0)
        x = self.x[:, : self.n_rows]
        checksums = np.array([row @ (weights * np.cos(row + y)) for row in x[1:]]) / self.n
        inputs = np.append(0, 1 + np.argsort(checksums.round(9), kind="stable"))
        keys = y + math.pi * offset
        for place, j in enumerate(inputs):
            keys = keys + math.sqrt(place + math.e) * x[j]
        order = np.argsort(keys, kind="stable")
        is_new = np.append(True, np.diff(keys[order]) != 0) | (np.diff(y[order], prepend=0) != 0)
        merged = np.array([y, weights, offset])
        merged[1, order[is_new]] = np.add.reduceat(weights[order], np.flatnonzero(is_new))
        plain = replace(self, rows=merged, guess=Guess(*map(_coarse, guess))).take(order[is_new])
        is_copy = _duplicates(plain.x[:, : plain.n_rows], inputs)
        inputs = inputs[np.argsort(is_copy, kind="stable")]
        return replace(plain, x=plain.x[inputs[: np.count_nonzero(~is_copy)]]), inputs

    def take(self, rows: Ints) -> TrainingSet:
        places = np.resize(rows, whole_vectors(len(rows)))
        x, some = (np.ascontiguousarray(each[:, places]) for each in (self.x, self.rows))
        some[1, len(rows) :] = 0
        return replace(self, x=x, rows=some, n_rows=len(rows))

    @cached_property
    def n(self) -> float:
        return float(self.rows[1].sum())

    @property
    def _takes_any_units(self) -> bool:
        """Whether the loss is ln σ plus a function of (y − f)/σ."""
        return self.is_scale and is_compiled(self.formula)

    @property
    def scale(self) -> float:
        """What y, f and σ are divided by for `formula`, so that 1/σ² stays in a float's range."""
        return self.guess.unit if self._takes_any_units else 1.0

    @property
    def scale_loss(self) -> float:
        """What that division takes from the total loss."""
        return self.n / self.lam * math.log(self.scale)

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        """The response, the weights over λ, and the offset with the intercept."""
        return self.rows[0], self.rows[1] / self.lam, self.rows[2] + self.guess.intercept

    @property
    def response(self) -> Response:
        return Response(*self.rows[:, : self.n_rows])

    def predictor(self, net: Net) -> Floats:
        return net(self.x) * self.guess.unit + self.arrays[2]

    def fitted(self, net: Net, sigma: float | None = None) -> FittedValues:
        return FittedValues(self.response, self.predictor(net)[: self.n_rows], sigma, net.n_weights)

    def loss(self, f: Floats, log_sigma: float, formula: LossFormula) -> float:
        """The total, over λ."""
        scale, shift = (self.scale, self.scale_loss) if formula == self.formula else (1.0, 0.0)
        params = np.array([[[log_sigma - math.log(scale), 0.0]]])
        return float(self._objective(f, formula, scale).losses(NO_COLUMNS, params)[0, 0]) + shift

    def by_sigma(self, f: Floats, log_sigma: float) -> tuple[float, float, float]:
        """That total, and its first two derivatives in ln σ."""
        sums, params = Sums.empty(1, 0), np.array([[log_sigma - math.log(self.scale), 0.0]])
        objective = self._objective(f, self.formula, self.scale)
        objective.measure(NO_COLUMNS, params, np.zeros(1, dtype=int), sums)
        total = sums.loss[0] + self.scale_loss
        return total, sums.gradient[0, LOG_SIGMA], sums.hessian[0, LOG_SIGMA, LOG_SIGMA]

    def derivatives(self, f: Floats, log_sigma: float) -> Floats:
        """Each row's d_f and d_ff, with 0 in the padding."""
        values = np.zeros((2, len(f)))
        objective = self._objective(f, self.formula)
        values[:, : self.n_rows] = objective.derivatives(NO_COLUMNS[0], np.array([log_sigma, 0.0]))
        return values

    def _objective(self, f: Floats, formula: LossFormula, scale: float = 1.0) -> Objective:
        rows = Rows(self.x[:1], self.rows[0] / scale, self.arrays[1], f / scale, self.n_rows)
        return Objective(rows, formula, self.has_sigma)


def _duplicates(x: Floats, inputs: Ints) -> Flags:
    """Which of these all but equal an earlier one, as a length in other units does."""
    products = np.zeros((len(inputs), len(inputs)))
    for rows in slices(x.shape[1], 2**20 // len(inputs)):
        block = x[inputs, rows]
        products += block @ block.T
    lengths = np.sqrt(products.diagonal())
    return np.tril(np.abs(products) > _DUPLICATE * np.outer(lengths, lengths), -1).any(axis=1)


def _coarse(value: float) -> float:
    """With the 24 bits of a single-precision float, but without its narrow range."""
    mantissa, exponent = math.frexp(value)
    return math.ldexp(float(np.float32(mantissa)), exponent)
