import ctypes
import runpy
from pathlib import Path
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np
import pytest

import playground as pg
from playground.compiler.codegen.llvm import ir
from playground.compiler.codegen.llvm.elementary import Elementary
from playground.compiler.runtime.cpu import jit
from support import elementwise, module_of, run_both

accuracy = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/accuracy.py"))

VECTOR_CODE = [
    *((name, np.float32) for name in accuracy.REFERENCES if "sqrt" not in name),
    *((name, np.float64) for name in accuracy.IN_FLOAT64),
]


def arguments_of(name, dtype, count):
    parts = accuracy.hard_cases(name, dtype), accuracy.sample(name, dtype, count)
    thinned = [np.concatenate([each[:20_000], each[20_000::50]]) for each in parts[0]]
    return tuple(map(np.concatenate, zip(thinned, parts[1], strict=True)))


def assert_within(bound, name, arguments, got):
    errors = accuracy.ulps(name, arguments, got)
    assert errors.max() <= bound, [each[errors.argmax()] for each in (*arguments, got)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", accuracy.REFERENCES)
def test_within_its_bound_and_as_numpy_at_the_edges(name, dtype):
    arguments = arguments_of(name, dtype, 10_000)
    got = accuracy.kernel_of(name)(*arguments).numpy()
    bound = accuracy.BOUNDS[dtype] if (name, dtype) in VECTOR_CODE else 4
    assert_within(bound, name, arguments, got)


@pytest.mark.parametrize(
    ("name", "x", "wrong"),
    [
        ("exp", 0.0, 1 + 5 * 2.0**-23),
        ("exp", -100.0, 0.0),
        ("exp", 89.0, 3.4028235e38),
        ("exp", 88.0, np.inf),
        ("exp", 1.0, np.nan),
        ("log", -1.0, -np.inf),
        ("log", 0.0, np.inf),
        ("log", 1.0, 1e-45),
        ("sin", -0.0, 0.0),
    ],
)
def test_the_measure_sees_a_wrong_result(name, x, wrong):
    assert accuracy.ulps(name, (np.float32([x]),), np.float32([wrong])) > 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["abs", "floor", "ceil", "trunc"])
def test_rounding_is_exact(name, dtype):
    (x,) = arguments_of("exp", dtype, 1000)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(elementwise(f"{name}(x)")(x).numpy(), getattr(np, name)(x))


def test_the_interpreter_means_the_same_functions():
    calls = [accuracy.call_text(name, "x", "0.7") for name in accuracy.REFERENCES]
    calls[calls.index("acosh(x)")] = "acosh(x + 1.0)"
    cases = "".join(f"case {at}: setOutput({call}); break;" for at, call in enumerate(calls))
    source = f"void main() {{ float x = getXAtOutCoords(); switch (int(x * 64.0)) {{ {cases} }} }}"
    assert run_both(pg.Kernel(source), (np.arange(len(calls), dtype=np.float32) + 0.5) / 64).all()


def test_values_that_people_count_on_are_exact():
    assert elementwise("tanh(x)")([0, 10, -100, np.inf]).numpy().tolist() == [0, 1, -1, 1]
    assert elementwise("erf(x)")([0, 4, -100, np.inf]).numpy().tolist() == [0, 1, -1, 1]
    assert elementwise("exp(x) + cos(x) + sin(x) + log(x + 1.0) + cosh(x)")([0]).item() == 3


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("erf", -1, 1), ("tanh", -1, 1), ("sin", -1, 1), ("cosh", 1, np.inf), ("expm1", -1, np.inf)],
)
def test_rounding_never_leaves_the_range(name, low, high):
    got = accuracy.kernel_of(name)(np.linspace(-20, 20, 400_001, dtype=np.float32)).numpy()
    assert low <= got.min() <= got.max() <= high


def test_powers_of_two_are_exact():
    n = np.arange(-149, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), n.astype(int))
    for expression in ["exp2(x)", "pow(2.0, x)", "pow(0.5, -x)", "pow(4.0, x / 2.0)"]:
        np.testing.assert_array_equal(elementwise(expression)(n).numpy(), powers)
    np.testing.assert_array_equal(elementwise("log2(x)")(powers).numpy(), n)


