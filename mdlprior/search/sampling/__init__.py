"""Estimates the weights over a list too long to enumerate, by Markov chains on the models."""

from mdlprior.search.sampling.search import Sampling, SeriesSampling

__all__ = ["Sampling", "SeriesSampling"]
