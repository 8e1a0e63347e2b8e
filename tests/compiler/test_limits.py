import gc
import weakref

import pytest

import playground as pg
from playground.compiler.runtime.cpu import jit
from playground.kernel import cache
from support import elementwise, noise, run_both


def main(body):
    return f"void main() {{ float x = getXAtOutCoords(); {body} }}"


def test_a_sum_of_2000_terms():
    assert elementwise(" + ".join(["x"] * 2000))([2]).item() == 4000


def test_a_chain_of_200_else_ifs():
    chain = " else ".join(f"if (x < {n}.5) return {n}.0;" for n in range(200))
    kernel = pg.Kernel(f"float f(float x) {{ {chain} return -1.0; }}" + main("setOutput(f(x));"))
    assert kernel([0, 77, 199, 200]).numpy().tolist() == [0, 77, 199, -1]


DOUBLING = "float f0(float x) { return x; }" + "".join(
    f"float f{n + 1}(float x) {{ return f{n}(x) + f{n}(x); }}" for n in range(60)
)
MACROS = "#define M0 x\n" + "".join(f"#define M{n + 1} M{n} + M{n}\n" for n in range(60))
STRUCTS = "struct S0 { int a; };" + "".join(f"struct S{n + 1} {{ S{n} a, b; }};" for n in range(60))
TOO_MUCH = {
    "source": (main(" " * 100_000), "limit is 100,000"),
    "blocks": (main("{" * 5000 + "}" * 5000), "limit of 250 levels"),
    "operators": (main("setOutput(" + "- " * 5000 + "x);"), "limit of 250 levels"),
    "exits": (main("if (x > 0.) return;" * 5000), "limit of 250 levels"),
    "inlining": (DOUBLING + main("setOutput(f60(x));"), "limit of .* operations"),
    "name": (main(f"float {'a' * 2000};"), "limit of 1,024 characters"),
    "macros": (MACROS + main("setOutput(M60);"), "limit of 100,000 tokens"),
    "empty macros": (MACROS.replace("x", "").replace("+", "") + main("M60;"), "100,000 tokens"),
    "macro arguments": ("#define F(a) a\n" + main("F(" * 5000 + ")" * 5000), "limit of"),
    "pasting": (
        "#define P(a) a##a\n#define Q(a) P(a)\n" + main("Q(" * 60 + "x" + ")" * 60),
        "limit of 1,024 characters",
    ),
    "conditions": ("#if " + "- " * 20_000 + "1\n#endif\n" + main(""), "limit of 250 levels"),
    "wide structs": (STRUCTS + main(""), "limit of 1,024 components"),
    "deep structs": (STRUCTS.replace(", b", "") + main(""), "limit of 16 levels"),
    "array": (main("float a[1000][1000];"), "limit of 262,144 elements"),
    "uniform": ("uniform vec4 u[300];" + main(""), "limit of 1,024 numbers"),
    "matrices": (main("mat4 m; m = m" + "*m" * 2000 + ";"), "limit of 150,000 values"),
    "gradients": (main("") + "\n#pragma gradient X" * 65, "limit of 64 gradients"),
    "output": ("#pragma signature X -> [99999, 99999]\n" + main(""), "limit of .* elements"),
}


@pytest.mark.parametrize(("source", "message"), TOO_MUCH.values(), ids=TOO_MUCH)
def test_the_refusal_names_the_limit(source, message):
    with pytest.raises(pg.CompileError, match=message):
        pg.Kernel(source)([1])


def test_the_cache_is_bounded_and_frees_the_code_that_it_drops(monkeypatch):
    made = []
    original = jit.llvm.create_mcjit_compiler

    def create(*arguments):
        engine = original(*arguments)
        made.append(weakref.ref(engine))
        return engine

    monkeypatch.setattr(jit.llvm, "create_mcjit_compiler", create)
    kept = cache.compiled.cache_info().maxsize
    for n in range(kept + 5):
        assert elementwise(f"x - {n}.25")([0]).item() == -n - 0.25
    gc.collect()
    assert [engine() is None for engine in made] == [True] * 5 + [False] * kept


def test_a_kernel_too_large_to_optimise_gives_the_same_results():
    x = noise(50)
    terms = "".join(f"if (x > {n / 100}) x -= getX(getOutputCoords() / {n});" for n in range(300))
    kernel = pg.Kernel(main(terms + "setOutput(x);"))
    assert kernel.emit("llvm", x).count("\n") > jit._MOST_LINES_OPTIMISED
    run_both(kernel, x)
