"""The kernel that weighs one chunk of the tree. Term k of the chunk is bit k of a mask."""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.evidence import (
    COLUMNS,
    LOG_WEIGHT,
    RHO,
    SHEET_ROWS,
    SHRINK,
    SHRINK_VARIANCE,
    Evidence,
    fill_sheet,
    variances,
)
from mdlprior.runtime.arithmetic import exp, log
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.heap import KEY, offer
from mdlprior.runtime.jit import inlined, kernel, routine
from mdlprior.search.tree.lanes import (
    COST,
    NOISE,
    RSS,
    SLOPE_NOISE,
    WEIGHT,
    add_slope,
    copy_rows,
    drop_column,
    factor_row,
    fill_rows,
    merge,
    moment_row,
    refuse_dependent,
)

# The work array starts with a sheet, then these rows, then one for each group of terms.
ONES, HELD, LANE_COLUMNS, LANE_DRAWS, GROUPS = range(SHEET_ROWS, SHEET_ROWS + 5)
# The fields of `Chunk.sums`. Weights are multiples of exp(REFERENCE).
REFERENCE, TOTAL, KNOWN_LOG_TOTAL, SCORED = range(4)
# The fields of `Chunk.path`, which has a row for each depth.
_STAGE, _FACTOR, _MOMENTS, _HAS_MOMENTS, MASK, SIZE, WIDTH = range(7)
PATH_FIELDS = 7
_ENTERING, _AFTER_HOLDING, _AFTER_DROPPING = range(3)

_BOUND_DEPTH = 5  # Subtrees with this many terms are bounded before they are walked.
_RESCALE_GAP = 3.0
_VANISHED = 1e-150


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
    """Over (outer and inner terms held, lane)."""
    least_size_costs: Floats
    """The same, at the cheapest size that more terms could reach."""
    draws: Floats
    """A model's uniform draw is the fractional part of the sum of its terms'."""
    groups: Ints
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
    barred: int
    required: int


@kernel
def walk(tree: Tree, evidence: Evidence, chunk: Chunk) -> bool:
    """Leave each lane's moments at the root, and say whether any model had weight."""
    work, root, first = chunk.work, tree.factors[0], tree.n_lane_terms
    if not _may_have_weight(tree, evidence, chunk, root, first):
        return False
    for k in range(first):
        _mark_holders(work, k)
        for d in range(tree.remaining[k], tree.remaining[k + 1], -1):
            row = root + factor_row(d)
            refuse_dependent(work, row + d, root + COST, HELD)
            for j in range(d):
                for lane in range(work.shape[1]):
                    work[tree.spare + j, lane] = work[row + j, lane] * (1.0 - work[HELD, lane])
            drop_column(work, root, d, tree.spare)
    if not _walk_inner_terms(tree, evidence, chunk):
        return False
    for k in range(first - 1, -1, -1):
        _mark_holders(work, k)
        for d in range(tree.remaining[k + 1] + 1, tree.remaining[k] + 1):
            add_slope(work, tree.moments[0], d, root + factor_row(d), HELD, tree.spare)
    return True


@inlined
def _mark_holders(work: Floats, k: int) -> None:
    for lane in range(work.shape[1]):
        work[HELD, lane] = (lane >> k) & 1


