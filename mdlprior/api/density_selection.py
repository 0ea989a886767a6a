"""The result of `select_density`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import xarray as xr
from scipy import special

from mdlprior.api.groups import of_density
from mdlprior.api.result import Result, check_row
from mdlprior.density import risk as density_risk
from mdlprior.density.data.places import Places
from mdlprior.density.models.law import Law, LineLaw
from mdlprior.density.options import DensityOptions
from mdlprior.density.plots import DensityPlots
from mdlprior.density.results import estimates, spread, tables
from mdlprior.density.results.estimates import DensityModel, DensityPoint
from mdlprior.density.results.members import Member, Members
from mdlprior.density.results.summary import Facts, summarise
from mdlprior.density.search.branches import Branch
from mdlprior.density.training import DensityTraining
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.messages import check_between, check_option
from mdlprior.results.datatree import Groups
from mdlprior.results.document import Document
from mdlprior.risk.distances import NAMES
from mdlprior.risk.replications import labelled
from mdlprior.search.result import SearchReport


class DensitySelection(Result):
    """A weighed list of densities, which acts as a frozen SciPy distribution.

    Each method's `use` is `"average"`, `"map"` or `"quantized"`.
    """

    _options: DensityOptions
    _TABLES = (*Result._TABLES, "bases")
    _loss = Gaussian()  # Any likelihood has the same measures and bounds.

    def __init__(
        self,
        training: DensityTraining,
        options: DensityOptions,
        found: tuple[list[Branch], SearchReport] | None = None,
    ) -> None:
        """`found` is for a saved result, which needs no search."""
        if found is None:
            forest = options.forest(training.summary)
            found = forest.branches, forest.report
        super().__init__(training, options)
        self._members, self._report = (
            Members(found[0], options.tempered(training.summary)),
            found[1],
        )
        order = [each.name for each in training.summary.variables]
        self._places = Places(training.names, order, training.times, training.durations)

    @property
    def search(self) -> SearchReport:
        """Which search ran, and whether its answer is exact."""
        return self._report

    @property
    def lam(self) -> float:
        return self._options.lam

    @property
    def resolution(self) -> float | dict[str, float]:
        """The step that the values count as rounded to, or 0; by name, for several variables."""
        steps = {each.name: each.step for each in self._training.summary.variables}
        return (
            {name: steps[name] for name in self._training.names}
            if len(steps) > 1
            else steps.popitem()[1]
        )

    @cached_property
    def models(self) -> xr.Dataset:
        """The heaviest models, with their weights and bits, and the terms that they include."""
        with np.errstate(all="ignore"):
            names = self.terms["term"].values.tolist()
            return tables.models(self._members, self._listed, names, self._training.summary)

    @cached_property
    def terms(self) -> xr.Dataset:
        """The inclusion of each term of the expansions, where u is the base's cdf."""
        return tables.terms(self._members, self._report.exact)

    @cached_property
    def inputs(self) -> xr.Dataset:
        """For each variable, the weight of the models whose expansion uses it."""
        return tables.inputs(self._members, self._training.names)

    @cached_property
    def families(self) -> xr.Dataset:
        """The weight of each base alone, and of each series on any base."""
        return tables.shares(self._members, "family", lambda member: member.family)

    @cached_property
    def bases(self) -> xr.Dataset:
        """The weight of each base, alone or under an expansion."""
        return tables.shares(self._members, "base", lambda member: member.base.name)

    @cached_property
    def coefficients(self) -> xr.Dataset:
        """The parameters of the likely bases, given each base; then the terms' coefficients."""
        return spread.coefficients(self._members)

    @cached_property
    def map(self) -> DensityModel:
        """The heaviest model."""
        return estimates.heaviest(self._members)

    @cached_property
    def quantized(self) -> DensityPoint:
        """The grid point with the least description length found, whatever the criterion."""
        return estimates.best_point(self._under("mdl")._members)

    def grid(self, model: int = 0, axes: Sequence[int | str] = (0, 1)) -> xr.DataArray:
        """The bits of the grid points near the best one of a row of `models`.

        `axes` are names or positions among the model's terms and then its base's parameters.
        """
        check_row(model, len(self._listed))
        member = self._listed[model]
        return estimates.neighbourhood(member, member.grid(self._members.summary), axes)

    def logpdf(self, x: Any, use: str = "average") -> Any:
        """Several variables are matched by name, or else lie along the last axis."""
        values, shape = self._places.read(x)
        return self._law(use).log_heights(values).reshape(shape)[()]

    def pdf(self, x: Any, use: str = "average") -> Any:
        return np.exp(self.logpdf(x, use))

    def cdf(self, x: Any, use: str = "average") -> Any:
        return special.expit(self._log_odds(x, use))

    def sf(self, x: Any, use: str = "average") -> Any:
        return special.expit(-self._log_odds(x, use))

    def logcdf(self, x: Any, use: str = "average") -> Any:
        return special.log_expit(self._log_odds(x, use))

    def logsf(self, x: Any, use: str = "average") -> Any:
        return special.log_expit(-self._log_odds(x, use))

    def ppf(self, q: Any, use: str = "average") -> Any:
        return self._quantiles(q, 1, use)

    def isf(self, q: Any, use: str = "average") -> Any:
        return self._quantiles(q, -1, use)

    def median(self, use: str = "average") -> float:
        return self.ppf(0.5, use)

    def interval(self, confidence: Any, use: str = "average") -> tuple[Any, Any]:
        """The central interval that holds this share of the distribution."""
        tail = (1 - np.asarray(confidence)) / 2
        return self.ppf(tail, use), self.isf(tail, use)

    def mean(self, use: str = "average") -> float:
        """Infinite or NaN, as in SciPy, if a tail is too heavy."""
        return self._line(use).moments[0]

    def var(self, use: str = "average") -> float:
        return self._line(use).moments[1]

    def std(self, use: str = "average") -> float:
        return self.var(use) ** 0.5

    def rvs(self, size: Any = None, random_state: Any = None, use: str = "average") -> Any:
        """Several variables lie along a last axis, in the order that they were given."""
        shape = np.empty(() if size is None else size, dtype=[]).shape
        draws = self._law(use).draw(int(np.prod(shape)), np.random.default_rng(random_state))
        return self._places.arranged(draws, shape)

    def band(self, x: Any, level: float = 0.95) -> xr.Dataset:
        """Central posterior intervals for the density at each x, over all the models."""
        check_between("level", level, 0, 1)
        self._line("average")
        values = self._places.read(x)[0]
        lower, upper = spread.band(self._members, values, level)
        return xr.Dataset(
            {"lower": ("x", lower), "upper": ("x", upper)}, {"x": values}, {"level": level}
        )

    def distance(self, truth: Any) -> xr.Dataset:
        """From a frozen SciPy distribution to each estimator; by sampling, in several variables."""
        return labelled(density_risk.distances(self, truth), NAMES, ["estimator"])

    def certificate(self, delta: float = 0.05) -> NoReturn:
        """A density has none, since its loss has no bound."""
        raise ValueError(
            "A certificate needs a bounded loss, and a density's has no bound. Use risk()."
        )

    @property
    def plot(self) -> DensityPlots:
        return DensityPlots(self)

    def summary(self) -> Document:
        """The summary that the result shows, as text or as HTML."""
        summary, names, n_obs, n_dropped, found_steps, *_ = self._training
        criterion = self._options.criterion
        facts = Facts(
            summary,
            names,
            n_obs,
            n_dropped,
            found_steps,
            criterion,
            self.lam,
            self.search,
            self.map,
        )
        return summarise(facts, self._members, self.bases, self.families)

    @property
    def _found(self) -> tuple[list[Branch], SearchReport]:
        return self._members.branches, self._report

    @property
    def _n(self) -> float:
        return self._training.summary.fine.n

    def _simulation(self, truth: Any = None) -> density_risk.Simulation:
        return density_risk.Simulation(self, truth)

    def _fill(self, groups: Groups, pointwise: bool | str, rng: np.random.Generator) -> None:
        of_density(self, groups, pointwise, rng)

    @cached_property
    def _listed(self) -> list[Member]:
        return self._members.heaviest(self._options.request.top)

    def _law(self, use: str) -> Law:
        check_option("use", use, ["average", "map", "quantized"])
        return self._members.average if use == "average" else getattr(self, use)._law

    def _line(self, use: str) -> LineLaw:
        if not isinstance(law := self._law(use), LineLaw):
            raise ValueError(
                f"That is for one variable, and this density has {len(law.variables)}. It has pdf, "
                "logpdf and rvs."
            )
        return law

    def _log_odds(self, x: Any, use: str) -> Any:
        law, (values, shape) = self._line(use), self._places.read(x)
        return law.log_odds(values).reshape(shape)[()]

    def _quantiles(self, q: Any, sign: int, use: str) -> Any:
        chances = np.asarray(q, dtype=float)
        return (
            self._line(use)
            .quantiles(sign * special.logit(chances.ravel()))
            .reshape(chances.shape)[()]
        )
