"""Seeded random CUDA kernels that have no hazard, and need each barrier that they have.

No float decides a branch or becomes an int. So ints agree exactly, and floats are smooth but for
`fmaxf`. Nothing is undefined in C but signed overflow, which wraps, as it does on a GPU.
"""

import random
import re
from dataclasses import dataclass

import numpy as np

INTEGER_TYPES = (
    *("signed char", "unsigned char", "short", "unsigned short", "int", "unsigned"),
    *("long long", "unsigned long long", "bool"),
)
FLOATS, INTS = ("f0", "f1", "f2"), ("i0", "i1", "i2")
OUTPUTS = ("y", "totals", "ints", "scratch")
_BARRIER = re.compile(r"__sync(threads|warp)\([^;]*\);")


@dataclass(frozen=True)
class RandomKernel:
    name: str
    code: str
    seed: int
    blocks: int
    block: tuple
    live: int  # the threads of a block that do not return at once

    def arguments(self, dtype=np.float32):
        draw, size = np.random.default_rng(self.seed), self.blocks * self.block[0] * self.block[1]
        return {
            "y": np.zeros(size, dtype),
            "totals": np.zeros(4, dtype),
            "ints": np.zeros(size + 2, np.int32),
            "scratch": np.zeros(size, dtype),
            "x": draw.normal(size=size).astype(np.float32).astype(dtype),
            "keys": draw.integers(-(2**31), 2**31, size, np.int32),
            "live": self.live,
        }

    def each_without_a_barrier(self):
        found = _BARRIER.finditer(self.code)
        return [self.code[: each.start()] + self.code[each.end() :] for each in found]


def random_kernel(seed):
    return _Writer(seed).kernel()


