"""The context model of FASTQ qualities.

Released: nothing in this folder may change a bit of what it computes. Others import only this module.
"""

from cdnazip.engines.qualities.model import PART_SIZE, decode_qualities, encode_qualities, move_qualities

__all__ = ["PART_SIZE", "decode_qualities", "encode_qualities", "move_qualities"]
