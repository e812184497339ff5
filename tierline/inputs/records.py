"""Validate one applicant's record with a pydantic model generated from the fields."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

from tierline.errors import FieldProblem, InvalidApplicant
from tierline.inputs.readers import DEAD_END, Clean, dead_ends, decode, encoder, reader
from tierline.inputs.schema import Cells, Field
from tierline.inputs.values import Notation


@dataclass(slots=True)
class Applicant:
    """A record that passed validation."""

    clean: dict[str, Clean]
    """Every known field; an absent optional one is None."""
    cells: list[float]
    """The scored fields' part of a row of the values matrix."""
    ignored: list[str]


class RecordReader:
    def __init__(self, fields: Sequence[Field], required: Collection[str], notation: Notation) -> None:
        self.fields = tuple(fields)
        self.required = frozenset(required)
        self.names = frozenset(field.name for field in fields)
        self._order = [field.name for field in fields]
        self._encoders = [(field.name, encoder(field)) for field in fields if field.scored]
        # An ensemble's dead ends mostly begin alike, with a value that few applicants have.
        self._dead_ends: dict[tuple[str, Cells], list[tuple[Cells, ...]]] = {}
        for name, path in dead_ends(fields):
            self._dead_ends.setdefault((name, path[0]), []).append(path)
        # A column may have any name, `model_config` included, so the names are aliases.
        definitions: dict[str, Any] = {
            f"field_{position}": (
                Annotated[Any, pydantic.PlainValidator(reader(field, notation))],
                pydantic.Field(... if field.name in required else None, alias=field.name),
            )
            for position, field in enumerate(fields)
        }
        self._validate = pydantic.create_model("Applicant", **definitions).__pydantic_validator__.validate_python

    def read(self, record: Mapping[str, Any]) -> Applicant:
        try:
            clean = dict(zip(self._order, self._validate(record).__dict__.values(), strict=True))
        except pydantic.ValidationError as error:
            raise InvalidApplicant([_problem(item, record) for item in error.errors()]) from None
        ignored = [] if self.names.issuperset(record) else [name for name in record if name not in self.names]
        cells = [encode(clean[name]) for name, encode in self._encoders]
        if self._dead_ends:
            by_name = {name: cell for (name, _), cell in zip(self._encoders, cells, strict=True)}
            for (name, first), paths in self._dead_ends.items():
                if first.hold(by_name[first.field]) and any(
                    all(each.hold(by_name[each.field]) for each in path) for path in paths
                ):
                    raise InvalidApplicant([FieldProblem(name, DEAD_END)])
        return Applicant(clean, cells, ignored)

    def json_schema(self) -> dict[str, Any]:
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "Applicant",
            "type": "object",
            "properties": {field.name: _property(field) for field in self.fields},
            "required": [name for name in self._order if name in self.required],
        }

    def example(self) -> dict[str, Any]:
        """A made-up applicant: each required field at its typical value."""
        return {field.name: example_value(field) for field in self.fields if field.name in self.required}


def example_value(field: Field) -> float | str | None:
    return field.example if field.seen.typical is None else decode(field, field.seen.typical)


def _problem(item: Mapping[str, Any], record: object) -> FieldProblem:
    if not item["loc"] or not isinstance(record, Mapping):
        return FieldProblem("applicant", "must be an object with a key for each field")
    name = str(item["loc"][0])
    if item["type"] != "missing":
        return FieldProblem(name, item["msg"].removeprefix("Value error, "))
    if any(str(key).strip().casefold() == name.casefold() for key in record):
        return FieldProblem(name, "is required, and its name must be written exactly like this")
    return FieldProblem(name, "is required; send null if it is not known")


def _property(field: Field) -> dict[str, Any]:
    described: dict[str, Any] = {"title": field.title}
    if field.kind == "category":
        # Not an enum: an unseen category is valid, and is referred to a person.
        described |= {"type": ["string", "number", "boolean", "null"], "examples": list(field.categories)}
    elif field.kind == "date":
        described |= {"type": ["string", *["number"] * bool(field.date_format), "null"], "format": "date"}
    else:
        described["type"] = ["number", "string", "null"]
        bounds = {"minimum": field.minimum, "maximum": field.maximum}
        bounds = {name: bound for name, bound in bounds.items() if bound is not None}
        if bounds and field.special_codes:
            described["anyOf"] = [bounds, {"enum": list(field.special_codes)}]
        else:
            described |= bounds
    if field.protected:
        described["description"] = "Protected, and scored." if field.scored else "Protected: watched, not scored."
    return described
