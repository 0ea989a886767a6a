"""The kernel of the sampler: sweeps of Metropolis moves, with Rao-Blackwellised inclusion.

Each sweep tries to toggle every working term. It then lets a few members give way to any simple
term, tries the moves on sets of terms, and passes over the weak terms. A term's credit is its
chance of being in, given all the other terms.
"""

from typing import NamedTuple

from mdlprior.fitting.gaussian import evidence as sheets
from mdlprior.fitting.gaussian.evidence import COLUMNS, LOG_WEIGHT, Evidence, fill_sheet
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import inlined, kernel
from mdlprior.runtime.vectors import LANES, store
from mdlprior.search.sampling import moves, state
from mdlprior.search.sampling.moves import MoveBuffers
from mdlprior.search.sampling.state import MOST_WEAR, QUEUED, WEAR, Chain, WorkingArrays


class SweepOutput(NamedTuple):
    credits: Floats
    """Over (batch, working term)."""
    terms: Ints
    starts: Ints
    """The recorded models' terms, end to end, and where each starts."""
    log_evidence: Floats


@kernel
def run(
    arrays: WorkingArrays,
    evidence: Evidence,
    chain: Chain,
    buffers: MoveBuffers,
    out: SweepOutput,
    sweeps: int,
) -> None:
    """Fill each batch with this many sweeps, and record models at even steps, to the last."""
    counts, n_sweeps = chain.counts, sweeps * len(out.credits)
    n_spares = len(chain.column_ids) - len(arrays.gram)
    n_blocks, n_moves = -(-arrays.n_simple // LANES), len(arrays.moves.starts) - 1 - n_spares
    first_move = n_blocks + arrays.n_swaps
    n_steps = first_move + 1 + (n_spares > 0)
    # A step goes on from `place` until it accepts a move. It puts the move's terms in the queue,
    # so that every toggle, and so the kernel's largest piece of code, is in this one loop.
    sweep, step, place, recorded = 0, 0, 0, 0
    counts[WEAR] = MOST_WEAR
    while True:
        is_rebuilding = counts[WEAR] >= MOST_WEAR and not counts[QUEUED]
        if is_rebuilding:
            state.clear(arrays, chain)
        for i in range(counts[QUEUED]):
            if is_rebuilding and state.is_spare(arrays, chain, chain.queue[i]):
                state.lend_spare(arrays, chain, chain.queue[i], chain.weak_ids[chain.queue[i]])
            state.toggle_term(arrays, chain, chain.queue[i])
        counts[QUEUED] = 0
        if is_rebuilding:
            _weigh_afresh(arrays, evidence, chain, buffers)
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
            place = moves.scan_block(arrays, evidence, chain, buffers, step, place, credits)
        elif step < first_move:
            moves.swap(arrays, evidence, chain, buffers)
        else:
            start, stop, log_proposal = place, n_moves, 0.0
            if step > first_move:
                spare, log_proposal = moves.next_weak(arrays, chain, buffers, place)
                start = n_moves + spare - len(arrays.gram)
                stop, place = (start + 1, chain.weak_ids[spare] + 1) if spare >= 0 else (start, 0)
            start = moves.try_moves(
                arrays, evidence, chain, buffers, start, stop, log_proposal, credits
            )
            place = place if step > first_move else start
        step += place == 0


@inlined
def _weigh_afresh(
    arrays: WorkingArrays, evidence: Evidence, chain: Chain, buffers: MoveBuffers
) -> None:
    chain.values[state.RHO] = moves.measure(arrays, chain, buffers, 0)
    store(buffers.rows, COLUMNS, chain.counts[state.MEMBERS])
    store(buffers.rows, sheets.RHO, chain.values[state.RHO])
    fill_sheet(evidence, buffers.rows)
    chain.values[state.LOG_EVIDENCE], chain.counts[WEAR] = buffers.rows[LOG_WEIGHT, 0], 0


@inlined
def _record(chain: Chain, out: SweepOutput, index: int) -> None:
    stop = out.starts[index]
    for term in range(len(chain.held)):
        out.terms[stop] = chain.term_ids[term]
        stop += chain.held[term]
    out.starts[index + 1], out.log_evidence[index] = stop, chain.values[state.LOG_EVIDENCE]
