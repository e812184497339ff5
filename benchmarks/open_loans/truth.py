"""Train on rebuilt exports with the defaults of `init` and `train`, and judge on how other loans really ended."""

import time
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.environments import WORK
from benchmarks.open_loans.exports import ended, export, held_out, month, read_loans
from tierline.scoring.model import Model
from tierline.stats.metrics import auc
from tierline_training.drafting.draft import InitOptions, draft_recipe
from tierline_training.drafting.target import TargetValues
from tierline_training.train import Training, train

FOLDER = WORK / "open_loans"
YEARS = (2011, 2012, 2013)
IS_BAD = pl.col("loan_status") == "Charged Off"


def train_on(book: pl.DataFrame, name: str) -> tuple[Training, float]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    book.write_csv(FOLDER / f"{name}.csv")
    draft = draft_recipe(InitOptions(FOLDER / f"{name}.csv", "loan_status", TargetValues(("Charged Off",))), FOLDER)
    started = time.perf_counter()
    return train(draft.recipe_file), time.perf_counter() - started


def main(data: Path) -> None:
    loans = read_loans(data)
    held, rest = loans.filter(held_out(loans)), loans.filter(~held_out(loans))
    bad, long = held.select(IS_BAD).to_series().to_numpy(), held["term"].str.contains("60").to_numpy()
    print(
        f"{held.height:,} held-out loans: {bad.mean():.3f} went bad, and {bad[long].mean():.3f} of the 60-month ones\n"
    )
    print(
        "| export | mean PD | 60-month | AUC | extrapolated | month | its AUC | true | its bad rate | its PD | true |"
    )
    print("| --- " * 11 + "|")
    for name, book in {"matured": rest, **{str(it): export(rest, date(it, 12, 31)) for it in YEARS}}.items():
        training, _ = train_on(book, name)
        pds = Model(training.bundle).score_frame(held)["p_bad"].to_numpy()
        figures = [f"{it:.4f}" for it in (pds.mean(), pds[long].mean(), auc(bad.astype(np.int8), pds))]
        print("| " + " | ".join([name, *figures, *_report_against_truth(training, rest, book)]) + " |", flush=True)


def _report_against_truth(training: Training, loans: pl.DataFrame, book: pl.DataFrame) -> list[str]:
    """Set the report's figures beside those of all its test rows, with hindsight, at the month that it states."""
    evidence, hazards = training.bundle.evidence, training.bundle.predictor.hazard_model
    if evidence.timing is None or hazards is None:
        return ["–"] * 7
    test, at = loans.join(book[training.dataset.test.positions], on="id", how="semi"), evidence.timing.judged_at
    bad = test.select(IS_BAD & (ended() - month("issue_d") <= at)).to_series().to_numpy().astype(np.int8)
    model = Model(training.bundle)
    found = model.assess_applicants([model.records.read(it) for it in test.to_dicts()], explain=False)
    pds = hazards.pds(hazards.scores(found.linked), hazards.terms.months(found.values), at)
    said = evidence.metrics
    return [
        f"{evidence.timing.extrapolated:.0%}",
        str(at),
        f"{said['auc']:.3f}",
        f"{auc(bad, pds):.3f}",
        f"{said['bad_rate']:.3f}",
        f"{said['mean_pd'].value:.3f}",
        f"{bad.mean():.3f}",
    ]
