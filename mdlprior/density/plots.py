"""The plots of a fitted density."""

from typing import Any

import numpy as np
from scipy import special

from mdlprior.plots.canvas import BLUE, GREY, MOST_ROWS, PALE, axes, text
from mdlprior.plots.regression import normal_qq
from mdlprior.plots.tables import Plots

_DRAWS = 5000
_VISIBLE = 0.002


class DensityPlots(Plots):
    def _sizes(self) -> tuple[Any, Any]:
        weights, members = zip(*self._fit._members.standing_for_all(1000), strict=True)
        return [each.base.n_params + len(each.model) for each in members], weights

    def _likeliest(self) -> Any:
        order = super()._likeliest()
        return order[self._fit.terms["inclusion"].values[order] > _VISIBLE][: MOST_ROWS // 2]

    def _rows(self) -> tuple[Any, Any, int]:
        """The bases lead the terms."""
        (held, names, _), models = super()._rows(), self._fit.models
        own = np.array([label.split(" × ")[0] for label in models["label"].values])
        bases = list(
            dict.fromkeys(
                own[models["weight"].values > min(_VISIBLE, models["weight"].values[0] / 2)]
            )
        )
        return np.vstack([np.equal.outer(bases, own), held]), [*bases, *names], 0

    def _comparable(self) -> tuple[Any, str]:
        """Those of the best model."""
        table, best = self._fit.coefficients, self._fit.map
        prefix = best.label.split(" × ")[0] + ": "
        names = [name.removeprefix(prefix) for name in table["coefficient"].values.tolist()]
        is_own = np.isin(names, best.coefficients["coefficient"].values)
        return table.assign_coords(coefficient=names).isel(
            coefficient=is_own
        ), f", {text(best.label)}"

    def density(self, ax: Any = None) -> Any:
        """The average and its 95% band, over a histogram; or contours, for two variables."""
        fit, ax = self._fit, axes(ax)
        if len(fit._training.names) > 1:
            return self._contours(ax)
        (variable,), (values, weights) = (
            fit._training.summary.variables,
            fit._training.summary.fine.as_points(),
        )
        low, high = fit.ppf([0.002, 0.998])
        low, high = (
            max(
                low,
                min(values.min(), high) - 2 * variable.scale,
                variable.centre - 12 * variable.scale,
            ),
            min(high, values.max() + 2 * variable.scale, variable.centre + 12 * variable.scale),
        )
        width = (high - low) / np.clip(3 * weights.sum() ** (1 / 3), 12, 80)
        width = np.ceil(width / variable.step) * variable.step if variable.step else width
        start = values.min() - variable.step / 2
        start = max(start, variable.support[0]) if not variable.step else start
        edges = start + width * np.arange(
            max((low - start) // width, 0), (high - start) // width + 2
        )
        if not fit._training.summary.n_censored:
            ax.stairs(
                np.histogram(values, edges, weights=weights)[0] / (weights.sum() * width),
                edges,
                fill=True,
                color=PALE,
            )
        x = np.union1d(
            np.linspace(low, high, 300), fit.ppf(np.linspace(0.01, 0.99, 150)).clip(low, high)
        )
        band, heights = fit.band(x), fit.pdf(x)
        ax.fill_between(x, band["lower"], band["upper"], color=BLUE, alpha=0.25, lw=0)
        ax.plot(x, heights, color=BLUE)
        top = min(
            ax.get_ylim()[1], 2.5 * np.quantile(fit.pdf(fit.ppf(np.linspace(0.1, 0.9, 50))), 0.95)
        )
        ax.set(xlabel=text(variable.name), ylabel="Density", xlim=(low, high), ylim=(0, top))
        return ax

    def _contours(self, ax: Any) -> Any:
        """They hold 50%, 80% and 95% of the mass."""
        fit, names = self._fit, self._fit._training.names
        if len(names) > 2:
            raise ValueError(
                f"plot.density draws one or two variables, not {len(names)}. Plot rvs(...)."
            )
        draws, points = fit.rvs(_DRAWS, 0), fit._training.summary.coarse.points
        ends = np.quantile(draws, [0.002, 0.998], axis=0)
        lines = np.linspace(1.1 * ends[0] - 0.1 * ends[1], 1.1 * ends[1] - 0.1 * ends[0], 150).T
        ax.plot(*fit._places.arranged(points, points.shape[1:]).T, ".", color=GREY, ms=2, alpha=0.5)
        levels = np.quantile(fit.pdf(draws), [0.05, 0.2, 0.5])
        heights = fit.pdf(np.stack(np.meshgrid(*lines), axis=-1))
        contours = ax.contour(*lines, heights, levels * (1 + 1e-9 * np.arange(3)), colors=BLUE)
        ax.clabel(
            contours, fmt=dict(zip(contours.levels, ["95%", "80%", "50%"], strict=True)), fontsize=8
        )
        ax.set(
            xlabel=text(names[0]),
            ylabel=text(names[1]),
            xlim=lines[0, [0, -1]],
            ylim=lines[1, [0, -1]],
        )
        return ax

    def qq(self, ax: Any = None) -> Any:
        """The sample's normal scores under the average. Those of intervals are randomised."""
        return normal_qq(
            special.ndtri(self._chances().clip(1e-15, 1 - 1e-15)), ax, "Normal score of the sample"
        )

    def calibration(self, ax: Any = None) -> Any:
        """A histogram of the average's cdf at the sample, which is flat for a good fit."""
        chances, ax = self._chances(), axes(ax)
        count = int(np.clip(len(chances) // 15, 4, 20))
        ax.hist(chances, count, range=(0, 1), density=True, color=BLUE, alpha=0.6)
        ax.axhspan(
            *(1 + np.array([-2, 2]) * np.sqrt((count - 1) / len(chances))),
            color=GREY,
            alpha=0.15,
            lw=0,
        )
        ax.set(xlabel="Fitted cdf at the sample", ylabel="Density, with a 95% band")
        return ax

    def _chances(self) -> Any:
        points, weights, lows, highs, counts, _ = self._fit._training.summary.fine
        self._fit._line("average")
        shares, rng = np.cumsum(np.append(weights, counts)), np.random.default_rng(0)
        count = int(min(round(shares[-1]), 10**4))
        rows = np.searchsorted(shares, (np.arange(count) + 0.5) * shares[-1] / count)
        below, above = (self._fit.cdf(np.append(points, ends))[rows] for ends in (lows, highs))
        return below + rng.random(count) * (above - below)
