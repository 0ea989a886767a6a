"""A regression beside a truth: its distances, its simulated refits, and its certificate."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mdlprior.api.training import train
from mdlprior.codes.subsets import subset_bits
from mdlprior.data.encoder import NewRows
from mdlprior.data.expansion import Expansion
from mdlprior.data.observed import Observed
from mdlprior.distortions.custom import Custom
from mdlprior.distortions.loss import Response
from mdlprior.distortions.outcomes import Outcomes, centring
from mdlprior.distortions.zero_one import ZeroOne
from mdlprior.lists.network.fitting.pool import Networks
from mdlprior.results.union import Part
from mdlprior.risk.certificate import DOUBLE_BITS, Certificate, certify, certify_line
from mdlprior.risk.replications import ESTIMATORS
from mdlprior.risk.truths import Nodes, Truth
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats

if TYPE_CHECKING:
    from mdlprior.api.selection import Selection


def outcomes(fit: Selection, read: Any, use: str) -> Outcomes:
    loss = fit._training.loss
    return Outcomes(
        loss,
        fit._predict(read, use, centring(loss)),
        fit.sigma if use == "average" else fit._pick(use)[1].sigma,
    )


def reader(observed: Observed) -> Any:
    return lambda part: observed.rows(part.encoder)


def own_truth(fit: Selection, observed: Observed) -> Truth:
    """The averaged fit, on these rows."""
    estimate, count = outcomes(fit, reader(observed), "average"), len(observed.weights)
    if estimate.loss.is_likelihood and not isinstance(estimate.loss, Custom):
        return Truth(estimate.frozen(), count)
    f = estimate.centres - 0.5 * isinstance(estimate.loss, ZeroOne)
    cdf = estimate.loss.distribution(fit._best_fit._replace(sigma=fit.sigma))
    return Truth(None, count, Nodes.of_cdf(cdf, f, estimate))


def distances(
    fit: Selection, truth: Truth, read: Any, weights: Floats, uses: tuple[str, ...] = ESTIMATORS
) -> Floats:
    """Over (measure, estimator), as means over the rows."""
    return np.array(
        [truth.distances(outcomes(fit, read, use)) @ (weights / weights.sum()) for use in uses]
    ).T


def distances_at(
    fit: Selection, truth: Any, X: Any, offset: Any, uses: tuple[str, ...] = ESTIMATORS
) -> Floats:
    """At the user's rows, or else at the training rows."""
    if not callable(truth):
        raise TypeError(
            "truth must map the inputs to a distribution: lambda X: stats.norm(X @ beta, 1)."
        )
    if X is None:
        observed = fit._training.observed
        known = Truth.of(truth(observed.as_given()), len(observed.weights), fit._loss)
        return distances(fit, known, reader(observed), observed.weights, uses)

    def read(part: Part) -> NewRows:
        if not (rows := part.encoder.read(X, offset)).complete.all():
            raise ValueError("X has rows with a missing value. Drop them first.")
        return rows

    if not (count := len(read(fit._union.parts[0]).complete)):
        raise ValueError("X has no rows.")
    return distances(fit, Truth.of(truth(X), count, fit._loss), read, np.ones(count), uses)


class Simulation:
    """New responses on the training inputs, and the whole selection on them."""

    def __init__(self, fit: Selection, truth: Any = None) -> None:
        """The truth is by default the fit's own."""
        self.observed, self.loss = fit._training.observed.repeated(), fit._training.given_loss
        self.options, self.kind = fit._options.quiet(), type(fit)
        count = len(self.observed.weights)
        self.truth = (
            own_truth(fit, self.observed)
            if truth is None
            else Truth.of(truth(self.observed.as_given()), count, self.loss)
        )

    def __call__(self, rng: np.random.Generator) -> Floats:
        response = self.truth.draw(rng)
        tables = [replace(each, response=response, trials=None) for each in self.observed.tables]
        return self.distances(self._select(tables, self.options), ESTIMATORS)

    def ideal(self) -> tuple[float, float]:
        """The regret and the code length of the grid point that a sample without noise selects."""
        values, masses = self.truth.few(self.loss)
        nodes, rows = np.nonzero(masses > 1e-9)
        weights = masses[nodes, rows] * self.observed.weights[rows]
        tables = self.observed.take(rows, weights, values[nodes, rows]).tables
        fit = self._select(tables, self.options.under("mdl", self.loss.uses_root))
        return float(
            self.distances(fit, ("quantized",))[-1, 0]
        ), fit.quantized.complexity_bits * LN2

    def _select(self, tables: list, options: Any) -> Selection:
        return self.kind(train(tables, self.loss, options.lists, options), options)

    def distances(self, fit: Selection, uses: tuple[str, ...]) -> Floats:
        return distances(fit, self.truth, reader(self.observed), self.observed.weights, uses)


def certificate(fit: Selection, delta: float) -> Certificate:
    loss, observed, point = fit._training.loss, fit._training.observed, fit.quantized
    if loss.width is None:
        raise ValueError(
            f"A certificate needs a bounded loss, and {loss.name} loss has no bound. Use "
            "distortion='zero-one', or give bounds to mp.Squared or mp.Absolute."
        )
    mdl = fit._under("mdl")
    part, design, line = (
        mdl._union.parts[point._part],
        fit._training.designs[point._part],
        point._line,
    )
    expansion = part.encoder.expansion
    if isinstance(expansion, Expansion) and expansion.learners:
        raise ValueError(
            f"A certificate cannot cover {expansion.learners[0]!r}, which "
            "learns from the training rows. Give that transform its constants."
        )
    response, rows = Response.of(observed.table), observed.rows(part.encoder)
    bits = math.log2(len(fit._options.lists))
    if isinstance(design.data, Networks):
        f = (
            np.clip(design.data.fitted(line.net, None).f - response.offset, *design.band)
            + response.offset
        )
        constants = len(line.net.kinds) + 6 * len(line.net.used) + 4
        return certify(loss, response, f, bits + (DOUBLE_BITS + 16) * constants, delta)
    columns = rows.columns.matrix(slice(None), np.zeros(len(part.units.kept)))[part.units.kept][
        line.columns
    ]
    if part.is_fixed:
        bits = float(part.findings.problem.space.costs(line.columns[None])[0]) / LN2
        return certify(loss, response, columns[0] + response.offset, bits, delta)
    if part.units.pool:
        bits += (DOUBLE_BITS + 16) * (part.units.pool.n_constants(line.columns) + 2)
    else:
        bits += float(subset_bits(len(line.columns), len(part.units.kept)))
    return certify_line(
        loss, response, columns, point.coefficients.values, design.band, bits, delta
    )
