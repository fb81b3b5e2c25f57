import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cdnazip.cli.messages import counted, report_error, say
from cdnazip.cli.options import Gzip, MaxSize, Quiet, References, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.errors import ArchiveError, CdnazipError, InputError

_MOST_LINES = 10  # about files that are in the way. Every lost member is named.


def command(
    archive: Annotated[Path, typer.Argument(metavar="ARCHIVE", help="A collection; - is standard input.")],
    members: Annotated[
        list[str] | None,
        typer.Argument(metavar="MEMBER...", help="Names, folders or patterns like '*.fa'.  [default: all]"),
    ] = None,
    directory: Annotated[
        Path | None,
        typer.Option("--directory", "-C", metavar="DIR", help="Restore under this folder.  [default: .]"),
    ] = None,
    to_stdout: Annotated[
        bool, typer.Option("--stdout", "-c", help="Write the members end to end to standard output.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", "-f", help="Replace existing files.")] = False,
    gzip: Gzip = False,
    references: References = None,
    max_size: MaxSize = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Restore the files of a collection, or some of them.

    Nothing is written outside the folder. After damage, all that is still whole is restored.

    \b
    Examples:
      cdnazip unpack strains.cdz
      cdnazip unpack strains.cdz 'strains/ERR17*' -C restored
      cdnazip unpack strains.cdz strains/k12.fa -c | grep '>'
    """
    from cdnazip.archive.collection.restoring import unpack

    if directory and to_stdout:
        raise typer.BadParameter("give -C or -c, not both")
    is_piped = str(archive) == "-"
    if is_piped and sys.stdin.isatty():
        raise InputError("an archive is not read from a terminal; name a file, or redirect")
    if to_stdout and gzip and sys.stdout.isatty():
        raise InputError("compressed bytes are not written to a terminal; redirect them")
    label, size = ("stdin", None) if is_piped else (str(archive), archive.stat().st_size)
    output: Any = sys.stdout.buffer if to_stdout else directory or "."
    faults = _Faults(label)
    try:
        with progress_bar(label, None if members else size, quiet=quiet) as progress:
            report = unpack(
                sys.stdin.buffer if is_piped else archive,
                output,
                members=members or None,
                gzip=gzip,
                force=force,
                threads=threads,
                reference=references,
                max_size=max_size,
                progress=progress,
                on_error=faults.note,
            )
    except CdnazipError as error:
        report_error(error, label)
        raise typer.Exit(1) from error
    if faults.any:
        say(f"cdnazip: {label}: {counted(report.members, 'member')} restored, and {len(report.failed):,} not")
        raise typer.Exit(1)
    if not quiet:
        place = f", in {directory}" if directory else ""
        say(f"{label}: {counted(report.members, 'member')}, {report.content_size:,} bytes{place}")


class _Faults:
    def __init__(self, label: str) -> None:
        self._label, self._obstacles, self.any = label, set[str](), False

    def note(self, error: Exception) -> None:
        self.any = True
        if isinstance(error, ArchiveError):
            report_error(error, self._label)
        elif str(error) not in self._obstacles:  # one folder may be in the way of many members
            self._obstacles.add(str(error))
            if len(self._obstacles) <= _MOST_LINES:
                report_error(error)
