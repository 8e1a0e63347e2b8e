import numpy as np
import pytest

import playground as pg
from compiler.own_names import OWN_NAMES, SIZES


@pytest.mark.parametrize("use", OWN_NAMES)
def test_a_kernel_keeps_its_own_meaning_for_a_builtins_name(use, tmp_path):
    source, x, sizes = OWN_NAMES[use], np.float32([[1, 2], [3, 4]]), np.zeros(SIZES, np.float32)
    kernel = pg.Kernel(source)
    for each in (kernel, pg.Kernel(source + kernel.emit("gradient", x, sizes))):
        np.testing.assert_array_equal(each(x, sizes), 18 * x * x)
        np.testing.assert_array_equal(pg.grad(each)(x, sizes), 36 * x)
    assert "stopGradient" not in str(pg.check_gradients(lambda x: kernel(x, sizes), x))
    kernel.save(tmp_path / "own.glsl")
    assert (tmp_path / "own.glsl").read_text().strip() == source
