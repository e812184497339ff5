"""Translate a booster's file, which its own library opens and later scores in a process apart."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from tierline.runtime.arrays import Floats
from tierline_training.importing.formats.boosters import libraries
from tierline_training.importing.formats.boosters.catboost import CatBoostDump
from tierline_training.importing.formats.boosters.libraries import isolated
from tierline_training.importing.formats.boosters.lightgbm import LightGBMDump
from tierline_training.importing.formats.boosters.splits import BoosterDump
from tierline_training.importing.formats.boosters.xgboost import XGBoostDump
from tierline_training.importing.formats.inputs import Columns, NamedInputs
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Translation
from tierline_training.importing.translation.signals import BadModel
from tierline_training.recipes.imported import ImportSettings


def read_xgboost(content: bytes, book: BookColumns, settings: ImportSettings) -> Translation:
    dump = XGBoostDump(isolated(libraries.dump_xgboost, content), settings.all_trees)
    return _translate(dump, book, settings, lambda rows: isolated(libraries.score_xgboost, content, rows, dump.rounds))


def read_lightgbm(content: bytes, book: BookColumns, settings: ImportSettings) -> Translation:
    # The library would take a file that is cut short for a model of fewer trees, or with no categories.
    if b"\nend of trees" not in content or (b"\nparameters:" in content and b"\nend of parameters" not in content):
        raise ValueError("it is cut short")
    dump = LightGBMDump(isolated(libraries.dump_lightgbm, content))
    return _translate(dump, book, settings, lambda rows: isolated(libraries.score_lightgbm, content, rows))


def read_catboost(content: bytes, book: BookColumns, settings: ImportSettings) -> Translation:
    if not find_spec("catboost"):
        raise BadModel("A CatBoost model needs an extra. Install it with: pip install 'tierline[catboost]'")
    dump = CatBoostDump(isolated(libraries.dump_catboost, content), lambda it: isolated(libraries.catboost_hashes, it))
    return _translate(dump, book, settings, lambda rows: isolated(libraries.score_catboost, content, rows))


def _translate(
    dump: BoosterDump, book: BookColumns, settings: ImportSettings, score: Callable[[Any], Any]
) -> Translation:
    inputs = NamedInputs(dump.names, dump.n_features, settings.features, book)
    book.require(signal.field for signal in inputs.signals)
    boosted = dump.translate(inputs.signals, book)

    def original(columns: Columns) -> Floats:
        frame = inputs.frame(columns, boosted.categories)
        return np.reshape(score(frame), (len(frame), -1))[:, -1]

    return Translation(
        f"{dump.library} model",
        boosted.probability,
        dump.classes,
        guards=boosted.inputs,
        original=original,
        library=f"{dump.library} {import_module(dump.library.lower()).__version__}",
        notes=[*inputs.notes, *dump.notes],
    )
