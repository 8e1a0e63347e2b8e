"""The docs' examples run, and their lists match the code."""

import re
from pathlib import Path

import pytest

from playground.language import builtins

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_example(code):
    exec(code, {})


def test_the_list_of_builtins():
    page = (ROOT / "docs" / "language.md").read_text("utf-8")
    table = page.split("### Builtins\n\n")[1].split("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == builtins.FUNCTIONS
