"""Check the estimators against scikit-survival and lifelines, on a made-up export."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.environments import peer_environment
from tests.support.open_books import open_loans, trained
from tierline.stats.metrics import auc
from tierline.stats.survival import NEVER, cumulative_rate
from tierline_training.evidence.timing import FollowedLoans

MONTHS = (6, 12, 24, 35)


def main(_: Path) -> None:
    programs = peer_environment("survival", ["scikit-survival>=0.24", "lifelines>=0.30"])
    with TemporaryDirectory() as folder:
        training = trained(open_loans(100_000, terms=(36,)).export(), Path(folder))
        hazards = training.bundle.predictor.hazard_model
        assert hazards
        loans = FollowedLoans.of(hazards, training.dataset.test, training.test_probabilities)
        events = np.where(loans.ended == NEVER, 0, np.where(loans.labels == 1, 1, 2))
        file = Path(folder) / "loans.npz"
        np.savez(
            file,
            months=np.minimum(loans.watched, loans.ended),
            events=events,
            watched=loans.watched,
            scores=loans.scores,
            at=MONTHS,
        )
        command = [programs / "python", Path(__file__).with_name("peer_estimates.py"), file]
        theirs = json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    places, defaults = np.array(MONTHS) - 1, np.where(events == 1, loans.ended, NEVER)
    judged = [(bad[~np.isnan(pds)], pds[~np.isnan(pds)]) for bad, pds in map(loans.at, MONTHS)]
    ours = {
        "defaults": cumulative_rate(defaults, loans.watched, 36)[places],
        "repayments": cumulative_rate(np.where(events == 2, loans.ended, NEVER), loans.watched, 36)[places],
        "AUC": [auc(*it) for it in judged],
    }
    predicted = dict(zip(("defaults", "repayments"), hazards.curves(loans.scores, loans.terms, 36), strict=True))
    print(
        f"| {len(events):,} test loans | by | "
        + " | ".join(f"month {it}" for it in MONTHS)
        + " |\n"
        + "| --- " * 6
        + "|"
    )
    for name, values in ours.items():
        rows = {"Tierline, observed": values, **theirs[name]}
        rows |= {"Tierline's model": predicted[name].mean(axis=0)[places]} if name in predicted else {}
        for source, figures in rows.items():
            print(f"| {name} | {source} | " + " | ".join(f"{it:.4f}" for it in figures) + " |")
    print(f"\nCox's coefficient of the risk score, which is 1 if its scale is right: {theirs['Cox']}")
