"""`cdnazip.Classifier`: an estimator in scikit-learn's manner, which does not need scikit-learn."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.classify.classes import (
    UNCLASSIFIED,
    Classes,
    Method,
    learn,
    score_batches,
)
from cdnazip.analysis.classify.labelled import by_class, read_class
from cdnazip.analysis.classify.modelfile import load_classes, save_classes
from cdnazip.analysis.classify.posteriors import NONE, Calls, complete_priors, decide
from cdnazip.analysis.classify.spelling import Label, canonical
from cdnazip.analysis.inputs import Source
from cdnazip.analysis.samples import sample_batches
from cdnazip.errors import InputError
from cdnazip.executors import open_executor
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.records import Records, Text

_PARAMETERS = ("method", "priors", "closed", "threads", "scheduler")


class Call(NamedTuple):
    query: str
    label: Label  # a class, or "unclassified"
    posterior: float
    bits_per_base: float  # NaN for a query without bases
    runner_up: Label | None
    margin: float  # the runner-up's bits less the label's
    bases: int
    bits: list[float]  # under each of `classes_`, then the background; empty unless asked for


class Classifier:
    """Assigns each sequence to the class that compresses it best, or to none.

    `priors` maps some or all classes, and "unclassified", to probabilities. `closed` promises that every
    query is in one of the classes. Once fitted, it may be used by several threads.
    """

    def __init__(
        self,
        method: Method = "compress",
        *,
        priors: Mapping[Label, float] | None = None,
        closed: bool = False,
        threads: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.method, self.priors, self.closed = method, priors, closed
        self.threads, self.scheduler = threads, scheduler

    def fit(self, X: Source, y: Iterable[Label] | None = None, *, progress: Progress | None = None) -> Self:
        """Learn from sequences or files and a label for each, or from a mapping of labels to those."""
        sources = by_class(X, y)
        complete_priors(list(sources), self.priors, self.closed)  # a mistyped name must not wait for training
        classes = (read_class(*each) for each in sources.items())
        texts = ((records.bases, records.stretch_offsets) for records in classes)
        return self._adopt(learn(self.method, list(sources), texts, self.threads, progress))

    def _adopt(self, classes: Classes) -> Self:
        self._classes, self.classes_ = classes, np.array(classes.labels)
        return self

    @property
    def _fitted(self) -> Classes:
        if not hasattr(self, "_classes"):
            raise InputError("this Classifier has no classes yet: call fit first, or use Classifier.load")
        return self._classes

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the classes as a .cdm file. Priors are not part of it."""
        save_classes(self._fitted, path, overwrite=force)

    @classmethod
    def load(cls, path: StrPath, **parameters: Any) -> Self:
        classes = load_classes(path)
        return cls(classes.method, **parameters)._adopt(classes)

    def classify(
        self, queries: Source, *, all_classes: bool = False, progress: Progress | None = None
    ) -> Iterator[Call]:
        """A call for each record, in order and in bounded memory. `progress` counts bases."""
        names = np.array([*self._fitted.labels, UNCLASSIFIED], object)
        others = np.array([*self._fitted.labels, None], object)
        for batch, calls in self._calls(queries, progress):
            sizes = np.diff(batch.offsets)
            columns = (
                names[calls.chosen],
                calls.posterior,
                calls.chosen_bits / np.where(sizes, sizes, np.nan),
                others[calls.runner_up],
                calls.margin,
                sizes,
                calls.bits if all_classes else calls.bits[:, :0],
            )
            yield from map(Call._make, zip(batch.names, *(each.tolist() for each in columns), strict=True))

    def _calls(self, queries: Source, progress: Progress | None = None) -> Iterator[tuple[Records, Calls]]:
        classes = self._fitted
        priors = complete_priors(classes.labels, self.priors, self.closed)
        waiting: deque[Records] = deque()

        def texts() -> Iterator[Text]:
            for batch in sample_batches(queries, classes.batch_size):
                waiting.append(batch)
                yield batch.bases, batch.offsets

        with open_executor(self.scheduler, workers=self.threads) as executor:
            for lengths in score_batches(classes, texts(), executor, progress):
                yield waiting.popleft(), decide(lengths, priors)

    def predict(self, X: Source) -> NDArray[Any]:
        """Each record's class. For none: "unclassified", or with numbers -1 or one below them all."""
        chosen = np.concatenate([calls.chosen for _, calls in self._calls(X)])
        if NONE not in chosen:
            return self.classes_[chosen]
        labels = self._fitted.labels
        return np.array([*labels, UNCLASSIFIED if isinstance(labels[0], str) else min(*labels, 0) - 1])[
            chosen
        ]

    def predict_proba(self, X: Source) -> NDArray[np.float64]:
        """[record, class]. The chance that a record is in no class is spread by the priors."""
        return np.concatenate([calls.probabilities for _, calls in self._calls(X)])

    def code_lengths(self, X: Source) -> NDArray[np.float64]:
        """[record, class], in bits."""
        return np.concatenate([calls.bits[:, :-1] for _, calls in self._calls(X)])

    def score(self, X: Source, y: Iterable[Label]) -> float:
        """The share of records that are called as `y` says."""
        predicted, labels = self.predict(X).tolist(), list(y)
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
        changed = (
            f"{name}={value!r}" for name, value in self.get_params().items() if value != defaults[name]
        )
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
