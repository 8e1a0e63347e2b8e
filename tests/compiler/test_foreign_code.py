"""Code from elsewhere is told what to write, and that advice works."""

import re
import textwrap

import numpy as np
import pytest

import playground as pg
from support import noise

SHADERTOY = """\
#define NOW iTime
float rand(vec2 p) { return fract(sin(p.x) * 43758.5); }
void mainImage( out vec4 fragColor, in vec2 fragCoord )
{
    vec2 uv = fragCoord/iResolution.xy;
    vec3 col = 0.5 + 0.5*cos(NOW+uv.xyx+vec3(0,2,4)) + iMouse.x * rand(uv);
    fragColor = vec4(col,1.0);
}
"""
TRITON = '''\
@triton.jit
def scale(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    """Doubles x, which isn't hard."""
    at = tl.program_id(axis=0) * BLOCK + tl.arange(0, BLOCK // 1)  # if it fits
    tl.store(out_ptr + at, 2 * tl.load(x_ptr + at, mask=at < n), mask=at < n)
'''


def error_of(source, *arguments, **options):
    with pytest.raises(pg.CompileError) as caught:
        pg.Kernel(source, *arguments, **options)
    return caught.value


def code_in(error):
    return textwrap.dedent(re.search(r"\n\n((?:    .*\n)+)", str(error))[1])


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("atomicAdd(&out[i], v);", "#pragma output Grid over [N]"),
        ("atomicAdd(Grid[i], v);", "addOutput(i, v)"),
        ("old = atomicAdd(\n&grid[(int)v],\n1.0f);", "addOutput"),
        ("\n#if 1\n#endif\nimageAtomicAdd(image, ivec2(i), 1u);", "addOutput"),
        ("tl.atomic_add(p + i, v);", "addOutput"),
        ("atomicMax(&top, v);", "only sums"),
        ("setOutput(v + stop_gradient(floor(v) - v));", "use stopGradient(v)"),
        ("setOutput(jax.lax.stop_gradient(v));", "use stopGradient(v)"),
        ("setOutput((v * v).detach());", "use stopGradient(v)"),
        ("setOutput(stopgradient(v));", "use stopGradient(v)"),
        ("if (rand() < 0.5) return;", "use randomUniform(seed, 0)"),
        ("setOutput(torch.rand_like(v));", "use randomUniform(seed, 0)"),
    ],
)
@pytest.mark.parametrize("signature", ["X[N]", None])
def test_a_foreign_call_names_its_replacement(line, advice, signature):
    error = error_of(f"void main() {{ int i; float v = getX(i); {line} }}", signature)
    assert advice in str(error)
    assert f"there is no {error._span.text}()" in str(error)


@pytest.mark.parametrize(
    "above", ["float rand(float x) { return x; }", "#define rand(x) (x)", "// @triton.jit rand"]
)
def test_a_name_of_ones_own_hides_no_other_error(above):
    call = "(oops)" if "//" in above else "rand(oops)"
    faulty = f"void main() {{ setOutput({call}); }}"
    assert "unknown name 'oops'" in str(error_of(f"{above}\n{faulty}", "X"))
    gradient = error_of(f"{above}\nvoid main() {{}}", "X", gradients={"X": faulty})
    assert "unknown name 'oops'" in str(gradient)


def test_a_foreign_call_in_a_macro():
    assert "use randomUniform" in str(error_of("#define U rand()\nvoid main() { setOutput(U); }"))


def test_the_advice_for_normal_noise_works():
    advice = re.search("use (.*), with '(.*)'", str(error_of("void main() { randn(); }")))
    kernel = pg.Kernel(f"{advice[2]} void main() {{ setOutput({advice[1]}); }}", "-> [40000]")
    z = kernel(seed=1).numpy()
    np.testing.assert_allclose([np.mean(z**n) for n in (1, 2, 4)], [0, 1, 3], 0.05, 0.02)


def test_the_advice_for_atomics_works():
    error = error_of("void main() { atomicAdd(&out[i], v); }")
    heading, call, output = re.search(
        r"'(#pragma.*?)'.* call (.*?;).*'(-> .*)'", str(error)
    ).groups()
    main = f"void main() {{ int i = getOutputCoords() % H; float v = getXAtOutCoords(); {call} }}"
    kernel = pg.Kernel(f"#pragma signature X[N] {output}\n{heading}\n{main}")
    assert kernel([1, 2, 3], H=2).numpy().tolist() == [4, 2]


@pytest.mark.parametrize("signature", [None, "-> [4, 4]"])
def test_a_shadertoy_shader_runs_once_the_advice_is_taken(signature):
    error = error_of(SHADERTOY, signature)
    assert (error.line, "Shadertoy" in str(error)) == (3, True)
    picture = pg.Kernel(code_in(error) + SHADERTOY)(iTime=2).numpy()
    v, u = (np.indices((180, 320)) + 0.5) / [[[180]], [[320]]]
    expected = 0.5 + 0.5 * np.cos(2 + np.dstack([u, 1 - v, u]) + [0, 2, 4])
    np.testing.assert_allclose(picture, expected, atol=1e-6)


def test_a_shader_with_the_advice_gets_its_own_errors():
    source = code_in(error_of(SHADERTOY)) + SHADERTOY.replace("rand(uv)", "iChannelTime[0]")
    assert "add an input X" in str(error_of(source))


@pytest.mark.parametrize(
    "source",
    [
        TRITON,
        f"# A kernel that scales\nimport torch\nimport triton\n\n{TRITON}",
        f"@triton.autotune(configs=[], key=['n'])\r\n{TRITON}",
        TRITON.removeprefix("@triton.jit\n"),
        textwrap.indent(TRITON, "\t"),
    ],
)
def test_a_triton_kernel_is_shown_one_that_works(source):
    error, x = error_of(source), abs(noise(2, 5))
    assert "Triton" in str(error)
    np.testing.assert_allclose(pg.Kernel(code_in(error))(x), x / x.sum(1, keepdims=True), 1e-6)


def test_the_original_may_stay_beside_its_port():
    port = "void main() { setOutput(2.0 * getXAtOutCoords()); }"
    for source in (f"/* {TRITON} */ {port}", f"#if 0\n{TRITON}{SHADERTOY}#endif\n{port}"):
        assert pg.Kernel(source)([4]).item() == 8
