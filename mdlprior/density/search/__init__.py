"""Finds the bases, mixtures and expansions that hold the weight of a list of densities."""
