"""A sampler for any problem that can weigh a model. Many short chains walk in step.

A sweep tries to toggle terms, to swap members for other terms, and to toggle sets of terms. Each
walker has several of its next moves weighed at once, and those after one that it accepts are void.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mdlprior.fitting.problem import ModelScorer
from mdlprior.runtime import arrays
from mdlprior.runtime.arrays import PAD, Floats, Ints, Ragged, lookup, stack, tidy
from mdlprior.search.result import Request, Scored
from mdlprior.search.sampling.batches import r_hat
from mdlprior.search.sampling.chains import RECORDS, StoppingRule
from mdlprior.search.weight_cache import WeightCache

Moves = Callable[[Ints, Ints], tuple[Ints, Floats]]
"""From walkers and their places in a sweep, to the terms to toggle and ln of Hastings's ratio."""

_PER_CHAIN = 8  # Walkers. Their fits share a batch, which spreads Python's overhead.
_WARM_UP_SWEEPS, _LEAST_SWEEPS = 6, 16  # Of each walker. Fits are dear, and walkers are many.
_STRANGERS = 32  # So many unlikely terms are tried in a sweep.
_BOOST = 30.0  # Any other term is tried at this many times its odds, or always.
_LARGEST_SET = 8  # A move of more terms is hardly ever accepted.
_ROUND_WORK, _MOVE_WORK = 4e5, 1e3  # Python's nanoseconds for a batch of moves, and for each.


