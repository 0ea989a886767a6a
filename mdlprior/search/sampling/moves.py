"""The moves that a chain tries. Each is weighed, on a sheet, without being made.

Simple terms are toggled or swapped a whole block at a time. Any other move toggles a set of terms,
and that includes the birth or death of a weak one.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting.gaussian import evidence as sheets
from mdlprior.fitting.gaussian.evidence import COLUMNS, LOG_WEIGHT, SHEET_ROWS, Evidence, fill_sheet
from mdlprior.fitting.least_squares import dot
from mdlprior.runtime.arithmetic import exp
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import inlined, routine
from mdlprior.runtime.random import fill_uniform
from mdlprior.runtime.vectors import LANES, first, lane_numbers, load, store, total, where
from mdlprior.search.sampling.state import (
    ALONG,
    BLOCKS,
    COST,
    DIAGONAL,
    DRAWS_USED,
    LOG_EVIDENCE,
    MEMBERS,
    RHO,
    SIGN,
    SPARES,
    TERMS,
    WORK,
    Chain,
    WorkingArrays,
    enqueue,
    lend_spare,
    update_blocks,
)

# `MoveBuffers.rows` holds a sheet, then these rows, then a row for each block of simple terms.
_THRESHOLDS, _DRAWS, _MOVE_COSTS, BLOCK_ODDS = range(SHEET_ROWS, SHEET_ROWS + 4)

_ACCEPTANCE = 0.95  # Accepting a little less than always keeps a chain from cycling through ties.
_SHEET_WORK = 200  # What weighing a sheet costs, in the nanoseconds of a typical core.
_CANCELLED = 1e-6
"""A ρ that subtraction leaves this much smaller has too few digits, and must be measured."""
_MOVES_AT_ONCE = 16  # They share the cost of a sheet, but those after an acceptance are wasted.


class MoveBuffers(NamedTuple):
    rows: Floats
    seed: Ints
    toggled: Ints
    """The columns that a move would toggle."""
    block: Floats
    """Their part of the swept matrix, with ALONG as a last column."""


@inlined
def _uniform(chain: Chain, buffers: MoveBuffers) -> float:
    lane = chain.counts[DRAWS_USED] % LANES
    if not lane:
        fill_uniform(buffers.rows, _DRAWS, buffers.seed)
    chain.counts[DRAWS_USED] += 1
    return buffers.rows[_DRAWS, lane]


@inlined
def _sheet_odds(chain: Chain, buffers: MoveBuffers, costs: Floats) -> Floats:
    """The sheet's models against the present one, given how much more each costs."""
    log_odds = load(buffers.rows, LOG_WEIGHT) - chain.values[LOG_EVIDENCE] - costs
    chain.counts[WORK] += _SHEET_WORK
    # Where rounding has left the present model with no weight either, NaN must give odds of 0.
    return exp(where(log_odds > 200.0, 200.0, log_odds))


@inlined
def _rho_after(
    arrays: WorkingArrays, chain: Chain, buffers: MoveBuffers, n_toggled: int, n_leaving: int
) -> float:
    """ρ once the columns in `buffers.toggled` have left or entered; infinite if dependent."""
    block, toggled, size = buffers.block, buffers.toggled, chain.counts[MEMBERS]
    for i in range(n_toggled):
        column = toggled[i]
        block[i, i], block[i, n_toggled] = chain.lines[DIAGONAL, column], chain.lines[ALONG, column]
        for j in range(i + 1, n_toggled):
            if i < n_leaving:
                block[i, j] = chain.swept[chain.places[column], toggled[j]]
            else:
                entry = arrays.gram[column, toggled[j]]
                for a in range(size):
                    entry -= chain.member_gram[a, column] * chain.swept[a, toggled[j]]
                block[i, j] = entry
    chain.counts[WORK] += (n_toggled - n_leaving) ** 2 * size // 2 + n_toggled**3 // 16
    rho = peak = chain.values[RHO]
    for i in range(n_toggled):
        if i >= n_leaving and block[i, i] <= arrays.resolved:
            return np.inf
        rho -= block[i, n_toggled] ** 2 / block[i, i]
        peak = rho if rho > peak else peak
        for j in range(i + 1, n_toggled):
            multiplier = block[i, j] / block[i, i]
            for k in range(np.uint64(j), np.uint64(n_toggled + 1)):
                block[j, k] -= multiplier * block[i, k]
    return rho if rho > _CANCELLED * peak else measure(arrays, chain, buffers, n_toggled)


