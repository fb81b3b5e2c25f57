"""Side streams through library compressors or the model of names, as hard as their time permits."""

import lzma
import sys
import zlib
from enum import Enum
from typing import Any

import numpy as np

from cdnazip.archive.container import Codec, Cursor, damaged, number_bytes
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress, ignore

_FEED_BYTES = 1 << 19  # between calls, progress is shown and Ctrl-C is heard
_LARGEST_DICTIONARY = 1 << 25
_LARGEST_ZSTD_WINDOW_LOG = 27
_DEFLATE_BELOW, _LZMA_FROM = 1 << 17, 200  # deflate has the least overhead, and a plain Huffman mode
_FEWEST_NAMES, _COUNTED_BYTES = 64, 1 << 16
# New text in names takes 130 ns a byte, or 300 if strong. Short of HEAVY, these shares of it rule each out.
_PROSE_SHARE, _REGULAR_SHARE = 0.5, 0.1
_TRIAL_NS, _STRONG_NS = 5e6, 200  # to choose among the model's styles; for a byte in its strong one
_WORDS_NS = 150  # for a byte of words in its other style
_THOROUGH_BELOW = 1 << 22
FARTHEST_REPEAT = 1 << _LARGEST_ZSTD_WINDOW_LOG
_SHORTEST_FAR_REPEAT = 256  # shorter ones would displace near repeats that cost less
_PROBED_FROM, _HOPELESS_SHARE = 1 << 20, 0.99


class Effort(Enum):
    """Each is named for its rough cost, in nanoseconds a byte."""

    LIGHT = 3
    MEDIUM = 30
    HEAVY = 400


def effort_within(nanoseconds: float, size: int) -> Effort:
    return next(
        (each for each in (Effort.HEAVY, Effort.MEDIUM) if each.value * size <= nanoseconds), Effort.LIGHT
    )


def efforts_within(nanoseconds: float, size: int) -> list[tuple[Effort, int]]:
    """How many bytes get each effort: the time left over buys the next effort up for some of them.

    So the stored size does not jump where a stream becomes too long for an effort.
    """
    lower = effort_within(nanoseconds, size)
    if lower == Effort.HEAVY:
        return [(lower, size)]
    higher = Effort.HEAVY if lower == Effort.MEDIUM else Effort.MEDIUM
    bought = int((nanoseconds - lower.value * size) / (higher.value - lower.value))
    if bought < size // 64:  # too few to make up for a part of their own
        return [(lower, size)]
    return [(higher, size)] if size - bought < size // 64 else [(higher, bought), (lower, size - bought)]


def pack(data: Array, effort: Effort, progress: Progress) -> tuple[Codec, bytes]:
    candidates = []
    if effort != Effort.HEAVY:
        candidates.append((Codec.ZSTD, _feed(_zstd_compressor(effort, len(data)), data, progress)))
    else:
        if len(data) < _DEFLATE_BELOW:
            for strategy in (zlib.Z_DEFAULT_STRATEGY, zlib.Z_HUFFMAN_ONLY):
                deflater = zlib.compressobj(6, zlib.DEFLATED, -15, 9, strategy)
                candidates.append((Codec.DEFLATE, _feed(deflater, data, ignore)))
        if len(data) >= _LZMA_FROM:
            settings = _lzma_filter(len(data)) | {"preset": 6, "pb": 0}
            candidates.append(
                (Codec.LZMA2, _feed(lzma.LZMACompressor(lzma.FORMAT_RAW, filters=[settings]), data, progress))
            )
    codec, stored = _smallest(*candidates)
    return (codec, stored) if len(stored) + 1 < len(data) else (Codec.STORED, data.tobytes())


def pack_bulk(data: Array, effort: Effort, progress: Progress) -> tuple[Codec, bytes]:
    """As `pack`, for whole files or their annotation, whose like may be many megabytes back.

    Little time goes on what is compressed already.
    """
    if len(data) < _PROBED_FROM:
        return pack(data, effort, progress)
    is_probe = effort == Effort.HEAVY
    compressor = _zstd_compressor(Effort.LIGHT if is_probe else effort, len(data), is_far=True)
    stored = _feed(compressor, data, ignore if is_probe else progress)
    if is_probe and len(stored) < _HOPELESS_SHARE * len(data):
        return pack(data, effort, progress)
    progress(len(data) * is_probe)
    return (Codec.ZSTD, stored) if len(stored) < len(data) else (Codec.STORED, data.tobytes())


def pack_names(
    text: Array, effort: Effort, progress: Progress, *, mates: bool | None = None
) -> tuple[Codec, bytes]:
    """As `pack`, but by the model of names where that is smaller. `mates` is as in `encode_names`."""
    if _too_few_names(text):
        return pack(text, effort, progress)
    from cdnazip.engines.names import encode_names, spelled_share

    share = 0.0 if effort == Effort.HEAVY else spelled_share(text)
    if share > _PROSE_SHARE:
        return pack(text, effort, progress)
    strong = effort != Effort.LIGHT and share < _REGULAR_SHARE
    stored = encode_names(text, mates=mates, strong=strong, progress=progress)
    # Libraries win only by long repeats, which the quickest of them shows.
    if 64 * len(stored) < len(text) or 2 * len(stored) < len(pack(text, Effort.LIGHT, ignore)[1]):
        return Codec.NAME_MODEL, stored
    return _smallest(pack(text, effort, ignore), (Codec.NAME_MODEL, stored))


