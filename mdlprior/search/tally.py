"""Running sums over the models that an enumeration has seen, in constant memory."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.posterior import Moments
from mdlprior.runtime.arrays import Floats, stack
from mdlprior.search.result import Ensemble, Scored

WHOLE_ENSEMBLE = 2**13  # So many posteriors are still quick to mix, and give exact intervals.
LARGEST_RATE = 2**17  # It bounds the ensemble's size, and so memory, at a small sampling error.


def sample_rate(n_models: int) -> float:
    """A model joins the ensemble with chance rate·weight. A short list joins it whole."""
    return float(min(n_models, LARGEST_RATE)) if n_models > WHOLE_ENSEMBLE else 1e100


class PrioritySample(NamedTuple):
    scored: Scored
    priorities: Floats
    """ln(weight/u) for each model, where u is uniform on (0, 1)."""

    def above(self, priority: float) -> PrioritySample:
        kept = np.flatnonzero(self.priorities > priority)
        return PrioritySample(self.scored.take(kept), self.priorities[kept])


class PartialSums(NamedTuple):
    """What one chunk of the list adds up to."""

    log_total: float
    inclusion: Floats
    moments: Moments | None
    best: Scored
    sample: PrioritySample
    n_scored: int


class RunningSums:
    """The tallies so far, as one."""

    def __init__(self, n_models: int, top: int) -> None:
        self.top, self.rate = top, sample_rate(n_models)
        self.total: PartialSums | None = None
        self._samples: list[PrioritySample] = []

    @property
    def log_total(self) -> float:
        return -math.inf if self.total is None else self.total.log_total

    def add(self, tally: PartialSums) -> None:
        self.total = tally if self.total is None else self._merge(self.total, tally)
        self._samples.append(tally.sample)
        n_sampled = sum(len(part.priorities) for part in self._samples)
        if n_sampled > 2 * self.rate or len(self._samples) > 256:
            self._samples = [self._sample()]

    def ensemble(self) -> Ensemble:
        models, log_weights = self._sample().scored
        weights = np.maximum(np.exp(log_weights - self.log_total), 1 / self.rate)
        return Ensemble(models, weights / weights.sum())

    def _merge(self, first: PartialSums, second: PartialSums) -> PartialSums:
        log_total = float(np.logaddexp(first.log_total, second.log_total))
        rest, share = (math.exp(part.log_total - log_total) for part in (first, second))
        rest, share = rest / (rest + share), share / (rest + share)
        moments = None
        if first.moments and second.moments:
            moments = first.moments.blend(second.moments, share, rest)
        return first._replace(
            log_total=log_total,
            inclusion=rest * first.inclusion + share * second.inclusion,
            moments=moments,
            best=first.best.join(second.best).heaviest(self.top),
            n_scored=first.n_scored + second.n_scored,
        )

    def _sample(self) -> PrioritySample:
        parts = [part.above(self.log_total - math.log(self.rate)) for part in self._samples]
        models, log_weights = zip(*(part.scored for part in parts), strict=True)
        priorities = np.concatenate([part.priorities for part in parts])
        return PrioritySample(Scored(stack(models), np.concatenate(log_weights)), priorities)
