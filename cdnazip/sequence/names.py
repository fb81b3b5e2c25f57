"""What a record is called: one rule for the analyses, `extract` and `info --records`.

A FASTA or FASTQ record goes by its header's first word. A GenBank or EMBL entry goes by its accession and
version, or failing those by the word after LOCUS or ID.
"""

import re

FIRST_WORDS = {"genbank": "LOCUS ", "embl": "ID   "}

_FIRST_WORD = re.compile(r"[^\S\n]*(\S*).*\n", re.ASCII)
_KEYWORD_LINE = re.compile(r"^(ACCESSION|VERSION|AC|SV) +([^\s;]+)", re.MULTILINE)
_ID_LINE = re.compile(r"ID +([^\s;]*)(?:; *SV (\d+))?")
_LOCUS_LINE = re.compile(r"LOCUS +(\S*?)( *)(\d+) +(?:bp|aa|rc)\b")
_SOURCE_LINE = re.compile(r"^ +source +1\.\.(\d+)", re.MULTILINE)
_NO_ACCESSION = (".", "unknown", "<unknown", "<unknown_id>", "xxx")  # what editors and templates write


def decode(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


def header_names(header_lines: str) -> list[str]:
    """Each line must end in a newline."""
    return _FIRST_WORD.findall(header_lines)


def entry_names(text: str) -> list[str]:
    """The name of the entry that has `text` before its letters, and then its other names."""
    first_line = text.partition("\n")[0]
    found = {key: word for key, word in reversed(_KEYWORD_LINE.findall(text)) if _is_accession(word)}
    accession, version = found.get("ACCESSION") or found.get("AC"), found.get("VERSION") or found.get("SV")
    if embl := _ID_LINE.match(first_line):
        own = embl[1]
        if embl[2] and _is_accession(own):
            version = f"{own}.{embl[2]}"
    else:
        own = _locus_name(first_line, text)
    return list(dict.fromkeys(filter(None, [version, accession, own]))) or [""]


def _is_accession(word: str) -> bool:
    return word.lower() not in _NO_ACCESSION


def _locus_name(line: str, text: str) -> str:
    """Prokka leaves no space between a long name and the length, which the source feature repeats."""
    match = _LOCUS_LINE.match(line)
    if not match:
        return header_names(line.removeprefix("LOCUS") + "\n")[0]
    source = _SOURCE_LINE.search(text)
    return match[1] if match[2] else (match[1] + match[3]).removesuffix(source[1] if source else "")
