"""One block's content to its stored form, and back."""

from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash

from cdnazip.archive.container import Block, Codec, Part, Stream, damaged
from cdnazip.archive.streams.packing import Effort, effort_within, pack, pack_names, unpack
from cdnazip.archive.streams.splitting import NOTHING, Split, Streams, join
from cdnazip.archive.workers import run_all
from cdnazip.engines.table import engine_of
from cdnazip.errors import ArchiveError, InputError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape
from cdnazip.levels import LEVEL_OF_RECIPE
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

# The time that a side stream may take: a floor, and about a tenth of the model's time for the block.
_FLOOR_NS = 50e6
_NS_PER_BASE = {"fast": 2, "default": 6, "best": 200, "exact": 200}
# Annotation and content that is not DNA are the bulk of their files, and get a time of their own.
_PROSE_NS = {"fast": 100e6, "default": 30e9, "best": 1e15, "exact": 1e15}
_PART_BYTES = {Effort.LIGHT: 1 << 22, Effort.MEDIUM: 1 << 24, Effort.HEAVY: 1 << 26}
_MOST_HEAVY_THREADS = 4  # each takes 400 MB


class Coding(NamedTuple):
    """What both directions need besides the block."""

    recipe: int
    reference: Bases | None
    threads: int
    progress: Progress  # told how much more of the block, from 0 to 1, is done


class Unpacked(NamedTuple):
    """A block that is ready to be coded. It no longer holds the content, unless that is stored whole."""

    size: int
    digest: bytes
    bases: Bases
    streams: Streams
    places: Array  # of each quality in its read
    text_is_names: bool


def prepare(content: Array, split: Split) -> Unpacked:
    size = len(content) - SLACK
    digest = xxhash.xxh3_64_digest(content[:size].data)
    if not split.worthwhile:
        return Unpacked(size, digest, NOTHING, {Stream.CONTENT: content[:size]}, NOTHING, False)
    streams, places = split.streams, NOTHING
    if len(split.spans):
        streams[Stream.QUALITIES], places = _gather_qualities(content, split.spans)
    return Unpacked(size, digest, split.bases, streams, places, split.text_is_names)


def encode_block(block: Unpacked, last: bool, coding: Coding) -> Block:
    progress = _scaled(coding, len(block.bases) + sum(map(len, block.streams.values())))
    parts = [part for stream in block.streams for part in _encode_stream(block, stream, coding, progress)]
    payload = b""
    if len(block.bases):
        payload = engine_of(coding.recipe).encode(
            block.bases, reference=coding.reference, threads=coding.threads, progress=progress
        )
    return Block(block.size, block.digest, len(block.bases), payload, parts, last)


def decode_block(block: Block, coding: Coding) -> Array:
    """The content, checked against its digest, and followed by slack."""
    progress = _scaled(coding, block.bases + sum(part.size for part in block.parts))
    streams, bases = _unpack_streams(block, coding.threads, progress), NOTHING
    if block.bases:
        try:
            bases = engine_of(coding.recipe).decode(
                block.payload,
                block.bases,
                reference=coding.reference,
                threads=coding.threads,
                progress=progress,
            )
        except InputError as error:
            raise ArchiveError(f"the archive cannot be decoded: {error}") from error
    content, spans = _assemble(block, bases, streams)
    del bases, streams
    _restore_qualities(block, content, spans, coding.threads, progress)
    if xxhash.xxh3_64_digest(content[: block.size].data) != block.digest:
        raise damaged("what it decodes to does not match the checksum of the original")
    return content


def outline_block(block: Block) -> Array:
    """As `decode_block`, but quick, since every base is A and every quality is I."""
    streams = _unpack_streams(block, 1, lambda amount: None)
    return _assemble(block, np.zeros(block.bases, np.uint8), streams)[0]


def _scaled(coding: Coding, work: int) -> Progress:
    return lambda amount: coding.progress(amount / max(work, 1))


