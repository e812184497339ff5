"""The `[import]` table of a recipe, which names a model that was fitted elsewhere in place of a learner."""

from typing import Annotated, Literal

import pydantic

from tierline.files.documents import Document
from tierline.inputs.schema import Name
from tierline.tables.options import MAX_COLUMNS
from tierline_training.recipes.columns import Value


class ImportSettings(Document):
    path: Annotated[str, pydantic.StringConstraints(min_length=1, pattern=r"^[^\x00]*$")]
    """Relative to the recipe's folder."""
    features: tuple[Name, ...] = pydantic.Field((), max_length=MAX_COLUMNS)
    """The book's column for each of the model's inputs, in order, where the model does not name them."""
    bad_class: Value | None = None
    """Which of the model's own classes is bad. One that has no labels counts them 0 and 1."""
    higher_is: Literal["safer", "riskier"] = "safer"
    """For a model that gives points."""
    all_trees: bool = False
    """Whether an XGBoost model that stopped early also uses the rounds after its best."""
    scores: Name | None = None
    """The book's column of the original's own PDs or points, which the import must match."""
    fitted_on_book: bool = True
    """False if the modeller states that the model was fitted on none of the book's rows."""
    recalibrate: bool = False
