"""The kernel that weighs one chunk of the tree. Term k of the chunk is bit k of a mask."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.gaussian import evidence as sheets
from mdlprior.fitting.gaussian.evidence import COLUMNS, LOG_WEIGHT, RHO, Evidence, fill_sheet
from mdlprior.fitting.reduction import DEPENDENT
from mdlprior.runtime.arithmetic import exp
from mdlprior.runtime.arrays import Floats, Ints, Ragged
from mdlprior.runtime.heap import KEY, offer
from mdlprior.runtime.jit import inlined, kernel, routine
from mdlprior.runtime.vectors import (
    LANES,
    count,
    floor,
    lane_numbers,
    largest,
    load,
    store,
    total,
    where,
)
from mdlprior.search.tree.lanes import (
    COST,
    NOISE,
    RSS,
    SLOPE_NOISE,
    WEIGHT,
    add_slope,
    drop_column,
    factor_row,
    merge,
    moment_row,
)

# The work array starts with a sheet, then these rows, then one for each group of terms.
_HELD, LANE_COLUMNS, LANE_DRAWS, GROUPS = range(sheets.SHEET_ROWS, sheets.SHEET_ROWS + 4)
# The fields of `Chunk.sums`. Weights are multiples of exp(REFERENCE).
REFERENCE, _TOTAL, KNOWN_LOG_TOTAL, LOG_TALLIED, _TALLIED, SCORED, SAMPLED = range(7)
SUM_FIELDS = 7
# The fields of `Chunk.path`, which has a row for each depth.
_STAGE, FACTOR, MOMENTS, _HAS_MOMENTS, _MASK, _DRAW, SIZE, WIDTH = range(8)
PATH_FIELDS = 8
_ENTERING, _AFTER_HOLDING, _AFTER_DROPPING = range(3)

_BOUND_DEPTH = 6  # Subtrees with this many terms are bounded before they are walked.
DRAW_RANGE = 2**40  # Finer than any chance of being sampled, and sums of draws stay exact.
_RESCALE_GAP = 3.0  # In nats. Rescaling touches many rows, so slightly heavier models skip it.
_VANISHED = 1e-150  # Smaller weights become 0, so that no product is a slow subnormal.


class Tree(NamedTuple):
    """What every chunk shares."""

    n_lane_terms: int
    remaining: Ints
    """The number of columns still undecided before each term."""
    needs: Ints
    needed_by: Ints
    term_costs: Floats
    rebates: Floats
    """The most that the terms from each one on can lower the cost."""
    size_costs: Floats
    """Row 2k is for k outer and inner terms. Row 2k + 1 is the least that k or more can cost."""
    draws: Ints
    """A model's uniform draw is the sum of its terms', modulo DRAW_RANGE."""
    groups: Ints
    groups_of: Ragged
    """The groups that each inner term is in."""
    factors: Ints
    """Where each depth keeps its factor in the work array."""
    moments: Ints
    weight_rows: Ints
    spare: int
    weightless: float
    """Models this many nats below the total cannot change it, even all together."""
    sample_rate: float


class Chunk(NamedTuple):
    work: Floats
    path: Ints
    sums: Floats
    best: Floats
    sample: Floats
    """Rows of a log weight, a mask and a uniform draw."""
    barred: int
    required: int


@kernel
def walk(tree: Tree, evidence: Evidence, chunk: Chunk) -> bool:
    """Go depth first, leave each lane's moments at the root, and say if any model had weight.

    A node has a child that holds its term, and one that drops it. A lane term has only the second,
    and is dropped in just half of the lanes. `filled` says whether the node that was last left has
    put moments in its place.
    """
    path, last = chunk.path, len(tree.needs)
    k, filled = 0, False
    while k >= 0:
        stage, moments, in_lanes = path[k, _STAGE], path[k, MOMENTS], k < tree.n_lane_terms
        path[k, _STAGE] += 1
        if stage == _ENTERING:
            filled = False
            if k == last or k == 0 or (last - k >= _BOUND_DEPTH and not in_lanes):
                _score(tree, evidence, chunk, k)
                if k == last:
                    filled = _weigh_leaf(tree, evidence, chunk)
                if k == last or not _may_have_weight(tree, chunk, k):
                    k -= 1
                    continue
        elif filled and (stage == _AFTER_HOLDING or in_lanes):
            _add_slopes(tree, chunk, k)
        elif filled:
            _join_children(tree, chunk, k)

        if stage == _AFTER_DROPPING:
            filled = filled or path[k, _HAS_MOMENTS] != 0
            k -= 1
            continue
        path[k, _HAS_MOMENTS] = filled
        path[k + 1, MOMENTS] = tree.moments[k + 1] if filled else moments
        filled, holding = False, stage == _ENTERING
        if in_lanes:
            if holding:
                continue
        elif not _is_allowed(tree, chunk, k, holding):
            continue
        _descend(tree, chunk, k, holding)
        k += 1
    return filled


@inlined
def _is_allowed(tree: Tree, chunk: Chunk, k: int, holding: bool) -> bool:
    """Whether the list has any model below this child, as far as the inner terms decide it."""
    bit, mask = 1 << k, chunk.path[k, _MASK]
    if not holding:
        return not (chunk.required & bit | tree.needed_by[k] & mask)
    missing = (tree.needs[k] & (bit - 1) & ~mask) >> tree.n_lane_terms
    fits = tree.size_costs[2 * chunk.path[k, SIZE] + 3, 0] < np.inf
    return fits & (not (chunk.barred & bit | missing))


@inlined
def _descend(tree: Tree, chunk: Chunk, k: int, holding: bool) -> None:
    work, path, in_lanes = chunk.work, chunk.path, k < tree.n_lane_terms
    factor, high, low = path[k, FACTOR], tree.remaining[k], tree.remaining[k + 1]
    child, cost, lanes = factor, load(work, factor + COST), lane_numbers(work)
    if holding:
        child, cost = tree.factors[k + 1], cost + tree.term_costs[k]
        for row in range(RSS, factor_row(low + 1)):
            store(work, child + row, load(work, factor + row))
    for d in range(high, low, -1):
        row = factor + factor_row(d)
        if holding or in_lanes:
            holders = (lanes | holding << k) & (1 << k) != 0
            cost = where(holders & (abs(load(work, row + d)) <= DEPENDENT), np.inf, cost)
            for j in range(d * in_lanes):
                store(work, tree.spare + j, where(holders, 0.0, load(work, row + j)))
        if not holding:
            drop_column(work, factor, d, tree.spare if in_lanes else row)
    ties = (tree.needs[k] if holding else tree.needed_by[k]) & ((1 << tree.n_lane_terms) - 1)
    if ties and not in_lanes:
        cost = where(lanes & ties != ties * holding, np.inf, cost)
    store(work, child + COST, cost)
    path[k + 1, _STAGE], path[k + 1, FACTOR] = _ENTERING, child
    path[k + 1, _MASK] = path[k, _MASK] | holding << k
    path[k + 1, _DRAW] = path[k, _DRAW] + holding * tree.draws[k]
    path[k + 1, SIZE] = path[k, SIZE] + holding
    path[k + 1, WIDTH] = path[k, WIDTH] + holding * (high - low)


@inlined
def _add_slopes(tree: Tree, chunk: Chunk, k: int) -> None:
    """Put term k's slopes in its child's moments, and credit the groups it is first to join."""
    work, moments, in_lanes = chunk.work, chunk.path[k, MOMENTS], k < tree.n_lane_terms
    store(work, _HELD, where(lane_numbers(work) & (1 << k) != (0 if in_lanes else -1), 1.0, 0.0))
    for d in range(tree.remaining[k + 1] + 1, tree.remaining[k] + 1):
        add_slope(work, moments, d, chunk.path[k, FACTOR] + factor_row(d), _HELD)
    for i in range(tree.groups_of.starts[k], tree.groups_of.starts[k + 1]):
        g = tree.groups_of.items[i]
        if not tree.groups[g] & chunk.path[k, _MASK]:
            store(work, GROUPS + g, load(work, GROUPS + g) + load(work, moments + WEIGHT))


@inlined
def _join_children(tree: Tree, chunk: Chunk, k: int) -> None:
    """Give the child that drops term k zero slopes, and mix it with the child that holds it."""
    child, d = chunk.path[k + 1, MOMENTS], tree.remaining[k]
    for row in range(moment_row(tree.remaining[k + 1] + 1), moment_row(d + 1)):
        store(chunk.work, child + row, 0.0)
    if chunk.path[k, _HAS_MOMENTS]:
        merge(chunk.work, chunk.path[k, MOMENTS], child, d)


@inlined
def _score(tree: Tree, evidence: Evidence, chunk: Chunk, k: int) -> None:
    """Log weights at a leaf. Elsewhere bounds: the node's size, with the fit of all its columns."""
    work, factor = chunk.work, chunk.path[k, FACTOR]
    store(work, COLUMNS, load(work, LANE_COLUMNS) + chunk.path[k, WIDTH])
    store(work, RHO, load(work, factor + RSS))
    fill_sheet(evidence, work)
    size_cost = load(tree.size_costs, 2 * chunk.path[k, SIZE] + (k < len(tree.needs)))
    store(work, LOG_WEIGHT, load(work, LOG_WEIGHT) - load(work, factor + COST) - size_cost)


