"""Greedy assembly. A contig grows at the end of the text from one read, and its reads vote on each base."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.reads.script import room_after
from cdnazip.engines.reads.search.pieces import Finder, look_up, mismatches
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, minimum, prefetch, store, trailing_zeros, u64
from cdnazip.sequence.kmers import GROUP, K
from cdnazip.sequence.packed import MARGIN, WORD, agreement, put_word, word_at

LONGEST_READ = 2000  # that is assembled
LONGEST_CONTIG = 1 << 21
FREE, TAKEN = 0, 1  # in place of a read's place
# The columns of `Assembler.reads`. An entry is 1 + 2 * read + strand, and a link is the next of its chain.
_SPAN, PLACE, _LINK = range(3)
_SURE, _MOST_SUPPORT = 3, 30  # the vote of a good base, and of all together
_REFUSALS = 12  # of reads with one seed, before the rest are passed over
_BASES_A_VOTE = 12  # of an overlap, for each vote of disagreement that it may hold
_TIP_SEEDS = 6  # that are expected in the stretch where a known end is sought
_SHORTEST_CONTIG = 32
_CHECK_EVERY, _TIP, _KNOWN = 48, 40, 100  # bases
_READ_COST = 14  # bases that a contig must save for each read after its first
_LANES = np.arange(WORD, dtype=np.int8)


class Assembler(NamedTuple):
    reads: Array  # int64 [n, 4]: origin << 16 | length, its place in the text, and a link for each strand
    heads: Array  # uint64: a filter of the seeds in a chain << 32 | its first entry
    seed: int  # bases, at the start of either strand of a read
    qualities: Array  # uint8, or empty
    votes: Array  # int8: the vote of each quality
    support: Array  # int8: for each base of the contig, the votes for it less those against
    members: Array  # int64: the contig's reads
    spare: Array  # uint64: room to turn a contig round


class _Contig(NamedTuple):
    start: int  # a place
    length: int
    members: int
    bases: int  # of its reads


def new_assembler(bounds: Array, words: Array, qualities: Array) -> Assembler:
    count, bases = len(bounds) - 1, int(bounds[-1])
    room = min(bases, LONGEST_CONTIG) + 2 * LONGEST_READ
    lowest = int(qualities[: 1 << 20].min(initial=255))
    scores = np.arange(256) - (64 if lowest >= 59 else 33 if lowest >= 33 else 0)
    assembler = Assembler(
        np.zeros((count, 4), np.int64),
        np.zeros(2 << count.bit_length(), np.uint64),
        min(max(bases.bit_length() // 2 + 5, 16), K),
        qualities,
        (1 + (scores >= 15) + (scores >= 27)).astype(np.int8),
        np.zeros(room, np.int8),
        np.empty(count + 1, np.int64),
        np.zeros(room // WORD, np.uint64),
    )
    _chain_reads(assembler, words, bounds)
    return assembler


@kernel
def _chain_of(assembler: Assembler, words: Array, place: int) -> tuple[int, int]:
    """The head of the chain for the seed at `place`, and the seed's bits of its filter."""
    mixed = (word_at(words, place) << u64(64 - 2 * assembler.seed) >> u64(8)) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93)
    bits = u64(1) << (mixed >> u64(20) & u64(31)) | u64(1) << (mixed >> u64(25) & u64(31))
    return i64(mixed >> u64(32)) * len(assembler.heads) >> 32, bits << u64(32)


@kernel
def _chain_reads(assembler: Assembler, words: Array, bounds: Array) -> None:
    for entry in range(2 * len(assembler.reads), 0, -1):
        read, strand = entry - 1 >> 1, entry - 1 & 1
        origin, length = MARGIN + bounds[read], bounds[read + 1] - bounds[read]
        if assembler.seed <= length <= LONGEST_READ:
            head, bits = _chain_of(assembler, words, -origin - length if strand else origin)
            old = assembler.heads[head]
            assembler.reads[read, _SPAN] = origin << 16 | length
            assembler.reads[read, _LINK + strand] = old & u64(0xFFFFFFFF)
            assembler.heads[head] = old >> u64(32) << u64(32) | bits | u64(entry)
        else:
            assembler.reads[read, PLACE] = TAKEN


