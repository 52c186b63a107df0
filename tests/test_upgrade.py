"""What release 0.1.0 stored (format 1) opens whole. The release is built from the project's history."""

import contextlib
import csv
import fcntl
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from harness import DATA, MERLINFS, SOURCE, eventually

RELEASE = "2d3c8b4b7fc6734423bc64e8acfee6abc8045d60"
SQUARE = """func.func @square(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = arith.mulf %x, %x : tensor<64xf32>
  return %y : tensor<64xf32>
}
"""
HOST = ["--target", "host"]
LEASE = "backends/host/lease"
UARTLOG = """Model: net, Variant: OPU
CSV, net, OPU, 1200
*** PASSED *** after 98765 cycles
Script done on 2026-04-15 12:50:00-07:00 [COMMAND_EXIT_CODE="0"]
"""

# Each setting's file in the tree, and what is written to it.
SETTINGS = {
    "jobs/slots": "1",
    "jobs/memory": "3000M",
    "cache/limit": "7G",
    "reports/baseline": "fast",
    "backends/spacemit_x60/config": "host k1.invalid\nport 2222",
    LEASE: "demo at noon",
}
REPORTS = [["results", "list"], ["results", "list", "--csv"], ["results", "compare"], ["results", "compare", "--json"]]
REPORT_FILES = ["reports/compare", "reports/results.csv"]
SHOWN_SETTINGS = [["jobs", "slots"], ["jobs", "memory"], ["cache", "limit"], ["results", "baseline"], ["backend", "config", "spacemit_x60"]]


@pytest.fixture
def released():
    """The released program. It is built once, without optimisation, and kept."""
    top = DATA / f"release-{RELEASE[:7]}"
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=SOURCE, capture_output=True).returncode != 0:
        pytest.skip("the project's git history does not reach release 0.1.0")
    with open(f"{top}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (top / "built").exists():
            shutil.rmtree(top, ignore_errors=True)
            top.mkdir()
            archive = subprocess.check_output(["git", "archive", RELEASE], cwd=SOURCE)
            subprocess.run(["tar", "-x"], input=archive, cwd=top, check=True)
            subprocess.run(["meson", "setup", "build", "--buildtype=plain"], cwd=top, check=True)
            subprocess.run(["ninja", "--quiet", "-C", "build"], cwd=top, check=True)
            (top / "built").touch()
    return top / "build/merlinfs"


def retry(space, job):
    return int(space.run("jobs", "retry", job).stdout)


def make_results(space):
    """Runs with stock IREE. Gives the ids of the jobs by name, as the next two do."""
    space.run("run", "host", space.put("square.mlir", SQUARE), "--check", "--dispatches", "--repetitions", "2", "--label", "fast")
    jobs = {"checked run": space.job()["id"]}
    space.run("run", "host", space.put("prog", "#!/bin/sh\necho made >made.txt\n", 0o755), "--", "an argument")
    jobs["program"] = space.job()["id"]
    space.run("run", "host", space.put("prog", "#!/bin/sh\nexit 3\n"), "--label", "broken", status=1)
    space.run("results", "import", space.put("uartlog", UARTLOG))
    return jobs


def make_ended_jobs(space):
    """Compiles with the stand-in, which end in every way."""
    jobs = {}

    def add(name, *words, status=0):
        jobs[name] = space.detach(*words)
        space.run("jobs", "wait", jobs[name], status=status)

    add("labelled", "compile", space.model("plain"), *HOST, "--label", "first", "--priority", "2")
    add("failed", "compile", space.model("bad", "[ -e mended ] || { echo 'error: é no such op'; exit 1; }"), *HOST, "--retries", "1", status=1)
    jobs["retry"] = retry(space, jobs["failed"])
    assert space.finish(jobs["retry"]) == "failed"
    add("after a failure", "compile", space.model("plain"), *HOST, "--after", jobs["failed"], status=1)
    add("timed out", "compile", space.gated("slow"), *HOST, "--timeout", "0.1s", status=124)
    add("sweep", "compile", space.model("plain"), "--target", "spacemit_x60", "--hw", "RVV,scalar")
    lines = "".join(f"compile models/{name}/{name}.mlir --target host\n" for name in ("plain", "bad"))
    add("suite", "suite", space.put("suite.txt", lines), status=1)
    jobs["cancelled"] = space.detach("compile", space.gated("unwanted"), *HOST)
    space.started("unwanted")
    space.run("jobs", "cancel", jobs["cancelled"])
    assert space.finish(jobs["cancelled"]) == "cancelled"
    return jobs


def leave_a_queue(space):
    """One job takes the only slot and two wait. Then all processes end at once, as in a restart."""
    jobs = {"running": space.detach("compile", space.gated("running"), *HOST)}
    space.started("running")
    model = space.model("queued", 'echo "$FROM_FILE, $FROM_SUBMITTER" >environment')
    jobs["queued"] = int(space.run("compile", model, *HOST, "--label", "waiting", "--detach", env={"FROM_SUBMITTER": "the shell"}).stdout)
    jobs["chained"] = space.detach("compile", space.model("chained", "[ -e environment ] || exit 1"), *HOST, "--after", "waiting", "--priority", "9")
    assert [space.status(job)["state"] for job in jobs.values()] == ["running", "queued", "queued"]
    for pid in space.processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
    eventually(lambda: space.kill() or not space.processes())
    return jobs


def shown_by_commands(space, ids):
    commands = [*REPORTS, *SHOWN_SETTINGS]
    for job in [*ids, "first", "fast"]:
        commands += [["jobs", "status", job], ["jobs", "status", job, "--json"], ["jobs", "log", job]]
    shown = {" ".join(command): space.run(*command).stdout for command in commands}
    shown["jobs list"] = [line.split() for line in space.run("jobs", "list").stdout.splitlines() if line.split()[0] in ids]
    return shown


def shown_by_tree(space, ids):
    """The content of each file that shows something stored."""
    directories = ["results", "jobs/by-label/first", "compile/spacemit_x60/out", *(f"jobs/{job}" for job in ids)]
    paths = [*SETTINGS, *REPORT_FILES]
    for directory in directories:
        paths += space.execute(["find", "-L", directory, "-type", "f", "!", "-name", "ctl", "!", "-name", "README"], cwd=space.mnt).stdout.splitlines()
    return {path: (space.mnt / path).read_bytes() for path in paths}


def parsed_report(name, shown):
    text = shown.decode() if isinstance(shown, bytes) else shown
    if name.endswith("json"):
        return json.loads(text)
    if name.endswith("csv"):
        return list(csv.DictReader(text.splitlines()))
    header, *rows = (re.split("  +", line) for line in text.splitlines() if line)
    return [{column: cell.split("; ") for column, cell in zip(header, row, strict=True)} for row in rows]


def without_additions(new, old):
    """Reports have gained columns and keys, and their lists of plain values (notes, history) have gained last items."""
    if isinstance(old, dict):
        return {key: without_additions(new[key], value) for key, value in old.items()}
    if not isinstance(old, list):
        return new
    if old and isinstance(old[0], (dict, list)):
        return [without_additions(*pair) for pair in zip(new, old, strict=True)]
    return new[: len(old)]


def without_help(shown):
    """A config explains each key that is not set in a comment."""
    text = shown.decode() if isinstance(shown, bytes) else shown
    return re.sub(r"(?m)^# (\w+): .*", r"# \1", text)


def differences(old, new):
    """Jobs have gained a `profile`."""
    old, new = dict(old), {name: shown for name, shown in new.items() if not name.endswith("/profile")}
    for name in filter(re.compile(r"^backend config |/config$").search, old):
        old[name], new[name] = without_help(old[name]), without_help(new[name])
    for name in old.keys() & {*map(" ".join, REPORTS), *REPORT_FILES}:
        old[name] = parsed_report(name, old[name])
        new[name] = without_additions(parsed_report(name, new[name]), old[name])
    return {name: (old.get(name), new.get(name)) for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


def test_jobs_results_and_settings_of_the_first_release(space, released):
    space.program = released
    assert "0.1.0" in space.run("--version").stdout
    jobs = make_results(space.use_iree().mount())
    for path, text in SETTINGS.items():
        (space.mnt / path).write_text(f"{text}\n")
    space.put(".merlinfs/env", "FROM_FILE=the file\n")
    jobs |= make_ended_jobs(space.use_standin())
    ids = [path.name for path in (space.state / "jobs").iterdir() if path.name.isdigit()]
    old_commands, old_tree = shown_by_commands(space, ids), shown_by_tree(space, ids)
    space.unmount()
    jobs |= leave_a_queue(space)

    # The comparison below is worth only as much as the release had to show.
    assert len(old_commands["jobs list"]) == len(ids) >= len(jobs)
    checked = json.loads(old_tree[f"results/{jobs['checked run']}.json"])
    assert checked["check"] and checked["dispatches"] and checked["measurements"]
    assert old_tree[f"jobs/{jobs['program']}/artifacts/made.txt"] == b"made\n"
    assert all(word in old_commands["results list"] for word in ("square", "prog", "broken", "OPU"))
    assert {path: old_tree[path].decode() for path, text in SETTINGS.items() if text.encode() not in old_tree[path]} == {}

    space.program = MERLINFS
    assert differences(old_commands, shown_by_commands(space, ids)) == {}
    new_tree = shown_by_tree(space.mount(), ids)
    assert list(differences(old_tree, new_tree)) == [LEASE], differences(old_tree, new_tree)

    assert checked["dispatches"][0]["name"].encode() in new_tree[f"jobs/{jobs['checked run']}/profile"]

    # A lease is not in the state directory, and the changelog says to take it again.
    assert new_tree[LEASE] == b"none\n"
    (space.mnt / LEASE).write_text(f"{SETTINGS[LEASE]}\n")
    assert space.read(LEASE).encode() == old_tree[LEASE]

    # The queue goes on, in its order and with its environment.
    assert [space.finish(jobs[name]) for name in ("running", "queued", "chained")] == ["lost", "done", "done"]
    assert (space.root / "environment").read_text() == "the file, the shell\n"
    assert space.read("jobs/by-label/waiting/artifacts/queued.vmfb").startswith("// queued")

    # Old jobs can be retried, followed and removed.
    space.put("mended", "")
    for name in "running", "unwanted":
        space.open_gate(name)
    for name in "failed", "cancelled", "running", "suite":
        assert space.finish(retry(space, jobs[name])) == "done", name
    assert space.wait(space.write("compile/host/in", f"{space.model('later')} --after first")) == "done"
    space.run("jobs", "remove", jobs["sweep"])
    assert not (space.mnt / f"jobs/{jobs['sweep']}").exists()

    # A new result is compared with an old one, which is the stored baseline.
    shutil.rmtree(space.root / "build/host-vanilla-release")
    space.run("run", "host", "square.mlir", "--repetitions", "2", "--label", "again")
    (table,) = json.loads(space.run("results", "compare", "square", "--json").stdout)["tables"]
    assert [(row["job"], row["baseline"]) for row in table["rows"]] == [(jobs["checked run"], True), (space.job()["id"], False)]
    assert (space.state / "format").read_text().strip() == "1"

    # A module of the old default release still runs, though the new one cannot load it.
    space.run("run", "host", space.state / f"jobs/{jobs['checked run']}/artifacts/square.vmfb", "--repetitions", "1")
