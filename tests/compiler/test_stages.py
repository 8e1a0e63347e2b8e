"""Each way of sharing work fires, keeps the output's bits, and leaves the algorithm's cost."""

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER, KERNELS, UNSPLIT, assert_as_unsplit, inputs_of, planned
from playground.compiler import options
from playground.compiler.options import Options
from support import noise


@pytest.mark.parametrize("name", KERNELS)
def test_a_real_op_is_split_as_expected_and_keeps_its_results(name):
    source, sizes, kinds = KERNELS[name]
    inputs = inputs_of(source, sizes)
    with options.using(EAGER):
        assert [k for k in planned(pg.Kernel(source), inputs).kinds if k != "pack"] == kinds
    assert_as_unsplit(source, inputs, EAGER)


@pytest.mark.parametrize(
    ("name", "sizes", "grown", "power"),
    [
        ("softmax down columns", {"R": 600, "C": 64}, "R", 1),
        ("softmax, picked in the loop", {"R": 64, "C": 600}, "C", 1),
        ("group norm", {"C": 64, "H": 2000}, "C", 1),
        ("attention", {"T": 128, "D": 64}, "D", 1),
        ("attention", {"T": 128, "D": 64}, "T", 2),
        ("online attention", {"T": 128, "D": 64}, "D", 1),
        ("a sliding window", {"N": 20_000, "D": 64}, "N", 1),
        ("cumulative sum", {"R": 16, "T": 2000}, "T", 1),
        ("recurrence", {"T": 500, "D": 16, "S": 8}, "T", 1),
        ("histogram", {"N": 200_000}, "N", 1),
    ],
)
def test_work_grows_as_the_algorithm_s_does(name, sizes, grown, power):
    source = KERNELS[name][0]
    kernel = pg.Kernel(source)
    for wanted in ((), kernel._definition.signature.inputs):
        small, large = (
            planned(kernel, inputs_of(source, each), wanted).work
            for each in (sizes, sizes | {grown: 10 * sizes[grown]})
        )
        assert large <= 1.3 * 10**power * small


@pytest.mark.parametrize("name", ["L1 distances", "convolution"])
def test_both_gradients_of_a_contraction_are_tiled(name):
    source, sizes, _ = KERNELS[name]
    with options.using(EAGER):
        kernel = pg.Kernel(source)
        plan = planned(kernel, inputs_of(source, sizes), kernel._definition.signature.inputs)
    assert plan.kinds.count("tiled reduce") == 2


def test_a_kernel_with_nothing_to_share_stays_one_launch():
    plan = planned(pg.gallery.load("blur"), [pg.zeros((4096, 4096))])
    assert (plan.kinds, plan.slices) == (["map"], [])


def test_a_small_run_is_not_split():
    source, sizes = KERNELS["attention"][0], {"T": 16, "D": 8}
    assert planned(pg.Kernel(source), inputs_of(source, sizes)).kinds == ["map"]


def test_a_large_batch_goes_in_slices_and_shared_gradients_add_up():
    source = """#pragma signature X[..., R, C], W[C] -> [..., R, C]
    void main() {
      int c = getOutputCoords().y;
      float s = 0.0;
      for (int r = 0; r < R; r++) s += getX(r, c) * getW(c);
      setOutput(getXAtOutCoords() * s);
    }"""
    inputs = [noise(19, 9, 10), noise(10, seed=1)]
    sliced = Options(**vars(EAGER) | {"most_cached": 1000})
    with options.using(sliced):
        assert planned(pg.Kernel(source), inputs).slices == [2]
    assert_as_unsplit(source, inputs, sliced)


def test_what_a_mask_leaves_out_may_be_nan():
    source, sizes, _ = KERNELS["attention"]
    q, k, v = inputs_of(source, sizes)
    k[-1], v[-1] = np.nan, np.inf
    with options.using(EAGER):
        output = pg.Kernel(source)(q, k, v).numpy()
    assert np.isfinite(output[:-1]).all()
    assert np.isnan(output[-1]).all()


