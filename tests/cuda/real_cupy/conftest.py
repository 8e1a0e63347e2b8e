import pytest


def pytest_itemcollected(item):
    """An error inside the mock is unraisable: it cannot pass through the C that called it."""
    for kind in ("pytest.PytestUnraisableExceptionWarning", "DeprecationWarning"):
        item.add_marker(pytest.mark.filterwarnings(f"error::{kind}"))
