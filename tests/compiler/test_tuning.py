"""The code that large runs get, against the plain code, on shapes that suit neither."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.lengths import exact
from compiler.tuning import PLAIN, TUNED
from playground.compiler import options
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.codegen.llvm import codegen, gradients, plan
from playground.compiler.derive import planning as passes
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.ir import tree, walk
from playground.compiler.options import Options
from playground.compiler.runtime import cpu
from playground.compiler.runtime.cpu import pool, variants
from playground.kernel import cache
from support import noise

KERNELS = {
    "a clamped stencil": (
        "X[H, W] -> [H, W]",
        "for (int i = -3; i <= 1; i++)"
        "s += sin(getX(clamp(at.x + i, 0, H - 1), max(at.y - i, 0) % W));",
        (19, 147),
    ),
    "a mean of the pixels inside": (
        "X[..., H, W] -> [..., H, W]",
        """float n = 0.0;
        for (int i = -1; i <= 2; i++) for (int j = -2; j <= 1; j++) {
          int r = at.x + i, c = at.y + j;
          bool inside = r >= 0 && r < H && c >= 0 && c < W;
          if (!inside) continue;
          s += getX(r, c); n += 1.0;
        }
        s = tanh(s / n);""",
        (2, 17, 133),
    ),
    "a stencil over RGB": (
        "X[H, W, 3] -> [H, W, 3]",
        "s = at.y > 1 && at.x < H - 1 ? getX(at.x + 1, at.y - 2, at.z) * getXAtOutCoords() : 1.0;",
        (9, 71, 3),
    ),
    "grey from RGB": (
        "X[H, W, 3] -> [H, W]",
        "s = getX(at.x, at.y, 0) * getX(at.x, at.y, 2) + getX(at.x, int(getX(0, 0, 0) * 0.0), 1);",
        (3, 131, 3),
    ),
    "short items": (
        "X[..., 2, 3] -> [..., 2, 3]",
        "s = getX(1 - at.x, at.y) * getXAtOutCoords() + getX(0, 2);",
        (41, 2, 3),
    ),
    "sums and extremes of rows": (
        "X[R, C] -> [R, 2]",
        """float low = 9.0; int count = 0;
        for (int c = at.y; c <= C - 2; c++) {
          float x = getX(at.x, c);
          if (x > 0.0) { s -= x * getX(at.x, c + 1); count++; }
          low = x < low ? x : low;
        }
        s = s * low + float(count);""",
        (5, 139),
    ),
    "a row's array": (
        "X[R, C] -> [R, C]",
        """float e[C], top = 0.0;
        for (int c = 0; c < C; c++) { e[c] = getX(at.x, c); e[c] *= e[c]; top = max(top, e[c]); }
        s = e[at.y] / top + e[0];""",
        (3, 131),
    ),
}


def results(kernel, x, chosen):
    cache.compiled.cache_clear()
    cache._compiled_program.cache_clear()
    with options.using(chosen):
        dy = noise(*kernel(x).shape, dtype=np.float64, seed=1)
        return kernel.emit("llvm", x), *pg.value_and_grad(kernel)(x, dy=dy)


@pytest.mark.parametrize(("signature", "body", "shape"), KERNELS.values(), ids=KERNELS)
def test_tuning_changes_the_code_and_not_the_results(signature, body, shape):
    at = "ivec3" if signature.endswith("[H, W, 3]") else "ivec2"
    main = f"void main() {{ {at} at = getOutputCoords(); float s = 0.0; {body} setOutput(s); }}"
    x = noise(*shape, dtype=np.float64)
    (plain_code, *plain), (tuned_code, *tuned) = (
        results(pg.Kernel(main, signature), x, each)
        for each in (PLAIN, replace(TUNED, most_work_unoptimised=0))
    )
    assert plain_code != tuned_code
    for got, expected in zip(tuned, plain, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-10, atol=1e-12)


def test_a_stray_read_in_a_large_run_is_still_caught():
    source = "void main() { ivec2 at = getOutputCoords();"
    source += "setOutput(getX(at.x, at.y + at.x / 600)); }"
    with pytest.raises(pg.OutOfBoundsError, match=r"X\[600, 512\].*element \[600, 511\]"):
        pg.Kernel(source)(noise(700, 512))


def test_code_is_optimised_once_it_has_run_enough_and_gives_the_same_bits():
    kernel, x = pg.gallery.load("gelu"), pg.tensor(noise(777))
    first = kernel(x).numpy()
    stage = kernel._definition.forward(kernel._bind([x], {}).bound)
    launcher = cache.compiled(stage, x.dtype, "cpu")._variants.get(x.size).launcher
    quick = launcher._code
    with options.using(Options(most_work_unoptimised=0)):
        assert kernel(x).numpy().tobytes() == first.tobytes()
    assert launcher._code is not quick


def test_middling_runs_are_promoted_and_give_the_same_bits():
    source = "void main() { setOutput(getXAtOutCoords() / getX(0, getOutputCoords().y)); }"
    kernel, x = pg.Kernel(source, "X[R, C] -> [R, C]"), pg.tensor(noise(1501, 3))
    first = kernel(x).numpy()
    stage = kernel._definition.forward(kernel._bind([x], {}).bound)
    compiled = cache.compiled(stage, x.dtype, "cpu")._variants._compiled
    with options.using(Options(seconds_before_tuning=0)):
        assert kernel(x).numpy().tobytes() == first.tobytes()
    assert [each.lane_length for each in compiled] == [1, 3]


@pytest.mark.parametrize("columns", [3, 10, 63, 64, 200, 1000])
def test_a_row_gives_the_same_bits_in_any_batch(columns):
    kernel, x = pg.gallery.load("softmax"), noise(2**18 // columns + 7, columns)
    assert kernel(x).numpy()[-3:].tobytes() == kernel(x[-3:]).numpy().tobytes()


def test_an_index_is_in_range_though_parts_of_its_offset_overflow():
    source = """uniform int top;
    void main() {
      ivec2 at = getOutputCoords();
      int r = at.x + top - 524288;
      if (r >= 0 && r < H) setOutput(getX(r, at.y));
    }"""
    x = noise(64, 4096)
    np.testing.assert_array_equal(pg.Kernel(source, "X[H, W] -> [H, W]")(x, top=524288), x)


def flat(kernel, *inputs):
    return cache.prepared(kernel._definition.forward(kernel._bind(inputs, {}).bound))


def test_writing_out_a_loop_makes_no_copies_of_its_array():
    source = """void main() {
      float s = getXAtOutCoords();
      for (int i = 0; i < 8; i++) { float a[10000]; a[int(s) & 1023] = s; s = a[i]; }
      setOutput(s);
    }"""
    module = flat(pg.Kernel(source, "X[N] -> [N]"), noise(1000))
    plan, generated = variants.generate(module, np.dtype(np.float32), 2**20)
    assert generated.scratch_bytes == 10000 * 4 * plan.layout.lanes


@pytest.mark.parametrize("first", ["i j k", "j i k", "i k 0", "k 0 i"])
def test_pieces_that_add_in_place_share_no_element_of_the_gradient(first):
    pieces = set()
    for second in itertools.product("ijk0", repeat=3):
        reads = [", ".join(each) for each in (first.split(), second)]
        source = f"""void main() {{
          ivec3 at = getOutputCoords();
          int i = at.x, j = at.y, k = at.z;
          setOutput(getX({reads[0]}) * getX({reads[1]}));
        }}"""
        module = flat(pg.Kernel(source, "X[N, N, N] -> [N, N, N]"), noise(3, 3, 3))
        adjoint = derive_adjoint(module, ("X",))
        ranges = Ranges(adjoint, whole_output(adjoint))
        piece = gradients.targets(ranges.module(), ranges, np.dtype(np.float32))["X"].piece
        owners = {}
        for position, element in enumerate(np.ndindex(3, 3, 3)):
            values = dict(zip("ijk0", (*element, 0), strict=True))
            for read in reads:
                index = tuple(values[name] for name in read.split(", "))
                assert owners.setdefault(index, position // piece) == position // piece, reads
        pieces.add(piece)
    assert len(pieces) > 1


def test_a_stray_read_in_short_rows_names_its_element():
    source = "void main() { setOutput(getX(0) + getX(int(getXAtOutCoords()))); }"
    x = np.zeros((70_000, 5), np.float32)
    x[[40_001, 60_000], [3, 0]] = 5
    with pytest.raises(pg.OutOfBoundsError, match=r"element \[40001, 3\]"):
        pg.Kernel(source, "X[..., C] -> [..., C]")(x)


def planned(name, *shapes, adjoint=False):
    kernel, inputs = pg.gallery.load(name), [np.zeros(each, np.float32) for each in shapes]
    module = flat(kernel, *inputs)
    if adjoint:
        names = tuple(each.name for each in module.interface.inputs)
        (module,) = (each.module for each in passes.passes_to_run(module, names))
    return plan.make_plan(module, np.dtype(np.float32), 2**20, Options())


@pytest.mark.parametrize("adjoint", [False, True])
def test_rays_that_end_early_need_no_gather_and_no_history(adjoint):
    chosen = planned("alpha_compositing", (64, 20), (64, 20), adjoint=adjoint)
    assert "gather" not in codegen.generate(chosen, np.dtype(np.float32)).text
    assert not any(map(walk.fails_itself, walk.expressions(chosen.interior.main)))


def test_a_stencil_s_interior_has_no_loop_and_no_branch():
    main = planned("blur", (64, 64)).interior.main
    assert not any(isinstance(each, tree.Loop | tree.If) for each in walk.statements(main))


@pytest.mark.parametrize("name", ["layer_norm", "bilinear_warp", "alpha_compositing"])
def test_the_count_of_threads_changes_no_bit_of_a_large_gradient(name, monkeypatch):
    shapes = {
        "layer_norm": [(523, 517), (517,), (517,)],
        "bilinear_warp": [(523, 517), (523, 517, 2)],
        "alpha_compositing": [(2**18 + 5, 6)] * 2,
    }[name]
    kernel, inputs = pg.gallery.load(name), [noise(*s, seed=n) for n, s in enumerate(shapes)]
    found = set()
    for threads in (1, 2, 7):
        monkeypatch.setattr(pool, "thread_count", lambda threads=threads: threads)
        gradients = pg.grad(kernel, tuple(range(len(inputs))))(*inputs)
        found.add(b"".join(each.numpy().tobytes() for each in gradients))
    assert len(found) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dividing_by_a_row_s_value_on_the_way_back_holds_at_the_extremes(dtype):
    source = """void main() {
      float total = 0.0;
      for (int c = 0; c < C; c++) total += getS(c);
      setOutput(getXAtOutCoords() / total);
    }"""
    limits = np.finfo(dtype)
    totals = np.array([3, -limits.smallest_subnormal, limits.tiny, limits.max, 0, np.inf], dtype)
    s, dy = np.zeros((2, 2**11, 2**7), dtype)
    s[:6, 0], dy[:6] = totals, np.array([1, limits.tiny, 1, limits.max, 1, 1], dtype)[:, None]
    kernel = pg.Kernel(source, "X[..., C], S[..., C] -> [..., C]")
    with np.errstate(all="ignore"):
        expected = dy[:6] / totals[:, None]
    got = pg.grad(kernel)(np.ones_like(s), s, dy=dy).numpy()
    np.testing.assert_allclose(got[:6], expected, rtol=4 * limits.eps)
    assert not got[6:].any()


def scalar_and_tuned(kernel, x):
    module = flat(kernel, x)
    with options.using(TUNED):
        return [
            cpu.Executable(each, x.dtype).run([x], {})
            for each in (replace(module, lanes=1), module)
        ]


@pytest.mark.parametrize(
    ("step", "is_apart"),
    [
        ("m = max(m, x);", True),
        ("m = min(x, m);", True),
        ("m = c % 3 == r % 3 ? max(x, m) : m;", True),
        ("if (x != 1.0) m = max(m, x); else m = min(m, -x);", True),
        ("for (int k = 0; k <= c; k++) m = max(m, getX(r, k) * x);", True),
        ("m = max(m, x); s = m == m ? 1.0 : 2.0;", False),
        ("m = max(m, x); if (m != m) m = 3.0;", False),
        ("m = m < 5.0 ? max(m, x) : m;", False),
        ("m = max(m, m * x);", False),
    ],
)
def test_a_running_extreme_keeps_its_nans_and_the_signs_of_its_zeros(step, is_apart):
    source = f"""void main() {{
      int r = getOutputCoords();
      float m = getX(r, 0), s = 0.0;
      for (int c = 1; c < C; c++) {{ float x = getX(r, c); {step} }}
      setOutput(s > 0.0 ? s : m);
    }}"""
    kernel, chance = pg.Kernel(source, "X[R, C] -> [R]"), np.random.default_rng(0)
    x = chance.choice(
        np.float32([0, -0.0, 1, -1, np.nan]), (500, 12), p=[0.4, 0.4, 0.08, 0.08, 0.04]
    )
    expected, got = scalar_and_tuned(kernel, x)
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(*(np.signbit(e) & (e == 0) for e in (got, expected)))
    main = plan.make_plan(flat(kernel, x), x.dtype, 500, TUNED).interior.main
    assert any(each.name.startswith("nan") for each in walk.declared(main)) == is_apart


def test_what_a_row_shares_is_computed_outside_its_loop():
    source = """void main() {
      float scale = sqrt(getX(getOutputCoords().x, 0));
      setOutput(getXAtOutCoords() * scale);
    }"""
    module = flat(pg.Kernel(source, "X[R, C] -> [R, C]"), noise(9, 300))
    text = variants.generate(module, np.dtype(np.float32), 2**20)[1].text
    assert re.search(r"call float @llvm.sqrt.*\n(.*\n)*?b\d+:\n(.*\n)*?.* load <\d+ x float>", text)
    assert not re.search(r"call float @llvm.sqrt.*\n(  .*\n)*.* load <\d+ x float>", text)


@pytest.mark.parametrize(("seconds", "runs", "columns"), [(1e-9, 99, 300), (99, 1, 301)])
def test_a_program_is_tuned_once_it_has_run_enough_and_gives_the_same_bits(seconds, runs, columns):
    kernel, x = pg.gallery.load("softmax"), noise(40, columns)
    unit = kernel._definition.forward(kernel._bind([x], {}).bound)
    chosen = Options(least_work_to_split=0, seconds_before_tuning=seconds, runs_before_tuning=runs)
    with options.using(exact(chosen)):
        program = cache.output(unit, (40,), x.dtype, "cpu")

        def run():
            bits = program.run([x], {}, (40,)).tobytes()
            return bits, [each.variant().elements.start > 0 for each in program._executables]

        (first, were_tuned), (second, are_tuned) = run(), run()
    assert first == second
    assert not any(were_tuned)
    assert all(are_tuned)


def large_code(source, signature, *shapes):
    module = flat(pg.Kernel(source, signature), *(noise(*each) for each in shapes))
    return variants.generate(module, np.dtype(np.float32), 2**20)


def test_lanes_run_along_all_the_axes_that_share_the_same_values():
    source = "void main() { setOutput(getXAtOutCoords() / sqrt(getS(getOutputCoords().x))); }"
    chosen, _ = large_code(source, "X[C, H, W], S[C] -> [C, H, W]", (3, 20, 24), (3,))
    assert chosen.layout.row_length == 20 * 24


@pytest.mark.parametrize(("columns", "streams"), [(48, True), (100, False), (10_001, True)])
def test_rows_are_streamed_unless_they_often_share_a_cache_line(columns, streams):
    source = "void main() { setOutput(getX(0, getOutputCoords().y)); }"
    _, generated = large_code(source, "X[R, C] -> [R, C]", (3, columns))
    assert ("nontemporal" in generated.text) == streams


@pytest.mark.parametrize(("trips", "polls"), [(1000, False), (10**7, True)])
def test_only_a_long_loop_looks_whether_it_should_stop(trips, polls):
    source = f"""void main() {{
      float s = getXAtOutCoords();
      for (int i = 0; i < {trips}; i++) s *= s;
      setOutput(s);
    }}"""
    _, generated = large_code(source, "X[N] -> [N]", (100,))
    assert any(isinstance(each, tree.Loop) for each in generated.sites) == polls


@pytest.mark.parametrize(("shape", "prefetches"), [((600, 500), True), ((6000, 50), False)])
def test_a_loop_down_columns_prefetches_if_its_rows_are_far_apart(shape, prefetches):
    source = """void main() {
      float s = 0.0;
      for (int r = 0; r < R; r++) s += getX(r, getOutputCoords());
      setOutput(s);
    }"""
    _, generated = large_code(source, "X[R, C] -> [C]", shape)
    assert bool(re.search(r"llvm.prefetch.*i32 0, i32 2", generated.text)) == prefetches
