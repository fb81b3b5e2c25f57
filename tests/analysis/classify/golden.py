"""Golden .cdm files, which every later version must open.

`python -m tests.analysis.classify.golden` writes those that are missing, and never replaces one.
With `--check` it prints each file's calls on a piece of each class and on its reverse complement.
"""

import sys
from pathlib import Path

from cdnazip.analysis.classify.classifier import Classifier
from cdnazip.analysis.inputs import read
from cdnazip.sequence.alphabet import reverse_complement

ROOT = Path(__file__).parents[3]
FOLDER = Path(__file__).with_name("golden")
METHODS = ("compress", "hexamer", "parity")
FILES = (*METHODS, "compress-2")  # the first three are of version 1
CALLS = ["human", "human", "phage λ", "phage λ"] * 2  # in an open set, then a closed one


def classes():
    human, phage = (read(ROOT / "corpus" / name).bases[:20_000] for name in ("humhbb.gb", "lambda.fa"))
    return {"human": human, "phage λ": phage}


def write_missing(folder):
    folder.mkdir(exist_ok=True)
    for name in FILES:
        if not (folder / f"{name}.cdm").exists():
            Classifier(name.partition("-")[0]).fit(classes()).save(folder / f"{name}.cdm")


def calls_of(path):
    pieces = [bases[3000:4000] for bases in classes().values()]
    queries = [strand for piece in pieces for strand in (piece, reverse_complement(piece))]
    return [
        call for closed in (False, True) for call in Classifier.load(path, closed=closed).classify(queries)
    ]


def print_calls():
    for name in FILES:
        print(ascii([(c.label, round(c.bits_per_base, 3)) for c in calls_of(FOLDER / f"{name}.cdm")]))


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        print_calls()
    else:
        write_missing(FOLDER)
