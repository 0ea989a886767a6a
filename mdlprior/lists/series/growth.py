"""Finds the terms worth weighing, in a dictionary too large to build.

Several models grow, each by itself, and then pool their terms. Each round of a growth puts the most
promising new terms beside the model's own, and a chain samples that small pool under a
least-squares stand-in with one g. It sees every term a little cheaper than it is, so that terms
which pay only together can gather. A branch of it then looks for the best model at the true price.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss
from mdlprior.lists.series.dictionary import Dictionary, Term, as_terms, as_tuples
from mdlprior.lists.series.factors import Products
from mdlprior.lists.series.pool import Pool
from mdlprior.lists.series.screening import Screening
from mdlprior.lists.series.working import WorkingResponse
from mdlprior.runtime.arrays import PAD, Ragged, stack
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Request
from mdlprior.search.sampling.weak import WeakTerms
from mdlprior.search.sampling.working_set import SegmentSpec, WorkingSet

MOST_TERMS = 160  # In one model. The time of a round rises steeply with their number.
# Separate growths differ by about the error of a fit, so their number goes by terms per row.
_GROWTHS, _MOST_GROWTHS = 200, 8
_MANY_ROWS = 300_000  # Past this, that error is too small to pay for a second growth.
_POOL, _POOL_CELLS = 192, 1e8  # A larger pool averages more models, but takes time and memory.
_MOST_LINEAR = 64  # More linear terms would crowd the curved ones out of the pool.
# A round tries so many new terms, variants of each factor, and earlier terms, in so many sweeps,
# and weighs so many models. More make each round surer and slower.
_ADDITIONS, _VARIANTS, _REMEMBERED, _SWEEPS, _RECORDS = 48, 2, 32, 24, 8
_DISCOUNT = 2.3  # In nats: ten times the odds. More would fill the model with noise.
# Screening is random, so a growth stops only after several rounds that gain under so many nats.
_PATIENCE, _MOST_ROUNDS, _GAIN = 3, 40, 2.0
_DECAY = 0.7  # What a round's visits count against the next's, which come from a better model.


def grow(
    dictionary: Dictionary, table: Table, loss: Loss, request: Request, is_greedy: bool
) -> Pool:
    if dictionary.whole is not None:
        return Pool(dictionary, dictionary.whole)
    x = np.ascontiguousarray(table.columns.values)  # One copy serves every round.
    table = replace(table, columns=replace(table.columns, values=x))
    seeds = np.random.SeedSequence(request.seed).spawn(_MOST_GROWTHS)
    growths = [Growth(dictionary, table, loss, seed) for seed in seeds]
    count = 1 if is_greedy or len(table.response) > _MANY_ROWS else 2
    growths[:count] = _finished(growths[:count], request.workers)
    if not is_greedy:
        count = max(math.ceil(_GROWTHS * (len(growths[0].best) + 1) / table.n), count)
    growths = _finished(growths[:count], request.workers)

    models = [model for growth in growths for model in (growth.best, growth.model)]
    visits = sum((growth.visits for growth in growths), Counter())
    linear = as_tuples(dictionary.linear) if len(dictionary.linear) <= _MOST_LINEAR else []
    others = [*linear, *(term for term, _ in visits.most_common())]
    held = len({term for model in models for term in model})
    room = max(int(min(_POOL, _POOL_CELLS / len(table.response))) - held, held // 2)
    return _pooled(dictionary, models, others, room)


def _finished(growths: list[Growth], workers: Workers) -> list[Growth]:
    """Here a round at a time, so that Ctrl-C never waits for more; on an executor, all at once."""
    if workers.executor is not None:
        return list(workers.map(Growth.finished, growths, len(growths), "Growing terms"))

    def rounds() -> Iterator[None]:
        while active := [growth for growth in growths if not growth.is_done]:
            yield from workers.silent().map(Growth.advance, active, len(active), "")

    for _ in workers.track(rounds(), None, "Growing terms"):
        pass
    return growths


class Growth:
    """One model, which grows until it stops improving."""

    def __init__(
        self, dictionary: Dictionary, table: Table, loss: Loss, seed: np.random.SeedSequence
    ) -> None:
        self.dictionary, self.table, self.loss = dictionary, table, loss
        self.rng = np.random.default_rng(seed)
        self.n_rounds = self.n_idle = 0
        self.model: list[Term] = []
        self.best: list[Term] = []
        self.visits: Counter[Term] = Counter()
        """How often each term has been in the model, with more weight on later rounds."""

    def advance(self) -> None:
        self.n_idle = 0 if self._round() > _GAIN else self.n_idle + 1
        self.n_rounds += 1

    def finished(self) -> Growth:
        while not self.is_done:
            self.advance()
        return self

    @property
    def is_done(self) -> bool:
        return self.n_rounds == _MOST_ROUNDS or self.n_idle >= _PATIENCE + len(self.model) // 16

    def _round(self) -> float:
        """Returns how much heavier the best model has become."""
        dictionary, members, table = self.dictionary, as_terms(self.model), self.table
        working = WorkingResponse.at(Pool(dictionary, members), table, self.loss)
        screening = Screening(dictionary, working, members, self.rng)
        found = as_tuples(stack([screening.additions(_ADDITIONS), screening.variants(_VARIANTS)]))
        visited = [term for term, _ in self.visits.most_common(4 * _REMEMBERED + len(members))]
        room = len(found) + _REMEMBERED
        pool = _pooled(dictionary, [self.best, self.model], found + visited, room)

        space, terms, held = dictionary.space(pool.terms), as_tuples(pool.terms), pool.models
        gram = working.gram(Products(dictionary.factors, pool.terms))[0]
        most = int(min(MOST_TERMS, table.n / 3, len(table.response) - 2, 2 * len(self.best) + 24))
        problem = gram.problem(space, np.zeros(1), np.array([screening.g]), most)
        before, here = problem.log_weights(held)
        sampler = WorkingSet(problem, WeakTerms(np.zeros(0, dtype=int), np.zeros(0)), held.shape[1])
        start = held[1] if here > -np.inf else held[0] if before > -np.inf else held[0, :0]
        sweeps = _SWEEPS * int(np.clip(len(table.response) / 2000, 1, 16))
        discount = min(_DISCOUNT, float(np.median(space.term_costs)) / 3)
        seeds = self.rng.integers(2**62, size=2).tolist()
        discounted = sampler.run(SegmentSpec(start, seeds[0], 1, sweeps, 1), discount)
        plain = sampler.run(SegmentSpec(discounted.models[-1], seeds[1], 1, sweeps, _RECORDS))

        self.model = [terms[t] for t in discounted.models[-1].tolist() if t != PAD]
        credits = _DECAY**-self.n_rounds * (discounted.credits[0] + plain.credits[0])
        for t, credit in zip(sampler.terms, credits.tolist(), strict=True):
            self.visits[terms[t]] += credit
        log_weights = plain.log_evidence - space.costs(plain.models)
        if not log_weights.max() > before:
            return 0.0
        self.best = [terms[t] for t in plain.models[log_weights.argmax()].tolist() if t != PAD]
        return float(log_weights.max() - before)


def _pooled(
    dictionary: Dictionary, models: list[list[Term]], others: list[Term], count: int
) -> Pool:
    """The models' terms, and up to so many more: the first of the others, with their ancestors."""
    chosen = {term for model in models for term in model} | {*as_tuples(dictionary.linear[:1])}
    most = len(chosen) + count
    for term in others:
        needed = {term, *dictionary.ancestors(term)} - chosen
        if len(chosen) + len(needed) <= most:
            chosen |= needed
    terms = dictionary.arranged(as_terms(list(chosen)))
    places = {term: t for t, term in enumerate(as_tuples(terms))}
    rows = Ragged.of(sorted(places[term] for term in model) for model in models)
    return Pool(dictionary, terms, rows.padded())
