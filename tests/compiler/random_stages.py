"""Kernels made of reductions, scans and scatters over any axes, in many spellings."""

import itertools
import math
from typing import NamedTuple

from playground.compiler.ir.types import COMPONENTS


class Case(NamedTuple):
    signature: str
    source: str
    policy: str
    shapes: list[tuple[int, ...]]


def any_case(random, *, is_large):
    return random.choice([mixture, mixture, contraction, contraction, scatter])(random, is_large)


def _batch(random):
    return random.choice([(), (), (), (1,), (3,), (2, 2)])


def mixture(random, is_large):
    batch, pick = _batch(random), random.choice
    writer = StagesWriter(random, is_batched=bool(batch))
    p, q, s = (random.randint(1, 5) for _ in range(3))
    if is_large:
        p, q, s = random.sample([pick([9, 16]), pick([17, 33]), pick([40, 131, 270])], 3)
    return Case(*writer.kernel(), writer.policy, [(*batch, p, q, s), (q, s), (*batch, p, s), (q,)])


def _loop_nest(random, sizes, inputs, output, headers, step, policy):
    """A case whose axes and counters are named by letters, and have those in capitals as sizes."""
    batch, pick = _batch(random), random.choice
    batched = [pick([True, False]) or not at for at in range(len(inputs))]
    operands = [
        f"{name}[{', '.join(['...'] * (bool(batch) and own) + list(axes.upper()))}]"
        for (name, axes), own in zip(inputs.items(), batched, strict=True)
    ]
    known = {size for axes in inputs.values() for size in axes}
    axes = [each.upper() if each in known else str(sizes[each]) for each in output]
    signature = f"{', '.join(operands)} -> [{', '.join(['...'] * bool(batch) + axes)}]"
    lines = [f"const int {each.upper()} = {sizes[each]};" for each in sizes if each not in known]
    for at, axis in enumerate(output):
        lines.append(f"int {axis} = getOutputCoords(){f'.{COMPONENTS[at]}' * (len(output) > 1)};")
    start, result = pick(["0.0", "0.0", "0.25"]), pick(["s", "s", "tanh(s)", "s * s"])
    source = "\n".join(
        ["void main() {", *lines, f"float s = {start};", *headers, step, f"setOutput({result}); }}"]
    )
    shapes = [
        (*batch * own, *(sizes[each] for each in axes))
        for axes, own in zip(inputs.values(), batched, strict=True)
    ]
    return Case(signature, source, policy, shapes)


def _sizes(random, groups, is_large):
    """For each group of letters, with about the given volume if large."""
    sizes = {}
    for letters, volumes in groups:
        each = random.choice(volumes) ** (1 / max(len(letters), 1))
        for letter in letters:
            sizes[letter] = (
                math.ceil(each) + random.randint(0, 1) if is_large else random.randint(2, 3)
            )
    return sizes


def contraction(random, is_large):
    """Matrix products, convolutions and distances, with their axes in any order."""
    pick, policy = random.choice, random.choice(["raise", "zero", "clamp"])
    shared, rows, columns = pick(["", "", "g"]), pick(["m", "m", "mn"]), pick(["p", "p", "pq"])
    counters = pick(["i", "i", "ij", "ijk"] if is_large else ["i", "ij"])
    groups = [(shared, [2]), (rows, [5, 8, 23, 64]), (columns, [4, 15, 32, 70])]
    sizes = _sizes(random, [*groups, (counters, [8, 63, 127, 128, 300])], is_large)

    def shuffled(letters):
        return "".join(random.sample(letters, len(letters)))

    inputs = {
        "A": shuffled(shared + rows + counters),
        "B": shuffled(pick([shared, ""]) + columns + counters),
    }
    indices, tests = {name: list(axes) for name, axes in inputs.items()}, []
    if random.random() < 0.4:  # a window
        inputs["A"] = inputs["A"].replace(counters[-1], "")
        slid = f"{pick(['', '', '2 * '])}m + {counters[-1]} - 1"
        indices["A"] = [slid if each == "m" else each for each in inputs["A"]]
        tests += [f"{slid} >= 0 && {slid} < M"] * (policy == "raise" or pick([0, 1]))
    a, b = (f"get{name}({', '.join(indices[name])})" for name in "AB")
    tests += pick([[], [], [], [], ["i <= m"], ["p <= m"], ["i != p"], [f"{b} > 0.0"]])
    term = pick([f"{a} * {b}"] * 4 + [f"{b} * sin({a})", f"abs({a} - {b})", f"{a} * {b} + {b}"])
    step = pick([f"s += {term};", f"s = s - {term};", f"s = s + {term} + 0.5 * {b};"])
    headers = [f"for (int {each} = 0; {each} < {each.upper()}; {each}++)" for each in counters]
    headers[0] = pick(
        [*headers[:1] * 4, "for (int i = 0; i < min(m + 1, I); i++)", "for (int i = p; i < I; i++)"]
    )
    step = f"if ({' && '.join(tests)}) {step}" if tests else step
    return _loop_nest(
        random, sizes, inputs, shuffled(shared + rows + columns), headers, step, policy
    )


