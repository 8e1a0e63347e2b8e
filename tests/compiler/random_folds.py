"""Random loops over any axes, in many spellings, and kernels that combine them."""

import itertools

UNIFORMS = "uniform float u = 0.75; uniform int n = 3;"

# A start, a step, and perhaps what follows the loop. Beside S there are S_peak and an int S_n.
_FOLDS = [
    *[("0.0", "S += {a};")] * 10,
    ("{x}", "S = S + {a} - {b};"),
    ("0.5", "S = {a} + S;"),
    *[("0.0", "if ({test}) S += {a};")] * 4,
    ("0.0", "S += {test} ? {a} : 0.0;"),
    ("0.0", "S += float({test}) * {a};"),
    ("0.0", "if ({test}) S += {a}; else S -= {b};"),
    ("0.0", "if ({test}) {{ S += {a}; S_n++; }}", "S /= float(max(S_n, 1));"),
    ("0.0", "S += {a}; S_peak += {b};", "S *= S_peak;"),
    ("0.0", "if ({test}) S = {a};"),
    ("0.0", "S_peak += {a}; if ({test}) S = S_peak;"),
    *[("-9.0", "S = max(S, {a});")] * 2,
    ("{x}", "if ({test}) S = min({a}, S);"),
    ("9.0", "float t = {a}; S = t < S ? t : S;"),
    ("-9.0", "float t = {a}; if (t >= S) S = t;"),
    ("-9.0", "float t = {a}; if (t > S) {{ S = t; S_n = {i}; }}", "S *= float(S_n % 3);"),
    ("0.0", "if ({test}) S_n = {i} + 16777217;", "S = float(S_n % 4) * {x};"),
    ("0.0", "S_n = S_n * 1103515245 + ({test} ? {i} : 7);", "S = float(S_n & 3) * {x};"),
    ("0.0", "S_n = max(S_n, {test} ? {i} : 0);", "S = float(S_n) * {x};"),
    ("0.0", "float t = {a}; if (t > S_peak) {{ S_peak = t; S = {b}; }}"),
    *[("{x}", "S = 0.5 * S + {a};")] * 2,
    ("0.0", "S = S * cos({b}) + {a};"),
    ("0.1", "S = tanh(0.9 * S + {a});"),
    ("1.0", "S *= cos({a});"),
    ("0.0", "S = ({test} ? 0.0 : S) + {a};"),
    ("0.0", "S += {a}; if (S > 3.0) S *= 0.5;"),
    ("0.0", "float t = max(S_peak, {a}); S = S * exp(S_peak - t) + {b}; S_peak = t;"),
    ("0.0", "S_peak = 0.5 * S_peak + {a}; S += S_peak * {b};"),
    ("0.0", "S_peak = 0.8 * S_peak - 0.1 * S + {a}; S += 0.1 * S_peak;"),
    ("0.0", "float t = {a} - S_peak; S_n++; S_peak += t / float(S_n); S += t * ({a} - S_peak);"),
]


