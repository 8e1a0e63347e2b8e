"""Ops of deep learning as people write them. All of their sizes grow at once."""

import re

from compiler.spellings import SPELLINGS, spelling


def op(signature, power, body, before=""):
    """Its algorithm's count is of degree `power` in the sizes."""
    letters = dict.fromkeys(re.findall(r"\b[A-Z]\b(?!\[)", signature))
    sizes = dict(zip(letters, [13, 9, 11], strict=False))
    return spelling(signature, body, "".join(sizes), power, before, **sizes)


def each(counter, end, start="0"):
    return f"for (int {counter} = {start}; {counter} < {end}; {counter}++)"


SCORE = f"""float score(int q, int t) {{
  float s = 0.0; {each("e", "D")} s += getQ(q, e) * getKey(t, e); return s / 4.0; }}"""


def attention(body, more="", power=3):
    return op(f"Q[T, D], Key[T, D], V[T, D]{more} -> [T, D]", power, body, SCORE)


def by_segment(output, body, power=2):
    """Of degree 1, it has no use for many columns."""
    return op(f"X[N, {'D' if power > 1 else 2}], Id[N], Weight[S] -> {output}", power, body,
              "int id(int n) { return int(abs(getId(n)) * 3.0); }")  # fmt: skip


NORMS = {
    "instance norm with a struct": op("X[C, H, W]", 3, "Stats s = stats(i);"
      "setOutput((getX(i, j, k) - s.mean) * inversesqrt(s.variance + 1e-5));", f"""
      struct Stats {{ float mean; float variance; }};
      Stats stats(int c) {{
        vec2 s = vec2(0.0);
        {each("h", "H")} {each("w", "W")} {{ float x = getX(c, h, w); s += vec2(x, x * x); }}
        s /= float(H * W);
        return Stats(s.x, s.y - s.x * s.x);
      }}"""),
    "batch norm with helpers in helpers": op("X[N, C, W]", 3,
      "setOutput((getX(i, j, k) - mean(j)) / sqrt(variance(j) + 1e-5));", f"""
      float mean(int c) {{
        float s = 0.0; {each("n", "N")} {each("w", "W")} s += getX(n, c, w);
        return s / float(N * W);
      }}
      float variance(int c) {{
        float s = 0.0; {each("n", "N")} {each("w", "W")} s += pow(getX(n, c, w) - mean(c), 2.0);
        return s / float(N * W);
      }}"""),
    "batch norm by Welford": op("X[N, C, W]", 3, f"""float mean = 0.0, q = 0.0, count = 0.0;
      {each("n", "N")} {each("w", "W")} {{
        float x = getX(n, j, w), d = x - mean; count += 1.0; mean += d / count; q += d * (x - mean);
      }}
      setOutput((getX(i, j, k) - mean) * inversesqrt(q / count + 1e-5));"""),
    "group norm by a test": op("X[C, W]", 2, f"""float s = 0.0;
      {each("c", "C")} if (c / (C / 4) == i / (C / 4)) {each("w", "W")} s += getX(c, w);
      setOutput(getX(i, j) - s / float(C / 4 * W));"""),
    "group norm, channels last": op("X[W, C]", 2, f"""float s = 0.0; int per = C / 4;
      {each("w", "W")} {each("c", "per")} s += getX(w, min(j / per, 3) * per + c);
      setOutput(getX(i, j) - s / float(per * W));"""),
    "interleaved groups": op("X[C, W]", 2, f"""float s = 0.0;
      for (int c = i % 4; c < C; c += 4) {each("w", "W")} s += getX(c, w);
      setOutput(getX(i, j) - s);"""),
    "groups by subtraction": op("X[C, W]", 2, f"""float s = 0.0; int first = i - i % (C / 4);
      {each("c", "min(first + C / 4, C)", "first")} {each("w", "W")} s += getX(c, w);
      setOutput(getX(i, j) - s);"""),
    "a flat layout": op("X[R, C] -> [R * C]", 2, f"""int r = i / C, c = i - r * C; float z = 0.0;
      {each("p", "R")} z += exp(getX(p, c));
      setOutput(exp(getX(r, c)) / z);"""),
    "a strided walk of a flat input": op("X[N]", 1, """float z = 0.0;
      for (int p = i % 8; p < N; p += 8) z += getX(p) * getX(p);
      setOutput(getX(i) * inversesqrt(z));"""),
    "double centring": op("X[R, C]", 2, f"""float a = 0.0, b = 0.0, t = 0.0;
      {each("r", "R")} {each("c", "C")} {{
        float x = getX(r, c); t += x; if (r == i) a += x; if (c == j) b += x;
      }}
      setOutput(getX(i, j) - a / float(C) - b / float(R) + t / float(R * C));"""),
    "min-max scaling": op("X[R, C]", 2, f"""vec2 range = vec2(getX(0, 0));
      {each("r", "R")} {each("c", "C")} {{
        float x = getX(r, c); if (x < range.x) range.x = x; else if (x > range.y) range.y = x;
      }}
      setOutput((getX(i, j) - range.x) / (range.y - range.x));"""),
    "log-softmax in the middle, counting down": op("X[N, C, W]", 3, """
      float m = -1e30, z = 0.0; int c = C;
      while (c > 0) { c--; m = m > getX(i, c, k) ? m : getX(i, c, k); }
      do { z += exp(getX(i, c, k) - m); } while (++c < C);
      setOutput(getX(i, j, k) - m - log(z));"""),
    "a count by a post-decrement": op("X[R, C]", 2, """float s = 0.0; int r = R;
      while (r-- > 0) s += getX(r, j);
      setOutput(getX(i, j) - s);"""),
    "a count by inequality": op("X[R, C]", 2, """float s = 0.0;
      for (int r = 0; r != R; ++r) s += getX(r, j);
      setOutput(getX(i, j) - s);"""),
    "a count in floats": op("X[R, C]", 2, """float s = 0.0;
      for (float r = 0.0; r < float(R); r += 1.0) s += getX(int(r), j);
      setOutput(getX(i, j) - s);"""),
    "an unrolled sum": op("X[R, C]", 2, """vec4 s = vec4(0.0); int r = 0;
      for (; r + 3 < R; r += 4)
        s += vec4(getX(r, j), getX(r + 1, j), getX(r + 2, j), getX(r + 3, j));
      float t = dot(s, vec4(1.0));
      for (; r < R; r++) t += getX(r, j);
      setOutput(getX(i, j) - t);"""),
    "a compensated sum": op("X[R, C]", 2, f"""float s = 0.0, lost = 0.0;
      {each("r", "R")} {{ float y = getX(r, j) - lost, t = s + y; lost = (t - s) - y; s = t; }}
      setOutput(getX(i, j) - s);"""),
    "cross-entropy with labels": op("X[N, C], Label[N] -> []", 2, f"""float loss = 0.0;
      {each("n", "N")} {{
        float m = -INFINITY, z = 0.0;
        {each("c", "C")} m = max(m, getX(n, c));
        {each("c", "C")} z += exp(getX(n, c) - m);
        loss += m + log(z) - getX(n, clamp(int(getLabel(n)), 0, C - 1));
      }}
      setOutput(loss / float(N));"""),
    "a covariance": op("X[N, D] -> [D, D]", 3, f"""float s = 0.0;
      {each("n", "N")} s += (getX(n, i) - mean(i)) * (getX(n, j) - mean(j));
      setOutput(s / float(N));""",
      f"""float mean(int d) {{
        float s = 0.0; {each("n", "N")} s += getX(n, d); return s / float(N); }}"""),
    "a soft assignment to centres": op("X[N, D], Y[K, D] -> [N, K]", 3, f"""float z = 0.0;
      {each("c", "K")} z += exp(-apart(i, c));
      setOutput(exp(-apart(i, j)) / z);""", f"""float apart(int n, int c) {{
      float s = 0.0; {each("d", "D")} {{ float e = getX(n, d) - getY(c, d); s += e * e; }}
      return sqrt(s + 1.0); }}"""),
    "the nearest centre": op("X[N, D], Y[K, D] -> [N, D]", 3, f"""int best = 0; float least = 1e30;
      {each("c", "K")} {{
        float s = 0.0; {each("d", "D")} s += abs(getX(i, d) - getY(c, d));
        if (s < least) {{ least = s; best = c; }}
      }}
      setOutput(getY(best, j) - getX(i, j));"""),
    "a norm before a product": op("X[N, D], A[D, H] -> [N, H]", 3, f"""float y = 0.0;
      {each("d", "D")} {{
        float q = 0.0; {each("e", "D")} q += getX(i, e) * getX(i, e);
        y += getX(i, d) * inversesqrt(q) * getA(d, j);
      }}
      setOutput(y);"""),
}  # fmt: skip