@kernel
def _vote(assembler: Assembler, place: int) -> int:
    if len(assembler.qualities) == 0:
        return _SURE - 1
    return i64(
        element(assembler.votes, element(assembler.qualities, (place if place > 0 else -place - 1) - MARGIN))
    )


@kernel
def _join(assembler: Assembler, finder: Finder, contig: _Contig, entry: int, offset: int) -> _Contig:
    """The contig with a read laid at `offset`, or as it was if they disagree."""
    read, support = entry - 1 >> 1, assembler.support
    origin, length = assembler.reads[read, _SPAN] >> 16, assembler.reads[read, _SPAN] & 0xFFFF
    origin, place = origin if entry & 1 else -origin - length, contig.start + offset
    overlap = min(length, contig.length - offset)
    deep = support[offset] > 3 * _SURE  # then what one read alone says, such as an adapter, is no objection
    allowed = _SURE + overlap // _BASES_A_VOTE
    for voting in range(2):
        for at in range(0, overlap, WORD):
            mine, theirs = word_at(finder.reads, origin + at), word_at(finder.text, place + at)
            left = mismatches(mine, theirs, overlap - at)
            while left:
                shift, left = trailing_zeros(left), left & left - u64(1)
                wrong = at + (i64(shift) >> 1)
                vote, held = _vote(assembler, origin + wrong), i64(support[offset + wrong])
                if voting:
                    support[offset + wrong] = abs(held - vote) - _SURE
                    if held < vote:
                        change = ((mine ^ theirs) >> shift & u64(3)) << u64(2 * (place + wrong & 31))
                        finder.text[place + wrong >> 5] ^= change
                elif not (deep and held <= _SURE and wrong >= assembler.seed):
                    allowed -= max(min(vote, held), 1)
                    if allowed < 0:
                        return contig
            if voting:
                gained = minimum(load(_LANES, 0, WORD) - min(overlap - at, WORD), 0) >> 7 & _SURE
                store(support, offset + at, minimum(load(support, offset + at, WORD) + gained, _MOST_SUPPORT))
    for at in range(overlap, length):
        support[offset + at] = _vote(assembler, origin + at)
    for at in range(overlap, length, WORD):
        put_word(finder.text, place + at, word_at(finder.reads, origin + at), min(length - at, WORD))
    assembler.reads[read, PLACE] = place if entry & 1 else -place - length
    assembler.members[contig.members] = read
    return _Contig(
        contig.start, max(contig.length, offset + length), contig.members + 1, contig.bases + length
    )


@kernel
def _known_end(finder: Finder, contig: _Contig) -> int:
    """How many of the contig's last bases the text has already."""
    origin, known = -contig.start - contig.length, 0
    last = min(max(_TIP, _TIP_SEEDS << finder.table.sparsity), contig.length - K)
    for offset in range(0, last + 1, GROUP):
        for row in range(look_up(finder, finder.text, origin, offset, last)):
            at, place = finder.candidates[row, 0], finder.candidates[row, 1] + finder.candidates[row, 0]
            room = min(room_after(place, contig.start), contig.length - at)
            same = agreement(finder.text, origin + at, finder.text, place, room)
            back = agreement(
                finder.text, -origin - at, finder.text, -place, min(room_after(-place, contig.start), at)
            )
            if room >= 0 and at - back <= _TIP and back + same >= 2 * K:
                known = max(known, at + same)
    return known


