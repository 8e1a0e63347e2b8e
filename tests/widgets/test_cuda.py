"""CUDA C in the widgets: hazards, threads, shared memory, counts and files."""

import numpy as np
import pytest

import playground as pg
from cuda_c.ops import CHAIN, NORM, NORM_BACK, W, X, norm
from playground_widgets import OpExplorer, Workbench

SUM = """#pragma signature x[N] -> y[N / 4]
#pragma launch sum<<<N / 4, 4>>>(y, x)
__global__ void sum(float* y, const float* x) {
  __shared__ float part[5];
  int t = threadIdx.x;
  part[t] = x[blockIdx.x * 4 + t];
  __syncthreads();
  if (t < 2) part[t] += part[t + 2];
  __syncthreads();
  if (t == 1) y[blockIdx.x] = part[0] + part[1];
}"""
POWERS = np.float32(2) ** np.arange(8, dtype=np.float32)


def one_line(body, signature="x[N] -> y[N]", launch="<<<1, N>>>(y, x)", type_="float"):
    """The body is line 4."""
    return (
        f"#pragma signature {signature}\n#pragma launch k{launch}\n"
        f"__global__ void k({type_}* y, const {type_}* x) {{ int t = threadIdx.x;\n{body}\n}}"
    )


def select(viewer, kind, name, *index):
    viewer.ask("select", kind=kind, name=name, index=list(index))
    return viewer["tracing"]["trace"]


def unwritten(viewer, title):
    viewer.bench.wait()
    return next(each.unwritten for each in viewer.bench._panels.all() if each.title == title)


def test_several_outputs_a_keyword_and_a_reference(view):
    def reference(x, w, epsilon):
        return tuple(each.numpy() for each in norm(pg.tensor(x), pg.tensor(w), epsilon))

    viewer = view(f"{NORM}// example: epsilon = 1e-5", X, W, reference=reference)
    assert viewer["status"]["verdict"] == "right"
    assert [(each["label"], each["value"]) for each in viewer["setup"]["knobs"]] == [
        ("epsilon", 1e-5)
    ]
    assert list(viewer.bench.wait().gradients) == ["x", "w"]


def test_a_click_follows_the_thread_that_wrote_it(view):
    viewer = view(SUM, POWERS)
    trace = select(viewer, "output", "y", 1)
    assert trace["remarks"][0] == "It is written by thread 1 of block 1 of sum, at line 10."
    assert trace["reads"] == {"Input x": [[5]]}
    stops = [[step[1:] for step in trace["steps"][start:end]] for _, start, end in trace["trips"]]
    assert stops[2:] == [
        [[7, "", "barrier 1"]],
        [[8, "part[3]", "128"], [8, "part[1]", "32"], [8, "part[1]", "160"]],
        [[9, "", "barrier 2"]],
        [[10, "part[0]", "80"], [10, "part[1]", "160"], [10, "y[1]", "240"]],
    ]
    assert (trace["thread"]["barriers"], trace["trip"]) == ([2, 4], 5)
    assert trace["thread"]["touches"][-1][1:] == ["Output y", [1]]

    for passed, values in [(1, [16, 32, 64, 128, 0]), (2, [80, 160, 64, 128, 0])]:
        viewer.ask("barrier", passed=passed)
        assert viewer.tensor("Shared part").tolist() == values
        assert unwritten(viewer, "Shared part").tolist() == [False] * 4 + [True]
    assert "Shared part" not in [each.get_title() for each in viewer.bench.figure().axes]
    viewer.ask("select", index=None)
    assert "Shared part" not in [each.title for each in viewer.bench._panels.all()]


def test_a_thread_of_a_later_launch_starts_from_what_the_earlier_ones_left(view):
    viewer = view(CHAIN, [1, 2, 3], [10, 20, 30], values={"by": 2})
    trace = select(viewer, "output", "out", 2)
    assert "thread 2 of block 0 of scale" in trace["remarks"][0]
    assert trace["steps"][-1][2:] == ["y[2]", trace["value"]] == ["y[2]", "540"]
    assert trace["reads"] == {"Input x": [], "Input out": [[2]], "Output squares": [[2]]}


def test_an_item_of_a_batch_and_a_pointer_with_an_offset(view):
    source = one_line("y[t] = x[t];", "x[..., N] -> y[..., N]", "<<<1, N - 1>>>(y + 1, x)")
    viewer = view(source, POWERS.reshape(2, 4))
    assert unwritten(viewer, "Output y").tolist() == [[True, False, False, False]] * 2
    trace = select(viewer, "output", "y", 1, 3)
    assert "thread 2 of block 0 of k for item [1]" in trace["remarks"][0]
    assert trace["reads"] == {"Input x": [[1, 2]]}
    assert select(viewer, "output", "y", 1, 0)["remarks"] == ["No thread writes it, so it stays 0."]


