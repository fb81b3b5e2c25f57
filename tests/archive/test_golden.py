"""Archives that earlier versions wrote still decode, on any processor."""

import os
import subprocess
import sys

import pytest

from cdnazip.archive.container import Codec, ContainerReader, Stream
from cdnazip.levels import LEVEL_OF_RECIPE
from tests.archive.golden import CASES, FOLDER, LONG_CASES, decodes
from tests.archive.samples import ROOT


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
            for header, block in ContainerReader(file):
                recipes |= {header.recipe} if block.bases else set()
                parts += block.parts
    assert recipes == set(LEVEL_OF_RECIPE)
    assert {part.stream for part in parts} == set(Stream)
    assert {part.codec for part in parts} == set(Codec)
