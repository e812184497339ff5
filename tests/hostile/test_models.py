from tests.hostile.models import fuzz


def test_a_damaged_model_file_is_refused_or_works(tmp_path):
    results = fuzz(tmp_path, n_trials=15, seed=0, boosters=False)

    assert [result["crashes"] for result in results.values()] == [{}, {}]
    assert all(result["refused"] and result["worked"] for result in results.values())
