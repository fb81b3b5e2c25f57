"""From the arguments of compress, decompress and test to jobs: which files, and where each one goes."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import typer

from cdnazip.archive.sources import SUFFIX
from cdnazip.cli.messages import say
from cdnazip.errors import CdnazipError, InputError
from cdnazip.outputs import PARTIAL_NAMES, check_output, descriptor_of, file_identity

STANDARD = Path("-")  # standard input or output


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
    of_archives: bool,
    recursive: bool = False,
    output: Path | None = None,
    to_stdout: bool = False,
    force: bool = False,
    remove: bool = False,
    references: Sequence[Path] = (),
) -> list[Job]:
    """Outputs that would clash refuse the whole run. Other faults refuse their own job.

    Without `name_output`, the jobs write nothing. `of_archives` says which files of a folder are wanted.
    """
    if output and to_stdout:
        raise typer.BadParameter("give -o or -c, not both")
    output = STANDARD if to_stdout or (output and descriptor_of(output) == 1) else output
    if remove and output == STANDARD:
        raise typer.BadParameter("--rm needs an output file, since what goes to a pipe cannot be checked")
    found = _find_sources(sources or [STANDARD], recursive, of_archives)
    if len(found) > 1 or not output:  # an output that was asked for by name must not just be missing
        found = list(_without_references(found, references, of_archives))
    if output not in (None, STANDARD) and len(found) > 1:
        raise typer.BadParameter("-o takes one input; -c joins several")
    if output and not found:
        raise InputError("there is no file to write to the output")
    jobs = [job if job.refusal else _planned(job.source, name_output, output, force) for job in found]
    _refuse_clashes(jobs, references)
    return jobs


def _find_sources(sources: list[Path], recursive: bool, of_archives: bool) -> list[Job]:
    jobs, seen = [], set(map(os.path.realpath, sources)) if recursive else set()
    for source in sources:
        if not (recursive and source != STANDARD and os.path.isdir(source)):  # noqa: PTH112 (never raises)
            jobs.append(Job(source, None))
            continue
        before = len(jobs)
        for job in _walk(source, of_archives):
            if (real := os.path.realpath(job.source)) not in seen or job.refusal:
                seen.add(real)
                jobs.append(job)
        if len(jobs) == before:
            say(f"cdnazip: {source} has no {'archives' if of_archives else 'files to compress'}")
    return jobs


def _walk(folder: Path, of_archives: bool) -> Iterator[Job]:
    """Links are not followed, so that --rm stays inside the folder."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        yield Job(folder, None, refusal=error)
        return
    for entry in entries:
        path = _as_file(folder / entry.name)
        if path.match(PARTIAL_NAMES):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(path, of_archives)
        elif (path.suffix == SUFFIX) != of_archives:
            continue
        elif entry.is_file(follow_symlinks=False):
            yield Job(path, None)
        else:
            kind = "a link" if entry.is_symlink() else "not a regular file"
            say(f"cdnazip: {path} is passed over: it is {kind}")


def _as_file(path: Path) -> Path:
    return path.absolute() if path == STANDARD else path


def _without_references(jobs: list[Job], references: Sequence[Path], of_archives: bool) -> Iterator[Job]:
    identities = set(map(file_identity, references)) - {None}
    for job in jobs:
        can_be_done = job.source == STANDARD or (of_archives and job.source.suffix == SUFFIX)
        if can_be_done or file_identity(job.source) not in identities:
            yield job
        else:
            say(f"cdnazip: {job.source} is passed over: it is the reference")


def _planned(
    source: Path, name_output: Callable[[Path], Path] | None, output: Path | None, force: bool
) -> Job:
    job = Job(source, output or (STANDARD if source == STANDARD and name_output else None))
    try:
        if source != STANDARD:
            job = job._replace(status=source.stat())
            if source.is_dir():
                raise InputError("it is a folder; use -r, or name the files in it")
            if name_output and not output:
                job = job._replace(output=_as_file(name_output(source)))
        if job.output and job.output != STANDARD:
            check_output(job.output, overwrite=force)
    except (CdnazipError, OSError) as error:
        return job._replace(refusal=error)
    return job


def _refuse_clashes(jobs: list[Job], references: Sequence[Path]) -> None:
    inputs = [0 if job.source == STANDARD else job.source for job in jobs]
    identities = {*map(file_identity, inputs), *map(file_identity, references)} - {None}
    claimed: dict[tuple[str, str], Job] = {}
    for job in jobs:
        if job.output is None:
            continue
        if file_identity(1 if job.output == STANDARD else job.output) in identities:
            name = "standard output" if job.output == STANDARD else job.output
            raise InputError(f"{name} is both an input and an output")
        place = os.path.realpath(job.output.parent), job.output.name
        if job.output != STANDARD and (rival := claimed.setdefault(place, job)) is not job:
            raise InputError(f"{rival.label} and {job.label} would both be written to {job.output}")
