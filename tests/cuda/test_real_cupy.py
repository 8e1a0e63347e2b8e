"""Real CuPy accepts our calls. The checks are in real_cupy/, and run in a process of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# `make test` installs it there, where no other test finds it. It can be a list of folders.
CUPY = os.environ.get("MOCKED_CUPY") or str(Path(sys.prefix, "mocked-cupy"))


@pytest.mark.parametrize("checks", ["launches.py", "table.py"])
def test_over_a_mocked_runtime(checks):
    is_ready = shutil.which("g++") and os.path.isdir(CUPY.split(os.pathsep)[0])
    if not (is_ready or os.environ.get("CI")):
        pytest.skip("needs g++, and the CuPy that `make test` installs")
    folders = [CUPY, str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")]
    run = subprocess.run(
        [sys.executable, "-m", "cuda.real_cupy", "--quiet", f"tests/cuda/real_cupy/{checks}"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, run.stdout[-9000:] + run.stderr
