import contextlib
import os
import pickle
import random
import re
from pathlib import Path

import pytest

import playground as pg
from support import noise

# The text between « and » is what the error must point at.
IN_MAIN = {
    "float y = «1.0»\nsetOutput(y);": "expected ';' after '1.0'",
    "setOutput(1.0 + «)»;": "expected an expression, but found ')'",
    "setOutput((1.0)«;»": "expected ')', but found ';'",
    "setOutput(1.0 «\u2212» 2.0);": "U+2212 (MINUS SIGN)",
    "setOutput(«2x»);": "'2x' is not a number",
    "setOutput(1.0 / «4294967295»);": "does not fit in a 32-bit int",
    "setOutput(«X»[0]);": "read with getX(...)",
    "setOutput(«getDy»(0));": "only a gradient",
    "float «out» = 1.0;": "reserved word",
    "setOutput(2.0 *«*» 2.0);": "use pow(x, y)",
    "«/*» open": "never closed",
    "float total; setOutput(«totl»);": "unknown name 'totl'; did you mean 'total'?",
    "setOutput(«tahn»(1.0));": "did you mean 'tanh'?",
    "setOutput(«atan2»(1.0, 2.0));": "use atan(y, x)",
    "«float2» v;": "use vec2",
    "setOutput(«getY»(0));": "unknown function 'getY'; did you mean 'getX'?",
    "«flaot» y;": "did you mean 'float'?",
    "int i = «1.5»;": "must be int, but got float; convert it with int(...)",
    "setOutput(«vec2(1)»);": "the output must be float, but got vec2",
    "setOutput(getX(«0.5», 0));": "an index must be int, but got float",
    "float y; if («y = 1.0») {}": "to compare, use '=='",
    "setOutput(«3.0 % 2.0»);": "use mod(x, y)",
    "setOutput(«3.0 ^ 2.0»);": "use pow(x, y)",
    "vec3 v = «vec2(1) + vec3(1)»;": "'+' does not take vec2 and vec3",
    "vec3 v = «vec3(1, 2)»;": "takes 3 components, but got 2",
    "vec2 v; v.«z» = 1.0;": "vec2 has no '.z'",
    "vec2 v; v.«xx» = v;": "assigned twice",
    "vec2 v; v[«0.5»] = 1.0;": "an index must be int",
    "setOutput(«max(1.0)»);": "max takes 2 arguments, but got 1",
    "setOutput(«sin(true)»);": "sin does not take (bool)",
    "setOutput(«true ? 1.0 : vec2(1)»);": "float and vec2",
    "«R» = 1;": "'R' is a size from the signature",
    "const int n = 1; «n»++;": "'n' is a const",
    "«1» = 2;": "only a variable",
    "int i; float «i»;": "already declared",
    "«break;»": "outside any loop",
    "switch (1) { case 1: «continue;» }": "outside any loop",
    "switch (1) { case 1: «case 1:» }": "appears twice",
    "return «1.0»;": "set with setOutput",
    "setOutput(«random»(1.0));": "there is no random(); use randomUniform(seed, 0)",
    "setOutput(«randomUniform(0.5, 1)»);": "does not take (float, int); it takes an int seed",
    "setOutput(«randomUniform()»);": "as in randomUniform(seed, 0)",
    "int i = «batchIndex»;": "use batchIndex()",
    "int i = «batchIndex(0)»;": "takes no arguments",
    "«atomicAdd»(&out[0], 1.0);": "addOutput(i, v)",
    "setOutput(«iTime»);": "declare: uniform float iTime = 0.0;",
    "«texture»(1, 2);": "no textures",
    "setOutput(1.0)«\uff1b»": "(FULLWIDTH SEMICOLON); type ';'",
    "setOutput(«\u201c»a\u201d);": "U+201C (LEFT DOUBLE QUOTATION MARK)",
    "setOutput(«\u2013»1.0);": "(EN DASH); type '-'",
    "float y«\u206a» = 1.0;": "(INHIBIT SYMMETRIC SWAPPING); it is invisible",
    "setOutput(«1f»);": "write 1.0",
    "int n = «4294967296»;": "does not fit in a 32-bit int",
    "float y = «3000000000»;": "for a float, add '.0'",
    "setOutput((float)«1»);": "is written float(x)",
    "if (true «and» false) {}": "use '&&'",
    "bool b = «True»;": "did you mean 'true'?",
    "float y; y = «y»(1.0);": "to multiply, use '*'",
    "setOutput(«gl_FragCoord».x);": "getOutputCoords()",
    "«discard»;": "leaves with 'return;'",
    "«main»();": "cannot be called",
    "switch (1) { case 2: «case 1 + 1:» }": "appears twice",
    "float y = modf(1.5, «2.0»);": "only a variable",
    "int n; «modf(1.5, n)»;": "modf does not take (float, int)",
    "«idiv(1.5, 1, 1.0)»;": "idiv does not take (float, int, float)",
    "mat2 m = «1.0»;": "must be mat2, but got float; convert it with mat2(...)",
    "mat2 m = «vec4(1)»;": "must be mat2, but got vec4",
    "«mat2x3(1) * vec3(1)»;": "as many columns as the right has rows",
    "«mat2(1) + vec4(1)»;": "'+' does not take mat2 and vec4",
    "«mat2(1) < mat2(1)»;": "'<' does not take mat2 and mat2",
    "«mat3(mat2(1), 1, 1, 1, 1, 1)»;": "one matrix alone",
    "«sin(mat2(1))»;": "sin does not take (mat2)",
    "«inverse(mat2x3(1))»;": "inverse does not take (mat2x3)",
    "mat2(1).«x»;": "index it first",
    "float a[2] = «{»1.0, 2.0};": "as in float[](1.0, 2.0)",
    "float «a[]»;": "needs a length",
    "float a[«0»];": "must be positive, but is 0",
    "float a[«2.0»];": "length must be int",
    "int n = 2; float a[«n»];": "numbers, consts and the signature's sizes",
    "float a[2] = «float[](1.0)»;": "must be float[2], but got float[1]",
    "float a[2] = «int[](1, 2)»;": "must be float[2], but got int[2]",
    "«float[3](1.0, 2.0)»;": "float[3] takes 3 elements, but got 2",
    "int[](1, «2.5»);": "an element must be int",
    "float a[2]; «a + a»;": "have only '=', '==' and '!='",
    "float a[2]; a.«length»;": "use '.length()'",
    "float a[2]; a.«size»();": "the only method is",
    "float a[2]; a«[]» = 1.0;": "expected an index",
    "float a[1]; setOutput(«a»);": "must be float, but got float[1]",
    "float a[2]; vec2(«a»);": "cannot be made from float[2]",
    "const int a[] = int[](1); «a»[0] = 2;": "'a' is a const",
    "float y; «y[0]»;": "float cannot be indexed",
    "struct S { float depth; } s; s.«dpeth»;": "S has no '.dpeth'; did you mean 'depth'?",
    "struct S { float a, b; }; «S(1.0)»;": "S takes 2 values (a, b), but got 1",
    "struct S { int a; }; S(«1.5»);": "S's a must be int",
    "struct S { int a, «a»; };": "already a member",
    "struct S { «int a = 1;» };": "a type and a name alone",
    "struct S { «S» next; };": "unknown type 'S'",
    "struct S { int a; }; struct T { int a; }; S s = «T(1)»;": "must be S, but got T",
    "struct Light { int a; }; «Ligth» l;": "did you mean 'Light'?",
    "struct S { int a; }; S s = «S»;": "is a type",
    "struct S { int a; } s; «s[0]»;": "S cannot be indexed",
}
IN_FILE = {
    "float f(float x) { return «f(x)»; } void main() {}": "no recursion",
    "void g(); void f() { g(); } void g() { «f()»; } void main() {}": "no recursion",
    "float f(); void main() { «f()»; }": "never defined",
    "float «f»() { } void main() {}": "never returns its float",
    "void f() {} void «f»() {} void main() {}": "defined twice",
    "void f(int n) {} void main() { «f(1.0)»; }": "there is only f(int)",
    "void f(out float y) {} void main() { f(«1.0»); }": "only a variable",
    "void f(int a, float b) {} void f(float a, int b) {} void main() { «f(1, 1)»; }": "could call",
    "void unused() { «y» = 1; } void main() {}": "unknown name",
    "void main() {} void «main»() {}": "#pragma gradient",
    "void «mian»() {}": "there is no 'void main()",
    "void main() { int i«;»": "expected '}'",
    "«#pragma signatur X»\nvoid main() {}": "did you mean 'signature'?",
    "#pragma out_of_bounds «wrap»\nvoid main() {}": "raise, zero or clamp",
    "#define TWICE(v) (v + y)\nvoid main() { «TWICE(1.0)»; }": "unknown name 'y'",
    "#define TWICE(v) (v + v)\nvoid main() { TWICE(«typo»); }": "unknown name 'typo'",
    "#define OPEN (1 +\nvoid main() { «OPEN»\n}": "expected an expression after '+'",
    "#define F(a, b) a\nvoid main() { «F(1)»; }": "the macro F takes 2 arguments, but got 1",
    "#define F(a) a\nvoid main() { «F»(1; }": "expected ')' to end",
    "#define «F(a, a)» a": "different names",
    "#define F(a) a##+\nvoid main() { «F(x)»; }": "'##' makes 'x+'",
    "#define A 1\n#define «A» 2": "#undef it first",
    "«#define 3»": "needs a macro's name",
    "#define A «\u2212»1": "MINUS SIGN",
    "#pragma\u00a0out_of_bounds\u2003«none»": "raise, zero or clamp",
    "«#defien A»": "did you mean 'define'?",
    "«#if 1»\nvoid main() {}": "never closed with #endif",
    "void main() {}\n«#endif»": "has no #if",
    "#if 0\n#else\n«#elif 1»\n#endif": "cannot follow #else",
    "#if 0\n«#else if 1»\n#endif": "use #elif",
    "#if «R» > 2\n#endif": "'R' is not a macro",
    "#if «0.5»\n#endif": "only whole numbers",
    "#if «defined»(1)\n#endif": "expected a macro's name",
    "«#if»\n#endif": "needs a condition",
    "#ifndef A\n«#error A isn't set»\n#endif": "#error A isn't set",
    "«#pragma format 3»": "a later one may read this",
    "«out» vec4 colour; void main() {}": "no 'in' or 'out' variables",
    "void f(«const out int n») {} void main() {}": "cannot be out",
    "void f(int a[2]) {} void main() { int b[3]; «f(b)»; }": "only f(int[2])",
    "struct S { int a; }; uniform S «s»; void main() {}": "a uniform is a scalar, a vector",
    "uniform float «w»[R]; void main() {}": "cannot depend on shapes",
    "uniform float a; // «range(4, 0)»\nvoid main() {}": "from a lower number to a higher",
    "uniform float a = «getX(0, 0)»; void main() {}": "from numbers alone",
    "uniform float a; void main() { «a» = 1.0; }": "'a' is a uniform",
    "void main() {}\n«#pragma gradient Y»\nvoid main() {}": "no input 'Y'",
    "void main() {}\n#pragma gradient X\nvoid main() { «y»; }": "unknown name",
    "void main() {}\n#pragma gradient X\nvoid main() {}\n«#pragma gradient X»": "already has",
}
ERRORS = {**{f"void main() {{\n{body}\n}}": text for body, text in IN_MAIN.items()}, **IN_FILE}


