"""The paper's Table 2 and Figure 2, for any folder of sequences."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdnazip.analysis.entropy import manifest
from cdnazip.analysis.entropy.estimators import Known
from cdnazip.analysis.entropy.manifest import Published
from cdnazip.analysis.entropy.measure import choose_estimators
from cdnazip.analysis.entropy.tasks import Plan, Task, rows_of, run_tasks, whole
from cdnazip.analysis.inputs import read
from cdnazip.analysis.plotting import figure_saved, plain
from cdnazip.analysis.samples import Sample, each_sample
from cdnazip.archive.api import ReferenceLike
from cdnazip.errors import InputError
from cdnazip.levels import Level
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import Regions, select
from cdnazip.sequence.records import Records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OTHER = "Not in the paper"
_REGIONS: tuple[Regions, ...] = ("coding", "noncoding")
_MOST_PLOTTED = 60
_log = logging.getLogger("cdnazip")


class Figures(NamedTuple):
    """Bits for each base; NaN where the sequence's length does not suit the method."""

    h1: float
    h4: float
    h6: float
    cv: float
    segments: float
    compress: float


class Row(NamedTuple):
    name: str
    kind: str  # "sequence"; a group's "coding" or "noncoding" bases end to end; or a length-weighted "mean"
    group: str
    bases: int
    ours: Figures
    published: Published


class _Label(NamedTuple):
    name: str
    kind: str
    group: str
    published: Published


def run_corpus(
    folder: StrPath,
    *,
    level: Level = "default",
    reference: ReferenceLike = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> list[Row]:
    """A row for each file, then its group's rows. `progress` is told what further share is done."""
    estimators = choose_estimators(["ngram", "cv", "segments", "compress"], level, None, settings)
    labels: list[_Label] = []

    def tasks() -> Iterator[Task]:
        for label, bases, share in _samples(each_sample(Path(folder), reference)):
            labels.append(label)
            yield Task([label.name], [whole(bases)] * len(estimators), np.array([0]), share, optional=True)

    plan, rows = Plan(estimators, [Known(None, level)] * len(estimators)), []
    for index, columns in enumerate(run_tasks(tasks(), plan, threads, scheduler, progress)):
        (name, kind, group, published), own = labels[index], list(rows_of(columns))
        ours = Figures(*(each.bits_per_base for each in own))
        rows.append(Row(name, kind, group, own[0].bases, ours, published))
    if not rows:
        raise InputError(f"{folder} holds no DNA files")
    return _with_means(rows)


def _samples(samples: Iterator[Sample]) -> Iterator[tuple[_Label, Bases, float]]:
    divisible: dict[str, list[Records]] = {}
    for file, share, _ in samples:
        try:
            records = read(file)
        except InputError as error:
            _log.warning("left out %s", error)
            continue
        entry = manifest.find(Path(file.name).name, *(records.names if len(records) == 1 else ()))
        group, published = (entry.group, entry.published) if entry else (_OTHER, Published())
        yield (
            _Label(file.found_as or Path(file.name).name, "sequence", group, published),
            records.bases,
            share,
        )
        if manifest.group_figures(group, "coding"):
            divisible.setdefault(group, []).append(records)
    for group, members in divisible.items():
        if not _is_whole(group, len(members)) or not any(any(each.features) for each in members):
            continue
        for kind in _REGIONS:
            label = _Label(
                f"{group}, {kind}", kind, group, manifest.group_figures(group, kind) or Published()
            )
            yield label, np.concatenate([select(each, kind).bases for each in members]), 0


def _is_whole(group: str, files: int) -> bool:
    """The paper's figures for a group say nothing about a part of it."""
    return files == sum(entry.group == group for entry in manifest.sequences())


def _with_means(rows: list[Row]) -> list[Row]:
    groups = [*dict.fromkeys(entry.group for entry in manifest.sequences()), _OTHER]
    table: list[Row] = []
    for group, members in groupby(
        sorted(rows, key=lambda row: groups.index(row.group)), lambda row: row.group
    ):
        own = list(members)
        files = [row for row in own if row.kind == "sequence"]
        table += own
        if len(files) > 1 and group != _OTHER:
            mean = _mean(f"{group}, mean of {len(files)}", group, files)
            published = manifest.group_figures(group, "mean") if _is_whole(group, len(files)) else None
            table.append(mean._replace(published=published or mean.published))
    files = [row for row in rows if row.kind == "sequence"]
    compared = [row for row in files if row.published.cdna]
    if 1 < len(compared) < len(files):
        table.append(_mean(f"Published, mean of {len(compared)}", "", compared))
    return [*table, _mean(f"All, mean of {len(files)}", "", files)]


def _mean(name: str, group: str, rows: list[Row]) -> Row:
    """A column has a mean only if every row has a figure in it, so that like stands beside like."""
    lengths = [row.bases for row in rows]
    ours = Figures(*np.average([row.ours for row in rows], axis=0, weights=lengths).tolist())
    published = np.array([row.published for row in rows], float)
    if np.isnan(published[:, 0]).any():
        return Row(name, "mean", group, sum(lengths), ours, Published())
    means = np.average(published[:, 1:], axis=0, weights=published[:, 0]).tolist()
    theirs = Published(int(published[:, 0].sum()), *(None if np.isnan(each) else each for each in means))
    return Row(name, "mean", group, sum(lengths), ours, theirs)


def plot_corpus(rows: Sequence[Row], path: StrPath | None = None) -> "Figure":
    """Figure 2: our estimates as dots, and the paper's as rings around them where they agree."""
    shown = [row for row in rows if row.kind == "sequence"]
    title = "dots: measured; rings: published"
    if len(shown) > _MOST_PLOTTED:
        shown = sorted(shown, key=lambda row: -row.bases)[:_MOST_PLOTTED]
        title += f"; the {_MOST_PLOTTED} longest sequences"
    series = [
        ("H6", "h6", "h6", "0.5"),
        ("Biocompress-2", None, "biocompress_2", "C4"),
        ("segments (CDNA-compress)", "segments", "cdna_compress", "C1"),
        ("cv (CDNA)", "cv", "cdna", "C0"),
        (".cdz archive", "compress", None, "C2"),
    ]
    with figure_saved(path, size=(8, 1.8 + 0.34 * len(shown))) as figure:
        axes = figure.subplots()
        for index, (label, ours, theirs, colour) in enumerate(series):
            heights = np.arange(len(shown)) + 0.15 * (index - 2)
            published = np.array([getattr(row.published, theirs) if theirs else None for row in shown], float)
            if ours:
                axes.plot(
                    [getattr(row.ours, ours) for row in shown],
                    heights,
                    "o",
                    ms=3.5,
                    color=colour,
                    label=label,
                )
            if not np.isnan(published).all():
                axes.plot(
                    published,
                    heights,
                    "o",
                    ms=7,
                    color=colour,
                    fillstyle="none",
                    label=None if ours else label,
                )
        axes.set_yticks(range(len(shown)), [plain(row.name) for row in shown])
        axes.set_yticks(np.arange(len(shown)) + 0.5, minor=True)
        axes.tick_params(axis="y", which="both", length=0)
        axes.grid(axis="y", which="minor", color="0.9")
        axes.set(xlabel="bits/base", ylim=(len(shown) - 0.5, -0.5))
        axes.set_title(title, fontsize="medium")
        figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize="small")
    return figure
