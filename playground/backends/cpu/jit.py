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


def _target_machine(optimise: bool) -> llvm.TargetMachine:
    target, cpu, features = _host()
    level = int(optimise)  # higher levels compile slower, for code no faster
    return target.create_target_machine(cpu=cpu, features=features, opt=level, jit=True)


def _module(
    text: str, optimise: bool, machine: llvm.TargetMachine, context: llvm.ContextRef
) -> llvm.ModuleRef:
    """The code is already in vectors, so a few passes do what the long default pipeline would."""
    module = llvm.parse_assembly(text, context)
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
    with (
        llvm.create_context() as context,
        _target_machine(optimise) as machine,
        _module(text, optimise, machine, context) as module,
    ):
        return str(machine.emit_assembly(module) if assembly else module)


class MachineCode:
    """Calling `entry` releases the GIL. The code is freed with this object."""

    def __init__(self, text: str, optimise: bool) -> None:
        # A context of its own, as a context keeps every constant that it has ever seen.
        context, machine = llvm.create_context(), _target_machine(optimise)
        engine = llvm.create_mcjit_compiler(_module(text, optimise, machine, context), machine)
        engine.finalize_object()
        self.entry = _ENTRY_TYPE(engine.get_function_address(protocol.ENTRY))
        # Not at exit, when a daemon thread may still be running the code.
        weakref.finalize(self, _free, engine, context).atexit = False


def _free(engine: llvm.ExecutionEngine, context: llvm.ContextRef) -> None:
    engine.close()
    context.close()
