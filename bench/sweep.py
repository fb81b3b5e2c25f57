"""Time and peak memory of every command and public function: `python -m bench.sweep GENOME...`.

The inputs are cut from the genomes, end to end, which must come to 50 Mb. Each cell is one warm process.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from bench.markdown import print_table
from bench.populations import fasta, varied, write_mates, write_strains
from bench.processes import CDNAZIP, usage
from cdnazip.analysis.inputs import read
from cdnazip.sequence.alphabet import DNA, Bases

_INPUTS = {
    "1 kb": (1, 1000),
    "100 kb": (1, 100_000),
    "50 Mb": (1, 50_000_000),
    "100,000 x 150": (100_000, 150),
}
_OTHER_BASES = 100_000

# In each input's folder: x.fa, its x.fa.cdz, a second sequence other.fa, and other.cdm made from that.
_CLASSES = "--class x=x.fa --class other=other.fa"
_COMMANDS = [
    "compress -f x.fa",
    "decompress -f x.fa.cdz -o copy.fa",
    "decompress -f x.fa.cdz -o copy.fa.gz",
    "cat x.fa.cdz",
    "test x.fa.cdz",
    "info --records x.fa.cdz",
    "extract x.fa.cdz 0:1-100",
    "entropy x.fa",
    "entropy x.fa --per-record",
    "entropy x.fa --method ngram",
    "entropy x.fa --method cv",
    "profile x.fa",
    "profile x.fa --method rest --regions-below 1",
    "matches x.fa",
    "corpus run folder",
    f"train -f {_CLASSES} -o x.cdm",
    "classify --model other.cdm x.fa",
    f"evaluate {_CLASSES} --fragment 150",
    "distance x.fa other.fa",
    "dictionary x.fa",
    "ngrams x.fa",
    "hmm x.fa --iterations 3",
]
_CALLS = [
    "cdnazip.compress(Path('x.fa').read_bytes())",
    "cdnazip.decompress(Path('x.fa.cdz').read_bytes())",
    "cdnazip.compress_file('x.fa', force=True)",
    "cdnazip.decompress_file('x.fa.cdz', 'copy.fa', force=True)",
    "cdnazip.open('x.fa.cdz').read()",
    "cdnazip.info('x.fa.cdz', records=True)",
    "cdnazip.extract('x.fa.cdz', '0:1-100')",
    "cdnazip.load_reference('x.fa')",
    "cdnazip.entropy('x.fa')",
    "list(cdnazip.entropies(['x.fa'], ['online', 'ngram']))",
    "cdnazip.profile('x.fa')",
    "cdnazip.profile('x.fa', 'rest')",
    "cdnazip.matches('x.fa')",
    "cdnazip.Classifier.load('other.cdm').predict('x.fa')",
    "cdnazip.evaluate(['x.fa', 'other.fa'], ['x', 'other'], fragment=150)",
    "cdnazip.distance(['x.fa', 'other.fa'])",
    "cdnazip.dictionary('x.fa')",
    "cdnazip.ngrams('x.fa').summary()",
    "cdnazip.hmm('x.fa', iterations=3)",
]

# Strains: how many, and their length. In each folder: strains/, its set.cdz, and one more strain, new.fa.
_COLLECTIONS = {
    "10 x 100 kb": (10, 100_000),
    "200 x 2 Mb": (200, 2_000_000),
    "10,000 x 10 kb": (10_000, 10_000),
}
_COLLECTION_JOBS = [
    "pack -f strains -o copy.cdz",
    "unpack -f set.cdz -C out",
    "unpack -f set.cdz -C out --gzip",
    "unpack -c set.cdz strains/000009.fa",
    "test set.cdz",
    "info --members set.cdz",
    "extract set.cdz strain9@strains/000009.fa:1-100",
    "compress -f new.fa --reference set.cdz",
    "entropy set.cdz --method ngram --order 4",
    "pack --append new.fa -o set.cdz",
    "cdnazip.pack('strains', 'copy.cdz', force=True)",
    "cdnazip.unpack('set.cdz', 'out', force=True)",
    "cdnazip.Collection('set.cdz').read('strains/000009.fa')",
    "[file.read() and 0 for _, file in cdnazip.Collection('set.cdz')]",
]

# Pairs of reads, and the genome's length. In each folder: reads/, its set.cdz, and genome.fa with its .cdm.
_RUNS = {"1,000 pairs": (1000, 50_000), "300,000 pairs, 30x": (300_000, 3_000_000)}
_READ_JOBS = [
    "compress -f reads/1.fq -o 1.cdz",
    "decompress -f 1.cdz -o copy.fq",
    "pack -f reads -o copy.cdz",
    "pack -f reads -o copy.cdz --reference genome.fa",
    "unpack -f set.cdz -C out",
    "info --records 1.cdz",
    "classify --model genome.cdm --paired reads/1.fq reads/2.fq -f --split split --report report",
    "cdnazip.compress(Path('reads/1.fq').read_bytes())",
    "cdnazip.open('1.cdz').read()",
    "cdnazip.pack('reads', 'copy.cdz', force=True)",
]

# Each is run with an empty cache of kernels, in the smallest folder of its table.
_FIRST_RUNS = [
    ("sequence", "compress -f x.fa"),
    ("sequence", "compress -f x.fa --level best"),
    ("sequence", "profile x.fa --method rest"),
    ("collection", "pack -f strains -o copy.cdz"),
    ("collection", "unpack -f set.cdz -C out"),
    ("reads", "pack -f reads -o copy.cdz"),
    ("reads", "unpack -f set.cdz -C out"),
    ("reads", "classify --class x=genome.fa --paired reads/1.fq reads/2.fq"),
]


def _write_records(path: Path, letters: bytes, count: int, length: int) -> None:
    records = (
        b">%d\n%s\n" % (number, letters[number * length : (number + 1) * length]) for number in range(count)
    )
    path.write_bytes(b"".join(records))


def _prepare_sequence(bases: Bases, count: int, length: int) -> None:
    letters = DNA.spell(bases).encode()
    Path("folder").mkdir()
    _write_records(Path("x.fa"), letters, count, length)
    _write_records(Path("other.fa"), letters[-_OTHER_BASES:], 1, _OTHER_BASES)
    _write_records(Path("third.fa"), letters[-2 * _OTHER_BASES :], 1, _OTHER_BASES)
    Path("folder/x.fa").hardlink_to("x.fa")
    usage(*CDNAZIP, "compress", "x.fa")
    usage(*CDNAZIP, "train", "--class", "a=other.fa", "--class", "b=third.fa", "-o", "other.cdm")


def _prepare_collection(bases: Bases, count: int, length: int) -> None:
    write_strains(Path("strains"), bases[:length], count)
    Path("new.fa").write_bytes(fasta("new", varied(bases[:length], 10, np.random.default_rng(1))))
    usage(*CDNAZIP, "pack", "strains", "-o", "set.cdz")


def _prepare_reads(bases: Bases, count: int, length: int) -> None:
    write_mates(Path("reads"), bases[:length], count)
    Path("genome.fa").write_bytes(fasta("genome", bases[:length]))
    usage(*CDNAZIP, "pack", "reads", "-o", "set.cdz")
    usage(*CDNAZIP, "compress", "reads/1.fq", "-o", "1.cdz")
    usage(*CDNAZIP, "train", "--class", "x=genome.fa", "-o", "genome.cdm")


_TABLES: dict[str, tuple[dict[str, tuple[int, int]], list[str], Callable[[Bases, int, int], None]]] = {
    "sequence": (_INPUTS, _COMMANDS + _CALLS, _prepare_sequence),
    "collection": (_COLLECTIONS, _COLLECTION_JOBS, _prepare_collection),
    "reads": (_RUNS, _READ_JOBS, _prepare_reads),
}


def _command(job: str) -> list[str]:
    if "cdnazip." in job:
        return [sys.executable, "-c", f"import cdnazip; from pathlib import Path; {job}"]
    return [*CDNAZIP, *job.split()]


def _cell(folder: Path, command: list[str], runs: int) -> str:
    with chdir(folder):
        try:
            seconds, megabytes = usage(*command, runs=runs)
        except ChildProcessError as failure:
            # A stated limit ends a command with one line, and a function with one of cdnazip's errors.
            if not str(failure).splitlines()[-1].rpartition("failed: ")[2].startswith("cdnazip"):
                raise
            print(str(failure).splitlines()[-1], file=sys.stderr)
            return "refused"
    return f"{seconds:.2f} s, {megabytes:.0f} MB"


def main(
    genomes: list[Path], only: Annotated[str, typer.Option(help="Run the rows that hold this text.")] = ""
) -> None:
    bases = np.concatenate([read(path).bases for path in genomes])
    if len(bases) < max(count * length for count, length in _INPUTS.values()) + 2 * _OTHER_BASES:
        raise typer.BadParameter(f"the genomes have only {len(bases):,} bases")
    with tempfile.TemporaryDirectory() as scratch:
        for table, (shapes, jobs, prepare) in _TABLES.items():
            folders = [Path(scratch, table, str(number)) for number in range(len(shapes))]
            for folder, shape in zip(folders, shapes.values(), strict=True):
                folder.mkdir(parents=True)
                with chdir(folder):
                    prepare(bases, *shape)
            rows = (_row(job, folders) for job in jobs if only in job)
            print_table(table.capitalize(), ["job", *shapes], rows)
        _start_up(Path(scratch), DNA.spell(bases[:10_000_000]).encode())


def _row(job: str, folders: list[Path]) -> list[str]:
    """The smallest input is run twice, since the first run may compile. A second append would add nothing."""
    runs = [1 + (folder == folders[0] and "--append" not in job) for folder in folders]
    cells = (_cell(folder, _command(job), each) for folder, each in zip(folders, runs, strict=True))
    return [f"`{job.replace('cdnazip.', '')}`", *cells]


def _start_up(scratch: Path, letters: bytes) -> None:
    with chdir(scratch / "sequence" / "0"):
        Path("gene").write_bytes(letters[:40_000])
        for number in range(1000):
            Path(f"{number}.seq").write_bytes(letters[number * 10_000 : (number + 1) * 10_000])
        jobs = {
            '`python -c "import numba; numba.njit(lambda: 0)()"`': (
                sys.executable,
                "-c",
                "import numba; numba.njit(lambda: 0)()",
            ),
            "`--help`": (*CDNAZIP, "--help"),
            "`--version`": (*CDNAZIP, "--version"),
            "`info`": (*CDNAZIP, "info", "x.fa.cdz"),
            "`compress`, 40 kb": (*CDNAZIP, "compress", "-f", "gene"),
            "`compress`, 1,000 files of 10 kb": (*CDNAZIP, "compress", "-f", *Path().glob("*.seq")),
        }
        rows = [[label, f"{usage(*command, runs=3).seconds:.2f}"] for label, command in jobs.items()]
    for number, (table, job) in enumerate(_FIRST_RUNS):
        with chdir(scratch / table / "0"):
            first = usage("env", f"CDNAZIP_CACHE={scratch / f'cache{number}'}", *_command(job))
        rows.append([f"the first `{job}`", f"{first.seconds:.1f}"])
    print_table("Start-up", ["job", "seconds"], rows)


if __name__ == "__main__":
    typer.run(main)
