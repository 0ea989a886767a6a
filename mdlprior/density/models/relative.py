"""A density relative to its base, on the unit cube: a weighted average of expansions."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.density.models.cube import Rule, cell_edges, gauss
from mdlprior.lists.series.basis import loaded_products, saved_products
from mdlprior.lists.series.factors import Products
from mdlprior.runtime.arrays import Floats, log_sum, slices
from mdlprior.runtime.interpolant import Interpolant
from mdlprior.storage.group import Group

_RULES = ((256, 8), (8, 16), (4, 12))  # The cells and the order that normalise, by dimension.
_BLOCK_CELLS = 2**16  # 512 KB, which stays in the cache.
_HEADROOM = 1.3  # For peaks between the points that set a ceiling. More would waste draws.


@cache
def _rule(n_variables: int) -> Rule:
    return Rule.of(n_variables, *_RULES[n_variables - 1])


class Exponents(NamedTuple):
    """Models of one catalogue, each as ln of its weight times its density."""

    products: Products
    coefficients: Floats
    """Over (model, term)."""
    intercepts: Floats

    @classmethod
    def of(
        cls, products: Products, n_variables: int, coefficients: Floats, weights: Floats
    ) -> Exponents:
        raw = cls(products, np.ascontiguousarray(coefficients), np.zeros(len(weights)))
        rule = _rule(n_variables)
        sums = [
            log_sum((raw(rule.nodes[:, rows]) + np.log(rule.weights[rows])).T)
            for rows in slices(len(rule.weights), raw.block)
        ]
        return raw._replace(intercepts=np.log(weights) - log_sum(np.array(sums)))

    def saved(self) -> Group:
        return saved_products(self.products.factors, self.products.terms).add(
            coefficient=("member product", self.coefficients), intercept=("member", self.intercepts)
        )

    @classmethod
    def loaded(cls, group: Group, n_variables: int) -> Exponents:
        products = Products(*loaded_products(group, n_variables))
        coefficients = group.floats("coefficient", "member product")
        return cls(products, coefficients, group.floats("intercept", "member"))

    @property
    def block(self) -> int:
        return max(_BLOCK_CELLS // sum(self.coefficients.shape), 256)

    def __call__(self, u: Floats) -> Floats:
        return self.coefficients @ self.products(u) + self.intercepts[:, None]


class RelativeDensity:
    """Its integral is `weight`: that of its models, plus `plain` for the base alone."""

    def __init__(self, parts: list[Exponents], plain: float, weight: float) -> None:
        self.parts, self.plain, self.weight = parts, plain, weight
        self._edges = cell_edges(_RULES[0][0])
        self._log_line = Interpolant(self._on_line, self._edges[::2], 1e-11)

    def saved(self) -> Group:
        series = [each.saved() for each in self.parts]
        return Group.of(weight=self.weight, plain_weight=self.plain, series=series)

    @classmethod
    def loaded(cls, group: Group, n_variables: int) -> RelativeDensity:
        parts = [Exponents.loaded(each, n_variables) for each in group.numbered("series")]
        return cls(parts, group.number("plain_weight"), group.number("weight"))

    def _on_line(self, u: Floats) -> Floats:
        return self.log_density(u[None])

    def log_density(self, u: Floats) -> Floats:
        """For u over (variable, row)."""
        values = np.empty(u.shape[1])
        for rows in slices(len(values), min((part.block for part in self.parts), default=2**20)):
            plain = np.full((1, rows.stop - rows.start), np.log(self.plain or 1))
            logs = [part(u[:, rows]) for part in self.parts] + [plain] * bool(self.plain)
            values[rows] = log_sum(np.vstack(logs))
        return values

    def tail(self, masses: Floats, is_upper: bool) -> Floats:
        """In one variable, its integral over so much of either end of [0, 1]."""
        if not self.parts:
            return self.plain * masses
        (nodes, weights), edges = gauss(_RULES[0][1]), self._edges
        cells = np.searchsorted(edges[1:-1], masses)
        widths = masses - edges[cells]
        u = (edges[cells, None] + widths[:, None] * nodes).ravel()
        heights = np.exp(self._log_line(1 - u if is_upper else u)).reshape(-1, len(nodes))
        return self._running[int(is_upper), cells] + widths * (heights @ weights)

    @cached_property
    def _running(self) -> Floats:
        """The integral up to each cell, from below and from above."""
        rule = _rule(1)
        cells = (np.exp(self.log_density(rule.nodes)) * rule.weights).reshape(_RULES[0]).sum(axis=1)
        return np.pad(np.cumsum([cells, cells[::-1]], axis=1), [(0, 0), (1, 0)])

    def draw(self, n_variables: int, count: int, rng: np.random.Generator) -> Floats:
        """By rejection, under a ceiling for each cell of a grid."""
        side, ceilings = self._ceilings(n_variables)
        edges, kept = cell_edges(side), np.empty((n_variables, 0))
        every_cell = np.indices([side] * n_variables).reshape(n_variables, -1)
        volumes = np.diff(edges)[every_cell].prod(axis=0)
        chances = ceilings * volumes / (ceilings @ volumes)
        while kept.shape[1] < count:
            cells = rng.choice(len(chances), min(2 * count, 2**18), p=chances)
            places = np.array(np.unravel_index(cells, [side] * n_variables))
            u = rng.uniform(edges[places], edges[places + 1])
            is_kept = rng.random(len(cells)) * ceilings[cells] < np.exp(self.log_density(u))
            kept = np.hstack([kept, u[:, is_kept]])
        return kept[:, :count]

    def _ceilings(self, n_variables: int) -> tuple[int, Floats]:
        """The highest of each cell's corners and midpoints, and some room above."""
        side = 64 if n_variables == 2 else 16
        line = cell_edges(2 * side)
        u = np.reshape(np.meshgrid(*[line] * n_variables, indexing="ij"), (n_variables, -1))
        heights = np.exp(self.log_density(u)).reshape([len(line)] * n_variables)
        for _ in range(n_variables):
            heights = np.maximum.reduce([heights[:-1:2], heights[1::2], heights[2::2]])
            heights = np.moveaxis(heights, 0, -1)
        return side, _HEADROOM * heights.ravel()
