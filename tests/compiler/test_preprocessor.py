import sys
import unicodedata

import pytest

import playground as pg
from playground.compiler.frontend.glsl import directives
from playground.compiler.frontend.glsl.checking import declared_names
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.kernel import texts

EXPANSIONS = {
    "#define A 1 + 2\nA * A": "1 + 2 * 1 + 2",
    "#define A B\n#define B 2\nA\n#undef B\nA": "2 B",
    "#define A (x)\n#define F(x) [x]\nA F (1) F F(F(2)) F()": "( x ) [ 1 ] F [ [ 2 ] ] [ ]",
    "#define F(a, b) b a\nF((1, 2), g(3,\n4))": "g ( 3 , 4 ) ( 1 , 2 )",
    "#define F() 1\n#define G F\nG() G": "1 F",
    "#define A A + B\n#define B A\n#define F(x) x\nA F(A)": "A + A A + A",
    "#define f(a) a * g\n#define g(a) f(a)\nf(2)(9)": "2 * 9 * g",
    "#define APPLY(f, x) f(x)\n#define TWICE(x) x x\nAPPLY(TWICE, 1)": "1 1",
    "#define N 2\n#define J(a, b) a ## b\nJ(vec, N) J(, N) J(x, ) J(+, =) J(,)": "vecN 2 x +=",
    "#define MINUS -\nx -MINUS y": "x - - y",
    "#define A 1 \\\n + 2 /* and\nmore */ + 3 // \\\n + 4\nA": "1 + 2 + 3",
    "#de\\\nfine LO\\  \nNG 1\nLONG fl\\\noat": "1 float",
    "#define A 1\n#define A  1 // again\n  #  undef  B\n#\nA": "1",
    "#if 1\na\n#elif typo\nb\n#else\nc\n#endif": "a",
    "#if 0\na\n#elif 2 > 1 && !0\nb\n#elif 1\nc\n#endif": "b",
    "#if 0\n#if typo\na\n#else\nb\n#endif\n#error no\n#what \u2212 don't\n#else\nc\n#endif": "c",
    "#ifdef A\na\n#endif\n#define A\n#ifdef A\nb\n#endif\n#ifndef A\nc\n#endif": "b",
    "#define A 3\n#if defined A && (defined(B) && B || A % 2 == 0x1)\na\n#endif": "a",
    "#if -7 / 2 == -3 && 1 / 0 == 0 && (1 << 4 | ~-2) == 17\na\n#endif": "a",
    "#if defined GL_ES && __VERSION__ >= 300\na\n#endif": "a",
    "#if 0\n#define A 1\n#endif\nA": "A",
    "__LINE__ __FILE__\n/*\n*/ __LINE__ \\\n__LINE__": "1 0 3 4",
    "#define HERE __LINE__\n#define F(x) x HERE\n\nHERE F(\n__LINE__)": "4 5 4",
    "\n#if defined(__LINE__) && __LINE__ == 2 && !__FILE__\na\n#endif": "a",
    "#define N 7\n#line N 3\n__LINE__\n__LINE__ __FILE__\n#line 0\n__LINE__ __FILE__": "7 8 3 0 3",
    '#line 20 "a.glsl"\n__LINE__\n#line\n#if 0\n#line 1\n#endif\n__LINE__': "20 25",
    "#define __LINE__ 9\n__LINE__": "9",
    "#define\u00a0A\u2009(1)\\\u00a0\n+\u30002\nA\u202fb": "( 1 ) + 2 b",
    "#define F\u200b(x) x\nF(m\u00adi\u200b\u2060x) +\ufeff= 2 *\u200b 3": "mix += 2 * 3",
    "#define A 1\u2028A\u2029b": "1 b",
    "/* *\u200b/ a */ b // \\\u00a0\nc // \u2028 d": "b c",
}


def whole(text):
    return directives.whole(texts.as_source(text))


@pytest.mark.parametrize(("text", "expected"), EXPANSIONS.items())
def test_expansion(text, expected):
    assert " ".join(token.text for token in directives.code(whole(text))) == expected


def test_an_error_keeps_its_place_after_continued_lines():
    with pytest.raises(pg.CompileError) as caught:
        pg.Kernel("void main() { float \\\n y = \\\n  typo; }", "X")
    assert (caught.value.line, caught.value.column) == (3, 3)


FORWARD = "#define K 3.0\nvoid main() { setOutput(K * getXAtOutCoords()); }\n"
GRADIENT = "void main() { setOutput(K * getDyAtOutCoords()); }\n"


def test_gradients_see_the_macros_above_them():
    for kernel in (
        pg.Kernel(f"{FORWARD}#pragma gradient X\n{GRADIENT}"),
        pg.Kernel(FORWARD, gradients={"X": GRADIENT}),
    ):
        assert pg.grad(kernel)(pg.tensor([1.0])).item() == 3


