"""Tell what kind of values a book's column holds. Only training asks: in scoring, the bundle's schema decides."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from tierline.errors import BadValue
from tierline.inputs.schema import Kind
from tierline.inputs.values import DoubtfulValue, Notation, is_null_word, parse_date, split_number

_DISTINCT_LOOKED_AT = 400
# A few stray words do not make amounts a category. They are reported, by line, when the column is read.
_LEAST_SHARE = 0.9
_FEWEST_AMOUNTS = 16
# Often, but not always, missing: to an accountant a dash is zero. So a recipe has to list them.
_STAND_INS = ["-", "--", "none", "unknown", "missing", "not available", "not known", "no data", "nd", "xna", "#null!"]


@dataclass(frozen=True, slots=True)
class Guess:
    kind: Kind
    unit: str | None = None
    """What the book writes beside the numbers, such as "%" or "months"."""


def guess_kind(series: pl.Series, notation: Notation) -> Guess:
    if series.dtype.is_numeric():
        return Guess("number")
    if series.dtype in (pl.Date, pl.Datetime):
        return Guess("date")
    if series.dtype != pl.String:
        return Guess("category")
    filled = series.drop_nulls()
    sample = filled.gather_every(max(1, len(filled) // 20_000)).alias("text")
    counts = sample.to_frame().group_by("text", maintain_order=True).len().head(_DISTINCT_LOOKED_AT)
    rows, distinct = Counter[Guess](), Counter[Guess]()
    for text, count in counts.iter_rows():
        if not is_null_word(text) and text.strip().casefold() not in _STAND_INS:
            guess = _guess_value(text, notation)
            rows[guess] += count
            distinct[guess] += 1
    if rows[Guess("date")] >= _LEAST_SHARE * rows.total() > 0:
        return Guess("date")
    numbers = [guess for guess, _ in rows.most_common() if guess.kind == "number"]
    units = [guess.unit for guess in numbers if guess.unit]
    n_numbers = sum(distinct[guess] for guess in numbers)
    # Bands such as "< 1 year, 2 years, 10+ years" and codes such as "1, 2, 3, X" are categories.
    mostly = sum(rows[guess] for guess in numbers) >= _LEAST_SHARE * rows.total() and n_numbers >= _FEWEST_AMOUNTS
    coded_blanks = n_numbers > 50 and distinct.total() - n_numbers <= 3
    stood_in = counts["text"].str.strip_chars().str.to_lowercase().is_in(_STAND_INS).any()
    if stood_in and n_numbers < _FEWEST_AMOUNTS:
        return Guess("category")
    if (n_numbers == distinct.total() and len(units) < 2) or mostly or coded_blanks:
        return Guess("number", units[0] if units else None)
    return Guess("category")


def find_missing_words(frame: pl.DataFrame, notation: Notation) -> list[str]:
    """The words that a book writes in place of a number or a date, beyond those that always mean missing."""
    found = set()
    for series in frame.select(pl.col(pl.String)):
        words = series.filter(series.str.contains(r"^\D{1,20}$")).unique().str.strip_chars().str.to_lowercase()
        if (stand_ins := set(words).intersection(_STAND_INS)) and guess_kind(series, notation).kind != "category":
            found |= stand_ins
    return sorted(found)


def _guess_value(text: str, notation: Notation) -> Guess:
    try:
        return Guess("number", split_number(text, Notation(decimal=notation.decimal or "."))[1])
    except BadValue:
        pass
    try:
        parse_date(text, notation)
    except BadValue as problem:
        return Guess("date" if isinstance(problem, DoubtfulValue) else "category")
    return Guess("date")
