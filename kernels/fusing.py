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


def _negated(builder: Any, value: Any) -> Any:
    zero = [-0.0] * value.type.count if isinstance(value.type, ir.VectorType) else -0.0
    return builder.fsub(value.type(zero), value)  # NVIDIA's LLVM has no fneg.


def _replace(instruction: Any, fused: str, plain: str | None) -> None:
    builder = ir.IRBuilder()
    builder.position_before(instruction)
    (left, right), subtracts = instruction.operands, instruction.opname == "fsub"
    name = f"{fused}.{_suffix(left.type)}"
    if _is(left, "fmul"):
        arguments = [*left.operands, _negated(builder, right) if subtracts else right]
    elif _is(right, "fmul"):
        a, b = right.operands
        arguments = [_negated(builder, a) if subtracts else a, b, left]
    elif plain and left.type == ir.DoubleType():
        name, arguments = plain, [left, _negated(builder, right) if subtracts else right]
    else:
        return
    kind = ir.FunctionType(left.type, [left.type] * len(arguments))
    call = builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
    call._name = instruction.name  # Later instructions refer to the result by this name.
    instruction.parent.instructions.remove(instruction)


def fuse(module: Any, fused: str = "llvm.fmuladd", plain: str | None = None) -> None:
    """Rewrite each a * b + c and its like in an llvmlite module. Of two products, the first fuses.

    `fused` is the intrinsic to use; the default is two instructions where there is no fused one.
    For a compiler that would fuse the other float64 sums unasked, `plain` names one for those.
    """
    for block in [block for function in module.functions for block in function.blocks]:
        for instruction in list(block.instructions):
            if _is(instruction, "fadd", "fsub"):
                _replace(instruction, fused, plain)
