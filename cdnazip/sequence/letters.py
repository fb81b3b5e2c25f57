"""What each byte of a sequence line is, and when stray characters amount to text that is not sequence."""

import string
from functools import cache

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array
from cdnazip.sequence.alphabet import DNA, Alphabet

# What a byte is if it has no code. Digits number the lines of pasted sequence.
UNKNOWN, FOREIGN, DIGIT, BLANK, LINE_END = range(251, 256)
_BLANKS = b" \t\v\f\x1a\xef\xbb\xbf\xc2\xa0"  # the last five spell a byte-order mark and a no-break space
_CROWD_LETTERS = 20
NO_STRAY = -_CROWD_LETTERS


@cache
def byte_kinds(alphabet: Alphabet) -> Array:
    kinds = np.full(256, FOREIGN, np.uint8)
    kinds[list(string.digits.encode())] = DIGIT
    kinds[list(_BLANKS)] = BLANK
    kinds[list(b"\n\r")] = LINE_END
    codes = dict.fromkeys(alphabet.unknown, UNKNOWN) | {c: i for i, c in enumerate(alphabet.letters)}
    if alphabet == DNA:
        codes["U"] = codes["T"]
    for letter, code in codes.items():
        kinds[[ord(letter), ord(letter.lower())]] = code
    return kinds


@kernel
def note_stray(strays: Array, byte: int, position: int) -> bool:
    """Whether this foreign byte is the third within 20 letters, which makes words rather than typos.

    `strays` holds the positions of the record's last two, or NO_STRAY.
    """
    if 0x80 <= byte < 0xC0:  # the rest of a UTF-8 character
        return False
    crowded = position - strays[0] < _CROWD_LETTERS
    strays[0], strays[1] = strays[1], position
    return bool(crowded)


@kernel
def is_word(strays: Array, line_start: int, line_end: int) -> bool:
    """Whether the line between these positions is too short for its two strays to be typos."""
    return bool(strays[0] >= line_start and line_end - line_start < 8)
