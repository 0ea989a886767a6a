"""The design's columns in standard units, as a network takes them."""

from typing import NamedTuple

import numpy as np

from mdlprior.data.variables import Variables
from mdlprior.runtime.arrays import Flags, Floats, Ints, slices
from mdlprior.runtime.vectors import new_array, whole_vectors

_HEAVY_KURTOSIS = 6.0  # That of Laplace's distribution, and twice the normal's.
_RESOLUTION = 2.0**-22  # In sds: far above the rounding of a change of units, and below any signal.
_SAMPLE = 2**14  # So many rows are enough to judge a column's tails.


def rounded_to(values: Floats, step: float) -> Floats:
    """Training magnifies rounding, so it must see the same numbers whatever the user's units."""
    return np.rint(values / step) * step


class Inputs(NamedTuple):
    """Each column is an input. One with a heavy tail also gives asinh((x − middle)/width)."""

    kept: Flags
    means: Floats
    sds: Floats
    heavy_tailed: Ints
    asinh_constants: Floats
    """The middles and widths, in standard units, then the means and sds of the results."""

    @classmethod
    def of(
        cls, design: Variables, kept: Flags, means: Floats, sds: Floats, weights: Floats
    ) -> Inputs:
        plain = cls(kept, means, sds, np.empty(0, dtype=int), np.empty((4, 0, 1)))
        rows = slice(0, design.n_rows, -(-design.n_rows // _SAMPLE))
        shares = weights[rows] / weights[rows].sum()
        x = plain(design, rows)[1:, : len(shares)]
        is_heavy = np.square(x * x) @ shares > _HEAVY_KURTOSIS
        heavy = np.array([j for j in np.flatnonzero(is_heavy) if len(np.unique(x[j])) > 8], int)
        constants = np.empty((4, len(heavy), 1))
        for place, j in enumerate(heavy):
            middle = np.quantile(x[j], 0.5, weights=shares, method="inverted_cdf")
            gaps = np.abs(x[j] - middle)
            width = np.quantile(gaps, 0.4, weights=shares * (gaps > 1e-12), method="inverted_cdf")
            values = np.arcsinh((x[j] - middle) / width)
            sd = np.sqrt(np.cov(values, aweights=shares, bias=True))
            constants[:, place, 0] = middle, width, shares @ values, sd
        return plain._replace(heavy_tailed=heavy, asinh_constants=constants)

    @property
    def columns(self) -> Ints:
        """The kept column that each input comes from."""
        return np.append(np.arange(len(self.means)), self.heavy_tailed)

    def __call__(self, design: Variables, rows: slice) -> Floats:
        """Over (input, row), led by a constant and padded to whole vectors."""
        numbers, size, shift = range(design.n_rows)[rows], len(self.means), np.zeros(len(self.kept))
        shift[self.kept] = self.means
        x = new_array(1 + len(self.columns), whole_vectors(len(numbers)), zeroed=True)
        x[0] = 1
        for block in slices(len(numbers), max(2**17 // len(shift), 64)):
            some = numbers[block]
            centred = design.matrix(slice(some.start, some.stop, some.step), shift)
            x[1 : 1 + size, block] = centred[self.kept] / self.sds[:, None]
        for row in x[1 : 1 + size]:
            row[:] = rounded_to(row, _RESOLUTION)
        middles, widths, means, sds = self.asinh_constants
        transformed = np.arcsinh((x[1 + self.heavy_tailed] - middles) / widths)
        x[1 + size :] = rounded_to((transformed - means) / sds, _RESOLUTION)
        return x
