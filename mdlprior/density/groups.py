"""Fills the groups of a density's `to_datatree`."""

import numpy as np
import xarray as xr

from mdlprior.density.data.sample import Sample
from mdlprior.density.fit import DensityFit
from mdlprior.density.frozen import FrozenDensity
from mdlprior.density.posterior import draws
from mdlprior.results.datatree import (
    BLOCK_CELLS,
    Groups,
    TreeRows,
    Values,
    variable_name,
    warn_of_no_rows,
)
from mdlprior.risk.distances import of_masses
from mdlprior.runtime.arrays import Floats, slices

_CHANCES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])  # The median, and central 50% and 90% intervals.


def fill(fit: DensityFit, groups: Groups, pointwise: bool | str, rng: np.random.Generator) -> None:
    """Each draw is large, so it is reduced to its entries in the groups before the next is made."""
    average, sample, names = fit.distribution(), fit.training.sample, fit.places.names
    nodes, count, by_row = average.nodes(rng), groups.count, None
    size, is_joint = nodes.shape[-1], fit.places.is_joint
    places, bases = fit.places.arranged(nodes, (size,)), fit.bases["base"].values
    if sample is not None:
        rows, is_pointwise = groups.rows(
            fit.n_obs, sample.weights, sample.labels, pointwise, len(names)
        )
        groups.add_data(_observed(sample).to_dataset(), rows)
        if is_pointwise:  # With a stream of its own, so that the rows do not change the draws.
            by_row = _DensityByRow(fit, sample, rows, places, count, rng.spawn(1)[0])
    elif pointwise:
        warn_of_no_rows()

    summaries = np.empty((count, len(names) if is_joint else len(_CHANCES)))
    n_params, included = np.empty(count, int), np.empty((count, len(bases)), np.int8)
    spread, even = np.empty((2, count)), np.full(size, 1 / size)
    others = by_row.x if by_row else np.empty(0)
    drawn = draws(average, fit.posterior("draws"), nodes, others, count, rng)
    for i, (model, log_ratios, logs) in zip(rng.permutation(count), drawn, strict=True):
        shares = np.exp(log_ratios) / size
        below = np.cumsum(shares)
        summaries[i] = (
            shares @ places if is_joint else np.interp(_CHANCES, below - shares / 2, nodes)
        )
        n_params[i] = model.base.n_params + len(model.coefficients)
        included[i] = bases == model.base.name
        spread[:, i] = of_masses(even, log_ratios, is_whole=False)[:2]
        if by_row:
            by_row.record(i, logs, below)

    values: Values = {"n_params": ((), n_params), "included": (("base",), included)}
    if is_joint:
        values = {"mean": (("variable",), summaries)} | values
        groups.add("posterior", values, variable=names, base=bases)
    else:
        values = {"quantiles": (("chance",), summaries)} | values
        groups.add("posterior", values, chance=_CHANCES, base=bases)
    groups.add("spread", {"hellinger2": ((), spread[0]), "l1": ((), spread[1])})
    if by_row:
        by_row.add_to(groups)


def _observed(sample: Sample) -> xr.DataArray:
    first, *others = sample.columns
    if not others:
        return xr.DataArray(first.values, dims="row", name=variable_name(first.name))
    table = np.column_stack([column.values for column in sample.columns])
    names = [column.name for column in sample.columns]
    return xr.DataArray(table, {"variable": names}, ("row", "variable"), "x")


class _DensityByRow:
    """A density's groups with a value for each draw and row, filled a draw at a time."""

    def __init__(
        self,
        fit: DensityFit,
        sample: Sample,
        rows: TreeRows,
        places: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        """`places` are the nodes, each of which has an equal share of the average."""
        self.frozen, self.rows, self.places, self.rng = FrozenDensity(fit), rows, places, rng
        self.observed = _observed(sample)
        values = self.observed.values
        self.x = fit.distribution().inside(fit.places.read(values)[0])
        self.logs = np.empty((count, len(rows.sources)))
        self.simulated = np.empty((count, len(rows.sources), *values.shape[1:]))
        self.censored, self.ends = np.empty(0, dtype=int), np.empty((2, 0))
        if sample.upper is not None:
            self.censored = np.flatnonzero(sample.upper > values)
            self.ends = self.frozen.cdf(np.array([values, sample.upper])[:, self.censored])

    def record(self, i: int, logs: Floats, below: Floats) -> None:
        """Draw i has these log densities at `x`, and this cumulative mass at the nodes."""
        size, sources = len(below), self.rows.sources
        if len(self.censored):
            low, high = np.interp(self.ends, np.linspace(0, 1, size + 1), np.append(0, below))
            logs[self.censored] = np.log(np.maximum(high - low, 1e-300))
        self.logs[i] = logs[sources]
        picks = np.searchsorted(below[:-1], self.rng.random(len(sources)))
        if self.observed.ndim > 1:
            self.simulated[i] = self.places[picks]
        else:  # These are chances under the average, until `add_to` takes their quantiles.
            self.simulated[i] = (picks + self.rng.random(len(picks))) / size

    def add_to(self, groups: Groups) -> None:
        name, dims = str(self.observed.name), ("row", "variable")[: self.observed.ndim]
        if self.observed.ndim == 1:
            for block in slices(groups.count, BLOCK_CELLS // len(self.rows.sources)):
                self.simulated[block] = self.frozen.ppf(self.simulated[block])
        coords = {str(dim): each.values for dim, each in self.observed.coords.items()}
        groups.add_likelihood(name, self.logs, self.rows, self.rng)
        groups.add(
            "posterior_predictive", {name: (dims, self.simulated)}, **self.rows.coords, **coords
        )
