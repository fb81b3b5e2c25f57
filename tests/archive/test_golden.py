"""Archives that earlier versions wrote still decode, on any processor."""

import io
import os
import subprocess
import sys

import pytest

import cdnazip
from cdnazip.archive.container import Codec, Stream
from cdnazip.levels import LEVEL_OF_RECIPE
from tests.archive.golden import CASES, FOLDER, LONG_CASES, REFERENCES, decodes
from tests.archive.samples import ROOT, blocks_of


@pytest.mark.parametrize("processor", [{}, {"NUMBA_CPU_NAME": "generic"}], ids=["native", "generic"])
def test_golden_archives_decode(processor):
    command = [sys.executable, "-m", "tests.archive.golden", *CASES]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | processor, capture_output=True, text=True)
    assert sorted(result.stdout.split()) == sorted(CASES), result.stderr


@pytest.mark.parametrize("name", LONG_CASES)
def test_long_golden_archives_decode(name):
    assert decodes(name)


def test_they_cover_every_recipe_stream_and_codec():
    recipes, parts = set(), []
    for path in FOLDER.glob("*.cdz"):
        with path.open("rb") as file:
            for header, block in blocks_of(file.read()):
                recipes |= {header.recipe} if block.bases else set()
                parts += block.parts
    assert recipes == set(LEVEL_OF_RECIPE)
    assert {part.stream for part in parts} == set(Stream)
    assert {part.codec for part in parts} == set(Codec)


REFERENCE_KEYS = {
    "untidy": (2961, "f470f122766d9bc2"),
    "carriage-returns": (12000, "00a4bdd63e8ac34b"),
    "fastq": (9660, "3b11b5a88d532a02"),
    "fastq-wrapped": (1233, "56cff8ec1a98ed96"),
    "genbank": (73308, "aafe7fc6e37c5c6d"),
    "mixed": (49495, "87de36e3ce7081c6"),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_has_the_bases_that_release_1_found(name):
    key = cdnazip.load_reference(io.BytesIO(REFERENCES[name])).key
    assert (key.bases, key.digest.hex()) == REFERENCE_KEYS[name]
