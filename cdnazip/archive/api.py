"""The public functions of the compressor. Each is safe to call from several threads.

A `reference` is a path (plain, gzipped or .cdz), a binary file, or a file's content as bytes, or a list
of these, which counts as their bases end to end. `threads` is at most the cores available, which is the
default, and never changes a result. An archive whose content is over `max_size` bytes is refused.
"""

import contextlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cdnazip.archive.contents import Contents
from cdnazip.archive.decoding import decoded_files
from cdnazip.archive.reader import ArchiveReader
from cdnazip.archive.reference import MissingReferenceError, Reference, join_references, read_reference
from cdnazip.archive.sizes import choose_block_size
from cdnazip.archive.sources import (
    File,
    archive_name,
    content_name,
    gzipped_name,
    handle_of,
    open_archive,
    open_as_is,
    open_content,
    open_seekable,
    path_of,
)
from cdnazip.archive.summary import ArchiveInfo, Excerpt, bits_per_base, references_of, summarise
from cdnazip.archive.writer import ArchiveWriter
from cdnazip.errors import ArchiveError, CdnazipError, InputError
from cdnazip.gzipping import restoring_to
from cdnazip.levels import Level
from cdnazip.outputs import atomic_output, file_identity, is_stream
from cdnazip.progress import Progress, ignore
from cdnazip.transfer import WholeFile

Data = bytes | bytearray | memoryview
ReferenceLike = File | bytes | Reference | Sequence[File | bytes | Reference] | None

_COMPARE_BYTES = 1 << 20


class Report(NamedTuple):
    output: Path | None  # None for a file object
    content_size: int
    archive_size: int
    bases: int
    base_bytes: int  # of the archive, those that hold the bases
    references: tuple[str, ...]  # the names of those that decoding needs

    @property
    def bits_per_base(self) -> float | None:
        return bits_per_base(self.base_bytes, self.bases)


def compress(
    data: Data,
    *,
    level: Level = "default",
    threads: int | None = None,
    reference: ReferenceLike = None,
    block_size: int | None = None,
    seekable: bool = False,
) -> bytes:
    """Any bytes to an archive."""
    archive = io.BytesIO()
    compress_file(
        _file_of(data, "compress"),
        archive,
        level=level,
        threads=threads,
        reference=reference,
        block_size=block_size,
        seekable=seekable,
    )
    return archive.getvalue()


def decompress(
    data: Data, *, threads: int | None = None, reference: ReferenceLike = None, max_size: int | None = None
) -> bytes:
    """An archive, or several end to end, to the original bytes. Raises ArchiveError for any damage."""
    return b"".join(
        ArchiveReader(_file_of(data, "decompress"), load_reference(reference), threads, None, max_size)
    )


