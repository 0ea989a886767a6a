"""Enumerates any list by naming its models in batches and fitting each one."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from mdlprior.codes.subsets import log_binomials
from mdlprior.fitting.problem import ModelScorer
from mdlprior.runtime.arrays import PAD, Ints, row_sizes, slices, stack, tidy
from mdlprior.search.greedy import climb
from mdlprior.search.pruning import Pruner
from mdlprior.search.result import Request, Scored
from mdlprior.search.tally import PartialSums, PrioritySample, sample_rate
from mdlprior.search.weight_cache import WeightCache

_WEIGHTLESS = 1e-40  # So small a share cannot move a moment, so its posterior is not computed.
_PRUNED_WORK = 2e8  # A longer listing repays a greedy search that says what is negligible.
_SEPARATED_WORK = 5e9  # A listing of so many nanoseconds repays even loose bounds.
_SKIPPED_SHARE = 1e-12  # Of the total, for all skipped models: far below the error of a fit.
_UNBOUNDED_TERMS = 3  # A bound costs a fit, so it hardly pays over the last 2³ models.


def work(problem: ModelScorer) -> float:
    """The cost of listing, in the nanoseconds of a typical core."""
    space, width = problem.space, problem.column_range.stop
    if squares := problem.least_squares:
        fit = 600 + 60 * width + 0.5 * width * len(squares.reduction.response)
        return min(space.n_models, 10**100) * (fit + 12_000 * width * problem.sums_grid)
    if space.listed is not None:
        return sum(map(problem.work, row_sizes(space.model_columns(space.listed))))
    if space.n_models > 10**15:
        return math.inf
    counts = log_binomials(int(space.free.sum()))[: space.max_terms - space.smallest.shape[1] + 1]
    widths = problem.column_range.start + space.mean_width * np.arange(len(counts))
    shares = np.exp(counts - np.logaddexp.reduce(counts))
    return space.n_models * float(shares @ [problem.work(width) for width in widths])


def tallies(problem: ModelScorer, request: Request) -> Iterator[PartialSums | None]:
    size = problem.batch_size(problem.column_range.stop)
    batches = enumerate(_batches(problem, request.top, size))
    work, count = partial(_tally, problem, request.top), math.ceil(problem.space.n_models / size)
    return request.workers.map(work, batches, count, "Weighing models")


def _batches(problem: ModelScorer, top: int, size: int) -> Iterator[Ints]:
    """Every model, but for those that bounds show to have no weight."""
    space = problem.space
    is_whole = space.listed is None and space.max_terms == (space.free | space.forced).sum()
    if not (is_whole and _repays_pruning(problem)):
        yield from space.batches(size)
        return
    known = climb(problem, top, patience=1)[0]
    cut = known.log_total + math.log(_SKIPPED_SHARE / space.n_models)
    rivals = WeightCache(problem, top)
    for count in (1, 4, top):  # The `top` best must all be listed, however light.
        if len(known.models) < min(top, space.n_models):
            rivals(stack([known.models, *(space.flips(m[m != PAD]) for m in known.models[:count])]))
            known = rivals.kept
    cut = min(cut, known.cut(top) - 1)
    for batch in Pruner(problem).survivors(lambda: cut, _UNBOUNDED_TERMS):
        yield from (tidy(batch[rows]) for rows in slices(len(batch), size))


def _repays_pruning(problem: ModelScorer) -> bool:
    """Where the classes separate, each bound takes many steps and dismisses little."""
    if not problem.has_ceilings:
        return False
    space, cost = problem.space, work(problem)
    everything = np.flatnonzero(space.free | space.forced)[None]
    return cost > _SEPARATED_WORK or (cost >= _PRUNED_WORK and not problem.separates(everything)[0])


def _tally(problem: ModelScorer, top: int, batch: tuple[int, Ints]) -> PartialSums | None:
    number, models = batch
    scored = Scored.of(problem, models)
    log_total = scored.log_total
    if log_total == -np.inf:
        return None
    weights = np.exp(scored.log_weights - log_total)
    weights /= weights.sum()
    priorities = scored.log_weights + np.random.default_rng(number).exponential(size=len(models))
    least_priority = log_total - math.log(sample_rate(problem.space.n_models))
    sample = PrioritySample(scored, priorities).above(least_priority)
    inclusion = problem.space.inclusion(models, weights)
    moments = problem.moments(models, np.where(weights > _WEIGHTLESS, weights, 0))
    n_scored = int(np.isfinite(scored.log_weights).sum())
    return PartialSums(log_total, inclusion, moments, scored.heaviest(top), sample, n_scored)
