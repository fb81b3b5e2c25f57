"""Tells the format of a stream by its first lines, and reads it as batches of `Records`."""

import io
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from cdnazip.errors import InputError
from cdnazip.opening import stream_of
from cdnazip.sequence.alphabet import DNA, PROTEIN, Alphabet
from cdnazip.sequence.flatfiles import Entry, parse_flat_file
from cdnazip.sequence.names import FIRST_WORDS
from cdnazip.sequence.records import Feature, Records
from cdnazip.sequence.scanner import CHUNK_BYTES, Scanner, WrongAlphabetError, is_foreign

_PREAMBLE = re.compile(rb"(?:\s+|\xef\xbb\xbf|[;#][^\r\n]*[\r\n])*+")
_FIRST_LINE = re.compile(rb"[^\r\n]{1,200}(?=[\r\n])")


class EmptyError(InputError):
    """A source is sound, but holds nothing to analyse."""

    def __init__(self, source: str, wanted: str) -> None:
        super().__init__(source, wanted)
        self.source, self.wanted = source, wanted

    def __str__(self) -> str:
        return f"{self.source} holds no {self.wanted}"


def lines_of(chunks: Iterator[bytes]) -> Iterable[str]:
    return io.TextIOWrapper(stream_of(chunks), "utf-8-sig", "backslashreplace")


def read_text(
    chunks: Iterator[bytes],
    source: str,
    alphabet: Alphabet | None,
    batch_size: int,
    *,
    numbered: bool = True,
    split_records: bool = False,
) -> Iterator[Records]:
    """Bare sequence, FASTA, FASTQ, GenBank or EMBL. An `alphabet` of None means whichever fits.

    Messages give the line if the text is `numbered`, which text of our own making is not.
    """
    head, first_line = _skip_preamble(chunks)
    if not head:
        raise EmptyError(source, "sequence")
    mark = head[:1]
    if head.startswith((b"BAM\1", b"CRAM\2", b"CRAM\3", b"@HD\tVN:", b"@SQ\tSN:")):
        raise WrongAlphabetError(f"{source} is SAM, BAM or CRAM: pipe it through `samtools fastq`")
    if b"\0" in head[:4] or (mark not in b">@" and b"\0" in head):
        is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff", b">\0", b"@\0"))
        kind = InputError if is_utf16 else WrongAlphabetError
        raise kind(f"{source} is binary or UTF-16, not sequence as plain text")
    if mark not in b">@" and any(f"\n{word}".encode() in b"\n" + head for word in FIRST_WORDS.values()):
        entries = parse_flat_file(lines_of(chain([head], chunks)), source, first_line)
        yield from read_entries(entries, source, alphabet, batch_size)
        return
    bare_name = os.path.basename(source)  # noqa: PTH119 (the source need not be a path)
    alphabet = alphabet or _fitting_alphabet(head)
    new_scanner = partial(
        Scanner, source, mark, bare_name, alphabet, batch_size, first_line if numbered else None
    )
    if mark not in b">@" and (title := _FIRST_LINE.match(head)) and is_foreign(title[0], alphabet):
        if is_foreign(head, alphabet):
            next(new_scanner().batches([head]))
        raise InputError(f"{source}: its first line is not {alphabet.name}; start a title with '>'")
    yield from new_scanner().batches(chain([head], chunks), split_records)


def _skip_preamble(chunks: Iterator[bytes]) -> tuple[bytes, int]:
    """The first chunk or so that follows the blank lines and comments, and the number of its first line."""
    head, line = b"", 1
    for chunk in chain(chunks, [b"\n"]):
        head += chunk
        if preamble := _PREAMBLE.match(head):
            head = head[preamble.end() :]
            line += preamble[0].count(b"\n") or preamble[0].count(b"\r")
        if head.startswith((b";", b"#")):
            head = b";"  # the comment goes on in the next chunk
        elif len(head) >= CHUNK_BYTES // 2:
            break
    return head, line


def _fitting_alphabet(head: bytes) -> Alphabet:
    try:
        next(Scanner("", head[:1], "", DNA, 2 * len(head)).batches([head]))
    except WrongAlphabetError:
        return PROTEIN
    except InputError:
        pass  # a FASTQ read was cut at the head's end, or the real scan will find the fault again
    return DNA


def read_entries(
    entries: Iterable[Entry], source: str, alphabet: Alphabet | None, batch_size: int
) -> Iterator[Records]:
    """Entries go through the scanner as FASTA, so that every format's letters are read by one rule."""
    waiting: deque[tuple[Feature, ...]] = deque()

    def as_fasta() -> Iterator[bytes]:
        text = bytearray()
        for header, letters, features in entries:
            waiting.append(features)
            text += b">%b\n" % " ".join(header.splitlines()).encode(errors="backslashreplace")
            text += letters.replace(b">", b"<") + b"\n"
            if len(text) >= CHUNK_BYTES:
                yield bytes(text)
                text.clear()
        yield bytes(text)

    for batch in read_text(as_fasta(), source, alphabet, batch_size, numbered=False):
        features = [waiting.popleft() for _ in range(len(batch))]
        yield replace(batch, features=features) if any(features) else batch
