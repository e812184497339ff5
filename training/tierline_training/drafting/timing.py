"""Draft how a book's open loans are learnt from: find the end dates, the export's date and the term."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import numpy as np

from tierline.inputs.outcomes import ExportColumns
from tierline.inputs.readers import EPOCH
from tierline.inputs.values import period_in_name
from tierline.prediction.hazards import MOST_MONTHS, NO_TERM, YEAR
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.rates import FEWEST_ROWS
from tierline_training.datasets.end_dates import (
    UNDATED,
    LoanAges,
    age_loans,
    are_scheduled,
    end_dates,
    had_their_time,
    open_loans_matter,
)
from tierline_training.datasets.follow_up import Watched, watch, with_delay
from tierline_training.datasets.labels import NOT_KNOWN, OPEN
from tierline_training.datasets.outcomes import (
    FEWEST_MATURE_BAD,
    PURGED,
    UNDATED_POOL,
    end_when_due,
    outlive_terms,
    refusal,
)
from tierline_training.drafting.columns import ColumnDraft
from tierline_training.drafting.factors import FactorDraft, set_direction
from tierline_training.recipes.document import BadRecipe
from tierline_training.recipes.timing import MONTHS_PER_UNIT
from tierline_training.vocabulary.meanings import meaning_of
from tierline_training.vocabulary.patterns import suggests
from tierline_training.vocabulary.values import Values

_MOSTLY = 0.8
_FEWEST_RUNNING = 0.1
_USUAL_DAYS = (7, 10, 14, 15, 21, 28, 30, 31, 45, 60, 90)
_LONGEST_TERM_IN_YEARS = 50


@dataclass(frozen=True)
class TimingOptions:
    """Holds what the modeller said. Columns are spelt as the book has them."""

    closed: tuple[str, ...] = ()
    as_of: date | None = None
    term: str | None = None
    horizon: int | None = None
    hazards: bool = True
    """Whether the model may be one of monthly hazards."""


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

    @property
    def term(self) -> Any:
        """The term's column, or the months that every loan has, or None."""
        return self.settings.get("term", [None])[0]


def draft_timing(
    columns: Sequence[ColumnDraft],
    labels: Integers,
    origination: ColumnDraft | None,
    said: TimingOptions,
    pools_open: bool,
) -> TimingDraft:
    """`pools_open` says that a further book has open loans."""
    matter, asked = open_loans_matter(labels), bool(said.closed or said.horizon)
    without_open = TimingDraft(np.where(labels == OPEN, NOT_KNOWN, labels))
    if origination is None:
        if asked:
            raise BadRecipe("End dates need the date on which each loan began. Name its column with --date.")
        if matter or pools_open:
            raise BadRecipe(refusal(labels, has_dates=False) if matter else UNDATED_POOL)
        return without_open
    by_name, booked = {column.name: column for column in columns}, origination.cells
    closed = [_date_column(by_name, name) for name in said.closed] or _find_closed(columns, labels, origination)
    if not (matter or pools_open or asked or closed):
        return without_open
    snapshot = None if said.as_of else _find_snapshot(columns, origination)
    as_of = said.as_of.toordinal() - EPOCH if said.as_of else snapshot.cells if snapshot else None
    ages = age_loans(labels, booked, end_dates(labels, [it.cells for it in closed]), as_of, None)
    terms, settings = _find_term(columns, labels, ages, said.term)
    if closed and not said.closed and terms is not None and end_when_due(labels, ages.ended, terms, ages.lag):
        closed = []
    if not (closed and said.hazards):
        if said.horizon:
            raise BadRecipe(
                "A horizon needs the date on which each loan ended or was last paid. Name it with --closed."
            )
        return _by_cohort(labels, booked, terms, settings) if matter else without_open
    if not (matter or pools_open or asked or _good_so_far(labels, ages, terms)):
        return without_open

    for column in (*closed, *filter(None, [snapshot])):
        column.set_role("excluded", "It dates the outcome, so [timing] reads it and the model does not.").problem = None
    names = [it.name for it in closed]
    why = "As you said." if said.closed else "When each loan ended or was last paid."
    settings = {"closed": (names if len(names) > 1 else names[0], why)} | settings | _dating(ages, said.as_of, snapshot)
    unusable = np.isnan(booked) | (False if ages.purged is None else ages.purged)
    return _with_hazards(TimingDraft(np.where(unusable, NOT_KNOWN, labels), settings), ages, terms, said.horizon)


