"""The kernel of the sampler: sweeps of Metropolis moves, with Rao-Blackwellised inclusion.

Each sweep tries to toggle every working term. It then lets a few members give way to any simple
term, tries the moves on sets of terms, and passes over the weak terms. A
term's credit is its chance of being in, given all the other terms.
"""

from typing import NamedTuple

from mdlprior.fitting.gaussian import evidence as sheets
from mdlprior.fitting.gaussian.evidence import COLUMNS, LOG_WEIGHT, Evidence, fill_sheet
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import inlined, kernel
from mdlprior.runtime.vectors import LANES, store
from mdlprior.search.sampling.lookahead import measure
from mdlprior.search.sampling.scratch import Scratch
from mdlprior.search.sampling.set_moves import next_weak, try_moves
from mdlprior.search.sampling.simple_moves import scan_block, swap
from mdlprior.search.sampling.state import (
    LOG_EVIDENCE,
    MEMBERS,
    MOST_WEAR,
    QUEUED,
    RHO,
    WEAR,
    Chain,
    Layout,
    clear,
    is_spare,
    lend_spare,
    toggle_term,
)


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
    n_spares = len(chain.column_ids) - len(layout.gram)
    n_blocks, n_moves = -(-layout.n_simple // LANES), len(layout.moves.starts) - 1 - n_spares
    first_move = n_blocks + layout.n_swaps
    n_steps = first_move + 1 + (n_spares > 0)
    # A step goes on from `place` until it accepts a move. It puts the move's terms in the queue,
    # so that every toggle, and so the kernel's largest piece of code, is in this one loop.
    sweep, step, place, recorded = 0, 0, 0, 0
    counts[WEAR] = MOST_WEAR
    while True:
        is_rebuilding = counts[WEAR] >= MOST_WEAR and not counts[QUEUED]
        if is_rebuilding:
            clear(layout, chain)
        for i in range(counts[QUEUED]):
            if is_rebuilding and is_spare(layout, chain, chain.queue[i]):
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
            place = scan_block(layout, evidence, chain, scratch, step, place, credits)
        elif step < first_move:
            swap(layout, evidence, chain, scratch)
        else:
            start, stop, log_proposal = place, n_moves, 0.0
            if step > first_move:
                spare, log_proposal = next_weak(layout, chain, scratch, place)
                start = n_moves + spare - len(layout.gram)
                stop, place = (start + 1, chain.weak_ids[spare] + 1) if spare >= 0 else (start, 0)
            start = try_moves(layout, evidence, chain, scratch, start, stop, log_proposal, credits)
            place = place if step > first_move else start
        step += place == 0


@inlined
def _weigh_afresh(layout: Layout, evidence: Evidence, chain: Chain, scratch: Scratch) -> None:
    chain.values[RHO] = measure(layout, chain, scratch, 0)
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
