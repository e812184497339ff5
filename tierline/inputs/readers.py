"""Check one field's value. Records and frames both go through these functions, so they cannot disagree."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from tierline.errors import BadValue
from tierline.inputs.date_formats import CALENDARS, parse_formatted_date
from tierline.inputs.schema import UNSEEN, Cells, Field, Unscorable
from tierline.inputs.values import (
    LARGEST_NUMBER,
    MAX_TEXT_LENGTH,
    Notation,
    beyond_doubt,
    cased_key,
    category_key,
    is_nan_word,
    parse_date,
    parse_number,
    text_key,
)

# A checked value: a number, a category's text as it was sent, a date, or null.
Clean = float | str | date | None
EPOCH = date(1970, 1, 1).toordinal()
DEAD_END = "has a value that the imported model has no score for, together with the applicant's other values"


def reader(field: Field, notation: Notation) -> Callable[[Any], Clean]:
    """Return the function that turns a raw value into a clean one, or raises `BadValue`."""
    read = {"number": _number_reader, "category": _category_reader, "date": _date_reader}[field.kind](field, notation)
    return _refusing(read, field, field.unscorable) if field.unscorable else read


def encoder(field: Field) -> Callable[[Any], float]:
    """Return the function that turns a clean value into its cell of the values matrix."""
    if field.kind == "category":
        by_key: dict[str | None, float] = {None: math.nan} | field.positions
        if field.match_case:
            by_key = {None: math.nan} | {cased_key(it): float(at) for at, it in enumerate(field.categories)}
        by_spelling = by_key | {it: float(at) for at, it in enumerate(field.categories)}

        def encode(text: Any) -> float:
            if (cell := by_spelling.get(text)) is not None:
                return cell
            key = category_key(text, field.positions)
            return by_key.get(cased_key(text) if key and field.match_case else key, UNSEEN)

        return encode
    if field.kind == "date":
        return lambda day: math.nan if day is None else float(day.toordinal() - EPOCH)
    return lambda number: math.nan if number is None else number


def decode(field: Field, cell: float) -> float | str | None:
    """Turn a cell of the values matrix into a JSON value that reads back as the same cell."""
    if math.isnan(cell):
        return None
    if field.kind == "category":
        return field.categories[int(cell)]
    if field.kind == "date":
        return date.fromordinal(int(cell) + EPOCH).isoformat()
    return int(cell) if cell.is_integer() else cell


def accepted_range(field: Field) -> tuple[float, float]:
    return (
        -LARGEST_NUMBER if field.minimum is None else field.minimum,
        LARGEST_NUMBER if field.maximum is None else field.maximum,
    )


def dead_ends(fields: Iterable[Field]) -> list[tuple[str, tuple[Cells, ...]]]:
    """List each path on which an imported tree gives no result, with the field that it has no branch for."""
    return [(field.name, path) for field in fields if field.unscorable for path in field.unscorable.dead_ends]


def is_named_nan(field: Field, text: str) -> bool:
    """Whether the text is a category that is spelt like NaN, such as the province of Nan."""
    return "nan" in field.positions and is_nan_word(text)


def _refusing(read: Callable[[Any], Clean], field: Field, unscorable: Unscorable) -> Callable[[Any], Clean]:
    encode, is_category = encoder(field), field.kind == "category"

    def read_scorable(value: Any) -> Clean:
        cell = encode(clean := read(value))
        if math.isnan(cell):
            fault = "must not be null" if unscorable.null else None
        elif is_category:
            fault = "must be a category that the model lists" if unscorable.unseen and cell == UNSEEN else None
        elif unscorable.fractions and not cell.is_integer():
            fault = "must be a whole number"
        else:
            fault = next((_not_within(low, high) for low, high in unscorable.ranges if low <= cell <= high), None)
        if fault:
            raise BadValue(f"{fault}, or the imported model has no score for it")
        return clean

    return read_scorable


def _not_within(low: float, high: float) -> str:
    """An end that is left out of a range is stored as the next float, so the shorter number of the two is named."""
    above, below = math.nextafter(high, math.inf), math.nextafter(low, -math.inf)
    upper = f"at least {above:.15g}" if len(repr(above)) < len(repr(high)) else f"over {high:.15g}"
    lower = f"at most {below:.15g}" if len(repr(below)) < len(repr(low)) else f"under {low:.15g}"
    return "must be " + " or ".join([*[lower] * (low > -LARGEST_NUMBER), *[upper] * (high < LARGEST_NUMBER)])


def _checked_text(text: str) -> str:
    if len(text) > MAX_TEXT_LENGTH:
        raise BadValue(f"must be at most {MAX_TEXT_LENGTH:,} characters long")
    if not text.isprintable() and any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise BadValue("must not hold NUL or broken Unicode characters")
    if is_nan_word(text):
        raise BadValue("must not be NaN; send null if it is not known")
    return text


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _finite(value: Any) -> float:
    try:
        # A narrow float stands for its shortest decimal. Widened as it is, 0.4 would be 0.4000000059.
        number = float(str(value) if isinstance(value, np.float32 | np.float16) else value)
    except (OverflowError, ValueError):
        number = math.nan
    if not -LARGEST_NUMBER <= number <= LARGEST_NUMBER:
        raise BadValue(f"must be a finite number within ±{LARGEST_NUMBER:g}; send null if it is not known")
    return number


def _number_reader(field: Field, notation: Notation) -> Callable[[Any], Clean]:
    low, high = accepted_range(field)

    def read(value: Any) -> Clean:
        if (type(value) is float or type(value) is int) and low <= value <= high:
            return float(value)
        if isinstance(value, str):
            value = parse_number(_checked_text(value), notation, field.unit)
        if value is None:
            return None
        if not _is_number(value):
            raise BadValue("must be a number, or null if it is not known")
        number = _finite(value)
        if low <= number <= high or number in field.special_codes:
            return number
        raise BadValue(f"must be at least {low:g}" if number < low else f"must be at most {high:g}")

    return read


def _category_reader(field: Field, notation: Notation) -> Callable[[Any], Clean]:
    spellings = frozenset(field.categories)

    def read(value: Any) -> Clean:
        if isinstance(value, str):
            if value in spellings or is_named_nan(field, value):
                return value
            return value if _checked_text(value).strip() else None
        if value is None:
            return None
        if isinstance(value, bool | np.bool_):
            return text_key(bool(value))
        if not _is_number(value):
            raise BadValue("must be text or a number, or null if it is not known")
        number = _finite(value)
        # A long code has digits that a float would lose.
        return text_key(int(value) if isinstance(value, Integral | Decimal) and value == int(value) else number)

    return read


def _date_reader(field: Field, notation: Notation) -> Callable[[Any], Clean]:
    def parse(text: str) -> date | None:
        if field.date_format:
            return parse_formatted_date(text, field.date_format, notation)
        return parse_date(text, notation)

    # A placeholder that is a date matches in any spelling. Another, such as 0000-00-00, matches as text.
    blank_texts, blank_days = frozenset(map(text_key, field.placeholders)), set()
    for placeholder in field.placeholders:
        with suppress(BadValue):
            blank_days.add(parse(placeholder))

    def read(value: Any) -> Clean:
        if _is_number(value) and ((number := _finite(value)).is_integer() or field.date_format in CALENDARS):
            value = str(int(value)) if number.is_integer() else beyond_doubt(repr(number))
        if isinstance(value, str):
            text = _checked_text(value)
            value = None if blank_texts and text_key(text) in blank_texts else parse(text)
        elif isinstance(value, datetime):
            value = value.date()
        elif not (value is None or isinstance(value, date)):
            raise BadValue("must be a date, such as 2024-03-31, or null if it is not known")
        return None if value in blank_days else value

    return read
