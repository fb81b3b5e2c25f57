from functools import partial

from cdnazip.cli.messages import needs
from cdnazip.cli.options import Archives, MaxSize, Quiet, Recursive, References, Threads


def command(
    files: Archives,
    recursive: Recursive = False,
    references: References = None,
    max_size: MaxSize = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Decode archives and check them, writing nothing.

    The exit status is 1 if any is damaged.

    \b
    Example:
      cdnazip test genomes/*.cdz
    """
    from cdnazip.archive.api import decompress_file
    from cdnazip.cli import batch
    from cdnazip.cli.jobs import plan_jobs

    batch.run_jobs(
        plan_jobs(files, None, of_archives=True, recursive=recursive, references=references or ()),
        partial(decompress_file, max_size=max_size),
        lambda job, report: f"{job.label}: OK, {report.content_size:,} bytes{needs(report.references)}",
        threads=threads,
        references=references or (),
        quiet=quiet,
    )
