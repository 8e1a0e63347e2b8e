"""One set of inputs that the verdict covers. The Workbench's own are case 0."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import playground as pg
from playground_widgets import _library
from playground_widgets.workbench import remarks
from playground_widgets.workbench.cuda_run import new_run
from playground_widgets.workbench.inputs import Given, Input, Inputs
from playground_widgets.workbench.reference import Reference
from playground_widgets.workbench.request import Request
from playground_widgets.workbench.result import Result
from playground_widgets.workbench.run import Run


class Case:
    def __init__(
        self,
        number: int,
        inputs: Sequence[Given],
        values: Mapping[str, Any],
        reference: Callable[..., Any] | None,
    ) -> None:
        self.number = number
        self.inputs: Mapping[str, Input] = {}
        self.reference = reference and Reference(reference)
        self._source = Inputs(inputs, values)
        self._run: Run | None = None

    def run(self, request: Request, kernel: pg.Kernel, values: Mapping[str, Any]) -> Run:
        """The same one for as long as nothing has changed."""
        choices = {} if self.number else request.choices
        self.inputs = self._source.resolve(kernel, values, choices)
        tensors = {name: each.tensor for name, each in self.inputs.items()}
        run = self._run
        if not (run and run.device == request.device and run.is_of(request.parts, tensors, values)):
            run = self._run = new_run(request.parts, kernel, tensors, values, request.device)
        return run

    def checked(self, run: Run) -> dict[str, Any]:
        """The fields of a Result that the gradient's check gives."""
        # An output that agrees with a reference is as it should be.
        gaps = None if self.reference else remarks.gaps(run)
        if isinstance(check := run.check(), str):
            return {"_unchecked": check, "_doubt": gaps}
        # A further case may well be there to give zeros.
        doubt = remarks.doubt(run.outputs(), may_be_zero=self.number > 0) if check.ok else None
        return {"check": check, "_doubt": gaps or doubt}

    def judged(self, request: Request, kernel: pg.Kernel, values: Mapping[str, Any]) -> Result:
        """The verdict alone, while another case is drawn."""
        inputs: Mapping[str, pg.Tensor] = {}
        try:
            inputs = (run := self.run(request, kernel, values)).inputs
            run.outputs()
            comparison = self.reference.compare(run) if self.reference else None
            return Result(
                _inputs=inputs,
                _has_gradients=bool(run.floats),
                _comparison=comparison,
                **self.checked(run),
            )
        except _library.Cancelled:
            raise
        except Exception as error:
            return Result(_inputs=inputs, error=error.with_traceback(None))


def own_cases(cases: Sequence[Sequence[Any]], count: int) -> list[list[Given]]:
    """Copies of the user's. `count` is how many inputs the Workbench has by position."""
    cases = list(cases)
    for number, each in enumerate(cases, start=1):
        if not isinstance(each, tuple | list):
            raise TypeError(
                f"each case is a tuple of inputs, as in cases=[(x,)], "
                f"but case {number} is of type {type(each).__name__}"
            )
        if not each or (count and len(each) != count):
            raise ValueError(
                f"each case is a tuple of the Workbench's inputs, of which it has {count}, "
                f"but case {number} has {len(each)}"
            )
    return [[*map(Given.of, each)] for each in cases]
