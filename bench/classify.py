"""The figures of docs/classifying.md and docs/distances.md: `python -m bench.classify DATA_FOLDER [PART...]`.

The parts are viruses, species, coding, tree, cost and hundred.
"""

import logging
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.genomes import genome as read_genome
from bench.markdown import print_table
from bench.peers import Numbers, Training, best_markov, kraken2, write_fasta
from bench.processes import CDNAZIP, usage
from bench.windows import equal_error_rate, gene_windows
from cdnazip.analysis.classify.classifier import Classifier
from cdnazip.analysis.classify.labelled import labels_from_headers
from cdnazip.analysis.distance.matrix import distance
from cdnazip.analysis.inputs import read, read_batches
from cdnazip.sequence.alphabet import Bases

_READ = 150
_GROUPS = {
    "primates": "baboon gibbon orangutan gorilla human chimpanzee pigmyChimpanzee",
    "carnivores": "cat dog graySeal harborSeal",
    "whales": "blueWhale finWhale",
    "horses and rhinoceroses": "horse donkey indianRhinoceros whiteRhinoceros",
    "marsupials and platypus": "opossum wallaroo platypus",
}


def draw_reads(bases: Bases, count: int, random: np.random.Generator, redrawn: float = 0.1) -> Bases:
    """From anywhere on either strand."""
    reads = np.lib.stride_tricks.sliding_window_view(bases, _READ)[
        random.integers(len(bases) - _READ, size=count)
    ]
    reads[::2] = reads[::2, ::-1] ^ 3
    noise = random.integers(4, size=reads.shape, dtype=np.uint8)
    return np.where(random.random(reads.shape, np.float32) < redrawn, noise, reads)


def _fit(classes: Training) -> Classifier:
    return Classifier().fit(dict(enumerate(classes)))


def _calls(classifier: Classifier, reads: Any) -> tuple[Numbers, NDArray[np.float64]]:
    calls = list(classifier.classify(reads))
    return np.array([-1 if c.label == "unclassified" else c.label for c in calls]), np.array(
        [c.posterior for c in calls]
    )


def _share(chosen: NDArray[np.bool_]) -> str:
    return f"{chosen.mean():.2%}" if len(chosen) else "-"


def viruses(data: Path) -> None:
    def row(name: str) -> list[object]:
        records, genomes = read(data / "labelled" / f"{name}.fa"), defaultdict(list)
        for record, label in zip(records, labels_from_headers(records, "[^|]+$"), strict=True):
            genomes[label].append(record.bases)
        classes, random = [own[:25] for own in genomes.values()], np.random.default_rng(1)
        tested = [bases for own in genomes.values() for bases in own[25:]]
        labels = np.repeat(np.arange(len(classes)), [len(own) - 25 for own in genomes.values()])
        reads, truth = np.concatenate([draw_reads(g, 100, random, 0) for g in tested]), labels.repeat(100)
        classifier = _fit(classes)
        ours, posterior = _calls(classifier, reads)
        (order, markov), kraken = best_markov(classes, reads, truth), kraken2(classes, reads)
        peer = min(np.mean(calls != truth) for calls in (markov, kraken) if calls is not None)
        return [
            name,
            f"{np.sum(classifier.predict(tested) == labels)} of {len(tested)}",
            _share(ours != truth),
            f"{_share(markov != truth)} (k = {order})",
            "-" if kraken is None else _share(kraken != truth),
            f"{np.mean(ours != truth) / peer:.2f}",
            _share((ours == truth)[posterior > 0.99]),
        ]

    heads = "set|genomes right|fragments wrong|Markov|kraken2|ratio to the better|right above 0.99"
    print_table("Viruses", heads.split("|"), map(row, ("hbv", "hiv1")))


