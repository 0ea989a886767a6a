"""Reads the places at which a fitted density is asked for."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlprior.data.frames import as_frame, has_names, pick_columns
from mdlprior.data.variables import Variables
from mdlprior.density.data.single import Variable
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Floats
from mdlprior.storage.group import Group


class Places(NamedTuple):
    variables: list[Variable]
    """In the order that the bases take them."""
    names: list[str]
    """In the user's order."""
    times: frozenset[str]
    durations: frozenset[str] | None

    @property
    def used(self) -> list[str]:
        return [each.name for each in self.variables]

    @property
    def as_given(self) -> list[Variable]:
        return sorted(self.variables, key=lambda each: self.names.index(each.name))

    @property
    def is_joint(self) -> bool:
        return len(self.names) > 1

    def saved(self) -> Group:
        names, durations = self.names, self.durations
        return Group.of(
            variables=[each.saved() for each in self.variables],
            given_name=("variable", np.array(names, dtype=object)),
            is_time=("variable", [name in self.times for name in names]),
            is_duration=None if durations is None else ("variable", np.isin(names, [*durations])),
        )

    @classmethod
    def loaded(cls, group: Group) -> Places:
        variables = [Variable.loaded(each) for each in group.numbered("variables")]
        names = group.texts("given_name", "variable")
        used = [each.name for each in variables]
        if not (sorted(names) == sorted(used) and 0 < len(used) == len(set(used))):
            raise ValueError("The names are not those of the variables.")

        def flagged(flag: str) -> frozenset[str]:
            return frozenset(compress(names, group.flags(flag, "variable", variable=len(names))))

        durations = flagged("is_duration") if "is_duration" in group else None
        return cls(variables, names, flagged("is_time"), durations)

    def read(self, x: Any) -> tuple[Floats, tuple[int, ...]]:
        """A vector, or an array over (variable, row); and the shape that the answer must have."""
        size = len(self.names)
        if size > 1 and isinstance(x, pd.Series) and set(self.names) <= set(map(str, x.index)):
            return self.read(x.to_frame().T)[0], ()
        if has_names(x) and (np.ndim(x) != 1 or isinstance(x, list)):
            frame = as_frame(x, "x")
            if size == 1 and frame.shape[1] == 1:
                frame = frame.set_axis(self.used, axis=1)
            values = self._numbers(pick_columns(frame, self.used, "x"))
            return values if size > 1 else values[0], (len(frame),)
        array = np.asarray(x.array if isinstance(x, pd.Series) else x)
        if size > 1 and array.shape[-1:] != (size,):
            raise ValueError(
                f"x has shape {array.shape}, but its last axis must hold the {size} variables: "
                f"{quoted(self.names)}."
            )
        table = array.reshape(-1, size)
        if array.dtype.kind in "fiu" and not self.times:
            values = np.asarray(table.T, dtype=float)
            values = values[[*map(self.names.index, self.used)]] if size > 1 else values
        else:
            values = self._numbers(pd.DataFrame(table, columns=self.names)[self.used])
        return (values, array.shape[:-1]) if size > 1 else (values[0], array.shape)

    def _numbers(self, frame: pd.DataFrame) -> Floats:
        """Dates are days since 1970 and durations are days, and each may be given as its days."""
        times = frozenset(name for name in self.times if frame[name].dtype.kind not in "fiu")
        values = Variables.read_new(frame, {}, times, self.durations).values
        return np.reshape(values, (len(self.used), len(frame)))

    def arranged(self, values: Floats, shape: tuple[int, ...]) -> Any:
        """The other way: from the variables as they are used, to the user's array."""
        if len(self.names) == 1:
            return values.reshape(shape)[()]
        return values[[*map(self.used.index, self.names)]].T.reshape(*shape, len(self.names))
