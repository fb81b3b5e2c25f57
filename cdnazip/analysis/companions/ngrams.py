"""The n-grams of proteins or DNA as the words of a language: Zipf's law, entropy, perplexity and phrases.

No n-gram crosses the end of a record or an unknown letter.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.companions.shuffling import shuffled
from cdnazip.analysis.inputs import Source, read
from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.analysis.samples import read_samples
from cdnazip.analysis.words import (
    Counts,
    WordCounts,
    add_one_bits,
    check_word_length,
    count_words,
    entropy_of,
    pool_counts,
    spell_word,
    word_table,
)
from cdnazip.archive.api import ReferenceLike
from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor
from cdnazip.kernels.simd import Array
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import DNA, PROTEIN, Alphabet
from cdnazip.sequence.records import Records, Text, take_pieces

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AlphabetName = Literal["auto", "dna", "protein"]

_ALPHABETS = {"auto": None, "dna": DNA, "protein": PROTEIN}
_LONGEST = {DNA: 12, PROTEIN: 6}  # defaults: by these lengths most n-grams of a bacterium are unique
_PHRASE_LENGTH = {DNA: 8, PROTEIN: 4}
_FITTED_RANKS = 200
_MOST_PANELS = 12


class Summary(NamedTuple):
    name: str
    n: int
    ngrams: int
    distinct: int
    entropy: float | None  # bits an n-gram
    shuffled_entropy: float | None
    zipf_exponent: float | None  # frequency falls as rank ** -exponent
    zipf_r2: float | None  # of the straight line through log frequency against log rank


class Perplexity(NamedTuple):
    model: str
    name: str
    n: int
    held_out: bool  # only the part of the model's own file that it did not learn was scored
    ngrams: int
    perplexity: float | None


class Phrase(NamedTuple):
    name: str
    phrase: str
    observed: int
    expected: float
    bits: float  # the log-likelihood ratio of its own rate against the expected one


@dataclass(frozen=True)
class Ngrams:
    """The texts that `ngrams` read. Each method makes one report on all of them."""

    names: list[str]
    files: list[Records]
    threads: int | None = None

    def __repr__(self) -> str:
        return f"Ngrams({self.names}, {self.alphabet.name})"

    @property
    def alphabet(self) -> Alphabet:
        return self.files[0].alphabet

    def _count(self, text: Text, n: int) -> WordCounts:
        return count_words(text[0], n, text[1], len(self.alphabet.letters))

    def _lengths(self, max_n: int | None) -> range:
        max_n = _LONGEST[self.alphabet] if max_n is None else max_n
        check_word_length(max_n, len(self.alphabet.letters))
        return range(1, max_n + 1)

    def summary(
        self, max_n: int | None = None, *, seed: int = 0, progress: Progress | None = None
    ) -> list[Summary]:
        """Entropy and Zipf fit for n = 1 to `max_n` (by default 6 for protein and 12 for DNA).

        The control has the file's letters in random order, in records of the same lengths.
        """
        lengths, rows = self._lengths(max_n), list[Summary]()

        def measure(n: int, name: str, text: Text, control: Text) -> Summary:
            counts = self._count(text, n).counts
            real = entropy_of(counts) if len(counts) else None
            random = entropy_of(self._count(control, n).counts) if len(counts) else None
            exponent, r2, _ = _zipf_fit(*_rank_curve(counts))
            if progress:
                progress(1 / (len(lengths) * len(self.files)))
            return Summary(name, n, int(counts.sum()), len(counts), real, random, exponent, r2)

        with LocalExecutor(self.threads) as executor:
            for name, file in zip(self.names, self.files, strict=True):
                composition = word_table(file.bases, 1, letters=len(self.alphabet.letters))
                control = shuffled(composition, seed), file.stretch_offsets
                rows += executor.map(measure, lengths, name, _text(file), control)
        return rows

    def perplexity(self, n: int = 1, *, train: Source = None, hold_out: float = 0.1) -> list[Perplexity]:
        """Every file under the add-one n-gram model of each file, or of `train` alone.

        A model learns all but `hold_out` of its file's records, and is scored on those too.
        """
        if not 0 <= hold_out < 1:
            raise InputError(f"the share held out must be at least 0 and below 1, not {hold_out}")
        names, files = self.names, self.files
        teachers: Sequence[int] = range(len(files))
        if train is not None:
            teacher = read(train, alphabet=self.alphabet)
            teachers = [at for at, file in enumerate(files) if np.array_equal(file.bases, teacher.bases)][:1]
            if not teachers:
                names, files, teachers = [teacher.source, *names], [teacher, *files], [0]
        counts, rows = [self._count(_text(file), n) for file in files], []
        for own in teachers:
            learned, unseen = (self._count(part, n) for part in _hold_out(files[own], hold_out))
            for at, name in enumerate(names):
                held_out = at == own and hold_out > 0
                test = unseen if held_out else counts[at]
                size, bits = int(test.counts.sum()), add_one_bits(learned, test, len(self.alphabet.letters))
                rows.append(
                    Perplexity(names[own], name, n, held_out, size, 2 ** (bits / size) if size else None)
                )
        return rows

    def phrases(self, n: int | None = None, count: int = 10) -> list[Phrase]:
        """The n-grams that each file most overuses, against the other files or, alone, its own letters.

        By default they have 4 amino acids or 8 bases.
        """
        if count < 1:
            raise InputError(f"ask for at least one phrase, not {count}")
        n = _PHRASE_LENGTH[self.alphabet] if n is None else n
        counts = [self._count(_text(file), n) for file in self.files]
        pooled, rows = pool_counts(counts), []
        for name, file, own in zip(self.names, self.files, counts, strict=True):
            size = own.counts.sum()
            if others := pooled.counts.sum() - size:
                expected, bits = _against_others(own.counts, pooled.of(own.codes), size / (size + others))
            else:
                expected = size * self._chance(file, own, n)
                bits = own.counts * np.log2(own.counts / expected) - (own.counts - expected) / np.log(2)
            overused = np.flatnonzero(own.counts > expected * (1 + 1e-9))
            for at in overused[np.argsort(-bits[overused], kind="stable")[:count]]:
                phrase = spell_word(int(own.codes[at]), n, self.alphabet.letters)
                rows.append(Phrase(name, phrase, int(own.counts[at]), float(expected[at]), float(bits[at])))
        return rows

    def _chance(self, file: Records, words: WordCounts, n: int) -> NDArray[np.float64]:
        letters = len(self.alphabet.letters)
        frequencies, chance = word_table(file.bases, 1, letters=letters) / len(file.bases), np.ones(1)
        for place in range(n):
            chance = chance * frequencies[words.codes // letters**place % letters]
        return chance

    def plot(self, path: StrPath | None = None, max_n: int | None = None) -> "Figure":
        """Frequency against rank for each n, with its Zipf line, in a panel for each file."""
        if len(self.files) > _MOST_PANELS:
            raise InputError(f"a plot takes at most {_MOST_PANELS} files")
        lengths, columns = self._lengths(max_n), min(len(self.files), 3)
        shape = -(-len(self.files) // columns), columns
        with figure_saved(path, size=(2.4 + 3.2 * columns, 3.6 * shape[0])) as figure:
            from matplotlib import colormaps

            colours = colormaps["turbo"](np.linspace(0.05, 0.95, len(lengths)))
            for at, (name, file) in enumerate(zip(self.names, self.files, strict=True), 1):
                axes = figure.add_subplot(*shape, at, xscale="log", yscale="log")
                axes.set(xlabel="rank", ylabel="count")
                axes.set_title(plain(name.rpartition("/")[2]))
                for n, colour in zip(lengths, colours, strict=True):
                    ranks, counts = _rank_curve(self._count(_text(file), n).counts)
                    axes.plot(ranks, counts, color=colour, label=f"n = {n}")
                    exponent, _, first = _zipf_fit(ranks, counts)
                    if exponent is not None:
                        axes.plot(ranks, first * ranks**-exponent, ":", color=colour, linewidth=1)
            axes.plot([], [], "k:", linewidth=1, label="Zipf fit")
            figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
        return figure


def ngrams(
    sources: Source,
    *,
    alphabet: AlphabetName = "auto",
    reference: ReferenceLike = None,
    threads: int | None = None,
) -> Ngrams:
    """Read one source or a list of them, all DNA or all protein, for the reports of `Ngrams`."""
    if alphabet not in _ALPHABETS:
        raise InputError(f"alphabet must be auto, dna or protein, not {alphabet!r}")
    files = list(read_samples(sources, reference, alphabet=_ALPHABETS[alphabet]))
    if not files:
        raise InputError("no sequence was given")
    for file in files:
        if file.alphabet != files[0].alphabet:
            raise InputError(
                f"{files[0].source} is {files[0].alphabet.name}, but {file.source} is {file.alphabet.name}"
            )
    uses = Counter(file.source for file in files)
    names = [file.source + f" {at}" * (uses[file.source] > 1) for at, file in enumerate(files, 1)]
    return Ngrams(names, files, threads)


def _text(file: Records) -> Text:
    return file.bases, file.stretch_offsets


def _hold_out(file: Records, share: float) -> Iterator[Text]:
    """What is learned, then what is held out: records spread evenly or, of too few, the last letters."""
    offsets = file.stretch_offsets
    if len(file) * min(share, 1 - share) >= 1:
        chosen = np.diff(np.floor(np.arange(len(file) + 1) * share + 1e-9)) > 0
        held = chosen[np.searchsorted(file.offsets, offsets[:-1], "right") - 1]
    else:
        cut = round(len(file.bases) * (1 - share))
        offsets = np.union1d(offsets, [cut])
        held = offsets[:-1] >= cut
    return (take_pieces((file.bases, offsets), part) for part in (~held, held))


def _against_others(own: Counts, pooled: Counts, share: float) -> tuple[Array, Array]:
    """The counts at the other files' rate, and Dunning's log-likelihood ratio in bits."""
    others = pooled - own
    bits = own * np.log2(own / (pooled * share))
    bits += others * np.log2(np.maximum(others, 1) / (pooled * (1 - share)))
    return others * share / (1 - share), bits


def _rank_curve(counts: Counts) -> tuple[NDArray[np.float64], Counts]:
    """Counts at ranks spaced evenly in their logarithm, lest the long tail of single words decide the fit."""
    if not len(counts):
        return np.empty(0), counts
    ranks = np.unique(np.geomspace(1, len(counts), _FITTED_RANKS).round())
    return ranks, np.sort(counts)[-ranks.astype(np.int64)]


def _zipf_fit(ranks: NDArray[np.float64], counts: Counts) -> tuple[float | None, float | None, float]:
    """The exponent, r squared and the line's count at rank 1, by least squares of the logarithms."""
    if len(ranks) < 2:
        return None, None, 0.0
    if counts[0] == counts[-1]:
        return 0.0, None, float(counts[0])
    x, y = np.log(ranks), np.log(counts)
    slope, intercept = np.polyfit(x, y, 1)
    return float(-slope), float(np.corrcoef(x, y)[0, 1] ** 2), float(np.exp(intercept))
