"""Label a pool's loans, and decide which of them can be learnt from."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np

from tierline.inputs.readers import EPOCH
from tierline.inputs.schema import Field, Schema
from tierline.prediction.hazards import YEAR, Term, TermReader
from tierline.runtime.arrays import Floats, Integers
from tierline.stats.survival import NEVER, months_of
from tierline_training.datasets.books import LoadedBook, Pool
from tierline_training.datasets.cells import Mask, read_amounts, read_cells, series_named, unit_of
from tierline_training.datasets.dataset import FollowUp, Rows
from tierline_training.datasets.end_dates import (
    UNDATED,
    LoanAges,
    age_loans,
    are_scheduled,
    are_younger,
    end_dates,
    had_their_time,
    open_loans_matter,
    stops_at_closing,
)
from tierline_training.datasets.follow_up import exposures, watch, with_delay
from tierline_training.datasets.labels import NOT_KNOWN, OPEN, label_rows
from tierline_training.datasets.splitting import first_with_same_key
from tierline_training.recipes.columns import Value
from tierline_training.recipes.document import BadRecipe, Recipe
from tierline_training.recipes.timing import MONTHS_PER_UNIT
from tierline_training.vocabulary.patterns import suggests

FEWEST_MATURE_BAD = 25
_MOST_UNDATED = 0.5
_MONTHS_PAST_TERM = 3
UNDATED_POOL = (
    "A pooled book has open loans, and the first book does not say when its loans began. Export only the mature loans "
    "(outcomes export --mature)."
)
PURGED = "the book seems to have dropped the loans of their cohorts that ended long ago"
_SCHEDULED = (
    "The bad loans' end dates are those on which they were due to end. Under [timing], name in `closed` the date on "
    "which a loan really ended or was last paid."
)


@dataclass
class Outcomes:
    labels: Integers
    """As `label_rows` gives them."""
    booked: Floats | None
    usable: Mask
    set_aside: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ages: LoanAges | None = None
    """For a recipe with hazards."""
    seem_open: int = 0

    def leave_out(self, rows: Mask, reason: str) -> None:
        self.set_aside[reason] = self.set_aside.get(reason, 0) + int((self.usable & rows).sum())
        self.usable = self.usable & ~rows


def read_outcomes(recipe: Recipe, pool: Pool) -> Outcomes:
    def label(book: LoadedBook, _: slice) -> Integers:
        frame, notation = book.table.frame, book.table.notation
        return label_rows(frame, book.target, notation, recipe.columns, every_class=book.table is pool.first)

    labels, name = pool.joined(label), recipe.column_for("date")
    known = labels != NOT_KNOWN
    booked = pool.joined(lambda book, rows: _dates(recipe, book, name, known[rows])) if name else None
    found = Outcomes(labels, booked, np.ones(len(labels), bool))
    found.leave_out(~known, "their outcome is not known")
    if not known.all():
        found.seem_open = sum(pool.each(lambda book, rows: _seem_open(book, None if booked is None else booked[rows])))
    if len(pool.books) > 1 and booked is not None and (id_column := recipe.column_for("id")):
        found.leave_out(_superseded(pool, id_column, booked), "a later book has the same loan")
    ages = pool.each(lambda book, rows: _follow(recipe, book, rows, found))
    if recipe.has_hazards:
        seen, ended = (np.concatenate([getattr(it, part) for it in ages]) for part in ("seen", "ended"))
        found.ages = LoanAges(seen, ended, max(it.as_of for it in ages), ages[0].lag)
    return found


def _seem_open(book: LoadedBook, booked: Floats | None) -> int:
    """Count the rows that the recipe sets aside as unknown, though their status or their age is a running loan's."""
    target = book.target
    if not target.bad:
        return 0

    def rows_of(values: list[Value]) -> Integers:
        as_open = target.model_copy(update={"open": values, "unknown": (*target.unknown, *target.open)})
        return label_rows(book.table.frame, as_open, book.table.notation, every_class=False)

    unclear = [it for it in target.unknown if not suggests(str(it), "no_outcome")]
    labels = rows_of([*unclear, *[""] * ("" not in target.open)])
    if booked is not None and are_younger(labels == OPEN, labels, booked):
        return int((labels == OPEN).sum())
    return int((rows_of([it for it in unclear if suggests(str(it), "open_outcome")]) == OPEN).sum())


