"""What the result of `select_density` keeps of the sample."""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from mdlprior.density.data import several, single
from mdlprior.density.data.places import Places
from mdlprior.density.data.sample import Sample
from mdlprior.density.data.single import CondensedSample

_KEPT_CELLS = 2**19  # A copy of so many values takes 4 MB.


@dataclass(frozen=True)
class DensityTraining:
    places: Places
    n: float
    n_obs: int
    n_dropped: int
    condensed: CondensedSample | None = None
    """None, and the rest empty, in a result that was loaded without its rows."""
    sample: Sample | None = None
    """The rows as they came, unless they are many."""
    origins: list[float] = field(default_factory=list)
    """A value of each variable, in the user's order, which places its lattice."""
    found_steps: list[str] = field(default_factory=list)
    """The variables whose resolution was read from their ties."""

    @classmethod
    def of(cls, sample: Sample, seed: int) -> DensityTraining:
        columns, count = sample.columns, len(sample.columns[0].values)
        if len(columns) > 1:
            data = several.condense(sample, seed)
        else:
            data = single.condense(columns[0], sample.upper, sample.weights)
        return cls(
            Places(data.variables, [each.name for each in columns], sample.times, sample.durations),
            data.fine.n,
            count,
            sample.n_dropped,
            data,
            deepcopy(sample) if count * len(columns) <= _KEPT_CELLS else None,
            np.nan_to_num([each.values[0] for each in columns], posinf=0, neginf=0).tolist(),
            [each.name for each in columns if each.resolution is None],
        )

    @property
    def data(self) -> CondensedSample:
        if self.condensed is None:
            raise ValueError(
                "That needs the training rows, which this result does not hold. Save it with "
                "save(path, rows=True), or supply them with mp.load(path, data=x)."
            )
        return self.condensed
