"""From one model to its weight, its posterior and its best grid point."""
