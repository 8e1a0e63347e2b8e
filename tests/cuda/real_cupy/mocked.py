"""A mock of the CUDA runtime and driver, over which real CuPy runs with no GPU.

Memory is the host's. Our kernels are compiled by CuPy's own NVRTC call, and launched by CuPy's own
packing of arguments; the shim's build of their text then runs. CuPy's kernels, and its calls to
cuBLAS and Thrust, do nothing: compiling them would take minutes. So their results are all zero.

It replaces entries of CuPy's compiled modules for good, and so needs a process of its own.
"""

import ctypes
import functools
import os
import sys
import types
from concurrent.futures import Future
from unittest import mock

from cuda import pathfinder, shim

C_TYPES = {
    "PyObject *": ctypes.py_object,
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "intptr_t": ctypes.c_ssize_t,
    "size_t": ctypes.c_size_t,
}

gpu = types.SimpleNamespace(streams=[], last=Future())
gpu.last.set_result(None)
kept = []
sources = {}  # by the machine code that NVRTC made of them
functions = [None, None]  # by handle; 1 stands for any of CuPy's own


def allocate(size, *_):
    """CuPy takes device memory to be aligned to 512 bytes."""
    kept.append(memory := ctypes.create_string_buffer(size + 512))
    return -(-ctypes.addressof(memory) // 512) * 512


def copy(target, source, size, *_):
    gpu.last.result()
    ctypes.memmove(target, source, size)


def fill(target, value, size, *_):
    ctypes.memset(target, value, size)


def attribute(number, _device):
    return {75: 7, 76: 5}.get(number, 1024)  # the compute capability of Colab's T4; and any limit


def with_capability(major, minor):
    """CuPy asks the runtime only once, so this replaces its answer."""
    device = types.SimpleNamespace(compute_capability=f"{major}{minor}")
    return mock.patch("cupy.cuda.Device", return_value=device)


def load(binary):
    if not binary:
        return 1
    assert binary.startswith(b"\x7fELF")
    functions.append(shim.built(*sources[binary]))
    return len(functions) - 1


def get_function(module, name):
    assert module == 1 or name == functions[module].name
    return module


def launch(handle, blocks, _y, _z, threads, _ty, _tz, _shared, stream, arguments, _extra):
    if function := functions[handle]:
        gpu.streams.append(stream)
        # As CUDA does, this copies each argument at the width that the kernel declares.
        addresses = (ctypes.c_void_p * len(function.types)).from_address(arguments)
        values = [
            ctypes.create_string_buffer(ctypes.string_at(address, width(type_)))
            for address, type_ in zip(addresses, function.types, strict=True)
        ]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        run = shim.grid_runner().run_grid
        gpu.last = shim.stream.submit(
            lambda _=values: run(function.entry, pointers, blocks, threads)
        )
        if "volatile int*" not in function.types:
            gpu.last.result()


def width(type_):
    return 4 if type_ in ("float", "int", "unsigned") else 8


def nothing(*_):
    pass


@functools.cache
def in_cublas(name):
    """A constant of its own, or a function that succeeds."""
    if name.startswith("_"):
        raise AttributeError(name)
    return in_cublas.cache_info().misses if name.startswith("CUBLAS_") else lambda *_, **__: 1


RUNTIME = {
    **dict.fromkeys(["malloc", "hostAlloc"], allocate),
    **dict.fromkeys(["memcpy", "memcpyAsync"], copy),
    **dict.fromkeys(["memset", "memsetAsync"], fill),
    **dict.fromkeys(["free", "freeHost", "setDevice", "_ensure_context"], nothing),
    **dict.fromkeys(["eventRecord", "eventDestroy", "streamSynchronize"], nothing),
    **dict.fromkeys(["getDevice", "streamIsCapturing", "pointerGetMemoryType"], lambda *_: 0),
    **dict.fromkeys(["getDeviceCount", "eventCreateWithFlags"], lambda *_: 1),
    "deviceGetAttribute": attribute,
    "getDeviceProperties": lambda _: {"warpSize": 32},
    "eventQuery": lambda _: shim.event_query(gpu.last),
    "eventSynchronize": lambda _: gpu.last.result(),
}
DRIVER = {
    "moduleLoadData": load,
    "moduleGetFunction": get_function,
    "moduleUnload": nothing,
    "launchKernel": launch,
}


def replace(module, name, function):
    """For Python, and for the Cython modules that are yet to import it from its capsule."""
    api = ctypes.pythonapi
    api.PyCapsule_GetName.restype = ctypes.c_char_p
    api.PyCapsule_New.restype = ctypes.py_object
    signature = api.PyCapsule_GetName(ctypes.py_object(module.__pyx_capi__[name]))
    result, _, listed = signature.decode().removesuffix(")").partition("(")
    parameters = [C_TYPES[each] for each in listed.split(", ") if each in C_TYPES]
    returned = C_TYPES.get(result.strip(), ctypes.py_object)
    callback = ctypes.CFUNCTYPE(returned, *parameters)(function)
    kept.append((callback, signature))
    module.__pyx_capi__[name] = api.PyCapsule_New(callback, signature, None)
    setattr(module, name, function)


def install():
    from cupy_backends.cuda import libs
    from cupy_backends.cuda.api import driver, runtime

    unpinned = {"pointerGetAttributes": lambda at: runtime.PointerAttributes(0, at, at, 0)}
    for module, entries in ((runtime, RUNTIME | unpinned), (driver, DRIVER)):
        for name in entries.keys() & module.__pyx_capi__:  # versions differ
            replace(module, name, entries[name])
    pathfinder.find_nvidia_header_directory = lambda _: "."  # only CuPy's kernels need the toolkit
    libs.cublas = sys.modules[f"{libs.__name__}.cublas"] = cublas = types.ModuleType("cublas")
    cublas.__getattr__ = in_cublas
    os.environ["CUPY_ACCELERATORS"] = ""  # CUB has a CUDA runtime of its own
    import cupy

    cupy.cuda.set_allocator(None)  # with no pool, what a kernel has not written is zero
    compiler, real = cupy.cuda.compiler, cupy.cuda.compiler.compile_using_nvrtc

    def compile_ours(source, options):
        binary, names = real(source, options)
        sources[binary] = source, options
        return binary, names

    def skip_cupys(*_, name_expressions=None, **__):
        (module := cupy.cuda.Module()).load(b"")
        module._set_mapping({name: name for name in name_expressions or ()})
        return module

    compiler.compile_using_nvrtc, compiler._compile_module_with_cache = compile_ours, skip_cupys
    cupy.cuda.thrust.argsort = cupy.cuda.thrust.sort = nothing
