"""Runs the chains until the inclusion probabilities are known well enough."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.gaussian.neighbourhood import Screen
from mdlprior.runtime.arrays import PAD, Floats, Ints, indicators, stack, tidy
from mdlprior.search.result import Request, Scored
from mdlprior.search.sampling.batches import Batches, r_hat
from mdlprior.search.sampling.weak import WeakTerms, are_full
from mdlprior.search.sampling.working_set import ChainSegment, SegmentSpec, WorkingSet

# The least that a run does, so that its errors can be trusted: some hundredths of a second, in
# nanoseconds for all chains together; and in each chain, several sweeps for each of its batches.
_WARM_UP_WORK, _LEAST_WORK = 1e7, 2e7
_WARM_UP_SWEEPS, _LEAST_SWEEPS = 24, 96
_SEGMENT_WORK = 1e8  # A chain runs a tenth of a second at a time, so that Ctrl-C is prompt.
RECORDS = 8192  # The models kept from all chains. Their noise in an average is about 1% of its sd.
TOLERANCE = 1.1  # A standard error is itself an estimate, so one this near its goal has met it.
_RIVALS = 32  # No term of so many of the best known models counts as weak.


class StoppingRule(NamedTuple):
    error: float
    chains: int
    max_sweeps: int | None
    work: float
    """The budget, where `max_sweeps` sets none."""


class Chains:
    def __init__(self, screen: Screen, known: Scored, goal: StoppingRule, request: Request) -> None:
        problem = screen.problem
        n_columns, rho = problem.fit(known.models)
        most_columns = max(2 * int(n_columns.max()) + 8, 32)
        least_rho = max(rho.min() / 8, problem.reduction.least_rho)
        self.problem = problem.tabulated(least_rho, 10**7, most_columns)
        self.screen, self.goal = screen.using(self.problem), goal
        self.workers = request.workers.silent()
        self.rng = np.random.default_rng(request.seed)
        self.models = _spread_out(known, goal.chains)
        if request.starts is not None:
            self.models = known.models[np.arange(goal.chains) % len(known.models)]
        self.met = known
        self.rivals = known.models[:_RIVALS]
        self._choose_working(tidy(self.models[:1]))
        self.batches = Batches(goal.chains, 0)
        self.records: list[tuple[list[ChainSegment], float]] = []
        self.sweep_work = 1.0

    def _choose_working(self, probes: Ints) -> None:
        self.weak = WeakTerms.choose(self.screen, probes, self.models, self.rivals)
        self.working = WorkingSet(self.problem, self.weak, self.models.shape[1])

    def rounds(self) -> Iterator[None]:
        """Warm up, then sample until the goal or the budget is reached. Yields between rounds."""
        yield from self._warm_up()
        if not self.weak.are_weak_at(self.screen, self.models):
            del self.working  # Free its Gram matrices first.
            self._choose_working(self.models)
        batches = self.batches = Batches(self.goal.chains, len(self.working.terms))
        least = self._sweeps_for(_LEAST_WORK, _LEAST_SWEEPS, 2 * RECORDS // self.goal.chains)
        wanted = min(least, self._most_sweeps)
        while batches.length < wanted:
            self._sample_towards(wanted)
            if wanted - batches.length < 2 * batches.per_chain:
                excess = (batches.errors.max(initial=0) / self.goal.error) ** 2
                growth = np.clip(1.05 * excess, 1.1, 6) if excess > 1 else 1
                wanted = max(math.ceil(growth * batches.length), least)
            wanted = min(wanted, self._most_sweeps)
            yield

    @property
    def is_crowded(self) -> bool:
        """Whether a limit on size keeps the weak terms out."""
        return len(self.weak.terms) > 0 and are_full(self.problem, self.models)

    def _warm_up(self) -> Iterator[None]:
        """Each round is as long as the work counted so far says is safe."""
        done, wanted = 0, 1
        while done < wanted:
            sweeps = min(4 * done + 1, wanted - done, self._segment_sweeps)
            self._advance(1, sweeps, 1)
            done += sweeps
            wanted = self._sweeps_for(_WARM_UP_WORK, _WARM_UP_SWEEPS, 500)
            wanted = min(wanted, self._sweeps_for(self.goal.work / 4, 1))
            yield

    def _sample_towards(self, wanted: int) -> None:
        """One round, with its share of the batches and of the recorded models."""
        batches = self.batches
        sweeps = min(wanted - batches.length, self._segment_sweeps)
        n_batches = math.ceil(2 * batches.per_chain * sweeps / (batches.length + sweeps))
        n_batches = min(n_batches, sweeps)
        each = sweeps // n_batches
        n_records = min(math.ceil(RECORDS / self.goal.chains * sweeps / wanted), each * n_batches)
        segments = self._advance(n_batches, each, n_records)
        batches.add(np.stack([segment.credits for segment in segments]), each)
        self.records.append((segments, each * n_batches / n_records))

    @property
    def _most_sweeps(self) -> int:
        given = (self.goal.max_sweeps or 0) // self.goal.chains
        return given or self._sweeps_for(self.goal.work, 2)

    @property
    def _segment_sweeps(self) -> int:
        return self._sweeps_for(_SEGMENT_WORK * self.goal.chains, 1)

    @property
    def n_sweeps(self) -> int:
        return self.batches.length * self.goal.chains

    @property
    def r_hat(self) -> float:
        return r_hat(self.batches.chain_means)

    @property
    def work(self) -> float:
        return self.sweep_work * self.n_sweeps

    def _sweeps_for(self, work: float, least: int, most: float = math.inf) -> int:
        """The sweeps of each chain that this much work buys."""
        return int(max(min(work / self.sweep_work / self.goal.chains, most), least))

    def _advance(self, n_batches: int, sweeps: int, n_records: int) -> list[ChainSegment]:
        seeds = self.rng.integers(2**62, size=len(self.models)).tolist()
        starts = zip(self.models, seeds, strict=True)
        specs = [SegmentSpec(model, seed, n_batches, sweeps, n_records) for model, seed in starts]
        segments = list(self.workers.map(self.working.run, specs, len(specs), ""))
        self.models = tidy(stack([segment.models[-1:] for segment in segments]))
        work = float(np.mean([segment.work for segment in segments]))
        self.sweep_work = 1 + work / (n_batches * sweeps)
        return segments

    def draws(self) -> list[tuple[Scored, Floats]]:
        """The models recorded by the even and the odd chains, and the sweeps each stands for."""
        halves = []
        for half in (0, 1):
            parts = [(one, sweeps) for each, sweeps in self.records for one in each[half::2]]
            models = stack([one.models for one, _ in parts])
            shares = np.concatenate([np.full(len(one.models), sweeps) for one, sweeps in parts])
            log_evidence = np.concatenate([one.log_evidence for one, _ in parts])
            halves.append((Scored(models, log_evidence - self.problem.space.costs(models)), shares))
        return halves

    def estimates(self) -> tuple[Floats, Floats]:
        """Each term's inclusion, and its standard error."""
        space, working = self.problem.space, self.working
        inclusion, errors = np.zeros((2, space.n_terms))
        inclusion[working.terms] = np.minimum(self.batches.chain_means.mean(axis=0), 1)
        errors[working.terms] = self.batches.errors
        if len(weak := self.weak.terms):
            records = [each[c].models for c in range(self.goal.chains) for each, _ in self.records]
            models = stack(records)
            inclusion[weak], spread = self.weak.inclusion(self.screen, models, self.goal.error)
            errors[weak] = np.hypot(spread, self.batches.least_error)
        inclusion[space.forced], errors[space.forced] = 1, 0
        return inclusion, errors


def _spread_out(known: Scored, count: int) -> Ints:
    """Starting models: the best, then each time the good one farthest from those chosen."""
    models = known.models[known.log_weights > known.log_weights[0] - 8]
    held = indicators(models, models.max(initial=0) + 1, np.unique(models[models != PAD]))
    chosen, distances = [0], np.full(len(models), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, (held != held[chosen[-1]]).sum(axis=1))
        chosen.append(int(distances.argmax()))
    return models[chosen]
