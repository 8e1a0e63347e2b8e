"""Kernels on the worker processes of a local `distributed` cluster."""

import re
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from export.optional import framework
from support import noise

da = framework("dask.array")
distributed = framework("distributed")

BLUR = pg.gallery.load("blur")
IMAGE = noise(37, 50)
CHUNKS = (16, 25)


@pytest.fixture(scope="module", autouse=True)
def client():
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def overlapped(function, depth):
    blocks = da.from_array(IMAGE, chunks=CHUNKS)
    return blocks.map_overlap(
        lambda block: function(block).numpy(), depth=depth, boundary="none", meta=IMAGE[:0]
    ).compute()


def test_blocks_with_a_halo_give_the_whole_image_s_bits():
    whole = BLUR(IMAGE).numpy()  # so that what is sent is a kernel that has been compiled
    np.testing.assert_array_equal(overlapped(BLUR, depth=2), whole, strict=True)
    assert not np.allclose(overlapped(BLUR, depth=1), whole)


@pytest.mark.parametrize("boundary", ["none", 0])
def test_a_kernel_itself_can_be_the_function(boundary):
    blurred = da.map_overlap(BLUR, da.from_array(IMAGE, chunks=CHUNKS), depth=2, boundary=boundary)
    np.testing.assert_array_equal(blurred.compute(), BLUR(IMAGE).numpy(), strict=True)
    np.testing.assert_allclose(blurred.std().compute(), BLUR(IMAGE).numpy().std(), rtol=1e-5)


def test_a_gradient_needs_the_halo_twice():
    gradient = pg.grad(lambda x: pg.sum(BLUR(x) ** 2))
    np.testing.assert_allclose(overlapped(gradient, depth=4), gradient(IMAGE).numpy(), atol=1e-6)


def test_kernels_that_differ_only_in_their_code_are_not_taken_for_one():
    blocks = da.from_array(IMAGE, chunks=CHUNKS)
    kernels = [pg.Kernel(f"void main() {{ setOutput({n}.0 * getXAtOutCoords()); }}") for n in "23"]
    twice, thrice = da.compute(*(blocks.map_blocks(each) for each in kernels))
    np.testing.assert_array_equal([twice, thrice], [2 * IMAGE, 3 * IMAGE])


@pytest.mark.parametrize(
    ("signature", "body", "kind"),
    [
        ("X[H, W] -> [H, W]", "setOutput(getX(H, 0));", pg.OutOfBoundsError),
        ("X[N, N] -> [N]", "setOutput(1.0);", pg.CompileError),
        (
            "X[H, W] -> [1]",
            "float s = 0.0; while (s < 9.0) s = sin(s); setOutput(s);",
            pg.TimeLimitError,
        ),
    ],
)
def test_an_error_comes_back_with_its_type_and_line(client, signature, body, kind):
    def run(kernel):
        with pg.time_limit(0.05 if kind is pg.TimeLimitError else 60):
            return kernel(IMAGE)

    kernel = pg.Kernel(f"void main() {{\n  {body}\n}}", signature)
    with pytest.raises(kind) as here:
        run(kernel)
    with pytest.raises(kind) as there:
        client.submit(run, kernel).result()
    assert (str(there.value), there.value.line) == (str(here.value), here.value.line)


def test_the_manual_s_example():
    page = (Path(__file__).parents[2] / "docs" / "processes.md").read_text("utf-8")
    (code,) = re.findall(r"```py\n(.*?)```", page, re.S)
    exec(code, {})
