"""Only the caller of something slow waits for it. The stalls here last until a test ends them, so a
read that answers at all has not waited."""

import contextlib
import ctypes
import errno
import fcntl
import os
import resource
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import eventually, pairs
from tree.rig import Stalling

IN = "compile/host/in"
IN_CREATE = 0x100


@pytest.fixture
def slow(space):
    with contextlib.closing(Stalling(space)) as made:
        yield made


def start_writing(space, line, path=IN, how="echo"):
    """With SIGINT as at a terminal, also if the tests run in the background."""
    return space.spawn(["env", "--default-signal=INT", "bash", "-c", f"{how} '{line}' >{space.mnt / path}"])


def everything_else_answers(space):
    space.sh("cd $M && timeout 20 sh -c 'cat status jobs/slots jobs/index events compile/host/status compile/host/in && ls -l . jobs compile compile/host && df .'")


def pending_signals(pid):
    with contextlib.suppress(OSError):
        return int(pairs(Path(f"/proc/{pid}/status").read_text().replace(":\t", " "))["ShdPnd"], 16)


def jobs(space):
    return space.read("jobs/index").splitlines()[1:]


def test_a_stalled_model_holds_up_only_its_writer(tree, slow):
    slow.stall()
    writer = start_writing(tree, slow.path / "m.mlir")
    slow.holds_a_request()
    everything_else_answers(tree)
    assert tree.sh(f"echo {tree.model()} >$M/{IN} && cat $M/compile/host/last/wait").stdout == "done\n"
    assert writer.poll() is None
    slow.resume()
    assert writer.wait() == 0 and tree.wait(2) == "done"


