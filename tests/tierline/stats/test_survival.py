import numpy as np
import pytest
from numpy.testing import assert_allclose

from tierline.stats.reporting_lag import reporting_lag
from tierline.stats.survival import NEVER, cumulative_rate


def test_each_months_step_is_of_the_loans_that_have_had_it():
    seen, months = np.array([1, 1, 2, 3, 3]), np.array([1, 2, NEVER, 2, 3])

    assert_allclose(cumulative_rate(months, seen, 4), np.cumsum([1 / 5, 1 / 3, 1 / 2, 0]))
    assert_allclose(cumulative_rate(months, seen, 1, np.array([6.0, 1, 1, 1, 1])), [0.6])


@pytest.mark.parametrize("lag", [0, 1, 3, 6, 12])
@pytest.mark.parametrize("youngest", [0, 14])
def test_the_months_that_lack_their_defaults_are_found(lag, youngest):
    random = np.random.default_rng(lag)
    seen, stopped = random.integers(youngest, 60, 8000), 1 + random.negative_binomial(2, 0.1, 8000)
    shown = (random.random(8000) < 0.15) & (stopped + lag <= seen)

    assert reporting_lag(np.where(shown, stopped, NEVER), seen) == lag


def test_a_book_that_has_run_off_shows_no_lag():
    random = np.random.default_rng(0)
    ages = np.where(random.random(3000) < 0.2, random.integers(1, 37, 3000), NEVER)

    assert reporting_lag(ages, random.integers(45, 90, 3000)) == 0
