"""Open sets of classes, beside kraken2: `python -m bench.metagenomes DATA_FOLDER COLLECTIONS [PART...]`.

COLLECTIONS has the folders species, salmonella10 and ngono1102, with a genome in each file.
The parts are species, host, strains, speed, large and small.
"""

import logging
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.genomes import genome
from bench.markdown import print_table
from bench.peers import Numbers, build_kraken2, kraken2, write_fasta
from bench.processes import CDNAZIP, usage
from bench.simulation import READ, draw_long_reads, draw_reads, humanlike_chromosomes
from cdnazip.analysis.classify.classifier import Classifier
from cdnazip.analysis.inputs import read
from cdnazip.sequence.alphabet import LETTERS, Bases

_FOREIGN = "Acetivibrio Aquifex Bacillus Blochmannia Caulobacter Cloacibacterium Corynebacterium Haemophilus"
_FOREIGN += " Lysobacter Meiothermus Streptococcus"
_SISTER = "Raoultella"  # which many take for a Klebsiella
_CLEAN, _NOISY = 0.003, 0.15  # the shares of positions that are redrawn
_SPELLING = np.frombuffer(LETTERS, np.uint8)


class Data(NamedTuple):
    main: Path
    collections: Path

    def genomes(self, folder: str, most: int | None = None) -> dict[str, Bases]:
        return {path.stem: _bases(path) for path in sorted((self.collections / folder).iterdir())[:most]}

    def helicobacters(self) -> list[Bases]:
        return [record.bases for record in read(self.main / "genomes" / "hpylori5.fa.gz")]


@cache
def _bases(path: Path) -> Bases:
    return read(path).bases


class _Reads(NamedTuple):
    reads: list[Bases]
    truth: Numbers


def _drawn(sources: Iterable[tuple[int, Bases]], kind: str, count: int, seed: int) -> _Reads:
    random, reads, truth = np.random.default_rng(seed), [], []
    for label, bases in sources:
        if kind == "long":
            reads += draw_long_reads(bases, count, random)
        else:
            reads += list(draw_reads(bases, count, random, _CLEAN if kind == "clean" else _NOISY))
        truth += [label] * count
    return _Reads(reads, np.array(truth))


def _compare(title: str, classes: Sequence[Bases], sets: dict[str, _Reads]) -> tuple[Numbers, np.ndarray]:
    """Print a row for each set of reads, and return our calls and posteriors on all of them."""
    reads = [each for own in sets.values() for each in own.reads]
    calls = list(Classifier().fit(dict(enumerate(classes))).classify(reads))
    ours = np.array([-1 if isinstance(call.label, str) else call.label for call in calls])
    theirs = kraken2([[each] for each in classes], reads)
    ends = np.cumsum([0, *(len(own.truth) for own in sets.values())])

    def shares(called: Numbers | None, start: int, truth: Numbers) -> list[str]:
        if called is None:
            return ["-", "-"]
        own = called[start : start + len(truth)]
        right = f"{np.mean(own == truth):.2%}" if truth[0] >= 0 else "-"
        return [right, f"{np.mean((own >= 0) & (own != truth)):.2%}"]

    rows = (
        [name, f"{len(truth):,}", *shares(ours, start, truth), *shares(theirs, start, truth)]
        for (name, (_, truth)), start in zip(sets.items(), ends, strict=False)
    )
    print_table(title, ["reads", "count", "right", "wrong class", "kraken2 right", "wrong class"], rows)
    return ours, np.array([call.posterior for call in calls])


