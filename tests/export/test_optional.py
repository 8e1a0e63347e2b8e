"""PyTorch and JAX are needed only by those who export to them."""

import subprocess
import sys

import pytest

import playground as pg
from playground import export
from support import SQUARE_AND_ADD


def test_importing_needs_neither():
    code = "import sys, playground.export; print({'torch', 'jax'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("package", ["torch", "jax"])
def test_a_missing_framework(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"to_{package} needs .*'pip install {package}'"):
        getattr(export, f"to_{package}")(pg.Kernel(SQUARE_AND_ADD))


@pytest.mark.parametrize("to", [export.to_torch, export.to_jax])
def test_only_a_kernel_is_exported(to):
    with pytest.raises(TypeError, match="takes a Kernel, but got str"):
        to(SQUARE_AND_ADD)
