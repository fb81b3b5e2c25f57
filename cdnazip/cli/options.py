"""Options that several commands share. A command gives the default: `level: Level = "default"`."""

import logging
import re
from pathlib import Path
from typing import Annotated

import typer

from cdnazip import levels


def _silence_notices(quiet: bool) -> bool:
    if quiet:
        logging.getLogger("cdnazip").setLevel(logging.WARNING)
    return quiet


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,20}) ?(?:([kmgt])(i?))?b?", text.lower().replace(",", "").replace("_", ""))
    if not match:
        raise typer.BadParameter("give a number of bytes, such as 500000, 64M or 1Gi")
    return int(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")


LEVEL_HELP = "Slower levels give smaller archives. exact is very slow, and only for short DNA."
Level = Annotated[levels.Level, typer.Option("--level", "-l", help=LEVEL_HELP)]
Threads = Annotated[
    int | None,
    typer.Option(
        "--threads",
        "-t",
        min=1,
        metavar="N",
        help="Threads to use; results never depend on it.  [default: the cores available]",
    ),
]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="Show no progress and no summary.", callback=_silence_notices)
]
Force = Annotated[bool, typer.Option("--force", "-f", help="Replace an existing output.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")]
REFERENCE_HELP = (
    "A related genome or collection, whose bases need not be stored again. Restoring needs it too. "
    "Several count as one, in order."
)
References = Annotated[list[Path] | None, typer.Option("--reference", metavar="FILE", help=REFERENCE_HELP)]
Recursive = Annotated[
    bool, typer.Option("--recursive", "-r", help="Take the files in folders, at any depth.")
]
MaxSize = Annotated[
    int | None,
    typer.Option(
        "--max-size", metavar="BYTES", parser=parse_size, help="Refuse an archive that holds more than this."
    ),
]
ToStdout = Annotated[bool, typer.Option("--stdout", "-c", help="Write to standard output.")]
Keep = Annotated[bool, typer.Option("--keep", "-k", help="Keep the source, which is the default.")]
RemoveCompressed = Annotated[
    bool,
    typer.Option(
        "--rm-packed",
        help="Remove each .gz, .bz2, .xz or .zst source once its content is verified. --rm keeps those.",
    ),
]
Gzip = Annotated[bool, typer.Option("--gzip", "-z", help="Write x.fa as x.fa.gz, which samtools can index.")]
Archives = Annotated[list[Path], typer.Argument(metavar="FILE", help="Archives; - is standard input.")]
Files = Annotated[
    list[Path] | None, typer.Argument(metavar="FILE", help="Files to read.  [default: standard input]")
]
