"""Labelled tables, predictions and summaries."""
