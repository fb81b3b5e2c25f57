"""The CDNA paper's Tables 3 to 7 and Figures 3 to 5, on the nearest data at hand.

python -m bench.paper DATA_FOLDER [PICTURE]
"""

import sys
from collections.abc import Iterator
from itertools import islice
from math import log2
from pathlib import Path
from typing import Any, get_args

import numpy as np

from bench.markdown import print_table
from cdnazip.analysis.entropy.estimates import equal_parts, library_of
from cdnazip.analysis.entropy.measure import entropy
from cdnazip.analysis.entropy.offline import code_lengths, em_iterations, gather_evidence, sample_positions
from cdnazip.analysis.entropy.settings import MetricName, Settings, base_metric
from cdnazip.analysis.inputs import read
from cdnazip.analysis.plotting import figure_saved
from cdnazip.kernels.simd import Array
from cdnazip.sequence.alphabet import Bases

# The sizes of the paper's sets, since a longer past alone lowers an estimate.
_MAMMAL_CODING, _MAMMAL_NONCODING, _PROKARYOTES = 46_457, 982_694, 784_658
_FEWER_SAMPLES: dict[str, Any] = {"train_samples": 2000, "test_samples": 16_000}

_CROSS_ENTROPIES = [
    ("human coding", "human coding", 1.829),
    ("human coding", "human noncoding", 2.010),
    ("human noncoding", "human coding", 1.949),
    ("human noncoding", "human noncoding", 1.727),
    ("yeast coding", "yeast coding", 1.941),
    ("yeast coding", "yeast noncoding", 1.918),
    ("yeast noncoding", "yeast coding", 1.982),
    ("yeast noncoding", "yeast noncoding", 1.831),
    ("human coding", "yeast coding", 2.026),
    ("human noncoding", "yeast noncoding", 1.927),
    ("yeast coding", "human coding", 2.033),
    ("yeast noncoding", "human noncoding", 1.955),
]
_BY_METRIC = {
    "human coding": (1.830, 1.830, 1.882, 1.895),
    "human noncoding": (1.750, 1.727, 1.795, 1.769),
    "HUMGHCSA": (0.525, 0.510, 0.550, 0.547),
    "HUMRETBLAS": (1.748, 1.686, 1.799, 1.731),
    "yeast": (1.904, 1.879, 1.930, 1.926),
    "yeast coding": (1.947, 1.941, 1.966, 1.970),
    "yeast noncoding": (1.879, 1.831, 1.889, 1.850),
    "E. coli": (1.944, 1.939, 1.977, 1.977),
}


def load_sets(data: Path) -> dict[str, Bases]:
    annotated = data / "annotated"
    human = read(annotated / "human_genes.fa.gz", annotation=annotated / "human_genes.gff3")
    yeast = read(annotated / "yeast3.fa", annotation=annotated / "yeast3.gff3")
    return {
        "human coding": read(human, regions="coding").bases[:_MAMMAL_CODING],
        "human noncoding": read(human, regions="noncoding").bases[:_MAMMAL_NONCODING],
        "HUMGHCSA": read(data / "classic/humghcs").bases,
        "HUMRETBLAS": read(data / "classic/humretblas").bases,
        "yeast": yeast.bases,
        "yeast coding": read(yeast, regions="coding").bases,
        "yeast noncoding": read(yeast, regions="noncoding").bases,
        "E. coli": read(annotated / "ecoli.gbk.gz").bases[:_PROKARYOTES],
    }


def cross_entropies(sets: dict[str, Bases]) -> Iterator[list[object]]:
    for training, test, published in _CROSS_ENTROPIES:
        given = None if training == test else sets[training]
        yield [
            training,
            test,
            entropy(sets[test], "cv", given=given, **_FEWER_SAMPLES).bits_per_base,
            published,
        ]


def metrics(sets: dict[str, Bases]) -> Iterator[list[object]]:
    for name, published in _BY_METRIC.items():
        ours = (entropy(sets[name], "cv", metric=each, **_FEWER_SAMPLES) for each in get_args(MetricName))
        yield [name, *(f"{a.bits_per_base:.3f} ({b:.3f})" for a, b in zip(ours, published, strict=True))]


def coding_models(genes: Path) -> Iterator[list[object]]:
    yield ["any of the 61 codons", log2(61) / 3, "1.98"]
    yield ["`ngram --order 6`", entropy(genes, "ngram", order=6).bits_per_base, "1.92"]
    yield ["`cv`", entropy(genes, "cv", **_FEWER_SAMPLES).bits_per_base, "1.91"]
    for stage, published in (("pairs", "1.89"), ("cv", "1.87"), ("leave-one-out", "1.84")):
        bits = entropy(genes, "two-stage", first_stage=stage).bits_per_base
        yield [f"`two-stage --first-stage {stage}`", bits, published]


def learning_curve(bases: Bases, settings: Settings, iterations: list[int]) -> Array:
    """Bits [iteration, training or test] under 3-way cross-validation, like the paper's study."""
    library, random = library_of(base_metric(settings), bases), np.random.default_rng(settings.seed)
    folds, curves = equal_parts(0, len(bases), 3), []
    # Drawn first, so that every setting is tested on the same positions.
    targets = [sample_positions([fold], 4000, random) for fold in folds]
    for (start, stop), own_targets in zip(folds, targets, strict=True):
        past = [(0, start), (stop, len(bases))]
        test = gather_evidence(library, own_targets, past)
        training = gather_evidence(library, sample_positions(past, settings.train_samples, random), past)
        mixtures = enumerate(islice(em_iterations(library, training), iterations[-1] + 1))
        curves.append(
            [
                [code_lengths(m, each).mean() for each in (training, test)]
                for i, m in mixtures
                if i in iterations
            ]
        )
    return np.mean(curves, axis=0)


def draw_sensitivity(bases: Bases, picture: Path) -> None:
    iterations, last = [1, 2, 5, 10, 20, 35, 50, 100, 150, 200, 300], [Settings.iterations]
    windows, sizes = [2, 6, 10, 14, 18, 22, 26, 32, 40, 48], [100, 300, 1000, 2000, 5000, 10_000, 20_000]
    panels = {
        "EM iterations": (iterations, learning_curve(bases, Settings(), iterations)),
        "a single window": (windows, [learning_curve(bases, Settings((w,)), last)[0] for w in windows]),
        "training positions": (
            sizes,
            [learning_curve(bases, Settings(train_samples=n), last)[0] for n in sizes],
        ),
    }
    with figure_saved(picture, size=(8, 2.8)) as figure:
        row = figure.subplots(1, 3)
        for number, axes, (label, (values, bits)) in zip((3, 4, 5), row, panels.items(), strict=True):
            axes.plot(values, bits, ".-", label=["training", "test"])
            axes.set(title=f"Figure {number}", xlabel=label, xscale="log" if number == 5 else "linear")
        row[0].set_ylabel("bits/base")
        row[0].legend(frameon=False)


def main(data: Path, picture: Path | None = None) -> None:
    sets, genes = load_sets(data), data / "annotated/human_cds.fa"
    print_table("Tables 3 to 5", ["trained on", "tested on", "measured", "paper"], cross_entropies(sets))
    print_table("Table 6: measured (paper)", ["sequence", *get_args(MetricName)], metrics(sets))
    print_table("Table 7", ["model", "measured", "paper"], coding_models(genes))
    lengths = read(genes).lengths
    print(f"\nFigure 12: {lengths[lengths <= 1000].sum() / lengths.sum():.0%} of bases in CDS up to 1 kb")
    draw_sensitivity(sets["HUMRETBLAS"], picture or Path("paper-figures-3-5.png"))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
