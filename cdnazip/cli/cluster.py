"""The `--scheduler` option. A command hands its value to `cdnazip.executors.open_executor`."""

import logging
from typing import Annotated

import typer


def _silence_dask(address: str | None) -> str | None:
    """Dask logs a traceback for a lost connection, which the executor reports in one line."""
    for name in ("client", "batched", "core", "utils"):
        logging.getLogger(f"distributed.{name}").disabled = True  # its import would reset a level
    return address


Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="ADDRESS",
        callback=_silence_dask,
        help="Run on the Dask cluster with this scheduler, such as tcp://head:8786. "
        "It and its workers need cdnazip, and the workers the same paths.",
    ),
]
