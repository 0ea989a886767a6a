"""The tables, estimates, bands and summary of a selection of densities."""
