"""Grows several models, each by itself, and pools their terms."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss
from mdlprior.lists.series.dictionary import Dictionary, as_tuples
from mdlprior.lists.series.growth.rounds import Growth, gathered, positions
from mdlprior.lists.series.growth.working import Linearisation
from mdlprior.lists.series.pool import Pool
from mdlprior.runtime.arrays import PAD, Flags, Ints, lookup, tidy
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Request

# Separate growths differ by about the error of a fit, so their number goes by terms per row.
_GROWTHS, _MOST_GROWTHS = 200, 8
_MANY_ROWS = 300_000
_POOL, _POOL_CELLS = 192, 1e8
_MOST_LINEAR = 64


class Grown(NamedTuple):
    pool: Pool
    models: Ints
    """The best and the last model of each growth, as rows of the pool's terms."""

    def keeping(self, kept: Flags) -> Grown:
        places = np.where(kept, np.cumsum(kept) - 1, PAD)
        pool = Pool(self.pool.dictionary, self.pool.terms[kept])
        return self if kept.all() else Grown(pool, tidy(lookup(places, self.models, PAD)))


def grow(
    dictionary: Dictionary, table: Table, loss: Loss, request: Request, is_greedy: bool
) -> Grown:
    if dictionary.whole is not None:
        return Grown(Pool(dictionary, dictionary.whole), np.empty((0, 0), dtype=int))
    linearisation, workers = Linearisation.of(table, loss), request.workers
    seeds = np.random.SeedSequence(request.seed).spawn(_MOST_GROWTHS)
    growths = [Growth(dictionary, linearisation, seed) for seed in seeds]
    count = 1 if is_greedy or len(table.response) > _MANY_ROWS else 2
    growths[:count] = _finished(growths[:count], workers)
    if not is_greedy:
        count = max(math.ceil(_GROWTHS * (len(growths[0].best) + 1) / table.n), count)
    growths = _finished(growths[:count], workers)

    models = [model for growth in growths for model in (growth.best, growth.model)]
    visits = sum((growth.visits for growth in growths), Counter())
    linear = as_tuples(dictionary.linear) if len(dictionary.linear) <= _MOST_LINEAR else []
    held = len({term for model in models for term in model})
    room = max(int(min(_POOL, _POOL_CELLS / len(table.response))) - held, held // 2)
    terms = gathered(
        dictionary, models, [*linear, *(term for term, _ in visits.most_common())], room
    )
    return Grown(Pool(dictionary, terms), positions(as_tuples(terms), models))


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
