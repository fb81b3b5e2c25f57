"""A progress bar on standard error, drawn only on a terminal and only once the work proves long."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, TextIO, TypeVar

from cdnazip.cli.messages import printable
from cdnazip.progress import Progress, ignore

Item = TypeVar("Item")

_DELAY_SECONDS = 0.7  # shorter work is spared the import of rich
_ERASE_LINE_AND_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"
_open: set["_Bar"] = set()
_drawn: set["_Bar"] = set()


class _Bar:
    def __init__(self, description: str, total: float | None) -> None:
        self._description, self._total = printable(description), total
        self._done, self._due = 0.0, time.monotonic() + _DELAY_SECONDS
        self._display: Any = None
        self._lock = threading.Lock()
        _open.add(self)

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done += amount
            if self._display is None and time.monotonic() >= self._due:
                self._draw()
            if self._display is not None:
                self._display.update(self._display.task_ids[0], completed=self._done)

    def _draw(self) -> None:
        from rich import progress
        from rich.console import Console

        measured = (progress.TaskProgressColumn(), progress.TimeRemainingColumn())
        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            *(measured if self._total else (progress.TimeElapsedColumn(),)),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._display.add_task(self._description, total=self._total or None, completed=int(self._done))
        _drawn.add(self)
        self._display.start()

    def close(self) -> None:
        with self._lock:
            self._due = float("inf")
            _open.discard(self)
            if self._display is not None:
                self._display.stop()
                self._display = None
                _drawn.discard(self)


@contextlib.contextmanager
def progress_bar(description: str, total: float | None = None, *, quiet: bool = False) -> Iterator[Progress]:
    """Yields a function, safe in any thread, that is told how much more of `total` is done."""
    if quiet or not sys.stderr.isatty():
        yield ignore
        return
    with contextlib.closing(_Bar(description, total)) as bar:
        yield bar.advance


def clear_of_the_bar(results: Iterator[Item], stream: TextIO) -> Iterator[Item]:
    """The first result that goes to a terminal ends the bar, which would be drawn among the rows."""
    for result in results:
        if _open and stream.isatty():
            for bar in list(_open):
                bar.close()
        yield result


def restore_terminal() -> None:
    """Remove the bar without taking any lock, for a signal handler."""
    if _drawn:
        with contextlib.suppress(OSError):
            os.write(2, _ERASE_LINE_AND_SHOW_CURSOR)
