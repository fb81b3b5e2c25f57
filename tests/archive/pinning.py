"""What the folders of golden archives share. Each archive has a digest of its content beside it."""

import os
import subprocess
import sys

from tests.archive.samples import ROOT


class Pinned:
    """`cases` maps names to functions that make archives, and `digest_of` takes an archive."""

    def __init__(self, folder, cases, digest_of):
        self._folder, self._cases, self._digest_of = folder, cases, digest_of

    def decodes(self, name):
        path = self._folder / f"{name}.cdz"
        return self._digest_of(path.read_bytes()) == path.with_suffix(".sha256").read_text().strip()

    def main(self):
        """Given names, print those that decode rightly. Given none, write the missing archives."""
        if names := sys.argv[1:]:
            print(*filter(self.decodes, names))
            return
        for name, make in self._cases.items():
            if not (path := self._folder / f"{name}.cdz").exists():
                archive = make()
                path.with_suffix(".sha256").write_text(self._digest_of(archive) + "\n")
                path.write_bytes(archive)
                print(f"{path.name}: {len(archive):,} bytes")


def assert_decodes_on_a_baseline_processor(module, names):
    command, environment = [sys.executable, "-m", module, *names], os.environ | {"NUMBA_CPU_NAME": "generic"}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.stdout.split() == list(names), result.stderr
