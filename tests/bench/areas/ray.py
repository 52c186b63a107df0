"""A real cluster on this machine, with a CPU on each of two workers, beside Ray's commands and local work."""

import contextlib
import ctypes
import os
import resource
import shutil
import time
from pathlib import Path

from harness import BUILD, MERLINFS, Space
from measure import Unavailable, faster, medians, need_shared, process, row, shown, under, within, workspace
from peers import command, settle, use_instant
from ray.rig import ADDRESS, Cluster, private_home, shared_cluster
from ray.standin import labels

PR_SET_CHILD_SUBREAPER = 36
SUBMIT = ["ray", "jobs", "submit", "--target", "t", "--workflow", "w", "--target-dir", "out", "--command", "true"]
AXES = ["iree-opt-level=O1,O2,O3", "iree-llvmcpu-loop-unrolling=true,false", "iree-llvmcpu-loop-interleaving=true,false",
        "iree-stream-partitioning-favor=debug,min-peak-memory,max-concurrency"]


def wait_for_ray(cluster: Cluster) -> None:
    while any(job["status"] in ("PENDING", "RUNNING") for job in cluster.jobs()):
        time.sleep(0.2)


def commands(space: Space, cluster: Cluster) -> None:
    space.put("script.sh", "true\n")
    theirs = {**space.env, **private_home(space.home), "RAY_AUTH_MODE": "token"}
    run = labels(space.run(*SUBMIT).stdout)["Run ID"]
    submit = process(theirs, "sh", "-c", f"exec ray job submit --address {ADDRESS} --no-wait --working-dir {space.root} -- true 2>&1")
    ours, peer = medians(3, command(space, *SUBMIT), submit, prepare=lambda: wait_for_ray(cluster))
    faster("Submitting a Ray job", ours, "`ray job submit --no-wait`", peer, 10)
    wait_for_ray(cluster)
    ours, peer = medians(3, command(space, "ray", "jobs", "status", run), process(theirs, "ray", "job", "status", run, "--address", ADDRESS))
    faster("Reading its status", ours, "`ray job status`", peer, 10)


def sweep(space: Space, cluster: Cluster) -> None:
    """On two cores, as the cluster has."""
    space.use_iree().use_merlin().run("jobs", "slots", "2")
    words = ["compile", space.root / "models/mlp/mlp.q.int8.mlir", "--target", "spacemit_x60", "--no-cache", *(f"--sweep={axis}" for axis in AXES)]
    space.run(*words[:5], "--sweep=iree-opt-level=O1,O2", "--on", "ray")  # each node hashes its compiler once
    local, remote = medians(3, command(space, *words), command(space, *words, "--on", "ray"), prepare=lambda: wait_for_ray(cluster))
    within("A sweep of 36 variants on Ray", remote, "the same, locally", local, 1.25)


def memory_mib(space: Space) -> float:
    total = 0
    for pid in space.processes():
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total / 1024


def cost(space: Space, *words: object) -> tuple[float, float]:
    """The CPU time and peak memory of all that a command starts here, daemons included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with open(os.devnull, "w") as nowhere:
        job, peak = space.spawn([MERLINFS, *words], stdout=nowhere), 0.0
        while job.poll() is None:
            peak = max(peak, memory_mib(space))
            time.sleep(0.2)
    assert job.returncode == 0
    settle(space)
    time.sleep(0.2)
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def thousand(space: Space, cluster: Cluster) -> None:
    use_instant(space)
    for node in "a", "b":
        shutil.copy(BUILD / "tests/instant", cluster.node(node) / "ws/build/host-vanilla-release/tools/iree-compile")
    words = ["compile", space.model(), "--target", "spacemit_x60", "--sweep", "n=" + ",".join(map(str, range(1000))), "--on", "ray"]
    cpu, memory = cost(space, *words)
    under("1,000 instant variants on Ray: CPU time here", cpu, 1)
    row("The same: peak memory here", shown(memory, "MiB"), "", "", "", "", None)


def run() -> None:
    need_shared()
    if os.geteuid() != 0:
        raise Unavailable("Ray's namespaces need root")
    with shared_cluster() as cluster:
        for part in commands, sweep, thousand:
            with workspace() as space:
                space.env.update(cluster.client_env)
                part(space, cluster)
