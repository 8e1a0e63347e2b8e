"""Exported modules, run by TensorFlow.js in one browser, against the library's own results."""

import os
import random
import re
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from browser.jupyter_lab import find_browser
from compiler import stored_ints
from compiler.draws import MASKED, uniform
from compiler.fused import FMA, hard_arguments
from compiler.own_names import OWN_NAMES, SIZES
from compiler.random_stages import any_case
from compiler.splitting import EAGER, KERNELS, inputs_of
from export import webgl
from export.kernels import (
    DROPOUT,
    LOOKUP,
    NAMED,
    POOLED,
    RAMP,
    RMS_NORM,
    SHARING,
    TANH,
    UPSAMPLED,
    expected,
    expected_of_several,
)
from export.optional import IN_CI
from gallery_inputs import gallery_inputs
from playground.compiler import options
from playground.compiler.ir.builtins import PRIMITIVES, SPELLINGS
from playground.compiler.ir.types import FLOAT
from playground.compiler.options import Options
from playground.export import to_tfjs_source
from support import elementwise, noise

IN_STAGES = replace(EAGER, trips_between_checkpoints=3)
EDGES = np.float32(
    [-np.inf, -100, -3, -1, -0.6, -1e-5, 0, 1e-5, 0.2, 1, 1.1, 2.5, 100, np.inf, np.nan]
)


@pytest.fixture(scope="module")
def gl():
    if not (webgl.find_deno() and find_browser()):
        (pytest.fail if IN_CI else pytest.skip)("this needs Deno, and Chromium or Chrome")
    with webgl.session() as session:
        yield session


def assert_agrees(gl, kernel, inputs, source=None, scaled=False, **named):
    dy = noise(*kernel(*inputs, **named).shape, seed=7)
    output, gradients = expected(kernel, inputs, dy, **named)
    if source:
        got, found = gl.run(source, inputs, dy, **named)
    else:
        got, found = gl.run(to_tfjs_source(kernel, *inputs, **named), inputs, dy)
    for ours, right in zip([got, *found], [output, *gradients], strict=True):
        scale = np.abs(right).max(initial=1) if scaled else 1  # for sums whose terms cancel
        np.testing.assert_allclose(ours, right, rtol=2e-5, atol=2e-5 * scale, strict=True)


def table(expressions, declarations):
    """A row for each expression, of each x in X and y in Y. The integer input makes no gradient."""
    rows = "".join(f"if (at.x == {n}) setOutput(float({e}));\n" for n, e in enumerate(expressions))
    source = f"void main() {{ ivec3 at = getOutputCoords(); {declarations}\n{rows} }}"
    gradient = "void main() { setOutput(0.0); }"
    signature = f"X[N], Y[M] -> [{len(expressions)}, N, M]"
    return pg.Kernel(source, signature, gradients={"X": gradient, "Y": gradient})


@pytest.mark.parametrize(
    "name", ["blur", "matmul", "gelu", "softmax", "rms_norm", "max_pool", "alpha_compositing"]
)
def test_the_gallery(gl, name):
    assert_agrees(gl, pg.gallery.load(name), gallery_inputs(name)[0])


def test_a_kernel_without_inputs(gl):
    assert_agrees(gl, pg.gallery.load("mandelbrot"), [], H=4, W=8, limit=9)


@pytest.mark.parametrize("name", ["softmax", "layer_norm"])
def test_long_rows_in_any_batch(gl, name):
    kernel = pg.gallery.load(name)
    weights = [noise(300), noise(300, seed=1)] if name == "layer_norm" else []
    source = to_tfjs_source(kernel, noise(2, 300), *weights)
    for batch in ((2, 1, 3), (0,)):
        assert_agrees(gl, kernel, [noise(*batch, 300, seed=2), *weights], source)


