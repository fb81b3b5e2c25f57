import sys
from functools import partial
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, Annotated

import typer

from cdnazip.cli.cluster import Scheduler
from cdnazip.cli.messages import counted, say
from cdnazip.cli.options import (
    Files,
    Force,
    Keep,
    Level,
    Output,
    Quiet,
    Recursive,
    References,
    RemoveCompressed,
    Threads,
    ToStdout,
    parse_size,
)
from cdnazip.errors import InputError

if TYPE_CHECKING:
    from cdnazip.cli.jobs import Job


def command(
    files: Files = None,
    output: Output = None,
    to_stdout: ToStdout = False,
    force: Force = False,
    keep: Keep = False,
    remove: Annotated[
        bool,
        typer.Option("--rm", help="Remove each source once its archive is decoded, compared and synced."),
    ] = False,
    remove_compressed: RemoveCompressed = False,
    recursive: Recursive = False,
    level: Level = "default",
    references: References = None,
    seekable: Annotated[
        bool, typer.Option("--seekable", help="Use blocks small enough for a quick `extract`.")
    ] = False,
    block_size: Annotated[
        int | None,
        typer.Option(
            metavar="BYTES",
            parser=parse_size,
            help="Code blocks of this size separately, such as 200M, which bounds memory.",
        ),
    ] = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Compress files: x.fa and x.fa.gz become x.fa.cdz.

    Any file comes back byte for byte, except that a .gz, .bz2, .xz or .zst comes back as its content. For
    many similar genomes, or a pair of read files, `pack` does better than one archive each.

    \b
    Examples:
      cdnazip compress genome.fa
      cdnazip compress -r genomes/
      cdnazip compress --rm-packed reads/*.fq.gz
      cdnazip compress --reference k12.fa --rm strains/*.fa
    """
    from cdnazip.archive.api import compress_file
    from cdnazip.archive.sizes import choose_block_size
    from cdnazip.archive.sources import SUFFIX, archive_name
    from cdnazip.cli import batch
    from cdnazip.cli.jobs import STANDARD, plan_jobs

    try:
        choose_block_size(level, block_size, seekable)
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    removal = batch.Removal() if keep else batch.Removal(remove, remove_compressed)

    def name_output(source: Path) -> Path:
        if source.suffix == SUFFIX and not force:
            raise InputError(f"it already ends in {SUFFIX}; use -f to compress it again")
        return archive_name(source)

    jobs = plan_jobs(
        files,
        name_output,
        of_archives=False,
        recursive=recursive,
        output=output,
        to_stdout=to_stdout,
        force=force,
        remove=any(removal),
        references=references or (),
    )
    if any(job.output == STANDARD for job in jobs) and sys.stdout.isatty() and not force:
        raise InputError("compressed bytes are not written to a terminal; name a file, use -o, or redirect")
    action = partial(compress_file, level=level, block_size=block_size, seekable=seekable, force=force)
    advice = None if quiet else _advice_on_mates(jobs)  # before any is removed
    batch.run_jobs(
        jobs,
        partial(batch.verified, action, removal) if any(removal) else action,
        partial(batch.size_line, compressed=True),
        removal=removal,
        threads=threads,
        references=references or (),
        quiet=quiet,
        passes=1 + removal.plain,
        scheduler=scheduler,
        force=force,
    )
    if advice:
        say(advice)


def _advice_on_mates(jobs: "list[Job]") -> str | None:
    files = [job.source for job in jobs if job.status and S_ISREG(job.status.st_mode) and not job.refusal]
    if len(files) < 2:
        return None
    from cdnazip.archive.collection.feeding import mates_among

    if not (pairs := mates_among(files)):
        return None
    more = f", as are {counted(len(pairs) - 1, 'more pair')}" if pairs[1:] else ""
    return f"{pairs[0][0]} and {pairs[0][1]} are mates{more}: `cdnazip pack` would store them in less"