def test_two_pointers_to_one_tensor_see_each_others_stores(view):
    body = "y[t] = 2 * x[t]; __syncthreads(); float v = x[1 - t]; __syncthreads(); y[t] = v;"
    viewer = view(one_line(body, "x[N] -> x[N]", "<<<1, N>>>(x, x)"), [3, 5])
    trace = select(viewer, "output", "x", 0)
    assert trace["steps"][-1][3] == trace["value"] == "10"


def test_unwritten_elements_are_marked_and_turn_the_verdict_amber(view):
    viewer = view(one_line("if (t != 2) y[t] = x[t];"), POWERS)
    assert np.flatnonzero(unwritten(viewer, "Output y")).tolist() == [2]
    assert viewer["status"]["verdict"] == "unchecked"
    assert "no thread writes 1 of the 8 elements of the output y, such as y[2]" in repr(
        viewer.bench
    )
    keys = [each.get_legend() for each in viewer.bench.figure().axes if each.get_legend()]
    assert [each.get_text() for each in keys[0].get_texts()] == ["1 unwritten"]

    viewer.bench.source = one_line("atomicAdd(&y[t / 2], x[t]);")
    assert unwritten(viewer, "Output y").sum() == 4
    assert viewer["status"]["verdict"] == "right"
    viewer.bench.source = one_line("y[t] = 0 * x[t] + (t != 2);")
    assert unwritten(viewer, "Output y") is None


def test_a_race_has_both_lines_and_both_threads(view):
    viewer = view(SUM.replace("  __syncthreads();\n  if (t == 1)", "\n  if (t == 1)"), POWERS)
    status, trace = viewer["status"], viewer["tracing"]["trace"]
    assert isinstance(viewer.bench.wait().error, pg.HazardError)
    assert [each["line"] for each in (status["place"], *status["otherPlaces"])] == [10, 8]
    assert "\n" not in status["text"]
    assert [(each["name"], each["line"]) for each in trace["thread"]["parties"]] == [
        ("thread 1 of block 0", 10),
        ("thread 0 of block 0", 8),
    ]
    other = select(viewer, "thread", "", 1)
    assert other["panel"] == "Thread 0 of block 0"
    assert other["steps"][other["trips"][other["trip"]][1]][1] == 8


def test_every_run_is_checked_and_not_just_the_first(view):
    source = one_line("y[int(x[t])] = t;")
    viewer = view(source, [0.5, 1.5, 2.5], cases=[([0.5, 1.5, 1.5],)])
    assert "For case 1" in viewer["status"]["text"]
    assert isinstance(viewer.bench.wait().error, pg.HazardError)


def test_the_thread_that_goes_out_of_bounds_is_followed(view):
    trace = view(one_line("int i = 2 * t; y[t] = x[i];"), POWERS)["tracing"]["trace"]
    assert trace["panel"] == "Thread 4 of block 0"
    assert trace["steps"][-1][2:] == ["i", "8"]


def test_the_first_nan_is_followed_to_its_line(view):
    body = "float m = NAN; m = fmaxf(m, x[t]);\nfloat r = sqrtf(m);\ny[t] = r;"
    trace = view(one_line(body), [1, -1])["tracing"]["trace"]
    assert (trace["why"], trace["index"], trace["nan"]["line"]) == ("nan", [1], 5)


def test_an_input_has_slopes(view):
    trace = select(view(one_line("y[t] = x[t] * x[0];"), [3, 5, 0]), "input", "x", 0)
    assert [(each["label"], each["value"]) for each in trace["sum"]["terms"]] == [
        ("[0]", "6"),
        ("[1]", "5"),
    ]


def test_a_written_backward_is_judged_and_stepped_through(view):
    viewer = view(NORM + NORM_BACK, X, W, values={"epsilon": 0.1})
    assert [each["output"] for each in viewer["status"]["dys"]] == ["y"]
    assert "The output rstd was left out" in viewer["status"]["text"]
    assert viewer.bench.wait().check.ok
    assert viewer["texts"]["derived"] == []
    viewer.bench.source = NORM + NORM_BACK.replace("dot / C", "dot")
    assert viewer["status"]["gradients"] == [["x", "wrong"], ["w", "right"]]
    assert "Gradient error of x" in viewer["status"]["backward"]
    trace = select(viewer, "gradient", "x", 3, 1)
    assert "thread 0 of block 3 of norm_back" in trace["remarks"][0]
    assert ["dx[19]", trace["value"][:6]] in [[name, x[:6]] for _, _, name, x in trace["steps"]]

    racing = NORM_BACK.replace("atomicAdd(&dw[c], dy[at + c] * x[at + c] * r)", "dw[c] += r")
    viewer.bench.source = NORM + racing
    assert viewer.bench.wait().output is not None
    assert "of norm_back is at line" in viewer["tracing"]["trace"]["remarks"][0]


