"""What the exports are tested against may be missing on a developer's machine, but not in CI."""

import importlib
import os
import re
from pathlib import Path

import pytest

IN_CI = os.environ.get("CI") == "true"


def framework(name):
    return importlib.import_module(name) if IN_CI else pytest.importorskip(name)


def run_the_manual_s_example(name, page="export.md"):
    """These are marked `py`, so that the test of all the docs, which has no skips, leaves them."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    (code,) = re.findall(rf"```py\n(import {name}\n.*?)```", text, re.S)
    exec(code, {})
