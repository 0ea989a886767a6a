"""A base by maximum likelihood, from its mode."""

from mdlprior.data.density.single import Summary
from mdlprior.fitting.density.mixture import likeliest_mixture
from mdlprior.fitting.density.named import likeliest_named
from mdlprior.models.density.base import Base
from mdlprior.models.density.mixture import Mixture
from mdlprior.models.density.named import Named


def likeliest(base: Base, summary: Summary) -> Base:
    """The fits of several variables make no use of the code, so they stand as they are."""
    if isinstance(base, Named):
        return likeliest_named(base, summary)
    return likeliest_mixture(base, summary) if isinstance(base, Mixture) else base
