"""Give each column of a book a type and a role, with the reason."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tierline.errors import BadTable
from tierline.inputs.date_formats import DateFormat
from tierline.inputs.frames import read_column
from tierline.inputs.schema import Field, Kind
from tierline.inputs.values import DAY_FIRST_HINT, DECIMAL_HINT, NULL_WORDS, is_null_word
from tierline.runtime.arrays import Floats
from tierline.tables.reader import Table
from tierline_training.datasets.cells import list_categories
from tierline_training.datasets.kinds import Guess, are_percentages, guess_kind
from tierline_training.datasets.special_codes import find_special_codes
from tierline_training.drafting.date_values import FormatGuess, find_placeholders, guess_date_format
from tierline_training.drafting.protected import age_bands, looks_like_ages
from tierline_training.recipes.columns import Role
from tierline_training.vocabulary.patterns import is_rate, suggests
from tierline_training.vocabulary.roles import protected_by_name, protected_by_values
from tierline_training.vocabulary.words import words_of

_MOST_CATEGORIES = 1000
_MOST_GROUPS = 50
_FEW_VALUES = 12
_MOST_LOANS_EACH = 30
_FEWEST_FILLED = 10


@dataclass
class ColumnDraft:
    name: str
    kind: Kind | None
    why: str
    role: Role = "feature"
    settings: dict[str, Any] = field(default_factory=dict)
    cells: Floats = field(default_factory=lambda: np.empty(0))
    problem: str | None = None
    """Cells that training will refuse."""
    date_guess: FormatGuess | None = None
    categories: tuple[str, ...] = ()

    def set_role(self, role: Role, why: str) -> "ColumnDraft":
        self.role, self.why = role, why
        return self


def draft_column(
    series: pl.Series, table: Table, kind: Kind | None = None, date_format: DateFormat | None = None
) -> ColumnDraft:
    name = series.name
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Time, pl.Duration):
        return ColumnDraft(name, None, f"It holds {series.dtype.base_type()} values, which no model reads.", "excluded")
    filled = _filled(series)
    if filled.is_empty():
        return ColumnDraft(name, None, "It is empty.", "excluded")
    if len(filled) < min(_FEWEST_FILLED, len(series) / 20):
        return ColumnDraft(name, None, f"It is empty in all rows but {len(filled)}, too few to learn from.", "excluded")
    guess = Guess(kind) if kind else guess_kind(series, table.notation)
    n_values = filled.n_unique()
    dates = (
        guess_date_format(filled, table.notation, kind == "date", date_format) if kind or guess.kind != "date" else None
    )
    if dates and dates.is_usable:
        guess = Guess("date")
    if guess.kind != "date" and (identifier := _as_identifier(filled, n_values, guess, len(series))):
        return identifier
    if dates and not dates.is_usable:
        return ColumnDraft(name, None, dates.doubt, "excluded", problem=f"{name}: {dates.doubt}")
    attribute = protected_by_name(name)
    if guess.kind == "number" and not guess.unit and _holds_codes(filled, n_values, attribute):
        guess = Guess("category")
    if suggests(name, "postcode") and not words_of(name).endswith(" type"):
        return ColumnDraft(name, "category", "A postcode or a small area can stand in for race or origin.", "excluded")
    if guess.kind == "category" and (why := _as_text(filled, n_values)):
        return ColumnDraft(name, "category", why, "excluded")
    categories = list_categories(series, table.notation, None) if guess.kind == "category" else ()
    as_field = Field(
        name=name, kind=guess.kind, unit=guess.unit, categories=categories, date_format=dates and dates.formats[0]
    )
    draft = _read(series, table, as_field)
    draft.why = _describe(draft, len(categories) or n_values, guess) + (dates.why if dates else "")
    draft.date_guess, draft.categories = dates, categories
    if draft.settings["placeholders"]:
        draft.why += " The placeholders stand for no date."
    if codes := [category for category in categories if is_null_word(category)]:
        draft.settings["not_missing"] = codes
        draft.why += f" CHECK: {codes[0]} is read as a place. If it means missing, write not_missing = []."
    # One value beside many empty cells is a flag.
    is_flag = len(filled) < len(series) * (1 if guess.kind == "category" else 0.95)
    varies = np.fmax.reduce(draft.cells) > np.fmin.reduce(draft.cells)
    if not (kind or draft.problem or varies or is_flag):
        return draft.set_role("excluded", "It has only one value.")
    if attribute:
        return _protect(draft, f"Its name suggests {attribute}", n_values)
    if attribute := protected_by_values(categories):
        return _protect(draft, f"Its values suggest {attribute}", n_values)
    if guess == Guess("number") and not suggests(name, "measured") and looks_like_ages(draft.cells):
        return _protect(draft, "Its values suggest age", n_values)
    if suggests(name, "weight") and guess.kind == "number" and (draft.cells >= 0).all():
        return draft.set_role(
            "weight", "Its name suggests a sample weight. CHECK, since every figure will be weighted."
        )
    if guess.kind == "number":
        _refine_number(draft)
        if not guess.unit and is_rate(name) and are_percentages(draft.cells, draft.settings.get("special_codes", ())):
            draft.settings["unit"] = "%"
            draft.why += ' Its name and size suggest percentages; if they are not, write unit = "".'
    return draft


def retyped(column: ColumnDraft, table: Table, kind: Kind) -> None:
    """Read the column again as this kind, which an imported model has settled."""
    series = table.frame[column.name]
    categories = list_categories(series, table.notation, None) if kind == "category" else ()
    unit = guess_kind(series, table.notation).unit if kind == "number" else None
    again = _read(series, table, Field(name=column.name, kind=kind, unit=unit, categories=categories))
    column.kind, column.categories = kind, categories
    column.settings, column.cells, column.problem = again.settings, again.cells, again.problem


def _filled(series: pl.Series) -> pl.Series:
    filled = series.drop_nulls()
    if series.dtype == pl.String:
        short = filled.filter(filled.str.contains(r"^\D*$")).unique()
        blanks = short.filter(short.str.strip_chars().str.to_lowercase().is_in([*NULL_WORDS, "nan"]))
        return filled.filter(~filled.is_in(blanks.implode()))
    return filled.drop_nans() if series.dtype.is_float() else filled


def _as_identifier(filled: pl.Series, n_values: int, guess: Guess, n_rows: int) -> ColumnDraft | None:
    name = filled.name
    if suggests(name, "personal") and n_values > 2:
        return ColumnDraft(name, None, "Its name suggests a detail that identifies a person.", "excluded")
    names_a_party = suggests(name, "party_code") and n_values > _FEW_VALUES
    if suggests(name, "id", "numbered") or names_a_party:
        if n_values == len(filled) and len(filled) * 2 > n_rows:
            return ColumnDraft(name, None, "Named like an id, and no two rows share a value.", "id")
        # A lender's own company code, or that of the user who keyed the loan in, recurs far more than a borrower's.
        if names_a_party and (n_values > 4 * _MOST_GROUPS or len(filled) <= _MOST_LOANS_EACH * n_values):
            return ColumnDraft(
                name, None, "It names the borrower, whose loans stay on one side of a split.", "borrower"
            )
        if n_values * 2 > len(filled) and len(filled) * 2 > n_rows:
            return ColumnDraft(name, None, "Named like an id. Rows that share one stay on one side of a split.", "id")
        if n_values > _MOST_GROUPS:
            return ColumnDraft(name, None, "Its name suggests an id, which says nothing about risk.", "excluded")
    if n_values == n_rows >= 20 and not guess.unit and _looks_like_ids(filled, guess.kind):
        return ColumnDraft(name, None, "Every row has its own value, as with an id.", "id")
    return None


def _looks_like_ids(distinct: pl.Series, kind: Kind) -> bool:
    """Tell whether values that never repeat are identifiers, and not measurements."""
    texts = distinct.head(2000).cast(pl.String).str.strip_chars()
    if kind == "category":
        return not texts.str.contains(r"\s").any()
    if texts.str.contains(r"^0\d+$").any() and not suggests(distinct.name, "measured"):
        return True
    numbers = distinct.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
    if not (numbers == np.floor(numbers)).all():
        return False
    # So many amounts in so narrow a range would have repeats.
    spread = 2 * np.subtract(*np.quantile(numbers, [0.75, 0.25]))
    long_and_even = numbers.min() >= 1e7 and texts.str.len_chars().n_unique() == 1 and len(numbers) > 200
    return bool(len(numbers) ** 2 > 20 * spread or (np.diff(numbers) > 0).all() or long_and_even)


def _holds_codes(filled: pl.Series, n_values: int, attribute: str | None) -> bool:
    name = filled.name
    texts = filled.head(2000).cast(pl.String).str.strip_chars()
    if not texts.str.contains(r"^-?\d+(\.0*)?$").all():
        return False
    if suggests(name, "counted"):
        return False
    named = suggests(name, "coded", "id") or attribute not in (None, "age")
    if words_of(name).endswith(("code", "branch")) or (named and n_values <= _MOST_GROUPS):
        return True
    is_padded = texts.str.contains(r"^0\d").any() and n_values <= _MOST_GROUPS
    return is_padded and not (suggests(name, "quantity", "measured") or _count_up(texts))


def _count_up(texts: pl.Series) -> bool:
    """Tell whether padded numbers run from 00 without a gap, as a count does. Codes start at 01, or skip."""
    numbers = texts.cast(pl.Float64).to_numpy()
    numbers = numbers[~np.isin(numbers, find_special_codes(numbers))]
    return bool(np.isin(np.arange(max(3, min(np.quantile(numbers, 0.9), _MOST_GROUPS))), numbers).all())


def _as_text(filled: pl.Series, n_values: int) -> str | None:
    lengths = filled.head(2000).cast(pl.String).str.len_chars().to_numpy()
    if n_values > 20 and (lengths.mean() > 60 or n_values * 2 > len(filled)):
        return f"It is free text or a reference, with {n_values:,} different values."
    lone = int((filled.unique_counts() == 1).sum())
    if n_values > _MOST_CATEGORIES or (n_values > 2 * _MOST_GROUPS and lone > 0.02 * len(filled)):
        return f"It has {n_values:,} different values, so many applicants would bring one that the model has not seen."
    return None


def _read(series: pl.Series, table: Table, as_field: Field) -> ColumnDraft:
    column = read_column(series, as_field, table.notation)
    placeholders = find_placeholders(series, column, as_field.date_format) if as_field.kind == "date" else []
    if placeholders:
        column = read_column(series, as_field.model_copy(update={"placeholders": placeholders}), table.notation)
    settings = {"unit": as_field.unit, "date_format": as_field.date_format, "placeholders": placeholders or None}
    draft = ColumnDraft(as_field.name, as_field.kind, "", settings=settings, cells=column.cells)
    if column.problems:
        row = min(column.problems)
        message = column.problems[row]
        place = f"In line {table.lines[row]}, {as_field.name} ({str(series[row])[:40]!r}) {message}"
        if message.endswith((DECIMAL_HINT, DAY_FIRST_HINT)):
            raise BadTable(f"{place}.")
        others = f" (and in {len(column.problems) - 1:,} more rows)" if len(column.problems) > 1 else ""
        remedy = "Correct the book" + (
            "" if as_field.kind == "category" else ", or list the word in `missing` under [book]"
        )
        draft.problem = f"{place}{others}. {remedy}."
    return draft


def _describe(draft: ColumnDraft, n_values: int, guess: Guess) -> str:
    nouns = {"category": "category" if n_values == 1 else "categories", "date": "dates", "number": "different numbers"}
    what = f"{n_values:,} {nouns[guess.kind]}" + (f", written with {guess.unit}" if guess.unit else "")
    missing = float(np.isnan(draft.cells).mean())
    return what + (f"; {'under 1%' if missing < 0.01 else f'{missing:.0%}'} missing." if missing else ".")


def _protect(draft: ColumnDraft, clue: str, n_values: int) -> ColumnDraft:
    if draft.kind == "category" and n_values > _MOST_GROUPS:
        return draft.set_role("excluded", f"{clue}, and it has too many values to report fairness by.")
    if draft.kind == "number":
        # Otherwise an age of 999 would count among the oldest.
        draft.settings["special_codes"] = list(find_special_codes(draft.cells)) or None
    draft.set_role("protected", f"{clue}, so it is watched for fairness and not scored.")
    if clue.endswith(" age") and draft.kind == "number":
        ages = draft.cells[~np.isin(draft.cells, draft.settings["special_codes"] or ())]
        draft.settings["bands"], remark = age_bands(draft.name, ages)
        draft.why += remark
    return draft


def _refine_number(draft: ColumnDraft) -> None:
    lowest, highest = np.fmin.reduce(draft.cells), np.fmax.reduce(draft.cells)
    if codes := find_special_codes(draft.cells):
        draft.settings["special_codes"] = list(codes)
        draft.why += " The special codes are repeated values that stand apart from its range."
    elif suggests(draft.name, "loan_year") and 1950 < lowest <= highest < 2100:
        draft.set_role("excluded", "It is a calendar year, and later applicants will come from later years.")
