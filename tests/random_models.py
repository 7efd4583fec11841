"""Random models, as a Hypothesis strategy. Each comes with the argument of its outcomes."""

from hypothesis import strategies as st

import binomia as bn

NAMES = ["A", "B", "C"]
AMOUNTS = [
    "0.05",
    "0.05 * (t < 9)",
    "piecewise(t, [3, 14, 18], [0.05, 0, 0.05, 0])",
    "where(t >= 10, 0, 0.05)",
    "where(20 > t, 0, 0.05)",
    "interp(t, [5, 15, 22], [0.05, 0, 0]) + 0.01 * (t > 17 and t < 19)",
    "0",
    "0.05 * (t == 12)",
    "0.005 * max(0, 10 - t)",
    "0.05 * (1 - (t / 7 > 2))",
    "0.05 * (abs(t - 15) < 2)",
    "0.05 * (1 - interp(t, [4, 9, 17, 18], [0, 1, 1, 0.5]))",
    "0.05 * (not floor(t / 8) - 2)",
    "0.07 * {} / (A + B + C)",
    "0.06 * (t > 20)",
    "0.05 * ({} > 2)",
    "0.02 * (1 + sin(t)) * ({} > 0)",
    "0.05 * (t % 9 > 6)",
    "0.01 * (weekday == 2) + 0.04 * (t == 2020-03-10)",
    "0.05 * known",
    "0.05 * level",
    "0.04 * (clock > 15)",
    "0.05 * min(jolt, 1) * ({} > 0)",
    "0.05 * min(delayed(f0, [0, 0, 1, 0, 0, 0, 0, 0, 0, 3]), 1)",
    "0.05 * (mean({}) > 2)",
]
ARGUMENTS = [
    "A",
    "-B",
    "C > 3",
    "B == 0",
    "f0",
    "-f0",
    "f0 == 0",
    "A + t",
    "t == 25",
    "A / 3",
    "f0 * (t < 9)",
    "-f0 * t",
    "clock",
]
INPUTS = {
    "dt": 1,
    "time_unit": "day",
    "start": "2020-02-23",
    "series": {"known": {"times": [0, 6, 16, 21, 40], "values": [1, 0, 0, 1, 0], "between": "linear"}},
    "noise": {"jolt": "gamma(0.5 + (A > 2), 2)", "shock": "normal(0, 1)"},
    "states": {
        "clock": {"initial": 0, "next": "clock + 1"},
        "level": {"initial": 1, "next": "level / 2 + (f0 > 0) * (shock > 0) / 2"},
    },
}


@st.composite
def models(draw):
    groups = draw(st.sampled_from([[], ["x"], ["x", "y", "z"], {"group": ["x", "y"], "dose": ["u", "v", "w"]}]))
    counts = st.sampled_from([0, 1, 4, 30, 5000, 10**12 // 4])
    labels = groups["dose"] if isinstance(groups, dict) else groups
    initial = st.fixed_dictionaries(dict.fromkeys(labels, counts)) if groups else counts
    compartments = {name: {"initial": draw(initial), "stages": draw(st.sampled_from([1, 1, 2]))} for name in NAMES}
    kinds = {name: draw(st.sampled_from(["rate", "probability"])) for name in NAMES} | {None: "rate"}
    flows, scheme = {}, draw(st.sampled_from(["euler", "exact-mean"]))
    for index in range(draw(st.integers(1, 5))):
        source, target = draw(st.permutations([*NAMES, None]))[:2]
        kind = draw(st.sampled_from([kinds[source]] * 3 + ["count"]))
        amount = draw(st.sampled_from(AMOUNTS)).format(draw(st.sampled_from(NAMES)))
        if kind == "count" or (kind == "rate" and scheme == "euler" and source and compartments[source]["stages"] == 1):
            amount += " * 40"
        flows[f"f{index}"] = {"from": source, "to": target, kind: amount, "before": draw(st.sampled_from([0, 2]))}
        if groups and source and draw(st.integers(0, 3)) == 3:
            flows[f"f{index}"]["along"] = "group"
    x = draw(st.sampled_from(ARGUMENTS))
    outcomes = {name: f"{name}({x})" for name in ("final", "total", "peak", "peak_time", "first", "last")}
    keys = {"scheme": scheme, "groups": groups, "compartments": compartments, "flows": flows, "outcomes": outcomes}
    return bn.Model(**keys, **INPUTS), x


def net_moves(model, runs, compartment):
    """Its arrivals less its departures, by run, time and group."""
    net = 0
    for name, flow in model.flows.items():
        arriving = runs[name].shift(group=1, fill_value=0) if flow.along else runs[name]
        target = flow.target or (flow.along and flow.source)
        net += arriving.values * (target == compartment) - runs[name].values * (flow.source == compartment)
    return net
