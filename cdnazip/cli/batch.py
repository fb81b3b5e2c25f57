"""What compress, decompress and test share: running many jobs past failures, here or on a cluster."""

import contextlib
import stat
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import typer

from cdnazip.archive.api import Report, load_reference
from cdnazip.archive.reference import Reference
from cdnazip.archive.sources import ONLY_CONTENT_IS_STORED, SUFFIX
from cdnazip.archive.workers import SMALL_BYTES
from cdnazip.cli.jobs import STANDARD, Job
from cdnazip.cli.messages import needs, report_error, say
from cdnazip.cli.progress import progress_bar
from cdnazip.errors import CdnazipError, is_expected, is_out_of_memory
from cdnazip.executors import open_executor, thread_count
from cdnazip.opening import is_compressed
from cdnazip.outputs import descriptor_of, file_identity, has_changed, is_stream, publish, staging_folder
from cdnazip.progress import Progress

_USUAL_RATIO = 4  # roughly how much larger the DNA in an archive or a .gz is

# compress_file or decompress_file, with all arguments but source, output, threads, reference and progress.
Action = Callable[..., Report]


class Removal(NamedTuple):
    """Which sources are to be removed."""

    plain: bool = False
    compressed: bool = False  # the likes of x.gz, of which only the content can be restored

    def takes(self, source: Path) -> bool:
        return self.compressed if is_compressed(source) else self.plain


_NO_REMOVAL = Removal()


def run_jobs(
    jobs: list[Job],
    action: Action,
    describe: Callable[[Job, Report], str],
    *,
    threads: int | None,
    references: Sequence[Path],
    quiet: bool,
    removal: Removal = _NO_REMOVAL,
    passes: int = 1,
    scheduler: str | None = None,
    force: bool = False,
) -> None:
    """`describe` gives a closing line. `action` reports progress through each source `passes` times.

    With `scheduler`, `action` takes `force`, and `force` here says whether outputs may be replaced.
    """
    loaded, failed = load_reference(references), False
    total = None
    if all(job.status and not is_compressed(job.source) for job in jobs):
        total = passes * sum(_size(job) for job in jobs if not job.refusal)
    label = jobs[0].label if len(jobs) == 1 else f"{len(jobs):,} files"
    with progress_bar(label, total, quiet=quiet) as progress, contextlib.ExitStack() as stack:
        if scheduler:
            staged = _staged(jobs, stack)
            remote = _run_on_cluster(staged, action, threads, loaded, progress, passes, scheduler)
            stack.callback(remote.close)
            outcomes: Iterator[Report | Exception] = map(
                partial(_published, force=force, sync=any(removal)), jobs, staged, remote
            )
        else:
            outcomes = _run_here(jobs, action, thread_count(threads), loaded, progress)
        for job, outcome in zip(jobs, outcomes, strict=True):
            try:
                if isinstance(outcome, Exception):
                    raise outcome
                remove_source(job, references, removal)
                if not quiet:
                    say(describe(job, outcome))
            except BrokenPipeError:
                raise
            except Exception as error:
                if not is_expected(error):
                    raise
                report_error(error, job.label)
                failed = True
    if failed:
        raise typer.Exit(1)


def verified(compress: Action, removal: Removal, source: object, output: object, **options: object) -> Report:
    """Compress, and verify wherever `remove_source` could go on to remove."""
    removable = isinstance(source, Path) and not is_stream(source) and removal.takes(source)
    lasting = isinstance(output, Path) and not is_stream(output)
    return compress(source, output, verify=removable and lasting, **options)


def remove_source(job: Job, references: Sequence[Path], removal: Removal) -> None:
    """Remove the source, unless that could lose something; then say why it stays."""
    if job.status is None or job.output is None or not (removal.plain or removal.takes(job.source)):
        return
    if has_changed(job.source, job.status):
        raise CdnazipError("not removed, because it changed while it was being read")
    if not removal.takes(job.source):
        reason = ONLY_CONTENT_IS_STORED
    elif is_stream(job.source) or is_stream(job.output) or not job.output.exists():
        reason = "it or its output is not a regular file"
    elif file_identity(job.source) in map(file_identity, references):
        reason = "it is the reference"
    else:
        job.source.unlink()
        return
    say(f"cdnazip: {job.source} is kept: {reason}")


