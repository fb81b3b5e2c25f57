"""`cdnazip.Classifier`: an estimator in scikit-learn's manner, which does not need scikit-learn."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.classify.batches import Reading, with_files_listed
from cdnazip.analysis.classify.census import Census
from cdnazip.analysis.classify.classes import Classes, Method, learn
from cdnazip.analysis.classify.judging import Judge, rules_for
from cdnazip.analysis.classify.labelled import by_class, class_texts, refuse_too_much
from cdnazip.analysis.classify.modelfile import load_classes, save_classes
from cdnazip.analysis.classify.posteriors import Calls
from cdnazip.analysis.classify.runs import Call, Run
from cdnazip.analysis.classify.spelling import Label, canonical
from cdnazip.analysis.classify.taxonomy import Taxonomy
from cdnazip.analysis.inputs import Source, rows_of
from cdnazip.archive.api import ReferenceLike, load_reference
from cdnazip.errors import InputError
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress

_PARAMETERS = (
    "method",
    "priors",
    "closed",
    "min_posterior",
    "taxonomy",
    "abstain",
    "reference",
    "threads",
    "scheduler",
)


class Classifier:
    """Assigns each sequence to the class that it matches best, to a taxon above several, or to none.

    `priors` maps some or all classes, and "unclassified", to probabilities. `closed` promises that every
    query is in one of the classes. A name needs `min_posterior`: by default 0.9, or 0 if closed. `taxonomy`
    is a table of lineages, the folder of NCBI's dump, or a mapping of classes to lineages. `abstain` lets
    `predict` answer outside `classes_`, as by default it does unless scikit-learn's `fit(X, y)` was used.
    `reference` opens the archives that need one, among classes and queries alike.
    Once fitted, it may be used by several threads.
    """

    def __init__(
        self,
        method: Method = "compress",
        *,
        priors: Mapping[Label, float] | None = None,
        closed: bool = False,
        min_posterior: float | None = None,
        taxonomy: Taxonomy = None,
        abstain: bool | None = None,
        reference: ReferenceLike = None,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.method, self.priors, self.closed = method, priors, closed
        self.min_posterior, self.taxonomy, self.abstain = min_posterior, taxonomy, abstain
        self.reference, self.threads, self.scheduler = reference, threads, scheduler

    def fit(self, X: Source, y: Iterable[Label] | None = None, *, progress: Progress | None = None) -> Self:
        """Learn from sequences or files and a label for each, from a mapping of labels to those, or from a
        folder or a collection that has a file for each class."""
        reference = load_reference(self.reference)
        sources = by_class(X, y, reference)
        # A mistyped name must not wait for training.
        rules_for(self.method, list(sources), self.priors, self.closed, self.min_posterior)
        refuse_too_much(sources, reference)
        texts = (class_texts(label, source, reference) for label, source in sources.items())
        classes = learn(self.method, list(sources), texts, progress)
        return self._adopt(classes, abstains=y is None)

    def _adopt(self, classes: Classes, abstains: bool) -> Self:
        self._classes, self._abstains, self.classes_ = classes, abstains, np.array(classes.labels)
        return self

    @property
    def _fitted(self) -> Classes:
        if hasattr(self, "_classes"):
            return self._classes
        kind: type = InputError
        if exceptions := sys.modules.get("sklearn.exceptions"):  # whoever can catch its error has imported it
            kind = type("NotFittedError", (InputError, exceptions.NotFittedError), {})
        raise kind("this Classifier is not fitted yet: call fit first, or use Classifier.load")

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the classes as a .cdm file. Priors and the taxonomy are not part of it."""
        save_classes(self._fitted, path, overwrite=force, threads=self.threads)

    @classmethod
    def load(cls, path: StrPath, **parameters: Any) -> Self:
        classes = load_classes(path)
        return cls(classes.method, **parameters)._adopt(classes, abstains=True)

    def classify(
        self,
        queries: Source,
        *,
        paired: bool = False,
        window: int | None = None,
        all_classes: bool = False,
        progress: Progress | None = None,
    ) -> Iterator[Call]:
        """A call for each record, in order and in bounded memory. `progress` counts bases.

        `paired` queries are files of first and second mates in turn, or one file that has both in turn.
        With a `window`, each record is classified so many letters at a time.
        """
        for block in self.run(Reading(paired, window)).blocks(queries, all_classes, progress):
            yield from map(Call._make, zip(*block.values(), strict=True))

    def census(
        self,
        queries: Source,
        *,
        paired: bool = False,
        window: int | None = None,
        split: StrPath | None = None,
        force: bool = False,
        progress: Progress | None = None,
    ) -> Census:
        """Count the calls, for a report and abundances. The folder `split` gets a file of reads for each."""
        run, queries = self.run(Reading(paired, window)), with_files_listed(queries)
        with run.recording(queries, census=True, split=split, force=force) as census:
            for _ in run.calls(queries, progress):
                pass
        return census

    def run(self, reading: Reading, *, forced: bool = False) -> Run:
        """For the command line. A `forced` run gives every query one of the classes."""
        classes = self._fitted
        options = (self.closed, 0, None) if forced else (self.closed, self.min_posterior, self.taxonomy)
        rules, tree = rules_for(classes.method, classes.labels, self.priors, *options)
        if forced:
            rules = rules._replace(priors=rules.priors._replace(foreign=0.0))
        reading = reading._replace(reference=load_reference(self.reference))
        return Run(Judge(classes, rules, self.threads), tree, reading, self.scheduler)

    def _prediction(self, X: Source) -> tuple[Run, Iterator[Calls]]:
        abstains = getattr(self, "_abstains", True) if self.abstain is None else self.abstain
        run = self.run(Reading(), forced=not abstains)
        return run, (calls for _, calls in run.calls(X))

    def predict(self, X: Source) -> NDArray[Any]:
        """Each record's class. If it may abstain, also a taxon, "ambiguous" or "unclassified";
        with numbers for labels, -1 or one below them all."""
        run, batches = self._prediction(X)
        chosen, labels = np.concatenate([calls.chosen for calls in batches]), self._fitted.labels
        if ((chosen >= 0) & (chosen < len(labels))).all():
            return self.classes_[chosen]
        if isinstance(labels[0], str):
            return np.array(run.tree.labels)[chosen]
        return np.array([*labels, min(*labels, 0) - 1])[np.minimum(chosen, len(labels))]

    def predict_proba(self, X: Source) -> NDArray[np.float64]:
        """[record, class]. The chance that a record is in no class is spread by the priors."""
        run, batches = self._prediction(X)
        priors = run.judge.rules.priors.classes
        tables = (
            calls.table(calls.probabilities, np.zeros(len(calls.chosen)), len(priors)) for calls in batches
        )
        return np.concatenate(
            [own + np.maximum(1 - own.sum(axis=1, keepdims=True), 0) * priors for own in tables]
        )

    def code_lengths(self, X: Source) -> NDArray[np.float64]:
        """[record, class], in bits, by composition as well as matches."""
        batches = self.run(Reading(), forced=True).calls(X)
        return np.concatenate([calls.bits.reshape(-1, len(self.classes_)) for _, calls in batches])

    def score(self, X: Source, y: Iterable[Label]) -> float:
        """The share of records that are called as `y` says."""
        predicted, labels = self.predict(X).tolist(), list(rows_of(y))
        if len(labels) != len(predicted):
            raise InputError(f"there are {len(predicted):,} records but {len(labels):,} labels")
        pairs = zip(predicted, labels, strict=True)
        return float(np.mean([canonical(call) == canonical(label) for call, label in pairs]))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PARAMETERS}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in _PARAMETERS:
                raise InputError(f"unknown parameter {name!r}: choose from {', '.join(_PARAMETERS)}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = Classifier().get_params()
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{name}={value}" for name, value in shown.items() if value != repr(defaults[name]))
        return f"Classifier({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is installed."""
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags  # type: ignore[import-untyped]

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )
