"""Assign a target column's values to classes. A value is counted as good only when there is a sign that it is."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tierline.decision import TIERS
from tierline.inputs.values import Notation, text_key
from tierline.runtime.arrays import Floats, Integers
from tierline.tables.reader import Table
from tierline_training.datasets.cells import read_categories
from tierline_training.datasets.end_dates import are_younger
from tierline_training.datasets.labels import NOT_KNOWN, label_rows
from tierline_training.recipes.columns import Target
from tierline_training.recipes.document import BadRecipe
from tierline_training.vocabulary.patterns import pattern, suggests
from tierline_training.vocabulary.words import words_of

_MOST_VALUES = 50
_NO_CLASS = "CHECK: set aside, since its class was not given"
_NEGATED = r"\b(not|non|no|never|partly|partially) "


@dataclass(frozen=True)
class TargetValues:
    """Holds the target's values as the modeller classed them."""

    bad: tuple[str, ...] = ()
    good: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    tiers: tuple[tuple[str, ...], ...] = ()
    open: tuple[str, ...] = ()


@dataclass(frozen=True)
class ClassedValue:
    value: str
    rows: int
    why: str


@dataclass
class TargetDraft:
    column: str
    lists: dict[str, list[ClassedValue]]
    warnings: list[str] = field(default_factory=list)

    def labels(self, table: Table) -> Integers:
        lists = {name: [it.value for it in values] for name, values in self.lists.items()}
        return label_rows(table.frame, Target.model_validate({"column": self.column, **lists}), table.notation)


def draft_target(series: pl.Series, target_values: TargetValues, notation: Notation) -> TargetDraft:
    named = [
        *target_values.bad,
        *target_values.good,
        *target_values.open,
        *target_values.unknown,
        *(value for tier in target_values.tiers for value in tier),
    ]
    values, cells = read_categories(series, notation, named)
    if len(values) > _MOST_VALUES:
        raise BadRecipe(
            f"{series.name} has {len(values):,} different values, too many for a target. Name a column of outcomes "
            "or tiers; to band a number, write worst_of and bands under [target] in a recipe."
        )
    counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64), minlength=len(values)).tolist()
    rows = dict(sorted(zip(values, counts, strict=True), key=lambda item: -item[1]))
    n_empty = int(np.isnan(cells).sum())
    if n_empty and "" in target_values.good:
        rows[""] = n_empty
    classes = {"bad": target_values.bad, "good": target_values.good, "open": target_values.open}
    if target_values.tiers:
        classes = dict(zip(TIERS, target_values.tiers, strict=True))
    given = _place_given(series.name, rows, {**classes, "unknown": target_values.unknown})
    draft = TargetDraft(series.name, {name: [] for name in (*classes, "unknown")})
    guesses = {
        value: ("unknown", None) if target_values.tiers else _guess(value, target_values)
        for value in rows
        if value not in given
    }
    undecided = [value for value, (_, why) in guesses.items() if why is None and not suggests(value, "bad_outcome")]
    has_good = target_values.good or any(name == "good" for name, _ in guesses.values())
    if len(undecided) == 1 and not has_good and not target_values.tiers:
        guesses[undecided[0]] = ("good", "it is the only value that is neither bad nor open")
    for value, count in rows.items():
        name, why = (given[value], "as you said") if value in given else guesses[value]
        if why is None:
            draft.warnings.append(_set_aside(series.name, value, count))
        elif value not in given and (name == "bad" or (value in undecided and len(rows) > 2)):
            draft.warnings.append(f"Counted {count:,} rows whose {series.name} is {value!r} as {name}: {why}.")
        draft.lists[name].append(ClassedValue(value, count, why or _NO_CLASS))
    if not target_values.tiers and not (draft.lists["good"] or draft.lists["open"]):
        raise BadRecipe(
            f"No value of {series.name} clearly means a good loan, and open loans are not good loans. "
            f"Name one with --good. Its values are {_listed(rows)}."
            + (f' If its {n_empty:,} empty cells are good loans, give --good "".' if n_empty else "")
        )
    return draft


def find_open_values(draft: TargetDraft, table: Table, booked: Floats) -> None:
    """Count as open each value with no class, and the empty cells, if their loans are younger than the closed ones."""
    if "open" not in draft.lists or not (unknown := (labels := draft.labels(table)) == NOT_KNOWN).any():
        return
    values = [it.value for it in draft.lists["unknown"]]
    categories, cells = read_categories(table.frame[draft.column], table.notation, values)
    unclassed = {it.value: it for it in draft.lists["unknown"] if it.why == _NO_CLASS}
    for value in [*unclassed, ""]:
        rows = unknown & (cells == categories.index(value) if value else np.isnan(cells))
        if not suggests(value, "bad_outcome") and are_younger(rows, labels, booked):
            if value:
                draft.lists["unknown"].remove(unclassed[value])
                draft.warnings.remove(_set_aside(draft.column, value, unclassed[value].rows))
            why = "these loans are younger than the closed ones"
            draft.lists["open"].append(ClassedValue(value, int(rows.sum()), f"CHECK: {why}"))
            shown = repr(value) if value else "empty"
            draft.warnings.append(f"Counted {rows.sum():,} rows whose {draft.column} is {shown} as open: {why}.")


def _set_aside(column: str, value: str, rows: int) -> str:
    return f"Set aside {rows:,} rows whose {column} is {value!r}. If their class is known, move it there."


def _place_given(column: str, rows: dict[str, int], lists: dict[str, tuple[str, ...]]) -> dict[str, str]:
    spellings = {text_key(value): value for value in rows}
    placed: dict[str, str] = {}
    for name, values in lists.items():
        for value in values:
            if (found := spellings.get(text_key(value))) is None:
                raise BadRecipe(f"No row of {column} is {value!r}. Its values are {_listed(rows)}.")
            if placed.setdefault(found, name) != name:
                raise BadRecipe(f"{value!r} was given as both {placed[found]} and {name}. Choose one.")
    return placed


def _guess(value: str, target_values: TargetValues) -> tuple[str, str | None]:
    words = words_of(value)
    for name, values in (
        ("bad", target_values.bad),
        ("good", () if suggests(words, "bad_outcome") else target_values.good),
    ):
        if given := next((given for given in values if _ends_in(words, words_of(given))), None):
            return name, f"it ends in {given!r}"
    if suggests(words, "bad_outcome"):
        negated = re.fullmatch(rf"{_NEGATED}({pattern('bad_outcome').pattern})", words)
        return ("good", "it reads as the opposite of bad") if negated else ("unknown", None)
    if suggests(words, "no_outcome") or re.search(rf"{_NEGATED}({pattern('open_outcome').pattern})", words):
        return "unknown", "it tells of no outcome" if suggests(words, "no_outcome") else None
    if suggests(words, "open_outcome"):
        return "open", "the loan is still running"
    negative = value.strip().startswith("-")
    if (
        (match := pattern("good_outcome").search(words))
        and not negative
        and not re.search(_NEGATED + re.escape(match[0]), words)
    ):
        return "good", "it reads as a good loan"
    return "unknown", None


def _ends_in(words: str, phrase: str) -> bool:
    is_wordy = len(phrase) > 2 and not phrase[0].isdigit()
    return is_wordy and f" {words}".endswith(f" {phrase}") and not re.search(_NEGATED + re.escape(phrase), words)


def _listed(rows: dict[str, int]) -> str:
    return ", ".join(f"{value[:80]!r} ({count:,})" for value, count in rows.items()) or "all empty"
