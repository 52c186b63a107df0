"""A cluster of this machine alone: real Ray, whose node has the sender's home, cache, locks and workspace."""

import contextlib
import os

import pytest
from board.rig import LAYER, QUICK, results
from harness import BUILD, DATA, MERLINFS, NOBODY, RELEASE, Space, locked
from manual import follow
from ray.rig import OLDEST, VERSION, Sandbox, private_home

ON = ["--on", "ray"]
pytestmark = pytest.mark.slow


class User(Space):
    """Works inside a sandbox, with none of merlinfs's variables and only the one of Ray's that the sandbox needs."""

    def __init__(self, space, version):
        super().__init__(space.base)
        self.sandbox = Sandbox(space.base)
        self.use_iree()
        self.env = {name: value for name, value in self.env.items() if name not in ("MERLIN_ROOT", "MERLINFS_LOCKS", "XDG_DATA_HOME")}
        self.env.update(private_home(self.home, version))
        (self.home / ".local/share").mkdir(parents=True)
        (self.home / ".local/share/merlinfs").symlink_to(DATA / "merlinfs")

    def spawn(self, argv, cwd=None, **options):
        return super().spawn(self.sandbox.inside("env", "-C", cwd or self.root, *argv), cwd="/", **options)


@contextlib.contextmanager
def at_work(space, version=VERSION):
    user = User(space, version)
    with locked(space.base / "lock"):
        user.sandbox.start(idle_s=300)
        try:
            user.execute(["mount", "-t", "tmpfs", "tmpfs", os.path.realpath("/run/lock")])
            yield user
        finally:
            user.sandbox.keeper.kill()
            user.sandbox.keeper.wait()


@pytest.mark.parametrize("version", [VERSION, OLDEST])
def test_the_manual(space, version):
    with at_work(space, version) as user:
        user.mnt.mkdir()
        user.run(user.root, user.mnt)
        said = follow(user, "docs/ray.md")
        user.execute(["fusermount3", "-u", user.mnt])
    assert "done\n" in said and "\nnode " in said and "Status: stopped" in said and len(results(space)) == 1


def test_every_kind_of_command_works_beside_its_sender(space):
    with at_work(space) as user:
        cmake = user.put(user.base / "bin/cmake", '#!/bin/sh\necho "cmake in $PWD with $(umask)"\n', 0o755)
        user.env["PATH"] = user.env["PATH"].replace(f"{BUILD}:", f"{cmake.parent}:")  # so merlinfs is not on it
        user.use_standin("host-own-release").put("third_party/iree_bar/CMakeLists.txt", "")
        user.run("ray", "cluster", "start-local")
        user.run("jobs", "slots", "1")

        own = ["compile", user.model(), "--target", "npu_ucb", "--build-dir", "host-own-release"]
        user.run(*own, *ON, "--output-dir", "out")
        assert user.status()["node"] and (user.root / "out/m.vmfb").exists()
        user.run(*own)
        assert user.job()["cache"] == "hit" and len(user.calls()) == 1

        # The same work at once here and there, into one directory.
        twins = [user.detach(*own, "--sweep", "n=1,2,3", *where) for where in (ON, [], ON)]
        assert [user.finish(job) for job in twins] == ["done"] * 3

        user.run("backend", "lease", "host", "10m")
        lines = [f"run host {LAYER} --build-dir iree-{RELEASE} {' '.join(QUICK)} --label {label}" for label in "ab"]
        user.run("suite", user.put("suite.txt", "\n".join([*lines, " ".join([*own, "--no-cache"])])), *ON)
        assert len(results(space)) == 2

        assert f"cmake in {user.root} with 0022" in user.sh(f"umask 022; {MERLINFS} build --profile vanilla --on ray").stdout
        assert "chipyard set-path" in user.run("chipyard", "build-bitstream", "saturn_opu_u250", *ON, status=1).stderr

        as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        files = ["find", "/tmp/ray/", user.home / ".cache/merlinfs", "-type", "f"]
        assert user.execute(files).stdout and not user.execute([*as_nobody, *files, "-readable"], status=None).stdout
        user.run("ray", "cluster", "stop")
