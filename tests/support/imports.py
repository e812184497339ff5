"""Import models on a small made-up book, and ask the reference evaluator about PMML."""

import atexit
import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tierline
from tests.support import loan_books
from tierline.bundle.archive import pack_bundle, unpack_bundle
from tierline.scoring.columns import PROBABILITY_COLUMNS
from tierline.scoring.model import Model
from tierline.tables.pandas_frames import as_book
from tierline.tables.reader import read_table
from tierline_training.importing.formats.reader import ModelSource, translate
from tierline_training.importing.translation.book import BookColumns
from tierline_training.recipes.imported import ImportSettings

NUMBERS = ["income", "amount", "debt_ratio", "months_employed", "delinquencies"]
CATEGORIES = ["housing", "purpose"]


@cache
def loans(rows=400, seed=0):
    """A pandas frame of closed loans, with `bad` as 1 or 0. Callers must not change it."""
    book = loan_books.loan_book(rows, seed)
    frame = pd.DataFrame(book.select(loan_books.FEATURES).to_dict(as_series=False))
    return frame.assign(bad=(book["status"] == "default").to_numpy().astype(int))


def book_columns(frame):
    return BookColumns(read_table(as_book(frame)))


def translated(model, frame, **settings):
    source = ModelSource.of(model)
    with source.refusing_damage():
        return translate(source, book_columns(frame), ImportSettings(path=source.name, **settings))


def reference_scores(path, frame):
    """Score with JPMML, or skip the test. A row that it refuses has no outputs."""
    jpmml = pytest.importorskip("jpmml_evaluator", reason="the reference evaluator, jpmml_evaluator, is not installed")
    if not shutil.which("java"):
        pytest.skip("the reference evaluator needs Java")
    evaluator = jpmml.make_evaluator(str(Path(path)), backend=_backend(jpmml), lax=True)
    names = [field.getName() for field in evaluator.getInputFields()]
    rows = frame[names].astype(object).where(frame[names].notna(), None)
    return evaluator.evaluateAll(rows, error_col="error", parallelism=1).replace({None: np.nan})


@cache
def _backend(jpmml):
    # In a process of its own, since a JVM inside this one would take over its signals.
    backend = jpmml.make_backend("py4j")
    atexit.register(backend.destroyGateway)
    return backend


def imported(model, frame=None, **options):
    return tierline.import_model(model, loans() if frame is None else frame, "bad", 1, progress=False, **options)


def served_pds(result, frame):
    """Each row's PD from the bundle once it has been stored and loaded, or NaN where the row is refused."""
    model = Model(unpack_bundle(pack_bundle(result.model.bundle)))
    return model.score_frame(frame)[PROBABILITY_COLUMNS["bad"]].to_numpy(float, na_value=np.nan)


def trials(quick):
    """Seeds for a property test. Those after the quick ones are for `make stress`."""
    seeds = range(int(os.environ.get("TIERLINE_IMPORT_TRIALS", 10)))
    return [pytest.param(seed, marks=[pytest.mark.stress] * (seed >= quick)) for seed in seeds]
