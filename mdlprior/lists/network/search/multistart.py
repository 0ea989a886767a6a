"""Runs restarts side by side, on more and more of the rows, and pools the networks they meet."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from mdlprior.lists.network.net import Net
from mdlprior.lists.network.search import starts
from mdlprior.lists.network.search.restart import Restart
from mdlprior.lists.network.training import NetFit, train
from mdlprior.lists.network.training_set import TrainingSet
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Request

# Unless two restarts end within so many nats, a better mode is likely, and more batches are run.
_AGREEMENT, _MORE_BATCHES = 25.0, 2
_FEW_ROWS = 500  # On so few, restarts are cheap and differ most, so there are twice as many.
_ROWS_FOR_DEPTH = 150  # Fewer cannot pin the weights of a whole two-layer start.
_HOPELESS = 60.0  # A restart so many nats behind is not worth the time that it needs to catch up.
# Only the best few restarts go on to so many times more rows, so most of the search is on a sample.
_FIRST_ROWS, _GROWTH, _FINALISTS = 5000, 5, 2
_KEPT, _KEPT_CELLS = 40, 10**6  # Each network in the pool is trained again on all the rows.
_log_mass = attrgetter("log_mass")


class NetworkPool(NamedTuple):
    data: TrainingSet
    fits: list[NetFit]
    """One for each architecture, heaviest first."""
    restart_bests: list[int]
    """The architecture that each restart ended at."""
    restart_log_masses: list[float]
    n_fits: int


def grow_networks(
    data: TrainingSet, most: int, layers: int, is_cubic: bool, request: Request, is_greedy: bool
) -> NetworkPool:
    """Of at most so many units and layers."""
    rng = np.random.default_rng(request.seed)
    canonical, inputs = data.canonical()
    order, sizes = rng.permutation(canonical.n_rows), [canonical.n_rows]
    while sizes[0] > 2 * _FIRST_ROWS:
        sizes.insert(0, max(sizes[0] // _GROWTH, _FIRST_ROWS))
    sample = canonical.take(order[: sizes[0]])
    restarts: list[Restart] = []
    start = NetFit.start(sample, is_cubic)
    empty = start.net
    has_room = layers > 1 and starts.has_room(empty, most) and sample.n_rows >= _ROWS_FOR_DEPTH

    def run(batch: list[tuple[Net, int]], loss_to_beat: float = math.inf) -> None:
        """Each start comes with the most layers that it may have."""
        for net, depth in batch:
            fit = replace(start, net=net)
            restarts.append(Restart(rng.spawn(1)[0], most, depth, fit, loss_to_beat))
        _finish(restarts, sample, request.workers)

    run([(empty, 1), (empty, layers)] * (1 if is_greedy else 2 if sample.n_rows > _FEW_ROWS else 4))
    if has_room:
        leader = max(restarts, key=_log_mass)
        run([(starts.radial(empty, sample), layers)], leader.current.corrected_loss)
    for _ in range(_MORE_BATCHES * (not is_greedy)):
        second, first = sorted(restarts, key=_log_mass)[-2:]
        if second.log_mass >= first.log_mass - max(_AGREEMENT, first.size / 2):
            break
        nets = [starts.dense(empty, most, rng) if has_room else empty for _ in range(2)]
        run([(net, layers) for net in [empty, empty, *nets]])
    n_fits = sum(each.n_fits for each in restarts)
    for size in sizes[1:]:
        restarts = [each.afresh() for each in sorted(restarts, key=_log_mass)[-_FINALISTS:]]
        _finish(restarts, canonical.take(order[:size]), request.workers)
        n_fits += sum(each.n_fits for each in restarts)

    bests = _heaviest_first(each.best for each in restarts if each.best)
    pooled, fits = _pooled(restarts, bests, data.n_rows), []
    shift = data.guess.log_sigma - canonical.guess.log_sigma
    for fit in pooled.values():
        last = replace(fit, log_sigma=fit.log_sigma + shift)
        fits.append(train(data, fit.net.rewired(inputs), last, 1, 0.0))
    places = [list(pooled).index(each.net.key) for each in bests]
    return NetworkPool(data, fits, places, [each.log_mass for each in bests], n_fits)


def _finish(restarts: list[Restart], data: TrainingSet, workers: Workers) -> None:
    """A round at a time. One that is far behind the leader, and already larger, gives up."""
    advance = partial(Restart.advance, data=data)

    def rounds() -> Iterator[None]:
        while active := [i for i, each in enumerate(restarts) if not each.is_done]:
            advanced = workers.silent().map(advance, [restarts[i] for i in active], len(active), "")
            for i, restart in zip(active, advanced, strict=True):
                restarts[i] = restart
                yield
            leader = max(restarts, key=_log_mass)
            for each in restarts:
                is_behind = each.log_mass < leader.log_mass - _HOPELESS
                each.has_given_up |= is_behind and each.size > 1.3 * leader.size + 10

    for _ in workers.track(rounds(), None, "Growing networks"):
        pass


def _heaviest_first(fits: Iterable[NetFit]) -> list[NetFit]:
    return sorted(fits, key=_log_mass, reverse=True)


def _pooled(restarts: list[Restart], bests: list[NetFit], n_rows: int) -> dict[tuple, NetFit]:
    """Each restart's best, the best of each number of units, and then the heaviest of the rest."""
    met = _heaviest_first(each for restart in restarts for each in restart.best_by_size.values())
    by_units = {each.net.n_units: each for each in reversed(met)}
    room = int(np.clip(_KEPT_CELLS / n_rows, 8, _KEPT))
    smaller = [by_units[count] for count in sorted(by_units) if count <= met[0].net.n_units]
    chosen = [*bests, *smaller[:: len(smaller) // (room // 3) + 1], *met[:room]]
    distinct: dict[tuple, NetFit] = {}
    for each in _heaviest_first(chosen):
        distinct.setdefault(each.net.key, each)
    return distinct
