"""A compiled kernel: runs it over CuPy's arrays, and turns what it reports into errors."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler import stopping
from playground.compiler.codegen.cuda import codegen, launching
from playground.compiler.ir import faults, tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.symbolic import Size, shape_at
from playground.compiler.passes.specialising import as_run, in_run, resized, sizes_in, with_sizes
from playground.compiler.runtime.overruns import overrun


class Executable:
    """Made from a flat module."""

    def __init__(self, module: tree.Module, dtype: np.dtype[Any], is_hot: bool = False) -> None:
        generated = codegen.generate(module, dtype)
        stopping.raise_if_cancelled()
        self._module, self._sites = module, generated.sites
        self._plan, self._launcher = generated.plan, launching.Launcher(generated.plan)
        sizes = (*sizes_in(module.interface), *module.interface.written)
        self._has_symbols = any(isinstance(each, Size) for each in sizes)
        self._launcher.compiled()

    def prepare(self, batch: Shape) -> None:
        self._launcher.compiled()  # again on another GPU

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        return self._results(inputs, uniforms, batch)[0]

    def run_adjoint(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> dict[str, NDArray[Any]]:
        gradients = self._results(inputs, uniforms, batch)
        return dict(zip(self._module.interface.adds_to, gradients, strict=True))

    def _results(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape
    ) -> list[NDArray[Any]]:
        self.prepare(batch)  # the time limit leaves it out
        stopping.raise_if_cancelled()
        deadline = time.monotonic() + stopping.seconds_allowed()

        def is_late() -> bool:
            stopping.raise_if_cancelled()
            return time.monotonic() > deadline

        try:
            return self._launcher_for(uniforms).run(inputs, uniforms, batch, is_late)
        except launching.AccessError as error:
            site = self._sites[error.site - 1]
            assert not isinstance(site, tree.Loop)
            index = error.index[: codegen.index_count(site, self._module)]
            numbers = in_run(uniforms)
            site, interface = resized(site, numbers), with_sizes(self._module.interface, numbers)
            raise faults.out_of_bounds(site, index, error.element, interface) from None
        except launching.StoppedError as error:
            loop = self._sites[error.site - 1].span if error.site else None
            raise overrun(as_run(self._module, uniforms), math.prod(batch), loop) from None

    def _launcher_for(self, uniforms: Uniforms) -> launching.Launcher:
        if not self._has_symbols:
            return self._launcher
        plan = self._plan
        return self._launcher.resized(
            plan._replace(
                inputs=tuple((n, shape_at(own, uniforms), b, d) for n, own, b, d in plan.inputs),
                domain=shape_at(plan.domain, uniforms),
                output_shape=shape_at(plan.output_shape, uniforms),
            )
        )
