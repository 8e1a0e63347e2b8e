"""Example kernels, written the obvious way. Their gradients are all derived."""

from importlib import resources

from playground.compiler.errors import suggestion
from playground.kernel.kernel import Kernel

__all__ = ["names", "load"]

_SUFFIXES = {"glsl": ".glsl", "cuda": ".cu"}


def names(language: str = "glsl") -> list[str]:
    """What `load` takes, in alphabetical order: the kernels in "glsl", or those in "cuda"."""
    if language not in _SUFFIXES:
        raise ValueError(f"language is 'glsl' or 'cuda', but got {language!r}")
    files, suffix = (file.name for file in resources.files(__name__).iterdir()), _SUFFIXES[language]
    return sorted(file.removesuffix(suffix) for file in files if file.endswith(suffix))


def load(name: str) -> Kernel:
    """The gallery's kernel of this name."""
    known = {each: suffix for language, suffix in _SUFFIXES.items() for each in names(language)}
    if name not in list(known):
        hint = suggestion(str(name), known) or f"; it has {', '.join(known)}"
        raise ValueError(f"the gallery has no kernel {name!r}{hint}")
    return Kernel((resources.files(__name__) / (name + known[name])).read_text("utf-8"))
