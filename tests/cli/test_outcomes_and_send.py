import polars as pl
import pytest

from tests.support.handmade import TYPICAL, model
from tests.support.serving import ONLY_SQLITE, succeeded
from tierline.scoring.files import score_file
from tierline.tables import outcomes
from tierline_app.outcomes.maturity import settled_outcomes
from tierline_cli.uploads import applications

pytestmark = ONLY_SQLITE

CLEAN = "application_id,status,booked_on,defaulted_on\n1,Fully Paid,2020-01-15,\n2,Charged Off,2020-01-20,2020-07-31\n"
AS_SAVED = (
    "Loan book at year end\r\n\r\nApplication ID;STATUS;Booked On;Defaulted On;Branch\r\n"
    " 1 ;fully paid ;15/01/2020;n/a;Köln\r\n;;;;\r\n2;CHARGED OFF;20/01/2020;31/07/2020;Köln\r\n"
)
APPLICATIONS = "Id;amount;Income;housing;late payments;name\n1;10.000,50;50000;own;0;Ann\n2;9000;;Rent;1;Bo\n"


@pytest.fixture
def decided(live):
    succeeded(live.score_batch([TYPICAL] * 3, ids=["1", "2", "3"]))
    return live


def load(api, path, content, *options):
    path.write_bytes(content.encode("cp1252"))
    return api.command("modeller", "outcomes", "load", path, "--reason", "Month end", *options)


def test_a_file_as_people_save_it_means_the_same_as_a_clean_one(decided, tmp_path):
    assert "2 added" in load(decided, tmp_path / "clean.csv", CLEAN).output
    assert "2 unchanged, 0 unmatched" in load(decided, tmp_path / "saved.csv", AS_SAVED).output

    pl.DataFrame({"id": [1.0, 2.0], "flag": [0, 1]}).write_parquet(tmp_path / "typed.parquet")
    words = ("--status", "flag", "--good", "0", "--bad", "1")
    typed = decided.command("admin", "outcomes", "load", tmp_path / "typed.parquet", "--reason", "Again", *words)

    assert "2 unchanged" in typed.output
    assert sorted(settled_outcomes(decided.database, "handmade").values()) == ["bad", "good"]


def test_every_row_left_out_is_listed_by_line(decided, tmp_path, monkeypatch):
    monkeypatch.setattr(outcomes, "ROWS_PER_LOAD", 2)
    more = "=9,good,,\n3,,,\n,good,,\n3,good,soon,\n1,bad,2020-01-15,\n"

    result = load(decided, tmp_path / "in.csv", CLEAN + more, "--unmatched", tmp_path / "left.csv")

    assert "1 added, 0 updated, 0 corrected, 0 unchanged, 6 unmatched" in result.output
    assert [(line, id_, problem[:16]) for line, id_, problem in pl.read_csv(tmp_path / "left.csv").rows()] == [
        (2, "1", "Another row says"),
        (4, "'=9", "No decision has "),
        (5, "3", "It has no status"),
        (6, None, "It has no usable"),
        (7, "3", "booked_on must b"),
        (8, "1", "Another row says"),
    ]


def test_a_file_that_cannot_be_understood_loads_nothing(decided, tmp_path):
    files = {
        CLEAN + "3,Settled,,\n": "not known: 'Settled'",
        "loan,status\n1,good\n": "Name it with --id",
        "id,outcome,loan_status\n1,good,bad\n": "Name it with --status",
        "id,status\n8,good\n": "No row was loaded",
    }
    for content, message in files.items():
        assert message in str(load(decided, tmp_path / "in.csv", content).exception)
    assert not settled_outcomes(decided.database, "handmade")


def test_sending_a_file_again_decides_only_what_was_not_decided(live, tmp_path, monkeypatch):
    monkeypatch.setattr(applications, "ROWS_PER_BATCH", 2)
    file, answers = tmp_path / "in.csv", tmp_path / "answers.csv"
    command = ("scorer", "send", "handmade", file, "--id", "id", "-o", answers)

    file.write_text(APPLICATIONS + "3;lots;1;Own;0;Cy\n")
    refusal = str(live.command(*command).exception)
    assert refusal.startswith("line 4: amount") and not live.recorded()
    file.write_text(APPLICATIONS)
    live.command(*command)
    file.write_text(APPLICATIONS + "3;50000;1;Own;0;Cy\n")
    result = live.command(*command)

    assert "2 had been sent before" in result.output
    assert [it["applicant"] for it in live.recorded()[:2]] == [
        {"amount": 10_000.5, "income": 50_000, "housing": "own", "late payments": 0},
        {"amount": 9000, "income": None, "housing": "Rent", "late payments": 1},
    ]
    assert pl.read_csv(answers)["action"].to_list() == [it["answer"]["action"] for it in live.recorded()]


def test_send_passes_on_a_shadows_fields_and_no_others(live, tmp_path):
    policy = '[cutoffs]\nmedium = 0.1\nhigh = 0.3\n[fields]\nbranch = { type = "category", example = "Ely" }\n'
    succeeded(live.register(policy=policy))
    succeeded(live.post("modeller", "/models/handmade/versions/2/shadow", reason="A trial"))
    (file := tmp_path / "in.csv").write_text(
        "id,amount,income,housing,late payments,name,Branch\n1,9000,,own,0,Ann,Ely\n"
    )

    live.command("scorer", "send", "handmade", file, "--id", "id")

    [record] = live.recorded()
    assert (record["applicant"]["branch"], record["answer"]["ignored"]) == ("Ely", [])


@pytest.mark.parametrize("dtype", [pl.Decimal(38, 10), pl.Float64, pl.Binary, "json"])
def test_a_typed_id_is_the_same_in_score_send_and_outcomes(live, tmp_path, dtype):
    file, scored = tmp_path / "in", tmp_path / "scored.csv"
    frame = pl.DataFrame([{"id": "1042", **TYPICAL, "housing": "3", "status": "Fully Paid"}])
    if dtype == "json":
        frame.cast({"id": pl.Float64}).write_ndjson(file)
    else:
        frame.with_columns(pl.col("id", "amount", "housing").cast(pl.String).cast(dtype)).write_parquet(file)

    score_file(model(), file, scored)
    live.command("scorer", "send", "handmade", file, "--id", "id", "-o", tmp_path / "answers.csv")
    loaded = live.command("modeller", "outcomes", "load", file, "--reason", "Month end")

    for output in (scored, tmp_path / "answers.csv"):
        assert pl.read_csv(output, infer_schema=False).select(pl.first(), "action").rows() == [("1042", "approve")]
    assert "1 added" in loaded.output
