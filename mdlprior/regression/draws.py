"""Independent draws of a regression's model and parameters, by the weights of the whole list."""

from collections.abc import Callable

import numpy as np

from mdlprior.lists.predictor import DrawBatch, Features, Posterior, Reader
from mdlprior.results.datatree import BLOCK_CELLS
from mdlprior.results.estimates import intercept_name
from mdlprior.results.union import Names
from mdlprior.runtime.arrays import PAD, Floats, Ints, lookup, slices

_MOST_NAMES = 500  # Past so many terms or columns, only those in some draw are given.


class Draws:
    def __init__(
        self,
        lists: list[Features],
        posteriors: list[Posterior],
        count: int,
        rng: np.random.Generator,
    ) -> None:
        """`lists` has every list's features, and `posteriors` only those lists with weight."""
        self.lists, self.count = lists, count
        shares = np.array([each.share for each in posteriors])
        counts = rng.multinomial(count, shares / shares.sum()).tolist()
        drawn = [
            (lists.index(each.features), batch)
            for each, some in zip(posteriors, counts, strict=True)
            for batch in each.draw(some, rng)
        ]
        ends = np.cumsum([len(batch.models) for _, batch in drawn])[:-1]
        places = np.split(rng.permutation(count), ends)
        self.batches = [(*pair, own) for pair, own in zip(drawn, places, strict=True)]
        """Each with its list before it, and its places among the draws after it."""
        sigmas = [batch.sigmas for _, batch in drawn if batch.sigmas is not None]
        self.sigmas = np.concatenate(sigmas)[np.argsort(np.concatenate(places))] if sigmas else None

    def _layout(self, names: Names, items: Callable[[DrawBatch], Ints], most: int) -> Names:
        """The names to give, and where each list's items stand among them."""
        is_given = np.full(len(names.names), len(names.names) <= most)
        for i, batch, _ in self.batches:
            own = items(batch)
            is_given[names.places[i][own[own != PAD]]] = True
        ranks = np.cumsum(is_given) - 1
        given = [names.names[i] for i in np.flatnonzero(is_given)]
        return Names(given, [ranks[own] for own in names.places])

    def included(self) -> tuple[Floats, list[str]]:
        terms = Names.of([each.term_names for each in self.lists])
        names, places = self._layout(terms, lambda batch: batch.models, _MOST_NAMES)
        flags = np.zeros((self.count, len(names)), dtype=np.int8)
        for i, batch, own in self.batches:
            draws, slots = np.nonzero(batch.models != PAD)
            flags[own[draws], places[i][batch.models[draws, slots]]] = 1
        return flags, names

    def coefficients(self) -> tuple[Floats, list[str]]:
        """In the user's units, with the intercept first."""
        columns = Names.of([each.column_names for each in self.lists])
        names, places = self._layout(columns, lambda batch: batch.columns, _MOST_NAMES - 1)
        values = np.zeros((self.count, 1 + len(names)))
        for i, batch, own in self.batches:
            means, norms, centre, unit = self.lists[i].scales
            slopes = batch.slopes * unit / lookup(norms, batch.columns, 1)
            draws, slots = np.nonzero(batch.columns != PAD)
            values[own[draws], 1 + places[i][batch.columns[draws, slots]]] = slopes[draws, slots]
            shifts = (slopes * lookup(means, batch.columns)).sum(axis=1)
            values[own, 0] = centre + unit * batch.intercepts - shifts
        return values, [intercept_name(columns.names), *names]

    def predictors(self, reader: Reader, block: slice) -> Floats:
        """f over (draw, row)."""
        f = np.empty((self.count, block.stop - block.start))
        for i, batch, own in self.batches:
            features, rows = self.lists[i], self.lists[i].read(reader)
            for some in slices(f.shape[1], BLOCK_CELLS // (len(features.kept) + 1)):
                part = slice(block.start + some.start, block.start + some.stop)
                f[own, some] = features.in_users_units(batch.values(rows, part)) + rows.offset[part]
        return f
