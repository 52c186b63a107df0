"""Real watchers hear what happens, also when the command line causes it."""

import json
import os
import signal
import threading
import time

import pytest
from harness import eventually
from watchdog.events import FileSystemEventHandler
from watchdog.observers import Observer


class Listener:
    """Collects what a program prints."""

    def __init__(self, process):
        self.lines = []
        self.process = process
        threading.Thread(target=lambda: [self.lines.append(line.strip()) for line in process.stdout], daemon=True).start()

    def hears(self, *texts):
        for text in texts:
            eventually(lambda: any(text in line for line in self.lines))


def inotifywait(space, *paths):
    process = space.spawn(["inotifywait", "-m", "-e", "create,modify,close_write,delete", "--format", "%e %w%f", *paths], cwd=space.mnt)
    while "established" not in process.stderr.readline():
        assert process.poll() is None
    return Listener(process)


def publish(space, number):
    """As a job does."""
    space.put(".merlinfs/results/.new", json.dumps({"job": number})).rename(space.state / f"results/{number}.json")


def test_a_job_from_the_command_line(tree):
    heard = inotifywait(tree, "jobs", "compile/host", "compile/host/out", "events", "jobs/by-label")
    job = tree.detach("compile", tree.gated(then="echo late"), "--target", "host", "--label", "mine")
    heard.hears("CREATE,ISDIR jobs/1", "CREATE jobs/last", "CREATE compile/host/last", "CREATE jobs/by-label/mine", "MODIFY events")
    heard.hears("CLOSE_WRITE,CLOSE compile/host/status", "MODIFY compile/host/log")
    tree.started()
    own = inotifywait(tree, f"jobs/{job}")
    assert "CLOSE_WRITE,CLOSE compile/host/log" not in heard.lines
    tree.open_gate()
    own.hears(*(f"{event} jobs/1/{name}" for event in ("MODIFY", "CLOSE_WRITE,CLOSE") for name in ("state", "status", "log", "exit")))
    heard.hears("CLOSE_WRITE,CLOSE compile/host/log", "CREATE compile/host/out/host_m")
    tree.run("jobs", "remove", job)
    heard.hears("DELETE,ISDIR jobs/1", "DELETE jobs/by-label/mine")
    assert not any("compile/host/in" in line for line in heard.lines)


def test_a_growing_log(tree):
    job = tree.write("compile/host/in", tree.gated(then="echo more; until [ -e never ]; do sleep 0.1; done"))
    tree.started()
    heard = inotifywait(tree, f"jobs/{job}/log")
    tree.open_gate()
    heard.hears("MODIFY")
    assert not any("CLOSE_WRITE" in line for line in heard.lines)


def test_a_target_that_comes_goes_and_comes_back(tree):
    heard = inotifywait(tree, "targets", "targets/host")
    for round in 1, 2:
        path = tree.put("models/mine.yaml", "generic: []\n")
        eventually(lambda: heard.lines.count("CREATE,ISDIR targets/mine") == round)
        assert "target mine" in tree.read("targets/mine/status")
        path.unlink()
        eventually(lambda: heard.lines.count("DELETE,ISDIR targets/mine") == round)
    tree.put("models/host.yaml", "generic: [\n")
    heard.hears("CLOSE_WRITE,CLOSE targets/host/status")


def test_a_target_that_is_a_link(space):
    real = space.put("elsewhere/mine.yaml", "generic: []\n")
    (space.root / "models").mkdir()
    (space.root / "models/mine.yaml").symlink_to(real)
    heard = inotifywait(space.mount(), "targets/mine")
    real.write_text("generic: [\n")
    heard.hears("CLOSE_WRITE,CLOSE targets/mine/status")


