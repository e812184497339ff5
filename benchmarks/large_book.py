"""The time and peak memory of `tierline train` on a made-up CSV book of 1,000,000 rows by 50 features.

    python -m benchmarks.large_book [--rows N] [--learner NAME] [--open-loans]

The book has skewed amounts, counts, nulls and categories of up to 300 values, and its risk bends and interacts, so
that the trees have something to find. Making it is not timed. With --open-loans, the loans were booked over five years
for 36 or 60 months, and half of them are still open.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

_NUMBERS = [f"number_{index}" for index in range(42)]
_CATEGORY_SIZES = {f"category_{index}": size for index, size in enumerate([3, 4, 6, 8, 12, 20, 50, 300])}


def write_book(folder: Path, rows: int, open_loans: bool) -> float:
    """Write book.csv and recipe.toml, and return the AUC of the true risk, which no model can beat."""
    import numpy as np
    import polars as pl

    from benchmarks.outcome_books import outcome_recipe
    from tierline.stats.metrics import auc

    random = np.random.default_rng(0)
    shared, risk = random.normal(size=rows), np.full(rows, -3.0)
    columns, before = {}, shared
    for index, name in enumerate(_NUMBERS):
        latent = 0.4 * shared + 0.9 * random.normal(size=rows)
        effect = (latent, np.abs(latent) - 0.8, np.tanh(2 * latent), latent * (before > 0))[index % 4]
        risk += random.normal(0, 0.6 / np.sqrt(1 + index)) * effect
        values = (np.exp(8 + latent).round(2), np.exp(0.8 * latent).round(), (50 + 10 * latent).round(1))[index % 3]
        missing = random.random(rows) < (0.1 if index % 5 == 0 else 0)
        columns[name], before = pl.Series(np.where(missing, np.nan, values), nan_to_null=True), latent
    for name, size in _CATEGORY_SIZES.items():
        codes = (size * random.random(rows) ** 2).astype(int)
        risk += random.normal(0, 0.2, size)[codes]
        columns[name] = "c" + pl.Series(codes).cast(pl.String)
    labels = (risk + random.logistic(size=rows) > 0).astype(np.int8)
    book, target = pl.DataFrame(columns | {"default": labels}), {"column": "default", "bad": [1], "good": [0]}
    recipe = outcome_recipe("large", {"path": "book.csv"}, target, _NUMBERS, list(_CATEGORY_SIZES))
    if open_loans:
        terms, last = random.choice([36, 60], rows), np.datetime64("2025-12-31")
        booked = last - random.integers(0, 1826, rows)
        closed = booked + (
            30.4 * terms * np.where(labels, random.beta(1.5, 3, rows), random.beta(1.5, 1, rows))
        ).astype(int)
        ends = {
            "closed_on": pl.Series(closed).set(pl.Series(closed > last), None),
            "default": np.where(closed > last, 2, labels),
        }
        book = book.with_columns(booked_on=booked, term=terms, **ends)
        dated = {"booked_on": {"role": "date"}, "term": {"type": "number"}}
        timing = {"closed": "closed_on", "term": "term"}
        recipe = recipe.edited({"columns": dated, "timing": timing, "target": {"open": [2]}, "split": {"by": "random"}})
    book.write_csv(folder / "book.csv")
    (folder / "recipe.toml").write_text(recipe.text)
    return auc(labels, risk)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--learner", default="auto")
    parser.add_argument("--open-loans", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as maker:
            ceiling = maker.submit(write_book, Path(folder), arguments.rows, arguments.open_loans).result()
        command = [Path(sys.executable).with_name("tierline"), "train", "recipe.toml", "--learner", arguments.learner]
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen([*command, "-o", "large.tierline"], cwd=folder).pid, 0)
        seconds = time.perf_counter() - started
    if status:
        sys.exit("Training failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"\n{arguments.rows:,} rows by 50 features: {seconds:.0f} s, peak memory {peak / 1e9:.2f} GB")
    print(f"The true risk has an AUC of {ceiling:.4f}")


if __name__ == "__main__":
    main()
