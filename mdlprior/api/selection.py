"""The result of `select`."""

from typing import Any, cast

import numpy as np
import xarray as xr

from mdlprior.api.result import Result
from mdlprior.api.saved_options import as_json, saved_loss
from mdlprior.lists.predictor import reader_of
from mdlprior.messages import check_between, check_option
from mdlprior.regression import groups as tree
from mdlprior.regression import risk
from mdlprior.regression.fit import POSTERIOR_MODELS, USES, RegressionFit
from mdlprior.regression.plots import RegressionPlots
from mdlprior.regression.saving import saved
from mdlprior.results.datatree import Groups
from mdlprior.results.estimates import GridPoint, Model
from mdlprior.risk.certificate import Certificate
from mdlprior.risk.replications import labelled
from mdlprior.risk.truths import measures
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group


class Selection(Result[RegressionFit]):
    """A weighed list of regression models. Each table is built when it is first asked for."""

    @property
    def size_cap(self) -> int | None:
        """The most columns that BIC or AIC could choose, where there were too few rows for all."""
        return self.state.size_cap

    @property
    def map(self) -> Model:
        """The heaviest model."""
        return cast(Model, self.state.estimator("map").model)

    @property
    def quantized(self) -> GridPoint:
        """The single grid point with the least description length, whatever the criterion."""
        return self.state.estimator("quantized").point

    @property
    def sigma(self) -> float | None:
        """The distortion's own parameter, such as the noise's sd, averaged over the models."""
        return self.state.estimator("average").sigma

    @property
    def plot(self) -> RegressionPlots:
        return RegressionPlots(self.state)

    def predict(self, X: Any, use: str = "average", *, offset: Any = None) -> Floats:
        """E[Y | X] for each row, with NaN where an input is missing.

        For two classes it is the second's probability, or under zero-one loss its share of the
        vote. Under absolute error it is the median.

        `use` is `"average"`, `"map"`, `"median"` (the terms with inclusion above ½) or
        `"quantized"`. Columns are matched by name, or by position if they have none.
        """
        check_option("use", use, USES)
        return self.state.predict(reader_of(X, offset), use)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "observation", *, offset: Any = None
    ) -> xr.Dataset:
        """Central intervals over all the models, for a new `"observation"` or its `"mean"`."""
        check_between("level", level, 0, 1)
        check_option("kind", kind, list(POSTERIOR_MODELS))
        lower, upper = self.state.interval(reader_of(X, offset), level, kind)
        columns = {"lower": ("row", lower), "upper": ("row", upper)}
        return xr.Dataset(columns, attrs={"level": level, "kind": kind})

    def distance(self, truth: Any, X: Any = None, *, offset: Any = None) -> xr.Dataset:
        """From a known truth to each estimator, as a mean over X or else the training rows.

        `truth` maps the inputs to a frozen SciPy distribution. For a loss that is not a
        likelihood, the distance is `regret`.
        """
        distances = risk.distances_at(self.state, truth, X, offset)
        return labelled(distances, measures(self.state.loss), ["estimator"])

    def certificate(self, delta: float = 0.05) -> Certificate:
        """For a bounded loss, a bound on the quantized estimator's expected loss on new data."""
        check_between("delta", delta, 0, 1)
        return risk.certificate(self.state, delta)

    def _simulation(self) -> risk.RegressionSimulation:
        return risk.RegressionSimulation(self.state)

    def _fill(self, groups: Groups, pointwise: bool | str, rng: np.random.Generator) -> None:
        tree.fill(self.state, groups, pointwise, rng)

    def _saved(self, has_rows: bool) -> Group:
        fit = self.state
        options = as_json(fit.options, models=fit.options.lists, distortion=saved_loss(fit.loss))
        return saved(fit, has_rows).add(options=options)
