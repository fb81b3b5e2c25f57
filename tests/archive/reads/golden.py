"""Archives of reads that must decode for good. Run as a module, this writes those that are missing.

Never change or remove one. Beside each is the SHA-256 of its content, with a collection's in name order.
"""

import hashlib
import io
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import cdnazip
from cdnazip.sequence.alphabet import DNA
from tests.archive import samples
from tests.archive.pinning import Pinned
from tests.archive.reads.runs import GENOME, HABITS, fastq, interleaved, packed, pairs, small_blocks, unpacked

FOLDER = Path(__file__).parent / "golden"
REFERENCE = samples.fasta(samples.LAMBDA[:3000])


def _scored(letters, seed, noise=50):
    """Qualities that follow the letters before them, which only the networks can learn."""
    codes = np.frombuffer(letters, np.uint8) >> 1 & 3
    scores = 40 + 5 * np.roll(codes, 1) + np.roll(codes, 2)
    scores[samples.numbers(len(letters) // noise, max(len(letters), 1), str(seed))] = 35
    return scores.tobytes()


def _rescored(reads):
    return [(name, letters, _scored(letters, name)) for name, letters, _ in reads]


def _compressed(content, size=1 << 20, limits=None, **options):
    with small_blocks(size, **limits or {}):
        return cdnazip.compress(content, **{"level": "fast"} | options)


def _untidy(level):
    """Every mode and event of a walk."""
    from tests.engines.reads.test_read_walks import dna, untidy_run

    random = np.random.default_rng(0)
    reads = [DNA.spell(read).encode() for chunk in untidy_run(random, dna(random, 3000)) for read in chunk]
    named = [(b"r%d/%d" % (n // 2, n % 2 + 1), read, b"") for n, read in enumerate(reads)]
    return _compressed(fastq(_rescored(named)), 90_000, level=level)


def _collection():
    (first, second), more = pairs(120), pairs(40, seed=1)
    files = {
        "a_1.fq": fastq(first[:50] + first[52:]),
        "a_2.fq": fastq(second[:100]),
        "b_1.fq": fastq(more[0]) + b"a line of a log\n" * 2000,
        "b_2.fq": fastq(more[1]),
        "empty.fq": b"",
        "lone.fq": fastq(pairs(20, seed=2)[0]),
    }
    with tempfile.TemporaryDirectory() as name, small_blocks(20_000):
        packed(folder := Path(name), files, folder / "all.cdz")
        return packed(folder, {"late.fq": fastq(pairs(30, seed=3)[0])}, folder / "all.cdz", append=True)


def _habits():
    reads = pairs(45, length=70)[0]
    last = "no last line end"
    return _compressed(b"".join(HABITS[name](reads) for name in sorted(HABITS, key=last.__eq__)))


def _counted():
    with mock.patch("cdnazip.engines.mixed_qualities.payload._LEAST_SAVING", 1):
        return _compressed(fastq(interleaved(*pairs(1200, length=12))) + _WOVEN)


def _long_reads(count, genome, errors, noise=50):
    starts = samples.numbers(count, len(genome) - 2500, "starts")
    reads = (samples.replaced(genome[at : at + 2500], errors, b"ACGT", str(at)) for at in starts)
    return b"".join(fastq([(b"%d" % n, read, _scored(read, n, noise))]) for n, read in enumerate(reads))


def _many_qualities(level, count):
    content = _long_reads(count // 2500, samples.LAMBDA[:2502], 0, 2500)
    return _compressed(content, 1 << 26, level=level, reference=REFERENCE)


_WOVEN = fastq(interleaved(*pairs(100)))
_IN_FRAMES = {"_MOST_TEXT": 0}

CASES = {
    **{level: partial(_untidy, level) for level in ("fast", "default", "best")},
    "collection": _collection,
    "habits": _habits,
    "counts": _counted,
    "reference": partial(_compressed, _WOVEN, 20_000, _IN_FRAMES, reference=REFERENCE),
    "seekable": partial(_compressed, _WOVEN, 20_000, seekable=True),
    "seekable-reference": partial(_compressed, _WOVEN, 20_000, seekable=True, reference=REFERENCE),
    "rough": lambda: _compressed(_long_reads(12, GENOME, 3), 20_000, _IN_FRAMES),
    "rough-primed": lambda: _compressed(_long_reads(12, GENOME, 200), 20_000, _IN_FRAMES),
    "rough-reference": lambda: _compressed(
        _long_reads(12, GENOME, 200), 20_000, _IN_FRAMES, reference=REFERENCE
    ),
}
# Past a network's eager steps, and past the first chunk of its coder.
LONG_CASES = {
    f"long-{level}": partial(_many_qualities, level, count)
    for level, count in {"fast": 4_500_000, "default": 4_500_000, "best": 17_500_000}.items()
}


def _digest_of(archive):
    if archive[5] & 2:
        content = b"".join(name.encode() + each for name, each in sorted(unpacked(archive).items()))
    else:
        content = cdnazip.decompress(archive, reference=io.BytesIO(REFERENCE))
    return hashlib.sha256(content).hexdigest()


PINNED = Pinned(FOLDER, CASES | LONG_CASES, _digest_of)

if __name__ == "__main__":
    PINNED.main()
