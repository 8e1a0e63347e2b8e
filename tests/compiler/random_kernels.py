"""Well-typed kernels whose lanes part ways, written from a source of random choices."""

SIGNATURE = "X[R, C], W[C] -> [R, C]"


class Writer:
    """Unless `rounded`, a kernel uses only arithmetic that every machine does to the same bit."""

    def __init__(self, random, rounded=False, size=2):
        self.random = random
        self.rounded = rounded
        self.size = size  # 0 to 2
        self.large = size == 2
        self.in_row = False
        self.count = 0
        self.functions = []

    def has_feature(self):
        """A large kernel has most features, and a small one a few."""
        return self.random.random() < (0.06, 0.17, 0.8)[self.size]

    def kernel(self):
        names = {"float": ["glow"], "int": [], "vec3": [], "fixed": ["R", "C", "k"], "array": []}
        text = "uniform int k = 2; uniform float u = 0.75; float glow = 1.5;\n"
        while len(self.functions) < 2 and self.has_feature():
            inside = self.extended(names, float=["a", "b"], int=["n"])
            body, name = self.block(inside, int(self.large), False, "return {};"), self.fresh()
            text += f"float {name}(float a, inout float b, int n) {{\n{body}return b; }}\n"
            self.functions.append(name)

        leave, results = "{{ setOutput({}); return; }}", ["x", "y", "glow", "float(m)"]
        names = self.extended(names, float=["y"], int=["m"], fixed=["r"])
        main = "int r = getOutputCoords().x, m = r; float y = getW(0);\n"
        if self.has_feature() or self.has_feature():
            main, results = main + "float s[3]; s[1] = getX(r, 0);\n", [*results, "s[0] + s[2]"]
            names["array"].append("s")
        if self.has_feature():
            main += self.row_work(names, leave)
        main += "int c = getOutputCoords().y; m += c; float x = getXAtOutCoords();\n"
        names = self.extended(names, float=["x", "x"], fixed=["c"])
        if self.has_feature():
            text += "struct Pair { float a; vec2 b; };\n"
            main += "vec3 v = vec3(x, u, 2); mat2 q = mat2(x, 1, y, u); Pair p = Pair(y, v.xy);\n"
            results.append("v.x + v.y + v.z + p.a + (q * p.b).x")
            names = self.extended(names, float=["p.a", "p.b.y", "q[1][0]"], vec3=["v"])
        main += self.statement(names, 1 + self.has_feature(), False, leave, nests=True)
        main += self.block(names, 2 * self.large, False, leave) if self.size else ""
        return f"{text}void main() {{\n{main}setOutput({' + '.join(results)});\n}}"

    def row_work(self, names, leave):
        """Statements that, but for an exit, a whole row shares."""
        self.in_row = True
        i = self.fresh()
        inner = self.extended(names, float=["e", "e"], fixed=[i])
        fold = self.pick("y += {};", "y = max(y, {});", "y = 0.5 * y + {};", "if (e < y) y = e;")
        text = self.pick("", "", "if (getOutputCoords().y == r + 2) return;\n") + (
            f"for (int {i} = 0; {i} < C; {i}++) {{ float e = getX(r, {i});\n"
            f"{self.pick('', lambda: self.block(inner, int(self.large), True, leave))}"
            f"{fold.format(self.float(inner, 1))} }}\n"
            f"{self.block(names, int(self.large), False, leave)}"
        )
        self.in_row = False
        return text

    def extended(self, names, **more):
        return {kind: known + more.get(kind, []) for kind, known in names.items()}

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def pick(self, *options):
        option = self.random.choice(options)
        return option() if callable(option) else option

    def block(self, names, depth, in_loop, leave):
        names = self.extended(names)
        count = self.random.randint(1, 2 + depth * self.large)
        return "".join(self.statement(names, depth, in_loop, leave) + "\n" for _ in range(count))

    def statement(self, names, depth, in_loop, leave, nests=False):
        def inner(in_loop=in_loop, **more):
            return "{\n" + self.block(self.extended(names, **more), depth - 1, in_loop, leave) + "}"

        def declare(kind):
            value, name = getattr(self, kind)(names, 1 + bool(self.size)), self.fresh()
            names[kind].append(name)
            return f"{kind} {name} = {value};"

        def assign(kind):
            target, operator = self.pick(*names[kind]), self.pick("=", "+=", "-=", "*=")
            return f"{target} {operator} {getattr(self, kind)(names, 1 + bool(self.size))};"

        def loop():
            i, start = self.fresh(), self.pick("0", lambda: f"{self.int(names, 1)} % 3")
            bound = self.pick("3", lambda: f"{self.int(names, 1)} % 5")
            test = self.pick("", lambda: f" && {self.bool(names, int(self.large))}")
            body = inner(True, fixed=[i])
            names["fixed"] += [i] if (form := self.random.randrange(5)) > 2 else []
            return [
                *[f"for (int {i} = {start}; {i} < {bound}{test}; {i}++) {body}"] * 2,
                f"for (int {i} = 0; {i} < {bound}; glow += float({i}++)) {body}",
                f"int {i} = {start}; while ({i}++ < {bound}{test}) {body}",
                f"int {i} = 0; do {body} while (++{i} < {bound});",
            ][form]

        def jump():
            how = self.pick(
                *["break;", "continue;"] * 2 * in_loop, leave.format(self.float(names, 1))
            )
            return f"if ({self.bool(names, int(self.large))}) {how}"

        def component():
            target = self.pick("v.y", lambda: f"v[{self.index(names, 3)}]")
            return self.pick(
                f"{target} += {self.float(names, 1)};",
                "v.xyz = v.zxy * 0.5;",
                "q = transpose(q) * q * 0.5;",
                "p = Pair(p.b.x, q * v.zx);",
            )

        def declare_array():
            names["array"].append(name := self.fresh())
            return f"float {name}[3];"

        def store():
            target = f"{self.pick(*names['array'])}[{self.index(names, 3)}]"
            return f"{target} {self.pick('=', '+=', '*=')} {self.float(names, 1)};"

        simple = [lambda: declare("float"), lambda: declare("int"), lambda: assign("float"), jump]
        simple += [lambda: assign("float")] * 3 * (not self.large)
        simple += [lambda: assign("int")] + [component] * len(names["vec3"])
        simple += [declare_array] + [store] * 2 * bool(names["array"])
        nested = [
            loop,
            loop,
            lambda: f"if ({self.bool(names, 2 * self.large)}) {inner()}",
            lambda: f"if ({self.bool(names, 2 * self.large)}) {inner()} else {inner()}",
            lambda: (
                f"switch ({self.int(names, 1)} % 4) {{ case 0: {inner()} default: {inner()} "
                f"break; case 2: {inner()} }}"
            ),
        ]
        return self.pick(*([] if nests else simple), *(nested if depth else []))

    def index(self, names, size):
        wild = self.int(names, 1)
        return self.pick(*[f"clamp({wild}, 0, {size} - 1)"] * 6, wild)

    def float(self, names, depth):
        if not depth:
            return self.pick(
                *names["float"] * 2, "u", "0.5", "-2.0", "u" if self.in_row else "getWAtOutCoords()"
            )

        def a():
            return self.float(names, depth - 1)

        def near():
            column = f"{self.pick(*names['fixed'], *names['int'])} + {self.pick(-1, 0, 1)}"
            read = f"getX({self.index(names, 'R')}, {column})"
            return self.pick(read, *[f"({column} >= 0 && {column} < C ? {read} : {a()})"] * 4)

        def element():
            return f"{self.pick(*names['array'])}[{self.index(names, 3)}]"

        def rounded():
            one = self.pick("sin", "tanh", "atan", "exp", "log", "asinh", "erf", "inversesqrt")
            return self.pick(
                lambda: f"{one}({a()})",
                lambda: f"{self.pick('pow', 'atan', 'distance')}({a()}, {a()})",
                lambda: f"{self.pick('mix', 'clamp', 'smoothstep')}({a()}, {a()}, {a()})",
            )

        def call():
            name, target = self.pick(*self.functions), self.pick(*names["float"])
            return f"{name}({a()}, {target}, {self.int(names, depth - 1)})"

        return self.pick(
            a,
            near,
            lambda: f"({a()} {self.pick('+', '-', '*', '/')} {a()})",
            lambda: f"{self.pick('min', 'max', 'mod', 'step')}({a()}, {a()})",
            lambda: f"{self.pick('abs', 'floor', 'sqrt', 'sign', 'fract', '-')}({a()})",
            lambda: f"({self.bool(names, depth - 1)} ? {a()} : {a()})",
            lambda: f"float({self.int(names, depth - 1)})",
            lambda: f"getW({self.index(names, 'C')})",
            lambda: f"vec2({a()}, {a()})[{self.index(names, 2)}]",
            *[call] * 2 * bool(self.functions),
            *[element] * 2 * bool(names["array"]),
            *[rounded] * 2 * self.rounded,
        )

    def int(self, names, depth):
        if not depth:
            return self.pick(*names["int"], *names["fixed"], "0", "1", "-1", "7")

        def a():
            return self.int(names, depth - 1)

        return self.pick(
            a,
            lambda: f"({a()} {self.pick('+', '-')} {a()})",
            lambda: f"({a()} {self.pick('*', '/', '%', '&', '|', '^', '<<', '>>')} {a()})",
            lambda: f"int(uint({a()}) {self.pick('/', '%', '>>')} uint({a()}))",
            lambda: f"int({self.float(names, depth - 1)} * 3.0)",
            lambda: f"({self.pick(*names['int'])}++)",
        )

    def bool(self, names, depth):
        kind = self.pick("float", "int")
        sides = [getattr(self, kind)(names, depth) for _ in range(2)]
        test = f"({sides[0]} {self.pick('<', '<=', '>', '>=', '==', '!=')} {sides[1]})"
        if not depth:
            return test
        return self.pick(
            test,
            f"!{test}",
            lambda: f"({test} {self.pick('&&', '||', '^^')} {self.bool(names, 0)})",
        )


