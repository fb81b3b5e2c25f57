"""Where independent tasks run: on local threads, or on a Dask cluster.

    with open_executor(scheduler, workers=threads) as executor:
        model = executor.share(large_model)
        for result in executor.map(score, chunks, model):  # score(chunk, large_model)
            ...

A task may run twice, on any machine, so it should depend only on its arguments. For a cluster the
function, its arguments and its result must pickle, and paths must be absolute and seen by the workers.
"""

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Any, Self, TypeVar

from cdnazip import __version__
from cdnazip.cores import available_cores as available_cores
from cdnazip.errors import CdnazipError, InputError

Result = TypeVar("Result")

_CONNECT_SECONDS = 10.0
_WORKER_SECONDS = 60.0  # how long a cluster may be without workers
_POLL_SECONDS = 2.0


def thread_count(threads: int | None) -> int:
    """At most the cores: more threads would do no more work, and each would hold its share of memory."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    if not threading.main_thread().is_alive():  # the interpreter is exiting, and starts no more threads
        return 1
    return min(threads or available_cores(), available_cores())


class Executor(ABC):
    workers: int  # how many tasks can run at once
    is_local: bool  # whether tasks share this process, and so can be given callbacks and standard input

    def map(
        self,
        function: Callable[..., Result],
        items: Iterable[Any],
        *shared: Any,
        in_flight: int | None = None,
    ) -> Iterator[Result]:
        """`function(item, *shared)` for each item, in order. A task's exception is raised in its turn.

        Items are drawn only as results are taken: at most `in_flight`, by default twice the workers,
        are started and not yet yielded. Those not yet running are cancelled if the loop ends early.
        """
        pending: deque[Any] = deque()
        try:
            for item in items:
                pending.append(self._submit(function, item, shared))
                if len(pending) >= (in_flight or 2 * self.workers):
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            for future in pending:
                future.cancel()

    def share(self, value: Any) -> Any:
        """A stand-in for a large `value` among the `shared` of `map`. It reaches each worker only once."""
        return value

    @abstractmethod
    def _submit(self, function: Callable[..., Any], item: Any, shared: tuple[Any, ...]) -> Any: ...

    def _result(self, future: Any) -> Any:
        return future.result()

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()


class LocalExecutor(Executor):
    """Threads, which run side by side because kernels release the GIL."""

    is_local = True

    def __init__(self, workers: int | None = None) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self.workers = thread_count(workers)
        self._pool = ThreadPoolExecutor(self.workers, "cdnazip")

    def _submit(self, function: Callable[..., Any], item: Any, shared: tuple[Any, ...]) -> Any:
        return self._pool.submit(function, item, *shared)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class _Sealed:
    """Keeps Dask from searching a value for tasks and keys, and from rebuilding its containers."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _seal(value: Any) -> _Sealed:
    return value if isinstance(value, _Sealed) else _Sealed(value)


def _run_sealed(version: str, function: _Sealed, *arguments: _Sealed) -> tuple[Any, Exception | None]:
    if version != __version__:
        return None, CdnazipError(f"a worker has cdnazip {__version__}, but this is {version}")
    try:
        return function.value(*(argument.value for argument in arguments)), None
    except (CdnazipError, OSError) as error:  # the user's to read, and no fault for the cluster to log
        return None, error


class ClusterExecutor(Executor):
    """Dask distributed. The tasks of a worker that dies are run again by the others."""

    is_local = False

    def __init__(self, address: str, timeout: float = _CONNECT_SECONDS) -> None:
        try:
            import distributed
        except ImportError as error:
            raise CdnazipError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
        self._address = address
        try:
            self._client = distributed.Client(address, timeout=timeout, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CdnazipError(f"no Dask scheduler answers at {address}: {error}") from error
        try:
            self._await_workers()
            self._check_installations()
        except BaseException:
            self.close()
            raise
        self.workers = max(1, sum(self._client.nthreads().values()))

    def _await_workers(self) -> None:
        deadline = time.monotonic() + _WORKER_SECONDS
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise CdnazipError(f"the Dask scheduler at {self._address} has no workers")
            time.sleep(_POLL_SECONDS / 10)

    def _check_installations(self) -> None:
        """The scheduler unpickles tasks too. The probe is the standard library's, so that it always loads."""
        from pkgutil import resolve_name

        probe, absent = (resolve_name, "cdnazip.executors:__version__"), (ImportError, AttributeError)
        try:
            self._client.run_on_scheduler(*probe)
        except absent as error:
            raise CdnazipError(
                f"cdnazip is not installed for the Dask scheduler at {self._address}"
            ) from error
        for worker, answer in self._client.run(*probe, on_error="return").items():
            if isinstance(answer, absent):
                raise CdnazipError(f"cdnazip is not installed for the Dask worker at {worker}")

    def share(self, value: Any) -> Any:
        # Scattered data would die with its worker. A task's result is made again from the scheduler's copy.
        import warnings

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_seal, _Sealed(value), pure=False)

    def _submit(self, function: Callable[..., Any], item: Any, shared: tuple[Any, ...]) -> Any:
        from distributed import Future

        arguments = [each if isinstance(each, Future) else _Sealed(each) for each in (item, *shared)]
        return self._client.submit(_run_sealed, __version__, _Sealed(function), *arguments, pure=False)

    def _result(self, future: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            result, error = self._outcome(future)
        except KilledWorker as cause:
            raise CdnazipError("one task killed several workers in turn; they may lack memory") from cause
        except (CancelledError, OSError) as cause:
            raise CdnazipError(f"lost the Dask scheduler at {self._address}") from cause
        if error is not None:
            raise error
        return result

    def _outcome(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                self._await_workers()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close()


def open_executor(scheduler: str | None = None, *, workers: int | None = None) -> Executor:
    """The cluster whose scheduler is at that address, or else `workers` threads (default: every core)."""
    return LocalExecutor(workers) if scheduler is None else ClusterExecutor(scheduler)
