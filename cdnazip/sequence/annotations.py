"""The parts of a record that its features pick out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from cdnazip.sequence.alphabet import Bases, reverse_complement
from cdnazip.sequence.records import Feature, Record, Records, Span, offsets_of

Regions = Literal["all", "coding", "noncoding"]

_NO_BASE = 4


def select(records: Records, regions: Regions) -> Records:
    """Only the bases inside, or outside, every CDS. They keep their strand, order and coordinates.

    `lengths` stay, so `skipped` then counts the bases that were left out too.
    """
    if regions == "all":
        return records
    pieces, positions, sizes = [], [], []
    for record in records:
        edges = _region_edges(record, regions == "coding")
        cuts = np.union1d(edges, record.stretch_offsets)
        inside = np.searchsorted(edges, cuts[:-1], "right") % 2 == 1
        starts, ends = cuts[:-1][inside], cuts[1:][inside]
        pieces += [record.bases[start:end] for start, end in zip(starts, ends, strict=True)]
        positions.append(record.positions(starts))
        sizes.append(int(np.sum(ends - starts)))
    return replace(
        records,
        bases=np.concatenate([records.bases[:0], *pieces]),
        offsets=offsets_of(sizes),
        stretch_offsets=offsets_of([len(piece) for piece in pieces]),
        stretch_positions=np.concatenate(positions),
    )


def _region_edges(record: Record, coding: bool) -> np.ndarray:
    """Indices into the record's bases at which the regions alternately start and end."""
    edges: list[int] = []
    for start, end, _ in sorted(p for each in record.features if each.kind == "CDS" for p in each.parts):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += start, end
    return record.bases_before(edges if coding else [0, *edges, record.length])


def read_span(record: Record, span: Span) -> Bases:
    """One value for each original coordinate, on the span's strand, with _NO_BASE where there is none."""
    first, last = record.bases_before([span.start, span.end])
    bases = record.bases[first:last]
    if len(bases) < span.end - span.start:
        bases = np.full(span.end - span.start, _NO_BASE, np.uint8)
        bases[record.positions(np.arange(first, last)) - span.start] = record.bases[first:last]
    return reverse_complement(bases) if span.reverse else bases


def spliced_cds(record: Record) -> Iterator[tuple[Feature, Bases]]:
    """Each CDS on its own strand, as whole codons. A codon with an unknown letter is left out."""
    for feature in record.features:
        if feature.kind == "CDS" and feature.phase is not None:
            spliced = np.concatenate([read_span(record, part) for part in feature.parts])[feature.phase :]
            codons = spliced[: len(spliced) // 3 * 3].reshape(-1, 3)
            yield feature, codons[(codons < _NO_BASE).all(axis=1)].ravel()


def internal_exons(record: Record, flank: int = 0) -> Iterator[tuple[Span, Bases]]:
    """Each exon with an intron on both sides, once, on its own strand and with `flank` bases each side.

    One whose flanks leave the record, or that has an unknown letter, is left out.
    """
    for exon in sorted({part for feature in record.features for part in feature.parts[1:-1]}):
        bases = read_span(record, Span(exon.start - flank, exon.end + flank, exon.reverse))
        if (bases < _NO_BASE).all():
            yield exon, bases
