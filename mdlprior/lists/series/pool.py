"""The terms of a dictionary that a selection keeps in play, as the columns of a design."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.lists.series import factors as kinds
from mdlprior.lists.series.basis import SeriesBasis
from mdlprior.lists.series.dictionary import Dictionary, as_tuples
from mdlprior.lists.series.names import factor_name, is_clipped, monomials
from mdlprior.runtime.arrays import PAD, Flags, Ints, Ragged, lookup, renumbered, tidy


@dataclass(frozen=True)
class Pool:
    dictionary: Dictionary
    terms: Ints
    models: Ints = field(default_factory=lambda: np.empty((0, 0), dtype=int))
    """The best and the last model of each growth, if there was any, as rows of these terms."""

    def keeping(self, kept: Flags) -> Pool:
        if kept.all():
            return self
        places = np.where(kept, np.cumsum(kept) - 1, PAD)
        return Pool(self.dictionary, self.terms[kept], tidy(lookup(places, self.models, PAD)))

    @cached_property
    def basis(self) -> SeriesBasis:
        (used, terms), axes = renumbered(self.terms), self.dictionary.axes
        factors = self.dictionary.factors[used]
        bounded = np.unique(factors["axis"][np.isfinite(factors["low"])])
        gaps = [axes[j].gaps for j in bounded]
        owners = np.repeat(bounded, [len(each) for each in gaps])
        return SeriesBasis(factors, terms, len(axes), owners, np.vstack([np.empty((0, 2)), *gaps]))

    def table(self, table: Table) -> Table:
        """The same rows, with these terms in place of the variables."""
        axes, factors = self.dictionary.axes, self.dictionary.factors
        names, column_names, used = [], [], []
        for term in as_tuples(self.terms):
            own = [(factors[f], axes[factors["axis"][f]]) for f in term]
            column_names.append("*".join(factor_name(*each, len(term) == 1) for each in own))
            is_whole_factor = len(term) == 1 and len(own[0][1].levels or "") == 2
            names.append(own[0][1].name if is_whole_factor else column_names[-1])
            used.append({each for f in term for each in table.variable_inputs[factors["axis"][f]]})
        columns = Ragged.runs(np.ones(len(names), dtype=int))
        terms = generated_terms(table.terms, names, columns, Ragged.of(map(sorted, used)))
        constants = tuple(axis.name for axis in axes if axis.is_constant)
        terms = replace(terms, column_names=_distinct(column_names), left_out=constants)
        return replace(table, columns=self.basis(table.columns), terms=terms)

    def n_constants(self, terms: Ints) -> int:
        """How many numbers define these terms, at most."""
        factors = self.dictionary.factors[np.unique(self.terms[terms][self.terms[terms] != PAD])]
        gaps = sum(self.dictionary.axes[j].gaps.size + 1 for j in np.unique(factors["axis"]))
        return 5 * len(factors) + 3 * len(terms) + gaps

    def ranks(self) -> Ints:
        """For each term, the simplest family that has it: 1 linear, 2 polynomial, 3 any other."""
        kind = self.dictionary.field("kind", self.terms, kinds.LINEAR)
        is_plain = (kind == kinds.LINEAR) | (kind >= kinds.LEVEL)
        is_polynomial = (is_plain | (kind == kinds.LEGENDRE)).all(axis=1)
        is_linear = is_plain.all(axis=1) & ((self.terms != PAD).sum(axis=1) == 1)
        for t in np.flatnonzero(is_linear):
            factor = self.dictionary.factors[self.terms[t, 0]]
            is_linear[t] = not is_clipped(factor, self.dictionary.axes[factor["axis"]])
        return 3 - is_polynomial - is_linear

    def monomials(self, column: int) -> dict[str, float]:
        term = self.terms[column]
        return monomials(self.dictionary.factors[term[term != PAD]], self.dictionary.axes)


def generated_terms(given: Terms, names: list[str], columns: Ragged, inputs: Ragged) -> Terms:
    """A list's own terms in place of the given ones, with only the inputs that they use."""
    is_used = np.bincount(inputs.items, minlength=len(given.input_names)) > 0
    used = [given.input_names[j] for j in np.flatnonzero(is_used)]
    nothing = Ragged.runs(np.zeros(len(names), dtype=int))
    terms = replace(given, input_names=used, inputs=inputs.among(is_used), columns=columns)
    return replace(terms, names=_distinct(names), borrowed=nothing, parents=nothing)


def _distinct(names: list[str]) -> list[str]:
    """Two knots, or two networks, may print alike."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "'"
        seen[name] = None
    return list(seen)
