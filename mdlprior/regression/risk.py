"""A regression beside a truth: its distances, its simulated refits, and its certificate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdlprior.data.encoder import Encoder, NewRows
from mdlprior.data.observed import Observed
from mdlprior.distortions.loss import Response
from mdlprior.lists.predictor import Reader
from mdlprior.regression.fit import RegressionFit
from mdlprior.risk.certificate import Certificate
from mdlprior.risk.replications import ESTIMATORS, Simulation
from mdlprior.risk.truths import Nodes, Outcomes, Truth
from mdlprior.runtime.arithmetic import LN2
from mdlprior.runtime.arrays import Floats


def outcomes(fit: RegressionFit, read: Reader, use: str) -> Outcomes:
    estimator, loss = fit.estimator(use), fit.loss
    centres = estimator.predict(read, loss.centre, fit.options.request.workers)
    return Outcomes(loss, centres.clip(*loss.ends), estimator.sigma)


def own_truth(fit: RegressionFit, observed: Observed) -> Truth:
    """The averaged fit, on these rows."""
    estimate, count, loss = outcomes(fit, observed.rows, "average"), len(observed.weights), fit.loss
    if loss.is_likelihood and loss.has_distribution:
        return Truth(loss.frozen(estimate.centres, estimate.sigma), count)
    f = estimate.centres - 0.5 * loss.is_vote
    return Truth(None, count, Nodes.of_cdf(fit.cdf("average"), f, estimate))


def distances(
    fit: RegressionFit, truth: Truth, read: Reader, weights: Floats, uses: Sequence[str]
) -> Floats:
    """Over (measure, estimator), as means over the rows."""
    shares = weights / weights.sum()
    return np.array([truth.distances(outcomes(fit, read, use)) @ shares for use in uses]).T


def distances_at(fit: RegressionFit, truth: Any, X: Any, offset: Any) -> Floats:
    """At the user's rows, or else at the training rows."""
    if not callable(truth):
        raise TypeError(
            "truth must map the inputs to a distribution: lambda X: stats.norm(X @ beta, 1)."
        )
    if X is None:
        observed = fit.observed
        known = Truth.of(truth(observed.as_given()), len(observed.weights), fit.loss)
        return distances(fit, known, observed.rows, observed.weights, ESTIMATORS)

    def read(encoder: Encoder) -> NewRows:
        if not (rows := encoder.read(X, offset)).complete.all():
            raise ValueError("X has rows with a missing value. Drop them first.")
        return rows

    if not (count := len(read(fit.features[0].encoder).complete)):
        raise ValueError("X has no rows.")
    return distances(fit, Truth.of(truth(X), count, fit.loss), read, np.ones(count), ESTIMATORS)


class RegressionSimulation(Simulation[RegressionFit]):
    """New responses on the training inputs, and the whole selection on them."""

    def __init__(self, fit: RegressionFit, truth: Any = None) -> None:
        """The truth is by default the fit's own."""
        self.observed, self.loss = fit.observed.repeated(), fit.loss
        self.options, self.coded = fit.options.quiet(), fit.options_under("mdl").quiet()
        if truth is None:
            self.truth = own_truth(fit, self.observed)
        else:
            self.truth = Truth.of(
                truth(self.observed.as_given()), len(self.observed.weights), fit.loss
            )

    def __call__(self, rng: np.random.Generator) -> Floats:
        response = self.truth.draw(rng)
        tables = [replace(each, response=response, trials=None) for each in self.observed.tables]
        return self.distances(RegressionFit.of(tables, self.loss, self.options), ESTIMATORS)

    def ideal(self) -> tuple[float, float]:
        values, masses = self.truth.few(self.loss)
        nodes, rows = np.nonzero(masses > 1e-9)
        weights = masses[nodes, rows] * self.observed.weights[rows]
        tables = self.observed.take(rows, weights, values[nodes, rows]).tables
        fit = RegressionFit.of(tables, self.loss, self.coded)
        regret = float(self.distances(fit, ["quantized"])[-1, 0])
        return regret, fit.estimator("quantized").point.complexity_bits * LN2

    def distances(self, fit: RegressionFit, uses: Sequence[str]) -> Floats:
        return distances(fit, self.truth, self.observed.rows, self.observed.weights, uses)


def certificate(fit: RegressionFit, delta: float) -> Certificate:
    loss, observed = fit.loss, fit.observed
    if loss.width is None:
        raise ValueError(
            f"A certificate needs a bounded loss, and {loss.name} loss has no bound. Use "
            "distortion='zero-one', or give bounds to mp.Squared or mp.Absolute."
        )
    component, model, _ = fit.under("mdl").best_point
    if learners := getattr(component.features.encoder.expansion, "learners", None):
        raise ValueError(
            f"A certificate cannot cover {learners[0]!r}, which learns from the training rows. "
            "Give that transform its constants."
        )
    response, rows = Response.of(observed.table), component.features.read(observed.rows)
    return component.certify(model, response, rows, math.log2(len(fit.options.lists)), delta)
