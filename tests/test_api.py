"""docs/api.md lists the public names, and no others."""

import importlib
import re
from pathlib import Path
from types import ModuleType

import pytest

import playground as pg

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])


@pytest.mark.parametrize("name", SECTIONS)
def test_a_module_s_names(name):
    module = importlib.import_module(name)
    assert sorted(re.findall(r"`(\w+)`", SECTIONS[name])) == sorted(module.__all__)
    assert all(getattr(module, each).__doc__ for each in module.__all__)


def test_every_public_module_has_a_section():
    public = [getattr(pg, name) for name in pg.__all__]
    modules = [each for each in public if isinstance(each, ModuleType)]
    assert {each.__name__ for each in [pg, *modules]} <= SECTIONS.keys()
