"""What the editors offer as completions."""

from playground_widgets import _library
from playground_widgets._library import Axes, Outline, cuda, inspection


def words(outline: Outline) -> dict[str, list[tuple[str, str]]]:
    """Names with their parameters: for every editor, and for those of gradients alone."""
    if outline.is_cuda:
        return {"anywhere": [(name, "(…)") for name in cuda.function_names()], "inGradients": []}
    anywhere = {"getOutputCoords": "()", "setOutput": "(value)", "addOutput": "(…, value)"}
    in_gradients = {"push": "(value)"}
    for name, axes in outline.outputs.items():
        if name == inspection.RESULT:
            in_gradients |= _readers(name, axes)
        else:
            anywhere |= _readers(name, axes)
        if name not in outline.ints:
            in_gradients |= _readers(inspection.upstream_of(name), axes)
    for name, axes in outline.inputs.items():
        anywhere |= _readers(name, axes)
        anywhere |= {size: "" for size in (axes.sizes if axes else ()) if isinstance(size, str)}
        if name not in outline.ints:
            adder, parameters = _library.adder(name), ", ".join([*_indices(axes), "value"])
            in_gradients |= {f"{adder}AtOutCoords": "(value)", adder: f"({parameters})"}
    anywhere |= dict.fromkeys([*outline.sizes, *outline.uniforms], "") | _library.vocabulary()
    return {"anywhere": list(anywhere.items()), "inGradients": list(in_gradients.items())}


def _readers(name: str, axes: Axes | None) -> dict[str, str]:
    reader = _library.accessor(name)
    return {f"{reader}AtOutCoords": "()", reader: f"({', '.join(_indices(axes))})"}


def _indices(axes: Axes | None) -> list[str]:
    if axes is None:
        return ["…"]
    return [each.lower() if each.isidentifier() else "i" for each in map(str, axes.sizes)]
