"""Lays out the terms that chains visit in every sweep, and runs a segment of one chain."""

from typing import NamedTuple

import numpy as np

from mdlprior.fitting.gaussian.evidence import SHEET_ROWS
from mdlprior.fitting.problem import LeastSquaresProblem
from mdlprior.fitting.reduction import RESOLVED
from mdlprior.fitting.space import Space
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged, lookup, renumbered, slices
from mdlprior.runtime.vectors import LANES, new_array, whole_vectors
from mdlprior.search.sampling import state, sweep
from mdlprior.search.sampling.moves import BLOCK_ODDS, MoveBuffers
from mdlprior.search.sampling.state import Chain, WorkingArrays
from mdlprior.search.sampling.weak import WeakTerms

MOST_COLUMNS = 12_000  # Their Gram matrix takes 1.15 GB.
_RESOLVED_IN_SERIES = 1e-7  # Their many near dependences would compound.
# Pairs this alike get a move of their own. Swaps serve simple terms already, so theirs is stricter.
_CLOSE_CORRELATION, _RELATED_CORRELATION = 0.9, 0.5


class SegmentSpec(NamedTuple):
    model: Ints
    seed: int
    n_batches: int
    sweeps: int
    """In each batch."""
    n_records: int


class ChainSegment(NamedTuple):
    credits: Floats
    """Over (batch, term of `WorkingSet.terms`)."""
    models: Ints
    """The last is where the chain stands."""
    log_evidence: Floats
    work: int


def has_room(space: Space) -> bool:
    """For the terms that must always be in play."""
    tied = np.flatnonzero(space.free & ~space.loose)
    return len(np.unique(space.columns.take(tied).items)) <= MOST_COLUMNS