def test_a_burst_of_results_loses_no_event(tree):
    heard = inotifywait(tree, "results")
    complete = []

    class Reader(FileSystemEventHandler):
        def on_created(self, event):
            complete.append(json.load(open(event.src_path))["job"])

    observer = Observer()
    observer.schedule(Reader(), str(tree.mnt / "results"))
    observer.start()
    try:
        for number in range(1, 1001):
            publish(tree, number)
        eventually(lambda: len(complete) >= 1000 and len(heard.lines) >= 2000, 120)
    finally:
        observer.stop()
        observer.join()
    assert sorted(complete) == list(range(1, 1001))
    assert sorted(heard.lines) == sorted(f"{event} results/{number}.json" for number in range(1, 1001) for event in ("CREATE", "CLOSE_WRITE,CLOSE"))


def test_a_burst_of_jobs_loses_no_event(tree):
    heard = inotifywait(tree, "jobs")
    tree.sh(f"for i in $(seq 200); do echo {tree.model()} >$M/compile/host/in; cat $M/last/state; done")
    eventually(lambda: {f"CREATE,ISDIR jobs/{job}" for job in range(1, 201)} <= set(heard.lines), 120)


def test_pruning_loses_no_event(tree):
    """It rewrites the journal, here before the mount has read its last lines."""
    tree.run("compile", tree.model(), "--target", "host", "--sweep", "n=1,2,3")
    heard = inotifywait(tree, "jobs")
    tree.daemons[tree.mnt].send_signal(signal.SIGSTOP)
    try:
        tree.run("jobs", "prune", "--older-than", "0s")
        tree.run("compile", tree.model(), "--target", "host")
    finally:
        tree.daemons[tree.mnt].send_signal(signal.SIGCONT)
    heard.hears(*(f"DELETE,ISDIR jobs/{job}" for job in range(1, 5)), "CREATE,ISDIR jobs/5", "CREATE,ISDIR jobs/6")
    assert heard.lines.count("CREATE,ISDIR jobs/5") == 1


def test_a_killed_notifier_loses_no_event(tree):
    heard = inotifywait(tree, "results")
    publish(tree, 1)
    heard.hears("CLOSE_WRITE,CLOSE results/1.json")
    notifier = tree.processes("merlinfs-notify")[0]
    os.kill(notifier, signal.SIGSTOP)
    publish(tree, 2)
    time.sleep(0.3)  # for the mount to hand it over
    os.kill(notifier, signal.SIGKILL)
    heard.hears("CREATE results/2.json")


def test_gio_monitor(tree):
    heard = Listener(tree.spawn(["stdbuf", "-oL", "gio", "monitor", "-d", tree.mnt / "results"]))
    numbers = iter(range(1, 100000))
    eventually(lambda: publish(tree, next(numbers)) or any(".json: created" in line for line in heard.lines))


def test_entr(tree):
    """It drops what it hears just after a run, so this watches a file that changes only once."""
    job = tree.detach("compile", tree.gated(), "--target", "host")
    tree.started()
    heard = Listener(tree.spawn(["sh", "-c", f"echo {tree.mnt}/jobs/{job}/state | entr -n cat /_"]))
    heard.hears("running")
    time.sleep(1)
    tree.open_gate()
    heard.hears("done")


@pytest.mark.parametrize("path, text", [("jobs/1/log", "printed late"), ("events", " 1 done compile")])
def test_tail(tree, path, text):
    tree.write("compile/host/in", tree.gated(then="echo printed late"))
    heard = Listener(tree.spawn(["tail", "-f", "-s", "0.05", tree.mnt / path]))
    heard.hears("compile")
    tree.open_gate()
    heard.hears(text)


@pytest.mark.parametrize("option", ["-f", "-F"])
def test_tail_follows_a_directory_from_job_to_job(tree, option):
    heard = Listener(tree.spawn(["tail", option, "-s", "0.05", tree.mnt / "compile/host/log"]))
    for name in "first", "second":
        tree.write("compile/host/in", tree.model(name, f"echo the {name} says hello"))
        heard.hears(f"the {name} says hello")


def test_what_another_workspace_does_to_the_cache(tree):
    other = tree.neighbour()
    other.run("cache", "limit", "4G")
    heard = inotifywait(tree, "cache")
    other.run("cache", "limit", "5G")
    heard.hears("CLOSE_WRITE,CLOSE cache/limit", "CLOSE_WRITE,CLOSE cache/status")
