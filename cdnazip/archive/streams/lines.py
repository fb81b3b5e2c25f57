"""What each line of a file is: the one place that knows FASTA, FASTQ, GenBank and EMBL.

A wrong guess costs bytes and never data, because decoding follows the stored layout. The guesses depend
on no difference between A, C, G and T, so records can be listed before the bases are decoded.

Frozen: these rules also choose the bases of a reference, whose digest is in released archives. No file that
was ever accepted as a reference may come to have other bases.
"""

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, lane, load, mask_bits, reinterpret, trailing_zeros
from cdnazip.kernels.tapes import SLACK, STRIDE

# Roles of a line. HEADER_REST continues a header from the block before; MARK is a byte-order mark.
TEXT, HEADER, HEADER_REST, PEPTIDE, SEQUENCE, PLUS, QUALITIES, MARK = range(8)
ROLES = 8
_FINISHED = -1

# Where the scanner is.
_AT_START, _IN_TEXT, _AFTER_HEADER, _IN_PEPTIDE, _IN_DNA = range(5)
_IN_FEATURES, _IN_READ, _IN_QUALITIES, _AFTER_READ = range(5, 9)

# The scanner's registers, which carry over from block to block: its place; the role of a line that the
# last block cut; the qualities still due; the byte besides LF that ends lines; whether the record is
# GenBank or EMBL; and whether any FASTQ read has been seen.
_PLACE, _CUT_ROLE, _OWED, _NEWLINE, FLAT, SEEN_READS = range(6)

LF, CR, SPACE, ZERO, NINE = b"\n\r 09"
_GREATER, _AT, _PLUS, _SEMICOLON, _SLASH = b">@+;/"
_LOCUS, _ORIGIN, _ID, _SQ, _BYTE_ORDER_MARK = (
    int.from_bytes(word, "little") for word in (b"LOCUS ", b"ORIGIN", b"ID   ", b"SQ   ", b"\xef\xbb\xbf")
)
_FOREIGN = np.ones(256, np.uint8)  # bytes that have no place in nucleotide sequence
_FOREIGN[list(b"ACGTUNRYKMSWBDHVXacgtunrykmswbdhvx-.*~? \t\r\n")] = 0
_SAMPLE, _SAMPLE_REACH = 64, 512  # a sequence is judged by this many letters, within this many bytes


def new_scanner() -> Array:
    return np.array([_AT_START, _FINISHED, 0, 0, 0, 0], np.int64)


def prepare_block(scanner: Array, content: Array, size: int) -> None:
    """Put line ends in the slack after `content[:size]`; at the first block, choose how lines end."""
    content[size : size + SLACK] = LF
    if not scanner[_NEWLINE]:
        head = content[: min(size, 1 << 16)].tobytes()
        only_cr = CR in head[:-1] and LF not in head and not (content[:size] == LF).any()
        scanner[_NEWLINE] = CR if only_cr else LF


def skip_sequence(scanner: Array) -> bool:
    """Pass over a block known to hold only sequence lines, unless the scanner needs to see it."""
    if scanner[_PLACE] != _IN_DNA or scanner[_CUT_ROLE] not in (_FINISHED, SEQUENCE):
        return False
    scanner[_CUT_ROLE] = _FINISHED
    return True


@kernel
def find_line_end(content: Array, at: int, newline: int) -> int:
    while True:
        chunk = load(content, at, STRIDE)
        ends = mask_bits((chunk == LF) | (chunk == newline))
        if ends:
            return at + trailing_zeros(ends)
        at += STRIDE


