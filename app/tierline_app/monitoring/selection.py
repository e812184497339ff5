"""Say which applicants an exported book lacks, because the version that scored them made them no loan."""

from datetime import date

import numpy as np

from tierline.decision import ACTIONS, TIERS
from tierline.scoring.model import Model
from tierline_app.database.connection import Database
from tierline_app.monitoring.alerts import UNREADABLE
from tierline_app.monitoring.tallies import TallyLayout, daily_tallies, total
from tierline_app.outcomes.stored import NOT_BOOKED, Loans
from tierline_app.registry.loading import Loader


def describe_selection(
    database: Database, load: Loader, name: str, number: int, loans: Loans, since: date, until: date
) -> str | None:
    """Return None if the declined became loans too, as in a back-test."""
    try:
        model, days = load(name, number), daily_tallies(database, load, name, number)
    except UNREADABLE:
        return f"Version {number} of {name} chose these loans, and cannot be read to say whom it declined."
    layout = TallyLayout(model)
    mix = layout.split(total(layout, (it for day, it in days.items() if since <= day < until)).vector).mix
    booked = np.bincount(loans["tier"][loans["status"] != NOT_BOOKED], minlength=len(TIERS))
    scored, declined = mix.sum(axis=1), mix[:, ACTIONS.index("decline")]
    said = [
        f"{declined[at]:,} of {scored[at]:,} in its {_tier(model, at)}, which has {booked[at]:,} loans"
        for at in reversed(range(len(TIERS)))
        if declined[at] and booked[at] < scored[at] - declined[at] / 2
    ]
    return f"Version {number} of {name} declined {'; and '.join(said)}." if said else None


def _tier(model: Model, at: int) -> str:
    start = (0, model.policy.cutoffs.medium, model.policy.cutoffs.high)[at]
    return f"{TIERS[at]} tier" + f" (PD from {start:.1%})" * (at > 0 and model.predictor.target == "outcome")
