"""Real ops in the many ways that people write them, each with its algorithm's cost."""

from typing import NamedTuple


class Spelling(NamedTuple):
    source: str
    sizes: dict[str, int]  # small ones
    grown: str  # the sizes that the work should grow with, all at once
    power: int


def spelling(signature, body, grown, power=1, before="", **sizes):
    """In the body, `i`, `j` and `k` are the output's coordinates."""
    rank = (signature.split("->")[-1] if "->" in signature else signature.split("]")[0]).count(",")
    names = [f"{n} = getOutputCoords().{c}" for n, c in zip("ijk"[: rank + 1], "xyz", strict=False)]
    coordinates = ", ".join(names) if rank else "i = getOutputCoords()"
    source = (
        f"#pragma signature {signature}\n{before}\nvoid main() {{ int {coordinates};\n{body} }}"
    )
    return Spelling(source, sizes, grown, power)


def along_rows(body, power=1, before=""):
    return spelling("X[R, C]", body, "C", power, before, R=3, C=13)


def down_columns(body, power=1, before=""):
    return spelling("X[R, C]", body, "R", power, before, R=13, C=9)


def attention(body, grown="D", power=1):
    score = """float score(int i, int j) {
      float s = 0.0; for (int e = 0; e < D; e++) s += getQ(i, e) * getK(j, e); return s / 4.0; }"""
    return spelling("Q[T, D], K[T, D], V[T, D] -> [T, D]", body, grown, power, score, T=11, D=9)


def by_key(body, output="[B]", grown="NB"):
    """Keys are noise, which `key` turns into bins."""
    key = "int key(int n) { return int(abs(getKey(n)) * 3.0); }"
    signature = f"Value[N, D], Key[N], W[B] -> {output}"
    return spelling(signature, body, grown, 1, key, N=150, D=3, B=9)


SORT = """float a[C]; for (int c = 0; c < C; c++) a[c] = getX(i, c);
  for (int c = 1; c < C; c++) {
    float x = a[c]; int at = c;
    while (at > 0 && a[at - 1] > x) { a[at] = a[at - 1]; at--; }
    a[at] = x;
  }"""

