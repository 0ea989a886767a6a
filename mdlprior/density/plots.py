"""The plots of a fitted density."""

from typing import Any

import numpy as np
from scipy import special

from mdlprior.density.fit import DensityFit
from mdlprior.density.frozen import FrozenDensity
from mdlprior.density.posterior import band
from mdlprior.plots.canvas import BLUE, GREY, MOST_ROWS, PALE, axes, text
from mdlprior.plots.qq import normal_qq
from mdlprior.plots.tables import Plots

_DRAWS = 5000  # They place the contours, and leave 250 beyond the outermost.
_VISIBLE = 0.002  # A smaller share of an axis is about a pixel.


class DensityPlots(Plots[DensityFit]):
    def _likeliest(self) -> Any:
        order = super()._likeliest()
        return order[self._fit.terms["inclusion"].values[order] > _VISIBLE][: MOST_ROWS // 2]

    def _rows(self) -> tuple[Any, Any, int]:
        """The bases lead the terms."""
        (held, names, _), models = super()._rows(), self._fit.models
        own = np.array([label.split(" × ")[0] for label in models["label"].values])
        weights = models["weight"].values
        bases = list(dict.fromkeys(own[weights > min(_VISIBLE, weights[0] / 2)]))
        return np.vstack([np.equal.outer(bases, own), held]), [*bases, *names], 0

    def _comparable(self) -> tuple[Any, str]:
        """Those of the best model."""
        table, best = self._fit.coefficients, self._fit.map
        prefix = best.label.split(" × ")[0] + ": "
        names = [name.removeprefix(prefix) for name in table["coefficient"].values.tolist()]
        is_own = np.isin(names, best.coefficients["coefficient"].values)
        table = table.assign_coords(coefficient=names).isel(coefficient=is_own)
        return table, f", {text(best.label)}"

    def density(self, ax: Any = None) -> Any:
        """The average and its 95% band, over a histogram; or contours, for two variables."""
        fit, frozen, data = self._fit, FrozenDensity(self._fit), self._fit.training.data
        if fit.places.is_joint:
            return self._contours(axes(ax))
        (variable,), (values, weights), ax = data.variables, data.fine.as_points(), axes(ax)
        centre, scale = variable.centre, variable.scale
        low, high = frozen.ppf([_VISIBLE, 1 - _VISIBLE])
        low = max(low, min(values.min(), high) - 2 * scale, centre - 12 * scale)
        high = min(high, values.max() + 2 * scale, centre + 12 * scale)
        width = (high - low) / np.clip(3 * weights.sum() ** (1 / 3), 12, 80)
        width = np.ceil(width / variable.step) * variable.step if variable.step else width
        start = values.min() - variable.step / 2
        start = max(start, variable.support[0]) if not variable.step else start
        bins = np.arange(max((low - start) // width, 0), (high - start) // width + 2)
        edges = start + width * bins
        if not data.n_censored:
            counts = np.histogram(values, edges, weights=weights)[0]
            ax.stairs(counts / (weights.sum() * width), edges, fill=True, color=PALE)
        quantiles = frozen.ppf(np.linspace(0.01, 0.99, 150)).clip(low, high)
        x = np.union1d(np.linspace(low, high, 300), quantiles)
        ends = band(fit.distribution(), fit.posterior("intervals"), x, 0.95)
        ax.fill_between(x, *ends, color=BLUE, alpha=0.25, lw=0)
        ax.plot(x, frozen.pdf(x), color=BLUE)
        typical = np.quantile(frozen.pdf(frozen.ppf(np.linspace(0.1, 0.9, 50))), 0.95)
        top = min(ax.get_ylim()[1], 2.5 * typical)
        ax.set(xlabel=text(variable.name), ylabel="Density", xlim=(low, high), ylim=(0, top))
        return ax

    def _contours(self, ax: Any) -> Any:
        """They hold 50%, 80% and 95% of the mass."""
        fit, frozen, names = self._fit, FrozenDensity(self._fit), self._fit.places.names
        if len(names) > 2:
            raise ValueError(
                f"plot.density draws one or two variables, not {len(names)}. Plot rvs(...)."
            )
        draws, points = frozen.rvs(_DRAWS, 0), fit.training.data.coarse.points
        ends = np.quantile(draws, [_VISIBLE, 1 - _VISIBLE], axis=0)
        lines = np.linspace(1.1 * ends[0] - 0.1 * ends[1], 1.1 * ends[1] - 0.1 * ends[0], 150).T
        ax.plot(*fit.places.arranged(points, points.shape[1:]).T, ".", color=GREY, ms=2, alpha=0.5)
        levels = np.quantile(frozen.pdf(draws), [0.05, 0.2, 0.5])
        heights = frozen.pdf(np.stack(np.meshgrid(*lines), axis=-1))
        contours = ax.contour(*lines, heights, levels * (1 + 1e-9 * np.arange(3)), colors=BLUE)
        labels = dict(zip(contours.levels, ["95%", "80%", "50%"], strict=True))
        ax.clabel(contours, fmt=labels, fontsize=8)
        ax.set(xlabel=text(names[0]), xlim=lines[0, [0, -1]])
        ax.set(ylabel=text(names[1]), ylim=lines[1, [0, -1]])
        return ax

    def qq(self, ax: Any = None) -> Any:
        """The sample's normal scores under the average. Those of intervals are randomised."""
        scores = special.ndtri(self._chances().clip(1e-15, 1 - 1e-15))
        return normal_qq(scores, ax, "Normal score of the sample")

    def calibration(self, ax: Any = None) -> Any:
        """A histogram of the average's cdf at the sample, which is flat for a good fit."""
        chances, ax = self._chances(), axes(ax)
        count = int(np.clip(len(chances) // 15, 4, 20))
        ax.hist(chances, count, range=(0, 1), density=True, color=BLUE, alpha=0.6)
        reach = 2 * np.sqrt((count - 1) / len(chances))
        ax.axhspan(1 - reach, 1 + reach, color=GREY, alpha=0.15, lw=0)
        ax.set(xlabel="Fitted cdf at the sample", ylabel="Density, with a 95% band")
        return ax

    def _chances(self) -> Any:
        points, weights, lows, highs, counts, _ = self._fit.training.data.fine
        log_odds = self._fit.distribution().univariate.log_odds
        shares, rng = np.cumsum(np.append(weights, counts)), np.random.default_rng(0)
        count = int(min(round(shares[-1]), 10**4))
        rows = np.searchsorted(shares, (np.arange(count) + 0.5) * shares[-1] / count)
        odds = [log_odds(np.append(points, ends))[rows] for ends in (lows, highs)]
        below, above = special.expit(odds)
        return below + rng.random(count) * (above - below)
