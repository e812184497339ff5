import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.random_models import MAKERS
from tierline.engine import restore_compiled_model


@pytest.fixture(scope="module", params=MAKERS)
def compiled(request):
    return MAKERS[request.param](np.random.default_rng(0))


@pytest.fixture
def weights(compiled):
    return np.array([-1.0, 0.7, 0.0])[: compiled.n_outputs]


@pytest.fixture(scope="module")
def rows():
    return np.random.default_rng(1).normal(size=(13_000, 5)).astype(np.float32)


def test_a_rows_bits_do_not_depend_on_its_batch(compiled, rows, weights):
    outputs, contributions = compiled.outputs(rows), compiled.contributions(rows[:5], weights)

    for start, stop in [(0, 1), (3, 10), (1, 17), (7, 72), (100, 400), (12_999, 13_000)]:
        assert_array_equal(compiled.outputs(rows[start:stop]), outputs[start:stop])
    assert_array_equal(compiled.contributions(rows[4:5], weights), contributions[4:])


@pytest.mark.parametrize("compiled", [name for name in MAKERS if name != "averaged"], indirect=True)
def test_contributions_add_up_to_the_output_less_a_constant(compiled, rows, weights):
    rest = compiled.outputs(rows[:6]) @ weights - compiled.contributions(rows[:6], weights).sum(axis=1)

    assert_allclose(rest, rest[0], atol=2e-5)


def test_a_stored_form_gives_the_same_bits(compiled, rows, weights):
    settings, arrays = compiled.parts()
    restored = restore_compiled_model(compiled.kind, json.loads(json.dumps(settings, allow_nan=False)), arrays)

    assert_array_equal(restored.outputs(rows[:50]), compiled.outputs(rows[:50]))
    assert_array_equal(restored.contributions(rows[:2], weights), compiled.contributions(rows[:2], weights))


def test_the_largest_features_give_finite_answers(compiled, rows, weights):
    extreme = np.sign(rows[:3]) * np.finfo(np.float32).max

    assert np.isfinite(compiled.outputs(extreme)).all()
    assert np.isfinite(compiled.contributions(extreme, weights)).all()


def test_a_missing_feature_is_scored_by_trees_and_refused_by_the_rest(compiled):
    missing = np.full((1, 5), np.nan, np.float32)

    if compiled.kind.endswith("trees"):
        assert np.isfinite(compiled.outputs(missing)).all()
    else:
        with pytest.raises(ValueError, match="missing"):
            compiled.outputs(missing)


def test_no_rows_give_no_answers(compiled, rows, weights):
    assert compiled.outputs(rows[:0]).shape == (0, compiled.n_outputs)
    assert compiled.contributions(rows[:0], weights).shape == (0, 5)


def test_wrong_shapes_are_refused(compiled, rows, weights):
    with pytest.raises(ValueError, match="5 features"):
        compiled.outputs(rows[:, :4])
    with pytest.raises(ValueError, match="5 features"):
        compiled.contributions(rows[0], weights)
    with pytest.raises(ValueError, match="a weight for each"):
        compiled.contributions(rows[:1], weights[1:])


def test_any_layout_of_rows_is_accepted(compiled, rows):
    frozen = rows[:4].copy()
    frozen.flags.writeable = False

    for given in (frozen, np.asfortranarray(frozen), frozen.astype(float)):
        assert_array_equal(compiled.outputs(given), compiled.outputs(rows[:4]))


def test_threads_can_share_a_form(compiled, rows, weights):
    def explain(scale):
        return compiled.contributions(rows[:2], weights * scale)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(explain, range(1, 7))), [explain(scale) for scale in range(1, 7)])


@pytest.mark.stress
def test_damaged_models_are_refused_or_stay_within_their_arrays(pytestconfig):
    # Kernels compiled with bounds checks need a cache of their own.
    cache = pytestconfig.cache.mkdir("kernels-with-bounds-checks")
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(cache), "NUMBA_OPT": "0"}
    command = [sys.executable, "-m", "tests.support.damaged_models"]

    run = subprocess.run(command, env=environment, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    for refused, accepted in json.loads(run.stdout).values():
        assert refused > 50 and accepted > 10
