"""A base by maximum likelihood, from its mode."""

from mdlprior.density.data.single import Summary
from mdlprior.density.fitting.mixture import likeliest_mixture
from mdlprior.density.fitting.named import likeliest_named
from mdlprior.density.models.base import Base
from mdlprior.density.models.mixture import Mixture
from mdlprior.density.models.named import Named


def likeliest(base: Base, summary: Summary) -> Base:
    """The fits of several variables make no use of the code, so they stand as they are."""
    if isinstance(base, Named):
        return likeliest_named(base, summary)
    return likeliest_mixture(base, summary) if isinstance(base, Mixture) else base
