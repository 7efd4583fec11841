"""Forecasts' quantiles and scores, as the commands show them."""

from pathlib import Path

import pandas as pd

from binomia.cli.output import show


def show_quantiles(table: pd.DataFrame, out: Path | None, seed: int) -> None:
    show(table, out, terminal=_side_by_side(table), title=f"Quantiles, with seed {seed}")


def show_scores(table: pd.DataFrame, out: Path | None, note: str = "") -> None:
    scores = table.loc[:, "wis" : "baseline_wis" if "baseline_wis" in table else "covered_90"].astype(float)
    known = scores.dropna(subset=scores.columns.intersection(["wis", "baseline_wis"]))
    groups = known.groupby([table[name] for name in ("model_id", "target", "horizon") if name in table])
    means = groups.mean()
    means.insert(0, "forecasts", groups.size())
    if "baseline_wis" in means:
        means["relative_wis"] = means["wis"] / means["baseline_wis"]
    title = f"Means over the {len(known):,} of {len(table):,} forecasts that can be scored{note}"
    show(table, out, terminal=means, title=title)


def _side_by_side(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each forecast, with a few of its levels."""
    tasks = list(table.loc[:, :"output_type"].columns[:-1])
    wide = table.pivot_table("value", tasks, "output_type_id", sort=False)
    usual = wide.columns.intersection([0.05, 0.25, 0.5, 0.75, 0.95])
    return (wide[usual] if len(usual) == 5 else wide).rename(columns=lambda level: f"{100 * level:g}%")
