"""Draws as the groups that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from mdlprior.messages import MDLWarning, check_integer, warn
from mdlprior.runtime.arrays import Floats

MOST_POINTWISE = 2.5e7
_MOST_DRAWS = 10**6
Values = dict[str, tuple[tuple[str, ...], Floats]]
"""By name: the dimensions after the draws', and the values, whose first axis is the draws."""


class Groups:
    def __init__(self, draws: int, chains: int) -> None:
        check_integer("draws", draws, 1)
        check_integer("chains", chains, 1)
        check_integer("draws × chains", draws * chains, 1, _MOST_DRAWS)
        self.chains, self.count = chains, draws * chains
        self.datasets: dict[str, xr.Dataset] = {}

    def has_room(self, n_rows: int, pointwise: bool | str) -> bool:
        """For a value at each draw and row."""
        if pointwise == "auto" and self.count * n_rows > MOST_POINTWISE:
            warn(
                f"The groups log_likelihood and posterior_predictive would each take "
                f"{8e-9 * self.count * n_rows:.2g} GB, so they are left out. Ask for fewer draws, "
                "or pass pointwise=True, or pointwise=False.",
                MDLWarning,
            )
            return False
        return bool(pointwise)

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

    def add_likelihood(self, name: str, logs: Floats, rng: np.random.Generator) -> None:
        """ArviZ's `loo` fails on a row that is the same in every draw, so such a row is jostled."""
        is_still = np.ptp(logs, axis=0) < 1e-9
        logs[:, is_still] += 1e-8 * rng.standard_normal((len(logs), is_still.sum()))
        self.add("log_likelihood", {name: (("row",), logs)}, row=range(logs.shape[1]))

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


def variable_name(name: str) -> str:
    """One that a tree can hold, and that is not a dimension's."""
    name = name.replace("/", "∕")
    return f"{name}_" if name in ("chain", "draw", "row", "variable", "model", "sample") else name
