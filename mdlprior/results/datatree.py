"""Draws as the groups that ArviZ reads."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from mdlprior.messages import MDLWarning, check_integer, warn
from mdlprior.runtime.arrays import Floats, Ints, slices

MOST_POINTWISE = 2.5e7  # Each of the two groups by row then takes 200 MB.
BLOCK_CELLS = 2**18  # Temporary arrays of 2 MB are small, yet dwarf the cost of a Python loop.
_MOST_DRAWS = 10**6  # More would cut the Monte Carlo error below any that a table shows.
_MOST_COPIES = int(MOST_POINTWISE)  # Even 100 draws of so many rows take 20 GB.
Values = dict[str, tuple[tuple[str, ...], Floats]]
"""By name: the dimensions after the draws', and the values, whose first axis is the draws."""


class TreeRows(NamedTuple):
    """The tree's dimension `row`, which may repeat the training rows."""

    sources: Ints
    """The training row that each one is."""
    weights: Floats | None
    """What each one counts for, if the fit had `sample_weight`."""
    coords: dict[str, tuple[str, Floats]]

    @classmethod
    def of(cls, copies: Ints, weights: Floats | None, index: pd.Index | None) -> TreeRows:
        """The copies of a training row share its weight. With no index, positions are labels."""
        sources = np.repeat(np.arange(len(copies)), copies)
        labels = {"row": np.arange(len(copies))} if index is None else _labels(index)
        coords = {name: ("row", values[sources]) for name, values in labels.items()}
        return cls(sources, None if weights is None else (weights / copies)[sources], coords)


def _labels(index: pd.Index) -> dict[str, Floats]:
    """netCDF cannot hold a MultiIndex, so that becomes text, with a coordinate for each level."""
    if index.nlevels == 1:
        return {"row": _storable(index)}
    labels = {"row": np.array([", ".join(map(str, each)) for each in index], dtype=object)}
    for i, name in enumerate(index.names):
        level = variable_name(f"row_{i if name is None else name}")
        labels[level] = _storable(index.get_level_values(i))
    return labels


def _storable(index: pd.Index) -> Floats:
    """Numbers and dates as they are, with any time zone as UTC, and all else as text."""
    if isinstance(index, pd.DatetimeIndex) and index.tz:
        index = index.tz_convert(None)
    values = np.asarray(index.infer_objects())
    return np.array([*map(str, values)], dtype=object) if values.dtype == object else values


class Groups:
    def __init__(self, draws: int, chains: int) -> None:
        check_integer("draws", draws, 1)
        check_integer("chains", chains, 1)
        check_integer("draws × chains", draws * chains, 1, _MOST_DRAWS)
        self.chains, self.count = chains, draws * chains
        self.datasets: dict[str, xr.Dataset] = {}

    def rows(
        self,
        n_rows: int,
        weights: Floats | None,
        index: pd.Index | None,
        pointwise: bool | str,
        n_variables: int = 1,
    ) -> tuple[TreeRows, bool]:
        """The rows, and whether to give a value at each draw and row.

        ArviZ takes each row for one observation, so a row is then repeated as its weight says.
        """
        once = np.ones(n_rows, dtype=int)
        copies = once if weights is None else np.maximum(np.rint(weights), 1)
        total = int(copies.sum())
        if not self._has_room(total * n_variables, pointwise):
            return TreeRows.of(once, weights, index), False
        if total > max(n_rows, _MOST_COPIES):
            raise ValueError(
                f"The weights stand for {total:,} rows, and the groups by row can hold "
                f"{_MOST_COPIES:,}. Pass pointwise=False."
            )
        return TreeRows.of(copies.astype(int), weights, index), True

    def _has_room(self, values_per_draw: int, pointwise: bool | str) -> bool:
        if pointwise == "auto" and self.count * values_per_draw > MOST_POINTWISE:
            warn(
                f"The groups log_likelihood and posterior_predictive would each take up to "
                f"{8e-9 * self.count * values_per_draw:.2g} GB, so they are left out. Ask for "
                "fewer draws, or pass pointwise=True, or pointwise=False.",
                MDLWarning,
            )
            return False
        return bool(pointwise)

    def add_data(self, observed: xr.Dataset, rows: TreeRows, trials: Floats | None = None) -> None:
        """The data and the trials are over the training rows."""
        self.datasets["observed_data"] = observed.isel(row=rows.sources).assign_coords(rows.coords)
        constants = {} if rows.weights is None else {"sample_weight": ("row", rows.weights)}
        if trials is not None:
            constants["trials"] = "row", trials[rows.sources].astype(int)
        if constants:
            self.datasets["constant_data"] = xr.Dataset(constants, rows.coords)

    def add(self, group: str, values: Values, **coords: Any) -> None:
        count = len(next(iter(values.values()))[1])
        chains = self.chains if count % self.chains == 0 else 1
        variables = {
            name: (("chain", "draw", *dims), each.reshape(chains, count // chains, *each.shape[1:]))
            for name, (dims, each) in values.items()
            if each.size
        }
        coords = {name: each for name, each in coords.items() if len(each)}
        self.datasets[group] = xr.Dataset(
            variables, {"chain": range(chains), "draw": range(count // chains), **coords}
        )

    def add_likelihood(
        self, name: str, logs: Floats, rows: TreeRows, rng: np.random.Generator
    ) -> None:
        """`logs` is over (draw, row), and is weighted in place.

        ArviZ's `loo` fails on a row that is the same in every draw, so such a row is jostled.
        """
        if rows.weights is not None:
            logs *= rows.weights
        still = np.flatnonzero(np.ptp(logs, axis=0) < 1e-9)
        for block in slices(len(still), BLOCK_CELLS // len(logs)):
            logs[:, still[block]] += 1e-8 * rng.standard_normal((len(logs), len(still[block])))
        self.add("log_likelihood", {name: (("row",), logs)}, **rows.coords)

    def add_risk(self, trials: xr.Dataset) -> None:
        trials = trials.dropna("replication")
        values = {
            str(name): (("estimator",), each.values.T)
            for name, each in trials.items()
            if name != "kl"
        }
        self.add("risk", values, estimator=trials["estimator"].values)  # type: ignore[arg-type]

    def tree(self, models: xr.Dataset) -> xr.DataTree:
        text = {name: each.astype(str) for name, each in models.items() if each.dtype == object}
        models = models.assign(text).assign(includes=models["includes"].astype(np.int8))
        return xr.DataTree.from_dict({**self.datasets, "models": models})


def warn_of_no_rows() -> None:
    message = "The training rows are not at hand, so the groups by row are left out."
    warn(f"{message} For a loaded result, use mp.load(path, data=...).", MDLWarning)


def variable_name(name: str) -> str:
    """One that a tree can hold, and that is not a dimension's."""
    name = name.replace("/", "∕")
    return f"{name}_" if name in ("chain", "draw", "row", "variable", "model", "sample") else name