def species(data: Data) -> None:
    genomes, pylori = data.genomes("species"), data.helicobacters()
    salmonellas = list(data.genomes("salmonella10").values())
    genomes |= {"Helicobacter_pylori": pylori[1], "Salmonella_enterica": salmonellas[0]}
    foreign = [(-1, genomes.pop(name)) for name in list(genomes) if name.split("_")[0] in _FOREIGN.split()]
    sister = [(-1, genomes.pop(name)) for name in list(genomes) if name.startswith(_SISTER)]
    own = list(enumerate(genomes.values()))
    others = {
        "Escherichia_coli": genome(data.main, "ecoli"),
        "Helicobacter_pylori": np.concatenate([pylori[0], *pylori[2:]]),
        "Neisseria_gonorrhoeae": np.concatenate(list(data.genomes("ngono1102", 5).values())),
        "Salmonella_enterica": np.concatenate(salmonellas[1:]),
    }
    sets = {}
    for seed, (kind, count) in enumerate({"clean": 1000, "noisy": 500, "long": 25}.items()):
        sets[f"foreign, {kind}"] = _drawn(foreign, kind, 2 * count, seed)
        sets[f"the classes' genomes, {kind}"] = _drawn(own, kind, count, seed)
    calibrated = sum(len(each.truth) for each in sets.values())
    for name, bases in others.items():
        for seed, (kind, count) in enumerate({"clean": 5000, "noisy": 2000, "long": 200}.items()):
            sources = [(list(genomes).index(name), bases)]
            sets[f"other {name[0]}. {name.split('_')[1]}, {kind}"] = _drawn(sources, kind, count, seed)
    sets[f"{_SISTER}, clean"] = _drawn(sister, "clean", 5000, 0)
    calls, posteriors = _compare(
        f"{len(own)} classes, {len(foreign)} foreign species", list(genomes.values()), sets
    )
    right = (calls == np.concatenate([each.truth for each in sets.values()]))[:calibrated]
    calls, posteriors = calls[:calibrated], posteriors[:calibrated]
    bands = {
        (a, b): (posteriors > a) & (posteriors <= b) & (calls >= 0)
        for a, b in pairwise((0.9, 0.99, 0.999, 1))
    }
    rows = (
        [f"{a} to {b}", f"{own.sum():,}", f"{posteriors[own].mean():.4f}", f"{right[own].mean():.2%}"]
        for (a, b), own in bands.items()
    )
    print_table("Calibration, on the first six sets", ["posterior", "calls", "mean", "right"], rows)


def host(data: Data) -> None:
    human, bacteria = genome(data.main, "chrX66"), [(-1, each) for each in data.genomes("species").values()]
    sets = {f"bacteria, {kind}": _drawn(bacteria, kind, n, 1) for kind, n in (("clean", 2000), ("long", 20))}
    sets |= {
        f"human, {kind}": _drawn([(0, human)], kind, n, 1) for kind, n in (("clean", 20_000), ("long", 200))
    }
    _compare("66 Mb of human chromosome X as the only class", [human], sets)


def strains(data: Data) -> None:
    groups = {
        "H. pylori": data.helicobacters(),
        "N. gonorrhoeae": list(data.genomes("ngono1102", 5).values()),
        "S. enterica": list(data.genomes("salmonella10", 5).values()),
    }
    classes = [each for own in groups.values() for each in own]
    sets = {
        f"{name}, {kind}": _drawn(list(enumerate(classes))[5 * number :][:5], kind, count, number)
        for number, name in enumerate(groups)
        for kind, count in (("clean", 4000), ("long", 50))
    }
    _compare("Five strains each of three species", classes, sets)
    genomes = data.genomes("species")
    classes += [
        genome(data.main, "ecoli"),
        *(genomes[n] for n in genomes if n[:4] in ("Esch", "Shig", "Kleb")),
    ]
    classifier = Classifier().fit(dict(enumerate(classes)))

    def row(seed: int) -> list[str]:
        random = np.random.default_rng(seed)
        counts = random.multinomial(100_000, random.dirichlet(np.full(len(classes), 0.5)))
        reads = np.concatenate(
            [draw_reads(*each, random, _CLEAN) for each in zip(classes, counts, strict=True)]
        )
        found = {each.label: each for each in classifier.census(reads).abundances()}
        counted = np.array([(found[label].estimated, found[label].called) for label in range(len(classes))])
        errors = np.abs(counted.T - counts).max(axis=1) / 1000
        return [str(seed), *(f"{each:.2f}" for each in errors)]

    title = f"Mock communities of {len(classes)} strains: the largest error of a share, in points"
    print_table(title, ["community", "by EM", "by counting calls"], map(row, (1, 2, 3)))


def _write_reads(path: Path, parts: Iterable[Bases]) -> Path:
    """As FASTQ, with qualities that vary."""
    random, first = np.random.default_rng(0), 0
    with path.open("wb") as file:
        for reads in parts:
            qualities = np.frombuffer(b"FFFFFFF:", np.uint8)[
                random.integers(8, size=reads.shape, dtype=np.uint8)
            ]
            rows = zip(_SPELLING[reads].view(f"S{READ}")[:, 0], qualities.view(f"S{READ}")[:, 0], strict=True)
            file.writelines(b"@r%d\n%b\n+\n%b\n" % (number, *row) for number, row in enumerate(rows, first))
            first += len(reads)
    return path


