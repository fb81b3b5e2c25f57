"""The companion analyses on real data, beside their papers, and their time at one and ten times the size."""

import argparse
import io
import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.markdown import print_table
from bench.windows import WINDOW, equal_error_rate, gene_windows, human_genes
from cdnazip.analysis.classify import hexamer, parity
from cdnazip.analysis.companions.dictionary import dictionary
from cdnazip.analysis.companions.hmm import Hmm, hmm, sequences
from cdnazip.analysis.companions.ngrams import ngrams
from cdnazip.analysis.companions.shuffling import shuffled
from cdnazip.analysis.inputs import read, read_batches
from cdnazip.analysis.words import word_table
from cdnazip.cli.tables import Column, write_rows
from cdnazip.sequence.alphabet import DNA, Bases
from cdnazip.sequence.annotations import spliced_cds
from cdnazip.sequence.records import concatenate

Row = Sequence[object]


def show(title: str, header: str, rows: Iterable[Row]) -> None:
    print_table(title, header.split(" | "), rows)


def t7_genes(data: Path, images: Path | None) -> None:
    genes = [bases for _, bases in spliced_cds(read(data / "annotated/t7.gb")[0]) if len(bases) > 500]
    found = dictionary(genes, per="record")

    def rows() -> Iterator[Row]:
        for q in range(2, 11):
            real, mean, spread = np.array([(r.quality, *r[-2:]) for r in found if r.q == q]).T
            z = (real - mean) / spread
            yield q, f"{real.mean():.3f}", f"{mean.mean():.3f}", np.sum(z < -2), np.sum(z > 2)

    show(
        f"{len(genes)} genes of T7",
        "q | quality | shuffled | genes 2 s.d. below | genes 2 s.d. above",
        rows(),
    )
    from_eight = dictionary(genes, per="record", from_length=8, shuffles=0)
    lowest = min(row.quality or 0 for row in from_eight if row.q == 10)
    print(f"\nLowest quality of q = 10 from 8: {lowest:.3f}")
    if images:
        found.plot(images / "dictionary.png")


def windows(data: Path, images: Path | None) -> None:
    split = gene_windows(data)

    def rows() -> Iterator[Row]:
        for method in parity, hexamer:
            arrays = method.train([list(each) for each in split.training])
            coding, other = (np.diff(method.score(arrays, *concatenate(list(w))))[:, 0] for w in split.test)
            rates = equal_error_rate(coding, other), np.mean(coding < 0), np.mean(other > 0)
            yield method.__name__.rpartition(".")[2], *(f"{rate:.1%}" for rate in rates)

    counts = [len(each) for each in split.training + split.test]
    show(
        f"Coding and non-coding windows, training then test: {counts}",
        "method | equal error | coding missed | non-coding called coding",
        rows(),
    )


def _site(model: Hmm, pair: str) -> str:
    """The two neighbouring main states that most surely emit these bases."""
    first, second = (model.emissions[:, DNA.letters.index(letter)] for letter in pair)
    at = int(np.argmax(first[:-1] * second[1:]))
    return f"{at + 1}: {first[at]:.2f}, {second[at + 1]:.2f}"


def exons(data: Path, images: Path | None) -> None:
    genes = human_genes(data)
    real = [bases for _, bases in sequences(genes, exons=True, min_length=100, max_length=200)]
    random = [shuffled(word_table(bases, 1), 0, number) for number, bases in enumerate(real)]

    def row(name: str, texts: list[Bases], period: int | None) -> Row:
        models = [hmm(texts[:800], states=150, period=period, seed=seed) for seed in range(3)]
        training, test = (
            [np.mean([each.nll for each in model.score(part)]) for model in models]
            for part in (texts[:800], texts[800:1062])
        )
        spread = f"{min(test):.1f}-{max(test):.1f}"
        return name, f"{np.mean(training):.1f}", f"{np.mean(test):.1f}", spread, models[0].parameter_count

    rows = [row("standard, shuffled", random, None), row("standard", real, None)]
    rows += [row(f"tied, period {period}", real, period) for period in (1, 3, 7, 9, 10, 11, 12)]
    show("Exons, mean of three seeds", "model | NLL training | NLL test | its range | parameters", rows)
    sites = []
    for shortest, longest in (50, 300), (100, 200):
        model = hmm(genes, flank=100, min_length=shortest, max_length=longest, limit=500, states=350)
        sites.append((f"{shortest}-{longest}", _site(model, "AG"), _site(model, "GT")))
    show("Splice sites", "exon lengths | acceptor state: P(A), P(G) | donor state: P(G), P(T)", sites)
    if images:
        model.plot(images / "hmm.png")


