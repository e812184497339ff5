import numpy as np
import pydantic
import pytest

from tierline.inputs.derived import Deriver
from tierline.inputs.schema import Derived, Field, Schema

NAN = np.nan


def derive(operation, rows, kind="number"):
    fields = (Field(name="a", kind=kind), Field(name="b", kind=kind, special_codes=(-9,)))
    schema = Schema(fields=fields, derived=(Derived(name="c", operation=operation, sources=("a", "b")),))
    return Deriver(schema).complete(np.array(rows, float))[:, 2]


@pytest.mark.parametrize(
    ("operation", "expected"), [("ratio", 3), ("difference", 4), ("min", 2), ("max", 6), ("sum", 8)]
)
def test_a_derived_feature_is_null_for_a_null_or_special_source(operation, expected):
    np.testing.assert_array_equal(derive(operation, [[6, 2], [NAN, 2], [6, -9]]), [expected, NAN, NAN])


def test_a_ratio_is_null_over_zero_and_never_infinite():
    np.testing.assert_array_equal(derive("ratio", [[6, 0], [1e30, 1e-300]]), [NAN, 1e30])


def test_months_between_first_days_are_calendar_months():
    months = np.arange("1940-01", "2040-01", dtype="datetime64[M]")
    days = months.astype("datetime64[D]").astype(float)

    found = derive("months_between", np.column_stack([np.full(len(days), days[1]), days]), "date")

    np.testing.assert_array_equal(found, np.arange(len(days)) - 1)


def test_sources_must_have_the_right_kind():
    with pytest.raises(pydantic.ValidationError, match="must be a scored date"):
        derive("months_between", [[1, 2]])
