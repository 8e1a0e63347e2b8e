"""Binder installs the project without its dependencies, so its pins must be enough."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
ENVIRONMENT = (ROOT / "binder" / "environment.yml").read_text("utf-8")
PINS = dict(re.findall(r"^ *- ([\w-]+)==?([\d.]+)$", ENVIRONMENT, re.MULTILINE))
NEEDED = [
    f"python{PROJECT['requires-python']}",
    *PROJECT["dependencies"],
    *(each for each in EXTRAS["lab"] if each != "kernel-playground[cuda-c]"),
    *EXTRAS["cuda-c"],
]


@pytest.mark.parametrize("requirement", [*map(Requirement, NEEDED)], ids=lambda each: each.name)
def test_a_pin_satisfies_the_requirement(requirement):
    assert PINS[requirement.name] in requirement.specifier


def test_it_opens_on_the_first_notebook():
    first = min(ROOT.glob("notebooks/*.ipynb")).relative_to(ROOT).as_posix()
    state = json.loads((ROOT / "binder" / "workspace.json").read_text("utf-8"))["data"]
    assert state[state["layout-restorer:data"]["main"]["current"]]["data"]["path"] == first
