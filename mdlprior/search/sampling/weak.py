"""Picks out the weak terms, which hardly ever enter, and estimates their inclusion.

Among thousands of columns, most terms are weak. They get no place in the Gram matrix. Chains
propose them only now and then, and their inclusion is worked out from the recorded models.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.gaussian.neighbourhood import Screen
from mdlprior.fitting.problem import LeastSquaresProblem
from mdlprior.runtime.arrays import PAD, Floats, Ints, row_sizes, slices, tidy

_ALL_WORKING = 512  # With no more candidates than this, no term is weak.
_ALL_WORKING_IF_FULL = 8000  # Full models need swaps, and so a Gram matrix, here of 512 MB.
_STILL_WEAK = 0.05  # A likelier term would mix slowly by births, so the terms are sorted again.
_BIRTH_BOOST = 1.5  # Births are proposed a little more often than they happen.
# Records between checks of the error, and in all: each is a pass over the columns.
_PROBES, _MOST_PROBES = 16, 2400
_GOLDEN = (math.sqrt(5) - 1) / 2  # Its multiples, modulo 1, are the most evenly spread.


class WeakTerms(NamedTuple):
    terms: Ints
    hazards: Floats
    """How often to propose each, before the cost of a larger model is counted."""

    @classmethod
    def choose(cls, screen: Screen, probes: Ints, models: Ints, rivals: Ints) -> WeakTerms:
        """Judge the terms at `probes`. None of the chains' `models` or of `rivals` is weak."""
        space = screen.space
        loose = space.loose
        n_loose = np.count_nonzero(loose)
        loose[models[models != PAD]] = loose[rivals[rivals != PAD]] = False
        n_working = _working_count(models.shape[1])
        most = _ALL_WORKING_IF_FULL if are_full(screen.problem, models) else _ALL_WORKING
        if np.count_nonzero(loose) <= max(most, 2 * n_working):
            return cls(np.zeros(0, dtype=int), np.zeros(0))
        near = np.array([screen.chances(model, with_swaps=True) for model in probes])
        ranked = np.flatnonzero(loose)[np.argsort(-near.max(axis=(0, 1))[loose], kind="stable")]
        terms = np.sort(ranked[max(n_working - (n_loose - len(ranked)), n_working // 4) :])
        sizes, by_size = row_sizes(probes), np.append(space.size_costs, np.inf)
        growth = np.exp(np.minimum(by_size[sizes + 1] - by_size[sizes], 50))
        hazards = _BIRTH_BOOST * growth @ near[:, 0, terms] / len(probes)
        return cls(terms, hazards + hazards.mean() / 10 + 1e-12)

    def are_weak_at(self, screen: Screen, models: Ints) -> bool:
        if not len(self.terms):
            return True
        if are_full(screen.problem, models):
            return False
        return bool(self._chances(screen, models).mean(axis=0).max() < _STILL_WEAK)

    def inclusion(self, screen: Screen, records: Ints, goal: float) -> tuple[Floats, Floats]:
        """Mean chances given the other terms, and their errors, from enough of the records."""
        sums = np.zeros((2, len(self.terms)))
        # Each run of this order is spread evenly over the records.
        order = np.argsort(np.arange(1, len(records) + 1) * _GOLDEN % 1).argsort()[:_MOST_PROBES]
        for rows in slices(len(order), _PROBES):
            chances = self._chances(screen, tidy(records[order[rows]]))
            sums += chances.sum(axis=0), np.square(chances).sum(axis=0)
            means, squares = sums / rows.stop
            errors = np.sqrt(np.maximum(squares - means**2, 0) / (rows.stop - 1))
            if errors.max() <= goal:
                break
        return means, errors

    def _chances(self, screen: Screen, models: Ints) -> Floats:
        screen.prepare(screen.space.model_columns(np.unique(models)[None])[0])
        return np.array([screen.chances(model)[0, self.terms] for model in models])


def are_full(problem: LeastSquaresProblem, models: Ints) -> bool:
    """Whether so many of these models are as large as can be that weak terms could hardly enter."""
    has_most_terms = row_sizes(models) == problem.space.max_terms
    widths = row_sizes(problem.space.model_columns(models))
    return bool(np.mean(has_most_terms | (widths == problem.evidence.max_columns)) > 0.25)


def _working_count(model_size: int) -> int:
    """How many of the likeliest terms get working columns."""
    return max(128, 4 * model_size)
