"""Drives `rounds` from Python: threads, progress and interruption."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from cdnazip.engines.coder import Coder, Encoder, decoder
from cdnazip.engines.seeded.index import ENTRY_ROWS
from cdnazip.engines.seeded.rounds import CLOCK_STRIDE, Channel, Pass, run_rounds
from cdnazip.engines.seeded.state import Model
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import Striping
from cdnazip.executors import available_cores
from cdnazip.kernels.jit import aligned_zeros, pack_rows
from cdnazip.kernels.lanes import LANES, rows
from cdnazip.kernels.simd import Array, f32, f64, i64, u32
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

CHUNK_STEPS = 1 << 13  # between returns to Python, for progress, Ctrl-C and the encoder


class _SharedEncoder:
    """Any thread may code into it, so each sees that it is drained before going on to the next chunk."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._lock, self._drained = encoder, threading.Lock(), -1

    def drain_after(self, chunk_start: int) -> None:
        with self._lock:
            if self._drained < chunk_start:
                self._encoder.drain()
                self._drained = chunk_start


class Run:
    """One pass of a model's stripes over `bases`, of which the first is at position `origin` of the text."""

    def __init__(
        self,
        model: Model,
        mode: Mode,
        bases: Bases,
        origin: int,
        striping: Striping,
        *,
        coders: Sequence[Encoder | Coder] = (),
        costs: Array = None,
    ) -> None:
        """With `coders`, one a group, the bases are encoded or decoded. `costs` takes their lengths."""
        self._lengths, self._round_steps = striping.lengths, striping.round_steps
        self._encoders = [_SharedEncoder(coder) for coder in coders if isinstance(coder, Encoder)]
        self._channels = []
        for number in range(striping.groups):
            group, lanes = model.groups[number], slice(number * LANES, (number + 1) * LANES)
            model.place_stripes(group, origin + striping.starts[lanes], striping.lengths[lanes])
            coder = coders[number] if coders else decoder(b"")
            state = coder.state if isinstance(coder, Encoder) else coder
            self._channels.append(Channel(group, state, rows(5, u32), rows(1, u32), rows(1, f64)))
        self._work = Pass(
            mode=mode,
            coding=bool(coders),
            round_steps=striping.round_steps,
            round_bases=striping.round_steps * max(int(np.count_nonzero(striping.lengths)), 1),
            bases=bases,
            origin=origin,
            costs=np.empty(0, f32) if costs is None else costs,
            channels=pack_rows(self._channels),
            tables=model.tables,
            schedule=model.schedule,
            weights=model.weights,
            clocks=aligned_zeros(striping.groups * CLOCK_STRIDE, i64),
        )
        self._failures: list[BaseException] = []

    @property
    def bits(self) -> Array:
        """The code length of each stripe."""
        return np.concatenate([channel.bits[0] for channel in self._channels])

    def finish(self, threads: int | None = None, progress: Progress | None = None) -> "Run":
        threads = min(threads or len(self._channels), len(self._channels), available_cores())
        others = [
            threading.Thread(target=self._take_part, args=(n, threads, None)) for n in range(1, threads)
        ]
        try:
            for other in others:
                other.start()
            self._take_part(0, threads, progress)
            for other in others:
                other.join()
        except BaseException as failure:
            self._failures.append(failure)
        if self._failures:
            raise self._failures[0]
        return self

    def _take_part(self, thread: int, threads: int, progress: Progress | None) -> None:
        try:
            go, steps = self.stepper(thread, threads), int(self._lengths.max())
            for start in range(0, steps, CHUNK_STEPS):
                go(min(start + CHUNK_STEPS, steps))
                if self._failures:
                    return
                for encoder in self._encoders[thread:] + self._encoders[:thread]:
                    encoder.drain_after(start)
                if progress:
                    progress(int(np.clip(self._lengths - start, 0, CHUNK_STEPS).sum()))
        except BaseException as failure:
            self._failures.append(failure)

    def stepper(self, thread: int = 0, threads: int = 1) -> Callable[[int], None]:
        """A function that works as one of the threads, up to the end of the round that holds a given step."""
        example, goal = self._channels[0], np.zeros(1, i64)
        queue = np.empty(example.group.kmers.noted.size // ENTRY_ROWS + 1, u32)
        call = run_rounds.bind(self._work, example, thread, threads, queue, goal)

        def go(steps: int) -> None:
            goal[0] = -(-steps // self._round_steps)
            while not call() and not self._failures:
                continue

        return go