@inlined
def _may_have_weight(tree: Tree, chunk: Chunk, k: int) -> bool:
    cut = chunk.sums[KNOWN_LOG_TOTAL] - tree.weightless
    if chunk.best[0, KEY] < cut:
        cut = chunk.best[0, KEY]
    return count(load(chunk.work, LOG_WEIGHT) > cut - tree.rebates[k]) > 0


@inlined
def _weigh_leaf(tree: Tree, evidence: Evidence, chunk: Chunk) -> bool:
    work, sums, last = chunk.work, chunk.sums, len(tree.needs)
    log_weights = load(work, LOG_WEIGHT)
    n_scored = count(log_weights > -np.inf)
    if not n_scored:
        return False
    sums[SCORED] += n_scored
    if count(log_weights > sums[REFERENCE] + _RESCALE_GAP):
        _rescale(tree, chunk, largest(log_weights))
    moments, weights = chunk.path[last, MOMENTS], exp(load(work, LOG_WEIGHT) - sums[REFERENCE])
    store(work, moments + WEIGHT, weights)
    weight = total(weights)
    sums[_TOTAL] += weight

    t, t_variance = load(work, sheets.SHRINK), load(work, sheets.SHRINK_VARIANCE)
    columns, rho = load(work, COLUMNS), load(work, RHO)
    slope_noise, noise = sheets.variances(evidence, columns, rho, t, t_variance)
    store(work, moments + SLOPE_NOISE, slope_noise)
    store(work, moments + NOISE, noise)
    store(work, moments + NOISE + 1, t - 1.0)
    store(work, moments + NOISE + 2, t_variance)
    _collect(tree, chunk, moments)
    return weight > 0