def compress_file(
    source: File,
    output: File | None = None,
    *,
    level: Level = "default",
    threads: int | None = None,
    reference: ReferenceLike = None,
    block_size: int | None = None,
    seekable: bool = False,
    force: bool = False,
    verify: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Compress `source`, by default to its name plus .cdz. Of x.gz or x.xz, the content is stored.

    With `verify`, the archive is decoded, compared with the source and synced before it gets its name.
    `progress` is told how many more bytes of content are done, from any thread, and again in verifying.
    """
    choose_block_size(level, block_size, seekable)
    output = _output_for(source, output, archive_name)
    if verify and not (_is_named_file(source) and _is_named_file(output)):
        raise InputError("verifying needs regular files as both source and output")
    loaded = load_reference(reference)
    if loaded and any(_same_file(path, source) for path in loaded.paths):
        raise InputError("it is the reference itself, so nothing else could restore it")
    with open_content(source) as content, _open_output(output, source, loaded, force, verify) as sink:
        writer = ArchiveWriter(sink, level, block_size, loaded, threads, progress, seekable=seekable)
        writer.add(content)
        writer.finish()
        if verify:
            scale = writer.totals[0] / writer.totals[1]
            sink.seek(0)
            _compare(ArchiveReader(sink, loaded, threads, lambda n: progress and progress(n * scale)), source)
    names = (loaded.key.name,) if loaded else ()
    return Report(path_of(output), *writer.totals, names)


def decompress_file(
    source: File,
    output: File | None = None,
    *,
    gzip: bool | None = None,
    threads: int | None = None,
    reference: ReferenceLike = None,
    force: bool = False,
    sync: bool = False,
    max_size: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Decompress `source`, by default to its name less .cdz.

    With `gzip`, which is the default if `output` ends in .gz, the output is BGZF, unless the content is gzip
    already. With `sync`, the output is on the disk when this returns. `progress` is told how many more bytes
    of the archive are done, from any thread.
    """
    named = None if gzip is False else path_of(output)
    suffix = ".gz" if gzip else named.suffix if named else ""
    output = _output_for(source, output, gzipped_name if gzip else content_name)
    loaded = load_reference(reference)
    with open_as_is(source) as archive, _open_output(output, source, loaded, force, sync) as file:
        reader = ArchiveReader(archive, loaded, threads, progress, max_size)
        with restoring_to(file, suffix, reader.threads) as sink:
            for content in reader:
                sink.write(content)
                del content  # the next block needs its memory
    return report_of(reader.contents, path_of(output))


def report_of(read: Contents, output: Path | None) -> Report:
    names = tuple(key.name for key in references_of(read))
    return Report(output, read.content_size, read.size, read.bases, read.streams["bases"], names)


def info(
    archive: File | bytes,
    *,
    records: bool = False,
    reference: ReferenceLike = None,
    max_size: int | None = None,
) -> ArchiveInfo:
    """Sizes, a collection's members, and with `records` names and lengths. The stored bytes are checked.

    Bases are decoded, and may need the `reference`, only where the records' names cannot be had otherwise.
    """
    with (open_seekable if records else open_as_is)(archive) as stream:
        if not records:
            return summarise(stream, max_size)
        start, summary = stream.tell(), summarise(stream, max_size)
        stream.seek(start)
        if summary.members is None:
            from cdnazip.archive.records import list_records

            return summary._replace(records=list_records(ArchiveReader(stream, load_reference(reference))))
        from cdnazip.archive.collection.reading import Collection
        from cdnazip.archive.collection.records import list_member_records

        with Collection(stream, reference=reference) as collection:
            return summary._replace(records=list_member_records(collection))


def extract(
    archive: File | bytes,
    regions: str | Iterable[str],
    *,
    reverse_complement: bool = False,
    threads: int | None = None,
    reference: ReferenceLike = None,
    max_size: int | None = None,
    progress: Progress | None = None,
) -> list[Excerpt]:
    """Regions written NAME or NAME:START-END, counted from 1 with both ends included.

    In a collection NAME is NAME@MEMBER, unless only one member has such a record.
    """
    from cdnazip.archive.regions import extract_regions, reverse_complement_of

    wanted, loaded = [regions] if isinstance(regions, str) else list(regions), load_reference(reference)
    with open_archive(archive) as (stream, is_collection):
        if is_collection:
            from cdnazip.archive.collection.reading import Collection
            from cdnazip.archive.collection.records import extract_member_regions

            with Collection(stream, reference=loaded, threads=threads, max_size=max_size) as collection:
                excerpts = extract_member_regions(collection, wanted, progress or ignore)
        else:
            excerpts = extract_regions(ArchiveReader(stream, loaded, threads, progress, max_size), wanted)
    if reverse_complement:
        return [Excerpt(region, reverse_complement_of(letters)) for region, letters in excerpts]
    return excerpts


def load_reference(reference: ReferenceLike) -> Reference | None:
    """Read a reference once, to pass to many calls."""
    if reference is None or isinstance(reference, Reference):
        return reference
    if isinstance(reference, Sequence) and not isinstance(reference, str | Data):
        several: Sequence[Any] = reference
        parts = [loaded for each in several if (loaded := load_reference(each))]
        return join_references(parts) if parts else None
    path = path_of(reference)
    file: Any = io.BytesIO(reference) if isinstance(reference, Data) else reference
    if path and str(path) == "-":  # here that is a file's name
        file = path.absolute()
    try:
        return read_reference(decoded_files(file, "the one given"), path)
    except ArchiveError as error:
        if isinstance(error.__cause__, MissingReferenceError):
            raise ArchiveError(
                f"the reference {path or 'given'} needs a reference itself; restore it and give its content"
            ) from error
        raise ArchiveError(f"the reference cannot be read: {error}") from error


def _file_of(data: Data, function: str) -> io.BytesIO:
    try:
        memoryview(data).release()
    except TypeError:
        encoded = 'text.encode() or b"ACGT"' if function == "compress" else "those that compress returned"
        raise TypeError(
            f"{function} takes bytes, such as {encoded}, and not {type(data).__name__}; "
            f"for a path or an open file, use {function}_file"
        ) from None
    return io.BytesIO(data)


def _output_for(source: File, output: File | None, name: Callable[[Path], Path]) -> File:
    if output is not None:
        return output
    if (path := path_of(source)) is None:
        raise InputError("a file object has no name to give its output: pass `output`")
    return name(path)


def _same_file(first: File, second: File) -> bool:
    handles = handle_of(first), handle_of(second)
    identities = [None if each is None else file_identity(each) for each in handles]
    return identities[0] is not None and identities[0] == identities[1]


def _is_named_file(file: File) -> bool:
    path = path_of(file)
    return path is not None and not is_stream(path)


@contextlib.contextmanager
def _open_output(
    output: File, source: File, reference: Reference | None, force: bool, sync: bool
) -> Iterator[Any]:
    path = path_of(output)
    if any(_same_file(output, each) for each in (source, *(reference.paths if reference else ()))):
        raise InputError(f"{path or 'the output file'} is both an input and the output")
    if path is None:
        yield (sink := WholeFile(output))
        sink.drain()
        return
    source_path = path_of(source)
    like = source_path.stat() if source_path and source_path.is_file() else None
    with atomic_output(path, overwrite=force, like=like, sync=sync) as stream:
        yield stream


def _compare(reader: ArchiveReader, source: File) -> None:
    with open_content(source) as original:
        buffer, same = np.empty(_COMPARE_BYTES, np.uint8), True
        for content in reader:
            while content and same:
                count = original.readinto(buffer[: len(content)].data)
                same = count > 0 and np.array_equal(buffer[:count], content[:count])
                content = content[count:]
            del content  # the next block needs its memory
        if not same or original.readinto(buffer.data):
            raise CdnazipError("the archive does not match its source, which may have changed meanwhile")
