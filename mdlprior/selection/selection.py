"""The result of `select`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from mdlprior import search as searches
from mdlprior.data.encoder import Encoder
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.fitting.criteria import CRITERIA, DescriptionLength
from mdlprior.fitting.grid import Grids, ModelGrid
from mdlprior.messages import check_between, check_integer, check_option
from mdlprior.results import points, tables
from mdlprior.results.document import Document
from mdlprior.results.estimates import GridPoint, Line, Model, Units
from mdlprior.results.intervals import PREDICTIVE_MODELS, Predictive
from mdlprior.results.summary import Facts, summarise
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import PAD, Floats, Ints, slices
from mdlprior.search.best_point import best_point_model
from mdlprior.search.findings import SearchReport
from mdlprior.selection.options import Options


class Training(NamedTuple):
    """What a result keeps of its data."""

    units: Units
    encoder: Encoder
    distortion: Gaussian
    response_name: str
    n_obs: int
    n_dropped: int


class Selection:
    """A weighed list of regression models. Each table is built when it is first asked for."""

    def __init__(self, training: Training, options: Options) -> None:
        self._training, self._units = training, training.units
        self._problem = options.problem(self._units.terms, self._units.reduction)
        search = searches.choose(options.search, self._problem)
        self._findings = search.run(self._problem, options.request)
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
        return self._problem.criterion.size_cap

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
        line, columns = self._fit(models[0])
        bits = float(tables.total_bits(self._problem, log_weights)[0])
        return Model(
            self._units.term_names(models[0]), self._units.coefficients(line, columns), bits, line
        )

    @cached_property
    def quantized(self) -> GridPoint:
        """The single grid point with the least description length, whatever the criterion."""
        mdl = self._under("mdl")
        model, is_proven = best_point_model(mdl._findings, self._options.request)
        grid, model_bits = mdl._grid(model)
        return points.best_point(
            grid, self._units.term_names(model), model_bits, self._units, is_proven
        )

    def grid(self, model: int = 0, axes: Sequence[int | str] = (0, 1)) -> xr.DataArray:
        """The bits of the grid points near the best one of a row of `models`.

        `axes` are names or positions among the model's slopes, the intercept and `"log(sigma)"`,
        in that order. The coordinates are the grid's integer indices.
        """
        listed = self._findings.best.models
        check_integer("model", model, 0)
        if model >= len(listed):
            raise ValueError(f"model must be a row of .models, from 0 to {len(listed) - 1}.")
        grid, model_bits = self._under("mdl")._grid(listed[model])
        return points.neighbourhood(grid, axes, model_bits, self._units)

    def predict(self, X: Any, use: str = "average", *, offset: Any = None) -> Floats:
        """E[Y | X] for each row, with NaN where an input is missing.

        `use` is `"average"`, `"map"`, `"median"` (the terms with inclusion above ½) or
        `"quantized"`. Columns are matched by name, or by position if they have none.
        """
        check_option("use", use, ["average", "map", "median", "quantized"])
        rows = self._training.encoder.read(X, offset)
        if use == "average":
            line = Line(self._findings.moments.mean[:-1], self._units.reduction.response_mean)
        else:
            line = self._median if use == "median" else getattr(self, use)._line
        return rows.place(self._units.evaluate(line, rows.columns))

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "observation", *, offset: Any = None
    ) -> xr.Dataset:
        """Central intervals over all the models, for a new `"observation"` or its `"mean"`."""
        check_between("level", level, 0, 1)
        check_option("kind", kind, list(PREDICTIVE_MODELS))
        rows = self._training.encoder.read(X, offset)
        data, workers = self._units.reduction, self._options.request.workers
        predictive = Predictive(self._findings, kind)

        def ends(block: slice) -> Floats:
            standard = self._units.centred(rows.columns, block) / data.norms[:, None]
            return predictive.ends(standard, level)

        blocks = slices(rows.columns.n_rows, predictive.block_rows)
        parts = [np.empty((2, 0)), *workers.map(ends, blocks, len(blocks), "Finding intervals")]
        lower, upper = np.hstack(parts) * data.response_norm + data.response_mean
        columns = {"lower": ("row", rows.place(lower)), "upper": ("row", rows.place(upper))}
        return xr.Dataset(columns, attrs={"level": level, "kind": kind})

    def compare_criteria(self) -> xr.Dataset:
        """The pick and the inclusion probabilities under each of MDL, BIC and AIC."""
        fits = {criterion: self._under(criterion) for criterion in CRITERIA}
        return tables.comparison({name: (fit.models, fit.terms) for name, fit in fits.items()})

    def summary(self) -> Document:
        """The summary that the result shows, as text or as HTML."""
        training, options = self._training, self._options
        unexplained = float(self._problem.fit(self._findings.best.models[:1])[1][0])
        facts = Facts(
            training.distortion.title,
            training.response_name,
            training.encoder.has_offset,
            options.criterion,
            options.prior,
            options.lam,
            self._units.reduction.n,
            self.n_obs,
            self.n_dropped,
            self._units.terms,
            self.search,
            self.size_cap,
            unexplained,
            is_exact_fit=unexplained <= self._units.reduction.floor,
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

    def _grid(self, model: Ints) -> tuple[ModelGrid, float]:
        """A model's grid, and the bits that name the model."""
        criterion, space = self._problem.criterion, self._problem.space
        assert isinstance(criterion, DescriptionLength)
        grids = Grids(criterion.reduction, criterion.code)
        grid = ModelGrid(grids, space.model_columns(model[None])[0])
        return grid, float(space.costs(model[None])[0] / LN2)

    def _fit(self, model: Ints) -> tuple[Line, Ints]:
        """A model's posterior mean, and its columns."""
        _, posterior = next(self._problem.posteriors(model[None]))
        columns, slopes = posterior.places[0, :-1], posterior.coefficients()[0][0, :-1]
        return self._units.line(columns, slopes, self._units.reduction.response_mean), columns

    @cached_property
    def _median(self) -> Line:
        """The fit of the terms with inclusion above ½, less any that depend on likelier ones."""
        inclusion = self._findings.inclusion[: self._problem.space.n_terms]
        likely = np.argsort(-inclusion, kind="stable")[: np.count_nonzero(inclusion > 0.5 + 1e-9)]
        model = np.full(len(likely), PAD)
        for i, term in enumerate(likely):
            model[i] = term
            n_columns, rho = self._problem.fit(model[None])
            if rho[0] == np.inf or n_columns[0] > self._problem.evidence.max_columns:
                model[i] = PAD
        return self._fit(model)[0]