@inlined
def _rescale(tree: Tree, chunk: Chunk, reference: float) -> None:
    """Take a heavier model as the unit of weight."""
    sums = chunk.sums
    ratio = math.exp(sums[REFERENCE] - reference)
    if reference > sums[KNOWN_LOG_TOTAL]:
        sums[KNOWN_LOG_TOTAL] = reference
    sums[REFERENCE], sums[_TOTAL] = reference, sums[_TOTAL] * ratio
    gap = sums[LOG_TALLIED] - reference
    sums[_TALLIED] = math.exp(gap) if gap < 700 else np.inf
    for i in range(len(tree.weight_rows)):
        scaled = load(chunk.work, tree.weight_rows[i]) * ratio
        store(chunk.work, tree.weight_rows[i], where(scaled > _VANISHED, scaled, 0.0))


@inlined
def _collect(tree: Tree, chunk: Chunk, moments: int) -> None:
    """Offer the leaf's models to the list of the best, and to the weighted sample."""
    work, sums, last = chunk.work, chunk.sums, len(tree.needs)
    draws = load(work, LANE_DRAWS) + chunk.path[last, _DRAW] / DRAW_RANGE
    draws = 1.0 - (draws - floor(draws))
    known = sums[_TOTAL] if sums[_TOTAL] > sums[_TALLIED] else sums[_TALLIED]
    sampled = load(work, moments + WEIGHT) * tree.sample_rate > draws * known
    if not count(sampled | (load(work, LOG_WEIGHT) > chunk.best[0, KEY])):
        return
    store(work, _HELD, where(sampled, draws, 0.0))
    sample, size = chunk.sample, int(sums[SAMPLED])
    if size + LANES > len(sample):
        size = _thin(sample, size, sums[REFERENCE] + math.log(known / tree.sample_rate))
    for lane in range(LANES):
        log_weight, mask = work[LOG_WEIGHT, lane], float(chunk.path[last, _MASK] | lane)
        if log_weight > chunk.best[0, KEY]:
            offer(chunk.best, log_weight, mask)
        if size < len(sample):
            sample[size, 0], sample[size, 1], sample[size, 2] = log_weight, mask, work[_HELD, lane]
            size += work[_HELD, lane] > 0
    sums[SAMPLED] = size


@routine
def _thin(sample: Floats, size: int, least_priority: float) -> int:
    """Discard the rows that the growing total has left behind."""
    kept = 0
    for i in range(size):
        for field in range(3):
            sample[kept, field] = sample[i, field]
        kept += sample[i, 0] - math.log(sample[i, 2]) > least_priority
    return kept
