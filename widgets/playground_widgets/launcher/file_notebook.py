"""The notebook that holds a Workbench on a kernel's file."""

import json
from pathlib import Path


def path(file: Path) -> Path:
    """Beside the file. Jupyter would not serve a name that starts with a dot."""
    return file.with_name(f"{file.name.lstrip('.')}.ipynb")


def cell(file: Path) -> str:
    return (
        "from pathlib import Path\n\n"
        "from playground_widgets import Workbench\n\n"
        f"bench = Workbench(Path({file.name!r}))  # each edit is saved to the file\n"
        "bench"
    )


def content(file: Path) -> bytes:
    code = {"cell_type": "code", "id": "workbench", "metadata": {}, "source": cell(file)}
    kernel = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
    notebook = {
        "cells": [{**code, "execution_count": None, "outputs": []}],
        "metadata": {"kernelspec": kernel},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1).encode()
