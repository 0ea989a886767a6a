"""A chain's present model, as a swept Gram matrix that one column at a time enters or leaves.

The kernels see only the *working* columns and terms. A simple term, which has one column to
itself, has that column's number. So does a *spare* column, which a weak term borrows while it is
in the model. The other terms are numbered after the last column.

The model's columns are its *members*, and only they have rows of the swept matrix. Toggling
column j changes ρ by −ALONG[j]²/DIAGONAL[j]. Outside the model, these are the column's product
with the residual and its squared distance from the model's span. Inside, they are its slope and
minus its entry of the inverse Gram matrix.
"""

from typing import NamedTuple

from mdlprior.fitting.least_squares import dot
from mdlprior.runtime.arrays import Floats, Ints, Ragged
from mdlprior.runtime.jit import inlined, routine
from mdlprior.runtime.vectors import LANES, load, store

# The rows of `Chain.lines`. SIGN is −1 for a member, and else 1. BLOCKS counts what stops a simple
# term from toggling: absent parents, and present children. It is 1 for any other column.
DIAGONAL, ALONG, SIGN, BLOCKS, COST, _ROW = range(6)
LINES = 6
# The fields of `Chain.counts` and `Chain.values`. No spare past the first SPARES is in use.
MEMBERS, TERMS, SPARES, QUEUED, WEAR, DRAWS_USED, WORK = range(7)
COUNT_FIELDS = 7
RHO, LOG_EVIDENCE = range(2)

MOST_WEAR = 4000
"""Toggles after which the state is rebuilt, before rounding errors can add up."""


class WorkingArrays(NamedTuple):
    """What every chain shares."""

    vectors: Floats
    response: Floats
    """As a matrix of one row."""
    correlations: Floats
    gram: Floats
    """Over the working columns, padded to whole vectors. The spares come after them."""
    n_simple: int
    columns: Ragged
    parents: Ragged
    children: Ragged
    size_costs: Floats
    moves: Ragged
    """Sets of terms to toggle together: those of each sweep, then each spare alone."""
    weak_terms: Ints
    weak_columns: Ints
    weak_costs: Floats
    weak_gram: Floats
    """Over (weak term, working column)."""
    weak_hazards: Floats
    """The running sum, from 0, of the rates at which the weak terms are proposed."""
    n_swaps: int
    resolved: float
    """A column at a smaller squared distance from the model's span may not enter."""


class Chain(NamedTuple):
    held: Ints
    """Over the working terms."""
    term_costs: Floats
    term_ids: Ints
    column_ids: Ints
    """The list's own numbers for the working terms and columns."""
    weak_ids: Ints
    """For each spare, its term's place among the weak terms."""
    queue: Ints
    """The terms to toggle next."""
    uses: Ints
    """How many held terms have each column."""
    members: Ints
    places: Ints
    """Where each member stands in `members`, `swept` and `member_gram`."""
    lines: Floats
    swept: Floats
    member_gram: Floats
    residual: Floats
    counts: Ints
    values: Floats


@inlined
def is_spare(arrays: WorkingArrays, chain: Chain, term: int) -> bool:
    return len(arrays.gram) <= term < len(chain.column_ids)


@inlined
def enqueue(chain: Chain, term: int) -> None:
    chain.queue[chain.counts[QUEUED]] = term
    chain.counts[QUEUED] += 1


@inlined
def toggle_term(arrays: WorkingArrays, chain: Chain, term: int) -> None:
    step = 1 - 2 * chain.held[term]
    chain.held[term] += step
    chain.counts[TERMS] += step
    update_blocks(arrays, chain, term, step)
    for i in range(arrays.columns.starts[term], arrays.columns.starts[term + 1]):
        column = arrays.columns.items[i]
        chain.uses[column] += step
        if chain.uses[column] == (step > 0):
            _toggle_column(arrays, chain, column)


@inlined
def update_blocks(arrays: WorkingArrays, chain: Chain, term: int, step: int) -> None:
    """Tell a term's simple parents and children that it has entered (1) or left (−1)."""
    for i in range(arrays.parents.starts[term], arrays.parents.starts[term + 1]):
        if arrays.parents.items[i] < arrays.n_simple:
            chain.lines[BLOCKS, arrays.parents.items[i]] += step
    for i in range(arrays.children.starts[term], arrays.children.starts[term + 1]):
        if arrays.children.items[i] < arrays.n_simple:
            chain.lines[BLOCKS, arrays.children.items[i]] -= step


