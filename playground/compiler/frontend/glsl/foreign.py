"""What people bring from other languages, and what to write here instead."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from playground.compiler.errors import CompileError, Source, Span
from playground.compiler.frontend.glsl import lexer
from playground.compiler.frontend.glsl.lexer import NAME, Token

_UNSUPPORTED = {
    ("texture", "texelFetch", "sampler", "sampleTexture", "isampler", "usampler"): (
        "kernels have no textures; read an input X with getX(...)"
    ),
    ("gl_FragCoord", "resultUV", "threadIdx", "blockIdx"): (
        "an element's position is getOutputCoords()"
    ),
    (
        "dFdx",
        "dFdy",
        "fwidth",
    ): "an element cannot see its neighbours' values; read the input twice",
    ("gl_FragColor", "outputColor", "discard"): (
        "a kernel sets its element with setOutput(...), and leaves with 'return;'"
    ),
    ("iResolution",): "the output's sizes are named in the signature, as in '-> [H, W]'",
    ("iChannel",): "kernels have no textures; add an input X to the signature, and call getX(...)",
    ("packSnorm", "packUnorm", "packHalf", "unpackSnorm", "unpackUnorm", "unpackHalf"): (
        "the packing functions are left out; use floatBitsToUint and the bit operators"
    ),
}
# What C, CUDA, HLSL and NumPy call things that GLSL has under another name.
_FOREIGN = {
    "atan2": "atan(y, x)",
    "lerp": "mix(x, y, a)",
    "saturate": "clamp(x, 0.0, 1.0)",
    "clip": "clamp(x, low, high)",
    "rsqrt": "inversesqrt(x)",
    "fmod": "mod(x, y), which has the sign of y",
    "maximum": "max(x, y)",
    "minimum": "min(x, y)",
    **dict.fromkeys(("batchIndex", "batch_index", "getBatchIndex"), "batchIndex()"),
    **dict.fromkeys(("expit", "logistic"), "sigmoid(x)"),
    **dict.fromkeys(("PI", "M_PI", "pi"), "radians(180.0), or declare a const"),
    **{f"float{size}": f"vec{size}" for size in (2, 3, 4)},
    **{f"int{size}": f"ivec{size}" for size in (2, 3, 4)},
}
# Functions whose arguments seldom parse or check. Each pattern is for a name in lower case.
_CALLS = {
    r"(image|_*)atomic_?(add|sub|inc|dec|counter)\w*|interlockedadd|(scatter|index)_?add_?": (
        "to add into an output, start a section with '#pragma output Grid over [N]', whose main "
        "runs N times, and call addOutput(i, v); the signature names it, as in '-> Grid[H]'"
    ),
    r"(image)?(atomic_?|interlocked)(min|max|and|or|xor|exch|exchange|cas|compswap)": (
        "only sums can be scattered, with '#pragma output Grid over [N]' and addOutput(i, v); for "
        "anything else, let each output element loop over the values that may reach it"
    ),
    r"stop_?grad(ient)?|detach_?|no_?grad|no_diff": "use stopGradient(v)",
    r"rand(om|f|_like)?|(random|rand|curand)_?uniform|uniform_?random": (
        "use randomUniform(seed, 0), with 'uniform int seed;' above main and another number than "
        "0 for each further draw"
    ),
    r"randn(_like)?|(random|curand)_?normal": (
        "use sqrt(-2.0 * log(1.0 - randomUniform(seed, 0))) * cos(radians(360.0) * "
        "randomUniform(seed, 1)), with 'uniform int seed;' above main"
    ),
}
_OURS = ("stopGradient", "randomUniform")
_STARTS_AN_EXPRESSION = ("return", "else", "do")

_TRITON = re.compile(r"@ triton \.|(import|from) triton\b|.*\btl \. (load|store|program_id) \(")
_FROM_TRITON = """\
this is a Triton kernel, which is Python, and a kernel here is GLSL. It says what one output \
element is, with no blocks, pointers or masks: tl.load becomes getX(i), tl.store becomes \
setOutput(v), and tl.sum or tl.max a loop. This one divides each row by its sum:

    #pragma signature X[..., C] -> [..., C]
    void main() {
      float total = 0.0;
      for (int c = 0; c < C; c++) total += getX(c);
      setOutput(getX(getOutputCoords()) / total);
    }
