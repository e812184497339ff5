"""Draft how the test rows are chosen, and find the rows that the rest of the draft may look at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tierline.prediction.hazards import YEAR
from tierline.runtime.arrays import Floats, Integers
from tierline_training.datasets.follow_up import comparable_rows, exposures
from tierline_training.datasets.labels import NOT_KNOWN
from tierline_training.datasets.loading import load_dataset
from tierline_training.datasets.splitting import RowSplit, check_classes, split_rows
from tierline_training.drafting.columns import ColumnDraft
from tierline_training.drafting.timing import TimingDraft
from tierline_training.recipes.document import BadRecipe, Recipe, RecipeFile

AT_RANDOM = ("random", "There is no date of origination, so a fifth of each class is held out.")
_BY_TIME = "The latest fifth of the loans is held out, as the model will meet later applicants."
_TOO_YOUNG = "The latest loans are too young to test on, so a fifth of all the loans is held out."
_TOO_MANY_UNKNOWN = 0.2


class SplitDraft(NamedTuple):
    by: str
    why: str
    warnings: list[str]


def choose_split(recipe: Recipe, timing: TimingDraft, groups: Integers | None, dates: ColumnDraft | None) -> SplitDraft:
    """`recipe` splits at random."""
    why, warnings = AT_RANDOM[1], []
    if dates and recipe.pool:
        why = "The latest book may hold only the approved, so a fifth of all the loans is held out."
    elif dates:
        by_time = recipe.model_copy(update={"split": recipe.split.model_copy(update={"by": "time"})})
        try:
            split = _split(by_time, timing, timing.labels != NOT_KNOWN, groups, dates.cells)
        except BadRecipe:
            split = None
        if split and (timing.ages is None or np.median(timing.ages.seen[split.test]) >= YEAR):
            return SplitDraft("time", _BY_TIME, _unknown_among_latest(recipe, timing, dates.cells, split))
        why = _TOO_YOUNG
        if timing.ages is None:
            why = f"The loans' dates in {dates.name} would leave too few of one class on one side of a split by time."
            why += " Later loans to earlier borrowers cannot be tested on." * bool(recipe.column_for("borrower"))
            warnings.append(f"The split is at random. {why}")
    try:
        _split(recipe, timing, timing.labels != NOT_KNOWN, groups, None)
    except BadRecipe as refusal:
        warnings += [f"`tierline train` will refuse this recipe. {refusal}"] * (not recipe.pool)
    return SplitDraft("random", why, warnings)


def _split(
    recipe: Recipe, timing: TimingDraft, usable: Integers, groups: Integers | None, dates: Floats | None
) -> RowSplit:
    """Split as `train` will, and return places in the book."""
    kept = np.flatnonzero(usable)
    labels = timing.labels[kept].clip(0)
    split = split_rows(recipe, labels, None if groups is None else groups[kept], None if dates is None else dates[kept])
    split = RowSplit(kept[split.training], kept[split.test], split.description)
    if timing.loans:
        check_classes(
            recipe, [timing.loans.labels[rows] for rows in (split.training, split.test)], "Use a later export."
        )
    return split


def _unknown_among_latest(recipe: Recipe, timing: TimingDraft, dates: Floats, split: RowSplit) -> list[str]:
    latest = (dates >= dates[split.test].min()) & (dates <= dates[split.test].max())
    if recipe.target.open or (unknown := (timing.labels[latest] == NOT_KNOWN).mean()) <= _TOO_MANY_UNKNOWN:
        return []
    return [
        f"{unknown:.0%} of the latest loans have no outcome. If they are still running, those that ended early are not "
        "typical: name their status with --open."
    ]


def drafting_rows(
    draft: RecipeFile, columns: Sequence[ColumnDraft], timing: TimingDraft, groups: Integers | None
) -> tuple[Integers, Floats]:
    """Return rows that `train` will fit on, and their labels. There are none if it will refuse to split the book."""
    cells = {column.role: column.cells for column in columns}
    if draft.recipe.pool:
        places = load_dataset(draft).training.positions
        rows = places[places < len(timing.labels)]
    else:
        usable = (timing.labels != NOT_KNOWN) & (cells.get("weight", 1) > 0)
        try:
            rows = _split(draft.recipe, timing, usable, groups, cells.get("date")).training
        except BadRecipe:
            return np.zeros(0, np.int64), np.zeros(0)
    if timing.loans is None:
        return rows, timing.labels[rows].astype(np.float64)
    rows = rows[comparable_rows(timing.loans.labels[rows], exposures(timing.loans, rows)[rows])]
    return rows, timing.loans.labels[rows].astype(np.float64)
