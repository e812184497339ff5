"""What a recipe says about the book's columns: their roles, the features derived from them, and the target."""

from datetime import date
from typing import Annotated, Literal, Self

import pydantic
from pydantic import Field, StringConstraints, model_validator

from tierline.decision import CLASSES, TargetKind
from tierline.files.documents import Document
from tierline.inputs.date_formats import DateFormat
from tierline.inputs.schema import MAX_PLACEHOLDERS, MAX_SPECIAL_CODES, Kind, Name, Operation, Source
from tierline.inputs.values import text_key
from tierline.policy.document import Number, Positive, Probability

Role = Literal["feature", "protected", "id", "borrower", "date", "weight", "excluded"]
Monotone = Literal["increasing", "decreasing"]
"""What risk may do as the value grows."""
Sentence = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$")
]

DIRECTIONS: dict[Monotone | None, Literal[-1, 0, 1]] = {"increasing": 1, "decreasing": -1, None: 0}

LEAK_REASON = "Leakage suspect: "
"""An exclusion whose reason starts like this is listed with the leakage findings."""

_KIND_OF_ROLE: dict[Role, Kind] = {"date": "date", "weight": "number"}
_FOR_NUMBERS = ("minimum", "maximum", "special_codes", "none_codes", "unit", "bands")
Value = pydantic.StrictBool | pydantic.StrictInt | float | str


# TOML has dates and numbers of its own, so a placeholder need not be quoted.
Placeholder = Annotated[Name, pydantic.BeforeValidator(lambda it: str(it) if type(it) in (date, int) else it)]


class Column(Document):
    role: Role = "feature"
    type: Kind | None = None
    label: Sentence | None = None
    minimum: Number | None = None
    maximum: Number | None = None
    special_codes: tuple[Number, ...] = Field((), max_length=MAX_SPECIAL_CODES)
    unit: Sentence | Literal[""] | None = None
    date_format: DateFormat | None = None
    placeholders: tuple[Placeholder, ...] = Field((), max_length=MAX_PLACEHOLDERS)
    not_missing: tuple[Sentence, ...] | None = Field(None, max_length=20)
    """Words that usually mean no value, and are categories of this column."""
    monotone: Monotone | None = None
    order: tuple[Sentence, ...] = Field((), max_length=1000)
    """The categories that lie on a scale, from least to most."""
    null_means: Literal["unknown", "none"] = "unknown"
    """An unknown value never scores better than the typical one. "None", as in never delinquent, may."""
    none_codes: tuple[Number, ...] = Field((), max_length=MAX_SPECIAL_CODES)
    """The special codes that mean "none"."""
    refer_on_null: bool = False
    source: Source | None = None
    concept: Name | None = None
    """Factors that share a concept give one reason between them."""
    bands: tuple[Number, ...] = ()
    """Where a protected number is cut into groups for the fairness report."""
    reason: Sentence | None = None
    """Why the column is excluded."""
    let_in_because: Sentence | None = None
    """Why a leakage suspect is safe to score. The approver sees it."""
    scored_because: Sentence | None = None
    """Why a protected column is scored and not only watched. The approver sees it."""

    @property
    def kind(self) -> Kind:
        return self.type or _KIND_OF_ROLE.get(self.role, "category")

    @property
    def scored(self) -> bool:
        return self.role == "feature" or (self.role == "protected" and self.scored_because is not None)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.role == "excluded":
            if self.reason is None:
                raise ValueError("an excluded column needs a reason")
            if self.let_in_because:
                raise ValueError('to let it in, also remove role = "excluded" and the reason')
            return self
        if self.reason is not None:
            raise ValueError('a reason goes with role = "excluded"; to let a leakage suspect in, use let_in_because')
        if self.role in ("feature", "protected") and self.type is None:
            raise ValueError('give it a type: "number", "category" or "date"')
        if self.kind != _KIND_OF_ROLE.get(self.role, self.kind):
            raise ValueError(f"a column with the role {self.role} must have the type {_KIND_OF_ROLE[self.role]}")
        if self.kind != "number" and (given := [key for key in _FOR_NUMBERS if getattr(self, key) not in (None, ())]):
            raise ValueError(f"only a number can have {given[0]}")
        if self.kind != "date" and (self.date_format or self.placeholders):
            raise ValueError("only a date can have date_format or placeholders")
        if self.kind != "category" and self.not_missing:
            raise ValueError("only a category can have not_missing")
        if self.kind != "category" and self.order:
            raise ValueError("only a category can have an order")
        if self.kind == "category" and self.monotone and not self.order:
            raise ValueError("these categories have no order, so they cannot be monotone; list them in `order`")
        if len(set(map(text_key, self.order))) < len(self.order):
            raise ValueError("the order lists a category twice")
        if not set(self.none_codes) <= set(self.special_codes):
            raise ValueError("each of the none_codes must be among the special_codes")
        if self.refer_on_null and self.null_means == "none":
            raise ValueError('a null that means "none" is no cause to refer; remove refer_on_null or null_means')
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError("the minimum must not be above the maximum")
        if self.role != "protected" and (self.bands or self.scored_because):
            raise ValueError('bands and scored_because go with role = "protected"')
        if list(self.bands) != sorted(set(self.bands)):
            raise ValueError("the bands must rise")
        return self


