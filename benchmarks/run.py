"""Time every case beside its peer, and print a Markdown table. It fails if any misses its target.

python benchmarks/run.py                    # everything
python benchmarks/run.py sweep "^rates"     # cases whose "topic: name" matches any of these patterns
"""

import compileall
import contextlib
import importlib
import multiprocessing
import os
import platform
import re
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import psutil
from harness import Seconds

TOPICS = (
    "simulation",
    "exact",
    "fitting",
    "panels",
    "outbreaks",
    "distributions",
    "comparison",
    "planning",
    "rates",
    "pooling",
)
MOST_TRIALS = 3
REPEATS_WITHIN_SECONDS = ((5, 7.0), (15, 1.5))  # five calls if they are slow, and more if quick


def seconds(call):
    started = time.perf_counter()
    result = call()
    return float(result) if isinstance(result, Seconds) else time.perf_counter() - started


def peak_megabytes(call):
    """The most that the command started by `call` held or, if there was none, that this process did."""
    this, finished, own, command = psutil.Process(), threading.Event(), [0], [0]

    def watch():
        while not finished.wait(0.002):
            own.append(this.memory_info().rss)
            with contextlib.suppress(psutil.Error):
                started = (child for child in this.children() if child.cmdline() != this.cmdline())
                command.append(sum(child.memory_info().rss for child in started))

    (watcher := threading.Thread(target=watch)).start()
    try:
        call()
    finally:
        finished.set()
        watcher.join()
    return (max(command) or max(*own, this.memory_info().rss)) / 1e6


def measure(topic, index, environment):
    """(our time, their time, our peak memory). Each is the best of calls that alternate, after a first for warming."""
    os.environ.update(environment)
    warnings.filterwarnings("ignore", ".*still going")  # as the peers stop at a fixed time too
    ours, theirs = importlib.import_module(topic).CASES[index].prepare()
    memory, warming = peak_megabytes(ours), seconds(theirs)
    times = [(seconds(ours), seconds(theirs) if warming < 10 else warming)]
    while any(len(times) < repeats and sum(map(sum, times)) < limit for repeats, limit in REPEATS_WITHIN_SECONDS):
        times.append((seconds(ours), seconds(theirs)))
    return *map(min, zip(*times, strict=True)), memory


def best_of_trials(topic, index, case):
    """A miss may be a busy spell of the machine, so it is tried again. Each side keeps its own best time."""
    trials = []
    while len(trials) < MOST_TRIALS:
        # A process for each keeps one's memory and caches from the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            trials.append(pool.submit(measure, topic, index, case.environment).result())
        ours, theirs, memory = zip(*trials, strict=True)
        if min(theirs) / min(ours) >= case.target:
            break
    return min(ours), min(theirs), max(memory)


def duration(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def processor():
    described = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", described)
    return f"{name[1] if name else platform.processor()}, {'with' if 'avx512f' in described else 'without'} AVX-512"


def main(patterns):
    compileall.compile_dir(Path(find_spec("binomia").origin).parent, quiet=1)  # as installing does for the peers
    print(f"{processor()}; {os.cpu_count()} cores; Python {platform.python_version()}\n")
    print("| Job | Peer | binomia | Peer's | Ratio | Target | Peak MB |\n|---|---|--:|--:|--:|--:|--:|")
    misses = 0
    for topic in TOPICS:
        for index, case in enumerate(importlib.import_module(topic).CASES):
            if patterns and not any(re.search(pattern, f"{topic}: {case.name}") for pattern in patterns):
                continue
            ours, theirs, memory = best_of_trials(topic, index, case)
            slow, large = theirs / ours < case.target, memory > (case.memory_mb or memory)
            misses += slow or large
            ratio, megabytes = f"{theirs / ours:.3g}{' **missed**' * slow}", f"{memory:.0f}{' **over**' * large}"
            cells = (case.name, case.peer, duration(ours), duration(theirs), ratio, f"{case.target:g}", megabytes)
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{misses} missed a target.")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