@inlined
def _walk_inner_terms(tree: Tree, evidence: Evidence, chunk: Chunk) -> bool:
    """Depth first. `filled` says whether the node just left has put moments in its place."""
    work, path, last = chunk.work, chunk.path, len(tree.needs)
    k, filled = tree.n_lane_terms, False
    path[k, _FACTOR], path[k, _MOMENTS] = tree.factors[0], tree.moments[0]
    while k >= tree.n_lane_terms:
        stage, factor, moments = path[k, _STAGE], path[k, _FACTOR], path[k, _MOMENTS]
        path[k, _STAGE] += 1
        if k == last:
            filled = _weigh_leaf(tree, evidence, chunk, factor, moments)
            k -= 1
        elif stage == _ENTERING:
            filled = False
            if last - k >= _BOUND_DEPTH and not _may_have_weight(tree, evidence, chunk, factor, k):
                k -= 1
            elif _descend(tree, chunk, k, True):
                path[k + 1, _MOMENTS] = moments
                k += 1
        elif stage == _AFTER_HOLDING:
            path[k, _HAS_MOMENTS] = filled
            if filled:
                for d in range(tree.remaining[k + 1] + 1, tree.remaining[k] + 1):
                    add_slope(work, moments, d, factor + factor_row(d), ONES, tree.spare)
                _credit_groups(tree, work, k, path[k, MASK], moments)
            path[k + 1, _MOMENTS] = tree.moments[k + 1] if filled else moments
            filled = False
            if _descend(tree, chunk, k, False):
                k += 1
        else:
            if filled:
                child, d = path[k + 1, _MOMENTS], tree.remaining[k]
                start = child + moment_row(tree.remaining[k + 1] + 1)
                fill_rows(work, start, child + moment_row(d + 1), 0.0)
                if path[k, _HAS_MOMENTS]:
                    merge(work, moments, child, d, tree.spare)
            filled = filled or path[k, _HAS_MOMENTS] != 0
            k -= 1
    return filled


@routine
def _descend(tree: Tree, chunk: Chunk, k: int, holding: bool) -> bool:
    """Prepare the child that holds term k, or that drops it, unless the list forbids it."""
    work, path, bit, n_lanes = chunk.work, chunk.path, 1 << k, chunk.work.shape[1]
    factor, mask, high, low = path[k, _FACTOR], path[k, MASK], tree.remaining[k], tree.remaining[k + 1]
    wanted = tree.needs[k] & (bit - 1) & ~mask if holding else 0
    unwanted = 0 if holding else tree.needed_by[k]
    size = path[k, SIZE] + holding
    if (chunk.barred if holding else chunk.required) & bit or wanted >= n_lanes or unwanted & mask:
        return False
    if tree.least_size_costs[size, 0] == np.inf:
        return False

    child = tree.factors[k + 1] if holding else factor
    if holding:
        copy_rows(work, factor + RSS, child + RSS, factor_row(low + 1) - RSS)
        for lane in range(n_lanes):
            work[child + COST, lane] = work[factor + COST, lane] + tree.term_costs[k]
    for d in range(high, low, -1):
        if holding:
            refuse_dependent(work, factor + factor_row(d) + d, child + COST, ONES)
        else:
            drop_column(work, factor, d, factor + factor_row(d))
    if wanted or unwanted:
        for lane in range(n_lanes):
            if wanted & ~lane or unwanted & lane:
                work[child + COST, lane] = np.inf
    path[k + 1, _STAGE], path[k + 1, _FACTOR], path[k + 1, SIZE] = _ENTERING, child, size
    path[k + 1, MASK] = mask | bit * holding
    path[k + 1, WIDTH] = path[k, WIDTH] + (high - low) * holding
    return True


@inlined
def _credit_groups(tree: Tree, work: Floats, k: int, mask: int, moments: int) -> None:
    """Add a subtree's weight to the groups for which term k is the first inner term held."""
    for g in range(len(tree.groups)):
        if tree.groups[g] >> k & 1 and not tree.groups[g] & mask:
            for lane in range(work.shape[1]):
                work[GROUPS + g, lane] += work[moments + WEIGHT, lane]


@inlined
def _may_have_weight(tree: Tree, evidence: Evidence, chunk: Chunk, factor: int, k: int) -> bool:
    """No model below a node beats one with its present size and the fit of all its columns."""
    size_costs = tree.least_size_costs[chunk.path[k, SIZE]]
    _score(evidence, chunk.work, factor, chunk.path[k, WIDTH], size_costs)
    cut = min(_log_total(chunk) - tree.weightless, chunk.best[0, KEY])
    return _count_above(chunk.work, cut - tree.rebates[k]) > 0


