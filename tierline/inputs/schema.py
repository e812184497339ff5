"""What a model takes in.

Scoring works on a *values* matrix: float64, a row per applicant and a column per *factor*. The factors are the
scored fields in order, then the derived ones. A number stands for itself, a date is days since 1970, a category
is its position in `Field.categories` (or `UNSEEN`), and null is NaN.
"""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import StringConstraints, model_validator

from tierline.files.documents import Document
from tierline.inputs.date_formats import DateFormat
from tierline.inputs.values import Notation, cased_key, text_key

UNSEEN = -1.0
MAX_SPECIAL_CODES = 100
MAX_PLACEHOLDERS = 20
MAX_UNSCORABLE_RANGES = 1000
MAX_DEAD_ENDS = 100

Kind = Literal["number", "category", "date"]
Source = Literal["application", "bureau", "lender"]
"""Where a field's value comes from: the applicant, a credit bureau, or the lender's own records."""
Operation = Literal["ratio", "difference", "min", "max", "sum", "months_between"]
Name = Annotated[str, StringConstraints(min_length=1, max_length=300, pattern=r"^[^\x00]*$")]
Codes = Annotated[tuple[float, ...], pydantic.Field(max_length=MAX_SPECIAL_CODES)]


class Seen(Document):
    """What the training rows gave evidence on. A value outside it is scored, and flagged."""

    nulls: bool = False
    typical: float | None = None
    """The median, or the position of the commonest category."""
    low: float | None = None
    high: float | None = None
    """The training range with a margin. None leaves that side unwatched."""
    absent_codes: Codes = ()
    """Special codes that the recipe declares and no training row had."""


Ranges = Annotated[tuple[tuple[float, float], ...], pydantic.Field(max_length=MAX_UNSCORABLE_RANGES)]
"""Each from its first number to its second, both included."""


class Cells(Document):
    """Some of one field's cells."""

    field: Name
    null: bool
    ranges: Ranges

    def hold(self, cells: Any) -> Any:
        """Tell whether a cell, or each of an array's, is among them."""
        found = self.null & (cells != cells)
        for first, last in self.ranges:
            found = found | ((first <= cells) & (cells <= last))
        return found


_TreePath = Annotated[tuple[Cells, ...], pydantic.Field(min_length=1)]


class Unscorable(Document):
    """The values for which an imported model has no result. They are refused, since any score would be made up."""

    null: bool = False
    unseen: bool = False
    """Any category that is not listed."""
    fractions: bool = False
    ranges: Ranges = ()
    dead_ends: Annotated[tuple[_TreePath, ...], pydantic.Field(max_length=MAX_DEAD_ENDS)] = ()
    """Paths on which a tree has no branch for this field's value. A row is on one if all its cells hold."""


class Factor(Document):
    """A scored field or a derived feature: anything that can be given as a reason."""

    name: Name
    label: str = ""
    seen: Seen = Seen()
    direction: Literal[-1, 0, 1] = 0
    """1 if the recipe says that risk only rises with the value, or along a category's `order`; -1 if it only falls."""
    concept: str = ""
    """Factors that share a concept give one reason between them."""

    @property
    def title(self) -> str:
        """The label, or else the name: `annual_income` reads "Annual income", and `PAY_0` stays as it is."""
        if self.label or not self.name.islower():
            return self.label or self.name
        return self.name.replace("_", " ").capitalize()


