"""Named outputs, ints and scatter sections, as a caller sees them."""

import copy
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from support import noise

FILE = Path(__file__).with_name("format_2.glsl")
WRITTEN = FILE.read_text("utf-8")
DERIVED = WRITTEN.split("#pragma gradient")[0]
X, LABEL = np.array([[1, 5, 2], [7, 0, 3]], np.float32), [2, 0]

MOMENTS = """#pragma signature X[..., C], G[C] -> Y[..., C], Mean[...], Scale[...]
#pragma output Mean
void main() { float s = 0.0; for (int c = 0; c < C; c++) s += getX(c); setOutput(s / float(C)); }
#pragma output Scale
void main() {
  float s = 0.0;
  for (int c = 0; c < C; c++) s += pow(getX(c) - getMean(), 2.0);
  setOutput(inversesqrt(s / float(C) + 0.1));
}
#pragma output Y
void main() { setOutput((getXAtOutCoords() - getMean()) * getScale() * getGAtOutCoords()); }
"""
SPLAT = """#pragma signature int At[N], V[N] -> Grid[Bins]
#pragma output Grid over [N]
void main() { addOutput(getAtAtOutCoords(), getVAtOutCoords() * getVAtOutCoords()); }
"""
COPY = "void main() { setOutput(getXAtOutCoords()); }"


def lists(tensors):
    return [each.numpy().tolist() for each in tensors]


def moments(x, g):
    mean = pg.mean(x, axis=-1, keepdims=True)
    scale = pg.rsqrt(pg.mean((x - mean) ** 2, axis=-1, keepdims=True) + 0.1)
    return (x - mean) * scale * g, mean[..., 0], scale[..., 0]


@pytest.mark.parametrize("source", [WRITTEN, DERIVED])
def test_outputs_come_as_a_tuple_and_share_a_gradient(source):
    k = pg.Kernel(source)
    best, margin, votes = k(X, LABEL)
    assert lists([best, margin, votes]) == [[1, 0], [3, 0], [[0, 6, 6], [0, 0, 0]]]
    assert (best.dtype, margin.dtype) == (np.int32, np.float32)
    assert pg.grad(lambda x: k(x, LABEL)[1])(X).numpy().tolist() == [[0, 1, -1], [0, 0, 0]]
    assert pg.grad(lambda x: k(x, LABEL)[1:])(X).numpy().tolist() == [[0, 5, -5], [0, 0, 0]]


@pytest.mark.parametrize("used", [[0], [1], [2], [0, 2], [0, 1, 2]])
def test_a_gradient_flows_through_the_outputs_that_a_section_reads(used):
    x, g = noise(2, 3, 5, dtype=np.float64), noise(5, dtype=np.float64, seed=1)

    def gradients(f):
        return pg.grad(lambda x, g: [pg.sin(f(x, g)[at]) for at in used], (0, 1))(x, g)

    for found, expected in zip(gradients(pg.Kernel(MOMENTS)), gradients(moments), strict=True):
        pg.testing.assert_close(found, expected)


def test_one_named_output_is_a_tensor_and_needs_no_heading():
    assert pg.Kernel(COPY, "X[N] -> Y[N]")([1, 2]).numpy().tolist() == [1, 2]


@pytest.mark.parametrize("signature", ["int X -> int Y", "int X[N] -> int[N]"])
@pytest.mark.parametrize("kind", [list, np.array, lambda x: pg.tensor(x, "int32")])
def test_ints_never_pass_through_a_float(signature, kind):
    ids = [16_777_217, 2**31 - 1, -(2**31)]
    result = pg.Kernel(COPY, signature)(kind(ids))
    assert (result.dtype, result.numpy().tolist()) == (np.int32, ids)


def test_an_int_input_takes_bools_narrow_ints_and_nothing():
    k = pg.Kernel(COPY, "int X -> int Y")
    assert lists([k([True, False]), k(np.uint8([255])), k([])]) == [[1, 0], [255], []]


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        ([1, 2**31], ValueError, "X holds 2147483648, which a 32-bit int cannot"),
        (np.array([-(2**31) - 1]), ValueError, "X holds -2147483649"),
        ([1.5], TypeError, "X is declared int, but got float64"),
        (pg.ones(2), TypeError, "X is declared int, but got float32"),
    ],
)
def test_what_an_int_cannot_hold_is_refused(value, error, words):
    k = pg.Kernel(COPY, "int X -> int Y")
    k(pg.tensor([1, 2], "int64"))  # so that the next call could take a short cut
    with pytest.raises(error, match=words):
        k(value)


def test_only_float_inputs_widen_floats():
    k = pg.Kernel(SPLAT)
    assert k(np.int64([0]), [2.0], Bins=1).dtype == np.float32
    assert k([0], np.float64([2.0]), Bins=1).dtype == np.float64


