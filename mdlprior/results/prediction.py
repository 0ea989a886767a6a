"""Predictions of one function, or of a weighted average of them."""

import math
from typing import Any, NamedTuple

import numpy as np

from mdlprior.data.encoder import NewRows
from mdlprior.distortions.loss import Loss
from mdlprior.fitting.gaussian.problem import GaussianProblem
from mdlprior.fitting.problem import Line
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.results.estimates import Units
from mdlprior.results.networks import Nets, averaged
from mdlprior.runtime.arrays import PAD, Floats, Ints, slices
from mdlprior.runtime.workers import Workers
from mdlprior.search.result import SearchResult

_BLOCK_CELLS = 2**17
_MOST_LINES, _MOST_CELLS = 2**13, 2**23


class Lines(NamedTuple):
    """Functions in standard units, and their weights."""

    columns: Ints
    slopes: Floats
    """Over (function, column)."""
    intercepts: Floats
    weights: Floats

    @classmethod
    def of_one(cls, line: Line) -> Lines:
        return cls(line.columns, line.slopes[None], np.array([line.intercept]), np.ones(1))

    @classmethod
    def of_average(cls, findings: SearchResult, loss: Loss) -> Lines:
        """Each model's estimate; or just their mean, where the prediction is linear in f."""
        if loss.is_linear:
            slopes, intercept = findings.moments.mean[:-1], 0.0
            for rows, batch in [] if findings.exact_moments else findings.posteriors:
                intercept += findings.ensemble.weights[rows] @ batch.intercepts
            return cls.of_one(Line(np.arange(len(slopes)), slopes, intercept, None))
        problem, ensemble = findings.problem, findings.ensemble
        used = np.unique(problem.space.model_columns(ensemble.models))
        used = used[used != PAD]
        thinned = ensemble.thinned(min(_MOST_LINES, _MOST_CELLS // (len(used) + 1)))
        slopes = np.zeros((len(thinned.weights), len(used) + 1))
        intercepts = np.empty(len(thinned.weights))
        for rows, batch in (
            findings.posteriors if thinned is ensemble else problem.posteriors(thinned.models)
        ):
            columns = batch.places[:, :-1]
            places = np.where(columns == PAD, len(used), np.searchsorted(used, columns))
            slopes[rows[:, None], places] = batch.coefficients()[0][:, :-1]
            intercepts[rows] = batch.intercepts
        return cls(used, slopes[:, :-1], intercepts, thinned.weights)

    def predict(self, rows: NewRows, units: Units, loss: Loss, workers: Workers) -> Floats:
        scales = units.scales
        slopes = self.slopes * (scales.unit / scales.norms[self.columns])
        intercepts = scales.centre + scales.unit * self.intercepts[:, None]
        is_whole = len(self.columns) == len(scales.means)

        def predictions(block: slice) -> Floats:
            centred = scales.centred(rows.columns, units.kept, block)
            f = slopes @ (centred if is_whole else centred[self.columns])
            f += intercepts
            if units.pool:
                np.clip(f, *units.band, out=f)
            f += rows.offset[block]
            return self.weights @ loss.mean(f)

        blocks = slices(
            rows.columns.n_rows, max(_BLOCK_CELLS // (len(units.kept) + len(intercepts)), 32)
        )
        parts = workers.gather(predictions, blocks, "Predicting")
        return rows.place(np.concatenate([np.empty(0), *parts]))


def of_one(findings: SearchResult, line: Line) -> Lines | Nets:
    if isinstance(findings.problem, NetworkProblem):
        return Nets(findings.problem, [line.net], np.ones(1))
    return Lines.of_one(line)


def of_average(findings: SearchResult, loss: Loss) -> Lines | Nets:
    if isinstance(findings.problem, NetworkProblem):
        return Nets.of_average(findings)
    return Lines.of_average(findings, loss)


def mean_sigma(findings: SearchResult) -> float:
    """In Gaussian regression it is the root of the mean variance."""
    problem = findings.problem
    if isinstance(problem, NetworkProblem):
        models, weights = averaged(findings)
        return float(weights @ [problem.line(model).sigma for model in models])
    if isinstance(problem, GaussianProblem):
        return math.sqrt(findings.moments.noise / problem.criterion.lam) * problem.scales.unit
    batches: Any = findings.posteriors
    return sum(findings.ensemble.weights[rows] @ batch.sigmas for rows, batch in batches)
