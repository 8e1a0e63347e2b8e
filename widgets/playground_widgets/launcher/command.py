"""The command's arguments, and what it says."""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from playground_widgets.launcher import course, file_notebook, lab
from playground_widgets.workbench.bound_file import BoundFile

_FOLDER = "kernel-playground-course"


def main(arguments: list[str] | None = None) -> None:
    options, lab_flags = _parsed(arguments)
    try:
        if options.file is None:
            notebook, cell = _copy_course(options.folder), None
        else:
            notebook, cell = _notebook_for(options.file.expanduser().absolute())
    except OSError as error:
        sys.exit(f"kernel-playground: cannot use {error.filename}: {error.strerror}")
    except ValueError as error:
        sys.exit(f"kernel-playground: {error}")
    if find_spec("jupyterlab") is None:
        sys.exit(
            "kernel-playground: JupyterLab is not installed. Run `pip install jupyterlab` and try "
            f"again, or open {notebook} in another editor"
        )
    lab.serve(notebook, lab_flags, cell)


def _parsed(arguments: list[str] | None) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="kernel-playground",
        description="Copies the course into a folder, and opens it in JupyterLab. "
        "A file that you have changed is never replaced.",
        epilog="Other options go to JupyterLab, as in --no-browser --port=8890.",
        allow_abbrev=False,
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "file", nargs="?", type=Path, help="open a Workbench on this kernel, or open this notebook"
    )
    what.add_argument("--folder", type=Path, help=f"for the course; by default, ./{_FOLDER}")
    # Else, in `--port 8890`, the value would be taken for the file.
    for name in ("--port", "--ip", "--browser"):
        parser.add_argument(name, help=argparse.SUPPRESS)
    options, flags = parser.parse_known_args(arguments)
    for before, each in zip(["", *flags], flags, strict=False):
        if not each.startswith("-") and (not before.startswith("-") or Path(each).is_file()):
            parser.error(f"it opens one file at a time, but also got {each}")
    given = {name: getattr(options, name) for name in ("port", "ip", "browser")}
    return options, [*flags, *(f"--{name}={value}" for name, value in given.items() if value)]


def _copy_course(folder: Path | None) -> Path:
    """Gives the first notebook."""
    folder = folder or Path("." if Path(course.RECORD).exists() else _FOLDER)
    folder = folder.expanduser().resolve()
    if folder.is_file():
        raise ValueError(f"{folder} is a file; choose a folder for the course with --folder")
    outcome = course.copy(course.files(), folder)
    _say(f"The course is in {folder}")
    for label, names in [
        ("Updated, as you had not changed them", outcome.updated),
        ("Kept, as you have changed them", outcome.kept),
        (
            "Kept, though this release has newer ones",
            outcome.kept_though_outdated,
        ),
    ]:
        if names:
            _say(f"{label}: {', '.join(names)}")
    if outcome.kept or outcome.kept_though_outdated:
        _say("For a fresh copy of a file, rename yours and run this again.")
    return folder / course.FIRST_NOTEBOOK


def _notebook_for(file: Path) -> tuple[Path, str | None]:
    """Gives the notebook, and the cell to run in it."""
    if file.is_dir():
        raise ValueError(f"{file} is a folder; name a kernel's file, or put --folder before it")
    if not file.is_file():
        raise ValueError(f"there is no file {file}")
    file = file.parent.resolve() / file.name
    if file.suffix == ".ipynb":
        return file, None
    BoundFile(file).read()  # refuses what is not text here, rather than in the browser
    notebook = file_notebook.path(file)
    if not notebook.exists():
        notebook.write_bytes(file_notebook.content(file))
    _say(f"The Workbench on {file.name} is in {notebook}")
    return notebook, file_notebook.cell(file)


def _say(text: str) -> None:
    """Beside JupyterLab's log. Unlike stdout, stderr takes any character under any encoding."""
    print(text, file=sys.stderr)
