"""The one reader of every analysis.

    records = read("genome.gb", regions="coding")    # everything at once: records.bases, records.offsets
    for record in records: ...                       # record.name, .bases, .positions(...), .features
    for batch in read_batches("reads.fq.gz"): ...    # bounded memory, and no Python object for a read

A source is any of these, an iterable of them, or a mapping from names to them:

- a path, or "-" for standard input: bare sequence, FASTA, FASTQ, GenBank or EMBL, plain or as .gz, .bz2,
  .xz, .zst or .cdz. A `Path` is never taken for a sequence, so commands pass those;
- a folder or a collection, which stands for its files: see `files.files_in`;
- a `str` that names no file and is plainly sequence, or the text of such a file; `bytes` always are;
- a Biopython `SeqRecord` or `Seq`, an open file, an array of codes 0 to 3, or a `Record` or `Records`.

Case is ignored and U is T. Other letters are skipped: they count in `skipped` and in coordinates, and a
file's total is logged as a warning. Protein or prose where DNA is wanted raises `InputError`.
"""

import io
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from typing import IO, Any, NamedTuple, TypeAlias, cast, get_args

import numpy as np

from cdnazip.analysis.files import File, files_in
from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.decoding import open_decoded
from cdnazip.archive.reference import Reference
from cdnazip.errors import InputError
from cdnazip.outputs import StrPath
from cdnazip.sequence.alphabet import DNA, Alphabet
from cdnazip.sequence.annotations import Regions, select
from cdnazip.sequence.flatfiles import Entry, from_biopython
from cdnazip.sequence.gff import Annotation, parse_annotation
from cdnazip.sequence.names import header_names
from cdnazip.sequence.placing import Placer
from cdnazip.sequence.reader import EmptyError, lines_of, read_entries, read_text
from cdnazip.sequence.records import Record, Records, join
from cdnazip.sequence.scanner import WrongAlphabetError

Source: TypeAlias = Any  # see above; Biopython's classes cannot be named without importing it

BATCH_SIZE = 1 << 22
_UNNAMED = "sequence"
_WHOLE = 1 << 62
# Text that no file is likely to be called: none, lines, or a header, or letters that spell no word.
_PLAINLY_SEQUENCE = re.compile(
    r""" | [^\n]*\n.* | [>@].* | [acgt]+ | [ACGTUNacgt]*[ACGTUN][ACGTUNacgt]* | [ACGTUNRYKMSW-]{8,}
    | [A-Z*-]{16,} | (?i:[ACGTUN\ -]{8,} | [ACGTUNRYKMSWBDHVX\ -]{16,}) | [^/]{256,}""",
    re.VERBOSE | re.DOTALL,
)
_FILE_TEXT = re.compile(rb"(?:\s|\xef\xbb\xbf)*(?:[>@;#]|LOCUS |ID   )")
_log = logging.getLogger("cdnazip")


@dataclass(frozen=True)
class Named:
    """One item of a mapping."""

    name: str
    source: Source


class _Reading(NamedTuple):
    alphabet: Alphabet | None
    batch_size: int
    split_records: bool
    reference: Reference | None


class ForeignFileError(EmptyError):
    """A file that was found in a folder or collection holds something else."""


def read(
    source: Source,
    *,
    regions: Regions = "all",
    annotation: StrPath | Annotation | None = None,
    alphabet: Alphabet | None = DNA,
    reference: ReferenceLike = None,
) -> Records:
    """All the records of `source`, which must hold at least one base. See `read_batches` for the options."""
    options: dict[str, Any] = {"regions": regions, "annotation": annotation, "alphabet": alphabet}
    records = join(list(read_batches(source, batch_size=_WHOLE, reference=reference, **options)))
    if not len(records.bases):
        what = "bases" if records.alphabet == DNA else "amino acids"
        raise EmptyError(records.source, what if regions == "all" else f"{regions} {what}")
    return records


