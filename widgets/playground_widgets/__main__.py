"""The command as `python -m playground_widgets`, for where pip's scripts are not on PATH."""

from playground_widgets.launcher.command import main

main()
