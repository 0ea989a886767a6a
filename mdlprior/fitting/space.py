"""A list of models that are sets of terms, in integers and arrays: all that a search sees of it.

A batch of models is an integer matrix. Each row holds one model's terms in increasing order,
followed by PAD.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlprior.runtime import arrays
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged, lookup, row_sizes, tidy


@dataclass(frozen=True)
class Space:
    """Model M costs `size_costs[len(M)]` plus the `term_costs` of its terms, in nats."""

    columns: Ragged
    """The design columns of each term. A model has their union."""
    parents: Ragged
    """All the terms that each term needs. They come before it."""
    inputs: Ragged
    """The variables that each term uses."""
    forced: Flags
    free: Flags
    """A term that is neither forced nor free is in no model."""
    size_costs: Floats
    """Infinite for sizes outside the list."""
    term_costs: Floats
    n_models: int
    listed: Ints | None = None
    """The models themselves, where the list names them one by one."""
    is_whole: bool = True
    """False for a pool of the terms of a list that is too long to build."""
    is_redundant: bool = False
    """Whether many terms can stand in for each other, as a series' do."""

    @classmethod
    def of_singles(
        cls, columns: Ragged, inputs: Ragged, costs: Floats, is_whole: bool = True
    ) -> Space:
        """Each term is a model by itself."""
        count = len(costs)
        by_size = np.where(np.arange(count + 1) == 1, 0.0, np.inf)
        free, parents = np.ones(count, dtype=bool), Ragged.runs(np.zeros(count, dtype=int))
        listed = np.arange(count)[:, None]
        return cls(columns, parents, inputs, ~free, free, by_size, costs, count, listed, is_whole)

    @property
    def n_terms(self) -> int:
        return len(self.free)

    @cached_property
    def n_inputs(self) -> int:
        return int(self.inputs.items.max(initial=-1)) + 1

    @cached_property
    def max_terms(self) -> int:
        return int(np.flatnonzero(np.isfinite(self.size_costs))[-1])

    @cached_property
    def mean_width(self) -> float:
        """The mean number of columns in a term."""
        return len(self.columns.items) / max(self.n_terms, 1)

    @cached_property
    def smallest(self) -> Ints:
        """The forced terms, as a batch of one model."""
        return np.flatnonzero(self.forced)[None]

    @cached_property
    def shares_columns(self) -> bool:
        return bool(np.bincount(self.columns.items).max(initial=0) > 1)

    @cached_property
    def simple(self) -> Flags:
        """The free terms that have one column, and have it to themselves."""
        shared = np.bincount(self.columns.items)[self.columns.items] > 1
        shares = np.bincount(self.columns.owners, shared, self.n_terms) > 0
        return self.free & (self.columns.lengths == 1) & ~shares

    @property
    def loose(self) -> Flags:
        """The simple terms that are neither a parent nor a child."""
        return self.simple & (self.parents.lengths + self.children.lengths == 0)

    @cached_property
    def column_terms(self) -> Ints:
        """For each column, the first free term that has it, or else PAD."""
        items, owners = self.columns.items[::-1], self.columns.owners[::-1]
        terms = np.full(items.max(initial=-1) + 1, PAD)
        terms[items[self.free[owners]]] = owners[self.free[owners]]
        terms[self.model_columns(self.smallest)[0]] = PAD
        return terms

    @cached_property
    def children(self) -> Ragged:
        return self.parents.inverse(self.n_terms)

    @cached_property
    def groups(self) -> Ragged:
        """For each term, the events that it makes true: its own inclusion, then its inputs'."""
        own = np.arange(self.n_terms)
        items = np.insert(self.inputs.items + self.n_terms, self.inputs.starts[:-1], own)
        return Ragged.split(items, self.inputs.lengths + 1)

    @cached_property
    def _term_keys(self) -> Ints:
        keys = np.random.default_rng(0).integers(-(2**63), 2**63, self.n_terms + 1)
        keys[PAD] = 0
        return keys

    def keys(self, models: Ints) -> Ints:
        """A 64-bit fingerprint of each model, whatever its order and padding."""
        return self._term_keys[models].sum(axis=1)

    def costs(self, models: Ints) -> Floats:
        """The code length of each model, in nats."""
        sizes = row_sizes(models)
        return self.size_costs[sizes] + lookup(self.term_costs, models).sum(axis=1)

    def model_columns(self, models: Ints) -> Ints:
        """The columns of each model, in increasing order and padded."""
        return _unions(self.columns, models)

    def inclusion(self, models: Ints, weights: Floats) -> Floats:
        """The weight of the models that hold each term, then of those that use each input."""
        events = _unions(self.groups, models)
        shares = np.repeat(weights, events.shape[1])
        return np.bincount(events.ravel() + 1, shares, self.n_terms + self.n_inputs + 1)[1:]

    def batches(self, size: int, among: Ints | None = None) -> Iterator[Ints]:
        """Every model of the list, about `size` at a time.

        With `among`, just the distinct ways in which the models choose among those free terms.
        """
        if self.listed is not None:
            yield from (self.listed[rows] for rows in arrays.slices(len(self.listed), size))
            return
        terms = np.flatnonzero(self.free) if among is None else np.sort(among)
        waiting: list[Ints] = []
        for batch in self._grow(np.empty((1, 0), dtype=int), terms, size):
            forced = np.broadcast_to(self.smallest, (len(batch), self.smallest.shape[1]))
            waiting.append(tidy(np.hstack([forced, terms[batch]])))
            if sum(map(len, waiting)) >= size:
                yield arrays.stack(waiting)
                waiting = []
        if waiting:
            yield arrays.stack(waiting)

    def _grow(self, picks: Ints, terms: Ints, size: int) -> Iterator[Ints]:
        """These picks among `terms`, then all that extend them with later terms."""
        yield picks
        if picks.shape[1] + self.smallest.shape[1] >= self.max_terms:
            return
        first = picks[:, -1] + 1 if picks.shape[1] else np.zeros(1, dtype=int)
        ends = np.cumsum(len(terms) - first)
        for block in arrays.slices(int(ends[-1]), size):
            serial = np.arange(block.start, block.stop)
            origin = np.searchsorted(ends, serial, side="right")
            longer = np.column_stack([picks[origin], len(terms) - (ends[origin] - serial)])
            longer = longer[self._has_parents(terms[longer], terms)]
            if len(longer):
                yield from self._grow(longer, terms, size)

    def _has_parents(self, models: Ints, among: Ints) -> Flags:
        """Whether each model holds those parents of its last term that are among these terms."""
        needed = self.parents.take(models[:, -1]).padded()
        held = (needed[:, :, None] == models[:, None, :]).any(axis=2)
        return (held | ~np.isin(needed, among)).all(axis=1)

    def changed(self, model: Ints, leaving: Ints, entering: Ints) -> Ints:
        """The model after each change, if the list has it. Both are padded rows of terms.

        A term leaves with its children, and enters with its parents.
        """
        gone = np.hstack([leaving, _unions(self.children, leaving)])
        kept = np.where((model[None, :, None] == gone[:, None, :]).any(axis=2), PAD, model)
        models = self.closed(np.hstack([kept, entering]))
        return models[row_sizes(models) <= self.max_terms]

    def contains(self, models: Ints) -> Flags:
        if self.listed is not None:
            return np.isin(self.keys(models), self.keys(self.listed))
        sizes = row_sizes(models)
        is_closed = row_sizes(self.closed(models)) == sizes
        is_allowed = lookup(self.free | self.forced, models, True).all(axis=1)
        return is_closed & is_allowed & (sizes <= self.max_terms)

    def closed(self, models: Ints) -> Ints:
        """These sets of terms with their parents and the forced terms."""
        forced = np.broadcast_to(self.smallest, (len(models), self.smallest.shape[1]))
        return tidy(np.hstack([forced, models, _unions(self.parents, models)]))

    def flips(self, model: Ints) -> Ints:
        """The models that add or drop one term."""
        terms = np.flatnonzero(self.free)[:, None]
        held = np.isin(terms, model)
        return self.changed(model, np.where(held, terms, PAD), np.where(held, PAD, terms))


def _unions(lists: Ragged, rows: Ints) -> Ints:
    """For each padded row, the union of the lists that it names."""
    if not len(lists.items):
        return rows[:, :0]
    if (lists.lengths == 1).all():
        return tidy(lookup(lists.items, rows, PAD))
    named = rows != PAD
    lengths = lookup(lists.lengths, rows).sum(axis=1)
    return tidy(Ragged.split(lists.take(rows[named]).items, lengths).padded())
