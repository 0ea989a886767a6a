"""Central intervals for predictions, from a mixture of Student t for f over the models."""

from typing import NamedTuple

import numpy as np

from mdlprior.data.encoder import NewRows
from mdlprior.distortions.gaussian import Gaussian
from mdlprior.distortions.loss import Cdf, Loss
from mdlprior.fitting.least_squares import INVERSES
from mdlprior.lists.network import Network
from mdlprior.lists.network.fitting.problem import NetworkProblem
from mdlprior.results import networks
from mdlprior.results.observations import observation_ends
from mdlprior.results.student import Mixtures, stretch
from mdlprior.results.union import Part
from mdlprior.runtime.arrays import Floats

# The noise makes every model's predictive distribution much alike, so fewer models serve for it.
PREDICTIVE_MODELS = {"observation": 512, "mean": 4096}
_BLOCK_CELLS = 2**20
_INVERSE_CELLS, _FEWEST_MODELS = 2**23, 16  # Very wide models are fewer, to bound the memory.


class _Spread(NamedTuple):
    """Over (model, row)."""

    means: Floats
    variances: Floats
    squared_scales: Floats


class _Forecast:
    """One list's part of the mixture. Gaussian noise joins the variance of f."""

    def __init__(self, part: Part, share: float, kind: str, has_noise: bool) -> None:
        self.part, findings, problem = part, part.findings, part.findings.problem
        width = problem.space.model_columns(findings.best.models).shape[1] + 1
        count = max(
            min(int(share * PREDICTIVE_MODELS[kind]), _INVERSE_CELLS // width**2), _FEWEST_MODELS
        )
        ensemble = findings.ensemble.thinned(count)
        rows, self.batches = zip(*problem.posteriors(ensemble.models, INVERSES), strict=True)
        self.weights = ensemble.weights[np.concatenate(rows)]
        self.dofs = np.concatenate([batch.dof for batch in self.batches])
        levels = np.concatenate([batch.noises for batch in self.batches])
        self.noises = levels / problem.n
        if has_noise:
            self.noises += np.concatenate([batch.sigmas for batch in self.batches]) ** 2
        # With the whole list's moments at hand, the sample of models is matched to them.
        self.moments = findings.moments if levels.any() else None
        self.noise = self.moments and self.moments.noise * self.noises[0] / levels[0]
        self.cells = max(batch.places.size for batch in self.batches) + len(problem.scales.means)

    def at(self, rows: NewRows, block: slice, centre: float, unit: float) -> _Spread:
        """In the given units."""
        scales = self.part.units.scales
        points = scales.centred(rows.columns, self.part.units.kept, block) / scales.norms[:, None]
        means, variances = map(np.vstack, zip(*(b.at(points) for b in self.batches), strict=True))
        variances += self.noises[:, None]
        middle, factor = self.weights @ means, scales.unit / unit
        means -= middle
        widening = np.full(len(middle), factor)
        if self.moments is not None:
            middle = self.moments.mean[:-1] @ points
            if self.moments.spread.ndim == 2:
                exact = np.einsum("cp,cp->p", self.moments.spread[:-1, :-1] @ points, points)
                widening *= stretch(exact + self.noise, self.weights @ (means**2 + variances))
        means *= widening
        means += middle * factor + (scales.centre - centre) / unit
        variances *= widening**2
        if self.part.units.pool:
            low, high = (np.array(self.part.units.band) - centre) / unit
            means, variances = (
                means.clip(low, high),
                np.minimum(variances, (high - low) ** 2 + factor**2 * self.noises[:, None]),
            )
        return _Spread(means, variances, variances * self.batches[0].t_scale)


class _NetworkForecast:
    """The same for networks, each of which is taken as linear in its weights near its mode."""

    def __init__(self, part: Part, share: float, kind: str, has_noise: bool) -> None:
        assert isinstance(part.findings.problem, NetworkProblem)
        self.units, self.problem = part.units, part.findings.problem
        models, self.weights = networks.averaged(part.findings)
        self.lines = [self.problem.line(model) for model in models]
        self.fits = [self.problem.trained(int(model[0])) for model in models]
        self.noises = [
            (line.sigma or 0) * has_noise / self.units.scales.unit for line in self.lines
        ]
        sizes = np.array([len(line.net.kinds) for line in self.lines])
        self.dofs = np.maximum(self.problem.n - sizes, 5) if has_noise else np.full(len(sizes), 1e9)
        self.cells = 4 * int(sizes.max())

    def at(self, rows: NewRows, block: slice, centre: float, unit: float) -> _Spread:
        x, scales, parts = self.problem.data.inputs(rows.columns, block), self.units.scales, []
        low, high = (np.array(self.units.band) - scales.centre) / scales.unit
        for line, fit, noise in zip(self.lines, self.fits, self.noises, strict=True):
            trace = line.net.trace(x)
            slopes = line.net.jacobian(x, trace)
            variances = np.square(fit.root @ slopes).sum(axis=0).clip(1e-24, (high - low) ** 2)
            parts.append([trace.output.clip(low, high), variances + noise**2])
        means, variances = np.array(parts).swapaxes(0, 1)[..., : block.stop - block.start]
        factor = scales.unit / unit
        return _Spread(
            means * factor + (scales.centre - centre) / unit, *[variances * factor**2] * 2
        )


class Predictive:
    """The distribution of a new observation, or of its mean."""

    def __init__(self, parts: list[tuple[float, Part]], kind: str, loss: Loss, cdf: Cdf | None):
        """`cdf` is for observations under any distortion but the Gaussian."""
        has_noise = kind == "observation" and isinstance(loss, Gaussian)
        self.forecasts = [
            (_NetworkForecast if part.family == Network.family else _Forecast)(
                part, share, kind, has_noise
            )
            for share, part in parts
        ]
        self.loss, self.cdf, self.scales = loss, cdf, parts[0][1].units.scales
        self.weights = np.concatenate(
            [share * each.weights for (share, _), each in zip(parts, self.forecasts, strict=True)]
        )
        self.dofs = np.concatenate([each.dofs for each in self.forecasts])
        cells = max(each.cells for each in self.forecasts) + len(self.weights) + 32
        self.block_rows = max(_BLOCK_CELLS // cells, 8)

    def ends(self, rows: list[NewRows], level: float, block: slice) -> Floats:
        """The lower and upper ends, for these rows as each list reads them."""
        centre, unit = self.scales.centre, self.scales.unit
        spreads = (
            each.at(own, block, centre, unit)
            for each, own in zip(self.forecasts, rows, strict=True)
        )
        means, variances, squared_scales = (
            part[0] if len(part) == 1 else np.vstack(part) for part in zip(*spreads, strict=True)
        )
        middle, chances = self.weights @ means, [(1 - level) / 2, (1 + level) / 2]
        means -= middle
        f, count = centre + unit * middle + rows[0].offset[block], len(middle)
        if self.cdf is not None:
            sds = unit * np.sqrt(self.weights @ (means**2 + variances))
            return observation_ends(self.loss, self.cdf, f, sds, chances)
        starts, weights = np.arange(count + 1) * len(self.weights), np.tile(self.weights, count)
        mixtures = Mixtures.of(
            starts, weights, means.T.ravel(), np.sqrt(squared_scales.T).ravel(), self.dofs
        )
        ends = np.stack([mixtures.quantiles(np.full(count, chance)) for chance in chances])
        return np.sort(self.loss.mean(f + unit * ends), axis=0)
