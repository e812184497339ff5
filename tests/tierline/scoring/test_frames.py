from dataclasses import fields

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import handmade
from tests.support.handmade import applicant, rule
from tierline import Decision, InvalidApplicant
from tierline.errors import BadTable


@pytest.fixture(scope="module")
def model():
    return handmade.model()


def texts(decision):
    return [reason.text for reason in decision.reasons]


RECORDS = st.fixed_dictionaries(
    {
        "amount": st.none() | st.floats(-10, 1e6) | st.sampled_from(["12000", "lots"]),
        "income": st.none() | st.floats(-1e30, 1e30),
        "housing": st.sampled_from(["own", "RENT", "boat", None]),
        "late payments": st.sampled_from([0, 1, 5, 50, -9, -1]),
    }
)


WITHOUT_A_COLUMN_OF_THEIR_NAME = {"probabilities", "reasons", "flags", "rules", "terms", "ignored"}


@settings(max_examples=40)
@given(st.lists(RECORDS, min_size=1, max_size=8))
def test_frames_give_what_records_give_and_every_refusal_has_a_reason(records):
    model = handmade.model(rule("amount > 40000") + rule("income < 1000", "refer", "low_income"))
    scored = model.score_frame(pd.DataFrame(records, dtype=object))

    for record, row in zip(records, scored.to_dict("records"), strict=True):
        try:
            decision = model.score(record)
        except InvalidApplicant as refusal:
            assert row["error"] == str(refusal)
            assert pd.isna(row["action"]) and pd.isna(row["p_bad"])
            continue
        reasons = [row[f"reason_{place}"] for place in range(1, 5)]
        assert row["p_bad"] == decision.probabilities["bad"]
        for name in {field.name for field in fields(Decision)} - WITHOUT_A_COLUMN_OF_THEIR_NAME:
            assert row.get(name) == getattr(decision, name)
        assert [text for text in reasons if not pd.isna(text)] == texts(decision)
        assert bool(decision.reasons) == (decision.action != "approve")


def test_a_frame_comes_back_as_its_own_kind_with_the_id_first(model):
    rows = [applicant(ID="007"), applicant(ID="008", amount=50_000)]

    from_polars = model.score_frame(pl.DataFrame(rows))
    from_pandas = model.score_frame(pd.DataFrame(rows, index=[5, 3]))

    assert from_polars.columns == [
        *("id", "tier", "action", "p_good", "p_bad", "reason_1", "reason_2", "reason_3", "reason_4", "error", "score")
    ]
    assert from_polars["action"].to_list() == ["approve", "decline"]
    assert from_pandas["id"].to_dict() == {5: "007", 3: "008"}
    assert model.score_frame(pl.DataFrame(rows).clear()).shape == (0, 11)


def test_a_frame_without_a_scored_column_is_refused(model):
    with pytest.raises(BadTable, match="income"):
        model.score_frame(pd.DataFrame([applicant()]).drop(columns="income"))
