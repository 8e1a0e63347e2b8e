"""Split and scheduled kernels. `long_run.py` tries more seeds than these."""

import pytest

from compiler.stage_trials import Trial


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.sweep
def test_reductions_scans_and_scatters(seed):
    trial = Trial(seed, large_share=0.1)
    try:
        trial.run(second_share=0.1)
    finally:
        print(trial)
