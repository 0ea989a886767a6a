"""The terms that a series offers on the unit cube, and the list of their sets.

Knots and frequencies are fixed by n alone, since F₀(x) is nearly uniform under a good base.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from mdlprior.codes.integers import integer_bits
from mdlprior.density.models.cube import Rule, cell_edges
from mdlprior.fitting.space import Space
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.dictionary import Dictionary, as_tuples
from mdlprior.lists.series.factors import Products
from mdlprior.lists.series.names import factor_name
from mdlprior.lists.series.series import FrequencyBound, Series
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats, Ints, Ragged, stack

MOST_VARIABLES = 3  # A quadrature's nodes grow as a power of this.
_FULL_DEGREE = 3  # Past this, the prior sd of a nested list's coefficients falls as 1/degree.
# By the number of variables. Every term is held at every node, and more variables need more
# nodes. The bounds on waves, on a nested list and on degrees hold that table down too.
_MOST_TERMS = (2048, 1024, 512)
_MOST_WAVES, _MOST_NESTED, _MOST_DEGREES = 160, 170, (64, 16, 8)
_NUDGE = 1e-4  # In nats: far above rounding, and too little to show in a weight.


@dataclass(frozen=True, eq=False)
class Catalogue:
    family: str
    dictionary: Dictionary
    terms: Ints
    space: Space
    scales: Floats
    """The prior sd of each term's coefficient, once it is orthogonal to the terms before it."""
    n_cells: int
    order: int

    @property
    def is_nested(self) -> bool:
        return self.space.listed is not None

    @property
    def n_variables(self) -> int:
        return len(self.dictionary.axes)

    def rule(self, refinement: float = 1) -> Rule:
        return Rule.of(self.n_variables, self.n_cells, int(self.order * refinement))

    @cached_property
    def products(self) -> Products:
        return Products(self.dictionary.factors, self.terms)

    def some(self, terms: Ints) -> Products:
        return Products(self.dictionary.factors, self.terms[terms])

    def sizes(self, terms: Ints) -> Floats:
        """How many times as large each term is, as its name has it."""
        return self.dictionary.field("size", self.terms[terms], 1).prod(axis=1)

    def names(self, terms: Ints, variables: list[str]) -> list[str]:
        """In u, or with several variables in u[name]."""
        names = [f"u[{name}]" for name in variables] if len(variables) > 1 else ["u"]
        axes = [
            replace(axis, name=name) for axis, name in zip(self.dictionary.axes, names, strict=True)
        ]
        factors = self.dictionary.factors
        return [
            "*".join(factor_name(factors[f], axes[factors["axis"][f]], False) for f in term)
            for term in as_tuples(self.terms[terms])
        ]


