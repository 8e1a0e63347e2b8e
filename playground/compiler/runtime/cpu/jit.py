"""LLVM IR to machine code for this processor.

llvmlite is called only on the pool's threads, where Python raises no KeyboardInterrupt. Between two
of llvmlite's lines, one could leave its lock held, or have an object freed twice.
"""

import atexit
import ctypes
import functools
import hashlib
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import llvmlite.binding as llvm

from playground import process
from playground.compiler import stopping
from playground.compiler.codegen.llvm import ir, protocol
from playground.compiler.runtime.cpu import pool

_Result = TypeVar("_Result")

_ENTRY_TYPE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)

# Optimising takes more than linear time, and cannot be interrupted.
_MOST_LINES_OPTIMISED = 6000
_POLL_SECONDS = 0.005

# The engine that holds each MachineCode's code; and the keys of those whose owner has gone.
_engines: dict["weakref.ref[MachineCode]", llvm.ExecutionEngine] = {}
_unused: list["weakref.ref[MachineCode]"] = []


def _on_pool_thread(work: Callable[[], _Result]) -> _Result:
    """LLVM cannot be stopped, but a caller that is interrupted or cancelled leaves at once."""
    results: list[_Result] = []
    errors: list[Exception] = []
    is_wanted = True

    def task() -> None:
        # In this order, a fork waits for our work, but never for another user of llvmlite.
        with llvm.ffi.lib._lock, process.in_llvm:
            try:
                while _unused:
                    _engines.pop(_unused.pop()).close()
                if is_wanted:
                    results.append(work())
            except Exception as error:
                errors.append(error)

    try:
        done = pool.start(task)
        while not done.acquire(timeout=_POLL_SECONDS):
            stopping.raise_if_cancelled()
    finally:
        is_wanted = False
    if errors:
        raise errors.pop()
    return results.pop()


@atexit.register
def _wait_for_llvm() -> None:
    """Exiting destroys LLVM's globals, which a compile that was left behind still uses."""
    with process.in_llvm:
        pass


process.after_fork(lambda: setattr(llvm.ffi.lib._lock, "_lock", threading.RLock()))


@functools.cache
def _host() -> tuple[llvm.Target, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@functools.cache
def has_avx512() -> bool:
    return "+avx512f" in _on_pool_thread(_host)[2].split(",")


def is_huge(text: str) -> bool:
    return text.partition(ir.NEXT_MODULE)[0].count("\n") > _MOST_LINES_OPTIMISED


@functools.cache  # a machine builds large tables the first time that it compiles
def _machine(optimise: bool) -> llvm.TargetMachine:
    target, cpu, features = _host()
    level = int(optimise)  # higher levels compile slower, for code no faster
    return target.create_target_machine(cpu=cpu, features=features, opt=level, jit=True)


@contextmanager
def _module(text: str, optimise: bool, context: llvm.ContextRef) -> Iterator[llvm.ModuleRef]:
    """Closed even after an error, since a module must not outlive its context."""
    with llvm.parse_assembly(text, context) as module:
        _run_passes(module, optimise)
        yield module


def _run_passes(module: llvm.ModuleRef, optimise: bool) -> None:
    """The code is already in vectors, so a few passes do what the long default pipeline would."""
    machine = _machine(optimise)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    if optimise:
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # llvmlite's own disposal of a pass manager is hidden by another base class, and would leak it.
    llvm.newpassmanagers.NewPassManager._dispose(passes)
    passes.detach()


def _object(text: str, optimise: bool) -> bytes:
    # A context of its own, as a context keeps every constant that it has ever seen.
    with llvm.create_context() as context, _module(text, optimise, context) as module:
        return bytes(_machine(optimise).emit_object(module))


_library_object = functools.cache(_object)


def listing(text: str, *, assembly: bool) -> str:
    """The optimised IR, or the assembly made from it."""
    optimise = not is_huge(text)

    def listed() -> str:
        own = text.partition(ir.NEXT_MODULE)[0]
        with llvm.create_context() as context, _module(own, optimise, context) as module:
            return str(_machine(optimise).emit_assembly(module) if assembly else module)

    return _on_pool_thread(listed)


class MachineCode:
    """Calling `entry`, as `claims` may be, releases the GIL.

    Once this object has gone, the next compile frees it.
    """

    def __init__(self, text: str, optimise: bool) -> None:
        self.address = _on_pool_thread(lambda: self._compile(text, optimise))
        self.entry = _ENTRY_TYPE(self.address)

    def _compile(self, text: str, optimise: bool) -> int:
        own, *routines = text.split(ir.NEXT_MODULE)
        objects = [_object(own, optimise), *(_library_object(each, True) for each in routines)]
        # The engine only links and holds the code. It takes a module and a machine regardless.
        with llvm.create_context() as context, llvm.parse_assembly("", context) as nothing:
            engine = llvm.create_mcjit_compiler(nothing, _host()[0].create_target_machine(jit=True))
            engine.remove_module(nothing)
        # The callback runs on any thread, so it is one that no interrupt can cut short.
        _engines[weakref.ref(self, _unused.append)] = engine
        for each in objects:
            engine.add_object_file(llvm.ObjectFileRef.from_data(each))
        engine.finalize_object()
        return int(engine.get_function_address(protocol.ENTRY))


_in_use: weakref.WeakValueDictionary[tuple[int, bytes], MachineCode] = weakref.WeakValueDictionary()


def machine_code(text: str, *, optimise: bool) -> MachineCode:
    """Shared while in use: gradients rerun forward stages, and an edit leaves most stages alone."""
    key = optimise, hashlib.blake2b(text.encode()).digest()
    return _in_use.get(key) or _in_use.setdefault(key, MachineCode(text, optimise))
