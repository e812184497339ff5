"""A model's whole life on Lending Club's loans: the commands of docs/guides/walkthrough.md, as it has them."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

from tests.support.monitored import report
from tests.support.serving import ONLY_SQLITE, eventually, succeeded
from tests.support.shared_data import real_book

PAGE = (Path(__file__).parents[1] / "docs" / "guides" / "walkthrough.md").read_text()
COMMAND = re.compile(r"^(?:TIERLINE_KEY=\$(\w+) )?tierline (.*?)(  # exits with 1)?$", re.MULTILINE)


def blocks(language, text):
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


pytestmark = pytest.mark.stress


@pytest.fixture
def follow(api, tmp_path, monkeypatch):
    """`follow(heading)` runs that section's commands, and returns what they print."""
    for name in re.findall(r'read_csv\("(.*?)"', PAGE):
        (tmp_path / name).symlink_to(real_book(name))
    monkeypatch.chdir(tmp_path)
    exec(blocks("python", PAGE), {})

    def run(heading):
        [section] = [part for part in PAGE.split("\n## ") if part.startswith(heading)]
        printed = ""
        for role, arguments, alerts in COMMAND.findall(blocks("sh", section).replace("\\\n", "")):
            result = api.command(role.lower() or "auditor", *shlex.split(arguments))
            assert result.exit_code == bool(alerts), (arguments, result.output, result.exception)
            printed += result.output
        return printed

    return run


@ONLY_SQLITE
def test_a_model_lives_through_2011_and_is_replaced(api, follow):
    assert "Parity is unproved" in follow("Go live with the old scorecard")
    follow("Challenge it")
    eventually(lambda: succeeded(api.get("approver", "/models/loans/versions/2/shadow"))["compared"] == 500)
    assert "Approval rate 83.4% -> 81.0%" in api.command("approver", "models", "compare", "loans", "2").output
    follow("Replace it")

    assert "ALERT loans version 2: Verification of income has drifted" in follow("Meet 2011")
    factors = {factor["name"]: factor for factor in report(api)["factors"]}
    sixty_months = factors["term"]["bins"][-1]
    assert (sixty_months["training"], sixty_months["live"]) == pytest.approx((0.16, 0.35), abs=0.01)
    assert factors["verification_status"]["drift"]["psi"] == pytest.approx(0.28, abs=0.01)
    assert [it["code"] for it in succeeded(api.get("auditor", "/models/loans"))["alerts"]] == ["feature_drift"]

    assert "21,721 added" in follow("Load the outcomes")
    test, defaults = report(api)["backtest"], (pl.read_csv("outcomes.csv")["loan_status"] == "Charged Off").sum()
    assert (test["mature"], test["overall"]["bad"], len(test["vintages"])) == (21_721, defaults, 12)
    assert test["auc"]["value"] == pytest.approx(test["training_auc"]["value"], abs=0.03)

    assert "Columns: 13 scored" in follow("Retrain and shadow")
    book, later = pl.read_csv("book.csv", infer_schema=False), len(pl.read_csv("later.csv", infer_schema=False))
    assert (len(book), (book["outcome"] == "bad").sum()) == (21_721, defaults)
    eventually(lambda: succeeded(api.get("approver", "/models/loans/versions/3/shadow"))["compared"] == later)

    follow("Promote and roll back")
    assert succeeded(api.get("auditor", "/models/loans"))["live_version"] == 2
    assert report(api, version=3)["volume"]["decisions"] == later

    printed = follow("Replay, erase and verify")
    assert f'"identical": true,\n  "replayed": {500 + 21_721 + 2 * later},' in printed
    assert "The record is intact" in printed
    after = report(api)
    assert (after["volume"]["decisions"], after["backtest"]["mature"]) == (21_720 + later, 21_720)


@ONLY_SQLITE
def test_the_applicants_that_it_was_trained_among_raise_no_alert(api, follow):
    for heading in ("Go live with the old scorecard", "Challenge it", "Replace it"):
        follow(heading)
    past, sent = pl.read_csv("past.csv", infer_schema=False).sample(fraction=1, shuffle=True, seed=1), 0

    for total in (30, 100, 500, 6000):
        past[sent:total].write_csv("familiar.csv")
        assert api.command("scorer", "send", "loans", "familiar.csv", "--id", "id").exit_code == 0
        found, sent = report(api), total
        assert (found["volume"]["decisions"], found["alerts"]) == (total, [])
