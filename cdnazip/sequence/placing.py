"""An annotation's lines as the features of records: which record, in what order, and how many genes."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cdnazip.errors import InputError
from cdnazip.sequence.annotations import read_span
from cdnazip.sequence.gff import Annotation, Group, Line
from cdnazip.sequence.records import Feature, Record, Records, Span

_STOPS = ("TAA", "TAG", "TGA")
_STARTS = ("ATG", "GTG", "TTG")
_LONGEST_SLIP = 10  # bases that a slipping ribosome may read twice
_CIRCULAR_HEADER = re.compile(r"circular=(true|y)|topology=circular", re.IGNORECASE)
_MITOCHONDRION = re.compile(r"m|mt|mito.*|mtdna|nc_012920")
_log = logging.getLogger("cdnazip")


class Placer:
    """Gives batches their features. `finish` then checks that the names were matched beyond doubt."""

    def __init__(self, annotation: Annotation) -> None:
        self._annotation, self._source = annotation, ""
        self._matched: set[tuple[str, str]] = set()  # source and name
        self._unmentioned: dict[str, int] = {}  # name -> length

    def place(self, records: Records) -> Records:
        """`records` with the annotation's features in place of their own."""
        annotation, self._source = self._annotation, records.source
        features: list[tuple[Feature, ...]] = [()] * len(records)
        for index, name in enumerate(records.names):
            if name in annotation.groups:
                if (records.source, name) in self._matched:
                    raise InputError(
                        f"{records.source} has several records named {name!r}, "
                        f"and {annotation.source} could mean any of them"
                    )
                self._matched.add((records.source, name))
                features[index] = tuple(_features(records[index], annotation, records.source))
            elif name not in annotation.sequences:
                self._unmentioned[name] = int(records.lengths[index])
        return replace(records, features=features)

    def finish(self) -> None:
        annotation, matched = self._annotation, {name for _, name in self._matched}
        missing = [name for name in annotation.groups if name not in matched]
        if not matched:
            example = "".join(f", and a record is {name!r}" for name in list(self._unmentioned)[:1])
            raise InputError(
                f"{annotation.source} has no CDS or exon on any record of {self._source}: "
                f"it names {missing[0]!r}{example}"
            )
        if not missing:
            return
        if self._unmentioned and (doubt := self._same_sequence(missing, matched)):
            raise InputError(
                f"{annotation.source} has features on {doubt[0]!r}, which {self._source} lacks, and does not "
                f"mention its record {doubt[1]!r}. If they are one sequence, rename either; if not, add the "
                f"line '##sequence-region {doubt[1]} 1 {self._unmentioned[doubt[1]]}'"
            )
        _log.warning(
            "%s: %s of its sequences, such as %r, are not in %s",
            *(annotation.source, f"{len(missing):,}", missing[0], self._source),
        )

    def _same_sequence(self, missing: list[str], matched: set[str]) -> tuple[str, str] | None:
        """An annotated name and a record's that are alike, or that follow different schemes and could fit."""
        stems = {_stem(name): name for name in self._unmentioned}
        for name in missing:
            if _stem(name) in stems:
                return name, stems[_stem(name)]
        schemes = set(map(_scheme, [*matched, *self._unmentioned]))
        longest = max(self._unmentioned, key=self._unmentioned.__getitem__)
        for name in missing:
            reach = max(line.span.start for group in self._annotation.groups[name] for line in group.lines)
            if _scheme(name) not in schemes and reach < self._unmentioned[longest]:
                return name, longest
        return None


def _stem(name: str) -> str:
    """A name without the prefix, version and case in which databases differ."""
    stem = re.sub(r"^(chromosome|chr)_?0*|\.\d{1,2}$", "", name.lower().rstrip("|").rpartition("|")[2])
    return "m" if _MITOCHONDRION.fullmatch(stem) else stem


def _scheme(name: str) -> str:
    return re.sub(r"\d+|(?<=chr)[A-Z]+$|^[XYZW]$", "#", name)


def _features(record: Record, annotation: Annotation, source: str) -> Iterator[Feature]:
    groups, circular = annotation.groups[record.name], annotation.circular.get(record.name)
    if circular is None and _CIRCULAR_HEADER.search(record.header):
        circular = True
    _check_ends(record, groups, circular, source)
    for group in groups:
        lines, is_given = _in_order(group, record.length, circular)
        is_coding = group.kind == "CDS" and not group.pseudo
        chains = _genes(record, group, lines, is_given) if is_coding else [lines]
        for number, chain in enumerate(chains, 1):
            name = group.name
            if len(chains) > 1:
                name = chain[0].identifier if _has_own_identifiers(lines) else f"{name}.{number}"
            parts = tuple(part for line in chain for part in _wrapped(line.span, record.length))
            yield Feature("CDS" if is_coding else "exon", name, parts, chain[0].phase or 0)


