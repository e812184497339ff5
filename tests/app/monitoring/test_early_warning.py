"""A hazard model in service: its answers, its early warning, and retraining on its export."""

import io
from datetime import date
from functools import cache

import polars as pl
import pytest

import tierline
from tests.support.console_client import console, words
from tests.support.monitored import listed_alerts, report
from tests.support.open_books import AS_OF, FIELDS, first_warning, hazard_training, open_loans
from tests.support.serving import ONLY_SQLITE, refused, serving, succeeded
from tierline.bundle.archive import pack_bundle
from tierline.report.findings import list_findings
from tierline.scoring.model import Model


@cache
def packed(lag=0):
    return pack_bundle(hazard_training(lag).bundle)


def apply(api, loans):
    """Score the applications, and return the ids of those that were offered a loan."""
    ids, records = loans.applications["loan_id"].to_list(), loans.applications[FIELDS].to_dicts()
    answers = succeeded(api.score_batch(records, ids=ids))["decisions"]
    return [it["application_id"] for it in answers if it["action"] in ("approve", "conditional")]


def load(api, loans, booked, as_of=AS_OF, lag=0, columns=("booked_on", "closed_on")):
    book = loans.export(as_of, lag).filter(pl.col("loan_id").is_in(booked))
    rows = book.select("status", pl.col(columns).cast(pl.String), application_id="loan_id").to_dicts()
    assert not succeeded(api.post("modeller", "/outcomes", outcomes=rows, as_of=str(as_of), reason="Month end"))[
        "unmatched"
    ]
    return book


