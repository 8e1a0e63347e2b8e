"""Runs derived backward kernels, and judges them by finite differences in float64."""

import numpy as np

from playground.compiler.codegen.cuda.backward import backward_source
from playground.compiler.derive.backward import derive_backward
from playground.compiler.errors import Source
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.ir.grid import Geometry
from playground.compiler.ir.grid_interpreter import interpret_grid
from playground.compiler.ir.verifier import verify_grid
from playground.compiler.runtime.cpu.grid import GridExecutable

FLOAT64 = np.dtype(np.float64)


def interpreted(launch):
    """Which raises every hazard."""
    verify_grid(launch.kernel)
    interpret_grid(launch.kernel, launch.geometry, launch.arguments, FLOAT64)


def compiled(launch):
    GridExecutable(launch.kernel, FLOAT64).run(launch.geometry, launch.arguments)


class Trial:
    """A launch, with random cotangents for all its arrays of floats."""

    def __init__(self, code, name, grid, block, arguments, shared_bytes=0, aliases=()):
        self.kernel, self.aliases = parse_kernel(Source(code), name), aliases
        self.geometry = Geometry((*grid, 1, 1)[:3], (*block, 1, 1)[:3], shared_bytes)
        self.arguments = {k: (v,) if np.isscalar(v) else v for k, v in arguments.items()}
        self._forward = GridExecutable(self.kernel, FLOAT64)
        self._random = np.random.default_rng(1)
        floats = [k for k, v in arguments.items() if np.ndim(v) and v.dtype == FLOAT64]
        self.upstream = {k: self._random.normal(size=arguments[k].shape) for k in floats}
        self.backward = derive_backward(self.kernel, frozenset(floats), None, aliases)

    def gradients(self, execute):
        cotangents = dict.fromkeys(self.arguments) | {k: v.copy() for k, v in self.upstream.items()}
        self.backward.run(execute, self.geometry, self.arguments, cotangents)
        return {name: cotangents[name] for name in self.upstream}

    def pasted(self, launch):
        """Runs the printed text, which has atomics throughout."""
        kernel = parse_kernel(Source(backward_source(self.backward)), launch.instance)
        given = zip(kernel.parameters, launch.arguments.values(), strict=True)
        compiled(launch._replace(kernel=kernel, arguments={p.name: v for p, v in given}))

    def _loss(self, name, change):
        arguments = {
            k: v.copy() if isinstance(v, np.ndarray) else v for k, v in self.arguments.items()
        }
        arguments[name] += change
        arguments |= {alias: arguments[other] for alias, other in self.aliases}
        self._forward.run(self.geometry, arguments)
        return sum(np.vdot(arguments[each], d) for each, d in self.upstream.items())

    def check(self, *runners):
        """The first against differences along a random direction for each array; then the rest."""
        first = self.gradients(runners[0])
        for name, gradient in first.items():
            step = 1e-6 * self._random.normal(size=gradient.shape)
            difference = (self._loss(name, step) - self._loss(name, -step)) / 2
            np.testing.assert_allclose(
                np.vdot(gradient, step), difference, 1e-5, 1e-12, err_msg=name
            )
        for runner in runners[1:]:
            for name, gradient in self.gradients(runner).items():
                np.testing.assert_allclose(gradient, first[name], 1e-6, 1e-7, err_msg=name)
