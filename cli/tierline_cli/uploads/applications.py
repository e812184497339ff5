"""Send a file of applications through POST /score/batch."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from tierline.errors import BadTable, TierlineError
from tierline.inputs.frames import as_written, read_column, read_frame
from tierline.inputs.schema import Field, ModelInputs
from tierline.inputs.values import Notation, beyond_doubt, split_number
from tierline.runtime.progress import Progress
from tierline.scoring.applicant_files import ApplicantFile
from tierline.scoring.columns import REASON_COLUMNS, reason_cells
from tierline.tables.options import MAX_CELLS_IN_MEMORY, Reading
from tierline.tables.rows import Chunk
from tierline.tables.texts import application_ids
from tierline.tables.writer import csv_bytes
from tierline_cli import client

ROWS_PER_BATCH = 500
_LINES_NAMED = 10
_ANSWERED = ("application_id", "decision_id", "version", "tier", "action")


class ApplicationUpload:
    """A file that has been checked in full, so that a fault in it is found before any of it goes on record."""

    def __init__(self, name: str, file: Path, id_column: str, options: Reading, progress: Progress) -> None:
        self._name, self._id_column = name, id_column
        self._inputs = ModelInputs.model_validate(client.call("GET", f"{client.model_path(name)}/inputs"))
        applicants = ApplicantFile(file, self._inputs, id_column, options)
        source, problems = applicants.stream.source, list[str]()
        self._chunks: list[Chunk] = []
        self._n_rows = 0
        for chunk in applicants:
            if id_column not in chunk.frame:
                raise BadTable(f"{file} has no column named {id_column}. Name the column of application ids with --id.")
            self._chunks.append(chunk)
            self._n_rows += len(chunk.lines)
            source.check_size(self._n_rows * chunk.frame.width, MAX_CELLS_IN_MEMORY, "cells")
            problems += self._problems(chunk)
            progress("Checking lines", *source.place(chunk.lines))
        if problems:
            more = f"; and {len(problems) - _LINES_NAMED:,} more lines" if len(problems) > _LINES_NAMED else ""
            raise BadTable(f"{'; '.join(problems[:_LINES_NAMED])}{more}. Nothing in {file} was sent.")
        if not self._n_rows:
            raise source.error("it has column names but no rows", "Export it again")
        self.notes = applicants.stream.findings.notes

    def send(self, run: str, progress: Progress) -> Iterator[tuple[list[dict[str, Any]], bool]]:
        """Yield each batch's answers, and whether they are stored ones. A batch's key is a hash of its content."""
        applications, n_sent = self._applications(), 0
        while batch := list(islice(applications, ROWS_PER_BATCH)):
            progress("Sending applications", n_sent, self._n_rows)
            body = orjson.dumps({"model": self._name, "applications": batch})
            key = sha256(run.encode(errors="replace") + body).hexdigest()
            headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
            try:
                with client.streaming("POST", "/score/batch", content=body, headers=headers) as response:
                    answers = orjson.loads(response.read())["decisions"]
            except TierlineError as problem:
                decided = f" The first {n_sent:,} rows are decided; sending again is safe." if n_sent else ""
                raise TierlineError(f"{problem}{decided}") from None
            n_sent += len(batch)
            yield answers, "idempotent-replayed" in response.headers

    def _problems(self, chunk: Chunk) -> list[str]:
        refused = read_frame(chunk.frame, self._inputs.fields, self._inputs.required, chunk.notation).problems
        found = {row: f"line {chunk.lines[row]}: {', '.join(map(str, faults))}" for row, faults in refused.items()}
        for row in application_ids(chunk.frame[self._id_column]).is_null().arg_true():
            found[row] = f"line {chunk.lines[row]} has no usable application id"
        return [problem for _, problem in sorted((found | chunk.problems).items())]

    def _applications(self) -> Iterator[dict[str, Any]]:
        for chunk in self._chunks:
            fields = [field for field in self._inputs.fields if field.name in chunk.frame]
            names = [field.name for field in fields]
            columns = [
                _json_values(chunk.frame[field.name], field, chunk.notation, self._inputs.verbatim) for field in fields
            ]
            # Only a shadow knows what its own fields hold, so they go as they are written.
            for series in (it for it in chunk.frame if it.name in self._inputs.shadow_fields):
                if not (series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Duration)):
                    names.append(series.name)
                    cells = series.fill_nan(None) if series.dtype.is_float() else series
                    columns.append(cells.cast(pl.String).to_list())
            for application_id, *values in zip(application_ids(chunk.frame[self._id_column]), *columns, strict=True):
                yield {"application_id": application_id, "applicant": dict(zip(names, values, strict=True))}


def answers_csv(answers: Sequence[Mapping[str, Any]], *, header: bool) -> bytes:
    rows = [
        [*(str(answer[name]) for name in _ANSWERED), *reason_cells([reason["text"] for reason in answer["reasons"]])]
        for answer in answers
    ]
    frame = pl.DataFrame(rows, schema=dict.fromkeys([*_ANSWERED, *REASON_COLUMNS], pl.String), orient="row")
    return csv_bytes(frame, header=header)


def _json_values(series: pl.Series, field: Field, notation: Notation, verbatim: Sequence[str]) -> list[Any]:
    """Return the column's checked values, spelt so that they mean the same in any notation."""
    fits_json = series.dtype.is_numeric() and series.dtype not in (pl.Decimal, pl.Int128, pl.UInt128)
    if field.kind != "date" and (fits_json or series.dtype == pl.Boolean):
        return as_written(series).to_list()
    column = read_column(series, field, notation)
    clean = column.clean()
    if field.kind == "category" and field.name not in verbatim:
        return [None if missing else text for text, missing in zip(clean, np.isnan(column.cells), strict=True)]
    if field.kind != "number":
        return clean
    cells = series.to_list()
    spelt = {cell: _amount(cell, number, notation) for cell, number in dict(zip(cells, clean, strict=True)).items()}
    return [spelt[cell] for cell in cells]


def _amount(cell: object, number: Any, notation: Notation) -> float | str | None:
    if number is None:
        return None
    amount = int(number) if number.is_integer() and abs(number) < 2**53 else number
    # The unit goes along, so that the record shows it and a version promoted meanwhile can refuse another.
    unit = split_number(cell, notation)[1] if isinstance(cell, str) and not cell.isdecimal() else None
    return f"{beyond_doubt(repr(amount))} {unit}" if unit else amount