def error_of(marked):
    with pytest.raises(pg.CompileError) as caught:
        pg.Kernel(re.sub("[«»]", "", marked), "X[R, C] -> [R, C]")
    return caught.value


@pytest.mark.parametrize(("marked", "message"), ERRORS.items(), ids=list(ERRORS.values()))
def test_error(marked, message):
    before, culprit, _ = re.split("[«»]", marked)
    error, lines = error_of(marked), before.split("\n")
    assert message in str(error)
    assert (error.line, error.column) == (len(lines), len(lines[-1]) + 1)
    assert str(error).endswith("\n" + " " * len(lines[-1]) + "^" * len(culprit))


def test_the_errors_word_for_word():
    """After a change on purpose, run this with UPDATE_SNAPSHOTS=1 and read the diff."""
    snapshot = Path(__file__).with_name("errors.txt")
    text = "\n\n".join(str(error_of(marked)) for marked in ERRORS) + "\n"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, "utf-8")
    assert text == snapshot.read_text("utf-8")


def test_an_error_that_needs_shapes_comes_with_the_first_call():
    kernel = pg.Kernel("\nvoid main() {\n    int c = 1;\n    float left = getX(c - 1);\n}")
    with pytest.raises(pg.CompileError) as caught:
        kernel(noise(64, 64))
    assert str(caught.value) == (
        "line 4, column 18: getX takes 2 indices because X has shape (64, 64), but got 1\n"
        "    float left = getX(c - 1);\n"
        "                 ^^^^^^^^^^^"
    )
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_with_the_rank_unknown_the_real_error_is_the_one_raised():
    with pytest.raises(pg.CompileError, match="unknown name 'typo'"):
        pg.Kernel("void main() { ivec3 at = getOutputCoords(); setOutput(getX(at.z) + typo); }")


