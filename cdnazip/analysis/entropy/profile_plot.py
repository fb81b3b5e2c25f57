"""A profile in the manner of the paper's Figures 6 to 11."""

from pathlib import Path

import numpy as np

from cdnazip.analysis.entropy.track import Track
from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.kernels.simd import Array
from cdnazip.outputs import StrPath
from cdnazip.sequence.records import offsets_of

_DOTS = 8000
_MOST_STEPS = 600
_MOST_BITS = 5.0  # dearer bases are drawn here
_BINS = 125
_HISTOGRAM_SAMPLE = 2_000_000
_MOST_BOUNDARIES = 40


def plot_profile(profile: Track, path: StrPath) -> None:
    record_starts = offsets_of(profile.lengths)
    starts, sizes = record_starts[profile.records] + profile.starts, profile.ends - profile.starts
    first_bases, total = offsets_of(sizes), int(record_starts[-1])
    unit, unit_name = (1e6, "Mb") if total >= 2e6 else (1e3, "kb") if total >= 2e3 else (1, "bases")
    dots = _sample(len(profile.bits), _DOTS)
    interval = np.searchsorted(first_bases, dots, "right") - 1
    dot_positions = starts[interval] + dots - first_bases[interval]

    # A step is a whole number of windows, and is left out where there are no bases.
    step = int(sizes.max()) * -(-total // (int(sizes.max()) * _MOST_STEPS))
    edges = np.append(np.arange(0, total, step), total)
    bases = np.bincount(starts // step, sizes, len(edges) - 1)
    bits = np.bincount(starts // step, sizes * profile.bits_per_base, len(edges) - 1)
    means = bits / np.where(bases > 0, bases, np.nan)

    with figure_saved(path, size=(9, 3.8)) as figure:
        along, spread = figure.subplots(1, 2, sharey=True, width_ratios=(4, 1))
        costs = np.minimum(profile.bits[dots], _MOST_BITS)
        along.plot(
            dot_positions / unit,
            costs,
            ".",
            color="0.65",
            markersize=1.5,
            rasterized=True,
            label="single bases",
        )
        along.stairs(means, edges / unit, baseline=None, color="C0", zorder=3, label=f"mean of {step:,}")
        if len(profile.names) <= _MOST_BOUNDARIES:
            along.vlines(record_starts[1:-1] / unit, 0, _MOST_BITS, color="0.2", linewidth=0.5)
        where = "position" if len(profile.names) == 1 else "position, with records end to end"
        along.set(xlabel=f"{where} ({unit_name})", ylabel="code length (bits)")
        along.set(xlim=(0, total / unit), ylim=(-0.05, _MOST_BITS + 0.05))
        along.set_yticks(range(6), [*"01234", "5+"])
        along.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=2, frameon=False, markerscale=4)
        mean = bits.sum() / bases.sum()
        figure.suptitle(f"{plain(Path(profile.source).name)}: {mean:.3f} bits/base", x=0.01, ha="left")
        costs = np.minimum(profile.bits[_sample(len(profile.bits), _HISTOGRAM_SAMPLE)], _MOST_BITS)
        counts, bin_edges = np.histogram(costs.clip(0), _BINS, (0, _MOST_BITS))
        spread.stairs(100 * counts / len(costs), bin_edges, orientation="horizontal", fill=True)
        spread.set_xlabel("% of bases")


def _sample(size: int, count: int) -> Array:
    """Random rather than evenly spaced, which would pick one codon position."""
    return np.arange(size) if size <= count else np.sort(np.random.default_rng(0).integers(0, size, count))
