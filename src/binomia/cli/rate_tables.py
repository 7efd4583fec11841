"""Rates, as the `rate` command shows them."""

from pathlib import Path

import pandas as pd

from binomia.cli.output import show
from binomia.rate_analysis.batches import with_fingerprints
from binomia.rate_analysis.rates import RECORD_COLUMNS


def show_rates(table: pd.DataFrame, out: Path | None, title: str, *, to_carry_on: bool) -> None:
    show(with_fingerprints(table) if out and to_carry_on else table, out, terminal=_readable(table), title=title)


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """Without what is only for carrying on, and with running totals headed as such, beside the period's own counts."""
    first = list(table.columns).index("successes")
    size = table.columns[first + 1]
    shown = table.drop(columns=table.columns[first:].intersection([*RECORD_COLUMNS, "new_exposure", "per"]))
    if "new_successes" not in table:
        return shown
    for name in ("new_successes", f"new_{size}"):
        shown.insert(shown.columns.get_loc("successes"), name.replace("_", " "), table[name], allow_duplicates=True)
    total = "faded" if "half_life" in table else "total"
    return shown.rename(columns={name: f"{total} {name}" for name in ("successes", size)})
