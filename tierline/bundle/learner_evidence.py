"""Evidence that only some learners have: a scorecard's points, and the candidates that `auto` compared."""

from tierline.documents import Document


class Bin(Document):
    label: str
    share: float
    """Of the training rows."""
    bad_rate: float | None
    """None where no training row fell in the bin."""
    woe: float
    """Weight of evidence: the log of the bin's good:bad odds over the book's. Higher is safer."""
    points: int


class Characteristic(Document):
    factor: str
    information_value: float
    coefficient: float
    """The regression's weight on the evidence. At 0 the factor was left out, and all its bins score 0."""
    bins: tuple[Bin, ...]


class PointsTable(Document):
    """An applicant's score is the base plus the points of one bin from each characteristic, exactly."""

    base_points: int
    characteristics: tuple[Characteristic, ...]


class Candidate(Document):
    """A row of the leaderboard. Its figures are out-of-fold on the training rows; for tiers, means over the splits."""

    name: str
    description: str
    log_loss: float
    auc: float
    weight: float = 0.0
    """Its share of the winning blend."""
    interpretable: bool = False
    winner: bool = False
    challenger: bool = False
