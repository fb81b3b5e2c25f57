"""The ways to say which sequences are in which class. Each gives a mapping of labels to sources."""

import csv
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath

import numpy as np

from cdnazip.analysis.classify.classes import check_labels
from cdnazip.analysis.classify.matching.index import MOST_BASES
from cdnazip.analysis.classify.spelling import Label, canonical, class_names
from cdnazip.analysis.classify.stored import too_many_bases
from cdnazip.analysis.files import File, files_in
from cdnazip.analysis.inputs import Source, each_source, is_path, read, rows_of
from cdnazip.analysis.samples import bare_name, folder_entries, sample_batches
from cdnazip.archive.decoding import is_collection
from cdnazip.archive.reference import Reference
from cdnazip.errors import InputError
from cdnazip.outputs import StrPath
from cdnazip.sequence.reader import EmptyError
from cdnazip.sequence.records import Records, Text, join

_LABEL_HEADINGS = ("class", "label")
_NAME_COLUMNS = 3  # the names are in one of the first so many
_FASTA_ENDING = re.compile(r"\.(fa|fas|fasta|fna)(?P<more>\.\w+)?$", re.IGNORECASE)
_LEAST_OF_PLAIN, _LEAST_OF_COMPRESSED = 0.95, 0.75  # letters for each of a `File.size`
_log = logging.getLogger("cdnazip")


def by_class(
    sources: Source, labels: Iterable[Label] | None, reference: Reference | None = None
) -> dict[Label, Source]:
    """In the order given. A label goes with each source or else each record. Without labels, `sources`
    is a mapping, a folder or a collection."""
    if labels is None and is_path(sources) and holds_files(sources):
        sources = from_files(sources, reference=reference)
    if isinstance(sources, Mapping) != (labels is None):
        raise InputError(
            "give sequences and their labels, a mapping of labels to sequences, a folder or a collection"
        )
    own_labels = [_plain(label) for label in (sources if labels is None else rows_of(labels))]
    items = list(sources.values()) if labels is None else each_source(sources)
    if len(items) != len(own_labels):
        items = list(read(items, reference=reference))
    if len(items) != len(own_labels):
        raise InputError(f"there are {len(items):,} records but {len(own_labels):,} labels")
    names = class_names(own_labels)
    grouped: dict[Label, list[Source]] = defaultdict(list)
    check_labels(list(dict.fromkeys(names.values())))
    for item, label in zip(items, own_labels, strict=True):
        grouped[names[label]] += each_source(item) if labels is None else [item]
    return dict(grouped)


def _plain(label: Label) -> Label:
    return label.item() if isinstance(label, np.generic | np.ndarray) else label


def read_class(label: Label, source: Source, reference: Reference | None) -> Records:
    try:
        return read(join(list(sample_batches(source, reference=reference))))
    except InputError as cause:
        raise InputError(f"class {label}: {cause}") from cause


def class_texts(label: Label, source: Source, reference: Reference | None) -> Iterator[Text]:
    """A batch at a time, cut wherever bases were not neighbours."""
    bases, name = 0, ""
    try:
        for batch in sample_batches(source, reference=reference):
            bases, name = bases + len(batch.bases), name or batch.source
            yield batch.bases, batch.stretch_offsets
        if not bases:
            raise EmptyError(name, "bases")
    except InputError as cause:
        raise InputError(f"class {label}: {cause}") from cause


def refuse_too_much(classes: Mapping[Label, Source], reference: Reference | None) -> None:
    """By the sizes of FASTA files alone, so that it need not wait for them to be read."""
    letters = 0.0
    for source in (each for own in classes.values() for each in own):
        for file in files_in(source, reference) if is_path(source) else [source]:
            if isinstance(file, File) and (ending := _FASTA_ENDING.search(file.name)):
                letters += file.size * (_LEAST_OF_COMPRESSED if ending["more"] else _LEAST_OF_PLAIN)
    if letters > MOST_BASES:
        raise too_many_bases()


def holds_files(path: StrPath) -> bool:
    return Path(path).is_dir() or is_collection(Path(path))


def from_files(
    path: StrPath, table: StrPath | None = None, reference: Reference | None = None
) -> dict[str, list[Source]]:
    """Each file of a folder or a collection is a class of its name, and so is each folder in it.
    A `table` labels those names instead. The result is empty if it has none of them."""
    classes: dict[str, list[Source]] = (
        _from_folder(path) if Path(path).is_dir() else _from_collection(path, reference)
    )
    if table is None:
        return classes
    files = [PurePath(own[0].name).name for own in classes.values()]
    # Only one column is searched: the labels of records may well be the names of their files.
    labels = _labels_in(table, list(classes), files, 1)
    grouped: dict[str, list[Source]] = defaultdict(list)
    if any(labels):
        _refuse_unlabelled(table, list(classes), labels, f"files of {path}")
        for label, own in zip(labels, classes.values(), strict=True):
            grouped[label] += own
    return dict(grouped)


def _from_collection(path: StrPath, reference: Reference | None) -> dict[str, list[Source]]:
    """As the folder that was packed."""
    files, classes = list(files_in(path, reference)), defaultdict(list)
    names = [PurePath(file.found_as).parts for file in files]
    depth = len(PurePath(os.path.commonpath([PurePath(*parts[:-1]) for parts in names])).parts)
    for file, parts in zip(files, names, strict=True):
        classes[parts[depth] if len(parts) > depth + 1 else bare_name(parts[depth])].append(file)
    return dict(classes)


def _from_folder(folder: StrPath) -> dict[str, list[Source]]:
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


def from_regions(
    source: Source, annotation: StrPath | None = None, reference: Reference | None = None
) -> dict[str, Records]:
    """The classes "coding" and "noncoding", each with its part of every record."""
    whole = read(source, annotation=annotation, reference=reference)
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
    labels = _labels_in(path, records.names, records.headers, _NAME_COLUMNS)
    _refuse_unlabelled(path, records.names, labels, f"records of {records.source}")
    return labels


def _refuse_unlabelled(path: StrPath, names: list[str], labels: list[str], what: str) -> None:
    if "" in labels:
        raise InputError(
            f"{path} has no label for {labels.count(''):,} of the {len(labels):,} {what}, "
            f"such as {names[labels.index('')]!r}: give it a row and a label"
        )


def _labels_in(path: StrPath, names: list[str], long_names: list[str], name_columns: int) -> list[str]:
    """Empty for a name without a row."""
    wanted = {*names, *long_names}
    try:
        lines = Path(path).read_text("utf-8-sig").splitlines(keepends=True)
        tables = [_rows(lines, delimiter) for delimiter in "\t,; "]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table in UTF-8 text: {error}") from error
    first = int(any(row[0].lower() in _LABEL_HEADINGS for rows in tables for row in rows[:1]))
    # The separator and the column of names are those by which most records are found.
    readings = (
        [[row[at].removeprefix(">"), *row[:at], *row[at + 1 :]] for row in rows if len(row) > at]
        for at in range(first, first + name_columns)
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
    return [table.get(long) or table.get(name, "") for name, long in zip(names, long_names, strict=True)]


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