def affine_kernel(random):
    """Sums over reads at affine positions, as (signature, source, out_of_bounds)."""
    pick = random.choice
    policy = pick(["zero", "zero", "raise", "clamp"])
    starts = ["0", "-1", "r - 1", "max(c - 2, 0)", "-K / 2"]
    ends = ["< 2", "<= 1", "< K", "<= r + 1", "< min(c + 2, C)", "<= c"]
    loops = [f"for (int {i} = {pick(starts)}; {i} {pick(ends)}; {i}++)" for i in "ij"]
    count = random.randint(0, 2)
    names = ["r", "c", *"ij"[:count]]

    def index(usual):
        terms = [pick([usual, usual, pick(names), f"2 * {usual}", f"K - {usual}", "1"])]
        return " + ".join(terms + [pick([*names[2:], "k", "-1", "K / 2"])] * random.randint(0, 1))

    def read():
        name, indices, sizes = pick(
            [("X", [index("r"), index("c")], "RC")] * 2 + [("W", [index(names[-1])], "K")]
        )
        text = f"get{name}({', '.join(indices)})"
        inside = " && ".join(f"{i} >= 0 && {i} < {n}" for i, n in zip(indices, sizes, strict=True))
        return f"({inside} ? {text} : 0.5)" if policy == "raise" or pick([0, 1]) else text

    term = pick(["{}", "{} * {}", "sin({}) * {}", "{} / (2.0 + sin({}))"]).format(read(), read())
    skip = pick(["", "", f"if ({pick(names)} == 1) continue;" * bool(count)])
    del names[2:]
    result = pick(["total", "total / n", "tanh(total)", f"total * {read()}"])
    source = (
        "uniform int k = 1; void main() { int r = getOutputCoords().x, c = getOutputCoords().y;\n"
        f"float total = 0.0, n = 1.0; {' '.join(loops[:count])} {{ {skip}\n"
        f"total += {term}; n += 1.0; }}\nsetOutput({result}); }}"
    )
    output = pick(["R, C", "R, C", "C, R", "R / 2 + 1, C + K", "1, C"])
    return f"X[R, C], W[K] -> [{output}]", source, policy