def proteomes(data: Path, images: Path | None) -> None:
    files = sorted((data / "proteomes").glob("*.faa"))
    texts = ngrams(files)
    summary = texts.summary()
    rows = [
        (
            n,
            *(f"{each.entropy:.2f} / {each.shuffled_entropy:.2f}" for each in summary[n - 1 :: 6]),
            *(f"{each.zipf_r2:.2f}" for each in summary[n - 1 :: 6]),
            *(f"{each.zipf_exponent:.2f}" for each in summary[n - 1 :: 6]),
        )
        for n in range(1, 7)
    ]
    header = [f"{file.stem} {what}" for what in ("entropy / shuffled", "r2", "exponent") for file in files]
    show("Protein n-grams", " | ".join(["n", *header]), rows)
    perplexities = (
        (Path(r.model).stem, Path(r.name).stem, f"{r.perplexity:.2f}") for r in texts.perplexity()
    )
    show("Unigram perplexity", "model | scored | perplexity", perplexities)
    phrases = ((Path(r.name).stem, r.phrase, r.observed, f"{r.expected:.1f}") for r in texts.phrases(count=3))
    show("Phrases", "file | phrase | observed | expected", phrases)
    if images:
        texts.plot(images / "ngrams.png")


def _jobs(data: Path, scale: int, folder: Path) -> dict[str, Callable[[], Any]]:
    genes, human = human_genes(data), read(data / "genomes/chrX10.fa.gz").bases
    flanked = [bases for _, bases in sequences(genes, flank=100, min_length=100, max_length=200)][:500]
    rows = human[: WINDOW * 18_000 * scale].reshape(-1, WINDOW)
    classes = [list(rows[: len(rows) // 2]), list(rows[len(rows) // 2 :])]
    genic = [list(each) for each in gene_windows(data).training]
    protein = np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8)[
        np.random.default_rng(0).integers(0, 20, 10**6 * scale)
    ]
    letters = DNA.spell(human[:100_000])
    (folder / "reads.fq").write_text(
        "".join(f"@read{at}\n{letters[at : at + 150]}\n+\n{'I' * 150}\n" for at in range(50_000)) * 2 * scale
    )
    (folder / "genome.fa").write_text(">x\n" + f"{letters[:60]}\n" * 110_000 * scale)
    table = [("read", "class", 0.5, 1.9)] * 100_000 * scale
    columns = [Column("query"), Column("class"), Column("posterior", ".4f"), Column("bits", ".4f")]
    jobs: dict[str, Callable[[], Any]] = {
        "dictionary, 500 kb": partial(dictionary, human[: 500_000 * scale]),
        "ngrams, 1 million amino acids": lambda: ngrams(protein.tobytes()).summary(),
        "hmm, 350 states, 500 flanked exons, 10 rounds": partial(
            hmm, flanked * scale, states=350, iterations=10
        ),
    }
    for name, method in ("parity", parity), ("hexamer", hexamer):
        jobs[f"{name} training, 18,000 windows"] = partial(method.train, classes)
        jobs[f"{name} scoring, 18,000 windows"] = partial(
            method.score, method.train(genic), rows.ravel(), np.arange(len(rows) + 1) * WINDOW
        )
    return jobs | {
        "reading FASTA, 6.6 Mb": partial(read, folder / "genome.fa"),
        "reading FASTQ with names, 100,000 reads": lambda: deque(
            (batch.names for batch in read_batches(folder / "reads.fq")), 0
        ),
        "writing TSV, 100,000 rows": lambda: write_rows(columns, table, "tsv", io.StringIO()),
    }


def scaling(data: Path, images: Path | None) -> None:
    seconds: dict[str, list[float]] = {}
    for scale in 1, 10:
        with tempfile.TemporaryDirectory() as folder:
            for name, job in _jobs(data, scale, Path(folder)).items():
                if scale == 1:
                    job()  # loads its kernels
                start = time.process_time()
                job()
                seconds.setdefault(name, []).append(time.process_time() - start)
    rows = ((name, f"{one:.3g}", f"{ten:.3g}", f"{ten / one:.1f}") for name, (one, ten) in seconds.items())
    show("Time", "job | CPU seconds | at ten times the size | ratio", rows)


def main() -> None:
    parts = {"dictionary": t7_genes, "parity": windows, "hmm": exons, "ngrams": proteomes, "time": scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--images", type=Path, help="draw the plots of the docs into this folder")
    arguments = parser.parse_args()
    logging.getLogger("cdnazip").setLevel(logging.ERROR)
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data, arguments.images)


if __name__ == "__main__":
    main()
