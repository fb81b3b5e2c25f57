"""Record and file names, each coded against the one before or against its mate's.

Once released, nothing may change a bit of what its decoder computes. Others import only this module.
"""

from cdnazip.engines.names.engine import decode_names, encode_names, spelled_share

__all__ = ["decode_names", "encode_names", "spelled_share"]