def row_kernel(random, *, batched):
    """Passes along rows of X and A, as (signature, source). Some share values; some end early."""
    pick, row = random.choice, "" if batched else "r, "
    is_per_row = random.random() < 0.35
    totals = ["0.5"]

    def value(at):
        x, a, other = f"getX({row}{at})", f"getA({row}{at})", pick(totals)
        mirrored = f"getX({row}C - 1 - {at})"
        costly = [f"exp(sin({x} - {totals[-1]}))", f"tanh({x} - {other})", f"sin({x} * {a})"]
        return pick([x, f"{x} * getW({at})", f"{a} * {mirrored}", *costly, *costly])

    lines = []
    for name in "stu"[: random.randint(0, 3)]:
        v, first = value("c"), pick(["0", "0", "0", "1"])
        start, step = pick(
            [
                ("0.0", f"{name} += {v};"),
                ("0.0", f"float v = {v}; {name} += v * {value('c')};"),
                ("0.0", f"{name} = sin({name}) + {v};"),
                ("0.0", f"if (getA({row}c) > 0.0) {name} -= {v};"),
                ("1.0", f"{name} *= 1.0 - 0.3 * sin({v}); if ({name} < 0.7) break;"),
                ("1.0", f"if (getA({row}c) > 1.0) break; {name} = {name} * 0.5 + {v};"),
                (value("0"), f"{name} = {pick(['max', 'min'])}({name}, {v});"),
                (value("0"), f"float v = {v}; if (v > {name}) {name} = v;"),
            ]
        )
        act = pick(["", "", "", f"if (getA({row}c) > 1.5) setOutput({v});"])
        header = f"for (int c = {first}; c < {pick(['C'] * 5 + ['C - c'])}; c++)"
        lines.append(f"float {name} = {start}; {header} {{ {act} {step} }}")
        if random.random() < 0.3:
            lines.append(f"{name} = sin({name});")
        totals.append(name)
    at = "C / 2" if is_per_row else "at"
    result = f"{value(at)} * {pick(totals)} + {' + '.join(totals)}"
    guard = pick(["", "", f"if (getA({row}{at}) < 1.0)"])
    coordinates = {
        (False, False): "int r = getOutputCoords().x, at = getOutputCoords().y;",
        (False, True): "int r = getOutputCoords();",
        (True, False): "int at = getOutputCoords();",
        (True, True): "",
    }[batched, is_per_row]
    source = "\n".join(["void main() {", coordinates, *lines, f"{guard} setOutput({result}); }}"])
    rows = "..." if batched else "R"
    return f"X[{rows}, C], A[{rows}, C], W[C] -> [{rows}{'' if is_per_row else ', C'}]", source