def test_a_scatter_starts_at_zero_and_has_a_gradient():
    k, at, v = pg.Kernel(SPLAT), [2, 0, 2], [1.0, 2.0, 3.0]
    assert k(at, v, Bins=4).numpy().tolist() == [4, 0, 10, 0]
    assert pg.grad(k, 1)(at, v, Bins=4, dy=[10, 20, 30, 40]).numpy().tolist() == [60, 40, 180]
    assert k([], [], Bins=2).numpy().tolist() == [0, 0]


def test_a_scatter_follows_out_of_bounds():
    with pytest.raises(pg.OutOfBoundsError, match=r"Grid\[5\]"):
        pg.Kernel(SPLAT)([0, 5], [1, 2], Bins=2)
    for policy, grid, gradient in (("zero", [1, 0], [2, 0]), ("clamp", [1, 4], [2, 4])):
        k = pg.Kernel(SPLAT, out_of_bounds=policy)
        assert lists(pg.value_and_grad(k, 1)([0, 5], [1, 2], Bins=2)) == [grid, gradient]


def test_a_domain_may_use_macros_and_sizes_of_its_own():
    k = pg.Kernel("""#pragma signature -> int Count[3]
#define EACH 2
#pragma output Count over [EACH * Rounds]  // so many draws
void main() { addOutput(getOutputCoords() % 3, 1); }""")
    assert k(Rounds=4).numpy().tolist() == [3, 3, 2]


def test_sections_keep_their_own_declarations():
    section = "#pragma output {}\nfloat f() {{ return {}.0; }}\nvoid main() {{ setOutput(f()); }}\n"
    k = pg.Kernel(section.format("B", 2) + section.format("A", 1), "-> A[], B[]")
    assert lists(k()) == [1, 2]


def test_an_adjoint_runs_over_the_first_float_output():
    k = pg.Kernel("""#pragma signature X[N] -> int Size[], Twice[N], First[]
#pragma output Size
void main() { setOutput(N); }
#pragma output Twice
void main() { setOutput(2.0 * getXAtOutCoords()); }
#pragma output First
void main() { setOutput(getX(0)); }
#pragma adjoint X
void main() {
  addGradXAtOutCoords(2.0 * getDyTwiceAtOutCoords());
  addGradX(0, getDyFirst() / float(getSize()));
}""")
    assert pg.grad(lambda x: k(x)[1:])([1, 2]).numpy().tolist() == [3, 2]


def test_a_trace_names_its_output():
    k = pg.Kernel(DERIVED)
    best = k.trace(("Best", 0), X, LABEL)
    assert (best.output, type(best.output)) == (1, int)
    margin = k.trace(("Margin", (0,)), X, LABEL)
    assert margin.output == 3
    assert ("Best", (0,)) in margin.reads
    assert k.trace(("Votes", 0, 1), X, LABEL).adds == (((0, 2), 6.0),)
    with pytest.raises(TypeError, match="name the output to trace"):
        k.trace(0, X, LABEL)
    with pytest.raises(ValueError, match="there is no output 'Bset'"):
        k.trace(("Bset", 0), X, LABEL)


def test_emit_covers_every_section():
    k = pg.Kernel(DERIVED)
    titles = re.findall(r"^The (.*?):", k.emit("plan", X, LABEL), re.MULTILINE)
    outputs = ["output Best", "output Margin", "output Votes"]
    assert titles == [*outputs, "gradient of Margin", "gradient of X"]
    assert k.emit("cuda", X, LABEL).count("__global__") >= len(outputs)


def test_a_kernel_says_what_it_is():
    k = pg.Kernel(WRITTEN)
    assert (k.source, k.inputs, k.uniforms) == (WRITTEN, ("X", "Label"), ("weight",))
    assert k.outputs == ("Best", "Margin", "Votes")
    given = pg.Kernel(COPY, "X[N]", gradients={"X": "void main() { setOutput(7.0); }"})
    assert given.outputs == ("Result",)
    assert pg.grad(pg.Kernel(given.source))([1.0]).numpy().tolist() == [7]


def test_a_stored_file_of_format_2_opens_whole(tmp_path):
    k = pg.Kernel.load(FILE)
    assert lists(k(X, LABEL, weight=1))[2] == [[0, 3, 3], [0, 0, 0]]
    k.save(tmp_path / "again.glsl")
    assert (tmp_path / "again.glsl").read_text("utf-8") == WRITTEN


@pytest.mark.parametrize(
    ("source", "first_line"),
    [
        (SPLAT, "#pragma format 2"),
        ("#pragma format 1\n" + SPLAT, "#pragma format 2"),
        ("#pragma signature int X\n" + COPY, "#pragma format 2"),
        (COPY.replace("getXAtOutCoords()", "stopGradient(getXAtOutCoords())"), "#pragma format 2"),
        ("float sigmoid(float x) { return x; }\n" + COPY, "float sigmoid(float x) { return x; }"),
        (COPY, COPY),
    ],
)
def test_a_file_says_format_2_only_if_it_needs_to(tmp_path, source, first_line):
    pg.Kernel(source).save(path := tmp_path / "k.glsl")
    text = path.read_text("utf-8")
    assert text.splitlines()[0] == first_line
    assert text.count("#pragma format") <= 1


