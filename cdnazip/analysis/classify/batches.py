"""Sources as batches of queries: records, pairs of mates, or windows."""

import io
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.letters import Queries, queries_of_records, spans_of
from cdnazip.analysis.classify.verbatim import Tap, Verbatim
from cdnazip.analysis.files import File, files_in
from cdnazip.analysis.inputs import Source, each_source, is_path, is_single, read_batches
from cdnazip.analysis.samples import each_sample
from cdnazip.archive.reference import Reference
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.opening import stream_of
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import cut_pieces

_MATE_NUMBER = re.compile(r"[/._:-](R?[123]|[fr])$", re.MULTILINE)
_QUERY_COST = 32  # what a query costs a batch beyond its letters
_log = logging.getLogger("cdnazip")


class Batch(NamedTuple):
    source: str
    names: list[str]
    queries: Queries
    verbatim: tuple[Verbatim, ...] = ()  # for each mate, if it was asked for
    starts: Array | None = None  # of windows, in their records

    def part(self, first: int, end: int) -> "Batch":
        spans = self.queries.spans[first:end]
        low, high = (spans.min(), spans.max()) if len(spans) else (0, 0)
        return Batch(
            self.source,
            self.names[first:end],
            Queries(self.queries.letters[low:high], spans - low),
            tuple(each._replace(spans=each.spans[first:end]) for each in self.verbatim),
            None if self.starts is None else self.starts[first:end],
        )


class Reading(NamedTuple):
    paired: bool = False
    window: int | None = None
    verbatim: bool = False
    reference: Reference | None = None  # for archives that need one

    def check(self) -> None:
        if self.window is not None and self.window < 1:
            raise InputError(f"a window must have a base or more, not {self.window}")
        if self.window and (self.paired or self.verbatim):
            raise InputError("windows are parts of records, so they can be neither paired nor split")


