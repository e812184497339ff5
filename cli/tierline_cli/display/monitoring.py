"""Print a monitoring report. `--json` has what is left out here: bins, reliability and each period's factors."""

from collections.abc import Mapping, Sequence
from typing import Any

import typer

from tierline.decision import ACTIONS, TIERS
from tierline.report.text import printable
from tierline.stats.estimate import Estimate
from tierline_cli.display.tables import print_columns

_REASONS_SHOWN = 8
_VINTAGE_MONTHS = (3, 6, 12, 18, 24, 36, 48, 60)

Part = Mapping[str, Any]


def print_report(report: Part) -> None:
    name, decisions = f"{report['model']} version {report['version']}", report["volume"]["decisions"]
    if not decisions:
        typer.echo(f"{name}: no decisions in this period.\n")
        return
    typer.echo(f"{name}: {decisions:,} decisions from {report['first_day']} to {report['last_day']}\n")
    _print_traffic(report)
    for field in report["fairness"] or ():
        _print_fairness(field)
    if warning := report.get("early_warning"):
        _print_early_warning(warning)
    if report["backtest"]:
        _print_backtest(report["backtest"])
    elif report["outcomes_outside"]:
        typer.echo(f"No outcomes for these decisions; {report['outcomes_outside']:,} are loaded for other dates.")
    for note in report["notes"]:
        typer.echo(f"Note: {printable(note)}")


def _print_traffic(report: Part) -> None:
    periods = [(it["name"], it, it["score"], it["outcomes"]) for it in report["periods"]]
    whole = ("all", report["volume"], report["score"]["drift"], report["backtest"] and report["backtest"]["overall"])
    _table(
        (report["by"], "decisions", *TIERS, *ACTIONS, "mean risk", "score PSI", "bad rate"),
        [
            (
                name,
                f"{it['decisions']:,}",
                *(f"{rows / it['decisions']:.0%}" for rows in (*it["tiers"].values(), *it["actions"].values())),
                f"{it['mean_risk']:.3f}",
                f"{drift['psi']:.3f} {drift['level']}",
                outcomes and outcomes["bad_rate"] and f"{outcomes['bad_rate']['value']:.1%}",
            )
            for name, it, drift, outcomes in (periods + [whole] * (len(periods) > 1))
        ],
    )
    _table(
        ("field", "PSI", "level", "missing", "in training", "unseen", "largest move"),
        [
            (
                it["name"],
                f"{it['drift']['psi']:.3f}",
                it["drift"]["level"],
                *(f"{it[rate]:.1%}" for rate in ("missing_rate", "training_missing_rate", "unseen_rate")),
                _largest_move(it["bins"]) if it["drift"]["level"] in ("watch", "alert") else "",
            )
            for it in report["factors"]
        ],
    )
    _table(
        ("reason", "given", "share", "first"),
        [
            (it["text"], f"{it['decisions']:,}", f"{it['share']:.0%}", f"{it['first']:,}")
            for it in report["reasons"][:_REASONS_SHOWN]
        ],
    )


def _print_fairness(field: Part) -> None:
    _table(
        (field["field"], "decisions", "approved", f"ratio to {field['reference'] or 'reference'}", "bad rate", "PD"),
        [
            (
                it["name"],
                f"{it['decisions']:,}",
                _estimate(it["approval_rate"], ".1%"),
                _estimate(it["approval_ratio"], ".2f") + " under 4/5" * it["below_four_fifths"],
                _estimate(it["bad_rate"], ".1%") if it["loans"] else None,
                _figure(it["mean_pd"], ".1%"),
            )
            for it in field["groups"]
        ],
    )


def _print_early_warning(warning: Part) -> None:
    typer.echo(
        f"Early warning: defaults so far, against those expected by age ({warning['too_young']:,} loans too young)"
    )
    parts = {it["name"]: it for it in warning["vintages"]} | {
        f"{tier} tier": it for tier, it in warning["tiers"].items()
    }
    _table(
        ("vintage or tier", "loans", "bad", "expected", "ratio", *(f"{tier}: bad/expected" for tier in TIERS)),
        [
            (
                name,
                f"{it['loans']:,}",
                f"{it['bad']:,}",
                f"{it['expected']:,.1f}",
                _estimate(it["ratio"], ".2f"),
                *(own and f"{own['bad']:,}/{own['expected']:,.1f}" for own in map(it.get("tiers", {}).get, TIERS)),
            )
            for name, it in (parts | {"all": warning["overall"]}).items()
            if it["loans"]
        ],
    )


def _print_backtest(test: Part) -> None:
    counts = f"{test['mature']:,} mature, {test['immature']:,} immature, {test['not_booked']:,} not booked"
    window = f", judged at month {test['window']}" if test["window"] else ""
    typer.echo(f"Outcomes as of {test['as_of']}{window}: {counts}")
    if test["mature"]:
        beside = [f"in training {_estimate(test['training_auc'], '.3f')}"] * bool(test["training_auc"])
        beside += [f"expected from the PDs {test['expected_auc']:.3f}"] if test["expected_auc"] else []
        typer.echo("; ".join([f"AUC {_estimate(test['auc'], '.3f')}", *beside]) + "\n")
        _table(
            ("tier", "loans", "PD", "bad rate", "Jeffreys p"),
            [
                (
                    tier,
                    f"{it['loans']:,}",
                    _figure(it["mean_pd"], ".1%"),
                    _estimate(it["bad_rate"], ".1%"),
                    _figure(it["p_value"], ".3f"),
                )
                for tier, it in {**test["tiers"], "all": test["overall"]}.items()
            ],
        )
    months = [month for month in _VINTAGE_MONTHS if any(month < len(it["bad_rates"]) for it in test["vintages"])]
    _table(
        ("booked", "loans", *(f"month {month}" for month in months)),
        [
            (it["name"], f"{it['loans']:,}", *(_at(it["bad_rates"], month) for month in months))
            for it in (test["vintages"] if months else ())
        ],
    )


def _table(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print_columns(titles, rows)
        typer.echo()


def _largest_move(bins: Sequence[Part]) -> str:
    moved = max(bins, key=lambda it: round(it["live"] - it["training"], 6))
    return f"{moved['name']}: {moved['training']:.0%} -> {moved['live']:.0%}"


def _estimate(found: Part | None, spec: str) -> str:
    return format(Estimate(**found), spec) if found else "too few"


def _figure(value: float | None, spec: str) -> str | None:
    return None if value is None else format(value, spec)


def _at(curve: Sequence[float], month: int) -> str | None:
    return f"{curve[month]:.1%}" if month < len(curve) else None
