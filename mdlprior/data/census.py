"""Which rows can be used, and whether those are enough."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from mdlprior.data.variables import Variables
from mdlprior.messages import DroppedRowsWarning, counted, quoted, warn
from mdlprior.runtime.arrays import Flags, Floats

FEWEST_ROWS = 4  # With fewer, the noise variance has no posterior mean.
SHARES_ROUNDING = 1e-3
"""Weights whose sum is this near 1 are shares, perhaps rounded, and not frequencies."""


class Census(NamedTuple):
    """The counts for a table, or for a part of one."""

    n_present: int
    """The rows whose weight is not 0."""
    n_used: int
    n: float
    """The used rows, each as often as its weight says."""
    gaps: Counter[str]
    given_weight: float | None
    """The sum of `sample_weight`."""

    @classmethod
    def take(cls, parts: list[Variables], extras: Variables) -> tuple[Census, Flags, Floats | None]:
        """Also the rows that have weight and no missing value, and their weights."""
        given = dict(zip(extras.names, extras.values, strict=True))
        parts, weights = [*parts, extras], _frequencies(given)
        present = np.ones(extras.n_rows, dtype=bool) if weights is None else weights != 0
        used, gaps = present.copy(), Counter[str]()
        for part in parts:
            used &= part.complete_rows(present)
        n_present, n_used = int(np.count_nonzero(present)), int(np.count_nonzero(used))
        for part in parts if n_used < n_present else ():
            gaps |= Counter(part.take(present).gaps())
        weights = None if weights is None else weights[used]
        n = float(n_used if weights is None else weights.sum())
        total = float(np.nansum(given["sample_weight"])) if "sample_weight" in given else None
        return cls(n_present, n_used, n, gaps, total), used, weights

    def plus(self, other: Census) -> Census:
        pairs = zip(self, other, strict=True)
        return Census(*(None if own is None else own + more for own, more in pairs))  # type: ignore

    @property
    def n_dropped(self) -> int:
        return self.n_present - self.n_used

    def check(self) -> None:
        """Refuse too few rows, and warn of those dropped."""
        if abs((self.given_weight or 0) - 1) < SHARES_ROUNDING:
            raise ValueError(
                "sample_weight sums to 1, but weights are frequencies: weight 3 is the row three "
                "times. Scale them to sum to the number of observations."
            )
        if empty := [name for name, count in self.gaps.items() if count == self.n_present]:
            raise ValueError(f"Every value of {quoted(empty)} is missing. Leave it out.")
        cause = (
            f"Dropped {self.n_dropped:,} of {counted(self.n_present, 'row')} for missing values in "
            f"{quoted(name for name, _ in self.gaps.most_common())}."
        ) * bool(self.n_dropped)
        if self.n < FEWEST_ROWS:
            counting = ", counting each by its sample_weight, where a zero weight is no row"
            counting *= self.given_weight is not None
            raise ValueError(
                f"Too few rows: there are {self.n:g}{counting}, and at least {FEWEST_ROWS} are "
                f"needed. {cause}"
            )
        if cause:
            warn(cause, DroppedRowsWarning)


def _frequencies(extras: dict[str, Floats]) -> Floats | None:
    """How many observations each row stands for: its weight times its trials."""
    given = {name: values for name, values in extras.items() if name != "offset"}
    for name, values in given.items():
        if len(negative := np.flatnonzero(values < 0)):
            raise ValueError(f"{name} is negative at row position {quoted(negative, 3)}.")
    trials = given.get("trials", np.zeros(0))
    if len(broken := np.flatnonzero(trials > np.floor(trials))):
        raise ValueError(f"trials is not a whole number at row position {quoted(broken, 3)}.")
    with np.errstate(invalid="ignore"):
        return np.prod(list(given.values()), axis=0) if given else None
