"""Runs the notebooks and stores their outputs, which nbval then holds them to."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

# Without its kernel, a stored widget would open as "Error displaying widget".
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

for path in sorted(Path(__file__).parent.glob("*.ipynb")):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False, store_widget_state=False).execute()
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_VIEW, None)
    nbformat.write(notebook, path)
