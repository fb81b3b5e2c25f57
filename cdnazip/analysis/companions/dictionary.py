"""Frequency dictionaries and their maximum-entropy reconstruction, after Bugaenko, Gorban and Sadovsky."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.companions.shuffling import many_shuffled
from cdnazip.analysis.inputs import Source, read_annotation
from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.analysis.samples import read_samples
from cdnazip.analysis.words import (
    Counts,
    check_word_length,
    count_ring_words,
    ring_entropies,
    spell_word,
    word_table,
)
from cdnazip.archive.api import ReferenceLike
from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import Regions, spliced_cds
from cdnazip.sequence.records import Records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Unit = Literal["file", "record", "gene"]
Values = NDArray[np.float64]

_LONGEST_LISTED = 12  # absent words are listed too, so all 4**q are looked at
_MOST_SHUFFLES = 100_000
_ROUNDING = 1e-9  # bits
_TASK_BASES = 1 << 17


class DictionaryRow(NamedTuple):
    """Entropies are in bits. None stands where there is nothing to reconstruct from, or no shuffle."""

    name: str
    bases: int
    q: int
    entropy: float
    informativity: float
    limit_entropy: float
    reconstructed_entropy: float | None
    quality: float | None
    shuffled_entropy: float | None
    shuffled_entropy_sd: float | None
    shuffled_limit_entropy: float | None
    shuffled_limit_entropy_sd: float | None
    shuffled_quality: float | None
    shuffled_quality_sd: float | None


class Departure(NamedTuple):
    name: str
    word: str
    observed: int
    reconstructed: float
    z: float  # standard deviations from the reconstructed count


@dataclass(frozen=True)
class Dictionaries(Sequence[DictionaryRow]):
    """A row for each text and word length."""

    rows: list[DictionaryRow]
    texts: list[tuple[str, Bases]] = field(repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def departures(self, length: int = 6, count: int = 20) -> list[Departure]:
        """For each text, the words furthest from `f(prefix) f(suffix) / f(middle)`, absent ones included."""
        if not 2 <= length <= _LONGEST_LISTED or count < 1:
            raise InputError(f"ask for at least one word, of 2 to {_LONGEST_LISTED} bases")
        return [each for name, bases in self.texts for each in _departures(name, bases, length, count)]

    def plot(self, path: StrPath | None = None) -> "Figure":
        """The paper's Figure 1: quality of reconstruction, real and shuffled. Several texts are averaged."""
        names = ["q", "limit_entropy", "quality"]
        names += [f"shuffled_{name}{suffix}" for name in names[1:] for suffix in ("", "_sd")]
        table = np.array([[getattr(row, name) for name in names] for row in self.rows], float)
        means = dict(zip(names, table.reshape(len(self.texts), -1, len(names)).mean(axis=0).T, strict=True))
        title = self.texts[0][0] if len(self.texts) == 1 else f"Mean of {len(self.texts):,} texts"
        with figure_saved(path, size=(8, 3.4)) as figure:
            figure.suptitle(plain(title))
            labels = {"quality": "quality of reconstruction", "limit_entropy": "limit entropy"}
            for axes, (name, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
                axes.plot(means["q"], means[name], "o--", markersize=4, label="real")
                if self.rows[0].shuffled_entropy is not None:
                    control, spread = means[f"shuffled_{name}"], means[f"shuffled_{name}_sd"]
                    axes.errorbar(means["q"], control, spread, capsize=3, label="shuffled ± 1 s.d.")
                axes.set(xlabel="word length q", ylabel=label, ylim=(-0.03, 1.03))
                axes.locator_params("x", integer=True)
            axes.legend()
        return figure


def dictionary(
    sources: Source,
    *,
    max_length: int = 10,
    from_length: int | None = None,
    shuffles: int = 100,
    seed: int = 0,
    per: Unit = "file",
    regions: Regions = "all",
    annotation: StrPath | None = None,
    reference: ReferenceLike = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Dictionaries:
    """Entropy and quality of reconstruction for words of 1 to `max_length` bases, beside shuffled text.

    A text is all the bases of a source, of a record, or of a spliced CDS (`per`), closed into a ring.
    Words of length q are reconstructed from those of `from_length`, by default q - 1.
    `progress` is told each further fraction of the work.
    """
    check_word_length(max_length)
    if from_length is not None and not 1 <= from_length < max_length:
        raise InputError(f"words of up to {max_length} bases cannot be reconstructed from {from_length}")
    if not 0 <= shuffles <= _MOST_SHUFFLES:
        raise InputError(f"shuffles must be 0 to {_MOST_SHUFFLES:,}, not {shuffles}")
    if per not in get_args(Unit):
        raise InputError(f"per must be file, record or gene, not {per!r}")
    features = read_annotation(annotation)
    files = read_samples(sources, reference, regions=regions, annotation=features)
    if not (texts := [text for records in files for text in _texts(records, per)]):
        raise InputError("no sequence was given")
    share = 1 / (sum(len(bases) for _, bases in texts) * (shuffles + 1))

    def measure(bases: Bases, composition: Counts, numbers: range) -> Values:
        """Text 0 is the real one."""
        own = many_shuffled(composition, seed, numbers) if numbers.start else bases[None]
        entropies = ring_entropies(own, max_length)
        if progress:
            progress(share * own.size)
        return entropies

    rows: list[DictionaryRow] = []
    with LocalExecutor(threads) as executor:
        for name, bases in texts:
            step, numbers = max(_TASK_BASES // len(bases), 1), range(1, shuffles + 1)
            tasks = [range(1), *(numbers[at : at + step] for at in range(0, shuffles, step))]
            run = executor.map if len(tasks) > 2 else map
            entropies = np.concatenate(list(run(partial(measure, bases, word_table(bases, 1)), tasks)))
            rows += _rows(name, len(bases), entropies, from_length)
    return Dictionaries(rows, texts)


def _texts(records: Records, per: Unit) -> list[tuple[str, Bases]]:
    if per == "file":
        return [(records.source, records.bases)]
    if per == "record":
        return [(record.name, record.bases) for record in records if len(record.bases)]
    genes = [
        (gene.name or f"{record.name}:{gene.parts[0].start + 1}", bases)
        for record in records
        for gene, bases in spliced_cds(record)
        if len(bases)
    ]
    if not genes:
        raise InputError(
            f"{records.source} has no CDS features; give a GenBank or EMBL file, or --annotation"
        )
    return genes


def _rows(name: str, size: int, entropies: Values, from_length: int | None) -> Iterator[DictionaryRow]:
    """`entropies` [text, q] holds S(q) from q = 0, for the real text and then its shuffles."""
    for q in range(1, entropies.shape[1]):
        entropy, limit = entropies[:, q], np.clip((entropies[:, q] - entropies[:, q - 1]) / 2, 0, 1)
        informativity = np.maximum(2 * q - entropy, 0)
        reconstructed = quality = None
        if 0 < (j := from_length or q - 1) < q:
            reconstructed = (q - j + 1) * entropies[:, j] - (q - j) * entropies[:, j - 1]
            # A uniform dictionary has no information to lose, and is reconstructed exactly.
            ratio = (2 * q - reconstructed) / np.maximum(informativity, _ROUNDING)
            quality = np.where(informativity > _ROUNDING, np.clip(ratio, 0, 1), 1.0)
        yield DictionaryRow(
            name,
            size,
            q,
            float(entropy[0]),
            float(informativity[0]),
            float(limit[0]),
            None if reconstructed is None else float(reconstructed[0]),
            None if quality is None else float(quality[0]),
            *_over_shuffles(entropy),
            *_over_shuffles(limit),
            *_over_shuffles(quality),
        )


def _over_shuffles(values: Values | None) -> tuple[float | None, float | None]:
    if values is None or len(values) < 2:
        return None, None
    return float(values[1:].mean()), float(values[1:].std(ddof=1)) if len(values) > 2 else None


def _departures(name: str, bases: Bases, length: int, count: int) -> Iterator[Departure]:
    words = count_ring_words(bases, length)
    shorter = words.prefixes()  # in a ring, prefixes and suffixes are one dictionary
    # Only a word whose prefix and suffix both occur is reconstructed at all.
    codes = (4 * shorter.codes[:, None] + np.arange(4)).ravel()
    prefix, suffix = shorter.counts.repeat(4), shorter.of(codes % 4 ** (length - 1))
    middle = shorter.prefixes().of(codes // 4 % 4 ** (length - 2)).astype(float)
    expected = prefix * (suffix / middle)
    variance = expected * (1 - prefix / middle) * (1 - suffix / middle)
    observed = words.of(codes)
    z = (observed - expected) / np.sqrt(np.where(variance > 0, variance, np.inf))
    order = np.argsort(-np.abs(z).round(9), kind="stable")
    for index in order[expected[order] > 0][:count]:
        word = spell_word(int(codes[index]), length)
        yield Departure(name, word, int(observed[index]), float(expected[index]), float(z[index]))