def species(data: Path) -> None:
    random, count = np.random.default_rng(2), 4500
    strains = [
        record.bases for record in read(data / "genomes" / "hpylori5.fa.gz") if "G27" not in record.header
    ]
    parts = {
        "E. coli": (read_genome(data, "ecoli"), read_genome(data, "ecoli_dh1")),
        "H. pylori": (read_genome(data, "hpylori"), np.concatenate(strains)),
        "P. falciparum": np.array_split(read_genome(data, "pfal"), 2),
        "human": np.array_split(read_genome(data, "chrX10"), 2),
    }
    classes = [[learned] for learned, _ in parts.values()]
    reads = np.concatenate([draw_reads(held_out, count, random) for _, held_out in parts.values()])
    truth, classifier = np.arange(len(parts)).repeat(count), _fit(classes)
    ours, posterior = _calls(classifier, reads)
    order, markov = best_markov(classes, reads, truth)
    results = {
        "cdnazip": ours,
        "cdnazip --closed": _calls(Classifier(closed=True).fit(dict(enumerate(classes))), reads)[0],
    }
    results |= {f"Markov, k = {order}": markov}
    if (kraken := kraken2(classes, reads)) is not None:
        results["kraken2"] = kraken
    rows = (
        [name, *map(_share, (c != truth).reshape(-1, count)), _share(c != truth)]
        for name, c in results.items()
    )
    print_table("Noisy reads, wrong or unclassified", ["classifier", *parts, "all"], rows)

    others = ["annotated/yeast3.fa", "annotated/t7.gb", "annotated/ebv.fa", "classic/chntxx", "classic/vaccg"]
    foreign = [
        draw_reads(read(next(data.glob(f"{name}*"))).bases, len(reads) // 45, random) for name in others
    ]
    units = (random.integers(4, size=random.integers(1, 7), dtype=np.uint8) for _ in range(count))
    strangers = {
        "uniformly random": random.integers(4, size=(count, _READ)),
        "random, 80% A and T": random.choice(4, (count, _READ), p=[0.4, 0.1, 0.1, 0.4]),
        "repeats of 1 to 6 bases": np.array([np.resize(unit, _READ) for unit in units]),
        "five other species": np.concatenate(foreign),
    }
    calls = {name: _calls(classifier, own) for name, own in strangers.items()}
    rows = ([name, _share(c < 0), _share((c >= 0) & (p > 0.99))] for name, (c, p) in calls.items())
    print_table("Reads in no class", ["reads", "unclassified", "given a class above 0.99"], rows)

    ours, posterior = (
        np.append(*pair) for pair in zip((ours, posterior), calls["five other species"], strict=True)
    )
    right = ours == np.append(truth, np.full(len(ours) - len(truth), -1))
    bands = {
        f"{a} to {b}": (posterior > a) & (posterior <= b) & (ours >= 0)
        for a, b in pairwise((0, 0.7, 0.9, 0.99, 1))
    }
    rows = (
        [name, f"{own.sum():,}", f"{posterior[own].mean():.3f}", _share(right[own])]
        for name, own in bands.items()
    )
    print_table(
        "Calibration, with a tenth of the reads foreign", ["posterior", "calls", "mean", "right"], rows
    )


def coding(data: Path) -> None:
    split = gene_windows(data)

    def row(method: Any) -> list[str]:
        classifier = Classifier(method, closed=True).fit(dict(enumerate(split.training)))
        odds = [np.diff(classifier.code_lengths(windows))[:, 0] for windows in split.test]
        return [method, f"{equal_error_rate(*odds):.1%}"]

    print_table("Coding windows", ["method", "equal error rate"], map(row, ("compress", "parity", "hexamer")))


def tree(data: Path) -> None:
    def row(level: Any) -> list[str]:
        distance(["ACGT" * 4000, "GATC" * 4000], level=level)  # compiles
        start = time.perf_counter()
        joined = distance(data / "labelled" / "mammals34.fa", level=level).tree()
        clades = [{leaf.name for leaf in clade.get_terminals()} for clade in joined.find_clades()]
        found = ["yes" if set(names.split()) in clades else "no" for names in _GROUPS.values()]
        return [level, *found, f"{time.perf_counter() - start:.1f}"]

    print_table("The mammals' tree", ["level", *_GROUPS, "seconds"], map(row, ("fast", "default")))


def cost(data: Path) -> None:
    """Whole processes on one thread."""
    random, strain = np.random.default_rng(3), read_genome(data, "ecoli_dh1")
    files = [data / "genomes" / f"{name}.fa.gz" for name in ("ecoli", "hpylori", "mhc", "chrX10")]

    def rows(folder: Path) -> Iterator[list[str]]:
        genome = write_fasta(folder / "genome.fa", [strain])
        compressing = usage(*CDNAZIP, "compress", "-t1", "-c", genome, runs=2).seconds / len(strain)
        yield ["compress", "one genome", f"{compressing * 1e9:.0f}", "1.00", "-"]
        queries = {"one genome": (genome, len(strain))}
        for count in (100_000, 1_000_000):
            reads = (each for _ in range(count // 50_000) for each in draw_reads(strain, 50_000, random))
            queries[f"{count:,} reads"] = write_fasta(folder / f"{count}.fa", reads), count * _READ
        for classes, names in ((1, list(queries)), (4, list(queries)[:2])):
            Classifier().fit(dict(enumerate(files[:classes]))).save(model := folder / f"{classes}.cdm")
            for name in names:
                path, bases = queries[name]
                used = usage(*CDNAZIP, "classify", "-t1", "--model", model, path, runs=1 + (path == genome))
                each = used.seconds / bases / classes
                yield [
                    str(classes),
                    name,
                    f"{each * 1e9:.0f}",
                    f"{each / compressing:.2f}",
                    f"{used.megabytes:.0f}",
                ]

    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Cost", ["classes", "query", "ns a base and class", "ratio", "peak MB"], rows(Path(folder))
        )


def hundred(data: Path) -> None:
    """E. coli, and 99 genomes made by shuffling it six bases at a time."""
    random, genome = np.random.default_rng(4), read_genome(data, "ecoli")
    sixes = genome[: len(genome) // 6 * 6].view("V6")

    def rows(folder: Path) -> Iterator[list[str]]:
        reads = write_fasta(folder / "reads.fa", draw_reads(read_genome(data, "ecoli_dh1"), 100_000, random))
        write_fasta(folder / "classes" / "ecoli.fa", [genome])
        for classes in (1, 100):
            for number in range(1, classes):
                shuffled = sixes[random.permutation(len(sixes))].view(np.uint8)
                write_fasta(folder / "classes" / f"{number}.fa", [shuffled])
            model = folder / f"{classes}.cdm"
            training = usage(*CDNAZIP, "train", "-t1", "--classes", folder / "classes", "-o", model)
            used = usage(*CDNAZIP, "classify", "-t1", "--model", model, reads)
            right = Classifier.load(model).predict(next(read_batches(reads, batch_size=1 << 19))) == "ecoli"
            figures = training.seconds, model.stat().st_size / 1e6, *used
            yield [str(classes), *(f"{each:.1f}" for each in figures), _share(right)]

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "classes").mkdir()
        heads = "classes|train, s|.cdm, MB|classify, s|peak MB|right"
        print_table("100,000 noisy reads", heads.split("|"), rows(Path(folder)))


if __name__ == "__main__":
    logging.getLogger("cdnazip").setLevel(logging.ERROR)
    _PARTS = {part.__name__: part for part in (viruses, species, coding, tree, cost, hundred)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(_PARTS):
        sys.exit(__doc__)
    for _name in sys.argv[2:] or _PARTS:
        _PARTS[_name](Path(sys.argv[1]))