@routine
def measure(arrays: WorkingArrays, chain: Chain, buffers: MoveBuffers, n_toggled: int) -> float:
    """ρ from the residual itself, which is accurate however small it is.

    With any columns to toggle, `_rho_after` must have left their triangular system in the block.
    """
    block, toggled, residual = buffers.block, buffers.toggled, chain.residual
    size, length = chain.counts[MEMBERS], residual.shape[1]
    for i in range(n_toggled - 1, -1, -1):
        for j in range(i + 1, n_toggled):
            block[i, n_toggled] -= block[i, j] * block[j, n_toggled]
        block[i, n_toggled] /= block[i, i]
    for k in range(length):
        residual[0, k] = arrays.response[0, k]
    for a in range(size + n_toggled):
        if a < size:
            column = chain.members[a]
            slope = chain.lines[ALONG, column]
            for i in range(n_toggled):
                slope -= chain.swept[a, toggled[i]] * block[i, n_toggled]
        else:
            column = toggled[a - size]
            slope = block[a - size, n_toggled] if chain.lines[SIGN, column] > 0 else 0.0
        for k in range(length):
            residual[0, k] -= slope * arrays.vectors[chain.column_ids[column], k]
    chain.counts[WORK] += size * length // 8
    return dot(residual, 0, residual, 0, length)


@inlined
def scan_block(
    arrays: WorkingArrays,
    evidence: Evidence,
    chain: Chain,
    buffers: MoveBuffers,
    b: int,
    start: int,
    credits: Floats,
) -> int:
    """Visit a block's simple terms until one toggles. Return the next lane, or 0 at the end."""
    rows, lines, blocks = buffers.rows, chain.lines, chain.lines.shape[1] // LANES
    stop = arrays.n_simple - b * LANES
    stop = stop if stop < LANES else LANES
    if not start:
        fill_uniform(rows, _THRESHOLDS, buffers.seed)
    diagonal, along = load(lines, DIAGONAL * blocks + b), load(lines, ALONG * blocks + b)
    signs = load(lines, SIGN * blocks + b)
    is_open = (load(lines, BLOCKS * blocks + b) <= 0.0) & (signs * diagonal > arrays.resolved)
    store(rows, COLUMNS, signs + chain.counts[MEMBERS])
    store(rows, sheets.RHO, where(is_open, chain.values[RHO] - along * along / diagonal, np.inf))
    fill_sheet(evidence, rows)

    size, by_size, signs = chain.counts[TERMS], arrays.size_costs, load(lines, SIGN * blocks + b)
    costs = where(signs > 0.0, by_size[size + 1], by_size[size - 1]) - by_size[size]
    odds = _sheet_odds(chain, buffers, costs + signs * load(lines, COST * blocks + b))
    thresholds, lanes = load(rows, _THRESHOLDS), lane_numbers(rows)
    lane = first((thresholds < odds * _ACCEPTANCE) & (thresholds < _ACCEPTANCE) & (lanes >= start))
    # The model stood for this many of the block's steps, and each is a draw for all of its terms.
    steps = (lane + 1 if lane < stop else stop) - start
    chances = where(signs > 0.0, odds, 1.0) / (1.0 + odds)
    store(credits, b, load(credits, b) + where(lanes < stop, chances * (steps / stop), 0.0))
    if lane < stop:
        enqueue(chain, b * LANES + lane)
        chain.values[LOG_EVIDENCE] = rows[LOG_WEIGHT, lane]
    return lane + 1 if lane + 1 < stop else 0


