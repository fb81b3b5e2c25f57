"""Left-right hidden Markov models with main, insert and delete states, after Baldi and others."""

import json
import math
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.companions.hmm_kernels import (
    DELETE,
    INSERT_EMISSIONS,
    LANES,
    MAIN_EMISSIONS,
    PARAMETERS,
    Lattice,
    backward,
    forward,
)
from cdnazip.analysis.companions.shuffling import shuffled
from cdnazip.analysis.inputs import Source, read
from cdnazip.analysis.plotting import figure_saved
from cdnazip.analysis.words import word_table
from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor, available_cores
from cdnazip.kernels.jit import aligned_zeros
from cdnazip.outputs import StrPath, atomic_output
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import DNA, Bases
from cdnazip.sequence.annotations import internal_exons

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Values = NDArray[np.float64]

LONGEST_SEQUENCE = 100_000
MOST_CELLS = 1 << 24  # states times the longest training sequence; the backward pass keeps them all
_FILE_FORMAT = "cdnazip hmm 1"
_LARGEST_FILE = 1 << 27
_UNTIED_ENDS = 5  # main states at each end of a tied model, beyond those for the flanks
_FLOOR = 1e-5  # of every probability; the kernels' scaling counts on it
_FIRST_TRANSITIONS = ((0.9, 0.05, 0.05), (0.45, 0.5, 0.05), (0.45, 0.05, 0.5))
_FIRST_NOISE = 0.1  # in the log of the first emissions, since EM cannot tell identical states apart
# The weight, in sequences, of the prior on a state's transitions and on its emissions.
_TRANSITION_PRIOR, _EMISSION_PRIOR = 2.0, 4.0


class Score(NamedTuple):
    name: str
    bases: int
    nll: float  # the negative natural logarithm of its probability, as in the paper
    bits_per_base: float | None


class State(NamedTuple):
    state: int
    entropy: float  # of its emissions, in bits
    A: float
    C: float
    G: float
    T: float
    insert: float  # the probability of going on to an insert state
    delete: float


@dataclass(frozen=True, eq=False)
class Hmm:
    parameters: Values = field(repr=False)  # [column, PARAMETERS], as `hmm_kernels` describes
    free_columns: int  # fewer than the main states if segments are tied
    training_nll: tuple[float, ...] = field(default=(), repr=False)  # the mean, before each iteration

    @property
    def emissions(self) -> Values:
        """[main state, base]"""
        return self.parameters[1:, MAIN_EMISSIONS:INSERT_EMISSIONS]

    @property
    def entropies(self) -> Values:
        return -(self.emissions * np.log2(self.emissions)).sum(axis=1)

    @property
    def parameter_count(self) -> int:
        """As the paper counts them: 17 for each main state that is not a copy."""
        return PARAMETERS * self.free_columns

    def states(self) -> list[State]:
        table = np.column_stack([self.entropies, self.emissions, self.parameters[1:, 1:3]])
        return [State(number, *row) for number, row in enumerate(table.tolist(), 1)]

    def score(
        self, source: Source, *, threads: int | None = None, progress: Progress | None = None, **choice: Any
    ) -> list[Score]:
        """Each sequence's probability, summed over all paths. `choice` takes the options of `sequences`."""
        named = sequences(source, **choice)
        with LocalExecutor(threads) as executor:
            passes = _Passes([bases for _, bases in named], executor, learning=False)
            nlls, _ = passes.run(self.parameters, progress)
        return [
            Score(name, len(bases), nll, nll / math.log(2) / len(bases) if len(bases) else None)
            for (name, bases), nll in zip(named, nlls.tolist(), strict=True)
        ]

    def plot(self, path: StrPath | None = None) -> "Figure":
        """The paper's Figures 2 and 3: the entropy and the four emissions of each main state."""
        numbers = np.arange(1, len(self.emissions) + 1)
        with figure_saved(path, size=(8, 5.5)) as figure:
            top, *rest = figure.subplots(5, sharex=True, height_ratios=[2, 1, 1, 1, 1])
            top.plot(numbers, self.entropies, "k", linewidth=0.8)
            top.set(ylabel="entropy (bits)", ylim=(0, 2.05), title="Emissions of the main states")
            for axes, letter, own, colour in zip(rest, DNA.letters, self.emissions.T, "2013", strict=True):
                axes.stairs(own, np.arange(len(own) + 1) + 0.5, fill=True, color=f"C{colour}")
                axes.set(ylabel=f"P({letter})", ylim=(0, 1))
            axes.set(xlabel="main state", xlim=(0.5, len(numbers) + 0.5))
        return figure

    def save(self, path: StrPath) -> None:
        """As JSON, for `Hmm.load`."""
        content = {
            "format": _FILE_FORMAT,
            "free_columns": self.free_columns,
            "columns": self.parameters.tolist(),
        }
        with atomic_output(path) as stream:
            stream.write(json.dumps(content).encode() + b"\n")

    @classmethod
    def load(cls, path: StrPath) -> "Hmm":
        with Path(path).open("rb") as stream:
            text = stream.read(_LARGEST_FILE)
        try:
            content = json.loads(text)
            parameters, free_columns = np.array(content["columns"], np.float64), content["free_columns"]
            sound = (
                content["format"] == _FILE_FORMAT
                and parameters.shape[1:] == (PARAMETERS,)
                and free_columns in range(1, len(parameters))
                and parameters.min() >= 0
                and np.allclose(parameters, _normalised(parameters), rtol=1e-3, atol=0)
            )
        except (ValueError, KeyError, TypeError, RecursionError, OverflowError):
            sound = False
        if not sound:
            raise InputError(f"{path} is not a model saved by this version of `cdnazip hmm`, or is damaged")
        return cls(parameters, int(free_columns))


