"""One chunk of the tree: from a choice of the outer terms to its tally."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.posterior import Moments
from mdlprior.fitting.problem import LeastSquaresProblem
from mdlprior.fitting.reduction import DEPENDENT
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints
from mdlprior.runtime.heap import new_heap, occupied
from mdlprior.runtime.vectors import LANES, new_array
from mdlprior.search.result import Scored
from mdlprior.search.tally import PartialSums, PrioritySample
from mdlprior.search.tree import walk
from mdlprior.search.tree.lanes import COST, NOISE, RSS, SLOPE_NOISE, WEIGHT, moment_row
from mdlprior.search.tree.walk import Chunk, Tree


class ChunkPlan(NamedTuple):
    problem: LeastSquaresProblem
    tree: Tree
    terms: Ints
    """The terms within a chunk, in the order of their bits."""
    group_of_event: Ints
    draws: Ints
    n_best: int
    least_best: float
    """A log weight that at least `n_best` models are known to exceed."""
    known_log_total: float


def tally_chunk(plan: ChunkPlan, task: tuple[Ints, float]) -> PartialSums | None:
    """Weigh the models with the given forced and outer terms.

    The task also gives the log weight tallied so far. That depends on timing, so it serves only to
    spare sampling models that the running sums would discard.
    """
    held, log_tallied = task
    space, reduction = plan.problem.space, plan.problem.reduction
    columns = space.columns.take(np.append(held, plan.terms)).items
    n_held = len(columns) - plan.tree.remaining[0]
    if n_held > plan.problem.evidence.max_columns:
        return None
    upper = np.linalg.qr(np.vstack([reduction.columns[columns], reduction.response]).T, mode="r")
    factor = np.zeros((len(columns) + 1, len(columns) + 1))
    factor[: len(upper)] = upper
    if np.any(np.abs(np.diagonal(factor)[:n_held]) <= DEPENDENT):
        return None

    chunk = _set_up(plan, held, n_held, factor[n_held:, n_held:])
    chunk.sums[walk.LOG_TALLIED] = log_tallied
    if not walk.walk(plan.tree, plan.problem.evidence, chunk):
        return None
    weights = chunk.work[plan.tree.moments[0] + WEIGHT]
    log_total = chunk.sums[walk.REFERENCE] + math.log(weights.sum())
    sample = chunk.sample[: int(chunk.sums[walk.SAMPLED])]
    priorities = sample[:, 0] - np.log(sample[:, 2])
    likely = priorities > max(log_total, log_tallied) - math.log(plan.tree.sample_rate)
    return PartialSums(
        log_total,
        _inclusion(plan, held, chunk.work, weights),
        _moments(plan, columns, factor[:n_held], chunk.work[plan.tree.moments[0] :]),
        _unpack(plan, held, occupied(chunk.best)),
        PrioritySample(_unpack(plan, held, sample[likely]), priorities[likely]),
        int(chunk.sums[walk.SCORED]),
    )


def _has_bits(masks: Ints, count: int) -> Flags:
    as_bytes = masks.astype("<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(as_bytes, axis=1, count=count, bitorder="little").view(bool)


def _set_up(plan: ChunkPlan, held: Ints, n_held: int, factor: Floats) -> Chunk:
    space, tree = plan.problem.space, plan.tree
    lanes, lane_bits = np.arange(LANES), 2**tree.n_lane_terms - 1
    lane_terms = plan.terms[: tree.n_lane_terms]
    in_lane = _has_bits(lanes, len(lane_terms))
    work = new_array(tree.spare + len(factor), LANES)
    work[walk.LANE_COLUMNS] = in_lane @ space.columns.lengths[lane_terms]
    draws = in_lane @ plan.draws[lane_terms] + plan.draws[held].sum()
    work[walk.LANE_DRAWS] = draws / walk.DRAW_RANGE + 0.5
    work[walk.GROUPS : walk.GROUPS + len(tree.groups)] = 0

    lower = factor[::-1, ::-1].copy()
    lower[0, 0] **= 2
    pivots = np.einsum("ii->i", lower)[1:]
    pivots[np.abs(pivots) < 1e-100] = 1e-100  # A rotation divides by them.
    packed = lower[np.tri(len(lower), dtype=bool)]
    work[tree.factors[0] + RSS :][: len(packed)] = packed[:, None]

    barred, required = _heredity(plan, held)
    needed = np.bitwise_or.reduce(in_lane * tree.needs[: len(lane_terms)], axis=1) | required
    forbidden = lanes & (barred | ~lane_bits) | needed & ~lanes & lane_bits
    costs = in_lane @ space.term_costs[lane_terms] + space.term_costs[held].sum()
    work[tree.factors[0] + COST] = np.where(forbidden, np.inf, costs)

    path = np.zeros((len(plan.terms) + 1, walk.PATH_FIELDS), dtype=int)
    path[:, walk.SIZE], path[:, walk.WIDTH] = len(held), n_held
    path[0, walk.FACTOR], path[0, walk.MOMENTS] = tree.factors[0], tree.moments[0]
    sums = np.zeros(walk.SUM_FIELDS)
    sums[walk.REFERENCE], sums[walk.KNOWN_LOG_TOTAL] = -np.inf, plan.known_log_total
    most = 2 ** len(plan.terms)
    best = new_heap(min(plan.n_best, most), plan.least_best)
    sample = np.empty((int(min(3 * tree.sample_rate, most)) + LANES, 3))
    return Chunk(work, path, sums, best, sample, barred, required)


def _heredity(plan: ChunkPlan, held: Ints) -> tuple[int, int]:
    """The masks of the chunk's terms that lack an outer parent, and that a held term needs."""
    space = plan.problem.space
    if not len(space.parents.items):
        return 0, 0
    absent = np.setdiff1d(np.arange(space.n_terms), np.append(held, plan.terms))
    bits = 1 << np.arange(len(plan.terms))
    barred = np.isin(plan.terms, space.children.take(absent).items)
    required = np.isin(plan.terms, space.parents.take(held).items)
    return int(bits[barred].sum()), int(bits[required].sum())


