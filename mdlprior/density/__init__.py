"""All that is particular to densities."""
