"""`cdnazip` with no command, which is a filter as gzip is."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from cdnazip.cli.options import Files, Force, Keep, Level, Quiet, References, Threads, ToStdout

_PROGRAM_OPTIONS = ("-h", "--help", "-V", "--version", "--")


def is_wanted(arguments: Sequence[str]) -> bool:
    """With no arguments, someone at a terminal wants help."""
    if not arguments:
        return not (sys.stdin.isatty() or sys.stdout.isatty())
    return arguments[0].startswith("-") and arguments[0] not in _PROGRAM_OPTIONS


def command(
    files: Files = None,
    restores: Annotated[bool, typer.Option("--decompress", "-d", help="Decompress.")] = False,
    to_stdout: ToStdout = False,
    force: Force = False,
    keep: Keep = False,
    level: Level = "default",
    references: References = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Compress standard input to standard output, or with -d decompress it.

    -d ignores --level, since tar gives the same options both ways. Files may be named with -c or -d.

    \b
    Examples:
      tar -I cdnazip -cf run.tar.cdz run/
      tar -I cdnazip -xf run.tar.cdz
    """
    from cdnazip.cli.commands import compress, decompress

    if files and not (restores or to_stdout) and list(map(str, files)) != ["-"]:
        raise typer.BadParameter("options follow their command, as in: cdnazip compress -l fast x.fa")
    if restores:
        decompress.command(
            files, to_stdout=to_stdout, force=force, references=references, threads=threads, quiet=True
        )
    else:
        compress.command(
            files,
            to_stdout=True,
            force=force,
            level=level,
            references=references,
            threads=threads,
            quiet=True,
        )
