"""Estimates the weights over a list too long to enumerate, by Markov chains on the models."""

from mdlprior.search.sampling.search import Sampling

__all__ = ["Sampling"]
