"""Example kernels, written the obvious way. Their gradients are all derived."""

from importlib import resources

from playground.compiler.errors import suggestion
from playground.kernel.kernel import Kernel

__all__ = ["names", "load"]

_SUFFIX = ".glsl"


def names() -> list[str]:
    """What `load` takes, in alphabetical order."""
    files = (file.name for file in resources.files(__name__).iterdir())
    return sorted(file.removesuffix(_SUFFIX) for file in files if file.endswith(_SUFFIX))


def load(name: str) -> Kernel:
    """The gallery's kernel of this name."""
    known = names()
    if name not in known:
        hint = suggestion(str(name), known) or f"; it has {', '.join(known)}"
        raise ValueError(f"the gallery has no kernel {name!r}{hint}")
    return Kernel((resources.files(__name__) / (name + _SUFFIX)).read_text("utf-8"))
