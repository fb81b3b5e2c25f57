"""The speed of measuring, and archives beside the paper's compressive estimates.

python -m bench.entropy DATA_FOLDER [scan] [levels] [large]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from bench.archives import seconds
from bench.genomes import bare_bases
from bench.markdown import print_table
from bench.processes import CDNAZIP
from cdnazip.analysis.entropy import manifest
from cdnazip.analysis.entropy.measure import entropy
from cdnazip.analysis.inputs import read
from cdnazip.analysis.words import word_codes
from cdnazip.engines.exact import Library, tally
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, popcount, u64
from cdnazip.sequence.alphabet import reverse_complement

_SCANNED_ONE_IN = 8


def _call_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@kernel
def _scalar_scan(context: int, candidates: Array, starts: Array, counts: Array) -> None:
    """A candidate is 25 bases in one word. Each takes a popcount and an increment for each of 12 windows."""
    for each in range(len(candidates)):
        candidate = element(candidates, each)
        differing = context ^ candidate >> 2
        differing = (differing | differing >> 1) & 0x5555_5555_5555
        for window in range(12):
            distance = popcount(differing & (1 << 4 * window + 4) - 1)
            counts[u64(candidate & 3), u64(element(starts, window) + distance)] += 1


def scalar_seconds(searches: list[tuple[Library, Array, Array]]) -> float:
    """Repeats a share of the searches by the scalar scan, checks its counts, and scales its time up."""
    text, reach = searches[0][0].text, searches[0][0].metric.reach
    forward = word_codes(np.concatenate([np.zeros(reach, np.uint8), text]), reach + 1)
    backward = np.concatenate(
        [np.zeros(reach, np.int64), word_codes(reverse_complement(text), reach + 1)[::-1]]
    )
    stretches, total = np.column_stack([forward, backward]), 0.0
    for library, targets, ranges in searches:
        targets, ranges = targets[::_SCANNED_ONE_IN], ranges[::_SCANNED_ONE_IN].clip(reach, len(text))
        expected = tally(library, targets, ranges)
        counts = np.zeros_like(expected)
        for target, own_ranges, own_counts in zip(targets, ranges, counts, strict=True):
            for start, stop in own_ranges:
                arguments = forward[target] >> 2, stretches[start:stop].ravel(), library.starts, own_counts
                total += _call_seconds(_scalar_scan.bind(*arguments))
        np.testing.assert_array_equal(counts, expected)
    return total * _SCANNED_ONE_IN


def scan(data: Path) -> Iterator[list[object]]:
    bases = read(data / "classic/humhbb").bases
    cases: dict[str, dict[str, Any]] = {
        "analysis.entropy.offline": {"method": "cv"},
        "engines.exact.online": {"method": "online", "level": "exact"},
    }
    for module, options in cases.items():
        with patch(f"cdnazip.{module}.tally", wraps=tally) as spy:
            entropy(bases, **options)
        scalar = scalar_seconds([call.args for call in spy.call_args_list])
        one, many = (
            _call_seconds(partial(entropy, bases, threads=threads, **options)) for threads in (1, None)
        )
        name = " ".join(f"--{key} {value}" for key, value in options.items())
        yield [f"`{name}`", f"{scalar:.0f}", *(f"{each:.2f} ({scalar / each:.0f}x)" for each in (one, many))]


def levels(data: Path) -> Iterator[list[object]]:
    figures = []
    for path in sorted(data.glob("classic/*")):
        if (entry := manifest.find(path.name)) and entry.published.cdna_compress:
            ours = (entropy(path, "compress", level=level).bits_per_base for level in ("exact", "default"))
            figures.append([entry.published.cdna_compress, *ours])
            yield [entry.locus, f"{figures[-1][0]:.2f}", *figures[-1][1:]]
    yield ["plain mean", *np.mean(figures, axis=0).tolist()]


def large(data: Path) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        bare, archive, profile = (Path(folder, name) for name in ("chrX66", "chrX66.cdz", "chrX66.bedgraph"))
        bare.write_bytes(bare_bases(data, "chrX66"))
        commands = {"compress": ["-f", "-o", archive], "entropy": [], "profile": ["-f", "-o", profile]}
        times = {name: seconds(*CDNAZIP, name, bare, *options, runs=3) for name, options in commands.items()}
        for name, taken in times.items():
            yield [f"`{name}`", f"{taken:.1f}", f"{taken / times['compress']:.2f}"]
        starts, ends, means = np.loadtxt(profile, usecols=(1, 2, 3), unpack=True)
        yield [
            "the profile's sum over the archive's size",
            "",
            f"{(ends - starts) @ means / 8 / archive.stat().st_size:.4f}",
        ]


def main(data: Path, parts: list[str]) -> None:
    tables = {
        "scan": ("Seconds on HUMHBB", ["method", "scalar scan alone", "one thread", "all threads"], scan),
        "levels": ("Bits/base", ["sequence", "CDNA-compress", "`exact`", "`default`"], levels),
        "large": ("66 Mb of human chromosome X", ["command", "seconds", "ratio"], large),
    }
    for part in parts or tables:
        title, heads, rows = tables[part]
        print_table(title, heads, rows(data))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
