"""Kernels with sums, for each device's tests."""

import numpy as np

import playground as pg


def in_blocks(terms):
    """The documented order, written out."""
    full = len(terms) // 128 * 128
    blocks = [float(np.cumsum(block)[-1]) for block in terms[:full].reshape(-1, 128)]
    total = np.cumsum([0.0, *blocks])[-1]  # from Python 3.12 on, `sum` compensates for rounding
    return terms.dtype.type(total + float(np.cumsum([terms.dtype.type(0), *terms[full:]])[-1]))


def _summing(loop, before=""):
    return f"{before}\nvoid main() {{ float s = 0.0; {loop} setOutput(s); }}"


_EACH = "for (int i = 0; i < N; i++)"
_TERM = "float term(int i) { if (i < 0) return 1.0; return getX(i); }"
SPELLINGS = {
    "+=": _summing(f"{_EACH} s += getX(i);"),
    "the term first": _summing(f"{_EACH} s = getX(i) + s;"),
    "-=": _summing(f"{_EACH} s -= -getX(i);"),
    "two terms a trip": _summing("for (int i = 0; i < N; i += 2) s = s + getX(i) + getX(i + 1);"),
    "a helper's result": _summing(f"{_EACH} s = s + term(i);", _TERM),
    "two helpers' results": _summing(
        "for (int i = 0; i < N; i += 2) s = s + term(i) + term(i + 1);", _TERM
    ),
    "while": _summing("int i = 0; while (i < N) s += getX(i++);"),
    "break": _summing("for (int i = 0; ; i++) { if (i == N) break; s += getX(i); }"),
    "a uniform bound": _summing(
        "for (int i = 0; i < n; i++) s += getX(i);", "uniform int n = 1300;"
    ),
    "a nest": _summing(
        "for (int i = 0; i < 13; i++) for (int j = 0; j < 100; j++) s += getX(100 * i + j);"
    ),
    "a nest of short loops": _summing(
        "for (int i = 0; i < N; i += 4) for (int j = 0; j < 4; j++) s += getX(i + j);"
    ),
    "?:": _summing("for (int i = -50; i < N; i++) s = i >= 0 ? s + getX(i) : s;"),
    "a switch": _summing(
        f"{_EACH} switch (i % 2) {{ case 0: s += getX(i); break; default: s += getX(i); }}"
    ),
    "a vector": _summing(f"vec2 v = vec2(0); {_EACH} v += vec2(1, getX(i)); s = v.y;"),
    "an array": _summing(
        f"float a[3]; {_EACH} for (int j = 0; j < 3; j++) a[j] += getX(i); s = a[1];"
    ),
    "a long array": _summing(
        f"float a[64]; {_EACH} for (int j = 0; j < 64; j++) a[j] += getX(i); s = a[63];"
    ),
    "a global": _summing(f"{_EACH} g += getX(i); s = g;", "float g;"),
    "a global, beside a call": _summing(f"{_EACH} g += term(i); s = g;", f"float g; {_TERM}"),
    "in a helper": _summing("add(s);", f"void add(inout float t) {{ {_EACH} t += getX(i); }}"),
    "beside a recurrence": _summing(
        f"float h = 0.0; {_EACH} {{ h = 0.5 * h + 1.0; s += getX(i); }} if (h > 9.0) s = 0.0;"
    ),
}


def largest_score():
    return pg.Kernel("""
    #pragma signature X[N, D], M[D, K] -> [N, K]
    float score(int n, int k) {
      float s = 0.0;
      for (int d = 0; d < D; d++) s += getX(n, d) * getM(d, k);
      return s;
    }
    void main() {
      ivec2 at = getOutputCoords();
      float best = -INFINITY;
      for (int k = 0; k < K; k++) best = max(best, score(at.x, k));
      float s = score(at.x, at.y);
      setOutput(s >= best ? s : 0.0);
    }""")


