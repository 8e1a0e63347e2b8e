"""What nbval does not check: that it can fail, that stored notebooks are fit to read, and the
puzzles' solutions. pytest runs the notebooks themselves."""

import base64
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest

import playground as pg

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
SOLUTIONS = sorted(ROOT.glob("notebooks/solutions/*.glsl"))


def script(name):
    spec = importlib.util.spec_from_file_location(name, ROOT / "notebooks" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_stored_notebook_is_small_and_readable_without_a_kernel(path):
    assert path.stat().st_size < 200_000
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    assert path.name in (ROOT / "docs" / "notebooks.md").read_text("utf-8")
    cells = [each for each in notebook.cells if each.cell_type == "code"]
    # nbval passes a cell that was never run, whatever it gives.
    assert [each.execution_count for each in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        data = output.get("data", {})
        assert not any("widget" in kind for kind in data)
        if re.match(r"Workbench:|OpExplorer", data.get("text/plain", "")):
            assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")


def test_a_wrong_stored_result_fails(tmp_path):
    """Of the same cell three times, the one with the true output passes."""
    code = "from playground_widgets import OpExplorer\nOpExplorer('square', [1, 2, 3])"
    path = tmp_path / "stored.ipynb"
    cells = [nbformat.v4.new_code_cell(code) for _ in range(3)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    script("refresh").refresh(path)

    notebook = nbformat.read(path, as_version=4)
    for cell, true, false in [(1, "[2, 4, 6]", "[2, 4, 7]"), (2, "is right", "is wrong")]:
        data = notebook.cells[cell].outputs[0].data
        assert true in data["text/plain"]
        data["text/plain"] = data["text/plain"].replace(true, false)
    nbformat.write(notebook, path)

    # With the project's own settings, which are what is being tested.
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    command = [sys.executable, "-m", "pytest", "-v", path.name]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout + run.stderr
    outcomes = re.findall(r"Cell \d.* (PASSED|FAILED)", run.stdout)
    assert outcomes == ["PASSED", "FAILED", "FAILED"], run.stdout


@pytest.fixture
def puzzles(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_DRAFTS", str(tmp_path))
    module = script("puzzles")
    yield module
    for each in module._opened.values():
        each.close()


@pytest.mark.parametrize("number", range(1, 11))
def test_a_puzzles_solution_solves_it(puzzles, number):
    bench = puzzles.workbench(number)
    assert "is wrong" in puzzles.fault(number)
    bench.source = SOLUTIONS[number - 1].read_text("utf-8")
    assert puzzles.fault(number) is None
    assert bench.wait()._verdict() == "right"


def test_short_cuts_do_not_score(puzzles, capsys):
    puzzles.workbench(3).source = SOLUTIONS[2].read_text("utf-8").replace("C - 1", "3")
    puzzles.workbench(4).source = SOLUTIONS[3].read_text("utf-8")
    puzzles.workbench(5).source = "void main() {"
    puzzles.workbench(8).gradients = {}
    puzzles.score()
    lines = capsys.readouterr().out.splitlines()
    assert [lines[at].partition(": ")[2] for at in (0, 2, 3, 4, 7)] == [
        "not opened",
        "the kernel has an error for other inputs",
        "solved",
        "the kernel has an error",
        "the gradient is to be written by hand",
    ]
    assert lines[-1] == "1 of 10 solved"


def test_the_last_bug_hunt_has_its_three_bugs():
    cell = nbformat.read(ROOT / "notebooks" / "07_three_bugs.ipynb", as_version=4).cells[-1]
    source, rows = cell.source.partition("\n")[2], [[3, 4, 0], [0, 0, 0], [1, 2, 2], [-2, 6, 3]]
    with pytest.raises(pg.OutOfBoundsError):
        pg.Kernel(source)(rows)
    source = source.replace("c <= C", "c < C")
    assert np.isnan(pg.Kernel(source)(rows)).any()
    source = source.replace("sqrt(squares)", "sqrt(squares + 1e-6)")
    assert pg.check_gradients(pg.Kernel(source), rows).failures
    source = source.replace("- along", "- along * getResultAtOutCoords()")
    assert pg.check_gradients(pg.Kernel(source), rows).ok
