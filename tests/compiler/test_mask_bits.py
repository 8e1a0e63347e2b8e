"""LLVM 22 can take the bits of a mask from the wrong register: see `Reg.bits`."""

import platform
import re

import llvmlite.binding as llvm
import pytest

from playground.compiler.codegen.llvm import ir

pytestmark = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"), reason="is about x86"
)


def assembly(lanes, use, system, level):
    """The mask comes after so many vectors that it is passed in memory."""
    module = ir.Module(lanes)
    module.has_avx512 = True
    function = ir.Function(module, "f", [(ir.PTR, 1), *[(ir.I32, 16)] * 20, (ir.I1, lanes)])
    address, *vectors, mask = function.parameters
    address.store(use(mask))
    for at, each in enumerate(vectors, 1):
        address.at(ir.I32, 16 * at).store(each)
    function.finish(None)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(system).create_target_machine(cpu="x86-64-v4", opt=level)
    return machine.emit_assembly(llvm.parse_assembly(str(module)))


@pytest.mark.parametrize("system", ["x86_64-linux-gnu", "x86_64-pc-windows-msvc"])
@pytest.mark.parametrize("use", [ir.Reg.bits, ir.Reg.any])
@pytest.mark.parametrize("lanes", [4, 8, 16, 32, 64])
def test_no_instruction_names_a_register_that_it_cannot_encode(lanes, use, system):
    for level in (0, 1):
        assert not re.findall(
            r"movmsk\w*\s+%.mm(?:1[6-9]|[23]\d)", assembly(lanes, use, system, level)
        )
