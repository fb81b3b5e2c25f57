"""`cdnazip train`."""

from pathlib import Path
from typing import Annotated

import typer

from cdnazip.cli import labelling
from cdnazip.cli.analysis_options import Annotation, References
from cdnazip.cli.messages import say
from cdnazip.cli.options import Force, Quiet, Threads
from cdnazip.cli.progress import progress_bar
from cdnazip.errors import InputError
from cdnazip.outputs import check_output


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .cdm file to write.")],
    class_files: labelling.ClassFiles = None,
    class_set: labelling.ClassSet = None,
    labels: labelling.Labels = None,
    label_pattern: labelling.LabelPattern = None,
    by_region: labelling.ByRegion = False,
    annotation: Annotation = None,
    method: labelling.Method = None,
    reference: References = None,
    force: Force = False,
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Learn classes once, and save them for classify --model.

    \b
    Example:
      cdnazip train --class human=human.fa --class phage=lambda.fa -o classes.cdm
      cdnazip train --classes genomes.fa --labels genotypes.tsv -o classes.cdm
    """
    from cdnazip.analysis.classify.classifier import Classifier
    from cdnazip.archive.api import load_reference

    given = labelling.ClassOptions(class_files, class_set, labels, label_pattern, by_region, annotation)
    check_output(output, inputs=[*given.files(), *(reference or ())], overwrite=force)
    if not output.absolute().parent.is_dir():
        raise InputError(f"{output}: its folder does not exist")
    loaded = load_reference(reference)
    sources = given.sources(loaded)
    with progress_bar("learning", len(sources), quiet=quiet) as advance:
        classifier = Classifier(method or "compress", reference=loaded, threads=threads)
        classifier.fit(sources, progress=advance)
    classifier.save(output, force=force)
    if not quiet:
        say(f"{output}: {len(sources):,} {'class' if len(sources) == 1 else 'classes'}")
