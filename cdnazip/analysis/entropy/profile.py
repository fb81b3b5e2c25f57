"""Code length along a sequence: where its information lies."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.entropy import blocks
from cdnazip.analysis.entropy.estimates import leave_one_out_code_lengths
from cdnazip.analysis.entropy.estimators import Estimator, exact_code_lengths
from cdnazip.analysis.entropy.profile_plot import Caption, Overview
from cdnazip.analysis.entropy.settings import (
    SEARCH_SETTINGS,
    TRAINING_SETTINGS,
    ProfileMethod,
    Settings,
    base_metric,
    check_choice,
)
from cdnazip.analysis.entropy.track import Track, concatenated, in_windows, merged, regions_of
from cdnazip.analysis.inputs import Source, each_source, is_path, read, read_annotation, read_batches
from cdnazip.analysis.samples import Sample, each_sample
from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.archive.regions import readings_of
from cdnazip.engines.exact import MAX_QUADRATIC_BASES, LengthError
from cdnazip.engines.seeded import stretch_code_lengths
from cdnazip.errors import InputError
from cdnazip.executors import thread_count
from cdnazip.levels import Level, recipe_id
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.annotations import Regions
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import Records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Bits = NDArray[np.float32]

_log = logging.getLogger("cdnazip")


@dataclass(frozen=True, eq=False)
class Profile(Track):
    caption: Caption

    @property
    def source(self) -> str:
        return self.caption.source

    @property
    def bits(self) -> Bits:
        """Every base's code length, for all records end to end."""
        if self.kept_bits is None:
            raise InputError(
                "single bases' code lengths, of 4 bytes each, were not kept: pass keep_bits=True"
            )
        return self.kept_bits

    def regions(self, below: float | None = None, above: float | None = None, min_length: int = 0) -> Track:
        """The runs of windows whose means are all under `below`, or all over `above`."""
        (found,) = regions_of([self], below, above, min_length)
        return Track(**{name: value for name, value in vars(found).items() if name != "caption"})

    def plot(self, path: StrPath | None = None, *, region: str | None = None) -> "Figure":
        """The profile, or a `region` of it. It is also saved to any `path`, as .png, .svg or .pdf."""
        shown = self
        if region is not None:
            shown = self.within(_spans(region))
            if not len(shown.starts):
                raise _no_such_region(region)
        overview = Overview(self.caption.window)
        overview.add(shown)
        return overview.draw(self.caption._replace(region=region or self.caption.region), path)


def profile(
    source: Source, method: ProfileMethod = "online", *, keep_bits: bool | None = None, **options: Any
) -> Profile:
    """The bits of every base of `source`, and their mean in each window. The options are `Profiler`'s.

    Single bases' bits are kept if `keep_bits`, and by default for up to 1,000,000,000 bases.
    """
    profiler, keeping = Profiler(source, method, **options), keep_bits is not False
    pieces: list[Track] = []
    for piece in profiler.pieces():
        if keeping and keep_bits is None and profiler.bases_read > blocks.BLOCK_BASES:
            keeping, pieces = False, [replace(each, kept_bits=None) for each in pieces]
        pieces.append(piece if keeping else replace(piece, kept_bits=None))
    return Profile(**vars(concatenated(pieces)), caption=profiler.caption)


