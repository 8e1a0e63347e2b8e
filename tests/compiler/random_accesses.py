"""Random kernels whose lanes read far apart: along rows, through transposes, and past the edges."""

import math

LENGTHS = [2, 3, 4, 5, 7, 8, 10, 13, 16, 17, 31, 48, 63, 64, 65, 66, 100, 128, 131, 259]
ROWS = [2, 5, 16, 17, 33, 48, 70]


def row_loops(chance):
    """A signature, a body and the inputs' shapes, as the others give too."""
    rows, columns, parts = chance.choice(ROWS), chance.choice(LENGTHS), chance.choice([1, 1, 3])
    form = chance.choice(["matrix", "items", "matrices"])
    row = "" if form == "items" else chance.choice(["r, ", "r, ", "R - 1 - r, ", "r + 1, "])
    signature, batch = {
        "matrix": (f"X[R, C], Y[R, C] -> [R, {parts}]", ()),
        "items": (f"X[..., C], Y[..., C] -> [..., {parts}]", ()),
        "matrices": (f"X[..., R, C], Y[R, C] -> [..., R, {parts}]", (3,)),
    }[form]
    start = "ivec2 at = getOutputCoords(); int r = at.x, p = at.y;"
    if form == "items":
        start = "int p = getOutputCoords(), r = p;"

    def read():
        index = chance.choice(
            ["c"] * 5 + ["c + 1", "c - 2", "C - 1 - c", "p * 5 + c", "2 * c", "c + r", "1", "c / 2"]
        )
        return f"get{chance.choice('XXY')}({row}{index})"

    def loop():
        header = chance.choice(
            ["int c = 0; c < C; c++"] * 4
            + ["int c = C - 1; c >= 0; c--", "int c = 1; c <= C - 2; c++", "int c = 0; c < r; c++"]
            + ["int c = 0; c < C; c += 2", "int c = p; c < C; c++", "int c = -3; c < n; c++"]
        )
        statements = [
            f"s += {read()};",
            f"s += {read()} * {read()};",
            f"m = max(m, {read()});",
            f"if ({read()} > 0.0) s -= {read()};",
            f"if ({read()} > 2.0) break;",
            f"m = c > 2 ? m * 0.5 + {read()} : m;",
            f"for (int k = 0; k < 3; k++) s += getX({row}c * 3 + k);",
        ]
        chosen = " ".join(chance.choices(statements, k=chance.randint(1, 2)))
        text = f"for ({header}) {{ {chosen} }}"
        return f"if (r % 3 != 1) {text}" if chance.random() < 0.15 else text

    loops = " ".join(loop() for _ in range(chance.randint(1, 2)))
    body = f"{start} float s = 0.0, m = -9.0; {loops} setOutput(s + m);"
    return signature, body, [(*batch, rows, columns), (rows, columns)]


def maps(chance):
    """The output's axes are the input's, in any order."""
    rank, batch = chance.choice([2, 2, 3]), chance.choice([(), (), (1,), (19,)])
    shape = [1]
    while not 30 < math.prod((*batch, *shape)) < 6000:
        shape = [chance.choice([1, *LENGTHS]) for _ in range(rank)]
    order = chance.choice([list(range(rank)), chance.sample(range(rank), rank)])
    at = [f"at.{'xyz'[order.index(axis)]}" for axis in range(rank)]
    moved = [each + chance.choice([""] * 6 + [" + 1", " - 3", " * 2", " / 2"]) for each in at]
    axis, dots = chance.randrange(rank), "..., " * bool(batch)
    signature = f"X[{dots}{', '.join('ABC'[:rank])}], Y[{'ABC'[axis]}]"
    signature += f" -> [{dots}{', '.join('ABC'[each] for each in order)}]"
    value = f"getX({', '.join(moved)}) * y" + chance.choice(["", f" + getX({', '.join(at)})"])
    guard = chance.choice(["", "", "if (y > 0.0) ", f"if ({at[0]} > 0) "])
    body = f"ivec{rank} at = getOutputCoords(); float y = sqrt(abs(getY({at[axis]}))) - 0.5;"
    return signature, f"{body} {guard}setOutput({value});", [(*batch, *shape), (shape[axis],)]


def scans(chance):
    """Large enough only if every run is split."""
    rows, columns = chance.choice(ROWS), chance.choice(LENGTHS)
    header = chance.choice(
        ["int c = 0; c <= at.y; c++", "int c = 0; c < at.y; c++", "int c = C - 1; c >= at.y; c--"]
    )
    step = chance.choice(["s += x;", "s = max(s, x);", "s = s * getY(at.x, c) + x;"])
    body = f"""ivec2 at = getOutputCoords(); float s = 0.0;
      for ({header}) {{ float x = getX(at.x, c); {step} }}
      setOutput(s);"""
    return "X[R, C], Y[R, C] -> [R, C]", body, [(rows, columns)] * 2
