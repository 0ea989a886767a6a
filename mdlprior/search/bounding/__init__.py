"""Proves which models are heaviest, by branch and bound.

A node holds some terms and leaves others open. No model below it fits better than all of those
terms together, and none is smaller than the held terms alone. That bounds their weights.
"""

from mdlprior.search.bounding.search import BranchAndBound, prove

__all__ = ["BranchAndBound", "prove"]
