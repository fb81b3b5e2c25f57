"""The errors that cdnazip raises on purpose. Each message is one plain line that names the cause."""

import errno
import re

# How the dynamic loader, the threading module and C++ libraries say it.
_NO_MEMORY = (
    "failed to map segment|cannot map zero-fill|annot allocate memory|can't start new thread|bad_alloc"
)


class CdnazipError(Exception):
    """Base of every error that is the input's or the request's fault rather than a bug."""


class ArchiveError(CdnazipError):
    """A .cdz or .cdm file is damaged, too new, or needs something that was not given."""


class InputError(CdnazipError, ValueError):
    """A sequence, file or option cannot be used as asked."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether too little memory is behind `error`, which may blame a library that could not be loaded."""
    while error is not None and not isinstance(error, CdnazipError):
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        if not getattr(error, "errno", None) and re.search(_NO_MEMORY, str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False


def is_expected(error: BaseException) -> bool:
    """Whether `error` deserves one line, where a bug deserves a traceback."""
    return isinstance(error, CdnazipError | OSError) or is_out_of_memory(error)
