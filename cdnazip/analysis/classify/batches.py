"""Sources as batches of queries: records, pairs of mates, or windows."""

import io
import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby, islice, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from cdnazip.analysis.classify.letters import Queries, queries_of_records, spans_of
from cdnazip.analysis.classify.verbatim import Tap, Verbatim
from cdnazip.analysis.files import File, files_in
from cdnazip.analysis.inputs import (
    Named,
    Source,
    each_source,
    flatten,
    is_path,
    is_single,
    read_batches,
    rows_of,
)
from cdnazip.analysis.samples import each_sample
from cdnazip.archive.reference import Reference
from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.opening import stream_of
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import offsets_of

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
    """One list of files that came in pairs, or from `Path.glob`. Sequences stay as they come, one by one."""
    if is_single(sources) or isinstance(sources, Mapping):
        return sources
    if isinstance(sources, list | tuple):
        are_pairs = all(isinstance(each, list | tuple) and all(map(is_path, each)) for each in sources)
        return list(flatten(sources)) if are_pairs else sources
    rest = iter(rows_of(sources))
    first = list(islice(rest, 1))
    is_files = any(is_path(each) or isinstance(each, list | tuple) for each in first)
    return with_files_listed([*first, *rest]) if is_files else chain(first, rest)


def _records(sources: Source, size: int, reading: Reading) -> Iterator[Batch]:
    any_read = False
    listed = sources if isinstance(sources, list | tuple) or is_path(sources) else [sources]
    for sample in each_sample(listed, reading.reference, by_record=True):
        try:
            for batch in _sample_batches(sample.source, size, reading):
                any_read = True
                yield from _at_most(batch, size)
        except EmptyError as error:
            sample.excuse(error)
    if not any_read:
        raise InputError("there is no sequence in any of the files given")


def _sample_batches(source: Source, size: int, reading: Reading) -> Iterator[Batch]:
    """Whatever may have qualities is read as a file."""
    for kind, group in groupby(flatten(source), _kind_of):
        if kind == "file":
            for each in group:
                yield from _named_batches(each, size, reading)
        elif kind == "graded":
            text = stream_of(map(_as_fastq, group))
            yield from _file_batches(File("sequence", text), size, reading)
        elif reading.verbatim:
            raise InputError("only files can be split, not sequences in memory")
        else:
            for records in read_batches(group, batch_size=size, reference=reading.reference):
                yield Batch(records.source, records.names, queries_of_records(records))


def _kind_of(source: Source) -> Literal["file", "graded", "plain"]:
    if isinstance(source, str | bytes):
        return "file" if source[:1] in ("@", b"@") else "plain"
    if isinstance(source, File | io.IOBase) or (isinstance(source, Named) and is_path(source.source)):
        return "file"
    return "graded" if "phred_quality" in getattr(source, "letter_annotations", ()) else "plain"


def _as_fastq(record: Any) -> bytes:
    """Of a Biopython record."""
    return str(record.format("fastq")).encode()


def _named_batches(source: Source, size: int, reading: Reading) -> Iterator[Batch]:
    if isinstance(source, Named):
        yield from (batch._replace(source=source.name) for batch in _records(source.source, size, reading))
        return
    if isinstance(source, str | bytes):
        source = io.StringIO(source) if isinstance(source, str) else io.BytesIO(source)
    if not isinstance(source, File):
        source = File(str(getattr(source, "name", "") or "sequence"), source, reading.reference)
    yield from _file_batches(source, size, reading)


def _file_batches(source: File, size: int, reading: Reading) -> Iterator[Batch]:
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
    (starts, ends), window = spans[:, 0].T, min(window, len(letters) + 1)
    counts = np.maximum(-((starts - ends) // window), 1)  # an empty record has a row too
    records = np.arange(len(counts)).repeat(counts)
    places = (np.arange(len(records)) - offsets_of(counts)[records]) * window
    names = [batch.names[record] for record in records.tolist()]
    cuts = np.append(starts[records] + places, ends[-1])
    return Batch(batch.source, names, Queries(letters, spans_of(cuts)), starts=places)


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
        _refuse_one_file_twice(*pair)
        for batch in _side_by_side(*(_unless_empty(each, size, reading) for each in pair)):
            any_read = True
            yield batch
    if not any_read:
        raise InputError("there is no sequence in any of the files given")


def _refuse_one_file_twice(first: Source, second: Source) -> None:
    """Its names would agree, and the second mates would be lost without a word."""
    if (
        isinstance(first, File)
        and isinstance(second, File)
        and os.path.realpath(first.name) == os.path.realpath(second.name)
    ):
        raise InputError(f"{first.name} is given for both mates; if they take turns in it, give it once")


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
