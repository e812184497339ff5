"""Draft a recipe that can be trained without edits."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tierline.files.documents import read_toml_text
from tierline.files.output import replacing
from tierline.inputs.date_formats import DateFormat
from tierline.inputs.names import find_column, position_name
from tierline.inputs.outcomes import SELECTION_COLUMN
from tierline.runtime.arrays import Floats, Integers
from tierline.runtime.progress import Progress, silent
from tierline.tables.options import Reading
from tierline.tables.reader import Table, read_table
from tierline_training.datasets.cells import BadCells, series_named
from tierline_training.datasets.kinds import find_missing_words
from tierline_training.datasets.labels import NOT_KNOWN
from tierline_training.datasets.leakage import screen, screen_open_book, unusually_strong
from tierline_training.datasets.leakage.measures import ScreenedColumn
from tierline_training.datasets.loading import find_groups
from tierline_training.datasets.splitting import first_copy
from tierline_training.drafting.borrower import find_borrower
from tierline_training.drafting.columns import ColumnDraft, draft_column
from tierline_training.drafting.dates import (
    derive_durations,
    exclude_clashing_calendars,
    exclude_later_day_counts,
    find_origination,
    protect_birth_dates,
)
from tierline_training.drafting.exclusions import exclude_by_name
from tierline_training.drafting.factors import FactorDraft, draft_factors, word_reasons
from tierline_training.drafting.imported import ImportDraft, keep_inputs
from tierline_training.drafting.pooling import exclude_unshared
from tierline_training.drafting.proxies import exclude_proxies
from tierline_training.drafting.ratios import draft_ratios
from tierline_training.drafting.split import AT_RANDOM, choose_split, drafting_rows
from tierline_training.drafting.target import TargetDraft, TargetValues, draft_target, find_open_values
from tierline_training.drafting.text import RecipeDraft, is_unedited, recipe_text, section_of
from tierline_training.drafting.timing import TimingDraft, TimingOptions, draft_timing, free_falling_term
from tierline_training.recipes.columns import LEAK_REASON
from tierline_training.recipes.document import BadRecipe, RecipeFile
from tierline_training.vocabulary.patterns import suggests
from tierline_training.vocabulary.roles import excluded_by_name

_LONGEST_NAME = 300
_LISTED = {
    "protected": "Protected, not scored",
    "lender": "Excluded as set by your own decision",
    "suspect": "Excluded as leakage suspects",
}


@dataclass(frozen=True)
class InitOptions:
    """Holds the options of `tierline init`."""

    book: Path
    target: str
    target_values: TargetValues
    name: str | None = None
    date: str | None = None
    reading: Reading = Reading()  # noqa: RUF009 (a Document is frozen)
    date_format: DateFormat | None = None
    set_aside_ragged: bool = False
    timing: TimingOptions = TimingOptions()  # noqa: RUF009 (it is frozen)
    pool: tuple[Path, ...] = ()
    frame: pl.DataFrame | None = None
    """The book's rows, if they are in memory. `book` is then only its name."""
    imported: ImportDraft | None = None


@dataclass(frozen=True)
class InitResult:
    recipe_file: RecipeFile
    summary: list[str]
    warnings: list[str]


def write_recipe(options: InitOptions, output: Path, *, force: bool = False, progress: Progress = silent) -> InitResult:
    if output.exists() and any(book.exists() and output.samefile(book) for book in (options.book, *options.pool)):
        raise BadRecipe(f"{output} is the book itself. Choose another path for the recipe.")
    if not force:
        check_replaceable(output, ", or add --force")
    save_draft(draft := draft_recipe(options, output.parent, progress), output)
    return draft


def check_replaceable(output: Path, otherwise: str = "") -> None:
    if output.exists() and output.stat().st_size and not is_unedited(read_toml_text(output, BadRecipe)):
        raise BadRecipe(f"{output} holds work that init did not write. Choose another path{otherwise}.")


def save_draft(draft: InitResult, output: Path) -> None:
    with replacing(output) as file:
        file.write(draft.recipe_file.text.encode())


