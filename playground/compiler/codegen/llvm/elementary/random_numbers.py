"""`randomUniform`, as vector code. A block whose words all lanes share stays scalar."""

from playground.compiler.codegen.llvm.ir import I32, Reg
from playground.compiler.ir import threefry


def random_uniform(kind: str, *operands: Reg) -> Reg:
    function = operands[0].function
    key, *counters = threefry.blocks(operands, function.constant(I32, 0))
    for counter in counters:
        key = threefry.rounds(key, counter, _rotated)
    fraction = function.binary("lshr", key[0], 32 - threefry.FRACTION_BITS)
    return fraction.cast("sitofp", kind) * 2.0**-threefry.FRACTION_BITS


def _rotated(word: Reg, by: int) -> Reg:
    return word.function.intrinsic("fshl", word, word, by)
