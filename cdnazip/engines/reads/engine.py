"""An encoder and a decoder that live for a whole run, and take it a chunk at a time.

    encoder, decoder = ReadEncoder("default"), ReadDecoder()
    for bases, lengths in chunks:
        payload, text, differs = encoder.encode(bases, lengths, paired=True)
        bases, differs = decoder.decode(payload, text, lengths, paired=True)

The caller stores the payload, and codes the text with another engine. After an error, neither is of use.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import decoder
from cdnazip.engines.decisions import DecisionEncoder
from cdnazip.engines.known_answer import KnownAnswer, sample_bases
from cdnazip.engines.reads.past import LOOSE_AT, TEXT_CAP, Past
from cdnazip.engines.reads.script import WALK_EVENTS_END, blank_script
from cdnazip.engines.reads.search.planner import EFFORTS, Planner, Reads
from cdnazip.engines.reads.walks import Chunk, code_walks
from cdnazip.errors import ArchiveError, InputError
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import blank_tape
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.packed import WORD, PackedText

MOST_BASES = (1 << 30) - 1  # in a chunk, and reads too
_HEADER = struct.Struct("<I")  # how many of the new bases are contigs
AHEAD_BASES, AHEAD_READS = 1 << 31, 1 << 24
_STEP_DECISIONS = 128  # more than a start or an event can take, besides its literal bases
# Text alone is priced if a trial spells out this share of bases. It must win clearly, as depth helps walks.
_TRIAL_BASES, _DIVERGED, _CLEAR_LEAD = 1 << 22, 0.015, 0.95
_NOTHING = np.empty(0, np.uint8)


class EncodedChunk(NamedTuple):
    payload: bytes
    text: Bases  # the new text: contigs, then loose bases
    differs: Array  # uint8: 1 for each base that its walk spelled out, where the text has another or none


class DecodedChunk(NamedTuple):
    bases: Bases
    differs: Array


class ReadEncoder:
    def __init__(
        self,
        level: str,
        reference: PackedText | None = None,
        *,
        price: Callable[[Bases], float] | None = None,
        cap: int = TEXT_CAP,
    ) -> None:
        """`level` sets only the search's effort. `reference` is taken over, and the run's text is appended.

        A decoder needs the same reference and `cap`. `price` gives the bits that the caller would spend on a
        text. With it, a run of diverged copies, as from a 16S survey, is recognised and stays text.
        """
        self._past, self._level = Past(reference, cap), level
        self._planner = Planner(self._past.text, EFFORTS[level])
        self._price = None if len(self._past.text) else price
        self._walking, self._is_judged = True, False
        self._ahead: Reads | None = None

    @property
    def text(self) -> PackedText:
        return self._past.text

    def reconsider(self) -> None:
        """The next chunk may be of another kind of sample, so it gets a trial of its own."""
        self._is_judged = False

    def settle(self, bits: float) -> None:
        """The text so far is coded, at so many bits a base, by a model that will not see most of it again.

        Only then do rough reads walk on other reads, whose errors make them a poorer guide than that model.
        """
        self._planner.settle(bits)

    def forget(self) -> None:
        """Go on as for a new decoder. Only for a `cap` of 0, under which the text never changes."""
        self._past = Past(self._past.text, 0)

    def preview(self, bases: PackedText, lengths: Array, *, paired: bool = False) -> None:
        """Show the reads of the chunks that are to come, so that the next one's contigs serve them all.

        Optional, and the decoder knows nothing of it. It matters where one chunk covers the genome less than
        ten times. Up to AHEAD_BASES and AHEAD_READS, it takes about 1.5 GB.
        """
        bounds = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=bounds[1:])
        if bounds[-1] != len(bases) or lengths.min(initial=0) < 0:
            raise InputError("reads need lengths that add up")
        self._ahead = Reads(bases, bounds, paired, _NOTHING, _NOTHING)

    def encode(
        self,
        bases: Bases,
        lengths: Array,
        *,
        paired: bool = False,
        rough: bool = False,
        unknown: Array | None = None,
        qualities: Array | None = None,
    ) -> EncodedChunk:
        """`bases` holds the reads end to end. If `paired`, reads 2i and 2i + 1 are mates.

        Where the mask `unknown` is set, as under an N, the decoder may give any base.
        `qualities`, a byte for each base, only helps to choose a consensus. Reads that are `rough`, by
        `are_rough`, are not assembled, and walk only on the reference or on text that is settled.
        """
        _KNOWN_ANSWER.check()
        bases, bounds = _checked(bases, lengths)
        reads = Reads(PackedText(), bounds, paired, _hint(unknown, len(bases)), _hint(qualities, len(bases)))
        if self._price and len(bases) and not (rough or self._is_judged):
            self._walking, self._is_judged = self._walks_pay(bases, bounds, paired, self._price), True
        if self._planner.has_text_for_rough_reads if rough else self._walking:
            return self._encode(bases, reads, rough)
        self._ahead = None
        self._past.end_chunk(bases)
        return EncodedChunk(b"", bases, np.zeros(len(bases), np.uint8))

    def _walks_pay(self, bases: Bases, bounds: Array, paired: bool, price: Callable[[Bases], float]) -> bool:
        """By a trial on the first of these reads."""
        bounds = bounds[: np.searchsorted(bounds, _TRIAL_BASES, "right")]
        bases = bases[: bounds[-1]]
        trial = ReadEncoder(self._level).encode(bases, np.diff(bounds), paired=paired)
        if np.count_nonzero(trial.differs) <= _DIVERGED * len(bases):
            return True
        return price(bases) >= _CLEAR_LEAD * (8 * len(trial.payload) + price(trial.text))

    def _encode(self, bases: Bases, reads: Reads, rough: bool = False) -> EncodedChunk:
        past, start, bounds, may_grow = self._past, self._past.text.end, reads.bounds, not self._past.full
        if self._ahead and may_grow:
            self._planner.assemble_ahead(self._ahead)
        reads.packed.append(bases)
        batches = self._planner.plan_rough(reads) if rough else self._planner.plan(reads, may_grow=may_grow)
        self._ahead = None
        model = past.begin_chunk(len(bounds) - 1, start)
        chunk = Chunk(
            bounds, int(reads.paired), bases, np.zeros(len(bases), np.uint8), blank_tape(len(bases))
        )
        encoder = DecisionEncoder(2)
        for script, first, stop in batches:
            steps = stop - first + int(script.walks[stop - first - 1, WALK_EVENTS_END])
            _make_room(encoder, _STEP_DECISIONS * steps + 3 * int(bounds[stop] - bounds[first]))
            if not code_walks(model, encoder.state, chunk, script, first, stop):
                raise AssertionError("the search gave a walk that leaves the text")
            encoder.drain()
        contigs, loose = past.text.bases(start, model.end), chunk.loose[: model.registers[LOOSE_AT]]
        past.end_chunk(loose)
        return EncodedChunk(
            _HEADER.pack(len(contigs)) + encoder.finish(), np.concatenate([contigs, loose]), chunk.differs
        )


class ReadDecoder:
    def __init__(self, reference: PackedText | None = None, *, cap: int = TEXT_CAP) -> None:
        self._past = Past(reference, cap)

    @property
    def text(self) -> PackedText:
        return self._past.text

    def decode(
        self, payload: bytes | memoryview, text: Bases, lengths: Array, *, paired: bool = False
    ) -> DecodedChunk:
        """Damage gives an ArchiveError or other bases."""
        past, start, bounds = self._past, self._past.text.end, _bounds(lengths)
        if bounds is not None and not payload and len(text) == bounds[-1]:
            past.end_chunk(text)
            return DecodedChunk(text, np.zeros(len(text), np.uint8))
        if bounds is None or len(payload) < _HEADER.size:
            raise ArchiveError("the archive is damaged: a chunk of reads has an impossible size")
        (contigs,), count = _HEADER.unpack_from(payload), int(bounds[-1])
        if contigs > (0 if past.full else len(text)):
            raise ArchiveError("the archive is damaged: its reads have more contigs than text")
        past.text.append(text[:contigs])
        model, loose = past.begin_chunk(len(lengths), start), np.ascontiguousarray(text[contigs:])
        chunk = Chunk(bounds, int(paired), np.zeros(count + WORD, np.uint8), np.zeros(count, np.uint8), loose)
        coder = decoder(payload[_HEADER.size :])
        if not code_walks(model, coder, chunk, blank_script(1, 1), 0, len(lengths)):
            raise ArchiveError("the archive is damaged: a read leaves its text")
        if model.registers[LOOSE_AT] != len(loose):
            raise ArchiveError("the archive is damaged: its reads leave some of their text unused")
        past.end_chunk(loose)
        return DecodedChunk(chunk.bases[:count], chunk.differs)


def _bounds(lengths: Array) -> Array | None:
    """Where each read starts and the last ends, or None if there is no such chunk."""
    if len(lengths) > MOST_BASES or (len(lengths) and not 0 <= lengths.min() <= lengths.max() <= MOST_BASES):
        return None
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=bounds[1:])
    return bounds if bounds[-1] <= MOST_BASES else None


def _checked(bases: Bases, lengths: Array) -> tuple[Bases, Array]:
    bounds = _bounds(lengths)
    if bounds is None or bounds[-1] != len(bases) or bases.max(initial=0) > 3:
        raise InputError(
            f"a chunk of reads needs bases from 0 to 3, at most {MOST_BASES:,}, and lengths that add up"
        )
    return np.ascontiguousarray(bases, np.uint8), bounds


def _hint(values: Array | None, count: int) -> Array:
    if values is None:
        return _NOTHING
    if len(values) != count:
        raise InputError("a chunk of reads needs a hint for every base or for none")
    return np.ascontiguousarray(values.view(np.uint8) if values.dtype == bool else values, np.uint8)


def _make_room(encoder: DecisionEncoder, symbols: int) -> None:
    """In a drained encoder. Pages that are never written take no memory."""
    if symbols > len(encoder.state.intervals):
        encoder.state = encoder.state._replace(intervals=blank_tape(8 * symbols).view(np.int64))


def _encode_sample() -> bytes:
    reads = Reads(PackedText(), np.arange(0, 3001, 50), True, _NOTHING, _NOTHING)
    return ReadEncoder("default")._encode(sample_bases(3000), reads).payload


_KNOWN_ANSWER = KnownAnswer("the engine for reads", _encode_sample, "c82e816605ac7199", may_flush=True)