def _with_hazards(draft: TimingDraft, ages: LoanAges, terms: Floats | None, horizon: int | None) -> TimingDraft:
    settings, months = draft.settings, np.full(len(ages.seen), NO_TERM)
    if terms is not None:
        months = np.rint(terms).clip(1, MOST_MONTHS).astype(np.int64)
    lag = with_delay(draft.labels, ages.ended, months, ages.lag)
    if horizon:
        settings["horizon"] = horizon, "As you said."
    elif terms is None:
        horizon = YEAR * (1 + lag // YEAR)
        settings["horizon"] = horizon, "CHECK: no term was found, as with a card."
        draft.warnings.append(f"No term was found, so the PD is over {horizon} months. Give --term or --horizon.")
    if "term_unit" in settings:
        draft.warnings.append(settings["term_unit"][1].removeprefix("CHECK: "))
    if ages.purged is not None and ages.purged.any():
        draft.warnings.append(f"{ages.purged.sum():,} loans will be set aside, because {PURGED}.")
    closed, as_of = settings["closed"][0], settings.get("as_of", [None])[0]
    draft.summary = [
        f"Timing: every loan counts for the months that it was seen, to its date in "
        f"{closed if isinstance(closed, str) else ' or '.join(closed)} or to {ages.as_of}"
        + (f" (from {as_of})" if isinstance(as_of, str) else "")
        + (f". The PD is over {horizon} months." if horizon else f". The PD is over the term ({settings['term'][0]}).")
    ]
    return replace(
        draft, ages=ages, terms=months, loans=watch(draft.labels, ages.seen, ages.ended, months, lag, horizon)
    )


def _good_so_far(labels: Integers, ages: LoanAges, terms: Floats | None) -> bool:
    """Tell whether many of the good loans have not ended and are far from due, as under a flag of 0 or 1."""
    if terms is None:
        return False
    running = (labels == 0) & (ages.ended == UNDATED) & (ages.seen >= 0) & (ages.seen < _MOSTLY * terms)
    return bool(running.sum() > _FEWEST_RUNNING * (labels == 0).sum())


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
    """Only an export from the service may have several dates. A date of the last report stops when a loan closes."""
    exported = ExportColumns.among([column.name for column in columns]).status_as_of
    for column in columns:
        if (
            column.kind == "date"
            and len(column.cells)
            and not column.problem
            and suggests(column.name, "snapshot_date")
        ):
            latest = np.nanmax(column.cells)
            is_one_date = (column.cells > latest - 31).mean() > 0.99 and (origination.cells > latest + 31).mean() < 0.01
            if is_one_date or column.name == exported:
                return column
    return None


def _find_term(
    columns: Sequence[ColumnDraft], labels: Integers, ages: LoanAges, said: str | None
) -> tuple[Floats | None, dict[str, tuple[Any, str]]]:
    """Return each loan's term in months, and the settings that say so."""
    loans = (ages.seen >= 0) & (labels != NOT_KNOWN)
    for column in _term_columns(columns, said):
        cells = np.where(np.isin(column.cells, column.settings.get("special_codes") or ()), np.nan, column.cells)
        cells = np.nan_to_num(cells, nan=float(np.nanmedian(cells)))
        written = column.settings.get("unit") or period_in_name(column.name)
        units = [written] if written else _likely_units(cells)
        if unit := _fitting_unit(units, cells[loans], labels[loans], ages.seen[loans], ages.ended[loans]):
            months = cells * MONTHS_PER_UNIT[unit]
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
    """Order the units that a term of bare numbers may be in."""
    in_months = (cells % 3 == 0).mean() > _MOSTLY and np.median(cells % 30) > 0
    in_days = not in_months and np.isin(cells, _USUAL_DAYS).mean() > _MOSTLY and cells.min() < 60
    return [
        *["days"] * bool(in_days),
        "months",
        "weeks",
        "days",
        *["years"] * bool(cells.max() <= _LONGEST_TERM_IN_YEARS),
    ]


def _fitting_unit(units: list[str], cells: Floats, labels: Integers, seen: Integers, ended: Integers) -> str | None:
    """Of the units that loans do not outlive, take that in which most repaid loans end when due, or else the first."""
    on_time: dict[str, int] = {}
    for unit in units:
        months = cells * MONTHS_PER_UNIT.get(unit, np.nan)
        if 0 < np.median(months) <= MOST_MONTHS and not outlive_terms(seen, ended, months):
            # Only loans that are well past due can show that a unit shorter than the first is right.
            is_tested = unit in (units[0], "months", "years") or (seen > months + YEAR / 2).sum() >= FEWEST_ROWS
            is_due = (labels == 0) & (ended != UNDATED) & (np.abs(ended - months) <= 1)
            on_time |= {unit: int(is_due.sum())} if is_tested else {}
    return max(on_time, key=on_time.__getitem__, default=None)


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
