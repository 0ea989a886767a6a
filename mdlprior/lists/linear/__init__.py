"""Subsets of the terms of a linear model."""
