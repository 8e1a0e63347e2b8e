"""Seeded kernels with a scatter section, and inputs for them."""

import random
from typing import NamedTuple

import numpy as np

DOMAINS = [(1,), (7,), (70,), (150,), (3, 40), (20, 3), (9, 9), (2, 3, 17)]
ROW = 6  # the length of W


class Scatter(NamedTuple):
    signature: str
    body: str
    policy: str
    domain: tuple[int, ...]
    shape: tuple[int, ...]
    batch: tuple[int, ...]
    is_int: bool

    @property
    def source(self):
        return (
            f"#pragma signature {self.signature}\n#pragma out_of_bounds {self.policy}\n"
            f"#pragma output Grid over [{listed(self.domain)}]\n{self.body}"
        )

    def inputs(self, dtype, seed=0):
        """X, Key and W. Their magnitudes differ, so that the order of a sum shows in its bits."""
        rng, shape = np.random.default_rng(seed), self.batch + self.domain
        x = rng.standard_normal(shape) * rng.choice([1e-3, 1, 3], shape)
        keys = rng.integers(0, 2**31, shape, np.int32)
        return [x.astype(dtype), keys, rng.standard_normal(ROW).astype(dtype)]


def listed(parts):
    return ", ".join(map(str, parts))


class _Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.domain, self.is_int = rng.choice(DOMAINS), rng.random() < 0.25
        self.shape = tuple(
            rng.choice([1, 4, 23, *self.domain[axis : axis + 1] * 3])
            for axis in range(rng.choice([0, 1, 1, 2, 2, 3]))
        )
        self.coordinates = [f"at.{name}" for name in "xyz"[: len(self.domain)]]
        if len(self.domain) == 1:
            self.coordinates = ["at"]
        self.strays = rng.random() < 0.5  # whether indices may be out of range
        self.counters = []

    def index(self, axis):
        rng, size = self.rng, self.shape[axis]
        own = self.coordinates[axis : axis + 1] * 3 * (self.domain[axis : axis + 1] == (size,))
        counter = rng.choice([*self.counters, "1"])
        inside = [
            f"key / {rng.randint(1, 9)} % {size}",
            f"(key / 2 + {counter}) % {size}",
            f"{rng.choice(self.coordinates)} % {size}",
            str(rng.randrange(size)),
        ]
        outside = [f"key % {size + 2} - 1", f"{rng.choice(self.coordinates)} - {counter}"]
        return rng.choice(own + inside + outside * self.strays)

    def value(self):
        counter = self.rng.choice([*self.counters, "2"])
        if self.is_int:
            return self.rng.choice(["key", "1", f"key * {counter} - 7", "int(99.0 * norm)"])
        weight = f"getW({counter} % {ROW})"
        return self.rng.choice(["x", "0.1", f"x * {weight}", f"sin(x + {weight})", "x * norm"])

    def statement(self, depth):
        rng = self.rng
        kind = rng.choice(["add", "add", "if", "for", "for", "while"] if depth else ["add"])
        if kind == "add":
            return f"addOutput({listed([*map(self.index, range(len(self.shape))), self.value()])});"
        if kind == "if":
            test = rng.choice(["key % 3 == 0", f"{self.coordinates[-1]} > 1", "getW(0) > 0.0"])
            other = rng.choice(["", "return;", self.block(depth - 1)])
            return f"if ({test}) {{ {self.block(depth - 1)} }} else {{ {other} }}"
        self.counters.append(name := f"k{depth}")
        body = self.block(depth - 1)
        self.counters.pop()
        if kind == "while":
            return f"{{ int {name} = key % 20; while ({name} > 2) {{ {body} {name} /= 2; }} }}"
        leaves = rng.choice(["", "", f"if ((key + {name}) % 4 == 0) {rng.choice(_JUMPS)};"])
        end = rng.choice(["2", "3", "key % 4"])
        return f"for (int {name} = 0; {name} < {end}; {name}++) {{ {leaves} {body} }}"

    def block(self, depth):
        return " ".join(self.statement(depth) for _ in range(self.rng.choice([1, 1, 2])))


_JUMPS = "break", "continue"


def random_scatter(seed):
    writer = _Writer(seed)
    rng, domain, shape = writer.rng, writer.domain, writer.shape
    batch = rng.choice([(), (), (3,), (2, 5)] if np.prod(domain) < 100 else [(), (2,)])
    dots = ["..."] * bool(batch)
    signature = (
        f"X[{listed([*dots, *domain])}], int Key[{listed([*dots, *domain])}], W[{ROW}] -> "
        f"{'int ' * writer.is_int}Grid[{listed([*dots, *shape])}]"
    )
    term = rng.choice(["getW(c)", f"getX({listed([*writer.coordinates[:-1], 'c'])})"])
    length = ROW if term == "getW(c)" else domain[-1]
    body = f"""void main() {{
      {["int", "ivec2", "ivec3"][len(domain) - 1]} at = getOutputCoords();
      int key = getKeyAtOutCoords();
      float x = getXAtOutCoords(), norm = 0.0;
      for (int c = 0; c < {length}; c++) norm += {term} * {term} / {length}.0;
      {writer.block(rng.choice([0, 1, 2, 2]))}
    }}"""
    policy = rng.choice(["raise", "zero", "clamp"])
    return Scatter(signature, body, policy, domain, shape, batch, writer.is_int)
