import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logit

from tierline.inputs.schema import Field, Schema, Seen
from tierline.prediction.hazards import Hazard, HazardModel, Hazards, Term

SCHEMA = Schema(fields=[Field(name="term", kind="number", special_codes=[999], seen=Seen(typical=3, low=1, high=5))])
LOG_ODDS, SLOPE = st.floats(-7, 0), st.floats(0, 2)


def model(default=0.02, repayment=0.05, **more):
    events = {
        "default": Hazard(by_age=[(1, logit(default))], slope=[(1, 1)]),
        "repayment": Hazard(by_age=[(1, logit(repayment))]),
    }
    usual = {"centre": 0, "defaults_seen": [1], "term": Term(field="term", months_per_unit=12)}
    return HazardModel(Hazards(**events | usual | more), SCHEMA)


def test_level_hazards_give_the_geometric_sum():
    def by(months):
        return 0.02 * (1 - (0.98 * 0.95) ** months) / (1 - 0.98 * 0.95)

    zero, terms = np.zeros(2), np.array([6, 36])

    assert_allclose(model().pds(zero, terms), [by(6), by(36)])
    assert_allclose(model(lag=4).pds(zero, terms, 12), [by(6), by(8)])
    assert_allclose(model(horizon=24).pds(zero, terms), [by(6), by(24)])
    assert_allclose(model(term=None, horizon=200).pds(zero[:1], np.array([601])), by(200))
    assert_allclose(model().pds_if_open(zero, terms, np.array([6, 30])), [0, by(6)], atol=1e-12)


def test_the_curves_end_at_the_pd_and_leave_no_loan_open():
    scores, terms = np.array([-1.0, 2.0]), np.array([12, 36])

    default, repayment = model(lag=3).curves(scores, terms, 39)

    assert not default[:, :3].any()
    assert_allclose(default[:, -1], model().pds(scores, terms))
    assert_allclose(default[:, -1] + repayment[:, -1], 1)


def test_a_term_that_is_not_known_counts_as_the_typical_one():
    assert model().terms.months(np.array([[5], [0.5], [np.nan], [999], [-1]])).tolist() == [60, 6, 36, 36, 1]


def test_the_answer_says_which_horizon_it_covers():
    months, whole = model(horizon=24, lag=3).horizons(np.array([12, 21, 22, 60]))

    assert (months.tolist(), whole.tolist()) == ([12, 21, 24, 24], [True, True, False, False])


@settings(max_examples=25)
@given(st.tuples(*[LOG_ODDS] * 4), st.tuples(*[SLOPE] * 4))
def test_every_pd_rises_with_the_score_which_it_also_gives_back(levels, slopes):
    events = [
        Hazard(
            by_age=[(1, levels[at]), (20, levels[at + 1])], slope=[(1, sign * slopes[at]), (24, sign * slopes[at + 1])]
        )
        for at, sign in ((0, 1), (2, -1))
    ]
    hazards = HazardModel(model().hazards.model_copy(update={"default": events[0], "repayment": events[1]}), SCHEMA)
    scores, terms = np.linspace(-4, 4, 41), np.full(41, 48)

    assert (np.diff(hazards.curves(scores, terms, 48)[0], axis=0) >= -1e-12).all()
    pds = hazards.pds(scores, terms)
    assert_allclose(hazards.pds(hazards.scores_for(pds, terms), terms), pds, atol=1e-4)


def test_hazards_that_could_reverse_a_direction_are_refused():
    with pytest.raises(ValueError, match="would lower the PD"):
        Hazards(**dict(model().hazards) | {"repayment": Hazard(by_age=[(1, -3)], slope=[(1, 0.5)])})