def exported(api, **more):
    response = api.post("modeller", "/models/loans/book", reason="Retraining", **more)
    assert response.is_success, response.text
    return pl.read_csv(io.BytesIO(response.content), try_parse_dates=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_doubled_default_rate_is_found_within_six_months_and_a_true_model_raises_nothing(seed):
    model = Model(hazard_training().bundle)

    assert first_warning(model, 600, seed, 0, 6) in (4, 5, 6)
    assert first_warning(model, 1500, seed, 12, 6) in (4, 5, 6)
    assert first_warning(model, 1500, seed, 18, 0) is None


def test_the_answer_says_what_its_pd_covers_and_the_curves_replay(api):
    api.go_live(packed(4))
    applicant = open_loans(1, terms=(48,)).applications[FIELDS].row(0, named=True)

    plain, full = (succeeded(api.score(applicant, **more)) for more in ({}, {"curves": True}))

    assert (plain["horizon_months"], plain["lifetime"], "curves" in plain) == (48, True, False)
    default, repayment = full["curves"].values()
    assert len(default) == 52 and default[-1] + repayment[-1] == pytest.approx(1)
    assert [default[11], default[-1]] == pytest.approx([plain["pd_12m"], plain["probabilities"]["bad"]])
    assert succeeded(api.get("auditor", f"/decisions/{full['decision_id']}"))["curves"] == full["curves"]
    assert succeeded(api.post("auditor", "/replays", reason="A check"))["identical"]


def test_the_warning_reaches_the_api_the_command_and_the_console(api):
    api.go_live(packed())
    loans = open_loans(3000, seed=1, months=8, odds=2.5)
    book = load(api, loans, apply(api, loans), columns=("booked_on",))

    found, command = report(api)["early_warning"], api.command("modeller", "monitor")

    old_enough = book.filter(pl.col("booked_on") < date(2025, 10, 1))
    assert [found["overall"][it] for it in ("loans", "bad")] == [
        len(old_enough),
        (old_enough["status"] == "default").sum(),
    ]
    assert found["overall"]["ratio"]["low"] < 2.4 < found["overall"]["ratio"]["high"]
    assert [(it["name"], it["youngest"]) for it in found["vintages"]][::4] == [("2025-05", 7), ("2025-09", 3)]
    assert found["too_young"] == len(book) - len(old_enough) and not found["tiers"]["high"]["loans"]
    assert {it["code"] for it in listed_alerts(api)} == {"early_warning"}
    assert command.exit_code == 1 and "expected by their age" in command.output and "2025-09" in command.output
    with console(api, "auditor") as session:
        assert "Early warning Defaults so far" in words(session.get("/console/monitoring"))
        assert "each open loan counts by the PD that is left to it" in words(session.get("/console/cutoffs"))


def test_a_true_model_is_judged_at_a_month_of_its_own_whatever_the_setting(sqlite_url):
    with serving(sqlite_url, outcome_window_months=6) as api:
        api.go_live(packed(4))
        loans = open_loans(4000, seed=2, months=26)
        load(api, loans, apply(api, loans), as_of=date(2025, 12, 14), lag=4)

        found = report(api)

        test = found["backtest"]
        assert (found["window"], found["alerts"]) == (12, [])
        assert test["overall"]["bad_rate"]["low"] < test["overall"]["mean_pd"] < test["overall"]["bad_rate"]["high"]
        assert found["early_warning"]["overall"]["ratio"]["value"] == pytest.approx(1, abs=0.15)


@ONLY_SQLITE
def test_undated_defaults_raise_no_alert_and_count_once_loads_are_regular(api):
    api.go_live(packed())
    loans = open_loans(2500, seed=6, months=30)
    booked = apply(api, loans)
    for day in (date(2025, 9, 30), AS_OF):
        load(api, loans, booked, as_of=day, columns=("booked_on",))

    found = report(api)

    assert not found["alerts"] and 0 < found["backtest"]["mature"] < 300
    assert found["early_warning"]["overall"]["ratio"]["value"] == pytest.approx(1, abs=0.15)


@ONLY_SQLITE
def test_defaults_loaded_since_the_last_full_file_do_not_count_against_it(api):
    api.go_live(packed(4))
    loans = open_loans(3000, seed=7, months=14)
    booked = apply(api, loans)
    earlier = load(api, loans, booked, as_of=date(2025, 8, 31), lag=4)["loan_id"]
    bad = loans.export(lag=4).filter(pl.col("loan_id").is_in(earlier.implode()), status="default")
    load(api, loans, bad["loan_id"].to_list(), lag=4)

    found = report(api)

    assert not found["alerts"] and found["early_warning"]["stale"] == len(earlier)
    assert any("only to an earlier date" in note for note in found["notes"])


@ONLY_SQLITE
def test_a_file_without_its_open_loans_raises_no_early_warning(api):
    api.go_live(packed())
    loans = open_loans(1500, seed=3, months=10)
    closed = loans.export().filter(pl.col("status") != "current")["loan_id"]
    load(api, loans, [it for it in apply(api, loans) if it in closed])

    found = report(api)

    assert not found["alerts"] and not found["early_warning"]["overall"]["loans"]
    assert any("none of their month's bookings was loaded as open" in note for note in found["notes"])


@ONLY_SQLITE
def test_an_undated_end_is_exported_only_if_the_loan_was_open_shortly_before(api):
    api.go_live(packed())
    loans, november = open_loans(600, seed=4, months=24), date(2025, 11, 30)
    booked = apply(api, loans)
    for day in (november, AS_OF):
        book = load(api, loans, booked, as_of=day, columns=("booked_on",))

    found = exported(api)

    assert (
        found["outcome"].to_list()
        == book["status"].replace({"default": "bad", "repaid": "good", "current": "open"}).to_list()
    )
    assert found["closed_on"].to_list() == [
        date(2025, 12, 16) if day and day > november else None for day in book["closed_on"]
    ]
    refused(
        api.post("modeller", "/models/loans/book", reason="Both", open_loans=True, window=6), 422, "invalid_request"
    )
    assert "closed_on" not in exported(api, window=6)


@ONLY_SQLITE
def test_retraining_on_the_export_needs_the_earlier_book_to_know_the_declined(api, tmp_path):
    api.go_live(packed())
    loans = open_loans(3000, seed=5, months=30)
    book = load(api, loans, apply(api, loans))
    export, earlier = tmp_path / "export.csv", tmp_path / "earlier.csv"
    open_loans(3000, until=date(2023, 6, 30)).export(date(2023, 6, 30)).write_csv(earlier)
    assert api.command("modeller", "outcomes", "export", "loans", "-o", export, "--reason", "Retraining").exit_code == 0

    def retrain(*book):
        for command in (
            ("init", *book, "-o", tmp_path / "next.toml"),
            ("train", tmp_path / "next.toml", "--learner", "logistic", "-o", tmp_path / "next.tierline"),
        ):
            result = api.command("modeller", *command)
            assert result.exit_code == 0, (result.output, result.exception)
        return tierline.load(tmp_path / "next.tierline")

    alone = retrain(export, "--target", "outcome", "--bad", "bad")
    pooled = retrain(earlier, "--target", "status", "--bad", "default", "--pool", export)

    assert pl.read_csv(export, try_parse_dates=True)["closed_on"].equals(book["closed_on"])
    [finding] = (it for it in list_findings(alone.bundle) if it.code == "selected")
    declined = loans.applications["loan_id"].is_in(book["loan_id"].implode()).not_()
    assert finding.grave and "in its high tier (PD from" in finding.text and "which has 0 loans" in finding.text
    assert "selected" not in [it.code for it in list_findings(pooled.bundle)]
    assert pooled.bundle.evidence.data.rows == 3000 + len(book)
    pds = pooled.score_frame(loans.applications.filter(declined))["p_bad"]
    assert pds.mean() == pytest.approx(loans.pds()[declined.to_numpy()].mean(), abs=0.05)
