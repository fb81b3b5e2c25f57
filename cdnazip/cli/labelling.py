"""The options by which `classify`, `train` and `evaluate` are told their classes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from cdnazip.errors import InputError

if TYPE_CHECKING:
    from cdnazip.archive.reference import Reference

MethodName = Literal["compress", "parity", "hexamer"]
Method = Annotated[
    MethodName | None,
    typer.Option("--method", "-m", help="parity and hexamer are for comparison.  [default: compress]"),
]
ClassFiles = Annotated[
    list[str] | None,
    typer.Option("--class", metavar="NAME=FILE", help="A class and a file of its sequence. Repeat for more."),
]
ClassSet = Annotated[
    Path | None,
    typer.Option(
        "--classes",
        metavar="FOLDER|FILE",
        help="A folder or a collection with a file for each class, or one file of many records with "
        "--labels, --label-pattern or --by-region.",
    ),
]
Labels = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="TSV or CSV that gives each record or file its class.")
]
LabelPattern = Annotated[
    str | None, typer.Option(metavar="REGEX", help="Finds the class in each header, such as '[^|]+$'.")
]
ByRegion = Annotated[
    bool, typer.Option("--by-region", help="The classes are coding and noncoding, by the CDS features.")
]
Priors = Annotated[
    list[str] | None,
    typer.Option(
        "--prior",
        metavar="NAME=P",
        help="The share of the queries that you expect in a class; the others share the rest. "
        "That of unclassified is 0.15 unless given.",
    ),
]
Closed = Annotated[
    bool,
    typer.Option(
        "--closed",
        help="Promise that every query is in some class, so that one is named even without a match.",
    ),
]
MinPosterior = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=1,
        metavar="P",
        help="How sure a call must be to name a class.  [default: 0.9; 0 with --closed]",
    ),
]


class ClassOptions(NamedTuple):
    class_files: list[str] | None
    class_set: Path | None
    labels: Path | None
    label_pattern: str | None
    by_region: bool
    annotation: Path | None

    def files(self) -> list[Path]:
        """All that will be read. Each must exist, so that a mistyped last name does not wait for the rest."""
        from cdnazip.analysis.files import paths_in

        named = [path for paths in self._named().values() for path in paths]
        paths = [*named, *filter(None, [self.class_set, self.labels, self.annotation])]
        for path in paths:
            if path != Path("-"):
                path.stat()
        return [file for path in paths for file in paths_in(path)]

    def sources(self, reference: "Reference | None") -> dict[str, Any]:
        from cdnazip.analysis.classify import labelled

        self.files()
        ways = (self.labels is not None) + (self.label_pattern is not None) + self.by_region
        has_files = self.class_set is not None and labelled.holds_files(self.class_set)
        if ways != (self.class_set is not None) and (ways or not has_files):
            raise typer.BadParameter(
                "--classes FILE goes with one of --labels, --label-pattern and --by-region"
            )
        if self.annotation and not self.by_region:
            raise typer.BadParameter("--annotation goes with --by-region")
        classes: dict[str, list[Any]] = {}
        if self.class_set and has_files and (self.labels or not ways):
            classes = labelled.from_files(self.class_set, self.labels, reference)
        if self.class_set and not classes:
            classes = {name: [source] for name, source in self._by_record(self.class_set, reference).items()}
        for name, paths in self._named().items():
            classes.setdefault(name, []).extend(paths)
        if not classes:
            raise typer.BadParameter("no classes are given: use --class NAME=FILE or --classes")
        return labelled.by_class(classes, None)

    def _by_record(self, path: Path, reference: "Reference | None") -> dict[str, Any]:
        from cdnazip.analysis.classify import labelled
        from cdnazip.analysis.inputs import read

        if self.by_region:
            return labelled.from_regions(path, self.annotation, reference)
        records = read(path, reference=reference)
        if self.labels is not None:
            labels = labelled.labels_from_table(records, self.labels)
        else:
            labels = labelled.labels_from_headers(records, self.label_pattern or "")
        return labelled.by_class(records, labels) if len(records) > 1 else {labels[0]: records}

    def _named(self) -> dict[str, list[Path]]:
        classes: dict[str, list[Path]] = {}
        for pair in self.class_files or ():
            name, _, file = pair.partition("=")
            if not (name and file):
                raise typer.BadParameter(f"{pair!r} is not NAME=FILE", param_hint="--class")
            classes.setdefault(name, []).append(Path(file).expanduser())
        return classes


def parse_priors(pairs: list[str] | None) -> dict[str, float]:
    priors: dict[str, float] = {}
    for pair in pairs or ():
        name, _, number = pair.rpartition("=")
        if name in priors:
            raise InputError(f"{name!r} has two priors")
        try:
            priors[name] = float(number)
        except ValueError:
            raise typer.BadParameter(
                f"{pair!r} is not NAME=P, as in human=0.9", param_hint="--prior"
            ) from None
    return priors