ATTENTIONS = {
    "attention that skips the future": attention(f"""float m = -INFINITY, z = 0.0, y = 0.0;
      {each("t", "T")} {{ if (t > i) continue; float s = score(i, t); if (s > m) m = s; }}
      {each("t", "T")} {{ if (t > i) break; z += exp(score(i, t) - m); }}
      {each("t", "T")} if (t <= i) y += exp(score(i, t) - m) / z * getV(t, j);
      setOutput(y);"""),
    "attention with a mask": attention(f"""float z = 0.0, y = 0.0;
      {each("t", "T")} {{
        if (getMask(i, t) < -1.0) continue;
        float p = exp(score(i, t)); z += p; y += p * getV(t, j);
      }}
      setOutput(y / (z + 1.0));""", ", Mask[T, T]"),
    "attention up to a length": attention(f"""float z = 1.0, y = 0.0;
      int length_ = min(int(abs(getLength(i)) * 9.0), T);
      {each("t", "length_")} {{ float p = exp(score(i, t)); z += p; y += p * getV(t, j); }}
      setOutput(y / z);""", ", Length[T]"),
    "attention by a helper for each weight": op("Q[T, D], Key[T, D], V[T, D] -> [T, D]", 3,
      f"float y = 0.0; {each('t', 'i + 1')} y += weight(i, t) * getV(t, j); setOutput(y);",
      SCORE + f"""float weight(int q, int t) {{
        float z = 0.0; {each("u", "q + 1")} z += exp(score(q, u));
        return exp(score(q, t)) / z; }}"""),
    "online attention with a branch": attention(f"""float m = -1e30, z = 0.0, y = 0.0;
      {each("t", "i + 1")} {{
        float s = score(i, t);
        if (s > m) {{ float f = exp(m - s); z *= f; y *= f; m = s; }}
        z += exp(s - m); y += exp(s - m) * getV(t, j);
      }}
      setOutput(y / z);"""),
    "attention in blocks": attention("""float m = -1e30, z = 0.0, y = 0.0;
      for (int b = 0; b < T; b += 4) {
        float next = m;
        for (int t = b; t < min(b + 4, T); t++) next = max(next, score(i, t));
        z *= exp(m - next); y *= exp(m - next); m = next;
        for (int t = b; t < min(b + 4, T); t++) {
          float p = exp(score(i, t) - m); z += p; y += p * getV(t, j);
        }
      }
      setOutput(y / z);"""),
    "heads side by side": op("Q[T, D], Key[T, D], V[T, D] -> [T, D]", 3, f"""
      int width = D / 4, first = min(j / width, 3) * width; float z = 0.0, y = 0.0;
      {each("t", "T")} {{
        float s = 0.0; {each("e", "width")} s += getQ(i, first + e) * getKey(t, first + e);
        z += exp(s / 4.0); y += exp(s / 4.0) * getV(t, j);
      }}
      setOutput(y / z);"""),
    "attention within chunks": attention("""float z = 0.0, y = 0.0;
      for (int t = i / 4 * 4; t <= i; t++) {
        float p = exp(score(i, t)); z += p; y += p * getV(t, j);
      }
      setOutput(y / z);""", power=2),
    "attention in a window": attention("""float z = 0.0, y = 0.0;
      for (int t = i - 3; t <= i + 3; t++) {
        if (t < 0 || t >= T) continue;
        float p = exp(score(i, t)); z += p; y += p * getV(t, j);
      }
      setOutput(y / z);""", power=2),
    "attention with its projections": op("X[T, D], A[D, D] -> [T, D]", 3, f"""
      float z = 0.0, y = 0.0;
      {each("t", "T")} {{
        float s = 0.0; {each("e", "D")} s += projected(i, e) * getX(t, e);
        z += exp(s / 9.0); y += exp(s / 9.0) * projected(t, j);
      }}
      setOutput(y / z);""", f"""float projected(int t, int e) {{
        float s = 0.0; {each("d", "D")} s += getX(t, d) * getA(d, e); return s; }}"""),
}  # fmt: skip

