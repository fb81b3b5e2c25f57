"""How much content goes into a block, and whether all of it went into one."""

from cdnazip.archive.container import MAX_BLOCK_BYTES
from cdnazip.errors import CdnazipError, InputError
from cdnazip.levels import recipe_id

DEFAULT_BLOCK_BYTES = 1_000_000_000
MIN_BLOCK_BYTES = 16
# About two thirds of a second of decoding on two threads, so that a region across two blocks is quick too.
SEEKABLE_BLOCK_BYTES = {"fast": 32_000_000, "default": 12_000_000, "best": 1_000_000, "exact": 30_000}


def choose_block_size(level: str, block_size: int | None, seekable: bool) -> int:
    recipe_id(level)
    if block_size is None:
        return SEEKABLE_BLOCK_BYTES[level] if seekable else DEFAULT_BLOCK_BYTES
    if seekable:
        raise InputError("seekable chooses a block size, so give only one of the two")
    if not MIN_BLOCK_BYTES <= block_size <= MAX_BLOCK_BYTES:
        raise InputError(f"the block size must be from {MIN_BLOCK_BYTES} to {MAX_BLOCK_BYTES:,} bytes")
    return block_size


def check_stored(taken: int, stored: int) -> None:
    """Each block has a checksum, but nothing else would show that a writer had left some content out."""
    if taken != stored:
        raise CdnazipError(f"a fault in cdnazip: it read {taken:,} bytes, and stored {stored:,}")
