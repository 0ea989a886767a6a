"""What the results of `select` and `select_density` share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import xarray as xr

from mdlprior.fitting.penalties import CRITERIA
from mdlprior.messages import check_integer
from mdlprior.results import tables
from mdlprior.results.document import Document


class Result(ABC):
    models: Any
    terms: Any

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
            options = replace(self._options, criterion=criterion)
            self._siblings[criterion] = type(self)(self._training, options)
        return self._siblings[criterion]


def check_row(model: int, count: int) -> None:
    check_integer("model", model, 0)
    if model >= count:
        raise ValueError(f"model must be a row of .models, from 0 to {count - 1}.")
