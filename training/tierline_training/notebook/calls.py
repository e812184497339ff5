"""The four calls. Each takes a pandas or Polars frame, or the path of a file, and does what its command does."""

import datetime
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

import tierline
from tierline.bundle.archive import pack_bundle
from tierline.inputs.values import text_key
from tierline.policy.document import read_policy
from tierline.scoring.model import Model
from tierline.tables.pandas_frames import as_book
from tierline.tables.source import FRAME_NAME
from tierline_training.drafting.draft import InitOptions, draft_recipe
from tierline_training.drafting.target import TargetValues
from tierline_training.drafting.timing import TimingOptions
from tierline_training.notebook.drafts import Draft
from tierline_training.notebook.progress import progress_bar
from tierline_training.notebook.results import Frame, Result, Validation
from tierline_training.recipes.document import BadRecipe
from tierline_training.validation import validate as validation
from tierline_training.validation.book import OtherBook

FilePath = str | os.PathLike[str]
Values = str | float | bool | Iterable[str | float | bool] | None


def draft(
    loans: Frame | FilePath,
    target: str,
    bad: Values = None,
    *,
    good: Values = None,
    unknown: Values = None,
    open: Values = None,
    tiers: Sequence[Values] = (),
    name: str | None = None,
    date: str | None = None,
    closed: str | Sequence[str] = (),
    as_of: datetime.date | None = None,
    term: str | None = None,
    horizon: int | None = None,
    progress: bool = True,
) -> Draft:
    """Draft a recipe, as `tierline init` does. Inspect it, change it, and then call its `train`.

    `target` is the column of outcomes. `bad` is its value for a default, or a list of them; `good`, `unknown` and
    `open` are needed only where they are not evident. For risk tiers, give `tiers` instead: the low, medium and high
    values. `date` is the column of origination. For a book with open loans, `closed`, `as_of`, `term` and `horizon`
    are as the command's options.
    """
    if (bad is None) == (not tiers):
        raise BadRecipe("Give either `bad`, for an outcome, or `tiers`.")
    path, frame = _book(loans)
    options = InitOptions(
        path,
        _column(target),
        _target_values(bad, good, unknown, open, tiers),
        name,
        date,
        timing=TimingOptions(_texts(closed), _day(as_of), term, horizon),
        frame=frame,
    )
    with progress_bar(progress) as show:
        return Draft(draft_recipe(options, Path(), show), _is_pandas(loans))


