"""The seeded CDNA model of levels fast, default and best: one engine, run by recipes.

Released: nothing in this folder may change a bit of what it computes. Others import only this module.
"""

from cdnazip.engines.seeded.engine import SeededEngine

__all__ = ["SeededEngine"]
