"""Installing on Colab replaces none of its packages but llvmlite."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

HERE = Path(__file__).parent
PROJECT = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
PINS = dict(re.findall(r"^([\w-]+)==(.*)", (HERE / "pins.txt").read_text("utf-8"), re.M))
# From the same list. The tests do not run on these.
OTHERS = {"lark": "1.3.1", "llvmlite": "0.44.0", "matplotlib": "3.10.0", "numpy": "2.1.3"}
OTHERS |= {"pillow": "11.3.0", "platformdirs": "4.13.6"}


def test_our_bounds_allow_colab_s_versions():
    needed = map(Requirement, PROJECT["dependencies"])
    replaced = [each.name for each in needed if (PINS | OTHERS)[each.name] not in each.specifier]
    assert replaced == ["llvmlite"]