def draft_recipe(options: InitOptions, folder: Path, progress: Progress = silent) -> InitResult:
    """Draft the recipe. Its path to the book is relative to `folder`, where it will be saved."""
    named = [name for name in (options.target, options.date, *options.timing.closed, options.timing.term) if name]
    origin = options.book if options.frame is None else options.frame
    table = read_table(
        origin, options.reading, expected=named, set_aside_ragged=options.set_aside_ragged, progress=progress
    )
    missing = tuple(dict.fromkeys([*options.reading.missing, *find_missing_words(table.frame, table.notation)]))
    table = replace(table, notation=table.notation.model_copy(update={"missing": missing}))
    inputs = options.imported.inputs(table) if options.imported else None
    try:
        target = draft_target(
            series_named(table.frame, _header(table, options.target)), options.target_values, table.notation
        )
    except BadCells as problem:
        raise BadRecipe(problem.at(f"In line {table.lines[problem.rows[0]]:,} of {options.book}")) from None
    columns = _draft_columns(
        table, target, options.date and _header(table, options.date), options.date_format, progress
    )
    exclude_clashing_calendars(columns)
    find_borrower(columns, table.frame)
    protect_birth_dates(columns)
    origination = next((column for column in columns if column.role == "date"), None) or find_origination(columns)
    if origination:
        find_open_values(target, table, origination.cells)
    labels = target.labels(table)
    said = replace(
        options.timing,
        closed=tuple(_header(table, name) for name in options.timing.closed),
        term=options.timing.term and _header(table, options.timing.term),
        hazards=inputs is None,
    )
    pooled = exclude_unshared(columns, target, options.pool, progress)
    timing = draft_timing(columns, labels, origination, said, pooled)
    progress("Screening for leakage")
    _exclude_suspects(columns, timing, origination)
    exclude_later_day_counts(columns, origination)
    exclude_by_name(columns)
    exclude_proxies(columns, origination)
    durations = derive_durations(columns, origination) if inputs is None else {}
    if inputs is not None:
        keep_inputs(columns, inputs, table)
        if timing.term not in inputs:
            timing.settings.clear()
    if not any(column.role == "feature" for column in columns):
        reasons = " ".join(f"{column.name}: {column.why}" for column in columns[:10])
        raise BadRecipe(f"No column of {options.book} is left to score. {reasons}")

    warnings = [*target.warnings, *timing.warnings, *(column.problem for column in columns if column.problem)]
    warnings += [f"{it.name}: {it.why}" for it in columns if "CHECK" in it.why and it.role != "excluded"]
    remarks = [
        f"The book has {table.frame.height + len(table.ragged_lines):,} rows and {table.frame.width:,} columns.",
        *table.notes,
    ]
    remarks += _copies(table.frame, target.column, columns)
    name = options.name or "model" * (options.frame is not None)
    name = name or re.sub(r"[^A-Za-z0-9_-]+", "-", options.book.name.split(".")[0]).strip("-_")[:64] or "model"
    book = _book_settings(options, table, folder)
    pool = [relative_path(path, folder) for path in options.pool]
    choices = RecipeDraft(name, book, target, columns, AT_RANDOM, remarks, timing.settings, pool)
    if options.imported:
        judged = np.flatnonzero(timing.labels >= 0)
        factors = draft_factors(columns, {}, judged, timing.labels[judged].astype(np.float64))
        word_reasons(factors)
        draft = _parse(replace(choices, factors=factors, imported=options.imported.tables), folder)
        return InitResult(replace(draft, frame=options.frame), [], [*target.warnings, *timing.warnings])
    draft = _parse(choices, folder)
    groups = find_groups(draft.recipe, table.frame, timing.labels != NOT_KNOWN)[0]
    split = choose_split(draft.recipe, timing, groups, origination)
    choices = replace(choices, split=(split.by, split.why))
    draft = _parse(choices, folder)
    progress("Drafting directions, ratios and reasons")
    rows, risks = drafting_rows(draft, columns, timing, groups)
    choices = replace(choices, factors=_draft_factors(columns, durations, rows, risks, table.frame.columns))
    if draft.recipe.has_hazards:
        free_falling_term(choices.factors, draft.recipe.term_column)
    draft = replace(_parse(choices, folder), frame=options.frame)
    return InitResult(draft, _summarise(choices, labels, timing), warnings + split.warnings)


