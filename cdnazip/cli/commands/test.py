from functools import partial
from typing import TYPE_CHECKING, Any

from cdnazip.cli.messages import needs, report_error
from cdnazip.cli.options import Archives, MaxSize, Quiet, Recursive, References, Threads
from cdnazip.errors import ArchiveError

if TYPE_CHECKING:
    from cdnazip.archive.api import Report


def command(
    files: Archives,
    recursive: Recursive = False,
    references: References = None,
    max_size: MaxSize = None,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Decode archives and check them, writing nothing.

    The exit status is 1 if any is damaged. A damaged collection's lost members are named.

    \b
    Example:
      cdnazip test genomes/*.cdz
    """
    from cdnazip.cli import batch
    from cdnazip.cli.jobs import plan_jobs

    batch.run_jobs(
        plan_jobs(files, None, of_archives=True, recursive=recursive, references=references or ()),
        partial(_check, max_size=max_size),
        lambda job, report: f"{job.label}: OK, {report.content_size:,} bytes{needs(report.references)}",
        threads=threads,
        references=references or (),
        quiet=quiet,
    )


def _check(source: Any, nowhere: Any, *, progress: Any, **options: Any) -> "Report":
    from cdnazip.archive.api import decompress_file, report_of
    from cdnazip.archive.sources import open_archive

    with open_archive(source) as (stream, is_collection):
        if not is_collection:
            return decompress_file(stream, nowhere, progress=progress, **options)
        from cdnazip.archive.collection.reading import Collection

        with Collection(stream, salvage=True, **options) as collection:
            lost, damage = collection.test(progress), collection.damage
            for error in (*damage, *(why for _, why in lost)):
                report_error(error, getattr(source, "name", None) if hasattr(source, "read") else source)
            if damage and not len(collection):
                raise ArchiveError("none of its members can be found")
            if lost or damage:
                raise ArchiveError(
                    f"{len(lost):,} of the {len(collection):,} members that it still lists are lost; "
                    "`cdnazip unpack` restores any others"
                )
            return report_of(collection.index.contents, None)
