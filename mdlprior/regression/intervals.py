"""Central intervals for predictions, from a mixture of Student t for f over the models."""

from functools import partial

import numpy as np

from mdlprior.data.encoder import NewRows
from mdlprior.distortions.loss import Cdf, Loss
from mdlprior.lists.predictor import Posterior, Reader
from mdlprior.results.student import Mixtures
from mdlprior.risk.quantiles import quantiles
from mdlprior.runtime.arrays import Floats, slices
from mdlprior.runtime.workers import Workers

_BLOCK_CELLS = 2**20  # 8 MB for each temporary array.
# Under a cdf, f is normal: these multiples of its sd with these weights, which miss 2e-4 of it.
_NODES = np.linspace(-3.5, 3.5, 15)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Predictive:
    """The distribution of a new observation, or of its mean."""

    def __init__(self, posteriors: list[Posterior], loss: Loss, cdf: Cdf | None) -> None:
        """`cdf` is for observations whose noise the posteriors do not hold."""
        self.posteriors, self.loss, self.cdf = posteriors, loss, cdf
        self.weights = np.concatenate([each.share * each.weights for each in posteriors])
        self.dofs = np.concatenate([each.dofs for each in posteriors])

    def interval(self, reader: Reader, level: float, workers: Workers) -> list[Floats]:
        """The lower and upper ends, with NaN for a row that any list cannot read."""
        rows = [each.features.read(reader) for each in self.posteriors]
        complete = np.logical_and.reduce([each.complete for each in rows])
        rows = [each.among(complete) for each in rows]
        cells = max(each.cells for each in self.posteriors) + len(self.weights) + 32
        blocks = slices(rows[0].columns.n_rows, max(_BLOCK_CELLS // cells, 8))
        chances = [(1 - level) / 2, (1 + level) / 2]
        ends = workers.gather(partial(self._ends, rows, chances), blocks, "Finding intervals")
        return [*map(rows[0].place, np.hstack([np.empty((2, 0)), *ends]))]

    def _ends(self, rows: list[NewRows], chances: list[float], block: slice) -> Floats:
        *_, centre, unit = self.posteriors[0].features.scales
        pairs = zip(self.posteriors, rows, strict=True)
        spreads = zip(*(each.spread(own, block, centre, unit) for each, own in pairs), strict=True)
        means, variances, squared_scales = (
            part[0] if len(part) == 1 else np.vstack(part) for part in spreads
        )
        middle = self.weights @ means
        means -= middle
        f, count = centre + unit * middle + rows[0].offset[block], len(middle)
        if self.cdf is not None:
            sds = unit * np.sqrt(self.weights @ (means**2 + variances))
            return self._observation_ends(self.cdf, f, sds, chances)
        starts, weights = np.arange(count + 1) * len(self.weights), np.tile(self.weights, count)
        scales = np.sqrt(squared_scales.T).ravel()
        mixtures = Mixtures.of(starts, weights, means.T.ravel(), scales, self.dofs)
        ends = np.stack([mixtures.quantiles(np.full(count, chance)) for chance in chances])
        return np.sort(self.loss.mean(f + unit * ends), axis=0)

    def _observation_ends(self, cdf: Cdf, f: Floats, sds: Floats, chances: list[float]) -> Floats:
        loss, nodes = self.loss, f[:, None] + sds[:, None] * _NODES

        def below(y: Floats, rows: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return cdf(y[:, None], nodes[rows]) @ _NODE_WEIGHTS

        ends = [quantiles(below, chance, loss.mean(f), loss.is_discrete) for chance in chances]
        return np.clip(ends, *loss.ends)
