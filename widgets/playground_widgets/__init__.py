"""Jupyter widgets for `playground`. The names in `__all__` are public; submodules are internal."""

from playground_widgets.tensor_view import TensorView
from playground_widgets.workbench import Workbench

__all__ = ["TensorView", "Workbench"]
