"""The limit on the response's size, for the fits that compute in its own units."""

import numpy as np

from mdlprior.data.table import Table

# Curvatures go as 1/span², and the fits take any below 1e-100 for 0. This leaves them a margin.
_WIDEST = 1e40


def check_scale(table: Table, fitted_by: str) -> None:
    span = float(np.ptp(table.response))
    if span and not 1 / _WIDEST <= span <= _WIDEST:
        raise ValueError(
            f"The response {table.response_name!r} spans {span:.3g}, but with {fitted_by} it must "
            f"span from {1 / _WIDEST:g} to {_WIDEST:g}. Change its units."
        )
