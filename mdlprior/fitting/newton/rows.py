"""The training rows, laid out for kernels."""

from typing import NamedTuple

import numpy as np

from mdlprior.data.limits import check_cells
from mdlprior.data.variables import Variables
from mdlprior.distortions.loss import FittedValues, Response
from mdlprior.fitting.problem import LinearFunction, Scales
from mdlprior.runtime.arrays import Flags, Floats, Ints, renumbered, slices
from mdlprior.runtime.vectors import LANES, new_array, whole_vectors

# Where a model's parameters lie in the layout `ONE_PREDICTOR`.
LOG_SIGMA, INTERCEPT, SLOPES = range(3)


class Rows(NamedTuple):
    """Every array is padded to whole vectors, with rows of no weight."""

    columns: Floats
    """In standard units, over (column, row). A last column holds 1, for the intercept."""
    values: Floats
    weights: Floats
    offset: Floats
    n_rows: int

    @classmethod
    def of(cls, design: Variables, kept: Flags, scales: Scales, response: Response) -> Rows:
        count, width = design.n_rows, len(scales.means)
        check_cells(count, width, "this distortion")
        # An odd number of vectors keeps the columns from competing for one set of the cache.
        columns = new_array(width + 1, whole_vectors(count) | LANES, zeroed=True)
        for rows in slices(count, max(2**17 // (len(kept) + 1), LANES)):
            columns[:-1, rows] = scales.centred(design, kept, rows) / scales.norms[:, None]
        columns[-1] = 1
        vectors = new_array(3, whole_vectors(count), zeroed=True)
        vectors[:, :count] = response
        return cls(columns, vectors[0], vectors[1], vectors[2], count)

    @property
    def response(self) -> Response:
        return Response(*(part[: self.n_rows] for part in self[1:4]))

    def fitted(self, line: LinearFunction, n_params: int) -> FittedValues:
        f = line.slopes @ self.columns[line.columns, : self.n_rows] + line.intercept
        return FittedValues(self.response, f + self.response.offset, line.sigma, n_params)

    def predictors(self, columns: Ints, params: Floats) -> Floats:
        """f over (model, point, row), from parameters over (model, point, parameter)."""
        used, places = renumbered(columns)
        slopes = np.zeros((*params.shape[:2], len(used) + 1))
        np.put_along_axis(slopes, places[:, None], params[..., SLOPES:], axis=2)
        slopes[..., -1] = params[..., INTERCEPT]
        f = slopes.reshape(-1, len(used) + 1) @ self.columns[np.append(used, -1), : self.n_rows]
        return f.reshape(*params.shape[:2], -1) + self.offset[: self.n_rows]

    def predictor(self, columns: Ints, params: Floats) -> Floats:
        """f on each row, for one model at one point."""
        return self.predictors(columns[None], params[None, None])[0, 0]
