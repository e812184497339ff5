"""What the notebook's calls return. Each shows itself, and gives its tables as frames of the kind that it was given."""

import hashlib
import html
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from tierline.bundle.archive import pack_bundle, write_bundle
from tierline.bundle.at_policy import evidence_at
from tierline.errors import TierlineError
from tierline.files.output import replacing
from tierline.policy.document import Policy
from tierline.report.findings import list_findings
from tierline.report.validation import render_report
from tierline.scoring.model import Model
from tierline.stats.estimate import Estimate
from tierline_training.exporting.files import export_scorecard
from tierline_training.train.frozen import Measured
from tierline_training.train.summary import predictions, summarise

Frame = Any
"""A pandas or a Polars DataFrame."""


def as_frame(table: pl.DataFrame, like_pandas: bool) -> Frame:
    if not like_pandas:
        return table
    import pandas as pd

    return pd.DataFrame({series.name: series.to_numpy() for series in table})


@dataclass(frozen=True, repr=False)
class Report:
    """The validation report. A notebook shows it inline."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as one HTML file that needs no network."""
        with replacing(path) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return "<The validation report. Show it in a notebook, or call .save(path).>"

    def _repr_html_(self) -> str:
        # A frame keeps the report's style from the notebook's, and lets nothing in it run.
        page = html.escape(self.html.replace('<a href="#', '<a href="about:srcdoc#'))
        return f'<iframe sandbox title="Validation report" width="100%" height="800" srcdoc="{page}"></iframe>'


class Validation:
    """A model's figures on one book."""

    def __init__(self, measured: Measured, like_pandas: bool, policy: Policy | None = None, sha256: str = "") -> None:
        self._measured, self._like_pandas, self._policy, self._sha256 = measured, like_pandas, policy, sha256
        self._evidence = evidence_at(measured.bundle, policy)
        self.warnings: list[str] = []
        """The guesses in a drafted recipe that a person should check."""

    def __repr__(self) -> str:
        return "\n\n".join([summarise(self._measured, self._policy), *(f"Warning: {it}" for it in self.warnings)])

    @cached_property
    def report(self) -> Report:
        """The whole validation report."""
        bundle = self._measured.bundle
        return Report(
            render_report(bundle, self._sha256 or hashlib.sha256(pack_bundle(bundle)).hexdigest(), self._policy)
        )

    @property
    def metrics(self) -> Frame:
        """Each metric on the test rows, with its 95% interval."""
        rows = [(name, *_ends(it)) for name, it in self._evidence.metrics.items()]
        return self._frame(rows, "metric value low high")

    @property
    def comparison(self) -> Frame:
        """Each metric less a rival's on the same rows, with a paired 95% interval."""
        rows = [
            (rival.name, name, *_ends(gain))
            for rival in self._evidence.rivals
            for name, gain in rival.differences.items()
        ]
        return self._frame(rows, "rival metric difference low high")

    @property
    def findings(self) -> Frame:
        """What needs attention. An approver must acknowledge those that are grave."""
        found = list_findings(self._measured.bundle, self._policy)
        return self._frame([(it.code, it.grave, it.text) for it in found], "code grave text")

    @property
    def importance(self) -> Frame:
        """The mean size of each field's contribution, largest first."""
        return self._frame([(it.factor, it.importance) for it in self._evidence.effects], "field importance")

    @property
    def points(self) -> Frame:
        """A trained scorecard's bins. Its base points are in the first row."""
        table = self._evidence.points_table
        if table is None:
            raise TierlineError('Only a trained scorecard has a table of points. Train one with learner="scorecard".')
        rows = [(it.factor, b.label, b.share, b.bad_rate, b.points) for it in table.characteristics for b in it.bins]
        return self._frame([("(base)", "", None, None, table.base_points), *rows], "field bin share bad_rate points")

    @property
    def predictions(self) -> Frame:
        """Each test row's class, tier and probabilities. `row` counts the book's rows from 1."""
        return as_frame(predictions(self._measured, self._policy), self._like_pandas)

    def _frame(self, rows: Sequence[Sequence[Any]], names: str) -> Frame:
        return as_frame(pl.DataFrame(rows, names.split(), orient="row", infer_schema_length=None), self._like_pandas)


class Result(Validation):
    """A trained or imported model, with its figures."""

    @cached_property
    def model(self) -> Model:
        """The model under its draft policy, as `tierline.load` would give it."""
        return Model(self._measured.bundle)

    @property
    def recipe(self) -> str:
        """The recipe that made it, as TOML."""
        return self._measured.bundle.recipe

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the bundle, which can then be registered, and return its path."""
        write_bundle(self._measured.bundle, path)
        return Path(path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a trained scorecard as a table of points (.csv) or as PMML (.pmml)."""
        export_scorecard(self.model, path)


def _ends(estimate: Estimate) -> tuple[float, float | None, float | None]:
    return estimate.value, estimate.low, estimate.high
