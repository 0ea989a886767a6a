"""The plots that every result has, drawn from its tables."""

from typing import Any

import numpy as np

from mdlprior.plots.canvas import BLUE, GREY, MOST_ROWS, ORANGE, PALE, axes, label_rows
from mdlprior.results.fit import Fit
from mdlprior.runtime.arithmetic import LN2


class Plots[State: Fit[Any, Any]]:
    """Each method takes `ax`, and returns the Matplotlib axes that it drew on."""

    def __init__(self, fit: State) -> None:
        self._fit = fit

    def _comparable(self) -> tuple[Any, str]:
        """The coefficients, on a scale that they can share, and its name."""
        return self._fit.coefficients, ""

    def _likeliest(self) -> Any:
        return np.argsort(-self._fit.terms["inclusion"].values, kind="stable")[:MOST_ROWS]

    def _rows(self) -> tuple[Any, Any, int]:
        """What the models hold, over (row, model); the rows' names; and how many there are."""
        models, terms = self._fit.models, self._likeliest()
        held, names = models["includes"].values.T[terms], models["term"].values[terms]
        return held, names, models.sizes["term"]

    def models(self, ax: Any = None) -> Any:
        """The heaviest models against their terms. Each model is as wide as its weight."""
        from matplotlib.colors import ListedColormap

        models, (held, names, total) = self._fit.models, self._rows()
        edges, ax = np.append(0, np.cumsum(models["weight"].values)), axes(ax, max(len(held), 1))
        held = held if len(held) else np.zeros((1, len(edges) - 1))
        colours = ListedColormap(["#f2f2f2", BLUE])
        ax.pcolormesh(edges, np.arange(len(held) + 1) - 0.5, held * 1, cmap=colours, vmin=0, vmax=1)
        wide = edges[1:][np.diff(edges) > edges[-1] / 150]
        ax.vlines(wide, -0.5, len(held) - 0.5, "white", lw=0.6)
        ax.hlines(np.arange(len(held)) + 0.5, 0, edges[-1], "white", lw=0.8)
        label_rows(ax, names, total)
        ax.set_xlabel(f"Cumulative weight of the {models.sizes['model']:,} heaviest models")
        return ax

    def inclusion(self, ax: Any = None) -> Any:
        """Each term's inclusion probability, with two standard errors if it was sampled."""
        order = self._likeliest()
        terms, ax = self._fit.terms.isel(term=order), axes(ax, max(len(order), 1))
        colours = [BLUE if each else PALE for each in self._fit.models["includes"].values[0, order]]
        errors = np.nan_to_num(terms["inclusion_error"].values)
        bars = 2 * errors if errors.any() else None
        ax.barh(np.arange(len(order)), terms["inclusion"].values, color=colours, xerr=bars)
        ax.axvline(0.5, color=GREY, lw=0.7, ls=":")
        label_rows(ax, terms["term"].values, self._fit.terms.sizes["term"])
        ax.set(xlim=(0, 1), xlabel="Inclusion probability (blue: in the best model)")
        return ax

    def size(self, ax: Any = None) -> Any:
        """The weight of each number of parameters, over the whole list."""
        shares, ax = self._fit.sizes, axes(ax)
        sizes = np.flatnonzero(shares > 1e-4)
        ax.bar(sizes, shares[sizes], color=BLUE)
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        ax.set(xlabel="Parameters", ylabel="Weight", xlim=(sizes[0] - 1.5, sizes[-1] + 1.5))
        return ax

    def bits(self, ax: Any = None) -> Any:
        """For the best listed model of each size: its fit, its complexity, their sum, and BIC."""
        models, ax = self._fit.models, axes(ax)
        models = models.isel(model=(models["bits"] < models["bits"][0] + 200).values)
        sizes, rows = np.unique(models["n_params"].values, return_index=True)
        fit, total, bic = (models[name].values[rows] for name in ("loss_bits", "bits", "bic"))
        for values, label, colour, style in (
            (fit, "Fit", BLUE, "o-"),
            (total - fit, "Complexity", ORANGE, "o-"),
            (total, "Their sum", "black", "o-"),
            (bic / (2 * LN2), "BIC/(2 ln 2)", GREY, "s--"),
        ):
            ax.plot(sizes, values - values.min(), style, color=colour, label=label, ms=4)
        ax.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        ax.set(xlabel="Parameters", ylabel="Bits above each curve's least")
        ax.legend(frameon=False)
        return ax

    def coefficients(self, ax: Any = None) -> Any:
        """Averaged estimates and 95% intervals."""
        table, unit = self._comparable()
        total = table.sizes["coefficient"]
        order = np.argsort(-np.abs(table["estimate"].values), kind="stable")[:MOST_ROWS]
        table, rows = table.isel(coefficient=order), np.arange(len(order))
        ax = axes(ax, max(len(order), 1))
        ax.hlines(rows, table["lower"].values, table["upper"].values, color=BLUE)
        ax.plot(table["estimate"].values, rows, "o", color=BLUE, ms=4)
        ax.axvline(0, color=GREY, lw=0.7)
        label_rows(ax, table["coefficient"].values, total)
        ax.set_xlabel(f"Estimate and 95% interval{unit}")
        return ax

    def _only_for(self, kind: str, name: str) -> Any:
        raise ValueError(f"plot.{name} is for {kind}.")

    def effects(self, inputs: Any = None, ax: Any = None) -> Any:
        return self._only_for("regressions", "effects")

    def network(self, ax: Any = None) -> Any:
        return self._only_for("regressions with models=mp.Network()", "network")

    def density(self, ax: Any = None) -> Any:
        return self._only_for("the results of select_density", "density")