def pack_contig_names(text: Array, effort: Effort, progress: Progress) -> tuple[Codec, bytes]:
    """For the few names of one genome, which are not worth the wait for their model to compile."""
    if _too_few_names(text):
        return pack(text, effort, progress)
    return _smallest(pack(text, effort, progress), _pack_columns(text, effort))


def pack_headers(text: Array, nanoseconds: float, for_words: float) -> tuple[Codec, bytes]:
    """Of the records in a block of walks, in about so much time.

    Headers that are mostly words, as those of genes are, outweigh their walks, and may take `for_words`.
    """
    if _too_few_names(text):
        return pack(text, effort_within(max(nanoseconds, _TRIAL_NS), len(text)), ignore)
    from cdnazip.engines.names import encode_names, spelled_share

    is_hurried = nanoseconds < _TRIAL_NS + _STRONG_NS * len(text)
    if is_hurried and (
        len(text) <= _COUNTED_BYTES
        or (for_words >= _WORDS_NS * len(text) and spelled_share(text) > _PROSE_SHARE)
    ):
        return _smallest(
            pack(text, Effort.LIGHT, ignore), (Codec.NAME_MODEL, encode_names(text, strong=False))
        )
    return pack_names(text, effort_within(nanoseconds, len(text)), ignore, mates=False)


def unpack(codec: int, stored: bytes, size: int) -> Array:
    if codec == Codec.NAME_MODEL:
        from cdnazip.engines.names import decode_names

        return decode_names(stored, size)
    if codec != Codec.COLUMNS:
        return np.frombuffer(_inflate(codec, stored, size), np.uint8)
    from cdnazip.archive.streams.columns import from_columns, largest_form

    cursor = Cursor(stored)
    inner_codec, form_size = cursor.number(), cursor.number(largest_form(size))
    return from_columns(_inflate(inner_codec, stored[cursor.position :], form_size), size)


def _too_few_names(text: Array) -> bool:
    return bool(np.count_nonzero(text[:_COUNTED_BYTES] == ord("\n")) < _FEWEST_NAMES)


def _smallest(*candidates: tuple[Codec, bytes]) -> tuple[Codec, bytes]:
    return min(candidates, key=lambda candidate: len(candidate[1]))


def _pack_columns(text: Array, effort: Effort) -> tuple[Codec, bytes]:
    from cdnazip.archive.streams.columns import to_columns

    form = to_columns(text)
    codec, stored = pack(np.frombuffer(form, np.uint8), effort, ignore)
    return Codec.COLUMNS, number_bytes(codec) + number_bytes(len(form)) + stored


def _inflate(codec: int, stored: bytes, size: int) -> bytes:
    engine: Any
    error: type[Exception]
    if codec == Codec.STORED and len(stored) == size:
        return stored
    if codec == Codec.DEFLATE:
        engine, error = zlib.decompressobj(-15), zlib.error
    elif codec == Codec.LZMA2:
        engine, error = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[_lzma_filter(size)]), lzma.LZMAError
    elif codec == Codec.ZSTD:
        zstd = _zstd()
        limit = {zstd.DecompressionParameter.window_log_max: _LARGEST_ZSTD_WINDOW_LOG}
        engine, error = zstd.ZstdDecompressor(options=limit), zstd.ZstdError
    else:
        raise damaged("a stream has the wrong codec")
    try:
        data = engine.decompress(stored, size + 1)
    except error:
        raise damaged("a stream cannot be decompressed") from None
    if len(data) != size or not engine.eof:
        raise damaged("a stream has the wrong size")
    return data


def _feed(compressor: Any, data: Array, progress: Progress) -> bytes:
    pieces = []
    for start in range(0, len(data), _FEED_BYTES):
        chunk = data[start : start + _FEED_BYTES]
        pieces.append(compressor.compress(chunk.data))
        progress(len(chunk))
    return b"".join([*pieces, compressor.flush()])


def _lzma_filter(size: int) -> dict[str, int]:
    return {"id": lzma.FILTER_LZMA2, "dict_size": min(max(size, 4096), _LARGEST_DICTIONARY)}


def _zstd_compressor(effort: Effort, size: int, *, is_far: bool = False) -> Any:
    setting = _zstd().CompressionParameter
    options = {
        setting.compression_level: 3 if effort == Effort.LIGHT else 12 if size < _THOROUGH_BELOW else 9
    }
    if is_far:
        options[setting.window_log] = min(size.bit_length(), _LARGEST_ZSTD_WINDOW_LOG)
        options[setting.enable_long_distance_matching] = 1
        options[setting.ldm_min_match] = _SHORTEST_FAR_REPEAT
    return _zstd().ZstdCompressor(options=options)


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd
