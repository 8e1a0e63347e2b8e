import pytest

from playground_widgets import Workbench
from widgets.viewer import Viewer


@pytest.fixture(autouse=True)
def drafts(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_DRAFTS", str(tmp_path / "drafts"))
    return tmp_path / "drafts"


@pytest.fixture
def view():
    """Opens a Workbench, and gives its viewer."""
    benches = []

    def open_one(*arguments, **options):
        benches.append(Workbench(*arguments, **options))
        return Viewer(benches[-1])

    yield open_one
    for bench in benches:
        bench.close()
