"""What training found out about a model: the facts that a reviewer reads. Nothing here affects a score.

It holds aggregates and plain text only: no applicant's row, and no markup.
"""

from typing import Annotated, Literal, Self

import pydantic

from tierline.bundle.behaviour_evidence import Behaviour
from tierline.bundle.fairness_evidence import Alternatives, Fairness
from tierline.bundle.import_evidence import Imported
from tierline.bundle.timing_evidence import TimingEvidence
from tierline.decision import Tier
from tierline.files.documents import Document
from tierline.stats.cutoffs import CutoffTable
from tierline.stats.estimate import Band, Drift, Estimate
from tierline.stats.prediction_counts import PredictionCounts

Curve = Annotated[tuple[tuple[float, float], ...], pydantic.Field(max_length=1000)]
MODEL_READS_IT = "The model reads it."
"""Why a leakage suspect is scored, where no modeller chose to let it in."""
REFUSED = "would refuse them"
"""In the reason for setting aside rows that a model cannot score."""


class Part(Document):
    """A summary of the training rows or of the test rows."""

    class_rows: tuple[int, ...]
    open_rows: int = 0
    """How many of the good ones have not ended yet."""
    first_date: str | None = None
    last_date: str | None = None


class BookFile(Document):
    file: str
    sha256: str
    rows: int
    exported: bool
    """Whether the service exported it, so that an earlier version chose its loans."""


class TrainingData(Document):
    file: str
    sha256: str
    rows: int
    training_rows: int
    test_rows: int
    split: str = ""
    weighted: bool = False
    parts: dict[str, Part] = pydantic.Field(default_factory=dict)
    set_aside: dict[str, int] = pydantic.Field(default_factory=dict)
    """Rows on neither side of the split, by the reason."""
    excluded: dict[str, str] = pydantic.Field(default_factory=dict)
    """Columns, with the reason."""
    notes: tuple[str, ...] = ()
    open_set_aside: int = 0
    """The rows whose status the recipe lists as unknown, though it reads as that of an open loan."""
    pooled: tuple[BookFile, ...] = ()
    """Each book, where there are several."""
    selections: tuple[str, ...] = ()
    """What each export among the books says of the applicants whom it lacks."""


class Leak(Document):
    """A column that may give the target away."""

    column: str
    finding: str
    let_in_because: str | None = None
    """The modeller's reason for scoring it. Without one, it was excluded."""


class Finding(Document):
    """Something in the evidence that needs attention."""

    code: str
    """The kind of finding. Several findings may share it."""
    text: str
    grave: bool = False
    """Whether the approver must acknowledge it."""


class TierResult(Document):
    """The test rows that the cut-offs put in one tier."""

    tier: Tier
    share: float
    calibration: Band | None
    """Of the worst class."""


class Performance(Document):
    """How the model did on the test rows. Curves are of the worst class against the rest."""

    confusion: Annotated[tuple[tuple[float, ...], ...], pydantic.Field(max_length=3)]
    """True classes by predicted ones. It is empty, as are the tiers, where they were not measured at a policy."""
    roc: Curve
    reliability: dict[str, tuple[Band, ...]]
    """For each class but the safest of two."""
    tiers: tuple[TierResult, ...]
    risk_edges: tuple[float, ...]
    risk_shares: dict[str, tuple[float, ...]]
    """How each class is spread between the edges."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(row) != len(self.confusion) for row in self.confusion):
            raise ValueError("the confusion matrix is not square")
        if any(len(shares) != len(self.risk_edges) - 1 for shares in self.risk_shares.values()):
            raise ValueError("the spread of risk does not fit its edges")
        return self


class Comparator(Document):
    """The challenger or the lender's present score, on the test rows that it has a score for."""

    name: str
    rows: int
    auc: Estimate | None
    auc_gain: Estimate | None
    """The bundle's AUC less the rival's, on those same rows."""
    roc: Curve
    metrics: dict[str, Estimate] = pydantic.Field(default_factory=dict)
    gains: dict[str, Estimate] = pydantic.Field(default_factory=dict)
    """Each metric of the bundle less the rival's, with a paired interval."""

    @property
    def differences(self) -> dict[str, Estimate]:
        return self.gains or ({"auc": self.auc_gain} if self.auc_gain else {})


class Period(Document):
    name: str
    held_out: bool
    """Whether all of its rows are test rows. Training rows count by their out-of-fold predictions."""
    calibration: Band
    auc: Estimate | None
    drift: Drift


class EffectBin(Document):
    name: str
    share: float
    contribution: float | None
    """The mean, less the average applicant's. Positive is adverse."""
    bad_rate: float | None


class Effect(Document):
    factor: str
    importance: float
    """The mean size of its contribution, towards the worst class."""
    bins: tuple[EffectBin, ...]
    drift: Drift
    """From the training rows to the test rows."""


class SearchResults(Document):
    """Results whose columns vary, such as a search's."""

    title: str
    note: str = ""
    columns: tuple[str, ...]
    rows: tuple[tuple[str | int | float | None, ...], ...]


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


class Evidence(Document):
    basis: Literal["training", "import", "recalibration", "validation"] = "training"
    """What the figures were measured for. All but training take every row of the book as a test row."""
    imported: Imported | None = None
    seen_by: tuple[str, ...] = ()
    """In a validation: the models that were made on this very book."""
    data: TrainingData | None = None
    metrics: dict[str, Estimate] = pydantic.Field(default_factory=dict)
    """On the held-out rows, scored by the bundle itself."""
    disclosures: tuple[str, ...] = ()
    """What an approver must be told, such as that the bundle holds training rows."""
    blockers: tuple[str, ...] = ()
    """Why the bundle may not be registered, such as a deliberate leak."""
    out_of_fold_metrics: dict[str, float] = pydantic.Field(default_factory=dict)
    performance: Performance | None = None
    test_counts: PredictionCounts | None = None
    """What `evidence_at` needs, to give the test rows' figures at other cut-offs than the draft's."""
    measured_at_policy: bool = pydantic.Field(True, exclude=True)
    """False where `evidence_at` had to leave figures out."""
    rivals: tuple[Comparator, ...] = ()
    periods: tuple[Period, ...] = ()
    risk_drift: Drift | None = None
    """From the out-of-fold predictions to the test rows'."""
    effects: tuple[Effect, ...] = ()
    """Largest first."""
    explained_rows: int = 0
    """How many training rows the effects and the proxy screen's gaps were measured on."""
    behaviour: Behaviour | None = None
    timing: TimingEvidence | None = None
    """For a hazard model. Its figures of accuracy are then at this horizon."""
    cutoffs: CutoffTable | None = None
    fairness: tuple[Fairness, ...] = ()
    alternatives: Alternatives | None = None
    leakage: tuple[Leak, ...] = ()
    leaderboard: tuple[Candidate, ...] = ()
    points_table: PointsTable | None = None
    searches: tuple[SearchResults, ...] = ()
