"""The package's shape: its public names, the direction of its imports, and what starting it loads."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import cdnazip

PACKAGE = Path(cdnazip.__file__).parent
ROOMS = ["cli", "analysis", "archive", "engines", "sequence", "kernels"]


def test_type_checkers_see_the_names_that_exist():
    nodes = ast.walk(ast.parse((PACKAGE / "__init__.py").read_text()))
    declared = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert declared == set(dir(cdnazip)) - {"__version__"}
    assert all(callable(getattr(cdnazip, name)) for name in declared)


def test_imports_point_down():
    def height(name):
        return len(ROOMS) - ROOMS.index(name) if name in ROOMS else 0

    upward = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("cdnazip."):
                room = path.relative_to(PACKAGE).parts[0]
                upward += [(path.name, node.module)] * (height(node.module.split(".")[1]) > height(room))
    assert upward == []


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["info", "{}"], ["test", "{}"]])
def test_a_warm_run_never_imports_numba(arguments, tmp_path, corpus_folder):
    archive = tmp_path / "lambda.cdz"
    cdnazip.compress_file(corpus_folder / "lambda.fa", archive, verify=True)
    command = [sys.executable, "-X", "importtime", "-m", "cdnazip", *(a.format(archive) for a in arguments)]
    imports = subprocess.run(command, cwd=PACKAGE.parent, check=True, capture_output=True, text=True).stderr
    assert "typer" in imports
    assert "numba" not in imports
