"""The figures of docs/classifying.md and docs/distances.md: `python -m bench.classify DATA_FOLDER [PART...]`.

The parts are viruses, species, coding and tree. Open sets of classes are in `bench.metagenomes`.
"""

import logging
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.genomes import genome as read_genome
from bench.markdown import print_table
from bench.peers import Numbers, Training, best_markov, kraken2
from bench.simulation import draw_reads
from bench.windows import equal_error_rate, gene_windows
from cdnazip.analysis.classify.classifier import Classifier
from cdnazip.analysis.classify.labelled import labels_from_headers
from cdnazip.analysis.distance.matrix import distance
from cdnazip.analysis.inputs import read

_GROUPS = {
    "primates": "baboon gibbon orangutan gorilla human chimpanzee pigmyChimpanzee",
    "carnivores": "cat dog graySeal harborSeal",
    "whales": "blueWhale finWhale",
    "horses and rhinoceroses": "horse donkey indianRhinoceros whiteRhinoceros",
    "marsupials and platypus": "opossum wallaroo platypus",
}


def _fit(classes: Training) -> Classifier:
    return Classifier(closed=True).fit(dict(enumerate(classes)))


def _calls(classifier: Classifier, reads: Any) -> tuple[Numbers, NDArray[np.float64]]:
    calls = list(classifier.classify(reads))
    return np.array([-1 if isinstance(c.label, str) else c.label for c in calls]), np.array(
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
        genomes_right = np.sum(classifier.predict(tested) == labels)
        by_default, _ = _calls(classifier.set_params(closed=False), reads)
        (order, markov), kraken = best_markov(classes, reads, truth), kraken2(classes, reads)
        peer = min(np.mean(calls != truth) for calls in (markov, kraken) if calls is not None)
        return [
            name,
            f"{genomes_right} of {len(tested)}",
            _share(ours != truth),
            f"{_share(markov != truth)} (k = {order})",
            "-" if kraken is None else _share(kraken != truth),
            f"{np.mean(ours != truth) / peer:.2f}",
            _share((ours == truth)[posterior > 0.99]),
            f"{_share((by_default >= 0) & (by_default != truth))}, {_share(by_default < 0)}",
        ]

    heads = "set|genomes right|fragments wrong|Markov|kraken2|ratio to the better|right above 0.99"
    heads += "|not closed: misnamed, unnamed"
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
    order, markov = best_markov(classes, reads, truth)
    results = {
        "cdnazip --closed": _calls(classifier, reads)[0],
        "cdnazip": _calls(classifier.set_params(closed=False), reads)[0],
    }
    results |= {f"Markov, k = {order}": markov}
    if (kraken := kraken2(classes, reads)) is not None:
        results["kraken2"] = kraken
    rows = (
        [name, *map(_share, (c != truth).reshape(-1, count)), _share(c != truth)]
        for name, c in results.items()
    )
    print_table("Noisy reads, wrong or unclassified", ["classifier", *parts, "all"], rows)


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


if __name__ == "__main__":
    logging.getLogger("cdnazip").setLevel(logging.ERROR)
    _PARTS = {part.__name__: part for part in (viruses, species, coding, tree)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(_PARTS):
        sys.exit(__doc__)
    for _name in sys.argv[2:] or _PARTS:
        _PARTS[_name](Path(sys.argv[1]))
