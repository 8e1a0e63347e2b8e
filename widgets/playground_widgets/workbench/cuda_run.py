"""A `Run` of CUDA C, and the choice between the two kinds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import playground as pg
from playground_widgets import _library
from playground_widgets._library import cuda
from playground_widgets.pictures.summary import Array
from playground_widgets.workbench import limits
from playground_widgets.workbench.run import Run, Tensors, call_key
from playground_widgets.worker import OutOfTimeError, time_allowed

_ROUNDINGS = 4  # of a half that a result may be off by


def new_run(
    parts: _library.Parts,
    kernel: pg.Kernel,
    inputs: Tensors,
    values: Mapping[str, Any],
    device: str,
) -> Run:
    kind = CudaRun if _library.outline(kernel).is_cuda else Run
    return kind(parts, kernel, inputs, values, device)


class CudaRun(Run):
    _printed_forward = ""

    @property
    def coarseness(self) -> float:
        is_wide = any(self.inputs[name].dtype == "float64" for name in self.floats)
        return 0.0 if is_wide else _ROUNDINGS * cuda.narrowest_spacing(self.kernel)

    def unwritten(self) -> Mapping[str, Array]:
        def find() -> Mapping[str, Array]:
            with suppress(OutOfTimeError, pg.TimeLimitError), time_allowed(limits.SECONDS_TO_RUN):
                return {name: x for name, x in self.watcher().unwritten().items() if x.any()}
            return {}

        self.outputs()
        return self._once("unwritten", find)

    def gradient(self, name: str, dys: Tensors) -> pg.Tensor:
        def find() -> Tensors:
            if self.device != "cpu":
                self.on_cpu.gradient(name, dys)
            with self._printing(self._printed_forward):
                return self._gradients(self.floats, dys)

        self.outputs()
        return self._once("gradient", find, call_key(dys, {}))[name]

    def gradient_for(self, name: str, dys: Tensors) -> pg.Tensor:
        """One backward kernel gives them all, and one for a single input would be compiled anew."""
        return self._gradients(self.floats, dys)[name]

    def check(self) -> _library.GradientReport | str:
        """Its thousands of runs, all close to this one, go without hazard checks."""
        if self.outline.covered and self.floats:
            self.usual_size(self.floats[0])  # which runs the backward with them
        with pg.hazard_checks(False):
            return super().check()

    def watcher(self) -> cuda.Watcher:
        return self._once("watcher", lambda: cuda.forward_watcher(self.kernel, self.arguments))

    def backward_watcher(self, dys: Tensors) -> cuda.Watcher:
        def make() -> cuda.Watcher:
            return cuda.backward_watcher(self.kernel, self.arguments, dys, self.outputs())

        return self._once("backward watcher", make, call_key(dys, {}))

    def profiles(self) -> list[cuda.Profile]:
        """Of each launch, and then of those of a hand-written backward."""

        def count() -> list[cuda.Profile]:
            found = self.watcher().profiles()
            with suppress(pg.KernelError):
                if self.outline.covered:
                    dys, outputs = self.random_dys(), self.outputs()
                    backward = cuda.backward_watcher(self.kernel, self.arguments, dys, outputs)
                    found += backward.profiles()
            return found

        return self._once("costs", count)

    def _prepare(self) -> None:
        """A GPU checks nothing, and one stray access there ends the whole CUDA context."""
        if self.device != "cpu":
            self.on_cpu.outputs()

    def _run(self) -> Tensors:
        with self._printing(""):
            outputs = super()._run()
        self._printed_forward = self.printed
        return outputs

    @contextmanager
    def _printing(self, earlier: str) -> Iterator[None]:
        def keep(text: str) -> None:
            self.printed += text[: limits.MOST_PRINTED + 1 - len(self.printed)]

        self.printed = earlier
        with _library.printing_to(keep):
            yield
