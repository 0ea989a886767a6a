"""All the terms that a list may use, and the code for sets of them. It is never built whole."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from mdlprior.codes.counting import count_models, log_counts
from mdlprior.codes.integers import integer_bits
from mdlprior.fitting.space import Space
from mdlprior.lists.series import factors
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.factors import Factors
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged, stack, tidy

Term = tuple[int, ...]

_SMALL = 100  # A dictionary of up to so many terms needs no search for a pool.


@dataclass(frozen=True)
class Dictionary:
    """Terms are padded rows of factors, in order. A model may be any set of them."""

    axes: list[Axis]
    factors: Factors
    most_order: int
    most_degree: float

    def field(self, name: str, terms: Ints, fill: float = 0) -> Floats:
        return np.where(terms == PAD, fill, self.factors[name][terms])

    @cached_property
    def factor_costs(self) -> Floats:
        return -np.log(self.factors["mass"])

    @cached_property
    def inverse_masses(self) -> Floats:
        return (1 / self.factors["mass"]).astype(np.float32)

    @cached_property
    def has_waves(self) -> bool:
        return bool((self.factors["kind"] == factors.SINE).any())

    @cached_property
    def n_axes(self) -> int:
        return len(np.unique(self.factors["axis"]))

    @cached_property
    def order_costs(self) -> Floats:
        """For each number of variables: that number, with masses that halve, and which they are."""
        orders = np.arange(self.most_order + 1)
        sets = [math.log(max(math.comb(self.n_axes, order), 1)) for order in orders]
        return np.append(orders * LN2 + math.log1p(-(0.5**self.most_order)) + sets, np.inf)

    def costs(self, terms: Ints) -> Floats:
        factor_costs = -np.log(self.field("mass", terms, 1)).sum(axis=1)
        return self.order_costs[(terms != PAD).sum(axis=1)] + factor_costs

    def size_costs(self, most: int) -> Floats:
        """The size's code, less what is saved because the terms could be named in any order."""
        sizes = np.arange(most + 1)
        return integer_bits(sizes) * LN2 - np.cumsum(np.log(np.maximum(sizes, 1)))

    def admits(self, terms: Ints) -> Flags:
        axes, orders = self.field("axis", terms, PAD), (terms != PAD).sum(axis=1)
        repeats = ((axes[:, 1:] == axes[:, :-1]) & (axes[:, 1:] != PAD)).any(axis=1)
        is_idle = (orders == 1) & factors.is_complement(self.factors[terms.max(axis=1, initial=0)])
        is_small = self.field("degree", terms).sum(axis=1) <= self.most_degree
        return (orders >= 1) & (orders <= self.most_order) & is_small & ~repeats & ~is_idle

    @cached_property
    def linear(self) -> Ints:
        """The terms that a linear model would have."""
        is_linear = np.isin(self.factors["kind"], [factors.LINEAR, factors.LEVEL])
        terms = np.flatnonzero(is_linear)[:, None]
        return terms[self.admits(terms)]

    @cached_property
    def whole(self) -> Ints | None:
        """Every term, if there are few."""
        singles = np.arange(len(self.factors))
        if len(singles) > _SMALL:
            return None
        layers = [singles[:, None]]
        while len(layers[-1]) and len(layers) < self.most_order:
            rows, later = np.nonzero(layers[-1][:, -1:] < singles)
            longer = np.column_stack([layers[-1][rows], later])
            layers.append(longer[self.admits(longer)])
            if sum(map(len, layers)) > _SMALL:
                return None
        terms = stack(layers)
        return self.arranged(terms[self.admits(terms)])

    def ancestors(self, term: Term) -> list[Term]:
        """The terms that this one needs."""
        return []

    def arranged(self, terms: Ints) -> Ints:
        """The distinct terms with their ancestors, simplest first."""
        given = {*as_tuples(terms)}
        terms = as_terms(sorted(given.union(*map(self.ancestors, given))))
        degrees = self.field("degree", terms).sum(axis=1)
        return terms[np.lexsort([degrees, (terms != PAD).sum(axis=1)])]

    def space(self, terms: Ints, inputs: Ragged | None = None) -> Space:
        """The models within a pool of arranged terms, under the code for the whole list."""
        places = {term: t for t, term in enumerate(as_tuples(terms))}
        parents = Ragged.of(
            sorted(places[each] for each in self.ancestors(term) if each in places)
            for term in places
        )
        count, is_whole = len(terms), self.whole is not None
        n_models = 2**count
        if is_whole:
            n_models = count_models(parents, log_counts(parents, np.zeros(count), count))
        columns, free = Ragged.runs(np.ones(count, dtype=int)), np.ones(count, dtype=bool)
        inputs = inputs or Ragged.runs(np.zeros(count, dtype=int))
        costs = self.size_costs(count), self.costs(terms)
        space = Space(columns, parents, inputs, ~free, free, *costs, n_models)
        return replace(space, is_whole=is_whole, is_redundant=True)


class Hierarchy(Dictionary):
    """A polynomial term enters only beside all the terms of lower degrees within it.

    Once those are in, a coin decides. Its odds are 1/(the number of linear terms) for a product
    of linear factors, and else 1/(the term's variables). Each term also pays, in advance, the most
    that it can cost to leave out the terms just above it.
    """

    def ancestors(self, term: Term) -> list[Term]:
        if term not in self._ancestors:
            choices = ([PAD, *range(f - self.factors["degree"][f] + 1, f + 1)] for f in term)
            within = [tuple(f for f in each if f != PAD) for each in product(*choices)]
            self._ancestors[term] = within[1:-1]
        return self._ancestors[term]

    @cached_property
    def _ancestors(self) -> dict[Term, list[Term]]:
        return {}

    def costs(self, terms: Ints) -> Floats:
        orders, count = np.maximum((terms != PAD).sum(axis=1), 1), max(len(self.linear), 1)
        is_multilinear = self.field("degree", terms).max(axis=1, initial=0) <= 1
        widening = (count - orders) / (orders + 1) * math.log1p(1 / count)
        widening *= orders < self.most_order
        entering = np.where(is_multilinear, math.log(count) + widening, np.log(orders))
        return orders * np.log1p(1 / orders) + entering

    def size_costs(self, most: int) -> Floats:
        count = max(len(self.linear), 1)
        return np.full(most + 1, count * math.log1p(1 / count))


def as_tuples(terms: Ints) -> list[Term]:
    return [tuple(f for f in term if f != PAD) for term in terms.tolist()]


def as_terms(tuples: list[Term]) -> Ints:
    return tidy(Ragged.of(tuples).padded())
