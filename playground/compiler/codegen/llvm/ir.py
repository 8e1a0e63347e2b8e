"""Writes LLVM IR as text, which is several times faster than building it with `llvmlite.ir`.
from playground.compiler.ir.symbolic import Size

Only numbers and names made here reach the text: nothing that a user typed does.
"""

import functools
import itertools
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from playground.compiler.ir.symbolic import Size, Symbol, with_known_values

F32, F64, I1, I32, I64, PTR = "float", "double", "i1", "i32", "i64", "ptr"
FLOATS = (F32, F64)
BYTES = {F32: 4, F64: 8, I32: 4, I64: 8, PTR: 8, I1: 1, "i8": 1, "i16": 2}
_MANGLED = {F32: "f32", F64: "f64", PTR: "p0"}
_REGISTER_LANES = 8

NEXT_MODULE = "; library routine\n"  # parts a text into modules: see `Function.call_library`

Operand: TypeAlias = "Reg | float"


def float_kind(dtype: np.dtype[Any]) -> str:
    return F64 if dtype == np.float64 else F32


def kind_of(dtype: np.dtype[Any]) -> str:
    return float_kind(dtype) if dtype.kind == "f" else I32


def type_text(kind: str, lanes: int) -> str:
    return kind if lanes == 1 else f"<{lanes} x {kind}>"


def mangled(kind: str, lanes: int) -> str:
    """A type as it is spelled in the name of an intrinsic."""
    return ("" if lanes == 1 else f"v{lanes}") + _MANGLED.get(kind, kind)


def _literal(kind: str, value: float) -> str:
    if kind not in FLOATS:
        return str(int(value))
    with np.errstate(over="ignore"):
        exact = float(np.float32(value)) if kind == F32 else value
    return "0x" + struct.pack(">d", exact).hex()


def _arithmetic(on_ints: str, on_floats: str = "") -> Callable[["Reg", Operand], "Reg"]:
    def method(self: "Reg", other: Operand) -> "Reg":
        return self.function.binary(on_floats if self.kind in FLOATS else on_ints, self, other)

    return method


def _comparison(on_ints: str, on_floats: str) -> Callable[["Reg", Operand], "Reg"]:
    def method(self: "Reg", other: Operand) -> "Reg":
        return self.function.compare(on_floats if self.kind in FLOATS else on_ints, self, other)

    return method


