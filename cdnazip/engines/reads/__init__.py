"""The bases of sequencing reads, as short walks on a text that holds each base once.

docs/read-walks.md is the format. `search/` is no part of it. Others import only this module.
"""

from cdnazip.engines.reads.engine import DecodedChunk, EncodedChunk, ReadDecoder, ReadEncoder
from cdnazip.engines.reads.past import TEXT_CAP

__all__ = ["TEXT_CAP", "DecodedChunk", "EncodedChunk", "ReadDecoder", "ReadEncoder"]