@routine
def _score(evidence: Evidence, work: Floats, factor: int, width: int, size_costs: Floats) -> None:
    for lane in range(work.shape[1]):
        work[COLUMNS, lane] = work[LANE_COLUMNS, lane] + width
        work[RHO, lane] = work[factor + RSS, lane]
    fill_sheet(evidence, work, work.shape[1])
    for lane in range(work.shape[1]):
        work[LOG_WEIGHT, lane] -= work[factor + COST, lane] + size_costs[lane]


@routine
def _count_above(work: Floats, cut: float) -> int:
    count = 0
    for lane in range(work.shape[1]):
        count += work[LOG_WEIGHT, lane] > cut
    return count


@inlined
def _log_total(chunk: Chunk) -> float:
    """A lower bound on the log weight of the whole list."""
    sums = chunk.sums
    return max(sums[KNOWN_LOG_TOTAL], sums[REFERENCE] + log(max(sums[TOTAL], 1.0)))


@inlined
def _weigh_leaf(tree: Tree, evidence: Evidence, chunk: Chunk, factor: int, moments: int) -> bool:
    work, sums, leaf = chunk.work, chunk.sums, chunk.path[len(tree.needs)]
    _score(evidence, work, factor, leaf[WIDTH], tree.size_costs[leaf[SIZE]])
    sums[SCORED] += _count_above(work, -np.inf)
    if _count_above(work, sums[REFERENCE] + _RESCALE_GAP):
        _rescale(tree, chunk)
    if sums[REFERENCE] == -np.inf:
        return False
    reference, total = sums[REFERENCE], 0.0
    for lane in range(work.shape[1]):
        work[moments + WEIGHT, lane] = weight = exp(work[LOG_WEIGHT, lane] - reference)
        total += weight
    sums[TOTAL] += total
    _collect(tree, chunk, leaf[MASK], moments)

    mean = moments + moment_row(0)
    for lane in range(work.shape[1]):
        t, t_variance = work[SHRINK, lane], work[SHRINK_VARIANCE, lane]
        noises = variances(evidence, work[COLUMNS, lane], work[RHO, lane], t, t_variance)
        work[moments + SLOPE_NOISE, lane], work[moments + NOISE, lane] = noises
        work[mean, lane], work[mean + 1, lane] = t - 1.0, t_variance
    return total > 0


@inlined
def _rescale(tree: Tree, chunk: Chunk) -> None:
    """Take the heaviest model on the sheet as the unit of weight."""
    work, peak = chunk.work, -np.inf
    for lane in range(work.shape[1]):
        peak = max(peak, work[LOG_WEIGHT, lane])
    factor = exp(chunk.sums[REFERENCE] - peak)
    chunk.sums[REFERENCE] = peak
    chunk.sums[TOTAL] *= factor
    for row in tree.weight_rows:
        for lane in range(work.shape[1]):
            scaled = work[row, lane] * factor
            work[row, lane] = scaled if scaled > _VANISHED else 0.0


@inlined
def _collect(tree: Tree, chunk: Chunk, mask: int, moments: int) -> None:
    """Offer the leaf's models to the list of the best, and to the weighted sample."""
    work, shift = chunk.work, 0.0
    for k in range(len(tree.draws)):
        shift += tree.draws[k] * (mask >> k & 1)
    unit = exp(min(_log_total(chunk) - chunk.sums[REFERENCE], 600.0)) / tree.sample_rate
    least, found = chunk.best[0, KEY], 0
    for lane in range(work.shape[1]):
        draw = work[LANE_DRAWS, lane] + shift
        work[HELD, lane] = draw = 1.0 - (draw - np.floor(draw))
        found += (work[moments + WEIGHT, lane] > draw * unit) | (work[LOG_WEIGHT, lane] > least)
    for lane in range(work.shape[1] if found else 0):
        log_weight, draw, tag = work[LOG_WEIGHT, lane], work[HELD, lane], float(mask | lane)
        if log_weight > least:
            offer(chunk.best, log_weight, log_weight, tag)
        if work[moments + WEIGHT, lane] > draw * unit:
            offer(chunk.sample, log_weight - math.log(draw), log_weight, tag)
