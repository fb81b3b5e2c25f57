"""Classifying sequences by how well each class compresses them."""
