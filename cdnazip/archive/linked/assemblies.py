"""Blocks of FASTA as WALKS frames. Reading, finding walks and coding them each have a thread."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np
import xxhash

from cdnazip.archive.container import Block, Part, Stream, block_bytes, number_bytes
from cdnazip.archive.linked.masks import TextMask
from cdnazip.archive.linked.members import Extents
from cdnazip.archive.linked.stage import Stage
from cdnazip.archive.streams.fasta import FastaSplitter
from cdnazip.archive.streams.packing import effort_within, pack, pack_headers
from cdnazip.archive.streams.splitting import NOTHING, Streams
from cdnazip.engines.table import engine_of
from cdnazip.engines.walks import Query, Route, WalkCoder, WalkFinder, Walks, read_query, record_costs
from cdnazip.executors import thread_count
from cdnazip.kernels.simd import Array
from cdnazip.levels import LEVEL_OF_RECIPE
from cdnazip.progress import ignore
from cdnazip.sequence.packed import PackedText

MOST_BYTES, ENOUGH_BYTES = 32_000_000, 24_000_000  # in a block

_LETTERS_PER_RUN, _FEW_RUNS = 32, 1000  # with more runs than that, a block is not worth walking
_IN_FLIGHT = 3  # blocks
# The time that a side stream may take: for each byte of the block, and for each base that is new.
# Headers of words may instead take some of the time that is saved on each byte that is not.
_SIDE_NS = {"fast": (0.1, 2, 0), "default": (0.2, 6, 25), "best": (20, 200, 200)}
_LEAST_SIDE_NS = 1e6


class History(NamedTuple):
    """What one block of walks leaves to the next, besides the text."""

    coder: WalkCoder
    mask: TextMask
    blocks: int


def no_history(text_end: int, recipe: int) -> History:
    return History(WalkCoder(text_end, LEVEL_OF_RECIPE[recipe]), TextMask(), 0)


class WalkedBlock(NamedTuple):
    body: list[bytes]  # of its frame, but for the extents
    extents: Extents  # whose costs leave out the text
    new_bases: Array  # [member]
    text_end: int
    bases: int
    walk_bytes: int


class _Split(NamedTuple):
    number: int  # of the block, among those of walks
    size: int
    digest: bytes
    spelling: Array
    extents: Extents
    firsts: Array  # as in `Records`


class _Found(NamedTuple):
    walks: Walks
    new_bases: int


class AssemblyEncoder:
    def __init__(self, text: PackedText, history: History, recipe: int, threads: int) -> None:
        (self._coder, self._mask, self._number), self._recipe, self._threads = history, recipe, threads
        self._finder = WalkFinder(text, LEVEL_OF_RECIPE[recipe], self._coder.graph if self._number else None)
        self._splitter, self._finding, self._coding = FastaSplitter(MOST_BYTES), Stage(), Stage()
        self._text, self._first_end = text, text.end
        self._last_found: Future[_Found] | None = None
        self._pending: deque[Future[WalkedBlock]] = deque()

    def start(self, content: Array, extents: Extents) -> bool:
        """Begin on a block, unless it is unlike FASTA of DNA. The content is not needed afterwards."""
        records = self._splitter.split(content, extents.sizes)
        if records is None or not len(records.ends):
            return False
        opens_sample = np.zeros(len(records.ends) + 1, np.uint8)
        opens_sample[records.firsts[bool(extents.offset) :]] = 1
        query, letters = read_query(records.letters, records.ends, opens_sample[:-1]), int(records.ends[-1])
        if len(query.runs) > letters // _LETTERS_PER_RUN + _FEW_RUNS:
            return False
        size, threaded = int(extents.sizes.sum()), thread_count(self._threads) > 1
        found = self._finding.submit(lambda: self._find(query), threaded)
        streams = {name: data.copy() for name, data in records.streams.items()}
        digest, spelling = xxhash.xxh3_64_digest(content[:size].data), streams.pop(Stream.SPELLING, NOTHING)
        parts = self._finding.submit(
            lambda: self._side_parts(streams, size, found.result().new_bases), threaded
        )
        split = _Split(self._number, size, digest, spelling, extents, records.firsts)
        self._pending.append(self._coding.submit(lambda: self._code(split, query, found, parts), threaded))
        self._last_found = found
        self._number += 1
        return True

    def finished(self, *, all_of_them: bool) -> Iterator[WalkedBlock]:
        """The oldest blocks, in order. Which they are depends on nothing but how many were started."""
        if all_of_them and self._last_found and self._last_found.result().walks.text_end > self._first_end:
            engine_of(self._recipe)  # the new text will need it, and it loads while the last blocks are coded
        while len(self._pending) > (0 if all_of_them else _IN_FLIGHT):
            yield self._pending.popleft().result()
        if all_of_them:
            self._finding.close()
            self._coding.close()

    def _find(self, query: Query) -> _Found:
        before, walks = self._text.end, self._finder.find(query)
        return _Found(walks, walks.text_end - before)

    def _code(
        self, split: _Split, query: Query, found: Future[_Found], parts: Future[list[Part]]
    ) -> WalkedBlock:
        walks = found.result().walks
        shape, payload = self._coder.encode(walks)
        shares, new_bases = (
            np.diff(np.concatenate([[0], np.cumsum(each)])[split.firsts]) for each in record_costs(walks)
        )
        others = int((query.runs[:, 1] - query.runs[:, 0]).sum())
        masking, spelling = self._mask.encode(split.spelling, Route(self._coder.graph, walks))
        cases = self._side_parts({Stream.SPELLING: spelling}, split.size, found.result().new_bases)
        numbers = b"".join(map(number_bytes, (split.number, others, walks.text_end, *shape, masking)))
        block = Block(split.size, split.digest, walks.letters, payload, parts.result() + cases, False)
        body = [*block_bytes(block), numbers]
        side_costs = (sum(map(len, body)) - len(payload)) * np.diff(split.firsts) / split.firsts[-1]
        extents = split.extents._replace(costs=shares * len(payload) + side_costs)
        return WalkedBlock(body, extents, new_bases, walks.text_end, walks.letters - others, len(payload))

    def _side_parts(self, streams: Streams, size: int, new_bases: int) -> list[Part]:
        per_byte, per_base, per_known = _SIDE_NS[LEVEL_OF_RECIPE[self._recipe]]
        allowed, parts = per_byte * size + per_base * new_bases, []
        for stream, data in streams.items():
            if not len(data):
                continue
            if stream == Stream.TEXT:
                codec, stored = pack_headers(data, allowed, per_known * (size - new_bases))
            else:
                codec, stored = pack(data, effort_within(allowed + _LEAST_SIDE_NS, len(data)), ignore)
            parts.append(Part(stream, codec, len(data), stored))
        return parts