def _encode_stream(block: Unpacked, stream: Stream, coding: Coding, progress: Progress) -> list[Part]:
    data, level, threads = block.streams[stream], LEVEL_OF_RECIPE[coding.recipe], coding.threads
    if stream == Stream.QUALITIES:
        from cdnazip.engines.qualities import PART_SIZE, encode_qualities

        def encode(span: slice) -> tuple[Codec, bytes]:
            return Codec.QUALITY_MODEL, encode_qualities(data[span], block.places[span], progress)

        # Each part learns afresh, so they are small only where threads would otherwise stand idle.
        step = PART_SIZE // 4 if len(data) < 4 * PART_SIZE else PART_SIZE
    else:
        is_names = stream == Stream.TEXT and block.text_is_names
        is_prose = stream in (Stream.TEXT, Stream.CONTENT) and not is_names
        allowed = _PROSE_NS[level] if is_prose else _FLOOR_NS + _NS_PER_BASE[level] * len(block.bases)
        effort = effort_within(allowed, len(data))

        def encode(span: slice) -> tuple[Codec, bytes]:
            return (pack_names if is_names else pack)(data[span], effort, progress)

        step = _PART_BYTES[effort]
        threads = min(threads, _MOST_HEAVY_THREADS) if effort == Effort.HEAVY else threads
    count = -(-len(data) // step)
    spans = [slice(len(data) * index // count, len(data) * (index + 1) // count) for index in range(count)]
    results = run_all([partial(encode, span) for span in spans], threads)
    return [
        Part(stream, codec, span.stop - span.start, stored)
        for span, (codec, stored) in zip(spans, results, strict=True)
    ]


def _unpack_streams(block: Block, threads: int, progress: Progress) -> Streams:
    """All but the qualities, which need the layout first. A content stream gets slack."""

    def unpack_into(part: Part, target: Array) -> None:
        target[: part.size] = unpack(part.codec, part.stored, part.size)
        progress(part.size)

    streams, jobs = {}, []
    for stream in {part.stream for part in block.parts} - {Stream.QUALITIES}:
        parts = [part for part in block.parts if part.stream == stream]
        tape, at = blank_tape(sum(part.size for part in parts)), 0
        for part in parts:
            jobs.append(partial(unpack_into, part, tape[at:]))
            at += part.size
        streams[stream] = tape if stream == Stream.CONTENT else tape[:at]
    run_all(jobs, threads if len(jobs) > len(streams) else 1)
    return streams


def _assemble(block: Block, bases: Bases, streams: Streams) -> tuple[Array, Array]:
    if Stream.CONTENT not in streams:
        return join(bases, streams, block.size)
    if len(streams[Stream.CONTENT]) != block.size + SLACK or len(streams) > 1 or len(bases):
        raise damaged("its streams do not fit together")
    return streams[Stream.CONTENT], np.empty((0, 2), np.int32)


def _gather_qualities(content: Array, spans: Array) -> tuple[Array, Array]:
    from cdnazip.engines.qualities import move_qualities

    qualities, places = np.empty((2, int(spans[:, 1].sum(dtype=np.int64))), np.uint8)
    move_qualities(content, spans, qualities, places, False)
    return qualities, places


def _restore_qualities(block: Block, content: Array, spans: Array, threads: int, progress: Progress) -> None:
    parts = [part for part in block.parts if part.stream == Stream.QUALITIES]
    if sum(part.size for part in parts) != spans[:, 1].sum(dtype=np.int64):
        raise damaged("its qualities do not fit its reads")
    if not parts:
        return
    from cdnazip.engines.qualities import PART_SIZE, decode_qualities, move_qualities

    def decode(part: Part, span: slice) -> None:
        if part.codec != Codec.QUALITY_MODEL:
            qualities[span] = unpack(part.codec, part.stored, part.size)
        elif part.size > PART_SIZE:
            raise damaged("a part of its qualities is too large")
        else:
            qualities[span] = decode_qualities(part.stored, places[span], progress)

    qualities, places = _gather_qualities(content, spans)
    ends = np.cumsum([part.size for part in parts]).tolist()
    jobs = [partial(decode, part, slice(end - part.size, end)) for part, end in zip(parts, ends, strict=True)]
    run_all(jobs, threads)
    move_qualities(content, spans, qualities, places, True)
