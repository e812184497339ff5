"""Draft how a book's open loans are learnt from: find the end dates, the export's date and the term."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np

from tierline.inputs.readers import EPOCH
from tierline.inputs.values import period_in_name
from tierline.prediction.hazards import MOST_MONTHS, NO_TERM, YEAR
from tierline.runtime.arrays import Floats, Integers
from tierline_training.datasets.end_dates import (
    LoanAges,
    age_loans,
    are_scheduled,
    end_dates,
    had_their_time,
    open_loans_matter,
)
from tierline_training.datasets.follow_up import Watched, watch
from tierline_training.datasets.labels import NOT_KNOWN, OPEN
from tierline_training.datasets.outcomes import FEWEST_MATURE_BAD, end_when_due, outlive_terms, refusal
from tierline_training.drafting.columns import ColumnDraft
from tierline_training.drafting.factors import FactorDraft, set_direction
from tierline_training.recipes.document import BadRecipe
from tierline_training.recipes.timing import MONTHS_PER_UNIT
from tierline_training.vocabulary.meanings import meaning_of
from tierline_training.vocabulary.patterns import suggests
from tierline_training.vocabulary.values import Values

_MOSTLY = 0.8
_LONGEST_TERM_IN_YEARS = 50


@dataclass(frozen=True)
class TimingOptions:
    """Holds what the modeller said. Columns are spelt as the book has them."""

    closed: tuple[str, ...] = ()
    as_of: date | None = None
    term: str | None = None
    horizon: int | None = None


@dataclass
class TimingDraft:
    labels: Integers
    """As `label_rows` gives them, with `NOT_KNOWN` for every row that `train` will set aside."""
    settings: dict[str, tuple[Any, str]] = field(default_factory=dict)
    """The recipe's [timing], with reasons. A key that starts with # is a comment."""
    summary: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ages: LoanAges | None = None
    """If the model is to be of hazards. So are the next two."""
    terms: Integers | None = None
    loans: Watched | None = None


