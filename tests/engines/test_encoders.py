"""The twin writes constriction's words, and takes its place where it is not installed."""

import subprocess
import sys

import numpy as np
import pytest

import cdnazip
from cdnazip.engines.encoders import WHOLE, ConstrictionEncoder, TwinEncoder, encoder_class

pytest.importorskip("constriction")


def words(kind, batches):
    encoder = kind()
    for batch in batches:
        encoder.encode(np.array([start << 32 | width for start, width in batch], np.int64))
    return np.trim_zeros(encoder.finish(), "b").tolist()


def random_intervals(random, count):
    """Of every magnitude, and often at an end."""
    widths = np.minimum(2 ** (24 * random.random(count)), WHOLE - 3).astype(int)
    starts = random.integers(0, WHOLE - widths + 1)
    place = random.integers(0, 4, count)
    starts = np.select([place == 0, place == 1], [0, WHOLE - widths], starts)
    return list(zip(starts.tolist(), widths.tolist(), strict=True))


def closing_in_on(target, count, random):
    """Intervals that keep the range astride the word `target`, so that a carry may come at any time."""
    offset, extent = target << 32, 2**64 - 1
    for _ in range(count):
        unit = extent >> 24
        start = min(max(offset // unit - int(random.integers(0, 9)), 0), WHOLE - 20)
        yield start, 20
        offset, extent = offset - start * unit, 20 * unit
        if extent < 2**32:
            offset, extent = offset << 32, extent << 32


def test_random_intervals_in_batches_of_any_size():
    random = np.random.default_rng(0)
    for sizes in [[], [20_000, 1, 50_000], *random.integers(1, 5, (1500, 3))]:
        batches = [random_intervals(random, size) for size in sizes]
        assert words(TwinEncoder, batches) == words(ConstrictionEncoder, batches)


@pytest.mark.parametrize(("ending", "carries"), [([], {0, 1}), ([(0, 1)], {0}), ([(WHOLE - 1, 1)], {1})])
def test_carries_across_batches_and_at_the_end(ending, carries):
    random, runs = np.random.default_rng(1), set()
    for count in range(4, 60):
        batches = [[each] for each in (*closing_in_on(1 << 31, count, random), *ending)]
        written = words(TwinEncoder, batches)
        assert written == words(ConstrictionEncoder, batches)
        runs.add(written[0])
    assert runs == {2**31 - 1 + carry for carry in carries}


def test_an_archive_is_the_same_without_constriction(corpus_folder):
    assert encoder_class() is ConstrictionEncoder
    program = "import sys; sys.modules['constriction'] = None; from cdnazip.cli.app import main; main()"
    source = corpus_folder / "humhbb.gb"
    done = subprocess.run([sys.executable, "-c", program, "compress", "-c", source], capture_output=True)
    assert done.stdout == cdnazip.compress(source.read_bytes()), done.stderr
