"""Distances to a truth, their expectation over samples, and the paper's bounds on it."""
