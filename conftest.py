"""Which tests run. The notebooks that need PyTorch are skipped without it, except in CI."""

import os
import tempfile
from importlib.util import find_spec

import pytest

# The puzzles' score counts drafts, and the stored one is for none.
_NO_DRAFTS = tempfile.TemporaryDirectory()
os.environ["PLAYGROUND_DRAFTS"] = _NO_DRAFTS.name


def pytest_addoption(parser):
    parser.addoption("--thin-sweeps", action="store_true", help="run a third of each sweep's cases")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--thin-sweeps"):
        cases = [each for each in items if each.get_closest_marker("sweep")]
        left_out = set(cases) - set(cases[::3])
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [each for each in items if each not in left_out]
    if find_spec("torch") is None and os.environ.get("CI") != "true":
        for item in items:
            if item.path.name in ("11_into_pytorch.ipynb", "14_check_your_pytorch_op.ipynb"):
                item.add_marker(pytest.mark.skip(reason="this notebook needs PyTorch"))