def test_the_format_s_line_does_not_move_line_numbers(tmp_path):
    pg.Kernel("#pragma signature -> int L[]\nvoid main() { setOutput(__LINE__); }").save(
        path := tmp_path / "k.glsl"
    )
    assert pg.Kernel.load(path)().item() == 2


def test_format_1_still_ignores_another_tool_s_output_pragma():
    assert pg.Kernel("#pragma output rgba, é\n" + COPY)([3]).numpy().tolist() == [3]
    assert pg.Kernel("void main() { setOutput(getInt(0)); }", "int[N] -> []")([3]).item() == 3


def test_a_called_kernel_is_copied_and_pickled():
    k = pg.Kernel(WRITTEN)
    expected = lists(k(X, LABEL))
    assert lists(pickle.loads(pickle.dumps(k))(X, LABEL)) == lists(copy.deepcopy(k)(X, LABEL))
    assert lists(k(X, LABEL)) == expected


def test_a_traced_function_runs_every_output_again():
    k = pg.Kernel(MOMENTS)
    f = pg.function(pg.value_and_grad(lambda x, g: k(x, g)[::2]))
    for seed in (0, 1):
        x, g = noise(3, 5, seed=seed), noise(5)
        (_, scale), gradient = f(x, g)
        pg.testing.assert_close(scale, moments(pg.tensor(x), g)[2])
        expected = pg.grad(lambda x, g: moments(x, g)[::2])(x, g)
        pg.testing.assert_close(gradient, expected, atol=1e-5)


MAIN = "void main() { setOutput(1.0); }\n"
TWO = f"#pragma output A\n{MAIN}#pragma output B\n{MAIN}"


@pytest.mark.parametrize(
    ("signature", "source", "words"),
    [
        ("X[N] -> A[N], B[N], C[]", TWO, "C has no section; start one with '#pragma output C'"),
        ("X[N] -> A[N], Bb[N]", TWO, "the signature has no output 'B'"),
        ("X[N] -> A[N]", TWO.replace("B", "A"), "A already has a section"),
        ("X[N] -> [N]", TWO, "name each output in the signature"),
        ("X[N] -> A[N], B[N]", MAIN + TWO, "this main belongs to no output"),
        ("X[N] -> A[N]", "#pragma output\n" + MAIN, "name one output"),
        ("X[N] -> A[N]", "#pragma output A\n", "there is no 'void main()"),
        ("X[N] -> A[N]", "#pragma output A across [N]\n" + MAIN, "expected 'over'"),
        ("X[N] -> A[N]", "#pragma output A over [N]\n" + MAIN, "call addOutput"),
        ("X[N] -> A[N]", "#pragma output A over [..., N]\n" + MAIN, "'...' must stand in an input"),
        ("X[N] -> A[N]", "void main() { addOutput(0, 1.0); }", "#pragma output Grid over"),
        ("X[N] -> A[N]", f"#pragma gradient X\n{MAIN}#pragma output A\n{MAIN}", "outputs come"),
        ("X[N] -> A[], B[]", TWO.replace("1.0", "getB()"), "only the outputs whose sections are"),
        ("X[N] -> A[], B[]", TWO.replace("1.0", "getDyB()"), "only a gradient can call getDyB"),
        ("X[..., N] -> A[...], B[]", TWO, "'...' must stand in both"),
        ("X[N] -> X[N]", MAIN, "getX would have two meanings"),
        ("X[N] -> N[N]", MAIN, "'N' already has a meaning"),
        ("X[N] -> Result[N]", MAIN, "an output cannot be named 'Result'"),
        ("DyA[N] -> A[N]", MAIN, "an input cannot be named 'DyA'"),
        ("uint X[N]", MAIN, "a tensor is float or int, not uint"),
        ("X W[N]", MAIN, "expected ',' after 'X'"),
        ("X[N] -> int A[N]", MAIN, "the output"),
        ("int X[N]", f"{MAIN}#pragma gradient X\n{MAIN}", "X is an int, so X has no gradient"),
        ("X[N] -> A[N]", f"uniform float A;{MAIN}", "'A' is both an output and a uniform"),
        (
            "X[N] -> A[], B[]",
            TWO.replace("void", "uniform float u = 1.0; void", 1).replace(
                "\nvoid", "\nuniform int u; void"
            ),
            "'u' is declared otherwise in another section",
        ),
        (
            "X[N] -> A[], B[]",
            TWO + "#pragma gradient X\nvoid main() { setOutput(getDy()); }",
            "call getDyA or getDyB in place of getDy",
        ),
        (
            "X[N] -> int A[], B[]",
            TWO.replace("1.0", "1") + "#pragma gradient X\nvoid main() { setOutput(getDyA()); }",
            "an int output has no gradient",
        ),
        ("-> " + ", ".join(f"A{n}[]" for n in range(33)), MAIN, "the limit of 32 outputs"),
    ],
)
def test_mistakes_are_named(signature, source, words):
    with pytest.raises(pg.CompileError, match=re.escape(words)):
        pg.Kernel(source, signature)
