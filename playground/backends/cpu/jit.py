"""LLVM IR to machine code for this processor."""

import ctypes
import functools
import weakref

import llvmlite.binding as llvm

from playground.backends.cpu import protocol

_ENTRY_TYPE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)

# Optimising takes more than linear time, and cannot be interrupted.
_MOST_LINES_OPTIMISED = 6000


@functools.cache
def _host() -> tuple[llvm.Target, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def is_huge(text: str) -> bool:
    return text.count("\n") > _MOST_LINES_OPTIMISED


def _new_machine(optimise: bool) -> llvm.TargetMachine:
    target, cpu, features = _host()
    level = int(optimise)  # higher levels compile slower, for code no faster
    return target.create_target_machine(cpu=cpu, features=features, opt=level, jit=True)


# Shared, as a machine builds large tables the first time that it compiles.
_machine = functools.cache(_new_machine)


def _module(text: str, optimise: bool, context: llvm.ContextRef) -> llvm.ModuleRef:
    """The code is already in vectors, so a few passes do what the long default pipeline would."""
    machine, module = _machine(optimise), llvm.parse_assembly(text, context)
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
    return module


def listing(text: str, *, assembly: bool) -> str:
    """The optimised IR, or the assembly made from it."""
    optimise = not is_huge(text)
    with llvm.create_context() as context, _module(text, optimise, context) as module:
        return str(_machine(optimise).emit_assembly(module) if assembly else module)


class MachineCode:
    """Calling `entry` releases the GIL. The code is freed with this object."""

    def __init__(self, text: str, optimise: bool) -> None:
        # A context of its own, as a context keeps every constant that it has ever seen.
        with llvm.create_context() as context, _module(text, optimise, context) as module:
            code = _machine(optimise).emit_object(module)
        # The engine only links and holds the code. It takes a module and a machine regardless.
        with llvm.parse_assembly("") as nothing:
            engine = llvm.create_mcjit_compiler(nothing, _new_machine(False))
            engine.remove_module(nothing)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        self.entry = _ENTRY_TYPE(engine.get_function_address(protocol.ENTRY))
        # Not at exit, when a daemon thread may still be running the code.
        weakref.finalize(self, engine.close).atexit = False
