"""No edit is lost: bound files and drafts."""

import json
import shutil
import sys
import time
from pathlib import Path

import pytest

import playground as pg
from playground_widgets import Workbench
from playground_widgets.workbench import evaluation, keeper
from playground_widgets.workbench.result import Result
from support import ITS_GRADIENT, SQUARE_AND_ADD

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
    """Those that it shows unasked."""
    return [each["line"] for each in viewer["keeping"]["offers"] if not each["isQuiet"]]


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


def test_every_gradient_put_aside_is_in_the_draft(view):
    shelved = [["X", "first"], ["X", "second"]]
    view(WHOLE).type(gradients=[], shelved=shelved)
    settle(viewer := view(WHOLE), "restore")
    assert viewer.bench._draft["shelved"] == shelved


def test_typing_that_crosses_a_restore_loses_neither(view):
    """The browser sent both while the notebook's kernel was busy."""
    view(WHOLE).type(source="restored")
    viewer = view(WHOLE)
    before = viewer.bench._draft
    settle(viewer, "restore")
    viewer.bench.set_state({"_draft": before | {"id": "late", "by": "typing", "source": "typed"}})
    assert sorted(offers(view(WHOLE))) == ["restored", "typed"]


def test_an_edit_that_the_browser_held_is_offered_in_its_own_cell(view, monkeypatch):
    monkeypatch.setattr(keeper, "_running_cell", lambda: "one")
    held = view(WHOLE).bench._draft | {"source": "held"}
    monkeypatch.setattr(keeper, "_running_cell", lambda: "two")
    (other := view(WHOLE)).ask("keep", action="rescue", draft=held)
    assert other["keeping"]["rescued"] == [held["id"]]
    monkeypatch.setattr(keeper, "_running_cell", lambda: "one")
    assert offers(view("// rewritten")) == ["held"]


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


def test_a_draft_of_format_1_opens_whole(view, drafts):
    """Release 40d18b0 wrote the fixture. Never change it."""
    shutil.copytree(Path(__file__).with_name("drafts_1"), drafts)
    viewer = view("#pragma signature X, W\nvoid main() {}")
    settle(viewer, "restore")
    assert viewer.bench.source == (
        "#pragma signature X, W\n// x \N{MULTIPLICATION SIGN} w\n"
        "void main() { setOutput(getXAtOutCoords() * getWAtOutCoords()); }"
    )
    assert viewer.bench.gradients == {
        "X": "void main() { setOutput(getDyAtOutCoords() * getWAtOutCoords()); }"
    }
    assert viewer.bench._draft["shelved"] == [
        ["W", "void main() { setOutput(getDyAtOutCoords()); }"]
    ]


def test_drafts_that_cannot_be_read_are_left_alone(view, drafts):
    view(WHOLE).type(source=EDITED)
    (good,) = drafts.iterdir()
    later = json.dumps(json.loads(good.read_text()) | {"version": 2})
    for at, text in enumerate([later, "{", "[]"]):
        good.with_stem(f"{good.stem}{at}").write_text(text)
    settle(viewer := view(WHOLE), "discard")
    assert (offers(viewer), len(list(drafts.iterdir()))) == ([], 3)


def test_nothing_is_replaced_that_cannot_be_kept(view, file, drafts):
    drafts.write_text("in the way")
    viewer = view(file)
    file.write_text("theirs")
    viewer.type(source="mine")
    for action in ("reload", "overwrite"):
        viewer.ask("keep", action=action)
        assert viewer["notice"]["isError"]
        viewer.type(source="mine")
        assert (viewer.bench.source, file.read_text()) == ("mine", "theirs")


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
    assert set(file.parent.iterdir()) == {file, drafts}


def test_opening_changes_nothing_and_saving_keeps_the_files_form(view, file):
    content = b"\xef\xbb\xbf" + f"\n// é\n{WHOLE}".replace("\n", "\r\n").encode()
    file.write_bytes(content)
    viewer = view(file)
    assert (viewer.bench.source, file.read_bytes()) == (f"// é\n{SQUARE_AND_ADD}", content)
    viewer.type(source="// é\nnew", gradients=[])
    assert file.read_bytes() == "\ufeff// é\r\nnew\r\n".encode()


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_saving_keeps_a_link_and_the_mode(view, file, tmp_path):
    file.chmod(0o640)
    (link := tmp_path / "link.glsl").symlink_to(file)
    view(link).type(source="new", gradients=[])
    assert file.read_text() == "new\n"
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
        if any(file.parent.glob(".*.tmp")):  # the drafts are on another disk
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
    assert (file.read_text(), viewer["keeping"]["conflict"]) == ("theirs\n", "changed")
    viewer.ask("keep", action=action)
    assert (file.read_text(), viewer.bench.source.strip()) == (f"{kept}\n", kept)
    assert (offers(viewer), viewer["keeping"]["conflict"]) == ([offered], None)
    viewer.type(source=f"{kept} and more")
    settle(viewer, "restore", at=viewer.bench.drafts.index(f"{offered}\n"))
    assert file.read_text() == f"{offered}\n"
    assert viewer.bench.drafts[0] == f"{kept} and more\n"
    assert WHOLE in viewer.bench.drafts


def test_saved_is_taken_back_as_soon_as_the_file_changes(view, file):
    def soon(is_saved, conflict):
        deadline, wanted = time.monotonic() + 30, {"isSaved": is_saved, "conflict": conflict}
        while not viewer["keeping"].items() >= wanted.items():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    viewer = view(file)
    file.write_text("theirs")
    soon(False, "changed")
    file.write_text(WHOLE + "\n")
    soon(True, None)
    file.unlink()
    soon(False, "deleted")
    viewer.ask("keep", action="reload")
    assert viewer["notice"]["text"] == "op.glsl could not be loaded: No such file or directory"
    viewer.ask("keep", action="overwrite")
    assert (file.read_text(), viewer["keeping"]["isSaved"]) == (WHOLE, True)


def test_a_file_that_no_draft_can_hold_is_not_overwritten(view, file):
    viewer = view(file)
    file.write_bytes(b"\xff")
    viewer.ask("keep", action="overwrite")
    assert file.read_bytes() == b"\xff"
    assert viewer["notice"]["text"].startswith("op.glsl was left as it is")


@pytest.mark.parametrize("heading", ["#pragma gradient X // why", "/* why */ #pragma gradient X"])
def test_a_comment_beside_a_heading_stays_in_the_file(view, file, heading):
    file.write_text(WHOLE.replace("#pragma gradient X", heading))
    viewer = view(file)
    viewer.type(source=viewer.bench.source.replace("x * x", "x"))
    assert "why" in file.read_text()


def test_a_file_that_cannot_be_a_kernel_is_refused(file):
    with pytest.raises(FileNotFoundError):
        Workbench(Path("absent.glsl"))
    file.write_text(WHOLE, "utf-16")
    with pytest.raises(ValueError, match="not UTF-8"):
        Workbench(file)
