"""What a result computes its answers from.

Each answer is a cached property, which comes from the search when it is first asked for. Loading
a file sets those properties instead, so that a saved result needs neither search nor rows.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from mdlprior.distortions.loss import Loss
from mdlprior.messages import check_integer
from mdlprior.results.document import Document
from mdlprior.results.points import Axes
from mdlprior.results.union import Union
from mdlprior.runtime.arrays import Floats
from mdlprior.search.options import Options
from mdlprior.search.result import SearchReport
from mdlprior.storage.group import Group

_NOT_FOUND = (
    "That needs the search, and repeating it here finds other models than the file holds. Select "
    "again on the training rows."
)


class Fit[Weighed: Union[Any], Own: Options](ABC):
    kind: ClassVar[str]
    """Its name in a file."""
    tables: ClassVar[tuple[str, ...]] = ("terms", "inputs", "families", "coefficients")
    """Those beside `models`."""
    loss: Loss

    def __init__(self, options: Own, n: float, n_obs: int, n_dropped: int) -> None:
        self.options, self.n, self.n_obs, self.n_dropped = options.local(), n, n_obs, n_dropped
        self._siblings: dict[str, Self] = {}

    @abstractmethod
    def search(self, options: Own) -> Weighed:
        """Weigh the lists on the training rows."""

    @abstractmethod
    def sibling(self, criterion_name: str) -> Self:
        """The same selection by another criterion, before its search."""

    def searched(self, options: Own | None = None) -> Self:
        """With the search done now, perhaps on the executor of these options."""
        self.union = self.search(options or self.options)
        return self

    @cached_property
    def union(self) -> Weighed:
        """A loaded result must search again for this, and must then find the same best model."""
        union = self.search(self.options)
        if not math.isclose(self.models["bits"][0], union.models()["bits"][0], rel_tol=1e-6):
            raise ValueError(_NOT_FOUND)
        return union

    def under(self, criterion_name: str) -> Self:
        if criterion_name == self.options.criterion_name:
            return self
        if criterion_name not in self._siblings:
            with self.options.request.workers.watched():
                self._siblings[criterion_name] = self.sibling(criterion_name).searched()
        return self._siblings[criterion_name]

    def grid(self, row: int, axes: Axes) -> xr.DataArray:
        check_integer("model", row, 0)
        if row >= (count := self.models.sizes["model"]):
            raise ValueError(f"model must be a row of .models, from 0 to {count - 1}.")
        # On rows in another order, a loaded result's search may list its models otherwise.
        rows = np.flatnonzero(self.union.models()["label"] == self.models["label"].values[row])
        if not len(rows):
            raise ValueError(_NOT_FOUND)
        row = row if row in rows else int(rows[0])
        return self.union.grid(row, axes, self.under("mdl").union)

    @cached_property
    def models(self) -> xr.Dataset:
        return self.union.models()

    @cached_property
    def terms(self) -> xr.Dataset:
        return self.union.terms()

    @cached_property
    def inputs(self) -> xr.Dataset:
        return self.union.inputs()

    @cached_property
    def families(self) -> xr.Dataset:
        return self.union.families()

    @cached_property
    def coefficients(self) -> xr.Dataset:
        return self.union.coefficients()

    @cached_property
    def sizes(self) -> Floats:
        return self.union.sizes()

    @cached_property
    def report(self) -> SearchReport:
        return self.union.report()

    @cached_property
    def lam(self) -> float:
        return self.options.criterion(self.n).lam

    @cached_property
    def summary(self) -> Document:
        return self.summarise()

    @abstractmethod
    def summarise(self) -> Document: ...

    def saved(self) -> Group:
        """What the files of every kind of result hold. The root is the table `models`."""
        return Group.of_dataset(self.models).add(
            kind=self.kind,
            n=self.n,
            n_obs=self.n_obs,
            n_dropped=self.n_dropped,
            lam=self.lam,
            summary=repr(self.summary),
            summary_blocks=self.summary.as_json(),
            search=self.report.saved(),
            sizes=Group.of(weight=("size", self.sizes)),
            **{name: Group.of_dataset(getattr(self, name)) for name in self.tables},
        )

    def restore(self, root: Group) -> None:
        self.models, self.lam = root.dataset(), root.number("lam")
        self.summary = Document.of_json(root.text("summary_blocks"))
        self.report = SearchReport.loaded(root["search"])
        self.sizes = root["sizes"].floats("weight", "size")
        for name in self.tables:
            setattr(self, name, root[name].dataset().assign_attrs(root[name].attrs))
