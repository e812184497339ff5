"""How often the early warning speaks, on made-up loans whose hazards are known."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.open_books import first_warning, open_loans, trained
from tierline.scoring.model import Model

TRAINING_LOANS, MODELS, RUNS = 20_000, 10, 10
MONTHLY_LOANS = (100, 300, 1000, 3000)


def main(_: Path) -> None:
    with TemporaryDirectory() as folder:
        books = (open_loans(TRAINING_LOANS, seed).export() for seed in range(MODELS))
        models = [Model(trained(book, Path(folder)).bundle) for book in books]
    print("| loans a month | doubled: by month 6 | median month | doubled later: within 6 | true: ever in 18 |")
    print("| --- " * 5 + "|")
    for loans in MONTHLY_LOANS:
        runs = [(model, 100 * (at + 1) + run) for at, model in enumerate(models) for run in range(RUNS)]
        doubled = sorted(first_warning(model, loans, seed, 0, 12) or 99 for model, seed in runs)
        later = [first_warning(model, loans, seed, 12, 6) for model, seed in runs]
        true = [first_warning(model, loans, seed, 18, 0) for model, seed in runs]
        counts = sum(it <= 6 for it in doubled), sum(it is not None for it in later), sum(it is not None for it in true)
        first, second, third = (f"{count} of {len(runs)}" for count in counts)
        print(f"| {loans:,} | {first} | {doubled[len(runs) // 2]} | {second} | {third} |", flush=True)