@kernel
def _extend(assembler: Assembler, finder: Finder, contig: _Contig, offset: int, seed_entry: int) -> _Contig:
    """Rightwards, with the reads that start from `offset` on, until they run out or reach known text."""
    reads, heads, checked = assembler.reads, assembler.heads, contig.length
    longest = min(len(assembler.support) - 2 * LONGEST_READ, contig.length + LONGEST_CONTIG // 2)
    while True:
        entry, head, previous, refusals = seed_entry, i64(-1), i64(0), 0
        if not seed_entry:
            done = offset + assembler.seed > contig.length or contig.length > longest
            if done or contig.length >= checked + _CHECK_EVERY:
                checked, known = (
                    contig.length,
                    _known_end(finder, contig) if contig.members > 1 else 0,
                )
                if done or known >= _KNOWN:
                    length = contig.length - max(known - K, 0)
                    _clear(finder.text, contig.start + length, contig.start + contig.length)
                    return _Contig(
                        contig.start, length, contig.members, contig.bases - (contig.length - length)
                    )
            head, bits = _look_ahead(assembler, finder, contig.start + offset)
            entry = i64(heads[head] & u64(0xFFFFFFFF)) if heads[head] & bits == bits else 0
        while entry and refusals < _REFUSALS:
            read, members = entry - 1 >> 1, contig.members
            following = 0 if seed_entry else reads[read, _LINK + (entry - 1 & 1)]
            if reads[read, PLACE] == FREE:
                contig = _join(assembler, finder, contig, entry, offset)
            if contig.members == members and reads[read, PLACE] == FREE:
                previous, refusals = entry, refusals + 1
            elif previous:
                reads[previous - 1 >> 1, _LINK + (previous - 1 & 1)] = following
            elif not seed_entry:
                heads[head] = heads[head] >> u64(32) << u64(32) | u64(following)
            entry = following
        offset, seed_entry = offset + (seed_entry == 0), i64(0)


@kernel
def _look_ahead(assembler: Assembler, finder: Finder, place: int) -> tuple[int, int]:
    """The chain at `place`. Fetches the heads, rows and bases of those further on, each in its turn."""
    prefetch(assembler.heads, _chain_of(assembler, finder.text, place + 24)[0])
    head, bits = i64(0), u64(0)
    for lead in (16, 8, 0):
        head, bits = _chain_of(assembler, finder.text, place + lead)
        first = element(assembler.heads, head)
        if lead and first & bits == bits and first & u64(0xFFFFFFFF):
            row = 4 * (i64(first & u64(0xFFFFFFFF)) - 1 >> 1)
            prefetch(assembler.reads, row)
            if lead == 8:
                word = element(assembler.reads, row + _SPAN) >> 16 + 5
                prefetch(finder.reads, word)
                prefetch(finder.reads, word + 5)
    return head, bits


@kernel
def _clear(text: Array, start: int, stop: int) -> None:
    text[start >> 5] &= (u64(1) << u64(2 * (start & 31))) - u64(1)
    for word in range((start >> 5) + 1, (stop >> 5) + 1):
        text[word] = 0


@kernel
def _turn_round(assembler: Assembler, text: Array, contig: _Contig) -> None:
    start, length, support = contig.start, contig.length, assembler.support
    for at in range(0, length, WORD):
        assembler.spare[at >> 5] = word_at(text, at - start - length)
    _clear(text, start, start + length)
    for at in range(0, length, WORD):
        put_word(text, start + at, assembler.spare[at >> 5], min(length - at, WORD))
    for at in range(length >> 1):
        support[at], support[length - 1 - at] = support[length - 1 - at], support[at]
    for member in range(contig.members):
        place = assembler.reads[assembler.members[member], PLACE]
        place += -2 * start - length if place > 0 else 2 * start + length
        assembler.reads[assembler.members[member], PLACE] = place if place else TAKEN


@kernel
def grow_contig(assembler: Assembler, finder: Finder, end: int, read: int, strand: int) -> int:
    """Append the contig that holds a free read on this strand, if it pays. Returns the text's new end."""
    contig = _Contig(end, i64(0), i64(0), i64(0))
    entry, offset, length = 2 + 2 * read - strand, i64(0), assembler.reads[read, _SPAN] & 0xFFFF
    for side in range(2):
        contig = _extend(assembler, finder, contig, offset, entry)
        if side == 0:
            _turn_round(assembler, finder.text, contig)
            entry, offset = i64(0), max(contig.length - 2 * length, 0)
    pays = contig.bases - contig.length > _READ_COST * max(contig.members - 1, 1)
    if contig.length > _SHORTEST_CONTIG and pays:
        return end + contig.length
    _clear(finder.text, end, end + contig.length)
    for member in range(contig.members):
        assembler.reads[assembler.members[member], PLACE] = FREE if contig.members == 1 else TAKEN
    return end
