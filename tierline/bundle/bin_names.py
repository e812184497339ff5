"""Words for the bins of a bundle's profile."""

from tierline.bundle.profile import Bins
from tierline.inputs.schema import Derived, Field
from tierline.stats.groups import number_text, range_names


def bin_names(bins: Bins, factor: Field | Derived | None = None) -> tuple[str, ...]:
    """A name for each of `bins.counts`."""
    if isinstance(factor, Field) and factor.kind == "category":
        return (*(factor.categories[int(match)] for match in bins.matches), "(unseen)", "(other)", "(missing)")
    ranges = range_names(bins.edges, dates=isinstance(factor, Field) and factor.kind == "date")
    return (*(f"code {number_text(match)}" for match in bins.matches), *ranges, "(missing)")
