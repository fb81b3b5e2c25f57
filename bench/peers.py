"""The classifiers that ours is compared with. Each takes classes of sequences and reads [read, base]."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.words import word_codes, word_table
from cdnazip.sequence.alphabet import DNA, Bases, reverse_complement
from cdnazip.sequence.records import concatenate

Numbers = NDArray[np.int64]  # of classes; -1 for none
Training = Sequence[Sequence[Bases]]

_ORDERS = range(4, 13)
_FIRST_TAXON = 2  # 1 is the root


def write_fasta(path: Path, sequences: Iterable[Bases], suffix: str = "") -> Path:
    with path.open("w") as file:
        file.writelines(f">s{number}{suffix}\n{DNA.spell(bases)}\n" for number, bases in enumerate(sequences))
    return path


def markov(classes: Training, reads: Bases, order: int) -> Numbers:
    """Add-one counts of both strands."""
    words = word_codes(reads.ravel(), order + 1, np.arange(len(reads) + 1) * reads.shape[1])
    scores = []
    for sequences in classes:
        bases, offsets = concatenate([*sequences, *map(reverse_complement, sequences)])
        counts = word_table(bases, order + 1, offsets).reshape(-1, 4)
        chances = (counts.ravel()[words] + 1) / (counts[words // 4].sum(axis=1) + 4)
        scores.append(np.log(chances).reshape(len(reads), -1).sum(axis=1))
    return np.argmax(scores, axis=0)


def best_markov(classes: Training, reads: Bases, truth: Numbers) -> tuple[int, Numbers]:
    """The order that does best on these very reads, and its calls."""
    calls = {order: markov(classes, reads, order) for order in _ORDERS}
    return max(calls.items(), key=lambda item: np.sum(item[1] == truth))


def _run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def build_kraken2(classes: Training, folder: Path) -> Path:
    """With its default settings, but no masking. Every class is a child of the root."""
    taxa = range(1, len(classes) + _FIRST_TAXON)
    (taxonomy := folder / "taxonomy").mkdir(parents=True)
    (taxonomy / "nodes.dmp").write_text("".join(f"{t}\t|\t1\t|\tno rank\t|\n" for t in taxa))
    (taxonomy / "names.dmp").write_text("".join(f"{t}\t|\t{t}\t|\t\t|\tscientific name\t|\n" for t in taxa))
    for taxon, sequences in enumerate(classes, _FIRST_TAXON):
        library = write_fasta(folder / f"{taxon}.fa", sequences, f"|kraken:taxid|{taxon}")
        _run("kraken2-build", "--db", folder, "--no-masking", "--add-to-library", library)
    _run("kraken2-build", "--db", folder, "--build")
    return folder


def kraken2(classes: Training, reads: Iterable[Bases]) -> Numbers | None:
    """None if it is not installed."""
    if not shutil.which("kraken2-build"):
        return None
    with tempfile.TemporaryDirectory() as name:
        folder = build_kraken2(classes, Path(name))
        lines = _run("kraken2", "--db", folder, write_fasta(folder / "reads.fa", reads)).splitlines()
    return np.array([max(int(line.split("\t")[2]) - _FIRST_TAXON, -1) for line in lines])