def _unpack(plan: ChunkPlan, held: Ints, rows: Floats) -> Scored:
    """From rows that start with a log weight and a mask."""
    models = np.empty((len(rows), len(held) + len(plan.terms)), dtype=np.int32)
    models[:, : len(held)] = held
    flags = _has_bits(rows[:, 1].astype(int), len(plan.terms))
    models[:, len(held) :] = flags * (plan.terms - PAD).astype(np.int32) + PAD
    return Scored(models, rows[:, 0])


def _inclusion(plan: ChunkPlan, held: Ints, work: Floats, weights: Floats) -> Floats:
    groups = plan.tree.groups
    in_lanes = groups[:, None] & np.arange(len(weights))
    by_lane = np.where(in_lanes, weights, work[walk.GROUPS :][: len(groups)])
    inclusion = by_lane.sum(axis=1)[plan.group_of_event] / weights.sum()
    inclusion[plan.problem.space.groups.take(held).items] = 1
    return inclusion


def _moments(plan: ChunkPlan, columns: Ints, held_rows: Floats, root: Floats) -> Moments:
    """Pool the lanes, then solve for the held columns."""
    n_held, size = len(held_rows), plan.tree.remaining[0] + 1
    shares = root[WEIGHT] / root[WEIGHT].sum()
    pooled = root[: moment_row(size)] @ shares
    starts, order = moment_row(np.arange(size)), np.arange(size)[::-1]
    mean = pooled[starts[order]]
    gaps = root[starts[order]] - mean[:, None]
    places = starts[np.maximum.outer(order, order)] + 1 + np.minimum.outer(order, order)
    covariance = pooled[places] + (gaps * shares) @ gaps.T

    origin = plan.problem.reduction.origin
    inverse = np.linalg.inv(held_rows[:, :n_held])
    placing = np.zeros((len(origin) + 1, len(columns)))
    placing[columns, np.arange(len(columns))] = 1
    placing[-1] = origin[columns]
    solving = placing @ np.vstack([-inverse @ held_rows[:, n_held:], np.eye(size - 1, size)])
    own = placing[:, :n_held] @ inverse
    spread = solving @ covariance @ solving.T + pooled[SLOPE_NOISE] * own @ own.T
    return Moments(solving @ mean, spread, pooled[NOISE])