class Walkers:
    is_crowded = False

    def __init__(
        self, problem: ModelScorer, known: Scored, goal: StoppingRule, request: Request
    ) -> None:
        self.space, self.goal, self.rng = problem.space, goal, np.random.default_rng(request.seed)
        self.weigh = WeightCache(problem, request.top, request.workers)
        affordable = (goal.max_sweeps or 10**9) // goal.chains // _LEAST_SWEEPS
        count = goal.chains * int(np.clip(affordable, 1, _PER_CHAIN))
        chances = np.exp((known.log_weights - known.log_weights[0]) / 2)
        starts = self.rng.choice(len(chances), count - 1, p=chances / chances.sum())
        if request.starts is not None:
            starts = np.arange(1, count) % len(chances)
        self.state = self.weigh(known.models).take(np.append(0, starts))
        self.sets = self._sets(known.models)
        self.credits = np.zeros((count, self.space.n_terms))
        self.records: list[Scored] = []
        self.own_work = 0.0

        free = np.flatnonzero(self.space.free)
        gains = self._propose(np.zeros(len(free), dtype=int), free[:, None]).log_weights
        gains = np.minimum(gains - known.log_weights[0], 0)
        self.rates = np.zeros(self.space.n_terms)
        self.rates[free] = np.minimum(_STRANGERS / len(free) + _BOOST * np.exp(gains), 1)
        self.rates[known.models[0]] = 1
        self.rates *= self.space.free

    def _sets(self, known: Ints) -> Ints:
        """The ways in which good models differ from the best, and terms with their parents."""
        space = self.space
        children = np.flatnonzero(space.free & (space.parents.lengths > 0))
        families = np.column_stack([children, space.parents.take(children).padded()])
        families = np.where(lookup(space.free, families, False), families, PAD)
        sets = stack([_toggled(np.tile(known[0], (len(known), 1)), known), families])
        sizes = arrays.row_sizes(sets)
        return tidy(sets[(sizes > 1) & (sizes <= _LARGEST_SET)])

    def rounds(self) -> Iterator[None]:
        """Warm up, then sample until the goal or the budget is reached. Yields after each sweep."""
        for done in range(1, _WARM_UP_SWEEPS + 1):
            self._sweep()
            boosted = _BOOST * self.credits.mean(axis=0) / done
            self.rates = np.clip(boosted, self.rates, self.space.free)
            yield
            if self.work > self.goal.work / 4:
                break
        self.credits[:] = 0
        while not self.records or not self._is_done():
            self._sweep()
            self.records.append(Scored(self.state.models.copy(), self.state.log_weights.copy()))
            yield

    def _is_done(self) -> bool:
        most = self.goal.max_sweeps
        if self.n_sweeps + len(self.credits) > most if most else self.work > self.goal.work:
            return True
        return len(self.records) >= _LEAST_SWEEPS and self.estimates()[1].max() <= self.goal.error

    def _sweep(self) -> None:
        count, space = len(self.credits), self.space
        is_tried = self.rng.random(self.credits.shape) < self.rates
        is_tried |= arrays.indicators(self.state.models, space.n_terms) & space.free
        order = self.rng.permutation(space.n_terms)
        tried = Ragged.split(order[np.nonzero(is_tried[:, order])[1]], is_tried.sum(axis=1))
        self._run(partial(self._flips, tried), tried.lengths, is_credited=True)
        self._run(self._swaps, np.full(count, 4))
        if len(self.sets):
            self._run(self._set_moves, np.full(count, min(len(self.sets), 8)))

    def _flips(self, tried: Ragged, walkers: Ints, places: Ints) -> tuple[Ints, Floats]:
        terms = tried.items[tried.starts[walkers] + places, None]
        is_held = (self.state.models[walkers] == terms).any(axis=1)
        return terms, np.log(self.rates[terms[:, 0]]) * np.where(is_held, 1, -1)

    def _swaps(self, walkers: Ints, places: Ints) -> tuple[Ints, Floats]:
        models, rates = self.state.models[walkers], self.rates
        models = np.column_stack([models, np.full(len(models), PAD)])
        sizes = arrays.row_sizes(models)
        leaving = models[np.arange(len(models)), (self.rng.random(len(models)) * sizes).astype(int)]
        entering = self.rng.choice(len(rates), len(models), p=rates / rates.sum())
        is_swap = (lookup(rates, leaving) > 0) & (models != entering[:, None]).all(axis=1)
        ratios = np.where(is_swap, rates[leaving] / rates[entering], 1)
        toggles = np.where(is_swap, [leaving, entering], PAD).T
        return toggles, np.where(is_swap, np.log(ratios), -np.inf)

    def _set_moves(self, walkers: Ints, places: Ints) -> tuple[Ints, Floats]:
        picks = self.rng.integers(len(self.sets), size=len(walkers))
        return self.sets[picks], np.zeros(len(walkers))

    def _run(self, moves: Moves, lengths: Ints, is_credited: bool = False) -> None:
        """Take each walker through so many moves."""
        places, ahead = np.zeros(len(lengths), dtype=int), 4
        while (places < lengths).any():
            walkers, slots = np.nonzero(np.arange(ahead) < (lengths - places)[:, None])
            toggles, log_ratios = moves(walkers, places[walkers] + slots)
            proposed = self._propose(walkers, toggles)
            log_odds = proposed.log_weights - self.state.log_weights[walkers] + log_ratios
            is_accepted = -self.rng.exponential(size=len(walkers)) < log_odds
            last = np.full(len(lengths), ahead - 1)
            np.minimum.at(last, walkers[is_accepted], slots[is_accepted])
            is_reached = slots <= last[walkers]
            if is_credited:  # The chance that the term is in after a move by Barker's rule.
                is_held = (self.state.models[walkers] == toggles).any(axis=1)
                chances = np.exp(-np.logaddexp(0, np.where(is_held, log_odds, -log_odds)))
                self.credits[walkers[is_reached], toggles[is_reached, 0]] += chances[is_reached]
            taken = np.flatnonzero(is_accepted & is_reached)
            rows = np.arange(len(lengths))
            rows[walkers[taken]] = len(rows) + np.arange(len(taken))
            models, log_weights = self.state.join(proposed.take(taken)).take(rows)
            self.state, places = Scored(tidy(models), log_weights), places + last + 1
            ahead = int(np.clip(is_reached.sum() / (2 * len(taken) + 1), 2, 64))

    def _propose(self, walkers: Ints, toggles: Ints) -> Scored:
        models = _toggled(self.state.models[walkers], toggles)
        is_listed = self.space.contains(models)
        log_weights = np.full(len(models), -np.inf)
        log_weights[is_listed] = self.weigh(models[is_listed]).log_weights
        self.own_work += _ROUND_WORK + _MOVE_WORK * len(models)
        return Scored(models, log_weights)

    @property
    def work(self) -> float:
        return self.own_work + self.weigh.work

    @property
    def n_sweeps(self) -> int:
        return len(self.records) * len(self.credits)

    @property
    def r_hat(self) -> float:
        means = self.credits.reshape(self.goal.chains, -1, self.space.n_terms).mean(axis=1)
        return r_hat(means / len(self.records))

    @property
    def met(self) -> Scored:
        return self.weigh.kept

    def estimates(self) -> tuple[Floats, Floats]:
        """Each term's inclusion, and its standard error from the spread between the walkers."""
        means = self.credits / len(self.records)
        errors = np.hypot(means.std(axis=0, ddof=1) / np.sqrt(len(means)), 0.5 / self.n_sweeps)
        return means.mean(axis=0) + self.space.forced, errors * self.space.free

    def draws(self) -> list[tuple[Scored, Floats]]:
        """The models recorded by the even and the odd walkers, with equal shares."""
        records = self.records[:: -(-self.n_sweeps // (2 * RECORDS))]
        models = stack([record.models for record in records])
        log_weights = np.concatenate([record.log_weights for record in records])
        walkers = np.arange(len(models)) % len(self.credits)
        halves = (Scored(models, log_weights).take(walkers % 2 == half) for half in (0, 1))
        return [(half, np.ones(len(half.models))) for half in halves]


def _toggled(models: Ints, toggles: Ints) -> Ints:
    matches = models[:, :, None] == toggles[:, None, :]
    staying = np.where(matches.any(axis=2), PAD, models)
    return tidy(np.hstack([staying, np.where(matches.any(axis=1), PAD, toggles)]))
