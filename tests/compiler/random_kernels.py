"""Well-typed kernels whose lanes part ways. They use only arithmetic that is exact to the bit."""

SIGNATURE = "X[R, C], W[C] -> [R, C]"


class Writer:
    def __init__(self, random):
        self.random = random
        self.count = 0
        self.functions = []

    def kernel(self):
        names = {"float": ["shared"], "int": [], "vec3": [], "fixed": ["R", "C", "k"]}
        text = "uniform int k = 2; uniform float u = 0.75; float shared = 1.5;\n"
        for number in range(self.random.randint(0, 2)):
            inside = self.extended(names, float=["a", "b"], int=["n"])
            body = self.block(inside, 1, False, "return {};")
            text += f"float f{number}(float a, inout float b, int n) {{\n{body}return b; }}\n"
            self.functions.append(f"f{number}")
        inside = self.extended(names, float=["x", "y"], int=["m"], vec3=["v"], fixed=["r", "c"])
        return text + (
            "void main() {\nint r = getOutputCoords().x, c = getOutputCoords().y, m = c;\n"
            "float x = getXAtOutCoords(), y = 1.0; vec3 v = vec3(x, u, 2);\n"
            f"{self.block(inside, 2, False, '{{ setOutput({}); return; }}')}"
            "setOutput(x + y + shared + float(m) + v.x + v.y + v.z);\n}"
        )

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
        count = self.random.randint(1, 2 + depth)
        return "".join(self.statement(names, depth, in_loop, leave) + "\n" for _ in range(count))

    def statement(self, names, depth, in_loop, leave):
        def inner(in_loop=in_loop, **more):
            return "{\n" + self.block(self.extended(names, **more), depth - 1, in_loop, leave) + "}"

        def declare(kind):
            value, name = getattr(self, kind)(names, 2), self.fresh()
            names[kind].append(name)
            return f"{kind} {name} = {value};"

        def assign(kind):
            target, operator = self.pick(*names[kind]), self.pick("=", "+=", "-=", "*=")
            return f"{target} {operator} {getattr(self, kind)(names, 2)};"

        def loop():
            i, start = self.fresh(), self.pick("0", lambda: f"{self.int(names, 1)} % 3")
            bound = self.pick("3", lambda: f"{self.int(names, 1)} % 5")
            test = self.pick("", lambda: f" && {self.bool(names, 1)}")
            body = inner(True, fixed=[i])
            names["fixed"] += [i] if (form := self.random.randrange(5)) > 2 else []
            return [
                *[f"for (int {i} = {start}; {i} < {bound}{test}; {i}++) {body}"] * 2,
                f"for (int {i} = 0; {i} < {bound}; shared += float({i}++)) {body}",
                f"int {i} = {start}; while ({i}++ < {bound}{test}) {body}",
                f"int {i} = 0; do {body} while (++{i} < {bound});",
            ][form]

        def jump():
            how = self.pick(
                *["break;", "continue;"] * 2 * in_loop, leave.format(self.float(names, 1))
            )
            return f"if ({self.bool(names, 1)}) {how}"

        def component():
            target = self.pick("v.y", lambda: f"v[{self.index(names, 3)}]")
            return self.pick(f"{target} += {self.float(names, 1)};", "v.xyz = v.zxy * 0.5;")

        simple = [lambda: declare("float"), lambda: declare("int"), lambda: assign("float"), jump]
        simple += [lambda: assign("int")] + [component] * len(names["vec3"])
        nested = [
            loop,
            loop,
            lambda: f"if ({self.bool(names, 2)}) {inner()}",
            lambda: f"if ({self.bool(names, 2)}) {inner()} else {inner()}",
            lambda: (
                f"switch ({self.int(names, 1)} % 4) {{ case 0: {inner()} default: {inner()} "
                f"break; case 2: {inner()} }}"
            ),
        ]
        return self.pick(*simple, *(nested if depth else []))

    def index(self, names, size):
        wild = self.int(names, 1)
        return self.pick(*[f"clamp({wild}, 0, {size} - 1)"] * 6, wild)

    def float(self, names, depth):
        if not depth:
            return self.pick(*names["float"] * 2, "u", "0.5", "-2.0", "getWAtOutCoords()")

        def a():
            return self.float(names, depth - 1)

        def near():
            column = f"{self.pick(*names['fixed'], *names['int'])} + {self.pick(-1, 0, 1)}"
            read = f"getX({self.index(names, 'R')}, {column})"
            return self.pick(read, *[f"({column} >= 0 && {column} < C ? {read} : {a()})"] * 4)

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
