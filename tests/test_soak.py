"""Rounds of mixed use leave nothing behind. $MERLINFS_SOAK_S says for how long."""

import contextlib
import os
import random
import time
from pathlib import Path

import pytest
from harness import eventually

IN = "compile/host/in"


def one_round(tree, chance):
    watcher = tree.spawn(["inotifywait", "-qmr", tree.mnt], stdout=open(os.devnull, "w"))
    walker = tree.spawn(["grep", "-rc", "state", tree.mnt], stdout=open(os.devnull, "w"))
    jobs, waiters = [], []
    for number in range(12):
        script = chance.choice([f": {chance.random()}", "", "sleep 0.2", "exit 1", "seq 2000"])
        jobs.append(tree.write(IN, tree.model(f"m{number}", script) + chance.choice(["", " --sweep x=1,2", " --build-benchmarks"])))
        waiters.append(tree.spawn(["cat", tree.mnt / f"jobs/{jobs[-1]}/wait"]))
    tree.refused(IN, f"absent-{chance.random()}")
    tree.write(f"jobs/{chance.choice(jobs)}/ctl", "cancel")
    chance.choice(waiters).kill()
    for pid in tree.processes(chance.choice(["merlinfs-runner", "merlinfs-job", "merlinfs-notify"]))[:1]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, 9)
    for process in walker, *waiters:
        process.communicate()
    eventually(lambda: "unfinished 0" in tree.read("status"), 120)
    tree.run("jobs", "prune", "--older-than", "0s")
    watcher.kill()
    watcher.communicate()


def held(tree):
    daemon = Path(f"/proc/{tree.daemons[tree.mnt].pid}")
    eventually(lambda: not tree.processes("merlinfs-runner"))
    time.sleep(0.5)
    return {
        "memory_kb": int((daemon / "status").read_text().split("RssAnon:")[1].split()[0]),
        "descriptors": len(os.listdir(daemon / "fd")),
        "watches": sum(path.read_text().count("inotify wd") for path in (daemon / "fdinfo").iterdir()),
        "processes": len(tree.processes()),
        "files": sum(1 for top in (tree.root, tree.home) for _ in top.rglob("*")),
    }


@pytest.mark.slow
@pytest.mark.timeout(0)
def test_soak(tree):
    chance = random.Random(1)
    tree.run("cache", "limit", "20K")
    for _ in range(8):
        one_round(tree, chance)
    before, rounds = held(tree), 0
    deadline = time.monotonic() + float(os.environ.get("MERLINFS_SOAK_S", 5))
    while time.monotonic() < deadline:
        one_round(tree, chance)
        rounds += 1
        time.sleep(1)
    after = held(tree)
    print(rounds, "rounds", before, after)
    slack = {"memory_kb": 2000, "descriptors": 1, "watches": 3, "processes": 1, "files": 500}
    assert all(after[key] <= before[key] + slack[key] for key in slack), (before, after)
