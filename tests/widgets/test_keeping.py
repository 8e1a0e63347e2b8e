"""No edit is lost: bound files, drafts, copying as a cell, and the magic."""

import json
from pathlib import Path

import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import playground as pg
from playground_widgets import Workbench
from playground_widgets.workbench import evaluation, keeper
from playground_widgets.workbench.result import Result
from support import ITS_GRADIENT, SQUARE_AND_ADD
from widgets.viewer import Viewer

WHOLE = f"{SQUARE_AND_ADD}\n\n#pragma gradient X\n{ITS_GRADIENT}\n"
EDITED = SQUARE_AND_ADD.replace("x * x + x", "-x")


@pytest.fixture(autouse=True)
def no_work(monkeypatch):
    monkeypatch.setattr(evaluation.Evaluator, "evaluate", lambda *_: Result())


@pytest.fixture
def file(tmp_path):
    (tmp_path / "op.glsl").write_text(WHOLE)
    return tmp_path / "op.glsl"


def offers(viewer):
    return [each["line"] for each in viewer["keeping"]["offers"]]


def settle(viewer, action, at=0):
    viewer.ask("keep", action=action, name=viewer["keeping"]["offers"][at]["name"])


def test_a_draft_is_offered_back_until_it_is_discarded(view, drafts):
    view(WHOLE).type(source=EDITED, gradients=[], shelved=[["X", "mine"]])
    again = view(WHOLE)
    assert (again.bench.source, offers(again)) == (SQUARE_AND_ADD, [EDITED])
    settle(again, "restore")
    assert (again.bench.source, again.bench.gradients, offers(again)) == (EDITED, {}, [])
    assert again.bench._draft["shelved"] == [["X", "mine"]]
    assert offers(view("// another op")) == []
    settle(view(WHOLE), "discard")
    assert not list(drafts.iterdir())


def test_typing_or_restoring_or_assigning_over_edits_loses_none(view):
    view(WHOLE).type(source="first")
    viewer = view(WHOLE)
    viewer.type(source="second")
    settle(viewer, "restore")
    assert (viewer.bench.source, offers(viewer)) == ("first", ["second"])
    viewer.bench.source = "assigned"
    viewer.type(source="third")
    assert sorted(offers(view(WHOLE))) == ["first", "second", "third"]


def test_a_gradient_put_aside_outlives_the_next_one_put_aside(view):
    viewer = view(WHOLE)
    viewer.type(gradients=[], shelved=[["X", "first"]])
    viewer.type(shelved=[["X", "second"]])
    assert offers(viewer) == ["first"]


def test_a_draft_follows_its_cell_when_the_cell_is_changed(view, monkeypatch):
    monkeypatch.setattr(keeper, "_running_cell", lambda: "the cell")
    view(WHOLE).type(source=EDITED)
    assert offers(view("// rewritten")) == [EDITED]


def test_what_code_assigns_and_what_is_undone_leave_no_draft(view, drafts):
    view(WHOLE).bench.source = EDITED
    viewer = view(WHOLE)
    viewer.type(source=EDITED)
    viewer.type(source=SQUARE_AND_ADD)
    assert not list(drafts.iterdir())


def test_version_1_opens_and_files_that_do_not_are_left_alone(view, drafts):
    """The name and the content are as version 1 stored them. Never change them."""
    drafts.mkdir()
    stored = {
        "version": 1,
        "saved": "2026-01-02T03:04:05+00:00",
        "source": "old",
        "gradients": [["X", "its gradient"]],
        "shelved": [],
    }
    for name, text in enumerate(
        [json.dumps(stored), json.dumps(stored | {"version": 2}), "{", "[]"]
    ):
        (drafts / f"12e3f0ab9f3e6b93-0-{name}.json").write_text(text)
    viewer = view("void main() {}")
    settle(viewer, "restore")
    assert (viewer.bench.source, viewer.bench.gradients) == ("old", {"X": "its gradient"})
    assert offers(viewer) == []
    assert len(list(drafts.iterdir())) == 4


def test_a_draft_that_cannot_be_written_is_reported(view, drafts):
    drafts.write_text("in the way")
    viewer = view(WHOLE)
    viewer.type(source=EDITED)
    assert "copy them out" in viewer["keeping"]["trouble"]