class FoldsWriter:
    """The inputs are X[P, Q, S], M[Q, S], V[P, S] and W[Q]. The output has some of those axes."""

    def __init__(self, random, *, is_batched):
        self.random, self.pick = random, random.choice
        self.count = itertools.count()
        self.is_batched = is_batched
        self.policy = self.pick(["raise", "raise", "zero", "clamp"])
        self.output = self.pick(["PQS", "PQS", "PQ", "PQ", "PP", "QS", "QP", "SP", "P", "S", ""])
        self.may_leave = self.policy != "raise" or random.random() < 0.3
        self.helpers = []

    def kernel(self):
        """As (signature, source)."""
        ints = [(f"o{at}", size) for at, size in enumerate(self.output)]
        coordinates = [
            "getOutputCoords()" + f".{'xyz'[at]}" * (len(ints) > 1) for at in range(len(ints))
        ]
        lines = [
            f"int {name} = {value};" for (name, _), value in zip(ints, coordinates, strict=True)
        ]
        floats = []
        if self.random.random() < 0.2:
            lines.append(self.shared_int(self.some(ints), "k"))
            ints.append(("k", size := self.pick("PQS")))
            lines += [
                f"k = {self.within('k', size, ints)};",
                "float scale = float(k * k % 5) - 1.5;",
            ]
            floats.append("scale")
            lines.append(self.fold([*self.some(ints[:-1]), ints[-1]], floats, depth=2, nests=True))
        for _ in range(self.random.randint(not floats, 3 - len(floats))):
            lines.append(self.fold(self.some(ints), floats, depth=2))
        result = self.pick(
            ["{}", "{} * {}", "{} + {}", "{} / (1.5 + abs({}))", "{1} > 0.0 ? {0} : 0.5"]
        )
        result = result.format(floats[-1], self.pick([*floats, self.read(ints)]))
        source = "\n".join([UNIFORMS, *self.helpers, "void main() {", *lines])
        dots = "..., " * self.is_batched
        output = ", ".join(["..."] * self.is_batched + list(self.output))
        signature = f"X[{dots}P, Q, S], M[Q, S], V[{dots}P, S], W[Q] -> [{output}]"
        return signature, f"{source}\nsetOutput({result}); }}"

    def shared_int(self, ints, name):
        """Statements that declare an int, which a loop finds and some elements share."""
        counter = (f"i{next(self.count)}", self.pick("PQS"))
        x, i = self.read([*ints, counter], counter[0]), counter[0]
        step = self.pick(
            [f"if ({x} > 0.0) K++;", f"if ({x} > peak) {{ peak = {x}; K = {i}; }}",
             f"K = K * 31 + int({x} * 8.0);", f"K ^= int({x} * 1e9) << {i};",
             f"K -= {i} * int({x} * 3.0);", f"K = max(K, int({x} * 4.0) + 16777216);"]
        )  # fmt: skip
        return f"int K = 0; float peak = -9.0; {self.loop(*counter, ints, step)}".replace("K", name)

    def within(self, name, size, ints):
        """Integer arithmetic on it, which ends as an index along such an axis."""
        other = self.pick(ints)[0]
        mixed = self.pick(
            ["K", "K * 3 - 1", "K / 2 + O", "O - K", "K >> 1", "(K ^ O) & 7", "K * K", "-K / 3"]
        )
        forms = ["((M) % N + N) % N", "clamp(M, 0, N - 1)", "int(uint(M) % uint(N))"]
        text = self.pick(forms).replace("M", mixed).replace("N", size)
        return text.replace("K", name).replace("O", other)

    def some(self, ints):
        return [each for each in ints if self.random.random() < 0.75]

    def index(self, ints, size, wanted=None):
        own = [name for name, each in ints if each == size]
        if wanted in own and self.random.random() < 0.9:
            name = wanted
        elif own:
            name = self.pick(own)
        else:
            return self.pick(["0", f"{size} - 1", f"{size} / 2"])
        others = [f"{size} - 1 - {name}", f"{name} / 2 * 2", f"{name} / 3", f"max({name} - 1, 0)"]
        others += [f"{name} + {self.pick(ints)[0]} - 1", f"{name} - 1"] * self.may_leave
        return name if self.random.random() < 0.85 else self.pick(others)

    def read(self, ints, wanted=None):
        size = dict(ints).get(wanted, "")
        inputs = [each for each in ["XPQS", "MQS", "MQS", "VPS", "VPS", "WQ"] if size in each[1:]]
        name, *sizes = self.pick(inputs)
        return f"get{name}({', '.join(self.index(ints, each, wanted) for each in sizes)})"

    def term(self, ints, floats, counter):
        half = [each for each in ints if each[0] == counter or self.random.random() < 0.5]
        rest = [each for each in ints if each not in half or each[0] == counter]
        a, b = self.read(half, counter), self.read(rest, counter)
        c = self.pick([*floats, *floats, "u"])
        return self.pick(
            [a, *[f"{a} * {b}"] * 4, f"abs({a} - {b})", f"exp(-abs({a} - {c}))",
             f"({a} - {c}) * {b}", f"exp(-abs({a} - {b}))",
             f"sin({c}) * {b}", f"{a} / (2.0 + abs({c}))", f"({a} == 0.0 ? 0.0 : {a} * {b})"]
        )  # fmt: skip

    def loop(self, counter, size, ints, body):
        own = [name for name, each in ints if each == size] or [f"{size} - 1"]
        at, i = self.pick(own), counter
        pair, is_done = f"{at} / 2 * 2", f"getW(0) * float({i}) > 2.0"
        every, down = f"for (int {i} = 0; {i} < {size}; {i}++)", f"for (int {i} = {size} - 1;"
        return self.pick(
            [
                *[f"{every} {{ {body} }}"] * 12,
                *[f"for (int {i} = 0; {i} <= {at}; {i}++) {{ {body} }}"] * 5,
                f"for (int {i} = 1; {i} < {at}; {i}++) {{ {body} }}",
                f"for (int {i} = {at}; {i} < {size}; {i}++) {{ {body} }}",
                f"{down} {i} >= 0; {i}--) {{ {body} }}",
                f"{down} {i} >= {at}; {i}--) {{ {body} }}",
                f"{down} {i} > {at} + 1; {i}--) {{ {body} }}",
                f"for (int {i} = {at}; {i} < {size}; {i} += 2) {{ {body} }}",
                f"for (int {i} = {size} - 1; {i} >= 0; {i} -= 3) {{ {body} }}",
                f"for (int {i} = max({at} - 2, 0); {i} <= {at}; {i}++) {{ {body} }}",
                f"for (int {i} = {pair}; {i} < min({pair} + 2, {size}); {i}++) {{ {body} }}",
                f"for (int {i} = 0; {i} < min(n, {size}); {i}++) {{ {body} }}",
                f"for (int {i} = 0; {i} + 1 < {size}; {i} += 2) {{ {body} }}",
                f"for (int {i} = 0; {i} != {at}; {i}++) {{ {body} }}",
                f"int {i} = 0; while ({i} < {size}) {{ {body} {i}++; }}",
                f"{every} {{ if ({is_done}) break; {body} }}",
                *[f"{every} if ({self.bound(i, at)}) {{ {body} }}"] * 2,
                f"{down} {i} >= 0; {i}--) {{ if (!({self.bound(i, at)})) continue; {body} }}",
                f"{every} {{ if ({i} {self.pick(['>', '>=', '=='])} {at}) break; {body} }}",
                f"{every} {{ {body} if ({i} {self.pick(['>', '>=', '=='])} {at}) break; }}",
                f"{down} {i} >= 0; {i}--) {{ {body} if ({i} <= {at}) break; }}",
            ]
        )

    def bound(self, counter, at):
        """A test that holds for one run of the counter's values."""
        forms = ["I <= A", "I <= A", "I < A", "A <= I", "I - A > 1", "2 * I <= A", "3 * I > A - 4"]
        forms += [
            "abs(I - A) <= 1",
            "I <= A && A - I < 2",
            "I / 2 == A",
            "I / 3 <= A",
            "I + 1 == A",
        ]
        return self.pick(forms).replace("I", counter).replace("A", f"({at})")

    def condition(self, ints, counter):
        other = self.pick(ints)[0]
        key = f"int(abs({self.read([e for e in ints if e[0] == counter], counter)}) * 3.0)"
        return self.pick(
            [f"{key} == {other}", f"{key} == {other}", f"float({key}) == float({other})",
             f"{counter} % 3 == {other}", f"{counter} == {other}", self.bound(counter, other),
             f"{self.read(ints, counter)} > 0.0", f"{counter} != 1"]
        )  # fmt: skip

    def fold(self, ints, floats, depth, *, nests=False):
        """Statements that declare one more of the floats."""
        name = f"v{next(self.count)}"
        counters = [
            (f"i{next(self.count)}", self.pick("PQSS"))
            for _ in range(2 if nests else self.pick([1, 1, 1, 2]))
        ]
        inner, own, lead = ints + counters, list(floats), ""
        if depth > 1 and len(counters) == 1 and self.random.random() < 0.3:
            lead = self.fold(self.some(inner), own, depth - 1)
            own.append(f"{own[-1]}_peak")  # a second result of the same loop
        counter = self.pick(counters)[0]
        # A scan's or a scatter's terms do not depend on the axis that its end or its key does.
        seen = inner if self.random.random() < 0.5 else self.some(ints) + counters
        term, other = (self.term(seen, own[len(floats) :] or own, counter) for _ in range(2))
        test = self.condition(inner, counter)
        start, step, *result = self.pick(_FOLDS)
        start = self.pick([start, start, "{x}"])
        names = {"a": term, "b": other, "test": test, "i": counter, "x": self.read(ints)}
        start, step, result = (
            each.replace("S", name).format(**names) for each in (start, step, "".join(result))
        )
        body = f"{lead} {step}"
        if len(counters) == 2 and self.random.random() < 0.15:
            (i, rows), (j, columns) = counters
            body = f"int {i} = f{i} / {columns}, {j} = f{i} % {columns}; {body}"
            body = f"for (int f{i} = 0; f{i} < {rows} * {columns}; f{i}++) {{ {body} }}"
        else:
            for at in reversed(range(len(counters))):
                body = self.loop(*counters[at], ints + counters[:at], body)
        code = f"float {name} = {start}, {name}_peak = -1.0; int {name}_n = 0; {body} {result}"
        if depth > 1 and not floats and self.random.random() < 0.3:
            parameters = ", ".join(f"int {each}" for each, _ in ints)
            self.helpers.append(f"float f{name}({parameters}) {{ {code} return {name}; }}")
            again = (self.index(ints, size) if self.policy != "raise" else n for n, size in ints)
            calls = (f"f{name}({', '.join(each)})" for each in ([n for n, _ in ints], again))
            code = f"float {name} = {next(calls)} - 0.5 * {next(calls)};"
        floats.append(name)
        return code
