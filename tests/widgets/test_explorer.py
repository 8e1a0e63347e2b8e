"""The OpExplorer without a browser: what it finds, what it sends, and what it survives."""

import gc
import threading
import time

import numpy as np
import pytest

import playground as pg
from playground_widgets import OpExplorer
from playground_widgets.explorer import limits, rules, subjects
from widgets.registry import count_of_widgets

FORGETS_DY = "def rule(dy, result, x):\n    return [result]"
WITH_GRADIENT = [
    op for title, ops in subjects.groups().items() if title != "No gradient" for op in ops
]


@pytest.fixture
def opened():
    """Makes explorers, keeps the latest message of each type in `.sent`, and closes them."""
    explorers = []

    def open_(*args, **kwargs):
        explorer = OpExplorer(*args, **kwargs)
        explorers.append(explorer)
        explorer.wait()
        sent = explorer.sent = {}
        explorer.send = lambda content, buffers=None: sent.update({content["type"]: content})
        return explorer

    yield open_
    for each in explorers:
        each.close()


def from_view(explorer, type_, **fields):
    explorer._receive({"type": type_, "edit": "id", **fields}, [])
    return explorer.wait()


def picture(explorer, title):
    return next(each.array for each in explorer._panels.all() if each.title == title)


@pytest.mark.parametrize("op", WITH_GRADIENT)
@pytest.mark.sweep
def test_each_op_opens_with_a_right_gradient_and_rules_that_run_as_shown(opened, op, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS_FOR_A_RULE", 30)  # a busy machine can pause for a second
    explorer = opened(op)
    built_in = explorer.wait()
    assert built_in.check.ok, built_in
    explorer.rules = {each: rules.built_in_text(each) for each in built_in._graph.rules}
    as_text = explorer.wait()
    assert as_text.error is None
    assert as_text.jacobians.keys() == built_in.gradients.keys()
    for name, (by_autodiff, by_differences) in as_text.jacobians.items():
        pg.testing.assert_close(by_autodiff, built_in.jacobians[name][0])
        np.testing.assert_allclose(by_autodiff.numpy(), by_differences.numpy(), atol=1e-5)


def test_ops_without_a_gradient_show_their_value(opened):
    explorer = opened()
    for explorer.op in subjects.groups()["No gradient"]:
        found = explorer.wait()
        assert found.error is None
        assert not any(each.numpy().any() for each in found.gradients.values())
    explorer.op = pg.less
    assert repr(explorer).startswith(
        "OpExplorer of less: There is no gradient, since the output is"
    )


def test_the_text_form_and_the_still_picture(opened):
    explorer = opened("multiply", [[1, 2], [3, 4]], [10, 20])
    data, _ = explorer._repr_mimebundle_()
    assert data["text/plain"] == (
        "OpExplorer of multiply: The gradient is right: it agrees with finite differences.\n"
        "  output: float32 (2, 2), [[10, 40], [30, 80]]\n"
        "  gradient of x: float32 (2, 2), [[10, 20], [10, 20]]\n"
        "  gradient of y: float32 (2,), [4, 6]\n"
        "  recorded: multiply"
    )
    assert 1000 < len(data["image/png"]) < 30_000
    titles = [axes.get_title() for axes in explorer.figure().axes]
    assert titles == ["Output", "Gradient of x", "Autodiff", "Finite differences"]


def test_rounding_noise_is_not_shown_as_a_gradient(opened):
    explorer = opened("softmax", shapes=[(30, 4)])
    assert explorer.wait().gradients["x"].numpy().any()
    assert not picture(explorer, "Gradient of x").any()
    assert "gradient of x: float32 (30, 4), from 0 to 0, mean 0" in repr(explorer)


def test_one_tensor_given_twice_is_two_inputs(opened):
    x = pg.tensor(3)
    assert [each.item() for each in opened("multiply", x, x).wait().gradients.values()] == [3, 3]


def test_shapes_and_arguments_from_python_and_from_a_view(opened):
    explorer = opened("conv2d", shapes=[(1, 5, 5, 1), (2, 2, 1, 1)], arguments={"strides": 2})
    assert explorer.wait().output.shape == (1, 2, 2, 1)
    assert from_view(explorer, "field", key="padding", text="same").output.shape == (1, 3, 3, 1)
    explorer.arguments = {"padding": "valid", "dilations": (3, 1)}
    assert explorer.wait().output.shape == (1, 1, 2, 1)
    from_view(explorer, "field", key="shape of x", text="(2x4, 3 1)")
    assert explorer.shapes == ((2, 4, 3, 1), (2, 2, 1, 1))
    assert explorer.arguments["strides"] == 2
    values = from_view(explorer, "field", key="range of w", text="10, 11").inputs["w"].numpy()
    assert 10 <= values.min() < values.max() <= 11


def test_given_values_come_back_with_their_shape(opened):
    explorer = opened("exp", [0, 1])
    explorer.shapes = [(5,)]
    assert explorer.wait().output.shape == (5,)
    explorer.shapes = [(2,)]
    assert explorer.wait().inputs["x"].numpy().tolist() == [0, 1]


def test_a_function_of_ones_own_with_a_kernel_in_it(opened):
    square_and_add = pg.gallery.load("square_and_add")

    def f(a, b, scale=2.0):
        pg.sin(a)  # leads nowhere
        return square_and_add(a) * scale / b

    explorer = opened(f, [1, 2], 4)
    found = from_view(explorer, "field", key="scale", text="4")
    assert found.gradients["a"].numpy().tolist() == [3, 5]
    scene = explorer.sent["scene"]
    assert [(each["label"], each["kind"], each["inputs"]) for each in scene["graph"]["nodes"]] == [
        ("a", "input", ()),
        ("b", "input", ()),
        ("kernel", "own rule", (0,)),
        ("4", "constant", ()),
        ("multiply", "rule", (2, 3)),
        ("divide", "rule", (4, 1)),
    ]
    assert [op for op, _ in scene["rules"]] == ["multiply", "divide"]
    from_view(explorer, "op", op="exp")
    from_view(explorer, "op", op=None)
    assert (explorer.op, dict(explorer.arguments)) == (f, {"scale": 4})


def test_a_long_graph_is_cut_and_a_large_jacobian_left_out(opened):
    def chain(x):
        for _ in range(200):
            x = -x
        return x

    explorer = opened(chain, shapes=[(600,)])
    found = from_view(explorer, "resend")
    assert found.check.ok
    assert not found.jacobians
    assert explorer.sent["scene"]["graph"]["more"] == 201 - limits.MOST_NODES
    assert "up to 512 elements" in explorer.sent["scene"]["groups"]["jacobians"]["note"]


def test_an_edited_rule_is_the_explorers_own(opened):
    explorer, other = opened("exp", [0, 1]), opened("softmax")
    found = from_view(explorer, "rule", op="exp", text=FORGETS_DY)
    assert found.check.failures[0].input == "x"
    assert picture(explorer, "Mismatch").max() == pytest.approx(np.e)
    assert repr(explorer).endswith("edited rules: exp")
    assert from_view(other, "op", op="exp").check.ok
    assert pg.check_gradients(pg.exp, [0, 1]).ok

    x = pg.tensor(0)
    with pg.Tape(registry=explorer.registry) as tape:
        tape.watch(x)
        y = pg.exp(x)
    assert tape.gradient(y, x, 5).item() == 1

    assert from_view(explorer, "rule", op="exp", text=rules.built_in_text("exp")).check.ok
    assert not explorer.rules


def test_picking_an_output_element_shows_its_row_of_the_jacobian(opened):
    explorer = opened("matmul", [[1, 2], [3, 4]], [[5, 6], [7, 8]])
    from_view(explorer, "pick", panel="Output", index=[1, 0])
    assert picture(explorer, "Gradient of x").tolist() == [[0, 0], [5, 7]]
    assert dict(explorer.sent["scene"]["marks"])["Input y"] == {"lit": [[0, 0], [1, 0]]}
    from_view(explorer, "by", input="y")
    from_view(explorer, "pick", panel="Autodiff", index=[3, 1])
    assert explorer.sent["scene"]["groups"]["jacobians"]["note"] == "∂ output[1, 1] / ∂ y[0, 1]"
    for index in ([9, 9], None):
        from_view(explorer, "pick", panel="Output", index=index)
        assert picture(explorer, "Gradient of x").tolist() == [[11, 15], [11, 15]]


@pytest.mark.parametrize(
    ("body", "message", "line"),
    [
        ("return [dy *]", "SyntaxError", 2),
        ("x = 1\n    return [nope]", "NameError: name 'nope'", 3),
        ("raise SystemExit", "SystemExit", 2),
        ("return rule(dy, result, x)", "RecursionError", 2),
        ("return [lambda: 1 / 0]", "ZeroDivisionError", 2),
        ("while True: pass", "so it was stopped", 2),
        ("return [0 for _ in iter(int, 1) if False]", "so it was stopped", 2),
        ("while True:\n      try:\n        while True: pass\n      except: pass", "stopped", 2),
        ("pass", "returned nothing", None),
        ("return [dy[0]]", "has shape (4,), but that has shape (3, 4)", None),
    ],
)
def test_a_broken_rule_is_reported_and_can_be_mended(opened, monkeypatch, body, message, line):
    explorer = opened("exp")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "SECONDS_FOR_A_RULE", 0.05 if "stopped" in message else 10)
        found = from_view(explorer, "rule", op="exp", text=f"def rule(dy, result, x):\n    {body}")
    scene = explorer.sent["scene"]
    assert (scene["verdict"], scene["place"] and scene["place"]["line"]) == ("error", line)
    assert message in scene["text"]
    assert found.output is not None
    assert scene["stale"] == ["Gradient of x", "Autodiff", "Finite differences", "Mismatch"]
    assert from_view(explorer, "op", op="sin").check.ok


