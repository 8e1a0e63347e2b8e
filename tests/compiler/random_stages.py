"""Kernels made of reductions, scans and scatters over any axes, in many spellings."""

import math
from typing import NamedTuple

from compiler.cousins import REAL_OPS
from compiler.random_folds import FoldsWriter
from compiler.splitting import shapes_of
from playground.compiler.ir.types import COMPONENTS


class Case(NamedTuple):
    signature: str | None
    source: str
    policy: str
    shapes: list[tuple[int, ...]]


def any_case(random, scale=1):
    """At another scale, the same draws give the same kernel, with longer axes."""
    families = [mixture, contraction, scatter, real_op, shifted_exponentials]
    return random.choices(families, [10, 4, 2, 3, 2])[0](random, scale)


def _sizes(random, groups, scale, least=1):
    """For groups of letters. Each grows in volume as a power of the scale, and some do not."""
    sizes, pick = {}, random.choice
    for letters in groups:
        power, is_round = pick([0, 0.5, 1, 1]) if sizes else 1, random.random() < 0.25
        for letter in letters:
            size = math.ceil(random.randint(least, 4) * scale ** (power / len(letters)))
            sizes[letter] = 2 ** int(math.log2(size)) if is_round else size
    letter, length = pick(list(sizes)), pick([0] * 8 + [9, 16, 17, 33, 64, 128, 131, 270])
    return sizes | {letter: max(sizes[letter], length)}


def _batch(random):
    return random.choice([(), (), (), (1,), (3,), (2, 2), (7,)])


def mixture(random, scale):
    batch = _batch(random)
    writer = FoldsWriter(random, is_batched=bool(batch))
    p, q, s = map(_sizes(random, random.sample("PQS", 3), scale).get, "PQS")
    return Case(*writer.kernel(), writer.policy, [(*batch, p, q, s), (q, s), (*batch, p, s), (q,)])


def real_op(random, scale):
    source, least, *_ = random.choice(list(REAL_OPS.values()))
    more = _sizes(random, random.sample(list(least), len(least)), scale)
    sizes = {name: least[name] + more[name] - 1 for name in least}
    return Case(None, source, random.choice(["raise", "zero"]), shapes_of(source, sizes))


def shifted_exponentials(random, scale):
    """Softmax and its like. The shift cancels, but for a slip that half of them have somewhere."""
    batch, pick = _batch(random), random.choice
    p, q, s = map(_sizes(random, random.sample("PQS", 3), scale, least=2).get, "PQS")
    x, factor = pick(["getX(i, {})", "getX(i, {}) * getV({}, 0)"]), pick(["1.0", "1.0", "0.5", "u"])
    slips = ["m(P - 1 - i)", "0.5 * m(i)", "u * m(i)", "m(i) * getV(0, 0)", "0.0", "abs(m(i))"]
    shifts = ["m(i)"] * 3 + [pick(slips)] * pick([0, 1])
    first, second, third = random.sample(shifts, 3)
    x_k, x_0 = x.format("k", "k"), x.format(0, 0)
    every = pick(["for (int k = 0; k < Q; k++)"] * 3 + ["for (int k = 0; k <= min(i, Q - 1); k++)"])
    step = pick([f"t = max(t, {x_k});", f"if ({x_k} > t) t = {x_k};", f"t += {x_k} / float(Q);"])
    guard, start = pick(["", "", "if (k != 1)"]), pick(["0.0"] * 5 + ["0.5"])
    more = pick([""] * 5 + ["else z += 0.1;" * bool(guard), "z += 0.1;"])
    result = pick(
        ["y / z", "y * (1.0 / z)", "y / z * m(i)", "y / (z * z)", "z > 1.5 ? y / z : 0.0",
         "log(z) + F * M", "log(z) - F * M", f"({x_0} - M) * F - log(z)",
         f"exp(F * ({x_0} - M)) / z * getV(0, j)"]
    )  # fmt: skip
    source = f"""uniform float u = 0.75;
    float m(int i) {{ float t = {x_0}; {every} {step} return t; }}
    void main() {{
      int i = getOutputCoords().x, j = getOutputCoords().y;
      float y = 0.0, z = {start}, shift = {first}, other = {second};
      {every} {{ {guard} z += exp(({x_k} - shift) * {factor}); {more} }}
      {every} {guard} y += exp({factor} * {x_k} - {factor} * other) * getV(k, j);
      setOutput({result.replace("F", factor).replace("M", f"({third})")});
    }}"""
    dots = "..., " * bool(batch)
    return Case(
        f"X[{dots}P, Q], V[Q, S] -> [{dots}P, S]", source, "raise", [(*batch, p, q), (q, s)]
    )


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


def contraction(random, scale):
    """Matrix products, convolutions and distances, with their axes in any order."""
    pick, policy = random.choice, random.choice(["raise", "zero", "clamp"])
    shared, rows, columns = pick(["", "", "g"]), pick(["m", "m", "mn"]), pick(["p", "p", "pq"])
    counters = pick(["i", "i", "i", "ij", "ij", "ijk"])
    sizes = _sizes(random, [counters, rows, columns, shared], scale, least=2)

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
        [*headers[:1] * 5, "for (int i = 0; i < min(m + 1, I); i++)", "for (int i = p; i < I; i++)",
         "for (int i = I - 1; i >= 0; i--)", "for (int i = 1; i < I; i += 3)"]
    )  # fmt: skip
    step = f"if ({' && '.join(tests)}) {step}" if tests else step
    return _loop_nest(
        random, sizes, inputs, shuffled(shared + rows + columns), headers, step, policy
    )


def scatter(random, scale):
    """Histograms and segment sums, by one or two keys, with or without features."""
    pick = random.choice
    keyed, features, counters = pick(["m", "m", "mn"]), pick(["", "p"]), pick(["i", "i", "ij"])
    sizes, at = _sizes(random, [counters, keyed, features], scale, least=2), ", ".join(counters)
    sizes["i"] *= pick([1, 8, 40])
    keys = [f"getKey({at}) * 2.0 + 1.0", f"abs(getKey({at})) * 5.0"]
    tests = [
        pick([f"int({key}) == {axis}", f"{axis} == int({key})", f"floor({key}) == float({axis})"])
        for key, axis in zip(keys, keyed, strict=False)
    ]
    test = " && ".join(tests + pick([[], [], ["i != 1"]]))
    value = f"getValue({', '.join(counters + features)})"
    step = pick(
        [f"if ({test}) s += {value};", f"s += {test} ? {value} * getKey({at}) : 0.0;",
         f"{{ if (!({test})) continue; s = s + {value} - exp(getKey({at})); }}",
         f"s += float({test}) * {value};", f"if ({test}) s = max(s, {value});",
         f"if ({test}) s = 0.5 * s + {value};", f"if ({test}) s = {value};",
         f"if ({test}) s += {value}; else if (int({keys[0]}) + 1 == m) s -= 0.5 * {value};"]
    )  # fmt: skip
    headers = [f"for (int {each} = 0; {each} < {each.upper()}; {each}++)" for each in counters]
    inputs, output = {"Value": counters + features, "Key": counters}, keyed + features
    return _loop_nest(random, sizes, inputs, pick([output, output[::-1]]), headers, step, "raise")
