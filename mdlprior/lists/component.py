"""One list's share of a regression."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np
import xarray as xr

from mdlprior.data.encoder import NewRows
from mdlprior.data.terms import Terms
from mdlprior.distortions.loss import FittedValues, Loss, Response
from mdlprior.fitting.problem import Assessment, Grid
from mdlprior.lists.predictor import Estimator, Features, Posterior, Predictor
from mdlprior.messages import counted
from mdlprior.results.component import Component, Inclusion
from mdlprior.results.estimates import GridPoint, Model
from mdlprior.results.points import Axes
from mdlprior.risk.certificate import Certificate
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.search.result import Request, Scored, SearchReport, SearchResult, readable
from mdlprior.storage.group import Group

SIMPLE_FAMILIES = ("constant", "linear", "polynomial")
LOG_SIGMA = "log(sigma)"


class Diagram(Protocol):
    """A picture of a list's best model."""

    def draw(self, response: str, ax: Any) -> Any: ...
    def saved(self) -> Group: ...


@dataclass(frozen=True)
class RegressionComponent(Component):
    """It turns what the list's search found into numbers that can do without the search."""

    found: SearchResult
    own_terms: Terms
    features: Features
    loss: Loss
    family: str

    is_fixed: ClassVar[bool] = False
    """Whether its functions have no coefficients."""
    is_curved: ClassVar[bool] = False
    """Whether its terms are its own making, so that a summary speaks of the inputs instead."""
    size_names: ClassVar[tuple[str, ...]] = ()
    """Those of `sizes` that the table `models` should show."""

    @property
    def log_mass(self) -> float:
        return self.found.log_total + self.found.problem.constant

    @property
    def best(self) -> Scored:
        models, log_weights = self.found.best
        return Scored(models, log_weights + self.found.problem.constant)

    @property
    def terms(self) -> Inclusion:
        names = self.own_terms.names
        return Inclusion(names, self.found.inclusion[: len(names)], self.found.inclusion_error)

    @property
    def inputs(self) -> Inclusion:
        terms = self.own_terms
        return Inclusion(terms.input_names, self.found.inclusion[len(terms.names) :])

    @property
    def report(self) -> SearchReport:
        return self.found.report

    def costs(self, models: Ints) -> Floats:
        return self.found.problem.space.costs(models)

    def assess(self, models: Ints) -> Assessment:
        return self.found.problem.assess(models)

    def term_names(self, model: Ints) -> list[str]:
        return [self.own_terms.names[t] for t in model.tolist() if t != PAD]

    def labels(self, models: Ints) -> list[str]:
        return [" + ".join(self.term_names(model)) or "(intercept only)" for model in models]

    @cached_property
    def ranks(self) -> Ints:
        """For each term, the first of `SIMPLE_FAMILIES` that has it, or else their number."""
        families = [*SIMPLE_FAMILIES, self.family]
        return np.full(len(self.own_terms.names), families.index(self.family))

    def sizes(self, models: Ints) -> dict[str, Ints]:
        """Of f: its `parameters`, and the measures of any list's `size_names` that it has."""
        slopes = (self.found.problem.space.model_columns(models) != PAD).sum(axis=1)
        return {"parameters": (slopes + 1) * (not self.is_fixed), "connections": slopes}

    @property
    def column_sds(self) -> Floats:
        return self.features.scales.norms

    def search_sentence(self) -> str:
        report, size = self.report, readable(self.report.n_models)
        if not self.found.problem.space.is_whole:
            pool = f"A search gathered a pool of {counted(len(self.own_terms.names), 'term')}"
            if not report.covers_list:
                return f"{pool}, and weights cover only the best models that it met."
            return f"{pool}, and {report.chains} chains sampled the models within it."
        if report.exact:
            models = "The one model was" if report.n_models == 1 else f"All {size} models were"
            return f"{models} weighed (exhaustive search), so the weights are exact."
        proof = "is proven the heaviest" if report.map_is_proven else "is not proven the heaviest"
        if not report.covers_list:
            how = "A greedy search" if report.method == "greedy" else "Branch and bound"
            return (
                f"{how} looked for the best of {size} models; the one it found {proof}. Weights, "
                "inclusion and averages cover only the models kept, not the whole list."
            )
        short = "" if report.converged else " Sampling stopped at its budget, short of its goal."
        return (
            f"The {size} models were sampled, by {report.chains} chains in {report.sweeps:,} "
            f"sweeps. Inclusion has a standard error of at most {report.max_error:.2g}, and R-hat "
            f"is {report.r_hat:.3f} (the chains agree when it is near 1).{short} The best model "
            f"{proof}."
        )

    def overlaps(self) -> list[str]:
        """What a summary should say of terms that repeat each other."""
        return []

    def remarks(self, model: Ints) -> list[str]:
        """What a summary should say of the best model, beside what the distortion says."""
        return []

    def equation_sentence(self, model: Model) -> str | None:
        """What a summary says in place of an equation that is too long."""
        return None

    def diagram(self) -> Diagram | None:
        return None

    def median(self, inclusion: Floats) -> Ints:
        """Where terms exclude or replace each other, the best model stands in for the median."""
        return self.found.best.models[0]

    def unexplained(self, model: Ints) -> float | None:
        """1 − R², or 0 for an exact fit, where the list has kept least-squares sums and no rows."""
        return None

    @abstractmethod
    def fitted(self, model: Ints) -> FittedValues:
        """On the list's own copy of the training rows."""

    @abstractmethod
    def estimator(self, model: Ints, bits: float) -> Estimator: ...

    @abstractmethod
    def average(self, share: float) -> Predictor: ...

    @abstractmethod
    def mean_sigma(self) -> float: ...

    @abstractmethod
    def posterior(self, share: float, count: int, has_noise: bool) -> Posterior:
        """With about so many models. `has_noise` adds Gaussian noise to the variance of f."""

    @abstractmethod
    def best_point_model(self, request: Request) -> tuple[Ints, bool]:
        """The model that holds the best grid point, and whether that is proven."""

    @abstractmethod
    def grid_point(self, model: Ints) -> Estimator: ...

    @abstractmethod
    def neighbourhood(self, model: Ints, axes: Axes) -> xr.DataArray: ...

    @abstractmethod
    def certify(
        self, model: Ints, response: Response, rows: NewRows, bits: float, delta: float
    ) -> Certificate:
        """For the model's best grid point, on the training rows. `bits` name the list."""


def as_grid_point(
    estimator: Estimator, grid: Grid, indices: Ints, sigma_index: int | None
) -> Estimator:
    """With the model of a grid's best point in place of a plain one."""
    model, (bits, complexity_bits) = estimator.model, grid.bits(grid.best)
    assert model is not None
    indices = np.pad(indices, (0, len(model.coefficients) - len(indices)))
    point = GridPoint(
        model.terms,
        model.coefficients,
        float(bits),
        model.equation,
        model.sigma,
        indices=model.coefficients.copy(data=indices).rename("index"),
        complexity_bits=float(complexity_bits),
        sigma_index=sigma_index,
        g=grid.g,
        is_proven=False,
    )
    return estimator._replace(model=point)
