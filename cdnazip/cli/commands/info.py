import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from cdnazip.archive.container import Stream
from cdnazip.archive.sources import open_as_is
from cdnazip.archive.summary import ArchiveInfo, summarise
from cdnazip.cli.messages import printable, report_error
from cdnazip.cli.options import Archives, MaxSize
from cdnazip.cli.tables import Column, Format, write_rows
from cdnazip.errors import CdnazipError

_STREAMS = "bases", *(stream.name.lower() for stream in Stream), "container"
_COLUMNS = [
    *map(Column, ("file", "level", "reference", "blocks", "content_size", "general_size", "archive_size")),
    Column("bases"),
    Column("bits_per_base", ".4f"),
    *(Column(f"stored_{name}") for name in _STREAMS),
    Column("ratio", ".4f"),
]


def command(
    files: Archives,
    records: Annotated[bool, typer.Option("--records", help="List each record's name and length.")] = False,
    max_size: MaxSize = None,
    format: Format = "table",
) -> None:
    """Show what archives hold, without decoding their bases.

    \b
    Examples:
      cdnazip info genome.fa.cdz
      cdnazip info --records --format tsv genome.fa.cdz
    """
    failures: list[Path] = []

    def each_archive() -> Iterator[tuple[str, ArchiveInfo]]:
        for path in files:
            try:
                yield str(path), _read(sys.stdin.buffer if str(path) == "-" else path, records, max_size)
            except (CdnazipError, OSError) as error:
                report_error(error, path)
                failures.append(path)

    if format == "table":
        for name, info in each_archive():
            print(printable(name), *(f"  {label:<13}{value}" for label, value in _facts(info)), sep="\n")
            if info.records is not None:
                print()
                write_rows([Column("name"), Column("length")], info.records, format)
    elif records:
        rows = ((name, *record) for name, info in each_archive() for record in info.records or ())
        write_rows([Column("file"), Column("name"), Column("length")], rows, format)
    else:
        write_rows(_COLUMNS, (_row(*each) for each in each_archive()), format)
    if failures:
        raise typer.Exit(1)


def _read(file: Any, records: bool, max_size: int | None) -> ArchiveInfo:
    if records:
        from cdnazip.archive.api import info

        return info(file, records=True, max_size=max_size)
    with open_as_is(file) as stream:
        return summarise(stream, max_size)


def _facts(info: ArchiveInfo) -> Iterator[tuple[str, str]]:
    yield "level", ", ".join(info.levels)
    for key in info.references:
        yield (
            "reference",
            f"{printable(key.name) or '(unnamed)'}, {key.bases:,} bases, digest {key.digest.hex()}",
        )
    yield "original", f"{info.content_size:,} bytes in {info.blocks:,} block{'s' * (info.blocks != 1)}"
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
    return name, ",".join(info.levels), reference, *sizes, info.bits_per_base, *stored, info.ratio
