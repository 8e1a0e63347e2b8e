"""Bundles the front end into each wheel, editable installs included, and adds the course."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddFrontEndAndCourse(BuildHookInterface):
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
        if version != "editable":  # where the command reads the clone's own files
            build_data["force_include"] |= self._course()

    def _course(self) -> dict[str, str]:
        """File by file, since a whole folder would bring its checkpoints and caches."""
        root = Path(self.root)
        paths = [*root.glob("notebooks/**/*"), *root.glob("docs/**/*")]
        names = [path.relative_to(root) for path in paths if path.is_file()]
        return {
            str(root / name): f"playground_widgets/launcher/course_files/{name.as_posix()}"
            for name in names
            if not any(part.startswith((".", "__")) for part in name.parts)
        }