class _Writer:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.pick = self.random.choice
        self.block = self.pick([(32, 1), (40, 1), (64, 1), (8, 5), (16, 4), (11, 3), (70, 1)])
        self.threads = self.block[0] * self.block[1]
        self.live = self.pick([self.threads, self.random.randint(18, self.threads)])
        self.names = 0

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def integer(self, depth=2):
        if depth == 0 or self.random.random() < 0.15:
            constant = self.pick(["3", "-7", "200u", "40000", "0x9E3779B97F4A7C15ull", "-5ll"])
            return self.pick([*INTS, *INTS, "t", "threadIdx.x", "blockIdx.x", "keys[i]", constant])
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        return self.pick(
            [
                f"({a} {self.pick('+-*^&|')} {b})",
                f"({a} {self.pick('+-*^')} {b})",
                f"({a} {self.pick('/%')} (({b} & 15) + 1))",
                f"({a} {self.pick(['<<', '>>'])} ({b} & 31))",
                f"(({self.pick(INTEGER_TYPES)}){a})",
                f"({self.pick('-~!')} {a})",
                f"({self.condition(depth - 1)} ? {a} : {b})",
                f"{self.pick(['__popc', '__clz'])}((unsigned){a})",
            ]
        )

    def condition(self, depth=1):
        a, b = self.integer(depth), self.integer(depth)
        plain = [
            f"{a} {self.pick(['<', '>=', '!='])} {b}",
            f"({a} + t) % 3 == 0",
            f"t < {self.random.randint(1, self.threads)}",
            f"keys[i] & {2 ** self.random.randrange(8)}",
        ]
        joined = f"({self.pick(plain)}) {self.pick(['&&', '||'])} ({self.pick(plain)})"
        return f"({self.pick([*plain, joined])})"

    def real(self, depth=2):
        if depth == 0:
            anywhere = f"x[(unsigned){self.integer(1)} % size]"
            return self.pick(
                [*FLOATS, *FLOATS, "x[i]", anywhere, f"({self.integer(1)} & 7) * 0.125f"]
            )
        a, b = self.real(depth - 1), self.real(depth - 1)
        return self.pick(
            [
                f"(0.5f * ({a} {self.pick('+-')} {b}))",
                f"({a} * tanhf({b}))",
                f"{self.pick(['sinf', 'cosf', 'tanhf'])}({a})",
                f"({a} / (2.0f + sinf({b})))",
                f"fmaxf({a}, {self.random.uniform(-1, 0):.4f}f)",
                f"({self.condition(0)} ? {a} : {b})",
                f"(float)(0.3 * {a} + 0.1)",
            ]
        )

    def own_work(self, depth=2, in_loop=False):
        """Statements that need no other thread."""
        f, i, trip = self.pick(FLOATS), self.pick(INTS), self.fresh("trip")
        choices = [
            lambda: f"{f} = {self.real()};",
            lambda: f"{f} = 0.5f * {f} + 0.5f * {self.real(1)};",
            lambda: f"{i} {self.pick(['=', '+=', '^=', '*=', '-='])} {self.integer()};",
            lambda: f"atomicAdd(&totals[{self.integer(1)} & 3], 0.1f * {self.real(1)});",
            lambda: (
                self.pick(["atomicMax(&ints[size]", "atomicXor(&ints[size + 1]"])
                + f", (int){self.integer()});"
            ),
            lambda: (
                f"own[{self.integer(1)} & 3] = {self.real(1)};\n{f} = own[{self.integer(1)} & 3];"
            ),
        ]
        if in_loop:
            choices.append(lambda: f"if {self.condition()} {self.pick(['break', 'continue'])};")
        if depth:
            choices += 2 * [
                lambda: (
                    f"if {self.condition()} {{\n{self.own_work(depth - 1, in_loop)}\n}} else {{\n"
                    f"{self.own_work(depth - 1, in_loop)}\n}}"
                ),
                lambda: (
                    f"for (int {trip} = {self.integer(1)} & 3; {trip} > 0; {trip}--) {{\n"
                    f"{self.own_work(depth - 1, True)}\n{self.own_work(depth - 1, True)}\n}}"
                ),
            ]
        return self.pick(choices)()

    def exchange(self):
        """Through shared or global memory, in a block, a warp or a tile; once or in a loop."""
        name, f, i = self.fresh("s"), self.pick(FLOATS), self.pick(INTS)
        flip = self.random.randint(1, 7)
        near = f"((t ^ {flip}) < live ? t ^ {flip} : t)"
        barrier, other = self.pick(
            [
                ("__syncthreads();", f"(t + {self.random.randint(1, 17)}) % live"),
                ("__syncthreads();", self.pick(["live - 1 - t", "t / 2", "0"])),
                ("__syncwarp();", near),
                ("__syncwarp(0xffu << (lane & 24));", near),
            ]
        )
        start, trip = f"__shared__ float {name}[{self.threads}];", self.fresh("trip")
        if self.random.random() < 0.25 and not self.has_used_scratch:
            start, self.has_used_scratch = f"float* {name} = scratch + i - t;", True
        value, use = f"{self.real(1)} + 0.25f * {trip}", f"{f} = sinf({f} + {name}[{other}]);"
        if "shared" in start and self.random.random() < 0.3:
            start = start.replace("float", self.pick(INTEGER_TYPES[:-1]))
            value, use = f"{self.integer()} * 4 + {trip}", f"{i} += {name}[{other}];"
        body = f"{name}[t] = {value};\n{barrier}\n{use}\n{self.own_work(1)}"
        if self.random.random() < 0.5:
            return f"{start}\nint {trip} = 1;\n{body}"
        loop = f"for (int {trip} = 0; {trip} < 2 + blockIdx.x % 2; {trip}++)"
        return f"{start}\n{loop} {{\n{body}\n{barrier}\n}}"

    def tree_sum(self):
        name, f = self.fresh("s"), self.pick(FLOATS)
        return (
            f"__shared__ float {name}[{self.threads}];\n{name}[t] = {self.real(1)};\n"
            f"for (int step = 1; step < live; step *= 2) {{\n__syncthreads();\n"
            f"if (t % (2 * step) == 0 && t + step < live) {name}[t] += {name}[t + step];\n}}\n"
            f"__syncthreads();\n{f} += {name}[0] / live;"
        )

    def histogram(self):
        name, f = self.fresh("s"), self.pick(FLOATS)
        return (
            f"__shared__ float {name}[4];\nif (t < 4) {name}[t] = 0.0f;\n__syncthreads();\n"
            f"atomicAdd(&{name}[{self.integer(1)} & 3], {self.real(1)});\n__syncthreads();\n"
            f"{f} += {name}[t % 4] / live;"
        )

    def shuffle(self):
        """A value from a lane that has returned goes unused."""
        by, width, name = self.random.randint(1, 7), self.pick([8, 16, 32]), self.fresh("other")
        call, source = self.pick(
            [
                (f"__shfl_xor_sync(MASK, VALUE, {by})", f"(t ^ {by})"),
                (f"__shfl_down_sync(MASK, VALUE, {by}, {width})", f"t + {by}"),
                (f"__shfl_up_sync(MASK, VALUE, {by}, {width})", "t"),
                (f"__shfl_sync(MASK, VALUE, t * {by}, 8)", "(t | 7)"),
            ]
        )
        type_, value, use = self.pick(
            [("float", self.real(1), f"{self.pick(FLOATS)} += 0.5f *")] * 2
            + [("int", f"(int){self.integer()}", f"{self.pick(INTS)} ^=")]
        )
        mask, guard = "lanes", ""
        if "xor" in call and self.random.random() < 0.5:
            mask, guard = "lanes & 0x00ff00ff", "if (lane % 16 < 8) "
        call = call.replace("MASK", mask).replace("VALUE", value)
        return f"{guard}{{\n{type_} {name} = {call};\nif ({source} < live) {use} {name};\n}}"

    def vote(self):
        function = self.pick(["__ballot_sync", "__any_sync", "__all_sync"])
        return f"{self.pick(INTS)} += {function}(lanes, {self.condition()} != 0);"

    def phase(self):
        together = [self.exchange] * 3 + [self.shuffle] * 2 + [self.tree_sum, self.histogram]
        text = self.pick([*together, self.vote])()
        if self.random.random() < 0.2:
            text = f"if (blockIdx.x != 1) {{\n{text}\n}}"
        return f"{text}\n{self.own_work()}"

    def kernel(self):
        self.has_used_scratch = False
        name = f"random_{self.seed}"
        declared = [
            f"{self.pick(INTEGER_TYPES)} {i} = keys[i] >> {at};" for at, i in enumerate(INTS)
        ]
        phases = [self.phase() for _ in range(self.random.randint(1, 3))]
        lines = [
            f'extern "C" __global__ void {name}(float* y, float* totals, int* ints,',
            "    float* scratch, const float* x, const int* keys, int live) {",
            "int t = threadIdx.y * blockDim.x + threadIdx.x, lane = t % 32;",
            f"int i = blockIdx.x * {self.threads} + t, size = gridDim.x * {self.threads};",
            "unsigned lanes = live - (t - lane) >= 32 ? ~0u : (1u << (live & 31)) - 1;",
            "if (t >= live) return;",
            "float f0 = x[i], f1 = x[size - 1 - i], f2 = 0.5f, own[4] = {f0, f1, 1.0f, 0.0f};",
            *declared,
            self.own_work(),
            *phases,
            "unsigned long long mixed = i0 + 31ull * i1 + 961ull * i2;",
            "ints[i] = mixed ^ mixed >> 32;",
            f"if ({self.condition()} && t % 4 == 1) return;",
            "y[i] = f0 + 0.7f * f1 - 0.4f * f2;",
            "}",
        ]
        blocks = self.pick([1, 2, 2, 3])
        return RandomKernel(name, "\n".join(lines) + "\n", self.seed, blocks, self.block, self.live)
