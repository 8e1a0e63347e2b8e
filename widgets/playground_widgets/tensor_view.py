"""The widget that shows one tensor."""

from numpy.typing import ArrayLike

import playground as pg
from playground_widgets import _library
from playground_widgets.pictures.summary import describe
from playground_widgets.widget import STATIC, PanelWidget


class TensorView(PanelWidget):
    """A tensor as a number, a line, a heat map or an image, with sliders for its further axes.

    `fingerprint` adds to the text form a figure that depends on where the values lie.
    """

    _esm = STATIC / "tensor_view.js"
    _css = STATIC / "tensor_view.css"

    def __init__(
        self, x: pg.Tensor | ArrayLike, /, *, title: str = "", fingerprint: bool = False
    ) -> None:
        if not isinstance(title, str):
            raise TypeError(f"a TensorView's title is a str, but got {type(title).__name__}")
        tensor = pg.tensor(_library.detached(x))
        self._title, self._fingerprint = title, fingerprint
        super().__init__()
        self.tensor = tensor

    @property
    def tensor(self) -> pg.Tensor:
        """What is shown. Assign another, and the picture follows."""
        return self._panels.all()[0].tensor

    @tensor.setter
    def tensor(self, x: pg.Tensor | ArrayLike) -> None:
        self._panels.show(self._title, pg.tensor(_library.detached(x)))

    def __repr__(self) -> str:
        figures = describe(self._panels.all()[0].array, fingerprint=self._fingerprint)
        return f"{self._title or 'TensorView'}: {figures}"
