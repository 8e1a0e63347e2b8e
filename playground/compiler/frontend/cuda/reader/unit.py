"""One parse of a request: the files that clang sees, its errors, and places in those files."""

import ctypes
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from playground.compiler.frontend.cuda.reader.libclang import (
    Cursor,
    Location,
    UnsavedFile,
    clang,
    text,
)
from playground.compiler.frontend.cuda.syntax import Position, Request

ENTRY = "__launched_kernel"
_HERE = Path(__file__).parent
# Neither exists: an empty overlay hides the real file system, and all files are given as text.
_OURS, _THEIRS = os.path.abspath("/cuda"), os.path.abspath("/kernel")
_MAIN, _HEADER = os.path.join(_THEIRS, "<kernel>"), os.path.join(_OURS, "<header>")
_ARGUMENTS = (
    *("-x", "cuda", "--cuda-device-only", "--cuda-gpu-arch=sm_80", "--target=x86_64-linux-gnu"),
    *("-nocudainc", "-nocudalib", "-nostdinc", f"--cuda-path={_OURS}", "-fno-builtin"),
    *("-ivfsoverlay", str(_HERE / "no_files.yaml"), "-I", _THEIRS, "-I", _OURS),
    *("-ferror-limit=0", "-w", "-Wno-c++11-narrowing", "-Wno-register", "-fspell-checking"),
    *("-Xclang", "-disable-pragma-debug-crash", "-fspell-checking-limit=8"),
)
_KEEP_GOING, _SKIP_BODIES = 0x200, 0x40
_ERROR = 3
_HALVES = r"half|bfloat16|CUDART_\w+16"
_COMPLEX = r"\b(?:cuComplex|cufft)\.h"  # without these, a source may have a `cuComplex` of its own
# Each part of the header is read if the source has these words, since reading takes time.
_PARTS = {
    "core.cuh": "",
    "math.cuh": "",
    "composed.cuh": r"rcbrt|exp10|fdim|normcdf|ldexp|scalbn|modf|hypot|norm[34]d|(sin|cos)pi|sincos"
    r"|lrint|lround|gamma[f(]|erfc?inv|frexp|logb|remainder|nextafter|##|\bstd\b|" + _COMPLEX,
    "intrinsics.cuh": r"\b__(?!syncthreads\b)[a-z]\w*(?<!_)\b|atomic|##|cooperative_groups",
    "simd.cuh": r"\b__v[a-z]+[24]\b",
    "vectors.cuh": r"(?:char|short|int|long|float|double)[1-4]|##|" + f"{_HALVES}|{_COMPLEX}",
    "complex.cuh": _COMPLEX,
    "std.cuh": r"\bstd\b",
    "half.cuh": _HALVES,
    "float16.cuh": r"(?<![a-zA-Z])(half2?(?![a-zA-Z_])|half2float|half_as)|2half|CUDART_\w+_FP16",
    "bfloat16.cuh": r"bfloat16|CUDART_\w+_BF16",
    "half_variants.cuh": r"\b__h(?:\w+_(?:sat|relu|nan|mask)|(?:add|sub|mul)2_rn|isnan2"
    r"|(?:eq|ne|[lg][te])u2?|b(?:eq|ne|[lg][te])u?2)\b",
    "groups.cuh": r"cooperative_groups",
}
_OVERLOADS = re.compile(r'__(?:UNARY|BINARY)\((\w+), "\w+"\)')  # likewise, each math function
_COVERED = """
    cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h cuda_fp16.h cuda_bf16.h
    cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h math_constants.h
    vector_types.h assert.h float.h limits.h math.h stddef.h stdint.h stdio.h string.h cassert
    cfloat climits cmath cstddef cstdint cstdio cstring algorithm limits type_traits utility
    cuComplex.h cufft.h array
"""
# Where nvcc only warns of a misplaced `#pragma unroll`, clang fails. On the CPU it has no effect.
_UNROLL = re.compile(r'(#[ \t]*pragma[ \t]+|\b_Pragma\s*\(\s*")unroll\b')


class Diagnostic(NamedTuple):
    message: str
    at: Position
    notes: list[tuple[str, Position]]


@functools.cache
def _index() -> int:
    return int(clang.createIndex(0, 0))


@functools.cache
def _part(name: str) -> str:
    return (_HERE.parent / "include" / name).read_text(encoding="utf-8")


def _header(request: Request) -> str:
    source = "\n".join([request.text, request.kernel or "", request.macros])
    source += "\n".join(each.text for each in request.includes)
    header = "".join(_part(name) for name, words in _PARTS.items() if re.search(words, source))
    if "##" not in source:  # which could paste any name together
        users = source + _OVERLOADS.sub("", header)
        header = _OVERLOADS.sub(lambda m: m[0] * (m[1] in users), header)
    # NVRTC has no <stdint.h>, so its users declare these names themselves.
    own = re.findall(r"\btypedef\b[\w\s:]{1,80}?\b(\w+)\s*;|\busing\s+(\w+)\s*=", source)
    names = {first or second for first, second in own}
    return re.sub(r"(?m)^typedef .* (\w+);$", lambda m: "" if m[1] in names else m[0], header)