def _draft_factors(
    columns: Sequence[ColumnDraft],
    durations: dict[str, tuple[str, str]],
    rows: Integers,
    risks: Floats,
    headers: Sequence[str],
) -> list[FactorDraft]:
    factors = draft_factors(columns, durations, rows, risks)
    factors += draft_ratios(factors, risks, [*headers, *durations])
    word_reasons(factors)
    return factors


def _parse(choices: RecipeDraft, folder: Path) -> RecipeFile:
    return RecipeFile.parse(recipe_text(choices), folder, "The drafted recipe")


def _header(table: Table, name: str) -> str:
    """Find the column that the modeller means. In a book with no header, a number is a position."""
    headers = table.frame.columns
    if name.isdecimal() and table.findings.headerless and position_name(int(name) - 1) in headers:
        return position_name(int(name) - 1)
    if (header := find_column(name, headers)) is None:
        shown = ", ".join(header[:40] for header in headers[:60]) + ", ..." * (len(headers) > 60)
        raise BadRecipe(f"The book has no column {name}. Its columns are {shown}.")
    return header


def _draft_columns(
    table: Table, target: TargetDraft, date: str | None, date_format: DateFormat | None, progress: Progress
) -> list[ColumnDraft]:
    if date == target.column:
        raise BadRecipe(f"{date} cannot be both the target and the date. Correct --date.")
    if alike := [key for key, count in Counter(map(str.casefold, table.frame.columns)).items() if count > 1]:
        raise BadRecipe(f"The book has two columns named {alike[0]}, in different letter case. Rename one.")
    columns = []
    for done, series in enumerate(table.frame):
        progress("Looking at the columns", done, table.frame.width)
        if (
            series.name == target.column
            or len(series.name) > _LONGEST_NAME
            or "\0" in series.name
            or series.name == SELECTION_COLUMN
        ):
            continue
        columns.append(column := draft_column(series, table, "date" if series.name == date else None, date_format))
        if series.name == date:
            if column.problem or column.kind != "date":
                raise BadRecipe(f"{date} cannot be the date. {column.problem or column.why}")
            column.set_role("date", "The date of origination, as you said.")
    # The loan's id goes before a customer's, and one that is named so before one that only looks it.
    ranked = sorted(columns, key=lambda it: (not it.why.startswith("Named"), suggests(it.name, "borrower")))
    for role in ("id", "borrower", "weight"):
        holders = [column for column in ranked if column.role == role]
        for column in holders[1:]:
            column.set_role("excluded", f"It looks like a second {role}, beside {holders[0].name}.")
    originals: dict[tuple[str | None, int], ColumnDraft] = {}
    # Of an amount requested and an equal amount funded, the first is kept.
    for column in sorted(columns, key=lambda it: excluded_by_name(it.name) is not None):
        if column.role == "feature":
            original = originals.setdefault((column.kind, hash(column.cells.tobytes())), column)
            if original is not column and column.kind != "category":
                column.set_role("excluded", f"It repeats {original.name} in every row.")
    return columns


def _exclude_suspects(columns: Sequence[ColumnDraft], timing: TimingDraft, origination: ColumnDraft | None) -> None:
    known = slice(None) if (timing.labels != NOT_KNOWN).all() else timing.labels != NOT_KNOWN
    labels, term = timing.labels[known], timing.term
    features = {column.name: column for column in columns if column.role == "feature" and column.name != term}
    screened = [ScreenedColumn(name, it.kind or "category", it.cells[known]) for name, it in features.items()]
    excluded = [it for it in columns if it.role == "excluded" and it.kind == "number" and len(it.cells)]
    unscored = [ScreenedColumn(it.name, "number", it.cells[known]) for it in excluded]
    unscored += [ScreenedColumn(it.name, "number", it.cells[known]) for it in columns if it.name == term]
    if origination and timing.terms is not None:
        suspects = screen_open_book(screened, labels, origination.cells[known], timing.terms[known], unscored)
    else:
        suspects = screen(screened, labels, origination.cells[known] if origination else None, unscored)
    for suspect in suspects:
        features[suspect.column].set_role("excluded", LEAK_REASON + suspect.finding).problem = None
    kept = [column for column in screened if features[column.name].role == "feature"]
    for name, area in unusually_strong(kept, labels.clip(0)).items():
        features[name].why += f" CHECK: its AUC alone is {area:.2f}, which is rare for what is known at application."


