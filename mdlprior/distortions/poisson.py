"""Minus the log probability of a Poisson count, with f as the log of its mean."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mdlprior.data.table import Table
from mdlprior.distortions.formula import Others, Vectors
from mdlprior.distortions.log_link import LARGEST_LOG, LogLink
from mdlprior.distortions.loss import Cdf, FittedValues, Guess, Loss, Response, Sigma, whole_counts
from mdlprior.runtime.arithmetic import exp
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.vectors import Vector, where

MOST_TOTAL = 1e12  # The loss is then about 1e13, and its rounding a few thousandths of a nat.
# Overdispersion earns a remark if it is both sure, in standard errors, and large enough to matter.
_CLEAR_SCORE, _CLEAR_RATIO = 3.0, 1.1


class PoissonFormula(NamedTuple):
    largest_f: float = LARGEST_LOG

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        log_mean = where(f[0] < self.largest_f, f[0], self.largest_f)
        mean, nothing = exp(log_mean), y * 0.0
        return mean - y * log_mean, mean - y, mean, nothing, nothing, nothing


class Counts(LogLink):
    """What the distortions for counts share."""

    is_discrete = True

    def prepare(self, table: Table) -> tuple[Loss, Table]:
        counts = whole_counts(
            table,
            f"{self.name} loss takes counts: 0, 1, 2, …. For a rate, pass the count, with the "
            "log of the exposure as offset",
        )
        if not counts.any():
            raise ValueError(f"The response {table.response_name!r} is constant: every count is 0.")
        if (counts if table.weights is None else counts * table.weights).sum() > MOST_TOTAL:
            raise ValueError(
                f"The counts in {table.response_name!r} add up to more than {MOST_TOTAL:.0e}, "
                "where rounding would blur the likelihood. Fit their logarithm instead."
            )
        return self, replace(table, response=counts)

    def constant(self, response: Response) -> float:
        counts, places = np.unique(response.values, return_inverse=True)
        log_factorials = np.array([math.lgamma(count + 1) for count in counts.tolist()])
        return float(response.weights @ log_factorials[places])

    def guess(self, response: Response) -> Guess:
        self.check_offset(response)
        mean, peak = response.mean(response.values), response.offset.max()
        exposure = response.mean(np.exp(response.offset - peak))
        return Guess(math.log(mean / exposure) - peak, 1 / math.sqrt(mean))


class Poisson(Counts):
    name = "poisson"
    title = "Poisson regression"
    formula = PoissonFormula()

    def frozen(self, centres: Floats, sigma: Sigma) -> Any:
        from scipy import stats

        return stats.poisson(centres)

    def logpdf(self, y: Floats, centres: Floats, sigma: Sigma) -> Floats:
        return special.xlogy(y, centres) - centres - special.gammaln(y + 1)

    def cdf(self, sigma: float | None, scatter: Floats | None) -> Cdf:
        return lambda y, f: (y >= 0) * special.pdtr(np.maximum(y, 0), self.mean(f))

    def remarks(self, fit: FittedValues) -> list[str]:
        """Dean and Lawless's score test for overdispersion, and Pearson's estimate of it."""
        counts, weights, _ = fit.response
        means = np.maximum(self.mean(fit.f), 1e-100)
        squares = (counts - means) ** 2
        score = weights @ (squares - counts) / math.sqrt(2 * weights @ means**2)
        ratio = weights @ (squares / means) / max(weights.sum() - fit.n_params, 1)
        if score < _CLEAR_SCORE or ratio < _CLEAR_RATIO:
            return []
        return [
            f"The counts are overdispersed: their variance is {ratio:.3g} times what the best "
            "Poisson model allows. So it takes in too many terms, and its intervals are too "
            "narrow. Use distortion='negative-binomial'."
        ]
