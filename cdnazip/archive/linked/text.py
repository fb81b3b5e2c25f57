"""The text that walks run on: the reference, then each TEXT frame's bases, which the level's engine codes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cdnazip.archive.container import Cursor, damaged, number_bytes
from cdnazip.engines.table import engine_of
from cdnazip.errors import ArchiveError, InputError
from cdnazip.kernels.simd import Array
from cdnazip.levels import MAX_BASES
from cdnazip.progress import Progress
from cdnazip.sequence.packed import MARGIN, PackedText

_LONGEST_PRIMER, _PRIMER_PER_BASE = 1 << 25, 64
_LONGEST_PRIMING_REFERENCE, _REFERENCE_PER_BASE = 1 << 28, 4096


class TextFrame(NamedTuple):
    start: int  # a place
    bases: int
    primer: int  # so many bases before `start` are the model's reference
    payload: bytes

    def body(self) -> list[bytes]:
        return [*map(number_bytes, (self.start - MARGIN, self.bases, self.primer)), self.payload]


def read_text_frame(body: bytes) -> TextFrame:
    cursor = Cursor(body)
    before, bases = (
        cursor.number(1 << 36, "the length of its text"),
        cursor.number(MAX_BASES, "a part of its text"),
    )
    primer = cursor.number(min(before, MAX_BASES - bases), "a part of its text")
    return TextFrame(MARGIN + before, bases, primer, body[cursor.position :])


def choose_primer(before: int, bases: int, is_reference: bool) -> int:
    """Reading earlier text makes diverged copies cheap, but every decoder must read it again."""
    if is_reference and before <= min(_LONGEST_PRIMING_REFERENCE, bases * _REFERENCE_PER_BASE):
        return before
    primer = min(before, _LONGEST_PRIMER)
    return primer if primer <= bases * _PRIMER_PER_BASE else 0


def encode_text(
    text: PackedText, start: int, stop: int, primer: int, recipe: int, threads: int, progress: Progress
) -> TextFrame:
    given = text.bases(start - primer, start) if primer else None
    payload = engine_of(recipe).encode(
        text.bases(start, stop), reference=given, threads=threads, progress=progress
    )
    return TextFrame(start, stop - start, primer, payload)


class TextStore:
    """Decodes each frame when a walk first needs it. `beginning` gives a text that holds the reference."""

    def __init__(self, recipe: int, reference_end: int, beginning: Callable[[], PackedText]) -> None:
        self._recipe, self._beginning = recipe, beginning
        self._text: PackedText | None = None
        self._waiting: list[TextFrame] = []
        self._lost: list[tuple[int, int]] = []  # stretches of places
        self.end = reference_end

    def add(self, frame: TextFrame) -> None:
        if frame.start < self.end or not frame.bases:
            raise damaged("the parts of its text overlap")
        if frame.start > self.end:
            self._lost.append((self.end, frame.start))
        self._waiting.append(frame)
        self.end = frame.start + frame.bases

    @property
    def undecoded(self) -> int:
        return sum(frame.bases + frame.primer for frame in self._waiting)

    @property
    def is_sound(self) -> bool:
        return not self._lost

    def is_whole(self, stop: int) -> bool:
        """Whether all the text before a place is decoded."""
        gaps = [*(frame.start for frame in self._waiting[:1]), *(start for start, _ in self._lost[:1])]
        return self._text is not None and stop <= min([self._text.end, *gaps])

    def load_all(self, threads: int, progress: Progress) -> PackedText:
        return self.load(np.array([MARGIN]), np.array([self.end]), threads, progress)

    def load(self, starts: Array, stops: Array, threads: int, progress: Progress) -> PackedText:
        """The text, with at least these stretches of it decoded. `progress` is told of stored bytes."""
        text = self._text = self._beginning() if self._text is None else self._text
        end = self.end  # read once, since another thread may add a frame meanwhile
        text.reserve(end - text.end)
        text.end = end

        def touches(start: int, stop: int) -> bool:
            return bool(((starts < stop) & (stops > start)).any())

        needed = []
        for frame in reversed(self._waiting):
            if touches(frame.start, frame.start + frame.bases):
                needed.append(frame)
                starts, stops = np.append(starts, frame.start - frame.primer), np.append(stops, frame.start)
        if any(touches(*each) for each in self._lost):
            raise damaged("some bases that it needs are lost")
        for frame in reversed(needed):
            self._decode(text, frame, threads, progress)
        return text

    def _decode(self, text: PackedText, frame: TextFrame, threads: int, progress: Progress) -> None:
        given = text.bases(frame.start - frame.primer, frame.start) if frame.primer else None
        scale = len(frame.payload) / frame.bases
        try:
            bases = engine_of(self._recipe).decode(
                frame.payload,
                frame.bases,
                reference=given,
                threads=threads,
                progress=lambda n: progress(n * scale),
            )
        except InputError as error:
            raise ArchiveError(f"the archive cannot be decoded: {error}") from error
        text.write(frame.start, bases)
        self._waiting.remove(frame)
