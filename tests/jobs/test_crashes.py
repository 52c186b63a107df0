"""The promises of docs/jobs.md."""

import collections
import concurrent.futures
import contextlib
import hashlib
import json
import os
import random
import shutil
import time

import pytest
from harness import BUILD, eventually, is_alive, needs_root

IN = "compile/host/in"


def states(space):
    return {int(line.split()[0]): line.split()[1] for line in space.run("jobs", "list").stdout.splitlines()[1:]}


def settled(space):
    eventually(lambda: "unfinished 0" in space.run("status").stdout, 120)


def check_outputs(space, job):
    record = space.job(job)
    assert any(name.endswith(".vmfb") for name in record["outputs"])
    for name, digest in record["outputs"].items():
        assert hashlib.sha256((space.state / f"jobs/{job}/artifacts/{name}").read_bytes()).hexdigest() == digest


def stop_machine(space):
    for pid in space.processes():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, 19)
    eventually(lambda: space.kill() or not space.processes())


def reboot(space):
    """After which nothing is known to have reached the disk."""
    stop_machine(space)
    (space.state / "checkpoint").write_text("another-boot 1 0\n")


@pytest.mark.parametrize("victim", ["unmount", "mount", "runner", "both"])
def test_jobs_outlive_the_mount_and_the_runner(tree, victim):
    tree.run("jobs", "slots", "1")
    running = tree.write(IN, tree.gated())
    tree.started()
    queued = tree.write(IN, tree.model("queued"))
    chained = tree.write(IN, f"{tree.model('chained')} --after {queued}")
    if victim == "unmount":
        tree.unmount()
    if victim in ("mount", "both"):
        tree.daemons.pop(tree.mnt).kill()
    if victim in ("runner", "both"):
        tree.kill("merlinfs-runner")
    time.sleep(0.3)
    assert len(tree.calls()) == 1
    tree.open_gate()
    eventually(lambda: (tree.root / "build/compiled_models/chained/host_chained/chained.vmfb").exists())
    if victim != "runner":
        tree.mount()
    assert [tree.wait(job) for job in (running, queued, chained)] == ["done"] * 3 and len(tree.calls()) == 3


def test_a_job_whose_supervisor_died_is_lost(tree):
    job = tree.write(IN, tree.gated())
    compiler = tree.started()
    waiter = tree.spawn(["cat", tree.mnt / f"jobs/{job}/wait"])
    tree.kill("merlinfs-runner")
    tree.kill("merlinfs-job")
    assert waiter.wait() == 1 and tree.read(f"jobs/{job}/state") == "lost\n" and tree.read(f"jobs/{job}/exit") == "125\n"
    eventually(lambda: not is_alive(compiler))
    tree.run("jobs", "wait", job, status=125)
    assert len(tree.calls()) == 1


def test_after_a_reboot_running_jobs_are_lost_and_queued_ones_run(space):
    space.use_standin().run("jobs", "slots", "1")
    space.detach("compile", space.gated(), "--target", "host")
    space.started()
    space.detach("compile", space.model("queued"), "--target", "host")
    reboot(space)
    assert space.finish(2) == "done" and states(space) == {1: "lost", 2: "done"}


@pytest.mark.parametrize("damage", ["output", "record", "journal", "pointer"])
def test_after_a_power_cut_nothing_is_done_without_its_outputs(space, damage):
    for name in "ab":
        space.use_standin().run("compile", space.model(name), "--target", "host")
    reboot(space)
    path = space.state / {"output": "jobs/2/artifacts/b.vmfb", "record": "jobs/2/record", "journal": "journal", "pointer": "lock"}[damage]
    path.chmod(0o600)
    path.write_bytes(b"")
    assert states(space) == {1: "done", **{"output": {2: "lost"}, "record": {}}.get(damage, {2: "done"})}
    space.run("compile", "models/b", "--target", "host")
    assert space.job()["id"] == 3
    check_outputs(space, 3)
    assert (space.state / "jobs/3/artifacts/b.vmfb").read_text().startswith("// b")


