"""One stage of a pipeline."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from cdnazip.errors import CdnazipError


class Stage:
    """Runs jobs in order on a thread of its own, or at once. After a failure it runs no more."""

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None
        self._failed = False

    def submit(self, job: Callable[[], Any], threaded: bool) -> Future[Any]:
        if threaded:
            self._pool = self._pool or ThreadPoolExecutor(1, "cdnazip")
            return self._pool.submit(self._run, job)
        self.close()
        done: Future[Any] = Future()
        done.set_result(self._run(job))
        return done

    def _run(self, job: Callable[[], Any]) -> Any:
        if self._failed:
            raise CdnazipError("an earlier block failed")
        self._failed = True
        result, self._failed = job(), False
        return result

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None
