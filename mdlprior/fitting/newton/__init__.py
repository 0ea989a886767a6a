"""Every other distortion: Newton's method for a mode, and Laplace's for the sum around it."""
