"""Blocks wait here, at two bits a base, until together they cover their genome deeply enough to assemble."""

from collections.abc import Iterator

import numpy as np

from cdnazip.archive.reads.pending import PendingBlock
from cdnazip.engines.reads import AHEAD_BASES, AHEAD_READS, ReadEncoder
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, trailing_zeros, u64
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.kmers import GROUP, K, Table, key_at, sampled
from cdnazip.sequence.packed import PackedText

# So many qualities wait too, since walks tell their model where the errors are. Older ones go without.
_PATIENT_QUALITIES = {"fast": 0, "default": 1 << 27, "best": 1 << 28}
_SPARSITY, _COUNTERS = 9, 1 << 24
_OFTEN = 14  # times that a 24-mer was seen before
_DEEP_SHARE = 0.55  # of a block's 24-mers, among which are those with an error and those across two reads


class Window:
    def __init__(self, level: str) -> None:
        self._patience = _PATIENT_QUALITIES[level]
        self._counts = Table(np.zeros(_COUNTERS, np.uint8), _SPARSITY)  # through the whole run
        self._text = PackedText()
        self._blocks: list[tuple[PendingBlock, int]] = []  # each with its place in the text

    @property
    def blocks(self) -> list[PendingBlock]:
        return [block for block, _ in self._blocks]

    def add(self, block: PendingBlock, bases: Bases) -> None:
        self._blocks.append((block, self._text.end))
        self._text.append(bases)

    def is_ready(self) -> bool:
        """Ask once after each block: whether it is deep, or another like it would not fit."""
        last, start = self._blocks[-1]
        reads = sum(len(block.lengths) for block in (*self.blocks, last))
        return (
            _share_seen_often(self._counts, self._text.words, start, self._text.end) >= _DEEP_SHARE
            or len(self._text) + last.letters > AHEAD_BASES
            or reads > AHEAD_READS
        )

    def let_old_qualities_go(self) -> None:
        for block, start in self._blocks:
            if block.holds_qualities and self._text.end - start > self._patience:
                block.start_qualities(self._text.bases(start, start + block.letters))

    def empty(self, encoder: ReadEncoder) -> Iterator[tuple[PendingBlock, Bases]]:
        """Its blocks, which the encoder is first shown all at once."""
        text, blocks = self._text, self._blocks
        if len(blocks) > 1:
            lengths = np.concatenate([block.lengths for block in self.blocks])
            encoder.preview(text, lengths, paired=blocks[0][0].paired)
        self._text, self._blocks = PackedText(), []
        while blocks:
            block, start = blocks.pop(0)
            yield block, text.bases(start, start + block.letters)


@kernel
def _share_seen_often(counts: Table, words: Array, start: int, stop: int) -> float:
    often = total = i64(0)
    for first in range(start, stop - K - GROUP, GROUP):
        chosen = sampled(words, first, counts.sparsity)
        while chosen:
            place, chosen = first + trailing_zeros(chosen), chosen & chosen - 1
            bucket, key = key_at(counts, words, place)
            at = u64(bucket + i64(key >> u64(48) & u64(7)))
            often, total = often + (counts.entries[at] == _OFTEN), total + 1
            counts.entries[at] = min(counts.entries[at] + 1, _OFTEN)
    return often / max(total, 1)
