"""Distances by compression, and trees from them."""