class Derivation(Document):
    """A feature computed from columns, or from derived features above it."""

    operation: Operation
    of: tuple[Name, ...]
    label: Sentence | None = None
    monotone: Monotone | None = None
    concept: Name | None = None
    let_in_because: Sentence | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        any_number = self.operation in ("min", "max", "sum")
        if len(self.of) < 2 or (len(self.of) > 2 and not any_number):
            raise ValueError(f"{self.operation} is of {'two or more' if any_number else 'exactly two'} columns")
        return self


class ScorePart(Document):
    """One column's share of a weighted score. Each value has a risk from 0 to 1."""

    weight: Positive
    range: tuple[Number, Number] | None = None
    """For a number: where its risk is 0 and where it is 1, with a straight line between."""
    risk: dict[str, Probability] = pydantic.Field(default_factory=dict)
    """For a category: the risk of each value."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.range is None) != bool(self.risk):
            raise ValueError("give either a range, for a number, or the risk of each category")
        if self.range is not None and self.range[0] == self.range[1]:
            raise ValueError("the two ends of the range must differ")
        return self


class Target(Document):
    """Says what the recipe predicts: an outcome, or three tiers by one of three rules."""

    column: Name | None = None
    bad: tuple[Value, ...] = ()
    good: tuple[Value, ...] = ()
    """May be left out if the column has only one other value."""
    low: tuple[Value, ...] = ()
    medium: tuple[Value, ...] = ()
    high: tuple[Value, ...] = ()
    open: tuple[Value, ...] = ()
    """Values of loans that are still running. [timing] says how they are learnt from."""
    unknown: tuple[Value, ...] = ()
    """Values of rows that say nothing of risk. They are counted and set aside, as empty cells are."""
    worst_of: tuple[Name, ...] = ()
    score: dict[Name, ScorePart] = pydantic.Field(default_factory=dict)
    bands: tuple[Number, Number] | None = None
    """The worst value, or the score from 0 to 100, at which medium starts and at which high starts."""

    @property
    def kind(self) -> TargetKind:
        return "outcome" if self.bad else "tiers"

    @property
    def classes(self) -> tuple[str, ...]:
        return CLASSES[self.kind]

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that decide the label, which therefore may not be features."""
        return (self.column,) if self.column else (*self.worst_of, *self.score)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.column, self.worst_of, self.score))) != 1:
            raise ValueError("give exactly one of column, worst_of and score")
        lists = {name: getattr(self, name) for name in ("bad", "good", "low", "medium", "high", "open", "unknown")}
        given = {name for name, values in lists.items() if values}
        if not self.column:
            if given:
                raise ValueError(f"{min(given)} lists values of a column, so it cannot go with worst_of or score")
            if self.bands is None or self.bands[0] >= self.bands[1]:
                raise ValueError("give bands = [where medium starts, where high starts], the second above the first")
            return self
        if self.bands is not None:
            raise ValueError('bands go with worst_of or score; for one column, write worst_of = ["its name"]')
        if self.open and not self.bad:
            raise ValueError("open loans go with bad and good ones; for tiers, list them as unknown")
        if given - {"open", "unknown"} not in ({"bad"}, {"bad", "good"}, {"low", "medium", "high"}):
            raise ValueError("list the column's bad and good values, or its low, medium and high values")
        meanings: dict[str, str] = {}
        for name, values in lists.items():
            for value in values:
                if meanings.setdefault(text_key(value), name) != name:
                    raise ValueError(f"{value!r} is listed as both {meanings[text_key(value)]} and {name}")
        return self
