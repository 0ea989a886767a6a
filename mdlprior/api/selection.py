"""The result of `select`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import xarray as xr

from mdlprior import search as searches
from mdlprior.api import regression_risk
from mdlprior.api.groups import of_regression
from mdlprior.api.options import Options
from mdlprior.api.result import Result, check_row
from mdlprior.api.training import Design, Training
from mdlprior.data.encoder import NewRows
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import FittedValues, Loss, Response
from mdlprior.fitting.newton.regression import Regression
from mdlprior.fitting.problem import Line
from mdlprior.fitting.reduction import Reduction
from mdlprior.lists.linear.subsets import Linear
from mdlprior.lists.network.fitting.pool import Networks
from mdlprior.messages import check_between, check_option
from mdlprior.plots.regression import RegressionPlots
from mdlprior.results import picks, points, prediction, remarks, tables
from mdlprior.results.datatree import Groups
from mdlprior.results.document import Document
from mdlprior.results.estimates import GridPoint, Model, Units
from mdlprior.results.intervals import PREDICTIVE_MODELS, Predictive
from mdlprior.results.networks import Nets
from mdlprior.results.overlaps import overlaps
from mdlprior.results.ranking import Ranking, rank
from mdlprior.results.summary import Facts, summarise
from mdlprior.results.union import Part, Union
from mdlprior.risk.certificate import Certificate
from mdlprior.risk.replications import labelled
from mdlprior.risk.truths import measures
from mdlprior.runtime.arrays import Floats, slices
from mdlprior.search.result import SearchReport, SearchResult


class Selection(Result):
    """A weighed list of regression models. Each table is built when it is first asked for."""

    _training: Training
    _options: Options

    def __init__(
        self, training: Training, options: Options, found: list[SearchResult] | None = None
    ) -> None:
        """`found` is for a saved result, which needs no search."""
        problems = options.problems(training)
        if found is None:
            found = searches.run(options.search, problems, options.requests(training))
        else:
            found = list(map(SearchResult.of_problem, found, problems, strict=True))
        parts = [_part(*pair) for pair in zip(training.designs, found, strict=True)]
        super().__init__(training, options)
        self._union = Union(parts, training.input_names)

    @property
    def search(self) -> SearchReport:
        """Which search ran, and whether its answer is exact."""
        return self._union.report

    @property
    def size_cap(self) -> int | None:
        """The most columns that BIC or AIC could choose, where there were too few rows for all."""
        caps = (part.findings.problem.size_cap for part in self._union.parts)
        return max(filter(None, caps), default=None)

    @property
    def lam(self) -> float:
        """The λ of description lengths: as given, or else the distortion's default."""
        return self._options.lam(self._training)

    @cached_property
    def models(self) -> xr.Dataset:
        """The heaviest models, with their weights and bits, and the terms that they include."""
        return tables.models(self._union, self._ranking)

    @cached_property
    def terms(self) -> xr.Dataset:
        """Each term's inclusion probability."""
        return tables.terms(self._union)

    @cached_property
    def inputs(self) -> xr.Dataset:
        """For each variable, the weight of the models that use it at all."""
        return tables.inputs(self._union)

    @cached_property
    def families(self) -> xr.Dataset:
        """The weight of each family. A model in several counts under the simplest."""
        return tables.families(self._union)

    @cached_property
    def coefficients(self) -> xr.Dataset:
        """Estimates, their sd and 95% intervals, averaged over the models."""
        return tables.coefficients(self._union)

    @cached_property
    def map(self) -> Model:
        """The heaviest model."""
        return picks.heaviest(self._union, self._ranking)

    @cached_property
    def quantized(self) -> GridPoint:
        """The single grid point with the least description length, whatever the criterion."""
        with self._watched():
            requests = self._options.requests(self._training)
            return picks.best_point(self._under("mdl")._union, requests)

    def grid(self, model: int = 0, axes: Sequence[int | str] = (0, 1)) -> xr.DataArray:
        """The bits of the grid points near the best one of a row of `models`.

        `axes` are names or positions among the model's slopes, the intercept and any
        `"log(sigma)"`, in that order. The coordinates are the grid's integer indices.
        """
        owners, listed, *_ = self._ranking
        check_row(model, len(listed))
        part = self._under("mdl")._union.parts[owners[model]]
        grid = part.findings.problem.grid(listed[model])
        return points.neighbourhood(grid, points.axis_names(grid, part), axes)

    def predict(self, X: Any, use: str = "average", *, offset: Any = None) -> Floats:
        """E[Y | X] for each row, with NaN where an input is missing.

        For two classes it is the second's probability, or under zero-one loss its share of the
        vote. Under absolute error it is the median.

        `use` is `"average"`, `"map"`, `"median"` (the terms with inclusion above ½) or
        `"quantized"`. Columns are matched by name, or by position if they have none.
        """
        check_option("use", use, ["average", "map", "median", "quantized"])
        return self._predict(lambda part: part.encoder.read(X, offset), use, self._loss)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "observation", *, offset: Any = None
    ) -> xr.Dataset:
        """Central intervals over all the models, for a new `"observation"` or its `"mean"`."""
        check_between("level", level, 0, 1)
        check_option("kind", kind, list(PREDICTIVE_MODELS))
        rows = [part.encoder.read(X, offset) for _, part in self._union.weighty]
        complete = np.logical_and.reduce([each.complete for each in rows])
        rows = [each.among(complete) for each in rows]
        predictive = self._predictive(kind)
        blocks = slices(rows[0].columns.n_rows, predictive.block_rows)
        ends = self._options.request.workers.gather(
            partial(predictive.ends, rows, level), blocks, "Finding intervals"
        )
        lower, upper = map(rows[0].place, np.hstack([np.empty((2, 0)), *ends]))
        columns = {"lower": ("row", lower), "upper": ("row", upper)}
        return xr.Dataset(columns, attrs={"level": level, "kind": kind})

    def distance(self, truth: Any, X: Any = None, *, offset: Any = None) -> xr.Dataset:
        """From a known truth to each estimator, as a mean over X or else the training rows.

        `truth` maps the inputs to a frozen SciPy distribution. For a loss that is not a
        likelihood, the distance is `regret`.
        """
        return labelled(
            regression_risk.distances_at(self, truth, X, offset),
            measures(self._loss),
            ["estimator"],
        )

    def certificate(self, delta: float = 0.05) -> Certificate:
        """For a bounded loss, a bound on the quantized estimator's expected loss on new data."""
        check_between("delta", delta, 0, 1)
        return regression_risk.certificate(self, delta)

    @cached_property
    def sigma(self) -> float | None:
        """The distortion's own parameter, such as the noise's sd, averaged over the models."""
        if not self._loss.has_sigma:
            return None
        return float(
            sum(share * prediction.mean_sigma(part.findings) for share, part in self._union.weighty)
        )

    @property
    def plot(self) -> RegressionPlots:
        return RegressionPlots(self)

    def summary(self) -> Document:
        """The summary that the result shows, as text or as HTML."""
        training, options = self._training, self._options
        facts = Facts(
            self._union,
            training.loss,
            training.response_name,
            training.event,
            options.criterion,
            options.prior,
            self.lam,
            self.n_obs,
            self.n_dropped,
            training.left_out,
            self.size_cap,
            self.map,
            *self._remarks,
            self._overlaps,
        )
        return summarise(facts, self)

    @property
    def _loss(self) -> Loss:
        return self._training.loss

    @property
    def _found(self) -> list[SearchResult]:
        return [part.findings for part in self._union.parts]

    @property
    def _n(self) -> float:
        return self._union.parts[0].findings.problem.n

    def _simulation(self, truth: Any = None) -> regression_risk.Simulation:
        return regression_risk.Simulation(self, truth)

    def _fill(self, groups: Groups, pointwise: bool | str, rng: np.random.Generator) -> None:
        of_regression(self, groups, pointwise, rng)

    def _predict(self, read: Callable[[Part], NewRows], use: str, loss: Loss) -> Floats:
        if use == "average":
            averages = self._averages
        else:
            owner, line = self._pick(use)
            part = self._union.parts[owner]
            averages = [(1.0, part, prediction.of_one(part.findings, line))]
        workers = self._options.request.workers
        values = reduce(
            np.add,
            (
                share * lines.predict(read(part), part.units, loss, workers)
                for share, part, lines in averages
            ),
        )
        return values if loss.is_linear else values.clip(*loss.ends)  # Sums may round past an end.

    @cached_property
    def _ranking(self) -> Ranking:
        return rank(self._union, self._options.request.top)

    @cached_property
    def _averages(self) -> list[tuple[float, Part, prediction.Lines | Nets]]:
        loss, parts = self._training.loss, self._union.weighty
        return [(share, part, prediction.of_average(part.findings, loss)) for share, part in parts]

    def _predictive(self, kind: str) -> Predictive:
        if kind not in self._predictives:
            loss, cdf = self._loss, None
            if kind == "observation" and not isinstance(loss, Gaussian):
                cdf = loss.distribution(self._best_fit)
            self._predictives[kind] = Predictive(self._union.weighty, kind, loss, cdf)
        return self._predictives[kind]

    @cached_property
    def _predictives(self) -> dict[str, Predictive]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """These are large, hold closures, and can be built again."""
        return {name: each for name, each in vars(self).items() if name != "_predictives"}

    @property
    def _best_fit(self) -> FittedValues:
        data, line = self._training.designs[self.map._part].data, self.map._line
        if isinstance(data, Reduction):
            observed = self._training.observed
            f = self._predict(regression_risk.reader(observed), "map", self._loss)
            return FittedValues(Response.of(observed.table), f, line.sigma, len(line.columns) + 1)
        if isinstance(data, Networks):
            return data.fitted(line.net, line.sigma)
        return data.rows.fitted(line, isinstance(data, Regression) * (len(line.columns) + 1))

    @cached_property
    def _remarks(self) -> tuple[str, list[str]]:
        design, loss = self._training.designs[self.map._part], self._training.loss
        findings, model = self._union.parts[self.map._part].findings, self._ranking.models[0]
        if isinstance(design.data, Reduction):
            return remarks.gaussian_quality(findings, model), []
        notes = loss.remarks(self._best_fit)
        if isinstance(design.data, Regression):
            notes += remarks.separation(
                findings, model, design.terms, self._options.criterion == "mdl"
            )
        return remarks.quality(loss, self._best_fit), notes

    @cached_property
    def _overlaps(self) -> list[str]:
        linear = [each for each in self._training.designs if each.models.family == Linear.family]
        return overlaps(linear[0].terms, linear[0].reduction.columns) if linear else []

    def _pick(self, use: str) -> tuple[int, Line]:
        if use == "median":
            return self._union.heaviest, picks.median(self._union, self.terms["inclusion"].values)
        return getattr(self, use)._part, getattr(self, use)._line


def _part(design: Design, findings: SearchResult) -> Part:
    pool = design.grown and design.grown.pool
    units = Units(design.terms, findings.problem.scales, design.kept, pool, design.band)
    if isinstance(design.data, Networks):  # Only their pool was enumerated.
        report = replace(
            findings.report,
            method="greedy",
            exact=False,
            map_is_proven=False,
            n_evaluated=design.data.pool.n_fits,
        )
        findings = replace(
            findings, report=report, inclusion_error=findings.inclusion_error * np.nan
        )
    plain = 1 if isinstance(design.models, Linear) else 3
    ranks = pool.ranks() if pool else np.full(len(design.terms.names), plain)
    return Part(findings, units, design.encoder, design.models.family, ranks)
