"""Fits a network's weights, weighs it by Laplace's method, and rounds it to integers."""
