from cdnazip.cli.commands import decompress
from cdnazip.cli.options import Files, MaxSize, References, Threads


def command(
    files: Files = None, references: References = None, max_size: MaxSize = None, threads: Threads = None
) -> None:
    """Print what archives hold, as zcat does.

    For the members of a collection, use `unpack -c`.

    \b
    Example:
      cdnazip cat genome.fa.cdz | grep '>'
    """
    decompress.command(
        files, to_stdout=True, references=references, max_size=max_size, threads=threads, quiet=True
    )
