"""Chooses the terms that chains visit in every sweep, and runs a stretch of one chain.

Among thousands of columns, most terms hardly ever enter. Those *weak* terms get no place in the
Gram matrix: they are proposed at random, and their inclusion is worked out afterwards.
"""

from typing import NamedTuple

import numpy as np

from mdlprior.fitting.evidence import SHEET_ROWS
from mdlprior.fitting.neighbourhood import Screen
from mdlprior.fitting.problem import Problem
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged, slices
from mdlprior.runtime.vectors import LANES, new_array
from mdlprior.search.sampling import state, sweep
from mdlprior.search.sampling.scratch import BLOCK_ODDS, Scratch
from mdlprior.search.sampling.state import Chain, Layout

MOST_COLUMNS = 12_000
_ALL_WORKING = 512  # With no more candidates than this, no term is weak.
_ALL_WORKING_IF_FULL = 8000
_STILL_WEAK = 0.05
_CLOSE_CORRELATION = 0.9
_RELATED_CORRELATION = 0.5


class Task(NamedTuple):
    model: Ints
    seed: int
    n_batches: int
    sweeps: int
    """In each batch."""
    n_records: int


class Stretch(NamedTuple):
    credits: Floats
    """Over (batch, term of `WorkingSet.terms`)."""
    models: Ints
    """The last is where the chain stands."""
    log_evidence: Floats
    work: int
    is_crowded: bool
    """Whether a weak term was turned away for want of a spare column."""


