"""Minus the log probability of one of two classes, with f as the second's log-odds."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdlprior.data.table import Table
from mdlprior.distortions.formula import Others, Vectors
from mdlprior.distortions.loss import Cdf, Guess, Loss, Response, Sigma, refuse, whole_counts
from mdlprior.messages import quoted
from mdlprior.runtime.arithmetic import exp, log1p
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined
from mdlprior.runtime.vectors import Vector, where


@inlined
def sigmoid(f: Vector) -> tuple[Vector, Vector, Vector]:
    """ln(1 + e^f), then p = 1/(1 + e^−f) and 1 − p, each to full precision."""
    odds = exp(0.0 - abs(f))
    larger = 1.0 / (odds + 1.0)
    smaller = odds * larger
    softplus = where(f > 0.0, f, 0.0) + log1p(odds)
    return softplus, where(f > 0.0, larger, smaller), where(f > 0.0, smaller, larger)


class LogisticFormula(NamedTuple):
    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        softplus, p, q = sigmoid(f[0])
        nothing = y * 0.0
        return softplus - y * f[0], p * (1.0 - y) - q * y, p * q, nothing, nothing, nothing


class Logistic(Loss):
    name = "logistic"
    title = "Logistic regression"
    takes_classes = True
    is_discrete = True
    meaning = "Coefficients are log-odds."
    ends = (0.0, 1.0)
    formula = LogisticFormula()

    def prepare(self, table: Table) -> tuple[Loss, Table]:
        values = np.unique(table.response)
        classes = table.classes or [f"{value:.10g}" for value in values]
        if len(values) > 2:
            raise ValueError(
                f"The response {table.response_name!r} has {len(values):,} different values, "
                f"{quoted(classes, 4)}, but {self.name} loss takes two classes. "
                + (
                    "Merge some, or set one against the rest."
                    if table.classes
                    else "For counts of successes, use distortion=mp.Binomial(trials)."
                )
            )
        if len(values) < 2:
            raise ValueError(f"The response {table.response_name!r} is constant: {classes[0]!r}.")
        return self, replace(table, response=1.0 * (table.response == values[1]), classes=classes)

    def guess(self, response: Response) -> Guess:
        share, rest = response.mean(response.values), response.mean(1 - response.values)
        intercept = math.log(share / rest) - response.mean(response.offset)
        return Guess(intercept, 1 / math.sqrt(share * rest))

    def mean(self, f: Floats) -> Floats:
        odds = np.exp(np.minimum(f, 700))
        return odds / (1 + odds)

    def frozen(self, centres: Floats, sigma: Sigma) -> Any:
        from scipy import stats

        return stats.bernoulli(centres)

    def logpdf(self, y: Floats, centres: Floats, sigma: Sigma) -> Floats:
        values = special.xlogy(y, centres) + special.xlog1py(1 - y, -centres)
        return np.where((y < 0) | (y > 1), -np.inf, values)

    def logpdf_at(self, y: Floats, f: Floats, sigma: Sigma) -> Floats:
        return y * special.log_expit(f) + (1 - y) * special.log_expit(-f)

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        return lambda y, f: np.where(y < 1, (y >= 0) * (1 - self.mean(f)), 1)


@dataclass(frozen=True, eq=False)
class Binomial(Logistic):
    """Logistic regression for a response that counts successes.

    Parameters
    ----------
    trials
        The number of trials: one number, one for each row, or the name of their column.
    """

    trials: Any

    takes_classes = False

    def __post_init__(self) -> None:
        if self.trials is None:
            raise TypeError("Binomial needs trials: a number, an array, or a column's name.")

    def prepare(self, table: Table) -> tuple[Loss, Table]:
        assert table.trials is not None
        successes = whole_counts(table, "Binomial takes counts of successes: 0, 1, 2, …")
        refuse(table, successes > table.trials, "there cannot be more successes than trials")
        if not successes.any() or (successes == table.trials).all():
            raise ValueError(
                f"The response {table.response_name!r} is constant: every trial ends the same way."
            )
        return Logistic(), replace(table, response=successes / table.trials)
