"""Runs of gaps, N and other letters, predicted by column from the records before.

Once released, nothing may change a bit of what its decoder computes. Others import only this module.
"""

from cdnazip.engines.gaps.engine import decode_gaps, encode_gaps
from cdnazip.engines.gaps.runs import Runs

__all__ = ["Runs", "decode_gaps", "encode_gaps"]
