"""Runs notebooks and stores their outputs, which nbval then holds them to."""

import argparse
import os
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
# Without its kernel, a stored widget would open as "Error displaying widget".
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def refresh(path: Path) -> None:
    """A notebook that fails is left as it was."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(
        notebook, record_timing=False, store_widget_state=False, coalesce_streams=True
    )
    with tempfile.TemporaryDirectory() as no_drafts:  # which the puzzles' score would count
        client.execute(cwd=path.parent, env=os.environ | {"PLAYGROUND_DRAFTS": no_drafts})
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_VIEW, None)
    nbformat.write(notebook, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="a path, or the start of a name in the course, such as 03; or all"
    )
    course, paths = sorted(FOLDER.glob("*.ipynb")), []
    for name in parser.parse_args().names or [""]:
        found = [each for each in course if each.name.startswith(name)]
        if not found and not Path(name).is_file():
            parser.error(f"there is no notebook {name!r}")
        paths += [Path(name)] if Path(name).is_file() else found
    for path in paths:
        print(path.name, flush=True)
        refresh(path)


if __name__ == "__main__":
    main()
