"""Match a library model's named inputs to the book's columns, and lay those out again for the library to score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tierline_training.datasets.labels import abridged
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.signals import BadModel, Signal, key_of

Columns = Mapping[str, NDArray[Any]]
AS_TEXT: tuple[Any, ...] = ()
"""In place of a list of categories: the library takes this input as text."""


@dataclass(frozen=True)
class _Dummy:
    """An input that `pandas.get_dummies` made. A category of None marks null."""

    column: str
    category: str | None


class NamedInputs:
    """An input that the book lacks is an error only once it is found to be read."""

    def __init__(self, own: Sequence[str], n_inputs: int, given: Sequence[str], book: BookColumns) -> None:
        names = list(given or own)
        if len(names) != n_inputs:
            had = f"{len(names):,} names were given" if names else "does not name them"
            raise BadModel(
                f"The model has {n_inputs:,} inputs, and {had}. "
                "List the book's column for each, in the model's order, as its features (--features)."
            )
        self._book, self._own = book, list(own)
        self._dummies = [None if book.find(name) else self._dummy(name) for name in names]
        self.signals = [
            _indicator(dummy) if dummy else Signal(book.find(name) or name)
            for name, dummy in zip(names, self._dummies, strict=True)
        ]

    @property
    def notes(self) -> list[str]:
        dummies = [dummy.column for dummy in self._dummies if dummy]
        absent = [
            f"{it.category!r} of {it.column}"
            for it in self._dummies
            if it and it.category is not None and it.category not in self._book.categories(it.column)
        ]
        doubt = f" No loan has {abridged(absent)}. If the book spells one otherwise, those loans' PDs are wrong."
        return [
            f"By their names, {len(dummies):,} of its inputs were taken for one-hot columns of "
            f"{abridged(sorted(set(dummies)))}. Its library cannot confirm that; the lender's own scores can."
            + doubt
            * bool(absent)
        ] * bool(dummies)

    def frame(self, columns: Columns, categories: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
        """A field with `categories` becomes a pandas category. One that the model never reads is left empty."""
        empty = np.full(len(next(iter(columns.values()))), np.nan)
        laid_out = {}
        for at, (signal, dummy) in enumerate(zip(self.signals, self._dummies, strict=True)):
            values = pd.Series(column := columns.get(signal.field, empty), dtype=column.dtype)
            listed = categories.get(signal.field)
            if dummy:
                keys = values.map(key_of, na_action="ignore")
                values = (keys.isna() if dummy.category is None else keys == key_of(dummy.category)).astype(float)
            elif listed is AS_TEXT:
                values = values.map(str).astype(object)
            elif listed is not None:
                values = pd.Series(pd.Categorical(values.where(values.isin(listed)), listed))
            elif values.dtype == object and not any(isinstance(value, str) for value in values):
                values = values.astype(float)
            laid_out[at] = values
        frame = pd.DataFrame(laid_out)
        return frame.set_axis(self._own, axis=1) if self._own else frame

    def _dummy(self, name: str) -> _Dummy | None:
        for cut in (at for at in range(len(name) - 2, 0, -1) if name[at] in "_="):
            if (column := self._book.find(name[:cut])) and self._book.has_categories(column):
                suffix, listed = name[cut + 1 :], self._book.categories(column)
                # LightGBM writes each space in a name as an underscore.
                alike = [it for it in listed if it == key_of(suffix)]
                alike = alike or [it for it in listed if it.replace(" ", "_") == suffix.strip("_")]
                if alike or suffix == "nan":
                    return _Dummy(column, alike[0] if alike else None)
                if self._book.is_text(column) and self._has_sibling(name[: cut + 1], listed):
                    return _Dummy(column, suffix)
        return None

    def _has_sibling(self, prefix: str, categories: Sequence[str]) -> bool:
        """A category that the book lacks is believed only beside one that it has, as `grade_score` is no dummy."""
        suffixes = {name.removeprefix(prefix).replace("_", " ").strip() for name in self._own}
        return any(category.replace("_", " ") in suffixes for category in categories)


def _indicator(dummy: _Dummy) -> Signal:
    table = {} if dummy.category is None else {dummy.category: 1.0}
    return Signal(dummy.column).lookup(table, 0.0).filled(float(dummy.category is None))
