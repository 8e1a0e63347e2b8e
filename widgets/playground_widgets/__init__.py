"""Jupyter widgets for `playground`. The names in `__all__` are public; submodules are internal."""

from playground_widgets.explorer.widget import OpExplorer
from playground_widgets.magic import load_ipython_extension
from playground_widgets.tensor_view import TensorView
from playground_widgets.workbench.widget import Workbench

__all__ = ["OpExplorer", "TensorView", "Workbench", "load_ipython_extension"]