class Field(Factor):
    """A key of the applicant's record. A scored field is required, and any other is optional."""

    kind: Kind
    scored: bool = True
    protected: bool = False
    categories: tuple[str, ...] = ()
    """A word that usually means no value, such as NA, is a category if it is listed here."""
    order: tuple[str, ...] = ()
    """The categories that lie on a scale, from least to most."""
    special_codes: Codes = ()
    """Numbers that are codes and not amounts, such as -9 for "no bureau record"."""
    null_means_none: bool = False
    none_codes: Codes = ()
    """Null and these special codes can state a fact, such as "never delinquent", and not a want of one."""
    refer_on_null: bool = False
    source: Source | None = None
    minimum: float | None = None
    maximum: float | None = None
    """Bounds that the modeller declared. A number outside them is refused."""
    unit: str | None = None
    """What may be written beside a number, such as "months". Without one, only a currency sign may."""
    date_format: DateFormat | None = None
    """How a number stands for a date."""
    placeholders: Annotated[tuple[Name, ...], pydantic.Field(max_length=MAX_PLACEHOLDERS)] = ()
    """What is written for no date, such as 9999-12-31. Each is read as null."""
    bands: tuple[float, ...] = ()
    """Where a protected number is cut into groups. Each edge starts a group."""
    example: bool | float | str | None = None
    """For the example request, where no training rows give a typical value."""
    match_case: bool = False
    """Whether a category in another letter case is another category, as it is to most imported models."""
    unscorable: Unscorable | None = None

    @cached_property
    def positions(self) -> dict[str, float]:
        """Each category's position, by its key."""
        return {text_key(category): float(index) for index, category in enumerate(self.categories)}

    @property
    def null_is_referred(self) -> bool:
        return self.refer_on_null or not self.seen.nulls

    @property
    def unknown_codes(self) -> tuple[float, ...]:
        return tuple(code for code in self.special_codes if code not in self.none_codes)

    @cached_property
    def ranks(self) -> dict[float, int]:
        """The place in `order` of each position that has one."""
        return {self.positions[text_key(category)]: rank for rank, category in enumerate(self.order)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(text_key(category) not in self.positions for category in self.order):
            raise ValueError(f"the order of {self.name} must list its own categories")
        distinct = set(map(cased_key, self.categories)) if self.match_case else self.positions
        if "" in self.positions or len(distinct) != len(self.categories):
            raise ValueError(f"the categories of {self.name} must be distinct and not blank")
        typical = self.seen.typical
        if self.kind == "category" and typical is not None and typical not in range(len(self.categories)):
            raise ValueError(f"the typical value of {self.name} must be one of its categories")
        if list(self.bands) != sorted(set(self.bands)):
            raise ValueError(f"the bands of {self.name} must rise")
        return self


class Derived(Factor):
    """A number computed from scored fields or from earlier derived ones."""

    operation: Operation
    sources: tuple[Name, ...]
    fills_unknown: bool = False
    """Whether a source that is unknown counts as its typical value. Otherwise the result is null."""
    bounds: tuple[float, float] | None = None
    """A ratio with a direction stays within these, and is at one of them where its denominator is 0 or less."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        any_number = self.operation in ("min", "max", "sum")
        if len(self.sources) < 2 or (len(self.sources) > 2 and not any_number):
            raise ValueError(f"{self.name} needs {'two or more' if any_number else 'two'} sources")
        return self


class Schema(Document):
    fields: tuple[Field, ...]
    derived: tuple[Derived, ...] = ()
    id_column: Name | None = None
    notation: Notation = Notation()

    @cached_property
    def scored(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.scored)

    @cached_property
    def protected(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.protected)

    @cached_property
    def factors(self) -> tuple[Field | Derived, ...]:
        return (*self.scored, *self.derived)

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each factor's column in the values matrix."""
        return {factor.name: column for column, factor in enumerate(self.factors)}

    def source_field(self, factor: Field | Derived) -> Field:
        """The field that a factor comes from: itself, or a derived factor's first source."""
        while isinstance(factor, Derived):
            factor = self.factors[self.columns[factor.sources[0]]]
        return factor

    @property
    def derivation_dates(self) -> set[str]:
        """The dates that a derived feature reads, which count only through it."""
        sources = {source for derived in self.derived for source in derived.sources}
        return {field.name for field in self.scored if field.kind == "date" and field.name in sources}

    def null_is_unknown(self, factor: Field | Derived) -> bool:
        """Tell whether null is a want of information, and not a fact such as "never delinquent"."""
        if isinstance(factor, Field):
            return not factor.null_means_none
        sources = [self.factors[self.columns[name]] for name in factor.sources]
        return all(self.null_is_unknown(it) and not (isinstance(it, Field) and it.none_codes) for it in sources)

    @model_validator(mode="after")
    def _check_dead_ends(self) -> Self:
        paths = [path for it in self.fields if it.unscorable for path in it.unscorable.dead_ends]
        if not {cells.field for path in paths for cells in path} <= {it.name for it in self.scored}:
            raise ValueError("a value is refused on account of a field that is not scored")
        return self

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [factor.name for factor in (*self.fields, *self.derived)]
        if len(set(names)) != len(names):
            raise ValueError("every field and derived feature needs a name of its own")
        if not self.scored:
            raise ValueError("at least one field must be scored")
        kinds: dict[str, Kind] = {field.name: field.kind for field in self.scored}
        for derived in self.derived:
            needed = "date" if derived.operation == "months_between" else "number"
            for source in derived.sources:
                if kinds.get(source) != needed:
                    raise ValueError(f"{derived.name} reads {source}, which must be a scored {needed}")
            kinds[derived.name] = "number"
        return self


class ModelInputs(Document):
    """What is needed to read a file of applicants for one version of a model."""

    fields: tuple[Field, ...]
    required: tuple[Name, ...]
    verbatim: tuple[Name, ...]
    """The categories whose very text can matter, since a rule reads them."""
    notation: Notation
    """The book's, which applies to a file that shows none of its own."""
    book_columns: tuple[str, ...] = ()
    """The names that the recipe gave to a book with no header, which fit a file that is laid out like it."""
    shadow_fields: tuple[str, ...] = ()
    """The further fields that the service's shadows read."""
