"""Divides the terms among chunks, lanes and the inner tree, and lays out the kernel's arrays."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from mdlprior.codes.counting import log_counts
from mdlprior.fitting.gaussian.evidence import LOG_WEIGHT
from mdlprior.fitting.problem import LeastSquaresProblem
from mdlprior.fitting.space import Space
from mdlprior.runtime import arrays
from mdlprior.runtime.arrays import PAD, Floats, Ints, Ragged, lookup, stack
from mdlprior.runtime.vectors import LANES
from mdlprior.search.greedy import climb
from mdlprior.search.result import Request, Scored
from mdlprior.search.tally import PartialSums, RunningSums, sample_rate
from mdlprior.search.tree.chunk import ChunkPlan, tally_chunk
from mdlprior.search.tree.lanes import WEIGHT, factor_row, moment_row
from mdlprior.search.tree.walk import DRAW_RANGE, GROUPS, Tree

_LANE_TERMS = LANES.bit_length() - 1
_CHUNK_TERMS = 21  # 2²¹ models dwarf the set-up of a chunk, yet end soon enough for Ctrl-C.
_CHUNK_COLUMNS = 64  # The work array grows as their cube, so wide factors make smaller chunks.
_SCOUTED_MODELS = 2**20  # Longer lists repay a greedy search that says what is negligible.


def applies(problem: LeastSquaresProblem) -> bool:
    space = problem.space
    return not problem.sums_grid and space.listed is None and not space.shares_columns


def work(problem: LeastSquaresProblem) -> float:
    """The cost if no subtree could be skipped, in the nanoseconds of a typical core."""
    space = problem.space
    if space.n_models > 2**60:
        return math.inf
    inside, outer = _divide(space, np.zeros(space.n_terms))
    n_chunks = _count_chunks(space, outer)
    leaves = min(n_chunks * 2.0 ** len(inside), space.n_models * 2.0**_LANE_TERMS)
    width = space.columns.lengths[inside].mean() if len(inside) else 1
    rows, columns = problem.reduction.columns.T.shape
    setting_up = 4e5 + 0.3 * rows * min(columns, problem.column_range.stop + _CHUNK_COLUMNS) ** 2
    return n_chunks * setting_up + leaves * (2 + 2 * width**2.5)


def tallies(
    problem: LeastSquaresProblem, request: Request, running: RunningSums
) -> Iterator[PartialSums | None]:
    space = problem.space
    strengths = np.zeros(space.n_terms)
    scouted = Scored(space.smallest[:0], np.empty(0))
    if space.n_models > _SCOUTED_MODELS:
        scouted = climb(problem, request.top, patience=4)[0]
        strengths = _strengths(problem, scouted)
    inside, outer = _divide(space, strengths)

    problem = problem.tabulated(problem.reduction.least_rho, space.n_models)
    n_best = min(request.top, space.n_models)
    least_best = scouted.cut(n_best)
    # The table and the rotations round differently from the scout's own arithmetic.
    least_best -= 1 + 1e-9 * abs(least_best)
    draws = np.random.default_rng(0).integers(DRAW_RANGE, size=space.n_terms)
    tree, groups = _lay_out(space, inside, draws)
    plan = ChunkPlan(problem, tree, inside, groups, draws, n_best, least_best, scouted.log_total)
    choices = stack([_worth_walking(plan, batch) for batch in space.batches(1024, outer)])
    chunks = ((held[held != PAD], max(running.log_total, scouted.log_total)) for held in choices)
    return request.workers.map(partial(tally_chunk, plan), chunks, len(choices), "Weighing models")


def _worth_walking(plan: ChunkPlan, choices: Ints) -> Ints:
    """The choices of outer terms whose chunks a bound cannot dismiss whole."""
    problem, space = plan.problem, plan.problem.space
    cut = min(plan.least_best, plan.known_log_total - plan.tree.weightless)
    if cut == -np.inf:
        return choices
    rho = problem.fit(np.hstack([choices, np.tile(plan.terms, (len(choices), 1))]))[1]
    widths = arrays.row_sizes(space.model_columns(choices))
    bounds = problem.evidence.weigh(widths, np.where(rho < np.inf, rho, 0))[LOG_WEIGHT]
    by_size = plan.tree.size_costs[2 * arrays.row_sizes(choices) + 1, 0]
    costs = by_size + lookup(space.term_costs, choices).sum(axis=1) - plan.tree.rebates[0]
    return choices[bounds - costs > cut]


def _strengths(problem: LeastSquaresProblem, scouted: Scored) -> Floats:
    """How much weight hangs on each term, judged by the models near the scout's best."""
    space = problem.space
    if not len(scouted.models):
        return np.zeros(space.n_terms)
    best = scouted.models[0][scouted.models[0] != PAD]
    flips = space.flips(best)
    near = scouted.join(Scored.of(problem, flips))
    in_best = np.isin(np.arange(space.n_terms), best)
    changed = arrays.indicators(near.models, space.n_terms) != in_best
    values = np.where(changed, near.log_weights[:, None], -np.inf)
    return scouted.log_weights[0] - values.max(axis=0, initial=-np.inf)