def _superseded(pool: Pool, id_column: str, booked: Floats) -> Mask:
    """Find the loans that a later book has too, by their id and month of booking."""
    latest = len(pool) - 1 - first_with_same_key(series_named(pool.frame, id_column).reverse())[::-1]
    books, months = (
        np.searchsorted(pool.starts, np.arange(len(pool)), "right"),
        months_of(np.nan_to_num(booked).astype(np.int64)),
    )
    return (books[latest] > books) & (months[latest] == months)


def _follow(recipe: Recipe, book: LoadedBook, rows: slice, found: Outcomes) -> LoanAges:
    """Age one book's loans if it has end dates. If not, keep those that have had their time."""
    labels, booked = found.labels[rows], None if found.booked is None else found.booked[rows]

    def leave_out(own: Mask, reason: str) -> None:
        chosen = np.zeros(len(found.labels), bool)
        chosen[rows] = own
        found.leave_out(chosen, reason)

    if booked is None or not book.dates.closed:
        if open_loans_matter(labels):
            leave_out(~_mature(recipe, book, labels, booked), "their cohort still has open loans")
        leave_out(labels == OPEN, "they are still open")
        return LoanAges(np.full(len(labels), NEVER), np.full(len(labels), UNDATED), date.min, 0)
    leave_out(np.isnan(booked), "they have no date")
    given, is_closed = book.dates.as_of, labels >= 0
    if np.isnan(booked).all():
        raise BadRecipe(f"No loan has a date in {recipe.column_for('date')}, so none has an age. Check that column.")
    closed = [_dates(recipe, book, name, is_closed) for name in book.dates.closed]
    if are_scheduled(labels, closed[0]):
        raise BadRecipe(_SCHEDULED)
    ends = end_dates(labels, closed)
    as_of = _dates(recipe, book, given, labels != NOT_KNOWN) if isinstance(given, str) else None
    if as_of is not None and stops_at_closing(labels, booked, as_of):
        raise BadRecipe(
            f"{given} stops when a loan closes, so it does not date the export. Under [timing], remove as_of."
        )
    ages = age_loans(
        labels, booked, ends, given.toordinal() - EPOCH if isinstance(given, date) else as_of, book.dates.lag
    )
    if ages.purged is not None:
        leave_out(ages.purged, PURGED)
    undated = [int(((ages.ended == UNDATED) & (labels == label)).sum()) for label in (0, 1)]
    if undated[1] > _MOST_UNDATED * (labels == 1).sum() and book.dates is recipe.timing:
        raise BadRecipe(
            f"{undated[1]:,} of the {(labels == 1).sum():,} bad loans have no date in {' or '.join(book.dates.closed)},"
            " or one before they began. Under [timing], name a column that dates them in `closed`."
        )
    found.notes += _notes(book, ages, undated)
    return ages


def _mature(recipe: Recipe, book: LoadedBook, labels: Integers, booked: Floats | None) -> Mask:
    terms: Floats | float = 0.0
    if name := recipe.term_column:
        series, notation = series_named(book.table.frame, name), book.table.notation
        unit = recipe.timing.term_unit or unit_of(series, recipe.columns[name], notation)
        terms = read_amounts(series, recipe.columns[name], notation, labels != NOT_KNOWN) * _per_unit(name, unit)
    kept = np.zeros(len(labels), bool) if booked is None else had_their_time(labels, booked, terms)
    if booked is None and book.dates is not recipe.timing:
        raise BadRecipe(UNDATED_POOL)
    if (kept & (labels == 1)).sum() < FEWEST_MATURE_BAD and book.dates is recipe.timing:
        raise BadRecipe(refusal(labels, has_dates=booked is not None))
    return kept


def refusal(labels: Integers, *, has_dates: bool) -> str:
    cause = "too few loans are in cohorts that have closed" if has_dates else "nothing says when each loan began"
    return (
        f"{(labels == OPEN).sum():,} loans are still open, and {cause}. Those that have closed are the early defaults "
        "and early repayers, so they alone would give wrong PDs. Export the dates on which each loan began and ended "
        "or was last paid, and name them (init --date and --closed). If the open loans have already been watched for "
        "as long as the PD should cover, give their status its class (init --good or --bad), or set them aside "
        "(--unknown)."
    )


