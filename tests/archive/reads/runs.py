"""Simulated runs of phage lambda, the ways in which people save them, and archives with tiny blocks."""

import contextlib
import io
import random
from unittest import mock

import cdnazip
from cdnazip.archive import writer
from cdnazip.archive.container import Cursor, read_header
from cdnazip.archive.linked.frames import read_frames
from cdnazip.archive.reads import writer as reads_writer
from tests.archive import samples

GENOME = samples.LAMBDA[:4000]
_COMPLEMENT = bytes.maketrans(b"ACGT", b"TGCA")


def pairs(count, seed=0, genome=GENOME, length=100):
    """Two lists of (name, letters, qualities). Errors have low qualities, and some reads are trimmed."""
    draw, mates = random.Random(seed).random, ([], [])
    for number in range(count):
        start = int(draw() * (len(genome) - 3 * length))
        insert = genome[start : start + 2 * length + int(draw() * length)]
        name = b"run%d:7:%d:%d" % (seed, 1000 + 37 * number, int(draw() * 30000))
        for side, strand in enumerate((insert, insert.translate(_COMPLEMENT)[::-1])):
            letters, qualities = bytearray(strand[: length - int(draw() * 30) * (draw() < 0.2)]), bytearray()
            for at in range(len(letters)):
                chance = draw()
                qualities.append(b"#,:FFF"[min(int(chance * 60), 5)])
                if chance < 0.006:
                    letters[at] = b"ACGTN"[int(draw() * 5)]
            mates[side].append((name + b" %d:N:0:ACGT" % (side + 1), bytes(letters), bytes(qualities)))
    return mates


def interleaved(first, second):
    return [read for pair in zip(first, second, strict=True) for read in pair]


def fastq(reads, width=0, plus=lambda name: b"", qualities_width=None):
    def lines(text, width):
        return b"\n".join(text[at : at + width] for at in range(0, len(text), width)) if width else text

    wrap = width if qualities_width is None else qualities_width
    return b"".join(
        b"@%s\n%s\n+%s\n%s\n" % (name, lines(letters, width), plus(name), lines(qualities, wrap))
        for name, letters, qualities in reads
    )


def _respelled(old, new):
    return lambda reads: fastq([(n, s.translate(bytes.maketrans(old, new)), q) for n, s, q in reads])


def _with_junk(reads):
    return fastq(reads[:40]) + b"@not a read\nsamtools: 40 reads\n\0\xff\n" + fastq(reads[40:])


# Each should cost next to nothing.
HABITS = {
    "crlf": lambda reads: fastq(reads).replace(b"\n", b"\r\n"),
    "wrapped": lambda reads: fastq(reads, 80),
    "wrapped crlf": lambda reads: fastq(reads, 25).replace(b"\n", b"\r\n"),
    "wrapped letters": lambda reads: fastq(reads, 60, qualities_width=0),
    "repeated names": lambda reads: fastq(reads, plus=lambda name: name),
    "told lengths": lambda reads: fastq(
        [(b"%s length=%d" % (n, len(s)), s, q) for n, s, q in reads], plus=lambda name: name
    ),
    "one text on plus lines": lambda reads: fastq(reads, plus=lambda name: b"lane 7"),
    "dots": _respelled(b"N", b"."),
    "lower case": _respelled(b"ACGTN", b"acgtn"),
    "uracil": _respelled(b"T", b"U"),
    "phred 64": lambda reads: fastq([(n, s, bytes(each + 31 for each in q)) for n, s, q in reads]),
    "no last line end": lambda reads: fastq(reads)[:-1],
    "truncated": lambda reads: fastq(reads)[:-30],
    "byte-order mark": lambda reads: b"\xef\xbb\xbf" + fastq(reads),
    "blank lines": lambda reads: b"".join(fastq([read]) + b"\n" for read in reads),
    "junk": _with_junk,
    "empty reads": lambda reads: fastq([*reads[:9], (b"", b"", b""), (b"none", b"", b""), *reads[9:]]),
}


@contextlib.contextmanager
def small_blocks(size=1 << 20, **limits):
    """Any FASTQ takes READS frames, of about this size. `limits` replace those of the writer."""
    sizes = dict.fromkeys(("fast", "default", "best"), size)
    with (
        mock.patch.object(writer, "FEWEST_READ_BYTES", 2000),
        mock.patch.multiple(
            reads_writer, FEWEST_READ_BYTES=0, BLOCK_BYTES=sizes, SEEKABLE_BLOCK_BYTES=sizes, **limits
        ),
    ):
        yield


def packed(folder, files, output=None, **options):
    """The archive of these files, by their names."""
    for name, content in files.items():
        (folder / name).write_bytes(content)
    sink = output or io.BytesIO()
    with contextlib.chdir(folder):
        cdnazip.pack(list(files), sink, **{"level": "fast"} | options)
    return output.read_bytes() if output else sink.getvalue()


def unpacked(archive, **options):
    with cdnazip.Collection(archive, **options) as collection:
        return {info.name: file.read() for info, file in collection}


def frames_of(archive):
    cursor = Cursor(archive)
    read_header(cursor)
    return list(read_frames(cursor, 0))


def kinds_of(archive):
    return [frame.kind.name for frame in frames_of(archive)]