def _check_ends(record: Record, groups: list[Group], circular: bool | None, source: str) -> None:
    """A feature across a circle's origin ends beyond the length.

    GTF cannot call a sequence circular, so an open reading frame across the origin is taken as proof too.
    """
    beyond = [(group, line.span) for group in groups for line in group.lines if line.span.end > record.length]
    too_far = [
        (group, span) for group, span in beyond if span.end > min(span.start, record.length) + record.length
    ]
    if circular is None and not too_far:
        genes = [group for group, span in beyond if group.kind == "CDS" and span.start < record.length]
        circular = bool(genes) and all(_is_open(record, group) for group in genes)
    for group, span in (too_far if circular else beyond)[:1]:
        advice = "" if too_far else "; only a sequence marked Is_circular=true has features past its end"
        raise InputError(
            f"{source}: {record.name} has {record.length:,} letters, but the annotation has a {group.kind} "
            f"at {span.start + 1:,}-{span.end:,}{advice}"
        )


def _is_open(record: Record, group: Group) -> bool:
    lines, _ = _in_order(group, record.length, circular=True)
    codons = re.findall("...", "".join(_spell(record, line.span) for line in lines)[lines[0].phase or 0 :])
    # TGA is tryptophan in mitochondria and mycoplasmas.
    return bool(codons) and codons[-1] in _STOPS and {"TAA", "TAG"}.isdisjoint(codons[:-1])


def _wrapped(span: Span, length: int) -> list[Span]:
    start, end, reverse = span
    if start >= length:
        return [Span(start - length, end - length, reverse)]
    pieces = [Span(start, min(end, length), reverse)] + [Span(0, end - length, reverse)] * (end > length)
    return pieces[::-1] if reverse else pieces


def _spell(record: Record, span: Span) -> str:
    codes = np.concatenate([read_span(record, part) for part in _wrapped(span, record.length)])
    return np.frombuffer(b"ACGTNNNN", np.uint8)[codes].tobytes().decode()


def _in_order(group: Group, length: int, circular: bool | None) -> tuple[list[Line], bool]:
    """The lines as they are read, and whether the file says so rather than their positions."""
    lines, reverse = group.lines, group.lines[0].span.reverse
    if len(lines) == 1:
        return lines, True
    if len({line.part for line in lines} - {None}) == len(lines):
        return sorted(lines, key=lambda line: line.part or 0), True
    if any(line.trans_spliced for line in lines):
        return lines, True
    if any(line.span.reverse != reverse for line in lines):
        return lines, False
    placed = sorted(lines, key=lambda line: line.span, reverse=reverse)
    meets_origin = (
        min(line.span.start for line in lines) == 0 and max(line.span.end for line in lines) == length
    )
    if meets_origin and circular is not False:
        cut = 1 + int(
            np.argmax(
                [abs(a.span.start - b.span.start) - _size(b if reverse else a) for a, b in pairwise(placed)]
            )
        )
        turned = placed[cut:] + placed[:cut]
        is_stated = circular or (turned == lines and not reverse)
        if _phases_agree(turned) and (is_stated or not _phases_agree(placed)):
            return turned, False
    # A file sorted by position lists a reverse gene backwards, which says nothing.
    is_sorted = reverse and lines == placed[::-1] and not circular
    if not is_sorted and _phases_agree(lines) and not _phases_agree(placed):
        return lines, True
    return placed, False


def _size(line: Line) -> int:
    return line.span.end - line.span.start


def _phase_after(line: Line) -> int:
    return ((line.phase or 0) - _size(line)) % 3


def _phases_agree(lines: list[Line]) -> bool:
    return all(None in (a.phase, b.phase) or _phase_after(a) == b.phase for a, b in pairwise(lines))


def _has_own_identifiers(lines: list[Line]) -> bool:
    return len({line.identifier for line in lines} - {""}) == len(lines)


def _is_between_genes(record: Record, before: Span, after: Span, distinct: bool) -> bool:
    """For two lines that meet between codons. Inside a gene, TGA may be selenocysteine or tryptophan."""
    last, first = _spell(record, before)[-3:], _spell(record, after)[:3]
    if last in _STOPS:
        return distinct or last != "TGA" or first in _STARTS
    if not distinct or first != "ATG":
        return False
    start, end = sorted([min(before.end, after.end), max(before.start, after.start)])
    gap = _spell(record, Span(start, end, after.reverse))
    return not (gap.startswith(("GT", "GC")) and gap.endswith("AG"))


def _genes(record: Record, group: Group, lines: list[Line], is_given: bool) -> list[list[Line]]:
    """Parts the lines wherever the second of two cannot continue the first."""
    if is_given:
        return [lines]
    distinct = _has_own_identifiers(lines)
    whole_codons = (sum(map(_size, lines)) - (lines[0].phase or 0)) % 3 == 0
    chains, owed = [lines[:1]], _phase_after(lines[0])
    for before, line in pairwise(lines):
        overlap = min(before.span.end, line.span.end) - max(before.span.start, line.span.start)
        if before.span.reverse != line.span.reverse:
            is_new = not owed and not line.phase and (distinct or not group.has_parent)
        else:
            is_new = overlap > _LONGEST_SLIP
        if line.phase not in (None, owed):  # some programs write 0 for every phase
            is_new |= not whole_codons and (distinct or not group.has_parent)
        elif not owed and not is_new:
            is_new = _is_between_genes(record, before.span, line.span, distinct)
        if is_new:
            chains.append([])
        chains[-1].append(line)
        owed = _phase_after(line) if is_new else (owed - _size(line)) % 3
    return chains
