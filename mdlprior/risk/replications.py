"""Repeats a seeded trial in parallel, and labels what the trials measured."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import xarray as xr

from mdlprior.messages import MDLWarning, check_integer, muted, warn
from mdlprior.risk.bounds import Bound
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import Workers

ESTIMATORS = ("average", "map", "quantized")
_MOST_REPLICATIONS = 10**6
Trial = Callable[[np.random.Generator], Floats]


def replicate(trial: Trial, count: int, seed: Sequence[int], workers: Workers) -> Floats:
    """Each trial's array, along a last axis. A sample that cannot be fitted gives NaN."""
    check_integer("replications", count, 1, _MOST_REPLICATIONS)
    seeds = np.random.SeedSequence(seed).spawn(count)
    results = list(workers.forked(partial(_attempt, trial), seeds, "Replicating"))
    done = [each for each in results if not isinstance(each, ValueError)]
    if fault := next((each for each in results if isinstance(each, ValueError)), None):
        if 2 * len(done) < count:
            raise ValueError(f"Most of the simulated samples cannot be fitted. {fault}") from fault
        share = f"{count - len(done):,} of {count:,} simulated samples"
        warn(f"Left out {share}, which cannot be fitted. {fault}", MDLWarning)
    return np.stack(
        [done[0] * np.nan if isinstance(each, ValueError) else each for each in results], axis=-1
    )


def _attempt(trial: Trial, seed: np.random.SeedSequence) -> Floats | ValueError:
    try:
        with muted():
            return trial(np.random.default_rng(seed))
    except ValueError as fault:
        return fault


def labelled(
    values: Floats, measures: Sequence[str], dims: Sequence[str], **coords: object
) -> xr.Dataset:
    """The measures run along the first axis."""
    variables = {name: (dims, each) for name, each in zip(measures, values, strict=True)}
    return xr.Dataset(variables, {"estimator": list(ESTIMATORS), **coords})


def summarised(trials: xr.Dataset, index: float, bound: Bound) -> xr.Dataset:
    count = trials.count("replication")
    errors = trials.where(np.isfinite(trials)).std("replication") / np.sqrt(
        count.where(count > 1) - 1
    )
    risk = trials.mean("replication").merge(
        errors.rename({name: f"{name}_error" for name in errors})
    )
    risk["resolvability"] = index
    risk.attrs["replications"] = int(count.to_dataarray().min())
    risk.attrs["assumption"] = (
        "The samples come from the fit, so the list must hold something near the truth."
    )
    if bound.reason:
        return risk.assign_attrs(no_bound=bound.reason)
    return risk.assign({"bound": bound.value} | ({"l1_bound": bound.l1} if "l1" in risk else {}))