def test_what_a_rule_prints_appears_once_in_the_widget(opened, capsys):
    explorer = opened("negative")
    explorer.rules = {"negative": "def rule(dy, result, x):\n print(dy.shape)\n return -dy"}
    assert explorer.wait().check.ok
    assert explorer.sent["scene"]["printed"] == "(3, 4)\n"
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("op", "key", "text", "message"),
    [
        ("add", "shape of x", "3, -4", "shape of x: write whole numbers"),
        ("add", "shape of x", "99999, 99999", "up to 4,096 elements"),
        ("add", "shape of x", "1 " * 7, "the limit is 6 axes"),
        ("add", "shape of y", "5", "add of shape (3, 4) and (5,)"),
        ("add", "range of y", "2, -2", "range of y: write the lowest and the highest"),
        ("add", "range of y", "0, inf", "range of y: write the lowest and the highest"),
        ("sum", "axis", "7", "out of"),
        ("sum", "axis", "print(1)", "axis: write a number, a word or a tuple"),
        ("reshape", "shape", "", "shape: it needs a value"),
        ("pad", "pad_width", "30000", "too large for the explorer"),
        ("conv2d", "padding", "[(30000, 0), (0, 30000)]", "too large for the explorer"),
        ("tile", "repetitions", "5000, 5000", "too large for the explorer"),
        ("repeat", "repeats", "1000000000", "too large for the explorer"),
        ("broadcast_to", "shape", "99999, 99999, 4", "past the explorer's limit"),
    ],
)
def test_a_bad_field_is_reported_in_the_widget(opened, op, key, text, message):
    explorer = opened(op)
    assert from_view(explorer, "field", key=key, text=text).error is not None
    assert message in explorer.sent["scene"]["text"]
    assert "Output" in explorer.sent["scene"]["stale"]


