"""The evidence that a query is in a class rather than foreign: alignments, and how they differ."""