WHOLE = """#pragma signature X[R, C], W[C] -> [R, (C + 1) / 2]
#pragma out_of_bounds zero
uniform vec2 u = vec2(1, .5e0);  // a comment
#define MUL(a, b) \\
  ((a) * (b))
#if defined(MUL) && 2 > 1
struct S { mat2 m; float w[2]; };
#endif
const S s = S(mat2(2), float[](1., 2.));
float f(inout vec2 v, int n) { /* é */ v[n] *= s.w[n]; return n > 0 ? v.x : length(s.m * v); }
void main() {
  ivec2 at = getOutputCoords(); vec2 v = u; S all[C]; all[0] = s;
  for (int c = 0; c < C && !false; c++) { if (c == at.y) continue; v.x += getX(at.x, c); }
  switch (at.x) { case 0: return; default: break; }
  setOutput(MUL(f(v, all.length() / 3), getW(0)));
}
#pragma gradient W
void main() { setOutput(getDy(0, 0)); }
"""


def test_every_prefix_compiles_or_raises_compile_error():
    valid = []
    for end in range(len(WHOLE) + 1):
        with contextlib.suppress(pg.CompileError):
            valid.append(pg.Kernel(WHOLE[:end]))
    # Each main with and without its newline; and between them "#", "#pragma" and "#pragma ".
    assert len(valid) == 7


def test_slips_of_the_finger_raise_only_kernel_errors():
    chance, tokens = random.Random(0), re.findall(r"\w+|\s+|.", WHOLE)
    words = [at for at, token in enumerate(tokens) if not token.isspace()]
    ran = 0
    for _ in range(600):
        slipped = list(tokens)
        slipped[chance.choice(words)] = chance.choice([*tokens, ""])
        try:
            kernel = pg.Kernel("".join(slipped), "X[R, C], W[C] -> [R, 2]")
            with pg.time_limit(0.05):
                ran += kernel(noise(2, 3), noise(3)).shape == (2, 2)
        except pg.KernelError:
            pass
    assert ran > 20


@pytest.mark.parametrize(
    ("read", "message"),
    [("getxAtOutCoords()", "as in 'getXAtOutCoords'"), ("X[0]", "unknown name 'X'")],
)
def test_a_misspelt_read_is_named_even_if_it_is_the_only_one(read, message):
    with pytest.raises(pg.CompileError, match=message):
        pg.Kernel(f"void main() {{ setOutput({read}); }}")
