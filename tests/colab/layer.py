"""Only `make test-colab` runs this. Without it, that could pass on the main environment."""

from importlib.metadata import version

from colab.test_pins import PINS


def test_the_pinned_versions_are_the_ones_in_use():
    assert {name: version(name) for name in PINS} == PINS
