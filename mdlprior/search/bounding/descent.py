"""The kernel of branch and bound. It knows a criterion only through its limits on ρ.

A node's model is every term not yet dropped. Dropping column j raises ρ by slope²/V[j, j], where
V is the inverse Gram matrix, and updates both. Each dropped column makes a new *stage* of those
numbers. A row of V is brought up to a stage only when its column is dropped there.

At a node, the open term that would be missed most is dropped in one child, and held from then on.
"""

from typing import NamedTuple

import numpy as np

from mdlprior.runtime import vectors
from mdlprior.runtime.arrays import Floats, Ints, Ragged
from mdlprior.runtime.jit import inlined, kernel, routine
from mdlprior.runtime.vectors import LANES, first, largest, load, store, total, where

OPEN, HELD, DROPPED = range(3)
# The rows of a stage. IS_OPEN is 1 for the columns of open terms, and else 0.
SLOPES, DIAGONAL, IS_OPEN, _HARMS = range(4)
STAGE_ROWS = 4
# The fields of a node, in `Stack.nodes`.
STAGE, HELD_TERMS, HELD_COLUMNS, TERMS, COLUMNS, _TRAIL, _BRANCH, _IS_ENTERED = range(8)
NODE_FIELDS = 8
# The fields of `Stack.counts`.
DEPTH, _TRAIL_LENGTH, VISITED, FOUND = range(4)


class OpenTerms(NamedTuple):
    columns: Ragged
    parents: Ragged
    children: Ragged
    column_terms: Ints
    hold_factors: Floats
    drop_factors: Floats
    harm_scales: Floats
    """Dropping any columns raises ρ by at least the sum of their slope² times these."""


class Limits(NamedTuple):
    """A model can beat the cut only if ρ < by_columns[m]·by_terms[k]·(its terms' factors)."""

    by_columns: Floats
    by_terms: Floats
    least_steps: Floats
    """From m columns on, each further one divides a limit by at least 1 + least_steps[m]."""


class Stack(NamedTuple):
    """All of the search's state, so that it can pause and go on."""

    states: Ints
    trail: Ints
    """The terms that are not open, in the order in which they were decided."""
    nodes: Ints
    factors: Floats
    """For each node, the product of its decided terms' factors."""
    rho: Floats
    pivots: Ints
    stages: Floats
    inverses: Floats
    """Over (stage, row, column)."""
    fresh_until: Ints
    """For each row of V, the deepest stage at which it is up to date."""
    counts: Ints
    found: Ints
    """The `states` of the models that may beat the cut."""


@kernel
def descend(terms: OpenTerms, limits: Limits, stack: Stack, last_visit: int) -> None:
    """Go on until the tree is done, `found` is full, or the count of visits reaches its limit."""
    nodes, counts = stack.nodes, stack.counts
    while counts[DEPTH] >= 0 and counts[VISITED] < last_visit and counts[FOUND] < len(stack.found):
        depth = counts[DEPTH]
        node = nodes[depth]
        rho = stack.rho[node[STAGE]]
        if node[_IS_ENTERED]:
            _undo(stack, node[_TRAIL])
            _hold(terms, stack, depth, node[_BRANCH])
        else:
            node[_IS_ENTERED] = 1
            counts[VISITED] += 1
            if rho < _limit(limits, node[TERMS], node[COLUMNS], stack.factors[depth]):
                for t in range(len(stack.states)):
                    stack.found[counts[FOUND], t] = stack.states[t]
                counts[FOUND] += 1
        if not _branch(terms, limits, stack, depth):
            counts[DEPTH] -= 1


@routine
def _limit(limits: Limits, n_terms: int, n_columns: int, factor: float) -> float:
    return limits.by_columns[n_columns] * limits.by_terms[n_terms] * factor


@inlined
def _branch(terms: OpenTerms, limits: Limits, stack: Stack, depth: int) -> bool:
    """Hold the terms that cannot be spared, and enter the next child, if one may beat the cut."""
    node = stack.nodes[depth]
    stage, rho = stack.stages[node[STAGE]], stack.rho[node[STAGE]]
    blocks = stage.shape[1] // LANES
    limit = _limit(limits, node[HELD_TERMS], node[HELD_COLUMNS], stack.factors[depth])
    while rho < limit:
        # Each open column either harms the fit by leaving, or lowers the limit by staying.
        column, harm, least, step = -1, 0.0, 0.0, rho * limits.least_steps[node[HELD_COLUMNS]]
        for b in range(blocks):
            is_open = load(stage, IS_OPEN * blocks + b) > 0.0
            harms = where(is_open, load(stage, _HARMS * blocks + b), -1.0)
            slopes = load(stage, SLOPES * blocks + b)
            shares = slopes * slopes * load(terms.harm_scales, b)
            least += total(where(is_open, where(shares < step, shares, step), 0.0))
            most = largest(harms)
            if most >= harm:
                column, harm = b * LANES + first(harms >= most), most
        if column < 0 or rho + least >= limit:
            return False
        term = terms.column_terms[column]
        if rho + harm < limit:
            node[_BRANCH], node[_TRAIL] = term, stack.counts[_TRAIL_LENGTH]
            _drop(terms, stack, depth, term)
            return True
        _hold(terms, stack, depth, term)
        limit = _limit(limits, node[HELD_TERMS], node[HELD_COLUMNS], stack.factors[depth])
    return False