@inlined
def _toggle_column(arrays: WorkingArrays, chain: Chain, column: int) -> None:
    lines, swept, counts = chain.lines, chain.swept, chain.counts
    blocks, sign, pivot = lines.shape[1] // LANES, lines[SIGN, column], lines[DIAGONAL, column]
    used = (len(arrays.gram) + counts[SPARES] + LANES - 1) // LANES
    if sign > 0:
        _compute_row(arrays, chain, column, used)
        pivot = pivot if pivot > arrays.resolved else arrays.resolved
    else:
        _retire_member(chain, column, used)
    size, scale, along = counts[MEMBERS], 1.0 / pivot, lines[ALONG, column]
    for b in range(used):
        row = load(lines, _ROW * blocks + b)
        for a in range(size):
            multiplier = lines[_ROW, chain.members[a]] * scale
            store(swept, a * blocks + b, load(swept, a * blocks + b) - row * multiplier)
        store(lines, DIAGONAL * blocks + b, load(lines, DIAGONAL * blocks + b) - row * row * scale)
        store(lines, ALONG * blocks + b, load(lines, ALONG * blocks + b) - row * (along * scale))
        store(swept, size * blocks + b, row * scale)
    for a in range(size):
        swept[a, column] = sign * lines[_ROW, chain.members[a]] * scale
    swept[size, column] = lines[DIAGONAL, column] = -scale
    lines[ALONG, column], lines[SIGN, column] = sign * along * scale, -sign
    if sign > 0:
        chain.members[size], chain.places[column] = column, size
        counts[MEMBERS] += 1

    before, after = chain.values[RHO], chain.values[RHO] - along * along * scale
    chain.values[RHO] = after
    has_cancelled = after < 1e-5 * before or pivot < -1e6
    counts[WEAR] += MOST_WEAR if has_cancelled else 1
    counts[WORK] += 40 + 5 * used * size


@inlined
def _compute_row(arrays: WorkingArrays, chain: Chain, column: int, used: int) -> None:
    """The entering column's row of the Gram matrix, and of the swept one."""
    lines, gram, size = chain.lines, chain.member_gram, chain.counts[MEMBERS]
    blocks, source, start = lines.shape[1] // LANES, arrays.gram, column
    if is_spare(arrays, chain, column):
        source, start = arrays.weak_gram, chain.weak_ids[column]
    for b in range(len(arrays.gram) // LANES):
        row = load(source, start * (len(arrays.gram) // LANES) + b)
        store(gram, size * blocks + b, row)
        for a in range(size):
            row = row - load(chain.swept, a * blocks + b) * gram[a, column]
        store(lines, _ROW * blocks + b, row)
    for b in range(len(arrays.gram) // LANES, used):
        store(lines, _ROW * blocks + b, 0.0)
    for a in range(size):
        lines[_ROW, chain.members[a]] = chain.swept[a, column]


@inlined
def _retire_member(chain: Chain, column: int, used: int) -> None:
    """Take the leaving column's row, and move the last member into its place."""
    place, last = chain.places[column], chain.counts[MEMBERS] - 1
    blocks = chain.lines.shape[1] // LANES
    for b in range(used):
        store(chain.lines, _ROW * blocks + b, load(chain.swept, place * blocks + b))
        store(chain.swept, place * blocks + b, load(chain.swept, last * blocks + b))
        store(chain.member_gram, place * blocks + b, load(chain.member_gram, last * blocks + b))
    chain.members[place] = chain.members[last]
    chain.places[chain.members[last]] = place
    chain.counts[MEMBERS] = last


@routine
def lend_spare(arrays: WorkingArrays, chain: Chain, spare: int, weak: int) -> None:
    """Make a spare column stand for a weak term, outside the model."""
    size, vectors, own = chain.counts[MEMBERS], arrays.vectors, arrays.weak_columns[weak]
    chain.weak_ids[spare], chain.column_ids[spare] = weak, own
    chain.term_ids[spare] = arrays.weak_terms[weak]
    chain.term_costs[spare] = arrays.weak_costs[weak]
    for a in range(size):
        member = chain.members[a]
        if is_spare(arrays, chain, member):
            product = dot(vectors, own, vectors, chain.column_ids[member], vectors.shape[1])
        else:
            product = arrays.weak_gram[weak, member]
        chain.member_gram[a, spare] = product
    length, along = 1.0, arrays.correlations[own]
    for a in range(size):
        slope = 0.0
        for b in range(size):
            slope -= chain.swept[a, chain.members[b]] * chain.member_gram[b, spare]
        chain.swept[a, spare] = slope
        length -= slope * chain.member_gram[a, spare]
        along -= chain.lines[ALONG, chain.members[a]] * chain.member_gram[a, spare]
    chain.lines[DIAGONAL, spare], chain.lines[ALONG, spare] = length, along
    chain.counts[WORK] += size * size + chain.counts[SPARES] * vectors.shape[1] // 8
    if spare >= len(arrays.gram) + chain.counts[SPARES]:
        chain.counts[SPARES] = spare + 1 - len(arrays.gram)


@inlined
def clear(arrays: WorkingArrays, chain: Chain) -> None:
    """Empty the model, and queue its terms to enter it again."""
    lines, counts = chain.lines, chain.counts
    for column in range(lines.shape[1]):
        own = chain.column_ids[column]
        lines[DIAGONAL, column], lines[SIGN, column], chain.uses[column] = 1.0, 1.0, 0
        lines[ALONG, column] = arrays.correlations[own] if own >= 0 else 0.0
        n_parents = arrays.parents.starts[column + 1] - arrays.parents.starts[column]
        lines[BLOCKS, column] = n_parents if column < arrays.n_simple else 1
        lines[COST, column] = chain.term_costs[column]
    counts[MEMBERS] = counts[TERMS] = 0
    for term in range(len(chain.held)):
        if chain.held[term]:
            chain.held[term] = 0
            enqueue(chain, term)