def test_a_zero_in_dy_silences_a_nan_in_a_tiled_gradient():
    a, b, dy = noise(20, 30), noise(30, 40, seed=1), np.ones((20, 40), np.float32)
    b[3, 7], dy[:, 7] = np.nan, 0
    with options.using(EAGER):
        gradient = pg.grad(pg.gallery.load("matmul"))(a, b, dy=dy)
    np.testing.assert_allclose(gradient, dy @ np.nan_to_num(b).T, rtol=1e-4, atol=1e-5)


def test_a_long_scan_and_its_gradient_do_not_drift():
    kernel, tenths = pg.Kernel(KERNELS["cumulative sum"][0]), np.full((1, 10**6), 0.1, np.float32)
    value, gradient = pg.value_and_grad(kernel)(tenths, dy=tenths)
    expected = 0.1 * np.arange(1, 10**6 + 1)
    np.testing.assert_allclose(value[0], expected, rtol=1e-5)
    np.testing.assert_allclose(gradient[0], expected[::-1], rtol=1e-5)


LOOKUP = """#pragma signature T[V, D], Id[N], M[D, K] -> [N, K]
void main() {
  ivec2 at = getOutputCoords();
  float s = 0.0;
  for (int d = 0; d < D; d++) s += getT(int(getId(at.x)), d) * getM(d, at.y);
  setOutput(s);
}"""


def test_a_kernel_that_could_fail_is_split_and_names_the_first_element_that_does():
    table, ids, m = noise(7, 20), np.arange(12.0, dtype=np.float32) % 7, noise(20, 9, seed=1)
    assert_as_unsplit(LOOKUP, [table, ids, m], EAGER)
    ids[[5, 9]] = 7, -1
    with options.using(EAGER):
        assert "tiled reduce" in planned(pg.Kernel(LOOKUP), [table, ids, m]).kinds
        with pytest.raises(pg.OutOfBoundsError, match=r"T\[7, 0\].*element \[5, 0\]"):
            pg.Kernel(LOOKUP)(table, ids, m)


def test_a_shared_recurrence_may_have_a_loop_in_common_with_the_rest():
    source = """#pragma signature X[T, K], W[K], Y[C, K] -> [C]
    void main() {
      float h = 0.0, y = 0.0;
      for (int t = 0; t < T; t++) {
        float a = 0.0, b = 0.0;
        for (int k = 0; k < K; k++) {
          a += getX(t, k);
          b += tanh(h * getW(k)) * getY(getOutputCoords(), k);
        }
        h = 0.5 * h + a;
        y += b;
      }
      setOutput(y);
    }"""
    assert_as_unsplit(source, inputs_of(source, {"T": 6, "K": 5, "C": 20}), EAGER)


def test_a_sum_with_many_conditions_compiles():
    tests = " ".join(f"if (x > {n / 30}) s += x;" for n in range(40))
    source = f"""#pragma signature X[R, C]
    void main() {{
      float s = 0.0;
      for (int r = 0; r < R; r++) {{ float x = getX(r, getOutputCoords().y); {tests} }}
      setOutput(s);
    }}"""
    assert_as_unsplit(source, [noise(9, 10)], EAGER)


@pytest.mark.parametrize(
    "loop",
    [
        "for (int r = 0; r < clamp(none, 0, 3); r++) { float t = 0.0;"
        " for (int i = 0; i < 100000; i++) for (int j = 0; j < 100000; j++) t += sin(t); s += t; }",
        "for (int k = 0; k < clamp(int(x), 1, 10000000); k++) { float t = 0.0;"
        " for (int d = 0; d < N; d++) t += cos(float(k) * getX(d)); s += t * x; }",
        "for (int k = 0; k < clamp(int(x), 1, 100000000); k++)"
        " for (int d = 0; d < N; d++) s += cos(float(k) * getX(d));",
    ],
    ids=["no trips", "few trips", "a short scan"],
)
def test_no_stage_makes_the_trips_that_a_loop_only_could(loop):
    source = f"""#pragma signature X[N]
    uniform int none = 0;
    void main() {{ float x = getXAtOutCoords(), s = x; {loop} setOutput(s); }}"""
    with pg.time_limit(20):
        assert_as_unsplit(source, [noise(2000)], EAGER)


def test_a_read_in_a_loop_s_last_test_still_fails():
    source = KERNELS["softmax down columns"][0].replace("r < R", "getX(r, c) < 99.0 && r < R")
    with options.using(EAGER), pytest.raises(pg.OutOfBoundsError, match=r"X\[9, 0\]"):
        pg.Kernel(source)(noise(9, 9))


