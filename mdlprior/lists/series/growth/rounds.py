"""Rounds of screening and sampling, which grow one model until it stops improving.

Each round puts the most promising new terms beside the model's own, and a chain roams that small
pool under a least-squares stand-in with one g. It sees every term a little cheaper than it is, so
that terms which pay only together can gather. A branch of it then looks for the best model at the
true price.
"""

from collections import Counter

import numpy as np

from mdlprior.lists.series.dictionary import Dictionary, Term, as_terms, as_tuples
from mdlprior.lists.series.factors import Products
from mdlprior.lists.series.growth.screening import Screening
from mdlprior.lists.series.growth.working import Linearisation
from mdlprior.runtime.arrays import PAD, Ints, Ragged, stack
from mdlprior.search.sampling.weak import WeakTerms
from mdlprior.search.sampling.working_set import SegmentSpec, WorkingSet

MOST_TERMS = 160
_ADDITIONS, _VARIANTS, _REMEMBERED = 48, 2, 32
_SWEEPS, _RECORDS = 24, 8
_DISCOUNT = 2.3
_PATIENCE, _MOST_ROUNDS, _GAIN = 3, 40, 2.0
_MEMORY = 0.7


class Growth:
    def __init__(
        self, dictionary: Dictionary, linearisation: Linearisation, seed: np.random.SeedSequence
    ) -> None:
        self.dictionary, self.linearisation = dictionary, linearisation
        self.rng = np.random.default_rng(seed)
        self.n_rounds = self.n_idle = 0
        self.model: list[Term] = []
        self.best: list[Term] = []
        self.visits: Counter[Term] = Counter()
        """How often each term has been in the model, with more weight on later rounds."""

    def advance(self) -> None:
        has_improved = self._round(_MEMORY**-self.n_rounds) > _GAIN
        self.n_rounds, self.n_idle = self.n_rounds + 1, 0 if has_improved else self.n_idle + 1

    def finished(self) -> Growth:
        while not self.is_done:
            self.advance()
        return self

    @property
    def is_done(self) -> bool:
        return self.n_rounds == _MOST_ROUNDS or self.n_idle >= _PATIENCE + len(self.model) // 16

    def _round(self, recency: float) -> float:
        """Returns how much heavier the best model has become."""
        dictionary, members, table = self.dictionary, as_terms(self.model), self.linearisation.table
        working = self.linearisation.at(dictionary, members)
        screening = Screening(dictionary, working, members, self.rng)
        found = as_tuples(stack([screening.additions(_ADDITIONS), screening.variants(_VARIANTS)]))
        others = [
            *found,
            *(term for term, _ in self.visits.most_common(4 * _REMEMBERED + len(members))),
        ]
        terms = gathered(dictionary, [self.best, self.model], others, len(found) + _REMEMBERED)

        space, names = dictionary.space(terms), as_tuples(terms)
        gram = working.gram(Products(dictionary.factors, terms))[0]
        most = int(min(MOST_TERMS, table.n / 3, len(table.response) - 2, 2 * len(self.best) + 24))
        problem = gram.problem(space, np.zeros(1), np.array([screening.gain]), most)
        held = positions(names, [self.best, self.model])
        before, here = problem.log_weights(held)
        sampler = WorkingSet(problem, WeakTerms(np.zeros(0, dtype=int), np.zeros(0)), held.shape[1])
        start = held[1] if here > -np.inf else held[0] if before > -np.inf else held[0, :0]
        sweeps = _SWEEPS * int(np.clip(len(table.response) / 2000, 1, 16))
        discount = min(_DISCOUNT, float(np.median(space.term_costs)) / 3)
        seeds = self.rng.integers(2**62, size=2).tolist()
        keen = sampler.run(SegmentSpec(start, seeds[0], 1, sweeps, 1), discount)
        plain = sampler.run(SegmentSpec(keen.models[-1], seeds[1], 1, sweeps, _RECORDS))

        self.model = [names[t] for t in keen.models[-1].tolist() if t != PAD]
        credits = (recency * (keen.credits[0] + plain.credits[0])).tolist()
        self.visits.update(
            {names[t]: credit for t, credit in zip(sampler.terms, credits, strict=True)}
        )
        heights = plain.log_evidence - space.costs(plain.models)
        if not heights.max() > before:
            return 0.0
        self.best = [names[t] for t in plain.models[heights.argmax()].tolist() if t != PAD]
        return float(heights.max() - before)


def gathered(
    dictionary: Dictionary, models: list[list[Term]], others: list[Term], count: int
) -> Ints:
    """The models' terms, and up to so many more: the first of the others, with their ancestors."""
    pool = {term for model in models for term in model} | {*as_tuples(dictionary.linear[:1])}
    most = len(pool) + count
    for term in others:
        needed = {term, *dictionary.ancestors(term)} - pool
        if len(pool) + len(needed) <= most:
            pool |= needed
    return dictionary.arranged(as_terms(list(pool)))


def positions(pool: list[Term], models: list[list[Term]]) -> Ints:
    """The models as padded rows of a pool's terms."""
    places = {term: t for t, term in enumerate(pool)}
    return Ragged.of(sorted(places[term] for term in model) for model in models).padded()
