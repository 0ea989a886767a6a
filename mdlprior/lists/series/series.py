"""What the series share as model lists: their design, and their share of a result."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.criteria import Criterion
from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.reduction import independent
from mdlprior.fitting.space import Space
from mdlprior.lists.linear.component import LinearComponent
from mdlprior.lists.linear.design import LinearDesign, pilot_columns, reduced
from mdlprior.lists.model_list import Design, ModelList, band_around
from mdlprior.lists.predictor import Features
from mdlprior.lists.series import factors
from mdlprior.lists.series.axes import Axis
from mdlprior.lists.series.basis import SeriesBasis
from mdlprior.lists.series.dictionary import Dictionary, Hierarchy
from mdlprior.lists.series.factors import FACTOR, Factors
from mdlprior.lists.series.growth import MOST_TERMS, grow
from mdlprior.lists.series.pool import Pool
from mdlprior.messages import check_integer
from mdlprior.risk.certificate import CONSTANT_BITS
from mdlprior.runtime.arrays import PAD, Ints
from mdlprior.search import check_endless
from mdlprior.search.options import Options
from mdlprior.search.result import SearchResult

_MOST_SCALE = 1e18  # The product of 16 such ranges still fits in a float.


class FrequencyBound(NamedTuple):
    """The argument that bounds how fast a series' factors oscillate on [0, 1]."""

    name: str
    value: int | None
    half_cycles: float = 1.0
    """For each unit of the value."""
    margin: float = 1.0
    """How much finer a quadrature must be than for a polynomial with as many half cycles."""


class Series(ModelList):
    """A list whose models are sets of products of one-variable functions."""

    max_interaction: int | None
    hierarchical = False
    period: float | Mapping[str, float] | None = None

    @abstractmethod
    def factors(self, axis: Axis, n: float, n_axes: int) -> Factors:
        """The functions of a continuous variable, with their masses. Like ones stand together."""

    @property
    def frequency_bound(self) -> FrequencyBound | None:
        """For a density's quadrature. None for a series of pieces, which its knots bound."""
        return None

    def most_degree(self, n: float) -> float:
        """The bound on a term's total degree."""
        return math.inf

    def check_bounds(self, **bounds: int | None) -> None:
        for name, bound in (bounds | {"max_interaction": self.max_interaction}).items():
            if bound is not None:
                check_integer(name, bound, 1)

    def dictionary(self, axes: list[Axis], n: float) -> Dictionary:
        tables = [np.empty(0, FACTOR)]
        for j, axis in enumerate(axes):
            if axis.is_constant:
                continue
            if not 1 / _MOST_SCALE < np.ptp(axis.values) < _MOST_SCALE:
                raise ValueError(
                    f"{axis.name!r} has a range of {np.ptp(axis.values):.3g}, whose powers a "
                    f"series cannot hold. The limits are {1 / _MOST_SCALE:g} and {_MOST_SCALE:g}."
                )
            if axis.is_discrete:
                rows = factors.indicators(axis, not self.hierarchical)
            else:
                rows = self.factors(axis, n, len(axes))
            rows["axis"], rows["mass"] = j, rows["mass"] / rows["mass"].sum()
            tables.append(rows)
        order = min(self.max_interaction or max(round(math.log(n) / 2), 2), len(tables) - 1)
        kind = Hierarchy if self.hierarchical else Dictionary
        return kind(axes, np.concatenate(tables), max(order, 1), self.most_degree(n))

    def design(
        self, table: Table, loss: Loss, options: Options, earlier: Sequence[Design]
    ) -> SeriesDesign:
        variables, inputs = table.columns, table.terms.input_names
        columns = zip(variables.names, variables.values, strict=True)
        axes = [Axis.of(name, x, table.weights, variables.levels.get(name)) for name, x in columns]
        dictionary = self.dictionary(axes, table.n)
        if dictionary.whole is None:
            uses_root = options.criterion(table.n, has_root=loss.uses_root).uses_root
            check_endless(options.search_name, options.sums_grid, uses_root)
        pool = grow(dictionary, table, loss, options.request, options.is_greedy)
        basis = pool.basis.held_to(np.reshape(variables.values, (-1, variables.n_rows)))
        table = replace(pool.table(table), columns=basis(variables))
        reduction = reduced(table, loss, options.request.workers)
        kept = reduction.norms > 0
        terms = replace(table.terms.keeping(kept), left_out=table.terms.left_out)
        pool, reduction, regression = pool.keeping(kept), reduction.keeping(kept), None
        if loss.is_least_squares:
            band = band_around(table.response - (0 if table.offset is None else table.offset), 0)
        else:
            if len(pool.models):
                pilot = pool.models[0][pool.models[0] != PAD]
                pilot = pilot[independent(reduction.columns[pilot])]
            else:
                pilot = pilot_columns(dictionary.space(pool.terms), reduction)
            regression = Regression.of(table, kept, reduction, loss, pilot, is_narrow=True)
            f, loss = regression.rows.predictor(pilot, regression.reference[1]), regression.loss
            band = band_around(f - regression.rows.response.offset, 2 * regression.flat.unit)
        shared = terms, kept, table.encoder, loss, reduction, regression
        return SeriesDesign(*shared, self.family, inputs, pool, basis, band)


@dataclass(frozen=True)
class SeriesDesign(LinearDesign):
    family: str
    all_inputs: list[str]
    pool: Pool
    basis: SeriesBasis
    band: tuple[float, float]

    @property
    def input_names(self) -> list[str]:
        return self.all_inputs

    @property
    def starts(self) -> Ints | None:
        return self.pool.models if len(self.pool.models) else None

    def space(self, criterion: Criterion) -> Space:
        space = self.pool.dictionary.space(self.pool.terms, self.terms.inputs)
        if criterion.codes_models:
            return space
        by_size = np.full(space.n_terms + 1, math.log(space.n_models))
        return replace(space, size_costs=by_size, term_costs=np.zeros(space.n_terms))

    def size_cap(self, space: Space, criterion: Criterion) -> int | None:
        cap = super().size_cap(space, criterion)
        return cap if cap is None or space.is_whole else min(cap, MOST_TERMS)

    def component(self, found: SearchResult) -> SeriesComponent:
        terms = self.terms
        units = self.kept, found.problem.scales, self.band, self.basis
        features = Features(self.encoder, terms.names, terms.column_names, *units)
        own = self.loss, self.family, self.reduction, self.rows, self.pool
        return SeriesComponent(found, terms, features, *own)


@dataclass(frozen=True)
class SeriesComponent(LinearComponent):
    pool: Pool

    is_curved = True

    @cached_property
    def ranks(self) -> Ints:
        return self.pool.ranks()

    def overlaps(self) -> list[str]:
        return []  # A series' terms overlap by design.

    def _monomials(self, column: int) -> dict[str, float]:
        return self.pool.monomials(column)

    def _naming_bits(self, columns: Ints) -> float:
        return CONSTANT_BITS * (self.pool.n_constants(columns) + 2)
