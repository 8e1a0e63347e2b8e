"""A source reads only the files beside it, and cannot crash or hang the process."""

import os
import signal
import threading

import numpy as np
import pytest

import playground as pg
from cuda_c.lowered import lowered, run
from playground.compiler import limits
from playground.compiler.frontend.cuda import clang_process

KERNEL = "\n__global__ void k(int* y) { *y = VALUE; }"
MACRO_BOMB = "#define A0 1+\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(60))


def value_of(before, folder=None, options=()):
    run(lowered(before + KERNEL, "k", options, folder), y := np.zeros(1, np.int32))
    return y[0]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "outside.h").write_text("#define VALUE 1")
    (tmp_path / "own/sub").mkdir(parents=True)
    (tmp_path / "own/two.h").write_text("\ufeff#pragma once\r\nenum { VALUE = 2 };", "utf-8")
    (tmp_path / "own/sub/a.h").write_text('#include "b.h"\n#include "../two.h"')
    (tmp_path / "own/sub/b.h").write_text('#include "two.h"')
    return tmp_path / "own"


@pytest.mark.parametrize(
    "before",
    [
        '#include "two.h"\n#include "./two.h"',
        "#include <sub/a.h>",
        "#include NAME",
        "#define TEXT(name) #name\n#include TEXT(two.h)",
        '#if __has_include("two.h") && __has_include(<cuda_fp16.h>)\n#define VALUE 2\n#endif',
    ],
)
def test_files_beside_a_kernel_are_included(folder, before):
    assert value_of(before, folder, ['-DNAME="two.h"']) == 2


def test_a_changed_include_is_read_again_and_named_in_errors(folder):
    assert value_of('#include "two.h"', folder) == 2
    (folder / "two.h").write_text("\nenum { VALUE = lost };")
    with pytest.raises(pg.CompileError, match=r"two\.h, line 2"):
        value_of('#include "two.h"', folder)


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_no_other_file_is_seen(folder):
    (folder / "link.h").symlink_to(folder.parent / "outside.h")
    os.mkfifo(folder / "pipe.h")
    names = "../outside.h", folder.parent / "outside.h", "link.h", "pipe.h", "sub"
    before = "".join(
        f'#include "{n}"\n#if __has_include("{n}")\n#define VALUE 1\n#endif\n' for n in names
    )
    before += "#ifndef VALUE\n#define VALUE 3\n#endif"
    assert value_of(before, folder) == value_of(before) == 3


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "CUDA_SECONDS", 0.5)
    clang_process._stop()
    yield
    clang_process._stop()


@pytest.mark.parametrize(
    "before",
    [
        MACRO_BOMB + "#if A60 1\n#endif",
        "#define VALUE " + "!" * 300_000 + "1",
        "#define VALUE " + "*y + " * 3000 + "1",
        "#define VALUE " + "(" * 3000 + "1" + ")" * 3000,
        " " * 1_000_001,
    ],
    ids=["macros", "operators", "a sum", "brackets", "length"],
)
def test_a_bomb_is_refused_and_the_next_source_is_read(impatient, before):
    with pytest.raises(pg.CompileError, match=r"limit|crashed|maximum"):
        value_of(before)
    assert value_of(f"#define VALUE {len(before)}") == len(before)


def test_memory_is_limited(impatient, monkeypatch):
    monkeypatch.setattr(limits, "CLANG_BYTES", 1 << 20)
    with pytest.raises(pg.CompileError, match="limit of 1 MB"):
        value_of("#define VALUE 4 // in little memory")


def test_clangs_debugging_pragmas_do_nothing():
    pragmas = "".join(
        f"#pragma clang __debug {each}\n" for each in ("crash", "overflow_stack", "dump k")
    )
    assert value_of(pragmas + "#define VALUE 5") == 5


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_parse():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        value_of(MACRO_BOMB + "#if A59 1\n#endif")
    assert value_of("#define VALUE 6") == 6


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_a_reader_of_its_own():
    assert value_of("#define VALUE 7") == 7
    if not (child := os.fork()):
        try:
            os._exit(int(value_of("#define VALUE 8")))
        finally:
            os._exit(1)
    assert value_of("#define VALUE 9") == 9
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 8


def test_a_missing_libclang_is_named(impatient, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(ImportError, match=r"kernel-playground\[cuda-c\]"):
        value_of("#define VALUE 10")