def sequences(
    source: Source,
    *,
    exons: bool = False,
    flank: int = 0,
    annotation: StrPath | None = None,
    min_length: int = 0,
    max_length: int | None = None,
) -> list[tuple[str, Bases]]:
    """The named records of `source` or, with `exons`, its internal exons with `flank` bases on each side.

    A flank or an annotation implies `exons`. The limits on length apply before flanks are added.
    """
    if not 0 <= flank <= LONGEST_SEQUENCE:
        raise InputError(f"a flank must have 0 to {LONGEST_SEQUENCE:,} bases, not {flank}")
    records = read(source, annotation=annotation)
    if exons or flank or annotation:
        found = [
            (f"{record.name}:{exon.start + 1}-{exon.end}({'+-'[exon.reverse]})", bases)
            for record in records
            for exon, bases in internal_exons(record, flank)
        ]
    else:
        found = list(zip(records.names, np.split(records.bases, records.offsets[1:-1]), strict=True))
    if not found:
        lack = "with room for the flanks" if any(records.features) and flank else "among its features"
        raise InputError(f"{records.source} has no internal exons {lack}; GFF3 is given by --annotation")
    longest = math.inf if max_length is None else max_length
    found = [(name, bases) for name, bases in found if min_length <= len(bases) - 2 * flank <= longest]
    if not found:
        raise InputError(f"{records.source} has no sequence within the limits on length")
    for name, bases in found:
        if len(bases) > LONGEST_SEQUENCE:
            raise InputError(
                f"{name} has {len(bases):,} bases, and an HMM takes at most {LONGEST_SEQUENCE:,}; "
                "use --exons or --max-length"
            )
    return found


