"""Which bases a list holds, what each costs, and their fits."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from mdlprior.density.data.observations import Observations
from mdlprior.density.data.single import Summary
from mdlprior.density.fitting.bend import fit_bend
from mdlprior.density.fitting.expansion import Criterion
from mdlprior.density.fitting.fitted import Fitted
from mdlprior.density.fitting.grid import MOST_SUMMED_AXES, DensityGrid
from mdlprior.density.fitting.likeliest import likeliest
from mdlprior.density.fitting.named import fit_named
from mdlprior.density.models.catalogue import MOST_VARIABLES
from mdlprior.density.models.header import header_nats
from mdlprior.density.models.joint import Standardiser
from mdlprior.density.models.mixture import MIXTURE
from mdlprior.density.models.named import Named
from mdlprior.density.models.shapes import SHAPES
from mdlprior.density.models.warps import Line
from mdlprior.density.search.branches import Root
from mdlprior.density.search.joints import Joiner
from mdlprior.density.search.mixtures import find_mixtures
from mdlprior.messages import quoted
from mdlprior.runtime.workers import Workers

BASES = (*SHAPES, MIXTURE)
_NEARLY_NORMAL = 1e-3  # With less spread in ln x, a family on a half-line only repeats the normal.
_MASSES, _MIXTURE_MASS = {0: 1.0, 2: 1.0, 3: 0.5}, 2.5
_LIKE_PLAIN = ("normal", "t")


@dataclass(frozen=True)
class Roots:
    summary: Summary
    asked: tuple[str, ...] | None
    """None for all the bases that suit the support."""
    criterion: Criterion
    seed: int

    def named(self) -> list[Root]:
        """All but the mixtures."""
        if len(self.summary.variables) == 1:
            return [self._root(fit_named(base, self.summary)) for base in self._named[0]]
        return [self._root(joiner.plain(name)) for joiner, name in self._cores if name != MIXTURE]

    def mixtures(self, bar: float, workers: Workers) -> list[Root]:
        """`bar` is the log mass of the best model so far."""
        if len(self.summary.variables) == 1:
            found = find_mixtures(self.summary, self._log_mass, bar) if self._has(MIXTURE) else []
            return list(map(self._root, found))
        joiners = [joiner for joiner, name in self._cores if name == MIXTURE]
        ladders = list(product(joiners, (False, True)))
        grown = workers.map(partial(self._ladder, bar), ladders, len(ladders), "Growing mixtures")
        return [self._root(fitted) for ladder in grown for fitted in ladder]

    def _ladder(self, bar: float, ladder: tuple[Joiner, bool]) -> list[Fitted]:
        with np.errstate(all="ignore"):
            return ladder[0].mixtures(ladder[1], self._log_mass, bar, self.seed)

    @property
    def has_mixtures(self) -> bool:
        return self._has(MIXTURE)

    def _has(self, name: str) -> bool:
        return self.asked is None or name in self.asked

    @cached_property
    def _named(self) -> list[list[Named]]:
        """For each variable, the families that suit it."""
        names = [name for name in SHAPES if self._has(name)]
        found = [
            [*filter(None, (Named.of(name, each) for name in names))]
            for each in self.summary.variables
        ]
        if self.asked is None:
            return [[base for base in each if _is_distinct(base)] for each in found]
        if unfit := sorted(set(names) - {base.family for each in found for base in each}):
            raise ValueError(
                f"bases names {quoted(unfit)}, which cannot hold x. A beta or a uniform "
                "needs support=(low, high). A family on a half-line needs one bound, or values of "
                "one sign."
            )
        return found

    @cached_property
    def _cores(self) -> list[tuple[Joiner, str]]:
        cores: list[tuple[Joiner, str]] = []
        variables = self.summary.variables
        is_free = all(each.support == (-math.inf, math.inf) for each in variables)
        can_join = self.summary.can_be_joined
        if can_join and is_free and (plain := [*filter(self._has, (*_LIKE_PLAIN, MIXTURE))]):
            straight = Joiner(self.summary, Standardiser(variables), [])
            cores += product([straight], plain)
            if self.asked is None and len(variables) <= MOST_VARIABLES:
                bend = fit_bend(*straight.coarse.rows)
                cores += product(
                    [Joiner(self.summary, Standardiser(variables, (), bend.base), [bend])], plain
                )
        margins = [self._margin(j) for j in range(len(variables))]
        joiner = Joiner(
            self.summary, Standardiser(variables, tuple(each.base for each in margins)), margins
        )
        cores.append((joiner, "independent"))
        is_normal = all(each.base.family == "normal" for each in margins)
        if can_join and not (is_free and is_normal) and self.asked != ("uniform",):
            cores += product([joiner], ["copula", *filter(self._has, [MIXTURE])])
        return cores

    def _margin(self, j: int) -> Fitted[Named]:
        variable, (points, weights, *_) = self.summary.variables[j], self.summary.fine
        order = np.argsort(points[j])
        alone = Summary.of(variable, Observations(points[j, order], weights[order]))
        choices = self._named[j] or [*filter(None, [Named.of("normal", variable)])]
        best = max((fit_named(base, alone) for base in choices), key=lambda each: each.log_mass)
        return best._replace(size_nats=math.log(len(choices)) + _side_nats(best.base))

    @cached_property
    def _costs(self) -> dict[str, float]:
        """By the name of the base."""
        if len(self.summary.variables) > 1:
            return dict.fromkeys((name for _, name in self._cores), math.log(len(self._cores)))
        masses = {base.family: _MASSES[base.n_params] for base in self._named[0]}
        masses |= dict.fromkeys(filter(self._has, [MIXTURE]), _MIXTURE_MASS)
        return {name: math.log(sum(masses.values()) / mass) for name, mass in masses.items()}

    @cached_property
    def header(self) -> float:
        """A list whose only base is uniform takes nothing from the data."""
        is_bare = self.asked == ("uniform",) or self.criterion.price
        return 0.0 if is_bare else header_nats([each.quartiles for each in self.summary.variables])

    def _code(self, fitted: Fitted) -> float:
        side = _side_nats(fitted.base) if isinstance(fitted.base, Named) else 0.0
        return (self._costs[fitted.base.name] + fitted.size_nats + side) * self.criterion.is_coded

    def _log_mass(self, fitted: Fitted) -> float:
        log_mass, price = fitted.log_mass, self.criterion.price
        if price and log_mass > -math.inf:
            log_mass = fitted.log_likelihood - price * fitted.base.n_params
        return log_mass - self._code(fitted) - self.header

    def _root(self, fitted: Fitted) -> Root:
        if self.criterion.price and fitted.log_mass > -math.inf:
            base = likeliest(fitted.base, self.summary)
            fitted = fitted._replace(
                base=base, log_likelihood=base.log_likelihood(self.summary.fine)
            )
        is_summed = self.criterion.integration == "grid" and fitted.log_mass > -math.inf
        if is_summed and len(fitted.base.params) <= MOST_SUMMED_AXES:
            summed = DensityGrid(fitted, None, np.empty(0, dtype=int), self.summary, 0.0).summed()
            fitted = fitted._replace(log_volume=fitted.log_volume + summed - fitted.log_mass)
        return Root(fitted, self._log_mass(fitted), self._code(fitted), self.header)


def _is_distinct(base: Named) -> bool:
    return isinstance(base.warp, Line) or base.spread > _NEARLY_NORMAL or not base.n_params


def _side_nats(base: Named) -> float:
    """A bit says which way a family faces, where the data chose that."""
    is_bounded = math.isfinite(base.variable.support[1] - base.variable.support[0])
    return math.log(2) * (
        base.shape.is_lopsided or (is_bounded and base.is_cut and not isinstance(base.warp, Line))
    )
