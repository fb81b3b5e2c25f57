import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from cdnazip.cli.analysis_options import Annotation, PerRecord, Plot, References, Seed
from cdnazip.cli.options import Force, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.cli.tables import Column, Format, columns_of, write_rows
from cdnazip.outputs import check_output

if TYPE_CHECKING:
    from cdnazip.analysis.companions.hmm import Score


class _Total(NamedTuple):
    name: str
    role: str
    sequences: int
    bases: int
    nll: float  # the mean
    bits_per_base: float | None
    states: int
    parameters: int


def _count(text: str) -> Any:
    return typer.Option(min=1, metavar="N", help=text)


def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The sequences to learn, or to score with --model.")
    ],
    exons: Annotated[
        bool, typer.Option("--exons", help="Use FILE's internal exons, not its records.")
    ] = False,
    annotation: Annotation = None,
    flank: Annotated[int, typer.Option(min=0, metavar="N", help="Intron bases on each side of an exon.")] = 0,
    min_length: Annotated[int | None, _count("Leave out shorter sequences or exons.")] = None,
    max_length: Annotated[int | None, _count("Leave out longer ones.")] = None,
    limit: Annotated[int | None, _count("Learn only the first N, and hold out the rest.")] = None,
    states: Annotated[int | None, _count("Main states.  [default: the mean length]")] = None,
    period: Annotated[int | None, _count("Tie the states into equal segments of this length.")] = None,
    iterations: Annotated[int, _count("Rounds of Baum-Welch.")] = 30,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Learn shuffled sequences, as a control.")
    ] = False,
    score: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Also score this file's records; may be repeated."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model.")
    ] = None,
    saved: Annotated[
        Path | None, typer.Option("--model", metavar="FILE", help="Use a saved model, and learn nothing.")
    ] = None,
    per_record: PerRecord = False,
    emissions: Annotated[
        bool, typer.Option("--emissions", help="List instead each main state's entropy and emissions.")
    ] = False,
    plot: Plot = None,
    seed: Seed = 0,
    reference: References = None,
    format: Format = "table",
    threads: Threads = None,
    force: Force = False,
    quiet: Quiet = False,
) -> None:
    """Train a left-right hidden Markov model, and score with it.

    nll is a sequence's negative log-likelihood in nats, or the mean of a file's.

    \b
    Examples:
      cdnazip hmm genes.gb --exons --flank 100 --plot sites.png -o exons.json
      cdnazip hmm genes.fa --annotation genes.gff3 --states 150 --period 10 --limit 800
      cdnazip hmm candidates.fa --model exons.json --per-record
    """
    from cdnazip.analysis.companions.hmm import Hmm, Score, State, hmm, sequences
    from cdnazip.analysis.inputs import read
    from cdnazip.analysis.plotting import check_plot_path
    from cdnazip.archive.api import load_reference

    if saved and (states or period or shuffle or limit):
        raise typer.BadParameter("it cannot go with the options for training", param_hint="--model")
    inputs = [file, *(score or ()), *(reference or ()), *filter(None, [annotation, saved])]
    if plot:
        check_plot_path(plot, inputs=inputs, overwrite=force)
    if save:
        check_output(save, inputs=inputs, overwrite=force)
    loaded = load_reference(reference)
    records = read(file, annotation=annotation, reference=loaded)
    others = [read(path, reference=loaded) for path in score or ()]
    for each in others:
        sequences(each)  # one that is too long is refused now, not after the training
    choice: dict[str, Any] = {"flank": flank, "min_length": min_length or 0, "max_length": max_length}
    choice |= {"exons": exons or annotation is not None, "threads": threads}
    if saved:
        model = Hmm.load(saved)
    else:
        with progress_bar("training", 1, quiet=quiet) as advance:
            design: dict[str, Any] = {"states": states, "period": period, "iterations": iterations}
            model = hmm(
                records, limit=limit, shuffle=shuffle, seed=seed, progress=advance, **design, **choice
            )
    if save:
        model.save(save)
    if plot:
        model.plot(plot)
    if emissions:
        write_rows(columns_of(State), model.states(), format)
        return

    with progress_bar("scoring", 1 + len(others), quiet=quiet) as advance:
        own = model.score(records, progress=advance, **choice)
        sets = [(records.source, "scored" if saved else "training", own[:limit])]
        sets += [(records.source, "held-out", own[limit:])] if limit and own[limit:] else []
        sets += [
            (each.source, "scored", model.score(each, threads=threads, progress=advance)) for each in others
        ]
    if per_record:
        rows = ((*each, role) for _, role, scores in sets for each in scores)
        write_rows([*columns_of(Score), Column("role")], rows, format)
    else:
        size = len(model.emissions), model.parameter_count
        write_rows(columns_of(_Total), [_total(*each, *size) for each in sets], format)


def _total(name: str, role: str, scores: "list[Score]", states: int, parameters: int) -> _Total:
    bases, nll = sum(each.bases for each in scores), sum(each.nll for each in scores)
    bits = nll / math.log(2) / bases if bases else None
    return _Total(name, role, len(scores), bases, nll / len(scores), bits, states, parameters)