SEQUENCES = {
    "a reverse exclusive sum": op("X[T, D]", 2, """float s = 0.0;
      for (int t = T - 1; t > i; t--) s += getX(t, j);
      setOutput(s);"""),
    "a reverse sum by a mirrored index": op("X[T, D]", 2, f"""float s = 0.0;
      {each("t", "T - i")} s += getX(T - 1 - t, j);
      setOutput(s);"""),
    "a scan up to a uniform": op("X[T, D]", 2, f"""float s = 0.0;
      {each("t", "min(i + 1, n)")} s += getX(t, j);
      setOutput(s);""", "uniform int n = 5;"),
    "a scan at every other step": op("X[T, D] -> [T / 2, D]", 2, """float s = 0.0;
      for (int t = 0; t <= 2 * i; t++) s = 0.9 * s + getX(t, j);
      setOutput(s);"""),
    "a scan by twos": op("X[T, D]", 2, """float s = 0.0;
      for (int t = 0; t <= i; t += 2) s += getX(t, j);
      setOutput(s);"""),
    "a scan with flags that restart it": op("X[T, D], Flag[T]  -> [T, D]", 2, f"""float s = 0.0;
      {each("t", "i + 1")} {{ if (getFlag(t) > 1.0) s = 0.0; s += getX(t, j); }}
      setOutput(s);"""),
    "a scan until the counter is equal": op("X[T, D]", 2, """float s = 0.0; int t = 0;
      while (t != i + 1) { s += getX(t, j); t++; }
      setOutput(s);"""),
    "a difference of two scans": op("X[T, D]", 2,
      "setOutput(before(i + 1, j) - before(max(i - T / 2, 0), j));",
      f"""float before(int end, int d) {{
        float s = 0.0; {each("t", "end")} s += getX(t, d); return s; }}"""),
    "a share of the total so far": op("X[T, D]", 2, f"""float s = 0.0, total = 0.0;
      {each("t", "T")} {{ float e = exp(getX(t, j)); total += e; if (t <= i) s += e; }}
      setOutput(s / total);"""),
    "a running log-sum-exp": op("X[T, D]", 2, f"""float m = -1e30, z = 0.0;
      {each("t", "i + 1")} {{
        float next = max(m, getX(t, j)); z = z * exp(m - next) + exp(getX(t, j) - next); m = next;
      }}
      setOutput(m + log(z));"""),
    "a running argmax": op("X[T, D]", 2, f"""int best = 0;
      {each("t", "i + 1", "1")} if (getX(t, j) > getX(best, j)) best = t;
      setOutput(getX(best, j) * float(best));"""),
    "advantages": op("Reward[T, D], V[T, D]", 2, """float a = 0.0, next = 0.0;
      for (int t = T - 1; t >= i; t--) {
        a = getReward(t, j) + 0.9 * next - getV(t, j) + 0.8 * a; next = getV(t, j);
      }
      setOutput(a);"""),
    "a rotating state": op("X[T, D], A[D] -> [T, D]", 2, f"""vec2 h = vec2(0.0);
      float c = 0.9 * cos(getA(j)), s = 0.9 * sin(getA(j));
      {each("t", "i + 1")} h = mat2(c, s, -s, c) * h + vec2(getX(t, j), 0.0);
      setOutput(h.x);"""),
    "a gate from a product": op("X[T, D], A[D, H] -> [T, H]", 3, f"""float h = 0.0;
      {each("t", "i + 1")} {{
        float g = 0.0; {each("d", "D")} g += getX(t, d) * getA(d, j);
        h = mix(h, g, 1.0 / (1.0 + exp(-g)));
      }}
      setOutput(h);"""),
    "compositing along rays": op("X[N, T], Colour[N, T, C] -> [N, C]", 3, f"""float y = 0.0;
      {each("t", "T")} {{
        float depth = 0.0; {each("u", "t")} depth += abs(getX(i, u));
        y += exp(-depth) * getColour(i, t, j);
      }}
      setOutput(y);"""),
    "a sum up to a length": op("X[N, T], Length[N] -> [N, T]", 2, f"""float s = 0.0;
      {each("t", "T")} if (t < int(getLength(i) * 4.0)) s += getX(i, t);
      setOutput(getX(i, j) - s);"""),
    "pooling by a test": op("X[H, W] -> [H / 2, W / 2]", 2, f"""float m = -INFINITY;
      {each("h", "H")} {each("w", "W")} if (h / 2 == i && w / 2 == j) m = max(m, getX(h, w));
      setOutput(m);"""),
}  # fmt: skip

