"""Lines on standard error."""

import sys
from collections.abc import Sequence

from cdnazip.errors import is_out_of_memory


def printable(text: str) -> str:
    """`text` on one line, with terminal escapes and undecodable bytes spelled out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def say(line: str) -> None:
    sys.stderr.write(printable(line) + "\n")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def needs(references: Sequence[str]) -> str:
    """The end of a closing line."""
    names = ", ".join(name or "(unnamed)" for name in references)
    return names and f"; the archive needs the reference {names}"


def report_error(error: BaseException, subject: object = None) -> None:
    """One line that names the cause, and `subject` unless the cause names it already."""
    if is_out_of_memory(error):
        cause = "not enough memory"
    elif isinstance(error, OSError) and error.strerror:
        cause, subject = error.strerror, error.filename or subject
    else:
        cause = str(error)
    if subject is not None and not cause.startswith((f"{subject}:", f"{subject} ")):
        cause = f"{subject}: {cause}"
    say(f"cdnazip: {cause}")