@routine
def _hold(terms: OpenTerms, stack: Stack, depth: int, term: int) -> None:
    node, stop = stack.nodes[depth], terms.parents.starts[term + 1]
    for i in range(terms.parents.starts[term], stop + 1):
        t = terms.parents.items[i] if i < stop else term
        if stack.states[t] == OPEN:
            _decide(stack, t, HELD)
            stack.factors[depth] *= terms.hold_factors[t]
            node[HELD_TERMS] += 1
            for column in range(terms.columns.starts[t], terms.columns.starts[t + 1]):
                stack.stages[node[STAGE], IS_OPEN, column] = 0.0
                node[HELD_COLUMNS] += 1


@inlined
def _drop(terms: OpenTerms, stack: Stack, depth: int, term: int) -> None:
    """Make the child without this term and its children the current node."""
    child, stop = stack.nodes[depth + 1], terms.children.starts[term + 1]
    for field in range(COLUMNS + 1):
        child[field] = stack.nodes[depth, field]
    child[_IS_ENTERED], stack.factors[depth + 1] = 0, stack.factors[depth]
    for i in range(terms.children.starts[term], stop + 1):
        t = terms.children.items[i] if i < stop else term
        if stack.states[t] == OPEN:
            _decide(stack, t, DROPPED)
            stack.factors[depth + 1] *= terms.drop_factors[t]
            child[TERMS] -= 1
            for column in range(terms.columns.starts[t], terms.columns.starts[t + 1]):
                _drop_column(stack, child[STAGE], column)
                child[STAGE] += 1
                child[COLUMNS] -= 1
    stack.counts[DEPTH] += 1


@routine
def _drop_column(stack: Stack, stage: int, column: int) -> None:
    """Fill the stage after this one."""
    inverses, fresh_until = stack.inverses, stack.fresh_until
    width = inverses.shape[1]
    blocks, row = inverses.shape[2] // LANES, column
    for j in range(width):
        fresh_until[j] = fresh_until[j] if fresh_until[j] < stage else stage
    for h in range(fresh_until[row], stage):
        pivot = stack.pivots[h]
        multiplier = inverses[h, pivot, row] / inverses[h, pivot, pivot]
        for b in range(blocks):
            value = load(inverses, (h * width + row) * blocks + b)
            value = value - multiplier * load(inverses, (h * width + pivot) * blocks + b)
            store(inverses, ((h + 1) * width + row) * blocks + b, value)
    fresh_until[row], stack.pivots[stage] = stage, column

    old, new = stack.stages[stage], stack.stages[stage + 1]
    scale, slope = 1.0 / inverses[stage, row, column], old[SLOPES, column]
    stack.rho[stage + 1] = stack.rho[stage] + slope * slope * scale
    for b in range(blocks):
        entries = load(inverses, (stage * width + row) * blocks + b)
        slopes = load(old, SLOPES * blocks + b) - entries * (slope * scale)
        diagonal = load(old, DIAGONAL * blocks + b) - entries * entries * scale
        store(new, SLOPES * blocks + b, slopes)
        store(new, DIAGONAL * blocks + b, diagonal)
        store(new, IS_OPEN * blocks + b, load(old, IS_OPEN * blocks + b))
        store(new, _HARMS * blocks + b, slopes * slopes / where(diagonal > 0.5, diagonal, 0.5))
    new[IS_OPEN, column] = 0.0


@inlined
def _decide(stack: Stack, term: int, state: int) -> None:
    stack.states[term] = state
    stack.trail[stack.counts[_TRAIL_LENGTH]] = term
    stack.counts[_TRAIL_LENGTH] += 1


@inlined
def _undo(stack: Stack, length: int) -> None:
    for i in range(length, stack.counts[_TRAIL_LENGTH]):
        stack.states[stack.trail[i]] = OPEN
    stack.counts[_TRAIL_LENGTH] = length


def new_stack(inverse: Floats, slopes: Floats, rho: float, n_terms: int, room: int) -> Stack:
    """The root, where every term is open. The columns must have length 1."""
    width = len(slopes)
    padded = vectors.whole_vectors(width)
    stages = vectors.new_array(width + 1, STAGE_ROWS, padded)
    stages[0] = 0
    diagonal = np.diagonal(inverse)
    stages[0, :, :width] = slopes, diagonal, np.ones(width), slopes**2 / diagonal
    inverses = vectors.new_array(width, width, padded)
    inverses[0] = 0
    inverses[0, :, :width] = inverse
    return Stack(
        np.full(n_terms, OPEN),
        np.empty(n_terms, dtype=int),
        np.zeros((n_terms + 1, NODE_FIELDS), dtype=int),
        np.ones(n_terms + 1),
        np.full(width + 1, rho),
        np.empty(width, dtype=int),
        stages,
        inverses,
        np.zeros(width, dtype=int),
        np.zeros(4, dtype=int),
        np.empty((room, n_terms), dtype=int),
    )
