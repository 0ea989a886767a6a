"""Fits the bases of several variables, and grows their mixtures a component at a time."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from mdlprior.codes.normal import NormalCode
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.fitting.base_fit import FLOOR, BaseFit, laplace, log_copies
from mdlprior.density.fitting.ellipses import PaddedRows, fit_normals, fit_student, moments_of
from mdlprior.density.fitting.mixture import MOST_COMPONENTS
from mdlprior.density.models.cores import Copula, Core, Ellipses, Elliptical
from mdlprior.density.models.joint import Joint, Standardiser
from mdlprior.density.models.mixture import mixture_nats
from mdlprior.density.search.sizes import try_sizes

# The starts for each size. More escape local peaks, but each costs a trial run.
_SPLITS, _RESTARTS = 3, 2
_SCORED_PARAMS = 160  # Up to so many, the rows' scores give the information.
# Steps of EM: a few to rank the starts, many to settle the best, and a few on all the rows.
_TRIAL_STEPS, _MOST_STEPS, _FINAL_STEPS = 15, 200, 12


class Joiner:
    """The cores that may join the variables, once fitted margins or a shear are taken out."""

    def __init__(
        self, data: CondensedSample, standardiser: Standardiser, parts: list[BaseFit]
    ) -> None:
        self.standardiser, self.parts, self.n = standardiser, parts, data.fine.n
        self.size = len(data.variables)
        z, slopes = standardiser(data.fine.points)
        self.constant = float(slopes @ data.fine.weights)
        self.fine = self.coarse = PaddedRows.of(z, data.fine.weights)
        if data.coarse.weights.shape != data.fine.weights.shape:
            self.coarse = PaddedRows.of(standardiser(data.coarse.points)[0], data.coarse.weights)

    @cached_property
    def normal(self) -> Ellipses:
        return moments_of(*self.fine.rows, self.n)

    def plain(self, name: str) -> BaseFit[Joint]:
        size = self.size
        if name == "t":
            fit = fit_student(*self.coarse.rows)
            fit = fit if self.coarse is self.fine else fit_student(*self.fine.rows, fit)
            return self._fitted(Elliptical(size, is_student=True), fit)
        if name == "independent":
            return self._fitted(core := Copula(size, True), core.ellipses(np.empty(0)))
        return self._fitted(Elliptical(size) if name == "normal" else Copula(size), self.normal)

    def mixtures(
        self, is_pooled: bool, score: Callable[[BaseFit], float], bar: float, seed: int
    ) -> list[BaseFit]:
        rows = min(self.n, self.coarse.n_rows)
        most = min(MOST_COMPONENTS, rows / (4 if is_pooled else 2 * self.size + 2))
        fits_by_size = self._fits_by_size(is_pooled, np.random.default_rng(seed))
        return try_sizes(fits_by_size, score, bar, int(most) - 1)

    def _fits_by_size(self, is_pooled: bool, rng: np.random.Generator) -> Iterator[BaseFit]:
        last, tolerance = self.normal, 0.01 * self.n / min(self.n, self.coarse.n_rows)
        while True:
            size = len(last.means) + 1
            starts = [*_splits(last, is_pooled, rng)]
            starts += [self._scattered(size, is_pooled, rng) for _ in range(_RESTARTS)]
            trials = [fit_normals(self.coarse, each, _TRIAL_STEPS, tolerance) for each in starts]
            best, value = max(trials, key=lambda trial: trial[1])
            if value > -math.inf:
                best, value = fit_normals(self.coarse, best, _MOST_STEPS, tolerance)
            if self.coarse is not self.fine and value > -math.inf:
                best, value = fit_normals(self.fine, best, _FINAL_STEPS, 0.1)
            if value == -math.inf:
                return
            last = best
            core = Elliptical(self.size, size, is_pooled)
            is_scored = core.n_params <= _SCORED_PARAMS
            yield self._fitted(core, last, self._scored_volume(core, last) if is_scored else None)

    def _scattered(self, size: int, is_pooled: bool, rng: np.random.Generator) -> Ellipses:
        """Centres at points, each the likelier the farther it is from those before."""
        z, weights = self.coarse.rows
        means, squares = [], np.full(len(weights), 1e12)
        for _ in range(size):
            ranks = np.cumsum(weights * squares)
            pick = min(np.searchsorted(ranks, rng.random() * ranks[-1]), len(ranks) - 1)
            means.append(z[:, pick])
            squares = np.minimum(squares, np.square(z - means[-1][:, None]).sum(axis=0))
        sd = math.sqrt(np.median(squares) / len(z) + 1e-8)
        factors = np.tile(sd * np.eye(len(z)), (1 if is_pooled else size, 1, 1))
        return Ellipses(np.full(size, -math.log(size)), np.array(means), factors)

    def _scored_volume(self, core: Elliptical, fit: Ellipses) -> float:
        """A mixture's log volume, with the information that the rows' scores give."""
        own, (z, weights) = core.params(fit), self.coarse.rows
        fit = core.ellipses(own)
        scores = core.scores(fit, z) * np.sqrt(weights)
        floors = core.information(fit._replace(log_weights=fit.log_weights / 2), self.n**0.5)[0]
        _, log_volume, root = laplace(scores @ scores.T + np.diag(FLOOR * floors), core.code(own))
        return log_volume + log_copies(own, core.places, root)

    def _fitted(self, core: Core, fit: Ellipses, log_volume: float | None = None) -> BaseFit[Joint]:
        own, size = core.params(fit), len(fit.means)
        code, fit = core.code(own), core.ellipses(own)
        diagonal, pivots = (each + code.sds**-2 for each in core.information(fit, self.n))
        if log_volume is None:
            log_volume = float(np.log(2 * math.pi / pivots).sum()) / 2 + math.lgamma(size + 1)
        if fit.log_weights.min() < math.log(0.5 / self.n):
            log_volume = -math.inf
        (z, weights), parts = self.fine.rows, self.parts
        return BaseFit(
            Joint(np.append(own, self.standardiser.params), self.standardiser, core),
            NormalCode.joined([code, *(each.code for each in parts)]),
            float(fit.logpdf(z) @ weights) + self.constant,
            np.concatenate([diagonal, *(each.information for each in parts)]),
            log_volume + sum(each.log_volume for each in parts),
            (mixture_nats(size) if size > 1 else 0) + sum(each.size_nats for each in parts),
        )


def _splits(last: Ellipses, is_pooled: bool, rng: np.random.Generator) -> Iterator[Ellipses]:
    """Each has one of the components, the likelier the heavier, cut across its longest axis."""
    keys = last.log_weights + rng.gumbel(size=len(last.means))
    for k in np.argsort(-keys)[:_SPLITS]:
        factor = last.factors[k % len(last.factors)]
        axes, sds, _ = np.linalg.svd(factor)
        rows, shift = np.append(np.arange(len(keys)), k), 0.8 * sds[0] * axes[:, 0]
        log_weights, means = last.log_weights[rows], last.means[rows]
        factors = last.factors if is_pooled else last.factors[rows]
        log_weights[[k, -1]] -= math.log(2)
        means[[k, -1]] += [shift, -shift]
        if not is_pooled:
            factors[[k, -1]] = np.linalg.cholesky(factor @ factor.T - np.outer(shift, shift))
        yield Ellipses(log_weights, means, factors)
