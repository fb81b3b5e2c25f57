"""Figures, drawn through matplotlib's objects so that no window, backend or global state is involved.

check_plot_path(path, inputs=files)           # before the long work
with figure_saved(path) as figure:            # a path of None saves nothing
    axes = figure.subplots()
    axes.set_title(plain(record.name))        # users' text always goes through plain()
"""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cdnazip.errors import InputError
from cdnazip.outputs import StrPath, atomic_output, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf")
_DOTS_PER_INCH = 110
_LONGEST_LABEL = 60
_drawing = threading.RLock()  # matplotlib shares fonts and its text parser between threads


def plain(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A label that is shown as it reads: not as mathematics, and not hidden from a legend by a first "_"."""
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    text = "".join(each if each.isprintable() else "?" for each in text).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def check_plot_path(path: StrPath, *, inputs: Iterable[StrPath] = (), overwrite: bool = True) -> str:
    """The picture format that `path` asks for, if it can be written there."""
    picture_format = Path(path).suffix.lower().removeprefix(".")
    if picture_format not in _FORMATS:
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    if not Path(path).absolute().parent.is_dir():
        raise InputError(f"{path}: its folder does not exist")
    check_output(path, inputs=inputs, overwrite=overwrite)
    return picture_format


@contextlib.contextmanager
def figure_saved(
    path: StrPath | None, *, size: tuple[float, float] = (7.0, 4.0), inputs: Iterable[StrPath] = ()
) -> Iterator["Figure"]:
    """An empty figure of `size` inches, which is written to any `path` if the block ends without an error."""
    picture_format = "" if path is None else check_plot_path(path, inputs=inputs)
    with _drawing_alone():
        from matplotlib.figure import Figure

        figure = Figure(figsize=size, dpi=_DOTS_PER_INCH, layout="constrained")
        # A notebook shows a figure by itself only once pyplot has been used.
        vars(figure)["_repr_png_"] = partial(_png, figure)
        yield figure
        if path is not None:
            with atomic_output(path) as stream:
                figure.savefig(stream, format=picture_format)


@contextlib.contextmanager
def _drawing_alone() -> Iterator[None]:
    with _drawing:
        from matplotlib import rc_context

        # A user's matplotlibrc must not hand labels to TeX.
        with rc_context({"text.usetex": False, "text.parse_math": True}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            yield


def _png(figure: "Figure") -> bytes:
    picture = io.BytesIO()
    with _drawing_alone():
        figure.savefig(picture, format="png")
    return picture.getvalue()
