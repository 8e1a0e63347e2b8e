import os
import stat
import sys
from pathlib import Path
from unittest import mock

import pytest

import playground as pg
from playground.kernel import files

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs pipes, devices or links")

FORWARD = """\
#define TWO 2.0
uniform float gain = 1.0;  // range(0, 4), é
void main() {
  setOutput(gain * TWO * getX(getOutputCoords() + 1) * getW(0));
}
"""
PRAGMAS = "#pragma signature X[N], W[1] -> [N]\n#pragma out_of_bounds zero\n"
OF_X = "float scale() { return TWO; }\nvoid main() { setOutput(scale()); }\n"
OF_W = "void main() { setOutput(10.0 * scale()); }\n"
FILE = f"{PRAGMAS}{FORWARD}\n#pragma gradient X\n{OF_X}\n#pragma gradient W\n{OF_W}"
OTHER_X = OF_X.replace("TWO", "7.0")


def behaviour(kernel):
    x, w = pg.tensor([1.0, 2.0]), pg.tensor([3.0])
    gradients = pg.grad(kernel, (0, 1))(x, w)
    return [each.numpy().tolist() for each in (kernel(x, w, gain=2), *gradients)]


KERNELS = {
    "a file": (FILE, {}),
    "arguments alone": (
        FORWARD.rstrip() + " // no newline \\",
        {
            "signature": "X[N],  // the data\n W[1] -> [N]",
            "gradients": {"X": "\ufeff" + OF_X, "W": "// mine\n#pragma gradient W\n" + OF_W},
            "out_of_bounds": "clamp",
        },
    ),
    "arguments over pragmas": (
        FILE,
        {"signature": "X[N], W[M] -> [1]", "gradients": {"X": OTHER_X}, "out_of_bounds": "clamp"},
    ),
    "lines that know their numbers": (
        f"{FORWARD}#pragma gradient X\n{OF_X}#pragma gradient W\n{OF_W}".replace(
            "gain *", "float(__LINE__) *"
        ).replace("10.0", "float(__LINE__)"),
        {
            "signature": "X[N], W[1] -> [N]",
            "gradients": {"X": "\n\n" + OF_X.replace("TWO", "float(__LINE__)")},
            "out_of_bounds": "zero",
        },
    ),
    "directives in an overridden gradient": (
        f"{FORWARD}#if 1\n#pragma gradient X\n{PRAGMAS}#define TEN 10.0\n{OF_X}#endif\n"
        f"#pragma gradient W\n{OF_W.replace('10.0', 'TEN')}",
        {"gradients": {"X": OTHER_X}},
    ),
}


@pytest.mark.parametrize(("source", "arguments"), KERNELS.values(), ids=KERNELS)
def test_a_file_holds_the_whole_op(source, arguments, tmp_path):
    kernel, first, second = pg.Kernel(source, **arguments), tmp_path / "a.glsl", tmp_path / "b.glsl"
    kernel.save(first)
    loaded = pg.Kernel.load(str(first))
    assert behaviour(loaded) == behaviour(kernel)
    assert loaded._definition.uniforms == kernel._definition.uniforms
    loaded.save(second)
    assert second.read_bytes() == first.read_bytes()
    assert sorted(tmp_path.iterdir()) == [first, second]


def test_arguments_are_written_as_a_person_would():
    kernel = pg.Kernel(
        FORWARD, "X[N], W[1] -> [N]", gradients={"X": OF_X, "W": OF_W}, out_of_bounds="zero"
    )
    assert files.as_one_text(kernel._definition.texts) == FILE


def test_a_given_adjoint_takes_the_place_of_the_gradients_that_it_covers():
    adjoint = "#pragma adjoint W, X\nvoid main() { addGradW(0, 1.0); }\n"
    text = files.as_one_text(pg.Kernel(FILE, gradients={"X": adjoint})._definition.texts)
    assert text.rstrip() == f"{PRAGMAS}{FORWARD}\n{adjoint}".rstrip()


