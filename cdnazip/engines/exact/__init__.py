"""The model of Loewenstern and Yianilos, with its linear search of the whole past.

Beside the engine of level exact, it offers the search and the EM steps that the research commands build on.

Released: nothing in this folder may change a bit of what it computes. Others import only this module.
"""

from cdnazip.engines.exact.engine import ExactEngine
from cdnazip.engines.exact.limits import MAX_QUADRATIC_BASES, LengthError, check_quadratic_length
from cdnazip.engines.exact.metrics import Metric
from cdnazip.engines.exact.mixture import FLATTENING, Mixture, consult, expect, maximise, new_mixture, predict
from cdnazip.engines.exact.online import measure_online
from cdnazip.engines.exact.search import LANES, Library, full_library, tally

__all__ = [
    "FLATTENING",
    "LANES",
    "MAX_QUADRATIC_BASES",
    "ExactEngine",
    "LengthError",
    "Library",
    "Metric",
    "Mixture",
    "check_quadratic_length",
    "consult",
    "expect",
    "full_library",
    "maximise",
    "measure_online",
    "new_mixture",
    "predict",
    "tally",
]
