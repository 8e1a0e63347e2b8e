"""Bundles the front end whenever a wheel is built, editable installs included."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleFrontEnd(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # `deno.find_deno_bin()` does not look in pip's isolated build environment, but PATH does.
        deno = shutil.which("deno")
        if deno is None:
            raise RuntimeError(
                "the build needs `deno` on PATH; pip installs it for isolated builds"
            )
        frontend = Path(self.root, "widgets", "frontend")
        subprocess.run([deno, "task", "bundle"], cwd=frontend, check=True)
        extensions = Path(self.root, "widgets", "playground_widgets", "static", "labextensions")
        build_data["shared_data"][str(extensions)] = "share/jupyter/labextensions"
