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
from widgets.viewer import Viewer

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
SOLUTIONS = sorted(ROOT.glob("notebooks/solutions/*.glsl"))
MIRROR = """from playground_widgets import Workbench
source = "void main() {{ setOutput(getX(39 - getOutputCoords())); }}"
Workbench(source, list(range(40)), fingerprint={})"""


def solution(number):
    return SOLUTIONS[number - 1].read_text("utf-8")


def script(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, ROOT / path)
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
    """Of the same cell three times, the one with the true output passes. Of a mirror that has been
    changed into a copy, only the cell with a fingerprint notices."""
    code = "from playground_widgets import OpExplorer\nOpExplorer('square', [1, 2, 3])"
    path = tmp_path / "stored.ipynb"
    cells = [nbformat.v4.new_code_cell(code) for _ in range(3)]
    cells += [nbformat.v4.new_code_cell(MIRROR.format(each)) for each in (False, True)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    script("tools/refresh_notebooks.py").refresh(path)

    notebook = nbformat.read(path, as_version=4)
    for cell, true, false in [(1, "[2, 4, 6]", "[2, 4, 7]"), (2, "is right", "is wrong")]:
        data = notebook.cells[cell].outputs[0].data
        assert true in data["text/plain"]
        data["text/plain"] = data["text/plain"].replace(true, false)
    for cell in notebook.cells[3:]:
        cell.source = cell.source.replace("39 - ", "")
    nbformat.write(notebook, path)

    # With the project's own settings, which are what is being tested.
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    command = [sys.executable, "-m", "pytest", "-v", path.name]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == pytest.ExitCode.TESTS_FAILED, run.stdout + run.stderr
    outcomes = re.findall(r"Cell \d.* (PASSED|FAILED)", run.stdout)
    assert outcomes == ["PASSED", "FAILED", "FAILED", "PASSED", "FAILED"], run.stdout


@pytest.fixture
def puzzles(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_DRAFTS", str(tmp_path))
    module = script("notebooks/puzzles.py")
    yield module
    for each in module._opened.values():
        each.close()


@pytest.mark.parametrize("number", range(1, 11))
def test_a_puzzles_solution_solves_it(puzzles, number):
    bench = puzzles.workbench(number)
    assert (bench.wait()._verdict(), puzzles.standing(number)) == ("wrong", "not started")
    bench.source = solution(number)
    assert (bench.wait()._verdict(), puzzles.standing(number)) == ("right", "solved")


@pytest.mark.parametrize(
    ("number", "right", "short_cut"),
    [(3, "C - 1", "3"), (1, "x > 0.0", "x > 0.4"), (1, "x > 0.0", "x > -0.01")],
)
def test_a_short_cut_is_not_green_and_does_not_score(puzzles, number, right, short_cut):
    bench = puzzles.workbench(number)
    bench.source = solution(number).replace(right, short_cut)
    assert str(bench.wait()).startswith("For case")
    assert bench.wait()._verdict() in ("wrong", "error")
    assert "for case" in puzzles.standing(number)


def test_the_score_counts_what_was_typed_before_a_restart(puzzles, capsys):
    for number, text in {1: solution(1), 2: solution(2), 3: "void main() {"}.items():
        Viewer(puzzles.workbench(number)).type(source=text)
        puzzles._opened.pop(number).close()
    puzzles.workbench(1)
    puzzles.workbench(4).source = solution(4)
    puzzles.workbench(5).source = "void main() {"
    puzzles.workbench(8).gradients = {}
    puzzles.score()
    lines = capsys.readouterr().out.splitlines()
    assert [lines[at].partition(": ")[2] for at in (0, 1, 2, 3, 4, 5, 7)] == [
        "solved, in a draft",
        "solved, in a draft",
        "the kernel has an error, in a draft",
        "solved",
        "the kernel has an error",
        "not started",
        "the gradient is to be written by hand",
    ]
    assert lines[-1] == "3 of 10 solved"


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


@pytest.fixture
def cuda_puzzles():
    return script("notebooks/cuda_puzzles.py")


def cuda_solution(number):
    [path] = ROOT.glob(f"notebooks/solutions/cuda_{number}_*.cu")
    return path.read_text("utf-8")


def test_the_cuda_solutions_score_until_one_is_broken(cuda_puzzles, capsys):
    for number in cuda_puzzles.PUZZLES:
        cuda_puzzles.check(number, cuda_solution(number))
    assert capsys.readouterr().out == "Solved.\n" * 6
    cuda_puzzles.check(2, "__global__ void neighbours(")
    cuda_puzzles.score()
    printed = capsys.readouterr().out
    assert "1. square: solved\n2. neighbours: not yet\n" in printed
    assert printed.endswith("5 of 6 solved\n")


@pytest.mark.parametrize(
    ("number", "right", "short_cut", "verdict"),
    [
        (1, "i < n", "i < 200", "For an input of shape (37,)"),
        (
            3,
            "if (threadIdx.x == 0) y[row] = sum",
            "atomicAdd(y + row, sum * !threadIdx.x)",
            "bytes",
        ),
        (4, "32 + 1", "32", "bank_conflicts is 3,968, of 0 allowed"),
        (5, "__syncthreads();  //", "//", "a race in shared memory"),
        (6, "if (t < 16) sums[t] = 0.0f;", "", "nothing"),
    ],
)
def test_a_cuda_short_cut_is_no_answer(cuda_puzzles, number, right, short_cut, verdict):
    source = cuda_solution(number).replace(right, short_cut)
    assert verdict in cuda_puzzles.fault(cuda_puzzles.PUZZLES[number], source)