def size_line(job: Job, report: Report, compressed: bool) -> str:
    sizes = f"{report.content_size:,}", f"{report.archive_size:,}"
    line = f"{job.label}: {' -> '.join(sizes if compressed else sizes[::-1])} bytes"
    line += f", ratio {report.content_size / report.archive_size:.2f}"
    if report.bases:
        line += f", {report.bits_per_base:.4f} bits/base"
    return line + ("" if job.output in (None, STANDARD) else f", in {job.output}") + needs(report.references)


class _Nowhere:
    def write(self, data: object) -> None:
        pass


def _attempt(
    job: Job,
    action: Action,
    threads: int | None,
    reference: Reference | None,
    progress: Progress | None,
) -> Report | Exception:
    if job.refusal:
        return job.refusal
    source = sys.stdin.buffer if job.source == STANDARD else job.source
    try:
        # Unbuffered, so that a failure to write belongs to this job.
        with open(1, "wb", buffering=0, closefd=False) as stdout:
            output: Any = stdout if job.output == STANDARD else job.output or _Nowhere()
            return action(source, output, threads=threads, reference=reference, progress=progress)
    except Exception as error:
        if is_out_of_memory(error):
            return MemoryError()  # what shows the cause would not survive the way back from a cluster
        if not is_expected(error):
            raise
        return error.with_traceback(None)  # its frames hold a block's memory


def _size(job: Job) -> int:
    return job.status.st_size if job.status else 0


def _run_here(
    jobs: list[Job],
    action: Action,
    threads: int,
    reference: Reference | None,
    progress: Progress,
) -> Iterator[Report | Exception]:
    def is_small(job: Job) -> bool:
        if job.status is None or job.output == STANDARD or not stat.S_ISREG(job.status.st_mode):
            return False
        ratio = _USUAL_RATIO if is_compressed(job.source) or job.source.suffix == SUFFIX else 1
        return _size(job) * ratio + (reference.key.bases if reference else 0) <= SMALL_BYTES

    for small, members in groupby(jobs, is_small):
        group = list(members)
        workers = min(threads, len(group)) if small else 1
        if workers == 1:
            yield from (_attempt(job, action, threads, reference, progress) for job in group)
        else:
            with open_executor(workers=workers) as executor:
                yield from executor.map(_attempt, group, action, threads // workers, reference, progress)


def _staged(jobs: list[Job], stack: contextlib.ExitStack) -> list[Job]:
    """The jobs as workers get them: with outputs in folders of this run's own, for `_published` to move.

    So a task that runs twice replaces only its own output, and one that outlives this process none.
    """
    paths = [path for job in jobs for path in (job.source, job.output) if path]
    if any(path == STANDARD or descriptor_of(path) is not None for path in paths):
        raise typer.BadParameter("--scheduler needs named files, not standard input or output")
    folder_in = cache(lambda parent: stack.enter_context(staging_folder(parent)))
    staged = []
    for job in jobs:
        output = job.output and job.output.absolute()
        try:
            if output and not job.refusal and not is_stream(output):
                output = folder_in(output.parent) / output.name
        except OSError as error:
            job = job._replace(refusal=error)
        staged.append(job._replace(source=job.source.absolute(), output=output))
    return staged


def _published(
    job: Job, staged: Job, outcome: Report | Exception, force: bool, sync: bool
) -> Report | Exception:
    try:
        if isinstance(outcome, Report) and job.output and staged.output and not is_stream(staged.output):
            publish(staged.output, job.output, overwrite=force, sync=sync)
    except (CdnazipError, OSError) as error:
        outcome = error
    if isinstance(outcome, OSError) and outcome.filename not in (None, str(staged.source)):
        return OSError(outcome.errno, outcome.strerror, str(job.output))  # the staging folder means nothing
    return outcome


def _run_on_cluster(
    jobs: list[Job],
    action: Action,
    threads: int | None,
    reference: Reference | None,
    progress: Progress,
    passes: int,
    scheduler: str,
) -> Generator[Report | Exception, None, None]:
    if reference:
        reference.paths = tuple(path.absolute() for path in reference.paths)
    with open_executor(scheduler) as executor:
        rerunnable = partial(action, force=True)
        outcomes = executor.map(_attempt, jobs, rerunnable, threads, executor.share(reference), None)
        for job, outcome in zip(jobs, outcomes, strict=True):
            progress(0 if job.refusal else passes * _size(job))
            yield outcome
