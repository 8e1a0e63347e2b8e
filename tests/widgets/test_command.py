"""The `kernel-playground` command, up to where it starts JupyterLab."""

import json
import re
import sys
from pathlib import Path

import pytest

from playground_widgets.launcher import command, course, file_notebook, lab

ROOT = Path(__file__).parents[2]
KERNEL = "void main() { setOutput(2.0 * getXAtOutCoords()); }"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the notebook, the flags and the cell that JupyterLab would have got."""
    served = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "find_spec", lambda name: name)
    monkeypatch.setattr(lab, "serve", lambda *arguments: served.append(arguments))

    def run(*arguments):
        command.main([*map(str, arguments)])
        return served.pop()

    return run


def contents(folder):
    paths = (each for each in folder.rglob("*") if each.is_file() and each.name != course.RECORD)
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in paths}


def test_the_copy_has_every_notebook_and_its_links_lead_somewhere(run, tmp_path):
    first, flags, cell = run()
    folder = tmp_path / "kernel-playground-course"
    assert (first, flags, cell) == (min(folder.glob("*.ipynb")), [], None)
    names = {each.name for each in folder.iterdir()} - {course.RECORD, "docs"}
    assert names == {each.name for each in ROOT.glob("notebooks/[!._]*")}
    others = {name for name in names if not name.endswith(".ipynb")}
    assert others == {"puzzles.py", "cuda_puzzles.py", "solutions"}
    for page in [*folder.glob("*.ipynb"), *folder.glob("docs/*.md")]:
        for link in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|png))", page.read_text("utf-8")):
            assert (page.parent / link).is_file(), (page.name, link)


def test_a_second_run_keeps_a_changed_notebook_and_says_so(run, capsys, monkeypatch):
    first, *_ = run("--folder", "my course")
    assert "Kept" not in capsys.readouterr().err
    first.write_text("mine")
    first.with_name("puzzles.py").unlink()
    monkeypatch.chdir(first.parent)  # where it makes no copy inside the copy
    assert run()[0] == first
    assert contents(first.parent) == course.files() | {first.name: b"mine"}
    assert f"Kept, as you have changed them: {first.name}\n" in capsys.readouterr().err


def test_a_new_release_replaces_only_what_was_not_changed(tmp_path):
    (tmp_path / "theirs").write_bytes(b"mine")
    course.copy(dict.fromkeys(["untouched", "changed", "same", "dropped"], b"1"), tmp_path)
    for name in ("changed", "same"):
        (tmp_path / name).write_bytes(b"mine")
    release = dict.fromkeys(["untouched", "changed", "theirs", "a/new"], b"2") | {"same": b"1"}
    assert course.copy(release, tmp_path) == course.Outcome(
        added=["a/new"],
        updated=["untouched"],
        kept=["theirs", "same"],
        kept_though_outdated=["changed"],
    )
    mine = dict.fromkeys(["changed", "same", "theirs"], b"mine")
    assert contents(tmp_path) == release | mine | {"dropped": b"1"}
    (tmp_path / "changed").write_bytes(b"1")  # an edit that was undone
    assert course.copy(release, tmp_path).updated == ["changed"]


SHA256_OF_1 = "6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b"


@pytest.mark.parametrize(
    ("record", "then"),
    [
        (json.dumps({"version": 1, "sha256": {"a": SHA256_OF_1}}), b"2"),
        (json.dumps({"version": 2, "sha256": {"a": SHA256_OF_1}}), b"1"),
        *((damaged, b"1") for damaged in ["", "[]", "{}", '{"version": 1, "sha256": 3}']),
    ],
)
def test_only_a_sound_record_lets_a_file_be_replaced(tmp_path, record, then):
    (tmp_path / "a").write_bytes(b"1")
    (tmp_path / course.RECORD).write_text(record)
    course.copy({"a": b"2"}, tmp_path)
    assert contents(tmp_path) == {"a": then}


ODD_NAMES = ["op.glsl", "op", ".op.txt", "it's {é} 核 #1.glsl"]
if sys.platform != "win32":
    ODD_NAMES += ["""a"'); raise SystemExit #\\\n.glsl"""]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_files_notebook_opens_a_workbench_on_it(run, tmp_path, name):
    (tmp_path / name).write_text(KERNEL)
    path, _, cell = run(name)
    assert path.parent == tmp_path
    assert not path.name.startswith(".")
    assert [each["source"] for each in json.loads(path.read_bytes())["cells"]] == [cell]
    exec(cell, names := {})
    assert names["bench"].source.strip() == KERNEL
    names["bench"].close()

    path.write_text("mine")
    assert run(name)[0].read_text() == "mine"


def test_a_files_notebook_is_valid():
    nbformat = pytest.importorskip("nbformat", exc_type=ImportError)  # it cannot load under Wine 8
    nbformat.validate(json.loads(file_notebook.content(Path("op.glsl"))))


def test_a_notebook_is_opened_as_it_is_and_other_flags_go_to_jupyterlab(run, tmp_path):
    (tmp_path / "a.ipynb").write_text("{}")
    flags = ["--no-browser", "--port=8890"]
    assert run("--no-browser", "--port", "8890", "a.ipynb") == (tmp_path / "a.ipynb", flags, None)
    assert contents(tmp_path) == {"a.ipynb": b"{}"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.glsl"], "there is no file .*missing.glsl"),
        (["folder"], "folder is a folder; name a kernel's file, or put --folder before it"),
        (["binary"], "binary is not UTF-8 text"),
        (["--folder", "binary"], "binary is a file; choose a folder"),
        (["--folder", "binary/below"], "cannot use .*binary"),
        (["binary", "other"], "one file at a time, but also got other"),
        (["binary", "--folder", "folder"], "not allowed with"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(run, tmp_path, capsys, arguments, message):
    (tmp_path / "folder").mkdir()
    (tmp_path / "binary").write_bytes(b"\xff\xfe")
    with pytest.raises(SystemExit) as ended:
        run(*arguments)
    assert re.search(message, f"{ended.value}{capsys.readouterr().err}")
    assert [*contents(tmp_path)] == ["binary"]


def test_without_jupyterlab_the_course_is_still_copied(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    with pytest.raises(SystemExit, match=r"pip install jupyterlab.*01_custom_op\.ipynb"):
        command.main(["--folder", str(tmp_path)])
    assert contents(tmp_path) == course.files()