def test_a_function_that_fails(opened):
    assert repr(opened(lambda x: 1 / 0)).endswith("ZeroDivisionError: division by zero")
    assert "must return a Tensor, not tuple" in repr(opened(lambda x: (x, x)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: OpExplorer("sofmax"), ValueError, "did you mean 'softmax'"),
        (lambda: OpExplorer(3), TypeError, "a name or a function"),
        (lambda: OpExplorer("add", [1]), TypeError, "takes the inputs x, y, but got 1"),
        (lambda: OpExplorer("exp", shapes=(3, 4)), ValueError, "a tuple for each of x"),
        (lambda: OpExplorer("exp", [1], shapes=[(1,)]), TypeError, "not both"),
        (lambda: rules.checked_texts({"softmax": ""}), ValueError, "made of divide, exp"),
        (lambda: rules.checked_texts({"exp": print}), TypeError, "source text"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_close_ends_a_function_that_never_returns():
    started, before = threading.Event(), set(threading.enumerate())

    def endless(x):
        started.set()
        while True:
            time.sleep(0.001)

    explorer = OpExplorer(endless)
    assert started.wait(60)
    explorer.close()
    assert set(threading.enumerate()) <= before
    assert repr(explorer) == "OpExplorer: closed"


def test_memory_and_the_count_of_widgets_stay_flat(opened):
    explorer = opened("exp", [0])

    def edit(times):
        for number in range(times):
            explorer.rules = {"exp": f"{FORGETS_DY}  # {number}"}
            explorer.wait()
        gc.collect()
        return len(gc.get_objects()), count_of_widgets()

    (objects, widgets), (later_objects, later_widgets) = edit(3), edit(60)
    assert later_widgets == widgets
    assert later_objects - objects < 50


@pytest.mark.parametrize(
    ("op", "options", "reason"),
    [
        ("conv2d", {"shapes": [(1, 5, 5, 1), (7, 7, 1, 1)]}, "window is larger than the input"),
        ("max_pool", {"arguments": {"window": 9}}, "window is larger than the input"),
        ("add", {"shapes": [(3, 0), (1,)]}, "The input x has no elements"),
        (lambda x: x[:0], {}, "its shape is (0, 4)"),
    ],
)
def test_an_empty_output_proves_nothing(opened, op, options, reason):
    explorer = opened(op, **options)
    found = from_view(explorer, "resend")
    scene = explorer.sent["scene"]
    assert (found.check.ok, scene["verdict"], scene["blamesSettings"]) == (False, "unchecked", True)
    assert scene["text"].startswith("Nothing was compared, since the output is empty")
    assert reason in scene["text"]


def test_a_gradient_that_is_stopped_on_purpose_is_not_red(opened):
    explorer = opened("stop_gradient")
    from_view(explorer, "resend")
    scene = explorer.sent["scene"]
    assert (scene["verdict"], scene["text"][:28]) == ("none", "The gradient is 0 on purpose")
    assert not any("wrong" in marks for _, marks in scene["marks"])
    explorer.op = lambda x: x * pg.stop_gradient(x)
    explorer.wait()
    assert explorer.sent["scene"]["verdict"] == "unchecked"
    assert "It calls stop_gradient" in explorer.sent["scene"]["text"]


@pytest.mark.parametrize("name", pg.gallery.names())
def test_each_kernel_of_the_gallery_gets_inputs(opened, name):
    found = opened(pg.gallery.load(name)).wait()
    assert found.error is None
    assert found.output.size
    assert found.check.ok if found.inputs else found.check is None


@pytest.mark.parametrize(
    ("head", "value", "shapes"),
    [
        ("#pragma signature X[..., C] -> [..., C]", "getX(0)", ((3, 4),)),
        ("", "getX(getOutputCoords())", ((4,),)),
        ("#pragma signature X, B", "getXAtOutCoords() * getB()", ((3, 4), ())),
        ("#pragma signature X[H, W] -> [H - 4, W - 4]", "getX(4, 4)", ((6, 7),)),
        ("#pragma signature X[H, W, 3], K[R] -> [N]", "getK(0)", ((2, 3, 3), (2,))),
        ("uniform vec2 gain; uniform bool on;", "gain.y * getXAtOutCoords()", ((3, 4),)),
    ],
)
def test_inputs_fit_any_kernel(opened, head, value, shapes):
    explorer = opened(pg.Kernel(f"{head}\nvoid main() {{ setOutput({value}); }}"))
    assert (explorer.wait().error, explorer.shapes) == (None, shapes)
    assert "gradient of x0" in repr(explorer)


@pytest.mark.parametrize(
    ("op", "shapes", "arguments", "axes"),
    [
        ("conv2d", [(2, 4, 4, 3), (3, 3, 3, 2)], {}, [(1, 2), (0, 1), (1, 2)]),
        ("conv2d", [(1, 2, 6, 3), (2, 2, 2, 1)], {"data_format": "NCHW"}, [(2, 3), (0, 1), (2, 3)]),
        ("conv1d", [(1, 8, 2), (3, 2, 1)], {}, [(2, 1), (1, 0), (2, 1)]),
        ("conv3d", None, {}, [(2, 3), (1, 2), (2, 3)]),
        ("conv", [(5, 5, 5, 3), (2, 5, 2, 2)], {}, [(2, 3)] * 3),
        ("avg_pool", [(1, 4, 4, 2)], {"layout": "NHWC"}, [(1, 2)] * 2),
    ],
)
def test_a_window_op_is_drawn_along_its_spatial_axes(opened, op, shapes, arguments, axes):
    explorer = opened(op, shapes=shapes, arguments=arguments)
    drawn = {each.title: each.picture() for each in explorer._panels.all()}
    names = list(explorer.wait().inputs)
    assert [drawn[each].axes for each in [*(f"Input {n}" for n in names), "Output"]] == axes
    assert [drawn[f"Gradient of {name}"].axes for name in names] == axes[:-1]
    x = picture(explorer, "Input x")
    first = np.moveaxis(x, axes[0], (0, 1)).reshape(*drawn["Input x"].grid.shape[:2], -1)[..., 0]
    np.testing.assert_array_equal(drawn["Input x"].grid[..., 0], first)


@pytest.mark.parametrize(
    ("op", "key", "text"),
    [
        *(("conv2d", "data_format", each) for each in ("3", "NC", "NHHC", "'NC'")),
        *(("conv2d", each, "3") for each in ("shape of x", "shape of w")),
        *(("conv", "layout", each) for each in ("NCHW", "1, 2, 3", "'NCHW', 'OI', 'N'")),
        ("max_pool", "shape of x", ""),
    ],
)
def test_a_bad_layout_is_reported_by_the_fields(opened, op, key, text):
    explorer = opened(op)
    assert str(from_view(explorer, "field", key=key, text=text).error).startswith(op)
    assert explorer.sent["scene"]["blamesSettings"]


def test_the_two_jacobians_share_a_colour_scale(opened):
    explorer = opened("exp", [0.0, 0.0])
    explorer.rules = {"exp": "def rule(dy, result, x):\n    return [2 * dy * result]"}
    explorer.wait()
    scales = {each.title: each.summary.scale for each in explorer._panels.all()}
    assert scales["Autodiff"] == scales["Finite differences"] == (0, 2)