@lru_cache(maxsize=16)
def catalogue(series: Series, n_variables: int, log_n: int) -> Catalogue:
    """For samples of about 2^log_n."""
    depth = int(np.clip((log_n + 5) // 3 if n_variables == 1 else 5 - n_variables, 2, 7))
    n_cells, order, most_terms = 2**depth, 4, _MOST_TERMS[n_variables - 1]
    if (bound := series.frequency_bound) is None:  # Its knots are the edges of the cells.
        n, knots = 4.0 * n_cells, cell_edges(n_cells)
    else:
        n, knots = 2.0**log_n, cell_edges(256)
        series, reach = _bounded(series, bound, n, n_variables)
        if n_variables == 1:
            n_cells, most_terms = max(n_cells, 2 ** math.ceil(math.log2(1.3 * reach))), _MOST_WAVES
        else:
            n_cells, order = 1, 2 * reach + 8 - n_variables**2
    axes: list[Axis] = [UnitAxis("u", knots, np.ones(len(knots)), None) for _ in range(n_variables)]
    most_order = min(series.max_interaction or 3, n_variables)
    dictionary = replace(series.dictionary(axes, n), most_order=most_order)
    terms, is_whole = _cheapest(dictionary, most_terms)
    if series.hierarchical:
        degrees = dictionary.field("degree", terms).sum(axis=1)
        rows = np.argsort(degrees, kind="stable")
        too_high = np.append(degrees[rows], np.inf)[min(_MOST_NESTED, len(rows))]
        rows = rows[degrees[rows] < too_high]
        terms, degrees = terms[rows], degrees[rows]
        space = _nested(dictionary, terms, degrees)
        scales = np.minimum(_FULL_DEGREE / degrees, 1) ** min(n_variables, 2)
    else:
        space, scales = _subsets(dictionary, terms, is_whole), np.ones(len(terms))
    return Catalogue(series.family, dictionary, terms, space, scales, n_cells, order)


class UnitAxis(Axis):
    """[0, 1], whose values are the places that knots may take."""

    @cached_property
    def inlier_ends(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def centre(self) -> float:
        return 0.5

    def at_ranks(self, shares: Floats) -> Floats:
        return self.values[np.rint(shares * (len(self.values) - 1)).astype(int)]


def _bounded(
    series: Series, bound: FrequencyBound, n: float, n_variables: int
) -> tuple[Series, int]:
    """With its bound filled in, and the most half cycles that one of its factors has."""
    (name, value, each, margin), most = bound, _MOST_DEGREES[n_variables - 1]
    reach = min(math.ceil(2.4 * n ** (1 / 3) / n_variables**0.5), most, 32)
    value = value or max(int(reach / each / margin), 1)
    if value * each > most:
        raise ValueError(
            f"{name}={value} is too high for a density: the limit here is {most / each:g}."
        )
    filled = replace(series, **{name: value})  # type: ignore[type-var]
    return filled, math.ceil(value * each * (1 if each == 1 else margin))


def _cheapest(dictionary: Dictionary, most: int) -> tuple[Ints, bool]:
    """The terms with the shortest codes, and whether those are all."""
    singles = np.arange(len(dictionary.factors))
    layers, is_whole = [singles[:, None]], True
    while len(layers) < dictionary.most_order:
        rows, later = np.nonzero(layers[-1][:, -1:] < singles)
        longer = np.column_stack([layers[-1][rows], later])
        longer = longer[dictionary.admits(longer)]
        is_whole &= len(longer) <= most
        layers.append(longer[np.argsort(dictionary.costs(longer), kind="stable")[:most]])
    terms = stack(layers)
    terms = terms[dictionary.admits(terms)]
    rows = np.sort(np.argsort(dictionary.costs(terms), kind="stable")[:most])
    return terms[rows], is_whole and len(rows) == len(terms)


def _subsets(dictionary: Dictionary, terms: Ints, is_whole: bool) -> Space:
    """The base alone is a model of its own, so the empty set is left out."""
    space = dictionary.space(terms, _inputs(dictionary, terms))
    size_costs = np.append(np.inf, space.size_costs[1:] - LN2)
    n_models = 2 ** len(terms) - 1
    # Mirrored terms can span the same functions, and rounding must not be what parts them.
    term_costs = space.term_costs + _NUDGE * np.random.default_rng(0).random(len(terms))
    is_whole = is_whole and len(terms) <= 100
    return replace(
        space, size_costs=size_costs, term_costs=term_costs, n_models=n_models, is_whole=is_whole
    )


def _nested(dictionary: Dictionary, terms: Ints, degrees: Ints) -> Space:
    """A model is all the terms up to some total degree."""
    count, sizes = len(terms), np.flatnonzero(np.diff(degrees, append=PAD)) + 1
    size_costs = np.full(count + 1, np.inf)
    size_costs[sizes] = integer_bits(np.arange(len(sizes))) * LN2
    free, listed = np.ones(count, dtype=bool), Ragged.of(map(range, sizes)).padded()
    columns, parents = (Ragged.runs(np.full(count, length)) for length in (1, 0))
    inputs = _inputs(dictionary, terms)
    return Space(
        columns, parents, inputs, ~free, free, size_costs, np.zeros(count), len(sizes), listed
    )


def _inputs(dictionary: Dictionary, terms: Ints) -> Ragged:
    is_held = terms != PAD
    return Ragged.split(dictionary.factors["axis"][terms[is_held]], is_held.sum(axis=1))
