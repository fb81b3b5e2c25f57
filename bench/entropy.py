"""The speed of measuring, and archives beside the paper's compressive estimates.

python -m bench.entropy DATA_FOLDER [scan] [levels] [rest] [short] [large] [reads] [huge]
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from bench.archives import seconds
from bench.genomes import bare_bases, genome
from bench.markdown import print_table
from bench.processes import CDNAZIP, usage
from cdnazip.analysis.entropy import manifest
from cdnazip.analysis.entropy.measure import entropies, entropy
from cdnazip.analysis.entropy.profile import profile
from cdnazip.analysis.inputs import read
from cdnazip.analysis.words import word_codes
from cdnazip.engines.exact import Library, tally
from cdnazip.engines.table import engine_of
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, popcount, u64
from cdnazip.levels import recipe_id
from cdnazip.sequence.alphabet import reverse_complement

_SCANNED_ONE_IN = 8
_READS, _READ_BASES = 1_000_000, 150
# Commands, and lines of Python, in which {} is the input.
READ_JOBS = [
    "entropy {}",
    "entropy {} --per-record",
    "entropy {} -m ngram",
    "entropy {} -m ngram --per-record",
    "cdnazip.entropy('{}')",
    "list(cdnazip.entropies('{}', per_record=True))",
    "list(cdnazip.entropies('{}', 'ngram'))",
    "list(cdnazip.entropies('{}', 'ngram', per_record=True))",
]
HUGE_JOBS = [
    "entropy {} -l fast -m online",
    "profile {} -l fast --plot {}.png",
    "cdnazip.entropy('{}', 'online', level='fast')",
    "cdnazip.profile('{}', 'rest', level='fast')",
]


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


def rest(data: Path) -> Iterator[list[object]]:
    path = data / "shippable/humhbb.gb"
    papers = profile(path, "cv", window=250)
    yield ["`cv`", float(papers.bits.mean()), ""]
    for level in ("fast", "default", "best"):
        ours = profile(path, "rest", window=250, level=level)
        agreement = np.corrcoef(ours.bits_per_base, papers.bits_per_base)[0, 1]
        yield [f"`rest` at `{level}`", float(ours.bits.mean()), agreement]


def short(data: Path) -> Iterator[list[object]]:
    """Pieces of three genomes by `online`, against the compressor's own code length of each."""
    random, engine = np.random.default_rng(0), engine_of(recipe_id("default"))
    for length, count in ((36, 300), (150, 300), (1500, 100), (30_000, 10)):
        genomes = (genome(data, name) for name in ("ecoli", "mhc", "pfal"))
        pieces = [
            each[at:][:length] for each in genomes for at in random.integers(0, len(each) - length, count)
        ]
        ours = np.array([row.bits_per_base for row in entropies(pieces, per_record=True)])
        differences = ours - np.array(list(map(engine.code_length, pieces))) / length
        yield [f"{length:,}", f"{differences.mean():+.3f}", differences.std()]


def large(data: Path) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        bare, archive, track = (Path(folder, name) for name in ("chrX66", "chrX66.cdz", "chrX66.bedgraph"))
        bare.write_bytes(bare_bases(data, "chrX66"))
        commands = {
            "compress": ["-f", "-o", archive],
            "entropy": [],
            "profile": ["-f", "-o", track],
            "profile --method rest": [],
        }
        times = {
            name: seconds(*CDNAZIP, *name.split(), bare, *rest, runs=3) for name, rest in commands.items()
        }
        for name, taken in times.items():
            yield [f"`{name}`", f"{taken:.1f}", f"{taken / times['compress']:.2f}"]
        starts, ends, means = np.loadtxt(track, usecols=(1, 2, 3), unpack=True)
        yield [
            "the profile's sum over the archive's size",
            "",
            f"{(ends - starts) @ means / 8 / archive.stat().st_size:.4f}",
        ]


def write_reads(data: Path, path: Path) -> None:
    letters = bare_bases(data, "ecoli")
    starts = np.random.default_rng(0).integers(0, len(letters) - _READ_BASES, _READS).tolist()
    with path.open("wb") as file:
        for number, at in enumerate(starts):
            file.write(b"@read%d\n%b\n+\n%b\n" % (number, letters[at : at + _READ_BASES], b"I" * _READ_BASES))


def write_huge(data: Path, path: Path) -> None:
    """24 records of 132 Mb: chrX66 forwards and backwards, under each relabelling of the bases."""
    letters = bare_bases(data, "chrX66")
    letters += letters[::-1]
    with path.open("wb") as file:
        for number, order in enumerate(permutations(b"ACGT"), 1):
            file.write(b">chr%d\n%b\n" % (number, letters.translate(bytes.maketrans(b"ACGT", bytes(order)))))


def run_job(job: str, path: Path) -> list[object]:
    """Its processor time, which other work on the machine changes little, and its peak memory."""
    if "cdnazip." in job:
        command = [sys.executable, "-c", "import cdnazip; " + job.replace("{}", str(path))]
    else:
        command = [*CDNAZIP, *(word.replace("{}", str(path)) for word in job.split())]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    megabytes = usage(*command).megabytes
    taken = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return [f"`{job.replace('{}', path.name)}`", f"{taken:.1f}", f"{megabytes:,.0f}"]


def _jobs(
    write: Callable[[Path, Path], None], name: str, jobs: list[str], data: Path
) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        write(data, Path(folder, name))
        yield from (run_job(job, Path(folder, name)) for job in jobs)


def main(data: Path, parts: list[str]) -> None:
    costs = ["job", "CPU seconds", "peak MB"]
    tables: dict[str, Any] = {
        "scan": ("Seconds on HUMHBB", ["method", "scalar scan alone", "one thread", "all threads"], scan),
        "levels": ("Bits/base", ["sequence", "CDNA-compress", "`exact`", "`default`"], levels),
        "rest": ("HUMHBB", ["method", "bits/base", "correlation of windows of 250 with `cv`"], rest),
        "short": ("`online` less the compressor's, in bits/base", ["bases", "mean", "s.d."], short),
        "reads": ("A million reads", costs, partial(_jobs, write_reads, "reads.fq", READ_JOBS)),
        "huge": ("3.2 Gb", costs, partial(_jobs, write_huge, "huge.fa", HUGE_JOBS)),
        "large": ("66 Mb of human chromosome X", ["command", "seconds", "ratio"], large),
    }
    for part in parts or tables:
        title, heads, rows = tables[part]
        print_table(title, heads, rows(data))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
