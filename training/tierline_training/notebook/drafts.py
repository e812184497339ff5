"""A drafted recipe, to inspect and change in code."""

import os
from pathlib import Path
from typing import Any, Self

import polars as pl

from tierline.files.output import replacing
from tierline.policy.rules import suggestion
from tierline_training.drafting.draft import InitResult, relative_path
from tierline_training.notebook.progress import progress_bar
from tierline_training.notebook.results import Frame, Result, as_frame
from tierline_training.recipes.document import BadRecipe
from tierline_training.train import run_recipe

_SHOWN = ("role", "type", "label", "monotone", "reason")


class Draft:
    """A recipe with its book. Each change is made in place, is checked at once, and returns the draft."""

    def __init__(self, drafted: InitResult, like_pandas: bool) -> None:
        self._file, self._summary, self._like_pandas = drafted.recipe_file, drafted.summary, like_pandas
        self.warnings = drafted.warnings
        """The guesses that a person should check."""

    def __repr__(self) -> str:
        return "\n".join(["As it was first drafted:", *self._summary, *(f"Warning: {it}" for it in self.warnings)])

    @property
    def text(self) -> str:
        """The recipe as TOML, with the reason for each choice."""
        return self._file.text

    @property
    def columns(self) -> Frame:
        """Each column's role, type, label and direction, and why it is excluded if it is."""
        rows = [(name, *(getattr(it, key) for key in _SHOWN)) for name, it in self._file.recipe.columns.items()]
        table = pl.DataFrame(rows, dict.fromkeys(("column", *_SHOWN), pl.String), orient="row")
        return as_frame(table, self._like_pandas)

    def edit(self, **tables: Any) -> Self:
        """Change any part of the recipe, as in `edit(split={"test": 0.3})`. Tables merge, and None removes a key."""
        self._file = self._file.edited(tables)
        return self

    def set(self, column: str, **settings: Any) -> Self:
        """Change one column's settings, as in `set("income", monotone="decreasing", label="Yearly income")`."""
        return self.edit(columns={self._listed(column): settings})

    def exclude(self, *columns: str, reason: str = "The modeller left it out.") -> Self:
        """Keep these columns, and whatever is derived from them, from the model."""
        names, recipe = list(map(self._listed, columns)), self._file.recipe
        changes: dict[str, Any] = {"role": "excluded", "reason": reason, "let_in_because": None}
        derived = dict.fromkeys(recipe.with_dependants(names) - set(names))
        gone = {"derived": derived} if derived else {}
        worded = dict.fromkeys(name for name in (*names, *derived) if name in recipe.reasons)
        return self.edit(columns=dict.fromkeys(names, changes), **gone, **({"reasons": worded} if worded else {}))

    def let_in(self, column: str, because: str) -> Self:
        """Score a column that is excluded or protected. The approver is shown the reason."""
        if self._file.recipe.columns[self._listed(column)].role == "protected":
            return self.set(column, scored_because=because)
        return self.set(column, role=None, reason=None, let_in_because=because)

    def train(self, learner: str | None = None, *, progress: bool = True, **settings: Any) -> Result:
        """Train it, with the recipe's learner or this one, and with any of that learner's settings."""
        file = self._file.with_learner(learner) if learner else self._file
        with progress_bar(progress) as show:
            return Result(
                run_recipe(file.edited({"learner": {"settings": settings}}) if settings else file, show),
                self._like_pandas,
            )

    def save(self, path: str | os.PathLike[str], book: str | os.PathLike[str] | None = None) -> None:
        """Write the recipe for `tierline train`. One that was drafted from a frame needs the `book` that holds it."""
        if book is None and self._file.frame is not None:
            raise BadRecipe("A recipe names its book's file. Save the frame, and give its path as `book`.")
        relative = relative_path(Path(book or self._file.book), Path(path).parent)
        with replacing(path) as file:
            file.write(self._file.edited({"book": {"path": relative}}).text.encode())

    def _listed(self, column: str) -> str:
        recipe = self._file.recipe
        if (name := recipe.as_listed(column)) not in recipe.columns:
            hint = suggestion(column, list(recipe.columns)) or " See `columns` for those that it has."
            raise BadRecipe(f"The draft has no column {column}.{hint}")
        return name
