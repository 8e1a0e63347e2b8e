"""An argument that is changed in place must not get the graph that was traced before."""

import array
import collections
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

import playground as pg


class Column:
    def __init__(self, values):
        self._values = values

    def __getitem__(self, at):
        return self._values[at]

    def __setitem__(self, at, value):
        self._values[at] = value


HOLDERS = {
    "array": lambda: array.array("f", [1, 2]),
    "bytearray": lambda: bytearray([1, 2]),
    "memoryview": lambda: memoryview(bytearray([1, 2])),
    "deque": lambda: collections.deque([1, 2]),
    "UserList": lambda: collections.UserList([1, 2]),
    "UserDict": lambda: collections.UserDict({0: 1}),
    "own class": lambda: Column([1, 2]),
    "long list": lambda: [1] * 5000,
    "large ndarray": lambda: np.ones(2**19, np.float32),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_an_item_of_an_argument_or_of_its_attribute(name):
    values = HOLDERS[name]()
    direct = pg.function(lambda values: pg.tensor(1) * values[0])
    inside = pg.function(lambda model: pg.tensor(1) * model.values[0])
    model = SimpleNamespace(values=values)
    assert direct(values).item() == inside(model).item() == 1
    assert inside.graph(model) is inside.graph(model)
    values[0] = 7
    assert direct(values).item() == inside(model).item() == 7


def test_the_last_of_many_objects():
    layers = [SimpleNamespace(scale=1) for _ in range(3000)]
    f = pg.function(lambda layers: pg.tensor(1) * layers[-1].scale)
    f(layers)
    layers[-1].scale = 7
    assert f(layers).item() == 7


def test_attributes_that_the_code_does_not_name():
    options = dataclasses.make_dataclass("Options", ["first", "second"])(1, 2)
    f = pg.function(lambda options: pg.sum(dataclasses.astuple(options)))
    f(options)
    options.second = 7
    assert f(options).item() == 8


def test_an_object_as_a_dict_s_key():
    key = Column([1])
    f = pg.function(lambda table: sum(x * each[0] for each, x in table.items()))
    f({key: pg.tensor(1)})
    key[0] = 7
    assert f({key: pg.tensor(1)}).item() == 7


@pytest.mark.parametrize("size", [3, 2**19])
def test_a_torch_tensor(size):
    x, total = pytest.importorskip("torch").ones(size), pg.function(pg.sum)
    assert total(x).item() == size
    assert total.graph(x) is total.graph(x)
    x.mul_(2)
    assert total(x).item() == 2 * size
    x.numpy()[0] = 0  # which torch's own version counter misses
    assert total(x).item() == 2 * size - 2


def test_torch_tensors_that_numpy_cannot_read():
    torch = pytest.importorskip("torch")
    layer, half = torch.nn.Linear(1, 1), torch.ones(1, dtype=torch.bfloat16)
    f = pg.function(lambda layer: pg.sum(layer.weight.detach()) * half.item())
    for weight, factor in [(1, 1), (2, 1), (2, 3)]:
        layer.weight.data.fill_(weight)
        half.fill_(factor)
        assert f(layer).item() == weight * factor


def test_jax_arrays():
    jnp, total = pytest.importorskip("jax.numpy"), pg.function(pg.sum)
    assert [total(jnp.full(2, each)).item() for each in (1.0, 2.0, 3.0)] == [2, 4, 6]
