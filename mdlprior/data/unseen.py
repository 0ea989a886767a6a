"""Predictions for rows with a level that the training rows lacked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mdlprior.data.columns import Levels, level_positions
from mdlprior.data.empty import empty_columns
from mdlprior.data.variables import Variables
from mdlprior.messages import MDLWarning, counted, quoted, warn
from mdlprior.runtime.arrays import Floats


@dataclass(frozen=True)
class SeenLevels:
    """The combinations of factors' levels in the training rows."""

    levels: dict[str, Levels]
    shares: pd.Series
    """The share of the weight that each has. The index holds the levels' codes."""

    @classmethod
    def of(cls, frame: pd.DataFrame, weights: Floats) -> SeenLevels | None:
        """From complete rows. None if there is no factor."""
        frame = frame.loc[:, [dtype.kind not in "biufmM" for dtype in frame.dtypes]]
        inputs = Variables.read(frame.drop(columns=list(empty_columns(frame))))
        inputs = inputs.take(weights > 0).without_unused_levels()
        if not inputs.levels:
            return None
        codes = [inputs.values[inputs.names.index(name)].astype(int) for name in inputs.levels]
        index = pd.MultiIndex.from_arrays(codes, names=list(inputs.levels))
        shares = pd.Series(weights[weights > 0] / weights.sum(), index)
        return cls(inputs.levels, shares.groupby(list(inputs.levels)).sum())

    def predict(self, frame: pd.DataFrame, predict: Callable[[pd.DataFrame], Floats]) -> Floats:
        """Where a level is new, the mean prediction over the training rows' levels."""
        is_new = pd.DataFrame(
            {name: level_positions(frame[name], each) < 0 for name, each in self.levels.items()}
        )
        if not (count := int(is_new.any(axis=1).sum())):
            return predict(frame)
        warn(
            f"{quoted(is_new.columns[is_new.any()])} has a level that the fit never saw, in "
            f"{counted(count, 'row')}. There the prediction is a mean over the known levels.",
            MDLWarning,
        )
        patterns, groups = np.unique(is_new, axis=0, return_inverse=True)
        parts = [
            self._mean(frame[groups == i], is_new.columns[pattern].tolist(), predict)
            for i, pattern in enumerate(patterns)
        ]
        return np.concatenate(parts)[np.argsort(np.argsort(groups, kind="stable"))]

    def _mean(
        self, rows: pd.DataFrame, names: list[str], predict: Callable[[pd.DataFrame], Floats]
    ) -> Floats:
        if not names:
            return predict(rows)
        shares, rows, mean = self.shares.groupby(names).sum(), rows.copy(), np.zeros(())
        for codes, share in shares.items():
            for name, code in zip(names, np.atleast_1d(codes), strict=True):
                rows[name] = pd.Categorical.from_codes([code] * len(rows), self.levels[name])
            mean = mean + share * predict(rows)
        return mean
