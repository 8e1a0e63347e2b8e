"""The figure in a text form that depends on where values lie."""

import numpy as np
import pytest

import playground as pg
from playground_widgets import OpExplorer, TensorView
from playground_widgets.pictures.fingerprint import fingerprint_of
from support import noise

ROWS, COLUMNS = np.indices((256, 256), np.float32)
TENSORS = {
    "noise": noise(256, 256),
    "ramp": 256 * ROWS + COLUMNS,
    "smooth": np.sin(ROWS / 40) * np.cos(COLUMNS / 25),
    "impulse": np.float32((ROWS == 3) & (COLUMNS == 200)),
    "far from zero": 1000 + noise(8, 8),
    "lone NaN": np.where((ROWS == 3) & (COLUMNS == 200), np.nan, 1),
    "mask": ROWS > 2 * COLUMNS,
    "huge": 1e307 * noise(8, 8).astype(np.float64),
    "tiny": 1e-310 * noise(8, 8).astype(np.float64),
}


@pytest.mark.parametrize("name", TENSORS)
def test_moved_values_have_another_fingerprint(name):
    x = TENSORS[name]
    moved = [x, x[::-1], x[:, ::-1], x[::-1, ::-1], x.T, np.roll(x, 1, 0), np.roll(x, 1, 1)]
    assert len({fingerprint_of(each) for each in moved}) == len(moved)
    assert fingerprint_of(np.asfortranarray(x)) == fingerprint_of(x)


@pytest.mark.parametrize("x", [noise(64, 64), TENSORS["smooth"], np.ones(999, np.float32)])
def test_the_last_bit_does_not_count(x):
    random = np.random.default_rng(0)
    for _ in range(20):
        nudged = np.nextafter(x, np.float32(random.choice([-np.inf, np.inf], x.shape)))
        assert fingerprint_of(nudged) == fingerprint_of(x)


@pytest.mark.parametrize(
    ("x", "text"),
    [
        (np.arange(20), "int64 (20,), from 0 to 19, mean 9.5, fingerprint -0.324/-0.155"),
        (np.zeros((0, 2)), "float64 (0, 2), [], fingerprint 0.000/0.000"),
        (np.float32(np.nan), "float32 (), nan, fingerprint 0.000/0.000"),
    ],
)
def test_the_text_that_stored_notebooks_compare(x, text):
    assert repr(TensorView(x, fingerprint=True)) == f"TensorView: {text}"


def test_an_explorer_tells_a_mirror_from_a_copy_only_when_asked():
    def texts(**options):
        ops = [lambda x: pg.flip(x, axis=0), lambda x: pg.flip(x, axis=1)]
        explorers = [OpExplorer(op, noise(5, 5), **options) for op in ops]
        found = {repr(each) for each in explorers}
        for each in explorers:
            each.close()
        return found

    assert len(texts()) == 1
    assert len(texts(fingerprint=True)) == 2