@pytest.mark.parametrize("how", ["echo", "printf", "/usr/bin/printf"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_line_makes_no_job(tree, slow, number, how):
    slow.stall()
    writer = start_writing(tree, slow.path / "m.mlir", how=f"exec {how}" if "/" in how else how)
    slow.holds_a_request()
    writer.send_signal(number)
    assert writer.wait(30) != 0 and "interrupted" in tree.read("error")
    slow.resume()
    assert tree.write(IN, tree.model()) == 1 and tree.wait(1) == "done" and len(jobs(tree)) == 1


def test_a_harmless_signal_does_not_fail_a_write(tree, slow):
    slow.stall()
    writer = tree.spawn(["bash", "-c", f"until [ -s {slow.gate} ]; do sleep 0.01; done & echo {slow.path}/m.mlir >{tree.mnt / IN}"])
    eventually(lambda: pending_signals(writer.pid))
    with pytest.raises(subprocess.TimeoutExpired):
        writer.wait(0.5)
    slow.resume()
    assert writer.wait() == 0 and len(jobs(tree)) == 1


def test_a_writer_that_exits_without_closing_is_not_held(tree, slow):
    slow.stall()
    assert tree.spawn([sys.executable, "-c", f"import os; os.write(os.open('{tree.mnt / IN}', os.O_WRONLY), b'{slow.path}/m.mlir'); os._exit(0)"]).wait(30) == 0
    slow.resume()
    eventually(lambda: jobs(tree))
    assert tree.wait(1) == "done" and len(jobs(tree)) == 1


def test_sigterm_unmounts_during_a_stall(tree, slow):
    slow.stall()
    writer = start_writing(tree, slow.path / "m.mlir")
    slow.holds_a_request()
    tree.unmount()
    assert writer.wait(30) != 0 and not os.path.ismount(tree.mnt)
    slow.resume()
    eventually(lambda: not tree.processes("merlinfs-worker"))
    assert tree.run("jobs", "list").stdout.count("\n") == 1


def test_a_stalled_target_holds_up_only_its_readers(tree, slow):
    (slow.real / "mine.yaml").write_text("generic: [--mine]\n")
    tree.model()
    (tree.root / "models/mine.yaml").symlink_to(slow.path / "mine.yaml")
    slow.stall()
    reader, killed = (tree.spawn(["cat", tree.mnt / "targets/mine/target.yaml"]) for _ in range(2))
    slow.holds_a_request()
    everything_else_answers(tree)
    assert "mine" in tree.sh("timeout 20 sh -c 'ls -l $M/targets && cat $M/targets/saturn_opu/status'").stdout
    assert tree.wait(tree.write(IN, tree.model())) == "done"
    killed.kill()
    assert killed.wait(30) == -signal.SIGKILL and reader.poll() is None
    slow.resume()
    assert reader.communicate()[0] == "generic: [--mine]\n"


def test_many_stalled_targets_take_few_workers(tree, slow):
    tree.model()
    for number in range(100):
        (tree.root / f"models/t{number}.yaml").symlink_to(slow.path / f"t{number}.yaml")
    slow.stall()
    assert tree.sh("timeout 60 ls -l $M/targets").stdout.count("\n") > 100
    # One that was killed stays until its filesystem answers, but no longer counts against the limit.
    eventually(lambda: sum(not pending_signals(pid) for pid in tree.processes("merlinfs-worker")) < 50)


def test_a_directory_that_is_first_seen_during_a_stall_is_watched(space, slow):
    (slow.real / "mine.yaml").write_text("generic: []\n")
    (space.root / "models").symlink_to(slow.path)
    space.use_standin().mount()
    slow.stall()
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init(), "rb", 0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(space.mnt / "compile/mine"), IN_CREATE) > 0
        slow.resume()
        eventually(lambda: space.run("compile", slow.real / "m.mlir", "--target", "mine") and select.select([events], [], [], 0.1)[0])
        assert b"last" in events.read(4096)


def test_a_stalled_setting_holds_up_no_other_writer_and_can_be_written_again(tree, slow):
    (slow.real / "cy").mkdir()
    slow.stall()
    program = f"import os, signal; signal.signal(signal.SIGUSR1, lambda *_: print(flush=True)); os.write(os.open('{tree.mnt}/chipyard/path', os.O_WRONLY), b'{slow.path}/cy')"
    writer = tree.spawn([sys.executable, "-c", program])
    slow.holds_a_request()
    assert tree.sh("timeout -s KILL 20 sh -c 'echo ~/absent >>$M/chipyard/path'", status=None).returncode < 128
    writer.send_signal(signal.SIGUSR1)
    assert writer.stdout.readline() == "\n"
    slow.resume()
    writer.wait(30)
    assert "interrupted" not in tree.read("error")


def test_jobs_can_be_read_while_the_whole_workspace_is_stalled(space, slow):
    space.root, space.state = slow.path, space.base / "state"
    space.env.update(MERLIN_ROOT=str(slow.path), MERLINFS_STATE=str(space.state))
    space.mount()
    assert space.wait(space.write("ctl", "cache status")) == "done"
    slow.stall()
    space.root = space.base
    probe = space.spawn(["cat", space.mnt / "targets/absent/status"])
    slow.holds_a_request()
    assert space.sh("timeout 20 cat $M/jobs/1/state $M/jobs/1/wait $M/jobs/index $M/compile/host/status").stdout.startswith("done\ndone\n")
    slow.resume()
    assert probe.wait() == 1 and not (space.mnt / "targets/absent").exists()


def test_a_stalled_env_file_holds_up_no_reader_of_jobs(tree, slow):
    tree.wait(tree.write(IN, tree.model()))
    (tree.state / "env").symlink_to(slow.path / "env")
    slow.stall()
    everything_else_answers(tree)


def test_a_stopped_submitter_holds_up_only_writers(tree):
    tree.wait(tree.write(IN, tree.model()))
    with open(tree.state / "lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX, 1)
        patient, impatient = (start_writing(tree, f"models/m --label {label}") for label in ("patient", "impatient"))
        eventually(lambda: open("/proc/locks").read().count(f":{os.fstat(lock.fileno()).st_ino} ") >= 3)
        everything_else_answers(tree)
        assert tree.read("jobs/1/wait") == "done\n"
        impatient.terminate()
        assert impatient.wait(30) != 0
    assert patient.wait() == 0
    assert [line.split()[-1] for line in jobs(tree)] == ["host", "patient"]


def test_a_stopped_runner_holds_up_nobody(tree):
    tree.write(IN, tree.gated())
    tree.started()
    runner = tree.processes("merlinfs-runner")[0]
    os.kill(runner, signal.SIGSTOP)
    try:
        tree.sh("for i in $(seq 400); do echo 'cache status' >$M/ctl || exit; done", shell="timeout 60 bash")
        everything_else_answers(tree)
    finally:
        os.kill(runner, signal.SIGCONT)
    tree.open_gate()
    assert tree.wait(401) == "done"


def test_a_killed_worker_fails_only_its_request(tree, slow):
    slow.stall()
    writer = start_writing(tree, slow.path / "m.mlir")
    slow.holds_a_request()
    tree.kill("merlinfs-worker")
    slow.resume()
    assert writer.wait(30) != 0 and "has died" in tree.read("error")
    assert tree.wait(tree.write(IN, tree.model())) == "done"


@pytest.mark.parametrize(
    "link, target, read",
    [
        ("models/mine.yaml", "targets/spacemit_x60/target.yaml", "targets/mine/status"),
        ("models/mine.yaml", "targets/mine/target.yaml", "targets/mine/target.yaml"),
        ("build_tools/hardware/mine.yaml", "backends/mine/status", "backends/mine/status"),
        (".merlinfs/settings/slots", "jobs/slots", "jobs/slots"),
        (".merlinfs/env", "status", "status"),
        (".merlinfs/results/9.json", "reports/results.csv", "reports/results.csv"),
        ("build", "compile", "targets/host/status"),
        ("models", "targets", "targets/host/status"),
    ],
)
def test_no_link_into_the_mount_hangs_it(space, link, target, read):
    space.mount()
    (space.root / link).parent.mkdir(parents=True, exist_ok=True)
    (space.root / link).symlink_to(space.mnt / target)
    readers = [space.spawn(["cat", space.mnt / read]) for _ in range(4)]
    space.sh("timeout 60 ls -lR $M", status=None)
    outputs = [reader.communicate(timeout=30)[0] for reader in readers]
    assert all(reader.returncode == 0 for reader in readers)
    assert "mine" not in link or all("link into the mount" in output for output in outputs)
    daemon = space.daemons.pop(space.mnt)
    daemon.kill()
    daemon.wait(30)
    eventually(lambda: not space.processes())


def test_links_from_mount_to_mount_work_but_do_not_go_round(space):
    other = space.neighbour()
    for here, there in (space, other), (other, space):
        here.mount()
        (here.root / "models").mkdir()
        (here.root / "models/round.yaml").symlink_to(there.mnt / "targets/round/target.yaml")
    (space.root / "models/theirs.yaml").symlink_to(other.mnt / "targets/host/target.yaml")
    assert space.read("targets/theirs/target.yaml") == other.read("targets/host/target.yaml")
    assert "link into the mount" in space.sh("timeout 20 cat $M/targets/round/target.yaml").stdout


def test_open_files_cost_the_mount_no_descriptor(space):
    space.use_standin().mount(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    space.wait(space.write(IN, space.model()))
    logs = [open(space.mnt / "jobs/1/log", "rb", 0) for _ in range(200)]
    assert all(log.read(10) for log in logs) and len(jobs(space)) == 1
    for log in logs:
        log.close()


def test_more_callers_than_descriptors_take_turns(space):
    space.use_standin().mount(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    space.sh(f"for i in $(seq 60); do echo {space.model()} --dry-run >$M/{IN} & pids+=($!); done; for pid in ${{pids[@]}}; do wait $pid || exit; done")
    assert len(jobs(space)) == 60


def test_wait_fails_when_the_workspace_moves_away_from_its_state(space):
    space.state = space.base / "state"
    space.env["MERLINFS_STATE"] = str(space.state)
    job = space.use_standin().mount().write(IN, space.gated())
    space.started()
    waiter = space.spawn(["cat", space.mnt / f"jobs/{job}/wait"])
    eventually(lambda: "request_wait" in Path(f"/proc/{waiter.pid}/wchan").read_text())
    space.root.rename(space.base / "moved")
    assert waiter.wait(30) == 1


@pytest.mark.parametrize("how", ["move", "remove"])
def test_wait_fails_when_its_job_is_gone(tree, how):
    job = tree.write(IN, tree.gated())
    tree.started()
    waiter = tree.spawn(["cat", tree.mnt / f"jobs/{job}/wait"])
    late = os.open(tree.mnt / f"jobs/{job}/wait", os.O_RDONLY)
    if how == "move":
        tree.root.rename(tree.base / "moved")
        tree.root.mkdir()
    else:
        eventually(lambda: subprocess.run(["rm", "-rf", tree.state]).returncode == 0)
    assert waiter.wait(30) == 1
    assert tree.wait(tree.write("ctl", "cache status")) == "done" and tree.read(f"jobs/{job}/cmd") == "cache status\n"
    with pytest.raises(OSError) as failure:
        os.read(late, 10)
    os.close(late)
    assert failure.value.errno == errno.EIO and "is gone" in tree.read("error")