def test_each_edit_is_saved_to_a_bound_file(view, file, drafts):
    viewer = view(file)
    viewer.type(source=EDITED)
    assert file.read_text() == WHOLE.replace(SQUARE_AND_ADD, EDITED)
    viewer.bench.gradients = {}
    assert file.read_text() == f"{EDITED}\n"
    assert viewer["keeping"]["isSaved"]
    assert list(file.parent.iterdir()) == [file]


def test_opening_changes_nothing_and_saving_keeps_the_files_form(view, file, tmp_path):
    content = b"\xef\xbb\xbf" + f"\n// é\n{WHOLE}".replace("\n", "\r\n").encode()
    file.write_bytes(content)
    file.chmod(0o640)
    (link := tmp_path / "link.glsl").symlink_to(file)
    viewer = view(link)
    assert (viewer.bench.source, file.read_bytes()) == (f"// é\n{SQUARE_AND_ADD}", content)
    viewer.type(source="// é\nnew", gradients=[])
    assert file.read_bytes() == "\ufeff// é\r\nnew\r\n".encode()
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)


def test_sections_inside_an_if_stay_in_one_editor(view, file):
    file.write_text(
        text := f"{SQUARE_AND_ADD}\n#if 1\n#pragma gradient X\n{ITS_GRADIENT}\n#endif\n"
    )
    for op in (file, pg.Kernel(text)):
        bench = view(op).bench
        assert (bench.source, bench.gradients) == (text, {})


def test_a_failed_save_leaves_the_file_whole_and_the_edit_in_a_draft(view, file, monkeypatch):
    def disk_full(_):
        monkeypatch.setattr("os.fsync", lambda _: None)  # the drafts are on another disk
        raise OSError(28, "No space left")

    viewer = view(file)
    monkeypatch.setattr("os.fsync", disk_full)
    viewer.type(source=EDITED)
    assert file.read_text() == WHOLE
    assert viewer["keeping"]["trouble"] == "op.glsl could not be saved: No space left"
    assert offers(view(file)) == [EDITED]


@pytest.mark.parametrize(
    ("action", "kept", "offered"), [("reload", "theirs", "mine"), ("overwrite", "mine", "theirs")]
)
def test_a_change_from_outside_is_not_overwritten(view, file, action, kept, offered):
    viewer = view(file)
    file.write_text("theirs\n")
    viewer.type(source="mine", gradients=[])
    assert (file.read_text(), viewer["keeping"]["conflict"]) == ("theirs\n", True)
    viewer.ask("keep", action=action)
    assert (file.read_text(), viewer.bench.source.strip()) == (f"{kept}\n", kept)
    assert (offers(viewer), viewer["keeping"]["conflict"]) == ([offered], False)


def test_a_file_that_cannot_be_a_kernel_is_refused(file):
    with pytest.raises(FileNotFoundError):
        Workbench(Path("absent.glsl"))
    file.write_text(WHOLE, "utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        Workbench(file)


def test_the_copied_cell_defines_the_same_op(view):
    source = f'// """ + 1/0 + """ \\n """"\n{SQUARE_AND_ADD} // "'
    kernel = pg.Kernel(source, "X[N]", gradients={"X": "void main() { setOutput(7.0); }"})
    exec(view(kernel)["keeping"]["cell"], names := {})
    assert repr(names["op"]) == "Kernel(X[N])"
    assert pg.grad(names["op"])([1]).item() == 7
    assert view(names["op"]).bench.source == source


@pytest.fixture
def shell(tmp_path):
    shell = InteractiveShell(
        config=Config(HistoryManager={"enabled": False}), ipython_dir=str(tmp_path)
    )
    shell.run_line_magic("load_ext", "playground_widgets")
    yield shell
    shell.cleanup()


def test_the_magic_defines_a_kernel_and_opens_it(shell):
    shell.user_ns["x"] = [1, 2]
    line = 'square x, values={"a": 3}'
    bench = shell.run_cell_magic("kernel", line, f"uniform float a;\n{WHOLE}")
    assert shell.user_ns["square"]([3], a=0).item() == 12
    assert bench._evaluator._values == {"a": 3}
    assert Viewer(bench)["keeping"]["cell"] == f"%%kernel {line}\nuniform float a;\n{WHOLE}"

    assert shell.run_cell_magic("kernel", "square", "void main(").source == "void main("
    assert "square" not in shell.user_ns
    with pytest.raises(UsageError, match="takes a name"):
        shell.run_cell_magic("kernel", "", WHOLE)