class Profiler:
    """A profile in pieces, which takes the same memory whatever the length."""

    def __init__(
        self,
        source: Source,
        method: ProfileMethod = "online",
        *,
        window: int = 100,
        level: Level = "default",
        region: str | None = None,
        regions: Regions = "all",
        annotation: StrPath | None = None,
        given: Source | None = None,
        reference: ReferenceLike = None,
        threads: int | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> None:
        """The method online predicts a base from those before it, and rest and cv from all the others.

        Each file of a folder is profiled on its own. Only windows that overlap any `region`, such as
        "chr1:1-5000", are reported. `settings` are the fields of `Settings`. `progress` is told what
        further fraction is done.
        """
        check_choice("method", method, ProfileMethod)
        if not 1 <= window < 1 << 62:
            raise InputError(
                f"a window must be at least 1, and no more than a sequence could be, not {window}"
            )
        self._threads, self._progress = thread_count(threads), progress or ignore
        self._recipe, self._settings, online = (
            recipe_id(level),
            Settings(**settings),
            Estimator("online", level),
        )
        self._settings.refuse_unused(
            SEARCH_SETTINGS | TRAINING_SETTINGS if method == "cv" else online.used_settings
        )
        if method == "rest" and not online.takes_blocks:
            raise InputError("the method rest is for levels fast, default and best; at exact, use cv")
        self._is_seeded = method != "cv" and online.takes_blocks
        self._source, self._reference = source if is_path(source) else [[source]], load_reference(reference)
        self._reading: dict[str, Any] = {"regions": regions, "annotation": read_annotation(annotation)}
        self._spans = None if region is None else _spans(region)
        self._given, given_name = None, ""
        if given is not None:
            listed = each_source(given)
            records = read(listed, reference=self._reference)
            self._given = records.bases
            given_name = PurePath(records.source).name + (
                f" and {len(listed) - 1:,} more" if listed[1:] else ""
            )
        self.caption = Caption(str(source) if is_path(source) else "", method, window, given_name, region)
        self.bases_read = 0

    def pieces(self) -> Iterator[Track]:
        any_read = any_window = False
        for sample in each_sample(self._source, self._reference):
            try:
                tracks = self._tracks(sample)
                if self._spans is not None:
                    tracks = (track.within(self._window_spans(self._spans)) for track in tracks)
                for piece in merged(tracks, lambda track: track.starts // self.caption.window):
                    any_read, any_window = True, any_window or bool(len(piece.starts))
                    yield piece
            except EmptyError as error:
                sample.excuse(error)
        if not any_read:
            raise EmptyError(self.caption.source, "bases")
        if not any_window:
            raise _no_such_region(self.caption.region)

    def _window_spans(self, spans: dict[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
        """Widened to whole windows, since the end of a batch may have cut one."""
        window = self.caption.window
        return {name: (a - a % window, min(b + -b % window, 1 << 62)) for name, (a, b) in spans.items()}

    def _tracks(self, sample: Sample) -> Iterator[Track]:
        """One for each batch that is read. A batch waits, without its bases, until they are measured."""
        waiting: deque[tuple[Records, list[str]]] = deque()

        def read_bases() -> Iterator[Bases]:
            name, count, has_region = "", 0, self._spans is None or sample.among_several
            for batch in read_batches(
                sample.source, split_records=True, reference=self._reference, **self._reading
            ):
                name, names = name or batch.source, sample.record_names(batch)
                has_region = has_region or not (self._spans or {}).keys().isdisjoint(names)
                waiting.append((replace(batch, bases=batch.bases[:0].copy()), names))
                count, self.bases_read = count + len(batch.bases), self.bases_read + len(batch.bases)
                yield batch.bases
            if not count:
                regions = self._reading["regions"]
                raise EmptyError(name, "bases" if regions == "all" else f"{regions} bases")
            if not has_region:
                raise _no_such_region(self.caption.region)
            if not sample.among_several:
                self.caption = self.caption._replace(source=name)

        measured: list[Bits] = []
        count = 0
        for stretch in self._code_lengths(read_bases(), sample):
            measured.append(stretch)
            count += len(stretch)
            while waiting and (wanted := int(waiting[0][0].offsets[-1])) <= count:
                bits = np.concatenate(measured) if len(measured) > 1 else measured[0]
                measured, count = [bits[wanted:]], count - wanted
                yield in_windows(*waiting.popleft(), bits[:wanted], self.caption.window)

    def _code_lengths(self, pieces: Iterator[Bases], sample: Sample) -> Iterator[Bits]:
        size = blocks.block_size(self._given) if self._is_seeded else MAX_QUADRATIC_BASES
        gauge, from_rest = blocks.Gauge(sample.share, sample.rough_size), self.caption.method == "rest"
        for block, is_last in blocks.cut_into_blocks(pieces, size):
            for_each_base = gauge.take(len(block), is_last) / len(block)
            if not self._is_seeded:
                yield self._exact_code_lengths(block, is_last, for_each_base)
                continue
            if not is_last:
                _log.warning("copies are sought within each block of %s bases", f"{size:,}")
            for stretch in stretch_code_lengths(
                block, self._recipe, from_rest=from_rest, given=self._given, threads=self._threads
            ):
                self._progress(len(stretch) * for_each_base)
                yield stretch

    def _exact_code_lengths(self, bases: Bases, is_all: bool, for_each_base: float) -> Bits:
        given, settings, threads = self._given, self._settings, self._threads
        if not is_all or len(bases) + (0 if given is None else len(given)) > MAX_QUADRATIC_BASES:
            what, instead = ("the method cv", "the method rest")
            if self.caption.method != "cv":
                what, instead = "level exact", "level fast, default or best"
            raise LengthError(
                f"{what} compares every base with all others, so it takes at most {MAX_QUADRATIC_BASES:,} "
                f"bases, any given sequence included: use {instead}"
            )
        if self.caption.method == "cv":
            bits = leave_one_out_code_lengths(
                base_metric(settings),
                bases,
                settings,
                given=given,
                threads=threads,
                progress=lambda share: self._progress(share * len(bases) * for_each_base),
            )
        else:
            bits = exact_code_lengths(
                bases, self._recipe, settings, given, threads, lambda n: self._progress(n * for_each_base)
            )
        return bits.astype(np.float32)


def _spans(region: str) -> dict[str, tuple[int, int]]:
    """What the region means for each name that its record may have. It is written as for `extract`."""
    readings = readings_of(region)
    if any(each.start >= each.stop for each in readings):
        raise InputError(f"the region {region} ends before it starts")
    return {each.name: (each.start, each.stop) for each in readings}


def _no_such_region(region: str | None) -> InputError:
    return InputError(
        f"no bases lie in the region {region}; it is NAME or NAME:START-END, by a record's name"
    )
