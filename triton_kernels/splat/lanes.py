"""Vector operations for numba, which leaves loops as short as these as scalar code."""

from typing import Any

from numba import types
from numba.core.cgutils import ir
from numba.extending import intrinsic

LANES = 8
VECTOR, LANE = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
TABLE = types.float32[:, ::1]


def _vector_at(context: Any, builder: Any, table: Any, row: Any, column: Any) -> Any:
    array = context.make_array(TABLE)(context, builder, table)
    place = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.bitcast(builder.gep(array.data, [place]), VECTOR.as_pointer())


@intrinsic
def add_scaled(_: Any, sums: Any, i: Any, values: Any, j: Any, weight: Any) -> Any:
    """`sums[i] += weight * values[j]`, for tables of [N, LANES]."""

    def build(context: Any, builder: Any, _: Any, operands: Any) -> None:
        sums, i, values, j, weight = operands
        weights = VECTOR(ir.Undefined)
        for lane in range(LANES):
            weights = builder.insert_element(weights, weight, LANE(lane))
        sums, values = (
            builder.gep(_vector_at(context, builder, table, row.type(0), row.type(0)), [row])
            for table, row in ((sums, i), (values, j))
        )
        term = builder.fmul(weights, builder.load(values, align=4), flags=["contract"])
        total = builder.fadd(builder.load(sums, align=4), term, flags=["contract"])
        builder.store(total, sums, align=4)

    return types.void(TABLE, types.intp, TABLE, types.intp, types.float32), build


@intrinsic
def transpose(_: Any, source: Any, top: Any, left: Any, out: Any, row: Any, column: Any) -> Any:
    """Copy a square of LANES by LANES, turned over its diagonal. Both must fit in their tables."""

    def build(context: Any, builder: Any, _: Any, operands: Any) -> None:
        def square(table: Any, top: Any, left: Any) -> list[Any]:
            rows = (builder.add(top, top.type(row)) for row in range(LANES))
            return [_vector_at(context, builder, table, row, left) for row in rows]

        half = LANES // 2
        zipped = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        halves = [ir.VectorType(LANE, LANES)(part) for part in (zipped[:LANES], zipped[LANES:])]
        rows = [builder.load(address, align=4) for address in square(*operands[:3])]
        for _ in range(LANES.bit_length() - 1):  # Riffling the rows this often transposes them.
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, lanes) for a, b in pairs for lanes in halves]
        for vector, address in zip(rows, square(*operands[3:]), strict=True):
            builder.store(vector, address, align=4)

    return types.void(TABLE, types.intp, types.intp, TABLE, types.intp, types.intp), build
