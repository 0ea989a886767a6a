"""Enumerates the subsets of a Gaussian regression on a tree, at a few nanoseconds a model.

The free terms fall into three groups. Each choice among the *outer* terms is a chunk of work.
Within a chunk, each choice among the *lane* terms is one lane of a vector, and all the lanes walk
the tree of the *inner* terms in step. Triangular factors pass down the tree, by Givens rotations,
so no Gram matrix is formed. The means and covariances of the slopes pass back up it.
"""

from mdlprior.search.tree.plan import applies, tallies, work

__all__ = ["applies", "tallies", "work"]
