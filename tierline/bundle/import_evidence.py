"""Where an imported model came from, and what showed that the bundle is the same model."""

from tierline.files.documents import Document


class ParityCheck(Document):
    """A comparison that was passed. One that fails leaves no bundle."""

    against: str
    rows: int
    """Of the book."""
    probes: int = 0
    """Made-up rows: on each side of a threshold, with a null, or with an unusual category."""
    largest_gap: float
    tolerance: float
    unit: str = "PD"


class Imported(Document):
    kind: str
    file: str
    sha256: str = ""
    """A Python object has none."""
    checks: tuple[ParityCheck, ...] = ()
    """With none, parity is unproved."""
    reasons: str
    """What the contributions add up to."""
    fitted_on_book: bool = True
    """False if the modeller stated that the model was fitted on none of the book's rows."""
    objections: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """For each input that training would have kept out, the reason."""
