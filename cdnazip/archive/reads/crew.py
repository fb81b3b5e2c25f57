"""Threads for the jobs of a caller who has work of its own, and who joins in when it would have to wait."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from cdnazip.errors import CdnazipError
from cdnazip.executors import thread_count

Result = TypeVar("Result")

_MOST_THREADS = 8  # each job holds some hundreds of megabytes


class Job(Generic[Result]):
    def __init__(self, work: Callable[[], Result]) -> None:
        self._work: Callable[[], Result] | None = work
        self.outcome: Future[Result] = Future()
        self.ticket: Future[None] = Future()  # its place in the threads' queue

    def run(self) -> None:
        work, self._work = self._work, None  # which holds its input
        assert work
        try:
            self.outcome.set_result(work())
        except BaseException as error:
            self.outcome.set_exception(error)
            raise


class Crew:
    """The caller counts as one of the `threads`."""

    def __init__(self, threads: int) -> None:
        self._workers = min(threads, _MOST_THREADS) - 1
        self._pool: ThreadPoolExecutor | None = None
        self._jobs: list[Job[object]] = []  # that were unfinished when last seen
        self._is_abandoned = False

    @property
    def busy(self) -> int:
        self._jobs = [job for job in self._jobs if not job.outcome.done()]
        return len(self._jobs)

    def start(self, work: Callable[[], Result]) -> Job[Result]:
        job = Job(work)
        if self._workers and thread_count(None) > 1:
            self._pool = self._pool or ThreadPoolExecutor(self._workers, "cdnazip")
            job.ticket = self._pool.submit(job.run)
        self._jobs.append(job)  # type: ignore[arg-type]
        return job

    def keep_up(self) -> None:
        """Work until few jobs wait, but enough to keep the others busy while the caller does one."""
        while self.busy > 2 * self._workers + bool(self._workers) and self._take_a_job():
            pass

    def result(self, job: Job[Result]) -> Result:
        while not job.outcome.done() and self._take_a_job():
            pass
        return job.outcome.result()

    def wait(self) -> None:
        for job in list(self._jobs):
            self.result(job)

    def check(self) -> None:
        """For a long job to call now and then."""
        if self._is_abandoned:
            raise CdnazipError("the work was abandoned")

    def close(self) -> None:
        """Unfinished jobs are abandoned."""
        self._is_abandoned, self._jobs = True, []
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _take_a_job(self) -> bool:
        for job in self._jobs:
            if not job.ticket.cancelled() and job.ticket.cancel():
                job.run()
                return True
        return False
