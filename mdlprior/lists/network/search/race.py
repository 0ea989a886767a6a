"""Runs restarts side by side, on more and more of the rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mdlprior.lists.network.fitting.pool import NetPool
from mdlprior.lists.network.fitting.task import TrainingSet
from mdlprior.lists.network.fitting.training import Trained, train
from mdlprior.lists.network.net import Net
from mdlprior.lists.network.search import starts
from mdlprior.lists.network.search.restart import Restart
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import Request

MOST_UNITS = 64
_MORE_WAVES, _FINALISTS = 2, 2
_AGREEMENT = 25.0  # Unless two restarts end within so many nats of the best, more are started.
_ROWS_FOR_DEPTH, _FEW_ROWS = 150, 500
_HOPELESS = 60.0
_FIRST_ROWS, _GROWTH = 5000, 5
_KEPT, _KEPT_CELLS = 40, 10**6


def grow_networks(
    task: TrainingSet,
    max_units: int | None,
    layers: int,
    is_polynomial: bool,
    request: Request,
    is_greedy: bool,
) -> NetPool:
    rng = np.random.default_rng(request.seed)
    plain, inputs = task.canonical()
    order, sizes = rng.permutation(plain.n_rows), [plain.n_rows]
    while sizes[0] > 2 * _FIRST_ROWS:
        sizes.insert(0, max(sizes[0] // _GROWTH, _FIRST_ROWS))
    stage = plain.take(order[: sizes[0]])
    restarts: list[Restart] = []
    start = Trained.start(stage, is_polynomial)
    most = max_units or MOST_UNITS
    has_room = layers > 1 and starts.fits(start.net, most) and stage.n_rows >= _ROWS_FOR_DEPTH

    def race(wave: list[tuple[Net, int]], rival: float = math.inf) -> None:
        """Each start comes with the most layers that it may have."""
        for net, depth in wave:
            restarts.append(
                Restart(rng.spawn(1)[0], most, depth, replace(start, net=net), rival=rival)
            )
        _race(restarts, stage, request.workers)

    race(
        [(start.net, 1), (start.net, layers)]
        * (1 if is_greedy else 2 if stage.n_rows > _FEW_ROWS else 4)
    )
    if has_room:
        race(
            [(starts.bowl(start.net, stage), layers)], max(restarts, key=_height).current.fair_loss
        )
    for _ in range(_MORE_WAVES * (not is_greedy)):
        second, first = sorted(restarts, key=_height)[-2:]
        if second.height >= first.height - max(_AGREEMENT, first.size / 2):
            break
        nets = [starts.scattered(start.net, most, rng) if has_room else start.net for _ in range(2)]
        race([(net, layers) for net in [start.net, start.net, *nets]])
    n_fits = sum(each.n_fits for each in restarts)
    for size in sizes[1:]:
        restarts = [each.afresh() for each in sorted(restarts, key=_height)[-_FINALISTS:]]
        _race(restarts, plain.take(order[:size]), request.workers)
        n_fits += sum(each.n_fits for each in restarts)
    networks, ends, heights = _pooled(restarts, task.n_rows)
    shift = task.guess.log_sigma - plain.guess.log_sigma
    networks = [
        train(
            task, each.net.rewired(inputs), replace(each, log_sigma=each.log_sigma + shift), 1, 0.0
        )
        for each in networks
    ]
    return NetPool(task, networks, ends, heights, n_fits)


def _height(restart: Restart) -> float:
    return restart.height


def _race(restarts: list[Restart], task: TrainingSet, workers: Workers) -> None:
    """A round at a time. One that is far behind the leader, and already larger, gives up."""

    def rounds() -> Iterator[None]:
        quiet = workers.silent()
        while active := [i for i, each in enumerate(restarts) if not each.is_done]:
            advanced = quiet.map(
                partial(Restart.advance, task=task), [restarts[i] for i in active], len(active), ""
            )
            for i, restart in zip(active, advanced, strict=True):
                restarts[i] = restart
                yield
            leader = max(restarts, key=_height)
            for each in restarts:
                each.has_given_up |= (
                    each.height < leader.height - _HOPELESS and each.size > 1.3 * leader.size + 10
                )

    for _ in workers.track(rounds(), None, "Growing networks"):
        pass


def _pooled(restarts: list[Restart], n_rows: int) -> tuple[list[Trained], list[int], list[float]]:
    """Each restart's best, the best of each number of units, and then the heaviest of the rest."""
    met = sorted(
        (each for restart in restarts for each in restart.met.values()),
        key=lambda each: -each.log_mass,
    )
    bests = sorted((each.best for each in restarts if each.best), key=lambda each: -each.log_mass)
    by_units = {each.net.n_units: each for each in reversed(met)}
    room = int(np.clip(_KEPT_CELLS / n_rows, 8, _KEPT))
    smaller = [by_units[count] for count in sorted(by_units) if count <= met[0].net.n_units]
    chosen = [*bests, *smaller[:: len(smaller) // (room // 3) + 1], *met[:room]]
    distinct: dict[tuple, Trained] = {}
    for each in sorted(chosen, key=lambda each: -each.log_mass):
        distinct.setdefault(each.net.key, each)
    keys = list(distinct)
    ends = [keys.index(each.net.key) for each in bests]
    return list(distinct.values()), ends, [each.log_mass for each in bests]
