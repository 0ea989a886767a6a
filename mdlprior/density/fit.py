"""What the result of `select_density` computes its answers from."""

from dataclasses import replace
from functools import cached_property
from typing import Self, cast

import xarray as xr

from mdlprior.density.estimates import DensityEstimate, DensityModel, DensityPoint
from mdlprior.density.models.distribution import Distribution
from mdlprior.density.options import DensityOptions
from mdlprior.density.posterior import ModelPosterior
from mdlprior.density.search.whole import DensitySearch
from mdlprior.density.summary import summarise
from mdlprior.density.training import DensityTraining
from mdlprior.density.union import DensityUnion
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.messages import check_option
from mdlprior.results.document import Document
from mdlprior.results.fit import Fit
from mdlprior.risk.replications import ESTIMATORS
from mdlprior.runtime.arrays import Floats


class DensityFit(Fit[DensityUnion, DensityOptions]):
    kind = "density"
    tables = (*Fit.tables, "bases")
    loss = Gaussian()  # Any likelihood has the same measures and bounds.

    def __init__(self, training: DensityTraining, options: DensityOptions) -> None:
        super().__init__(options, training.n, training.n_obs, training.n_dropped)
        self.training, self.places = training, training.places
        self.estimates: dict[str, DensityEstimate] = {}
        self.posteriors: dict[str, list[ModelPosterior]] = {}

    def search(self, options: DensityOptions) -> DensityUnion:
        components, report = DensitySearch(self.training.data, options).run()
        return DensityUnion(components, self.places.names, self.n, options.request.top, report)

    def sibling(self, criterion_name: str) -> Self:
        # Without a code, the weight of a long list drifts to its countless huge models.
        criterion = replace(self.options, criterion_name=criterion_name).criterion(self.n)
        return type(self)(self.training, self.options.under(criterion_name, criterion.codes_models))

    @cached_property
    def bases(self) -> xr.Dataset:
        return self.union.bases()

    @cached_property
    def moments(self) -> Floats:
        """They tell whether rows that are supplied later are the same sample."""
        return self.training.data.moments()

    def estimate(self, use: str) -> DensityEstimate:
        if use not in self.estimates:
            if use == "quantized":
                self.estimates[use] = self.under("mdl").union.best_point()
            else:
                self.estimates[use] = self.union.map() if use == "map" else self.union.average()
        return self.estimates[use]

    @property
    def map(self) -> DensityModel:
        return cast(DensityModel, self.estimate("map").model)

    @property
    def quantized(self) -> DensityPoint:
        return cast(DensityPoint, self.estimate("quantized").model)

    def distribution(self, use: str = "average") -> Distribution:
        check_option("use", use, ESTIMATORS)
        return self.estimate(use).distribution

    def posterior(self, kind: str) -> list[ModelPosterior]:
        """For `"intervals"` or for `"draws"`."""
        if kind not in self.posteriors:
            self.posteriors[kind] = self.union.posterior(kind)
        return self.posteriors[kind]

    def summarise(self) -> Document:
        return summarise(self.training, self.union, self.options.criterion(self.n), self.map)
