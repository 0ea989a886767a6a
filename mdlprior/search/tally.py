"""Running sums over the models that an enumeration has seen, in constant memory."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.posterior import Moments
from mdlprior.runtime.arrays import Floats
from mdlprior.search.findings import Ensemble, Scored

ENSEMBLE_SIZE = 8192


def sample_rate(n_models: int) -> float:
    """A model joins the ensemble with chance rate·weight, so a short list joins it whole."""
    return float(ENSEMBLE_SIZE) if n_models > ENSEMBLE_SIZE else 1e100


class Tally(NamedTuple):
    log_total: float
    inclusion: Floats
    moments: Moments
    best: Scored
    sample: Scored
    priorities: Floats
    """ln(weight/u) for each sampled model, where u is uniform on (0, 1)."""
    n_scored: int

    def merge(self, other: "Tally", top: int, rate: float) -> "Tally":
        log_total = float(np.logaddexp(self.log_total, other.log_total))
        rest, share = (math.exp(part.log_total - log_total) for part in (self, other))
        rest, share = rest / (rest + share), share / (rest + share)
        mine, theirs = (part.priorities > log_total - math.log(rate) for part in (self, other))
        return Tally(
            log_total,
            rest * self.inclusion + share * other.inclusion,
            self.moments.blend(other.moments, share, rest),
            self.best.join(other.best).heaviest(top),
            self.sample.take(mine).join(other.sample.take(theirs)),
            np.append(self.priorities[mine], other.priorities[theirs]),
            self.n_scored + other.n_scored,
        )

    def ensemble(self, rate: float) -> Ensemble:
        sample = self.sample.take(self.priorities > self.log_total - math.log(rate))
        weights = np.maximum(np.exp(sample.log_weights - self.log_total), 1 / rate)
        return Ensemble(sample.models, weights / weights.sum())
