"""The user's own fixed functions, with their code lengths: the paper's most general list."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdlprior.data.functions import Functions
from mdlprior.data.scale import check_scale
from mdlprior.data.table import Table
from mdlprior.distortions.loss import Loss, Response
from mdlprior.fitting.newton.rows import Rows
from mdlprior.fitting.problem import Scales
from mdlprior.lists.candidates.component import FAMILY, CandidatesDesign
from mdlprior.lists.candidates.losses import Fixed
from mdlprior.lists.model_list import Design, ModelList
from mdlprior.messages import quoted
from mdlprior.runtime.arrays import Floats
from mdlprior.search.options import Options


@dataclass(frozen=True)
class Candidates(ModelList):
    """Fixed functions, each of which is one model.

    Parameters
    ----------
    functions
        A mapping from name to function. Each takes the inputs, and gives f for each row: the mean,
        or the log-odds, or the log of a count's mean, or a number above 0 for the second class.
    bits
        The code length of each function, in order or by name. Σ 2^−bits must be at most 1. By
        default they are equal.
    """

    functions: Mapping[str, Callable[[Any], Any]]
    bits: Mapping[str, float] | Iterable[float] | None = None

    family = FAMILY
    takes_prior = False

    def __post_init__(self) -> None:
        if not isinstance(self.functions, Mapping) or not self.functions:
            raise TypeError("functions must map names to functions: {'line': lambda X: X['a']}.")
        functions = {str(name): function for name, function in self.functions.items()}
        if len(functions) < len(self.functions):
            raise ValueError("The names of the functions must differ as text.")
        if others := [name for name, function in functions.items() if not callable(function)]:
            raise TypeError(f"{quoted(others)} must be a function of the inputs.")
        object.__setattr__(self, "functions", functions)
        if self.bits is not None:
            object.__setattr__(self, "bits", tuple(self._checked(self.bits).tolist()))

    def _checked(self, bits: Any) -> Floats:
        names = list(self.functions)
        if hasattr(bits, "items"):
            by_name = {str(name): length for name, length in bits.items()}
            if strays := sorted(by_name.keys() ^ set(names)):
                raise ValueError(f"bits and functions must have the same names: {quoted(strays)}.")
            bits = [by_name[name] for name in names]
        lengths = [bits] * len(names) if isinstance(bits, numbers.Real) else list(bits)
        if len(lengths) != len(names) or not all(
            isinstance(length, numbers.Real) and np.isfinite(float(length)) for length in lengths
        ):
            raise ValueError(f"bits must hold a finite number for each of {quoted(names)}.")
        log_sum = np.logaddexp2.reduce(-np.array(lengths, dtype=float))
        if log_sum > 1e-9:
            raise ValueError(
                "bits breaks Kraft's inequality: the sum of 2^-bits must be at most 1, but it is "
                f"2^{log_sum:.4g}. Add that many bits to each."
            )
        return np.array(lengths, dtype=float)

    def reading(self, loss: Loss | None) -> Functions:
        return Functions(self.functions, loss is not None and loss.is_vote)

    def design(
        self, table: Table, loss: Loss, options: Options, earlier: Sequence[Design]
    ) -> CandidatesDesign:
        check_scale(table, "Candidates")
        kept = np.ones(len(table.terms.names), dtype=bool)
        scales = Scales(np.zeros(len(kept)), np.ones(len(kept)))
        fixed = Fixed(loss, Rows.of(table.columns, kept, scales, Response.of(table))).piloted()
        bits = None if self.bits is None else tuple(self._checked(self.bits))
        return CandidatesDesign(table.terms, kept, table.encoder, fixed.loss, fixed, bits)
