"""The result of `select_density`."""

from typing import Any, NoReturn

import numpy as np
import xarray as xr

from mdlprior.api.result import Result
from mdlprior.api.saved_options import as_json, of_json
from mdlprior.density import groups as tree
from mdlprior.density import posterior, risk, saving
from mdlprior.density.estimates import DensityModel, DensityPoint
from mdlprior.density.fit import DensityFit
from mdlprior.density.frozen import FrozenDensity
from mdlprior.density.options import DensityOptions, base_names, series_lists
from mdlprior.density.plots import DensityPlots
from mdlprior.messages import check_between
from mdlprior.results.datatree import Groups
from mdlprior.risk.distances import NAMES
from mdlprior.risk.replications import labelled
from mdlprior.storage.group import Group


class DensitySelection(Result[DensityFit], FrozenDensity):
    """A weighed list of densities, which acts as a frozen SciPy distribution.

    Each method's `use` is `"average"`, `"map"` or `"quantized"`.
    """

    @property
    def resolution(self) -> float | dict[str, float]:
        """The step that the values count as rounded to, or 0; by name, for several variables."""
        steps = {each.name: each.step for each in self.state.places.as_given}
        return steps if len(steps) > 1 else steps.popitem()[1]

    @property
    def bases(self) -> xr.Dataset:
        """The weight of each base, alone or under an expansion."""
        return self.state.bases

    @property
    def map(self) -> DensityModel:
        """The heaviest model."""
        return self.state.map

    @property
    def quantized(self) -> DensityPoint:
        """The grid point with the least description length found, whatever the criterion."""
        return self.state.quantized

    @property
    def plot(self) -> DensityPlots:
        return DensityPlots(self.state)

    def band(self, x: Any, level: float = 0.95) -> xr.Dataset:
        """Central posterior intervals for the density at each x, over all the models."""
        check_between("level", level, 0, 1)
        fit = self.state
        average, values = fit.distribution().univariate, fit.places.read(x)[0]
        lower, upper = posterior.band(average, fit.posterior("intervals"), values, level)
        columns = {"lower": ("x", lower), "upper": ("x", upper)}
        return xr.Dataset(columns, {"x": values}, {"level": level})

    def distance(self, truth: Any) -> xr.Dataset:
        """From a frozen SciPy distribution to each estimator; by sampling, in several variables."""
        return labelled(risk.distances(self.state, truth), NAMES, ["estimator"])

    def certificate(self, delta: float = 0.05) -> NoReturn:
        """A density has none, since its loss has no bound."""
        raise ValueError(
            "A certificate needs a bounded loss, and a density's has no bound. Use risk()."
        )

    def _simulation(self) -> risk.DensitySimulation:
        return risk.DensitySimulation(self.state)

    def _fill(self, groups: Groups, pointwise: bool | str, rng: np.random.Generator) -> None:
        tree.fill(self.state, groups, pointwise, rng)

    def _saved(self, has_rows: bool) -> Group:
        options = self.state.options
        text = as_json(options, models=options.lists, bases=options.bases or "auto")
        return saving.saved(self.state, has_rows).add(options=text)


def loaded(root: Group, data: Any) -> DensitySelection:
    """From a file of the current format. `data` is the training sample, or None."""
    shared, own = of_json(root.text("options"))
    lists, bases = series_lists(own["models"]), base_names(own["bases"])
    options = DensityOptions(*shared, lists=lists, bases=bases)  # type: ignore[misc]
    options.check()
    return DensitySelection(saving.loaded(root, options, data))
