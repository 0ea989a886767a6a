"""Grows and prunes networks from several starts, and pools the architectures that they meet."""
