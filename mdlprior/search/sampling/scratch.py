"""The working space that every kind of move uses: a sheet, and random draws."""

from typing import NamedTuple

from mdlprior.fitting.gaussian.evidence import LOG_WEIGHT, SHEET_ROWS
from mdlprior.runtime.arithmetic import exp
from mdlprior.runtime.arrays import Floats, Ints
from mdlprior.runtime.jit import inlined
from mdlprior.runtime.random import fill_uniform
from mdlprior.runtime.vectors import LANES, load, where
from mdlprior.search.sampling.state import (
    DRAWS_USED,
    LOG_EVIDENCE,
    WORK,
    Chain,
)

# `Scratch.rows` holds a sheet, then these rows, then a row for each block of simple terms.
THRESHOLDS, _DRAWS, MOVE_COSTS, BLOCK_ODDS = range(SHEET_ROWS, SHEET_ROWS + 4)

EAGERNESS = 0.95  # Accepting a little less than always keeps a chain from cycling through ties.
_SHEET_WORK = 200


class Scratch(NamedTuple):
    rows: Floats
    seed: Ints
    toggled: Ints
    """The columns that a move would toggle."""
    block: Floats
    """Their part of the swept matrix, with ALONG as a last column."""


@inlined
def uniform(chain: Chain, scratch: Scratch) -> float:
    lane = chain.counts[DRAWS_USED] % LANES
    if not lane:
        fill_uniform(scratch.rows, _DRAWS, scratch.seed)
    chain.counts[DRAWS_USED] += 1
    return scratch.rows[_DRAWS, lane]


@inlined
def sheet_odds(chain: Chain, scratch: Scratch, costs: Floats) -> Floats:
    """The sheet's models against the present one, given how much more each costs."""
    log_odds = load(scratch.rows, LOG_WEIGHT) - chain.values[LOG_EVIDENCE] - costs
    chain.counts[WORK] += _SHEET_WORK
    # Where rounding has left the present model with no weight either, NaN must give odds of 0.
    return exp(where(log_odds > 200.0, 200.0, log_odds))
