"""The corpus's archives, pinned, so that a change of ratio shows as a diff and no processor differs.

After adding a recipe: `python -m tests.engines.seeded.test_sizes > tests/engines/seeded/sizes.tsv`.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

import cdnazip
from cdnazip.analysis.inputs import read
from cdnazip.sequence.alphabet import DNA

ROOT = Path(__file__).parents[3]


PROCESSORS = {"native": {}, "generic": {"NUMBA_CPU_NAME": "generic"}}
if llvm.get_host_cpu_features().get("avx512f"):  # AVX2 has a lowering of its own
    PROCESSORS["avx2"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}


@pytest.mark.parametrize("processor", PROCESSORS.values(), ids=PROCESSORS)
def test_archives_are_the_committed_ones(processor):
    command = [sys.executable, "-m", "tests.engines.seeded.test_sizes"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | processor, capture_output=True, text=True)
    assert done.stdout == Path(__file__).with_name("sizes.tsv").read_text(), done.stderr


if __name__ == "__main__":
    print("bare bases of", "level", "bytes", "bits/base", "SHA-256", sep="\t")
    for name in ("humhbb.gb", "lambda.fa"):
        letters = DNA.spell(read(ROOT / "corpus" / name).bases).encode()
        for level in ("fast", "default", "best"):
            archive = cdnazip.compress(letters, level=level)
            bits, digest = 8 * len(archive) / len(letters), hashlib.sha256(archive).hexdigest()[:16]
            print(name, level, len(archive), f"{bits:.4f}", digest, sep="\t")
