"""A list's fitted numbers. They predict, give intervals and draw, with no search and no rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Protocol, Self, cast

import numpy as np

from mdlprior.data.encoder import Encoder, NewRows
from mdlprior.data.variables import Variables
from mdlprior.fitting.problem import Scales
from mdlprior.results.estimates import GridPoint, Model
from mdlprior.runtime.arrays import Flags, Floats, Ints, slices
from mdlprior.runtime.workers import Workers
from mdlprior.storage.group import Group

Reader = Callable[[Encoder], NewRows]
"""Some rows, as any list's encoder reads them."""


def reader_of(X: object, offset: object) -> Reader:
    """For the user's new rows."""
    return lambda encoder: encoder.read(X, offset)


class Basis(Protocol):
    """A last step from a table's columns to a list's own."""

    def __call__(self, variables: Variables) -> Variables: ...
    def saved(self) -> Group: ...


@dataclass(frozen=True, eq=False)
class Features:
    """How one list reads rows, and the names and units of its numbers."""

    encoder: Encoder
    term_names: list[str]
    column_names: list[str]
    kept: Flags
    """Which columns of the design the list uses."""
    scales: Scales
    band: tuple[float, float] = (-np.inf, np.inf)
    """What f, less any offset, is held within."""
    basis: Basis | None = None

    def read(self, reader: Reader) -> NewRows:
        rows = reader(self.encoder)
        if self.basis and rows.columns.n_rows:
            return replace(rows, columns=self.basis(rows.columns))
        return rows

    def centred(self, rows: NewRows, block: slice) -> Floats:
        """Over (column, row)."""
        return self.scales.centred(rows.columns, self.kept, block)

    def in_users_units(self, f: Floats) -> Floats:
        """From standard units. The offset is still to be added."""
        return np.clip(self.scales.centre + self.scales.unit * f, *self.band)

    def saved(self) -> Group:
        means, norms, centre, unit = self.scales
        return Group.of(
            term_name=("own_term", np.array(self.term_names, dtype=object)),
            column_name=("column", np.array(self.column_names, dtype=object)),
            kept=("design_column", self.kept),
            mean=("column", means),
            norm=("column", norms),
            centre=centre,
            unit=unit,
            least=self.band[0],
            most=self.band[1],
            basis=self.basis and self.basis.saved(),
        )

    @classmethod
    def loaded(cls, group: Group, encoder: Encoder, basis: Basis | None) -> Features:
        kept = group.flags("kept", "design_column")
        means, norms = (
            group.floats(name, "column", column=kept.sum()) for name in ("mean", "norm")
        )
        scales = Scales(means, norms, group.number("centre"), group.number("unit"))
        names = group.texts("term_name", "own_term"), group.texts("column_name", "column")
        return cls(
            encoder, *names, kept, scales, (group.number("least"), group.number("most")), basis
        )


@dataclass(frozen=True)
class Numbers(ABC):
    features: Features
    share: float
    """The list's, in an average over the lists."""
    weights: Floats
    """They sum to 1."""

    kind: ClassVar[str]
    """Its name in a file."""

    def saved(self) -> Group:
        return Group.of(kind=self.kind, share=self.share, weight=("member", self.weights))

    @classmethod
    @abstractmethod
    def loaded(cls, group: Group, features: Features) -> Self: ...

    @staticmethod
    def shared_fields(group: Group, features: Features) -> tuple[Features, float, Floats]:
        share, weights = group.number("share"), group.defined("weight", "member")
        if not (
            0 < share < np.inf and weights.min() >= 0 and np.isclose(weights.sum(), 1, 1e-9, 0)
        ):
            raise ValueError("The weights of a list's models are not shares.")
        return features, share, weights


class Predictor(Numbers):
    """Weighted functions."""

    @property
    @abstractmethod
    def block_rows(self) -> int:
        """How many rows to evaluate at a time."""

    @abstractmethod
    def values(self, rows: NewRows, block: slice) -> Floats:
        """f over (function, row), in the user's units and without the offset."""

    def predict(self, reader: Reader, mean: Callable[[Floats], Floats], workers: Workers) -> Floats:
        rows = self.features.read(reader)

        def predictions(block: slice) -> Floats:
            f = self.values(rows, block)
            f += rows.offset[block]
            return self.weights @ mean(f)

        blocks = slices(rows.columns.n_rows, self.block_rows)
        parts = workers.gather(predictions, blocks, "Predicting")
        return self.share * rows.place(np.concatenate([np.empty(0), *parts]))


class Estimator(NamedTuple):
    """One of the choices of `use` in `predict`."""

    predictors: list[Predictor]
    sigma: float | None
    model: Model | None = None
    """The function as users see it, if it is the MAP or the grid point."""

    @property
    def point(self) -> GridPoint:
        return cast(GridPoint, self.model)

    def predict(self, reader: Reader, mean: Callable[[Floats], Floats], workers: Workers) -> Floats:
        first, *others = (each.predict(reader, mean, workers) for each in self.predictors)
        return sum(others, first)


class Spread(NamedTuple):
    """A Student t for f, over (model, row)."""

    means: Floats
    variances: Floats
    squared_scales: Floats


class DrawBatch(NamedTuple):
    """Some draws from one list, in its standard units."""

    models: Ints
    columns: Ints
    slopes: Floats
    intercepts: Floats
    sigmas: Floats | None
    values: Callable[[NewRows, slice], Floats]
    """f over (draw, row)."""


class Posterior(Numbers):
    """Weighted models that stand for the whole list, with the uncertainty of their parameters."""

    @property
    @abstractmethod
    def dofs(self) -> Floats:
        """Of each model's t."""

    @property
    @abstractmethod
    def cells(self) -> int:
        """About how many numbers `spread` holds for each row."""

    @abstractmethod
    def spread(self, rows: NewRows, block: slice, centre: float, unit: float) -> Spread:
        """Without the offset, and in the given units."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> list[DrawBatch]:
        """In any order."""
