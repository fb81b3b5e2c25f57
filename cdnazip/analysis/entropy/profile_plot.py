"""The picture of a profile, from a summary that stays small however long the sequence is."""

import heapq
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdnazip.analysis.entropy.track import Track
from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.kernels.simd import Array
from cdnazip.outputs import StrPath
from cdnazip.sequence.records import offsets_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STEPS = 1000  # about the picture's width in dots
_MOST_BANDED = 100  # windows in a step; the extremes of more would fill the picture
_MOST_KEPT = 100 * _MOST_STEPS
_MOST_BITS, _BINS = 4.0, 80  # of the histogram, whose last bin takes dearer bases too
_HISTOGRAM_SAMPLE = 100_000  # bases of each piece
_MOST_NAMES = 60
_LEAST_NAMED_SHARE = 0.008  # of the width
_NAME_SPACING = 0.014  # of the width, for an upright name
_LETTERS_ACROSS = 150
_LONGEST_NAME = 20
_UNITS = (1e9, "Gb"), (1e6, "Mb"), (1e3, "kb"), (1, "bases")
_METHODS = {"online": "from the bases before", "rest": "from all the rest", "cv": "from all the rest, by cv"}


class Caption(NamedTuple):
    source: str
    method: str
    window: int
    given: str
    region: str | None