def read_batches(
    source: Source,
    *,
    regions: Regions = "all",
    annotation: StrPath | Annotation | None = None,
    alphabet: Alphabet | None = DNA,
    batch_size: int = BATCH_SIZE,
    split_records: bool = False,
    reference: ReferenceLike = None,
) -> Iterator[Records]:
    """Whole records, about `batch_size` bytes at a time. A record may have no bases.

    `annotation` is GFF3 or GTF whose features replace the records' own. `regions` keeps the bases inside
    or outside the CDS features. `alphabet` is DNA, PROTEIN, or None for whichever the letters fit.
    With `split_records` a file's long record is cut too, unless features are wanted: see `Records.resumed`.
    `reference` is for the archives that need one.
    """
    if regions not in get_args(Regions):
        raise InputError(f"regions must be all, coding or noncoding, not {regions!r}")
    features = read_annotation(annotation)
    placer, last, has_cds = features and Placer(features), None, False
    split_records = split_records and features is None and regions == "all"
    for batch in _batches(source, _Reading(alphabet, batch_size, split_records, load_reference(reference))):
        if last is not None and batch.alphabet != last.alphabet:
            raise InputError(f"{batch.source} is {batch.alphabet.name}, but {last.source} is not")
        last = batch = placer.place(batch) if placer else batch
        has_cds = has_cds or any(each.kind == "CDS" for own in batch.features for each in own)
        yield select(batch, regions)
    if last is None:
        raise InputError("no sequence was given")
    if placer:
        placer.finish()
    if regions != "all" and not has_cds:
        raise InputError(f"{last.source} has no CDS features; give a GenBank or EMBL file, or --annotation")


def read_annotation(annotation: StrPath | Annotation | None) -> Annotation | None:
    """For several calls of `read`: the file may be a pipe, which can be read only once."""
    if annotation is None or isinstance(annotation, Annotation):
        return annotation
    with open_decoded(annotation) as (name, chunks):
        return parse_annotation(lines_of(chunks), name)


def is_path(source: Source) -> bool:
    """Whether `source` names a file or standard input, rather than being sequence itself."""
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    return not _PLAINLY_SEQUENCE.fullmatch(source) or (len(source) < 4096 and os.path.lexists(source))


def each_source(sources: Source) -> list[Source]:
    """For a function that reports on each of several sources: `sources` as a list, even if it is one."""
    if isinstance(sources, Mapping):
        return [Named(str(name), source) for name, source in sources.items()]
    return [sources] if is_single(sources) else list(rows_of(sources))


def rows_of(items: Iterable[Any]) -> Iterable[Any]:
    """A data frame would give the names of its columns."""
    if not hasattr(items, "columns"):
        return items
    if len(items.columns) != 1:
        raise InputError(f"give one column of the data frame, not all {len(items.columns)}")
    return cast("Iterable[Any]", items.to_numpy()[:, 0])  # type: ignore[attr-defined]


def is_single(source: Source) -> bool:
    if isinstance(source, np.ndarray):
        return source.dtype.kind in "iu" and source.ndim == 1
    single = isinstance(source, str | bytes | bytearray | os.PathLike | Record | Records | io.IOBase)
    return single or _is_biopython(source) or not isinstance(source, Iterable)


def _is_biopython(source: Source) -> bool:
    return hasattr(source, "reverse_complement")


def flatten(source: Source) -> Iterator[Source]:
    """The single sources in lists of any depth. A mapping gives each item as `Named`."""
    if is_single(source):
        yield source
    else:
        for each in each_source(source) if isinstance(source, Mapping) else rows_of(source):
            yield from flatten(each)