class WorkingSet:
    def __init__(
        self, problem: Problem, screen: Screen, probes: Ints, models: Ints, rivals: Ints
    ) -> None:
        """Ready chains at `models`. Their terms and `rivals`' work; `probes` judge the others."""
        space, data = problem.space, problem.reduction
        self.evidence, self.n_terms = problem.evidence, space.n_terms
        is_simple = space.simple
        self.weak, weak_chances = _weak_terms(screen, probes, models, rivals)
        is_working = (space.free | space.forced) & ~np.isin(np.arange(space.n_terms), self.weak)
        simple, compound = (np.flatnonzero(is_working & flags) for flags in (is_simple, ~is_simple))
        n_spare = int(len(self.weak) and 32 + 4 * weak_chances.sum())

        others = np.unique(space.columns.take(compound).items)
        ids = np.concatenate([space.columns.take(simple).items, np.full(n_spare, PAD), others])
        if len(ids) > MOST_COLUMNS:
            raise ValueError(
                f"Sampling can keep {MOST_COLUMNS:,} columns in play, but factors, interactions "
                f"and likely terms have {len(ids):,}. Use fewer of them, or search='greedy'."
            )
        self.column_ids = np.append(ids, np.full(LANES - (len(ids) - 1) % LANES - 1, PAD))
        width = len(self.column_ids)
        self.term_ids = np.concatenate([simple, np.full(width - len(simple), PAD), compound])
        self.term_costs = np.where(self.term_ids != PAD, space.term_costs[self.term_ids], 0)
        self.terms = np.append(simple, compound)
        self.places = np.full(space.n_terms, PAD)
        self.places[self.terms] = np.flatnonzero(self.term_ids != PAD)

        vectors = data.columns[self.column_ids] * (self.column_ids != PAD)[:, None]
        gram = np.matmul(vectors, vectors.T, out=new_array(width, width))
        weak_columns = space.columns.take(self.weak).items
        weak_gram = new_array(len(weak_columns), width)
        for rows in slices(len(weak_columns), 2**19 // len(data.response)):
            np.matmul(data.columns[weak_columns[rows]], vectors.T, out=weak_gram[rows])
        own = space.columns.take(compound)
        items = np.append(
            np.arange(width), len(simple) + n_spare + np.searchsorted(others, own.items)
        )
        columns = Ragged.split(items, np.append(np.ones(width, dtype=int), own.lengths))
        parents = self._renumbered(space.parents)
        is_free = (self.term_ids != PAD) & space.free[self.term_ids]
        sets = _moves(gram, columns, parents, is_free, len(simple))
        spares = range(len(simple), len(simple) + n_spare)
        moved = Ragged.of([*sets, *([spare] for spare in spares)])
        proposals = weak_chances + weak_chances.mean() / 10 + 1e-300 if n_spare else np.ones(0)
        size = int((models != PAD).sum(axis=1).mean())
        self.layout = Layout(
            data.columns,
            data.response[None],
            data.correlations,
            gram,
            len(simple),
            n_spare,
            columns,
            parents,
            parents.inverse(len(self.term_ids)),
            np.append(space.size_costs, np.inf),
            moved,
            self.weak,
            weak_columns,
            space.term_costs[self.weak],
            weak_gram,
            np.append(0, np.cumsum(proposals) / proposals.sum()),
            n_swaps=1 + size // 16 if len(simple) > 1 else 0,
            n_weak_moves=int(n_spare and 2 + 2 * weak_chances.sum()),
        )
        self.widest_move = int(
            np.bincount(moved.owners, columns.lengths[moved.items]).max(initial=2)
        )
        self.most_members = min(problem.column_range.stop + 1, width + 1)
        self.most_terms = min(space.max_terms, len(self.terms) + n_spare)

    def suits(self, screen: Screen, models: Ints) -> bool:
        """Whether the weak terms are still weak at these models."""
        if not len(self.weak):
            return True
        if are_full(screen.problem, models):
            return False
        chances = np.mean([screen.chances(model)[0, self.weak] for model in models], axis=0)
        return bool(chances.max() < _STILL_WEAK and chances.sum() < self.layout.n_spare / 4)

    def _renumbered(self, ties: Ragged) -> Ragged:
        """Lists over the list's terms, as lists over the working terms."""
        lengths = np.where(self.term_ids != PAD, ties.lengths[self.term_ids], 0)
        return Ragged.split(self.places[ties.take(self.terms).items], lengths)

    def run(self, task: Task) -> Stretch:
        layout, width = self.layout, len(self.column_ids)
        chain = self._chain(task.model[task.model != PAD])
        scratch = Scratch(
            new_array(BLOCK_ODDS + width // LANES, LANES),
            np.array([task.seed]),
            np.zeros(self.widest_move + 1, dtype=int),
            np.empty((self.widest_move, self.widest_move + 1)),
        )
        scratch.rows[:SHEET_ROWS] = 0
        out = sweep.Output(
            np.zeros((task.n_batches, -(-len(self.term_ids) // LANES) * LANES)),
            np.empty(task.n_records * self.most_terms + 1, dtype=np.int32),
            np.zeros(task.n_records + 1, dtype=int),
            np.empty(task.n_records),
        )
        sweep.run(layout, self.evidence, chain, scratch, out, task.sweeps)
        models = Ragged(out.starts, out.terms[: out.starts[-1]]).padded()
        work, n_crowded = chain.counts[[state.WORK, state.CROWDED]]
        return Stretch(
            out.credits[:, self.places[self.terms]],
            models,
            out.log_evidence,
            int(work),
            n_crowded > 0,
        )

    def _chain(self, model: Ints) -> Chain:
        width, places = len(self.column_ids), self.places[model]
        held, weak_ids = np.zeros(len(self.term_ids), dtype=int), np.zeros(width, dtype=int)
        weak = np.searchsorted(self.weak, model[places == PAD])
        spares = self.layout.n_simple + np.arange(len(weak))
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
            new_array(self.most_members, width),
            new_array(self.most_members, width),
            np.empty_like(self.layout.response),
            np.zeros(state.COUNT_FIELDS, dtype=int),
            np.ones(2),
        )


def are_full(problem: Problem, models: Ints) -> bool:
    """Whether so many of these models are as large as can be that weak terms could hardly enter."""
    has_most_terms = (models != PAD).sum(axis=1) == problem.space.max_terms
    widths = (problem.space.model_columns(models) != PAD).sum(axis=1)
    return bool(np.mean(has_most_terms | (widths == problem.evidence.max_columns)) > 0.25)


def _working_count(model_size: int) -> int:
    """How many of the likeliest terms outside the model get working columns."""
    return max(160, 4 * model_size)


def _weak_terms(screen: Screen, probes: Ints, models: Ints, rivals: Ints) -> tuple[Ints, Floats]:
    """The terms that can do without a working column, and their chances of being in."""
    space = screen.space
    loose = space.simple & (space.parents.lengths + space.children.lengths == 0)
    loose[models[models != PAD]] = loose[rivals[rivals != PAD]] = False
    n_working = _working_count(models.shape[1])
    most = _ALL_WORKING_IF_FULL if are_full(screen.problem, models) else _ALL_WORKING
    if np.count_nonzero(loose) <= max(most, 2 * n_working):
        return np.zeros(0, dtype=int), np.zeros(0)
    near = [screen.chances(model, with_swaps=True) for model in probes]
    chances, promise = np.mean(near, axis=0)[0], np.max(near, axis=(0, 1))
    ranked = np.flatnonzero(loose)[np.argsort(-promise[loose], kind="stable")]
    weak = np.sort(ranked[n_working:])
    return weak, chances[weak]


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
    for block in slices(len(free), 2**21 // len(gram) // int(columns.lengths.max())):
        mine, every = columns.take(free[block]), columns.take(free)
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
