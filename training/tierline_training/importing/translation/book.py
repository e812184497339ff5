"""The book's columns, as a foreign model asks for them."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import polars as pl

from tierline.inputs.frames import as_written, read_column
from tierline.inputs.names import find_column
from tierline.inputs.schema import Derived, Field, Operation
from tierline.inputs.values import is_null_word, text_key
from tierline.policy.rules import suggestion
from tierline.runtime.arrays import Floats
from tierline.tables.reader import Table
from tierline_training.datasets.cells import MAX_CATEGORIES, list_categories, unit_of
from tierline_training.datasets.kinds import guess_kind
from tierline_training.datasets.labels import abridged
from tierline_training.importing.translation.signals import INVALID, BadModel, Signal, key_of, to_number


class BookColumns:
    def __init__(self, table: Table) -> None:
        self.table, self.notation = table, table.notation
        self.derived: dict[str, Derived] = {}
        """What the model works out from two columns."""
        # Readers ask the same of a column at each node of each tree.
        self.is_text, self.has_nulls = cache(self._is_text), cache(self._has_nulls)
        self.categories = cache(self._categories)

    def find(self, name: str) -> str | None:
        return find_column(name, self.table.frame.columns)

    def require(self, names: Iterable[str]) -> list[str]:
        """Return the book's spelling of each name."""
        found = [(name, self.find(name)) for name in names]
        if absent := [name[:80] for name, header in found if header is None]:
            hint = suggestion(absent[0], self.table.frame.columns)
            raise BadModel(
                f"The model reads columns that the book does not have: {abridged(absent)}.{hint} "
                "Add or rename them in the book, with the values that the model is given."
            )
        return [str(header) for _, header in found]

    def derive(self, operation: Operation, first: str, second: str) -> Signal:
        name = f"{operation} of {first} and {second}"
        self.derived.setdefault(name, Derived(name=name, operation=operation, sources=(first, second)))
        return Signal(name, ())

    def has_empty_cells(self, name: str) -> bool:
        return self.table.frame[name].null_count() > 0

    def has_spaces(self, name: str) -> bool:
        return any(not it.strip() for it in self.null_words(name))

    def null_words(self, name: str) -> list[str]:
        """List the texts, such as "?", that Tierline reads as null and a model may have learnt as categories."""
        series = self.table.frame[name]
        return sorted(filter(is_null_word, series.drop_nulls().unique())) if series.dtype == pl.String else []

    def has_categories(self, name: str) -> bool:
        return self.table.frame[name].n_unique() <= MAX_CATEGORIES

    def holds_text(self, signal: Signal) -> bool:
        if signal.is_finite:
            return any(isinstance(cell, str) for cell in signal.cells)
        return bool(self.find(signal.field)) and self.is_text(signal.field) and not self.is_boolean(signal.field)

    def is_boolean(self, name: str) -> bool:
        if name in self.derived or not self.is_text(name) or self.table.frame[name].n_unique() > 8:
            return False
        return bool(keys := set(map(text_key, self.categories(name)))) and keys <= {"true", "false"}

    def values_of(self, signal: Signal) -> list[Any]:
        """List the values that a signal takes in the book, spelt as a library would have been given them."""
        own = [cell for cell in signal.cells if isinstance(cell, str | int | float)]
        if signal.is_finite:
            return list(dict.fromkeys(int(it) if isinstance(it, float) and it.is_integer() else it for it in own))
        series, listed = self.table.frame[signal.field], set(self.categories(signal.field))
        counted = as_written(series).drop_nulls().alias("value").value_counts(name="rows").sort("rows", "value")
        spellings = {key_of(value): value for value in counted["value"] if key_of(value) in listed}
        # A spreadsheet's 3.0 and TRUE were 3 and True in pandas.
        plain = {"true": "True", "false": "False"}
        return own + [
            plain.get(key) or (value if to_number(key) is INVALID or str(value).isdigit() else key)
            for key, value in spellings.items()
        ]

    def amounts(self, name: str) -> Floats:
        series = self.table.frame[name]
        field = Field(name=name, kind="number", unit=unit_of(series, None, self.notation))
        return read_column(series, field, self.notation).cells

    def _is_text(self, name: str) -> bool:
        series = self.table.frame[name]
        return series.null_count() < len(series) and guess_kind(series, self.notation).kind != "number"

    def _has_nulls(self, name: str) -> bool:
        if derived := self.derived.get(name):
            return any(map(self.has_nulls, derived.sources))
        cells = read_column(self.table.frame[name], Field(name=name, kind="category"), self.notation).cells
        return bool(pl.Series(cells).is_nan().any())

    def _categories(self, name: str) -> tuple[str, ...]:
        """List every spelling that a model could tell from the others."""
        return tuple(map(key_of, list_categories(self.table.frame[name], self.notation, None, match_case=True)))
