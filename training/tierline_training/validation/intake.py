"""Take what `tierline import` is given, from the command line or from Python, to an import or a recalibration."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pydantic

from tierline.bundle.archive import read_bundle
from tierline.bundle.contents import Bundle
from tierline.files.documents import describe
from tierline.prediction.points import Scale
from tierline.runtime.progress import Progress
from tierline_training.drafting.draft import InitOptions, InitResult
from tierline_training.importing.formats.reader import ModelSource
from tierline_training.importing.translation.signals import BadModel
from tierline_training.recipes.imported import ImportSettings
from tierline_training.train.frozen import Measured
from tierline_training.train.imported import import_model
from tierline_training.validation.book import OtherBook
from tierline_training.validation.refresh import recalibrate


def bring_in(
    model: Any,
    book: OtherBook,
    name: str | None,
    settings: Mapping[str, Any],
    scale: Mapping[str, float],
    folder: Path,
    progress: Progress,
) -> tuple[Measured, InitResult | None]:
    """`settings` are those of a recipe's [import]. A bundle that is recalibrated gets no new draft."""
    source = ModelSource("the bundle") if isinstance(model, Bundle) else ModelSource.of(model)
    if scale and len(scale) < len(Scale.model_fields):
        raise BadModel("A scale has three parts. Give --base-score, --base-odds and --pdo together.")
    try:
        stated = ImportSettings.model_validate({"path": source.name, **settings})
        points = Scale.model_validate(scale) if scale else None
    except pydantic.ValidationError as problem:
        raise BadModel(f"The import's options need correcting: {describe(problem)}.") from None
    if isinstance(model, Bundle) or source.is_bundle:
        plain = ImportSettings(path=source.name, recalibrate=True, fitted_on_book=stated.fitted_on_book)
        if stated != plain or points or name:
            raise BadModel(
                "This is a Tierline bundle already, so it can only be recalibrated. "
                "Give --recalibrate, and no option that describes a model."
            )
        bundle = model if isinstance(model, Bundle) else read_bundle(model)
        if imported := bundle.evidence.imported:
            imported = imported.model_copy(update={"fitted_on_book": stated.fitted_on_book})
            bundle = replace(bundle, evidence=bundle.evidence.model_copy(update={"imported": imported}))
        return recalibrate(bundle, book, progress), None
    if not (book.target and book.target_values.bad):
        raise BadModel("Say what became of each loan: give the column (--target) and its bad value (--bad).")
    if book.names:
        raise BadModel("--column is for a bundle. For another model, rename the book's columns, or give --features.")
    options = InitOptions(book.path, book.target, book.target_values, name, book.date, book.reading, frame=book.frame)
    return import_model(source, options, stated, points, folder, progress)
