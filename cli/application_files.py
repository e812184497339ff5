"""Send a file of applications through POST /score/batch."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from cli import client
from cli.cells import application_ids
from tierline.decision import MAX_REASONS
from tierline.errors import BadTable, BadValue, TierlineError
from tierline.inputs.values import Notation, beyond_doubt, is_null_word, parse_date, split_number
from tierline.progress import Progress
from tierline.tables.options import Reading
from tierline.tables.reader import read_table
from tierline.tables.writer import csv_bytes

ROWS_PER_BATCH = 500
_PLACE = re.compile(r"applications\.(\d+)\.applicant\.")
_ANSWERED = ("application_id", "decision_id", "version", "tier", "action")


class ApplicationFile:
    def __init__(self, name: str, file: Path, id_column: str, options: Reading, progress: Progress) -> None:
        schema = client.call("GET", f"/models/{client.segment(name)}/schema")
        wanted = [id_column, *schema["properties"]]
        table = read_table(
            file, options, expected=wanted, required=schema["required"], only_expected=True, progress=progress
        )
        if id_column not in table.frame:
            raise BadTable(f"{file} has no column named {id_column}. Name the column of application ids with --id.")
        self._ids = application_ids(table.frame[id_column])
        if self._ids.has_nulls():
            line = table.lines[self._ids.is_null().arg_true()[0]]
            raise BadTable(f"Line {line} of {file} has no usable application id, so nothing was sent. Give it one.")
        self._name, self._table, self.notes = name, table, table.notes
        self._fields = {field: about for field, about in schema["properties"].items() if field in table.frame}

    def send(self, run: str, progress: Progress) -> Iterator[tuple[list[dict[str, Any]], bool]]:
        """Each batch's answers, and whether they are stored ones. A batch's key is its content, so a repeat is safe."""
        for start in range(0, len(self._ids), ROWS_PER_BATCH):
            progress("Sending applications", start, len(self._ids))
            body = orjson.dumps({"model": self._name, "applications": self._batch(start)}, default=str)
            key = sha256(run.encode(errors="replace") + body).hexdigest()
            headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
            try:
                with client.streaming("POST", "/score/batch", content=body, headers=headers) as response:
                    answers = orjson.loads(response.read())["decisions"]
            except TierlineError as problem:
                raise TierlineError(self._explain(str(problem), start)) from None
            yield answers, "idempotent-replayed" in response.headers

    def _batch(self, start: int) -> list[dict[str, Any]]:
        part, columns = self._table.frame.slice(start, ROWS_PER_BATCH), []
        for field, about in self._fields.items():
            cells = part[field].to_list()
            plain = {cell: _plain(cell, about, self._table.notation) for cell in set(cells) if isinstance(cell, str)}
            columns.append([plain[cell] if isinstance(cell, str) else cell for cell in cells])
        return [
            {"application_id": application_id, "applicant": dict(zip(self._fields, cells, strict=True))}
            for application_id, *cells in zip(self._ids.slice(start, ROWS_PER_BATCH), *columns, strict=True)
        ]

    def _explain(self, refusal: str, start: int) -> str:
        lines = self._table.lines
        by_line = _PLACE.sub(lambda place: f"line {lines[start + int(place[1])]}: ", refusal)
        return by_line + (f" The rows before line {lines[start]} are decided; sending again is safe." if start else "")


def answers_csv(answers: Sequence[Mapping[str, Any]], *, header: bool) -> bytes:
    names = [*_ANSWERED, *(f"reason_{place + 1}" for place in range(MAX_REASONS))]
    rows = [
        [*(str(it[name]) for name in _ANSWERED), *(reason["text"] for reason in it["reasons"]), *[None] * MAX_REASONS]
        for it in answers
    ]
    frame = pl.DataFrame([row[: len(names)] for row in rows], schema=dict.fromkeys(names, pl.String), orient="row")
    return csv_bytes(frame, header=header)


def _plain(cell: str, about: Mapping[str, Any], notation: Notation) -> str | float | None:
    """Respelt so that it no longer depends on the file's notation. What cannot be is left for the service to judge."""
    if is_null_word(cell):
        return None
    with suppress(BadValue):
        if about.get("format") == "date":
            day = parse_date(cell, notation)
            return day.isoformat() if day else None
        if about["type"][0] == "number":
            number, unit = split_number(cell, notation)
            # The unit goes along, so that the service can refuse years in place of months.
            amount = int(number) if number.is_integer() and abs(number) < 2**53 else number
            return f"{beyond_doubt(repr(amount))} {unit}" if unit else amount if abs(number) < float("inf") else cell
    return cell