def scatter(random, is_large):
    """Histograms and segment sums, by one or two keys, with or without features."""
    pick = random.choice
    keyed, features, counters = pick(["m", "m", "mn"]), pick(["", "p"]), pick(["i", "i", "ij"])
    groups = [(keyed, [2, 3, 50]), (features, [3, 20]), (counters, [100, 128, 700, 3000])]
    sizes, at = _sizes(random, groups, is_large), ", ".join(counters)
    keys = [f"getKey({at}) * 2.0 + 1.0", f"abs(getKey({at})) * 5.0"]
    tests = [
        pick([f"int({key}) == {axis}", f"{axis} == int({key})", f"floor({key}) == float({axis})"])
        for key, axis in zip(keys, keyed, strict=False)
    ]
    test = " && ".join(tests + pick([[], [], ["i != 1"]]))
    value = f"getValue({', '.join(counters + features)})"
    step = pick(
        [f"if ({test}) s += {value};", f"s += {test} ? {value} * getKey({at}) : 0.0;",
         f"{{ if (!({test})) continue; s = s + {value} - exp(getKey({at})); }}"]
    )  # fmt: skip
    headers = [f"for (int {each} = 0; {each} < {each.upper()}; {each}++)" for each in counters]
    inputs, output = {"Value": counters + features, "Key": counters}, keyed + features
    return _loop_nest(random, sizes, inputs, pick([output, output[::-1]]), headers, step, "raise")


class StagesWriter:
    """The inputs are X[P, Q, S], M[Q, S], V[P, S] and W[Q]. The output has some of those axes."""

    def __init__(self, random, *, is_batched):
        self.random, self.pick = random, random.choice
        self.count = itertools.count()
        self.is_batched = is_batched
        self.policy = self.pick(["raise", "raise", "zero", "clamp"])
        self.output = self.pick(["PQS", "PQS", "PQ", "PQ", "PP", "QS", "QP", "SP", "P", "Q", ""])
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
        for _ in range(self.random.randint(1, 3)):
            lines.append(self.fold(self.some(ints), floats, depth=2))
        result = self.pick(
            ["{}", "{} * {}", "{} + {}", "{} / (1.5 + abs({}))", "{1} > 0.0 ? {0} : 0.5"]
        )
        result = result.format(floats[-1], self.pick([*floats, self.read(ints)]))
        source = "\n".join(["uniform float u = 0.75;", *self.helpers, "void main() {", *lines])
        dots = "..., " * self.is_batched
        output = ", ".join(["..."] * self.is_batched + list(self.output))
        signature = f"X[{dots}P, Q, S], M[Q, S], V[{dots}P, S], W[Q] -> [{output}]"
        return signature, f"{source}\nsetOutput({result}); }}"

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
        return self.pick(
            [
                *[f"for (int {i} = 0; {i} < {size}; {i}++) {{ {body} }}"] * 8,
                *[f"for (int {i} = 0; {i} <= {at}; {i}++) {{ {body} }}"] * 3,
                f"for (int {i} = 1; {i} < {at}; {i}++) {{ {body} }}",
                f"for (int {i} = {size} - 1; {i} >= {at}; {i}--) {{ {body} }}",
                f"for (int {i} = {size} - 1; {i} > {at} + 1; {i}--) {{ {body} }}",
                f"for (int {i} = {at}; {i} < {size}; {i} += 2) {{ {body} }}",
                f"for (int {i} = max({at} - 2, 0); {i} <= {at}; {i}++) {{ {body} }}",
                f"for (int {i} = {pair}; {i} < min({pair} + 2, {size}); {i}++) {{ {body} }}",
                f"int {i} = 0; while ({i} < {size}) {{ {body} {i}++; }}",
                f"for (int {i} = 0; {i} < {size}; {i}++) {{ if ({is_done}) break; {body} }}",
            ]
        )

    def condition(self, ints, counter):
        other = self.pick(ints)[0]
        key = f"int(abs({self.read([e for e in ints if e[0] == counter], counter)}) * 3.0)"
        return self.pick(
            [f"{key} == {other}", f"{key} == {other}", f"float({key}) == float({other})",
             f"{counter} % 3 == {other}", f"{counter} == {other}", f"{counter} <= {other}",
             f"{self.read(ints, counter)} > 0.0", f"{counter} != 1"]
        )  # fmt: skip

    def fold(self, ints, floats, depth):
        """Statements that declare one more of the floats."""
        name = f"v{next(self.count)}"
        counters = [
            (f"i{next(self.count)}", self.pick("PQSS")) for _ in range(self.pick([1, 1, 1, 2]))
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
        start, step = self.pick(
            [
                *[("0.0", "S += {0};")] * 6,
                (self.read(ints), "S = S + {0} - {1};"),
                ("0.5", "S = {0} + S;"),
                *[("0.0", "if ({2}) S += {0};")] * 3,
                ("0.0", "S += {2} ? {0} : 0.0;"),
                ("0.0", "if ({2}) S += {0}; else S -= {1};"),
                ("0.0", "if ({2}) S = {0};"),
                ("-9.0", "S = max(S, {0});"),
                ("9.0", "float t = {0}; S = t < S ? t : S;"),
                (self.read(ints), "S = 0.5 * S + {0};"),
                ("0.0", "S += {0}; if (S > 3.0) S *= 0.5;"),
                ("0.0", "float t = max(S_peak, {0}); S = S * exp(S_peak - t) + {1}; S_peak = t;"),
                ("0.0", "S_peak = 0.5 * S_peak + {0}; S += S_peak * {1};"),
            ]
        )
        body = lead + " " + step.replace("S", name).format(term, other, test)
        for at in reversed(range(len(counters))):
            body = self.loop(*counters[at], ints + counters[:at], body)
        code = f"float {name} = {start}, {name}_peak = -1.0; {body}"
        if depth > 1 and not floats and self.random.random() < 0.3:
            parameters = ", ".join(f"int {each}" for each, _ in ints)
            self.helpers.append(f"float f{name}({parameters}) {{ {code} return {name}; }}")
            again = (self.index(ints, size) if self.policy != "raise" else n for n, size in ints)
            calls = (f"f{name}({', '.join(each)})" for each in ([n for n, _ in ints], again))
            code = f"float {name} = {next(calls)} - 0.5 * {next(calls)};"
        floats.append(name)
        return code
