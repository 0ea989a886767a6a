"""The candidate terms: their names, their columns, and how they relate."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mdlprior.data.variables import Variables
from mdlprior.messages import suggestion
from mdlprior.runtime.arrays import Flags, Ragged


@dataclass(frozen=True)
class Terms:
    """Each ragged field has one list for each term. A term comes after its parents."""

    names: list[str]
    column_names: list[str]
    input_names: list[str]
    columns: Ragged
    """The columns that the term adds to its parents'."""
    borrowed: Ragged
    """Other columns that it spans too: `x:f` alone fits a slope in the baseline level of f."""
    parents: Ragged
    """Every lower-order term within it."""
    inputs: Ragged
    left_out: tuple[str, ...] = ()

    @classmethod
    def one_per_variable(cls, variables: Variables) -> Terms:
        count = len(variables.names)
        nothing = Ragged.runs(np.zeros(count, dtype=int))
        return cls(
            variables.names,
            variables.column_names,
            variables.names,
            columns=Ragged.runs(variables.widths),
            borrowed=nothing,
            parents=nothing,
            inputs=Ragged.runs(np.ones(count, dtype=int)),
        )

    @classmethod
    def one_per_function(cls, values: Variables) -> Terms:
        """Which inputs a user's function reads is not known."""
        terms = cls.one_per_variable(values)
        return replace(terms, input_names=[], inputs=terms.parents)

    def keeping(self, columns: Flags) -> Terms:
        """The terms that still have a column among these."""
        own = self.columns.among(columns)
        stays = own.lengths > 0
        if stays.all() and columns.all():
            return self
        kept = np.flatnonzero(stays)
        inputs = self.inputs.take(kept)
        used = np.bincount(inputs.items, minlength=len(self.input_names)) > 0
        return Terms(
            _where(self.names, stays),
            _where(self.column_names, columns),
            _where(self.input_names, used),
            columns=own.take(kept),
            borrowed=self.borrowed.among(columns).take(kept),
            parents=self.parents.among(stays).take(kept),
            inputs=inputs.among(used),
            left_out=tuple(_where(self.names, ~stays)),
        )

    def find(self, names: Iterable[object], argument: str) -> list[int]:
        """The positions of the named terms. `b:a` finds `a:b`; left-out terms are passed over."""
        wanted = [str(name) for name in names]
        if not wanted:
            return []
        exact = {name: i for i, name in enumerate([*self.names, *self.left_out])}
        if not exact.keys() >= set(wanted):
            loose = {_spelling(name): i for name, i in exact.items()}
            exact |= {name: loose[_spelling(name)] for name in wanted if _spelling(name) in loose}
        for name in wanted:
            if name not in exact:
                raise ValueError(
                    f"{argument} names {name!r}, which is not a term. "
                    + suggestion(name, self.names)
                )
        return [exact[name] for name in wanted if exact[name] < len(self.names)]


def _spelling(name: str) -> frozenset[str]:
    return frozenset(re.sub(r"[ `]", "", name).replace('"', "'").split(":"))


def _where(names: list[str], flags: Flags) -> list[str]:
    return [names[i] for i in np.flatnonzero(flags)]
