"""Read a file of applicants for a model. `tierline score` and `tierline send` share this, so they read it alike."""

from collections.abc import Iterator
from pathlib import Path

from tierline.inputs.frames import FractionCheck
from tierline.inputs.schema import ModelInputs
from tierline.tables.options import Reading
from tierline.tables.reader import CHUNK_CELLS, TableStream
from tierline.tables.rows import Chunk


class ApplicantFile:
    """A file's chunks. Iterate them once, to the end: the whole file can still be refused after the last."""

    def __init__(
        self, file: Path, inputs: ModelInputs, id_column: str | None, options: Reading, chunk_cells: int = CHUNK_CELLS
    ) -> None:
        self._inputs = inputs
        self.stream = TableStream(
            file,
            options,
            expected=[*(field.name for field in inputs.fields), *inputs.shadow_fields, *filter(None, [id_column])],
            required=inputs.required,
            only_expected=True,
            usual=Reading(columns=inputs.book_columns, **inputs.notation.model_dump()),
            chunk_cells=chunk_cells,
        )

    def __iter__(self) -> Iterator[Chunk]:
        fractions = FractionCheck(self._inputs.fields)
        for chunk in self.stream:
            if self.stream.findings.separator or self.stream.source.format == "workbook":
                # Spaces round a cell that was typed or lined up are no part of the text that a rule looks at.
                padded = (series for series in chunk.frame if series.name in self._inputs.verbatim)
                chunk.frame = chunk.frame.with_columns(series.str.strip_chars() for series in padded)
            fractions.look(chunk.frame, chunk.notation)
            yield chunk
        fractions.finish()
