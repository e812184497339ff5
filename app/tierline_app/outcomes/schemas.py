"""A load of outcomes, and its report."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, StrictBool, StringConstraints

from tierline.files.documents import Document
from tierline.inputs.outcomes import Status
from tierline_app.web.schemas import ApplicationId, Day, Label, Reasoned

MOST_OUTCOMES = 5000
Word = Annotated[Label, BeforeValidator(lambda value: str(value) if type(value) in (int, float, bool) else value)]


class Outcome(Document):
    application_id: ApplicationId
    status: Word = Field(description="A status, a usual word for one such as `Charged Off`, or one in `words`.")
    booked_on: Day | None = Field(None, description="As last loaded, or else the day of the decision.")
    defaulted_on: Day | None = Field(None, description="Read for bad loans only.")
    closed_on: Day | None = Field(None, description="When it was repaid or, failing `defaulted_on`, went bad.")


class LoadOptions(Reasoned):
    words: dict[Status, Annotated[list[Word], Field(max_length=100)]] = Field({}, description="Yours, for each status.")
    as_of: Day | None = Field(None, description="The day on which these statuses held. Today, unless given.")
    model: Label | None = Field(None, description="Match only this model's decisions.")
    matured: StrictBool = Field(False, description="These loans have run their course, however recent they look.")
    declined_were_booked: StrictBool = Field(False, description="For a back-test on loans that were really made.")


class OutcomeLoad(LoadOptions):
    outcomes: list[Outcome] = Field(min_length=1, max_length=MOST_OUTCOMES)
    file_sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")] | None = None


class Unmatched(BaseModel):
    row: int = Field(description="Its position in `outcomes`, from 0.")
    application_id: str
    code: Literal["unknown_application", "declined", "conflicting_rows", "impossible_dates", "outdated"]
    text: str


class LoadReport(BaseModel):
    """Each row is counted once."""

    act_id: str
    added: int
    updated: int = Field(description="Loans that were open, and have a later status.")
    corrected: int = Field(description="Loans of which something else had been said.")
    unchanged: int
    unmatched: list[Unmatched]
