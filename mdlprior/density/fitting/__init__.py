"""Fits of base densities, and of the expansions that relative them."""
