"""JupyterLab on one notebook. What is set here lasts for this run: no settings file is written."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

_NEWS_PLUGIN = "@jupyterlab/apputils-extension:announcements"
_WORKSPACE = "kernel-playground"  # so that the tabs of the user's other work stay as they were


def serve(notebook: Path, flags: list[str], cell_to_run: str | None = None) -> None:
    """Until it is shut down. The page runs the cell that has exactly that code, if any."""
    from jupyterlab.labapp import LabApp  # optional

    def page_config(_handler: object, config: dict[str, Any]) -> dict[str, Any]:
        run = cell_to_run and {"path": notebook.name, "code": cell_to_run}
        disabled = [*config["disabledExtensions"], _NEWS_PLUGIN]
        return config | {"disabledExtensions": disabled, "kernelPlaygroundRun": run}

    server = LabApp.initialize_server(
        [
            f"--ServerApp.root_dir={notebook.parent}",
            f"--LabApp.default_url=/lab/workspaces/{_WORKSPACE}/tree/{quote(notebook.name)}",
            *flags,
        ]
    )
    server.web_app.settings["page_config_hook"] = page_config
    server.start()
