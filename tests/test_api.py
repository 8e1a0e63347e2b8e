"""docs/api.md lists the public names, and no others."""

import importlib
import re
from pathlib import Path
from types import ModuleType

import pytest

import playground as pg
from playground_widgets import OpExplorer, Workbench
from support import elementwise

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
ATTRIBUTES = dict(re.findall(r"^\| `(.*?)` \| (.*) \|$", SECTIONS.pop("Attributes"), re.MULTILINE))


@pytest.mark.parametrize("name", SECTIONS)
def test_a_module_s_names(name):
    module = importlib.import_module(name)
    assert sorted(re.findall(r"`(\w+)`", SECTIONS[name])) == sorted(module.__all__)
    assert all(getattr(module, each).__doc__ for each in module.__all__)


def test_every_public_module_has_a_section():
    public = [getattr(pg, name) for name in pg.__all__]
    modules = [each for each in public if isinstance(each, ModuleType)]
    assert {each.__name__ for each in [pg, *modules]} <= SECTIONS.keys()


def test_the_promised_attributes_are_there():
    kernel, x = elementwise("x * x", "dy"), [1.0, 2.0]
    trace, report = kernel.trace(0, x), pg.check_gradients(kernel, x)
    with pytest.raises(pg.KernelError) as raised:
        pg.Kernel("?")
    bench, explorer = Workbench(kernel, x), OpExplorer(pg.exp, x)
    raw = pg.RawKernel("__global__ void k() {}", "k")
    profile = raw.profile((1,), (1,), ())
    objects = {
        "RawKernel(...)": raw,
        "raw_kernel.profile(...)": profile,
        "profile.total": profile.total,
        "Kernel(...)": kernel,
        "kernel.trace(...)": trace,
        "trace.steps[0]": trace.steps[0],
        "trace.reads[0]": trace.reads[0],
        "check_gradients(...)": report,
        "report.failures[0]": report.failures[0],
        "function(...)": pg.function(kernel),
        "KernelError": raised.value,
        "Workbench(...).wait()": bench.wait(),
        "OpExplorer(...).wait()": explorer.wait(),
    }
    bench.close()
    explorer.close()
    assert objects.keys() == ATTRIBUTES.keys()
    for name, listed in ATTRIBUTES.items():
        assert [e for e in re.findall(r"`(\w+)`", listed) if not hasattr(objects[name], e)] == []