def query_batches(sources: Source, size: int, reading: Reading) -> Iterator[Batch]:
    """Of about `size` letters. An empty file among several gives a warning, unless all are empty."""
    reading.check()
    sources = with_files_listed(sources)
    if reading.paired:
        yield from _pairs(each_source(sources), size // 2, reading)
    elif reading.window:
        for batch in _records(sources, size, reading):
            yield from _at_most(_windows(batch, reading.window), size)
    else:
        yield from _records(sources, size, reading)


def with_files_listed(sources: Source) -> Source:
    """Files from `Path.glob` or a data frame's column as a list. Sequences stay as they come, one by one."""
    if is_single(sources) or isinstance(sources, list | tuple | Mapping):
        return sources
    rest = iter(sources)
    first = list(islice(rest, 1))
    return [*first, *rest] if any(map(is_path, first)) else chain(first, rest)


def _records(sources: Source, size: int, reading: Reading) -> Iterator[Batch]:
    any_read = False
    listed = sources if isinstance(sources, list | tuple) or is_path(sources) else [sources]
    for sample in each_sample(listed, reading.reference, by_record=True):
        try:
            for batch in _sample_batches(_as_file(sample.source, reading.reference), size, reading):
                any_read = True
                yield from _at_most(batch, size)
        except EmptyError as error:
            sample.excuse(error)
    if not any_read:
        raise InputError("there is no sequence in any of the files given")


def _as_file(source: Source, reference: Reference | None) -> Source:
    """An open file, or the text of a FASTQ file, has qualities too."""
    (only,) = source if isinstance(source, list) and len(source) == 1 else [source]
    if isinstance(only, str | bytes) and only[:1] in ("@", b"@"):
        return File("sequence", io.StringIO(only) if isinstance(only, str) else io.BytesIO(only))
    if isinstance(only, io.IOBase):
        return File(str(getattr(only, "name", "") or "sequence"), only, reference)  # type: ignore[arg-type]
    return only if isinstance(only, File) else source


def _sample_batches(source: Source, size: int, reading: Reading) -> Iterator[Batch]:
    if not isinstance(source, File):
        if reading.verbatim:
            raise InputError("only files can be split, not sequences in memory")
        for records in read_batches(source, batch_size=size, reference=reading.reference):
            yield Batch(records.source, records.names, queries_of_records(records))
        return
    tap = Tap(reading.verbatim, source.is_compressed)
    with source.open() as chunks:
        for records in read_batches(replace(source, content=stream_of(tap.through(chunks))), batch_size=size):
            queries = queries_of_records(records)
            kept = tap.take(queries)
            yield Batch(records.source, records.names, queries, (kept,) if kept else ())


def _at_most(batch: Batch, size: int) -> Iterator[Batch]:
    starts = batch.queries.spans[:, 0, 0] + _QUERY_COST * np.arange(len(batch.names))
    if len(starts) and starts[-1] < 2 * size:
        yield batch
    elif len(starts):
        cuts = np.flatnonzero(np.diff(starts // size)) + 1
        yield from (batch.part(*bounds) for bounds in pairwise([0, *cuts.tolist(), len(starts)]))


def _windows(batch: Batch, window: int) -> Batch:
    letters, spans = batch.queries
    offsets = np.append(spans[:, 0, 0], spans[-1, 0, 1])
    cuts = cut_pieces(offsets, min(window, len(letters) + 1))
    records = np.searchsorted(offsets, cuts[:-1], "right") - 1
    names = [batch.names[record] for record in records.tolist()]
    return Batch(batch.source, names, Queries(letters, spans_of(cuts)), starts=cuts[:-1] - offsets[records])


def _pairs(sources: list[Source], size: int, reading: Reading) -> Iterator[Batch]:
    # Listed once for each mate, so that a collection is read straight through by each.
    firsts, seconds = (
        [
            file
            for each in sources
            for file in (files_in(each, reading.reference) if is_path(each) else [each])
        ]
        for _ in range(2)
    )
    if len(firsts) == 1:
        yield from _interleaved(_records(firsts, 2 * size, reading))
        return
    if len(firsts) % 2:
        raise InputError(f"mates come in pairs of files, or in turn in one file, but there are {len(firsts)}")
    any_read = False
    for pair in zip(firsts[::2], seconds[1::2], strict=True):
        for batch in _side_by_side(*(_unless_empty(each, size, reading) for each in pair)):
            any_read = True
            yield batch
    if not any_read:
        raise InputError("there is no sequence in any of the files given")


def _unless_empty(source: Source, size: int, reading: Reading) -> Iterator[Batch]:
    try:
        yield from _records([source], size, reading)
    except EmptyError as error:
        _log.warning("%s, and is passed over", error)


def _side_by_side(firsts: Iterator[Batch], seconds: Iterator[Batch]) -> Iterator[Batch]:
    first, second = next(firsts, None), next(seconds, None)
    while first and second:
        count = min(len(first.names), len(second.names))
        yield _mated(first.part(0, count), second.part(0, count))
        first, second = (
            batch.part(count, len(batch.names)) if count < len(batch.names) else next(rest, None)
            for batch, rest in ((first, firsts), (second, seconds))
        )
    if longer := first or second:
        raise InputError(f"{longer.source} has more reads than its mates' file, from {longer.names[0]!r} on")


def _interleaved(batches: Iterator[Batch]) -> Iterator[Batch]:
    waiting = None
    for batch in batches:
        if waiting:
            yield _mated(waiting, batch.part(0, 1))
            batch = batch.part(1, len(batch.names))
        count = len(batch.names)
        waiting = batch.part(count - 1, count) if count % 2 else None
        if count := count - count % 2:
            letters, spans = batch.queries
            yield Batch(
                batch.source,
                _pair_names(batch.names[:count:2], batch.names[1:count:2], batch.source),
                Queries(letters, spans[:count].reshape(-1, 2, 2)),
                tuple(
                    each._replace(spans=each.spans[mate:count:2])
                    for each in batch.verbatim
                    for mate in range(2)
                ),
            )
    if waiting:
        raise InputError(f"{waiting.source}: its last read, {waiting.names[0]!r}, has no mate")


def _mated(first: Batch, second: Batch) -> Batch:
    (ours, our_spans), (theirs, their_spans) = first.queries, second.queries
    return Batch(
        first.source,
        _pair_names(first.names, second.names, second.source),
        Queries(np.concatenate([ours, theirs]), np.concatenate([our_spans, their_spans + len(ours)], axis=1)),
        first.verbatim + second.verbatim,
    )


def _pair_names(firsts: list[str], seconds: list[str], source: str) -> list[str]:
    """Mates have one name, but for an ending such as /1 and /2."""
    if firsts == seconds:
        return firsts
    ours, theirs = (_MATE_NUMBER.sub("", "\n".join(names)).split("\n") for names in (firsts, seconds))
    if ours != theirs:
        at = next(at for at, name in enumerate(ours) if name != theirs[at])
        raise InputError(
            f"{source}: {seconds[at]!r} is no mate of {firsts[at]!r}; mates must be in one order"
        )
    return ours
