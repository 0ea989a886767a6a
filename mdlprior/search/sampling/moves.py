"""The kernel of the sampler: sweeps of Metropolis moves, with Rao-Blackwellised inclusion.

Each sweep tries to toggle every working term. It then lets a few members give way to any simple
term, tries the moves on sets of terms, and proposes the birth or death of a few weak terms. A
term's credit is its chance of being in, given all the other terms.
"""

import math
from typing import NamedTuple

import numpy as np

from mdlprior.fitting import evidence as sheets
from mdlprior.fitting.evidence import COLUMNS, LOG_WEIGHT, SHEET_ROWS, Evidence, fill_sheet
from mdlprior.fitting.neighbourhood import RESOLVED
from mdlprior.runtime.arithmetic import exp
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import inlined, kernel
from mdlprior.runtime.random import fill_uniform
from mdlprior.runtime.vectors import LANES, first, lane_numbers, load, store, total, where
from mdlprior.search.sampling.state import (
    ALONG,
    BLOCKS,
    COST,
    CROWDED,
    DIAGONAL,
    DRAWS_USED,
    LOG_EVIDENCE,
    MEMBERS,
    MOST_WEAR,
    QUEUED,
    RHO,
    SIGN,
    TERMS,
    WEAK_TERMS,
    WEAR,
    WORK,
    Chain,
    Layout,
    clear,
    enqueue,
    is_spare,
    lend_spare,
    measure_residual,
    toggle_term,
    update_blocks,
)

# `Scratch.rows` holds a sheet, then these rows, then a row for each block of simple terms.
_THRESHOLDS, _DRAWS, _MOVE_COSTS, BLOCK_ODDS = range(SHEET_ROWS, SHEET_ROWS + 4)

_EAGERNESS = 0.95  # Accepting a little less than always keeps a chain from cycling through ties.
_MOVES_AT_ONCE = 16
_SHEET_WORK = 200


class Scratch(NamedTuple):
    rows: Floats
    seed: Ints
    toggled: Ints
    """The columns that a move would toggle."""
    block: Floats
    """Their part of the swept matrix, with ALONG as a last column."""


class Output(NamedTuple):
    credits: Floats
    """Over (batch, working term)."""
    terms: Ints
    starts: Ints
    """The recorded models' terms, end to end, and where each starts."""
    log_evidence: Floats


