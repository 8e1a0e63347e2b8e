"""Seeded kernels with several outputs, whose sections call the same helpers and read each other."""

import random
from typing import NamedTuple

import numpy as np

_OVER_C = "for (int c = 0; c < C; c++)"
HELPERS = f"""
float mean(int r) {{ float s = 0.0; {_OVER_C} s += getX(r, c); return s / float(C); }}
float spread(int r) {{
  float m = mean(r), s = 0.1;
  {_OVER_C} s += (getX(r, c) - m) * (getX(r, c) - m);
  return sqrt(s);
}}
float most(int r) {{ float m = -INFINITY; {_OVER_C} m = max(m, getX(r, c)); return m; }}
float logSumExp(int r) {{
  float m = most(r), s = 0.0;
  {_OVER_C} s += exp(getX(r, c) - m);
  return m + log(s);
}}
float score(int r, int t) {{ float s = 0.0; {_OVER_C} s += getX(r, c) * getX(t, c); return s; }}
float attended(int r) {{
  float s = 0.0;
  for (int t = 0; t <= r; t++) s += tanh(0.1 * score(r, t));
  return s;
}}
float march(int r) {{
  float t = 0.0;
  while (t < 2.0) t += 0.5 + 0.2 * sin(t + getX(r, 0));
  return t;
}}
float down(int j) {{ float s = 0.0; for (int r = 0; r < R; r++) s += getX(r, j); return s; }}
float soFar(int r, int j) {{
  float h = 0.0;
  for (int c = 0; c <= j; c++) h = 0.9 * h + getX(r, c) * getW(c);
  return h;
}}
int best(int r) {{ int b = 0; {_OVER_C} if (getX(r, c) > getX(r, b)) b = c; return b; }}
"""
_CALLS = [
    *("mean(i)", "spread(i)", "most(i)", "logSumExp(i)", "attended(i)", "march(i)"),
    *("down(j)", "soFar(i, j)", "getX(i, best(i))", "mean(R - 1 - i)"),
]
# By the axes of an output or a domain: how its `main` finds a row and a column.
_STARTS = {
    "R, C": "int i = getOutputCoords().x, j = getOutputCoords().y;",
    "R": "int i = getOutputCoords(), j = C - 1;",
    "R, 2": "int i = getOutputCoords().x, j = getOutputCoords().y;",
    "C": "int i = 0, j = getOutputCoords();",
    "": "int i = 1, j = 0;",
}
_INDICES = {"R, C": "{}, j", "R": "{}", "R, 2": "{}, 1", "C": "j", "": ""}


class Outputs(NamedTuple):
    source: str
    batch: tuple[int, ...]
    rows: int
    columns: int
    strays: bool  # whether a label is out of range

    def inputs(self, dtype):
        rng, rows = np.random.default_rng(0), (*self.batch, self.rows)
        labels = rng.integers(self.columns, size=rows, dtype=np.int32)
        labels.flat[-2] += self.columns * self.strays
        x, w = (rng.standard_normal(s) for s in ((*rows, self.columns), self.columns))
        return [x.astype(dtype), labels, w.astype(dtype)]


def random_outputs(seed):
    rng = random.Random(seed)
    batch, calls = rng.choice([(), (), (3,), (1,)]), rng.sample(_CALLS, 2)
    reads, declared, sections = [], [], []
    for number in range(rng.randint(2, 4)):
        name, axes = f"Out{number}", rng.choice(["R, C"] * 5 + ["R"] * 5 + ["R, 2", "C", ""])
        first = rng.choice([calls[0]] * 3 + [calls[1]])
        other = rng.choice([*calls, "getX(i, j) * getW(j)", "getX(i, getLabel(i))", *reads * 2])
        value = rng.choice(["{}", "{} - {}", "{} * sin({})", "getW(j) > 0.0 ? {} : {}"])
        value = value.format(first, other)
        is_int, is_scatter = number and rng.random() < 0.15, rng.random() < 0.1
        value = f"int(9.0 * ({value})) + 16777217" if is_int else value
        if is_scatter:
            heading, axes, start = f"{name} over [{axes or 1}]", "C", _STARTS[axes]
            statement = f"addOutput((getLabel(i) + j) % C, {value});"
        else:
            heading, start, statement = name, _STARTS[axes], f"setOutput({value});"
        sections.append(f"#pragma output {heading}\nvoid main() {{ {start} {statement} }}")
        declared.append(f"{'int ' * is_int}{name}[{_axes(batch, axes)}]")
        read = f"get{name}({_INDICES[axes].format(rng.choice(['i', 'i', 'i', 'R - 1 - i']))})"
        reads.append(f"float({read} % 7)" if is_int else read)
    signature = f"X[{_axes(batch, 'R, C')}], int Label[{_axes(batch, 'R')}], W[C]"
    source = (
        f"#pragma signature {signature} -> {', '.join(declared)}\n"
        f"#pragma out_of_bounds {rng.choice(['raise', 'raise', 'zero', 'clamp'])}"
        + HELPERS
        + "\n".join(sections)
    )
    return Outputs(source, batch, rng.choice([5, 7]), rng.choice([3, 7]), rng.random() < 0.2)


def _axes(batch, axes):
    return ", ".join(filter(None, ["..." * bool(batch), axes]))
