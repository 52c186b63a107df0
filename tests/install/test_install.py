"""Installs from a clone, deletes the clone, and uses what was installed as an ordinary user."""

import configparser
import json
import os
import shlex
import shutil
import subprocess

import pytest
from harness import BUILD, NOBODY, SOURCE, STOCK, eventually, needs_root

ORDINARY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
COMMIT = "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm all"


def clone(space):
    """Of the source as it is now, committed or not."""
    space.sh(f"mkdir origin && git -C '{SOURCE}' ls-files -zco --exclude-standard | tar -C '{SOURCE}' -c --null -T - | tar -xC origin", cwd=space.base)
    space.sh(COMMIT, cwd=space.base / "origin")
    space.execute(["git", "clone", "-q", (space.base / "origin").as_uri(), space.base / "clone"])
    shutil.rmtree(space.base / "origin")
    return space.base / "clone"


def does_its_main_job(space, prefix):
    space.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    shutil.copy(prefix / "share/merlinfs/example/layer.mlir", space.root)
    space.sh(f"{COMMIT} && git pack-refs --all")  # which only the libgit2 module can read
    commit = space.sh("git rev-parse HEAD").stdout.strip()
    # A copy of IREE, since this user may not be able to reach ours.
    shutil.copytree(STOCK.resolve(), space.home / ".local/share/merlinfs" / STOCK.name, symlinks=True)
    if ORDINARY:
        space.execute(["chown", "-hR", f"{NOBODY}:{NOBODY}", space.base])

    run = lambda *argv: space.execute(argv, **ORDINARY).stdout
    assert run("merlinfs", "--version") == space.run("--version").stdout
    run("merlinfs", "compile", "layer.mlir", "--target", "spacemit_x60", "--build-benchmarks")
    assert list(space.root.glob("build/compiled_models/*/*/*.zip"))  # by the libarchive module
    run("merlinfs", "run", "host", "layer.mlir", "--repetitions", "2", "--min-time", "0.01")
    assert json.loads((space.state / "results/2.json").read_text())["workspace_commit"] == commit
    assert '"model":"layer"' in run("merlinfs", "results", "report")

    assert {path.name for path in prefix.glob("lib*/**/merlinfs/*.so")} == {path.name for path in BUILD.glob("merlinfs-*.so")}
    for pattern in "man/man1/merlinfs.1*", "man/man5/merlinfs.5*", "zsh/*/_merlinfs", "systemd/user/merlinfs@.service", "doc/merlinfs/install.md":
        assert list(prefix.glob(f"share/{pattern}")), pattern
    finders = {
        "bash": ". /usr/share/bash-completion/bash_completion; __load_completion merlinfs; complete -p merlinfs",
        "fish": "complete -C 'merlinfs comp'",
    }
    for shell, script in finders.items():
        found = space.execute([shell, "-c", script], env={"XDG_DATA_DIRS": f"{prefix}/share"}, **ORDINARY).stdout
        assert "_merlinfs" in found or "Compile models" in found
    assert os.access(prefix / "share/merlinfs/drop-in", os.X_OK)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_meson_install_with_clang(space):
    source, prefix = clone(space), space.home / ".local"
    space.sh(f"CC=clang meson setup build --prefix '{prefix}' --werror --buildtype plain && meson install -C build", cwd=source)
    shutil.rmtree(source)
    does_its_main_job(space, prefix)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_debian_package(space):
    source = clone(space)
    package = space.execute(["contrib/build-deb", space.base / "out"], cwd=source).stdout.strip()
    shutil.rmtree(source)
    assert "Inst merlinfs" in space.execute(["apt-get", "install", "--simulate", "--reinstall", package]).stdout
    depends = space.execute(["dpkg-deb", "--field", package, "Depends"]).stdout
    assert all(name in depends for name in ("fuse3", "libglib2.0", "libgit2", "libarchive"))
    assert all(" root/root " in line for line in space.execute(["dpkg-deb", "--contents", package]).stdout.splitlines())
    space.execute(["dpkg-deb", "--extract", package, space.base / "system"])
    does_its_main_job(space, space.base / "system/usr")


@needs_root
@pytest.mark.parametrize("how", ['-t fuse.merlinfs "$MERLIN_ROOT" "$M"', '-T fstab "$M"'])
def test_mount_and_fstab(space, how):
    """mount drops PATH, so the program is put into /usr/local/bin, in a namespace of the test's own."""
    space.use_standin().mnt.mkdir()
    space.put("fstab", f"{space.root} {space.mnt} fuse.merlinfs defaults,noauto,nofail,user,x-systemd.after=x.mount 0 0\n")
    script = f"""set -e; mount -t tmpfs none /usr/local/bin; ln -s {BUILD}/merlinfs /usr/local/bin
        mount {how} >/dev/null 2>mount.err; echo {space.model()} >"$M/compile/host/in"; cat "$M/compile/host/last/wait"
        findmnt -rno SOURCE,FSTYPE "$M"; umount -l "$M"; cat mount.err"""
    assert space.sh(script, shell="unshare --mount bash").stdout == f"done\n{space.root} fuse.merlinfs\n"


def test_the_systemd_unit(space):
    """No user manager runs here, so systemd checks the file and the test runs its commands."""
    text = (SOURCE / "contrib/merlinfs@.service.in").read_text().replace("@bindir@", str(BUILD))
    instance = space.execute(["systemd-escape", "--path", space.root]).stdout.strip()
    path = space.put(f"merlinfs@{instance}.service", text)
    checked = space.execute(["systemd-analyze", "verify", "--user", "--man=no", path], env={"XDG_RUNTIME_DIR": str(space.home)})
    assert "merlinfs" not in checked.stderr

    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(text.replace("%f", str(space.root)).replace("$$", "$"))
    command = lambda key: shlex.split(unit["Service"][key].lstrip("-"))
    space.use_standin().execute(command("ExecStartPre"))
    daemon = space.daemons[space.mnt] = space.spawn(command("ExecStart"), stdout=subprocess.DEVNULL, stderr=None)
    space.execute(command("ExecStartPost"), env={"MAINPID": str(daemon.pid)})
    job = space.write("compile/host/in", space.gated())
    space.started()
    assert unit["Service"]["KillMode"] == "process"
    space.unmount()
    assert daemon.returncode == 0
    eventually(lambda: not os.path.ismount(space.mnt))
    space.execute(command("ExecStartPost"), env={"MAINPID": str(daemon.pid)}, status=1)
    space.open_gate()
    assert space.finish(job) == "done"
