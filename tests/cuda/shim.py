"""Lets the stand-in for CuPy run CUDA C: NVRTC must accept the text, and g++'s build of it runs.

It refuses what a GPU would refuse or get silently wrong: an argument of another width, a view, an
empty or oversized grid, a write beside an array. Undefined behaviour is reported on stderr.
"""

import ctypes
import functools
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cuda.ptx import compiled_to_ptx
from ops import stand_in
from ops.stand_in import DeviceArray

HERE = Path(__file__).parent
GXX = ["g++", "-std=c++17", "-shared", "-fPIC", "-pipe", "-w", "-ffp-contract=off"]
GXX += [
    "-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,float-cast-overflow,bounds"
]
TIMER = 'asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));'
DTYPES = {
    "float": "float32",
    "double": "float64",
    "int": "int32",
    "unsigned": "uint32",
    "char": "uint8",
    "unsigned long long": "uint64",
}
MARGIN, UNSET = 256, 0xFF  # as a float, that is NaN
LARGEST_FILLED = 2**22
NOT_READY, LAUNCH_FAILED = 600, 719

folder = tempfile.TemporaryDirectory()
stream = ThreadPoolExecutor(1)
pinned = {}


def start_building(text, *options):
    path = tempfile.mktemp(".so", dir=folder.name)
    Path(path + ".cpp").write_text(text)
    process = subprocess.Popen([*GXX, *options, "-o", path, path + ".cpp"], stderr=subprocess.PIPE)

    def library(mode=ctypes.RTLD_LOCAL):
        errors = process.communicate()[1].decode()
        assert process.returncode == 0, errors
        return ctypes.CDLL(path, mode)

    return library


@functools.cache
def grid_runner():
    """It also brings the libraries that kernels need, which then link three times as fast."""
    return start_building((HERE / "grid.cpp").read_text(), "-O1", "-Wl,--no-as-needed")(
        ctypes.RTLD_GLOBAL
    )


class Function:
    def __init__(self, source, options):
        grid_runner()
        self.block, self.name, listed = re.search(
            r'extern "C" __global__ void __launch_bounds__\((\d+)\) (\w+)\((.*?)\) {', source, re.S
        ).groups()
        self.types = [
            re.sub(r"\b(const|__restrict__)\b|\w+$", "", each).strip() for each in listed.split(",")
        ]
        values = ", ".join(f"*({type_}*)__values[{at}]" for at, type_ in enumerate(self.types))
        text = source.replace(TIMER, "now = global_timer();")
        text += f'extern "C" void __entry(void** __values) {{ {self.name}({values}); }}'
        library = start_building(text, "-include", HERE / "device.h", "-nostdlib")
        compiled_to_ptx(source, options)
        self.entry = library()["__entry"]

    def __call__(self, grid, block, arguments):
        (blocks,), (threads,) = grid, block
        assert 0 < blocks < 2**31
        assert 0 < threads <= int(self.block)
        values = [passed(*pair) for pair in zip(arguments, self.types, strict=True)]
        assert sum(each.nbytes for each in values) <= 4096
        addresses = (ctypes.c_void_p * len(values))(*(each.ctypes.data for each in values))

        def run(_kept=values):
            grid_runner().run_grid(self.entry, addresses, blocks, threads)
            for each in arguments:
                assert all((margin == UNSET).all() for margin in getattr(each, "margins", ()))

        cupy.launches.append(SimpleNamespace(blocks=blocks, threads=threads, arguments=values))
        cupy.last = stream.submit(run)
        # The stand-in's ops do not wait for the stream, so only a watched kernel runs alongside.
        if "volatile int*" not in self.types:
            cupy.last.result()


def passed(argument, type_):
    """The bytes that CuPy would pass, if they are what the parameter takes."""
    if type_ == "volatile int*":
        assert type(argument) is np.uint64
        assert int(argument) in pinned
    elif type_.endswith("*"):
        assert argument.dtype == DTYPES[type_[:-1]]
        assert argument.values.flags.c_contiguous
        return np.array(argument.values.ctypes.data, np.uint64)
    else:
        assert type(argument) is np.dtype(DTYPES[type_]).type
    return np.array(argument)


def empty(shape, dtype=float):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size > cupy.free_bytes:
        raise MemoryError
    memory = np.empty(size + 2 * MARGIN, np.uint8)
    memory[: MARGIN + LARGEST_FILLED] = memory[-MARGIN:] = UNSET
    array = DeviceArray(memory[MARGIN:-MARGIN].view(dtype).reshape(shape))
    array.margins = memory[:MARGIN], memory[-MARGIN:]
    return array


def zeros(shape, dtype=float):
    array = empty(shape, dtype)
    array.values[...] = 0
    return array


def asarray(array, dtype=None, order=None):
    if isinstance(array, DeviceArray):
        return DeviceArray(np.asarray(array.values, dtype, order))
    cupy.uploads.append(np.size(array))
    uploaded = empty(np.shape(array), dtype or array.dtype)
    uploaded.values[...] = array
    return uploaded


def asnumpy(array):
    cupy.downloads += 1
    return array.values.copy()


def host_alloc(size, flags):
    assert flags & cupy.cuda.runtime.hostAllocMapped
    memory = ctypes.create_string_buffer(bytes([UNSET]) * size)
    pinned[ctypes.addressof(memory)] = memory
    return ctypes.addressof(memory)


class Module:
    def load(self, binary):
        self.function = binary

    def get_function(self, name):
        assert name == self.function.name
        return self.function


class Event:
    def __init__(self, *, disable_timing):
        pass

    def record(self):
        self.ptr = cupy.last

    def synchronize(self):
        self.ptr.result()


def event_query(work):
    """As in CuPy, an error is returned and not raised."""
    return NOT_READY if not work.done() else LAUNCH_FAILED if work.exception() else 0


built = functools.cache(Function)

# There is only one, since compiled kernels outlive a test and keep the CuPy that made them.
cupy = stand_in.new_cupy()
vars(cupy).update(empty=empty, zeros=zeros, asarray=asarray, asnumpy=asnumpy)
cupy.arange = stand_in.on_device(np.arange)
vars(cupy.cuda).update(
    Event=Event,
    Module=Module,
    compiler=SimpleNamespace(compile_using_nvrtc=lambda *given: (built(*given), None)),
    runtime=SimpleNamespace(
        getDevice=lambda: 0,
        eventQuery=event_query,
        hostAlloc=host_alloc,
        hostAllocPortable=1,
        hostAllocMapped=2,
    ),
)


def fresh_cupy():
    vars(cupy).update(uploads=[], downloads=0, launches=[], free_bytes=2**32)
    return cupy
