"""Repeats a seeded trial in parallel, and labels what the trials measured."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from mdlprior.distortions.loss import Loss
from mdlprior.messages import MDLWarning, check_integer, muted, warn
from mdlprior.results.fit import Fit
from mdlprior.risk.bounds import Bound, resolvability
from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.workers import Workers

ESTIMATORS = ("average", "map", "quantized")
_MOST_REPLICATIONS = 10**6  # Hours of work at the least, so more is taken for a mistake.
Trial = Callable[[np.random.Generator], Floats]


class Simulation[State: Fit[Any, Any]](ABC):
    """New samples from a truth, and the whole selection on each."""

    @abstractmethod
    def __call__(self, rng: np.random.Generator) -> Floats:
        """One refit's distances, over (measure, estimator)."""

    @abstractmethod
    def distances(self, fit: State, uses: Sequence[str]) -> Floats:
        """From the truth to some estimators of a fit, over (measure, estimator)."""

    @abstractmethod
    def ideal(self) -> tuple[float, float]:
        """The regret and the code length of the grid point that a sample without noise selects."""

    def resolvability(self, loss: Loss, lam: float, n: float) -> float:
        with muted():
            return resolvability(loss, lam, n, *self.ideal())


def check_replications(count: int) -> None:
    check_integer("replications", count, 1, _MOST_REPLICATIONS)


def replicate(
    trials: Sequence[Trial], seeds: Sequence[Sequence[int]], count: int, workers: Workers
) -> list[Floats]:
    """For each trial and its seed, `count` arrays along a last axis.

    The trials take turns in one run, so its pace is even and its processes start only once.
    """
    check_replications(count)
    attempt = partial(_attempt, trials, seeds)
    results = workers.in_processes(attempt, count * len(trials), "Replicating")
    return [_stacked(results[turn :: len(trials)]) for turn in range(len(trials))]


def _stacked(results: list[Floats | ValueError]) -> Floats:
    """A sample that cannot be fitted gives NaN."""
    count = len(results)
    done = [each for each in results if not isinstance(each, ValueError)]
    if fault := next((each for each in results if isinstance(each, ValueError)), None):
        if 2 * len(done) < count:
            raise ValueError(f"Most of the simulated samples cannot be fitted. {fault}") from fault
        share = f"{count - len(done):,} of {count:,} simulated samples"
        warn(f"Left out {share}, which cannot be fitted. {fault}", MDLWarning)
    return np.stack(
        [done[0] * np.nan if isinstance(each, ValueError) else each for each in results], axis=-1
    )


def _attempt(
    trials: Sequence[Trial], seeds: Sequence[Sequence[int]], task: int
) -> Floats | ValueError:
    replication, turn = divmod(task, len(trials))
    seed = np.random.SeedSequence(seeds[turn], spawn_key=(replication,))
    try:
        with muted():
            return trials[turn](np.random.default_rng(seed))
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
    sds = trials.where(np.isfinite(trials)).std("replication")
    errors = (sds / np.sqrt(count.where(count > 1) - 1)).rename(
        {key: f"{key}_error" for key in sds}
    )
    risk = trials.mean("replication").merge(errors)
    risk["resolvability"] = index
    risk.attrs["replications"] = int(count.to_dataarray().min())
    risk.attrs["assumption"] = (
        "The samples come from the fit, so the list must hold something near the truth."
    )
    if bound.reason:
        return risk.assign_attrs(no_bound=bound.reason)
    return risk.assign({"bound": bound.value} | ({"l1_bound": bound.l1} if "l1" in risk else {}))
