"""Reports of 10,000 results, and what reading them does to other readers."""

import subprocess
import time
from functools import partial

import measure
from harness import MERLINFS, Space
from results.samples import fill

RESULTS = 10_000
GOAL = 0.2
REPORTS = "compare", "results.csv", "index.html"


def slowest_read_beside_reports(space: Space) -> float:
    busy = space.spawn(["sh", "-c", "for i in 1 2 3 4 5; do cat " + " ".join(REPORTS) + "; done"], cwd=space.mnt / "reports", stdout=subprocess.DEVNULL)
    taken = []
    while busy.poll() is None:
        taken.append(measure.seconds(partial(space.read, "targets/host/status")))
        time.sleep(0.002)
    busy.communicate()
    return max(taken)


def time_reports(space: Space, what: str) -> None:
    reads = [measure.process(space.env, "cat", space.mnt / "reports" / name) for name in REPORTS]
    for name, taken in zip(REPORTS, measure.medians(7, *reads)):
        measure.under(f"`cat reports/{name}`, {what}", taken, GOAL)


def run() -> None:
    with measure.workspace() as space:
        fill(space, RESULTS)
        compare = measure.process(space.env, MERLINFS, "results", "compare")
        measure.row("First report after 10,000 results were copied in by hand", measure.shown(measure.seconds(compare)), "", "", "", "", None)
        space.mount()
        time_reports(space, "10,000 results")
        measure.under("`results compare`, 10,000 results", measure.medians(7, compare)[0], GOAL)
        measure.under("Slowest read of a `status` while those reports are read", slowest_read_beside_reports(space), 0.05)
    with measure.workspace() as space:
        fill(space, RESULTS, variants=RESULTS)
        time_reports(space.mount(), "10,000 results of as many variants")
