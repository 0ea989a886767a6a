"""What the result of `select_density` keeps of the sample."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from mdlprior.density.data import several, single
from mdlprior.density.data.sample import Sample
from mdlprior.density.data.single import Summary

_KEPT_CELLS = 2**19


class DensityTraining(NamedTuple):
    summary: Summary
    names: list[str]
    """In the user's order."""
    n_obs: int
    n_dropped: int
    found_steps: list[str]
    times: frozenset[str]
    origins: dict[str, float]
    """A value of each variable, which places its lattice."""
    sample: Sample | None
    """The rows as they came, unless they are many."""
    durations: frozenset[str] | None = None

    @classmethod
    def of(cls, sample: Sample, seed: int) -> DensityTraining:
        columns, count = sample.columns, len(sample.columns[0].values)
        firsts = np.nan_to_num([each.values[0] for each in columns], posinf=0, neginf=0)
        names = [each.name for each in columns]
        return cls(
            summarise(sample, seed),
            names,
            count,
            sample.n_dropped,
            [each.name for each in columns if each.resolution is None],
            sample.times,
            dict(zip(names, firsts.tolist(), strict=True)),
            deepcopy(sample) if count * len(columns) <= _KEPT_CELLS else None,
            sample.durations,
        )


def summarise(sample: Sample, seed: int) -> Summary:
    if len(sample.columns) > 1:
        return several.summarise(sample, seed)
    return single.summarise(sample.columns[0], sample.upper, sample.weights)