def nearest_centroid():
    return pg.Kernel("""
    #pragma signature X[N, D], M[K, D] -> [N, K]
    float dist(int n, int k) {
      float s = 0.0;
      for (int d = 0; d < D; d++) { float e = getX(n, d) - getM(k, d); s += e * e; }
      return s;
    }
    void main() {
      ivec2 at = getOutputCoords();
      float best = INFINITY;
      for (int k = 0; k < K; k++) best = min(best, dist(at.x, k));
      setOutput(dist(at.x, at.y) == best ? 1.0 : 0.0);
    }""")


def _tenths(*shape):
    return pg.tensor(np.full(shape, 0.1, np.float32))


def _assert_near(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=1e-5)


def _mean(n):
    kernel = pg.Kernel(_summing(f"{_EACH} s += getX(i); s /= float(N);"), "X[N] -> []")
    _assert_near(kernel(_tenths(n)), 0.1)


def _column_means(n):
    loop = f"{_EACH} s += getX(i, getOutputCoords()); s /= float(N);"
    _assert_near(pg.Kernel(_summing(loop), "X[N, C] -> [C]")(_tenths(n // 16, 16)), 0.1)


def _histogram(n):
    loop = f"float a[4]; {_EACH} a[int(getX(i) * 20.0)] += getX(i); s = a[2] / float(N);"
    _assert_near(pg.Kernel(_summing(loop), "X[N] -> []")(_tenths(n)), 0.1)


def _weights_gradient(n):
    loop = f"{_EACH} for (int j = 0; j < 3; j++) s += getW(j) * getX(i, j); s /= float(N);"
    kernel = pg.Kernel(_summing(loop), "W[3], X[N, 3] -> []")
    _assert_near(pg.grad(kernel)(_tenths(3), _tenths(n, 3)), 0.1)


def _gradient_of_a_local(n):
    loop = f"float w = getW(); {_EACH} s += w * getX(i);"
    kernel = pg.Kernel(_summing(loop), "W[], X[N] -> []")
    _assert_near(pg.grad(kernel)(_tenths(), _tenths(n)), 0.1 * n)


def _gradient_of_a_local_array(n):
    loop = f"float w[2] = float[](getW(0), getW(1)); {_EACH} s += w[i % 2] * getX(i);"
    kernel = pg.Kernel(_summing(loop), "W[2], X[N] -> []")
    _assert_near(pg.grad(kernel)(_tenths(2), _tenths(n)), 0.05 * n)


def _one_row_of_a_table(n):
    kernel = pg.Kernel(
        "void main() { setOutput(getT(int(getXAtOutCoords()))); }", "T[M], X[N] -> [N]"
    )
    gradient = pg.grad(kernel)(_tenths(n), _tenths(n), dy=_tenths(n))
    _assert_near(gradient[0], 0.1 * n)


def _a_clamped_edge(n):
    kernel = pg.Kernel(
        "void main() { setOutput(getX(getOutputCoords() - N)); }", "X[N]", out_of_bounds="clamp"
    )
    _assert_near(pg.grad(kernel)(_tenths(n), dy=_tenths(n))[0], 0.1 * n)


def _what_a_long_row_shares(n):
    source = """void main() {
      float w[2], t = 0.0;
      for (int j = 0; j < 2; j++) { w[j] = getW(j); t += getW(j); }
      setOutput(w[getOutputCoords() % 2] + t);
    }"""
    gradient = pg.grad(pg.Kernel(source, "W[2] -> [N]"))(_tenths(2), N=n, dy=_tenths(n))
    _assert_near(gradient, 0.15 * n)


LONG_SUMS = {
    "a mean": _mean,
    "means of columns": _column_means,
    "a histogram": _histogram,
    "a weight's gradient in one element": _weights_gradient,
    "the gradient of a local": _gradient_of_a_local,
    "the gradient of a local array": _gradient_of_a_local_array,
    "one row of a large table": _one_row_of_a_table,
    "a clamped edge": _a_clamped_edge,
    "what a long row shares": _what_a_long_row_shares,
}
