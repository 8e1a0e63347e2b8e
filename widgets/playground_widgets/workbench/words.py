"""What the editors offer as completions."""

from playground_widgets import _library
from playground_widgets._library import Axes, Outline


def words(outline: Outline) -> dict[str, list[tuple[str, str]]]:
    """Names with their parameters: for every editor, and for those of gradients alone."""
    anywhere = {"getOutputCoords": "()", "setOutput": "(value)"}
    in_gradients = {"push": "(value)"}
    for name in ("Dy", "Result"):
        in_gradients |= {f"get{name}AtOutCoords": "()", f"get{name}": "(…)"}
    for name, axes in outline.inputs.items():
        reader, adder, indices = _library.accessor(name), _library.adder(name), _indices(axes)
        anywhere |= {f"{reader}AtOutCoords": "()", reader: f"({', '.join(indices)})"}
        anywhere |= {size: "" for size in (axes.sizes if axes else ()) if isinstance(size, str)}
        in_gradients |= {
            f"{adder}AtOutCoords": "(value)",
            adder: f"({', '.join([*indices, 'value'])})",
        }
    anywhere |= dict.fromkeys([*outline.sizes, *outline.uniforms], "") | _library.vocabulary()
    return {"anywhere": list(anywhere.items()), "inGradients": list(in_gradients.items())}


def _indices(axes: Axes | None) -> list[str]:
    if axes is None:
        return ["…"]
    return [each.lower() if isinstance(each, str) else "i" for each in axes.sizes]
