"""The user's choice of codes."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass

from mdlprior.codes.subsets import SUBSET_CODES
from mdlprior.messages import check_between, check_option


@dataclass(frozen=True)
class Prior:
    """Which codes describe a model and its coefficients.

    Parameters
    ----------
    models
        `"sparse"`, `"beta-binomial"` or `"uniform"` (see `codes.subset_bits`), or a mapping from
        term to its prior inclusion probability. Terms that the mapping omits get ½.
    g
        The prior variance of a coefficient, in units of its sampling variance: a number, as in
        Zellner's g-prior, or `"mixture"`, which lets the data choose among n·2^j.
    """

    models: str | Mapping[str, float] = "sparse"
    g: str | float = "mixture"

    def __post_init__(self) -> None:
        if hasattr(self.models, "items"):
            chances = {str(term): chance for term, chance in self.models.items()}
            for term, chance in chances.items():
                if not (isinstance(chance, numbers.Real) and 0 <= float(chance) <= 1):
                    raise ValueError(
                        f"The prior probability of {term!r} must be from 0 to 1, not {chance!r}."
                    )
            object.__setattr__(self, "models", chances)
        else:
            check_option("Prior: models", self.models, SUBSET_CODES)
        if isinstance(self.g, str):
            check_option("Prior: g", self.g, ["mixture"])
        else:
            check_between("Prior: g", self.g, 0, 1e100)