def test_what_cannot_be_one_text_is_refused(tmp_path):
    source = FILE + "#undef TWO\n#define TWO 3.0\n"
    with pytest.raises(ValueError, match="cannot be written as one text"):
        pg.Kernel(source, gradients={"X": OF_X}).save(tmp_path / "k.glsl")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "saved",
    [
        FILE.replace("\n", "\r\n").encode(),
        FILE.replace("\n", "\r").encode(),
        FILE.encode("utf-8-sig"),
        FILE.replace(" ", "\t").encode(),
        FILE.replace("\n", "  // \u2212 \u201c\u00a0\u2028 \U0001f642\n").rstrip().encode(),
        b"#pragma format 1\n" + FILE.encode(),
    ],
    ids=["CRLF", "CR", "BOM", "tabs", "comments", "format"],
)
def test_files_as_people_save_them(saved, tmp_path):
    (tmp_path / "k.glsl").write_bytes(saved)
    assert behaviour(pg.Kernel.load(tmp_path / "k.glsl")) == [[24, 0], [2, 2], [20]]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (FILE.encode("utf-16"), "k.glsl is not UTF-8"),
        (FILE.encode("cp1252"), "k.glsl is not UTF-8"),
        (FILE.encode() + b" " * 200_000, "limit is 100,000"),
        (b"", "there is no 'void main"),
    ],
    ids=["UTF-16", "Windows-1252", "long", "empty"],
)
def test_files_that_are_refused(saved, message, tmp_path):
    (tmp_path / "k.glsl").write_bytes(saved)
    with pytest.raises((ValueError, pg.CompileError), match=message):
        pg.Kernel.load(tmp_path / "k.glsl")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "k.glsl"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*k\.glsl"):
        pg.Kernel(FILE).save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.fixture
def held_open(tmp_path, monkeypatch):
    """A file that cannot be renamed over: really so on Windows, and elsewhere by pretence."""

    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    (path := tmp_path / "k.glsl").write_text("old" * 1000)
    if sys.platform != "win32":
        monkeypatch.setattr(os, "replace", refuse)
    with path.open():
        yield path


def test_saving_while_the_file_is_open_elsewhere(held_open, tmp_path):
    pg.Kernel(FILE).save(held_open)
    assert (held_open.read_bytes(), list(tmp_path.iterdir())) == (FILE.encode(), [held_open])


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing", [0, 1, 2], ids=["draft", "copy", "file"])
def test_a_failed_save_leaves_an_open_file_as_it_was(held_open, failing, error):
    outcomes = [error if at == failing else None for at in range(4)]
    with mock.patch("os.fsync", side_effect=outcomes), pytest.raises(type(error)):
        pg.Kernel(FILE).save(held_open)
    assert (held_open.read_text(), list(held_open.parent.iterdir())) == ("old" * 1000, [held_open])


def test_old_text_that_cannot_be_put_back_is_kept_beside_the_file(held_open):
    with (
        mock.patch("os.fsync", side_effect=[None, None, *[OSError(5, "Input/output error")] * 2]),
        pytest.raises(OSError, match="its old text is in") as caught,
    ):
        pg.Kernel(FILE).save(held_open)
    (copy,) = held_open.parent.glob("*.old")
    assert copy.name in str(caught.value)
    assert copy.read_text() == "old" * 1000


def test_a_file_that_is_open_only_for_a_moment_is_still_replaced_in_one_step(tmp_path):
    (path := tmp_path / "k.glsl").write_text("old")
    before = path.stat().st_ino
    with mock.patch("os.replace", wraps=os.replace, side_effect=[PermissionError, mock.DEFAULT]):
        pg.Kernel(FILE).save(path)
    assert path.read_text("utf-8") == FILE
    assert path.stat().st_ino != before


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows lets a reader forbid writing")
def test_a_locked_file_is_refused(tmp_path):
    import _winapi

    (path := tmp_path / "k.glsl").write_text("old")
    only_readers = 1
    handle = _winapi.CreateFile(
        str(path), _winapi.GENERIC_READ, only_readers, 0, _winapi.OPEN_EXISTING, 0, 0
    )
    with pytest.raises(PermissionError, match=r"another program has it locked.*k\.glsl"):
        pg.Kernel(FILE).save(path)
    _winapi.CloseHandle(handle)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@posix_only
