"""The %%kernel magic, and the name that it defines."""

import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from playground_widgets import Workbench
from widgets.viewer import Viewer

SCALED = "uniform float a = 2.0;\nvoid main() { setOutput(a * getXAtOutCoords()); }\n"


@pytest.fixture
def shell(tmp_path):
    shell = InteractiveShell(
        config=Config(HistoryManager={"enabled": False}), ipython_dir=str(tmp_path)
    )
    shell.run_line_magic("load_ext", "playground_widgets")
    shell.user_ns |= {"x": [1, 2], "given": {"a": 3}}
    yield shell
    shell.cleanup()


def run(shell, line, cell=SCALED):
    return Viewer(shell.run_cell_magic("kernel", line, cell))


def binding(viewer):
    return viewer["keeping"]["binding"]["holds"], viewer["keeping"]["binding"]["isCurrent"]


def test_it_defines_a_kernel_and_opens_it(shell):
    viewer = run(shell, line := 'scaled x, values={"a": 3}')
    assert shell.user_ns["scaled"]([3]).item() == 6
    assert viewer.tensor("Output").tolist() == [3, 6]
    assert viewer["keeping"]["cell"] == f"%%kernel {line}\n{SCALED}"
    with pytest.raises(UsageError, match="takes a name"):
        run(shell, "")


def test_the_name_keeps_the_cell_s_text_until_it_is_rebound(shell):
    viewer = run(shell, "scaled x")
    assert binding(viewer) == ("cell", True)
    viewer.type(source=SCALED.replace("a *", "-a *"))
    assert (binding(viewer), shell.user_ns["scaled"]([1]).item()) == (("cell", False), 2)
    assert Workbench.named("scaled").kernel([1]).item() == -2
    viewer.ask("bind")
    assert (binding(viewer), shell.user_ns["scaled"]([1]).item()) == (("edits", True), -2)
    viewer.type(source="void main(")
    viewer.ask("bind")
    assert (binding(viewer), shell.user_ns["scaled"]([1]).item()) == (("edits", False), -2)
    with pytest.raises(LookupError, match="did you mean 'scaled'"):
        Workbench.named("scaeld")


def test_a_cell_that_does_not_compile_leaves_the_name_undefined_until_it_is_mended(shell):
    run(shell, "scaled x")
    viewer = run(shell, "scaled x", "void main(")
    assert (binding(viewer), "scaled" in shell.user_ns) == (("nothing", False), False)
    viewer.type(source=SCALED)
    viewer.ask("bind")
    assert shell.user_ns["scaled"]([1]).item() == 2


@pytest.mark.parametrize(
    "arguments", ["", "x", "x, values=given", "x, values={'a': 3}, dy=x  # why", "values={**given}"]
)
@pytest.mark.parametrize("value", [0.5, 2])
def test_the_copied_cell_keeps_the_sliders(shell, arguments, value):
    viewer = run(shell, f"scaled {arguments}")
    shown = viewer.ask("turn", key=viewer["setup"]["knobs"][0]["key"], value=value)
    line, _, cell = viewer["keeping"]["cell"].removeprefix("%%kernel ").partition("\n")
    again = run(shell, line, cell)
    assert again["setup"]["knobs"][0]["value"] == value
    assert again.tensor("Gradient of X").tolist() == shown.gradients["X"].numpy().tolist()
