"""A kernel as the text of a Python module that needs only CuPy."""

import inspect
import keyword
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any

from playground.compiler import limits
from playground.compiler.codegen.cuda import launching
from playground.compiler.ir.interface import BATCH_INDEX, RESULT, Input
from playground.compiler.ir.interpreter import Number
from playground.compiler.ir.types import BOOL, FLOAT, INT, UINT
from playground.compiler.runtime import slicing
from playground.eager import dtypes
from playground.eager.tensor import TensorLike
from playground.export import calls, cupy_launch_op, cupy_launches, cupy_op
from playground.export.cupy_parts import PartWriter
from playground.kernel import arguments, integers
from playground.kernel.cuda_c import steps
from playground.kernel.cuda_c.op import CudaLaunch
from playground.kernel.internals import Internals
from playground.kernel.kernel import Call, Kernel

_UNIFORM_DTYPES = {BOOL: "bool", INT: "int32", UINT: "uint32", FLOAT: "float64"}
_OUR_NAMES = ("_op", "dy", "result")
_IMPORT = re.compile(r"^(?:import|from) .*\n", re.MULTILINE)

_MODULE = '''\
"""A custom op for CuPy, exported from kernel-playground.

It computes in {dtype}, for these shapes. `...` stands for any leading axes.

{shapes}
"""

{imports}
__all__ = ["forward", "backward"]


def forward({forward_parameters}):
    """The op's output{or_several}."""
    return _op.forward([{inputs}], {{{uniforms}}})


def backward({backward_parameters}):
    """For each input its gradient, or None for integers. `result` saves running `forward`.{dys}"""
    return _op.backward([{inputs}], dy, result, {{{uniforms}}})


{sources}

# From here on is what launches the kernels.

{runtime}

{op}
'''

_DYS = "\n\n    `dy` has an entry for each output, where None stands for zeros.\n    "

_GLSL_OP = """\
_op = Op(
    inputs={declared!r},
    outputs={outputs!r},
    dtype="{dtype}",
    floats={floats!r},
    batch_index={batch_index!r},
    forward={forward},
    backward={backward},
    uniforms={uniform_types!r},
    most_elements={most_elements},
)"""


def to_cupy_source(kernel: Kernel, /, *inputs: TensorLike, **named: Any) -> str:
    """The text of a module with `forward` and `backward`, which needs only CuPy.

    It is specialised on the shapes and dtypes of this call, but not on the axes under `...`. The
    call's uniforms become defaults. Exporting needs neither CuPy nor a GPU.
    """
    calls.require_kernel(kernel, "to_cupy_source")
    call = Internals(kernel).bind(inputs, named)
    if isinstance(call.launch, CudaLaunch):
        dtype, carried = dtypes.FLOAT32, [integers, steps, cupy_launch_op]
        sources, op = cupy_launches.described(call.launch, call.arrays)
    else:
        dtype = arguments.float_dtype(call.bound.inputs, call.arrays)
        carried = [launching, slicing, integers, cupy_op]
        sources, op = _described(call, dtype)

    values = call.launch.uniforms
    names = _python_names([*call.inputs, *values])
    arrays = [names[name] for name in call.inputs]
    keywords = [f"{names[name]}={_literal(value)}" for name, value in values.items()]
    keywords = ["*", *keywords] if keywords else []
    imports, runtime = _carried(carried)
    has_several = len(kernel.outputs) > 1
    return _MODULE.format(
        or_several="s, as a tuple" * has_several,
        dys=_DYS * has_several,
        dtype=dtype,
        shapes="\n".join(_shapes(call)),
        imports=imports,
        forward_parameters=", ".join([*arrays, *keywords]),
        backward_parameters=", ".join([*arrays, "dy", "result=None", *keywords]),
        inputs=", ".join(arrays),
        uniforms=", ".join(f"{name!r}: {names[name]}" for name in values),
        sources=sources,
        runtime=runtime,
        op=op,
    )


def _described(call: Call[Any], dtype: dtypes.DType) -> tuple[str, str]:
    """For GLSL: the statements that have the kernels' texts, and the one that makes the op."""
    definition = call.launch.definition
    floats = [name for name, each in call.inputs.items() if dtypes.is_float(each.dtype)]
    writer = PartWriter(dtype, math.prod(call.bound.batch))
    forward, backward = writer.forward(call.launch), writer.backward(call.launch, floats)
    return "\n".join(writer.sources), _GLSL_OP.format(
        dtype=dtype,
        declared=[(x.name, x.shape, x.batched, x.type == INT) for x in call.bound.inputs],
        outputs=[(x.name, x.shape, True, x.type == INT) for x in call.bound.outputs],
        floats=floats,
        batch_index=BATCH_INDEX if definition.needs_batch_index else None,
        forward=forward,
        backward=backward,
        uniform_types={
            name: (_UNIFORM_DTYPES[each.type.scalar], each.type.size)
            for name, each in definition.uniforms.items()
        },
        most_elements=limits.TENSOR_ELEMENTS,
    )


def _shapes(call: Call[Any]) -> Iterator[str]:
    has_batch = any(each.batched for each in call.bound.inputs)
    outputs = (Input(x.name, x.shape, has_batch, x.type) for x in call.bound.outputs)
    for each in (*call.bound.inputs, *outputs):
        name = "int " * (each.type == INT) + ("output" if each.name == RESULT else each.name)
        yield f"    {name}: [{', '.join(['...'] * each.batched + list(map(str, each.shape)))}]"


def _python_names(wishes: Sequence[str]) -> dict[str, str]:
    """A name that Python or the module has a use for gets an underscore."""
    taken, names = {*wishes, *_OUR_NAMES}, {}
    for wish in wishes:
        name = wish
        if keyword.iskeyword(wish) or wish in (*_OUR_NAMES, "__debug__"):
            while name in taken:
                name += "_"
            taken.add(name)
        names[wish] = name
    return names


def _literal(numbers: Sequence[Number]) -> str:
    texts = [repr(each) if math.isfinite(each) else f'float("{each}")' for each in numbers]
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _carried(modules: Iterable[ModuleType]) -> tuple[str, str]:
    """The modules' imports, but for those of each other, and the rest of their code."""
    codes = [inspect.getsource(each).split('"""', 2)[2] for each in modules]
    imports = {line for code in codes for line in _IMPORT.findall(code) if "playground" not in line}
    bodies = [_IMPORT.sub("", code).strip() + "\n" for code in codes]
    return "".join(sorted(imports, key=lambda line: (line[0] == "f", line))), "\n\n".join(bodies)