SEGMENTS = {
    "a histogram by floats": by_segment("[S]", f"""float s = 0.0;
      {each("n", "N")} if (floor(getId(n) * 3.0) == float(i)) s++;
      setOutput(s * getWeight(i));""", power=1),
    "a normalised histogram": by_segment("[S]", f"""float s = 0.0, total = 0.0;
      {each("n", "N")} {{ total += abs(getX(n, 0)); if (id(n) != i) continue; s += getX(n, 0); }}
      setOutput(s / total);""", power=1),
    "a histogram of a matrix": by_segment("[S]", f"""float s = 0.0;
      {each("n", "N")} {each("d", "D")}
        if (clamp(int(getX(n, d) * 2.0), 0, S - 1) == i) s += getId(n);
      setOutput(s);"""),
    "a histogram for each column": by_segment("[D, S]", f"""float s = 0.0;
      {each("n", "N")} s += int(abs(getX(n, i))) == j ? getId(n) : 0.0;
      setOutput(s);"""),
    "a confusion matrix": by_segment("[S, S]", f"""float s = 0.0;
      {each("n", "N")} if (ivec2(id(n), int(getX(n, 0))) == ivec2(i, j)) s += getX(n, 1);
      setOutput(s);"""),
    "a cumulative histogram": by_segment("[S]", f"""float s = 0.0;
      {each("b", "i + 1")} {{
        float own = 0.0; {each("n", "N")} if (id(n) == b) own += getX(n, 0);
        s += own;
      }}
      setOutput(s);""", power=1),
    "a segment's variance": by_segment("[S, D]", f"""float s = 0.0, q = 0.0; int count = 0;
      {each("n", "N")} if (id(n) == i) {{ s += getX(n, j); count++; }}
      s /= float(max(count, 1));
      {each("n", "N")} if (id(n) == i) q += (getX(n, j) - s) * (getX(n, j) - s);
      setOutput(q);"""),
    "a segment's log-sum-exp": by_segment("[S, D]", f"""float m = -9.0, z = 1.0;
      {each("n", "N")} if (id(n) == i && getX(n, j) > m) m = getX(n, j);
      {each("n", "N")} if (id(n) == i) z += exp(getX(n, j) - m);
      setOutput(m + log(z));"""),
    "messages along edges": by_segment("[N, D]", f"""float s = 0.0;
      {each("n", "N")} if (id(n) == i) s += getX(clamp(int(getX(n, 0)), 0, N - 1), j) * getX(i, j);
      setOutput(s);"""),
    "a pick that may be past the loop": op("X[C] -> [2 * C]", 1, f"""float s = 0.0;
      {each("c", "C")} s += float(c == i) * getX(c) * getX(0);
      setOutput(s);"""),
    "a histogram that counts down": by_segment("[S]", """float s = 0.0;
      for (int n = N - 1; n >= 0; n--) if (id(n) == i) s += getX(n, 0);
      setOutput(s);""", power=1),
    "a difference of keys": by_segment("[S]", f"""float s = 0.0;
      {each("n", "N")} if (id(n) - i == 0) s += getX(n, 0);
      setOutput(s);""", power=1),
    "a scatter to a flat output": by_segment("[S * D]", f"""float s = 0.0;
      {each("n", "N")} if (id(n) == i / D) s += getX(n, i % D);
      setOutput(s);"""),
    "the last write wins": by_segment("[S, D]", f"""float s = getWeight(i);
      {each("n", "N")} if (id(n) == i) s = getX(n, j);
      setOutput(s);"""),
}  # fmt: skip

REAL_OPS = SPELLINGS | NORMS | ATTENTIONS | SEQUENCES | SEGMENTS
