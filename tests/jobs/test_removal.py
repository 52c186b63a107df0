"""A state directory or a workspace is taken away while its jobs run."""

import os
import shutil
import signal

import pytest
from harness import MERLINFS, eventually, is_alive

HOST = "--target", "host"


def take_away(space, how):
    """Gives a path that must then stay absent."""
    if how == "remove state":
        shutil.rmtree(space.state)
        return space.state
    path = space.state if how == "move state" else space.root
    path.rename(space.base / "moved")
    return path


@pytest.mark.parametrize("how", ["remove state", "move state", "move workspace"])
def test_everything_leaves_and_nothing_is_made_again(space, how):
    command = space.use_standin().spawn([MERLINFS, "compile", space.gated(), *HOST])
    compiler = space.started()
    queued = space.detach("compile", space.model("next"), *HOST, "--after", "1")
    waiter = space.spawn([MERLINFS, "jobs", "log", "-f", queued])
    assert "waiting for job 1" in waiter.stderr.readline()
    gone = take_away(space, how)
    for process in command, waiter:
        assert "is gone" in process.communicate()[1] and process.returncode == 125
    eventually(lambda: not is_alive(compiler) and not space.processes())
    assert not gone.exists()


def test_a_workspace_that_moves_away_from_its_state(space):
    space.env["MERLINFS_STATE"] = str(space.home / "state")
    command = space.use_standin().spawn([MERLINFS, "compile", space.gated(), *HOST])
    space.started()
    take_away(space, "move workspace")
    assert command.wait() == 125
    eventually(lambda: not space.processes())
    assert not space.root.exists()


def test_queued_jobs_go_on_in_the_moved_workspace(space):
    space.use_standin().run("jobs", "slots", "1")
    space.detach("compile", space.gated(), *HOST)
    space.started()
    space.detach("compile", space.model("next"), *HOST)
    take_away(space, "move workspace")
    moved = space.neighbour("moved")
    assert (moved.finish(1), moved.finish(2)) == ("lost", "done")
    assert (moved.root / "build/compiled_models/next/host_next/next.vmfb").exists() and not space.root.exists()


def test_the_earlier_output_is_put_back(space):
    space.use_standin().run("compile", space.model(script=": old"), *HOST)
    space.detach("compile", space.gated(), *HOST)
    space.started()
    shutil.rmtree(space.state)
    eventually(lambda: not space.processes())
    assert ": old" in (space.root / "build/compiled_models/m/host_m/m.vmfb").read_text()


def test_an_old_job_leaves_the_new_one_with_its_id_alone(space):
    """The old processes are stopped, and wake with a finished compile when the new job is running."""
    space.use_standin().detach("compile", space.gated("old"), *HOST)
    compiler = space.started("old")
    waiter = space.spawn([MERLINFS, "jobs", "log", "-f", "1"])
    assert waiter.stdout.readline()
    old = [pid for name in ("merlinfs", "merlinfs-job", "merlinfs-runner", "merlinfs-launch") for pid in space.processes(name)]
    for pid in old:
        os.kill(pid, signal.SIGSTOP)
    space.open_gate("old")
    eventually(lambda: not is_alive(compiler))
    shutil.rmtree(space.state)
    assert space.detach("compile", space.gated("new"), *HOST) == 1
    compiler = space.started("new")
    for pid in old:
        os.kill(pid, signal.SIGCONT)
    assert waiter.wait() == 125
    eventually(lambda: not any(map(is_alive, old)) and not space.processes("merlinfs-tidy"))
    assert is_alive(compiler) and space.status(1)["state"] == "running"
    space.open_gate("new")
    assert space.finish(1) == "done" and sorted(os.listdir(space.state / "jobs/1/artifacts")) == ["new.mlir", "new.vmfb"]


def test_a_copy_of_the_workspace_does_not_end_the_jobs_of_the_original(space):
    space.use_standin().detach("compile", space.gated(), *HOST)
    compiler = space.started()
    copy = space.neighbour()
    space.execute(["cp", "-a", f"{space.root}/.", copy.root])
    assert copy.finish(1) == "lost" and is_alive(compiler)
    space.open_gate()
    assert space.finish(1) == "done"


def test_a_wait_does_not_succeed_for_a_job_that_is_only_untracked(space):
    space.use_standin().detach("compile", space.gated(), *HOST)
    space.started()
    (space.state / "active/1").unlink()
    space.run("jobs", "wait", "1", status=125)


def test_the_queue_goes_on_after_one_running_job_is_deleted(space):
    space.use_standin().run("jobs", "slots", "1")
    space.detach("compile", space.gated(), *HOST)
    compiler = space.started()
    space.detach("compile", space.model("next"), *HOST)
    shutil.rmtree(space.state / "jobs/1")
    assert space.finish(2) == "done"
    eventually(lambda: not is_alive(compiler))
    assert os.listdir(space.state / "jobs") == ["2"]


def test_a_deleted_job_leaves_the_index_and_ends_its_waits(space):
    space.use_standin().mount().detach("compile", space.gated(), *HOST)
    space.started()
    waiter = space.spawn(["sh", "-c", "exec <jobs/1/wait; echo open; cat"], cwd=space.mnt)
    assert waiter.stdout.readline()
    shutil.rmtree(space.state / "jobs/1")
    eventually(lambda: "running" not in space.read("jobs/index"))
    assert waiter.wait(30) == 1


def test_jobs_can_be_submitted_after_the_directory_of_jobs_is_deleted(space):
    space.use_standin().run("compile", space.model("earlier"), *HOST)
    shutil.rmtree(space.state / "jobs")
    assert space.finish(space.detach("compile", space.model(), *HOST)) == "done"
    assert "earlier" not in space.run("jobs", "list").stdout


def test_a_job_goes_on_by_itself_after_the_runners_socket_is_deleted(space):
    command = space.use_standin().spawn([MERLINFS, "compile", space.gated(), *HOST])
    space.started()
    [runner] = space.processes("merlinfs-runner")
    (space.state / "runner.socket").unlink()
    eventually(lambda: not is_alive(runner))
    space.open_gate()
    assert command.wait(60) == 0
