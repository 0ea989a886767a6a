"""A few models, each with a normal posterior, stand for the list in bands and in draws."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mdlprior.density.models.base import Base
from mdlprior.density.models.distribution import Distribution
from mdlprior.lists.series.factors import Products
from mdlprior.results.student import Mixtures
from mdlprior.runtime.arrays import Floats, log_sum

NUDGE = 0.25  # Of an sd, for the differences that carry the covariance over.
_NORMAL_DOF = np.array([1e9])  # A t with so many degrees of freedom is a normal.
_DEEPEST = 60.0  # The largest log ratio to the average, so that a density of 0 leaves it finite.


class ModelPosterior(NamedTuple):
    """Its parameters are the coefficients of its terms, then its base's."""

    weight: float
    base: Base
    coefficients: Floats
    products: Products | None
    deviations: Floats
    """Rows whose outer products add up to the covariance."""

    def moved(self, step: Floats) -> tuple[Base, Floats]:
        size = len(self.coefficients)
        return self.base.at(self.base.params + step[size:]), self.coefficients + step[:size]

    def nudged(self) -> Iterator[tuple[Base, Floats]]:
        """At the mode, and then a little way along each deviation."""
        yield self.base, self.coefficients
        yield from (self.moved(NUDGE * step) for step in self.deviations)


class DensityDraw(NamedTuple):
    model: ModelPosterior
    log_ratios: Floats
    """Of its density to the average's, at the nodes."""
    logs: Floats
    """Its log density at the other places."""


def band(average: Distribution, models: list[ModelPosterior], x: Floats, level: float) -> Floats:
    """At each x, ln p is a mixture over the models of normals, by the delta method."""
    middle = average.log_heights(x)
    is_live = np.isfinite(middle)
    ends, x, centres, sds = np.tile(np.exp(middle), (2, 1)), x[is_live], [], []
    for model in models:
        nearby = (Distribution.of_model(*each, model.products) for each in model.nudged())
        logs = np.array([each.log_heights(x) for each in nearby]) - middle[is_live]
        logs = logs.clip(-_DEEPEST, _DEEPEST)
        centres.append(logs[0])
        sds.append(np.linalg.norm(logs[1:] - logs[0], axis=0) / NUDGE + 1e-9)
    if len(x):
        weights = np.array([model.weight for model in models])
        logs = central_intervals(weights, np.array(centres), np.array(sds), level)
        # Far out, one light model may hold up the average, which the band must still contain.
        ends[:, is_live] *= np.exp([np.minimum(logs[0], 0), logs[1].clip(0, _DEEPEST)])
    return ends


def central_intervals(weights: Floats, means: Floats, sds: Floats, level: float) -> Floats:
    """Of mixtures of normals, whose means and sds are over (part, mixture)."""
    count = means.shape[1]
    parts = np.tile(weights, count), means.ravel("F"), sds.ravel("F")
    mixtures = Mixtures.of(np.arange(count + 1) * len(weights), *parts, _NORMAL_DOF)
    chances = (1 - level) / 2, (1 + level) / 2
    return np.array([mixtures.quantiles(np.full(count, chance)) for chance in chances])


def draws(
    average: Distribution,
    models: list[ModelPosterior],
    nodes: Floats,
    others: Floats,
    count: int,
    rng: np.random.Generator,
) -> Iterator[DensityDraw]:
    """In the order of their models. The nodes, which stand for the average, normalise each."""
    at_nodes, weights = average.logpdf(nodes), np.array([model.weight for model in models])
    for model, some in zip(models, rng.multinomial(count, weights / weights.sum()), strict=True):
        for _ in range(some):
            drawn = model.moved(rng.standard_normal(len(model.deviations)) @ model.deviations)
            log_ratios = _unnormalised(*drawn, model.products, nodes) - at_nodes
            excess = log_sum(log_ratios) - np.log(len(at_nodes))
            logs = _unnormalised(*drawn, model.products, others) if others.size else np.empty(0)
            yield DensityDraw(model, log_ratios - excess, logs - excess)


def _unnormalised(base: Base, coefficients: Floats, products: Products | None, x: Floats) -> Floats:
    with np.errstate(all="ignore"):
        logs = base.logpdf(x) + (coefficients @ products(base.uniforms(x)) if products else 0)
    return np.fmax(logs, -1e300)