def _divide(space: Space, strengths: Floats) -> tuple[Ints, Ints]:
    """The terms within a chunk, lanes first, and the outer terms.

    Strong terms are decided first, so that bounds can skip most of the tree. So are parents, which
    leaves few lanes idle, and wide factors, which are dear near the leaves.
    """
    free = np.flatnonzero(space.free)
    widths = space.columns.lengths[free]
    keys = (strengths[free], space.children.lengths[free], np.log2(widths).astype(int))
    weakest_first = free[np.lexsort(keys)]
    within = np.cumsum(space.columns.lengths[weakest_first]) <= _CHUNK_COLUMNS
    inside, outer = np.split(weakest_first, [min(int(within.sum()), _CHUNK_TERMS)])
    if widths.max(initial=0) > 1:  # The lanes take the widest, which they decide only once.
        return inside[::-1], outer
    return np.append(inside[:_LANE_TERMS], inside[_LANE_TERMS:][::-1]), outer


def _count_chunks(space: Space, outer: Ints) -> float:
    chosen = np.isin(np.arange(space.n_terms), outer)
    ties = space.parents.take(np.flatnonzero(chosen)).among(chosen)
    most = min(space.max_terms - space.smallest.shape[1], len(outer))
    return math.exp(min(np.logaddexp.reduce(log_counts(ties, np.zeros(len(outer)), most)), 100))


def _lay_out(space: Space, inside: Ints, draws: Ints) -> tuple[Tree, Ints]:
    """The tree, and which of its groups stands for each term and input."""
    n_lane_terms = min(len(inside), _LANE_TERMS)
    bits = np.zeros(space.n_terms, dtype=int)
    bits[inside] = 1 << np.arange(len(inside))

    def masks(owners: Ints, members: Ints, count: int) -> Ints:
        return np.bincount(owners, bits[members], count).astype(int)

    events = masks(space.groups.items, space.groups.owners, space.n_terms + space.n_inputs)
    groups, group_of_event = np.unique(events, return_inverse=True)
    remaining = np.append(np.cumsum(space.columns.lengths[inside][::-1])[::-1], 0)
    costs = space.term_costs[inside]

    lane_sizes = np.bitwise_count(np.arange(LANES) % 2**n_lane_terms).astype(int)
    sizes = np.arange(space.max_terms + 2)[:, None] + lane_sizes
    size_costs = np.append(space.size_costs, np.full(n_lane_terms + 1, np.inf))
    least_size_costs = arrays.least_onward(size_costs)

    # Depth 0 is the root. The lane terms work on it in place, and need no room of their own.
    has_room = np.arange(len(remaining)) > n_lane_terms
    has_room[0] = True
    factor_rows = factor_row(remaining + 1) * has_room
    moment_rows = moment_row(np.append(remaining[0], remaining[:-1]) + 1) * has_room
    starts = np.cumsum(np.concatenate([[GROUPS + len(groups)], factor_rows, moment_rows]))
    factors, moments = np.split(starts[:-1], 2)
    inner_bits = bits[inside] * (np.arange(len(inside)) >= n_lane_terms)
    tree = Tree(
        n_lane_terms,
        remaining,
        masks(space.parents.owners, space.parents.items, space.n_terms)[inside],
        masks(space.parents.items, space.parents.owners, space.n_terms)[inside],
        costs,
        np.append(np.cumsum(np.maximum(-costs, 0)[::-1])[::-1], 0),
        np.hstack([size_costs[sizes], least_size_costs[sizes]]).reshape(-1, LANES),
        draws[inside],
        groups,
        Ragged.of(np.flatnonzero(groups & bit) for bit in inner_bits),
        factors,
        moments,
        np.append(GROUPS + np.arange(len(groups)), moments[has_room] + WEIGHT),
        int(starts[-1]),
        math.log(space.n_models) + 40,
        sample_rate(space.n_models),
    )
    return tree, group_of_event
