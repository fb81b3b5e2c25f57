import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cdnazip import levels
from cdnazip.cli.listings import lines_of
from cdnazip.cli.messages import counted, needs, report_error, say
from cdnazip.cli.options import LEVEL_HELP, Force, Keep, Quiet, References, RemoveCompressed, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.errors import ArchiveError, InputError
from cdnazip.outputs import descriptor_of, is_stream

if TYPE_CHECKING:
    from cdnazip.archive.collection.writing import PackReport


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The collection; - is standard output.")
    ],
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH...", help="Files and folders.")] = None,
    files_from: Annotated[
        Path | None,
        typer.Option(metavar="LIST", help="Take more paths from this file, one a line; - is standard input."),
    ] = None,
    append: Annotated[
        bool, typer.Option("--append", "-a", help="Add to the collection, if it exists.")
    ] = False,
    force: Force = False,
    keep: Keep = False,
    remove: Annotated[
        bool, typer.Option("--rm", help="Remove the files once the archive is decoded, compared and synced.")
    ] = False,
    remove_compressed: RemoveCompressed = False,
    level: Annotated[
        levels.Level | None,
        typer.Option("--level", "-l", help=f"{LEVEL_HELP}  [default: default, or the collection's own]"),
    ] = None,
    references: References = None,
    seekable: Annotated[
        bool, typer.Option("--seekable", help="Make one member quick to take out, at some cost in size.")
    ] = False,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Store many files in one archive, a collection.

    What they share is stored once. Any file is allowed, and keeps its path, mode and time. x.fa.gz is
    stored as x.fa.

    \b
    Examples:
      cdnazip pack strains/ -o strains.cdz
      cdnazip pack --append new/*.fa.gz -o strains.cdz
      find . -name '*.fna' | cdnazip pack --files-from - -o all.cdz
    """
    from cdnazip.archive.api import load_reference
    from cdnazip.archive.collection.removing import remove_sources
    from cdnazip.archive.collection.writing import Packer

    if not paths and not files_from:
        raise typer.BadParameter("name some files or folders, or give --files-from")
    if "-" in (paths or ()):
        raise typer.BadParameter("a member needs a name, so standard input cannot be one; use `compress`")
    remove, remove_compressed = remove and not keep, remove_compressed and not keep
    removes, to_stdout = remove or remove_compressed, str(output) == "-" or descriptor_of(output) == 1
    if (removes or append) and (to_stdout or is_stream(output)):
        raise typer.BadParameter(f"{'--append' if append else '--rm'} needs a regular file as the output")
    if to_stdout and sys.stdout.isatty() and not force:
        raise InputError("compressed bytes are not written to a terminal; name a file, or redirect")
    sink: Any = sys.stdout.buffer if to_stdout else output
    label, reference = "stdout" if to_stdout else str(output), load_reference(references)
    wanted = [*(paths or ()), *(_paths_in(files_from) if files_from else ())]
    packer = Packer(wanted, sink, reference, append=append, force=force)
    total = packer.content_size and packer.content_size * (1 + removes)
    try:
        with progress_bar(label, total, quiet=quiet) as progress:
            report = packer.run(level, threads, seekable, removes, progress)
    except ArchiveError as error:
        report_error(error, label)
        raise typer.Exit(1) from error
    errors = remove_sources(packer.sources, reference, plain=remove, compressed=remove_compressed)
    for each in errors:
        report_error(each)
    if not quiet:
        say(_closing_line(label, report))
    if errors or report.changed:
        raise typer.Exit(1)


def _paths_in(listing: Path) -> list[str]:
    """Spaces around a path are dropped, unless they are part of a file's name."""
    return [line if os.path.lexists(line) else line.strip(" \t") or line for line in lines_of(listing)]


def _closing_line(label: str, report: "PackReport") -> str:
    is_added = report.growth != report.archive_size
    line = f"{label}: {counted(report.members, 'member')}{' added' * is_added}"
    if report.growth > 0:
        line += f", {report.content_size:,} -> {report.growth:,} bytes"
        line += f", ratio {report.content_size / report.growth:.2f}"
    return line + f", now {report.archive_size:,} bytes" * is_added + needs(report.references)
