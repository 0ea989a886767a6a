"""What the result of `select` computes its answers from."""

from functools import cached_property
from typing import NamedTuple, Self

from mdlprior.criteria import CRITERIA
from mdlprior.data.observed import Observed
from mdlprior.data.table import Table
from mdlprior.distortions.loss import Cdf, FittedValues, Loss, Response
from mdlprior.lists.component import Diagram, RegressionComponent
from mdlprior.lists.predictor import Estimator, Features, Posterior, Reader
from mdlprior.messages import muted
from mdlprior.regression.intervals import Predictive
from mdlprior.regression.options import RegressionOptions
from mdlprior.regression.summary import Summary
from mdlprior.regression.training import Training, prepared
from mdlprior.regression.union import RegressionUnion
from mdlprior.results.document import Document
from mdlprior.results.fit import Fit
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats, Ints

USES = "average", "map", "median", "quantized"
# The models in a posterior. Noise makes them all predict much alike, so fewer serve with it.
POSTERIOR_MODELS = {"observation": 512, "mean": 4096}


class RegressionData(NamedTuple):
    layouts: list[Table]
    """Each list's table, without its rows."""
    observed: Observed
    loss: Loss
    """Suited to the response, but before any pilot fit."""
    n: float
    n_obs: int


class RegressionFit(Fit[RegressionUnion, RegressionOptions]):
    kind = "regression"

    def __init__(self, data: RegressionData, options: RegressionOptions) -> None:
        super().__init__(options, data.n, data.n_obs, data.layouts[0].n_dropped)
        self.data, self.observed, self.loss = data, data.observed, data.loss
        self.estimators: dict[str, Estimator] = {}
        self.absent: dict[str, str] = {}
        """For each estimator that a file could not hold, the reason."""
        self.posteriors: dict[str, list[Posterior]] = {}

    @classmethod
    def of(cls, tables: list[Table], loss: Loss, options: RegressionOptions) -> RegressionFit:
        """The whole selection. Each list comes with the table as it reads it."""
        tables, loss = prepared(tables, loss)
        layouts, first = [each.without_rows() for each in tables], tables[0]
        fit = cls(
            RegressionData(layouts, Observed.of(tables), loss, first.n, len(first.response)),
            options,
        )
        fit.training = Training.of(tables, loss, options)
        fit.training.announce_left_out()
        return fit.searched(options)

    @cached_property
    def training(self) -> Training:
        with muted():
            return Training.of(self.observed.tables, self.loss, self.options)

    def search(self, options: RegressionOptions) -> RegressionUnion:
        return self.training.search(options, self.n)

    def options_under(self, criterion_name: str) -> RegressionOptions:
        drifts = self.loss.uses_root and CRITERIA[criterion_name].codes_parameters
        return self.options.under(criterion_name, can_sample=not drifts)

    def sibling(self, criterion_name: str) -> Self:
        other = type(self)(self.data, self.options_under(criterion_name))
        other.training = self.training
        return other

    @cached_property
    def lam(self) -> float:
        return self.training.criterion(self.options, self.n).lam

    @cached_property
    def size_cap(self) -> int | None:
        caps = (each.found.problem.size_cap for each in self.union.components)
        return max(filter(None, caps), default=None)

    @cached_property
    def features(self) -> list[Features]:
        return [each.features for each in self.union.components]

    @cached_property
    def column_sds(self) -> Floats:
        return self.union.column_sds()

    @cached_property
    def diagram(self) -> Diagram | None:
        """That of the heaviest list that has one."""
        by_weight = sorted(self.union.components, key=lambda each: -each.log_mass)
        return next(filter(None, (each.diagram() for each in by_weight)), None)

    def estimator(self, use: str) -> Estimator:
        if use in self.absent:
            raise ValueError(self.absent[use])
        if use not in self.estimators:
            with self.options.request.workers.watched():
                self.estimators[use] = self._estimator(use)
        return self.estimators[use]

    def _estimator(self, use: str) -> Estimator:
        if use == "quantized":
            return self.under("mdl").best_point[2]
        union = self.union
        if use == "map":
            component, model = union.best
            return component.estimator(model, float(-union.ranking.log_masses[0] / LN2))
        if use == "median":
            component, places = union.components[union.heaviest], union.term_names.places
            model = component.median(self.terms["inclusion"].values[places[union.heaviest]])
            return component.estimator(model, 0)._replace(model=None)
        parts, sigma = union.weighty, None
        if self.loss.has_sigma:
            sigma = float(sum(share * each.mean_sigma() for share, each in parts))
        return Estimator([each.average(share) for share, each in parts], sigma)

    @cached_property
    def best_point(self) -> tuple[RegressionComponent, Ints, Estimator]:
        return self.union.best_point(self.training.requests(self.options.request))

    def posterior(self, kind: str) -> list[Posterior]:
        """For intervals of this kind. That for the `"mean"` also gives the draws."""
        if kind not in self.posteriors:
            has_noise = kind == "observation" and self.loss.is_least_squares
            self.posteriors[kind] = [
                each.posterior(share, POSTERIOR_MODELS[kind], has_noise)
                for share, each in self.union.weighty
            ]
        return self.posteriors[kind]

    def predict(self, reader: Reader, use: str) -> Floats:
        values = self.estimator(use).predict(reader, self.loss.mean, self.options.request.workers)
        return (
            values if self.loss.is_linear else values.clip(*self.loss.ends)
        )  # Sums may round past an end.

    def interval(self, reader: Reader, level: float, kind: str) -> list[Floats]:
        cdf = self.cdf() if kind == "observation" and not self.loss.is_least_squares else None
        predictive = Predictive(self.posterior(kind), self.loss, cdf)
        return predictive.interval(reader, level, self.options.request.workers)

    @cached_property
    def scatter(self) -> Floats | None:
        """What the distortion's cdf needs of the best model's residuals."""
        component, model = self.union.best
        return None if self.loss.is_least_squares else self.loss.scatter(component.fitted(model))

    def cdf(self, use: str = "map") -> Cdf:
        return self.loss.cdf(self.estimator(use).sigma, self.scatter)

    def best_values(self) -> FittedValues:
        """The best model on the training rows."""
        best, observed = self.estimator("map"), self.observed
        f = best.predict(observed.rows, lambda f: f, self.options.request.workers)
        return FittedValues(Response.of(observed.table), f, best.sigma, 0)

    def summarise(self) -> Document:
        criterion, best = self.training.criterion(self.options, self.n), self.estimator("map").model
        assert best is not None
        facts = self.data.layouts[0], self.training.left_out, self.size_cap
        return Summary(self, self.union, criterion, best, *facts).document()
