"""Runs the chains until the inclusion probabilities are known well enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mdlprior.fitting.neighbourhood import Screen
from mdlprior.fitting.problem import Problem
from mdlprior.messages import SearchWarning, check_between, check_integer, warn
from mdlprior.runtime.arrays import PAD, Floats, Ints, indicators, slices, stack, tidy
from mdlprior.runtime.workers import Workers
from mdlprior.search.bounding import prove
from mdlprior.search.findings import Ensemble, Findings, Request, Scored, SearchReport
from mdlprior.search.greedy import climb
from mdlprior.search.sampling import normaliser
from mdlprior.search.sampling.batches import Batches
from mdlprior.search.sampling.working_set import Stretch, Task, WorkingSet

# Work is counted in the nanoseconds of a typical core. These are for all chains together.
_WARM_UP_WORK, _LEAST_WORK, _MOST_WORK = 1e7, 2e7, 3e10
_TASK_WORK = 1e8
_WARM_UP_SWEEPS, _LEAST_SWEEPS = 24, 96  # Of each chain.
_KNOWN_MODELS = 100
_RECORDS = 8192
_WEAK_RECORDS, _MOST_WEAK_RECORDS = 24, 2400
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Sampling:
    """Estimate weights and averages over the whole list, by Markov chain Monte Carlo.

    Parameters
    ----------
    error
        Sampling goes on until no inclusion probability has a larger standard error.
    chains
        The number of chains. It does not depend on `n_jobs`, so neither does the answer.
    max_sweeps
        The budget, in passes over the terms by all chains together. By default it is as many as
        a typical core makes in half a minute, by a count of the work.
    """

    error: float = 0.004
    chains: int = 8
    max_sweeps: int | None = None

    name: ClassVar[str] = "sample"

    def __post_init__(self) -> None:
        check_between("error", self.error, 0, 1)
        check_integer("chains", self.chains, 2)
        if self.max_sweeps is not None:
            check_integer("max_sweeps", self.max_sweeps, self.chains)

    def run(self, problem: Problem, request: Request) -> Findings:
        space, screen = problem.space, Screen(problem)
        known = climb(problem, _KNOWN_MODELS, 2, screen)[0]
        chains = _Chains(problem, screen, known, self, request)
        for _ in request.workers.track(chains.rounds(), None, "Sampling models"):
            pass
        inclusion, errors = chains.estimates()
        halves = chains.draws()
        draws = halves[0][0].join(halves[1][0])
        seen = known.join(draws).distinct(space)
        log_total = normaliser.log_total(problem, known, halves, inclusion, request.seed)
        best = seen.heaviest(request.top).models  # The chains' own arithmetic is a little rougher.
        best = Scored(tidy(best), problem.log_weights(best))
        proven, _, is_proven = prove(problem, best, request._replace(top=1), chains.proof_budget)
        best = proven.join(best).distinct(space).heaviest(request.top)

        sweeps, max_error = chains.batches.length * self.chains, float(errors.max(initial=0))
        converged = max_error <= 1.1 * self.error and not chains.is_crowded
        if not converged:
            self._warn(sweeps, max_error, chains.is_crowded)
        report = SearchReport(
            self.name,
            False,
            is_proven,
            space.n_models,
            len(seen.models),
            chains=self.chains,
            sweeps=sweeps,
            r_hat=chains.batches.r_hat,
            max_error=max_error,
            converged=converged,
        )
        shares = np.concatenate([weights for _, weights in halves])
        ensemble = Ensemble.of_draws(space, draws.models, shares).matching(inclusion)
        return Findings(
            problem,
            report,
            best._replace(models=tidy(best.models)),
            max(log_total, seen.log_total),
            np.append(inclusion, _input_inclusion(problem, ensemble, inclusion)),
            errors,
            ensemble,
        )

    def _warn(self, sweeps: int, max_error: float, is_crowded: bool) -> None:
        needed = int(float(f"{sweeps * max(1.5 * (max_error / self.error) ** 2, 2):.2g}"))
        warn(
            f"Sampling stopped after {sweeps:,} sweeps, with a standard error of {max_error:.2g} "
            f"in inclusion, where the goal was {self.error:g}. "
            + (
                "The models grew too large to sample: set a sparser prior or Linear(max_terms=...)."
                if is_crowded
                else f"For more, set search=mp.Sampling(max_sweeps={needed:_})."
            ),
            SearchWarning,
        )


class _Chains:
    def __init__(
        self, problem: Problem, screen: Screen, known: Scored, options: Sampling, request: Request
    ) -> None:
        n_columns, rho = problem.fit(known.models)
        most_columns = max(2 * int(n_columns.max()) + 8, 32)
        self.problem = problem.tabulated(
            max(rho.min() / 8, problem.reduction.least_rho), 10**7, most_columns
        )
        self.screen, self.options = screen.using(self.problem), options
        self.workers = Workers(request.workers.n_jobs, request.workers.executor, progress=False)
        self.rng = np.random.default_rng(request.seed)
        self.models = _spread_out(known, options.chains)
        self.working = WorkingSet(self.problem, self.screen, tidy(self.models[:1]), self.models)
        self.batches = Batches(options.chains, 0)
        self.records: list[tuple[list[Stretch], float]] = []
        self.sweep_work, self.is_crowded = 1.0, False

    def rounds(self) -> Iterator[None]:
        """Warm up, then sample until the goal or the budget is reached. Yields between rounds."""
        options, done = self.options, 0
        while done < self._sweeps_for(_WARM_UP_WORK, _WARM_UP_SWEEPS, 500):
            sweeps = min(2 * done + 4, self._sweeps_for(_TASK_WORK * options.chains, 1))
            self._advance(1, sweeps, 1)
            done += sweeps
            yield
        if not self.working.suits(self.screen, self.models):
            self.working = WorkingSet(self.problem, self.screen, self.models, self.models)
        batches = self.batches = Batches(options.chains, len(self.working.terms))
        least = self._sweeps_for(_LEAST_WORK, _LEAST_SWEEPS, 2 * _RECORDS // options.chains)
        most = (options.max_sweeps or 0) // options.chains or self._sweeps_for(_MOST_WORK, 16)
        wanted = min(least, most)
        while batches.length < wanted:
            sweeps = min(wanted - batches.length, self._sweeps_for(_TASK_WORK * options.chains, 1))
            n_batches = min(
                math.ceil(2 * batches.per_chain * sweeps / (batches.length + sweeps)), sweeps
            )
            n_records = min(
                math.ceil(_RECORDS / options.chains * sweeps / wanted),
                sweeps // n_batches * n_batches,
            )
            stretches = self._advance(n_batches, sweeps // n_batches, n_records)
            batches.add(np.stack([stretch.credits for stretch in stretches]), sweeps // n_batches)
            self.records.append((stretches, sweeps / n_records))
            self.is_crowded |= any(stretch.is_crowded for stretch in stretches)
            if wanted - batches.length < n_batches:
                excess = (batches.errors.max(initial=0) / options.error) ** 2
                growth = np.clip(1.05 * excess, 1.1, 6) if excess > 1 else 1
                wanted = min(int(growth * batches.length), most)
            yield

    @property
    def proof_budget(self) -> int:
        """The nodes to spend on proving the best model: a fraction of what the sampling cost."""
        return int(3e5 + self.sweep_work * self.batches.length * self.options.chains / 1000)

    def _sweeps_for(self, work: float, least: int, most: float = math.inf) -> int:
        """The sweeps of each chain that this much work buys."""
        return int(max(min(work / self.sweep_work / self.options.chains, most), least))

    def _advance(self, n_batches: int, sweeps: int, n_records: int) -> list[Stretch]:
        seeds = self.rng.integers(2**62, size=len(self.models)).tolist()
        tasks = [
            Task(*start, n_batches, sweeps, n_records)
            for start in zip(self.models, seeds, strict=True)
        ]
        stretches = list(self.workers.map(self.working.run, tasks, len(tasks), ""))
        self.models = tidy(stack([stretch.models[-1:] for stretch in stretches]))
        self.sweep_work = 1 + float(np.mean([stretch.work for stretch in stretches])) / (
            n_batches * sweeps
        )
        return stretches

    def draws(self) -> list[tuple[Scored, Floats]]:
        """The recorded models of the odd and the even chains, and the sweeps that each stands for."""
        halves = []
        for half in (0, 1):
            parts = [
                (one, sweeps) for stretches, sweeps in self.records for one in stretches[half::2]
            ]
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
        if len(working.weak):
            inclusion[working.weak], errors[working.weak] = self._weak_estimates()
        inclusion[space.forced], errors[space.forced] = 1, 0
        return inclusion, errors

    def _weak_estimates(self) -> tuple[Floats, Floats]:
        """Mean chances given the other terms, at more and more models from far apart in the chains."""
        models = stack(
            [each[c].models for c in range(len(self.models)) for each, _ in self.records]
        )
        weak, sums = self.working.weak, np.zeros((2, len(self.working.weak)))
        # Each run of this order is spread evenly over the records.
        order = np.argsort(np.arange(1, len(models) + 1) * _GOLDEN % 1).argsort()[
            :_MOST_WEAK_RECORDS
        ]
        for rows in slices(len(order), _WEAK_RECORDS):
            probes = tidy(models[order[rows]])
            self.screen.gram_rows(self.problem.space.model_columns(np.unique(probes)[None])[0])
            for model in probes:
                chances = self.screen.chances(model)[0, weak]
                sums += chances, chances**2
            means, squares = sums / rows.stop
            errors = np.sqrt(np.maximum(squares - means**2, 0) / (rows.stop - 1))
            if errors.max() <= self.options.error:
                break
        return means, errors


def _spread_out(known: Scored, count: int) -> Ints:
    """Starting models: the best, then each time the good one farthest from those chosen."""
    models = known.models[known.log_weights > known.log_weights[0] - 8]
    terms, places = np.unique(models, return_inverse=True)
    held = indicators(places.reshape(models.shape), len(terms))[:, terms != PAD]
    chosen, distances = [0], np.full(len(models), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, (held != held[chosen[-1]]).sum(axis=1))
        chosen.append(int(distances.argmax()))
    return models[chosen]


def _input_inclusion(problem: Problem, ensemble: Ensemble, inclusion: Floats) -> Floats:
    """That of the input's likeliest term, plus the share of the draws that use it without that."""
    space = problem.space
    counted = space.inclusion(*ensemble)
    order = np.argsort(inclusion[space.inputs.owners], kind="stable")
    likeliest = np.zeros(space.n_inputs, dtype=int)
    likeliest[space.inputs.items[order]] = space.inputs.owners[order]
    return np.minimum(inclusion[likeliest] + (counted[space.n_terms :] - counted[likeliest]), 1)
