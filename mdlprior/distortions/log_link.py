"""What the distortions share whose f is the log of the mean."""

import numpy as np

from mdlprior.distortions.loss import Loss, Response
from mdlprior.runtime.arrays import Floats

LARGEST_LOG = 300.0  # Formulas clip what they exponentiate here, so that its square is finite.
_WIDEST_OFFSET = 100  # No real exposures differ by a factor of e^100.


class LogLink(Loss):
    meaning = "Coefficients add to the log of the mean."

    def mean(self, f: Floats) -> Floats:
        return np.exp(np.minimum(f, 700))

    def check_offset(self, response: Response) -> None:
        low, high = response.offset.min(), response.offset.max()
        if high - low > _WIDEST_OFFSET:
            raise ValueError(
                f"The offset runs from {low:g} to {high:g}. It is added to the log of the mean, "
                "so pass the log of the exposure."
            )
