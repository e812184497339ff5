"""What scoring answers, and the words that it answers in."""

from dataclasses import dataclass
from typing import Any, Literal

Tier = Literal["low", "medium", "high"]
Action = Literal["approve", "conditional", "decline", "refer"]
TargetKind = Literal["outcome", "tiers"]

TIERS: tuple[Tier, ...] = ("low", "medium", "high")
ACTIONS: tuple[Action, ...] = ("approve", "conditional", "decline", "refer")
# Safest first. A class's position here is its label in training and its column in every array.
CLASSES: dict[TargetKind, tuple[str, ...]] = {"outcome": ("good", "bad"), "tiers": TIERS}
MAX_REASONS = 4
MAX_ID_LENGTH = 200
ID_PATTERN = r"^[^\x00-\x1f]*$"
OPEN_TO_COUNTEROFFER: tuple[Action, ...] = ("conditional", "decline")


@dataclass(frozen=True)
class Reason:
    """Why an application was not simply approved: a rule, a flag or an adverse field."""

    code: str
    field: str | None
    text: str


@dataclass(slots=True)
class Decision:
    """What a model answers for one applicant. docs/internals/extending.md says how to add a member."""

    tier: Tier
    probabilities: dict[str, float]
    action: Action
    reasons: list[Reason]
    flags: list[Reason]
    """Values that the model has no evidence on. Any flag sends the application to a person."""
    rules: list[str]
    """The codes of the policy rules that fired or could not be evaluated."""
    score: int | None
    """Points, for an outcome model. Higher is safer."""
    terms: dict[str, Any] | None
    """The policy's terms for the tier, when the action is `approve` or `conditional`."""
    ignored: list[str]
    """Names in the record that this model does not know."""
    pd_12m: float | None = None
    """The chance of being bad within 12 months. Only a hazard model has this and the next two."""
    horizon_months: int | None = None
    """The months that `probabilities["bad"]` covers."""
    lifetime: bool | None = None
    """Whether that is the loan's whole life."""


@dataclass(slots=True)
class Curves:
    """The chances that a loan has ended in each way, by each month on book from the first."""

    default: list[float]
    repayment: list[float]


@dataclass(slots=True)
class Counteroffer:
    """The changes with which an application would be approved, and how it then scores."""

    changes: dict[str, float | str]
    tier: Tier
    probabilities: dict[str, float]
    score: int | None
    terms: dict[str, Any] | None