@inlined
def swap(arrays: WorkingArrays, evidence: Evidence, chain: Chain, buffers: MoveBuffers) -> None:
    """Let a random member give way to a simple term, chosen by its weight in that place."""
    rows, lines, blocks = buffers.rows, chain.lines, chain.lines.shape[1] // LANES
    place = int(_uniform(chain, buffers) * chain.counts[MEMBERS])
    leaving = chain.members[place]
    if not chain.counts[MEMBERS] or lines[BLOCKS, leaving] > 0:
        return
    update_blocks(arrays, chain, leaving, -1)
    scale, slope, odds_sum = -1.0 / lines[DIAGONAL, leaving], lines[ALONG, leaving], 0.0
    for b in range(-(-arrays.n_simple // LANES)):
        row = load(chain.swept, place * blocks + b)
        diagonal = load(lines, DIAGONAL * blocks + b) + row * row * scale
        along = load(lines, ALONG * blocks + b) + row * (slope * scale)
        is_open = (load(lines, BLOCKS * blocks + b) <= 0.0) & (load(lines, SIGN * blocks + b) > 0.0)
        without = chain.values[RHO] + slope * slope * scale
        is_open = is_open & (diagonal > arrays.resolved)
        rho = where(is_open, without - along * along / diagonal, np.inf)
        store(rows, COLUMNS, chain.counts[MEMBERS])
        store(rows, sheets.RHO, rho)
        for lane in range(first(rho < _CANCELLED * without), LANES):
            if rows[sheets.RHO, lane] < _CANCELLED * without:
                buffers.toggled[0], buffers.toggled[1] = leaving, b * LANES + lane
                rows[sheets.RHO, lane] = _rho_after(arrays, chain, buffers, 2, 1)
        fill_sheet(evidence, rows)
        odds = _sheet_odds(chain, buffers, load(lines, COST * blocks + b) - lines[COST, leaving])
        store(rows, BLOCK_ODDS + b, odds)
        odds_sum += total(odds)
    update_blocks(arrays, chain, leaving, 1)

    threshold = _uniform(chain, buffers) / _ACCEPTANCE
    if threshold >= 1 or threshold >= odds_sum:
        return
    entering, odds_in, left = 0, 0.0, _uniform(chain, buffers) * odds_sum
    for term in range(arrays.n_simple):
        if left >= 0 and rows[BLOCK_ODDS + term // LANES, term % LANES] > 0:
            entering, odds_in = term, rows[BLOCK_ODDS + term // LANES, term % LANES]
            left -= odds_in
    if threshold * (odds_sum - odds_in + 1) < odds_sum:
        gain = math.log(odds_in) + lines[COST, entering] - lines[COST, leaving]
        chain.values[LOG_EVIDENCE] += gain
        enqueue(chain, leaving)
        enqueue(chain, entering)


@inlined
def try_moves(
    arrays: WorkingArrays,
    evidence: Evidence,
    chain: Chain,
    buffers: MoveBuffers,
    start: int,
    stop: int,
    log_proposal: float,
    credits: Floats,
) -> int:
    """Try a few of these moves, until one is accepted. Return the next, or 0 at the end.

    `log_proposal` is ln(chance of proposing the way back / of proposing the move).
    """
    rows, starts, items = buffers.rows, arrays.moves.starts, arrays.moves.items
    n_lanes = stop - start if stop - start < _MOVES_AT_ONCE else _MOVES_AT_ONCE
    if n_lanes:
        store(rows, sheets.RHO, np.inf)
        store(rows, _MOVE_COSTS, 0.0)
        for lane in range(n_lanes):
            _describe_move(arrays, chain, buffers, start + lane, lane)
        fill_sheet(evidence, rows)
        store(
            rows, _MOVE_COSTS, _sheet_odds(chain, buffers, load(rows, _MOVE_COSTS) - log_proposal)
        )
    for lane in range(n_lanes):
        low, high, odds = starts[start], starts[start + 1], rows[_MOVE_COSTS, lane]
        if high == low + 1:
            credits[items[low]] += (1.0 if chain.held[items[low]] else odds) / (1.0 + odds)
        start += 1
        if _uniform(chain, buffers) < _ACCEPTANCE * (odds if odds < 1 else 1.0):
            chain.values[LOG_EVIDENCE] = rows[LOG_WEIGHT, lane]
            # Terms leave before others enter, which may depend on them.
            for is_held in range(1, -1, -1):
                for i in range(low, high):
                    if chain.held[items[i]] == is_held:
                        enqueue(chain, items[i])
            break
    return start if start < stop else 0


@inlined
def _describe_move(
    arrays: WorkingArrays, chain: Chain, buffers: MoveBuffers, move: int, lane: int
) -> None:
    """Put on the sheet the model that toggling a set of terms would give, if the list has it."""
    held, items, toggled = chain.held, arrays.moves.items, buffers.toggled
    terms = range(arrays.moves.starts[move], arrays.moves.starts[move + 1])
    size, cost, n_toggled, n_leaving, is_allowed = chain.counts[TERMS], 0.0, 0, 0, True
    for undoing in range(2):
        for i in terms:
            term, step = items[i], 1 - 2 * held[items[i]]
            held[term] += step
            for k in range(arrays.columns.starts[term], arrays.columns.starts[term + 1]):
                chain.uses[arrays.columns.items[k]] += step
        for i in range(terms.start, terms.start if undoing else terms.stop):
            term, step = items[i], 2 * held[items[i]] - 1
            size, cost = size + step, cost + step * chain.term_costs[term]
            ties = arrays.parents if held[term] else arrays.children
            for k in range(ties.starts[term], ties.starts[term + 1]):
                is_allowed &= held[ties.items[k]] == held[term]
            for k in range(arrays.columns.starts[term], arrays.columns.starts[term + 1]):
                column = arrays.columns.items[k]
                is_member = chain.lines[SIGN, column] < 0
                is_new = (chain.uses[column] > 0) != is_member
                for j in range(n_toggled * is_new):
                    is_new &= toggled[j] != column
                if is_new:  # The leaving columns go first.
                    toggled[n_toggled] = toggled[n_leaving]
                    toggled[n_leaving if is_member else n_toggled] = column
                    n_toggled, n_leaving = n_toggled + 1, n_leaving + is_member
    chain.counts[WORK] += 30
    if is_allowed and arrays.size_costs[size] < np.inf:
        buffers.rows[COLUMNS, lane] = chain.counts[MEMBERS] + n_toggled - 2 * n_leaving
        buffers.rows[sheets.RHO, lane] = _rho_after(arrays, chain, buffers, n_toggled, n_leaving)
        by_size = arrays.size_costs[size] - arrays.size_costs[chain.counts[TERMS]]
        buffers.rows[_MOVE_COSTS, lane] = cost + by_size


@inlined
def next_weak(
    arrays: WorkingArrays, chain: Chain, buffers: MoveBuffers, start: int
) -> tuple[int, float]:
    """Pass over the weak terms from `start`, to the next that is proposed to enter or leave.

    One in the model always is. Any other is with chance 1 − exp(−its hazard × the size's odds).
    Return its spare, or −1 at the end, and the log ratio of the proposal's chances.
    """
    hazards, by_size, size = arrays.weak_hazards, arrays.size_costs, chain.counts[TERMS]
    first, stop = len(arrays.gram), len(arrays.gram) + chain.counts[SPARES]
    leaving, weak, free, chain.counts[SPARES] = -1, len(arrays.weak_terms), stop, 0
    for spare in range(first, stop):
        if not chain.held[spare]:
            free = spare if spare < free else free
            continue
        chain.counts[SPARES] = spare + 1 - first
        if start <= chain.weak_ids[spare] < weak:
            leaving, weak = spare, chain.weak_ids[spare]

    rate = math.exp(by_size[size] - by_size[size + 1])
    wait = -math.log(1.0 - _uniform(chain, buffers))
    is_birth = wait < rate * (hazards[weak] - hazards[start])
    if is_birth:
        low = start
        while low + 1 < weak:  # A binary search.
            middle = (low + weak) // 2
            is_before = wait < rate * (hazards[middle] - hazards[start])
            low, weak = (low, middle) if is_before else (middle, weak)
        weak = low
        lend_spare(arrays, chain, free, weak)
    elif leaving < 0:
        return -1, 0.0
    else:
        rate = math.exp(by_size[size - 1] - by_size[size])
    log_chance = math.log(-math.expm1(-rate * (hazards[weak + 1] - hazards[weak])))
    return (free, -log_chance) if is_birth else (leaving, log_chance)
