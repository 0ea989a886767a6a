"""What the results of `select` and `select_density` share."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import xarray as xr

from mdlprior.api.saved.kinds import kinds
from mdlprior.api.saved.supplied import Supplied
from mdlprior.fitting.penalties import CRITERIA
from mdlprior.messages import check_flag, check_integer, muted
from mdlprior.results import tables
from mdlprior.results.datatree import Groups
from mdlprior.results.document import Document
from mdlprior.risk import bounds
from mdlprior.risk.replications import labelled, replicate, summarised
from mdlprior.risk.truths import measures
from mdlprior.storage import graph, netcdf
from mdlprior.storage.netcdf import FilePath


class Result(ABC):
    models: Any
    terms: Any
    lam: Any
    _loss: Any
    _TABLES: tuple[str, ...] = ("models", "terms", "inputs", "families", "coefficients")

    def __init__(self, training: Any, options: Any) -> None:
        # An executor may be shut down by the time that a result needs more work.
        request = options.request._replace(workers=options.request.workers.local())
        self._training, self._options = training, replace(options, request=request)
        self._siblings: dict[str, Self] = {}

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self._training.n_obs

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for a missing value."""
        return self._training.n_dropped

    def compare_criteria(self) -> xr.Dataset:
        """The pick and the inclusion probabilities under each of MDL, BIC and AIC."""
        fits = {criterion: self._under(criterion) for criterion in CRITERIA}
        return tables.comparison({name: (fit.models, fit.terms) for name, fit in fits.items()})

    def risk(self, replications: int = 200, *, executor: Executor | None = None) -> xr.Dataset:
        """The expected distance to the truth, if that were this fit: simulate, and select again.

        `bound` is for the grid estimator, where a theorem applies. If none does, the attribute
        `no_bound` says why.
        """
        with self._watched():
            simulation = self._simulation()
            trials = self._trials(simulation, replications, executor)
            index = self._index(simulation)
        lam = self._under("mdl").lam
        return summarised(trials, index, bounds.bound(self._loss, lam, self._n, index))

    def to_datatree(
        self,
        draws: int = 1000,
        chains: int = 4,
        replications: int = 0,
        *,
        pointwise: bool | str = "auto",
        executor: Executor | None = None,
    ) -> xr.DataTree:
        """Independent draws from the weights over the whole list, in ArviZ's groups.

        `spread` holds each draw's distance from the estimate. With `replications`, `risk` holds
        that of each refit. `pointwise` says whether to give the groups with a value for each draw
        and row. By default they are left out, with a warning, past 25 million values.
        """
        groups = Groups(draws, chains)
        check_integer("replications", replications, 0)
        if pointwise != "auto":
            check_flag("pointwise", pointwise)
        with self._watched():
            self._fill(groups, pointwise, np.random.default_rng(self._options.request.seed))
            if replications:
                groups.add_risk(self._trials(self._simulation(), replications, executor))
        return groups.tree(self.models)

    to_arviz = to_datatree  # ArviZ takes a DataTree as it is.

    def save(self, path: FilePath) -> None:
        """Write one netCDF file, which `mdlprior.load` reads. It holds the training rows."""
        tables = {name: getattr(self, name) for name in self._TABLES}
        state = graph.encode([self._training, self._options, self._found], kinds(Supplied()))
        netcdf.write(path, tables, state, summary=repr(self))

    @property
    @abstractmethod
    def _found(self) -> Any:
        """What the search found."""

    @property
    @abstractmethod
    def _n(self) -> float: ...

    @abstractmethod
    def _simulation(self, truth: Any = None) -> Any: ...

    @abstractmethod
    def _fill(self, groups: Groups, pointwise: bool | str, rng: np.random.Generator) -> None: ...

    def _watched(self) -> AbstractContextManager[None]:
        return self._options.request.workers.watched()

    def _trials(self, simulation: Any, count: int, executor: Executor | None) -> xr.Dataset:
        request = self._options.request
        workers = replace(request.workers, executor=executor)
        [values] = replicate([simulation], [[request.seed, 1]], count, workers)
        return labelled(values, measures(self._loss), ("estimator", "replication"))

    def _index(self, simulation: Any) -> float:
        with muted():
            return bounds.resolvability(
                self._loss, self._under("mdl").lam, self._n, *simulation.ideal()
            )

    @abstractmethod
    def summary(self) -> Document: ...

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _under(self, criterion: str) -> Self:
        """The same selection by another criterion."""
        if criterion == self._options.criterion:
            return self
        if criterion not in self._siblings:
            options = self._options.under(criterion, self._loss.uses_root)
            with self._watched():
                self._siblings[criterion] = type(self)(self._training, options)
        return self._siblings[criterion]


def check_row(model: int, count: int) -> None:
    check_integer("model", model, 0)
    if model >= count:
        raise ValueError(f"model must be a row of .models, from 0 to {count - 1}.")
