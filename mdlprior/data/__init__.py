"""Frames, formulas and checks in; arrays and names out."""
