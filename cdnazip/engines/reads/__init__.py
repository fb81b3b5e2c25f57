"""The bases of sequencing reads, as short walks on a text that holds each base once.

docs/read-walks.md is the format. `search/` is no part of it. Others import only this module.
"""

from cdnazip.engines.reads.engine import (
    AHEAD_BASES,
    AHEAD_READS,
    DecodedChunk,
    EncodedChunk,
    ReadDecoder,
    ReadEncoder,
)
from cdnazip.engines.reads.numbers import decode_numbers, encode_numbers
from cdnazip.engines.reads.past import TEXT_CAP
from cdnazip.engines.reads.search.roughness import are_rough

__all__ = [
    "AHEAD_BASES",
    "AHEAD_READS",
    "TEXT_CAP",
    "DecodedChunk",
    "EncodedChunk",
    "ReadDecoder",
    "ReadEncoder",
    "are_rough",
    "decode_numbers",
    "encode_numbers",
]