"""
_FROM_SHADERTOY = """\
this is a Shadertoy shader, but a kernel's main gives one float for each output element. Keep \
mainImage, and put this above it:

    #pragma signature -> [180, 320, 3]
    const vec3 iResolution = vec3(320, 180, 1);{uniforms}
    void main() {{
      ivec3 at = getOutputCoords();
      vec4 color;
      mainImage(color, vec2(at.y, 179 - at.x) + 0.5);
      setOutput(clamp(color[at.z], 0.0, 1.0));
    }}
"""
_SHADERTOY_UNIFORMS = {
    "iTime": "float iTime = 0.0;  // range(0, 60)",
    "iTimeDelta": "float iTimeDelta = 1.0 / 60.0;",
    "iFrameRate": "float iFrameRate = 60.0;",
    "iFrame": "int iFrame = 0;  // range(0, 3600)",
    "iMouse": "vec4 iMouse = vec4(0.0);  // range(0, 320)",
    "iDate": "vec4 iDate = vec4(0.0);",
}


def unsupported(name: str) -> str:
    """Why a name that people know from elsewhere is missing here, if it is such a name."""
    if name in _FOREIGN:
        return f"unknown name '{name}'; use {_FOREIGN[name]}"
    if name in _SHADERTOY_UNIFORMS:
        return f"Shadertoy's {name} is not built in; declare: uniform {_SHADERTOY_UNIFORMS[name]}"
    if name in ("double", "dvec2", "dvec3", "dvec4"):
        return f"there is no {name}; float is 64 bits wide when an input is float64"
    reasons = (why for starts, why in _UNSUPPORTED.items() if name.startswith(starts))
    return next(reasons, "") or _about_call(name)


def _about_call(name: str) -> str:
    for pattern, advice in _CALLS.items():
        if name not in _OURS and re.fullmatch(pattern, name.lower()):
            return f"there is no {name}(); {advice}"
    return ""


@contextmanager
def explained() -> Iterator[None]:
    """Replaces an error that is only a symptom of foreign code. Valid text is never searched."""
    try:
        yield
    except CompileError as error:
        cause = None
        with suppress(CompileError):  # the lexer's own errors stand
            span, lines = error._span, _lines_up_to(error._span.source)
            tokens = [token for line in lines for token in _ended(line)]
            cause = _triton(lines) or _shadertoy(tokens) or _foreign_call(tokens, span)
        if cause is None:
            raise
        raise cause from None


@functools.lru_cache(maxsize=1)  # a kernel of unknown rank fails once for each
def _lines_up_to(source: Source) -> list[list[Token]]:
    """With those of the texts whose declarations it sees."""
    earlier = _lines_up_to(source.follows.source) if source.follows else []
    return earlier + lexer.lines(Span(source, 0, len(source.text)))


def _ended(line: list[Token]) -> list[Token]:
    """A directive as statements: `#define NAME`, and then what follows."""
    end = line[-1]._replace(type=lexer.SYMBOL, text=";")
    return [*line[:3], end, *line[3:], end] if line[0].text == "#" else line


def _triton(lines: Sequence[Sequence[Token]]) -> CompileError | None:
    for line in lines:
        if _TRITON.match(" ".join(token.text for token in line)):
            return CompileError(_FROM_TRITON, line[0].span.to(line[-1].span))
    return None


def _shadertoy(tokens: Sequence[Token]) -> CompileError | None:
    declared, used = _declared(tokens), {token.text for token in tokens}
    if "mainImage" not in declared or "main" in declared:
        return None
    needed = (text for name, text in _SHADERTOY_UNIFORMS.items() if name in used - declared.keys())
    uniforms = "".join(f"\n    uniform {each}" for each in needed)
    return CompileError(_FROM_SHADERTOY.format(uniforms=uniforms), declared["mainImage"].span)


def _foreign_call(tokens: Sequence[Token], fault: Span) -> CompileError | None:
    """One in the statement at fault."""
    declared = _declared(tokens)
    for name, following in itertools.pairwise(_statement_at(fault, tokens)):
        if following.text == "(" and name.text not in declared and (why := _about_call(name.text)):
            return CompileError(why, name.span)
    return None


def _declared(tokens: Sequence[Token]) -> dict[str, Token]:
    """The names that follow a type or `#define`."""
    return {
        name.text: name
        for before, name in itertools.pairwise(tokens)
        if name.type == NAME and before.type == NAME and before.text not in _STARTS_AN_EXPRESSION
    }


def _statement_at(fault: Span, tokens: Sequence[Token]) -> list[Token]:
    statement: list[Token] = []
    for token in (each for each in tokens if each.span.source is fault.source):
        if token.text not in (";", "{", "}"):
            statement.append(token)
        elif token.span.start >= fault.start:
            break
        else:
            statement = []
    return statement
