"""The plot of a risk study."""

from typing import Any

import numpy as np
import xarray as xr

from mdlprior.plots.canvas import BLUE, GREY, ORANGE, axes

_COLOURS = {"mdl": BLUE, "bic": ORANGE, "aic": "#3a9655"}
_NAMES = {
    "hellinger2": "Squared Hellinger distance",
    "l1": "L¹ distance",
    "kl": "KL divergence",
    "regret": "Regret",
}


def plot_study(
    study: xr.Dataset, estimator: str = "average", measure: str | None = None, ax: Any = None
) -> Any:
    """Each criterion's risk against n, with two standard errors, and any bound that applies."""
    measure, ax = measure or str(next(iter(study))), axes(ax)
    trials = study[measure].sel(estimator=estimator)
    errors = 2 * trials.std("replication") / np.sqrt(trials.count("replication"))
    for name in study["criterion"].values[: 1 if estimator == "quantized" else None]:
        means = trials.sel(criterion=name).mean("replication").values
        label = "Grid estimator" if estimator == "quantized" else name.upper()
        bars = errors.sel(criterion=name).values
        ax.errorbar(study["n"], means, bars, fmt="o-", ms=4, color=_COLOURS.get(name), label=label)
    if measure in ("hellinger2", "regret") and estimator == "quantized":
        ax.plot(study["n"], study["resolvability"], ":", color=GREY, label="Resolvability")
        if study["bound"].notnull().any():
            ax.plot(study["n"], study["bound"], "--", color="black", label="Bound")
    ax.set(xscale="log", yscale="log", xlabel="n", ylabel=_NAMES[measure])
    ax.set_xticks(study["n"].values, [f"{n:,}" for n in study["n"].values])
    ax.set_xticks([], minor=True)
    ax.legend(frameon=False, fontsize=8)
    return ax
