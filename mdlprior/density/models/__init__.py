"""Densities p₀(x)·exp(Σ θ·B(F₀(x)) − ψ): the bases p₀, and the terms B on the unit cube."""
