import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cdnazip.cli.listings import lines_of
from cdnazip.cli.messages import report_error, say
from cdnazip.cli.options import REFERENCE_HELP, Force, MaxSize, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.errors import CdnazipError, InputError
from cdnazip.executors import thread_count
from cdnazip.gzipping import restoring_to
from cdnazip.outputs import atomic_output

_WRITE_LETTERS = 1 << 20
_STRAND_MARKS = {"rc": ("", "/rc"), "sign": ("(+)", "(-)"), "no": ("", "")}  # forward, and reverse
_BED_LINE = re.compile(r"\S+\s+\d+\s+\d+(\s|$)")


def command(
    archive: Annotated[Path, typer.Argument(metavar="ARCHIVE")],
    regions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="REGION...",
            help="NAME or NAME:START-END, counted from 1 with both ends included. "
            "In a collection, NAME@MEMBER:START-END.",
        ),
    ] = None,
    region_file: Annotated[
        Path | None,
        typer.Option("--region-file", "-R", metavar="FILE", help="Take regions from this file, one a line."),
    ] = None,
    reverse_complement: Annotated[
        bool, typer.Option("--reverse-complement", "-i", help="Print the other strand.")
    ] = False,
    mark_strand: Annotated[
        Literal["rc", "sign", "no"],
        typer.Option(
            help="Add /rc to the name of a reverse complement, (+) or (-) to every name, or nothing."
        ),
    ] = "rc",
    length: Annotated[int, typer.Option("--length", "-n", min=1, metavar="N", help="Letters a line.")] = 60,
    output: Output = None,
    force: Force = False,
    references: Annotated[
        list[Path] | None, typer.Option("--reference", "-r", metavar="FILE", help=REFERENCE_HELP)
    ] = None,
    max_size: MaxSize = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Print regions as FASTA, like samtools faidx.

    Only the blocks that hold them are decoded, so it is quickest after `--seekable`.

    \b
    Examples:
      cdnazip extract genome.fa.cdz chrX:1,000,000-1,000,500 chrM
      cdnazip extract genome.fa.cdz --region-file genes.txt --reverse-complement
      cdnazip extract strains.cdz contig1@strains/k12.fa:100-900
    """
    from cdnazip.archive.api import extract

    if not regions and not region_file:
        raise typer.BadParameter(
            "name a region, or give --region-file" + " (-r is --reference)" * bool(references)
        )
    if str(archive) == str(region_file) == "-":
        raise typer.BadParameter("the archive and the regions cannot both be standard input")
    wanted = [*(_regions_in(region_file) if region_file else ()), *(regions or ())]
    with contextlib.ExitStack() as stack:
        sink: Any = sys.stdout.buffer
        if output and str(output) != "-":
            inputs = [archive, *(references or ()), *filter(None, [region_file])]
            sink = stack.enter_context(atomic_output(output, inputs=inputs, overwrite=force))
            sink = stack.enter_context(restoring_to(sink, output.suffix, thread_count(threads)))
        try:
            with progress_bar(str(archive), quiet=quiet) as progress:
                excerpts = extract(
                    sys.stdin.buffer if str(archive) == "-" else archive,
                    wanted,
                    reverse_complement=reverse_complement,
                    threads=threads,
                    reference=references,
                    max_size=max_size,
                    progress=progress,
                )
        except CdnazipError as error:
            report_error(error, archive)
            raise typer.Exit(1) from error
        mark = _STRAND_MARKS[mark_strand][reverse_complement]
        for region, letters in excerpts:
            if not letters:
                say(f"cdnazip: {region} is empty: it lies outside its record, whose positions count from 1")
            # A member's name may hold a line feed, which would end the header.
            sink.write(b">" + os.fsencode(region + mark).replace(b"\n", b"\\n") + b"\n")
            for lines in _wrapped(letters, length):
                sink.write(lines)


def _regions_in(file: Path) -> list[str]:
    regions = [line.strip() for line in lines_of(file)]
    if regions and _BED_LINE.match(regions[-1]):
        raise InputError(f"{file} looks like BED; write each region as NAME:START-END, counted from 1")
    return regions


def _wrapped(letters: str, width: int) -> Iterator[bytes]:
    step = width * max(_WRITE_LETTERS // width, 1)
    for start in range(0, len(letters), step):
        starts = range(start, min(start + step, len(letters)), width)
        yield "".join([letters[at : at + width] + "\n" for at in starts]).encode("latin-1")
