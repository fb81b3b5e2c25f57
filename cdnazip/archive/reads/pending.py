"""A block of reads on its way to a READS frame."""

from functools import partial

from cdnazip.archive.container import Block, Codec, Part, Stream, block_bytes, number_bytes
from cdnazip.archive.reads.bases import Chunk
from cdnazip.archive.reads.crew import Crew, Job
from cdnazip.archive.reads.gathering import Gathered
from cdnazip.archive.reads.sides import encode_sides, spell
from cdnazip.archive.streams.letters import Marks
from cdnazip.archive.streams.splitting import NOTHING
from cdnazip.engines.mixed_qualities import Reads, encode_part, odd_letters
from cdnazip.engines.reads import ReadEncoder, are_rough, encode_numbers
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases


class PendingBlock:
    """It lets go of each column once that is coded. `progress` is told what share of its qualities are."""

    def __init__(self, gathered: Gathered, marks: Marks, level: str, crew: Crew, progress: Progress) -> None:
        columns, self._pairing, self._digest = gathered.columns, gathered.pairing, gathered.digest
        self._marks, self._level, self._crew, self._progress = marks, level, crew, progress
        self.extents, self.size, self.letters = gathered.extents, gathered.size, len(columns.letters)
        self.lengths, self.paired = columns.lengths.copy(), bool(gathered.pairing)
        self.is_rough = are_rough(columns.lengths, columns.qualities)
        self.starts_member = not self.extents.offset or len(gathered.counts) > 1
        rest = columns._replace(letters=NOTHING, qualities=NOTHING)
        self._sides = crew.start(partial(encode_sides, rest, marks, gathered.counts, self.paired, level))
        self._qualities, self._sees_walks = columns.qualities, False
        self._coded_qualities: Job[bytes] | None = None

    @property
    def holds_qualities(self) -> bool:
        return self._coded_qualities is None

    def start_qualities(self, bases: Bases, differs: Array | None = None) -> None:
        qualities, lengths = self._qualities, self.lengths

        def tell(count: float) -> None:
            self._crew.check()
            self._progress(count / self.letters)

        def encode() -> bytes:
            reads = Reads(lengths, spell(bases, self._marks), self.paired, differs)
            return encode_part(qualities, reads, self._level, tell)

        self._coded_qualities, self._qualities = self._crew.start(encode), NOTHING
        self._sees_walks = differs is not None

    def walk(self, encoder: ReadEncoder, bases: Bases) -> tuple[Chunk, Bases]:
        """Its chunk, and the new text."""
        payload, text, differs = encoder.encode(
            bases,
            self.lengths,
            paired=self.paired,
            rough=self.is_rough,
            unknown=odd_letters(spell(bases, self._marks)) if len(self._marks.run_letters) else None,
            qualities=self._qualities if self.holds_qualities else None,
        )
        if self.holds_qualities:
            self.start_qualities(bases, differs)
        lengths, self.lengths = self.lengths, NOTHING
        stored = encode_numbers(lengths, paired=self.paired)
        return Chunk(self._pairing, len(lengths), self.letters, len(text), stored, payload), text

    def body(self, number: int) -> list[bytes]:
        """Of its frame, but for the extents, once it has walked as the chunk of this number."""
        assert self._coded_qualities
        stored = self._crew.result(self._coded_qualities)
        qualities = Part(Stream.QUALITIES, Codec.QUALITY_MODEL, self.letters, stored)
        parts = [*self._crew.result(self._sides), qualities]
        block = Block(self.size, self._digest, self.letters, b"", parts, False)
        return [*block_bytes(block), number_bytes(2 * number + self._sees_walks)]
