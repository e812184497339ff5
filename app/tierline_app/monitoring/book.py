"""Decisions joined with their outcomes, as a book to retrain on."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from pydantic import Field, StrictBool, model_validator
from sqlalchemy import select

from tierline.inputs.outcomes import SELECTION_COLUMN, STATUSES, ExportColumns
from tierline.inputs.values import beyond_doubt
from tierline.runtime.arrays import Integers
from tierline_app.access.permissions import Actor, Permission
from tierline_app.database.connection import Database
from tierline_app.database.tables import versions
from tierline_app.errors import Conflict
from tierline_app.ledger.events import commit_event
from tierline_app.ledger.reading import rows_at
from tierline_app.monitoring.alerts import UNREADABLE
from tierline_app.monitoring.schemas import MonitoringScope
from tierline_app.monitoring.selection import describe_selection
from tierline_app.outcomes.maturity import AgedLoans, Mask, followed_until, read_aged_loans, usual_window
from tierline_app.outcomes.stored import BAD, GOOD, UNDATED, day_number, day_of
from tierline_app.registry.loading import Loader
from tierline_app.registry.records import find_model, find_version
from tierline_app.runtime.settings import Settings
from tierline_app.web.schemas import Reasoned

_ROWS_PER_CHUNK = 500


class BookRequest(Reasoned, MonitoringScope):
    """Without a version, every version's decisions."""

    open_loans: StrictBool | None = Field(
        None, description="Every loan with its dates, and not only the mature. By default, so for a hazard model."
    )

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.open_loans and self.window:
            raise ValueError("cannot have a window with open loans, whose dates are exported in its place")
        return self


class NothingToExport(Conflict):
    pass


class _Loan(NamedTuple):
    seq: int
    version: int
    booked: int
    status: int
    ended: int
    dating: int
    as_of: int


def export_book(
    database: Database, load: Loader, settings: Settings, actor: Actor, name: str, request: BookRequest
) -> Iterator[bytes]:
    """Stream the loans as CSV. The model's answers are left out, or the next model would learn them."""
    actor.require(Permission.EXPORT_BOOK)
    with database.read() as connection:
        live = find_model(connection, name).live_version
        if request.version:
            find_version(connection, name, request.version)
        inputs = dict(
            connection.execute(select(versions.c.number, versions.c.inputs).where(versions.c.model == name)).all()
        )
    window, with_open = request.window or settings.outcome_window_months, bool(request.open_loans)
    with suppress(*UNREADABLE):
        model = load(name, request.version or live or max(inputs))
        window = request.window or usual_window(model, window)
        with_open |= request.open_loans is None and not request.window and bool(model.predictor.hazard_model)
    window = None if with_open else window
    since, until = request.since or date.min, request.until or date.max
    parts, selections = [], {}
    for number in [request.version] if request.version else inputs:
        aged = read_aged_loans(database, name, number, window)
        in_period = (aged.loans["decided"] >= day_number(since)) & (aged.loans["decided"] < day_number(until))
        parts.append(_loans(aged, number, in_period, with_open))
        if len(parts[-1]):
            selections[number] = describe_selection(database, load, name, number, aged.loans[in_period], since, until)
    rows = np.concatenate(parts)
    if not len(rows):
        state = "has been followed" if with_open else "is mature"
        raise NothingToExport(
            f"No loan of {name} {state} yet in that period, so there is no book. `tierline monitor {name}` says why."
        )
    details = request.model_dump(mode="json", include={"since", "until"}) | {"window": window, "loans": len(rows)}
    details |= {"open_loans": True} if with_open else {}
    commit_event(database, "book_exported", actor.holder, request.reason, details, model=name, version=request.version)
    fields = list(dict.fromkeys(field["name"] for number in sorted(inputs) for field in inputs[number]))
    return _chunks(database, rows[np.argsort(rows[:, 0])], fields, selections, with_open)


def _loans(aged: AgedLoans, number: int, in_period: Mask, with_open: bool) -> Integers:
    """Return a row for each loan to export, with the members of `_Loan`."""
    loans = aged.loans
    known = followed_until(aged, aged.mature) if with_open else loans["as_of"]
    status = loans["status"] if with_open else np.where(aged.bad, BAD, GOOD)
    columns = [loans["seq"], np.full(len(loans), number), loans["booked"], status, loans["ended"], loans["dating"]]
    return np.column_stack([*columns, known])[in_period & (known >= 0 if with_open else aged.mature)]


def _chunks(
    database: Database, rows: Integers, fields: Sequence[str], selections: Mapping[int, str | None], with_open: bool
) -> Iterator[bytes]:
    # Polars loads only in a worker that is asked for a book.
    import polars as pl

    from tierline.tables.writer import csv_bytes

    names = ExportColumns.beside(fields)
    for start in range(0, len(rows), _ROWS_PER_CHUNK):
        loans = {row[0]: _Loan(*row) for row in rows[start : start + _ROWS_PER_CHUNK].tolist()}
        with database.read() as connection:
            decisions = rows_at(connection, loans)
        kept = [(row.record(), loans[row.seq]) for row in decisions if row.content]
        dates = {
            names.closed_on: [None if loan.dating == UNDATED else day_of(loan.ended).isoformat() for _, loan in kept],
            names.status_as_of: [day_of(loan.as_of).isoformat() for _, loan in kept],
        }
        columns = {
            names.application_id: [record.application_id for record, _ in kept],
            names.booked_on: [day_of(loan.booked).isoformat() for _, loan in kept],
            **{name: [_cell(record.applicant.get(name)) for record, _ in kept] for name in fields},
            **(dates if with_open else {}),
            SELECTION_COLUMN: [selections[loan.version] for _, loan in kept],
            names.outcome: [STATUSES[loan.status] for _, loan in kept],
        }
        yield csv_bytes(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), header=not start)


def _cell(value: Any) -> str | None:
    """Spell a value. Text stays as it was sent, so that a model trained on " 36 months" goes on taking it."""
    return value if value is None or isinstance(value, str) else beyond_doubt(orjson.dumps(value).decode())
