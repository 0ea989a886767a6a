"""What the results of `select` and `select_density` share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from mdlprior.criteria import CRITERIA
from mdlprior.messages import check_flag, check_integer
from mdlprior.results import tables
from mdlprior.results.datatree import Groups
from mdlprior.results.document import Document
from mdlprior.results.fit import Fit
from mdlprior.risk import bounds
from mdlprior.risk.replications import Simulation, labelled, replicate, summarised
from mdlprior.risk.truths import measures
from mdlprior.search.result import SearchReport
from mdlprior.storage import netcdf
from mdlprior.storage.group import Group


class Result[State: Fit[Any, Any]](ABC):
    """A weighed list of models. Each table is built when it is first asked for."""

    def __init__(self, state: State) -> None:
        self.state = state  # For the package's own use. It changes from release to release.

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self.state.n_obs

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for a missing value."""
        return self.state.n_dropped

    @property
    def lam(self) -> float:
        """The λ of description lengths: as given, or else the distortion's default."""
        return self.state.lam

    @property
    def search(self) -> SearchReport:
        """Which search ran, and whether its answer is exact."""
        return self.state.report

    @property
    def models(self) -> xr.Dataset:
        """The heaviest models, with their weights and bits, and the terms that they include."""
        return self.state.models

    @property
    def terms(self) -> xr.Dataset:
        """Each term's inclusion probability. A density's terms are in u, the base's cdf."""
        return self.state.terms

    @property
    def inputs(self) -> xr.Dataset:
        """For each variable, the weight of the models whose terms use it at all."""
        return self.state.inputs

    @property
    def families(self) -> xr.Dataset:
        """The weight of each family. A model in several counts under the simplest."""
        return self.state.families

    @property
    def coefficients(self) -> xr.Dataset:
        """Estimates, their sd and 95% intervals, averaged over the models.

        A density's come after the parameters of its likely bases, which are given each base.
        """
        return self.state.coefficients

    def grid(self, model: int = 0, axes: Sequence[int | str] = (0, 1)) -> xr.DataArray:
        """The bits of the grid points near the best one of a row of `models`.

        `axes` are names or positions: among a regression's slopes, its intercept and any
        `"log(sigma)"`, or among a density's terms and its base's parameters. The coordinates are
        the grid's integer indices.
        """
        return self.state.grid(model, axes)

    def compare_criteria(self) -> xr.Dataset:
        """The pick and the inclusion probabilities under each criterion: MDL, BIC and AIC."""
        fits = {name: self.state.under(name) for name in CRITERIA}
        return tables.comparison({name: (fit.models, fit.terms) for name, fit in fits.items()})

    def risk(self, replications: int = 200, *, executor: Executor | None = None) -> xr.Dataset:
        """The expected distance to the truth, if that were this fit: simulate, and select again.

        `bound` is for the grid estimator, where a theorem applies. If none does, the attribute
        `no_bound` says why.
        """
        fit = self.state
        with fit.options.request.workers.watched():
            simulation, lam = self._simulation(), fit.under("mdl").lam
            trials = self._trials(simulation, replications, executor)
            index = simulation.resolvability(fit.loss, lam, fit.n)
        return summarised(trials, index, bounds.bound(fit.loss, lam, fit.n, index))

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
        groups, request = Groups(draws, chains), self.state.options.request
        check_integer("replications", replications, 0)
        if pointwise != "auto":
            check_flag("pointwise", pointwise)
        with request.workers.watched():
            self._fill(groups, pointwise, np.random.default_rng(request.seed))
            if replications:
                groups.add_risk(self._trials(self._simulation(), replications, executor))
        return groups.tree(self.models)

    to_arviz = to_datatree  # ArviZ takes a DataTree as it is.

    def save(self, path: netcdf.FilePath, rows: bool = False) -> None:
        """Write one netCDF file, which `mdlprior.load` reads.

        It holds the training rows only if `rows` is true. Without them, the loaded result still
        predicts, gives intervals and summarises.
        """
        check_flag("rows", rows)
        with self.state.options.request.workers.watched():
            netcdf.write(path, self._saved(rows))

    def summary(self) -> Document:
        """The summary that the result shows, as text or as HTML."""
        return self.state.summary

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html()

    def _trials(self, simulation: Simulation, count: int, executor: Executor | None) -> xr.Dataset:
        request = self.state.options.request
        workers = replace(request.workers, executor=executor)
        [values] = replicate([simulation], [[request.seed, 1]], count, workers)
        return labelled(values, measures(self.state.loss), ("estimator", "replication"))

    @abstractmethod
    def _simulation(self) -> Simulation: ...

    @abstractmethod
    def _fill(self, groups: Groups, pointwise: bool | str, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _saved(self, has_rows: bool) -> Group: ...
