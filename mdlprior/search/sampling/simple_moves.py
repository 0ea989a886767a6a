"""Moves of simple terms, which weigh a whole block of them on one sheet."""

import math

import numpy as np

from mdlprior.fitting.gaussian import evidence as sheets
from mdlprior.fitting.gaussian.evidence import COLUMNS, LOG_WEIGHT, Evidence, fill_sheet
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import inlined
from mdlprior.runtime.random import fill_uniform
from mdlprior.runtime.vectors import LANES, first, lane_numbers, load, store, total, where
from mdlprior.search.sampling.lookahead import CANCELLED, rho_after
from mdlprior.search.sampling.scratch import (
    BLOCK_ODDS,
    EAGERNESS,
    THRESHOLDS,
    Scratch,
    sheet_odds,
    uniform,
)
from mdlprior.search.sampling.state import (
    ALONG,
    BLOCKS,
    COST,
    DIAGONAL,
    LOG_EVIDENCE,
    MEMBERS,
    RHO,
    SIGN,
    TERMS,
    Chain,
    Layout,
    enqueue,
    update_blocks,
)


@inlined
def scan_block(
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
        fill_uniform(rows, THRESHOLDS, scratch.seed)
    diagonal, along = load(lines, DIAGONAL * blocks + b), load(lines, ALONG * blocks + b)
    signs = load(lines, SIGN * blocks + b)
    is_open = (load(lines, BLOCKS * blocks + b) <= 0.0) & (signs * diagonal > layout.resolved)
    store(rows, COLUMNS, signs + chain.counts[MEMBERS])
    store(rows, sheets.RHO, where(is_open, chain.values[RHO] - along * along / diagonal, np.inf))
    fill_sheet(evidence, rows)

    size, by_size, signs = chain.counts[TERMS], layout.size_costs, load(lines, SIGN * blocks + b)
    costs = where(signs > 0.0, by_size[size + 1], by_size[size - 1]) - by_size[size]
    odds = sheet_odds(chain, scratch, costs + signs * load(lines, COST * blocks + b))
    thresholds, lanes = load(rows, THRESHOLDS), lane_numbers(rows)
    lane = first((thresholds < odds * EAGERNESS) & (thresholds < EAGERNESS) & (lanes >= start))
    # The model stood for this many of the block's steps, and each is a draw for all of its terms.
    steps = (lane + 1 if lane < stop else stop) - start
    chances = where(signs > 0.0, odds, 1.0) / (1.0 + odds)
    store(credits, b, load(credits, b) + where(lanes < stop, chances * (steps / stop), 0.0))
    if lane < stop:
        enqueue(chain, b * LANES + lane)
        chain.values[LOG_EVIDENCE] = rows[LOG_WEIGHT, lane]
    return lane + 1 if lane + 1 < stop else 0


@inlined
def swap(layout: Layout, evidence: Evidence, chain: Chain, scratch: Scratch) -> None:
    """Let a random member give way to a simple term, chosen by its weight in that place."""
    rows, lines, blocks = scratch.rows, chain.lines, chain.lines.shape[1] // LANES
    place = int(uniform(chain, scratch) * chain.counts[MEMBERS])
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
        without = chain.values[RHO] + slope * slope * scale
        rho = where(
            is_open & (diagonal > layout.resolved), without - along * along / diagonal, np.inf
        )
        store(rows, COLUMNS, chain.counts[MEMBERS])
        store(rows, sheets.RHO, rho)
        for lane in range(first(rho < CANCELLED * without), LANES):
            if rows[sheets.RHO, lane] < CANCELLED * without:
                scratch.toggled[0], scratch.toggled[1] = leaving, b * LANES + lane
                rows[sheets.RHO, lane] = rho_after(layout, chain, scratch, 2, 1)
        fill_sheet(evidence, rows)
        odds = sheet_odds(chain, scratch, load(lines, COST * blocks + b) - lines[COST, leaving])
        store(rows, BLOCK_ODDS + b, odds)
        odds_sum += total(odds)
    update_blocks(layout, chain, leaving, 1)

    threshold = uniform(chain, scratch) / EAGERNESS
    if threshold >= 1 or threshold >= odds_sum:
        return
    entering, odds_in, left = 0, 0.0, uniform(chain, scratch) * odds_sum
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
