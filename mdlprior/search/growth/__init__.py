"""Finds the terms worth weighing, in a dictionary too large to build."""

from mdlprior.search.growth.pools import Grown, grow
from mdlprior.search.growth.rounds import MOST_TERMS

__all__ = ["MOST_TERMS", "Grown", "grow"]
