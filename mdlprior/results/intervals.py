"""Central intervals of the averaged posterior, in standard units.

Means and variances come from the whole list. The posterior's shape comes from the ensemble, which
is the whole list if that is short. Its quantiles are moved to agree with the exact mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdlprior.fitting.posterior import Posteriors
from mdlprior.fitting.problem import Problem
from mdlprior.results.student import Mixtures
from mdlprior.runtime.arrays import PAD, Floats, Ints
from mdlprior.search.findings import Ensemble, Findings

_PREDICTIVE_MODELS = 1024
_BLOCK_CELLS = 2**18
CAL = True


@dataclass(frozen=True)
class Intervals:
    problem: Problem
    findings: Findings

    def coefficients(self, level: float) -> tuple[Floats, Floats]:
        """The lower and upper ends for each slope, then for the fit at x = 0."""
        ensemble, reduction = self.findings.ensemble, self.problem.reduction
        dofs, parts = [], []
        for rows, batch in self.problem.posteriors(ensemble.models):
            places, means, variances = batch.coefficients(reduction.origin)
            variances[:, -1] += batch.noise / reduction.n
            held = places != PAD
            parts.append((np.nonzero(held)[0] + rows.start, places[held], means[held], variances[held]))
            dofs.append(batch.dof)
        owners, places, means, variances = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(places.astype(np.min_scalar_type(len(reduction.means))), kind="stable")
        owners, places, means, variances = (a[order] for a in (owners, places, means, variances))

        # Each slope is 0 with the weight of the models that lack it, and else a mixture of t.
        size = len(reduction.means) + 1
        weights = ensemble.weights[owners]
        sampled = np.bincount(places, weights, size)
        held = np.where(sampled > 0, self._column_inclusion(sampled), 0)
        weights /= sampled[places]
        reciprocal = 1 / np.maximum(held, 1e-100)
        moments = self.findings.moments
        exact = moments.mean * reciprocal
        means -= np.bincount(places, weights * means, size)[places]
        ratio = np.ones(size)
        if CAL:
            var = moments.variance.copy(); var[-1] += moments.noise / reduction.n
            ev = var * reciprocal - exact**2 * (1 - held)
            sv = np.bincount(places, weights * (means**2 + variances), size)
            ratio = np.sqrt(np.maximum(ev, 0) / np.maximum(sv, 1e-300))
        starts = np.searchsorted(places, np.arange(size + 1))
        distinct_dofs, shapes = np.unique(np.concatenate(dofs), return_inverse=True)
        scales = np.sqrt(variances * self.problem.criterion.t_scale)
        tail, ends = (1 - level) / 2, []
        for sign in (1, -1):
            mixtures = Mixtures(starts, weights, sign * means, scales, shapes[owners])
            if_negative, if_positive = (
                sign * exact + ratio * mixtures.quantiles(distinct_dofs, below * reciprocal)
                for below in (tail, tail - (1 - held))
            )
            ends.append(sign * np.where(if_negative < 0, if_negative, np.maximum(if_positive, 0)) + 0)
        return ends[0], ends[1]

    def _column_inclusion(self, sampled: Floats) -> Floats:
        """The weight of the models with each column: their term's, where no other term has it."""
        columns, inclusion = self.problem.space.columns, sampled.copy()
        alone = np.bincount(columns.items)[columns.items] == 1
        inclusion[columns.items[alone]] = self.findings.inclusion[columns.owners[alone]]
        return inclusion

    @cached_property
    def _members(self) -> tuple[Ensemble, list[Posteriors]]:
        ensemble = self.findings.ensemble.thinned(_PREDICTIVE_MODELS)
        return ensemble, [batch for _, batch in self.problem.posteriors(ensemble.models)]

    @property
    def block_rows(self) -> int:
        """How many points to pass to `predictions` at a time."""
        cells = max(batch.slopes.size for batch in self._members[1])
        return max(4 * _BLOCK_CELLS // (cells + len(self.problem.reduction.means) + 1), 8)

    def predictions(self, points: Floats, level: float, with_noise: bool) -> Floats:
        """The lower and upper ends at each point, given over (column, point)."""
        ensemble, batches = self._members
        criterion, n_points = self.problem.criterion, points.shape[1]
        noise_share = 1 / self.problem.reduction.n + with_noise / criterion.lam
        means, variances = map(np.vstack, zip(*(batch.at(points) for batch in batches), strict=True))
        variances += noise_share * np.concatenate([batch.noise for batch in batches])[:, None]
        means -= ensemble.weights @ means
        moments = self.findings.moments
        exact = moments.mean[:-1] @ points
        ratio = 1
        if CAL and moments.spread.ndim == 2:
            ev = np.einsum("cp,cp->p", moments.spread[:-1, :-1] @ points, points) + noise_share * moments.noise
            ratio = np.sqrt(ev / (ensemble.weights @ (means**2 + variances)))
        dofs, shapes = np.unique(np.concatenate([batch.dof for batch in batches]), return_inverse=True)
        mixtures = Mixtures(
            np.arange(n_points + 1) * len(shapes),
            np.tile(ensemble.weights, n_points),
            means.T.ravel(),
            np.sqrt(variances.T * criterion.t_scale).ravel(),
            np.tile(shapes, n_points),
        )
        tails = np.full(n_points, (1 - level) / 2)
        return exact + ratio * np.stack([mixtures.quantiles(dofs, p) for p in (tails, 1 - tails)])