def test_deep_flags_and_nested_matrix_recurrences_compile():
    flags = [f"bool f0_{n} = x > -{n + 1}.0;" for n in range(4)]
    for level in range(1, 16):
        earlier = " && ".join(f"f{level - 1}_{n}" for n in range(4))
        flags += [f"bool f{level}_{n} = {earlier} && x < {n + 2}.0;" for n in range(4)]
    nest = "".join(f"for (int {i} = 0; {i} < 2; {i}++) " for i in "abc")
    for body in (
        "for (int r = 0; r < R; r++) { float x = getX(r, 0);"
        f"{' '.join(flags)} if (f15_0) s += x; }}",
        f"mat4 m = mat4(getXAtOutCoords()); {nest} m = m * m * 0.1 + mat4(0.1); s = m[0][0];",
    ):
        source = f"#pragma signature X[R, C]\nvoid main() {{ float s = 0.0; {body} setOutput(s); }}"
        with options.using(EAGER):
            assert np.isfinite(pg.Kernel(source)(noise(5, 3))).all()


def test_a_uniform_may_shorten_a_loop_that_the_shapes_bound():
    source = KERNELS["softmax down columns"][0].replace("r < R", "r < min(n, R)")
    source = source.replace("void main", "uniform int n = 5; void main")
    with options.using(EAGER):
        assert planned(pg.Kernel(source), [noise(9, 9)]).kinds == ["reduce", "map", "reduce", "map"]
    assert_as_unsplit(source, [noise(9, 9)], EAGER)


def test_a_plan_lists_each_launch_with_its_lines_domain_work_and_memory():
    plan = pg.Kernel(KERNELS["softmax down columns"][0]).emit("plan", pg.zeros((1000, 500)))
    output, gradient = plan.split("\n\n")
    rows = [line.split() for line in output.splitlines()[2:]]
    assert [row[:2] for row in rows] == [
        ["m", "reduce"],
        ["exp", "map"],
        ["z", "reduce"],
        ["output", "map"],
    ]
    assert (rows[0][2:4], rows[0][-2:], rows[3][-2:]) == (["5", "500"], ["2", "kB"], ["2", "MB"])
    assert gradient.startswith("The gradient of X: about")


def test_a_run_that_would_end_is_told_its_size():
    kernel = pg.Kernel(KERNELS["softmax down columns"][0])
    with options.using(UNSPLIT), pg.time_limit(0.01), pytest.raises(pg.TimeLimitError) as caught:
        kernel(pg.zeros((30_000, 100)))
    assert "it would end, but takes up to" in str(caught.value)
    assert "3,000,000 elements" in str(caught.value)


def test_a_sum_in_two_rounds_adds_its_blocks_in_order():
    source = """#pragma signature X[R, C] -> [R]
    void main() {
      float s = 0.0;
      for (int c = 0; c < C; c++) s += getX(getOutputCoords(), c);
      setOutput(s);
    }"""
    assert_as_unsplit(source, [noise(3, 128 * 96, dtype=np.float64)], EAGER)


@pytest.mark.parametrize("name", ["softmax", "rms_norm", "layer_norm"])
def test_row_work_is_done_once_a_row_both_ways(name):
    kernel = pg.gallery.load(name)
    names = kernel._definition.signature.inputs
    for wanted in ((), names):
        short, long = (
            planned(kernel, [noise(32, n), noise(n), noise(n)][: len(names)], wanted).work
            for n in (500, 5000)
        )
        assert long <= 13 * short


WRITTEN_ADJOINT = """#pragma signature X[..., C], W[C], Id[C] -> [..., C]
float total() { float s = 0.0; for (int c = 0; c < C; c++) s += getX(c); return s; }
void main() { setOutput(total() * getW(int(getId(getOutputCoords())))); }
#pragma adjoint W
void main() {
  float s = 0.0;
  for (int c = 0; c < C; c++) s += getX(c);
  addGradW(int(getId(getOutputCoords())) + shift, s * getDyAtOutCoords());
}"""


