"""The components that a search of densities kept, on one scale."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from mdlprior.density.component import DensityComponent, ScoredBase
from mdlprior.density.estimates import DensityEstimate, Member, Normals, summarised
from mdlprior.density.fitting.grid import DensityGrid
from mdlprior.density.models.distribution import Distribution
from mdlprior.density.models.relative import RelativeDensity
from mdlprior.density.posterior import ModelPosterior
from mdlprior.results import points, tables
from mdlprior.results.union import Names, Union
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats, Ints, tidy
from mdlprior.search.result import Ensemble, SearchReport

_NEGLIGIBLE = 1e-6  # A lighter model is left out of averages, and so cannot set their tails.
# How many models stand for the list. Each costs a fit in the average, but a distribution for each
# of its parameters in a posterior. Sizes need no fit.
_AVERAGED_MODELS, _SIZED_MODELS = 256, 1000
POSTERIOR_MODELS = {"intervals": 24, "draws": 64}
_SHORTLIST = 12  # Each look for an expansion's best grid point costs many likelihoods.


class _BestPoint(NamedTuple):
    bits: float
    member: Member
    grid: DensityGrid


@dataclass(frozen=True)
class DensityUnion(Union[DensityComponent]):
    search_report: SearchReport

    def report(self) -> SearchReport:
        return self.search_report

    @np.errstate(all="ignore")  # The fits by maximum likelihood may step where a base overflows.
    def models(self) -> xr.Dataset:
        return super().models()

    def terms(self) -> xr.Dataset:
        """Those of the models kept. A term counts alike on every base."""
        errors = np.full(len(self.term_names.names), 0.0 if self.search_report.exact else np.nan)
        return super().terms().assign(inclusion_error=("term", errors))

    def details(self, component: DensityComponent, models: Ints) -> dict[str, np.ndarray]:
        names = {"family": component.family, "base": component.base.name}
        return {column: np.full(len(models), name) for column, name in names.items()}

    def families(self) -> xr.Dataset:
        return self._weights("family", [each.family for each in self.components])

    def bases(self) -> xr.Dataset:
        return self._weights("base", [each.base.name for each in self.components])

    def _weights(self, dimension: str, labels: list[str]) -> xr.Dataset:
        names = Names.of([labels], [])
        return tables.labelled(dimension, names.names, weight=names.total([self.shares]))

    def coefficients(self) -> xr.Dataset:
        """A base's parameters are given that base. A term's coefficient is 0 where it is out."""
        parameters: dict[str, Normals] = {}
        terms: dict[str, Normals] = {}
        weighted = self.standing_for_all(POSTERIOR_MODELS["intervals"])
        for weight, member in sorted(weighted, key=lambda each: -each[0]):
            for name, mean, sd, is_term in member.marginals():
                (terms if is_term else parameters).setdefault(name, []).append((weight, mean, sd))
        for normals in terms.values():
            normals.append((max(1 - sum(weight for weight, *_ in normals), 0), 0, 0))
        rows = [summarised(each) for each in (parameters | terms).values()]
        return tables.estimates(np.reshape(rows, (-1, 4)).T, [*parameters, *terms])

    def sizes(self) -> Floats:
        weights, members = zip(*self.standing_for_all(_SIZED_MODELS), strict=True)
        return np.bincount([each.n_params for each in members], weights)

    def grid(self, row: int, axes: points.Axes, coded: Self) -> xr.DataArray:
        member = self.heaviest(self.top)[row][1]
        return points.neighbourhood(member.grid(), member.axis_names, axes)

    def heaviest(self, count: int) -> list[tuple[float, Member]]:
        """So many models, whatever `top` is, each after its bits."""
        owners, models, log_masses, _ = replace(self, top=count).ranking
        return [
            (float(-log_mass / LN2), Member(self.components[owner], model[model != PAD]))
            for owner, model, log_mass in zip(owners, models, log_masses, strict=True)
        ]

    def thinned(self, count: int) -> list[tuple[DensityComponent, Ensemble]]:
        """About so many models that stand for all. The weights sum to 1 over the components."""
        members = [each.members for each in self.components]
        starts = np.cumsum([0, *(len(each.weights) for each in members)])
        weights = np.repeat(self.shares, np.diff(starts))
        weights *= np.concatenate([each.weights for each in members])
        places = np.flatnonzero(weights > min(_NEGLIGIBLE, weights.max() / 2))
        places, weights = Ensemble(places, weights[places] / weights[places].sum()).thinned(count)
        found = []
        for component, start, stop in zip(self.components, starts, starts[1:], strict=False):
            if (is_own := (start <= places) & (places < stop)).any():
                models = tidy(component.members.models[places[is_own] - start])
                found.append((component, Ensemble(models, weights[is_own])))
        return found

    def standing_for_all(self, count: int) -> list[tuple[float, Member]]:
        """The same models one by one, each after its weight."""
        return [
            (weight, Member(component, model[model != PAD]))
            for component, ensemble in self.thinned(count)
            for model, weight in zip(*ensemble, strict=True)
        ]

    def posterior(self, kind: str) -> list[ModelPosterior]:
        weighted = self.standing_for_all(POSTERIOR_MODELS[kind])
        return [member.posterior(weight) for weight, member in weighted]

    def average(self) -> DensityEstimate:
        by_base: dict[ScoredBase, list[tuple[DensityComponent, Ensemble]]] = {}
        for component, ensemble in self.thinned(_AVERAGED_MODELS):
            by_base.setdefault(component.scored, []).append((component, ensemble))
        parts = [(scored.fit.base, _relative(own)) for scored, own in by_base.items()]
        return DensityEstimate(Distribution.of(parts))

    def map(self) -> DensityEstimate:
        [(bits, member)] = self.heaviest(1)
        return member.at_mode(bits)

    def best_point(self) -> DensityEstimate:
        """No point has more mass than its model, so the light models need no look."""
        found: list[_BestPoint] = []
        count = sum(len(each.best.models) for each in self.components)
        for rank, (bits, member) in enumerate(self.heaviest(count)):
            is_listed = rank < _SHORTLIST or not len(member.model)
            if is_listed and (not found or bits < min(each.bits for each in found)):
                grid = member.grid()
                found.append(_BestPoint(float(grid.bits(grid.best)[0]), member, grid))
        best = min(found, key=lambda each: each.bits)
        return best.member.at_best_point(best.grid)


def _relative(own: list[tuple[DensityComponent, Ensemble]]) -> RelativeDensity:
    """From the components of one base."""
    pairs = [(component.exponents(each), each.weights.sum()) for component, each in own]
    plain = sum(weight for exponents, weight in pairs if exponents is None)
    parts = [exponents for exponents, _ in pairs if exponents is not None]
    return RelativeDensity(parts, float(plain), sum(weight for _, weight in pairs))
