"""The `kernel-playground` command."""
