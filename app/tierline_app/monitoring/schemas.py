"""A monitoring report. A figure is null where the rows are too few to give it."""

from datetime import date
from typing import Self

import pydantic
from pydantic import BaseModel, Field

from tierline.decision import Action, TargetKind, Tier
from tierline.files.documents import Document
from tierline.stats.estimate import Band, Drift, Estimate
from tierline_app.outcomes.periods import PeriodLength
from tierline_app.registry.catalogue import Alert
from tierline_app.web.schemas import LARGEST_VERSION, Day

LONGEST_WINDOW = 480


class MonitoringScope(Document):
    version: int | None = Field(None, ge=1, le=LARGEST_VERSION)
    since: Day | None = Field(None, description="The first day of decisions, in UTC.")
    until: Day | None = Field(None, description="The first day left out.")
    window: int | None = Field(
        None, ge=1, le=LONGEST_WINDOW, description="Judge each loan on its first months, and not on its whole life."
    )

    @pydantic.model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("needs since to be before until, which is the first day left out")
        return self


class ReportQuery(MonitoringScope):
    by: PeriodLength | None = Field(None, description="The length of a period. By default, one that suits the dates.")


class Volume(BaseModel):
    decisions: int
    tiers: dict[Tier, int]
    actions: dict[Action, int]
    stopped: int = Field(description="Referred by the stop switch.")
    mean_risk: float | None = Field(description="The PD, or for a tier model half the expected tier.")


class BinShare(BaseModel):
    name: str
    training: float
    live: float


class Distribution(BaseModel):
    drift: Drift
    bins: list[BinShare]


class FactorDrift(Distribution):
    name: str
    title: str
    missing_rate: float
    training_missing_rate: float
    unseen_rate: float = Field(description="An unseen category or special code, or a number far out of range.")


class ReasonCount(BaseModel):
    code: str
    field: str | None
    text: str
    decisions: int
    first: int = Field(description="How often it was the principal reason.")
    share: float = Field(description="Of the decisions that had any reason.")


class GroupResult(BaseModel):
    name: str
    decisions: int
    approval_rate: Estimate | None
    approval_ratio: Estimate | None = Field(description="Over the reference group's rate.")
    below_four_fifths: bool = Field(description="Whether the ratio's whole interval is under 0.8.")
    loans: int = Field(description="Mature ones.")
    bad_rate: Estimate | None
    mean_pd: float | None


class FieldFairness(BaseModel):
    field: str
    reference: str | None
    groups: list[GroupResult]


class Calibration(BaseModel):
    loans: int
    bad: int
    bad_rate: Estimate | None
    mean_pd: float | None = Field(description="Null for a tier model, which gives no PD.")
    p_value: float | None = Field(description="Jeffreys test. Small when the PD is too low.")


class Vintage(BaseModel):
    name: str
    loans: int
    bad_rates: list[float] = Field(description="Cumulative, after 0, 1, 2... months on book, as far as is known.")


class Backtest(BaseModel):
    as_of: date
    window: int | None
    mature: int
    immature: int = Field(description="Booked, and left out whatever their status, since it is too early to judge.")
    not_booked: int
    overall: Calibration
    tiers: dict[Tier, Calibration]
    reliability: list[Band] = Field(description="By rising PD. Empty for a tier model.")
    auc: Estimate | None
    training_auc: Estimate | None = Field(description="Null for a tier model, whose own AUC is about tiers.")
    expected_auc: float | None = Field(description="What true PDs would give on these loans, which lack the declined.")
    vintages: list[Vintage]


class DefaultsSoFar(BaseModel):
    loans: int
    bad: int
    expected: float = Field(description="The sum of each loan's PD up to its own age.")
    ratio: Estimate | None = Field(description="Bad over expected. Null while under one is expected.")
    p_value: float = Field(description="Small when there are more defaults than the model allows.")


class VintageSoFar(DefaultsSoFar):
    name: str
    youngest: int = Field(description="Months on book.")
    oldest: int
    tiers: dict[Tier, DefaultsSoFar]


class EarlyWarning(BaseModel):
    """Of the loans that have been on book for three months or more, open or closed."""

    overall: DefaultsSoFar
    tiers: dict[Tier, DefaultsSoFar]
    vintages: list[VintageSoFar]
    too_young: int
    stale: int = Field(
        description="Counted only up to an earlier day, after which their month's open loans are unknown."
    )
    not_followed: int = Field(description="Left out, since no loan of their month was loaded as open.")


class PeriodResult(Volume):
    name: str
    start: date
    score: Drift
    factors: dict[str, Drift]
    outcomes: Calibration | None = Field(description="Of the mature loans that were decided in the period.")
    auc: float | None


class Report(BaseModel):
    model: str
    version: int
    target: TargetKind
    first_day: date | None
    last_day: date | None
    by: PeriodLength
    alerts: list[Alert]
    alerts_since: date | None = Field(description="Drift is looked for in the decisions from this day on.")
    window: int | None = Field(description="The months on which each loan is judged. Null for its whole life.")
    outcomes_outside: int = Field(description="The version's outcomes whose decisions are outside the dates.")
    volume: Volume
    score: Distribution
    factors: list[FactorDrift] = Field(description="Largest PSI first.")
    reasons: list[ReasonCount] = Field(description="Commonest first.")
    fairness: list[FieldFairness] | None = Field(description="Null for an underwriter.")
    periods: list[PeriodResult]
    backtest: Backtest | None = Field(description="Null unless outcomes are loaded for these decisions.")
    early_warning: EarlyWarning | None = Field(None, description="For a hazard model with outcomes.")
    notes: list[str]
