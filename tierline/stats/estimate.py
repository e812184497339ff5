"""A figure with its uncertainty."""

from tierline.documents import Document

TAILS = (0.025, 0.975)


class Estimate(Document):
    """A figure with its 95% interval."""

    value: float
    low: float | None = None
    high: float | None = None

    def __format__(self, spec: str) -> str:
        """`f"{auc:.3f}"` reads "0.781 (0.770 to 0.792)"."""
        if self.low is None or self.high is None:
            return format(self.value, spec)
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"
