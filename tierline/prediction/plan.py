"""Frozen preprocessing: from the values matrix to the float32 features that a learner sees.

Training estimates a plan's statistics and then applies the plan itself, so training and serving cannot disagree.
"""

from typing import Annotated, Literal, Self

import numpy as np
import pydantic
from numba.extending import register_jitable

from tierline.files.documents import Document
from tierline.inputs.derived import is_special, special_code_table
from tierline.inputs.schema import Field, Schema
from tierline.runtime.arrays import Features, Floats, Integers, kernel

_NUMBER, _INDICATOR, _LOOKUP, _PIECEWISE = range(4)
_KIND, _START, _LENGTH, _OR_UNKNOWN, _SLOPED = range(5)
_FILL, _SHIFT, _FLOOR, _POWER, _MATCH, _CENTRE, _SCALE, _UNSEEN = range(8)
_LARGEST_FEATURE = 1e30


class _Feature(Document):
    """One input of the compiled model. Its last step is always `(x - centre) / scale`."""

    factor: str
    centre: float = 0.0
    scale: Annotated[float, pydantic.Field(gt=0)] = 1.0


class BoxCox(Document):
    """Box-Cox of `max(x + shift, floor)`; a power of 0 is the natural log."""

    power: float
    shift: float = 0.0
    floor: Annotated[float, pydantic.Field(gt=0)]


class Number(_Feature):
    """A number or date. Null and special codes become `fill`, or stay missing without one."""

    kind: Literal["number"] = "number"
    fill: float | None = None
    box_cox: BoxCox | None = None


class Indicator(_Feature):
    """1 where the cell equals `match` (a category's position or a special code), or is null if that is None."""

    kind: Literal["indicator"] = "indicator"
    match: float | None
    or_unknown: bool = False
    """Also 1 where a category is null or unseen."""


class Lookup(_Feature):
    """A number for each category. Null and unseen ones become `fill`, or stay missing without one."""

    kind: Literal["lookup"] = "lookup"
    table: tuple[float, ...]
    fill: float | None = None


class Mapped(_Feature):
    """An imported model's value for each category, then for an unseen one, then for null. None stays missing."""

    kind: Literal["mapped"] = "mapped"
    table: tuple[float | None, ...]


class Piecewise(_Feature):
    """An imported model's function of a number. It is worked out in float64, so no edge moves by rounding.

    A number on an edge is in the lower piece. Special codes count as the numbers that they are.
    """

    kind: Literal["piecewise"] = "piecewise"
    edges: tuple[float, ...]
    levels: tuple[float | None, ...] = ()
    """Each piece's value, where None is missing. By default the pieces count from 0."""
    terms: tuple[tuple[float, float, float], ...] = ()
    """For each piece, a slope, a shift and a power, which add `slope * |x + shift| ** power` to its level.

    A power of 0 takes the log, and a power of 1 keeps the sign.
    """
    fill: float | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if {len(self.levels), len(self.terms)} - {0, len(self.edges) + 1} or (np.diff(self.edges) <= 0).any():
            raise ValueError("the pieces do not fit their edges")
        return self


Feature = Annotated[Number | Indicator | Lookup | Mapped | Piecewise, pydantic.Field(discriminator="kind")]


