"""The docs' examples run, and their lists match the code."""

import re
from pathlib import Path

import pytest

from playground.compiler.ir import builtins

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


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]
                assert anchor in anchors, (page.name, path, anchor)
