"""Central intervals of the averaged posterior.

The posterior's shape comes from the ensemble, which is the whole list if that is short. Its
quantiles are then shifted and stretched to agree with the whole list's mean and variance.
"""

from abc import ABC, abstractmethod

import numpy as np

from mdlprior.fitting.least_squares import INVERSES
from mdlprior.results.student import Mixtures
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.search.findings import Findings

# The noise makes every model's predictive distribution much alike, so fewer models serve for it.
PREDICTIVE_MODELS = {"observation": 512, "mean": 4096}
_BLOCK_CELLS = 2**20
_INVERSE_CELLS, _FEWEST_MODELS = 2**23, 16  # Very wide models are fewer, to bound the memory.
_MOST_STRETCH = 1.05


def coefficient_ends(findings: Findings, level: float) -> tuple[Floats, Floats]:
    """The lower and upper ends for each slope, then for the fit at x = 0.

    A slope is 0 with the weight of the models that lack it, and otherwise a mixture of t.
    """
    problem = findings.problem
    places, weights, means, variances, dofs = _components(findings)
    moments, size = findings.moments, len(problem.scales.means) + 1
    sampled = np.bincount(places, weights, size)
    held = np.where(sampled > 0, _column_inclusion(findings, sampled), 0)
    reciprocal = 1 / np.maximum(held, 1e-100)
    weights /= sampled[places]
    means -= np.bincount(places, weights * means, size)[places]

    centres = moments.mean * reciprocal
    exact = moments.variances(problem.n) * reciprocal - centres**2 * (1 - held)
    approximate = np.bincount(places, weights * (means**2 + variances), size)
    is_resolved = approximate > 1e-9 * centres**2  # Else rounding in 1 − held swamps `exact`.
    stretch = _stretch(np.where(is_resolved, exact, approximate), approximate)

    scales = np.sqrt(variances * findings.posteriors[0][1].t_scale)
    mixtures = Mixtures(np.searchsorted(places, np.arange(size + 1)), weights, means, scales, *dofs)

    def end(below: float) -> Floats:
        if_negative = centres + stretch * mixtures.quantiles(below * reciprocal)
        chances = np.where(if_negative < 0, 0, (below - (1 - held)) * reciprocal)
        if_positive = centres + stretch * mixtures.quantiles(chances)
        return np.where(if_negative < 0, if_negative, np.maximum(if_positive, 0))

    return end((1 - level) / 2), end((1 + level) / 2)


def _components(findings: Findings) -> tuple[Ints, Floats, Floats, Floats, tuple[Ints, Floats]]:
    """For each coefficient in each model, by coefficient: place, weight, mean, variance and dof."""
    problem, ensemble, parts = findings.problem, findings.ensemble, []
    dofs = np.empty(len(ensemble.weights))
    for rows, batch in findings.posteriors:
        means, variances = batch.coefficients()
        variances[:, -1] += batch.noises / problem.n
        held = batch.places != PAD
        parts.append(
            (np.repeat(rows, held.sum(axis=1)), batch.places[held], means[held], variances[held])
        )
        dofs[rows] = batch.dof
    owners, places, means, variances = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(places.astype(np.min_scalar_type(len(problem.scales.means))), kind="stable")
    owners, (shapes, distinct) = owners[order], _shapes(dofs)
    return (
        places[order],
        ensemble.weights[owners],
        means[order],
        variances[order],
        (shapes[owners], distinct),
    )


def _column_inclusion(findings: Findings, sampled: Floats) -> Floats:
    """The weight of the models with each column: their term's, where no other term has it."""
    columns, inclusion = findings.problem.space.columns, sampled.copy()
    alone = np.bincount(columns.items)[columns.items] == 1
    inclusion[columns.items[alone]] = findings.inclusion[columns.owners[alone]]
    return inclusion


def _shapes(dofs: Floats) -> tuple[Ints, Floats]:
    distinct = np.unique(dofs)
    return np.searchsorted(distinct, dofs), distinct


def _stretch(exact: Floats, approximate: Floats) -> Floats:
    """A larger gap in variance comes from a few wild models, which do not move the quantiles."""
    ratio = np.sqrt(np.maximum(exact, 0) / np.maximum(approximate, 1e-300))
    return np.clip(ratio, 1 / _MOST_STRETCH, _MOST_STRETCH)


class Predictive(ABC):
    """The distribution of a new observation, or of its mean."""

    def __init__(self, findings: Findings, kind: str) -> None:
        problem = findings.problem
        width = problem.space.model_columns(findings.best.models).shape[1] + 1
        count = min(PREDICTIVE_MODELS[kind], max(_INVERSE_CELLS // width**2, _FEWEST_MODELS))
        ensemble = findings.ensemble.thinned(count)
        rows, self.batches = zip(*problem.posteriors(ensemble.models, INVERSES), strict=True)
        self.weights = ensemble.weights[np.concatenate(rows)]
        self.shapes, self.dofs = _shapes(np.concatenate([batch.dof for batch in self.batches]))
        cells = max(batch.places.size for batch in self.batches) + len(problem.scales.means)
        self.block_rows = max(_BLOCK_CELLS // (cells + len(self.weights) + 32), 8)

    @abstractmethod
    def ends(self, points: Floats, offset: Floats, level: float) -> Floats:
        """The lower and upper ends, in the user's units, at points given over (column, point)."""

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        means, variances = zip(*(batch.at(points) for batch in self.batches), strict=True)
        return np.vstack(means), np.vstack(variances)

    def mixtures(self, means: Floats, variances: Floats) -> Mixtures:
        count = means.shape[1]
        return Mixtures(
            np.arange(count + 1) * len(self.weights),
            np.tile(self.weights, count),
            means.T.ravel(),
            np.sqrt(variances.T * self.batches[0].t_scale).ravel(),
            np.tile(self.shapes, count),
            self.dofs,
        )


class GaussianPredictive(Predictive):
    def __init__(self, findings: Findings, kind: str, lam: float) -> None:
        super().__init__(findings, kind)
        self.moments, self.scales = findings.moments, findings.problem.scales
        self.noise_share = 1 / findings.problem.n + (kind == "observation") / lam
        self.noises = self.noise_share * np.concatenate([batch.noises for batch in self.batches])

    def ends(self, points: Floats, offset: Floats, level: float) -> Floats:
        count, moments = points.shape[1], self.moments
        means, variances = self.at(points)
        variances += self.noises[:, None]
        means -= self.weights @ means
        stretch = np.ones(count)
        if moments.spread.ndim == 2:
            exact = np.einsum("cp,cp->p", moments.spread[:-1, :-1] @ points, points)
            approximate = self.weights @ (means**2 + variances)
            stretch = _stretch(exact + self.noise_share * moments.noise, approximate)
        mixtures = self.mixtures(means, variances)
        ends = [mixtures.quantiles(np.full(count, (1 + side) / 2)) for side in (-level, level)]
        standard = moments.mean[:-1] @ points + stretch * np.stack(ends)
        return standard * self.scales.unit + self.scales.centre + offset
