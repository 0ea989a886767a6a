"""A sample whose density is sought: its checks, its rounding, and its summary in few points."""
