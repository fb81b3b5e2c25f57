"""The seeded CDNA model of levels fast, default and best: one engine, run by recipes.

Released: nothing that encoding or decoding reaches may change a bit of what it computes. Only `measure`,
`meter` and `abreast` are free. Others import only this module.
"""

from cdnazip.engines.seeded.engine import SeededEngine
from cdnazip.engines.seeded.measure import stretch_code_lengths
from cdnazip.engines.seeded.meter import Meter

__all__ = ["Meter", "SeededEngine", "stretch_code_lengths"]
