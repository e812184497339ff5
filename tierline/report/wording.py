"""The words that the sections of a validation report share."""

from dataclasses import dataclass, replace
from typing import Self

from tierline.bundle.behaviour_evidence import Outage
from tierline.bundle.contents import Bundle
from tierline.report.page import TOO_FEW, Figure, figure
from tierline.stats.estimate import Drift, Estimate

METRIC_TITLES = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "high_auc": "High-tier AUC",
    "high_ks": "High-tier KS",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "mean_pd": "Mean PD",
    "bad_rate": "Observed bad rate",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity (bad loans caught)",
    "specificity": "Specificity",
    "type_i_error": "Type I error (good called bad)",
    "type_ii_error": "Type II error (bad called good)",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_f1": "Macro F1",
    "kappa": "Cohen’s kappa",
    "qwk": "Quadratic weighted kappa",
}


@dataclass(frozen=True)
class TargetTerms:
    """The terms for a target: an outcome model speaks of defaults, and a tier model of the high tier."""

    pd: str
    mean_pd: str
    bad_rate: str
    risk: str
    metrics: dict[str, str]

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        if bundle.predictor.target == "outcome":
            bad_rate = "Projected bad rate" if bundle.evidence.timing else "Bad rate"
            return cls("PD", "Mean PD", bad_rate, "Probability of default (PD)", METRIC_TITLES)
        return cls(
            "probability of the high tier",
            "Mean P(high)",
            "Truly high",
            "Risk (0 is surely low, 100% surely high)",
            METRIC_TITLES | {"auc": "Hand–Till AUC"},
        )

    @classmethod
    def measured(cls, bundle: Bundle) -> Self:
        """Return the terms for figures of accuracy, which for a hazard model stop at a month on book."""
        usual = cls.of(bundle)
        if (timing := bundle.evidence.timing) is None:
            return usual
        by = f"by month {timing.judged_at}"
        titles = {"mean_pd": f"Mean PD {by}", "bad_rate": f"Bad {by}"}
        return replace(usual, pd=f"PD {by}", **titles, metrics=usual.metrics | titles)


def pd_horizon(bundle: Bundle) -> str | None:
    """Say what a hazard model's PD covers."""
    if (model := bundle.predictor.hazard_model) is None:
        return None
    return f"a loan’s first {months} months" if (months := model.hazards.horizon) else "a loan’s life"


def horizon_note(bundle: Bundle) -> str | None:
    if (timing := bundle.evidence.timing) is None:
        return None
    return (
        f"Accuracy is measured at month {timing.judged_at} on book, on the {timing.judged_rows:,} test rows that have "
        f"had so long, open or closed. Tiers go by the PD over {pd_horizon(bundle)}."
    )


def metric(key: str, value: float | Estimate | None) -> Figure:
    return figure(value, ".1%" if key in ("mean_pd", "bad_rate") else ".3f")


def percent(value: float | Estimate | None) -> Figure:
    return figure(value, ".1%", TOO_FEW)


def p_value(value: float) -> Figure:
    return Figure("< 0.001" if value < 0.001 else f"{value:.3f}")


def psi(drift: Drift) -> Figure:
    return Figure(TOO_FEW) if drift.level == "too few" else Figure(f"{drift.psi:.3f}", drift.level)


def title_of(bundle: Bundle, name: str) -> str:
    """A field's or a derived feature's label."""
    schema = bundle.schema
    return next((factor.title for factor in (*schema.fields, *schema.derived) if factor.name == name), name)


def contribution_unit(bundle: Bundle) -> str:
    if bundle.predictor.link.kind == "probability":
        return "probability"
    return "log-odds"


def outage_name(bundle: Bundle, outage: Outage) -> str:
    if len(outage.fields) == 1:
        return title_of(bundle, outage.fields[0])
    if len(outage.fields) == sum(field.source == "bureau" for field in bundle.schema.scored):
        return f"All {len(outage.fields):,} bureau fields"
    return f"The {len(outage.fields):,} bureau fields that may be null"


def is_split(bundle: Bundle) -> bool:
    """Tell whether the figures are of a book that was split for training, or of a whole one."""
    return bundle.evidence.basis == "training"


def studied_rows(bundle: Bundle) -> str:
    """Name the rows that effects, proxies and cut-offs were measured on."""
    return "training rows" if is_split(bundle) else "test rows"


def reference_rows(bundle: Bundle) -> str:
    """Name the rows that drift is measured from."""
    return "the training rows" if is_split(bundle) else "the model’s own book"


def parity_lines(bundle: Bundle) -> list[str]:
    imported = bundle.evidence.imported
    return [
        f"It matched {it.against} on {it.rows:,} rows"
        + f" and {it.probes:,} probes of thresholds, nulls and categories" * bool(it.probes)
        + f". The largest gap in {it.unit} was {it.largest_gap:.2g}, where {it.tolerance:.2g} is allowed."
        for it in (imported.checks if imported else ())
    ]
