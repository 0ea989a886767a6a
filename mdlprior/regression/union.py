"""The lists of a regression on one scale. A model that is in several has the mass of them all."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from mdlprior.lists.component import SIMPLE_FAMILIES, RegressionComponent
from mdlprior.lists.predictor import Estimator
from mdlprior.regression.coefficients import WEIGHTLESS, summarise
from mdlprior.results import tables
from mdlprior.results.estimates import intercept_name
from mdlprior.results.points import Axes
from mdlprior.results.union import Names, Ranking, Union
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Flags, Floats, Ints, Ragged, lookup, tidy
from mdlprior.search.result import Request, SearchReport


class RegressionUnion(Union[RegressionComponent]):
    @property
    def weighty(self) -> list[tuple[float, RegressionComponent]]:
        """The components that can move a prediction, with their shares in it."""
        temperatures = np.array([each.found.problem.temperature for each in self.components])
        masses, shares = np.array([each.log_mass for each in self.components]), self.shares
        if temperatures.max() > 1:
            masses = (masses - np.logaddexp.reduce(masses[temperatures == 1])) / temperatures
            shares = np.exp(masses - np.logaddexp.reduce(masses))
        pairs = zip(shares.tolist(), self.components, strict=True)
        return [pair for pair in pairs if pair[0] > WEIGHTLESS]

    @property
    def heaviest(self) -> int:
        return int(self.shares.argmax())

    @property
    def best(self) -> tuple[RegressionComponent, Ints]:
        """The heaviest model, and the list that has it."""
        return self.components[self.ranking.owners[0]], self.ranking.models[0]

    @cached_property
    def column_names(self) -> Names:
        return Names.of([each.own_terms.column_names for each in self.components])

    def term_columns(self, term: int) -> Ints:
        i = next(i for i, places in enumerate(self.term_names.places) if term in places)
        own = np.flatnonzero(self.term_names.places[i] == term)[0]
        return self.column_names.places[i][self.components[i].own_terms.columns.row(own)]

    @cached_property
    def family_names(self) -> list[str]:
        """The simplest first."""
        own = dict.fromkeys(each.family for each in self.components)
        constant = () if all(each.is_fixed for each in self.components) else SIMPLE_FAMILIES[:1]
        simple = [name for name in SIMPLE_FAMILIES if name in own]
        return list(dict.fromkeys([*constant, *simple, *own]))

    def _families(self, component: RegressionComponent, models: Ints) -> Ints:
        """For each model, the simplest family of the union that has it."""
        names, ranks = self.family_names, range(len(SIMPLE_FAMILIES) + 1)
        shown = ([name for name in SIMPLE_FAMILIES[rank:] if name in names] for rank in ranks)
        simplest = [names.index([*each, component.family][0]) for each in shown]
        return np.array(simplest)[lookup(component.ranks, models).max(axis=1, initial=0)]

    @cached_property
    def ranking(self) -> Ranking:
        """A model's owner is the simplest of the lists that have it."""
        if len(self.components) == 1:
            return super().ranking
        listed = dict.fromkeys(
            (each.is_fixed, tuple(sorted(t for t in model if t != PAD)))
            for each, places in zip(self.components, self.term_names.places, strict=True)
            for model in lookup(places, each.best.models, PAD).tolist()
        )
        are_fixed = np.array([is_fixed for is_fixed, _ in listed])
        shared = Ragged.of(terms for _, terms in listed).padded()
        weighed = [self._weigh(i, shared, are_fixed) for i in range(len(self.components))]
        own, masses, costs = map(np.array, zip(*weighed, strict=True))
        complexity = [self.family_names.index(each.family) for each in self.components]
        order = np.argsort(complexity, kind="stable")
        totals = np.logaddexp.reduce(masses, axis=0)
        rows = np.argsort(-totals, kind="stable")[: self.top]
        owners = order[(masses[order] > -np.inf).argmax(axis=0)][rows]
        code = -np.logaddexp.reduce(-costs, axis=0)
        return Ranking(owners, tidy(own[owners, rows]), totals[rows], code[rows])

    def _weigh(self, i: int, shared: Ints, are_fixed: Flags) -> tuple[Ints, Floats, Floats]:
        """These models over one list's terms, with their log masses and code lengths there."""
        component, own = self.components[i], np.full(len(self.term_names.names), PAD)
        problem, space = component.found.problem, component.found.problem.space
        own[self.term_names.places[i]] = np.arange(space.n_terms)
        models = lookup(own, shared, PAD)
        is_held = ((models == PAD) == (shared == PAD)).all(axis=1)
        is_held &= are_fixed == component.is_fixed
        is_held[is_held] = space.contains(models[is_held])
        if not component.report.covers_list:
            is_held &= np.isin(space.keys(models), space.keys(component.best.models))
        masses, costs = np.full(len(models), -np.inf), np.full(len(models), np.inf)
        if is_held.any():
            masses[is_held] = problem.log_weights(tidy(models[is_held])) + problem.constant
            costs[is_held] = space.costs(models[is_held])
        return models, masses, costs

    def details(self, component: RegressionComponent, models: Ints) -> dict[str, np.ndarray]:
        names = dict.fromkeys(name for each in self.components for name in each.size_names)
        sizes = component.sizes(models) if names else {}
        columns = {name: sizes.get(name, np.zeros(len(models), dtype=int)) for name in names}
        return {"family": np.array(self.family_names)[self._families(component, models)]} | columns

    def families(self) -> xr.Dataset:
        weights = np.zeros(len(self.family_names))
        for share, component in zip(self.shares, self.components, strict=True):
            found, space = component.found, component.found.problem.space
            # The constant is weighed by itself, since a sample may miss it.
            nothing, constant = space.smallest[:, :0], 0.0
            is_kept = component.report.covers_list or (found.best.models == PAD).all(axis=1).any()
            if space.contains(nothing)[0] and is_kept:
                constant = min(np.exp(found.problem.log_weights(nothing)[0] - found.log_total), 1)
                weights[0] += share * constant
            members, shares = found.members
            shares = shares * (members != PAD).any(axis=1)
            rest = np.bincount(self._families(component, members), shares, len(weights))
            rest[self.family_names.index(component.family)] += 1e-300
            weights += share * (1 - constant) * (rest / rest.sum())
        return tables.labelled("family", self.family_names, weight=weights)

    def coefficients(self) -> xr.Dataset:
        columns, found = self.column_names, [each.found for each in self.components]
        values = summarise(found, self.shares, columns, tables.COEFFICIENT_LEVEL)
        return tables.estimates(values, [intercept_name(columns.names), *columns.names])

    def sizes(self) -> Floats:
        sizes, weights = [], []
        for share, each in zip(self.shares, self.components, strict=True):
            sizes.append(each.sizes(each.found.members.models)["parameters"] + each.loss.has_scale)
            weights.append(share * each.found.members.weights)
        return np.bincount(np.concatenate(sizes), np.concatenate(weights))

    def column_sds(self) -> Floats:
        sds = np.ones(len(self.column_names.names))
        for component, places in zip(self.components, self.column_names.places, strict=True):
            sds[places] = component.column_sds
        return sds

    def report(self) -> SearchReport:
        """That of the list with the most weight, with counts and doubts from them all."""
        reports = [each.report for each in self.components]
        return replace(
            reports[self.heaviest],
            exact=all(each.exact for each in reports),
            map_is_proven=all(each.map_is_proven for each in reports),
            converged=all(each.converged for each in reports),
            n_models=sum(each.n_models for each in reports),
            n_evaluated=sum(each.n_evaluated for each in reports),
            n_skipped=sum(each.n_skipped for each in reports),
        )

    def grid(self, row: int, axes: Axes, coded: Self) -> xr.DataArray:
        component = coded.components[self.ranking.owners[row]]
        return component.neighbourhood(self.ranking.models[row], axes)

    def best_point(self, requests: list[Request]) -> tuple[RegressionComponent, Ints, Estimator]:
        """The grid point with the least criterion, after its list and its model."""
        found: list[tuple[RegressionComponent, Ints, Estimator]] = []
        all_proven = True
        for i in np.argsort(-self.shares, kind="stable").tolist():
            component = self.components[i]
            if any(each.point.bits < -component.log_mass / LN2 for *_, each in found):
                all_proven &= component.report.exact  # No point has more mass than its list.
                continue
            model, is_proven = component.best_point_model(requests[i])
            all_proven &= is_proven
            found.append((component, model, component.grid_point(model)))
        component, model, best = min(found, key=lambda each: each[2].point.bits)
        return component, model, best._replace(model=replace(best.point, is_proven=all_proven))
