"""Forward mode and second derivatives through kernels, as on the CPU."""

import pytest

import playground as pg
from cuda.both import assert_close
from kernel.test_higher_orders import CASES, differentiated, random_inputs
from kernel.test_outputs import LABEL, WRITTEN
from support import elementwise, noise

MARGIN = pg.Kernel(WRITTEN)
FUNCTIONS = {
    "a scatter": CASES["a scatter"][0],
    "a gather, with an unused output": lambda x, w: MARGIN(x * w, LABEL)[1],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_reverse_over_forward_and_back(name, cupy):
    def on(device, modes):
        with pg.device(device):
            found = differentiated(FUNCTIONS[name], modes)(*map(pg.tensor, random_inputs(0)))
        assert found.device == device
        return found.numpy()

    for modes in ("fr", "rf"):
        assert_close(on("cuda", modes), on("cpu", modes))


def test_the_checker_follows_stop_gradient(cupy):
    kernel = elementwise("stopGradient(floor(x)) + (x - stopGradient(x))")
    report = pg.check_gradients(kernel, pg.tensor(noise(2), device="cuda"))
    assert report.ok
    assert "stopGradient" in str(report)
