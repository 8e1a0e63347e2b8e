"""Takes a finished kernel, with its gradients, to another framework."""

__all__: list[str] = []