def test_a_hand_written_adjoint_shares_work_and_names_the_element_that_fails():
    kernel = pg.Kernel(WRITTEN_ADJOINT.replace("float total", "uniform int shift;\nfloat total"))
    x, w, ids = noise(3, 200_000), noise(200_000, seed=1), np.arange(200_000) // 2 * 2
    expected = np.where(ids == np.arange(200_000), 2 * x.sum(dtype=np.float64), 0)
    with pg.time_limit(5):  # element by element, it would take minutes
        np.testing.assert_allclose(pg.grad(kernel, 1)(x, w, ids, shift=0), expected, rtol=1e-4)
    with options.using(EAGER), pytest.raises(pg.OutOfBoundsError, match=r"element \[0, 8\]"):
        pg.grad(kernel, 1)(x[:, :10], w[:10], ids[:10], shift=2)


@pytest.mark.parametrize("result", ["m", "exp(m)"])
def test_an_output_need_not_depend_on_all_of_its_axes(result):
    source = f"""#pragma signature X[R, C]
    void main() {{
      float m = -9.0;
      for (int c = 0; c < C; c++) m = max(m, getX(getOutputCoords().x, c));
      setOutput({result});
    }}"""
    for columns in (1, 5):
        inputs = [noise(4, columns)]
        assert_as_unsplit(source, inputs, Options(**vars(EAGER) | {"least_work_for_a_stage": 999}))


def test_a_loss_does_not_redo_a_row_s_loops_for_each_of_its_terms():
    kernel = pg.Kernel("""#pragma signature X[N, C], W[N, C] -> []
    void main() {
      float loss = 0.0;
      for (int n = 0; n < N; n++) {
        float z = 0.0;
        for (int c = 0; c < C; c++) z += exp(getX(n, c));
        for (int c = 0; c < C; c++) loss -= getW(n, c) * (getX(n, c) - log(z));
      }
      setOutput(loss);
    }""")
    for wanted in ((), ("X", "W")):
        short, long = (planned(kernel, [pg.zeros((1000, n))] * 2, wanted).work for n in (77, 777))
        assert long <= 13 * short


def test_a_gradient_stays_unsplit_where_stages_would_cost_more():
    plan = planned(pg.gallery.load("blur"), [pg.zeros((2048, 2048))], ("X",))
    assert plan.kinds == ["gather"]


def test_a_tensorflow_js_program_shares_work_too():
    code = """void main() {
      float s = 0.0;
      for (int i = 0; i < 400000; i++) s += getX(i);
      setOutput(getXAtOutCoords() / s);
    }"""
    with pg.time_limit(5):  # element by element, it would take minutes
        shares = pg.compile_and_run(pg.Program(["X"], [400_000], code), [pg.ones((400_000,))])
    np.testing.assert_allclose(shares, 1 / 400_000, rtol=1e-6)


@pytest.mark.parametrize("header", ["d = D - 1; d >= 0; d--", "d = 1; d + 1 < D; d += 3"])
def test_a_contraction_is_tiled_whatever_its_step(header):
    source, sizes, kinds = KERNELS["L1 distances"]
    source, inputs = source.replace("d = 0; d < D; d++", header), inputs_of(source, sizes)
    with options.using(EAGER):
        assert [k for k in planned(pg.Kernel(source), inputs).kinds if k != "pack"] == kinds
    assert_as_unsplit(source, inputs, EAGER)


@pytest.mark.parametrize("header", ["t = 0; t <= at.x; t++", "t = T - 1; t >= at.x; t--"])
@pytest.mark.parametrize("first", ["getFirst(at.y)", "tanh(getFirst(at.y)) * getX(0, at.y)"])
def test_a_scan_s_first_state_gets_its_gradient_once(header, first):
    source = f"""#pragma signature X[T, D], First[D] -> [T, D]
    void main() {{
      ivec2 at = getOutputCoords();
      float h = {first};
      for (int {header}) h = sin(h) + getX(t, at.y);
      setOutput(h);
    }}"""
    assert_as_unsplit(source, inputs_of(source, {"T": 9, "D": 5}), EAGER)


def test_a_scatter_s_ends_may_mention_its_axis_to_no_effect():
    source, sizes, _ = KERNELS["histogram"]
    source = source.replace("[50]", "[1]").replace("int n = 0", "int n = getOutputCoords()")
    assert_as_unsplit(source, inputs_of(source, sizes), EAGER)
