from pathlib import Path
from typing import Annotated, Literal

import typer

from cdnazip.cli.analysis_options import Plot, References, Seed, Sequences
from cdnazip.cli.options import Force, Output, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.results import results_to
from cdnazip.cli.tables import Format, columns_of, write_rows


def command(
    files: Sequences,
    length: Annotated[
        int | None,
        typer.Option(
            "--length",
            "-n",
            metavar="N",
            help="Letters in an n-gram.  [default: 1 to 6 for protein and 1 to 12 for DNA; "
            "1 for perplexity; 4 and 8 for phrases]",
        ),
    ] = None,
    perplexity: Annotated[
        bool,
        typer.Option("--perplexity", help="Report instead every file's perplexity under each one's model."),
    ] = False,
    train: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Report perplexity under this file's model alone.")
    ] = None,
    hold_out: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of its file that a model does not learn.")
    ] = 0.1,
    phrases: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="List instead the N n-grams most particular to each file."),
    ] = None,
    alphabet: Annotated[
        Literal["auto", "dna", "protein"], typer.Option(help="auto tells them apart by their letters.")
    ] = "auto",
    plot: Plot = None,
    seed: Seed = 0,
    reference: References = None,
    format: Format = "table",
    output: Output = None,
    force: Force = False,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Study the n-grams of proteins or DNA as words.

    Reports their entropy beside that of shuffled sequence, and their fit to Zipf's law, which --plot draws.

    \b
    Examples:
      cdnazip ngrams ecoli.faa --plot zipf.png
      cdnazip ngrams --train borrelia.faa ecoli.faa mycoplasma.faa
      cdnazip ngrams --phrases 5 borrelia.faa ecoli.faa
    """
    from cdnazip.analysis.companions.ngrams import Perplexity, Phrase, Summary, ngrams
    from cdnazip.analysis.inputs import read
    from cdnazip.archive.api import load_reference

    if phrases and (perplexity or train):
        raise typer.BadParameter("it is another report than perplexity; ask for one", param_hint="--phrases")
    with results_to(output, inputs=[files, train, reference], force=force, plot=plot) as stream:
        loaded = load_reference(reference)
        texts = ngrams(files, alphabet=alphabet, reference=loaded, threads=threads)
        if plot:
            texts.plot(plot, None if perplexity or train else length)
        if phrases:
            write_rows(columns_of(Phrase, ".1f"), texts.phrases(length, phrases), format, stream)
        elif perplexity or train:
            teacher = train and read(train, alphabet=texts.alphabet, reference=loaded)
            rows = texts.perplexity(1 if length is None else length, train=teacher, hold_out=hold_out)
            write_rows(columns_of(Perplexity), rows, format, stream)
        else:
            with progress_bar("counting", 1, quiet=quiet) as advance:
                summary = texts.summary(length, seed=seed, progress=advance)
            write_rows(columns_of(Summary), summary, format, stream)
