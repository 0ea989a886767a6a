"""Matplotlib figures of results. Matplotlib is imported on first use."""
