"""PyTorch's tensors as the arrays that kernels take, and back, through DLPack."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import torch

from playground.eager import devices
from playground.eager.dtypes import Array
from playground.export import calls

_READ_AS_THEY_ARE = (torch.float32, torch.float64, torch.int32, torch.int64)
_CPU, _NOTHING = torch.device("cpu"), nullcontext()


def device_of(inputs: Sequence[torch.Tensor]) -> torch.device:
    if all(each.is_cpu for each in inputs):
        return _CPU
    found = list(dict.fromkeys(each.device for each in inputs))
    if len(found) > 1:
        raise ValueError(
            f"the inputs are on {' and '.join(map(str, found))}; move them to one device with .to"
        )
    return found[0]


def sharing(device: torch.device) -> AbstractContextManager[None]:
    return _NOTHING if device is _CPU else _on_its_stream(device)


@contextmanager
def _on_its_stream(device: torch.device) -> Iterator[None]:
    """Puts CuPy on PyTorch's current stream, so that neither reuses memory too early."""
    if device.type != devices.CUDA:
        raise ValueError(f"a kernel runs on 'cpu' or 'cuda', but its inputs are on '{device}'")
    cuda, handle = devices._cupy().cuda, torch.cuda.current_stream(device).cuda_stream
    stream = SimpleNamespace(__cuda_stream__=lambda: (0, handle))  # older PyTorch lacks the method
    with torch.cuda.device(device), cuda.Device(device.index), cuda.Stream.from_external(stream):
        devices.chosen(devices.CUDA)  # raises if CuPy cannot use this GPU
        yield


def as_array(tensor: torch.Tensor) -> Array:
    """The tensor's own memory, unless its dtype or its layout is one that kernels do not read."""
    if tensor.requires_grad:
        tensor = tensor.detach()
    if tensor.is_neg() or not tensor.is_contiguous():
        tensor = tensor.resolve_neg().contiguous()
    from_dlpack = np.from_dlpack if tensor.is_cpu else devices._cupy().from_dlpack
    if tensor.dtype in _READ_AS_THEY_ARE:
        return from_dlpack(tensor)
    return calls.widened(from_dlpack(tensor.float() if tensor.is_floating_point() else tensor))


def as_new_tensors(
    arrays: Sequence[Array], dtypes: Sequence[torch.dtype], operands: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """Equal gradients may come as one array, but an operator's results may share no memory."""
    taken, found = {each.data_ptr() for each in operands}, []
    for array, dtype in zip(arrays, dtypes, strict=True):
        tensor = torch.from_dlpack(array)
        if tensor.dtype != dtype or not tensor.is_contiguous():
            tensor = tensor.to(dtype).contiguous()
        found.append(tensor.clone() if tensor.data_ptr() in taken else tensor)
        taken.add(tensor.data_ptr())
    return found
