"""Finds the terms worth weighing, in a dictionary too large to build."""

from mdlprior.search.growth.rounds import Grown, grow

__all__ = ["Grown", "grow"]
