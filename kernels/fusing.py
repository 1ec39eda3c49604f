"""Fused multiply-adds, placed by the source and not by the optimiser.

LLVM's `contract` flag fuses whatever inlining and unrolling bring together, so two compilations
of one function may round differently. Here a product is fused only with a sum or difference in
the same function that uses it directly. A part then gives the same bits in every loop.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils


def _is(value: Any, *names: str) -> bool:
    return isinstance(value, ir.Instruction) and value.opname in names


def _suffix(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def _replace(instruction: Any) -> None:
    builder = ir.IRBuilder()
    builder.position_before(instruction)
    (left, right), subtracts = instruction.operands, instruction.opname == "fsub"
    if _is(left, "fmul"):
        arguments = [*left.operands, builder.fneg(right) if subtracts else right]
    else:
        a, b = right.operands
        arguments = [builder.fneg(a) if subtracts else a, b, left]
    kind = ir.FunctionType(left.type, [left.type] * 3)
    name = f"llvm.fmuladd.{_suffix(left.type)}"  # Two instructions, where there is no fused one.
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    call = builder.call(function, arguments)
    call._name = instruction.name  # Later instructions refer to the result by this name.
    instruction.parent.instructions.remove(instruction)


def fuse(module: Any) -> None:
    """Rewrite each a * b + c and its like in an llvmlite module. Of two products, the first fuses."""
    for block in [block for function in module.functions for block in function.blocks]:
        for instruction in list(block.instructions):
            if _is(instruction, "fadd", "fsub") and any(
                _is(operand, "fmul") for operand in instruction.operands
            ):
                _replace(instruction)
