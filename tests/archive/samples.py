"""Inputs for the archive's tests. They depend on the corpus and SHAKE alone, so they never change."""

import hashlib
import io
from pathlib import Path

from cdnazip.archive.contents import Contents

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
LAMBDA_FASTA = (ROOT / "corpus" / "lambda.fa").read_bytes()
HUMHBB_GENBANK = (ROOT / "corpus" / "humhbb.gb").read_bytes()
LAMBDA = b"".join(LAMBDA_FASTA.splitlines()[1:])
HUMHBB = bytes(each for each in HUMHBB_GENBANK.split(b"\nORIGIN")[1] if each in b"ACGT")
DNA = (HUMHBB + LAMBDA)[:100_000]


def noise(size, seed="noise"):
    return hashlib.shake_128(seed.encode()).digest(size)


def numbers(count, below, seed):
    data = noise(4 * count, seed)
    return [int.from_bytes(data[at : at + 4], "little") % below for at in range(0, len(data), 4)]


def drawn_from(alphabet, size, seed="drawn"):
    return noise(size, seed).translate(bytes(alphabet[each % len(alphabet)] for each in range(256)))


def wrap(letters, width=60, end=b"\n"):
    return b"".join(letters[at : at + width] + end for at in range(0, len(letters), width))


def fasta(letters=DNA, name=b"sample one", width=60):
    return b">" + name + b"\n" + wrap(letters, width)


def replaced(letters, count, alphabet, seed="replaced"):
    result = bytearray(letters)
    for place, letter in zip(
        numbers(count, len(letters), seed), drawn_from(alphabet, count, seed), strict=True
    ):
        result[place] = letter
    return bytes(result)


def soft_masked(letters, runs):
    result = bytearray(letters)
    for start, length in zip(numbers(runs, len(letters), "mask"), numbers(runs, 400, "run"), strict=True):
        result[start : start + length] = result[start : start + length].lower()
    return bytes(result)


def ragged(letters):
    lines, at = [], 0
    for width in numbers(len(letters) // 50 + 1, 31, "ragged"):
        lines.append(letters[at : at + 50 + width])
        at += 50 + width
    return b"\n".join(filter(None, lines)) + b"\n"


def fastq(count, repeat_name=False, width=1000):
    reads = []
    starts, lengths = numbers(count, len(LAMBDA) - 150, "start"), numbers(count, 60, "length")
    for index, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        name = b"run7.%d M01:0045:%d:%d length=%d" % (index + 1, 1101 + index // 50, start, 90 + length)
        letters = replaced(LAMBDA[start : start + 90 + length], index % 3, b"N", f"n{index}")
        qualities = drawn_from(b"IIIIHHGF@+", 60, f"q{index}") + drawn_from(
            b"@>,,#+5:", 30 + length, f"r{index}"
        )
        plus = b"+" + name * repeat_name
        reads.append(b"@" + name + b"\n" + wrap(letters, width) + plus + b"\n" + wrap(qualities, width))
    return b"".join(reads)


def embl(letters, name=b"X56734"):
    lines = [b"ID   " + name + b"; SV 1; linear; DNA; STD; HUM.", b"XX", b"DE   A test.", b"SQ   Sequence;"]
    for at in range(0, len(letters), 60):
        row = letters[at : at + 60].lower()
        lines.append(b"     %-65s %9d" % (wrap(row, 10, b" ").strip(), at + len(row)))
    return b"\n".join([*lines, b"//\n"])


PROTEIN = b"".join(
    fasta(drawn_from(b"ACDEFGHIKLMNPQRSTVWY", 300, f"p{index}"), b"protein%d" % index) for index in range(20)
)


def blocks_of(archive):
    return [(piece.header, piece.block) for piece in Contents(io.BytesIO(archive))]
