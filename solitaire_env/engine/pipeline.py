"""Numba's compiler, adjusted for many small functions with short loops.

- Loops are neither unrolled nor vectorised. Ours run a handful of times, and were slower both to
  compile and to run when they were; machine.py has vector operations for where those pay.
- An index never counts from the end, which spares a test at every access.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


def _unsigned_index(signature: Any) -> Any:
    container, index, *rest = signature.args
    if not isinstance(container, types.Array):
        return signature
    if isinstance(index, types.Integer):
        index = types.uintp
    elif isinstance(index, types.BaseTuple) and all(isinstance(i, types.Integer) for i in index):
        index = types.UniTuple(types.uintp, len(index))
    return signature.replace(args=(container, index, *rest))


class _CompactLower(Lower):
    def lower_getitem(self, kind: Any, expr: Any, value: Any, index: Any, signature: Any) -> Any:
        return super().lower_getitem(kind, expr, value, index, _unsigned_index(signature))

    def lower_setitem(self, target: Any, index: Any, value: Any, signature: Any) -> Any:
        return super().lower_setitem(target, index, value, _unsigned_index(signature))

    def post_lower(self) -> None:
        options = ("llvm.loop.unroll.disable", "llvm.loop.disable_nonforced")
        loop = self.module.add_metadata([self.module.add_metadata([name]) for name in options])
        loop.operands = (loop, *loop.operands)  # LLVM knows a loop's options by this self-reference
        for block in self.function.blocks:
            if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                block.terminator.set_metadata("llvm.loop", loop)
        super().post_lower()


@register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(NativeLowering):
    _name = "solitaire_env_compact_lowering"
    lowering_class = _CompactLower


class CompactCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_CompactLowering if step is NativeLowering else step, label)
            for step, label in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
