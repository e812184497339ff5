"""Time a hazard model against the model of the same book matured: in training, in frames and on POST /score."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from pathlib import Path
from statistics import median

from benchmarks.open_loans.exports import export, held_out, read_loans
from benchmarks.open_loans.truth import FOLDER, train_on
from benchmarks.serving import servers
from tierline.bundle.archive import write_bundle
from tierline.bundle.contents import Bundle
from tierline.policy.document import draft_policy
from tierline.prediction.predictor import Predictor
from tierline.scoring.model import Model
from tierline.stats.cutoffs import CutoffTable
from tierline_training.train import Training

ROUNDS, SECONDS = 9, 3


def main(data: Path) -> None:
    loans = read_loans(data)
    held, rest = loans.filter(held_out(loans)), loans.filter(~held_out(loans))
    train_on(export(rest, date(2012, 12, 31)).head(3000), "warm-up")
    runs = [(train_on(rest, "matured")[1], train_on(export(rest, date(2012, 12, 31)), "2012")) for _ in range(3)]
    matured, with_open = median(it[0] for it in runs), median(it[1][1] for it in runs)
    print(f"Training: {with_open:.1f} s, against {matured:.1f} s matured: {with_open / matured:.2f}×")
    training = runs[0][1][0]
    bundles = {"plain": _without_hazards(training), "hazards": training.bundle}
    applicants = held.select(field.name for field in training.bundle.schema.scored)
    models = [Model(it) for it in bundles.values()]
    plain, hazards = (
        min(it) for it in zip(*([_seconds(it, applicants) for it in models] for _ in range(ROUNDS)), strict=True)
    )
    print(f"A frame of {applicants.height:,}: {hazards / plain:.3f}× the time without hazards")
    with ExitStack() as stack:
        endpoints = []
        for name, bundle in bundles.items():
            write_bundle(bundle, FOLDER / name / "model.tierline")
            endpoints.append(stack.enter_context(servers.tierline(FOLDER / name)))
        records = json.loads(applicants.head(2000).write_json())
        for connections in (32, 1):
            rates = [
                [it.load(records, connections, SECONDS).per_second for it in endpoints] for _ in range(ROUNDS + 1)
            ][1:]
            ratios = sorted(second / first for first, second in rates)
            print(
                f"/score at {connections}: {median(it[1] for it in rates):,.0f} a second, {median(ratios):.3f}× that "
                f"without hazards ({ratios[0]:.2f} to {ratios[-1]:.2f})",
                flush=True,
            )


def _without_hazards(training: Training) -> Bundle:
    """Return the same risk score as a plain PD, with cut-offs that give as many applicants reasons."""
    bundle, rows = training.bundle, training.dataset.training
    predictor = Predictor(bundle.predictor.plan, bundle.predictor.compiled, bundle.predictor.link)
    cutoffs = CutoffTable.measure(rows.labels, predictor.probabilities(rows.values)).draft()
    return replace(
        bundle, predictor=predictor, policy=draft_policy("outcome", cutoffs, training.dataset.recipe.reasons)
    )


def _seconds(model: Model, frame: object) -> float:
    started = time.perf_counter()
    model.score_frame(frame)
    return time.perf_counter() - started
