"""Kernels with a loop that gives an int, a uint or a bool, which many elements share."""

from typing import NamedTuple

from playground.compiler.ir.types import INT
from playground.kernel import cache

ALONG = "for (int c = 0; c < C; c++)"
SO_FAR = "for (int c = 0; c <= j; c++)"
HASH = "h = h * 1103515245 + int(getX(i, c) * 64.0) + 12345;"


class Case(NamedTuple):
    code: str  # for the element at `i` and `j`
    kinds: list[str]  # of the launches that write ints

    @property
    def source(self):
        start = "ivec2 at = getOutputCoords(); int i = at.x, j = at.y;"
        return f"#pragma signature X[R, C]\nvoid main() {{ {start} {self.code} }}"


def argmax(first):
    better = f"if (getX(i, c) > most) {{ most = getX(i, c); best = {first} + c; }}"
    return (
        f"int best = {first}; float most = -INFINITY; {ALONG} {better}"
        f"setOutput(getX(i, best - {first}) * getX(i, j) + float(best % 8));"
    )


CASES = {
    "an argmax": Case(argmax(0), ["reduce"]),
    "an argmax past what a float32 holds": Case(argmax(2**24 + 1), ["reduce"]),
    "an int with all of its bits": Case(
        f"int h = 1; {ALONG} {HASH} setOutput(float((h >> j % 32) & 1) * getX(i, j));", ["reduce"]
    ),
    "a uint": Case(
        f"uint h = 7u; {ALONG} h = h * 2654435761u + uint(getX(i, c) > 0.0);"
        "setOutput(float(h / 3u % uint(j + 2)) * getX(i, j));",
        ["reduce"],
    ),
    "a bool": Case(
        f"bool odd = false; {ALONG} odd = odd != (getX(i, c) > 0.0);"
        "setOutput(odd ? getX(i, j) : 1.0);",
        ["reduce"],
    ),
    "a scan of an int": Case(
        f"int h = 1; {SO_FAR} {HASH} setOutput(float(h % 1000) * getX(i, j));", ["scan"]
    ),
    "a scan of a bool": Case(
        f"bool odd = false; {SO_FAR} odd = odd != (getX(i, c) > 0.0);"
        "setOutput(odd ? getX(i, j) : 1.0);",
        ["scan"],
    ),
    "the last index of each key": Case(
        f"int last = 0; {ALONG} if (int(getX(i, c) * 20.0) == j) last = c;"
        "setOutput(getX(i, last));",
        ["scan"],
    ),
    "a count, which is a sum of floats": Case(
        f"int n = 0; {ALONG} if (getX(i, c) > 0.0) n++; setOutput(getX(i, j) / float(n + 1));", []
    ),
}


def program_of(kernel, x, device="cpu"):
    call = kernel._bind([x], {})
    return cache.planned(kernel._definition.forward(call.bound), (), (), x.dtype, device)


def kinds_giving_ints(program):
    return [each.kind for each in program.launches if each.module.interface.output_type == INT]
