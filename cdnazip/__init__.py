"""Lossless DNA compression, entropy measurement and classification by inexact matches."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cdnazip.analysis.classify.classifier import Classifier as Classifier
    from cdnazip.analysis.classify.evaluate import evaluate as evaluate
    from cdnazip.analysis.companions.dictionary import dictionary as dictionary
    from cdnazip.analysis.companions.hmm import Hmm as Hmm
    from cdnazip.analysis.companions.hmm import hmm as hmm
    from cdnazip.analysis.companions.ngrams import ngrams as ngrams
    from cdnazip.analysis.distance.matrix import distance as distance
    from cdnazip.analysis.entropy.matches import matches as matches
    from cdnazip.analysis.entropy.measure import entropies as entropies
    from cdnazip.analysis.entropy.measure import entropy as entropy
    from cdnazip.analysis.entropy.profile import profile as profile
    from cdnazip.archive.api import compress as compress
    from cdnazip.archive.api import compress_file as compress_file
    from cdnazip.archive.api import decompress as decompress
    from cdnazip.archive.api import decompress_file as decompress_file
    from cdnazip.archive.api import extract as extract
    from cdnazip.archive.api import info as info
    from cdnazip.archive.api import load_reference as load_reference
    from cdnazip.archive.collection.reading import Collection as Collection
    from cdnazip.archive.collection.restoring import unpack as unpack
    from cdnazip.archive.collection.writing import pack as pack
    from cdnazip.archive.fileobject import open as open
    from cdnazip.errors import ArchiveError as ArchiveError
    from cdnazip.errors import CdnazipError as CdnazipError
    from cdnazip.errors import InputError as InputError

__version__ = "2.0.0"

# Public names are imported on first use, so that a command pays only for what it runs.
_MODULES = {
    "analysis.classify.classifier": ("Classifier",),
    "analysis.companions.dictionary": ("dictionary",),
    "analysis.distance.matrix": ("distance",),
    "analysis.entropy.measure": ("entropies", "entropy"),
    "analysis.classify.evaluate": ("evaluate",),
    "analysis.companions.hmm": ("Hmm", "hmm"),
    "analysis.entropy.matches": ("matches",),
    "analysis.companions.ngrams": ("ngrams",),
    "analysis.entropy.profile": ("profile",),
    "archive.api": (
        "compress",
        "compress_file",
        "decompress",
        "decompress_file",
        "extract",
        "info",
        "load_reference",
    ),
    "archive.collection.reading": ("Collection",),
    "archive.collection.restoring": ("unpack",),
    "archive.collection.writing": ("pack",),
    "archive.fileobject": ("open",),
    "errors": ("ArchiveError", "CdnazipError", "InputError"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:  # a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'cdnazip' has no attribute {name!r}")
        return getattr(import_module(f"cdnazip.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["__version__", *sorted(_HOMES)]
