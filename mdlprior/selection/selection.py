"""The result of `select`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from mdlprior import search as searches
from mdlprior.distortions.loss import Fitted
from mdlprior.fitting.fixed import Fixed
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.newton.setting import Setting
from mdlprior.fitting.penalties import CRITERIA
from mdlprior.fitting.problem import Line
from mdlprior.fitting.reduction import Reduction
from mdlprior.messages import check_between, check_integer, check_option
from mdlprior.results import points, remarks, tables
from mdlprior.results.document import Document
from mdlprior.results.estimates import GridPoint, Model, Units
from mdlprior.results.intervals import PREDICTIVE_MODELS, GaussianPredictive, Predictive
from mdlprior.results.linked import LinkedPredictive
from mdlprior.results.prediction import Lines
from mdlprior.results.summary import Facts, summarise
from mdlprior.runtime.arrays import PAD, Floats, slices
from mdlprior.search.best_point import best_point_model
from mdlprior.search.findings import SearchReport
from mdlprior.selection.options import Options
from mdlprior.selection.training import Training


class Selection:
    """A weighed list of regression models. Each table is built when it is first asked for."""

    def __init__(self, training: Training, options: Options) -> None:
        self._findings = searches.run(options.search, options.problem(training), options.request)
        self._training, self._problem = training, self._findings.problem
        self._units = Units(training.terms, self._problem.scales, training.kept)
        # An executor may be shut down by the time that a result needs more work.
        request = options.request._replace(workers=options.request.workers.local())
        self._options = replace(options, request=request)
        self._siblings: dict[str, Selection] = {}

    @property
    def n_obs(self) -> int:
        """The number of rows used."""
        return self._training.n_obs

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for a missing value."""
        return self._training.n_dropped

    @property
    def search(self) -> SearchReport:
        """Which search ran, and whether its answer is exact."""
        return self._findings.report

    @property
    def size_cap(self) -> int | None:
        """The most columns that BIC or AIC could choose, where there were too few rows for all."""
        return self._problem.size_cap

    @property
    def lam(self) -> float:
        """The λ of description lengths: as given, or else the distortion's default."""
        return self._options.lam(self._training)

    @cached_property
    def models(self) -> xr.Dataset:
        """The heaviest models, with their weights and bits, and the terms that they include."""
        return tables.models(self._findings, self._units, self._options.models.family)

    @cached_property
    def terms(self) -> xr.Dataset:
        """Each term's inclusion probability."""
        return tables.terms(self._findings, self._units)

    @cached_property
    def inputs(self) -> xr.Dataset:
        """For each variable, the weight of the models that use it at all."""
        return tables.inputs(self._findings, self._units)

    @cached_property
    def families(self) -> xr.Dataset:
        """The weight of the constant model, and of all the linear ones."""
        return tables.families(self._findings, self._options.models.family)

    @cached_property
    def coefficients(self) -> xr.Dataset:
        """Estimates, their sd and 95% intervals, averaged over the models."""
        return tables.coefficients(self._findings, self._units)

    @cached_property
    def map(self) -> Model:
        """The heaviest model."""
        models, log_weights = self._findings.best
        line = self._problem.line(models[0])
        bits = float(tables.total_bits(self._problem, log_weights)[0])
        return Model(self._units.term_names(models[0]), self._units.coefficients(line), bits, line)

    @cached_property
    def quantized(self) -> GridPoint:
        """The single grid point with the least description length, whatever the criterion."""
        mdl = self._under("mdl")
        model, is_proven = best_point_model(mdl._findings, self._options.request)
        names = self._units.term_names(model)
        return points.best_point(mdl._problem.grid(model), names, self._units, is_proven)

    def grid(self, model: int = 0, axes: Sequence[int | str] = (0, 1)) -> xr.DataArray:
        """The bits of the grid points near the best one of a row of `models`.

        `axes` are names or positions among the model's slopes, the intercept and any
        `"log(sigma)"`, in that order. The coordinates are the grid's integer indices.
        """
        listed = self._findings.best.models
        check_integer("model", model, 0)
        if model >= len(listed):
            raise ValueError(f"model must be a row of .models, from 0 to {len(listed) - 1}.")
        grid = self._under("mdl")._problem.grid(listed[model])
        return points.neighbourhood(grid, axes, self._units)

    def predict(self, X: Any, use: str = "average", *, offset: Any = None) -> Floats:
        """E[Y | X] for each row, with NaN where an input is missing.

        For two classes it is the second's probability, or under zero-one loss its share of the
        vote. Under absolute error it is the median.

        `use` is `"average"`, `"map"`, `"median"` (the terms with inclusion above ½) or
        `"quantized"`. Columns are matched by name, or by position if they have none.
        """
        check_option("use", use, ["average", "map", "median", "quantized"])
        rows = self._training.encoder.read(X, offset)
        if use == "average":
            lines = self._average
        else:
            lines = Lines.of_one(self._median if use == "median" else getattr(self, use)._line)
        return lines.predict(rows, self._units, self._training.loss, self._options.request.workers)

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "observation", *, offset: Any = None
    ) -> xr.Dataset:
        """Central intervals over all the models, for a new `"observation"` or its `"mean"`."""
        check_between("level", level, 0, 1)
        check_option("kind", kind, list(PREDICTIVE_MODELS))
        rows = self._training.encoder.read(X, offset)
        scales, workers = self._units.scales, self._options.request.workers
        predictive = self._predictive(kind)

        def ends(block: slice) -> Floats:
            standard = scales.centred(rows.columns, self._units.kept, block) / scales.norms[:, None]
            return predictive.ends(standard, rows.offset[block], level)

        blocks = slices(rows.columns.n_rows, predictive.block_rows)
        parts = workers.map(ends, blocks, len(blocks), "Finding intervals")
        lower, upper = np.hstack([np.empty((2, 0)), *parts])
        columns = {"lower": ("row", rows.place(lower)), "upper": ("row", rows.place(upper))}
        return xr.Dataset(columns, attrs={"level": level, "kind": kind})

    def compare_criteria(self) -> xr.Dataset:
        """The pick and the inclusion probabilities under each of MDL, BIC and AIC."""
        fits = {criterion: self._under(criterion) for criterion in CRITERIA}
        return tables.comparison({name: (fit.models, fit.terms) for name, fit in fits.items()})

    def summary(self) -> Document:
        """The summary that the result shows, as text or as HTML."""
        training, options = self._training, self._options
        facts = Facts(
            training.loss,
            training.response_name,
            training.event,
            training.encoder.has_offset,
            options.criterion,
            None if isinstance(training.data, Fixed) else options.prior,
            self.lam,
            self._problem.n,
            self.n_obs,
            self.n_dropped,
            training.terms,
            self.search,
            self.size_cap,
            *self._remarks,
        )
        return summarise(facts, self.models, self.terms, self.coefficients)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _under(self, criterion: str) -> "Selection":
        """The same selection by another criterion."""
        if criterion == self._options.criterion:
            return self
        if criterion not in self._siblings:
            options = replace(self._options, criterion=criterion)
            self._siblings[criterion] = Selection(self._training, options)
        return self._siblings[criterion]

    @cached_property
    def _average(self) -> Lines:
        return Lines.of_average(self._findings, self._training.loss)

    @property
    def _best_fit(self) -> Fitted:
        data, line = self._training.data, self.map._line
        assert not isinstance(data, Reduction)
        return data.rows.fitted(line, isinstance(data, Setting) * (len(line.columns) + 1))

    def _predictive(self, kind: str) -> Predictive:
        if isinstance(self._problem, GaussianProblem):
            return GaussianPredictive(self._findings, kind, self._problem.criterion.lam)
        loss = self._training.loss
        cdf = loss.distribution(self._best_fit) if kind == "observation" else None
        return LinkedPredictive(self._findings, kind, loss, cdf)

    @cached_property
    def _remarks(self) -> tuple[str, list[str]]:
        data, loss = self._training.data, self._training.loss
        if isinstance(data, Reduction):
            return remarks.gaussian_quality(self._findings), []
        notes = loss.remarks(self._best_fit)
        if isinstance(data, Setting):
            has_prior = self._options.criterion == "mdl"
            notes += remarks.separation(self._findings, self._training.terms, has_prior)
        return remarks.quality(loss, data.rows, self.map._line), notes

    @cached_property
    def _median(self) -> Line:
        """The fit of the terms with inclusion above ½, less any that depend on likelier ones."""
        if isinstance(self._training.data, Fixed):
            return self.map._line
        inclusion = self._findings.inclusion[: self._problem.space.n_terms]
        likely = np.argsort(-inclusion, kind="stable")[: np.count_nonzero(inclusion > 0.5 + 1e-9)]
        model = np.full(len(likely), PAD)
        for i, term in enumerate(likely):
            model[i] = term
            if not self._problem.can_fit(model[None])[0]:
                model[i] = PAD
        return self._problem.line(model)
