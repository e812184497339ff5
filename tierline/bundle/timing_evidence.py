"""What training found about when loans end, for a model that learnt from open loans."""

from datetime import date
from typing import Annotated

import pydantic

from tierline.files.documents import Document
from tierline.prediction.hazards import MOST_LAG, MOST_MONTHS, NO_TERM

_Rates = Annotated[tuple[float, ...], pydantic.Field(max_length=MOST_MONTHS + MOST_LAG)]


class CurvePair(Document):
    """The share of some loans that had ended in one way, by each month on book from the first."""

    name: str
    loans: int
    observed: _Rates
    predicted: _Rates
    """For the same loans. Both stop where too few have had so long."""


class TermCoverage(Document):
    """How much of some loans' PD lies in months that the book shows."""

    name: str
    loans: int
    longest: Annotated[int, pydantic.Field(ge=1, le=NO_TERM)]
    """Of their terms."""
    months: int
    """That the PD covers, for the longest of them."""
    months_seen: int
    """For which enough of them were watched."""
    mean_pd: float
    extrapolated: float
    """The share of their PD that falls in later months."""


class TimingEvidence(Document):
    as_of: date
    judged_at: int
    """The month on book at which accuracy, calibration and error rates are measured."""
    judged_rows: int
    """The test rows that have had so long."""
    still_to_come: float
    """The share of the cut-off table's bad loans that is the open loans' expectation, and not observed."""
    basis: str
    """Which rows the tiers' curves come from."""
    coverage: Annotated[tuple[TermCoverage, ...], pydantic.Field(min_length=1, max_length=20)]
    repayment: CurvePair
    tiers: tuple[CurvePair, ...]
    """At the draft cut-offs."""
    vintages: tuple[CurvePair, ...]

    @property
    def extrapolated(self) -> float:
        """By loan, and not by PD: a term whose defaults were never seen may have almost none."""
        return sum(it.loans * it.extrapolated for it in self.coverage) / max(sum(it.loans for it in self.coverage), 1)
