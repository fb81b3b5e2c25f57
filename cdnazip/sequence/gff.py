"""GFF3 and GTF files as groups of lines, each of which may be one CDS or transcript."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import unquote

from cdnazip.errors import InputError
from cdnazip.sequence.records import Span

_KINDS = {"cds": "CDS", "so:0000316": "CDS", "exon": "exon", "so:0000147": "exon", "stop_codon": "stop"}
_PLACEHOLDERS = ("", ".", "-", "?", "na", "n/a", "nan", "none", "null", "unknown")
_PRODUCT_KEYS = ("protein_id", "locus_tag")
_GTF_START = re.compile(r"\s*[^\s=;]+\s+[^\s=]")
_GTF_PAIR = re.compile(r'([^\s;"]+)\s+(?:"([^"]*)"|([^\s;]+))')
_PSEUDO = re.compile(r"(?!polymorphic).*pseudogen", re.IGNORECASE)  # a polymorphic one codes in some people
_LAST_PART = 1 << 30


class Line(NamedTuple):
    span: Span
    phase: int | None
    identifier: str
    product: tuple[str, ...]  # lines that differ in this are never one CDS
    part: int | None  # its place in the feature, if that is stated
    trans_spliced: bool
    pseudo: bool


class Group(NamedTuple):
    kind: Literal["CDS", "exon"]
    name: str
    lines: list[Line]  # in the file's order
    has_parent: bool
    pseudo: bool


@dataclass
class Annotation:
    source: str
    groups: dict[str, list[Group]] = field(default_factory=dict)  # by sequence
    sequences: set[str] = field(default_factory=set)  # all that are mentioned, with features or without
    circular: dict[str, bool] = field(default_factory=dict)  # where that is stated


def parse_annotation(text: Iterable[str], source: str) -> Annotation:
    annotation, in_fasta = Annotation(source), False
    families: dict[tuple[str, str, str, str], list[Line]] = defaultdict(list)  # sequence, kind, gene, parent
    pseudogenes: set[tuple[str, str]] = set()
    parents_of: dict[tuple[str, str], str] = {}
    for number, row in enumerate(text, 1):
        row = row.lstrip("\ufeff").strip()
        if row.startswith(("##FASTA", ">")):
            in_fasta = True  # features may follow, where files were joined
            continue
        if row.startswith("##sequence-region"):
            annotation.sequences.update(map(unquote, row.split()[1:2]))
        if not row or row.startswith("#") or (in_fasta and row.count("\t") < 4):
            continue
        fields = [each.strip() for each in row.split("\t", 8)]
        if len(fields) < 8:
            raise InputError(
                f"{source}: line {number} is not GFF3 or GTF, which have nine tab-separated columns"
            )
        sequence, kind, column = unquote(fields[0]), _KINDS.get(fields[2].lower()), "".join(fields[8:])
        annotation.sequences.add(sequence)
        is_gtf, attributes = _attributes(column)
        if "Is_circular" in attributes:
            annotation.circular[sequence] = attributes["Is_circular"].lower() == "true"
        if kind is None:
            if identifier := attributes.get("ID"):
                parents_of[sequence, unquote(identifier)] = unquote(attributes.get("Parent", ""))
                if _is_pseudo(fields[2], attributes):
                    pseudogenes.add((sequence, unquote(identifier)))
        elif is_gtf:
            gene = attributes.get("gene_id", "")
            line = _line(fields, attributes, f"{source}: line {number}")
            families[sequence, kind, gene, attributes.get("transcript_id", gene)].append(line)
        elif kind != "stop":  # in GFF3 a CDS includes its stop codon
            line = _line(fields, attributes, f"{source}: line {number}")
            for parent in attributes.get("Parent", "").split(","):
                families[sequence, kind, "", unquote(parent)].append(line)
    for (sequence, kind, gene, parent), lines in families.items():
        if kind == "stop":
            continue
        if kind == "CDS" and parent:
            lines = _with_stops(lines, families.get((sequence, "stop", gene, parent), []))
        pseudo = not pseudogenes.isdisjoint(
            [(sequence, parent), (sequence, parents_of.get((sequence, parent), ""))]
        )
        sets = _split(lines, kind == "CDS", bool(parent))
        for own in sets:
            name = (
                parent
                if len(sets) == 1 and parent
                else own[0].identifier or "".join(own[0].product[:1]) or parent
            )
            group = Group(
                "CDS" if kind == "CDS" else "exon", name, own, bool(parent), pseudo or own[0].pseudo
            )
            annotation.groups.setdefault(sequence, []).append(group)
    if not annotation.groups:
        raise InputError(f"{source} has no CDS or exon features")
    return annotation


def _attributes(column: str) -> tuple[bool, dict[str, str]]:
    """Whether the ninth column is GTF's, and its values, less those that only hold a place."""
    if column.startswith('"'):  # a spreadsheet has quoted it
        column = column[1:].removesuffix('"').replace('""', '"')
    if is_gtf := bool(_GTF_START.match(column)):
        pairs = [(key, quoted or bare) for key, quoted, bare in _GTF_PAIR.findall(column)]
    else:
        pairs = [pair.partition("=")[::2] for pair in column.split(";")]
    return is_gtf, {
        key.strip(): value.strip() for key, value in pairs if value.strip().lower() not in _PLACEHOLDERS
    }


