"""Rounds of screening and sampling, which grow a few models until they stop improving.

Each round puts the best new terms for one chain's model beside those that the chains hold. The
chains then roam that small pool, under a least-squares stand-in with one g.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Loss, Response
from mdlprior.distortions.residual import ResidualLoss
from mdlprior.fitting.newton.setting import Setting
from mdlprior.fitting.reduction import independent, reduce_table
from mdlprior.models.series.dictionary import Dictionary, as_terms, as_tuples
from mdlprior.models.series.factors import Products
from mdlprior.models.series.pool import Pool
from mdlprior.runtime.arrays import PAD, Flags, Ints, Ragged, lookup, stack, tidy
from mdlprior.search.findings import Request
from mdlprior.search.growth.screening import Screening
from mdlprior.search.growth.working import Working
from mdlprior.search.sampling.weak import Weak
from mdlprior.search.sampling.working_set import Task, WorkingSet

Term = tuple[int, ...]

MOST_TERMS = 160
_CHAINS = 4
_SWEEPS, _RECORDS = 24, 8
_ADDITIONS, _VARIANTS = 48, 2
_PATIENCE, _MOST_ROUNDS, _GAIN = 3, 40, 2.0
_POOL = 192
_MOST_LINEAR = 64
_MEMORY = 0.7


class Grown(NamedTuple):
    pool: Pool
    models: Ints
    """The best model met, then where the chains stand, as rows of the pool's terms."""

    def keeping(self, kept: Flags) -> "Grown":
        places = np.where(kept, np.cumsum(kept) - 1, PAD)
        pool = Pool(self.pool.dictionary, self.pool.terms[kept])
        return self if kept.all() else Grown(pool, tidy(lookup(places, self.models, PAD)))


def grow(dictionary: Dictionary, table: Table, loss: Loss, request: Request) -> Grown:
    if dictionary.whole is not None:
        return Grown(Pool(dictionary, dictionary.whole), np.empty((0, 0), dtype=int))
    growth = _Growth(dictionary, table, loss, request)
    for _ in request.workers.track(growth.rounds(), None, "Growing terms"):
        pass
    return growth.result()


class _Growth:
    def __init__(self, dictionary: Dictionary, table: Table, loss: Loss, request: Request) -> None:
        self.dictionary, self.table, self.loss = dictionary, table, loss
        self.workers, self.rng = request.workers.local(), np.random.default_rng(request.seed)
        self.x, self.response = np.array(table.columns.values), Response.of(table)
        self.chains: list[list[Term]] = [[] for _ in range(_CHAINS)]
        self.best: list[Term] = []
        self.visits: Counter[Term] = Counter()
        self.most_terms = int(min(MOST_TERMS, table.n / 3, len(table.response) - 2))

    def rounds(self) -> Iterator[None]:
        idle = 0
        for turn in range(_MOST_ROUNDS):
            idle = 0 if self._round(self.chains[turn % _CHAINS]) > _GAIN else idle + 1
            if idle >= _PATIENCE + len(self.best) // 24:
                return
            yield

    def _round(self, model: list[Term]) -> float:
        """Returns how much heavier the best model has become."""
        dictionary, members = self.dictionary, as_terms(model)
        working = self._working(members)
        screening = Screening(dictionary, working, members, self.rng)
        found = as_tuples(stack([screening.additions(_ADDITIONS), screening.variants(_VARIANTS)]))
        terms = self._pool(found, len(found) + 32)
        space, names = dictionary.space(terms), as_tuples(terms)
        gram = working.gram(Products(dictionary.factors, terms))[0]
        problem = gram.problem(space, np.zeros(1), np.array([screening.gain]), self.most_terms)
        held = _rows(names, [self.best, *self.chains])
        height = before = problem.log_weights(held[:1])[0]
        sampler = WorkingSet(problem, Weak(np.zeros(0, dtype=int), np.zeros(0)), held.shape[1])
        is_fit = problem.can_fit(held[1:])
        for term in self.visits:
            self.visits[term] *= _MEMORY  # type: ignore[assignment]
        for c, seed in enumerate(self.rng.integers(2**62, size=_CHAINS).tolist()):
            start = held[c + 1] if is_fit[c] else held[c + 1, :0]
            stretch = sampler.run(Task(start, seed, 1, _SWEEPS, _RECORDS))
            heights = stretch.log_evidence - space.costs(stretch.models)
            drawn = [[names[t] for t in row if t != PAD] for row in stretch.models.tolist()]
            self.chains[c] = drawn[-1]
            if heights.max() > height:
                height, self.best = heights.max(), drawn[heights.argmax()]
            self.visits.update(
                dict(
                    zip((names[t] for t in sampler.terms), stretch.credits[0].tolist(), strict=True)
                )
            )
        return float(height - before)

    def _pool(self, found: list[Term], count: int) -> Ints:
        """The terms held, and so many more: those found, then those most often visited."""
        held = dict.fromkeys(term for model in (self.best, *self.chains) for term in model)
        others = dict.fromkeys([*found, *(term for term, _ in self.visits.most_common())])
        pool = set(held)
        for term in others:
            needed = {term, *self.dictionary.ancestors(term)} - pool
            if len(pool) + len(needed) <= len(held) + count:
                pool |= needed
        return self.dictionary.arranged(as_terms([*pool, *as_tuples(self.dictionary.linear[:1])]))

    def _working(self, members: Ints) -> Working:
        values, counts, offset = self.response
        if isinstance(self.loss, Gaussian):
            return Working(
                self.x, counts, (values - offset) / np.ptp(values - offset), counts, False
            )
        table = Pool(self.dictionary, members).table(self.table)
        reduction = reduce_table(table, self.workers)
        kept = reduction.norms > 0
        reduction = reduction.keeping(kept)
        setting = Setting.of(
            table, kept, reduction, self.loss, np.flatnonzero(independent(reduction.columns))
        )
        columns, params = setting.reference
        slopes, bends = setting.objective(setting.loss.formula).derivatives(columns, params)
        typical = max(self.response.mean(np.abs(bends)), 1e-100)
        if isinstance(self.loss, ResidualLoss) or not self.loss.has_one_minimum:
            bends = np.full(len(bends), typical)  # Row by row, they are erratic.
        bends = np.maximum(bends, 1e-3 * typical)
        f = setting.rows.predictors(columns[None], params[None, None])[0, 0] - offset
        return Working(self.x, counts, f - slopes / bends, counts * bends / setting.flat.lam, True)

    def result(self) -> Grown:
        linear = (
            as_tuples(self.dictionary.linear) if len(self.dictionary.linear) <= _MOST_LINEAR else []
        )
        held = len({term for model in self.chains for term in model})
        terms = self._pool(linear, max(_POOL - held, held // 2))
        return Grown(
            Pool(self.dictionary, terms), _rows(as_tuples(terms), [self.best, *self.chains])
        )


def _rows(pool: list[Term], models: list[list[Term]]) -> Ints:
    places = {term: t for t, term in enumerate(pool)}
    return Ragged.of(sorted(places[term] for term in model) for model in models).padded()
