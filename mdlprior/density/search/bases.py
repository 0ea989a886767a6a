"""Which bases a list holds, what each costs, and their fits."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product

import numpy as np

from mdlprior.codes.integers import signed_integer_bits
from mdlprior.codes.predictor import MANTISSA_BITS, rounded
from mdlprior.criteria import Criterion
from mdlprior.density.component import ScoredBase
from mdlprior.density.data.observations import Observations
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.fitting.base_fit import BaseFit
from mdlprior.density.fitting.grid import MOST_SUMMED_AXES, DensityGrid
from mdlprior.density.fitting.named import fit_named
from mdlprior.density.fitting.shear import fit_shear
from mdlprior.density.models.catalogue import MOST_VARIABLES
from mdlprior.density.models.joint import Standardiser
from mdlprior.density.models.mixture import MIXTURE
from mdlprior.density.models.named import Named
from mdlprior.density.models.shapes import SHAPES
from mdlprior.density.search.joints import Joiner
from mdlprior.density.search.mixtures import find_mixtures
from mdlprior.messages import quoted
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.workers import Workers

BASES = (*SHAPES, MIXTURE)
_NEARLY_NORMAL = 1e-3  # With less spread in ln x, a family on a half-line only repeats the normal.
# The prior masses of a named family, by its number of parameters, and of all mixtures together.
# A simpler family gets more, and the mixtures share theirs among many sizes.
_MASSES, _MIXTURE_MASS = {0: 1.0, 2: 1.0, 3: 0.5}, 2.5
_LIKE_PLAIN = ("normal", "t")


@dataclass(frozen=True)
class BaseList:
    data: CondensedSample
    asked: tuple[str, ...] | None
    """None for all the bases that suit the support."""
    criterion: Criterion
    seed: int

    @cached_property
    def tempered(self) -> CondensedSample:
        return self.data.tempered(self.criterion.lam)

    def named(self) -> list[ScoredBase]:
        """All but the mixtures."""
        if len(self.tempered.variables) == 1:
            return [self._scored(fit_named(base, self.tempered)) for base in self._named[0]]
        return [self._scored(joiner.plain(name)) for joiner, name in self._cores if name != MIXTURE]

    def mixtures(self, bar: float, workers: Workers) -> list[ScoredBase]:
        """`bar` is the log mass of the best model so far."""
        if len(self.tempered.variables) == 1:
            found = find_mixtures(self.tempered, self._log_mass, bar) if self._has(MIXTURE) else []
            return list(map(self._scored, found))
        joiners = [joiner for joiner, name in self._cores if name == MIXTURE]
        tasks = list(product(joiners, (False, True)))
        grown = workers.map(partial(self._grown, bar), tasks, len(tasks), "Growing mixtures")
        return [self._scored(fitted) for fits in grown for fitted in fits]

    def _grown(self, bar: float, task: tuple[Joiner, bool]) -> list[BaseFit]:
        with np.errstate(all="ignore"):
            return task[0].mixtures(task[1], self._log_mass, bar, self.seed)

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
            for each in self.tempered.variables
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
        variables = self.tempered.variables
        is_free = all(each.support == (-math.inf, math.inf) for each in variables)
        can_join = self.tempered.can_be_joined
        if can_join and is_free and (plain := [*filter(self._has, (*_LIKE_PLAIN, MIXTURE))]):
            straight = Joiner(self.tempered, Standardiser(variables), [])
            cores += product([straight], plain)
            if self.asked is None and len(variables) <= MOST_VARIABLES:
                shear = fit_shear(*straight.coarse.rows)
                sheared = Joiner(self.tempered, Standardiser(variables, (), shear.base), [shear])
                cores += product([sheared], plain)
        margins = [self._margin(j) for j in range(len(variables))]
        standardiser = Standardiser(variables, tuple(each.base for each in margins))
        joiner = Joiner(self.tempered, standardiser, margins)
        cores.append((joiner, "independent"))
        is_normal = all(each.base.family == "normal" for each in margins)
        if can_join and not (is_free and is_normal) and self.asked != ("uniform",):
            cores += product([joiner], ["copula", *filter(self._has, [MIXTURE])])
        return cores

    def _margin(self, j: int) -> BaseFit[Named]:
        variable, (points, weights, *_) = self.tempered.variables[j], self.tempered.fine
        order = np.argsort(points[j])
        alone = CondensedSample.of(variable, Observations(points[j, order], weights[order]))
        choices = self._named[j] or [*filter(None, [Named.of("normal", variable)])]
        best = max((fit_named(base, alone) for base in choices), key=lambda each: each.log_mass)
        return best._replace(size_nats=math.log(len(choices)) + best.base.side_nats)

    @cached_property
    def _costs(self) -> dict[str, float]:
        """By the name of the base."""
        if len(self.tempered.variables) > 1:
            return dict.fromkeys((name for _, name in self._cores), math.log(len(self._cores)))
        masses = {base.family: _MASSES[base.n_params] for base in self._named[0]}
        masses |= dict.fromkeys(filter(self._has, [MIXTURE]), _MIXTURE_MASS)
        return {name: math.log(sum(masses.values()) / mass) for name, mass in masses.items()}

    @cached_property
    def header(self) -> float:
        """The code for what the list takes from the data: each variable's quartiles and sign.

        It sends the two gaps between the quartiles, then the median in units of their sum. All
        keep 32 bits, so that a change of units or of origin changes no weight.
        """
        if self.asked == ("uniform",) or not self.criterion.codes_parameters:
            return 0.0
        variables = self.data.variables
        bits = math.lgamma(len(variables) + 1) / LN2  # The order in which they are taken.
        for low, middle, high in (each.quartiles for each in variables):
            bits += rounded(middle - low)[1] + rounded(high - middle)[1] + math.log2(3)
            bits += float(signed_integer_bits(round(middle / (high - low)))) + MANTISSA_BITS
        return bits * LN2

    def _code(self, fitted: BaseFit) -> float:
        nats = self._costs[fitted.base.name] + fitted.size_nats + fitted.base.side_nats
        return nats * self.criterion.codes_models

    def _log_mass(self, fitted: BaseFit) -> float:
        log_mass, criterion = fitted.log_mass, self.criterion
        if not criterion.codes_parameters and log_mass > -math.inf:
            log_mass = fitted.log_likelihood - criterion.parameter_nats * fitted.base.n_params
        return log_mass - self._code(fitted) - self.header

    def _scored(self, fitted: BaseFit) -> ScoredBase:
        data = self.tempered
        if not self.criterion.codes_parameters and fitted.log_mass > -math.inf:
            base = fitted.likeliest(data)
            fitted = fitted._replace(base=base, log_likelihood=base.log_likelihood(data.fine))
        is_summed = self.criterion.sums_grid and fitted.log_mass > -math.inf
        if is_summed and len(fitted.base.params) <= MOST_SUMMED_AXES:
            summed = DensityGrid(fitted, None, np.empty(0, dtype=int), data, 0.0).summed()
            fitted = fitted._replace(log_volume=fitted.log_volume + summed - fitted.log_mass)
        code = self._code(fitted)
        return ScoredBase(fitted, self._log_mass(fitted), code, self.header, self.data, data)


def _is_distinct(base: Named) -> bool:
    return base.warp.is_linear or base.spread > _NEARLY_NORMAL or not base.n_params
