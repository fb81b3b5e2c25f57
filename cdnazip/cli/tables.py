"""The `--format` option, and results written as rows.

    def command(..., format: Format = "table") -> None:
        columns = [Column("name"), Column("bases", ","), Column("bits_per_base", ".4f")]
        write_rows(columns, ((each.name, each.bases, each.bits) for each in results), format)

Rows are tuples in the order of the columns, and are written as they come. A value is a str, a number, a
bool or None; numpy's scalars will do, but `tolist()` is quicker. Text is escaped for its format.
"""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Annotated, Any, Literal, NamedTuple, TextIO, get_args

import typer

from cdnazip.cli.messages import printable

FormatName = Literal["table", "tsv", "json"]
Format = Annotated[
    FormatName, typer.Option("--format", help="table is for reading; tsv and json are for programs.")
]
Row = Sequence[Any]
Block = Sequence[Sequence[Any]]  # some rows, as a sequence of values for each column

_BLOCK_ROWS = 2000  # rows formatted together; the first block sets a table's widths
_WIDEST_PADDING = 60  # one long name must not pad every other row
_FORMULA_STARTS = "=+-@\"'"
_NEEDS_QUOTE = re.compile(f"\t *[{re.escape(_FORMULA_STARTS)}][^\t]")


class Column(NamedTuple):
    name: str
    spec: str = ""  # how `format` shows its numbers. TSV drops the commas, and JSON keeps every digit.


def write_rows(
    columns: Sequence[Column], rows: Iterable[Row], format: FormatName, stream: TextIO | None = None
) -> None:
    """Write to `stream`, by default standard output. Nothing is written until the first rows exist."""
    write_blocks(columns, in_blocks(rows), format, stream)


def in_blocks(rows: Iterable[Row]) -> Iterator[Block]:
    remaining = iter(rows)
    return iter(lambda: list(zip(*islice(remaining, _BLOCK_ROWS), strict=True)), [])


def write_blocks(
    columns: Sequence[Column], blocks: Iterable[Block], format: FormatName, stream: TextIO | None = None
) -> None:
    """As `write_rows`, for results that are columns already."""
    remaining = (block for block in blocks if len(block[0]))
    first = next(remaining, [()] * len(columns))
    for text in _WRITERS[format](columns, chain([first], remaining)):
        (stream or sys.stdout).write(text)


def columns_of(row_type: Any, default: str = ".4f", **specs: str) -> list[Column]:
    """A column for each field of a NamedTuple. Floats take `default` and integers commas, unless named."""
    kinds = {name: {kind, *get_args(kind)} for name, kind in row_type.__annotations__.items()}
    return [
        Column(name, specs.get(name, default if float in kind else "," if int in kind else ""))
        for name, kind in kinds.items()
    ]


def tsv_text(text: str) -> str:
    """`text` as one cell, which a spreadsheet will not run as a formula nor a parser take for a quotation."""
    text = text if text.isprintable() else printable(text)
    return "'" + text if _NEEDS_QUOTE.match("\t" + text) or text == '"' else text


def _cell(value: Any, spec: str, missing: str, escape: Callable[[str], str]) -> str:
    if isinstance(value, str):
        return escape(value)
    if value is None or value != value:
        return missing
    return format(value, "" if isinstance(value, bool) else spec)


def _cells(values: Row, spec: str, missing: str, escape: Callable[[str], str]) -> Sequence[str]:
    """One column of a block. Checking it as a whole is several times quicker than cell by cell."""
    kinds = set(map(type, values))
    if kinds == {str}:
        joined = "\t" + "\t".join(values)
        if "".join(values).isprintable() and not _NEEDS_QUOTE.search(joined) and '"' not in joined:
            return values
    elif kinds <= {int, str, type(None)}:  # counts and labels recur
        spelled = {value: _cell(value, spec, missing, escape) for value in set(values)}
        return list(map(spelled.__getitem__, values))
    elif kinds <= {int, float}:
        cells = list(map(format, values, repeat(spec)))
        return [missing if cell == "nan" else cell for cell in cells] if math.isnan(sum(values)) else cells
    return [_cell(value, spec, missing, escape) for value in values]


def _table(columns: Sequence[Column], blocks: Iterator[Block]) -> Iterator[str]:
    template = ""
    for block in blocks:
        cells = [_cells(values, c.spec, "-", printable) for c, values in zip(columns, block, strict=True)]
        if not template:
            names = [printable(column.name) for column in columns]
            template = "  ".join(map(_field, names, block, cells))
            yield (template % tuple(names)).rstrip() + "\n"
        yield "\n".join([*map(str.rstrip, map(template.__mod__, zip(*cells, strict=True))), ""])


def _field(name: str, values: Row, cells: Sequence[str]) -> str:
    width = max(len(name), min(max(map(len, cells), default=0), _WIDEST_PADDING), 1)
    return f"%{'-' if any(isinstance(value, str) for value in values) else ''}{width}s"


def _tsv(columns: Sequence[Column], blocks: Iterator[Block]) -> Iterator[str]:
    yield "\t".join(tsv_text(column.name) for column in columns) + "\n"
    specs = [column.spec.replace(",", "") for column in columns]
    for block in blocks:
        cells = [_cells(values, spec, "", tsv_text) for spec, values in zip(specs, block, strict=True)]
        yield "\n".join([*map("\t".join, zip(*cells, strict=True)), ""])


def _json_cells(values: Row) -> Iterable[str]:
    kinds = set(map(type, values))
    if kinds == {str}:
        return map(json.encoder.encode_basestring_ascii, values)
    if kinds <= {int, str, type(None)}:
        return map({value: json.dumps(value) for value in set(values)}.__getitem__, values)
    if kinds <= {int, float}:
        cells = map(repr, values)
        return (
            cells
            if math.isfinite(sum(values))
            else (cell if cell[-1].isdigit() else "null" for cell in cells)
        )
    plain = (value.tolist() if hasattr(value, "tolist") else value for value in values)
    return ("null" if isinstance(v, float) and not math.isfinite(v) else json.dumps(v) for v in plain)


def _json(columns: Sequence[Column], blocks: Iterator[Block]) -> Iterator[str]:
    members = (json.dumps(column.name).replace("%", "%%") + ": %s" for column in columns)
    template, opening = "\n  {" + ", ".join(members) + "}", "["
    for block in blocks:
        yield opening + ",".join([template % row for row in zip(*map(_json_cells, block), strict=True)])
        opening = ","
    yield "\n]\n"


_WRITERS = {"table": _table, "tsv": _tsv, "json": _json}