@kernel
def run(
    layout: Layout, evidence: Evidence, chain: Chain, scratch: Scratch, out: Output, sweeps: int
) -> None:
    """Fill each batch with this many sweeps, and record models at even steps, to the last."""
    counts, n_sweeps = chain.counts, sweeps * len(out.credits)
    n_blocks, n_moves = -(-layout.n_simple // LANES), len(layout.moves.starts) - 1 - layout.n_spare
    first_move = n_blocks + layout.n_swaps
    n_steps = first_move + 1 + layout.n_weak_moves
    # A step goes on from `place` until it accepts a move. It puts the move's terms in the queue,
    # so that every toggle, and so the kernel's largest piece of code, is in this one loop.
    sweep, step, place, recorded = 0, 0, 0, 0
    counts[WEAR] = MOST_WEAR
    while True:
        is_rebuilding = counts[WEAR] >= MOST_WEAR and not counts[QUEUED]
        if is_rebuilding:
            clear(layout, chain)
        for i in range(counts[QUEUED]):
            if is_rebuilding and is_spare(layout, chain.queue[i]):
                lend_spare(layout, chain, chain.queue[i], chain.weak_ids[chain.queue[i]])
            toggle_term(layout, chain, chain.queue[i])
        counts[QUEUED] = 0
        if is_rebuilding:
            _weigh_afresh(layout, evidence, chain, scratch)
        if counts[WEAR] >= MOST_WEAR:
            continue
        if step == n_steps:
            sweep, step = sweep + 1, 0
            if sweep * len(out.log_evidence) >= (recorded + 1) * n_sweeps:
                _record(chain, out, recorded)
                recorded += 1
            if sweep == n_sweeps:
                break

        credits = out.credits[sweep // sweeps]
        if step < n_blocks:
            place = _scan_block(layout, evidence, chain, scratch, step, place, credits)
        elif step < first_move:
            _swap(layout, evidence, chain, scratch)
        else:
            stop, log_proposal = n_moves, 0.0
            if step > first_move:
                spare, log_proposal = _birth_or_death(layout, chain, scratch)
                place = n_moves + spare - layout.n_simple
                stop = place + (spare >= 0)
            place = _try_moves(layout, evidence, chain, scratch, place, stop, log_proposal, credits)
        step += place == 0


@inlined
def _weigh_afresh(layout: Layout, evidence: Evidence, chain: Chain, scratch: Scratch) -> None:
    measure_residual(layout, chain)
    store(scratch.rows, COLUMNS, chain.counts[MEMBERS])
    store(scratch.rows, sheets.RHO, chain.values[RHO])
    fill_sheet(evidence, scratch.rows)
    chain.values[LOG_EVIDENCE], chain.counts[WEAR] = scratch.rows[LOG_WEIGHT, 0], 0


@inlined
def _record(chain: Chain, out: Output, index: int) -> None:
    stop = out.starts[index]
    for term in range(len(chain.held)):
        out.terms[stop] = chain.term_ids[term]
        stop += chain.held[term]
    out.starts[index + 1], out.log_evidence[index] = stop, chain.values[LOG_EVIDENCE]


@inlined
def _uniform(chain: Chain, scratch: Scratch) -> float:
    lane = chain.counts[DRAWS_USED] % LANES
    if not lane:
        fill_uniform(scratch.rows, _DRAWS, scratch.seed)
    chain.counts[DRAWS_USED] += 1
    return scratch.rows[_DRAWS, lane]


@inlined
def _odds(chain: Chain, scratch: Scratch, costs: Floats) -> Floats:
    """The sheet's models against the present one, given how much more each costs."""
    log_odds = load(scratch.rows, LOG_WEIGHT) - chain.values[LOG_EVIDENCE] - costs
    chain.counts[WORK] += _SHEET_WORK
    return exp(where(log_odds < 200.0, log_odds, 200.0))


@inlined
def _scan_block(
    layout: Layout,
    evidence: Evidence,
    chain: Chain,
    scratch: Scratch,
    b: int,
    start: int,
    credits: Floats,
) -> int:
    """Visit a block's simple terms until one toggles. Return the next lane, or 0 at the end."""
    rows, lines, blocks = scratch.rows, chain.lines, chain.lines.shape[1] // LANES
    stop = layout.n_simple - b * LANES
    stop = stop if stop < LANES else LANES
    if not start:
        fill_uniform(rows, _THRESHOLDS, scratch.seed)
    diagonal, along = load(lines, DIAGONAL * blocks + b), load(lines, ALONG * blocks + b)
    signs = load(lines, SIGN * blocks + b)
    is_open = (load(lines, BLOCKS * blocks + b) <= 0.0) & (signs * diagonal > RESOLVED)
    store(rows, COLUMNS, signs + chain.counts[MEMBERS])
    store(rows, sheets.RHO, where(is_open, chain.values[RHO] - along * along / diagonal, np.inf))
    fill_sheet(evidence, rows)

    size, by_size, signs = chain.counts[TERMS], layout.size_costs, load(lines, SIGN * blocks + b)
    costs = where(signs > 0.0, by_size[size + 1], by_size[size - 1]) - by_size[size]
    odds = _odds(chain, scratch, costs + signs * load(lines, COST * blocks + b))
    thresholds, lanes = load(rows, _THRESHOLDS), lane_numbers(rows)
    lane = first((thresholds < odds * _EAGERNESS) & (thresholds < _EAGERNESS) & (lanes >= start))
    # The model stood for this many of the block's steps, and each is a draw for all of its terms.
    steps = (lane + 1 if lane < stop else stop) - start
    chances = where(signs > 0.0, odds, 1.0) / (1.0 + odds)
    store(credits, b, load(credits, b) + where(lanes < stop, chances * (steps / stop), 0.0))
    if lane < stop:
        enqueue(chain, b * LANES + lane)
        chain.values[LOG_EVIDENCE] = rows[LOG_WEIGHT, lane]
    return lane + 1 if lane + 1 < stop else 0


@inlined
def _swap(layout: Layout, evidence: Evidence, chain: Chain, scratch: Scratch) -> None:
    """Let a random member give way to a simple term, chosen by its weight in that place."""
    rows, lines, blocks = scratch.rows, chain.lines, chain.lines.shape[1] // LANES
    place = int(_uniform(chain, scratch) * chain.counts[MEMBERS])
    leaving = chain.members[place]
    if not chain.counts[MEMBERS] or lines[BLOCKS, leaving] > 0:
        return
    update_blocks(layout, chain, leaving, -1)
    scale, slope, odds_sum = -1.0 / lines[DIAGONAL, leaving], lines[ALONG, leaving], 0.0
    for b in range(-(-layout.n_simple // LANES)):
        row = load(chain.swept, place * blocks + b)
        diagonal = load(lines, DIAGONAL * blocks + b) + row * row * scale
        along = load(lines, ALONG * blocks + b) + row * (slope * scale)
        is_open = (load(lines, BLOCKS * blocks + b) <= 0.0) & (load(lines, SIGN * blocks + b) > 0.0)
        rho = chain.values[RHO] + slope * slope * scale - along * along / diagonal
        store(rows, COLUMNS, chain.counts[MEMBERS])
        store(rows, sheets.RHO, where(is_open & (diagonal > RESOLVED), rho, np.inf))
        fill_sheet(evidence, rows)
        odds = _odds(chain, scratch, load(lines, COST * blocks + b) - lines[COST, leaving])
        store(rows, BLOCK_ODDS + b, odds)
        odds_sum += total(odds)
    update_blocks(layout, chain, leaving, 1)

    threshold = _uniform(chain, scratch) / _EAGERNESS
    if threshold >= 1 or threshold >= odds_sum:
        return
    entering, odds_in, left = 0, 0.0, _uniform(chain, scratch) * odds_sum
    for term in range(layout.n_simple):
        if left >= 0 and rows[BLOCK_ODDS + term // LANES, term % LANES] > 0:
            entering, odds_in = term, rows[BLOCK_ODDS + term // LANES, term % LANES]
            left -= odds_in
    if threshold * (odds_sum - odds_in + 1) < odds_sum:
        chain.values[LOG_EVIDENCE] += (
            math.log(odds_in) + lines[COST, entering] - lines[COST, leaving]
        )
        enqueue(chain, leaving)
        enqueue(chain, entering)


@inlined
def _try_moves(
    layout: Layout,
    evidence: Evidence,
    chain: Chain,
    scratch: Scratch,
    start: int,
    stop: int,
    log_proposal: float,
    credits: Floats,
) -> int:
    """Try a few of these moves, until one is accepted. Return the next, or 0 at the end.

    `log_proposal` is ln(chance of proposing the way back / of proposing the move).
    """
    rows, starts, items = scratch.rows, layout.moves.starts, layout.moves.items
    n_lanes = stop - start if stop - start < _MOVES_AT_ONCE else _MOVES_AT_ONCE
    if n_lanes:
        store(rows, sheets.RHO, np.inf)
        store(rows, _MOVE_COSTS, 0.0)
        for lane in range(n_lanes):
            _describe_move(layout, chain, scratch, start + lane, lane)
        fill_sheet(evidence, rows)
        store(rows, _MOVE_COSTS, _odds(chain, scratch, load(rows, _MOVE_COSTS) - log_proposal))
    for lane in range(n_lanes):
        low, high, odds = starts[start], starts[start + 1], rows[_MOVE_COSTS, lane]
        if high == low + 1:
            credits[items[low]] += (1.0 if chain.held[items[low]] else odds) / (1.0 + odds)
        start += 1
        if _uniform(chain, scratch) < _EAGERNESS * (odds if odds < 1 else 1.0):
            chain.values[LOG_EVIDENCE] = rows[LOG_WEIGHT, lane]
            for is_held in range(
                1, -1, -1
            ):  # Terms leave before others enter, which may depend on them.
                for i in range(low, high):
                    if chain.held[items[i]] == is_held:
                        enqueue(chain, items[i])
            break
    return start if start < stop else 0


@inlined
def _describe_move(layout: Layout, chain: Chain, scratch: Scratch, move: int, lane: int) -> None:
    """Put on the sheet the model that toggling a set of terms would give, if the list has it."""
    held, items, toggled = chain.held, layout.moves.items, scratch.toggled
    terms = range(layout.moves.starts[move], layout.moves.starts[move + 1])
    size, cost, n_toggled, n_leaving, is_allowed = chain.counts[TERMS], 0.0, 0, 0, True
    for undoing in range(2):
        for i in terms:
            term, step = items[i], 1 - 2 * held[items[i]]
            held[term] += step
            for k in range(layout.columns.starts[term], layout.columns.starts[term + 1]):
                chain.uses[layout.columns.items[k]] += step
        for i in range(terms.start, terms.start if undoing else terms.stop):
            term, step = items[i], 2 * held[items[i]] - 1
            size, cost = size + step, cost + step * chain.term_costs[term]
            ties = layout.parents if held[term] else layout.children
            for k in range(ties.starts[term], ties.starts[term + 1]):
                is_allowed &= held[ties.items[k]] == held[term]
            for k in range(layout.columns.starts[term], layout.columns.starts[term + 1]):
                column = layout.columns.items[k]
                is_member = chain.lines[SIGN, column] < 0
                is_new = (chain.uses[column] > 0) != is_member
                for j in range(n_toggled * is_new):
                    is_new &= toggled[j] != column
                if is_new:  # The leaving columns go first.
                    toggled[n_toggled] = toggled[n_leaving]
                    toggled[n_leaving if is_member else n_toggled] = column
                    n_toggled, n_leaving = n_toggled + 1, n_leaving + is_member
    chain.counts[WORK] += 30
    if is_allowed and layout.size_costs[size] < np.inf:
        scratch.rows[COLUMNS, lane] = chain.counts[MEMBERS] + n_toggled - 2 * n_leaving
        scratch.rows[sheets.RHO, lane] = _rho_after(layout, chain, scratch, n_toggled, n_leaving)
        by_size = layout.size_costs[size] - layout.size_costs[chain.counts[TERMS]]
        scratch.rows[_MOVE_COSTS, lane] = cost + by_size


@inlined
def _rho_after(
    layout: Layout, chain: Chain, scratch: Scratch, n_toggled: int, n_leaving: int
) -> float:
    """ρ once the columns in `scratch.toggled` have left or entered; infinite if they are dependent."""
    block, toggled, size = scratch.block, scratch.toggled, chain.counts[MEMBERS]
    for i in range(n_toggled):
        column = toggled[i]
        block[i, i], block[i, n_toggled] = chain.lines[DIAGONAL, column], chain.lines[ALONG, column]
        for j in range(i + 1, n_toggled):
            if i < n_leaving:
                block[i, j] = chain.swept[chain.places[column], toggled[j]]
            else:
                entry = layout.gram[column, toggled[j]]
                for a in range(size):
                    entry -= chain.member_gram[a, column] * chain.swept[a, toggled[j]]
                block[i, j] = entry
    chain.counts[WORK] += n_toggled * n_toggled * (size + n_toggled // 8) // 2
    rho = chain.values[RHO]
    for i in range(n_toggled):
        if i >= n_leaving and block[i, i] <= RESOLVED:
            return np.inf
        rho -= block[i, n_toggled] ** 2 / block[i, i]
        for j in range(i + 1, n_toggled):
            multiplier = block[i, j] / block[i, i]
            for k in range(np.uint64(j), np.uint64(n_toggled + 1)):
                block[j, k] -= multiplier * block[i, k]
    return rho


@inlined
def _birth_or_death(layout: Layout, chain: Chain, scratch: Scratch) -> tuple[int, float]:
    """Propose, with equal chances, that a weak term enter or that one in the model leave.

    Return its spare, or −1 if there is none, and the log ratio of the proposal's chances.
    """
    chances, n_weak = layout.weak_chances, chain.counts[WEAK_TERMS]
    is_birth, draw = _uniform(chain, scratch) < 0.5, _uniform(chain, scratch)
    weak, step = 0, 1 << 24
    while step:  # A binary search.
        weak += step * (weak + step < len(chances) - 1 and chances[weak + step] <= draw)
        step >>= 1
    chosen, rank = -1, int(draw * n_weak)
    for spare in range(layout.n_simple, layout.n_simple + layout.n_spare):
        if is_birth and chain.held[spare] and chain.weak_ids[spare] == weak:
            return -1, 0.0
        if is_birth != chain.held[spare] and (is_birth or rank == 0):
            chosen = spare
        rank -= chain.held[spare]
    if chosen < 0:
        chain.counts[CROWDED] += is_birth
        return -1, 0.0
    if is_birth:
        lend_spare(layout, chain, chosen, weak)
    weak = chain.weak_ids[chosen]
    log_ratio = math.log((chances[weak + 1] - chances[weak]) * (n_weak + is_birth))
    return chosen, -log_ratio if is_birth else log_ratio