def speed(data: Data) -> None:
    """Whole processes on two threads, with our index built and their database read each time."""
    genomes, random = list(data.genomes("species").values()), np.random.default_rng(1)

    def rows(folder: Path) -> Iterator[list[str]]:
        database, model = (
            build_kraken2([[each] for each in genomes], folder / "kraken2"),
            folder / "species.cdm",
        )
        usage(*CDNAZIP, "train", "--classes", data.collections / "species", "-o", model)
        for kind, redrawn in (("clean", _CLEAN), ("noisy", _NOISY)):
            parts = (draw_reads(each, 500, random, redrawn) for _ in range(40) for each in genomes)
            reads = _write_reads(folder / "reads.fq", parts)
            ours = usage(*CDNAZIP, "classify", "-t2", "--model", model, reads, runs=2)
            theirs = usage("kraken2", "--threads", 2, "--db", database, reads, runs=2)
            yield [
                kind,
                *(f"{s:.1f} s, {mb:,.0f} MB" for s, mb in (ours, theirs)),
                f"{ours[0] / theirs[0]:.2f}",
            ]

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "A million reads, 50 classes", ["reads", "cdnazip", "kraken2", "ratio"], rows(Path(folder))
        )


def large(data: Data) -> None:
    """A host of 3.1 Gb, and then 8 Gb in all."""
    random, count = np.random.default_rng(1), 50_000
    bacteria = [draw_reads(each, count // 50, random, _CLEAN) for each in data.genomes("species").values()]

    def write_genome(path: Path, chromosomes: int) -> list[Bases]:
        """Return reads of it."""
        reads = []
        with path.open("wb") as file:
            for number, bases in enumerate(humanlike_chromosomes(chromosomes, 100_002_000, random)):
                file.writelines([b">%d\n" % number, bases.tobytes().translate(LETTERS * 64), b"\n"])
                reads.append(draw_reads(bases, -(-count // chromosomes), random, _CLEAN))
        return reads

    def rows(folder: Path) -> Iterator[list[str]]:
        reads = _write_reads(folder / "reads.fq", [*bacteria, *write_genome(folder / "host.fa", 31)])
        model, calls = folder.with_name("large.cdm"), folder.with_name("calls.tsv")
        for size in ("3.1", "8"):
            if size == "8":
                write_genome(folder / "other.fa", 49)
            classes = (f"--class={path.stem}={path}" for path in folder.glob("*.fa"))
            training = usage(*CDNAZIP, "train", *classes, "-fo", model)
            classifying = usage(*CDNAZIP, "classify", "--model", model, "--format=tsv", "-fo", calls, reads)
            called = np.array([line.split("\t")[1] == "host" for line in calls.read_text().splitlines()[1:]])
            yield [
                size,
                *(f"{seconds:.0f} s, {mb / 1000:.1f} GB" for seconds, mb in (training, classifying)),
                *(f"{own.mean():.3%}" for own in (called[count:], called[:count])),
            ]

    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "classes")).mkdir()
        heads = ["Gb", "train", "classify", "host's reads called host", "bacteria's"]
        print_table("Large classes, and 100,000 reads", heads, rows(folder))


def small(data: Data) -> None:
    """What each further class of 1,500 bases costs."""
    pieces = genome(data.main, "ecoli")[: 2000 * 1500].reshape(2000, -1)
    with tempfile.TemporaryDirectory() as name:
        reads, model, costs = (
            write_fasta(Path(name, "reads.fa"), pieces[:10, :READ]),
            Path(name, "small.cdm"),
            [],
        )
        for count in (200, 2000):
            Classifier().fit(dict(enumerate(pieces[:count]))).save(model, force=True)
            peaks = (
                usage(*CDNAZIP, "classify", "--model", model, reads, *flag, runs=2)
                for flag in ([], ["--closed"])
            )
            costs.append([model.stat().st_size / 1000, *(each.megabytes * 1000 for each in peaks)])
    row = [f"{each:.1f}" for each in np.diff(costs, axis=0)[0] / 1800]
    print_table("kB for a class of 1,500 bases", ["on disk", "in memory", "with --closed"], [row])


if __name__ == "__main__":
    logging.getLogger("cdnazip").setLevel(logging.ERROR)
    _PARTS = {part.__name__: part for part in (species, host, strains, speed, large, small)}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(_PARTS):
        sys.exit(__doc__)
    for _name in sys.argv[3:] or _PARTS:
        _PARTS[_name](Data(Path(sys.argv[1]), Path(sys.argv[2])))