def test_a_given_gradient_follows_a_change_in_the_macro():
    kernel = pg.Kernel(FORWARD.replace("3.0", "5.0"), gradients={"X": GRADIENT})
    assert pg.grad(kernel)(pg.tensor([1.0])).item() == 5


@pytest.mark.parametrize(("flag", "expected"), [(1, 3), (0, 7)])
def test_pragmas_that_are_left_out_do_not_count(flag, expected):
    source = f"""{FORWARD}
#if {flag}
#pragma signature X[1]
#pragma gradient X
{GRADIENT}
#else
#pragma signature X[N]
#pragma gradient X
{GRADIENT.replace("K", "7.0")}
#endif
"""
    assert pg.grad(pg.Kernel(source))(pg.tensor([1.0])).item() == expected


def test_a_macro_may_be_a_size_in_the_signature():
    source = "#define K 2\n#define X getX(0)\nvoid main() { setOutput(X + K); }"
    for kernel in (
        pg.Kernel(source, "X[K] -> [K + 1]"),
        pg.Kernel("#pragma signature X[K] -> \\\n [K + 1]\n" + source),
    ):
        assert kernel([1, 2]).numpy().tolist() == [3, 3, 3]
        with pytest.raises(pg.CompileError, match="it must be 2"):
            kernel([1, 2, 3])


def test_the_names_that_appended_code_must_avoid():
    unit = parse_unit(whole("#define A\n#define B\n#undef A\nstruct S { int a; }; float g;"))
    assert declared_names(unit) & {"A", "B", "S", "a", "g"} == {"B", "S"}


@pytest.mark.parametrize(
    "pragma",
    [
        "glslify: export(f)",
        "glslify: gradient = require('./sub-folder/a.glsl', map=@b)",
        'parameter GAIN "Gain (é)" 1.0 0.0 2.0 0.1',
        *["", "once", "unroll 4", "unroll_loop_start", "optionNV(fastmath on)", "region gradient"],
        *[
            "fragment frag",
            "target 3.0",
            "omp parallel for",
            "optimize(off)",
            "STDGL invariant(all)",
        ],
    ],
)
def test_other_tools_pragmas_are_ignored(pragma):
    line = f"#pragma {pragma}\n"
    source = f"{line}{FORWARD.replace('{', '{' + chr(10) + line)}"
    assert pg.grad(pg.Kernel(source, gradients={"X": line + GRADIENT}))([1.0]).item() == 3


@pytest.mark.parametrize(
    ("pragma", "meant"),
    [
        *[(each, "gradient") for each in ("Gradient X", "gradients X", "grad X", "gardient X")],
        *[(each, "gradient") for each in ("gradient_of_X", "backward X")],
        *[(each, "adjoint") for each in ("adjiont X", "ADJOINT X", "adj X", "vjp X")],
        *[(each, "signature") for each in ("sig X", "signiture X[N]", "shapes X[N] -> [N]")],
        *[(each, "out_of_bounds") for each in ("out-of-bounds zero", "out of bounds zero")],
        *[(each, "out_of_bounds") for each in ("outOfBounds wrap", "oob clamp", "bounds zero")],
        *[(each, "format") for each in ("fromat 2", "format2")],
    ],
)
def test_a_near_miss_of_our_pragmas_is_an_error(pragma, meant):
    with pytest.raises(pg.CompileError, match=f"line 3.*unknown pragma.*did you mean '{meant}'"):
        pg.Kernel(f"{FORWARD}#pragma {pragma}")


def test_a_foreign_letter_does_not_hide_one_of_our_pragmas():
    with pytest.raises(pg.CompileError, match="CYRILLIC"):
        pg.Kernel(f"{FORWARD}#pragma gr\u0430dient X\n{GRADIENT}")


def test_every_unicode_space_is_a_space():
    source = f"#pragma signature X[N]\nuniform float a = 1.0; // range (0, 4)\n{FORWARD}"
    for space in map(chr, range(sys.maxunicode)):
        if unicodedata.category(space) == "Zs":
            kernel = pg.Kernel(source.replace(" ", space))
            assert kernel._definition.uniforms == pg.Kernel(source)._definition.uniforms


def test_an_error_keeps_its_place_in_pasted_text():
    line = "\u00a0\u00a0fl\u00adoat\u2003y\u200b = ty\u200bpo;"
    with pytest.raises(pg.CompileError, match="unknown name 'typo'") as caught:
        pg.Kernel(f"void main() {{\n#line 70\n{line}\n}}", "X")
    assert (caught.value.line, caught.value.column) == (3, line.index("ty") + 1)