def _batches(source: Source, reading: _Reading, unnamed: str = _UNNAMED) -> Iterator[Records]:
    # Neighbouring sequences in memory share a scan, which matters for a list of many short strings.
    items = (_as_entry(each, unnamed) for each in flatten(source))
    for are_entries, group in groupby(items, lambda item: type(item) is Entry):
        if are_entries:
            yield from _read_entries(group, reading, unnamed)
            continue
        for item in group:
            if isinstance(item, Named):
                batches = _batches(item.source, reading, item.name)
                yield from (replace(batch, source=item.name) for batch in batches)
            elif isinstance(item, Record | Records):
                yield _as_records(item, reading.alphabet)
            elif isinstance(item, bytes):
                yield from read_text(iter([item]), unnamed, reading.alphabet, reading.batch_size)
            elif isinstance(item, File):
                yield from _read_file(item, reading)
            elif isinstance(item, io.IOBase):
                name = str(getattr(item, "name", "") or _UNNAMED)
                yield from _read_file(File(name, cast("IO[Any]", item), reading.reference), reading)
            else:
                yield from _read_path(item, reading)


def _read_entries(entries: Iterator[Entry], reading: _Reading, unnamed: str) -> Iterator[Records]:
    """A single record gives the source its name."""
    first = list(islice(entries, 2))
    name = header_names(first[0].header + "\n")[0] if len(first) == 1 else ""
    return read_entries(chain(first, entries), name or unnamed, reading.alphabet, reading.batch_size)


def _as_entry(source: Source, unnamed: str) -> Source:
    """An `Entry` for one sequence in memory, bytes for a file's text, and anything else as it is."""
    if isinstance(source, Record | Records | io.IOBase | Named | File) or is_path(source):
        return source
    if isinstance(source, str | bytes | bytearray):
        text = source.encode(errors="replace") if isinstance(source, str) else bytes(source)
        return text if _FILE_TEXT.match(text) or b">" in text else Entry(unnamed, text)
    if isinstance(source, np.ndarray):
        if len(source) and not 0 <= source.min() <= source.max() <= 3:
            raise InputError("an array of bases must hold only the codes 0 to 3")
        return Entry(unnamed, DNA.spell(source).encode())
    if _is_biopython(source):
        return from_biopython(source, unnamed) if hasattr(source, "seq") else Entry(unnamed, bytes(source))
    raise InputError(f"cannot read sequence from {type(source).__name__}: give a path, a string or a record")


def _as_records(item: Record | Records, alphabet: Alphabet | None) -> Records:
    if isinstance(item, Record):
        item = Records(
            item.name,
            item.header.encode() + b"\n",
            item.bases,
            np.array([0, len(item.bases)]),
            np.array([item.length]),
            item.stretch_offsets,
            item.stretch_positions,
            [item.features],
            item.alphabet,
        )
    if alphabet not in (None, item.alphabet):
        raise InputError(f"{item.source} was read as {item.alphabet.name}, which cannot be used here")
    return item


def _read_path(path: StrPath, reading: _Reading) -> Iterator[Records]:
    any_read = False
    for file in files_in(path, reading.reference):
        try:
            for batch in _read_file(file, reading):
                any_read = True
                yield replace(batch, source=os.fspath(path)) if file.found_as else batch
        except EmptyError as error:
            if not file.found_as:
                raise
            _log.warning("%s, and is passed over", error)
    if not any_read:
        raise EmptyError(os.fspath(path), "sequence")


def _read_file(file: File, reading: _Reading) -> Iterator[Records]:
    alphabet, batch_size, split_records, _ = reading
    skipped, batch = 0, None
    try:
        with file.open() as chunks:
            for batch in read_text(chunks, file.name, alphabet, batch_size, split_records=split_records):
                skipped += batch.skipped
                yield batch
    except WrongAlphabetError as error:
        if not (file.found_as and error.from_the_start):
            raise
        raise ForeignFileError(file.name, (alphabet or DNA).name) from error
    if batch is not None and skipped:
        wanted = "A, C, G, T or U" if batch.alphabet == DNA else "one of the 20 amino acids"
        _log.warning("%s: skipped %s letters that are not %s", file.name, f"{skipped:,}", wanted)
