"""Random kernels as g++ builds them, many in one library."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

GXX = ["g++", "-shared", "-fPIC", "-pipe", "-w", "-fwrapv", "-ffp-contract=off", "-std=c++20"]


def built(kernels):
    """A function that runs one of them on its arguments."""
    text = "".join(each.code for each in kernels)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "kernels.so")
        command = [*GXX, "-include", Path(__file__).with_name("host.h"), "-o", path, "-xc++", "-"]
        subprocess.run(command, input=text, text=True, check=True)
        library = ctypes.CDLL(path)

    def run(kernel, arguments):
        *arrays, live = arguments.values()
        addresses = (ctypes.c_void_p * len(arrays))(*(each.ctypes.data for each in arrays))
        library.run_grid(library[kernel.name], addresses, live, kernel.blocks, *kernel.block)

    return run