@kernel
def next_line(scanner: Array, content: Array, start: int, size: int) -> tuple[int, int, int]:
    """The role of the line at `start`, where its line end starts, and where the next line starts."""
    stop = find_line_end(content, start, scanner[_NEWLINE])
    finished, after = stop < size, min(stop + 1, size)
    if stop > start and element(content, stop - 1) == CR:
        stop -= 1

    role = scanner[_CUT_ROLE]
    if role == _FINISHED:
        role = _role_of_line(scanner, content, start, stop, after, size)
    if role == MARK:
        return MARK, start + 3, start + 3
    scanner[_CUT_ROLE] = _FINISHED if finished else HEADER_REST if role == HEADER else role
    if scanner[_PLACE] == _IN_READ and role == SEQUENCE:
        last = stop
        while last > start and element(content, last - 1) <= SPACE:
            last -= 1
        scanner[_OWED] += last - start
    elif scanner[_PLACE] == _IN_QUALITIES:
        scanner[_OWED] -= stop - start if role == QUALITIES else 0
        if finished and scanner[_OWED] <= 0:
            scanner[_PLACE], scanner[_OWED] = _AFTER_READ, 0
    return role, stop, after


@kernel
def _role_of_line(scanner: Array, content: Array, start: int, stop: int, after: int, size: int) -> int:
    place, role = scanner[_PLACE], SEQUENCE
    head = lane(reinterpret(load(content, start, 8), i64), 0)
    first, five, six = head & 255, head & (1 << 40) - 1, head & (1 << 48) - 1
    numbered = scanner[FLAT] != 0 and ZERO <= first <= NINE
    if place == _IN_QUALITIES:
        role = QUALITIES
    elif place == _IN_READ and first != _GREATER:
        if first == _PLUS:
            role, place = PLUS, _IN_QUALITIES
    elif stop == start or (place == _IN_DNA and (numbered or not element(_FOREIGN, first))):
        pass
    elif head & (1 << 24) - 1 == _BYTE_ORDER_MARK:
        role = MARK
    elif first == _GREATER:
        role, place, scanner[FLAT] = HEADER, _AFTER_HEADER, 0
    elif six == _LOCUS or five == _ID:
        role, place, scanner[FLAT] = HEADER, _IN_FEATURES, 1
    elif place == _IN_FEATURES:
        role, place = TEXT, _AFTER_HEADER if six == _ORIGIN or five == _SQ else place
    elif first == _SEMICOLON:
        role = TEXT
    elif first == _SLASH and scanner[FLAT]:
        role, place = TEXT, _IN_TEXT
    elif first == _AT and place == _AFTER_READ:
        role, place = HEADER, _IN_READ
    else:
        letters, foreign = _sample(content, after if first == _AT else start, size)
        # A few letters are enough where sequence is expected; elsewhere they may be a word.
        enough = place in (_AT_START, _AFTER_HEADER) or letters >= _SAMPLE // 2
        enough |= first == _AT and after + _SAMPLE > size  # its read is in the next block
        is_dna = foreign * 8 <= (_SAMPLE if place == _IN_DNA else letters) and (enough or place == _IN_DNA)
        if is_dna and first == _AT:
            role, place, scanner[FLAT], scanner[SEEN_READS] = HEADER, _IN_READ, 0, 1
        elif is_dna:
            place = _IN_DNA
        elif place in (_AFTER_HEADER, _IN_PEPTIDE, _IN_DNA):
            role, place = PEPTIDE, _IN_PEPTIDE
        else:
            role, place = TEXT, _IN_TEXT
    scanner[_PLACE] = place
    return role


@kernel
def _sample(content: Array, start: int, size: int) -> tuple[int, int]:
    """Counts of the next letters and of the foreign ones among them, however the lines are wrapped."""
    letters = foreign = i64(0)
    previous = LF
    for at in range(start, min(size, start + _SAMPLE_REACH)):
        byte = i64(element(content, at))
        if previous in (LF, CR) and byte in (_GREATER, _PLUS, _SEMICOLON, _SLASH):
            break
        previous, foreign = byte, foreign + i64(element(_FOREIGN, byte))
        letters += byte > SPACE
        if letters == _SAMPLE or foreign * 8 > _SAMPLE:
            break
    return letters, foreign