def _is_pseudo(feature_type: str, attributes: dict[str, str]) -> bool:
    if attributes.get("pseudo", "false").lower() != "false" or "pseudogene" in attributes:
        return True
    keys = ("transcript_biotype", "transcript_type", "gene_biotype", "gene_type", "biotype")
    return bool(_PSEUDO.match(next((attributes[key] for key in keys if key in attributes), feature_type)))


def _line(fields: list[str], attributes: dict[str, str], where: str) -> Line:
    start, end = (int(each) if each.isdecimal() and len(each) < 18 else 0 for each in fields[3:5])
    if not 0 < start <= end or fields[6] not in ("+", "-", ".", "?") or fields[7] not in (*"012.",):
        raise InputError(f"{where} has a bad start, end, strand or phase")
    part = attributes.get("part", "").partition("/")[0]
    keys = _PRODUCT_KEYS if "Parent" in attributes else (*_PRODUCT_KEYS, "Name", "gene", "product")
    return Line(
        Span(start - 1, end, fields[6] == "-"),
        None if fields[7] == "." else int(fields[7]),
        unquote(attributes.get("ID", "")),
        tuple(attributes[key] for key in keys if key in attributes),
        int(part) if part.isdecimal() and len(part) < 10 else None,
        "trans-splicing" in attributes.get("exception", ""),
        _is_pseudo(fields[2], attributes),
    )


def _with_stops(lines: list[Line], stops: list[Line]) -> list[Line]:
    """GTF gives the stop codon lines of its own, two if an intron splits it."""
    for stop in stops:
        start, end, reverse = stop.span
        for at, line in enumerate(lines):
            if line.span.start == end if reverse else line.span.end == start:
                lines[at] = line._replace(
                    span=Span(min(start, line.span.start), max(end, line.span.end), reverse)
                )
        if not any(line.span.start <= start and end <= line.span.end for line in lines):
            part = None if lines[-1].part is None else _LAST_PART + len(lines)
            lines.append(lines[-1]._replace(span=stop.span, phase=stop.phase, part=part))
    return lines


def _split(lines: list[Line], is_cds: bool, has_parent: bool) -> list[list[Line]]:
    """By the specification, a CDS is the lines that share an ID.

    Many programs instead give each line of a transcript's one CDS its own ID, or none. Those stay together
    here, and `placing` parts them where their phases and bases show them to be several.
    """
    lines = list(dict.fromkeys(lines))
    if has_parent and not is_cds:
        return [lines]
    identifiers = [line.identifier for line in lines if line.identifier]
    by_identifier = not has_parent or len(set(identifiers)) < len(identifiers)
    by_product = len({line.product for line in lines} - {()}) > 1
    sets: dict[object, list[Line]] = defaultdict(list)
    for at, line in enumerate(lines):
        key = line.identifier if by_identifier else "", line.product if by_product else ()
        sets[key if has_parent or line.identifier else at].append(line)
    return list(sets.values())
