"""PyTorch's tensors as the arrays that kernels take, and back, through DLPack."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from playground.eager import devices
from playground.eager.dtypes import Array
from playground.export import calls


def device_of(inputs: Sequence[torch.Tensor]) -> torch.device:
    found = list(dict.fromkeys(each.device for each in inputs)) or [torch.device("cpu")]
    if len(found) > 1:
        raise ValueError(
            f"the inputs are on {' and '.join(map(str, found))}; move them to one device with .to"
        )
    return found[0]


@contextmanager
def sharing(device: torch.device) -> Iterator[None]:
    """Puts CuPy on PyTorch's current stream, so that neither reuses memory too early."""
    if device.type == devices.CPU:
        yield
    elif device.type == devices.CUDA:
        cuda, stream = devices._cupy().cuda, torch.cuda.current_stream(device).cuda_stream
        with torch.cuda.device(device), cuda.Device(device.index), cuda.ExternalStream(stream):
            yield
    else:
        raise ValueError(f"a kernel runs on 'cpu' or 'cuda', but its inputs are on '{device}'")


def as_array(tensor: torch.Tensor) -> Array:
    """The tensor's own memory, unless its dtype or its layout is one that kernels do not read."""
    tensor = tensor.detach().resolve_neg().contiguous()
    if tensor.is_floating_point() and tensor.dtype != torch.float64:
        tensor = tensor.float()
    namespace = devices.namespace_for_dlpack(tensor.__dlpack_device__()[0])
    return calls.widened(namespace.from_dlpack(tensor))


def as_new_tensors(
    arrays: Sequence[Array], dtypes: Sequence[torch.dtype], operands: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """Equal gradients may come as one array, but an operator's results may share no memory."""
    taken, found = {each.data_ptr() for each in operands}, []
    for array, dtype in zip(arrays, dtypes, strict=True):
        tensor = torch.from_dlpack(array).to(dtype).contiguous()
        found.append(tensor.clone() if tensor.data_ptr() in taken else tensor)
        taken.add(tensor.data_ptr())
    return found
