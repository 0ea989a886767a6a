"""Model lists: what their models are, what they cost, and who their neighbours are."""
