"""Labels that a reader would take for one."""

import unicodedata
from collections.abc import Iterable
from typing import Any, TypeAlias

from cdnazip.errors import InputError

Label: TypeAlias = Any  # a str or a number

UNCLASSIFIED, AMBIGUOUS = "unclassified", "ambiguous"  # calls of no class, and of several alike


def canonical(label: Label) -> Label:
    """The same for every way to encode one text, as when macOS parts an accent from its letter."""
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def class_names(labels: Iterable[Label]) -> dict[Label, Label]:
    """The class of each label. Encodings of one text share a class.

    Labels that differ only in case, spacing or the style of a letter may be a slip or may be meant,
    as with a subtype "a" of a type "A". Either guess could give wrong calls, so they are refused.
    """
    lookalikes: dict[Label, list[Label]] = {}
    for label in dict.fromkeys(labels):
        lookalikes.setdefault(_folded(label) if isinstance(label, str) else label, []).append(label)
    names: dict[Label, Label] = {}
    for first, *others in lookalikes.values():
        for other in others:
            if canonical(other) != canonical(first):
                raise InputError(
                    f"the labels {first!r} and {other!r} differ only in case, spacing or the form of a "
                    "letter: spell them alike if they are one class, and more differently if they are two"
                )
        names |= dict.fromkeys([first, *others], canonical(first) if others else first)
    return names


def _folded(label: str) -> str:
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", label).casefold())
    shown = (each for each in folded if each.isspace() or unicodedata.category(each) not in ("Cc", "Cf"))
    return " ".join("".join(shown).split())