class WorkingSet:
    def __init__(self, problem: LeastSquaresProblem, weak: WeakTerms, model_size: int) -> None:
        space, data = problem.space, problem.reduction
        self.evidence, self.weak = problem.evidence, weak.terms
        is_working = (space.free | space.forced) & ~np.isin(np.arange(space.n_terms), weak.terms)
        simple = np.flatnonzero(is_working & space.simple)
        compound = np.flatnonzero(is_working & ~space.simple)
        own = space.columns.take(compound)
        others, own_places = renumbered(own.items)
        ids = np.append(space.columns.take(simple).items, others)
        if len(ids) > MOST_COLUMNS:
            raise ValueError(
                f"Sampling can keep {MOST_COLUMNS:,} columns in play, but factors, interactions "
                f"and likely terms have {len(ids):,}. Use fewer of them, or search='greedy'."
            )
        n_fixed = whole_vectors(len(ids))
        width = n_fixed + whole_vectors(min(len(weak.terms), problem.column_range.stop))
        self.column_ids = np.append(ids, np.full(width - len(ids), PAD))
        self.term_ids = np.concatenate([simple, np.full(width - len(simple), PAD), compound])
        self.term_costs = lookup(space.term_costs, self.term_ids)
        self.terms = np.append(simple, compound)
        self.places = np.full(space.n_terms, PAD)
        self.places[self.terms] = np.flatnonzero(self.term_ids != PAD)

        vectors = np.zeros((n_fixed, len(data.response)))
        vectors[: len(ids)] = data.columns[ids]
        gram = np.matmul(vectors, vectors.T, out=new_array(n_fixed, n_fixed))
        weak_columns = space.columns.take(weak.terms).items
        weak_gram = new_array(len(weak_columns), n_fixed)
        for rows in slices(len(weak_columns), 2**19 // len(data.response)):
            np.matmul(data.columns[weak_columns[rows]], vectors.T, out=weak_gram[rows])

        items = np.append(np.arange(width), len(simple) + own_places)
        columns = Ragged.split(items, np.append(np.ones(width, dtype=int), own.lengths))
        parents = self._renumbered(space.parents)
        sets = _moves(gram, columns, parents, lookup(space.free, self.term_ids, False), len(simple))
        moves = Ragged.of([*sets, *([spare] for spare in range(n_fixed, width))])
        self.arrays = WorkingArrays(
            data.columns,
            data.response[None],
            data.correlations,
            gram,
            len(simple),
            columns,
            parents,
            parents.inverse(len(self.term_ids)),
            np.append(space.size_costs, np.inf),
            moves,
            weak.terms,
            weak_columns,
            space.term_costs[weak.terms],
            weak_gram,
            np.append(0, np.cumsum(weak.hazards)),
            n_swaps=1 + model_size // (2 if space.is_redundant else 16) if len(simple) > 1 else 0,
            resolved=_RESOLVED_IN_SERIES if space.is_redundant else RESOLVED,
        )
        move_widths = np.bincount(moves.owners, columns.lengths[moves.items])
        self.widest_move = int(move_widths.max(initial=2))
        self.most_members = min(problem.column_range.stop, width) + 1
        self.most_terms = min(space.max_terms, problem.column_range.stop + len(compound))

    def _renumbered(self, ties: Ragged) -> Ragged:
        """Lists over the list's terms, as lists over the working terms."""
        lengths = np.where(self.term_ids != PAD, ties.lengths[self.term_ids], 0)
        return Ragged.split(self.places[ties.take(self.terms).items], lengths)

    def run(self, spec: SegmentSpec, discount: float = 0.0) -> ChainSegment:
        """With every working term cheaper by `discount` nats."""
        arrays, width = self.arrays, len(self.column_ids)
        chain = self._chain(spec.model[spec.model != PAD])
        chain.term_costs[:] -= discount
        buffers = MoveBuffers(
            new_array(BLOCK_ODDS + width // LANES, LANES),
            np.array([spec.seed]),
            np.zeros(self.widest_move + 1, dtype=int),
            np.empty((self.widest_move, self.widest_move + 1)),
        )
        buffers.rows[:SHEET_ROWS] = 0
        out = sweep.SweepOutput(
            np.zeros((spec.n_batches, whole_vectors(len(self.term_ids)))),
            np.empty(spec.n_records * self.most_terms + 1, dtype=np.int32),
            np.zeros(spec.n_records + 1, dtype=int),
            np.empty(spec.n_records),
        )
        sweep.run(arrays, self.evidence, chain, buffers, out, spec.sweeps)
        models = Ragged(out.starts, out.terms[: out.starts[-1]]).padded()
        credits = out.credits[:, self.places[self.terms]]
        return ChainSegment(credits, models, out.log_evidence, int(chain.counts[state.WORK]))

    def _chain(self, model: Ints) -> Chain:
        width, places = len(self.column_ids), self.places[model]
        held, weak_ids = np.zeros(len(self.term_ids), dtype=int), np.zeros(width, dtype=int)
        weak = np.searchsorted(self.weak, model[places == PAD])
        spares = len(self.arrays.gram) + np.arange(len(weak))
        held[places[places != PAD]], held[spares], weak_ids[spares] = 1, 1, weak
        uses, members, member_places = np.zeros((3, width + 1), dtype=int)
        return Chain(
            held,
            self.term_costs.copy(),
            self.term_ids.copy(),
            self.column_ids.copy(),
            weak_ids,
            np.empty(len(held), dtype=int),
            uses,
            members,
            member_places,
            new_array(state.LINES, width),
            new_array(self.most_members, width, zeroed=True),
            new_array(self.most_members, width),
            np.empty_like(self.arrays.response),
            np.zeros(state.COUNT_FIELDS, dtype=int),
            np.ones(2),
        )


def _moves(
    gram: Floats, columns: Ragged, parents: Ragged, is_free: Flags, n_simple: int
) -> list[list[int]]:
    """The sets of terms to toggle together.

    They are each term that is not simple; a term with its parents; and pairs of like terms, which
    may stand in for each other, or matter only together. Swaps cover looser pairs of simple terms.
    """
    free = np.flatnonzero(is_free)
    sets: set[tuple[int, ...]] = {(t,) for t in free[free >= n_simple].tolist()}
    for t in free[parents.lengths[free] > 0].tolist():
        family = [parent for parent in parents.row(t).tolist() if is_free[parent]]
        sets |= {(parent, t) for parent in family} | ({(*family, t)} if family else set())
    every = columns.take(free)
    for block in slices(len(free), 2**21 // len(gram) // int(columns.lengths.max())):
        mine = columns.take(free[block])
        likeness = np.maximum.reduceat(np.abs(gram[mine.items]), mine.starts[:-1])
        likeness = np.maximum.reduceat(likeness[:, every.items], every.starts[:-1], axis=1)
        rows = np.arange(len(likeness))
        likeness[rows, rows + block.start] = 0
        for _ in range(2):
            nearest = likeness.argmax(axis=1)
            pairs = np.sort(np.column_stack([free[block], free[nearest]]), axis=1)
            least = np.where(pairs[:, 1] < n_simple, _CLOSE_CORRELATION, _RELATED_CORRELATION)
            sets.update(map(tuple, pairs[likeness[rows, nearest] > least].tolist()))
            likeness[rows, nearest] = 0
    return sorted(map(list, sets))
