"""A loss as kernels see it: a function of K linear predictors and J other parameters."""

from typing import NamedTuple, Protocol

from mdlprior.runtime.arrays import Floats
from mdlprior.runtime.jit import anywhere, dispatched
from mdlprior.runtime.vectors import Vector

Vectors = tuple[Vector, ...]
Others = Floats | tuple[float, ...]
"""It starts with the J other parameters."""


class Layout(NamedTuple):
    """A model's parameters are the J others, K intercepts, and then K slopes for each column.

    The fields hold positions. As tuples, they make K and J constants of each compiled kernel.
    """

    others: tuple[int, ...]
    intercepts: tuple[int, ...]

    @classmethod
    def of(cls, n_predictors: int, n_others: int) -> Layout:
        return cls(tuple(range(n_others)), tuple(range(n_others, n_others + n_predictors)))

    def size(self, width: int) -> int:
        """The parameters of a model with so many columns."""
        return len(self.others) + (1 + width) * len(self.intercepts)


ONE_PREDICTOR = Layout.of(1, 1)
"""The other parameter is ln σ, which is idle if the distortion has none."""


class LossFormula(Protocol):
    """A named tuple of constants. Kernels are compiled once for each class.

    Unless K and J are both 1, it declares them in a field, such as `layout = Layout.of(2, 0)`.
    """

    def derivatives(self, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
        """The loss d of a vector of rows, then d_f, d_ff, d_s, d_ss and d_fs, in one flat tuple.

        s is the other parameters. d_ff and d_ss are lower triangles and d_fs is K × J, each row by
        row. `place` numbers the vectors, model after model.
        """


def layout_of(formula: LossFormula) -> Layout:
    return getattr(formula, "layout", ONE_PREDICTOR)


@dispatched
def derivatives(formula: LossFormula, y: Vector, f: Vectors, others: Others, place: int) -> Vectors:
    return formula.derivatives(y, f, others, place)


@anywhere
def counts(layout: Layout) -> tuple[int, int, int]:
    """J, K, and where the slopes start."""
    return len(layout.others), len(layout.intercepts), len(layout.others) + len(layout.intercepts)


@anywhere
def starts(layout: Layout) -> tuple[int, int, int, int, int, int]:
    """Where d_f, d_ff, d_s, d_ss and d_fs start among the derivatives, and where those end."""
    n_others, n_predictors, _ = counts(layout)
    d_ff = 1 + n_predictors
    d_s = d_ff + n_predictors * (n_predictors + 1) // 2
    d_ss = d_s + n_others
    d_fs = d_ss + n_others * (n_others + 1) // 2
    return 1, d_ff, d_s, d_ss, d_fs, d_fs + n_predictors * n_others
