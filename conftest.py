"""The notebooks that need PyTorch are skipped where that is missing, except in CI."""

import os
import tempfile
from importlib.util import find_spec

import pytest

# The puzzles' score counts drafts, and the stored one is for none.
_NO_DRAFTS = tempfile.TemporaryDirectory()
os.environ["PLAYGROUND_DRAFTS"] = _NO_DRAFTS.name


def pytest_collection_modifyitems(items):
    if find_spec("torch") is None and os.environ.get("CI") != "true":
        for item in items:
            if item.path.name in ("11_into_pytorch.ipynb", "14_check_your_pytorch_op.ipynb"):
                item.add_marker(pytest.mark.skip(reason="this notebook needs PyTorch"))
