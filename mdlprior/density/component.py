"""The components of a list of densities: each base alone, and each base with each series."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.criteria import AIC
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.fitting.base_fit import BaseFit
from mdlprior.density.fitting.expansion import ExpansionScorer, uniforms_of
from mdlprior.density.fitting.grid import DensityGrid
from mdlprior.density.models.base import Base
from mdlprior.density.models.relative import Exponents
from mdlprior.fitting.problem import Assessment
from mdlprior.messages import counted
from mdlprior.results.component import Component, Inclusion
from mdlprior.runtime.arrays import PAD, Floats, Ints, lookup, spread_out
from mdlprior.search.result import Ensemble, Scored, SearchReport

_NO_TERMS = np.empty((1, 0), dtype=int)  # A batch that holds one empty model.


@dataclass(frozen=True, eq=False)
class ScoredBase:
    """A fitted base under a criterion. Several components may share it."""

    fit: BaseFit
    log_mass: float
    """With the base's own code and the header."""
    cost: float
    """The length of that code."""
    header: float
    data: CondensedSample
    tempered: CondensedSample
    """The data as the fit saw them, with their weights over λ."""

    @cached_property
    def likeliest(self) -> Base:
        return self.fit.likeliest(self.data)


class ExpansionResult(NamedTuple):
    """What a search makes of an `ExpansionScorer`. Its models are over the catalogue's terms."""

    kept: Scored
    log_total: float
    members: Ensemble
    report: SearchReport


@dataclass(frozen=True, eq=False)
class DensityComponent(Component):
    """A base alone, whose one model has no terms."""

    scored: ScoredBase
    cost: float
    """Of naming this component, given its base."""

    @property
    def base(self) -> Base:
        return self.scored.fit.base

    @property
    def family(self) -> str:
        return self.base.name

    @property
    def log_mass(self) -> float:
        return self.scored.log_mass - self.cost

    @property
    def best(self) -> Scored:
        return Scored(_NO_TERMS, np.array([self.log_mass]))

    @property
    def members(self) -> Ensemble:
        return Ensemble(_NO_TERMS, np.ones(1))

    @property
    def terms(self) -> Inclusion:
        return Inclusion([], np.empty(0))

    @property
    def inputs(self) -> Inclusion:
        return Inclusion([], np.empty(0))

    def costs(self, models: Ints) -> Floats:
        return np.full(len(models), self.scored.cost + self.cost)

    def assess(self, models: Ints) -> Assessment:
        scored = self.scored
        log_likelihood = scored.likeliest.log_likelihood(scored.data.fine)
        values = self.base.n_params, -scored.fit.log_likelihood, log_likelihood
        return Assessment(*(np.full(len(models), each) for each in values))

    def labels(self, models: Ints) -> list[str]:
        return [self.base.label] * len(models)

    def term_sizes(self, model: Ints) -> Floats:
        """How many times as large each term is, as its name has it."""
        return np.ones(0)

    def exponents(self, ensemble: Ensemble) -> Exponents | None:
        """The fitted expansions of these models."""
        return None

    def grid(self, model: Ints) -> DensityGrid:
        return self._grid(model, None, model)

    def _grid(self, model: Ints, scorer: ExpansionScorer | None, terms: Ints) -> DensityGrid:
        cost = float(self.costs(model[None])[0]) + self.scored.header
        return DensityGrid(self.scored.fit, scorer, terms, self.scored.tempered, cost)


@dataclass(frozen=True, eq=False)
class ExpansionComponent(DensityComponent):
    """A base times one series. Its terms are those of the catalogue that its search kept."""

    scorer: ExpansionScorer
    found: ExpansionResult

    @property
    def family(self) -> str:
        return self.scorer.catalogue.family

    @property
    def log_mass(self) -> float:
        return super().log_mass + self.found.log_total

    @cached_property
    def best(self) -> Scored:
        models, log_weights = self.found.kept
        return Scored(self._own(models), log_weights + super().log_mass)

    @cached_property
    def members(self) -> Ensemble:
        return self.found.members._replace(models=self._own(self.found.members.models))

    @cached_property
    def terms(self) -> Inclusion:
        names = self.scorer.catalogue.names(self._used, self._variable_names)
        return Inclusion(names, self._inclusion[self._used])

    @property
    def inputs(self) -> Inclusion:
        shares = self._inclusion[self.scorer.space.n_terms :]
        return Inclusion(self._variable_names[: len(shares)], shares)

    def costs(self, models: Ints) -> Floats:
        return super().costs(models) + self.scorer.costs(self._in_catalogue(models))

    def assess(self, models: Ints) -> Assessment:
        """The log-likelihood is maximised over the base, and then over the terms."""
        alone, terms = super().assess(models), self._in_catalogue(models)
        data, unpenalised = self.scored.data.fine, AIC(self.scorer.n, AIC.default_prior)
        uniforms = uniforms_of(self.scored.likeliest, data)
        free = ExpansionScorer.of(self.scorer.quadrature, uniforms, unpenalised)
        return Assessment(
            alone.n_params + (models != PAD).sum(axis=1),
            alone.loss - self.scorer.gains(terms),
            alone.log_likelihood + free.gains(terms),
        )

    def labels(self, models: Ints) -> list[str]:
        counts = (models != PAD).sum(axis=1).tolist()
        return [f"{self.base.label} × {self.family}, {counted(each, 'term')}" for each in counts]

    def term_sizes(self, model: Ints) -> Floats:
        return self.scorer.catalogue.sizes(self._used[model])

    def exponents(self, ensemble: Ensemble) -> Exponents:
        terms = self._in_catalogue(ensemble.models)
        used, coefficients = spread_out(terms, self.scorer.coefficients(terms))
        products = self.scorer.catalogue.some(used)
        return Exponents.of(products, len(self.base.variables), coefficients, ensemble.weights)

    def grid(self, model: Ints) -> DensityGrid:
        return self._grid(model, self.scorer, self._used[model])

    @property
    def _variable_names(self) -> list[str]:
        return [each.name for each in self.base.variables]

    @cached_property
    def _inclusion(self) -> Floats:
        return self.scorer.space.inclusion(*self.found.members)

    @cached_property
    def _used(self) -> Ints:
        used = np.union1d(self.found.kept.models, self.found.members.models)
        return used[used != PAD]

    def _own(self, models: Ints) -> Ints:
        return np.where(models == PAD, PAD, np.searchsorted(self._used, models))

    def _in_catalogue(self, models: Ints) -> Ints:
        return lookup(self._used, models, PAD)
