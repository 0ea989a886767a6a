"""The entry points and their results, which only wire the other parts together."""
