"""Code lengths, in bits. Each code obeys Kraft's inequality, so 2^−bits is a prior."""

from mdlprior.codes.grids import GaussianCode, Header, g_mixture, grid_bits, grid_spacing
from mdlprior.codes.integers import integer_bits, signed_integer_bits
from mdlprior.codes.predictor import PredictorCode
from mdlprior.codes.prior import Prior
from mdlprior.codes.subsets import subset_bits

__all__ = [
    "GaussianCode",
    "Header",
    "PredictorCode",
    "Prior",
    "g_mixture",
    "grid_bits",
    "grid_spacing",
    "integer_bits",
    "signed_integer_bits",
    "subset_bits",
]
