"""A few rows times a matrix, inside a kernel: each step of an LSTM is too small for a BLAS call."""

from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor
from torch.nn import functional

# A tile's sums stay in vector registers.
ROWS = 8
COLUMNS = 32 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8


def in_panels(matrices: Tensor) -> Tensor:
    """(..., K, C) as (..., panels, K, COLUMNS), with columns of zeros to fill the last panel."""
    padded = functional.pad(matrices, (0, -matrices.shape[-1] % COLUMNS))
    return padded.unflatten(-1, (-1, COLUMNS)).transpose(-2, -3).contiguous()


@intrinsic
def multiply(_: Any, left: Any, panels: Any, out: Any) -> Any:
    """out (ROWS, panels * COLUMNS) = left (ROWS, K) @ `in_panels`(right), all contiguous."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        left, panels, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, values, strict=True)
        )
        count, depth, _ = cgutils.unpack_tuple(builder, panels.shape)
        vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), COLUMNS)
        zeros, first_lane = vector(None), ir.VectorType(cgutils.int32_t, COLUMNS)(None)

        def address(data: Any, row: Any, width: Any, column: Any) -> Any:
            return builder.gep(data, [builder.add(builder.mul(row, width), column)])

        def vector_at(array: Any, row: Any, width: Any, column: Any) -> Any:
            index = builder.add(builder.mul(row, width), column)
            element = builder.gep(array.data, [builder.mul(index, index.type(COLUMNS))])
            return builder.bitcast(element, vector.as_pointer())

        with cgutils.for_range(builder, count) as panel:
            sums = {depth.type(r): cgutils.alloca_once_value(builder, zeros) for r in range(ROWS)}
            with cgutils.for_range(builder, depth) as k:
                right = builder.load(vector_at(panels, panel.index, depth, k.index), align=4)
                for row, total in sums.items():
                    factor = builder.load(address(left.data, row, depth, k.index))
                    factor = builder.insert_element(zeros, factor, cgutils.int32_t(0))
                    factor = builder.shuffle_vector(factor, zeros, first_lane)
                    term = builder.fmul(factor, right, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), term, flags=["contract"]), total
                    )
            for row, total in sums.items():
                builder.store(builder.load(total), vector_at(out, row, count, panel.index), align=4)

    return types.void(left, panels, out), generate
