"""Compute derived factors.

One is null if a source is null or a special code, or on division by zero, unless its `fills_unknown` or `bounds` says
otherwise.
"""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from tierline.inputs.schema import Derived, Field, Operation, Schema
from tierline.inputs.values import LARGEST_NUMBER
from tierline.runtime.arrays import Floats, Integers, kernel

_RATIO, _DIFFERENCE, _MIN, _MAX, _SUM, _MONTHS_BETWEEN = range(6)
DAYS_PER_MONTH = 365.2425 / 12


class Deriver:
    def __init__(self, schema: Schema) -> None:
        self.special_codes = special_code_table(schema)
        self._operations = np.array([get_args(Operation).index(d.operation) for d in schema.derived], np.int64)
        self._sources = np.array([schema.columns[s] for d in schema.derived for s in d.sources], np.int64)
        self._starts = np.cumsum([0, *(len(d.sources) for d in schema.derived)], dtype=np.int64)
        self._bounds = np.array([d.bounds or (np.nan, np.nan) for d in schema.derived], np.float64)
        self.unknown_codes = code_table([it.unknown_codes if isinstance(it, Field) else () for it in schema.factors])
        filling = [
            stand_ins(schema.factors[schema.columns[source]]) if derived.fills_unknown else (None, None)
            for derived in schema.derived
            for source in derived.sources
        ]
        self._stand_ins = np.array(filling, np.float64)

    def complete(self, cells: Floats) -> Floats:
        """Make the values matrix from the scored fields' columns."""
        cells = np.ascontiguousarray(cells, dtype=np.float64)
        if not len(self._operations):
            return cells
        steps = self._operations, self._sources, self._starts, self._bounds, self._stand_ins
        return _derive(cells, *steps, self.special_codes, self.unknown_codes)


def stand_ins(source: Field | Derived) -> tuple[float | None, float | None]:
    """What a source counts as when it is null, and when it has a code for an unknown value."""
    if isinstance(source, Derived):
        return None, None
    return None if source.null_means_none else source.seen.typical, source.seen.typical


def special_code_table(schema: Schema) -> Floats:
    """A row of special codes for each factor, padded with NaN."""
    return code_table([factor.special_codes if isinstance(factor, Field) else () for factor in schema.factors])


def code_table(codes: Sequence[Sequence[float]]) -> Floats:
    table = np.full((len(codes), max(map(len, codes))), np.nan)
    for row, factor_codes in zip(table, codes, strict=True):
        row[: len(factor_codes)] = factor_codes
    return table


@kernel
def is_special(special_codes: Floats, column: int, value: float) -> bool:
    found = False
    for position in range(special_codes.shape[1]):
        found |= special_codes[column, position] == value
    return found


@kernel
def _derive(
    cells: Floats,
    operations: Integers,
    sources: Integers,
    starts: Integers,
    bounds: Floats,
    filling: Floats,
    special_codes: Floats,
    unknown_codes: Floats,
) -> Floats:
    n_rows, n_fields = cells.shape
    values = np.empty((n_rows, n_fields + len(operations)))
    for row in range(n_rows):
        for column in range(n_fields):
            values[row, column] = cells[row, column]
        for index, operation in enumerate(operations):
            result = np.nan
            for position in range(starts[index], starts[index + 1]):
                value = values[row, sources[position]]
                if np.isnan(value):
                    value = filling[position, 0]
                elif is_special(special_codes, sources[position], value):
                    value = filling[position, 1] if is_special(unknown_codes, sources[position], value) else np.nan
                if np.isnan(value):
                    result = np.nan
                    break
                if position == starts[index]:
                    result = value
                elif np.isnan(bounds[index, 0]):
                    result = _combine(operation, result, value)
                else:
                    result = result / value if value > 0 else np.sign(result) * LARGEST_NUMBER
                    result = min(max(result, bounds[index, 0]), bounds[index, 1])
            if abs(result) > LARGEST_NUMBER:
                result = np.sign(result) * LARGEST_NUMBER
            values[row, n_fields + index] = result
    return values


@kernel
def _combine(operation: int, left: float, right: float) -> float:
    if operation == _RATIO:
        return left / right if right != 0 else np.nan
    if operation == _DIFFERENCE:
        return left - right
    if operation == _MIN:
        return min(left, right)
    if operation == _MAX:
        return max(left, right)
    if operation == _SUM:
        return left + right
    return np.rint((right - left) / DAYS_PER_MONTH)
