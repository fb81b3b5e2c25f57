"""The ways to say which sequences are in which class. Each gives a mapping of labels to sources."""

import csv
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from cdnazip.analysis.classify.classes import check_labels
from cdnazip.analysis.classify.spelling import Label, canonical, class_names
from cdnazip.analysis.inputs import Source, each_source, read
from cdnazip.analysis.samples import bare_name, folder_entries, sample_batches
from cdnazip.errors import InputError
from cdnazip.outputs import StrPath
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import Records, Text, join

_LABEL_HEADINGS = ("class", "label")
_NAME_COLUMNS = 3  # the names are in one of the first so many
_log = logging.getLogger("cdnazip")


def by_class(sources: Source, labels: Iterable[Label] | None) -> dict[Label, Source]:
    """In sorted order. A label goes with each source or else each record, or `sources` is a mapping."""
    if isinstance(sources, Mapping) != (labels is None):
        raise InputError("give sequences and their labels, or one mapping of labels to sequences")
    own_labels = [_plain(label) for label in (sources if labels is None else labels)]
    items = list(sources.values()) if labels is None else each_source(sources)
    if len(items) != len(own_labels):
        items = list(read(items))
    if len(items) != len(own_labels):
        raise InputError(f"there are {len(items):,} records but {len(own_labels):,} labels")
    names = class_names(own_labels)
    grouped: dict[Label, list[Source]] = defaultdict(list)
    check_labels(list(dict.fromkeys(names.values())))
    for item, label in zip(items, own_labels, strict=True):
        grouped[names[label]] += each_source(item) if labels is None else [item]
    return {label: grouped[label] for label in sorted(grouped)}


def _plain(label: Label) -> Label:
    return label.item() if isinstance(label, np.generic | np.ndarray) else label


def read_class(label: Label, source: Source) -> Records:
    try:
        return read(join(list(sample_batches(source))))
    except InputError as cause:
        raise InputError(f"class {label}: {cause}") from cause


def class_texts(label: Label, source: Source) -> Iterator[Text]:
    """A batch at a time, cut wherever bases were not neighbours."""
    bases, name = 0, ""
    try:
        for batch in sample_batches(source):
            bases, name = bases + len(batch.bases), name or batch.source
            yield batch.bases, batch.stretch_offsets
        if not bases:
            raise EmptyError(name, "bases")
    except InputError as cause:
        raise InputError(f"class {label}: {cause}") from cause


def from_folder(folder: StrPath) -> dict[str, list[Path]]:
    """Each file is a class of its name, and so is each folder of files."""
    classes: dict[str, list[Path]] = defaultdict(list)
    for path in folder_entries(folder):
        if not path.is_dir():
            classes[bare_name(path)].append(path)
        elif files := folder_entries(path):
            classes[path.name] += files
        else:
            _log.warning("%s holds no sequence files, and is passed over", path)
    if not classes:
        raise InputError(f"{folder} holds no sequence files")
    return dict(classes)


def from_regions(source: Source, annotation: StrPath | None = None) -> dict[str, Records]:
    """The classes "coding" and "noncoding", each with its part of every record."""
    whole = read(source, annotation=annotation)
    return {"coding": read(whole, regions="coding"), "noncoding": read(whole, regions="noncoding")}


def labels_from_headers(records: Records, pattern: str) -> list[str]:
    """What a regular expression, or its first group, finds in each header."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"the label pattern is no regular expression: {error}") from error
    labels = []
    for header in records.headers:
        found = compiled.search(header)
        if not (label := found and (found[min(compiled.groups, 1)] or "").strip()):
            raise InputError(f"{records.source}: the label pattern finds nothing in {header!r}")
        labels.append(label)
    return labels


def labels_from_table(records: Records, path: StrPath) -> list[str]:
    """Rows of a record's name or whole header, and its label. Rows that name no record are ignored."""
    wanted = {*records.names, *records.headers}
    try:
        lines = Path(path).read_text("utf-8-sig").splitlines(keepends=True)
        tables = [_rows(lines, delimiter) for delimiter in "\t,; "]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table in UTF-8 text: {error}") from error
    # The separator and the column of names are those by which most records are found.
    readings = (
        [[row[at].removeprefix(">"), *row[:at], *row[at + 1 :]] for row in rows if len(row) > at]
        for at in range(_NAME_COLUMNS)
        for rows in tables
    )
    rows = max(readings, key=lambda rows: len(wanted.intersection(row[0] for row in rows)))
    headings = ([cell.lower() for cell in row] for row in rows if row[0] not in wanted)
    column = next(
        (row.index(word, 1) for row in headings for word in _LABEL_HEADINGS if word in row[1:]), None
    )
    table: dict[str, str] = {}
    for name, *cells in (row for row in rows if row[0] in wanted):
        if column is None and len(cells) > 1:
            raise InputError(f"{path} has more than two columns for {name!r}: head the labels' with 'class'")
        label = "".join(cells if column is None else cells[column - 1 : column])
        if canonical(table.setdefault(name, label)) != canonical(label):
            raise InputError(f"{path} labels {name!r} both {table[name]!r} and {label!r}")
    labels = [table.get(h) or table.get(n, "") for n, h in zip(records.names, records.headers, strict=True)]
    if "" in labels:
        raise InputError(
            f"{path} has no label for {labels.count(''):,} of the {len(labels):,} records "
            f"of {records.source}, such as {records.names[labels.index('')]!r}: give it a row and a label"
        )
    return labels


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """Those with two cells or more."""
    rows = [
        [cell.strip() for cell in row]
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return [row for row in rows if len(row) > 1]
