"""FASTQ qualities, predicted from their read's history, its letters and its mate. See docs/qualities.md.

Others import only this module. A *part* is a run of whole reads, and of whole pairs, that is coded alone:

    reads = Reads(lengths, letters, paired=True)
    payload = encode_part(qualities, reads, "default")
    qualities = decode_part(payload, reads)

Both calls release the GIL while they compute. Each part learns from nothing, so larger ones do better.
"""

from cdnazip.engines.mixed_qualities.features import Reads, odd_letters
from cdnazip.engines.mixed_qualities.payload import LARGEST_PART, decode_part, encode_part

__all__ = ["LARGEST_PART", "Reads", "decode_part", "encode_part", "odd_letters"]
