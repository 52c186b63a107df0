import errno
import os
import shutil
import signal
import subprocess

import pytest
from harness import MERLINFS, NOBODY, eventually, needs_root, pairs


def mounts(space):
    return open("/proc/self/mounts").read().count(f" {space.mnt} ")


def free_everywhere(point):
    """Another test's mount namespace may have a copy of a mount, until its directory is removed."""
    point.rmdir()


def test_returns_once_the_tree_answers_and_ends_with_fusermount(space):
    space.mnt.mkdir()
    space.run(space.root, space.mnt)
    assert pairs(space.read("status"))["workspace"] == str(space.root)
    space.execute(["fusermount3", "-u", space.mnt])
    free_everywhere(space.mnt)
    eventually(lambda: not space.processes())


def test_root_is_the_enclosing_checkout(space):
    space.put("tools/merlin.py", "")
    space.mnt.mkdir()
    del space.env["MERLIN_ROOT"]
    space.run(space.mnt, cwd=space.root / "tools")
    assert pairs(space.read("status"))["workspace"] == str(space.root)
    assert pairs(space.run("status", cwd=space.mnt / "jobs").stdout)["workspace"] == str(space.root)


def test_a_directory_like_tmp_is_no_enclosing_checkout(space):
    space.put("tools/merlin.py", "")
    space.root.chmod(0o1777)
    del space.env["MERLIN_ROOT"]
    assert pairs(space.run("status", cwd=space.root / "tools").stdout)["workspace"] == str(space.root / "tools")


def test_takes_the_arguments_of_mount_8_and_an_awkward_root(space):
    other = space.neighbour("a b,c")
    space.mnt.mkdir()
    space.run(other.root, space.mnt, "-o", "rw,noatime,default_permissions")
    assert pairs(space.read("status"))["workspace"] == str(other.root)
    assert str(other.root) in space.run(space.root, space.mnt, status=1).stderr


def test_max_read(space):
    space.mount("-o", "max_read=4096")
    assert "max_read=4096" in open("/proc/self/mounts").read() and len(space.read("README")) > 4096


def test_an_option_that_is_refused_names_those_that_work(space):
    space.mnt.mkdir()
    assert "allow_other" in space.run(space.root, space.mnt, "-o", "uid=0", status=2).stderr and not mounts(space)


def test_sigterm_unmounts_and_frees_waiters(tree):
    job = tree.write("compile/host/in", tree.gated())
    waiter = tree.spawn(["cat", tree.mnt / f"jobs/{job}/wait"])
    daemon = tree.daemons[tree.mnt]
    tree.unmount()
    assert (daemon.returncode, waiter.wait(), mounts(tree)) == (0, 1, 0)


def test_refuses_to_mount_twice(tree):
    assert "already a mount" in tree.run(tree.root, tree.mnt, status=1).stderr
    assert "inside a mount" in tree.run(tree.root, tree.mnt / "results", status=1).stderr
    assert mounts(tree) == 1


def test_simultaneous_starts_give_one_mount(space):
    space.mnt.mkdir()
    starts = [space.spawn([MERLINFS, space.root, space.mnt]) for _ in range(6)]
    assert sorted(start.wait() for start in starts) == [0, 1, 1, 1, 1, 1]
    assert mounts(space) == 1


def test_recovers_a_stale_mount_point(tree):
    daemon = tree.daemons.pop(tree.mnt)
    daemon.kill()
    daemon.wait()
    with pytest.raises(OSError) as failure:
        tree.read("status")
    assert failure.value.errno == errno.ENOTCONN
    tree.run(tree.root, tree.mnt)
    assert "workspace" in tree.read("status") and mounts(tree) == 1


@pytest.mark.parametrize("point, reason", [(".", "hide the workspace"), ("..", "hide the workspace"), ("./full", "not empty"), ("./none", "mkdir")])
def test_bad_mount_points(space, point, reason):
    space.put("full/file", "")
    assert reason in space.run(space.root, point, status=1).stderr
    assert not space.state.exists()


def test_a_mistyped_command_is_not_a_mount_point(space):
    assert "did you mean 'compile'" in space.run("compiel", "x", status=2).stderr


