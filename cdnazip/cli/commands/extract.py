import contextlib
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cdnazip.cli.messages import report_error, say
from cdnazip.cli.options import REFERENCE_HELP, Force, MaxSize, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.errors import CdnazipError
from cdnazip.outputs import atomic_output

_LINE_LETTERS = 60
_WRITE_LETTERS = _LINE_LETTERS << 14


def command(
    archive: Annotated[Path, typer.Argument(metavar="ARCHIVE")],
    regions: Annotated[
        list[str], typer.Argument(metavar="NAME[:START-END]", help="Counted from 1, both ends included.")
    ],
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

    Only the blocks that hold them are decoded, so it is quickest after `compress --seekable`.

    \b
    Example:
      cdnazip extract genome.fa.cdz chrX:1,000,000-1,000,500 chrM
    """
    from cdnazip.archive.api import extract

    with contextlib.ExitStack() as stack:
        sink = sys.stdout.buffer
        if output and str(output) != "-":
            inputs = [archive, *(references or ())]
            sink = stack.enter_context(atomic_output(output, inputs=inputs, overwrite=force))
        source = sys.stdin.buffer if str(archive) == "-" else archive
        try:
            with progress_bar(str(archive), quiet=quiet) as progress:
                excerpts = extract(
                    source,
                    regions,
                    threads=threads,
                    reference=references,
                    max_size=max_size,
                    progress=progress,
                )
        except CdnazipError as error:
            report_error(error, archive)
            raise typer.Exit(1) from error
        for region, letters in excerpts:
            if not letters:
                say(f"cdnazip: {region} is empty: it lies outside its record, whose positions count from 1")
            sink.write(b">" + os.fsencode(region) + b"\n")
            for start in range(0, len(letters), _WRITE_LETTERS):
                starts = range(start, min(start + _WRITE_LETTERS, len(letters)), _LINE_LETTERS)
                sink.write(
                    "".join([letters[at : at + _LINE_LETTERS] + "\n" for at in starts]).encode("latin-1")
                )
