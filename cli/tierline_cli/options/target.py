"""The options that say what became of each loan, and how a further book differs from a model's own."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tierline_training.drafting.target import TargetValues

Bad = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="A bad outcome. May be repeated.")]
Good = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="A good outcome, if not evident.")]
Unknown = Annotated[list[str] | None, typer.Option(metavar="VALUE", help="A value whose rows to set aside.")]
StillOpen = Annotated[
    list[str] | None, typer.Option("--open", metavar="VALUE", help="A loan that is still running, if not evident.")
]
Tiers = Annotated[str | None, typer.Option(metavar="LOW,MEDIUM,HIGH", help="The tiers' values. Join several with |.")]
OtherTarget = Annotated[
    str | None, typer.Option("--target", metavar="COLUMN", help="The column of outcomes. A bundle has its recipe's.")
]
Origination = Annotated[str | None, typer.Option("--date", metavar="COLUMN", help="The date of origination.")]
Closed = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="The date on which a loan ended or was last paid.")
]
AsOf = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="When the book was exported.")
]
Renames = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=HEADER", help="The book's header for a bundle's column. May be repeated."),
]


def target_values(bad: Bad, good: Good, unknown: Unknown, still_open: StillOpen, tiers: Tiers) -> "TargetValues":
    tier_values = tuple(tuple(part.split("|")) for part in tiers.split(",")) if tiers else ()
    if tiers and len(tier_values) != 3:
        raise typer.BadParameter('give three values, such as low,medium,high or "A|B,C|D,E|F|G"', param_hint="--tiers")
    from tierline_training.drafting.target import TargetValues

    return TargetValues(tuple(bad or ()), tuple(good or ()), tuple(unknown or ()), tier_values, tuple(still_open or ()))


def renamed(pairs: Renames) -> dict[str, str]:
    if any("=" not in pair for pair in pairs or ()):
        raise typer.BadParameter(
            "write the model's name, =, and the book's, as in income=salary", param_hint="--column"
        )
    return dict(pair.partition("=")[::2] for pair in pairs or ())
