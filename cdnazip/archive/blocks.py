"""One block's content to its stored form, and back."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import xxhash

from cdnazip.archive.container import STREAM_ALLOWANCE, Block, Codec, Part, Stream, damaged
from cdnazip.archive.streams.packing import (
    FARTHEST_REPEAT,
    Effort,
    effort_within,
    efforts_within,
    pack,
    pack_bulk,
    pack_contig_names,
    pack_names,
    unpack,
)
from cdnazip.archive.streams.splitting import NOTHING, RUN_STREAMS, Split, Streams, join
from cdnazip.archive.workers import run_all
from cdnazip.engines.table import engine_of
from cdnazip.errors import ArchiveError, InputError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape
from cdnazip.levels import LEVEL_OF_RECIPE
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.alphabet import Bases

# The time that a side stream may take: a floor, and about a tenth of the model's time for the block.
_FLOOR_NS = 50e6
_NS_PER_BASE = {"fast": 2, "default": 6, "best": 200, "exact": 200}
# Annotation and content that is not DNA are the bulk of their files, and get a time of their own.
_PROSE_NS = {"fast": 100e6, "default": 30e9, "best": 1e15, "exact": 1e15}
_BYTES_PER_PROSE_TIME = 1e9  # once earlier blocks have spent that time, it is earned again at this rate
_PART_BYTES = {Effort.LIGHT: 1 << 22, Effort.MEDIUM: 1 << 24, Effort.HEAVY: 1 << 26}
_MOST_HEAVY_THREADS = 4  # each takes 400 MB
_EXPERTS = {"fast": 32, "default": 256, "best": 2048, "exact": 2048}  # earlier records that predict gaps
# One genome has less annotation and fewer names and runs than these, and is spared the slower ways.
_GENOME_ANNOTATION_BYTES = 1 << 25
_GENOME_NAMES, _GENOME_BASES_PER_NAME_BYTE = 4096, 100
_FEWEST_RECORDS, _FEWEST_RUNS, _MOST_BASES_PER_RUN = 8, 256, 10_000

_Job = tuple[slice, Callable[[], tuple[Codec, bytes]]]  # a part of a stream, and what stores it


class Coding(NamedTuple):
    """What both directions need besides the block."""

    recipe: int
    reference: Bases | None
    threads: int
    progress: Progress  # told how much more of the block, from 0 to 1, is done
    prose_before: int = 0  # in encoding: the bytes of it in the blocks that share their time with this one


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
    runs = _encode_runs(block, coding, progress) if _has_many_runs(block) else []
    streams = [stream for stream in block.streams if not (runs and stream in RUN_STREAMS)]
    parts = [part for stream in streams for part in encode_stream(block, stream, coding, progress)] + runs
    payload = b""
    if len(block.bases):
        payload = engine_of(coding.recipe).encode(
            block.bases, reference=coding.reference, threads=coding.threads, progress=progress
        )
    return Block(block.size, block.digest, len(block.bases), payload, parts, last)


def decode_block(block: Block, coding: Coding) -> Array:
    """The content, checked against its digest, and followed by slack."""
    progress = _scaled(coding, block.bases + sum(part.size for part in block.parts))
    streams, bases = unpack_streams(block, coding.threads, progress), NOTHING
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
    check_digest(block, content)
    return content


def check_digest(block: Block, content: Array) -> None:
    if xxhash.xxh3_64_digest(content[: block.size].data) != block.digest:
        raise damaged("what it decodes to does not match the checksum of the original")


def outline_block(block: Block) -> Array:
    """As `decode_block`, but quick, since every base is A and every quality is I."""
    streams = unpack_streams(block, 1, ignore)
    return _assemble(block, np.zeros(block.bases, np.uint8), streams)[0]


def _scaled(coding: Coding, work: int) -> Progress:
    return lambda amount: coding.progress(amount / max(work, 1))


def _count_names(block: Unpacked) -> int:
    return int(np.count_nonzero(block.streams.get(Stream.TEXT, NOTHING) == ord("\n")))


def _is_one_genome(block: Unpacked) -> bool:
    return (
        Stream.QUALITIES not in block.streams
        and len(block.streams[Stream.TEXT]) * _GENOME_BASES_PER_NAME_BYTE < len(block.bases)
        and _count_names(block) < _GENOME_NAMES
    )


def _has_many_runs(block: Unpacked) -> bool:
    runs = len(block.streams.get(Stream.RUN_LETTERS, NOTHING))
    return (
        Stream.QUALITIES not in block.streams
        and runs >= max(_FEWEST_RUNS, len(block.bases) // _MOST_BASES_PER_RUN)
        and sum(len(block.streams[stream]) for stream in RUN_STREAMS) <= block.size + STREAM_ALLOWANCE
        and _count_names(block) >= _FEWEST_RECORDS
    )


def _encode_runs(block: Unpacked, coding: Coding, progress: Progress) -> list[Part]:
    from cdnazip.archive.streams.runs import pack_runs

    apart = [part for stream in RUN_STREAMS for part in encode_stream(block, stream, coding, ignore)]
    modelled = pack_runs(block.streams, block.size, _EXPERTS[LEVEL_OF_RECIPE[coding.recipe]], progress)
    return min(apart, [modelled], key=_stored_size) if modelled else apart


def encode_stream(block: Unpacked, stream: Stream, coding: Coding, progress: Progress) -> list[Part]:
    data, level = block.streams[stream], LEVEL_OF_RECIPE[coding.recipe]
    if stream == Stream.QUALITIES:
        from cdnazip.engines.qualities import PART_SIZE, encode_qualities

        def encode(span: slice) -> tuple[Codec, bytes]:
            return Codec.QUALITY_MODEL, encode_qualities(data[span], block.places[span], progress)

        # Each part learns afresh, so they are small only where threads would otherwise stand idle.
        spans = _cut(0, len(data), PART_SIZE // 4 if len(data) < 4 * PART_SIZE else PART_SIZE)
        return _make_parts(stream, [(span, partial(encode, span)) for span in spans], coding.threads)

    is_names = stream == Stream.TEXT and block.text_is_names
    is_prose = stream in (Stream.TEXT, Stream.CONTENT) and not is_names
    is_bulk = stream == Stream.CONTENT or (is_prose and len(data) > _GENOME_ANNOTATION_BYTES)
    packer = pack if not is_names else pack_contig_names if _is_one_genome(block) else pack_names

    def pack_with(efforts: list[tuple[Effort, int]], report: Progress) -> list[Part]:
        jobs: list[_Job] = []
        for effort, size in efforts:
            start = jobs[-1][0].stop if jobs else 0
            # With no bases to wait for, the quickest effort needs small parts to keep all threads at work.
            is_far = is_bulk and (effort != Effort.LIGHT or stream == Stream.TEXT)
            part_bytes = _PART_BYTES[Effort.MEDIUM if is_names else effort]
            spans = _cut(start, size, FARTHEST_REPEAT if is_far and effort != Effort.HEAVY else part_bytes)
            jobs += [
                (each, partial(pack_bulk if is_far else packer, data[each], effort, report)) for each in spans
            ]
        most = _MOST_HEAVY_THREADS if is_far or efforts[0][0] == Effort.HEAVY else coding.threads
        return _make_parts(stream, jobs, min(coding.threads, most))

    allowed = _prose_ns(coding, len(data)) if is_prose else _FLOOR_NS + _NS_PER_BASE[level] * len(block.bases)
    effort = effort_within(allowed, len(data))
    efforts = efforts_within(allowed, len(data)) if is_bulk else [(effort, len(data))]
    parts = pack_with(efforts, progress)
    if len(efforts) > 1 and len(data) <= _PART_BYTES[effort]:  # one part would keep repeats that two lose
        return min(parts, pack_with([(effort, len(data))], ignore), key=_stored_size)
    return parts


def _prose_ns(coding: Coding, size: int) -> float:
    whole = _PROSE_NS[LEVEL_OF_RECIPE[coding.recipe]]
    earned = min(_FLOOR_NS + whole * size / _BYTES_PER_PROSE_TIME, whole)
    return max(whole - Effort.HEAVY.value * coding.prose_before, earned)


def _make_parts(stream: Stream, jobs: list[_Job], threads: int) -> list[Part]:
    results = run_all([job for _, job in jobs], threads)
    return [
        Part(stream, codec, span.stop - span.start, stored)
        for (span, _), (codec, stored) in zip(jobs, results, strict=True)
    ]


def _stored_size(parts: list[Part]) -> int:
    return sum(len(part.stored) for part in parts)


def _cut(start: int, size: int, most: int) -> list[slice]:
    """Even parts of at most so many bytes."""
    count = -(-size // most)
    return [slice(*ends) for ends in pairwise(start + size * index // count for index in range(count + 1))]


def unpack_streams(block: Block, threads: int, progress: Progress) -> Streams:
    """All but the qualities, which need the layout first. A content stream gets slack."""

    def unpack_into(part: Part, target: Array) -> None:
        target[: part.size] = unpack(part.codec, part.stored, part.size)
        progress(part.size)

    streams, jobs = {}, []
    for stream in {part.stream for part in block.parts} - {Stream.QUALITIES, Stream.RUNS}:
        parts = [part for part in block.parts if part.stream == stream]
        tape, at = blank_tape(sum(part.size for part in parts)), 0
        for part in parts:
            jobs.append(partial(unpack_into, part, tape[at:]))
            at += part.size
        streams[stream] = tape if stream == Stream.CONTENT else tape[:at]
    run_all(jobs, threads if len(jobs) > len(streams) else 1)
    for part in block.parts:
        if part.stream == Stream.RUNS:
            from cdnazip.archive.streams.runs import unpack_runs

            streams |= unpack_runs(part, streams, block.size)
            progress(part.size)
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
