"""The losses. Each file holds one, and `choose` picks among them."""

import numpy as np

from mdlprior.distortions.gaussian import Gaussian
from mdlprior.messages import check_option
from mdlprior.runtime.arrays import Floats


def choose(distortion: object, response: Floats, name: str) -> Gaussian:
    """The distortion that the user's option means for this response."""
    check_option("distortion", distortion, ["auto", Gaussian.name])
    if distortion == "auto" and _has_two_values(response):
        raise ValueError(
            f"The response {name!r} has only two values, which calls for logistic regression, and "
            "mdlprior does not have it. For a linear fit all the same, pass distortion='gaussian'."
        )
    return Gaussian()


def _has_two_values(response: Floats) -> bool:
    return len(np.unique(response[:100])) <= 2 and len(np.unique(response)) == 2
