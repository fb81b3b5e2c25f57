"""How content is best stored, judged from its first bytes. A wrong guess costs bytes, never data."""

import codecs
import re
from enum import IntEnum

import numpy as np

from cdnazip.archive.streams.splitting import Splitter
from cdnazip.kernels.tapes import blank_tape

HEAD_BYTES = 1 << 14
FEWEST_READ_BYTES = 1 << 20  # less FASTQ than this is not worth starting more engines for

_BEFORE_LETTERS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[>;\r\n][^\n]*\n|\n)*")
_FASTQ_RECORD = re.compile(rb"@[^\n]*\n[A-Za-z.]*\r?\n\+")
_TEXT_LINES = re.compile(rb"\n[>;][^\n]*")
_ANNOTATION_STARTS = b"LOCUS ", b"ID   ", b"##gff-version"  # any bases come after it
_TAR_MAGIC_AT = 257
_PLAIN_LETTERS = b"ACGTUNacgtun\r\n"
_GLANCE = 1 << 12  # so many plain letters settle it, which saves time with thousands of small files
_LETTERS_PER_RUN = 100  # with fewer, as in an alignment, runs are better predicted by column


class Track(IntEnum):
    """A collection keeps the members of each track together, in this order."""

    ASSEMBLIES = 0  # FASTA, a tar of it, or bare sequence, as walks
    READS = 1
    OTHER_DNA = 2  # alignments, GenBank, EMBL and GFF
    OTHER = 3


def choose_track(head: bytes) -> Track:
    """`head` is the first HEAD_BYTES, or all of a shorter file."""
    start = _BEFORE_LETTERS.match(head)
    lines = head[start.end() if start else 0 :]
    if head.startswith(b"ustar", _TAR_MAGIC_AT):
        lines = b"\n".join(line for line in head.split(b"\n") if b"\0" not in line)
    if _FASTQ_RECORD.match(lines):
        return Track.READS
    if b">" in lines or b";" in lines:
        lines = _TEXT_LINES.sub(b"", lines)
    if lines and not lines[:_GLANCE].translate(None, _PLAIN_LETTERS):
        return Track.ASSEMBLIES
    letters = np.frombuffer(lines.translate(None, b"\r\n"), np.uint8)
    is_other = ~np.isin(letters, list(_PLAIN_LETTERS))
    is_other[1:] &= letters[1:] != letters[:-1]
    if (
        len(letters)
        and lines[:1] != b"@"
        and _LETTERS_PER_RUN * np.count_nonzero(is_other) <= len(letters)
        and b"\0" not in lines
    ):
        return Track.ASSEMBLIES
    if head.removeprefix(codecs.BOM_UTF8).startswith(_ANNOTATION_STARTS):
        return Track.OTHER_DNA
    content = blank_tape(len(head))
    content[: len(head)] = np.frombuffer(head, np.uint8)
    split = Splitter().split(content)
    return (
        Track.OTHER
        if not (split.worthwhile and len(split.bases))
        else Track.READS
        if len(split.spans) or lines[:1] == b"@"
        else Track.OTHER_DNA
    )
