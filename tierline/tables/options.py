"""The settings that settle what a file alone cannot, and the limits on its size."""

from typing import Annotated, Literal

import pydantic

from tierline.inputs.values import Notation

MAX_FILE_BYTES = 20 * 10**9
"""After unzipping."""
MAX_UPLOAD_BYTES = 500 * 10**6
MAX_WORKBOOK_BYTES = 10**9
MAX_SHEET_CELLS = 50 * 10**6
MAX_LINE_LENGTH = 10**6
MAX_ROWS = 100 * 10**6
MAX_COLUMNS = 5000
MAX_CELLS_IN_MEMORY = 400 * 10**6


class Reading(Notation):
    """How to read a file. Whatever is left out is worked out from the file, or asked for."""

    separator: Literal[",", ";", "\t", "|", " ", "~", "^", ":"] | None = None
    """A space stands for any run of spaces and tabs."""
    encoding: str | None = None
    sheet: str | None = None
    header_row: Annotated[int, pydantic.Field(ge=1, le=1000)] | None = None
    """The line that holds the column names, counting from 1."""
    columns: tuple[str, ...] = ()
    """Names for the columns of a file with no header, in order."""

    @pydantic.field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("not a known encoding; try utf-8, utf-16 or a code page such as cp1250") from None
        return encoding

    @property
    def notation(self) -> Notation:
        return Notation(decimal=self.decimal, day_first=self.day_first, missing=self.missing)
