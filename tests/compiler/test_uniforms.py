import pytest

import playground as pg


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("  // range(0, 4)", (0, 4)),
        ("\t// the gain, in range(-.5,1e3) or so", (-0.5, 1000)),
        ("/* range( 1.0f , 2. ) */", (1, 2)),
        ("// range(0, ", None),
        ("// orange(0, 4)", None),
        ("\n// range(0, 4)", None),
        ("uniform float other = 0.0; // range(0, 4)", None),
    ],
)
def test_a_range_comment(comment, expected):
    kernel = pg.Kernel(f"uniform float gain = 1.0;{comment}\nvoid main() {{}}", "X")
    assert kernel._definition.uniforms["gain"].range == expected


def test_a_range_must_rise():
    with pytest.raises(pg.CompileError, match="from a lower number to a higher"):
        pg.Kernel("uniform float gain; // range(4, 0)\nvoid main() {}", "X")