@pytest.mark.parametrize("name", KERNELS)
def test_each_kind_of_stage(gl, name):
    kernel, inputs = pg.Kernel(KERNELS[name][0]), inputs_of(*KERNELS[name][:2])
    with options.using(IN_STAGES):
        source = to_tfjs_source(kernel, *inputs)
    assert_agrees(gl, kernel, inputs, source, scaled=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_KERNELS", "4"))))
def test_random_stages(gl, seed):
    signature, text, policy, shapes = any_case(random.Random(seed))
    kernel = pg.Kernel(text, signature, out_of_bounds=policy.replace("raise", "zero"))
    inputs = [noise(*each, seed=at) for at, each in enumerate(shapes)]
    print(signature, policy, shapes, text)
    try:
        with options.using(IN_STAGES):
            source = to_tfjs_source(kernel, *inputs)
    except pg.CompileError as error:
        if "true scatter" not in str(error):
            raise
        pytest.skip("its gradient is a true scatter")
    assert_agrees(gl, kernel, inputs, source, scaled=True)


@pytest.mark.parametrize(
    ("name", "shapes", "power"),
    [
        ("softmax", lambda n: [(n,)], 1),
        ("layer_norm", lambda n: [(n,)] * 3, 1),
        ("batch_norm", lambda n: [(n // 4, 2, 2, 2), (2,), (2,)], 1),
        ("running_product", lambda n: [(n,)], 1),
        ("attention", lambda n: [(n // 16, 4)] * 3, 2),
    ],
)
def test_reads_grow_as_the_algorithm_says(gl, name, shapes, power):
    """Checkpoints add a logarithm, for which there is room. Unshared work would add a power."""
    kernel, reads = pg.gallery.load(name), []
    for n in (128, 1024):
        inputs = [noise(*each, seed=at) for at, each in enumerate(shapes(n))]
        reads.append(gl.reads(to_tfjs_source(kernel, *inputs), inputs))
    assert 8**power / 2 < reads[1] / reads[0] < 2.5 * 8**power


def test_a_row_may_be_longer_than_a_history(gl):
    assert_agrees(gl, pg.gallery.load("softmax"), [noise(2, 5000)])


def test_a_batch_goes_in_slices_and_stages_are_disposed(gl):
    inputs = [noise(7, 40), noise(40, seed=1), noise(40, seed=2)]
    with options.using(Options(most_held=6)):
        source = to_tfjs_source(layer_norm := pg.gallery.load("layer_norm"), *inputs)
    assert_agrees(gl, layer_norm, inputs, source)
    script = """
      const given = [tf.ones([7, 40]), tf.ones([40]), tf.ones([40])], sizes = [];
      const backend = tf.backend(), before = backend.numDataIds();
      backend.compileAndRun = function (program, ...rest) {
        sizes.push(program.outputShape[0]);
        return Object.getPrototypeOf(this).compileAndRun.call(this, program, ...rest);
      };
      op(...given).dispose();
      delete backend.compileAndRun;
      tf.dispose(tf.grads(op)(given));
      return [sizes, backend.numDataIds() - before];"""
    assert gl.script(source, script) == [[3, 3, 120, 3, 3, 120, 1, 1, 40], 0]


def test_what_items_share_is_computed_once(gl):
    source = """#pragma signature X[..., C], W[C], V[C] -> [..., C]
    void main() {
      float z = 0.0;
      for (int c = 0; c < C; c++) z += exp(getW(c) + getV(c));
      setOutput(getXAtOutCoords() * exp(getWAtOutCoords() + getVAtOutCoords()) / z);
    }"""
    kernel, inputs = pg.Kernel(source), [noise(5, 70), noise(70, seed=1), noise(70, seed=2)]
    text = to_tfjs_source(kernel, *inputs)
    assert re.search(r'writes: "z", .*perItem: false', text)
    assert_agrees(gl, kernel, inputs, text)


def test_a_gradient_that_another_reads_is_summed_over_the_batch_once(gl):
    source = """#pragma signature X[..., R, C], W[C], V[C] -> [..., R]
    void main() {
      float total = 0.0;
      for (int c = 0; c < C; c++) total += getX(getOutputCoords(), c) * (getW(c) + getV(c));
      setOutput(total);
    }"""
    kernel, inputs = pg.Kernel(source), [noise(3, 5, 7), noise(7, seed=1), noise(7, seed=2)]
    with options.using(IN_STAGES):
        text = to_tfjs_source(kernel, *inputs)
    assert '"sum of ' in text
    assert_agrees(gl, kernel, inputs, text)


def test_one_shader_serves_where_stages_cannot(gl):
    source = """#pragma signature X[..., C] -> [..., C]
    uniform int shift = 0;
    void main() {
      float total = 0.0;
      for (int c = 0; c < C; c++) total += getX(c);
      setOutput(getX(getOutputCoords() + shift) - total);
    }"""
    x = np.ones((2, 100), np.float32)
    output, _ = gl.run(to_tfjs_source(pg.Kernel(source), x), [x], shift=1)
    np.testing.assert_array_equal(output, [[-99] * 99 + [np.nan]] * 2)


def test_no_stage_is_larger_than_a_texture_may_be(gl):
    kernel, inputs = pg.gallery.load("attention"), [noise(20, 3, seed=n) for n in range(3)]
    for limit, largest in ((400, 400), (399, 60)):
        with options.using(Options(largest_stage=limit)):
            source = to_tfjs_source(kernel, *inputs)
        assert max(map(int, re.findall(r"outputShape = \[items \* (\d+)", source))) == largest
    assert_agrees(gl, kernel, inputs, source)


def test_an_element_wise_kernel_takes_any_shape(gl):
    source = to_tfjs_source(TANH, noise(3))
    for shape in ((), (1, 2, 1, 2, 1, 2, 3), (131, 151)):
        assert_agrees(gl, TANH, [noise(*shape)], source)


@pytest.mark.parametrize(
    ("policy", "read", "outputs"),
    [
        ("zero", "getX(at + k)", "N"),
        ("clamp", "getX(at + k)", "N + 4"),
        ("clamp", "getX(3 * at - k)", "N / 2"),
        ("raise", "getX(min(abs(at + k), N - 1))", "N"),
        ("zero", "getX(N - (at + k) / 2)", "2 * N"),
        ("clamp", "getX(int(floor(float(at) * 0.7)) + k)", "N"),
        ("raise", "getX((5 * at + k + N) % N)", "N"),
    ],
)
def test_reads_near_the_edge(gl, policy, read, outputs):
    source = f"""void main() {{
      int at = getOutputCoords(); float y = 0.5;
      for (int k = -2; k <= 1; k++) y += float(k + 3) * {read};
      setOutput(y * y);
    }}"""
    assert_agrees(
        gl, pg.Kernel(source, f"X[N] -> [{outputs}]", out_of_bounds=policy), [noise(23) / 4]
    )


def test_a_clamped_stencil_visits_only_its_neighbours():
    source = """void main() {
      ivec2 at = getOutputCoords();
      setOutput(getX(at.x - 1, at.y) + getX(at.x + 1, at.y + 1));
    }"""
    kernel = pg.Kernel(source, "X[H, W]", out_of_bounds="clamp")
    text = to_tfjs_source(kernel, np.zeros((2000, 3000), np.float32))
    assert re.findall(r"for \(int \w+ = (.*); \w+ < (.*); \w+\+\+\)", text) == [("0", "2")] * 3


def test_an_element_that_would_raise_is_nan(gl):
    source = "void main() { int i = getOutputCoords(); setOutput(vec3(1, 2, 3)[i] * getX(i - 1)); }"
    x = np.ones(4, np.float32)
    output, _ = gl.run(to_tfjs_source(pg.Kernel(source, "X[N]"), x), [x])
    np.testing.assert_array_equal(output, [np.nan, 2, 3, np.nan])


def test_broadcast_inputs(gl):
    kernel = pg.Kernel("void main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }", "A, B")
    assert_agrees(gl, kernel, [noise(3, 1), noise(2, 1, 5)])


def test_a_hand_written_adjoint(gl):
    source = """
    void main() { setOutput(getX(getOutputCoords() / 2) * getW()); }
    #pragma adjoint X, W
    void main() {
      push(getOutputCoords() / 2);
      int i = popInt();
      addGradX(i, 3.0 * getDyAtOutCoords());
      addGradW(getResultAtOutCoords() * getX(i));
    }"""
    assert_agrees(gl, pg.Kernel(source, "X[..., N], W[] -> [..., 2 * N]"), [noise(2, 3), noise()])


def test_hand_written_gradients_share_their_work(gl):
    source = """#pragma signature X[..., C], W[C], B[C] -> [..., C]
    void main() { setOutput(getXAtOutCoords() * getWAtOutCoords() + getBAtOutCoords()); }
    #pragma gradient X
    float summed() { float s = 0.0; for (int c = 0; c < C; c++) s += getDy(c); return s; }
    void main() { setOutput(getXAtOutCoords() * summed()); }
    #pragma adjoint B, W
    void main() { addGradW(getOutputCoords() / 2, summed()); addGradB(0, getDyAtOutCoords()); }"""
    kernel, inputs = pg.Kernel(source), [noise(3, 100), noise(100, seed=1), noise(100, seed=2)]
    text = to_tfjs_source(kernel, *inputs)
    assert gl.reads(text, inputs) < 20 * inputs[0].size
    assert_agrees(gl, kernel, inputs, text, scaled=True)


def test_arrays_matrices_and_every_kind_of_uniform(gl):
    source = """
    uniform mat2 m = mat2(1.0); uniform uint big = 0u; uniform int picks[3]; uniform bvec2 on;
    void main() {
      float bins[5];
      for (int i = 0; i < N; i++) bins[picks[i % 3]] += getX(i) * getX(i);
      vec2 v = m * vec2(bins[getOutputCoords()], float(big >> 30));
      setOutput(dot(v, vec2(on)));
    }"""
    kernel, x = pg.Kernel(source, "X[N] -> [5]"), noise(7)
    text = to_tfjs_source(kernel, x, picks=[0, 1, 2], on=[True, True])
    named = {"m": [[1, 2], [3, 4]], "big": 2**32 - 1, "picks": [4, 0, 4], "on": [False, True]}
    assert_agrees(gl, kernel, [x], text, **named)


def test_float_functions_at_their_edges(gl):
    calls = [
        f"{SPELLINGS.get(name, name)}({', '.join(('x', 'y', '2.0')[: each.arity])})"
        for name, each in PRIMITIVES.items()
        if FLOAT in each.accepts and name.isalnum()
    ]
    calls += ["isnan(x)", "isinf(x)", "x * 1e300", "x != y", "mod(x, 3.0)", "x / y"]
    kernel = table(calls, "float x = getX(at.y), y = getY(at.z);")
    output, _ = gl.run(to_tfjs_source(kernel, EDGES, EDGES), [EDGES, EDGES])
    for call, ours, right in zip(calls, output, kernel(EDGES, EDGES).numpy(), strict=True):
        np.testing.assert_allclose(ours, right, rtol=5e-5, atol=1e-37, err_msg=call)


def test_fma_is_rounded_once(gl):
    kernel, arguments = pg.Kernel(FMA, "A, B, C"), np.array(hard_arguments(np.float32))
    expected = kernel(*arguments).numpy()
    output, _ = gl.run(to_tfjs_source(kernel, *arguments), list(arguments))
    sizes = np.abs([*arguments, expected])
    is_normal = ~np.any((sizes > 0) & (sizes < np.finfo(np.float32).tiny), axis=0)  # or flushed
    np.testing.assert_array_equal(output[is_normal], expected[is_normal])


def test_erfc_and_sigmoid_in_their_tails(gl):
    kernel = table(["erfc(x)", "sigmoid(-9.0 * x)"], "float x = getX(at.y);")
    inputs = [np.linspace(-3, 9, 50, dtype=np.float32), np.float32([0])]
    output, _ = gl.run(to_tfjs_source(kernel, *inputs), inputs)
    np.testing.assert_allclose(output, kernel(*inputs), rtol=2e-5)


def test_random_numbers(gl):
    kernel, x = pg.Kernel("void main() { setOutput(randomUniform(-3, 1)); }", "X"), noise(3, 4, 5)
    output, _ = gl.run(to_tfjs_source(kernel, x), [x])
    np.testing.assert_array_equal(output, uniform(-3, 1, x.shape))


@pytest.mark.parametrize("name", ["transpose", "broadcast"])
def test_gradients_have_the_outputs_mask(gl, name):
    source, _, shapes = MASKED[name]
    assert_agrees(gl, pg.Kernel(source), [noise(*shape) for shape in shapes])


@pytest.mark.parametrize("use", ["function", "variable", "size"])
def test_a_kernels_own_use_of_the_builtins_names(gl, use):
    assert_agrees(gl, pg.Kernel(OWN_NAMES[use]), [noise(2, 3), noise(*SIZES)])


def test_integers_at_their_edges(gl):
    operations = [
        *(f"a {symbol} b" for symbol in ("/", "%", "<<", ">>", "*")),
        *(f"int(uint(a) {symbol} uint(b))" for symbol in ("/", "%", ">>")),
        *("clamp(a, b, 3)", "a / 0", "-7 % b", "idiv(a, b, -1.0)"),
    ]
    halves = [f"(({each}) >> {shift}) & 65535" for each in operations for shift in (0, 16)]
    kernel = table(halves, "int a = int(getX(at.y)), b = int(getY(at.z));")
    values = np.float32([-3e9, -33, -7, -1, 0, 1, 2, 7, 40, 3e9])
    output, _ = gl.run(to_tfjs_source(kernel, values, values), [values, values])
    np.testing.assert_array_equal(output, kernel(values, values).numpy())


def test_names_and_comments_that_mean_something_else_there(gl):
    names = "half filter gl_x a__b _webgl_a resultUV HASHSCALE1 item failed tanhOf sampler2D at0 i0"
    source = f"""
    uniform float texture = 2.0, __proto__ = 3.0, items = 0.5;  // `${{alert(1)}}` </script>
    void main() {{
      float value = getInput0(getOutputCoords()) * getClass() * float(index) * texture * __proto__;
      {" ".join(f"float {name} = tanh(value); value += {name} * items;" for name in names.split())}
      setOutput(value); /* ` */
    }}"""
    kernel = pg.Kernel(source, "Input0[index], class[] -> [index]")
    inputs = noise(3) / 1000, np.array(0.25, np.float32)
    assert "alert" not in to_tfjs_source(kernel, *inputs)
    assert_agrees(gl, kernel, inputs)


def test_among_other_ops(gl):
    """Their results may be packed, or slices of a texture. Small ones would stay on the CPU."""
    x, weight = noise(40, 5), noise(5, seed=1)
    script = f"""
      const given = [{x.tolist()}, {weight.tolist()}].map((each) => tf.tensor(each));
      const before = tf.memory().numTensors;
      const loss = (x, weight) => op(op(x.neg(), weight).slice(1), weight).neg();
      const found = tf.tidy(() => tf.grads(loss)(given).map((each) => each.arraySync()));
      return [found, tf.memory().numTensors - before];"""
    found, leaked = gl.script(to_tfjs_source(RMS_NORM, x, weight), script)
    right = pg.grad(lambda x, w: -RMS_NORM(RMS_NORM(-x, w)[1:], w), (0, 1))(x, weight)
    for ours, gradient in zip(found, right, strict=True):
        np.testing.assert_allclose(ours, gradient.numpy(), rtol=1e-4, atol=1e-4)
    assert leaked == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("op()", r"takes the tensors \(X\)"),
        ("op(tf.ones([5]))", r"X must have shape \[4\], but has \[5\]"),
        ("op(tf.ones([4]), { lime: [1, 2] })", "no uniform 'lime'"),
        ("op(tf.ones([4]), { skip: 0.5 })", "skip takes 1 int, but got 0.5"),
        (
            "tf.grad((x) => tf.grad((x) => op(x))(x).add(x))(tf.ones([4]))",
            "only a first derivative",
        ),
    ],
)
def test_bad_calls(gl, call, message):
    with pytest.raises(Exception, match=message):
        gl.script(to_tfjs_source(RAMP, noise(4), M=3, line=(1, 0)), call)


def test_a_scatter_is_refused_until_it_is_written_by_hand(gl):
    inputs = noise(4), np.int32([3, 0, 3])
    with pytest.raises(
        pg.CompileError, match=r"line 1, column 25.*true scatter.*pragma gradient X"
    ):
        to_tfjs_source(LOOKUP, *inputs)
    source = """
    void main() { setOutput(getX(round(getAtAtOutCoords()))); }
    #pragma gradient X
    void main() {
      float total = 0.0;
      for (int k = 0; k < K; k++) if (round(getAt(k)) == getOutputCoords()) total += getDy(k);
      setOutput(total);
    }"""
    kernel = pg.Kernel(source, "X[N], At[K] -> [K]")
    assert_agrees(gl, kernel, inputs)
    with pytest.raises(Exception, match="At must be int32 or bool, but is float32"):
        gl.run(to_tfjs_source(kernel, *inputs), [noise(4), noise(3)])


@pytest.mark.parametrize("pick", ["round(getLabel(r))", "best"])
def test_an_index_from_data_is_no_scatter_within_its_own_row(gl, pick):
    source = f"""#pragma signature X[R, C], Label[R] -> [R, C]
    #pragma out_of_bounds clamp
    void main() {{
      int r = getOutputCoords().x, best = 0;
      float z = 0.0;
      for (int c = 0; c < C; c++) {{
        z += exp(getX(r, c));
        if (getX(r, c) > getX(r, best)) best = c;
      }}
      setOutput(getXAtOutCoords() * (log(z) - getX(r, {pick})));
    }}"""
    kernel, inputs = pg.Kernel(source), [noise(3, 700), np.int32([5, 699, 0])]
    text = to_tfjs_source(kernel, *inputs)
    assert gl.reads(text, inputs) < 30 * inputs[0].size
    assert_agrees(gl, kernel, inputs, text, scaled=True)


def test_an_unbounded_history_is_refused_until_the_loop_has_a_limit(gl):
    def squaring(loop):
        return pg.Kernel(
            f"void main() {{ float x = getXAtOutCoords(); {loop} x *= x; setOutput(x); }}"
        )

    x = np.float32([1.1, 2, 11])
    with pytest.raises(pg.CompileError, match=r"history of this loop.*constant limit"):
        to_tfjs_source(squaring("while (x < 10.0)"), x)
    assert_agrees(gl, squaring("for (int i = 0; i < 4096 && x < 10.0; i++)"), [x])


def test_other_limits():
    source = "void main() { int i = getOutputCoords(); setOutput(getX(i * i % N)); }"
    shuffle = pg.Kernel(source, "X[N]")
    with pytest.raises(pg.CompileError, match="cannot be solved"):
        to_tfjs_source(shuffle, noise(20_000))
    roomy = pg.Kernel("void main() { float a[N]; setOutput(a[getOutputCoords()]); }", "X[N]")
    with pytest.raises(pg.CompileError, match="5,000 elements, past the limit of 4,096"):
        to_tfjs_source(roomy, noise(5000))
    with pytest.raises(TypeError, match="takes a Kernel"):
        to_tfjs_source("void main() {}", noise(3))


@pytest.mark.parametrize(
    ("name", "shaders"),
    [("an argmax", 2), ("an argmax past what a float32 holds", 1), ("a scan of a bool", 3)],
)
def test_an_int_is_stored_only_if_a_texture_holds_it_exactly(gl, name, shaders):
    kernel, x = pg.Kernel(stored_ints.CASES[name].source), noise(5, 70)
    with options.using(EAGER):
        source = to_tfjs_source(kernel, x)
    assert source.split("const BACKWARD")[0].count("{ Program: ") == shaders
    assert_agrees(gl, kernel, [x], source)


def assert_all_agree(gl, kernel, inputs, named, source=None):
    outputs, dys, gradients = expected_of_several(kernel, inputs, named)
    found = gl.run_several(source or to_tfjs_source(kernel, *inputs, **named), inputs, dys)
    for ours, right in zip(found, [*outputs, *gradients], strict=True):
        tolerance = 5e-5 * (right.dtype.kind == "f")
        np.testing.assert_allclose(ours, right, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", NAMED)
def test_named_outputs_ints_scatters_and_draws(gl, name):
    assert_all_agree(gl, *NAMED[name])


@pytest.mark.parametrize("name", ["moments", "written and derived", "upsampled"])
def test_sections_in_stages_and_slices(gl, name):
    kernel, inputs, named = NAMED[name]
    with options.using(replace(IN_STAGES, most_held=2)):
        source = to_tfjs_source(kernel, *inputs, **named)
    assert_all_agree(gl, kernel, inputs, named, source)


def test_sections_share_their_work(gl):
    inputs = [noise(7, 40), noise(40, seed=1)]
    for most_held in (3, 2**20):
        with options.using(replace(IN_STAGES, most_held=most_held)):
            source = to_tfjs_source(SHARING, *inputs)
        assert_all_agree(gl, SHARING, inputs, {}, source)
    assert source.count("mostItems: ") == 2


def test_the_batch_is_counted_when_the_op_is_called(gl):
    source = to_tfjs_source(DROPOUT, noise(8), noise(8))
    for batch in ((5,), (0,)):
        assert_agrees(gl, DROPOUT, [noise(*batch, 8), noise(8)], source)


def test_element_wise_sections_take_any_shape_unless_they_draw(gl):
    source = """#pragma signature X, int N -> Y, int M
    #pragma output Y
    void main() { setOutput(getXAtOutCoords() * float(getNAtOutCoords())); }
    #pragma output M
    void main() { setOutput(getNAtOutCoords() << 24 | 1); }"""
    kernel, inputs = pg.Kernel(source), [noise(2, 2), np.int32([[1, -2], [3, 100]])]
    assert_all_agree(gl, kernel, inputs, {}, to_tfjs_source(kernel, [1.0], [1]))
    drawing = to_tfjs_source(elementwise("x * randomUniform(1, 2)"), 1.0)
    with pytest.raises(Exception, match="X must have shape"):
        gl.run(drawing, [noise(3)])


def test_a_scatter_out_of_range_is_never_silent(gl):
    x, groups = noise(3, 2), np.int32([0, 1, 2])
    with pytest.raises(Exception, match="out of range, computing Count"):
        gl.run(to_tfjs_source(pg.Kernel(POOLED), x, groups, G=2), [x, groups])
    short = pg.Kernel(UPSAMPLED.replace("2 * N + 1", "2 * N"))
    inputs = noise(3), noise(3), noise()
    assert np.isnan(gl.run(to_tfjs_source(short, *inputs), inputs)[0]).all()


def test_a_large_scatter_is_refused_unless_its_indices_can_be_solved():
    to_tfjs_source(pg.Kernel(UPSAMPLED), noise(50_000), np.int32([1, 2, 3]), noise())
    with pytest.raises(
        pg.CompileError, match=r"line 3.*WebGL cannot scatter.*Count.*50,000 points"
    ):
        to_tfjs_source(pg.Kernel(POOLED), noise(50_000, 1), np.zeros(50_000, int), G=50_000)
