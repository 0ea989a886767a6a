"""The plots of a regression's predictions."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mdlprior.lists.predictor import reader_of
from mdlprior.messages import suggestion
from mdlprior.plots.canvas import BLUE, GREY, PANELS_ACROSS, SQUARE, axes, panels, text
from mdlprior.plots.qq import normal_qq
from mdlprior.plots.tables import Plots
from mdlprior.regression.fit import RegressionFit

_MOST_PANELS = 9  # Three rows of three fit on a screen.
_PLACES = 80  # A curve through so many points looks smooth.


class RegressionPlots(Plots[RegressionFit]):
    def _comparable(self) -> tuple[Any, str]:
        table = self._fit.coefficients.isel(coefficient=slice(1, None))
        return table * table["sd"].copy(data=self._fit.column_sds), ", per sd of the column"

    def effects(self, inputs: Any = None, ax: Any = None) -> Any:
        """The prediction along each input, with the others at their medians, and its 95% band.

        By default it shows the likeliest inputs, or with `ax` as many as there are axes.
        """
        fit, frame = self._fit, self._fit.observed.frame()
        shares = fit.inputs["inclusion"].to_series().reindex(frame.columns).fillna(0)
        likely = shares.sort_values(ascending=False, kind="stable")
        count = np.size(ax) if ax is not None else np.clip((likely > 0.5).sum(), 1, _MOST_PANELS)
        names = likely.index[:count].tolist() if inputs is None else np.atleast_1d(inputs).tolist()
        for name in set(names) - set(frame.columns):
            raise ValueError(
                f"inputs names {name!r}, which is not an input. {suggestion(name, frame.columns)}"
            )
        if not names:
            raise ValueError("There are no inputs to plot.")
        ax = panels(len(names)) if ax is None else ax
        if np.size(ax) < len(names):
            raise ValueError(f"ax must hold an axes for each of {len(names)} inputs.")
        for i, (name, panel) in enumerate(zip(names, np.ravel(ax), strict=False)):
            self._effect(frame, name, axes(panel))
            panel.set_ylabel(self._response * (i % PANELS_ACROSS == 0))
        return ax

    def _effect(self, frame: pd.DataFrame, name: str, ax: Any) -> None:
        column, offset = frame[name], np.median(self._fit.observed.offset)
        is_level = column.dtype == "category" or column.nunique() == 2
        if is_level:
            places = column.drop_duplicates().sort_values()
        else:
            even = column.min() + (column.max() - column.min()) * np.linspace(0, 1, _PLACES)
            quantiles = column.quantile(np.linspace(0, 1, _PLACES // 2))
            places = pd.concat([quantiles, pd.Series(even)]).sort_values()
        typical = {key: _typical(each) for key, each in frame.items()}
        rows = pd.DataFrame(typical | {name: places.to_numpy()})
        read = reader_of(rows, offset)
        middle, band = self._fit.predict(read, "average"), self._fit.interval(read, 0.95, "mean")
        if column.dtype.kind == "m":  # Matplotlib has no axis for durations.
            column, rows[name] = column / pd.Timedelta(days=1), rows[name] / pd.Timedelta(days=1)
        if is_level:
            ax.vlines(range(len(places)), *band, color=BLUE)
            ax.plot(middle, "o", color=BLUE)
            labels = [text(f"{each:g}" if isinstance(each, float) else each) for each in places]
            ax.set_xticks(range(len(places)), labels, rotation=45 * (len(places) > 4), fontsize=8)
            ax.set_xlim(-0.5, len(places) - 0.5)
        else:
            ax.fill_between(rows[name], *band, color=BLUE, alpha=0.2, lw=0)
            ax.plot(rows[name], middle, color=BLUE)
            rug = column.iloc[:: len(column) // 200 + 1]
            heights, along_axis = np.full(len(rug), 0.02), ax.get_xaxis_transform()
            ax.plot(rug, heights, "|", color=GREY, alpha=0.4, transform=along_axis)
        ax.set_xlabel(text(name), fontsize=9)

    @property
    def _response(self) -> str:
        layout = self._fit.data.layouts[0]
        name = layout.response_name
        return text(f"P({name} = {layout.classes[-1]})" if layout.classes else name)

    def calibration(self, ax: Any = None) -> Any:
        """The mean response against the mean prediction, in ten groups of the training rows."""
        observed, ax = self._fit.observed, axes(ax, size=SQUARE)
        y, weights = observed.table.response, observed.weights
        predicted = self._fit.predict(observed.rows, "average")
        order = np.argsort(predicted, kind="stable")
        ranks = np.cumsum(weights[order]) - weights[order] / 2
        groups = np.empty(len(y), dtype=int)
        groups[order] = ranks / weights.sum() * np.clip(weights.sum() // 8, 2, 10)
        groups = np.unique(groups, return_inverse=True)[1]
        counts = np.bincount(groups, weights)
        x, means = (np.bincount(groups, weights * each) / counts for each in (predicted, y))
        variances = np.bincount(groups, weights * (y - predicted) ** 2) / counts
        ax.axline((x[0], x[0]), slope=1, color=GREY, lw=0.8)
        ax.errorbar(x, means, 2 * np.sqrt(variances / counts), fmt="o", color=BLUE)
        ax.set(xlabel=f"Predicted {self._response}", ylabel="Observed mean ± 2 standard errors")
        return ax

    def qq(self, ax: Any = None) -> Any:
        """Quantile residuals of the best model. Those of counts and classes are randomised."""
        fit, loss, rng = self._fit.best_values(), self._fit.loss, np.random.default_rng(0)
        y = fit.response.values
        if not loss.is_likelihood or (loss.takes_classes and (y % 1).any()):
            residuals = y - loss.mean(fit.f)
            return normal_qq(residuals / (residuals.std() or 1), ax, "Standardised residual")
        cdf = self._fit.cdf()
        below = cdf(y, fit.f)
        if loss.is_discrete:
            below = below - rng.random(len(y)) * (below - cdf(y - 1, fit.f))
        return normal_qq(special.ndtri(below.clip(1e-15, 1 - 1e-15)), ax, "Quantile residual")

    def network(self, ax: Any = None) -> Any:
        """The heaviest network. Blue connections are positive, and wider ones are stronger."""
        diagram = self._fit.diagram
        return diagram.draw(self._response, ax) if diagram else super().network()


def _typical(column: pd.Series) -> object:
    if column.dtype == "category":
        return column.mode()[0]
    return column.quantile(0.5, interpolation="lower")