class Plan:
    def __init__(self, schema: Schema, features: tuple[Feature, ...]) -> None:
        self.schema = schema
        self.features = features
        for feature in features:
            _check(feature, schema)
        self.columns = np.array([schema.columns[feature.factor] for feature in features], np.int64)
        """The factor that each feature comes from."""
        self._steps = np.zeros((len(features), 5), np.int64)
        self._numbers = np.full((len(features), 8), np.nan)
        tables: list[float | None] = []
        for feature, step, numbers in zip(features, self._steps, self._numbers, strict=True):
            numbers[[_CENTRE, _SCALE]] = feature.centre, feature.scale
            if isinstance(feature, Indicator):
                step[_KIND], step[_OR_UNKNOWN], numbers[_MATCH] = _INDICATOR, feature.or_unknown, feature.match
                continue
            if isinstance(feature, Mapped):
                step[[_KIND, _START, _LENGTH]] = _LOOKUP, len(tables), len(feature.table) - 2
                numbers[_UNSEEN], numbers[_FILL] = feature.table[-2:]
                tables += feature.table
                continue
            numbers[_FILL] = numbers[_UNSEEN] = feature.fill
            if isinstance(feature, Lookup):
                step[[_KIND, _START, _LENGTH]] = _LOOKUP, len(tables), len(feature.table)
                tables += feature.table
            elif isinstance(feature, Piecewise):
                step[[_KIND, _START, _LENGTH, _SLOPED]] = (
                    _PIECEWISE,
                    len(tables),
                    len(feature.edges),
                    len(feature.terms),
                )
                tables += [*feature.edges, *(feature.levels or range(len(feature.edges) + 1))]
                tables += [number for term in feature.terms for number in term]
            elif box_cox := feature.box_cox:
                numbers[[_SHIFT, _FLOOR, _POWER]] = box_cox.shift, box_cox.floor, box_cox.power
        self._tables = np.array(tables, np.float64)
        self._special_codes = special_code_table(schema)

    def apply(self, values: Floats) -> Features:
        if values.ndim != 2 or values.shape[1] != len(self._special_codes):
            raise ValueError(f"Expected a column for each of {len(self._special_codes)} factors.")
        values = np.ascontiguousarray(values, dtype=np.float64)
        return _apply(values, self.columns, self._steps, self._numbers, self._tables, self._special_codes)


def _check(feature: Feature, schema: Schema) -> None:
    if feature.factor not in schema.columns:
        raise ValueError(f"a feature reads {feature.factor}, which is not scored")
    factor = schema.factors[schema.columns[feature.factor]]
    n_categories = len(factor.categories) if isinstance(factor, Field) else 0
    if isinstance(feature, Piecewise) and n_categories:
        raise ValueError(f"{factor.name} is a category, and has no pieces")
    if isinstance(feature, Lookup | Mapped) and len(feature.table) != n_categories + 2 * isinstance(feature, Mapped):
        raise ValueError(f"the table for {factor.name} needs a number for each category")


@register_jitable(inline="always")
def _piecewise(x: float, tables: Floats, start: int, n_edges: int, sloped: int) -> float:
    piece, span = 0, n_edges
    while span > 0:
        half = span // 2
        piece += (span - half) * (x > tables[start + piece + half])
        span = half
    value, term = tables[start + n_edges + piece], start + 2 * n_edges + 1 + 3 * piece
    if sloped and tables[term] != 0:
        x, power = x + tables[term + 1], tables[term + 2]
        value += tables[term] * (x if power == 1 else np.log(abs(x)) if power == 0 else abs(x) ** power)
    return value


@kernel
def _apply(
    values: Floats, columns: Integers, steps: Integers, numbers: Floats, tables: Floats, special_codes: Floats
) -> Features:
    features = np.empty((len(values), len(columns)), np.float32)
    for row in range(len(values)):
        for index, column in enumerate(columns):
            x = values[row, column]
            if steps[index, _KIND] == _INDICATOR:
                match, unknown = numbers[index, _MATCH], steps[index, _OR_UNKNOWN] and not x >= 0
                x = 1.0 if x == match or (np.isnan(x) and np.isnan(match)) or unknown else 0.0
            elif steps[index, _KIND] == _LOOKUP:
                if 0 <= x < steps[index, _LENGTH]:
                    x = tables[steps[index, _START] + int(x)]
                else:
                    x = numbers[index, _FILL if np.isnan(x) else _UNSEEN]
            elif steps[index, _KIND] == _PIECEWISE:
                if np.isnan(x):
                    x = numbers[index, _FILL]
                else:
                    x = _piecewise(x, tables, steps[index, _START], steps[index, _LENGTH], steps[index, _SLOPED])
            else:
                if np.isnan(x) or is_special(special_codes, column, x):
                    x = numbers[index, _FILL]
                power = numbers[index, _POWER]
                if not (np.isnan(power) or np.isnan(x)):
                    x = np.log(max(x + numbers[index, _SHIFT], numbers[index, _FLOOR]))
                    if power != 0:
                        x = np.expm1(power * x) / power
            x = (x - numbers[index, _CENTRE]) / numbers[index, _SCALE]
            # Infinity in float32 would turn a sum of terms into NaN.
            features[row, index] = np.sign(x) * _LARGEST_FEATURE if abs(x) > _LARGEST_FEATURE else x
    return features