def user_files(request: Request) -> dict[str, bytes]:
    texts = {"": request.text, **{each.name: each.text for each in request.includes}}
    return {  # an unknown pragma, of the same length
        name: _UNROLL.sub(r"\1UNROLL", each).encode(errors="replace")
        for name, each in texts.items()
    }


class Unit:
    def __init__(self, request: Request, files: dict[str, bytes]) -> None:
        self.files = files
        self.kernel_name = request.kernel or ""
        self._macros = request.macros
        self._names = {os.path.join(_THEIRS, name) if name else _MAIN: name for name in files}
        self._contents = {os.path.join(_OURS, name): b"" for name in _COVERED.split()}
        for each in request.includes:  # a second spelling must not be a second file
            alias = f'#include "{os.path.join(_THEIRS, each.name)}"\n'
            self._contents[os.path.join(_THEIRS, each.directory, each.spelling)] = alias.encode()
        self._contents.update({path: files[name] for path, name in self._names.items()})
        if request.kernel:
            self._contents[_MAIN] += f"\n\n;auto {ENTRY} = &{request.kernel};\n".encode()
        # The options' macros come after the header, whose own names they must not change.
        self._contents[_HEADER] = (_header(request) + request.macros).encode(errors="replace")
        arguments = [*_ARGUMENTS, f"-std={request.standard}", "-include", _HEADER]
        self._handle = self._parse(arguments, _KEEP_GOING | (0 if request.kernel else _SKIP_BODIES))
        self.root: Cursor = clang.getTranslationUnitCursor(self._handle)
        self._paths: dict[int | None, str] = {None: ""}
        self._file, self._offset = ctypes.c_void_p(), ctypes.c_uint()
        self._results = ctypes.byref(self._file), None, None, ctypes.byref(self._offset)

    def _parse(self, arguments: list[str], flags: int) -> ctypes.c_void_p:
        files = [UnsavedFile(n.encode(), data, len(data)) for n, data in self._contents.items()]
        handle = ctypes.c_void_p()
        failure = clang.parseTranslationUnit2(
            _index(),
            _MAIN.encode(),
            (ctypes.c_char_p * len(arguments))(*map(str.encode, arguments)),
            len(arguments),
            (UnsavedFile * len(files))(*files),
            len(files),
            flags,
            ctypes.byref(handle),
        )
        if failure:
            raise RuntimeError(f"libclang failed with code {failure}")
        return handle

    def close(self) -> None:
        clang.disposeTranslationUnit(self._handle)

    def _place(self, resolve: Callable[..., None], location: Location) -> tuple[str, int]:
        resolve(location, *self._results)
        if (file := self._file.value) not in self._paths:
            self._paths[file] = text(clang.getFileName(file))
        return self._paths[file], self._offset.value

    def point(self, location: Location) -> Position:
        """The word there. In a macro, the place where it is used."""
        path, start = self._place(clang.getFileLocation, location)
        if path not in self._names:
            return None
        word = re.match(rb"\w*", self._contents[path][start : start + 200])
        return self._names[path], start, start + (word.end() if word else 0)

    def extent(self, cursor: Cursor) -> Position:
        extent = clang.getCursorExtent(cursor)
        path, start = self._place(clang.getFileLocation, clang.getRangeStart(extent))
        if path not in self._names:
            return None
        last_path, end = self._place(clang.getFileLocation, clang.getRangeEnd(extent))
        return self._names[path], start, max(start, end) if last_path == path else start

    def spelled(self, cursor: Cursor, count: int) -> bytes:
        """The text from the cursor on, as it is written: in a macro, in its definition."""
        path, start = self._place(clang.getSpellingLocation, clang.getCursorLocation(cursor))
        return self._contents.get(path, b"")[start : start + count]

    def is_in_the_header(self, cursor: Cursor) -> bool:
        return self._place(clang.getFileLocation, clang.getCursorLocation(cursor))[0] == _HEADER

    def line(self, at: tuple[str, int, int]) -> bytes:
        data = self.files[at[0]]
        return data[data.rfind(b"\n", 0, at[1]) + 1 :].partition(b"\n")[0]

    def macro_texts(self) -> list[bytes]:
        return [self._macros.encode(errors="replace"), *self.files.values()]

    def errors(self) -> list[Diagnostic]:
        found = []
        for number in range(clang.getNumDiagnostics(self._handle)):
            each = clang.getDiagnostic(self._handle, number)
            if clang.getDiagnosticSeverity(each) >= _ERROR:
                notes = clang.getChildDiagnostics(each)
                count = clang.getNumDiagnosticsInSet(notes)
                told = [self._told(clang.getDiagnosticInSet(notes, at)) for at in range(count)]
                found.append(Diagnostic(*self._told(each), told))
            clang.disposeDiagnostic(each)
        return found

    def _told(self, diagnostic: int) -> tuple[str, Position]:
        message = text(clang.getDiagnosticSpelling(diagnostic))
        return message, self.point(clang.getDiagnosticLocation(diagnostic))
