"""Large results reuse memory, but never any that can still be seen."""

import numpy as np
import pytest

from playground.compiler.runtime.cpu import allocation
from support import elementwise, noise

FLOAT32 = np.dtype(np.float32)
LARGE = (2**10, 2**10)


@pytest.mark.skipif(not allocation._CAN_REUSE, reason="this system cannot take memory back")
@pytest.mark.parametrize("shape", [LARGE, (2**12, 2**12)])
def test_memory_is_reused_once_the_last_view_is_gone(shape):
    allocation._spare.clear()
    first = allocation.empty(shape, FLOAT32)
    address, view = first.ctypes.data, first[3].view(np.int32)[::2]
    del first
    second = allocation.empty(shape, FLOAT32)
    assert second.ctypes.data != address
    del view
    assert allocation.empty(shape, FLOAT32).ctypes.data == address


def test_spare_memory_is_bounded_and_goes_when_another_size_is_wanted():
    results = [allocation.empty(LARGE, FLOAT32) for _ in range(9)]
    results.clear()
    assert len(allocation._spare) <= 4
    results.append(allocation.empty((3, *LARGE), FLOAT32))
    assert not allocation._spare


def test_a_result_that_is_kept_is_not_overwritten():
    kernel, x = elementwise("2.0 * x"), noise(*LARGE)
    kept = np.asarray(kernel(x))[5:]
    for _ in range(3):
        kernel(x + 1)
    np.testing.assert_array_equal(kept, 2 * x[5:])


def test_too_much_is_a_memory_error():
    with pytest.raises(MemoryError):
        allocation.empty((2**58,), FLOAT32)


@pytest.mark.skipif(not allocation._CAN_REUSE, reason="this system cannot take memory back")
def test_scratch_memory_is_reused_for_another_size_but_never_shared():
    first, second = allocation.scratch(2**22), allocation.scratch(2**22)
    address = second.ctypes.data
    assert not np.shares_memory(first, second)
    del second
    assert allocation.scratch(2**23).ctypes.data == address
