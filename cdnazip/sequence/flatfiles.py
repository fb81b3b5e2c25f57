"""GenBank and EMBL files, and Biopython's records, as headers, letters and features."""

import io
import logging
import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from cdnazip.errors import InputError
from cdnazip.sequence.names import FIRST_WORDS, entry_names
from cdnazip.sequence.records import Feature, Span

_STARTS = tuple(FIRST_WORDS.values())
_SEQUENCE_OUTSIDE = re.compile(r"\s*[>@]|ORIGIN|SQ   |[\s\d]*(?:[ACGTUN] ?){30}", re.IGNORECASE)
_LETTER_LINES = re.compile(r"^(?:ORIGIN|SQ   ).*\n", re.MULTILINE)
_STATED_LENGTH = re.compile(r"\s(\d+) +(?:bp|aa)\b", re.IGNORECASE)
_NOT_LETTERS = b"0123456789 \t\n/"
_KINDS: dict[str, Literal["CDS", "exon"]] = {"CDS": "CDS", "mRNA": "exon", "exon": "exon"}
_warnings_lock = threading.Lock()  # the filters of `warnings` belong to the whole process
_log = logging.getLogger("cdnazip")


class Entry(NamedTuple):
    header: str
    letters: bytes
    features: tuple[Feature, ...] = ()


def parse_flat_file(lines: Iterable[str], source: str, first_line: int = 1) -> Iterator[Entry]:
    """Biopython is given each entry without the blank lines and margins that it would stumble on."""
    entry: list[str] = []
    for number, line in enumerate(lines, first_line):
        line = line.lstrip("\ufeff").replace("\xa0", " ").rstrip()
        if entry and line.startswith("//"):
            yield _parse_entry(entry, source)
            entry, line = [], line[2:].lstrip("\ufeff")  # `cat` may have joined the next file to this line
        if line.startswith(_STARTS):
            if entry:
                break
            entry.append(line)
        elif entry:
            if line not in ("", "FT"):
                entry.append(line)
        elif _SEQUENCE_OUTSIDE.match(line):
            raise InputError(f"{source}: line {number} has sequence outside any GenBank or EMBL entry")
    if entry:
        raise InputError(f"{source}: the entry {entry[0][:40]!r} is cut short: no '//' line ends it")


def _parse_entry(lines: list[str], source: str) -> Entry:
    """Programs lay out the first line in many ways, so Biopython gets one that it is sure to understand."""
    first, body = lines[0], "\n".join([*lines[1:], "//\n"])
    annotation, *letters = _LETTER_LINES.split(body, maxsplit=1)
    length = len("".join(letters).encode().translate(None, _NOT_LETTERS))
    name = entry_names(f"{first}\n{annotation}")[0]
    stated = match[1] if (match := _STATED_LENGTH.search(first)) else str(length)
    size = length if stated.endswith(str(length)) else stated[-11:]
    topology = "circular" if re.search(r"\scircular\b", first, re.IGNORECASE) else "linear"
    if first.startswith(FIRST_WORDS["genbank"]):
        format_name, first = (
            "genbank",
            f"LOCUS       {'entry':16} {size:>11} bp    DNA     {topology:8} UNK 01-JAN-1980",
        )
    else:  # IMGT's ID line has one field fewer, and its feature table may be indented further
        format_name = "imgt" if first.count(";") == 5 else "embl"
        first = f"ID   entry; SV 1; {topology}; DNA; STD; UNC; {size} BP."
    return from_biopython(_parse_text(f"{first}\n{body}", format_name, source), source, name)


def _parse_text(text: str, format_name: str, source: str) -> Any:
    from Bio import BiopythonParserWarning, SeqIO

    with _warnings_lock, warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always", BiopythonParserWarning)
        try:
            record = SeqIO.read(io.StringIO(text), format_name)
        except (ValueError, AssertionError, IndexError) as error:
            reason = " ".join(str(error).split())[:200]
            raise InputError(f"{source}: not a valid {format_name} entry: {reason}") from error
    for complaint in complaints:
        if complaint.category is BiopythonParserWarning:
            _log.warning("%s: %s", source, " ".join(str(complaint.message).split())[:200])
    return record


def from_biopython(record: Any, source: str, name: str | None = None) -> Entry:
    if name is None:
        name = record.name if record.id in ("", None, "<unknown id>") else record.id
    if record.seq is None or not record.seq.defined:
        raise InputError(f"{source}: record {name!r} holds no sequence")
    description = record.description.removeprefix("<unknown description>")
    header = description if description.split()[:1] == [name] else f"{name} {description}"
    wanted = (each for each in record.features if each.type in _KINDS and each.location is not None)
    features = tuple(map(_feature, wanted))
    if beyond := sum(any(part.end > len(record) for part in each.parts) for each in features):
        _log.warning("%s: %d features of %s run past its end, and count only up to it", source, beyond, name)
    return Entry(header, bytes(record.seq), features)


def _feature(feature: Any) -> Feature:
    qualifiers, parts = feature.qualifiers, feature.location.parts
    name = next((qualifiers[key][0] for key in ("locus_tag", "gene", "protein_id") if key in qualifiers), "")
    local = tuple(Span(int(part.start), int(part.end), part.strand == -1) for part in parts if not part.ref)
    phase = {"1": 0, "2": 1, "3": 2}.get(str(qualifiers.get("codon_start", ["1"])[0]))
    kind = "exon" if "pseudo" in qualifiers or "pseudogene" in qualifiers else _KINDS[feature.type]
    return Feature(kind, name, local, phase if len(local) == len(parts) else None)
