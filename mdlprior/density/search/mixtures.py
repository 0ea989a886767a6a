"""Grows mixtures in one variable, a component at a time."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from mdlprior.density.data.observations import NOTHING, Observations
from mdlprior.density.data.single import CondensedSample
from mdlprior.density.fitting.base_fit import BaseFit
from mdlprior.density.fitting.mixture import MOST_COMPONENTS, MixtureFitter
from mdlprior.density.models.mixture import Mixture
from mdlprior.density.search.sizes import try_sizes
from mdlprior.runtime.arrays import Floats

_PLACES = 32  # Where a new component may start. Its fit then moves it, so few are needed.
_REACHES = np.array([1, 2, 5])  # A new component spans so many of the places on each side.
_WEIGHTLESS = 25.0  # A mixture so many nats behind has 10⁻¹¹ of the best one's weight.
_CURVING = 0.02  # In nats: what a smooth density may lose at the middle of a cell.


def find_mixtures(
    data: CondensedSample, score: Callable[[BaseFit], float], bar: float
) -> list[BaseFit]:
    """The best fit of each size and form. `bar` is the `score` of the best model so far."""
    grower, found = _Grower(data), []
    most = min(MOST_COMPONENTS, data.fine.n / 4, len(grower.x) - 1)
    for is_pooled in (True, False):
        found += try_sizes(grower.fits_by_size(is_pooled), score, bar, int(most) - 1)
        bar = max([bar, *map(score, found)])
    kept = (each for each in found if score(each) > bar - _WEIGHTLESS or each is found[0])
    return [each._replace(log_likelihood=each.base.log_likelihood(data.fine)) for each in kept]


class _Grower:
    def __init__(self, data: CondensedSample) -> None:
        self.data, self.variable = data, data.variables[0]
        self.fitter = MixtureFitter(self.variable, data.coarse)
        x, weights = data.coarse.as_points()
        order = np.argsort(x)
        self.x = (x[order] - self.variable.centre) / self.variable.scale
        self.shares = weights[order] / weights.sum()
        self.ranks = np.cumsum(self.shares) - self.shares / 2
        self.widths = (data.coarse.highs - data.coarse.lows) / self.variable.scale
        edges = np.interp(np.sin(np.linspace(0, np.pi / 2, _PLACES)) ** 2, self.ranks, self.x)
        places = np.arange(_PLACES)
        ahead = edges[np.minimum(places + _REACHES[:, None], _PLACES - 1)] - edges
        behind = edges - edges[np.maximum(places - _REACHES[:, None], 0)]
        sds = np.minimum(np.where(ahead > 0, ahead, np.inf), np.where(behind > 0, behind, np.inf))
        least = max(self.variable.step / self.variable.scale / 2, 1e-4)
        self.means, self.sds = np.tile(edges, len(_REACHES)), np.clip(0.7 * sds.ravel(), least, 1e4)
        self.bumps = self._densities(self.means, self.sds)
        self.pooled: dict[int, Mixture] = {}

    def _densities(self, means: Floats, sds: Floats) -> Floats:
        z = (self.x - means[:, None]) / sds[:, None]
        return np.exp(np.maximum(z * z / -2, -200)) / sds[:, None]

    def fits_by_size(self, is_pooled: bool) -> Iterator[BaseFit]:
        mean = self.shares @ self.x
        log_sd = math.log(self.shares @ (self.x - mean) ** 2) / 2
        last = Mixture(np.array([0, mean, log_sd]), self.variable, 1)
        while True:
            size = last.size + 1
            starts = [self._with_bump(last, is_pooled)]
            if is_pooled:
                starts.append(self._by_ranks(size))
            else:
                starts.append(self._split(last))
                if size in self.pooled:
                    starts.append(Mixture.of(self.variable, *self.pooled[size].components()))
            best = self.fitter.fit(starts)
            last = best.base
            if is_pooled:
                self.pooled[size] = last
            yield best._replace(log_volume=best.log_volume - self._aliasing(last))

    def _aliasing(self, base: Mixture) -> float:
        """A charge for narrow components that lie between rounded values and serve both.

        They fit the cells' chances, with modes where no value lies. So the density at the values
        themselves must be nearly their cells' mean.
        """
        step, (_, _, lows, highs, counts, _) = self.variable.step, self.data.fine
        is_cell = np.isclose(highs - lows, step, atol=0)
        if not is_cell.any() or np.exp(base.components()[2].min()) * self.variable.scale > step:
            return 0.0
        lows, highs, counts = lows[is_cell], highs[is_cell], counts[is_cell]
        cells = Observations(NOTHING, NOTHING, lows, highs, counts, -counts.sum() * math.log(step))
        hidden = base.log_likelihood(cells) - base.logpdf((lows + highs) / 2) @ counts
        return max(hidden - _CURVING * counts.sum(), 0.0)

    def _by_ranks(self, size: int) -> Mixture:
        means = np.interp((np.arange(size) + 0.5) / size, self.ranks, self.x)
        gaps = np.abs(self.x - means[:, None]).min(axis=0)
        log_sd = math.log(1.5 * (self.shares @ gaps) + self.sds.min())
        return Mixture.of(self.variable, np.zeros(size), means, np.array([log_sd]))

    def _with_bump(self, last: Mixture, is_pooled: bool) -> Mixture:
        """With the component that most raises the likelihood, at a share that nearly suits it."""
        log_weights, means, log_sds = last.components()
        density = np.exp(log_weights) @ self._densities(means, np.exp(log_sds))
        places, sds, bumps = self.means, self.sds, self.bumps
        if is_pooled:
            places, sds = places[:_PLACES], np.full(_PLACES, math.exp(log_sds[0]))
            bumps = self._densities(places, sds)
        excess = bumps / density - 1
        damped = excess / (1 + 0.02 * excess)
        steps = (damped @ self.shares) / (damped**2 @ self.shares + 1e-12)
        shares = np.clip(0.02 + steps, 1e-3, 0.4)
        best = (np.log1p(excess * shares[:, None]) @ self.shares).argmax()
        return Mixture.of(
            self.variable,
            np.append(log_weights, math.log(shares[best] / (1 - shares[best]))),
            np.append(means, places[best]),
            log_sds[:1] if is_pooled else np.append(log_sds, math.log(sds[best])),
        )

    def _split(self, last: Mixture) -> Mixture:
        """With the component that covers most in two."""
        parts = last.components()
        k = (parts[0] + parts[2]).argmax()
        shift = 0.6 * math.exp(parts[2, k])
        parts[:, k] -= math.log(2), shift, 0.25
        twin = parts[:, k] + (0, 2 * shift, 0)
        return Mixture.of(self.variable, *np.column_stack([parts, twin]))
