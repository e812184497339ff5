"""The recipe as a whole, and reading one."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import polars as pl
import pydantic
import tomlkit
from pydantic import model_validator

from tierline.bundle.contents import MODEL_NAME_PATTERN
from tierline.errors import TierlineError
from tierline.files.documents import Document, parse_toml, read_toml_text
from tierline.inputs.names import name_key
from tierline.inputs.schema import Name
from tierline.policy.document import Number, Wording
from tierline.policy.rules import suggestion
from tierline.prediction.points import Scale
from tierline.tables.options import MAX_COLUMNS, Reading
from tierline_training.recipes.columns import Column, Derivation, Role, Target
from tierline_training.recipes.directions import resolve_directions
from tierline_training.recipes.imported import ImportSettings
from tierline_training.recipes.search import Search
from tierline_training.recipes.timing import EndDates, Timing

RECIPE_FORMAT = 1
MAX_POOLED = 200

Transform = Literal["none", "standard", "minmax", "boxcox", "log", "standard_all", "minmax_all"]
"""Of numbers only, unless the name ends in `_all`."""
_SINGLE_ROLES: tuple[Role, ...] = ("id", "borrower", "date", "weight")


class BadRecipe(TierlineError):
    """A recipe cannot be read, or does not fit its book."""


class Book(Reading):
    path: Annotated[str, pydantic.StringConstraints(min_length=1, pattern=r"^[^\x00]*$")]
    """Relative to the recipe's folder."""
    set_aside_ragged: bool = False
    """Whether rows with too many or too few cells are counted and left out, in place of being an error."""


class PooledBook(Book, EndDates):
    """A further book, whose rows follow the first's. Its columns and values are the first's unless it says so."""

    target: Target | None = None
    names: dict[Name, Name] = pydantic.Field(default_factory=dict, max_length=MAX_COLUMNS)
    """This book's name for each column that the recipe calls something else."""


class Split(Document):
    by: Literal["random", "time"] | None = None
    """By time if a column has the role `date`, and otherwise at random within each class."""
    test: Annotated[Number, pydantic.Field(ge=0.01, le=0.5)] = 0.2
    test_from: date | None = None
    """The first date of the test rows, in place of a share."""
    folds: Annotated[pydantic.StrictInt, pydantic.Field(ge=2, le=20)] = 5


class Preprocessing(Document):
    """A setting that is left out is chosen to suit the learner."""

    transform: Transform | None = None
    categories: Literal["one_hot", "codes"] | None = None
    missing: Literal["typical", "keep", "median", "median_and_flag"] = "typical"
    smote: bool = False
    smote_neighbours: Annotated[pydantic.StrictInt, pydantic.Field(ge=1, le=100)] = 5


class LearnerChoice(Document):
    name: str = "auto"
    settings: dict[str, Any] = pydantic.Field(default_factory=dict)
    calibrate: bool = True


class PresentScore(Document):
    """The score that the lender uses today, which the report compares the model with."""

    column: Name
    higher_is: Literal["safer", "riskier"]


class Experiment(Document):
    """Deliberate leaks, to measure what they do. Either one stops the bundle from being registered."""

    score_target_columns: bool = False
    smote_before_split: bool = False


