"""NVIDIA's own compiler, which needs neither a GPU nor a driver.

This folder shares the name `cuda` with NVIDIA's packages, whose version 12 has a `cuda.nvrtc`.
"""

from cuda.bindings import nvrtc

# What CuPy adds to the options, for an H100.
CUPYS_OPTIONS = ("-arch=sm_90", "--device-as-default-execution-space")


def checked(result):
    assert result[0] == nvrtc.nvrtcResult.NVRTC_SUCCESS, result[0]
    return result[-1]


def fetched(what, program):
    buffer = bytes(checked(getattr(nvrtc, f"nvrtcGet{what}Size")(program)))
    checked(getattr(nvrtc, f"nvrtcGet{what}")(program, buffer))
    return buffer


def compiled_to_ptx(source, options):
    """Once it has been seen to compile all the way to machine code."""
    program = checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    flags = [each.encode() for each in (*options, *CUPYS_OPTIONS)]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, fetched("ProgramLog", program).decode()
    assert fetched("CUBIN", program).startswith(b"\x7fELF")
    ptx = fetched("PTX", program).decode()
    checked(nvrtc.nvrtcDestroyProgram(program))
    return ptx