def draft_timing(
    columns: Sequence[ColumnDraft],
    labels: Integers,
    origination: ColumnDraft | None,
    said: TimingOptions,
    pools_open: bool,
) -> TimingDraft:
    """`pools_open` says that a further book has open loans."""
    matter = open_loans_matter(labels)
    without_open = TimingDraft(np.where(labels == OPEN, NOT_KNOWN, labels))
    if not (matter or pools_open or said.closed or said.horizon):
        return without_open
    if origination is None:
        if said.closed or said.horizon:
            raise BadRecipe("End dates need the date on which each loan began. Name its column with --date.")
        if matter:
            raise BadRecipe(refusal(labels, has_dates=False))
        return without_open
    by_name, booked = {column.name: column for column in columns}, origination.cells
    closed = [_date_column(by_name, name) for name in said.closed] or _find_closed(columns, labels, origination)
    snapshot = None if said.as_of else _find_snapshot(columns, origination)
    as_of = said.as_of.toordinal() - EPOCH if said.as_of else snapshot.cells if snapshot else None
    ages = age_loans(labels, booked, end_dates(labels, [it.cells for it in closed]), as_of, None)
    terms, settings = _find_term(columns, ages, said.term)
    if closed and not said.closed and terms is not None and end_when_due(labels, ages.ended, terms, ages.lag):
        closed = []
    if not closed:
        if said.horizon:
            raise BadRecipe(
                "A horizon needs the date on which each loan ended or was last paid. Name it with --closed."
            )
        return _by_cohort(labels, booked, terms, settings) if matter else without_open

    for column in (*closed, *filter(None, [snapshot])):
        column.set_role("excluded", "It dates the outcome, so [timing] reads it and the model does not.").problem = None
    names = [it.name for it in closed]
    why = "As you said." if said.closed else "When each loan ended or was last paid."
    settings = {"closed": (names if len(names) > 1 else names[0], why)} | settings
    horizon = said.horizon or (None if terms is not None else YEAR * (1 + ages.lag // YEAR))
    settings |= _dating(ages, said.as_of, snapshot)
    draft = TimingDraft(np.where(np.isnan(booked), NOT_KNOWN, labels), settings, ages=ages)
    if horizon:
        settings["horizon"] = horizon, "As you said." if said.horizon else "CHECK: no term was found, as with a card."
        if not said.horizon:
            draft.warnings.append(f"No term was found, so the PD is over {horizon} months. Give --term or --horizon.")
    draft.terms = (
        np.full(len(labels), NO_TERM) if terms is None else np.rint(terms).clip(1, MOST_MONTHS).astype(np.int64)
    )
    draft.loans = watch(draft.labels, ages.seen, ages.ended, draft.terms, ages.lag, horizon)
    covered = f"{horizon} months" if horizon else f"each loan's term ({settings['term'][0]})"
    draft.summary = [
        f"Timing: every loan counts for the months that it was seen, to its date in {' or '.join(names)} or to "
        f"{ages.as_of}. The PD is over {covered}."
    ]
    draft.warnings += [
        why.replace("CHECK: ", "") for key, (_, why) in settings.items() if key == "term_unit" and "CHECK" in why
    ]
    return draft


def _date_column(by_name: dict[str, ColumnDraft], name: str) -> ColumnDraft:
    column = by_name.get(name)
    if column is None or column.kind != "date" or column.role == "date" or column.problem:
        cause = (column.problem or column.why) if column else "It is the target."
        raise BadRecipe(f"{name} cannot be the date on which loans ended. {cause}")
    return column


def _find_closed(columns: Sequence[ColumnDraft], labels: Integers, origination: ColumnDraft) -> list[ColumnDraft]:
    """Choose the column that dates the bad loans and, if it is another, the one that dates the repaid."""

    def dates(column: ColumnDraft, label: int) -> bool:
        days = (column.cells - origination.cells)[labels == label]
        # A month's leeway, since a date such as Dec-2011 stands for its first day.
        return len(days) > 0 and (days > -31).mean() >= _MOSTLY and len(np.unique(column.cells[labels == label])) > 2

    def rank(column: ColumnDraft) -> int | None:
        named = (
            at for at, key in enumerate(("default_date", "closing_date", "last_payment")) if suggests(column.name, key)
        )
        # Under any name, a later date that only closed loans have is when they closed.
        only_closed = (labels == OPEN).any() and np.isnan(column.cells[labels == OPEN]).mean() > 0.98
        return next(named, 3 if only_closed else None)

    candidates = [
        column
        for column in columns
        if column.kind == "date" and column is not origination and len(column.cells) and not column.problem
        if not suggests(column.name, "scheduled_date", "snapshot_date") and rank(column) is not None
        if not are_scheduled(labels, column.cells)
    ]
    candidates.sort(key=lambda column: rank(column) or 0)
    for_bad = next((column for column in candidates if dates(column, 1)), None)
    for_good = next((column for column in candidates if dates(column, 0)), None)
    if for_bad is None:
        return []
    return [for_bad] if for_good is None or for_good is for_bad else [for_bad, for_good]


def _find_snapshot(columns: Sequence[ColumnDraft], origination: ColumnDraft) -> ColumnDraft | None:
    for column in columns:
        if (
            column.kind == "date"
            and len(column.cells)
            and not column.problem
            and suggests(column.name, "snapshot_date")
        ):
            later = column.cells - origination.cells > -31
            if later[~np.isnan(origination.cells)].mean() > 0.99:
                return column
    return None


def _find_term(
    columns: Sequence[ColumnDraft], ages: LoanAges, said: str | None
) -> tuple[Floats | None, dict[str, tuple[Any, str]]]:
    """Return each loan's term in months, and the settings that say so."""
    dated = ages.seen >= 0
    seen, ended = ages.seen[dated], ages.ended[dated]
    for column in _term_columns(columns, said):
        cells = np.where(np.isin(column.cells, column.settings.get("special_codes") or ()), np.nan, column.cells)
        cells = np.nan_to_num(cells, nan=float(np.nanmedian(cells)))
        written = column.settings.get("unit") or period_in_name(column.name)
        for unit in [written] if written else _likely_units(cells):
            months = cells * MONTHS_PER_UNIT.get(unit, np.nan)
            if not 0 < np.median(months) <= MOST_MONTHS or outlive_terms(seen, ended, months[dated]):
                continue
            if not np.ptp(cells) and column.role == "excluded":
                return months, {"term": (max(round(months[0]), 1), f"In months. Every loan has it, in {column.name}.")}
            settings = {"term": (column.name, "As you said." if said else "The PD is over each loan's term.")}
            doubt = f"CHECK: {column.name} is read as {unit}. If it is not, correct term_unit under [timing]."
            return months, settings | ({} if written else {"term_unit": (unit, doubt)})
    if said:
        raise BadRecipe(
            f"{said} cannot be the term. It must be a scored column of numbers, in days, weeks, months or years, "
            "which loans do not outlive."
        )
    return None, {}


def _term_columns(columns: Sequence[ColumnDraft], said: str | None) -> Iterator[ColumnDraft]:
    for column in sorted(columns, key=lambda it: not suggests(it.name, "term")):
        if column.kind != "number" or not len(column.cells) or np.isnan(column.cells).all():
            continue
        amounts = column.cells[~np.isnan(column.cells)]
        if column.role == "feature" or (column.role == "excluded" and not np.ptp(amounts)):
            meaning = None if said else meaning_of(column.name, Values.of_numbers(amounts))
            if column.name == said or (meaning and meaning.key == "term" and not suggests(column.name, "running_term")):
                yield column


def _likely_units(cells: Floats) -> list[str]:
    """Order the units that a term of bare numbers may be in. Loans that outlive one rule it out."""
    in_months = (cells % 3 == 0).mean() > _MOSTLY and np.median(cells % 30) > 0
    if (
        not in_months
        and np.isin(cells, (7, 10, 14, 15, 21, 28, 30, 31, 45, 60, 90)).mean() > _MOSTLY
        and cells.min() < 60
    ):
        return ["days", "months"]
    return (
        ["days"]
        if np.median(cells) > MOST_MONTHS
        else ["months", *["years"] * bool(cells.max() <= _LONGEST_TERM_IN_YEARS)]
    )


def _dating(ages: LoanAges, said: date | None, snapshot: ColumnDraft | None) -> dict[str, tuple[Any, str]]:
    """What is only worked out is a comment, so that the recipe also fits a later export."""
    settings: dict[str, tuple[Any, str]] = {"# as_of": (ages.as_of, "The book's latest date, unless you set it.")}
    if said or snapshot:
        settings = {
            "as_of": (snapshot.name, "The day on which each status held.") if snapshot else (said, "As you said.")
        }
    return settings | {"# lag": (ages.lag, "Months until a loan shows as bad, going by the book.")}


def _by_cohort(
    labels: Integers, booked: Floats, terms: Floats | None, settings: dict[str, tuple[Any, str]]
) -> TimingDraft:
    is_column = terms is not None and isinstance(settings["term"][0], str)
    kept = had_their_time(labels, booked, terms if terms is not None and is_column else 0.0)
    if (kept & (labels == 1)).sum() < FEWEST_MATURE_BAD:
        raise BadRecipe(refusal(labels, has_dates=True))
    warning = (
        f"No end dates were found, so only the {kept.sum():,} loans of cohorts that have closed will be used. To learn "
        "from the open loans too, export the date on which each ended or was last paid (init --closed)."
    )
    return TimingDraft(np.where(kept, labels, NOT_KNOWN), settings if is_column else {}, warnings=[warning])


def free_falling_term(factors: Sequence[FactorDraft], term: str | None) -> None:
    """A long loan may be safer in each month, but it has more months, so its PD cannot be promised to fall."""
    for factor in factors:
        if factor.name == term and factor.direction < 0:
            set_direction(factor, 0)
