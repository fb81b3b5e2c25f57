"""Side streams through library compressors, as hard as the time allowed for them permits."""

import lzma
import sys
import zlib
from enum import Enum
from typing import Any

import numpy as np

from cdnazip.archive.container import Codec, Cursor, damaged, number_bytes
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress

_FEED_BYTES = 1 << 19  # between calls, progress is shown and Ctrl-C is heard
_LARGEST_DICTIONARY = 1 << 25
_LARGEST_ZSTD_WINDOW_LOG = 27
_DEFLATE_BELOW, _LZMA_FROM = 1 << 17, 200  # deflate has the least overhead, and a plain Huffman mode
_COLUMNS_FROM_LINES = 64
_TRIAL_BYTES = 1 << 16


class Effort(Enum):
    """Each is named for its rough cost, in nanoseconds a byte."""

    LIGHT = 3
    MEDIUM = 30
    HEAVY = 400


def effort_within(nanoseconds: float, size: int) -> Effort:
    return next(
        (each for each in (Effort.HEAVY, Effort.MEDIUM) if each.value * size <= nanoseconds), Effort.LIGHT
    )


def pack(data: Array, effort: Effort, progress: Progress) -> tuple[Codec, bytes]:
    candidates = []
    if effort != Effort.HEAVY:
        candidates.append((Codec.ZSTD, _feed(_zstd_compressor(effort), data, progress)))
    else:
        if len(data) < _DEFLATE_BELOW:
            for strategy in (zlib.Z_DEFAULT_STRATEGY, zlib.Z_HUFFMAN_ONLY):
                deflater = zlib.compressobj(6, zlib.DEFLATED, -15, 9, strategy)
                candidates.append((Codec.DEFLATE, _feed(deflater, data, _ignore)))
        if len(data) >= _LZMA_FROM:
            settings = _lzma_filter(len(data)) | {"preset": 6, "pb": 0}
            candidates.append(
                (Codec.LZMA2, _feed(lzma.LZMACompressor(lzma.FORMAT_RAW, filters=[settings]), data, progress))
            )
    codec, stored = min(candidates, key=lambda candidate: len(candidate[1]))
    return (codec, stored) if len(stored) + 1 < len(data) else (Codec.STORED, data.tobytes())


def pack_names(text: Array, effort: Effort, progress: Progress) -> tuple[Codec, bytes]:
    """As `pack`, but in columns if a trial on the first lines says that is smaller."""
    sample = text[:_TRIAL_BYTES]
    if np.count_nonzero(sample == ord("\n")) < _COLUMNS_FROM_LINES:
        return pack(text, effort, progress)
    if len(sample) == len(text):
        results = pack(text, effort, progress), _pack_columns(text, effort)
        return min(results, key=lambda result: len(result[1]))
    trial_effort = Effort.LIGHT if effort == Effort.LIGHT else Effort.MEDIUM
    if len(pack(sample, trial_effort, _ignore)[1]) <= len(_pack_columns(sample, trial_effort)[1]):
        return pack(text, effort, progress)
    result = _pack_columns(text, effort)
    progress(len(text))
    return result


def unpack(codec: int, stored: bytes, size: int) -> Array:
    if codec != Codec.COLUMNS:
        return np.frombuffer(_inflate(codec, stored, size), np.uint8)
    from cdnazip.archive.streams.columns import from_columns, largest_form

    cursor = Cursor(stored)
    inner_codec, form_size = cursor.number(), cursor.number(largest_form(size))
    return from_columns(_inflate(inner_codec, stored[cursor.position :], form_size), size)


def _pack_columns(text: Array, effort: Effort) -> tuple[Codec, bytes]:
    from cdnazip.archive.streams.columns import to_columns

    form = to_columns(text)
    codec, stored = pack(np.frombuffer(form, np.uint8), effort, _ignore)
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
        raise damaged("a stream cannot be unpacked") from None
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


def _ignore(_amount: float) -> None:
    pass


def _lzma_filter(size: int) -> dict[str, int]:
    return {"id": lzma.FILTER_LZMA2, "dict_size": min(max(size, 4096), _LARGEST_DICTIONARY)}


def _zstd_compressor(effort: Effort) -> Any:
    return _zstd().ZstdCompressor(level=9 if effort == Effort.MEDIUM else 3)


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd
