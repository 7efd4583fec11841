"""Grouped rates and incidence, beside pandas with SciPy."""

import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Case
from scipy import special

import binomia as bn
from binomia.tables.writing import write_table

FOLDER = tempfile.TemporaryDirectory()
COLUMNS = {"successes": "defects", "trials": "inspected", "by": "line"}

READ_AND_GROUP = "import pandas as pd; pd.read_csv({path!r}).groupby('line')[['defects', 'inspected']].sum()"
WITH_INTERVALS = """
import sys, pandas as pd
from scipy.special import betaincinv
t = pd.read_csv({path!r}).groupby('line')[['defects', 'inspected']].sum()
a, b = 1 + t.defects, 1 + t.inspected - t.defects
t.assign(mean=a / (a + b), low=betaincinv(a, b, 0.025), high=betaincinv(a, b, 0.975), a=a, b=b).to_csv(sys.stdout)
"""
RESAMPLE = (
    "import pandas as pd; print(pd.read_csv({path!r}, parse_dates=['day']).resample('D', on='day').size().to_csv())"
)
WEEKLY = """
import sys, pandas as pd
t = pd.read_csv({path!r}, parse_dates=['day']).groupby([pd.Grouper(key='day', freq='W-SAT'), 'line'])['defects'].sum()
t.unstack(fill_value=0).stack().to_csv(sys.stdout)
"""


def frame(rows, groups):
    rng = np.random.default_rng(1)
    line, inspected = rng.integers(groups, size=rows), rng.integers(1, 200, rows)
    names = np.array([f"line-{number}" for number in range(groups)], object)
    defects = rng.binomial(inspected, rng.beta(2, 30, groups)[line])
    return pd.DataFrame({"line": names[line], "defects": defects, "inspected": inspected})


def dated(rows):
    days = np.random.default_rng(2).integers(700, size=rows)
    return pd.DataFrame({"case": np.arange(rows), "day": np.datetime64("2024-01-01", "s") + days * 86_400})


def dated_frame(rows, groups):
    return frame(rows, groups).assign(day=dated(rows)["day"])


@cache
def saved(make, *size):
    path = Path(FOLDER.name, f"{make.__name__}-{'-'.join(map(str, size))}.csv")
    write_table(make(*size), path)
    return str(path)


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def with_intervals(totals):
    alpha, beta = 1 + totals["defects"], 1 + totals["inspected"] - totals["defects"]
    low, high = (special.betaincinv(alpha, beta, level) for level in (0.025, 0.975))
    return totals.assign(mean=alpha / (alpha + beta), low=low, high=high, alpha=alpha, beta=beta)


def pandas_rates(data):
    data = pd.read_csv(data) if isinstance(data, str) else data
    return with_intervals(data.groupby("line")[["defects", "inspected"]].sum())


def rates_of(make, *size):
    data = make(*size)
    return partial(bn.rates, data, **COLUMNS), partial(pandas_rates, data)


def running_rates(rows, groups):
    data = dated_frame(rows, groups)

    def theirs():
        weekly = data.groupby(["line", pd.Grouper(key="day", freq="W")])[["defects", "inspected"]].sum()
        return with_intervals(weekly.groupby("line").cumsum())

    return partial(bn.rates, data, **COLUMNS, time="day", period="week"), theirs


def rate_command(make, rows, groups, script):
    path = saved(make, rows, groups)
    options = [f"--{option}={column}" for option, column in COLUMNS.items()]
    return python("-m", "binomia", "rate", path, *options), python("-c", script.format(path=path))


def incidence_of(rows):
    data = dated(rows)
    return partial(bn.incidence, data, time="day"), lambda: data.resample("D", on="day").size()


def stamped_incidence(rows):
    spelling, path = "%m/%d/%Y %I:%M:%S %p", Path(FOLDER.name, "stamped.csv")
    seconds = np.random.default_rng(3).integers(86_400, size=rows).astype("timedelta64[s]")
    dated(rows).assign(day=lambda cases: cases["day"] + seconds).to_csv(path, index=False, date_format=spelling)

    def theirs():
        return pd.read_csv(path, parse_dates=["day"], date_format=spelling).resample("D", on="day").size()

    return partial(bn.incidence, path, time="day"), theirs


def incidence_command(rows):
    path = saved(dated, rows)
    return python("-m", "binomia", "incidence", path, "--time=day"), python("-c", RESAMPLE.format(path=path))


def weekly_command(rows, places):
    path, options = saved(dated_frame, rows, places), ["--time=day", "--count=defects", "--by=line", "--week-ends=sat"]
    return python("-m", "binomia", "incidence", path, *options), python("-c", WEEKLY.format(path=path))


PEER = "pandas groupby and betaincinv"
CASES = [
    *(
        Case(
            f"binomia rate, 1e7 rows in 1,000 groups, {columns}",
            "pandas read_csv and groupby",
            partial(rate_command, make, 10**7, 1000, READ_AND_GROUP),
            target=0.7,  # we import SciPy and check every cell, so this only keeps the gap from growing
            memory_mb=500,
        )
        for make, columns in [(frame, "three columns"), (dated_frame, "with a date column")]
    ),
    Case("binomia rate, 1e6 rows in 1e5 groups", PEER, partial(rate_command, frame, 10**6, 10**5, WITH_INTERVALS)),
    Case("rates, frame of 1e5 rows in 1e4 groups", PEER, partial(rates_of, frame, 10**5, 10**4)),
    Case("rates, frame of 1e6 rows in 1e6 groups", PEER, partial(rates_of, frame, 10**6, 10**6)),
    Case("rates, CSV of 1e6 rows in 1,000 groups", PEER, partial(rates_of, saved, frame, 10**6, 1000)),
    Case("rates by week, 1e6 rows in 1,000 groups", PEER, partial(running_rates, 10**6, 1000)),
    Case("incidence, 1,000,000 cases", "pandas resample", partial(incidence_of, 10**6)),
    Case(
        "incidence, CSV of 300,000 US times of day", "pandas read_csv and resample", partial(stamped_incidence, 300_000)
    ),
    Case("binomia incidence, 5,000,000 cases", "pandas read_csv and resample", partial(incidence_command, 5 * 10**6)),
    Case(
        "binomia incidence by week, 1e6 counts for 3,000 places",
        "pandas read_csv and groupby",
        partial(weekly_command, 10**6, 3000),
    ),
]
