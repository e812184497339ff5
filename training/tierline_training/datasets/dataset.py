"""The dataset: a book after it has been read, labelled and split."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl

from tierline.bundle.evidence import BookFile
from tierline.inputs.schema import Schema
from tierline.prediction.hazards import Term
from tierline.runtime.arrays import Floats, Integers
from tierline_training.recipes.document import BadRecipe, Recipe


@dataclass(frozen=True)
class Rows:
    """Holds labelled loans. An attribute is None if the book has no column for it."""

    values: Floats
    """The values matrix of the dataset's schema."""
    labels: Integers
    """Positions in the target's classes, safest first."""
    positions: Integers
    """Where each row is in the book, counting from 0."""
    weights: Floats | None = None
    """Scaled to a mean of 1 on the training rows."""
    dates: Floats | None = None
    """Days since 1970."""
    groups: Integers | None = None
    """Rows with the same number are one borrower's, or copies of each other, and stay on one side of any split."""
    protected: dict[str, Floats] = field(default_factory=dict)
    """Each protected field's cells, encoded as in the values matrix."""
    present_score: Floats | None = None
    """The lender's present score, signed so that higher is riskier."""
    ids: pl.Series | None = None
    terms: Integers | None = None
    """In months. Only a dataset with a `FollowUp` has this and the next three."""
    watched: Integers | None = None
    """The months of its term for which a loan's outcome is known. It is labelled bad if it defaulted in those."""
    ended: Integers | None = None
    """The month in which it stopped paying or was repaid, if that is among them, and otherwise `NEVER`."""
    exposures: Floats | None = None
    """How much it counts for a learner: a loan that is not bad says more the longer it was watched."""

    @property
    def fitting_weights(self) -> Floats | None:
        if self.exposures is None or self.weights is None:
            return self.weights if self.exposures is None else self.exposures
        return self.weights * self.exposures

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Integers) -> Self:
        taken: dict[str, Any] = {"protected": {name: cells[rows] for name, cells in self.protected.items()}}
        for part in fields(self):
            if part.name not in taken and (whole := getattr(self, part.name)) is not None:
                taken[part.name] = whole[rows]
        return replace(self, **taken)


@dataclass(frozen=True)
class Provenance:
    """Records where a dataset came from, and which rows and columns were left out, for `TrainingData`."""

    file: str
    sha256: str
    rows: int
    split: str
    """How the test rows were chosen, as a sentence."""
    set_aside: dict[str, int]
    """How many rows are on neither side of the split, by the reason."""
    excluded: dict[str, str]
    """The reason for each column that is neither scored nor given another job."""
    notes: tuple[str, ...] = ()
    open_set_aside: int = 0
    pooled: tuple[BookFile, ...] = ()
    selections: tuple[str, ...] = ()

    def excluding(self, reasons: dict[str, str]) -> Self:
        return replace(self, excluded=self.excluded | reasons)


@dataclass(frozen=True)
class FollowUp:
    """Says how a book with open loans was read."""

    as_of: date
    lag: int
    term: Term | None
    horizon: int | None


@dataclass(frozen=True)
class Dataset:
    recipe: Recipe
    schema: Schema
    """Its categories and `Seen` evidence come from the training rows only."""
    factors: tuple[str, ...]
    """What a learner sees: the schema's factors, less those that only feed a derived one."""
    training: Rows
    test: Rows
    """For the final evaluation only. Nothing may be fitted or chosen on these."""
    provenance: Provenance
    without_effect: dict[str, str] = field(default_factory=dict)
    """Why each of these is in the schema but not among `factors`: it could not keep to its direction."""
    follow_up: FollowUp | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.recipe.target.classes

    @property
    def is_split(self) -> bool:
        """If not, the model was not fitted here, and every row is both a training row and a test row."""
        return self.training is not self.test

    def keeping(self, factors: Collection[str], reason: str = "Not needed by any feature that was kept.") -> Self:
        """Keep only these factors. Other fields leave the schema, unless they are protected or feed a kept one."""
        needed = set(factors)
        if self.follow_up and self.follow_up.term and self.follow_up.term.field:
            needed.add(self.follow_up.term.field)
        for derived in reversed(self.schema.derived):
            if derived.name in needed:
                needed.update(derived.sources)
        schema = Schema(
            fields=tuple(
                item if item.name in needed else item.model_copy(update={"scored": False})
                for item in self.schema.fields
                if item.name in needed or item.protected
            ),
            derived=tuple(derived for derived in self.schema.derived if derived.name in needed),
            id_column=self.schema.id_column,
            notation=self.schema.notation,
        )
        columns = [self.schema.columns[factor.name] for factor in schema.factors]
        training, test = (
            replace(rows, values=np.take(rows.values, columns, axis=1)) for rows in (self.training, self.test)
        )
        kept = tuple(name for name in self.factors if name in factors)
        gone = {name: reason for name in self.schema.columns if name not in schema.columns}
        provenance = self.provenance.excluding(gone)
        return replace(self, schema=schema, factors=kept, training=training, test=test, provenance=provenance)

    def with_notes(self, *notes: str) -> Self:
        return replace(self, provenance=replace(self.provenance, notes=(*self.provenance.notes, *notes)))

    def without(self, reasons: Mapping[str, str]) -> Self:
        """Exclude these factors, each for its reason, along with whatever is derived from them."""
        if not reasons:
            return self
        reasons = dict(reasons)
        for derived in self.schema.derived:
            if source := next((name for name in derived.sources if name in reasons), None):
                reasons.setdefault(derived.name, f"Derived from {source}, which is excluded.")
        kept = [name for name in self.factors if name not in reasons]
        if not kept:
            name, reason = next(iter(reasons.items()))
            raise BadRecipe(f"No feature is left once {name} is excluded. {reason} Add features to the recipe.")
        narrowed = self.keeping(kept)
        return replace(narrowed, provenance=narrowed.provenance.excluding(reasons))
