"""The terms of a dictionary that a selection keeps in play, as the columns of a design."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mdlprior.data.table import Table
from mdlprior.data.terms import Terms
from mdlprior.data.variables import Variables
from mdlprior.lists.series import factors as kinds
from mdlprior.lists.series.dictionary import Dictionary, as_tuples
from mdlprior.lists.series.factors import Products
from mdlprior.lists.series.names import factor_name, is_clipped, monomials
from mdlprior.runtime.arrays import PAD, Floats, Ints, Ragged, slices


@dataclass(frozen=True)
class Pool:
    dictionary: Dictionary
    terms: Ints
    ends: Floats | None = None
    """The least and the most of each term on the training rows, which new rows are held to."""

    @cached_property
    def products(self) -> Products:
        return Products(self.dictionary.factors, self.terms)

    @cached_property
    def sizes(self) -> Floats:
        return self.dictionary.field("size", self.terms, 1).prod(axis=1)

    @cached_property
    def shifts(self) -> Floats:
        """A linear factor that stands alone is x itself, with no centre."""
        is_linear = self.dictionary.field("kind", self.terms, PAD) == kinds.LINEAR
        is_alone = (self.terms != PAD).sum(axis=1) == 1
        return (self.dictionary.field("centre", self.terms) * is_linear).sum(axis=1) * is_alone

    def __call__(self, variables: Variables) -> Expanded:
        values = np.reshape(variables.values, (len(variables.names), variables.n_rows))
        return Expanded(variables.names, values, variables.n_rows, pool=self)

    def held_to(self, x: Floats) -> Pool:
        """A product can be far out although none of its variables is."""
        blocks = (
            self.products(x[:, rows]) for rows in slices(x.shape[1], 2**18 // (len(self.terms) + 1))
        )
        ends = np.array([(block.min(axis=1), block.max(axis=1)) for block in blocks])
        ends = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
        is_single = (self.terms != PAD).sum(axis=1) == 1
        return replace(self, ends=np.where(is_single, [[-np.inf], [np.inf]], ends))

    def values(self, x: Floats, out: Floats) -> None:
        """The terms in the user's units, but for `shifts`, from the variables over (axis, row)."""
        self.products(x, out)
        self._bridge_gaps(x, out)
        if self.ends is not None:
            np.clip(out, *self.ends[..., None], out=out)
        out *= self.sizes[:, None]

    @cached_property
    def _gaps(self) -> list[tuple[int, float, float]]:
        factors = self.products.factors
        axes = np.unique(factors["axis"][np.isfinite(factors["low"])]).tolist()
        return [(j, low, high) for j in axes for low, high in self.dictionary.axes[j].gaps]

    def _bridge_gaps(self, x: Floats, out: Floats) -> None:
        """Across a gap in the training rows, every factor runs in a straight line."""
        insides = [(low < x[j]) & (x[j] < high) for j, low, high in self._gaps]
        if not len(rows := np.flatnonzero(np.logical_or.reduce(insides, initial=False))):
            return
        lows, highs, shares = x[:, rows], x[:, rows], np.zeros((len(x), len(rows)))
        for (j, low, high), inside in zip(self._gaps, insides, strict=True):
            at = inside[rows]
            shares[j, at], lows[j, at], highs[j, at] = (lows[j, at] - low) / (high - low), low, high
        factors = self.products.factors
        singles, shares = (
            Products(factors, np.arange(len(factors))[:, None]),
            shares[factors["axis"]],
        )
        values = np.vstack(
            [singles(lows) * (1 - shares) + singles(highs) * shares, np.ones(len(rows))]
        )
        out[:, rows] = values[self.products.terms].prod(axis=1)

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
        inputs = Ragged.of(map(sorted, used))
        is_used = np.bincount(inputs.items, minlength=len(table.terms.input_names)) > 0
        nothing = Ragged.runs(np.zeros(len(names), dtype=int))
        terms = Terms(
            distinct(names),
            distinct(column_names),
            [name for name, stays in zip(table.terms.input_names, is_used, strict=True) if stays],
            Ragged.runs(np.ones(len(names), dtype=int)),
            nothing,
            nothing,
            inputs.among(is_used),
            tuple(axis.name for axis in axes if axis.is_constant),
        )
        return replace(
            table,
            columns=self(table.columns),
            terms=terms,
            encoder=replace(table.encoder, basis=self),
        )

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


@dataclass(frozen=True)
class Expanded(Variables):
    """Variables whose design matrix holds a pool's terms."""

    pool: Pool = field(kw_only=True)

    def subtract(self, rows: slice, shift: Floats, out: Floats) -> None:
        assert isinstance(self.values, np.ndarray)
        self.pool.values(self.values[:, rows], out)
        out -= (shift - self.pool.shifts)[:, None]


def distinct(names: list[str]) -> list[str]:
    """Two knots, or two networks, may print alike."""
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "'"
        seen[name] = None
    return list(seen)
