"""One vector operation for numba, which leaves so short a loop as scalar code."""

from typing import Any

from numba import types
from numba.core.cgutils import ir
from numba.extending import intrinsic

LANES = 8


@intrinsic
def add_scaled(_: Any, sums: Any, i: Any, values: Any, j: Any, weight: Any) -> Any:
    """`sums[i] += weight * values[j]`, for float32 arrays of [N, LANES]."""

    def build(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def row(position: int) -> Any:
            array = context.make_array(signature.args[position])
            start = array(context, builder, operands[position]).data
            return builder.gep(
                builder.bitcast(start, vector.as_pointer()), [operands[position + 1]]
            )

        weights = vector(ir.Undefined)
        for lane in range(LANES):
            weights = builder.insert_element(weights, operands[4], ir.IntType(32)(lane))
        sums, values = row(0), row(2)
        term = builder.fmul(weights, builder.load(values, align=4), flags=["contract"])
        total = builder.fadd(builder.load(sums, align=4), term, flags=["contract"])
        builder.store(total, sums, align=4)

    rows = types.float32[:, ::1]
    return types.void(rows, types.intp, rows, types.intp, types.float32), build
