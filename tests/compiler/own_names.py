"""Kernels of format 1 that give their own meanings to the names of later builtins."""

_NAMES = ("sigmoid", "erfc", "fma", "batchIndex", "randomUniform", "stopGradient")
# With `@` for a name: what stands above main, and a factor that is 3 x.
_USES = {
    "function": ("float @(float x) { return 3.0 * x; }", "@(x)"),
    "macro": ("#define @(x) (3.0 * (x))", "@(x)"),
    "constant macro": ("#define @ 3.0", "@ * x"),
    "uniform": ("uniform float @ = 3.0;", "@ * x"),
    "variable": ("float @ = 3.0 * getXAtOutCoords();", "@"),
    "struct": ("struct @ { float v; };", "@(3.0 * x).v"),
    "size": ("", "float(@) * x"),
}


def _source(use):
    above, factor = _USES[use]
    sizes = ", ".join(_NAMES if use == "size" else "3" * len(_NAMES))
    return "\n".join(
        [
            f"#pragma signature X[..., N], Sizes[{sizes}] -> [..., N]",
            *(above.replace("@", name) for name in _NAMES),
            "void main() { float x = getXAtOutCoords();",
            f"setOutput(x * ({' + '.join(factor.replace('@', name) for name in _NAMES)})); }}",
        ]
    )


# Each gives 18 x^2, for `Sizes` of this shape.
OWN_NAMES, SIZES = {use: _source(use) for use in _USES}, (3,) * len(_NAMES)
