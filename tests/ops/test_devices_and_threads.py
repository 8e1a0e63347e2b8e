import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import playground as pg
from support import SQUARE_AND_ADD


def test_a_tensor_can_be_read_before_and_after_an_op(device):
    x = pg.tensor([1, 2, 3])
    assert (x.device, x.numpy().tolist()) == (device, [1, 2, 3])
    assert (x + pg.tensor([4, 5, 6])).numpy().tolist() == [5, 7, 9]
    assert x.numpy().tolist() == [1, 2, 3]
    probabilities = pg.softmax(x)
    first = probabilities.numpy()
    np.testing.assert_allclose(first, [0.09003057, 0.24472847, 0.66524096], rtol=1e-6)
    assert all(np.array_equal(probabilities.numpy(), first) for _ in range(3))


def test_data_is_uploaded_once_when_an_op_first_needs_it(stand_in):
    x = pg.tensor([1, 2, 3], device="cuda")
    assert repr(x) == "tensor([1., 2., 3.], dtype=float32, device='cuda')"
    assert pickle.loads(pickle.dumps(x)).device == pg.zeros_like(x).device == "cuda"
    assert np.asarray(x).tolist() == x.numpy().tolist()
    assert stand_in.uploads == []
    assert (x * x + x).device == "cuda"
    assert stand_in.uploads == [3]


def test_a_constant_is_uploaded_as_one_number(stand_in):
    with pg.device("cuda"):
        total = pg.ones((9, 9)) + pg.zeros(9) + pg.full(9, 2)
    assert total.numpy().tolist() == [[3] * 9] * 9
    assert stand_in.uploads == [1, 1, 1]


def test_gradients_flow_between_devices(device):
    x = pg.tensor([1, 2], device="cpu")
    gradient = pg.grad(lambda x: pg.square(x.to(device)).to("cpu"))(x)
    assert (gradient.device, gradient.numpy().tolist()) == ("cpu", [2, 4])


def test_data_follows_the_tensor_and_not_the_default(stand_in):
    x = pg.tensor([1, 2], device="cuda")
    for result in (x + np.ones(2), pg.where([True, False], x, 0), pg.tril(x[None]), x[[0]]):
        assert result.device == "cuda"
    v = pg.Variable(x).assign([3, 4]).assign_sub(1)
    assert (v.device, v.numpy().tolist()) == ("cuda", [2, 3])
    on_cpu = pg.tensor([1, 2])
    with pg.device("cuda"):
        assert pg.grad(lambda x: pg.prod(pg.clip(x, 0) ** 2))(on_cpu).device == "cpu"


def test_devices_do_not_mix(stand_in):
    x = pg.tensor([1, 2], device="cuda")
    with pytest.raises(ValueError, match=r"add of .* on cuda and cpu"):
        x + pg.tensor(1)
    with pytest.raises(ValueError, match="on cuda and cpu"):
        pg.compile_and_run(pg.Program(["X", "Y"], [2], SQUARE_AND_ADD), [x, pg.ones(2)])


def test_an_index_out_of_range_is_an_error_on_every_device(device):
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        pg.ones(3)[pg.tensor([3], "int32")]
    with pytest.raises(IndexError, match="index -5 is out of bounds for axis 3"):
        pg.ones((2, 1, 3, 4))[np.ones((2, 1), bool), ..., [0, -5]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_division_rounds_down_as_in_numpy_on_every_device(device, dtype):
    some = [0, 0.1, 0.3, 1, 3, 7, 1e9, 1e30, np.inf, np.nan]
    x, y = np.meshgrid(*[np.array(some + [-float(each) for each in some], dtype)] * 2)
    for op, ufunc in ((pg.floor_divide, np.floor_divide), (pg.remainder, np.remainder)):
        with np.errstate(all="ignore"):
            actual, expected = op(pg.tensor(x), y).numpy(), ufunc(x, y)
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all()


def test_an_integer_has_no_negative_power_on_any_device(device):
    with pytest.raises(ValueError, match="negative integer powers"):
        pg.tensor([2], "int32") ** -1


def test_random_numbers_are_the_same_on_every_device(device):
    drawn = []
    for where in (None, "cpu"):
        pg.random.seed(3)
        drawn.append(pg.random.normal(3, device=where))
    assert drawn[0].device == device
    assert drawn[0].numpy().tolist() == drawn[1].numpy().tolist()


def test_without_cupy_or_without_a_driver(stand_in, monkeypatch):
    stand_in.is_available = lambda: False
    with pytest.raises(RuntimeError, match="needs an NVIDIA GPU and driver"):
        pg.tensor(1).to("cuda")
    monkeypatch.setitem(sys.modules, "cupy", None)
    for use in (pg.device, lambda name: pg.ones(1, device=name), pg.tensor(1).to):
        with pytest.raises(RuntimeError, match="needs CuPy"):
            use("cuda")


@pytest.mark.parametrize("kind", ["TypeError", "OSError", "ImportError", "ModuleNotFoundError"])
def test_a_cupy_that_cannot_be_imported(kind, tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text(f"raise {kind}('its own words')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    with pytest.raises(RuntimeError, match=f"(?s)cannot be imported.*{kind}: its own words"):
        pg.device("cuda")


def test_cupy_is_imported_only_when_it_is_asked_for(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit(1)")
    code = "import sys; sys.path.insert(0, sys.argv[1]); import playground as pg; pg.ones(2) + 1"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_the_default_device_is_per_thread(stand_in):
    with ThreadPoolExecutor() as threads, pg.device("cuda"):
        assert pg.tensor(1).device == "cuda"
        assert threads.submit(pg.tensor, 1).result().device == "cpu"
    assert pg.tensor(1).device == "cpu"


def test_four_threads_get_the_same_number(device):
    def work(_):
        with pg.device(device):
            pg.random.seed(1)
            a = pg.Variable(pg.random.truncated_normal((1024, 1)))
            b = pg.Variable(pg.random.truncated_normal((1, 1024)))
            s = pg.Variable(1)
            products = ((s * a) @ (b @ a) for _ in range(500))
            return [(v.T @ v).item() for v in products]

    with ThreadPoolExecutor(4) as threads:
        results = [each for own in threads.map(work, range(4)) for each in own]
    assert len(results) == 2000
    assert len(set(results)) == 1
    assert results[0] > 0
