import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from cdnazip.archive.container import Stream
from cdnazip.archive.sources import open_as_is
from cdnazip.archive.summary import ArchiveInfo, summarise
from cdnazip.cli.messages import counted, printable, report_error
from cdnazip.cli.options import Archives, MaxSize
from cdnazip.cli.tables import Column, Format, write_rows
from cdnazip.errors import CdnazipError, InputError

# Programs may take columns by position, so a new one goes last.
_STREAMS = (
    "bases",
    *(stream.name.lower() for stream in Stream if stream < Stream.RUNS),
    "container",
    "runs",
    "members",
)
_COLUMNS = [
    *map(Column, ("file", "level", "reference", "blocks", "content_size", "general_size", "archive_size")),
    Column("bases"),
    Column("bits_per_base", ".4f"),
    *(Column(f"stored_{name}") for name in _STREAMS),
    Column("ratio", ".4f"),
    Column("members"),
]
_MEMBER_COLUMNS = [
    Column("name"),
    Column("size", ","),
    Column("cost", ","),
    Column("mode"),
    Column("modified"),
]


def command(
    files: Archives,
    members: Annotated[
        bool, typer.Option("--members", help="List a collection's files, their sizes and what each cost.")
    ] = False,
    records: Annotated[bool, typer.Option("--records", help="List each record's name and length.")] = False,
    references: Annotated[
        list[Path] | None,
        typer.Option(
            "--reference", metavar="FILE", help="The archive's reference, if --records asks for it."
        ),
    ] = None,
    max_size: MaxSize = None,
    format: Format = "table",
) -> None:
    """Show what archives hold, without decoding their bases.

    \b
    Examples:
      cdnazip info genome.fa.cdz
      cdnazip info --members strains.cdz
      cdnazip info --records --format tsv genome.fa.cdz
    """
    if members and records and format != "table":
        raise typer.BadParameter(f"--format {format} has one kind of row: give --members or --records")
    failures: list[Path] = []

    def each_archive() -> Iterator[tuple[str, ArchiveInfo]]:
        for path in files:
            try:
                info = _read(sys.stdin.buffer if str(path) == "-" else path, records, references, max_size)
                if members and info.members is None:
                    raise InputError(
                        "it is not a collection, so it has no members; --records lists sequences"
                    )
            except (CdnazipError, OSError) as error:
                report_error(error, path)
                failures.append(path)
            else:
                yield str(path), info

    if format == "table":
        for name, info in each_archive():
            print(printable(name), *(f"  {label:<13}{value}" for label, value in _facts(info)), sep="\n")
            if members:
                print()
                write_rows(_MEMBER_COLUMNS, _member_rows(info), format)
            if info.records is not None:
                print()
                write_rows([Column("name"), Column("length")], info.records, format)
    elif members:
        listed = ((name, *row) for name, info in each_archive() for row in _member_rows(info))
        write_rows([Column("file"), *_MEMBER_COLUMNS], listed, format)
    elif records:
        rows = ((name, *record) for name, info in each_archive() for record in info.records or ())
        write_rows([Column("file"), Column("name"), Column("length")], rows, format)
    else:
        write_rows(_COLUMNS, (_row(*each) for each in each_archive()), format)
    if failures:
        raise typer.Exit(1)


def _read(file: Any, records: bool, references: list[Path] | None, max_size: int | None) -> ArchiveInfo:
    if records:
        from cdnazip.archive.api import info

        return info(file, records=True, reference=references, max_size=max_size)
    with open_as_is(file) as stream:
        return summarise(stream, max_size)


def _facts(info: ArchiveInfo) -> Iterator[tuple[str, str]]:
    yield "level", ", ".join(info.levels)
    for key in info.references:
        yield (
            "reference",
            f"{printable(key.name) or '(unnamed)'}, {key.bases:,} bases, digest {key.digest.hex()}",
        )
    if info.members is not None:
        yield "members", f"{len(info.members):,}"
    yield "original", f"{info.content_size:,} bytes in {counted(info.blocks, 'block')}"
    if info.general_size:
        yield "not DNA", f"{info.general_size:,} bytes, which went to a general-purpose compressor"
    yield "archive", f"{info.archive_size:,} bytes, ratio {info.ratio:.2f}"
    yield "bases", f"{info.bases:,}"
    if info.bases:
        yield "bits/base", f"{info.bits_per_base:.4f}"
    width = len(f"{info.archive_size:,}")
    for index, (stream, size) in enumerate(info.streams.items()):
        yield "" if index else "streams", f"{stream:<12}{size:>{width},} bytes"


def _row(name: str, info: ArchiveInfo) -> tuple[object, ...]:
    reference = ",".join(key.name or key.digest.hex() for key in info.references) or None
    sizes = info.blocks, info.content_size, info.general_size, info.archive_size, info.bases
    stored = (info.streams.get(stream, 0) for stream in _STREAMS)
    members = None if info.members is None else len(info.members)
    return name, ",".join(info.levels), reference, *sizes, info.bits_per_base, *stored, info.ratio, members


def _member_rows(info: ArchiveInfo) -> Iterator[tuple[object, ...]]:
    for member in info.members or ():
        yield member.name, member.size, member.cost, f"{member.mode:03o}", _date(member.mtime_ns // 10**9)


def _date(seconds: int) -> str | None:
    try:
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
    except (OverflowError, OSError):
        return None