class Recipe(Document):
    format: int = RECIPE_FORMAT
    name: str
    seed: Annotated[pydantic.StrictInt, pydantic.Field(ge=0, lt=2**31)] = 123
    book: Book
    pool: tuple[PooledBook, ...] = pydantic.Field((), max_length=MAX_POOLED)
    target: Target
    timing: Timing = Timing()
    columns: Annotated[dict[Name, Column], pydantic.Field(max_length=MAX_COLUMNS)]
    derived: dict[Name, Derivation] = pydantic.Field(default_factory=dict, max_length=MAX_COLUMNS)
    reasons: dict[Name, Wording] = pydantic.Field(default_factory=dict, max_length=2 * MAX_COLUMNS)
    """Each factor's sentences, which go into the draft policy."""
    split: Split = Split()
    preprocessing: Preprocessing = Preprocessing()
    learner: LearnerChoice = LearnerChoice()
    imported: ImportSettings | None = pydantic.Field(None, alias="import")
    search: Search | None = None
    scale: Scale = Scale()
    present_score: PresentScore | None = None
    experiment: Experiment = Experiment()

    def column_for(self, role: Role) -> str | None:
        return next((name for name, column in self.columns.items() if column.role == role), None)

    def as_listed(self, name: str) -> str:
        """Return a column's name as [columns] spells it, since another table may spell it differently."""
        if name in self.columns:
            return name
        return next((listed for listed in self.columns if name_key(listed) == name_key(name)), name)

    def with_dependants(self, names: Iterable[str]) -> set[str]:
        """Return these names along with every feature that is derived from them."""
        found = set(names)
        for name, derivation in self.derived.items():
            if found.intersection(derivation.of):
                found.add(name)
        return found

    @property
    def withheld(self) -> tuple[str, ...]:
        """The columns that are kept from the model because the target is made from them."""
        reads = () if self.experiment.score_target_columns else self.target.reads
        return tuple(map(self.as_listed, (*reads, *self.timing.reads)))

    @property
    def has_hazards(self) -> bool:
        return bool(self.timing.closed)

    @property
    def term_column(self) -> str | None:
        return self.as_listed(self.timing.term) if isinstance(self.timing.term, str) else None

    @property
    def scored(self) -> tuple[str, ...]:
        """The columns that an applicant must supply: features, and a date that a derived feature reads."""
        sources = {source for derivation in self.derived.values() for source in derivation.of}
        withheld = set(self.withheld)
        return tuple(
            name
            for name, column in self.columns.items()
            if (column.scored or (column.role == "date" and name in sources)) and name not in withheld
        )

    @property
    def monotone(self) -> Mapping[str, int]:
        """1 for each factor with which risk may only rise, and -1 where it may only fall."""
        return resolve_directions(self.columns, self.derived).signs

    @property
    def is_constrained(self) -> bool:
        return bool(self.monotone) or self.preprocessing.missing == "typical"

    def unconstrained(self, missing: str) -> Self:
        """Return the recipe with no directions, and with unknown values free to help."""
        free = {"monotone": None}
        return self.model_copy(
            update={
                "columns": {name: column.model_copy(update=free) for name, column in self.columns.items()},
                "derived": {name: derivation.model_copy(update=free) for name, derivation in self.derived.items()},
                "preprocessing": self.preprocessing.model_copy(update={"missing": missing}),
            }
        )

    @property
    def out_of_time(self) -> bool:
        return self.split.by != "random" and self.column_for("date") is not None

    @model_validator(mode="before")
    @classmethod
    def _check_format(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("format", RECIPE_FORMAT) != RECIPE_FORMAT:
            raise ValueError(f"this release reads recipe format {RECIPE_FORMAT} only; upgrade Tierline")
        return data

    @pydantic.field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(MODEL_NAME_PATTERN, name):
            raise ValueError(
                "use up to 64 letters, digits, dots, hyphens and underscores, with a letter or digit first"
            )
        return name

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if both := self.columns.keys() & self.derived.keys():
            raise ValueError(f"{min(both)} is a column, so a derived feature needs another name")
        for role in _SINGLE_ROLES:
            if len(named := [name for name, column in self.columns.items() if column.role == role]) > 1:
                raise ValueError(f"only one column can have the role {role}, but {' and '.join(named)} do")
        if not self.scored:
            raise ValueError("no column is left to score; list at least one feature under [columns]")
        return self

    @model_validator(mode="after")
    def _check_derived(self) -> Self:
        kinds = {name: self.columns[name].kind for name in self.scored}
        withheld = set(map(name_key, self.withheld))
        for name, derivation in self.derived.items():
            needed = "date" if derivation.operation == "months_between" else "number"
            for source in derivation.of:
                if name_key(source) in withheld and source not in kinds:
                    raise ValueError(f"{name} reads {source}, which the target is made from, so it would leak")
                if kinds.get(source) != needed:
                    hint = "" if source in self.columns else suggestion(source, list(kinds))
                    raise ValueError(
                        f"{name} reads {source}, which must be a {needed} feature or be derived above it.{hint}"
                    )
            kinds[name] = "number"
        return self

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        if (self.split.by == "time" or self.split.test_from) and not self.out_of_time:
            raise ValueError('a split by time needs a column with role = "date", and cannot have by = "random"')
        if self.experiment.smote_before_split and self.preprocessing.smote:
            raise ValueError("SMOTE comes either before the split or inside the folds; turn one of them off")
        if (self.preprocessing.smote or self.experiment.smote_before_split) and self.column_for("weight"):
            raise ValueError("SMOTE's made-up rows have no weights; turn it off, or exclude the weight column")
        return self

    @model_validator(mode="after")
    def _check_import(self) -> Self:
        fitting = {"learner", "search", "preprocessing", "derived", "experiment", "pool"} & self.model_fields_set
        if self.imported and fitting:
            raise ValueError(f"an imported model is left as it is, so [import] cannot go with [{min(fitting)}]")
        if self.imported and (self.target.kind == "tiers" or self.has_hazards):
            raise ValueError("an imported model predicts good or bad, and not tiers or monthly hazards")
        return self

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        timing, term = self.timing, self.term_column
        if any(it.target and it.target.kind != self.target.kind for it in self.pool):
            raise ValueError("each book's target must be of the same kind: an outcome, or tiers")
        if term and not (term in self.scored and self.columns[term].kind == "number"):
            raise ValueError(f"the term, {term}, must be listed under [columns] as a feature of the type number")
        if not self.has_hazards:
            if timing.horizon or timing.lag is not None:
                raise ValueError("a horizon or a lag under [timing] needs `closed`, the column of end dates")
            return self
        if self.target.kind != "outcome":
            raise ValueError("[timing] goes with good and bad loans, and not with tiers")
        if self.column_for("date") is None:
            raise ValueError('[timing] needs the date on which each loan began; give that column role = "date"')
        if not (timing.term or timing.horizon):
            raise ValueError("under [timing], name the term, or for revolving credit give a horizon in months")
        if term and self.monotone.get(term, 0) < 0:
            raise ValueError(f"a longer term leaves more months to default in, so {term} cannot be decreasing")
        if self.preprocessing.smote or self.experiment.smote_before_split or not self.learner.calibrate:
            raise ValueError("monthly hazards are always calibrated, and take no SMOTE; remove those settings")
        return self


@dataclass(frozen=True)
class RecipeFile:
    """A recipe with its text, which goes into the bundle, and the folder that its book's path starts from."""

    recipe: Recipe
    text: str
    folder: Path
    frame: pl.DataFrame | None = None
    """The book's rows, if they are in memory and not in its file."""

    @classmethod
    def parse(cls, text: str, folder: str | os.PathLike[str] = ".", subject: str = "The recipe") -> Self:
        return cls(parse_toml(text, Recipe, subject, BadRecipe), text, Path(folder))

    @property
    def book(self) -> Path:
        return self.folder / self.recipe.book.path

    @property
    def books(self) -> list[Path]:
        return [self.book, *(self.folder / it.path for it in self.recipe.pool)]

    def edited(self, changes: dict[str, Any]) -> Self:
        """Change some values and keep the comments. Tables merge, a list's by position, and None removes a key."""
        document = tomlkit.parse(self.text)
        _merge(document, changes)
        return replace(self.parse(tomlkit.dumps(document), self.folder), frame=self.frame)

    def with_learner(self, name: str) -> Self:
        """Switch to another learner, dropping the settings and the grid that belonged to the recipe's own."""
        if name == self.recipe.learner.name:
            return self
        changes: dict[str, Any] = {"learner": {"name": name, "settings": None}}
        if search := self.recipe.search:
            if search.grid != "default":
                changes["search"] = {"grid": None, "trial_settings": None} if search.select else None
            else:
                changes["search"] = {"trial_settings": None}
        return self.edited(changes)


def _merge(table: Any, changes: dict[Any, Any]) -> None:
    for key, value in changes.items():
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            if isinstance(key, str) and key not in table:
                table[key] = {}
            _merge(table[key], value)
        else:
            table[key] = value


def read_recipe(path: str | os.PathLike[str]) -> RecipeFile:
    return RecipeFile.parse(read_toml_text(path, BadRecipe), Path(path).parent, f"The recipe {path}")
