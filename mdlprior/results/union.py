"""A weighted set of components, and the tables that every result has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from mdlprior.criteria import AIC, BIC
from mdlprior.results.component import Component
from mdlprior.results.points import Axes
from mdlprior.results.tables import labelled
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats, Ints, indicators, lookup, stack, tidy
from mdlprior.search.result import SearchReport


class Names(NamedTuple):
    """All the names in some lists, and where each list's stand among them."""

    names: list[str]
    places: list[Ints]

    @classmethod
    def of(cls, lists: list[list[str]], first: list[str] | None = None) -> Names:
        if len(lists) == 1 and first is None:
            return cls(lists[0], [np.arange(len(lists[0]))])
        names = list(dict.fromkeys(name for each in [first or [], *lists] for name in each))
        place = {name: i for i, name in enumerate(names)}
        return cls(names, [np.array([place[name] for name in each], dtype=int) for each in lists])

    def total(self, values: list[Floats]) -> Floats:
        totals = np.bincount(np.concatenate(self.places), np.concatenate(values), len(self.names))
        return totals.astype(float)  # With no names, NumPy gives integers.


class Ranking(NamedTuple):
    """The heaviest models of a union."""

    owners: Ints
    """The component that each one is in."""
    models: Ints
    """Over the owner's terms."""
    log_masses: Floats
    costs: Floats


@dataclass(frozen=True)
class Union[Member: Component](ABC):
    components: list[Member]
    input_names: list[str]
    n: float
    top: int

    @cached_property
    def log_mass(self) -> float:
        return float(np.logaddexp.reduce([each.log_mass for each in self.components]))

    @cached_property
    def shares(self) -> Floats:
        return np.exp([each.log_mass - self.log_mass for each in self.components])

    @cached_property
    def term_names(self) -> Names:
        return Names.of([each.terms.names for each in self.components])

    @cached_property
    def ranking(self) -> Ranking:
        """For components that have no model in common."""
        best = [each.best for each in self.components]
        owners = np.repeat(np.arange(len(best)), [len(each.models) for each in best])
        log_masses = np.concatenate([each.log_weights for each in best])
        costs = np.concatenate([each.costs(each.best.models) for each in self.components])
        rows = np.argsort(-log_masses, kind="stable")[: self.top]
        models = stack([each.models for each in best])[rows]
        return Ranking(owners[rows], models, log_masses[rows], costs[rows])

    def models(self) -> xr.Dataset:
        owners, models, log_masses, costs = self.ranking
        losses, log_likelihood = np.empty((2, len(models)))
        n_params, labels = np.empty(len(models), int), np.empty(len(models), object)
        shared, details = models.copy(), []
        for i in np.unique(owners):
            component, rows = self.components[i], np.flatnonzero(owners == i)
            own = models if len(rows) == len(models) else tidy(models[rows])
            n_params[rows], losses[rows], log_likelihood[rows] = component.assess(own)
            labels[rows] = component.labels(own)
            shared[rows] = lookup(self.term_names.places[i], models[rows], PAD)
            details.append(self.details(component, own))
        order = np.argsort(np.argsort(owners, kind="stable"))
        bits, loss_bits, model_bits = -log_masses / LN2, losses / LN2, costs / LN2
        total = max(
            self.log_mass, np.logaddexp.reduce(log_masses)
        )  # A sampler may have missed some.
        prices = {kind.name: kind(self.n, kind.default_prior).parameter_nats for kind in (BIC, AIC)}
        columns = {
            "weight": np.exp(log_masses - total),
            "bits": bits,
            "loss_bits": loss_bits,
            "model_bits": model_bits,
            "parameter_bits": bits - loss_bits - model_bits,
            "n_params": n_params,
            "log_likelihood": log_likelihood,
            **{name: 2 * (n_params * price - log_likelihood) for name, price in prices.items()},
            **{
                name: np.concatenate([each[name] for each in details])[order] for name in details[0]
            },
            "label": labels,
        }
        names = self.term_names.names
        return xr.Dataset(
            {name: ("model", values) for name, values in columns.items()}
            | {"includes": (("model", "term"), indicators(shared, len(names)))},
            {"model": np.arange(len(bits)), "term": np.array(names, dtype=str)},
        )

    def terms(self) -> xr.Dataset:
        pairs = [
            (share, each.terms) for share, each in zip(self.shares, self.components, strict=True)
        ]
        inclusion = self.term_names.total([share * own.shares for share, own in pairs])
        variances = [(share * own.errors + 0 * own.shares) ** 2 for share, own in pairs]
        errors = np.sqrt(self.term_names.total(variances))
        names = self.term_names.names
        return labelled("term", names, inclusion=np.minimum(inclusion, 1), inclusion_error=errors)

    def inputs(self) -> xr.Dataset:
        inputs = [each.inputs for each in self.components]
        names = Names.of([each.names for each in inputs], self.input_names)
        shares = [share * own.shares for share, own in zip(self.shares, inputs, strict=True)]
        return labelled("input", names.names, inclusion=np.minimum(names.total(shares), 1))

    @abstractmethod
    def details(self, component: Member, models: Ints) -> dict[str, np.ndarray]:
        """More columns for the table `models`, among them `family`."""

    @abstractmethod
    def families(self) -> xr.Dataset: ...

    @abstractmethod
    def coefficients(self) -> xr.Dataset: ...

    @abstractmethod
    def sizes(self) -> Floats:
        """The weight of the models with 0, 1, 2, … parameters."""

    @abstractmethod
    def report(self) -> SearchReport: ...

    @abstractmethod
    def grid(self, row: int, axes: Axes, coded: Self) -> xr.DataArray:
        """The bits near the best grid point of a row of `ranking`. `coded` is under MDL."""
