"""What a saved result is made of, and `load`."""
