"""Runs pytest with real CuPy over the mock. The arguments are pytest's."""

import os
import sys

import pytest

from cuda.real_cupy import mocked

mocked.install()
status = pytest.main(sys.argv[1:])
sys.stdout.flush()
os._exit(status)  # at exit CuPy frees things, and the mock would be gone by then