def hmm(
    source: Source,
    *,
    states: int | None = None,
    period: int | None = None,
    iterations: int = 30,
    limit: int | None = None,
    shuffle: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    **choice: Any,
) -> Hmm:
    """Train a model by Baum-Welch on `sequences(source, **choice)`, or on the first `limit` of them.

    It has `states` main states, by default the mean length. With `period`, all but those for the flanks
    and five more at each end are copies of one segment. `shuffle` first shuffles each sequence, as a
    control. `progress` is told each further fraction of the work.
    """
    for name, value in {"states": states, "period": period, "iterations": iterations, "limit": limit}.items():
        if value is not None and value < 1:
            raise InputError(f"{name} must be at least 1, not {value}")
    training = [bases for _, bases in sequences(source, **choice)[:limit] if len(bases)]
    if not training:
        raise InputError("the sequences chosen for training have no bases")
    if shuffle:
        training = [shuffled(word_table(bases, 1), seed, number) for number, bases in enumerate(training)]
    states = states or round(sum(map(len, training)) / len(training))
    longest = max(map(len, training))
    if states * max(longest, 256) > MOST_CELLS:
        raise InputError(
            f"{states:,} states on a sequence of {longest:,} bases is too much: their product may be "
            f"{MOST_CELLS:,}. Use --exons, --max-length or fewer --states"
        )
    ties = _ties(states, period, choice.get("flank", 0))
    composition = word_table(np.concatenate(training), 1) + 1
    background = composition / composition.sum()
    prior = np.concatenate(
        [np.ravel(_FIRST_TRANSITIONS) * _TRANSITION_PRIOR, *[background * _EMISSION_PRIOR] * 2]
    )
    first = np.tile(prior, (states + 1, 1))
    noise = np.random.default_rng(seed % 2**64).normal(0, _FIRST_NOISE, (states + 1, 4))
    first[:, MAIN_EMISSIONS:INSERT_EMISSIONS] *= np.exp(noise)
    parameters, history = _normalised(first[ties]), []
    workers = min(available_cores() if threads is None else threads, max(MOST_CELLS // (states * longest), 1))
    with LocalExecutor(workers) as executor:
        passes = _Passes(training, executor, learning=True)
        for _ in range(iterations):
            nlls, counts = passes.run(parameters, progress and (lambda part: progress(part / iterations)))
            pooled = np.zeros_like(counts)
            np.add.at(pooled, ties, counts)
            parameters = _normalised(pooled[ties] + prior)
            history.append(float(nlls.mean()))
    return Hmm(parameters, len(np.unique(ties)) - 1, tuple(history))


def _ties(states: int, period: int | None, flank: int) -> NDArray[np.int64]:
    """For each column, the first that has the same parameters."""
    ties, margin = np.arange(states + 1), flank + _UNTIED_ENDS
    if period is not None:
        tied = (states - 2 * margin) // period * period
        if tied < 2 * period:
            raise InputError(
                f"two segments of period {period} need {2 * (margin + period)} states, not {states}"
            )
        ties[margin + 1 : margin + 1 + tied] = margin + 1 + np.arange(tied) % period
    return ties


def _normalised(weights: Values) -> Values:
    """Weights [column, PARAMETERS] as probabilities."""
    allowed = np.ones_like(weights)
    allowed[-1, DELETE:MAIN_EMISSIONS:3] = 0  # no delete state follows the last column
    starts = [0, 3, 6, MAIN_EMISSIONS, INSERT_EMISSIONS]
    for floor in (0, _FLOOR):
        weights = np.maximum(weights, max(floor, 1e-300)) * allowed
        weights /= np.add.reduceat(weights, starts, axis=1).repeat(np.diff(starts, append=PARAMETERS), axis=1)
    return weights


class _Passes:
    """Sequences in groups of similar length, one to a lane."""

    def __init__(self, texts: list[Bases], executor: LocalExecutor, learning: bool) -> None:
        self._executor, self._learning = executor, learning
        self._lengths = np.array([len(text) for text in texts])
        order = np.argsort(self._lengths, kind="stable")
        self._texts = texts
        self._groups = np.split(order, range(LANES, len(order), LANES))
        self._scratch = threading.local()

    def run(self, parameters: Values, progress: Progress | None) -> tuple[Values, Values]:
        """Each sequence's negative log-likelihood and, if learning, each parameter's expected uses."""
        nlls, counts = np.empty(len(self._lengths)), np.zeros_like(parameters)
        results = self._executor.map(self._run_group, self._groups, parameters.astype(np.float32))
        for group, (own_nlls, own_counts) in zip(self._groups, results, strict=True):
            nlls[group] = own_nlls
            counts += own_counts
            if progress:
                progress(len(group) / len(nlls))
        return nlls, counts

    def _run_group(self, group: NDArray[np.int64], parameters: NDArray[np.float32]) -> tuple[Values, Any]:
        columns = len(parameters)
        if not hasattr(self._scratch, "states"):  # fresh memory for every group would double the time
            rows = self._lengths.max() + 1 if self._learning else 1
            self._scratch.states = aligned_zeros((rows, columns, 3, LANES), np.float32)
        lengths = np.full(LANES, -1, np.int32)  # a spare lane never ends, and so counts for nothing
        lengths[: len(group)] = self._lengths[group]
        bases = np.full((lengths.max() + 1, LANES), -1, np.int32)
        for lane, index in enumerate(group):
            bases[1 : lengths[lane] + 1, lane] = self._texts[index]
        flows, exponents = (
            aligned_zeros((columns, 2, LANES), np.float32),
            aligned_zeros((columns, LANES), np.int32),
        )
        lattice = Lattice(parameters, bases, lengths, self._scratch.states, flows, exponents)
        mantissas, powers = np.ones(LANES), np.zeros(LANES)
        forward(lattice, mantissas, powers)
        nlls = -(np.log(mantissas) + powers * math.log(2))[: len(group)]
        if not self._learning:
            return nlls, 0.0
        counts = aligned_zeros((columns, PARAMETERS, LANES), np.float32)
        backward(lattice, counts)
        return nlls, counts.sum(axis=2, dtype=np.float64)
