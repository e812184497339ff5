"""Write a scorecard in the format that a file's name asks for."""

import os
from pathlib import Path

from tierline.errors import TierlineError
from tierline.files.output import replacing
from tierline.scoring.model import Model
from tierline_training.exporting.pmml import pmml
from tierline_training.exporting.points_table import points_table


def export_scorecard(model: Model, path: str | os.PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".pmml", ".xml"):
        raise TierlineError(f"Cannot tell what to write to {path}. End its name in .csv or .pmml.")
    content = points_table(model.bundle) if suffix == ".csv" else pmml(model.bundle, model.policy)
    with replacing(path) as file:
        file.write(content)