def test_a_power_that_float32_holds_is_exact():
    cases = [(x, n, x**n) for x in range(-4096, 4097) for n in range(25) if abs(x**n) <= 2**24]
    roots = [(power, 1 / n, x) for x, n, power in cases if x > 0 and n in (2, 4, 8)]
    shifted = [(x * 2.0**k, n, (x * 2.0**k) ** n) for x, n, _ in cases for k in (-4, 4)]
    x, y, expected = np.float32([*cases, *roots, *shifted, (10, 10, 1e10)]).T
    power = accuracy.kernel_of("pow")
    np.testing.assert_array_equal(power(x, y).numpy(), expected)
    x = np.abs(accuracy.sample("exp", np.float32, 10_000)[0])
    np.testing.assert_array_equal(power(x, np.ones_like(x)).numpy(), x)


def run_alone(name, arguments, *, lanes, on_this_processor=True):
    """One function at one vector width, which no kernel can choose."""
    kind = ir.F32 if arguments[0].dtype == np.float32 else ir.F64
    tree, _ = module_of(elementwise("x"), [0.0])
    function = ir.Function(ir.Module(lanes), "run", [(ir.PTR, 1)] * len(arguments))
    function.module.has_avx512 = on_this_processor and jit.has_avx512()
    at = function.slot(ir.I64, start=0)
    with function.loop() as go_on_if:
        go_on_if(at.get() < len(arguments[0]))
        places = [each.at(kind, at.get()) for each in function.parameters]
        places[0].store(
            Elementary(tree.main).call(name, [each.load(kind, lanes) for each in places])
        )
        at.set(at.get() + lanes)
    function.finish(None)

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten() if on_this_processor else ""
    machine = llvm.Target.from_default_triple().create_target_machine(features=features, jit=True)
    padded = [np.pad(each, (0, lanes)) for each in arguments]
    with llvm.create_mcjit_compiler(llvm.parse_assembly(str(function.module)), machine) as engine:
        engine.finalize_object()
        run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(padded))
        run(engine.get_function_address("run"))(*(each.ctypes.data for each in padded))
    return padded[0][:-lanes]


@pytest.mark.parametrize(("name", "dtype"), VECTOR_CODE)
def test_every_vector_width_gives_a_kernels_bits(name, dtype):
    arguments = arguments_of(name, dtype, 1000)
    expected = accuracy.kernel_of(name)(*arguments).numpy()
    for lanes in (1, 16, 32, 64):
        got = run_alone(name, arguments, lanes=lanes)
        np.testing.assert_array_equal(got, expected)
        assert (np.signbit(got) == np.signbit(expected))[got == 0].all()


@pytest.mark.parametrize(("name", "dtype"), VECTOR_CODE)
def test_a_processor_that_cannot_fuse_keeps_the_bounds(name, dtype):
    arguments = arguments_of(name, dtype, 10_000)
    got = run_alone(name, arguments, lanes=1, on_this_processor=False)
    assert_within(accuracy.BOUNDS[dtype], name, arguments, got)


@pytest.mark.parametrize("name", ["exp", "sin", "pow"])
def test_a_uniform_argument_gives_the_same_bits_as_a_varying_one(name):
    source = f"void main() {{ setOutput({accuracy.call_text(name, 'getX()', '1.7')}); }}"
    scalar, x = pg.Kernel(source, "X[] -> []"), np.float32([0.3, 2.5, 3e7])
    varying = elementwise(accuracy.call_text(name, "x", "1.7"))
    assert [scalar(each).item() for each in x] == varying(x).numpy().tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_is_vector_code(dtype):
    x = np.ones(64, dtype)
    periodic = ("sin", "cos", "tan")  # these keep a call of libm for huge angles
    names = [name for name, each in VECTOR_CODE if each == dtype and name not in periodic]
    kernel = elementwise(" + ".join(accuracy.call_text(name, "x", "x") for name in names))
    code = kernel.emit("llvm", x)
    assert f" x {ir.F32 if dtype == np.float32 else ir.F64}>" in code
    assert not any(f"@{name}(" in code for name in names)


def test_the_assembly_can_be_shown():
    assert "run" in elementwise("exp(x)").emit("asm", np.ones(64, np.float32))


def test_float64_constants_keep_their_digits():
    assert elementwise("x * 0.1")(np.float64([1])).item() == 0.1