def train(
    loans: Frame | FilePath,
    target: str,
    bad: Values = None,
    *,
    learner: str = "auto",
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Draft a recipe and train it as it is.

        result = tierline.train(loans, target="status", bad="Charged Off")
        result.save("cards.tierline")

    `settings` are the learner's. Any other option is one of `draft`'s.
    """
    drafted = draft(loans, target, bad, progress=progress, **options)
    result = drafted.train(learner, progress=progress, **(settings or {}))
    result.warnings = drafted.warnings
    return result


def import_model(
    model: Any,
    loans: Frame | FilePath,
    target: str | None = None,
    bad: Values = None,
    *,
    good: Values = None,
    unknown: Values = None,
    open: Values = None,
    name: str | None = None,
    date: str | None = None,
    scores: str | None = None,
    unseen: bool = False,
    recalibrate: bool = False,
    scale: tuple[float, float, float] | None = None,
    higher_is: Literal["safer", "riskier"] = "safer",
    bad_class: str | float | bool | None = None,
    features: Sequence[str] = (),
    all_trees: bool = False,
    progress: bool = True,
) -> Result:
    """Make a bundle of a model that was fitted elsewhere, as `tierline import` does.

    `model` is the path of its file, or a fitted object: a scikit-learn or imbalanced-learn pipeline or classifier, an
    XGBoost, LightGBM or CatBoost model, or an optbinning `Scorecard`. With `recalibrate`, its PDs are moved to these
    loans, and it may be a Tierline model too.

    `scores` is a column of the original's own PDs or points, which the import must match. `unseen` states that it was
    fitted on none of these rows. `scale` is the base score, the odds at it, and the points that double them.
    `bad_class` is the model's own label for bad, and `features` are the columns of a model that names none.
    """
    from tierline_training.validation.intake import bring_in  # Training need not wait for the readers.

    book = OtherBook(*_book(loans), _column(target), _target_values(bad, good, unknown, open), date)
    settings = {
        "scores": scores,
        "fitted_on_book": not unseen,
        "recalibrate": recalibrate,
        "higher_is": higher_is,
        "bad_class": None if bad_class is None else _texts(bad_class)[0],
        "features": [features] if isinstance(features, str) else list(features),
        "all_trees": all_trees,
    }
    if scale is not None and not (isinstance(scale, Sequence) and len(scale) == 3):
        raise BadRecipe("`scale` has three numbers: the base score, the odds at it and the PDO, as in (600, 50, 20).")
    parts = dict(zip(("base_score", "base_odds", "pdo"), scale or (), strict=False))
    given = _model(model).bundle if isinstance(model, Result | Model) else model
    with progress_bar(progress) as show:
        measured, drafted = bring_in(given, book, name, settings, parts, Path(), show)
    result = Result(measured, _is_pandas(loans))
    result.warnings = drafted.warnings if drafted else []
    return result


def validate(
    model: Result | Model | FilePath,
    loans: Frame | FilePath,
    target: str | None = None,
    bad: Values = None,
    *,
    against: Result | Model | FilePath | None = None,
    policy: FilePath | None = None,
    good: Values = None,
    unknown: Values = None,
    open: Values = None,
    tiers: Sequence[Values] = (),
    date: str | None = None,
    closed: str | Sequence[str] = (),
    as_of: datetime.date | None = None,
    columns: Mapping[str, str] | None = None,
    progress: bool = True,
) -> Validation:
    """Measure a finished model on other loans, as `tierline validate` does. The model is not changed.

    The target is as in the model's recipe, unless it is given again. `against` is a second model, to compare with on
    the same rows. `columns` has these loans' name for each column that the model calls something else.
    """
    own = _model(model)
    own = Model(own.bundle, read_policy(policy)) if policy else own
    values, timing = _target_values(bad, good, unknown, open, tiers), TimingOptions(_texts(closed), _day(as_of))
    book = OtherBook(*_book(loans), _column(target), values, date, timing, columns or {})
    with progress_bar(progress) as show:
        measured = validation.validate(own.bundle, book, None if against is None else _model(against).bundle, show)
    packed = Path(model).read_bytes() if isinstance(model, str | os.PathLike) else pack_bundle(own.bundle)
    return Validation(measured, _is_pandas(loans), own.policy, hashlib.sha256(packed).hexdigest())


def _model(given: Result | Model | FilePath) -> Model:
    if isinstance(given, str | os.PathLike):
        return tierline.load(given)
    if not isinstance(given, Result | Model):
        raise BadRecipe(f"A {type(given).__name__} is no Tierline model. Pass it to tierline.import_model first.")
    return given.model if isinstance(given, Result) else given


def _book(loans: Frame | FilePath) -> tuple[Path, pl.DataFrame | None]:
    return (Path(loans), None) if isinstance(loans, str | os.PathLike) else (Path(FRAME_NAME), as_book(loans))


def _column(target: Any) -> Any:
    """scikit-learn's habit is to pass the outcomes themselves. A frame's numbered columns are read as named."""
    if not (target is None or isinstance(target, str | int)):
        raise BadRecipe("`target` is the name of a column. Put the outcomes in the frame, and give their name.")
    return None if target is None else str(target)


def _is_pandas(loans: Frame | FilePath) -> bool:
    return not isinstance(loans, pl.DataFrame | pl.LazyFrame)


def _day(given: Any) -> datetime.date | None:
    try:
        return None if given is None else datetime.date.fromisoformat(str(given)[:10])
    except ValueError:
        raise BadRecipe("`as_of` must be a date, such as 2024-03-31.") from None


def _texts(values: Values) -> tuple[str, ...]:
    listed = (
        () if values is None else values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    return tuple(value if isinstance(value, str) else text_key(value) for value in listed)


def _target_values(
    bad: Values, good: Values, unknown: Values, open: Values, tiers: Sequence[Values] = ()
) -> TargetValues:
    if tiers and len(tiers) != 3:
        raise BadRecipe('`tiers` has three items, for low, medium and high, as in ["A", ["B", "C"], "D"].')
    return TargetValues(_texts(bad), _texts(good), _texts(unknown), tuple(map(_texts, tiers)), _texts(open))