def _notes(book: LoadedBook, ages: LoanAges, undated: list[int]) -> list[str]:
    text = f"{book.path.name} shows the loans as of {ages.as_of}"
    text += "." if book.dates.as_of else ", going by its latest date."
    if ages.lag:
        text += f" A loan shows as bad {ages.lag} month{'s' * (ages.lag > 1)} after its end date, so the latest"
        text += " months are left out for every loan."
    notes = [text]
    if undated[0]:
        notes.append(f"{undated[0]:,} repaid loans have no end date, so the curves show too little early repayment.")
    if undated[1]:
        notes.append(f"{undated[1]:,} bad loans have no end date, and were each given the age of another at default.")
    return notes


def _dates(recipe: Recipe, book: LoadedBook, name: str, needed: Mask) -> Floats:
    column = recipe.columns.get(recipe.as_listed(name))
    spelling = column.model_dump(include={"date_format", "placeholders"}) if column else {}
    dated = Field(name=name, kind="date", **spelling)
    return read_cells(series_named(book.table.frame, name), dated, book.table.notation, needed)


def _per_unit(name: str, unit: str | None) -> float:
    if (unit or "months") not in MONTHS_PER_UNIT:
        raise BadRecipe(
            f"The term, {name}, is in {unit}. Under [timing], give its term_unit: days, weeks, months or years."
        )
    return MONTHS_PER_UNIT[unit or "months"]


def with_follow_up(
    recipe: Recipe, schema: Schema, ages: LoanAges, sides: list[tuple[Rows, Integers]]
) -> tuple[FollowUp, list[Rows]]:
    """Add the months watched to the training and the test rows, each of which comes with its places in the pool."""
    timing, name = recipe.timing, recipe.term_column
    term = Term(months_per_unit=timing.term) if isinstance(timing.term, int) else None
    if name:
        listed = schema.scored[schema.columns[name]]
        if listed.seen.typical is None:
            raise BadRecipe(f"The term, {name}, is empty in every training row. Under [timing], name another.")
        term = Term(field=name, months_per_unit=_per_unit(name, timing.term_unit or listed.unit))
    places = np.concatenate([own for _, own in sides])
    terms = np.concatenate([TermReader(term, schema).months(rows.values) for rows, _ in sides])
    labels, seen, ended = np.concatenate([rows.labels for rows, _ in sides]), ages.seen[places], ages.ended[places]
    _check_terms(timing.term, labels, seen, ended, terms, ages.lag)
    lag = with_delay(labels, ended, terms, ages.lag)
    if timing.horizon and timing.horizon <= lag:
        raise BadRecipe(f"No loan shows as bad within {lag} months, so the horizon must be longer than that.")
    loans = watch(labels, seen, ended, terms, lag, timing.horizon)
    training = sides[0][0]
    parts = {
        "terms": terms,
        **loans._asdict(),
        "exposures": exposures(loans, np.arange(len(training)), training.weights),
    }
    halves = slice(len(training)), slice(len(training), None)
    followed = [
        replace(rows, **{name: whole[half] for name, whole in parts.items()})
        for (rows, _), half in zip(sides, halves, strict=True)
    ]
    return FollowUp(ages.as_of, lag, term, timing.horizon), followed


def outlive_terms(seen: Integers, ended: Integers, terms: Integers | Floats) -> bool:
    """Tell whether most of the loans that are due ran on past their terms, which then cannot be right."""
    due = seen > terms + _MONTHS_PAST_TERM
    return bool(due.sum() >= FEWEST_MATURE_BAD and (ended > terms + _MONTHS_PAST_TERM)[due].mean() > 0.5)


def end_when_due(labels: Integers, ended: Integers, terms: Integers | Floats, lag: int) -> bool:
    """Tell whether the end dates are only those of maturity. A short loan may truly default when it is due."""
    chosen = (labels == 1) & (ended != UNDATED) & (terms > YEAR)
    return bool(chosen.sum() >= FEWEST_MATURE_BAD / 2 and (np.abs(ended - lag - terms)[chosen] <= 1).mean() > 0.9)


def _check_terms(term: object, labels: Integers, seen: Integers, ended: Integers, terms: Integers, lag: int) -> None:
    if outlive_terms(seen, ended, terms):
        raise BadRecipe(
            f"Most loans that are due ran on past their term, {term}. Under [timing], check term, term_unit and as_of."
        )
    if end_when_due(labels, ended, terms, lag):
        raise BadRecipe(_SCHEDULED)
