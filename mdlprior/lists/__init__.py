"""The model lists. Each folder has a list, any search of its own, and its component."""
