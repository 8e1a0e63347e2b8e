"""From a Kernel's arguments to its definition. Only this file asks which language a text is in."""

from collections.abc import Mapping
from pathlib import Path

from playground.compiler.errors import CompileError
from playground.kernel import files
from playground.kernel.cuda_c.pragmas import looks_like_cuda
from playground.kernel.glsl import GlslDefinition
from playground.kernel.language import AnyDefinition
from playground.kernel.saving import FilePath
from playground.process import import_whole


class _FileText(str):
    folder: Path  # where its includes are


def file_text(path: FilePath) -> str:
    return in_folder(files.read(path), Path(path).parent)


def in_folder(source: str, folder: Path) -> str:
    """For a Kernel, whose includes are then found there."""
    text = _FileText(source)
    text.folder = folder
    return text


def definition(
    source: str, signature: str | None, gradients: Mapping[str, str], out_of_bounds: str | None
) -> AnyDefinition:
    """Whatever is valid GLSL is GLSL."""
    text = str(source) if isinstance(source, _FileText) else source
    try:
        return GlslDefinition(text, signature, gradients, out_of_bounds)
    except CompileError:
        if not looks_like_cuda(text):
            raise
    if gradients:
        raise TypeError("`gradients` is for GLSL; in CUDA C, add a '#pragma backward' line")
    if out_of_bounds not in (None, "raise"):
        raise ValueError("`out_of_bounds` is for GLSL; in CUDA C, such an access always raises")
    folder = source.folder if isinstance(source, _FileText) else None
    cuda_c = import_whole("playground.kernel.cuda_c.op")  # only now, as GLSL need not wait for it
    found: AnyDefinition = cuda_c.read(text, signature, folder)
    return found
