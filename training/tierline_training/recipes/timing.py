"""What a recipe says about time: when each loan ended, when the book was exported, and what the PD covers."""

from datetime import date
from typing import Annotated, Literal

import pydantic

from tierline.files.documents import Document
from tierline.inputs.derived import DAYS_PER_MONTH
from tierline.inputs.schema import Name
from tierline.prediction.hazards import MOST_LAG, MOST_MONTHS

TermUnit = Literal["days", "weeks", "months", "years"]
MONTHS_PER_UNIT: dict[str, float] = {"days": 1 / DAYS_PER_MONTH, "weeks": 7 / DAYS_PER_MONTH, "months": 1, "years": 12}

_Months = Annotated[pydantic.StrictInt, pydantic.Field(ge=1, le=MOST_MONTHS)]
_Names = Annotated[
    tuple[Name, ...],
    pydantic.BeforeValidator(lambda it: [it] if isinstance(it, str) else it),
    pydantic.Field(max_length=10),
]


class EndDates(Document):
    """Says how one book dates its outcomes. Whatever is left out is worked out from the book."""

    closed: _Names = ()
    """The date on which a loan ended or was last paid. A bad loan takes the first that it has, a good one the last."""
    as_of: Annotated[date | Name, pydantic.Field(union_mode="left_to_right")] | None = None
    """The day on which the statuses held, or the column that gives it."""
    lag: Annotated[pydantic.StrictInt, pydantic.Field(ge=0, le=MOST_LAG)] | None = None
    """The months from a bad loan's date until the book shows it as bad."""

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.closed, self.as_of) if isinstance(self.as_of, str) else self.closed


class Timing(EndDates):
    """With `closed`, the model is of monthly hazards. Without, it learns from the cohorts that have had their time."""

    term: _Months | Name | None = None
    """The column of terms, or the months for which every loan runs."""
    term_unit: TermUnit | None = None
    horizon: _Months | None = None
    """The months on book that the PD covers, in place of the loan's life."""
