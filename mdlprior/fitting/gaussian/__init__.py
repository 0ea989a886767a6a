"""Gaussian regression, whose weights are in closed form."""