def test_the_derived_backward_can_be_taken_over(view):
    viewer = view(SUM, POWERS)
    [[_, derived]] = viewer["texts"]["derived"]
    assert "derived" in select(viewer, "gradient", "x", 0)["remarks"][0]
    viewer.bench.source = f"{SUM}\n\n{derived}"
    assert viewer["status"]["verdict"] == "right"
    assert viewer["setup"]["inputs"][0]["writtenIn"] == ""
    assert "of sum_backward" in select(viewer, "gradient", "x", 0)["remarks"][0]


def test_the_counts_are_those_of_profile_added_up_over_the_launches(view):
    launch = "<<<1, 32>>>(y, x)\n#pragma launch k<<<1, 16>>>(y, x)"
    viewer = view(one_line("y[t] = x[8 * t] * 2;", launch=launch), np.ones(256, np.float32))
    counts = viewer["costs"]["counts"]
    cells = {each["label"]: each["cells"] for each in counts["columns"]}
    assert cells["Sectors"] == [{"line": 5, "text": "13.5", "share": 1, "isHigh": True}]
    texts = [cells[name][0]["text"] for name in ("Lanes", "Bytes", "Operations")]
    assert (texts, cells["Conflicts"]) == (["75%", "384", "48"], [])
    viewer.ask("code", code="counts")
    assert viewer["texts"]["code"][1].count("Counts for k") == 2


def test_printf_is_shown_once_and_reaches_no_cell(view, capsys):
    viewer = view(one_line('y[t] = x[t]; printf("<b>%d\\n", t);'), [1, 2])
    assert viewer["printed"]["text"] == "<b>0\n<b>1\n"
    viewer.bench.source = one_line('for (int i = 0; i < 2000; i++) printf("%20d\\n", i);')
    assert viewer["printed"]["isCut"]
    assert capsys.readouterr().out == ""


def test_an_endless_loop_is_stopped(view, monkeypatch):
    monkeypatch.setattr("playground_widgets.workbench.limits.SECONDS_TO_RUN", 0.2)
    viewer = view(one_line("while (x[t] > 0) y[t] += 1;"), [1])
    assert isinstance(viewer.bench.wait().error, pg.TimeLimitError)


def test_from_one_language_to_the_other_and_back(view):
    glsl = "#pragma signature x[N]\nvoid main() { setOutput(getXAtOutCoords()); }"
    gradient = {"x": "void main() { setOutput(getDyAtOutCoords()); }"}
    viewer = view(pg.Kernel(glsl, gradients=gradient), POWERS)
    viewer.bench.source = SUM
    assert "press 'Use derived'" in viewer["status"]["text"]
    assert viewer.bench.wait().output.numpy().tolist() == [15, 240]
    viewer.bench.source = glsl
    assert (viewer["status"]["verdict"], viewer["costs"]["counts"]) == ("right", None)


def test_a_file_with_an_include_is_saved_and_copied_as_a_cell_that_stands_alone(view, tmp_path):
    (tmp_path / "factor.cuh").write_text("#define FACTOR 3\n")
    text = '#include "factor.cuh"\n' + one_line("y[t] = FACTOR * x[t];")
    (path := tmp_path / "op.cu").write_text(text)
    viewer = view(path, [1, 2])
    assert path.read_text() == text
    viewer.bench.source = text.replace("R * x", "R + x")
    assert viewer.bench.wait().output.numpy().tolist() == [4, 5]
    assert path.read_text().startswith('#pragma format 2\n#include "factor.cuh"\n')
    assert pg.Kernel.load(path)([1]).item() == 4
    exec(viewer["keeping"]["cell"], names := {})
    assert names["op"]([1]).item() == 4


def test_a_kernel_with_no_pragmas_is_told_which_to_add(view):
    code = "__global__ void twice(float* y, const float* x, int n) { y[0] = 2 * x[0]; }"
    assert "#pragma launch twice<<<" in view(code)["status"]["text"]
    with pytest.raises(TypeError, match=r"Workbench\(k.code\)"):
        Workbench(pg.RawKernel(code, "twice"))


def test_the_explorer_finds_sizes_that_fill_a_block():
    explorer = OpExplorer(pg.Kernel(one_line("y[t] = x[t] * x[t];", launch="<<<1, 32>>>(y, x)")))
    assert (explorer.wait().output.shape, explorer.wait().check.ok) == ((32,), True)
    explorer.close()


