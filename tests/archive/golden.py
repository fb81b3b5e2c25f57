"""Writes the golden archives that are missing: `python -m tests.archive.golden`.

An archive in golden/ must decode for good, so none is ever made again. A new recipe, stream or codec
gets a new case. Given names, it decodes those archives, and prints those that come out right.
"""

import hashlib
import io
import sys
from pathlib import Path

import cdnazip
from tests.archive import samples
from tests.archive.samples import HUMHBB, LAMBDA, fasta

FOLDER = Path(__file__).with_name("golden")
REFERENCE = samples.ROOT / "corpus" / "lambda.fa"

_GENE = fasta(HUMHBB[33_000:45_000])  # with the two gamma globins, which are near copies
_UNIT = HUMHBB[:3001] + LAMBDA[:2000]
_REPETITIVE = fasta(samples.replaced(_UNIT * 230, 300, b"ACGT"))
_STRAIN = fasta(samples.replaced(LAMBDA[:20_000] + LAMBDA[20_007:], 40, b"ACGT"))
_UNTIDY = b"".join(
    [
        b"\xef\xbb\xbf;comment\r\n>empty\r\n>masked\r\n",
        samples.wrap(samples.soft_masked(samples.replaced(LAMBDA[:2000], 40, b"NRY-"), 5), 70, b" \r\n"),
        b"\n>rna\n" + samples.ragged(b"N" * 300 + LAMBDA[2000:3000].replace(b"T", b"U")),
        samples.PROTEIN[:400],
    ]
)


def alignment(count=300):
    """Five families with gaps of their own, ragged ends and stray letters."""
    families = [samples.replaced(LAMBDA[:400], 150, b"-", str(family)) for family in range(5)]
    records = []
    for number, family in enumerate(samples.numbers(count, 5, "families")):
        letters = samples.replaced(families[family], 2, b"-NR", f"record {number}")
        records.append(
            b">S%06d\n" % (number * 13) + samples.wrap(b"." * (number % 4) + letters[number % 4 :], 60)
        )
    return b"".join(records)


def _named_reads():
    """Mates with coordinates, a hash and a comment."""
    names = [
        b"@SRR7.%d %s x=%05d a comment/%d"
        % (number, hashlib.sha256(b"%d" % x).hexdigest()[:32].encode(), x, mate)
        for number, x in enumerate(samples.numbers(100, 20_000, "names"))
        for mate in (1, 2)
    ]
    return b"".join(
        b"%s\n%s\n+\n%s\n" % (name, LAMBDA[at : at + 30], b"I" * 30) for at, name in enumerate(names)
    )


CASES = {
    "exact": (fasta(HUMHBB[:3000]), {"level": "exact"}),
    "exact-reference": (
        fasta(samples.replaced(LAMBDA[:600], 9, b"ACGT")),
        {"level": "exact", "reference": REFERENCE},
    ),
    "empty": (b"", {}),
    "packed": (LAMBDA[:21], {}),
    "bare": (LAMBDA[:1000], {}),
    "bare-lower-line": (LAMBDA[:1000].lower() + b"\n", {}),
    "untidy": (_UNTIDY, {}),
    "blocks": (_UNTIDY, {"block_size": 1000}),
    "fastq": (samples.fastq(80, repeat_name=True), {}),
    "fastq-wrapped": (samples.fastq(10, width=50), {}),
    "genbank": (
        b"\n".join(samples.HUMHBB_GENBANK.split(b"\n")[:30]) + b"\nORIGIN\n        1 acgtacgtac gt\n//\n",
        {},
    ),
    "embl": (samples.embl(LAMBDA[:1000]), {}),
    "general-stored": (samples.noise(100), {}),
    "general-deflate": (samples.PROTEIN[:1500], {}),
    "general-lzma2": (samples.PROTEIN[:1500] * 100, {}),
    "general-zstd-parts": (samples.PROTEIN[:1500] * 3000, {"level": "fast"}),
}
CASES["alignment"] = alignment(), {}
CASES["names"] = _named_reads(), {}
for _level in ("fast", "default", "best"):
    CASES[_level] = _GENE, {"level": _level}
    CASES[f"{_level}-stripes"] = _REPETITIVE, {"level": _level}
    CASES[f"{_level}-reference"] = _STRAIN, {"level": _level, "reference": REFERENCE}


def copies(size):
    """Bare bases: copies of one stretch, which itself holds six diverged copies of a shorter one."""
    stretch = samples.replaced(_UNIT * 6, 100, b"ACGT")
    return samples.replaced((stretch * (size // len(stretch) + 1))[:size], 200, b"ACGT", "copies")


def _islands(size):
    """Copies of one stretch, which stripes of different groups must find, in a sea of A that costs little."""
    bases = bytearray(b"A") * size
    for place in samples.numbers(24, size - 1000, "islands"):
        bases[place : place + 1000] = samples.replaced(LAMBDA[:1000], 10, b"ACGT", str(place))
    return bases


def _long_reference():
    return fasta(copies(2_300_000))


# Paths that only long inputs take. Their content is made on demand.
LONG_CASES = {
    "long-reference": (lambda: _GENE + _STRAIN, {"level": "default"}),  # of over 2**21 bases
    "long-rounds": (lambda: copies(4_500_000), {"level": "default"}),  # past the longest weight interval
    "long-64-stripes": (lambda: _islands(1 << 26), {"level": "fast"}),
    "long-128-stripes": (lambda: _islands(1 << 28), {"level": "fast"}),
}


# What the line rules make of each of these decides the digest in an archive that was written against it.
REFERENCES = {
    "untidy": _UNTIDY,
    "carriage-returns": _GENE.replace(b"\n", b"\r"),
    "fastq": samples.fastq(80, repeat_name=True),
    "fastq-wrapped": samples.fastq(10, width=50),
    "genbank": samples.HUMHBB_GENBANK,
    "mixed": samples.PROTEIN[:700] + b"\n" + samples.embl(LAMBDA[:1000]) + b"a word\n" + _STRAIN,
}


def _reference_of(name):
    return {"reference": io.BytesIO(_long_reference())} if name == "long-reference" else {}


def write_missing():
    for name, (content, options) in (CASES | LONG_CASES).items():
        if not (path := FOLDER / f"{name}.cdz").exists():
            original = content() if callable(content) else content
            archive = cdnazip.compress(original, **options, **_reference_of(name))
            path.with_suffix(".sha256").write_text(hashlib.sha256(original).hexdigest() + "\n")
            path.write_bytes(archive)
            print(f"{path.name}: {len(archive):,} bytes")


def decodes(name):
    path = FOLDER / f"{name}.cdz"
    content = cdnazip.decompress(path.read_bytes(), **{"reference": REFERENCE} | _reference_of(name))
    return hashlib.sha256(content).hexdigest() == path.with_suffix(".sha256").read_text().strip()


if __name__ == "__main__":
    print(*filter(decodes, sys.argv[1:])) if sys.argv[1:] else write_missing()