@dataclass(eq=False, slots=True)
class Reg:
    """A scalar or a vector. Operators emit instructions, signed for ints, and splat scalars."""

    function: "Function"
    text: str
    kind: str
    lanes: int = 1
    constant: float | None = None
    as_ints: "Reg | None" = None  # of a mask: see `wide`

    @property
    def type(self) -> str:
        return type_text(self.kind, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    __add__ = _arithmetic("add", "fadd")
    __sub__ = _arithmetic("sub", "fsub")
    __mul__ = _arithmetic("mul", "fmul")
    __truediv__ = _arithmetic("sdiv", "fdiv")
    __and__ = _arithmetic("and")
    __or__ = _arithmetic("or")
    __xor__ = _arithmetic("xor")
    __lshift__ = _arithmetic("shl")
    __rshift__ = _arithmetic("ashr")
    __lt__ = _comparison("slt", "olt")
    __le__ = _comparison("sle", "ole")
    __gt__ = _comparison("sgt", "ogt")
    __ge__ = _comparison("sge", "oge")
    equals = _comparison("eq", "oeq")
    differs = _comparison("ne", "une")

    def __invert__(self) -> "Reg":
        return self ^ -1

    def __neg__(self) -> "Reg":
        if self.kind in FLOATS:
            return self.function.value(f"fneg {self}", self.kind, self.lanes)
        return self.function.binary("sub", 0, self)

    def __divmod__(self, divisor: int) -> tuple["Reg", "Reg"]:
        """Unsigned."""
        function = self.function
        if self.lanes == 1 or function.constant(I32, divisor).constant is not None:
            quotient = function.binary("udiv", self, divisor)
        else:  # there is no vector instruction for it, but this is exact for an int under 2^31
            with function.at_entry():
                inverse = function.binary(
                    "fdiv", 1, function.constant(I32, divisor).cast("sitofp", F64)
                )
            quotient = ((self.cast("sitofp", F64) + 0.5) * inverse).cast("fptosi", I32)
        return quotient, self - quotient * divisor

    def cast(self, instruction: str, kind: str) -> "Reg":
        target = type_text(kind, self.lanes)
        return self.function.value(f"{instruction} {self} to {target}", kind, self.lanes)

    def resized(self, kind: str, *, signed: bool = False) -> "Reg":
        """A float as another kind of float, or an int as another kind of int."""
        if kind == self.kind:
            return self
        is_wider = self.kind == I1 or BYTES[kind] > BYTES[self.kind]
        if kind in FLOATS:
            return self.cast("fpext" if is_wider else "fptrunc", kind)
        return self.cast(("sext" if signed else "zext") if is_wider else "trunc", kind)

    def splat(self, lanes: int) -> "Reg":
        if self.lanes == lanes:
            return self
        if self.constant is not None:
            return self.function.constant(self.kind, self.constant, lanes)
        if self.kind == I1:
            return self.cast("sext", I32).splat(lanes).narrow()
        vector, emit = type_text(self.kind, lanes), self.function.value
        first = emit(f"insertelement {vector} poison, {self}, i32 0", self.kind, lanes)
        order = f"{type_text(I32, lanes)} zeroinitializer"
        return emit(f"shufflevector {first}, {vector} poison, {order}", self.kind, lanes)

    def any(self) -> "Reg":
        if self.lanes == 1:
            return self
        mask = self
        if self.lanes > _REGISTER_LANES and self.constant is None:
            wide = self.wide()
            while (half := wide.lanes // 2) >= _REGISTER_LANES:
                wide = wide.shuffled(range(half)) | wide.shuffled(range(half, 2 * half))
            mask = wide < 0
        return mask.bits().differs(0)

    @property
    def is_mask(self) -> bool:
        return self.kind == I1 and self.lanes > 1

    def wide(self) -> "Reg":
        """A mask as ints of 0 and -1, behind a fence so that LLVM leaves it so.

        It would pack a mask into bytes to combine it or pass a branch, and unpack it for each use.
        """
        if self.constant is not None:
            return self.function.constant(I32, -bool(self.constant), self.lanes)
        if self.as_ints:
            return self.as_ints
        bits = self.cast("sext", I32).cast("bitcast", F32)
        return self.function.intrinsic("arithmetic.fence", bits).cast("bitcast", I32)

    def narrow(self) -> "Reg":
        """The opposite of `wide`."""
        mask = self < 0
        mask.as_ints = self
        return mask

    def bits(self) -> "Reg":
        """A mask as one int.

        With AVX-512, LLVM 22 would fuse making the mask and reading it into a movmsk, even from a
        register that a movmsk cannot encode (llvm-project issue 191304). An empty asm parts them.
        """
        mask, emit = self, self.function.value
        if self.is_mask and self.function.module.has_avx512 and self.constant is None:
            if self.lanes < _REGISTER_LANES:  # the fewest that an asm takes
                mask = self.shuffled(min(lane, self.lanes) for lane in range(_REGISTER_LANES))
            mask = emit(f'call {mask.type} asm "", "=k,0"({mask}) memory(none)', I1, mask.lanes)
        return emit(f"bitcast {mask} to i{mask.lanes}", f"i{mask.lanes}")

    def shuffled(self, positions: Iterable[int], following: "Reg | None" = None) -> "Reg":
        """These lanes, in this order. Past the last come those of `following`, or else zeros."""
        order = [f"i32 {each}" for each in positions]
        mask = f"<{len(order)} x i32> <{', '.join(order)}>"
        if len(order) == 1:
            return self.function.value(f"extractelement {self}, {order[0]}", self.kind)
        shuffle = f"shufflevector {self}, {following or f'{self.type} zeroinitializer'}, {mask}"
        return self.function.value(shuffle, self.kind, len(order))

    def pieces(self, lanes: int) -> list["Reg"]:
        """Of so many lanes each."""
        return [self.shuffled(range(at, at + lanes)) for at in range(0, self.lanes, lanes)]

    def reduce(self, operation: str) -> "Reg":
        """The lanes joined into one value, in an order that is the same on every run."""
        name = f"llvm.vector.reduce.{operation}.{mangled(self.kind, self.lanes)}"
        if operation != "fadd":
            return self.function.call(name, self.kind, 1, self)
        start = self.function.constant(self.kind, -0.0)
        return self.function.value(f"call reassoc {self.kind} @{name}({start}, {self})", self.kind)

    def at(self, kind: str, offset: "Reg | int") -> "Reg":
        """The address `offset` elements past this one; a vector of them for a vector."""
        index = offset if isinstance(offset, Reg) else self.function.constant(I64, offset)
        return self.function.value(f"getelementptr {kind}, {self}, {index}", PTR, index.lanes)

    def load(self, kind: str, lanes: int = 1, *, volatile: bool = False) -> "Reg":
        load = "load volatile" if volatile else "load"
        instruction = f"{load} {type_text(kind, lanes)}, {self}, align {BYTES.get(kind, 1)}"
        return self.function.value(instruction, kind, lanes)

    def store(self, value: "Reg") -> None:
        self.function.emit(f"store {value}, {self}, align {BYTES.get(value.kind, 1)}")


@dataclass(frozen=True, slots=True)
class Slot:
    """A mutable local. LLVM turns these into SSA values."""

    address: Reg
    kind: str
    lanes: int

    @property
    def stored_kind(self) -> str:
        return I32 if self.kind == I1 and self.lanes > 1 else self.kind

    def get(self) -> Reg:
        value = self.address.load(self.stored_kind, self.lanes)
        return value if value.kind == self.kind else value.narrow()

    def set(self, value: Operand) -> None:
        if not isinstance(value, Reg):
            value = self.address.function.constant(self.kind, value)
        value = value.splat(self.lanes)
        self.address.store(value if value.kind == self.stored_kind else value.wide())


class Module:
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes  # of every vector in it
        self.has_avx512 = False  # whether it may use those instructions by name
        self.definitions: dict[str, str] = {}
        self.results: dict[str, Reg | None] = {}  # of its own functions
        self.library: dict[str, str] = {}  # the modules of the routines that it calls

    def __str__(self) -> str:
        own = "\n\n".join(self.definitions.values()) + "\n"
        return NEXT_MODULE.join([own, *self.library.values()])


class Function:
    def __init__(self, module: Module, name: str, parameters: Sequence[tuple[str, int]]) -> None:
        self.module, self.lanes = module, module.lanes
        self._name = name
        self._numbers = itertools.count()
        self._slots: list[str] = []
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._sizes: dict[tuple[Size, str], Reg] = {}
        self.uniforms: Callable[[str], Reg] | None = (
            None  # by name, where it may use run-time sizes
        )
        self.parameters = [Reg(self, f"%p{at}", *each) for at, each in enumerate(parameters)]

    def finish(self, result: Reg | None, linkage: str = "", attributes: str = "") -> None:
        self.emit(f"ret {result or 'void'}")
        head = f"{result.type if result else 'void'} @{self._name}({_list(self.parameters)})"
        lines = [
            f"define {linkage} {head} nounwind {attributes} {{",
            *self._slots,
            *self._entry,
            *self._lines,
            "}",
        ]
        self.module.definitions[self._name] = "\n".join(lines)

    def emit(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def value(self, instruction: str, kind: str, lanes: int = 1) -> Reg:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"  {name} = {instruction}")
        return Reg(self, name, kind, lanes)

    def constant(self, kind: str, value: float, lanes: int = 1) -> Reg:
        """Or a run-time size."""
        if isinstance(value, Size):
            return self._size(value, kind).splat(lanes)
        text = _literal(kind, value)
        return Reg(self, text if lanes == 1 else f"splat ({kind} {text})", kind, lanes, value)

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """What is emitted inside runs once, before all else."""
        lines, self._lines = self._lines, self._entry
        yield
        self._lines = lines

    def _size(self, size: Size, kind: str) -> Reg:
        def of_symbol(symbol: Symbol) -> Reg:
            assert self.uniforms
            return self.uniforms(symbol.name).cast("fptosi", I64)

        if not isinstance(left := with_known_values(size), Size):
            return self.constant(kind, left)
        if (size, kind) not in self._sizes:
            calls = {
                "/": functools.partial(self.binary, "udiv"),
                "%": functools.partial(self.binary, "urem"),
                **{each: functools.partial(self.intrinsic, f"s{each}") for each in ("min", "max")},
            }
            with self.at_entry():
                wide = left.computed(of_symbol, calls)
                self._sizes[size, kind] = wide if kind == I64 else wide.cast("trunc", kind)
        return self._sizes[size, kind]

    def lane_numbers(self, lanes: int = 0) -> Reg:
        return self.numbers(I32, range(lanes or self.lanes))

    def numbers(self, kind: str, values: Sequence[int]) -> Reg:
        return Reg(self, f"<{', '.join(f'{kind} {each}' for each in values)}>", kind, len(values))

    def slot(self, kind: str, lanes: int = 1, start: "Operand | None" = None) -> Slot:
        name = f"%v{next(self._numbers)}"
        slot = Slot(Reg(self, name, PTR), kind, lanes)
        self._slots.append(f"  {name} = alloca {type_text(slot.stored_kind, lanes)}")
        if start is not None:
            slot.set(start)
        return slot

    def alike(self, *operands: Operand, lanes: int = 1) -> list[Reg]:
        """The operands as registers of one type: numbers made constants, and scalars splat."""
        registers = [each for each in operands if isinstance(each, Reg)]
        kind, lanes = registers[0].kind, max(lanes, *[each.lanes for each in registers])
        return [
            each.splat(lanes) if isinstance(each, Reg) else self.constant(kind, each, lanes)
            for each in operands
        ]

    def binary(self, instruction: str, left: Operand, right: Operand) -> Reg:
        a, b = self.alike(left, right)
        if a.is_mask:
            return self.binary(instruction, a.wide(), b.wide()).narrow()
        return self.value(f"{instruction} {a}, {b.text}", a.kind, a.lanes)

    def compare(self, predicate: str, left: Operand, right: Operand) -> Reg:
        a, b = self.alike(left, right)
        instruction = "fcmp" if a.kind in FLOATS else "icmp"
        return self.value(f"{instruction} {predicate} {a}, {b.text}", I1, a.lanes)

    def select(self, condition: Reg, if_true: Operand, if_false: Operand) -> Reg:
        a, b = self.alike(if_true, if_false, lanes=condition.lanes)
        if a.is_mask:
            return (condition & a) | (~condition & b)
        return self.value(f"select {condition.splat(a.lanes)}, {a}, {b}", a.kind, a.lanes)

    def call(self, name: str, kind: str, lanes: int, *arguments: Reg) -> Reg:
        """Calls a function of this module, or else one from outside it."""
        result = type_text(kind, lanes)
        if name not in self.module.definitions:
            types = ", ".join(each.type for each in arguments)
            self.module.definitions[name] = f"declare {result} @{name}({types}) nounwind"
        return self.value(f"call {result} @{name}({_list(arguments)})", kind, lanes)

    def call_address(self, address: Reg, *arguments: Reg) -> None:
        self.emit(f"call void {address.text}({_list(arguments)})")

    def call_own(
        self, name: str, body: Callable[..., Reg | None], *arguments: Reg, inline: bool = False
    ) -> Reg:
        """Calls a function of this module, which `body` writes at its first use."""
        if name not in self.module.results:
            callee = Function(self.module, name, [(each.kind, each.lanes) for each in arguments])
            self.module.results[name] = result = body(*callee.parameters)
            callee.finish(result, "internal", "alwaysinline" if inline else "noinline")
        if result := self.module.results[name]:
            return self.call(name, result.kind, result.lanes, *arguments)
        self.emit(f"call void @{name}({_list(arguments)})")
        return Reg(self, "", "void")

    def call_library(self, body: Callable[..., None], *arguments: Reg | str | int) -> None:
        """Calls a routine in a module of its own, which a process compiles only once.

        It is specialised on the arguments that are no registers, which must come first.
        """
        registers = [each for each in arguments if isinstance(each, Reg)]
        fixed = arguments[: len(arguments) - len(registers)]
        name = ".".join(map(str, (body.__name__.strip("_"), *fixed, self.lanes)))
        parameters = tuple((each.kind, each.lanes) for each in registers)
        self.module.library[name] = _routine(
            name, body, fixed, parameters, self.lanes, self.module.has_avx512
        )
        types = ", ".join(each.type for each in registers)
        self.module.definitions[name] = f"declare void @{name}({types}) nounwind"
        self.emit(f"call void @{name}({_list(registers)})")

    def intrinsic(self, name: str, *operands: Operand) -> Reg:
        """An intrinsic whose operands and result have one type."""
        arguments = self.alike(*operands)
        kind, lanes = arguments[0].kind, arguments[0].lanes
        return self.call(f"llvm.{name}.{mangled(kind, lanes)}", kind, lanes, *arguments)

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")

    def jump(self, label: str) -> None:
        self.emit(f"br label %{label}")

    def branch(self, condition: Reg, if_true: str, if_false: str, rare: bool = False) -> None:
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rare else ""
        self.emit(f"br {condition}, label %{if_true}, label %{if_false}{weights}")

    @contextmanager
    def when(self, condition: Reg, *, rare: bool = False, then: str = "") -> Iterator[None]:
        """Runs what is emitted inside only if `condition` holds, and goes on at `then` if given."""
        inside, after = self.label(), self.label()
        self.branch(condition, inside, after, rare)
        self.start(inside)
        yield
        self.jump(then or after)
        self.start(after)

    def either(
        self, is_rare: Reg, rare_case: Callable[[], object], usual_case: Callable[[], object]
    ) -> None:
        after = self.label()
        with self.when(is_rare, rare=True, then=after):
            rare_case()
        usual_case()
        self.jump(after)
        self.start(after)

    @contextmanager
    def loop(self) -> Iterator[Callable[[Reg], None]]:
        """Repeats what is emitted inside, which calls `go_on_if(condition)` to end it."""
        head, after = self.label(), self.label()

        def go_on_if(condition: Reg) -> None:
            rest = self.label()
            self.branch(condition, rest, after)
            self.start(rest)

        self.jump(head)
        self.start(head)
        yield go_on_if
        self.jump(head)
        self.start(after)


@functools.cache
def _routine(
    name: str,
    body: Callable[..., None],
    fixed: tuple[object, ...],
    parameters: tuple[tuple[str, int], ...],
    lanes: int,
    has_avx512: bool,
) -> str:
    function = Function(Module(lanes), name, parameters)
    function.module.has_avx512 = has_avx512
    body(*fixed, *function.parameters)
    function.finish(None)
    return str(function.module)


def joined(pieces: Sequence[Reg]) -> Reg:
    """One after another. They are as long as each other, and as many as a power of two."""
    if len(pieces) == 1:
        return pieces[0]
    first, second = joined(pieces[: len(pieces) // 2]), joined(pieces[len(pieces) // 2 :])
    return first.shuffled(range(2 * first.lanes), second)


def _list(registers: Sequence[Reg]) -> str:
    return ", ".join(map(str, registers))
