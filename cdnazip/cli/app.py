"""The `cdnazip` program: finds the commands, and turns errors and signals into exit statuses."""

import gc
import io
import logging
import os
import re
import signal
import sys
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cdnazip import __version__
from cdnazip.cli import filtering
from cdnazip.cli.messages import report_error, say
from cdnazip.cli.progress import restore_terminal
from cdnazip.cli.repeats import StrictCommand
from cdnazip.errors import is_expected
from cdnazip.outputs import unfinished_outputs_removed
from cdnazip.transfer import WholeFile

# Plain help, because importing rich takes longer than compressing a gene.
_SETTINGS: dict[str, Any] = {
    "add_completion": False,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
_LISTED_FIRST = ("compress", "decompress", "pack", "unpack", "cat", "test", "info", "extract")
# Those that end a process, and that terminals, timers and cluster schedulers send.
_ENDING_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGUSR1", "SIGUSR2", "SIGALRM"
_FILE_NAMED_DASH = re.compile(r"(--[\w-]+=|-[a-zA-Z]+|)(?:\./+)+-")


class _Commands(TyperGroup):
    """Each module in `commands/` is a command, and is imported only when it is needed."""

    def list_commands(self, ctx: Any) -> list[str]:
        names = {path.stem for path in Path(__file__).with_name("commands").glob("[a-z]*.py")}
        return [name for name in _LISTED_FIRST if name in names] + sorted(names.difference(_LISTED_FIRST))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.list_commands(ctx):
            self.commands = dict.fromkeys(self.list_commands(ctx), self)  # typer suggests from the keys
            return None
        command = import_module(f"cdnazip.cli.commands.{cmd_name}").command
        if not isinstance(command, typer.Typer):
            return _single(command, cmd_name)
        holder = typer.Typer(**_SETTINGS)
        holder.add_typer(command, name=cmd_name)
        return typer.main.get_group(holder).commands[cmd_name]


def _single(function: Any, name: str | None = None) -> Any:
    holder = typer.Typer(**_SETTINGS)
    holder.command(name, cls=StrictCommand)(function)
    return typer.main.get_command(holder)


class _Notices(logging.Handler):
    """Shows each of the library's messages once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            say(f"cdnazip: {message}")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"cdnazip {__version__}")
        raise typer.Exit


app = typer.Typer(cls=_Commands, no_args_is_help=True, **_SETTINGS)


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", "-V", help="Show the version.", is_eager=True, callback=_show_version)
    ] = False,
) -> None:
    """Compress DNA without loss, measure its entropy, and classify it.

    With no command it is a filter, as gzip is, and -d decompresses.

    \b
    Examples:
      cdnazip compress genome.fa
      cdnazip decompress genome.fa.cdz -o copy.fa
      cdnazip pack strains/ -o strains.cdz
      cdnazip unpack strains.cdz strains/k12.fa
      tar -I cdnazip -cf run.tar.cdz run/
    """


def _end_by_signal(number: int, _frame: FrameType | None) -> None:
    """End at once, rather than wait for threads, and by the signal itself, so that a shell's loop stops."""
    with unfinished_outputs_removed():
        restore_terminal()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # a container's first process ignores the signal


def _replace_standard_streams() -> None:
    """With ones that move all the bytes or fail, even if they are non-blocking or unbuffered."""
    for name, flags in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        mode = "r" if name == "stdin" else "w"
        # If the caller closed one, using the first two must fail plainly.
        old: Any = getattr(sys, name) or os.fdopen(os.open(os.devnull, flags), mode, closefd=False)
        binary: Any = WholeFile(io.FileIO(old.fileno(), mode, closefd=False))
        binary.name = name
        if name == "stdin":
            binary = io.BufferedReader(binary)
        elif name == "stdout" and not old.write_through:
            binary = io.BufferedWriter(binary)
        # A header may have letters that the locale lacks.
        errors = old.errors if old.encoding == "utf-8" and name != "stderr" else "backslashreplace"
        at_once = old.write_through or name == "stderr"
        setattr(sys, name, io.TextIOWrapper(binary, old.encoding, errors, "\n", old.line_buffering, at_once))


def _spelled_out(argument: str) -> str:
    """A `Path` would shorten ./- to -, which means standard input or output."""
    match = _FILE_NAMED_DASH.fullmatch(argument)
    return f"{match[1]}{Path('-').absolute()}" if match else argument


def _prepare_process() -> None:
    _replace_standard_streams()
    # Nothing here gains from BLAS threads, and starting them slows the import of numpy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    for number in (signal.Signals[name] for name in _ENDING_SIGNALS):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _end_by_signal)
    log = logging.getLogger("cdnazip")
    log.addHandler(_Notices())
    log.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)


def main() -> None:
    _prepare_process()
    try:
        try:
            arguments = list(map(_spelled_out, sys.argv[1:]))
            program = (
                _single(filtering.command) if filtering.is_wanted(arguments) else typer.main.get_command(app)
            )
            program.main(arguments, prog_name="cdnazip")
        finally:
            sys.stdout.flush()
    except Exception as error:
        if not is_expected(error):
            raise
        if not isinstance(error, BrokenPipeError):
            report_error(error)
        # What could not be written would fail again, with a traceback, as the interpreter exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        gc.freeze()  # spares the exit a last collection
