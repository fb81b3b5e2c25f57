"""The code lengths of many sequences, each on its own, with any given sequence learned only once."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from cdnazip.engines.seeded.abreast import Abreast, arrays_in
from cdnazip.engines.seeded.measure import bits_under, code_length, group_count
from cdnazip.engines.seeded.priming import primed_model
from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.state import Model, padded
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.kernels.simd import Array
from cdnazip.levels import MAX_BASES
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

_SHORTEST_ROOM = 1 << 8
_ABREAST_BELOW = 1 << 15  # a longer sequence fills half of the lanes by itself
_ABREAST_BELOW_AFTER_GIVEN = 1 << 10  # a lane then has no index of its own, and knows only its tail
_LARGE_GIVEN = 1 << 24  # is kept for one size of sequence at a time
_GIVEN_BASES_AT_ONCE = 1 << 30  # in all threads' copies


class Meter:
    """Safe in several threads. A figure depends only on its sequence, the recipe and `given`."""

    def __init__(self, recipe: int, given: Bases | None = None) -> None:
        self._recipe, self._given = recipe, given
        self._known = 0 if given is None else len(given)
        self._learned: dict[tuple[int, int], list[Array]] = {}
        self._idle: dict[Hashable, list[Any]] = defaultdict(list)
        self._learning = threading.Lock()
        self._permits = threading.Semaphore(max(_GIVEN_BASES_AT_ONCE // (self._known + 1), 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return Meter, (self._recipe, self._given)

    @property
    def abreast_below(self) -> int:
        return _ABREAST_BELOW if self._given is None else _ABREAST_BELOW_AFTER_GIVEN

    def code_length(
        self, bases: Bases, threads: int | None = None, progress: Progress | None = None
    ) -> float:
        """As the compressor's, but for the size of the index, which is fitted to `given` if there is one."""
        if self._given is None:
            return code_length(bases, self._recipe, threads=threads, progress=progress)
        shape = self._room_for(len(bases)), group_count(len(bases))
        with self._borrowed(shape, lambda: self._blank_model(*shape)) as model:
            self._teach(model, shape, threads)
            return bits_under(model, self._origin, bases, threads, progress)

    def short_code_lengths(self, bases: Bases, starts: Array, lengths: Array) -> Array:
        """Of these pieces of `bases`, which are shorter than `abreast_below`. See `abreast`."""
        bits, order = np.zeros(len(starts)), np.argsort(lengths, kind="stable")
        room, first = _SHORTEST_ROOM if self._given is None else self.abreast_below, 0
        while first < len(order):
            last = int(np.searchsorted(lengths[order], room))
            if len(chosen := order[first:last]):
                with self._borrowed(room, lambda room=room: self._new_abreast(room)) as abreast:  # type: ignore[misc]
                    bits[chosen] = abreast.code_lengths(bases, starts[chosen], lengths[chosen])
            room, first = 2 * room, last
        return bits

    @property
    def _origin(self) -> int:
        return MARGIN + padded(self._known)

    def _room_for(self, bases: int) -> int:
        """Sequences of about the given one's length share a size of model, and so do all much shorter."""
        room = max(self._known * 5 // 32, _SHORTEST_ROOM)
        while room < bases:
            room *= 2
        return max(min(room, MAX_BASES - self._known), bases)

    def _blank_model(self, room: int, groups: int) -> Model:
        return Model(RECIPES[self._recipe], padded(self._known) + room, groups)

    def _teach(self, model: Model, shape: tuple[int, int], threads: int | None) -> None:
        """Put `model` in the state of one that has just read the given sequence."""
        with self._learning:
            if shape not in self._learned:
                if self._known > _LARGE_GIVEN:
                    self._learned.clear()
                    self._idle.clear()
                self._learned[shape] = _state(primed_model(self._recipe, *shape, self._given, threads)[0])
            learned = self._learned[shape]
        for live, saved in zip(_state(model), learned, strict=True):
            np.copyto(live, saved)

    def _new_abreast(self, room: int) -> Abreast:
        if self._given is None:
            return Abreast(self._blank_model(room - 1, 1), room)
        shape = self._room_for(room), 1
        model = self._blank_model(*shape)
        self._teach(model, shape, 1)
        return Abreast(model, room, self._origin)

    @contextlib.contextmanager
    def _borrowed(self, kind: Hashable, make: Callable[[], Any]) -> Iterator[Any]:
        with self._permits:
            try:
                worker = self._idle[kind].pop()
            except IndexError:
                worker = make()
            yield worker
            self._idle[kind].append(worker)


def _state(model: Model) -> list[Array]:
    return arrays_in([model.tables, model.weights, model.groups])
