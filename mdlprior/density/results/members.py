"""The models that a search of densities kept, on one scale."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mdlprior.density.data.single import Summary
from mdlprior.density.fitting.grid import DensityGrid
from mdlprior.density.models.base import Base
from mdlprior.density.models.catalogue import Catalogue
from mdlprior.density.models.law import Law
from mdlprior.density.models.tilt import Exponents, Tilt
from mdlprior.density.search.branches import Branch
from mdlprior.messages import counted
from mdlprior.runtime.arrays import PAD, Floats, Ints, tidy
from mdlprior.search.result import Ensemble

_NEGLIGIBLE = 1e-6
_AVERAGED, _SPREAD = 256, 24


class Member(NamedTuple):
    branch: Branch
    model: Ints
    """Its terms, without padding."""
    log_mass: float

    @property
    def base(self) -> Base:
        return self.branch.root.fitted.base

    @property
    def catalogue(self) -> Catalogue | None:
        return self.branch.expansion.bench.catalogue if self.branch.expansion else None

    @property
    def family(self) -> str:
        return self.catalogue.family if self.catalogue else self.base.name

    @property
    def label(self) -> str:
        tilt = f" × {self.family}, {counted(len(self.model), 'term')}" if self.catalogue else ""
        return self.base.label + tilt

    @property
    def cost(self) -> float:
        """The model's code length, in nats."""
        root, expansion, _, cost = self.branch
        return root.cost + cost + (float(expansion.costs(self.model[None])[0]) if expansion else 0)

    def term_names(self, summary: Summary) -> list[str]:
        variables = [each.name for each in summary.variables]
        return self.catalogue.names(self.model, variables) if self.catalogue else []

    def grid(self, summary: Summary) -> DensityGrid:
        root, expansion = self.branch[:2]
        return DensityGrid(root.fitted, expansion, self.model, summary, self.cost + root.header)


@dataclass(frozen=True)
class Members:
    branches: list[Branch]
    summary: Summary
    """Tempered by λ, as the search saw it."""

    @cached_property
    def log_total(self) -> float:
        return float(np.logaddexp.reduce([branch.log_mass for branch in self.branches]))

    @cached_property
    def shares(self) -> Floats:
        return np.exp([branch.log_mass - self.log_total for branch in self.branches])

    def heaviest(self, count: int) -> list[Member]:
        owners, rows, masses = np.hstack(
            [
                [np.full(len(weights), b), np.arange(len(weights)), weights + branch.shift]
                for b, branch in enumerate(self.branches)
                for weights in [branch.found.kept.log_weights]
            ]
        )
        order = np.argsort(-masses, kind="stable")[:count]
        picks = [(self.branches[int(owners[i])], int(rows[i]), masses[i]) for i in order]
        return [_member(branch, branch.found.kept.models[row], mass) for branch, row, mass in picks]

    def thinned(self, count: int) -> list[tuple[Branch, Ensemble]]:
        """About so many models that stand for all. The weights sum to 1 over the branches."""
        pairs = [
            (branch, share * branch.found.members.weights)
            for branch, share in zip(self.branches, self.shares, strict=True)
        ]
        weights = np.concatenate([each for _, each in pairs])
        places = np.flatnonzero(weights > min(_NEGLIGIBLE, weights.max() / 2))
        places, weights = Ensemble(places, weights[places] / weights[places].sum()).thinned(count)
        starts, found = np.cumsum([0, *(len(each) for _, each in pairs)]), []
        for branch, start, stop in zip(self.branches, starts, starts[1:], strict=False):
            if (is_own := (start <= places) & (places < stop)).any():
                models = tidy(branch.found.members.models[places[is_own] - start])
                found.append((branch, Ensemble(models, weights[is_own])))
        return found

    @cached_property
    def average(self) -> Law:
        by_root: dict[int, list[tuple[Branch, Ensemble]]] = {}
        for branch, ensemble in self.thinned(_AVERAGED):
            by_root.setdefault(id(branch.root), []).append((branch, ensemble))
        parts = [(own[0][0].root.fitted.base, _tilt(own)) for own in by_root.values()]
        return Law.of(parts, self.summary.variables)

    @cached_property
    def spread(self) -> list[tuple[float, Member, DensityGrid]]:
        """A few models with their weights, for the uncertainty of the average."""
        return [
            (weight, each, each.grid(self.summary))
            for weight, each in self.standing_for_all(_SPREAD)
        ]

    def standing_for_all(self, count: int) -> list[tuple[float, Member]]:
        return [
            (weight, _member(branch, model, np.nan))
            for branch, ensemble in self.thinned(count)
            for model, weight in zip(*ensemble, strict=True)
        ]


def _member(branch: Branch, model: Ints, log_mass: float) -> Member:
    return Member(branch, model[model != PAD], float(log_mass))


def _tilt(own: list[tuple[Branch, Ensemble]]) -> Tilt:
    parts, plain = [], 0.0
    for (_, expansion, *_), (models, weights) in own:
        if expansion is None:
            plain += weights.sum()
        else:
            parts.append(
                Exponents.of(
                    expansion.bench.catalogue, models, expansion.coefficients(models), weights
                )
            )
    return Tilt(parts, plain, sum(ensemble.weights.sum() for _, ensemble in own))