def test_the_explorer_leaves_out_an_output_that_the_backward_does_not_take():
    explorer = OpExplorer(pg.Kernel(NORM + NORM_BACK), X, W)
    found = explorer.wait()
    assert (list(found.outputs), found.check.ok) == (["y", "rstd"], True)
    assert found.jacobians["x0"][0].shape == (X.size, X.size)
    explorer.close()


def test_a_race_in_the_backward_of_a_further_case_is_found(view):
    backward = """
#pragma backward back<<<1, N>>>(grad(x), grad(y))
__global__ void back(float* dx, const float* dy) { dx[threadIdx.x % 2] = dy[threadIdx.x]; }"""
    viewer = view(one_line("y[t] = x[t];") + backward, [1, 2], cases=[([1, 2, 3],)])
    assert viewer["status"]["cases"] == ["right", "error"]
    assert isinstance(viewer.bench.wait().error, pg.HazardError)


@pytest.mark.parametrize("type_", ["half", "__nv_bfloat16"])
def test_narrow_floats_are_held_to_a_reference_by_their_own_rounding(view, type_):
    source = one_line("y[t] = float(x[t]) * float(x[t]);", type_=type_)
    viewer = view(source, reference=np.square)
    assert "agrees with the reference" in viewer["status"]["text"]
    viewer.bench.source = source.replace("= float", "= 1.1f * float")
    assert viewer["status"]["verdict"] == "wrong"


@pytest.mark.parametrize(
    ("formula", "x", "slope"),
    [
        ("logf(x[t])", 5e-7, 2e6),
        ("sinf(x[t] * x[t])", 1000, 2000 * np.cos(1e6)),
        ("floorf(x[t])", 2, np.nan),
        ("sqrtf(x[t])", 0, np.nan),
    ],
)
def test_a_slope_is_true_or_unknown(view, formula, x, slope):
    trace = select(view(one_line(f"y[t] = {formula};"), [x, 0.5]), "input", "x", 0)
    [term] = trace["sum"]["terms"]
    assert float(term["value"]) == pytest.approx(slope, 1e-4, nan_ok=True)


def test_a_thread_that_takes_a_ticket_follows_the_earlier_blocks(view):
    source = """#pragma signature x[N] -> y[N], n[]
#pragma launch k<<<N / 2, 2>>>(y, n, x)
__global__ void k(float* y, int* n, const float* x) {
  y[atomicAdd(n, 1)] = x[blockIdx.x * 2 + threadIdx.x];
}"""
    trace = select(view(source, POWERS), "output", "y", 5)
    assert trace["steps"][-1][2:] == ["y[5]", "32"]
    assert "depends on the order of the threads" in trace["remarks"][1]


def test_shared_bytes_are_drawn_as_what_was_stored(view):
    body = """extern __shared__ char raw[];
((float*)raw)[t] = x[t]; ((int*)raw)[2 + t] = 8; __syncthreads(); y[t] = ((float*)raw)[1 - t];"""
    viewer = view(one_line(body, launch="<<<1, 2, 16>>>(y, x)"), [1.5, 2.5])
    trace = select(viewer, "output", "y", 0)
    viewer.ask("barrier", passed=1)
    assert viewer.tensor("Shared raw").tolist() == [1.5, 2.5, 8, 8]
    assert trace["thread"]["touches"][-2][1:] == ["Shared raw", [1]]


def test_a_gradient_that_a_batch_shares_is_followed_in_an_item_that_writes_it(view):
    source = """#pragma signature w[M], i[..., 1] -> y[..., 1]
#pragma launch k<<<1, 1>>>(y, w, i)
#pragma backward k_back<<<1, 1>>>(grad(w), grad(y), i)
__global__ void k(float* y, const float* w, const int* i) { *y = w[*i]; }
__global__ void k_back(float* dw, const float* dy, const int* i) { dw[*i] = *dy; }"""
    remarks = select(view(source, [1, 2, 3], [[0], [2]]), "gradient", "w", 2)["remarks"]
    assert "for item [1]" in remarks[0]
    assert "the sum over the batch" in remarks[1]


def test_a_race_that_a_dy_of_ones_hides_has_its_threads(view):
    backward = """
#pragma backward back<<<1, N>>>(grad(x), grad(y))
__global__ void back(float* dx, const float* dy) { dx[0] = dy[threadIdx.x]; }"""
    trace = view(one_line("y[t] = x[0];") + backward, [1, 2])["tracing"]["trace"]
    assert len(trace["thread"]["parties"]) == 2
