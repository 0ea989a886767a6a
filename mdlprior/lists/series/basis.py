"""A series' terms as columns, for any rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mdlprior.data.variables import Variables
from mdlprior.lists.series.factors import FACTOR, LINEAR, OTHER_LEVELS, Factors, Products
from mdlprior.runtime.arrays import PAD, Floats, Ints, lookup, slices
from mdlprior.storage.group import Group

_BLOCK_CELLS = 2**18  # 2 MB.
_MOST_DEGREE = 10**4  # Above any that a table of a billion rows is offered.


@dataclass(frozen=True)
class SeriesBasis:
    factors: Factors
    terms: Ints
    """Padded rows of factors."""
    n_axes: int
    gap_axes: Ints
    gaps: Floats
    """The ends of each wide gap in the training rows, where every factor runs in a line."""
    ends: Floats | None = None
    """The least and the most of each term on the training rows, which new rows are held to."""

    @cached_property
    def products(self) -> Products:
        return Products(self.factors, self.terms)

    @cached_property
    def is_single(self) -> Ints:
        return (self.terms != PAD).sum(axis=1) == 1

    @cached_property
    def sizes(self) -> Floats:
        return lookup(self.factors["size"], self.terms, 1).prod(axis=1)

    @cached_property
    def shifts(self) -> Floats:
        """A linear factor that stands alone is x itself, with no centre."""
        centres = self.factors["centre"] * (self.factors["kind"] == LINEAR)
        return lookup(centres, self.terms).sum(axis=1) * self.is_single

    def __call__(self, variables: Variables) -> Expanded:
        values = np.reshape(variables.values, (self.n_axes, variables.n_rows))
        return Expanded(variables.names, values, variables.n_rows, basis=self)

    def held_to(self, x: Floats) -> SeriesBasis:
        """A product can be far out although none of its variables is."""
        blocks = slices(x.shape[1], _BLOCK_CELLS // (len(self.terms) + 1))
        values = (self.products(x[:, rows]) for rows in blocks)
        ends = np.array([(block.min(axis=1), block.max(axis=1)) for block in values])
        ends = np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])
        return replace(self, ends=np.where(self.is_single, [[-np.inf], [np.inf]], ends))

    def values(self, x: Floats, out: Floats) -> None:
        """The terms in the user's units, but for `shifts`, from the variables over (axis, row)."""
        self.products(x, out)
        self._bridge_gaps(x, out)
        if self.ends is not None:
            np.clip(out, *self.ends[..., None], out=out)
        out *= self.sizes[:, None]

    def _bridge_gaps(self, x: Floats, out: Floats) -> None:
        insides = (self.gaps[:, :1] < x[self.gap_axes]) & (x[self.gap_axes] < self.gaps[:, 1:])
        if not len(rows := np.flatnonzero(insides.any(axis=0))):
            return
        lows, highs, shares = x[:, rows], x[:, rows], np.zeros((len(x), len(rows)))
        for j, (low, high), at in zip(self.gap_axes, self.gaps, insides[:, rows], strict=True):
            shares[j, at], lows[j, at], highs[j, at] = (lows[j, at] - low) / (high - low), low, high
        singles = Products(self.factors, np.arange(len(self.factors))[:, None])
        shares = shares[self.factors["axis"]]
        values = singles(lows) * (1 - shares) + singles(highs) * shares
        out[:, rows] = np.vstack([values, np.ones(len(rows))])[self.terms].prod(axis=1)

    def saved(self) -> Group:
        return saved_products(self.factors, self.terms).add(
            n_axes=self.n_axes,
            gap_axis=("gap", self.gap_axes),
            gap_ends=("gap end", self.gaps),
            term_ends=None if self.ends is None else ("end product", self.ends),
        )

    @classmethod
    def loaded(cls, group: Group, n_terms: int) -> SeriesBasis:
        n_axes = int(group.number("n_axes"))
        factors, terms = loaded_products(group, n_axes, product=n_terms)
        gaps = group.indices("gap_axis", "gap", n_axes), group.floats("gap_ends", "gap end", end=2)
        ends = group.floats("term_ends", "end product") if "term_ends" in group else None
        return cls(factors, terms, n_axes, *gaps, ends)


def saved_products(factors: Factors, terms: Ints) -> Group:
    fields = {name: ("factor", factors[name]) for name in _FIELDS}
    return Group.of(factor_index=("product place", terms), **fields)


def loaded_products(group: Group, n_axes: int, **sizes: int) -> tuple[Factors, Ints]:
    limits = {"axis": n_axes, "kind": OTHER_LEVELS + 1, "degree": _MOST_DEGREE}
    factors = np.zeros(group.sizes["factor"], FACTOR)
    for name in _FIELDS:
        is_index = name in limits
        factors[name] = (
            group.indices(name, "factor", limits[name])
            if is_index
            else group.floats(name, "factor")
        )
    return factors, group.padded("factor_index", "product place", len(factors), **sizes)


_FIELDS = "axis", "kind", "degree", "centre", "scale", "low", "high", "size"


@dataclass(frozen=True)
class Expanded(Variables):
    """Variables whose design matrix holds a series' terms."""

    basis: SeriesBasis = field(kw_only=True)

    def subtract(self, rows: slice, shift: Floats, out: Floats) -> None:
        self.basis.values(np.asarray(self.values)[:, rows], out)
        out -= (shift - self.basis.shifts)[:, None]