@pytest.mark.parametrize("how", ["kill", "fail", "full"])
@pytest.mark.parametrize("start", ["new", "used"])
def test_a_fault_at_every_change_to_the_disk(space, how, start):
    """Submits and runs one compile, with a fault at its Nth change, for every N."""
    space.use_standin()
    counter = space.base / "count"
    out = space.root / "build/compiled_models/m/host_m/m.vmfb"
    for nth in range(1, 1000):
        stop_machine(space)
        for path in space.state, space.home / ".cache", space.root / "build/compiled_models":
            shutil.rmtree(path, ignore_errors=True)
        if start == "used":
            space.run("compile", space.model(script=": old"), "--target", "host")
            stop_machine(space)
        model, earlier, calls = space.model(script=": new"), int(start == "used"), len(space.calls())
        counter.write_bytes(bytes(8))
        fault = {"LD_PRELOAD": str(BUILD / "tests/libfault.so"), "FAULT": f"{how} {nth}", "FAULT_COUNT": str(counter), "FAULT_BELOW": str(space.base)}
        submitted = space.run("compile", model, "--target", "host", "--detach", env=fault, status=None)
        if submitted.returncode == 0:
            space.run("jobs", "wait", submitted.stdout.strip(), "--timeout", "0.3s" if how == "full" else "60s", status=None)
        elif how != "kill":
            assert "No space left" in submitted.stderr
        changes = int.from_bytes(counter.read_bytes(), "little")
        with open(counter, "r+b") as room:  # the disk has room again
            room.write((-1 << 40).to_bytes(8, "little", signed=True))
        settled(space)

        found = states(space)
        assert submitted.returncode or space.status(submitted.stdout.strip())["state"] in ("done", "failed", "lost"), nth
        assert submitted.returncode == 0 or how == "kill" or len(found) == earlier, nth
        assert len(space.calls()) <= calls + 1, nth
        for job, state in found.items():
            assert state == space.status(job)["state"] and (job > earlier or state == "done"), nth
            if state == "done":
                check_outputs(space, job)
            if state == "failed":
                assert "No space left" in space.status(job)["error"], nth
        if earlier and found.get(2) == "failed":
            # With no room even to move it back, the earlier output waits beside its place.
            assert out.exists() or (how == "full" and (out.parent / ".merlinfs-previous/m.vmfb").exists()), nth
        space.run("compile", model, "--target", "host")
        assert ": new" in out.read_text() and sorted(os.listdir(out.parent)) == ["m.mlir", "m.vmfb"], nth
        if changes < nth:
            break
    assert 20 < nth < 999


def test_state_on_nfs_is_refused_with_the_way_out(space):
    counter = space.put("count", bytes(8))
    nfs = {"LD_PRELOAD": str(BUILD / "tests/libfault.so"), "FAULT": "nfs", "FAULT_COUNT": str(counter), "FAULT_BELOW": str(space.root)}
    words = ["compile", space.use_standin().model(), "--target", "host"]
    assert "set MERLINFS_STATE" in space.run(*words, env=nfs, status=1).stderr and not space.state.exists()
    space.run(*words, env={**nfs, "MERLINFS_STATE": str(space.home / "state")})


@needs_root
def test_a_really_full_disk(space):
    space.execute(["mount", "-t", "tmpfs", "-o", "size=1m", "small", space.root])
    space.use_standin().mount()
    assert space.wait(space.write(IN, space.model())) == "done"
    held = space.write(IN, space.gated("held", "head -c 100000 /dev/zero | tr '\\0' '\\n'"))
    space.started("held")
    space.open_gate("later")
    space.sh("cat /dev/zero >filler", status=1)
    assert "No space left" in space.refused(IN, "models/m")
    (space.root / "later.go").rename(space.root / "held.go")
    assert space.wait(held) == "failed" and "No space left" in space.status(held)["error"]
    (space.root / "filler").unlink()
    check_outputs(space, 1)
    assert space.wait(space.write(IN, "models/m")) == "done"


def test_fifty_writers_on_two_mounts_with_cancels_and_kills(tree):
    second = tree.base / "second"
    tree.mount(at=second)
    tree.run("jobs", "slots", "4")

    def writer(seed):
        chance, jobs = random.Random(seed), {}
        for turn in range(4):
            name, mount = f"m{seed}x{turn}", chance.choice([tree.mnt, second])
            line = tree.model(name, chance.choice(["", "sleep 0.05", "exit 1"])) + (f" --after {max(jobs)}" if jobs and chance.random() < 0.2 else "")
            job = tree.write(mount / IN, f"{line} --priority {chance.randint(0, 2)}")
            jobs[job] = name
            time.sleep(chance.random() / 5)
            fate = chance.random()
            if fate < 0.2:
                tree.write(mount / f"jobs/{job}/ctl", "cancel")
            elif fate < 0.25:
                tree.kill("merlinfs-runner")
            elif fate < 0.3:
                for pid in tree.processes("merlinfs-job")[:1]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, 9)
        return jobs

    with concurrent.futures.ThreadPoolExecutor(50) as pool:
        jobs = {job: name for found in pool.map(writer, range(50)) for job, name in found.items()}
    assert sorted(jobs) == list(range(1, 201))
    ends = {job: tree.wait(job) for job in jobs}
    settled(tree)
    runs = collections.Counter(call.split()[0].rsplit("/", 1)[1] for call in tree.calls())
    assert max(runs.values()) == 1 and ends == states(tree) and "done" in ends.values()
    for job, state in ends.items():
        record = json.loads((second / f"jobs/{job}/job.json").read_text())
        assert record["state"] == state and jobs[job] in record["command"]
        if state == "done":
            assert (second / f"jobs/{job}/artifacts/{jobs[job]}.vmfb").read_text().startswith(f"// {jobs[job]}\n")
