"""What training found out about a model: the facts that a reviewer reads. Nothing here affects a score."""

import pydantic

from tierline.documents import Document


class Estimate(Document):
    """A figure with its 95% interval."""

    value: float
    low: float | None = None
    high: float | None = None


class TrainingData(Document):
    file: str
    sha256: str
    rows: int
    training_rows: int
    test_rows: int


class Evidence(Document):
    data: TrainingData | None = None
    metrics: dict[str, Estimate] = pydantic.Field(default_factory=dict)
    """On the held-out rows, scored by the bundle itself."""
    disclosures: tuple[str, ...] = ()
    """What an approver must be told, such as that the bundle holds training rows."""
    blockers: tuple[str, ...] = ()
    """Why the bundle may not be registered, such as a deliberate leak."""
