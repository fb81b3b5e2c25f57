import numpy as np
import pytest

from cdnazip.analysis.inputs import read


@pytest.fixture(scope="session")
def genomes(corpus_folder):
    return {
        "human": read(corpus_folder / "humhbb.gb").bases,
        "phage": read(corpus_folder / "lambda.fa").bases,
    }


@pytest.fixture
def random():
    return np.random.default_rng(6)
