"""Whatever its settings, a library's model gives the same PDs on rows that the import never saw, or is refused."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import foreign_models
from tests.support.foreign_models import fitted
from tests.support.imports import imported, loans, served_pds, trials
from tierline_training.importing.parity import Mismatch
from tierline_training.importing.translation.signals import BadModel


def assert_same_pds(result, model, laid_out):
    others = loans(300, 1)
    ours = served_pds(result, others)
    scored = ~np.isnan(ours)
    with warnings.catch_warnings(action="ignore"):
        theirs = model.predict_proba(laid_out(others[scored]))[:, 1]

    assert scored.mean() > 0.95
    assert_allclose(ours[scored], theirs, atol=1e-5, rtol=0)


@pytest.mark.parametrize("seed", trials(1))
@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_a_booster_gives_its_own_pds(library, seed):
    pytest.importorskip(library)
    model, laid_out = fitted(getattr(foreign_models, f"{library}_model"), seed)

    assert_same_pds(imported(model), model, laid_out)


@pytest.mark.parametrize("seed", trials(1))
def test_a_pipeline_gives_its_own_pds(seed):
    model, laid_out = fitted(foreign_models.pipeline_model, seed)
    try:
        result = imported(model)
    except BadModel as refusal:
        # A steep isotonic curve can magnify float32's rounding beyond the tolerance.
        assert "temperature calibration" in str(refusal) or (isinstance(refusal, Mismatch) and "isotonic" in str(model))
    else:
        assert_same_pds(result, model, laid_out)
