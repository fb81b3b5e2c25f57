"""The package's shape: its public names, the direction of its imports, and what starting it loads."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import cdnazip
from cdnazip.engines.known_answer import sample_bases
from cdnazip.engines.table import ENGINES, engine_of
from cdnazip.levels import LEVEL_OF_RECIPE

PACKAGE = Path(cdnazip.__file__).parent
ROOMS = ["cli", "analysis", "archive", "engines", "sequence", "kernels"]
ENGINE_FOLDERS = {path.parent.name for path in PACKAGE.glob("engines/*/__init__.py")}


def test_type_checkers_see_the_names_that_exist():
    nodes = ast.walk(ast.parse((PACKAGE / "__init__.py").read_text()))
    declared = {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname}
    assert declared == set(dir(cdnazip)) - {"__version__"}
    assert all(callable(getattr(cdnazip, name)) for name in declared)


def imports():
    """Each module's parts below `cdnazip`, with those of every module of the package that it imports."""
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for top, *parts in ((prefix + alias.name).split(".") for alias in node.names):
                    if top == "cdnazip" and parts:
                        target = PACKAGE.joinpath(*parts)
                        is_module = target.is_dir() or target.with_suffix(".py").is_file()
                        if imported := tuple(parts if is_module else parts[:-1]):
                            yield path.relative_to(PACKAGE).with_suffix("").parts, imported


def engine_that_holds(module):
    return module[1] if module[0] == "engines" and module[1:] and module[1] in ENGINE_FOLDERS else None


def test_imports_point_down():
    def height(name):
        return len(ROOMS) - ROOMS.index(name) if name in ROOMS else 0

    assert [(source, target) for source, target in imports() if height(target[0]) > height(source[0])] == []


def test_an_engine_imports_only_what_engines_share():
    def is_shared(module):
        if module[0] == "engines":
            return not engine_that_holds(module) and module != ("engines", "table")
        return module[0] in ("kernels", "errors", "executors", "levels", "progress") or module in [
            ("sequence", name) for name in ("alphabet", "packed", "kmers")
        ]

    inside = [pair for pair in imports() if pair[0][0] == "engines" and pair[0] != ("engines", "table")]
    assert {engine_that_holds(source) for source, _ in inside} >= {"seeded", "exact", "qualities"}
    assert [
        (source, target)
        for source, target in inside
        if not is_shared(target) and not (engine_that_holds(source) and source[:2] == target[:2])
    ] == []


def test_nothing_reaches_past_an_engines_front_door():
    entering = [
        (source, target)
        for source, target in imports()
        if engine_that_holds(target) and source[:2] != target[:2]
    ]
    assert entering
    assert [(source, target) for source, target in entering if len(target) > 2] == []


def test_every_recipe_has_a_level_and_an_engine():
    assert set(ENGINES) == set(LEVEL_OF_RECIPE)


@pytest.mark.parametrize("recipe", ENGINES)
def test_every_engine_encodes_decodes_and_gives_code_lengths(recipe):
    engine, bases = engine_of(recipe), sample_bases(3000)
    payload = engine.encode(bases)
    assert (engine.decode(payload, len(bases)) == bases).all()
    assert engine.code_length(bases) / 8 == pytest.approx(len(payload), abs=12)
    assert engine.code_lengths(bases).sum() == pytest.approx(engine.code_length(bases), rel=0.01)


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["info", "{}"], ["test", "{}"]])
def test_a_warm_run_never_imports_numba(arguments, tmp_path, corpus_folder):
    archive = tmp_path / "lambda.cdz"
    cdnazip.compress_file(corpus_folder / "lambda.fa", archive, verify=True)
    command = [sys.executable, "-X", "importtime", "-m", "cdnazip", *(a.format(archive) for a in arguments)]
    loaded = subprocess.run(command, cwd=PACKAGE.parent, check=True, capture_output=True, text=True).stderr
    assert "typer" in loaded
    assert "numba" not in loaded
    assert "numpy" not in loaded or not arguments[0].startswith("--")
