"""What IPython makes of a widget, which goes another way under ipywidgets 7."""

import base64
from contextlib import closing

import pytest
from IPython.core.formatters import DisplayFormatter

from playground_widgets import OpExplorer, TensorView, Workbench


@pytest.mark.parametrize(
    "make",
    [
        lambda: TensorView([[1, 2], [3, 4]]),
        lambda: OpExplorer("exp"),
        lambda: Workbench("void main() { setOutput(getXAtOutCoords()); }", [1, 2]),
    ],
)
def test_the_output_has_the_live_view_the_still_picture_and_the_whole_text(make):
    with closing(make()) as widget:
        data, _ = DisplayFormatter().format(widget)
        assert data["application/vnd.jupyter.widget-view+json"]["model_id"] == widget.model_id
        assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")
        assert data["text/plain"] == repr(widget)
