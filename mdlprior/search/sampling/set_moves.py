"""Moves that toggle any set of terms, and the births and deaths of weak terms."""

import math

import numpy as np

from mdlprior.fitting.gaussian import evidence as sheets
from mdlprior.fitting.gaussian.evidence import COLUMNS, LOG_WEIGHT, Evidence, fill_sheet
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined
from mdlprior.runtime.vectors import load, store
from mdlprior.search.sampling.lookahead import rho_after
from mdlprior.search.sampling.scratch import (
    EAGERNESS,
    MOVE_COSTS,
    Scratch,
    sheet_odds,
    uniform,
)
from mdlprior.search.sampling.state import (
    LOG_EVIDENCE,
    MEMBERS,
    SIGN,
    SPARES,
    TERMS,
    WORK,
    Chain,
    Layout,
    enqueue,
    lend_spare,
)

_MOVES_AT_ONCE = 16


@inlined
def try_moves(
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
        store(rows, MOVE_COSTS, 0.0)
        for lane in range(n_lanes):
            _describe_move(layout, chain, scratch, start + lane, lane)
        fill_sheet(evidence, rows)
        store(rows, MOVE_COSTS, sheet_odds(chain, scratch, load(rows, MOVE_COSTS) - log_proposal))
    for lane in range(n_lanes):
        low, high, odds = starts[start], starts[start + 1], rows[MOVE_COSTS, lane]
        if high == low + 1:
            credits[items[low]] += (1.0 if chain.held[items[low]] else odds) / (1.0 + odds)
        start += 1
        if uniform(chain, scratch) < EAGERNESS * (odds if odds < 1 else 1.0):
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
        scratch.rows[sheets.RHO, lane] = rho_after(layout, chain, scratch, n_toggled, n_leaving)
        by_size = layout.size_costs[size] - layout.size_costs[chain.counts[TERMS]]
        scratch.rows[MOVE_COSTS, lane] = cost + by_size


@inlined
def next_weak(layout: Layout, chain: Chain, scratch: Scratch, start: int) -> tuple[int, float]:
    """Pass over the weak terms from `start`, to the next that is proposed to enter or leave.

    One in the model always is. Any other is with chance 1 − exp(−its hazard × the size's odds).
    Return its spare, or −1 at the end, and the log ratio of the proposal's chances.
    """
    hazards, by_size, size = layout.weak_hazards, layout.size_costs, chain.counts[TERMS]
    first, stop = len(layout.gram), len(layout.gram) + chain.counts[SPARES]
    leaving, weak, free, chain.counts[SPARES] = -1, len(layout.weak_terms), stop, 0
    for spare in range(first, stop):
        if not chain.held[spare]:
            free = spare if spare < free else free
            continue
        chain.counts[SPARES] = spare + 1 - first
        if start <= chain.weak_ids[spare] < weak:
            leaving, weak = spare, chain.weak_ids[spare]

    rate = math.exp(by_size[size] - by_size[size + 1])
    wait = -math.log(1.0 - uniform(chain, scratch))
    is_birth = wait < rate * (hazards[weak] - hazards[start])
    if is_birth:
        low = start
        while low + 1 < weak:  # A binary search.
            middle = (low + weak) // 2
            low, weak = (
                (low, middle)
                if wait < rate * (hazards[middle] - hazards[start])
                else (middle, weak)
            )
        weak = low
        lend_spare(layout, chain, free, weak)
    elif leaving < 0:
        return -1, 0.0
    else:
        rate = math.exp(by_size[size - 1] - by_size[size])
    log_chance = math.log(-math.expm1(-rate * (hazards[weak + 1] - hazards[weak])))
    return (free, -log_chance) if is_birth else (leaving, log_chance)