CODE = {
    "a while loop": along_rows("""float t = 0.0, s = 9.0;
      while (s > 1.0) {
        s = 0.0; t += 0.5;
        for (int c = 0; c < C; c++) s += max(getX(i, c) - t, 0.0);
      }
      setOutput(max(getX(i, j) - t, 0.0) * s);""", power=2),
    "a uniform bound": down_columns("""float s = 0.0;
      for (int r = 0; r <= n; r++) s += getX(r, j);
      setOutput(getX(i, j) - s);""", before="uniform int n = 5;"),
    "a uniform count of iterations": down_columns("""float t = 1.0;
      for (int step = 0; step < n; step++) {
        float s = 0.0;
        for (int r = 0; r < 9; r++) s += tanh(getX(r, j) * t);
        t -= 0.1 * s;
      }
      setOutput(getX(i, j) - t);""", before="uniform int n = 5;"),
    "a read in the test": along_rows("""int c = 0;
      while (c < C && getX(i, c) < 1.0) c++;
      setOutput(getX(i, j) * float(c));"""),
    "a bisection in a branch": along_rows("""if (n > 0) {
        float low = -9.0, high = 9.0;
        for (int step = 0; step < 20; step++) {
          float t = 0.5 * (low + high), s = 0.0;
          for (int c = 0; c < C; c++) s += max(getX(i, c) - t, 0.0);
          if (s > 1.0) low = t; else high = t;
        }
        setOutput(max(getX(i, j) - low, 0.0));
      }""", before="uniform int n = 5;"),
    "a median": along_rows(SORT + "setOutput(getX(i, j) - a[C / 2]);", power=2),
    "a sort": along_rows(SORT + "setOutput(a[j]);", power=2),
    "an argsort": along_rows("""int at[C]; for (int c = 0; c < C; c++) at[c] = c;
      for (int p = 0; p < C; p++) for (int q = p + 1; q < C; q++)
        if (getX(i, at[q]) < getX(i, at[p])) { int t = at[p]; at[p] = at[q]; at[q] = t; }
      setOutput(getX(i, at[j]));""", power=2),
    "a search in sums so far": along_rows("""float cdf[C], s = 0.0;
      for (int c = 0; c < C; c++) { s += abs(getX(i, c)); cdf[c] = s; }
      float u = (float(j) + 0.5) / float(C) * s; int low = 0, high = C - 1;
      for (int step = 0; step < 14; step++) {
        int half_ = (low + high) / 2;
        if (cdf[half_] < u) low = min(half_ + 1, high); else high = half_;
      }
      setOutput(cdf[low] - u);"""),
    "a long kernel": along_rows("""float s = 0.0, x = getX(i, j);
      for (int c = 0; c < C; c++) s += getX(i, c);"""
      + "x = sin(x) * 0.9 + s * 0.01;" * 200 + "setOutput(x);"),
    "a table of numbers": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) s += getX(i, c) * TABLE[c % 20];
      setOutput(s * TABLE[j % 20]);""",
      before=f"const float TABLE[] = float[]({', '.join(f'{n}.5' for n in range(20))});"),
}  # fmt: skip

ARRAYS = {
    "softmax in an array": down_columns("""float e[R], m = -INFINITY, z = 0.0;
      for (int r = 0; r < R; r++) { e[r] = getX(r, j); m = max(m, e[r]); }
      for (int r = 0; r < R; r++) { e[r] = exp(e[r] - m); z += e[r]; }
      for (int r = 0; r < R; r++) e[r] /= z;
      setOutput(e[i]);"""),
    "attention with an array of scores": attention("""float s[T], m = -INFINITY, z = 0.0, y = 0.0;
      for (int t = 0; t <= i; t++) { s[t] = score(i, t); m = max(m, s[t]); }
      for (int t = 0; t <= i; t++) { s[t] = exp(s[t] - m); z += s[t]; }
      for (int t = 0; t <= i; t++) y += s[t] / z * getV(t, j);
      setOutput(y);"""),
    "attention with an array of sums": attention("""float y[D], z = 0.0;
      for (int d = 0; d < D; d++) y[d] = 0.0;
      for (int t = 0; t < T; t++) {
        float p = exp(score(i, t)); z += p;
        for (int d = 0; d < D; d++) y[d] += p * getV(t, d);
      }
      setOutput(y[j] / z);"""),
    "online attention with an array": attention("""float y[D], m = -INFINITY, z = 0.0;
      for (int t = 0; t <= i; t++) {
        float s = score(i, t), next = max(m, s), shrink = exp(m - next), p = exp(s - next);
        z = z * shrink + p; m = next;
        for (int d = 0; d < D; d++) y[d] = y[d] * shrink + p * getV(t, d);
      }
      setOutput(y[j] / z);"""),
    "a hidden layer": spelling("X[N, D], A[D, H], B[H, D] -> [N, D]", """float h[H], y = 0.0;
      for (int d = 0; d < D; d++) for (int u = 0; u < H; u++) h[u] += getX(i, d) * getA(d, u);
      for (int u = 0; u < H; u++) y += tanh(h[u]) * getB(u, j);
      setOutput(y);""", "D", N=5, D=9, H=7),
    "states in an array": spelling("U[T, D], A[D, S] -> [T, D]", """float h[S], y;
      for (int t = 0; t <= i; t++) {
        y = 0.0;
        for (int s = 0; s < S; s++) { h[s] = h[s] * cos(getA(j, s)) + getU(t, j); y += h[s]; }
      }
      setOutput(y);""", "T", T=12, D=5, S=3),
    "a recurrence in an array": down_columns("""float h[R]; h[0] = getX(0, j);
      for (int r = 1; r < R; r++) h[r] = 0.5 * h[r - 1] + getX(r, j);
      setOutput(h[i]);"""),
    "a histogram in an array": by_key("""float bins[B];
      for (int n = 0; n < N; n++) bins[min(key(n), B - 1)] += getValue(n, 0);
      setOutput(bins[i]);"""),
    "an array of arrays": down_columns("""float a[R][2], s = 0.0;
      for (int r = 0; r < R; r++) for (int p = 0; p < 2; p++) a[r][p] = sin(getX(r, j) + float(p));
      for (int r = 0; r < R; r++) s += a[r][0] * a[r][1];
      setOutput(s * a[i][1]);"""),
}  # fmt: skip

BOUNDS = {
    "a guard that is a bound": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) if (c <= j) s += getX(i, c);
      setOutput(s);"""),
    "a break that is a bound": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) { if (c > j) break; s += getX(i, c); }
      setOutput(s);"""),
    "a break after the term": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) { s += getX(i, c); if (c == j) break; }
      setOutput(s);"""),
    "a return from the loop": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) { s += getX(i, c); if (c == j) { setOutput(s); return; } }"""),
    "a sum so far, picked in the loop": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) { s += getX(i, c); if (c == j) setOutput(s); }"""),
    "a masked term": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) s += c <= j ? getX(i, c) : 0.0;
      setOutput(s);"""),
    "a window by its distance": along_rows("""float s = 0.0;
      for (int c = 0; c < C; c++) { if (abs(c - j) > 2) continue; s += getX(i, c); }
      setOutput(s);"""),
    "a segment by division": spelling("X[C] -> [C / 4]", """float m = -INFINITY;
      for (int c = 0; c < C; c++) if (c / 4 == i) m = max(m, getX(c));
      setOutput(m);""", "C", C=24),
    "windowed attention by mask": attention("""float z = 0.0, y = 0.0;
      for (int t = 0; t < T; t++) {
        if (t > i || i - t >= 4) continue;
        float p = exp(score(i, t)); z += p; y += p * getV(t, j);
      }
      setOutput(y / z);""", "T"),
    "causal attention by infinities": attention("""float m = -INFINITY, z = 0.0, y = 0.0;
      for (int t = 0; t < T; t++) m = max(m, t <= i ? score(i, t) : -INFINITY);
      for (int t = 0; t < T; t++) {
        float p = exp((t <= i ? score(i, t) : -INFINITY) - m); z += p; y += p * getV(t, j);
      }
      setOutput(y / z);"""),
}  # fmt: skip

INTS = {
    "an argmax": down_columns("""int best = 0; float m = -INFINITY;
      for (int r = 0; r < R; r++) if (getX(r, j) > m) { m = getX(r, j); best = r; }
      setOutput(i == best ? getX(i, j) : 0.0);"""),
    "an argmax that rereads": down_columns("""int best = 0;
      for (int r = 1; r < R; r++) if (getX(r, j) > getX(best, j)) best = r;
      setOutput(getX(i, j) - getX(best, j));"""),
    "a count": down_columns("""int n = 0; float s = 0.0;
      for (int r = 0; r < R; r++) if (getX(r, j) > 0.0) { n++; s += getX(r, j); }
      setOutput(getX(i, j) - s / float(max(n, 1)));"""),
    "a count so far": along_rows("""int n = 0;
      for (int c = 0; c <= j; c++) n += int(getX(i, c) > 0.0);
      setOutput(float(n) * getX(i, j));"""),
    "any": down_columns("""bool found = false;
      for (int r = 0; r < R; r++) if (getX(r, j) > 1.5) { found = true; break; }
      setOutput(found ? getX(i, j) : 0.0);"""),
    "a hash": down_columns("""uint h = 7u;
      for (int r = 0; r < R; r++) h = h * 2654435761u + uint(getX(r, j) > 0.0);
      setOutput(getX(i, j) * float(h % 97u));"""),
}  # fmt: skip

KEYS = {
    "a histogram of ints": by_key("""int count = 0;
      for (int n = 0; n < N; n++) if (key(n) == i) count++;
      setOutput(float(count) * getW(i));"""),
    "a segment mean": by_key("""float s = 0.0, count = 0.0;
      for (int n = 0; n < N; n++) if (key(n) == i) { s += getValue(n, j); count += 1.0; }
      setOutput(s / max(count, 1.0));""", "[B, D]"),
    "a segment maximum": by_key("""float m = -9.0;
      for (int n = 0; n < N; n++) if (key(n) == i) m = max(m, getValue(n, j));
      setOutput(m);""", "[B, D]"),
    "a segment softmax": by_key("""float z = 0.0;
      for (int n = 0; n < N; n++) if (key(n) == clamp(key(i), 0, B - 1)) z += exp(getValue(n, j));
      setOutput(exp(getValue(i, j)) / (z + 1.0));""", "[N, D]"),
    "a one-hot product": by_key("""float s = 0.0;
      for (int n = 0; n < N; n++) s += float(key(n) == i) * getValue(n, j);
      setOutput(s);""", "[B, D]"),
    "a lookup by search": by_key("""float s = 0.0;
      for (int b = 0; b < B; b++) s += b == key(i) ? getW(b) : 0.0;
      setOutput(s);""", "[N]"),
    "a histogram with two bins a term": by_key("""float s = 0.0;
      for (int n = 0; n < N; n++) {
        float x = abs(getKey(n)) * 3.0; int low = int(x);
        if (low == i) s += 1.0 - fract(x); else if (low + 1 == i) s += fract(x);
      }
      setOutput(s);"""),
}  # fmt: skip

SCANS = {
    "online softmax": down_columns("""float m = -INFINITY, z = 0.0;
      for (int r = 0; r < R; r++) {
        float next = max(m, getX(r, j)); z = z * exp(m - next) + exp(getX(r, j) - next); m = next;
      }
      setOutput(exp(getX(i, j) - m) / z);"""),
    "Welford's variance": down_columns("""float mean = 0.0, q = 0.0; int n = 0;
      for (int r = 0; r < R; r++) {
        float x = getX(r, j), d = x - mean; n++; mean += d / float(n); q += d * (x - mean);
      }
      setOutput((getX(i, j) - mean) * inversesqrt(q / float(n) + 1e-5));"""),
    "a running maximum": along_rows("""float m = getX(i, 0);
      for (int c = 1; c <= j; c++) m = max(m, getX(i, c));
      setOutput(m);"""),
    "discounted returns": along_rows("""float g = 0.0;
      for (int c = C - 1; c >= j; c--) g = getX(i, c) + 0.9 * g;
      setOutput(g);"""),
    "an exclusive product": along_rows("""float p = 1.0;
      for (int c = 0; c < j; c++) p *= cos(getX(i, c));
      setOutput(p);"""),
    "sums over rectangles": spelling("X[R, C]", """float s = 0.0;
      for (int r = 0; r <= i; r++) {
        float row = 0.0; for (int c = 0; c <= j; c++) row += getX(r, c);
        s += row;
      }
      setOutput(s);""", "RC", 2, R=5, C=6),
    "two states": along_rows("""float x = 0.0, v = 0.0;
      for (int c = 0; c <= j; c++) { v = 0.9 * v - 0.1 * x + getX(i, c); x += 0.1 * v; }
      setOutput(x * v);"""),
    "a running mean and variance": along_rows("""vec2 s = vec2(0.0);
      for (int c = 0; c <= j; c++) s += vec2(getX(i, c), getX(i, c) * getX(i, c));
      s /= float(j + 1);
      setOutput(s.y - s.x * s.x);"""),
    "the last trip's value": along_rows("""float h = 0.0, y = 0.0;
      for (int c = 0; c <= j; c++) { h = 0.5 * h + getX(i, c); y = tanh(h) * getX(i, j); }
      setOutput(y);"""),
    "linear attention": attention("""float y = 0.0;
      for (int e = 0; e < D; e++) {
        float s = 0.0; for (int t = 0; t <= i; t++) s += getK(t, e) * getV(t, j);
        y += getQ(i, e) * s;
      }
      setOutput(y);""", "T"),
    "a flat index": spelling("X[R, C] -> [R * C]", """float s = 0.0;
      for (int c = 0; c <= i % C; c++) s += getX(i / C, c);
      setOutput(s);""", "C", R=3, C=13),
    "a sum that restarts": along_rows("""float s = 0.0;
      for (int c = j / (C / 2) * (C / 2); c <= j; c++) s += getX(i, c);
      setOutput(s);"""),
}  # fmt: skip

SUMS = {
    "a flattened loop": spelling("X[N, C, W]", """float s = 0.0;
      for (int p = 0; p < N * W; p++) s += getX(p / W, j, p % W);
      setOutput(getX(i, j, k) - s / float(N * W));""", "N", N=4, C=3, W=9),
    "a sum through a helper": down_columns("""float s = 0.0;
      for (int r = 0; r < R; r++) add(s, getX(r, j));
      setOutput(getX(i, j) / (1.0 + s));""",
      before="void add(inout float s, float x) { s += x * x; }"),
    "cosine similarity": spelling("A[M, D], B[N, D] -> [M, N]", """vec3 s = vec3(0.0);
      for (int d = 0; d < D; d++) {
        float a = getA(i, d), b = getB(j, d); s += vec3(a * b, a * a, b * b);
      }
      setOutput(s.x * inversesqrt(s.y * s.z));""", "MN", 2, M=5, N=6, D=9),
    "cross-entropy": spelling("X[N, C], P[N, C] -> [N]", """float loss = 0.0;
      for (int c = 0; c < C; c++) {
        float z = 0.0; for (int d = 0; d < C; d++) z += exp(getX(i, d));
        if (getP(i, c) > 0.0) loss -= getP(i, c) * (getX(i, c) - log(z));
      }
      setOutput(loss);""", "C", N=3, C=13),
    "a masked log-sum-exp": spelling("X[N, C] -> [N]", """float m = -INFINITY, z = 0.0;
      for (int c = 0; c < C; c++) m = max(m, getX(i, c));
      for (int c = 0; c < C; c++) if (getX(i, c) > -1.0) z += exp(getX(i, c) - m);
      setOutput(m + log(z + 1.0));""", "C", N=3, C=13),
    "a transposed convolution by search": spelling("X[N], F[4] -> [2 * N]", """float s = 0.0;
      for (int n = 0; n < N; n++) for (int f = 0; f < 4; f++)
        if (2 * n + f == i) s += getX(n) * getF(f);
      setOutput(s);""", "N", N=9),
    "a convolution by search": spelling("X[N], F[5] -> [N]", """float s = 0.0;
      for (int n = 0; n < N; n++) {
        int f = i - n + 2; if (f >= 0 && f < 5) s += getX(n) * getF(f);
      }
      setOutput(s);""", "N", N=9),
}  # fmt: skip

SPELLINGS = CODE | ARRAYS | BOUNDS | INTS | KEYS | SCANS | SUMS
