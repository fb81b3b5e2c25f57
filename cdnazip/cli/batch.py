"""What compress, decompress and test share: naming outputs, and running many files past failures."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import typer

from cdnazip.archive.api import Report, load_reference
from cdnazip.archive.reference import Reference
from cdnazip.archive.sources import SUFFIX
from cdnazip.archive.workers import SMALL_BYTES
from cdnazip.cli.messages import report_error, say
from cdnazip.cli.progress import progress_bar
from cdnazip.errors import CdnazipError, InputError
from cdnazip.executors import open_executor, thread_count
from cdnazip.opening import is_packed
from cdnazip.outputs import check_output, file_identity

STANDARD = Path("-")  # standard input or output
_PACKING_RATIO = 4  # roughly how much larger the DNA in an archive or a packed file is

# compress_file or decompress_file, with all arguments but source, output, threads, reference and progress.
Action = Callable[..., Report]


class Job(NamedTuple):
    source: Path
    output: Path | None  # None if it is not wanted
    status: os.stat_result | None = None  # of the source, before the work
    refusal: Exception | None = None

    @property
    def label(self) -> str:
        return "stdin" if self.source == STANDARD else str(self.source)


def plan_jobs(
    sources: list[Path] | None,
    name_output: Callable[[Path], Path] | None,
    *,
    output: Path | None = None,
    to_stdout: bool = False,
    force: bool = False,
    remove: bool = False,
    reference: Path | None = None,
) -> list[Job]:
    """Outputs that would clash refuse the whole run. Other faults refuse their own job.

    Without `name_output`, the jobs write nothing.
    """
    sources = sources or [STANDARD]
    if output and to_stdout:
        raise typer.BadParameter("give -o or -c, not both")
    output = STANDARD if to_stdout or output == Path("/dev/stdout") else output
    if output not in (None, STANDARD) and len(sources) > 1:
        raise typer.BadParameter("-o takes one input; -c joins several")
    if remove and output == STANDARD:
        raise typer.BadParameter("--rm needs an output file, since what goes to a pipe cannot be checked")
    jobs = []
    for source in sources:
        job = Job(source, output or (STANDARD if source == STANDARD and name_output else None))
        try:
            if source != STANDARD:
                job = job._replace(status=source.stat())
                if source.is_dir():
                    raise InputError("it is a folder; name the files in it")
                if name_output and not output:
                    job = job._replace(output=name_output(source))
            if job.output and job.output != STANDARD:
                check_output(job.output, overwrite=force)
        except (CdnazipError, OSError) as error:
            job = job._replace(refusal=error)
        jobs.append(job)
    _refuse_clashes(jobs, reference)
    return jobs


def _refuse_clashes(jobs: list[Job], reference: Path | None) -> None:
    inputs = [0 if job.source == STANDARD else job.source for job in jobs] + (
        [reference] if reference else []
    )
    identities = set(map(file_identity, inputs)) - {None}
    claimed: dict[str, Job] = {}
    for job in jobs:
        if job.output is None:
            continue
        if file_identity(1 if job.output == STANDARD else job.output) in identities:
            name = "standard output" if job.output == STANDARD else job.output
            raise InputError(f"{name} is both an input and an output")
        if (
            job.output != STANDARD
            and (rival := claimed.setdefault(os.path.realpath(job.output), job)) is not job
        ):
            raise InputError(f"{rival.label} and {job.label} would both be written to {job.output}")


def run_jobs(
    jobs: list[Job],
    action: Action,
    describe: Callable[[Job, Report], str],
    *,
    threads: int | None,
    reference: Path | None,
    quiet: bool,
    remove: bool = False,
    passes: int = 1,
    scheduler: str | None = None,
) -> None:
    """`describe` gives a closing line. `action` reports progress through each source `passes` times."""
    loaded, failed = load_reference(reference), False
    total = None
    if all(job.status and not is_packed(job.source) for job in jobs):
        total = passes * sum(_size(job) for job in jobs if not job.refusal)
    label = jobs[0].label if len(jobs) == 1 else f"{len(jobs):,} files"
    with progress_bar(label, total, quiet=quiet) as progress:
        if scheduler:
            outcomes = _run_on_cluster(jobs, action, threads, loaded, progress, passes, scheduler)
        else:
            outcomes = _run_here(jobs, action, thread_count(threads), loaded, progress)
        for job, outcome in zip(jobs, outcomes, strict=True):
            try:
                if isinstance(outcome, Exception):
                    raise outcome
                if remove:
                    remove_source(job, reference)
                if not quiet:
                    say(describe(job, outcome))
            except BrokenPipeError:
                raise
            except (CdnazipError, OSError, MemoryError) as error:
                report_error(error, job.label)
                failed = True
    if failed:
        raise typer.Exit(1)


def verified(compress: Action, source: object, output: object, **options: object) -> Report:
    """Compress, and verify wherever `remove_source` could go on to remove."""
    removable = isinstance(source, Path) and source.is_file() and not is_packed(source)
    lasting = isinstance(output, Path) and (output.is_file() or not output.exists())
    return compress(source, output, verify=removable and lasting, **options)


def remove_source(job: Job, reference: Path | None) -> None:
    """Remove the source, unless that could lose something; then say why it stays."""
    if job.status is None or job.output is None:
        return
    now, before = job.source.stat(), job.status
    if (now.st_ino, now.st_size, now.st_mtime_ns) != (before.st_ino, before.st_size, before.st_mtime_ns):
        raise CdnazipError("not removed, because it changed while it was being read")
    if is_packed(job.source):
        reason = "the archive holds its content, and cannot restore the packed file itself"
    elif not (stat.S_ISREG(now.st_mode) and job.output.is_file()):
        reason = "it or its output is not a regular file"
    elif reference and file_identity(reference) == file_identity(job.source):
        reason = "it is the reference"
    else:
        job.source.unlink()
        return
    say(f"cdnazip: {job.source} is kept: {reason}")


def size_line(job: Job, report: Report, compressed: bool) -> str:
    sizes = f"{report.content_size:,}", f"{report.archive_size:,}"
    line = f"{job.label}: {' -> '.join(sizes if compressed else sizes[::-1])} bytes"
    if report.bases:
        line += f", {8 * report.archive_size / report.bases:.4f} bits/base"
    return line if job.output in (None, STANDARD) else f"{line}, in {job.output}"


class _Nowhere:
    def write(self, data: object) -> None:
        pass


def _attempt(
    job: Job,
    action: Action,
    threads: int | None,
    reference: Reference | None,
    progress: Callable[[float], None] | None,
) -> Report | Exception:
    if job.refusal:
        return job.refusal
    source = sys.stdin.buffer if job.source == STANDARD else job.source
    try:
        # Unbuffered, so that a failure to write belongs to this job.
        with open(1, "wb", buffering=0, closefd=False) as stdout:
            output: Any = stdout if job.output == STANDARD else job.output or _Nowhere()
            return action(source, output, threads=threads, reference=reference, progress=progress)
    except (CdnazipError, OSError, MemoryError) as error:
        return error.with_traceback(None)  # its frames hold a block's memory


def _size(job: Job) -> int:
    return job.status.st_size if job.status else 0


def _run_here(
    jobs: list[Job],
    action: Action,
    threads: int,
    reference: Reference | None,
    progress: Callable[[float], None],
) -> Iterator[Report | Exception]:
    def is_small(job: Job) -> bool:
        if job.status is None or job.output == STANDARD or not stat.S_ISREG(job.status.st_mode):
            return False
        ratio = _PACKING_RATIO if is_packed(job.source) or job.source.suffix == SUFFIX else 1
        return _size(job) * ratio + (reference.key.bases if reference else 0) <= SMALL_BYTES

    for small, members in groupby(jobs, is_small):
        group = list(members)
        workers = min(threads, len(group)) if small else 1
        if workers == 1:
            yield from (_attempt(job, action, threads, reference, progress) for job in group)
        else:
            with open_executor(workers=workers) as executor:
                yield from executor.map(_attempt, group, action, threads // workers, reference, progress)


def _run_on_cluster(
    jobs: list[Job],
    action: Action,
    threads: int | None,
    reference: Reference | None,
    progress: Callable[[float], None],
    passes: int,
    scheduler: str,
) -> Iterator[Report | Exception]:
    if any(STANDARD in (job.source, job.output) for job in jobs):
        raise typer.BadParameter("--scheduler needs named files, not standard input or output")
    remote = [
        job._replace(source=job.source.absolute(), output=job.output and job.output.absolute())
        for job in jobs
    ]
    if reference and reference.path:
        reference = reference._replace(path=reference.path.absolute())
    with open_executor(scheduler) as executor:
        outcomes = executor.map(_attempt, remote, action, threads, executor.share(reference), None)
        for job, outcome in zip(jobs, outcomes, strict=True):
            progress(0 if job.refusal else passes * _size(job))
            yield outcome
