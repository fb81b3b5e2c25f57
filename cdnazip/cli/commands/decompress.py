import sys
from functools import partial
from typing import Annotated

import typer

from cdnazip.cli.options import (
    Files,
    Force,
    Gzip,
    Keep,
    MaxSize,
    Output,
    Quiet,
    Recursive,
    References,
    Threads,
    ToStdout,
)
from cdnazip.errors import InputError


def command(
    files: Files = None,
    output: Output = None,
    to_stdout: ToStdout = False,
    force: Force = False,
    keep: Keep = False,
    remove: Annotated[
        bool, typer.Option("--rm", help="Remove each archive once its content is checked and synced.")
    ] = False,
    gzip: Gzip = False,
    recursive: Recursive = False,
    references: References = None,
    max_size: MaxSize = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Restore files: x.fa.cdz becomes x.fa.

    \b
    Examples:
      cdnazip decompress genome.fa.cdz
      cdnazip decompress reads.fq.cdz -o reads.fq.gz
      cdnazip decompress -c genome.fa.cdz | grep '>'
    """
    from cdnazip.archive.api import decompress_file
    from cdnazip.archive.sources import content_name, gzipped_name
    from cdnazip.cli import batch
    from cdnazip.cli.jobs import STANDARD, plan_jobs

    remove = remove and not keep

    jobs = plan_jobs(
        files,
        gzipped_name if gzip else content_name,
        of_archives=True,
        recursive=recursive,
        output=output,
        to_stdout=to_stdout,
        force=force,
        remove=remove,
        references=references or (),
    )
    if any(job.source == STANDARD for job in jobs) and sys.stdin.isatty():
        raise InputError("an archive is not read from a terminal; name a file, or redirect")
    if gzip and any(job.output == STANDARD for job in jobs) and sys.stdout.isatty() and not force:
        raise InputError("compressed bytes are not written to a terminal; name a file, use -o, or redirect")
    # Only a name that the user chose asks for gzip.
    action = partial(
        decompress_file, gzip=gzip or (None if output else False), force=force, sync=remove, max_size=max_size
    )
    batch.run_jobs(
        jobs,
        action,
        partial(batch.size_line, compressed=False),
        removal=batch.Removal(remove),
        threads=threads,
        references=references or (),
        quiet=quiet,
    )