def compared_sums(random):
    """As (signature, source): a row's extreme sum, which each element compares with its own."""
    pick = random.choice
    term = pick(["x * m", "(x - m) * (x - m)", "abs(x - m)", "x * sin(m)"])
    step = pick(["S += {};", "S = S + {};", "S = {} + S;", "S -= {};", "S = S + {} + x;"])
    step = pick(["", "", "if (x < 1.0) "]) + step.format(term)

    def total(name, column):
        """The same terms in the same order, in one of several loops."""
        body = f"float x = getX(at.x, d), m = getM({column}, d); {step}".replace("S", name)
        return f"float {name} = 0.0; " + pick(
            [
                f"for (int d = 0; d < D; d++) {{ {body} }}",
                f"for (int d = 0; d <= D - 1 + none; d++) {{ {body} }}",
                f"{{ int d = 0; while (d < D) {{ {body} d++; }} }}",
                "for (int e = 0; e < D; e += 7)"
                f" for (int d = e; d < min(e + 7, D); d++) {{ {body} }}",
            ]
        )

    def use(name, column):
        return pick([f"float {name} = score(at, {column});", total(name, column)])

    extreme, start, test = pick([("max", "-INFINITY", ">="), ("min", "INFINITY", "<=")])
    return "X[N, D], M[K, D] -> [N, K]", (
        f"uniform int none = 0;\nfloat score(ivec2 at, int k) {{ {total('t', 'k')} return t; }}\n"
        f"void main() {{ ivec2 at = getOutputCoords(); float best = {start};\n"
        f"for (int k = 0; k < K; k++) {{ {use('other', 'k')} best = {extreme}(best, other); }}\n"
        f"{use('own', 'at.y')}\nsetOutput(own {pick([test, '=='])} best ? own : 0.0); }}"
    )


def extreme_ints(random):
    """As (source, out_of_bounds, length): linear in X, and quick whatever its ints are."""
    pick = random.choice
    extremes = [2**31 - 1, -(2**31) + 1, 2**31 - 300, 10**9, -(10**9), 2**30, 2**16, 3 * 2**14]

    def number():
        return pick([*extremes, 1, 2, -3, 300])

    w = pick(["w", "w", f"({number()})"])
    stride = pick(["w", *[f"({number()})"] * 3])
    window = pick(
        [
            f"int i = max(c - {w}, 0); i <= c",
            f"int i = max(c + {w}, 0); i < min(c + 3, N)",
            f"int i = c; i <= min(c + {w}, N - 1)",
            f"int i = max(c - {w}, 0); i < N && i <= c + {w}",
            f"int i = max(-{w}, -c); i <= min({w}, 5)",
        ]
    )
    wide = pick(["i = -w; i < w", "i = 0; i < 100000"])
    body, length = pick(
        [
            (f"for ({window}; i++) s += getX({pick(['i', 'i', 'c + i', 'c - i'])});", 1000),
            (f"s = getX(c * {stride} + {pick(['0', w])});", 300_000),
            (f"for (int i = -1; i < 2; i++) s += getX({stride} * c + i * {number()});", 300_000),
            (
                f"s = getX(c); if (s < 0.0) for (int {wide}; i++) for (int j = 0; j < 100000; j++)"
                f" {pick(['s += getX(c + i);', 't += getX(j % 7);'])} s += t;",
                1000,
            ),
            (
                "s = getX(c); if (s < 0.0) { float u = 0.0; for (int i = 0; i < 100000; i++)"
                " for (int j = 0; j < 100000; j++) u += float(i ^ j); s *= u; }",
                1000,
            ),
        ]
    )
    source = (
        f"uniform int w = {number()};\nvoid main() {{ int c = getOutputCoords();\n"
        f"float s = 0.0, t = 0.0;\n{body}\nsetOutput(s); }}"
    )
    return source, pick(["zero", "zero", "clamp"]), length