class _Steps(NamedTuple):
    """Runs of neighbouring windows, with the records end to end."""

    starts: Array
    ends: Array
    bases: Array
    bits: Array
    lowest: Array  # of the windows' means
    highest: Array

    def pooled(self, width: int) -> "_Steps":
        """One for those that start in each `width` of the sequence."""
        return self.joined(np.flatnonzero(np.diff(self.starts // width, prepend=-1)))

    def joined(self, firsts: Array) -> "_Steps":
        ways = np.minimum, np.maximum, np.add, np.add, np.fmin, np.fmax
        return _Steps(*(way.reduceat(each, firsts) for way, each in zip(ways, self, strict=True)))


def _windows(track: Track, origins: Array, window: int) -> _Steps:
    """Each window whole again, where an N has cut it."""
    sizes, means = track.ends - track.starts, track.bits_per_base
    is_first = np.diff(track.starts // window, prepend=-1) | np.diff(track.records, prepend=-1)
    parts = _Steps(origins + track.starts, origins + track.ends, sizes, sizes * means, means, means)
    steps = parts.joined(np.flatnonzero(is_first))
    # A scrap of a window, beside a gap or at a record's end, would set the extremes by chance.
    means = np.where(2 * steps.bases >= steps.bases.max(initial=0), steps.bits / steps.bases, np.nan)
    return steps._replace(lowest=means, highest=means)


class Overview:
    """Is given a profile's pieces in order, and then draws it."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._steps = _Steps(*(np.empty(0, kind) for kind in (int, int, int, float, float, float)))
        self._windows = 0  # that were added
        self._last_start = self._length = 0  # of the last record; of all
        self._longest: dict[int, tuple[int, str]] = {}  # by their starts: lengths and names
        self._spread = np.zeros(_BINS)

    def add(self, piece: Track) -> None:
        origins = offsets_of(piece.lengths) + (self._last_start if piece.resumed else self._length)
        self._last_start, self._length = origins[-2:].tolist()
        present = np.unique(piece.records)
        if piece.resumed and int(origins[0]) in self._longest:
            present = np.union1d(present, [0])
        for record in present[np.argsort(-piece.lengths[present], kind="stable")[:_MOST_NAMES]].tolist():
            self._longest[int(origins[record])] = int(piece.lengths[record]), piece.names[record]
        self._longest = dict(heapq.nlargest(_MOST_NAMES, self._longest.items(), key=lambda item: item[1][0]))
        windows = _windows(piece, origins[piece.records], self._window)
        self._steps = _Steps(*map(np.concatenate, zip(self._steps, windows, strict=True)))
        self._windows += len(windows.starts)
        if len(self._steps.starts) > _MOST_KEPT:  # a power of two, so that earlier steps stay whole
            self._steps = self._steps.pooled(2 << (self._extent() // _MOST_KEPT).bit_length())
        if piece.kept_bits is not None:
            stride = 3 * (len(piece.kept_bits) // (3 * _HISTOGRAM_SAMPLE)) + 1  # takes every codon position
            sample = piece.kept_bits[::stride].clip(0, _MOST_BITS)
            self._spread += stride * np.histogram(sample, _BINS, (0, _MOST_BITS))[0]

    def _extent(self) -> int:
        return int(self._steps.ends[-1] - self._steps.starts[0])

    def draw(self, caption: Caption, path: StrPath | None, thresholds: tuple[float, ...] = ()) -> "Figure":
        # One record is shown in its own coordinates.
        origin = min(self._longest) if len(self._longest) == 1 else 0
        shown = self._steps.starts[0], self._steps.ends[-1]
        if not (caption.region or origin):
            shown = 0, self._length
        unit, unit_name = next(each for each in _UNITS if shown[1] - shown[0] >= 2 * each[0] or each[0] == 1)
        with figure_saved(path, size=(11, 3.8)) as figure:
            if self._spread.any():
                along, spread = figure.subplots(1, 2, width_ratios=(6, 1))
                spread.stairs(
                    100 * self._spread / self._spread.sum(), np.linspace(0, _MOST_BITS, _BINS + 1), fill=True
                )
                spread.set(xlabel="bits of one base", ylabel="% of bases", xlim=(-0.1, _MOST_BITS + 0.1))
                spread.set_xticks(range(5), [*"0123", "4+"])
            else:
                along = figure.subplots()
            top = self._draw_means(along, origin, unit)
            for threshold in thresholds:
                along.axhline(threshold, color="C3", linestyle="--", linewidth=0.8)
            where = "position, with records end to end"
            if len(self._longest) == 1:
                where = f"position in {plain(self._longest[origin][1])}"
            else:
                self._name_records(along, shown[1] - shown[0], unit)
            along.set(
                xlabel=f"{where} ({unit_name})",
                ylabel="bits/base",
                ylim=(-0.03, max(top, *thresholds, 2) + 0.1),
            )
            along.set_xlim((shown[0] - origin) / unit, (shown[1] - origin) / unit)
            along.ticklabel_format(axis="x", useOffset=False, style="plain")
            figure.legend(loc="outside lower left", ncols=2, frameon=False, fontsize="small")
            figure.suptitle(self._title(caption), x=0.01, ha="left")
        return figure

    def _title(self, caption: Caption) -> str:
        subject = plain(PurePath(caption.source).name or caption.source)
        subject += f" given {plain(caption.given)}" if caption.given else ""
        subject += f", {plain(caption.region)}" if caption.region else ""
        mean = self._steps.bits.sum() / self._steps.bases.sum()
        return f"{subject}: {mean:.3f} bits/base, {_METHODS[caption.method]}"

    def _draw_means(self, axes: Any, origin: int, unit: float) -> float:
        """Every window if there is room. Returns the greatest height."""
        steps, window = self._steps, self._window
        label = f"mean of each window of {window:,}"
        width = window * _round_up(self._extent() / window / _MOST_STEPS)
        are_pooled = self._windows > _MOST_STEPS and (width > window or self._windows > 4 * _MOST_STEPS)
        if are_pooled:
            width = width if width > window else _round_up(self._extent() / _MOST_STEPS)
            steps = steps.pooled(width)
            label = f"mean of each {width:,} bases, since {self._windows:,} windows do not fit"
        # Each step is two points, and then a break if much is missing before the next.
        gaps = np.append(steps.starts[1:] - steps.ends[:-1] > self._extent() / _MOST_STEPS, True)
        kept = np.column_stack([np.ones((len(gaps), 2), bool), gaps])
        places = (np.column_stack([steps.starts, steps.ends, steps.ends])[kept] - origin) / unit

        def heights(values: Array) -> Array:
            return np.column_stack([values, values, np.full(len(values), np.nan)])[kept]

        means = steps.bits / steps.bases
        axes.plot(places, heights(means), color="C0", linewidth=0.9, label=label)
        if has_band := are_pooled and window < width <= _MOST_BANDED * window:
            label = f"lowest to highest window of {window:,}"
            axes.fill_between(
                places,
                heights(steps.lowest),
                heights(steps.highest),
                color="C0",
                alpha=0.18,
                lw=0,
                label=label,
            )
        heights_shown = steps.highest if has_band else np.where(np.isnan(steps.highest), np.nan, means)
        return float(np.fmax.reduce(heights_shown, initial=np.median(means)))

    def _name_records(self, axes: Any, extent: int, unit: float) -> None:
        """The longest first, as long as their names find room."""
        centres: list[float] = []
        labels: list[str] = []
        lie_flat = True
        for start, (length, name) in self._longest.items():
            centre = start + length / 2
            if length < _LEAST_NAMED_SHARE * extent:
                break
            for edge in (start, start + length):
                axes.axvline(edge / unit, color="0.6", linewidth=0.5, zorder=0)
            if all(abs(centre - other) >= _NAME_SPACING * extent for other in centres):
                centres.append(centre)
                labels.append(plain(name, _LONGEST_NAME))
                lie_flat = lie_flat and len(labels[-1]) + 1 <= _LETTERS_ACROSS * length / extent
        names = axes.secondary_xaxis("top")
        names.set_xticks(np.array(centres) / unit, labels, fontsize="x-small", rotation=0 if lie_flat else 90)
        names.tick_params(length=0)
        if not lie_flat:
            axes.figure.set_figheight(axes.figure.get_figheight() + 0.06 * max(map(len, labels)))


def _round_up(count: float) -> int:
    """To a whole number of at most two figures."""
    power = 10 ** max(len(str(int(count))) - 2, 0)
    return max(int(-(-count // power)) * power, 1)
