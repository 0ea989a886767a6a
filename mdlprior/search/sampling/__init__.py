"""Estimates the weights over a list too long to enumerate, by Markov chains on the models."""

from mdlprior.search.sampling.search import PoolSampling, Sampling

__all__ = ["PoolSampling", "Sampling"]