def test_a_command_beats_a_directory(space):
    (space.root / "jobs").mkdir()
    assert space.run("jobs").stdout.startswith("ID")


def test_mount_inside_the_workspace(space):
    space.mnt = space.root / "mnt"
    space.use_standin().mount()
    assert space.wait(space.write("compile/host/in", space.model())) == "done"
    assert "leads to no real file" in space.refused("compile/host/in", space.mnt / "status")


@needs_root
def test_unmounts_right_after_a_burst(tree):
    tree.sh(f"for i in $(seq 50); do echo {tree.model()} >$M/compile/host/in; done; fusermount3 -u $M")
    free_everywhere(tree.mnt)
    assert tree.daemons.pop(tree.mnt).wait() == 0 and tree.finish() == "done"


@needs_root
def test_an_ordinary_user_unmounts_while_events_are_raised(space):
    ordinary = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
    if space.sh(f"{ordinary} unshare --user --map-root-user --mount true", status=None).returncode:
        pytest.skip("this system gives ordinary users no namespaces")
    shutil.copy(MERLINFS, space.use_standin().root)
    space.put("rounds", f"""
        for round in $(seq 20); do
            ./merlinfs . $M || exit
            for i in $(seq 20); do echo {space.model()} >$M/compile/host/in; done
            fusermount3 -u $M || exit
        done
        ./merlinfs . $M
        mkfifo heard
        inotifywait -m -e create --format %f $M/jobs >heard 2>&1 &
        exec <heard
        read setting_up && read established
        echo {space.model()} >$M/compile/host/in
        until [ "$new" = 401 ]; do read new || exit; done
        kill $! && wait
        fusermount3 -u $M""")
    space.sh(f"mkdir $M dev && chown -R {NOBODY} {space.base}")
    # A /dev/fuse of the test's own, with the mode that udev gives it.
    device = "mount -t tmpfs none dev && mknod -m 666 dev/fuse c 10 229 && mount --bind dev/fuse /dev/fuse"
    space.sh(f"{device} && {ordinary} bash rounds", shell="unshare --mount bash")
    eventually(lambda: not space.processes("merlinfs-notify"))


@needs_root
def test_others_may_read_but_not_write(space):
    space.env["LICENCE_KEY"] = "s3cret"
    space.use_standin().mount("-o", "allow_other")
    job = space.write("compile/host/in", space.gated())
    space.started()

    def as_other(script):
        return space.sh(script, user=NOBODY, group=NOBODY, extra_groups=[], status=None)

    assert as_other(f"cat $M/jobs/{job}/state").stdout == "running\n"
    for script in "echo models/m >$M/compile/host/in", "touch $M/cache/clear", f"echo cancel >$M/jobs/{job}/ctl", "echo 1 >$M/jobs/slots", "test -w $M/ctl":
        assert as_other(script).returncode, script
    assert not as_other(f"grep -rl s3cret $M {space.state}").stdout
    assert os.listdir(space.state / "jobs") == ["1"] and space.status()["state"] == "running"


@needs_root
def test_others_see_nothing_by_default(tree):
    assert "Permission denied" in tree.sh("cat $M/status", user=NOBODY, status=1).stderr


def test_survives_the_removal_of_its_state(tree):
    tree.wait(tree.write("compile/host/in", tree.model()))
    eventually(lambda: not tree.processes("merlinfs-runner"))
    subprocess.run(["rm", "-r", tree.state], check=True)
    job = tree.write("compile/host/in", tree.gated())
    waiter = tree.spawn(["cat", tree.mnt / f"jobs/{job}/wait"])
    tree.started()
    tree.open_gate()
    assert waiter.communicate()[0] == "done\n"


def test_takes_no_job_once_its_workspace_has_moved(tree):
    tree.root.rename(tree.base / "moved")
    assert "mount it again" in tree.refused("ctl", "cache clear")
    assert not tree.root.exists()


def test_goes_on_after_its_notifier_is_killed(tree):
    tree.wait(tree.write("compile/host/in", tree.model()))
    os.kill(eventually(lambda: tree.processes("merlinfs-notify"))[0], signal.SIGKILL)
    assert tree.wait(tree.write("compile/host/in", tree.model("n"))) == "done"
    eventually(lambda: tree.processes("merlinfs-notify"))
