"""Where an analysis command's results go: standard output or `-o`, and a plot or a tree."""

import contextlib
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from cdnazip.errors import InputError
from cdnazip.outputs import atomic_output, check_output, is_stream


@contextlib.contextmanager
def results_to(
    output: Path | None,
    *,
    inputs: Iterable[Path | Sequence[Path] | None],
    force: bool,
    plot: Path | None = None,
    tree: Path | None = None,
) -> Iterator[TextIO]:
    """Refuses a missing input and an unfit output before the long work. `output` appears if that succeeds."""
    from cdnazip.analysis.files import paths_in
    from cdnazip.analysis.plotting import check_plot_path

    given = [path for each in inputs for path in ([each] if isinstance(each, Path) else each or ())]
    for path in given:
        if str(path) != "-":
            path.stat()
    output = None if str(output) == "-" else output
    written = [path for path in (output, plot, tree) if path]
    # An earlier result in a folder is no input, though it may be named like one.
    files = given + [path for each in given if written for path in paths_in(each) if _is_read(path, written)]
    if len({path.resolve() for path in written if not is_stream(path)}) < sum(
        not is_stream(p) for p in written
    ):
        raise InputError("each output needs a different file")
    if plot:
        check_plot_path(plot, inputs=files, overwrite=force)
    if tree:  # `--tree *.fa` takes the first sequence file for the output
        check_output(tree, inputs=files, overwrite=force)
        if not tree.absolute().parent.is_dir():
            raise InputError(f"{tree}: its folder does not exist")
    if output is None:
        yield sys.stdout
        return
    with atomic_output(output, inputs=files, overwrite=force) as binary:
        stream = io.TextIOWrapper(binary, "utf-8", "surrogateescape")
        try:
            yield stream
        finally:
            stream.detach()


def _is_read(path: Path, written: list[Path]) -> bool:
    from cdnazip.analysis.files import File, holds_sequence

    return (
        path.exists()
        and any(each.exists() and each.samefile(path) for each in written)
        and holds_sequence(File(str(path), path))
    )
