"""Finds the terms worth weighing, in a dictionary too large to build."""

from mdlprior.lists.series.growth.pools import Grown, grow
from mdlprior.lists.series.growth.rounds import MOST_TERMS

__all__ = ["MOST_TERMS", "Grown", "grow"]
