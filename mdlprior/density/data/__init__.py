"""A sample whose density is sought: its checks, its rounding, and its data in few points."""