def test_saving_keeps_a_link_and_the_mode(tmp_path):
    path, link = tmp_path / "k.glsl", tmp_path / "link.glsl"
    path.touch(0o600)
    link.symlink_to(path)
    pg.Kernel(FILE).save(link)
    assert link.is_symlink()
    assert (path.read_text("utf-8"), path.stat().st_mode & 0o777) == (FILE, 0o600)


def test_a_file_of_format_1_opens_whole(tmp_path):
    """The fixture stands for users' files, so it is never edited."""
    path = Path(__file__).with_name("format_1.glsl")
    kernel = pg.Kernel.load(path)
    x, w, b = pg.tensor([1.0, 2.0]), pg.tensor([3.0]), pg.tensor(1.0)
    assert kernel(x, w, b, gain=2).numpy().tolist() == [25, 1]
    gradients = [each.numpy().tolist() for each in pg.grad(kernel, (0, 1, 2))(x, w, b)]
    assert gradients == [[0, 60], [40], 2]
    kernel.save(tmp_path / "k.glsl")
    assert (tmp_path / "k.glsl").read_text("utf-8") == path.read_text("utf-8")


def test_pasted_text_is_saved_as_it_was_typed(tmp_path):
    pasted = FILE.replace(" ", "\u00a0").replace("Output", "\u200bOutput") + "#pragma once\n"
    pg.Kernel(pasted).save(tmp_path / "k.glsl")
    assert (tmp_path / "k.glsl").read_text("utf-8") == pasted
    assert behaviour(pg.Kernel.load(tmp_path / "k.glsl")) == behaviour(pg.Kernel(FILE))


def a_device(path):
    try:
        os.mknod(path, stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
    except PermissionError:
        pytest.skip("only root can make a device")


@posix_only
@pytest.mark.parametrize("through_a_link", [False, True])
@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda path: path.touch(0o444), PermissionError, "read-only"),
        (lambda path: os.mkfifo(path), OSError, "not a regular file"),
        (a_device, OSError, "not a regular file"),
        (Path.mkdir, IsADirectoryError, "names a directory"),
        (lambda path: path.symlink_to(path), OSError, "symbolic links"),
    ],
    ids=["read-only", "FIFO", "device", "directory", "loop"],
)
def test_only_a_writable_file_is_replaced(make, error, message, through_a_link, tmp_path):
    path, link = tmp_path / "k.glsl", tmp_path / "link.glsl"
    make(path)
    link.symlink_to(path)
    before, given = path.lstat()[:7], link if through_a_link else path
    with pytest.raises(error, match=message) as caught:
        pg.Kernel(FILE).save(given)
    assert caught.value.filename == str(given)
    assert (path.lstat()[:7], sorted(tmp_path.iterdir())) == (before, [path, link])


def test_a_directory_that_is_not_there_does_not_become_a_file(tmp_path):
    with pytest.raises(IsADirectoryError):
        pg.Kernel(FILE).save(f"{tmp_path}/kernels/")
    assert not list(tmp_path.iterdir())


@posix_only
def test_saving_through_a_dangling_link_makes_its_file(tmp_path):
    path, link, usual = tmp_path / "k.glsl", tmp_path / "link.glsl", tmp_path / "usual"
    link.symlink_to(path.name)
    usual.touch()
    pg.Kernel(FILE).save(link)
    assert link.is_symlink()
    assert (path.read_text("utf-8"), path.stat().st_mode) == (FILE, usual.stat().st_mode)


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="needs root")
def test_a_file_that_root_saves_keeps_its_owner(tmp_path):
    path = tmp_path / "k.glsl"
    path.touch()
    os.chown(path, 1234, 5678)
    pg.Kernel(FILE).save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)