def _copies(frame: pl.DataFrame, target: str, columns: Sequence[ColumnDraft]) -> list[str]:
    compared = frame[[target, *(column.name for column in columns if len(column.cells))]]
    n_copies = int((first_copy(compared) != np.arange(frame.height)).sum())
    return [f"{n_copies:,} rows repeat another row, apart from ids; no split will part them."] if n_copies else []


def relative_path(book: Path, folder: Path) -> str:
    book, folder = book.absolute(), folder.resolve()
    near = len(Path(os.path.commonpath([book, folder])).parts) > 1 if book.anchor == folder.anchor else False
    path = Path(os.path.relpath(book.parent.resolve() / book.name, folder)) if near else book
    return os.fsencode(path.as_posix()).decode(errors="replace")


def _book_settings(options: InitOptions, table: Table, folder: Path) -> dict[str, tuple[Any, str]]:
    settings: dict[str, tuple[Any, str]] = {"path": (relative_path(options.book, folder), "")}
    if table.findings.sheet:
        settings["sheet"] = (table.findings.sheet, "The sheet that holds the target.")
    if table.findings.headerless:
        settings["columns"] = (table.frame.columns, "The book has no header. Rename them here and below.")
    if table.notation.decimal == ",":
        settings["decimal"] = (",", "The book has numbers such as 12,5.")
    if (day_first := table.notation.day_first) is not None:
        settings["day_first"] = (day_first, f"The book has dates such as {'31/01' if day_first else '01/31'}/2024.")
    if table.notation.missing:
        settings["missing"] = (list(table.notation.missing), "Found among numbers or dates, in place of a value.")
    given = options.reading.model_dump(mode="json", exclude_defaults=True, exclude={"missing"})
    if options.set_aside_ragged:
        given["set_aside_ragged"] = True
    return settings | {key: (value, "As you said.") for key, value in given.items()}


def _summarise(choices: RecipeDraft, labels: Integers, timing: TimingDraft) -> list[str]:
    counts = {name: sum(it.rows for it in values) for name, values in choices.target.lists.items()}
    counts["unknown"] = int((labels == NOT_KNOWN).sum())
    lines = [*choices.remarks, "Rows: " + ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)]
    lines += [*timing.summary, *(f"Pooled with {path}" for path in choices.pool)]
    sections: dict[str, list[str]] = {}
    for column in choices.columns:
        sections.setdefault(section_of(column), []).append(column.name)
    lines.append(f"Columns: {len(sections['feature'])} scored, {len(sections.get('excluded', []))} unfit to score")
    for section, heading in _LISTED.items():
        if section in sections:
            lines.append(f"{heading}: {', '.join(sections[section])}")
    date = next((column.name for column in choices.columns if column.role == "date"), None)
    directed, worded = (sum(bool(getattr(it, key)) for it in choices.factors) for key in ("direction", "meaning"))
    lines.append(f"Factors: {len(choices.factors)}, of which {directed} have a direction and {worded} have a label")
    operations = {it.name: it.settings.get("operation") for it in choices.factors}
    if ratios := [name for name, operation in operations.items() if operation == "ratio"]:
        lines.append(f"Ratios added: {', '.join(ratios)}")
    if "months_between" in operations.values():
        lines.append(f"Dates are scored as months before {date}, which an application must give as its own date.")
    return [*lines, f"Split: out of time, by {date}" if choices.split[0] == "time" else "Split: at random"]
