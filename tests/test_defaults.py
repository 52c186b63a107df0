"""What a new user meets: no variable of ours, no LANG, an empty home, and not root.

Each test has a machine of its own: a mount and a network namespace with a private /run/lock, /tmp
and /home, two ordinary users, and merlinfs in /usr/local/bin."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, EXAMPLE, STOCK, eventually, needs_root, pairs

pytestmark = needs_root

USERS = {"ann": 61001, "bob": 61002}
STRANGER = 61003  # as in a container, with no account
PATH = "/usr/local/bin:/usr/bin:/bin"
QUICK = "--repetitions 2 --min-time 0.01"
SET_UP = f"""set -e
umount --all --lazy --no-canonicalize --types fuse.merlinfs || true
ip link set lo up
mount -t tmpfs -o mode=755 none /usr/local/bin
cp {BUILD}/merlinfs {BUILD}/merlinfs-*.so /usr/local/bin
mount -t tmpfs -o mode=755 none /opt
mkdir /opt/iree; mount --bind -o ro {STOCK}/ /opt/iree
cp -r {EXAMPLE.parent} /opt/example
mount -t tmpfs -o mode=755 none /run
mkdir -m 1777 /run/lock; mkdir /run/sshd
base=$PWD
mount -t tmpfs none /tmp
mkdir -p "$base"; mount --no-canonicalize --bind . "$base"
mount -t tmpfs -o mode=755 none /home
cp /etc/passwd /run/passwd; mount --bind /run/passwd /etc/passwd
for user in {" ".join(f"{name}:{number}" for name, number in USERS.items())}; do
    name=${{user%:*}} number=${{user#*:}}
    echo "$name:*:$number:$number::/home/$name:/bin/sh" >>/etc/passwd
    mkdir -p /home/$name/work /home/$name/.local/share/merlinfs
    ln -s /opt/iree /home/$name/.local/share/merlinfs/{STOCK.name}
    cp /opt/example/layer.mlir /home/$name/work
    chown -hR $number:$number /home/$name
done
echo ready; exec sleep 3600
"""


class Machine:
    def __init__(self, space):
        self.space = space
        (space.base / "reports").chmod(0o1777)
        self.holder = space.spawn(["unshare", "--mount", "--net", "bash", "-c", SET_UP], cwd=space.base, env={"PATH": f"{PATH}:/usr/sbin:/sbin"}, stderr=subprocess.STDOUT)
        for line in self.holder.stdout:
            if line == "ready\n":
                return
            print(line)
        raise AssertionError("the machine was not set up")

    def command(self, user, script, **changes):
        number = USERS.get(user, user)
        env = {"HOME": f"/home/{user}", "PATH": PATH, **{key: self.space.env[key] for key in ("MERLINFS_TEST", "ASAN_OPTIONS", "UBSAN_OPTIONS")}, **changes}
        start = "cd ~/work; " if user in USERS and env["HOME"] else ""
        enter = ["nsenter", f"--target={self.holder.pid}", "--mount", "--net", f"--setuid={number}", f"--setgid={number}"]
        return [*enter, "env", "-i", *(f"{key}={value}" for key, value in env.items() if value), "/bin/bash", "-ec", f"ulimit -Sn 1024; {start}{script}"]

    def sh(self, user, script, status=0, **changes):
        """In ~/work. A variable that is given as None is unset. Gives all that it printed."""
        done = self.space.execute(self.command(user, script, **changes), status=status)
        return done.stdout + done.stderr

    def path(self, path):
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def start_board(self):
        """The machine itself on port 22, where each user has an account and ssh's usual files."""
        self.sh(0, "ssh-keygen -q -t ed25519 -N '' -f /run/host")
        server = "setpriv --pdeathsig KILL /usr/sbin/sshd -D -f /dev/null -h /run/host -o ListenAddress=127.0.0.1 -o PidFile=/run/sshd.pid; exit"
        self.space.spawn(self.command(0, server), stdout=subprocess.DEVNULL, stderr=None)
        eventually(self.path("/run/sshd.pid").exists)
        for user in USERS:
            self.sh(user, "mkdir -m 700 ~/.ssh; cd ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f id_ed25519; cp id_ed25519.pub authorized_keys; echo localhost $(cat /run/host.pub) >known_hosts")


@pytest.fixture
def machine(space):
    made = Machine(space)
    yield made
    said = "".join(log.read_text() for log in made.path("/home").glob("*/**/.merlinfs/runner.log"))
    assert not said, said


def cache_of_last_job(machine, user="ann", **changes):
    return json.loads(machine.sh(user, "merlinfs jobs status last --json", **changes))["cache"]


def test_a_first_compile_and_run_use_the_documented_places(machine):
    machine.sh("ann", "merlinfs compile layer.mlir --target host; merlinfs run host layer.mlir")
    assert cache_of_last_job(machine) == "hit" and "passed" in machine.sh("ann", "merlinfs results compare")
    made = machine.sh(0, f"find /home/ann /tmp /run -maxdepth 2 -uid {USERS['ann']} -not -name layer.mlir").split()
    expected = ["", "/work", "/work/.merlinfs", "/work/build", "/.local", "/.local/share", "/.cache", "/.cache/merlinfs"]
    assert sorted(made) == sorted(f"/home/ann{name}" for name in expected)


def test_the_workspace_is_found_from_below_it(machine):
    machine.sh("ann", "mkdir -p tools models/m; touch tools/merlin.py; mv layer.mlir models/m; cd models/m; merlinfs compile layer.mlir --target host")
    assert machine.path("/home/ann/work/build/compiled_models/m").is_dir() and not machine.path("/home/ann/work/models/m/.merlinfs").exists()
    machine.sh("ann", "rm -r tools; cd build/compiled_models; merlinfs jobs wait 1")


@pytest.mark.parametrize("variable", ["HOME", "PATH"])
def test_without_a_variable_as_under_cron_or_mount(machine, variable):
    run = f"cd /home/ann/work; /usr/local/bin/merlinfs run host layer.mlir {QUICK}"
    machine.sh("ann", run, **{variable: None})
    machine.sh("ann", run)
    assert cache_of_last_job(machine) == "hit"


def test_names_beyond_ascii_need_no_locale(machine):
    machine.sh("ann", f"mkdir Größe; cp layer.mlir Größe/模型.mlir; cd Größe; merlinfs run host 模型.mlir {QUICK}; merlinfs compile 模型.mlir --target spacemit_x60 --build-benchmarks")
    assert "模型" in machine.sh("ann", "cd Größe; merlinfs results compare")
    assert "模型2.mlir" in machine.sh("ann", "cd Größe; merlinfs compile 模型2.mlir --target host", status=1)


@pytest.mark.parametrize("home", ["/nonexistent", "/", None])
def test_a_user_without_a_home_or_an_account_can_work(machine, home):
    iree = "".join(f"/opt/iree/{path.relative_to(STOCK)}:" for path in STOCK.glob("lib/*/site-packages/iree/**/_[mr]*_libs"))
    script = f"mkdir /tmp/work; cd /tmp/work; merlinfs run host /opt/example/layer.mlir {QUICK}; merlinfs results compare"
    assert "passed" in machine.sh(STRANGER, script, HOME=home, PATH=iree + PATH)


def test_a_cache_on_another_disk_than_the_workspace_hits(machine):
    compile_in = "mkdir /tmp/{0}; cd /tmp/{0}; cp ~/work/layer.mlir .; merlinfs compile layer.mlir --target host >&2; merlinfs jobs status last"
    assert "cache miss" in machine.sh("ann", compile_in.format("one")) and "cache hit" in machine.sh("ann", compile_in.format("two"))


@pytest.mark.parametrize("umask", ["022", "077"])
def test_users_share_the_devices_whoever_came_first(machine, umask):
    for user in USERS:
        machine.sh(user, f"umask {umask}; merlinfs run host layer.mlir {QUICK}")
    machine.sh("ann", f"umask {umask}; merlinfs backend lease host 1h")
    assert "ann" in machine.sh("bob", "merlinfs backend status host")
    job = machine.sh("bob", f"merlinfs run host layer.mlir {QUICK} --detach").strip()
    eventually(lambda: "ann" in pairs(machine.sh("bob", f"merlinfs jobs status {job}")).get("waiting", ""))
    machine.sh("ann", "merlinfs backend lease host release")
    machine.sh("bob", f"merlinfs jobs wait {job}")


@pytest.mark.parametrize("change", ["chmod 755 /run/lock", "rmdir /run/lock"])
def test_where_only_root_may_write_the_locks_the_error_has_the_way_out(machine, change):
    machine.sh(0, change)
    machine.sh("ann", "merlinfs compile layer.mlir --target host")
    assert "MERLINFS_LOCKS" in machine.sh("ann", f"merlinfs run host layer.mlir {QUICK}", status=1)
    machine.sh("ann", f"merlinfs run host layer.mlir {QUICK}", MERLINFS_LOCKS="/tmp/locks")


def test_a_workspace_of_another_user_s_is_refused_plainly(machine):
    for script in "", "merlinfs compile layer.mlir --target host":
        machine.sh("ann", script or "true")
        said = machine.sh("bob", "cd /home/ann/work; merlinfs compile layer.mlir --target host", status=1)
        assert "/home/ann/work/.merlinfs" in said and "MERLINFS_STATE" in said
    machine.sh("bob", "cd /home/ann/work; merlinfs compile layer.mlir --target host --output-dir ~/out", MERLINFS_STATE="/home/bob/state")


def test_one_command_under_sudo_does_not_lock_the_user_out(machine):
    """As `sudo -E` leaves it, HOME is the user's."""
    run = f"cd /home/ann/work; merlinfs run host layer.mlir {QUICK}"
    machine.sh("ann", run)
    eventually(lambda: not machine.space.processes("merlinfs-runner"))
    machine.sh(0, run + " --iree-compile-arg=--iree-opt-level=O1", status=None, HOME="/home/ann")
    machine.sh("ann", run + " --iree-compile-arg=--iree-opt-level=O1; merlinfs jobs list; merlinfs jobs prune --older-than 0s; merlinfs cache clear")


def test_a_board_needs_only_its_name(machine):
    machine.start_board()
    for user in USERS:
        machine.sh(user, "umask 077; merlinfs backend config spacemit_x60 host=localhost target=host runtime=/opt/iree; merlinfs backend check spacemit_x60")
        machine.sh(user, f"merlinfs run spacemit_x60 layer.mlir {QUICK}")
        assert list(machine.path(f"/home/{user}/.cache/merlinfs/merlinfs-store").iterdir())
    assert machine.path("/tmp/merlinfs-board.lock").exists()


def test_the_cache_here_and_the_store_of_a_board_with_the_same_home_spare_each_other(machine):
    machine.start_board()
    machine.sh("ann", "merlinfs backend config spacemit_x60 host=localhost target=host runtime=/opt/iree")
    run = f"merlinfs run spacemit_x60 layer.mlir {QUICK}"
    machine.sh("ann", f"{run}; {run}")
    assert cache_of_last_job(machine) == "hit"
    machine.sh("ann", f"merlinfs cache clear; {run}")


def test_mounting_works_or_says_what_it_needs(machine):
    allowed = machine.sh("ann", "[ -r /dev/fuse -a -w /dev/fuse ] && echo yes || true")
    if not allowed:
        assert "/dev/fuse" in machine.sh("ann", "mkdir ~/mnt; merlinfs ~/mnt", status=1)
        pytest.skip("only root may open /dev/fuse here")
    assert "done" in machine.sh("ann", "mkdir ~/mnt; merlinfs ~/mnt; cd ~/mnt; echo layer.mlir >compile/host/in; merlinfs jobs wait last; cat compile/host/last/wait; cd; fusermount3 -u mnt")


def test_questions_and_targetgen_need_nothing_set_up(machine):
    for words in "setup status", "jobs list", "cache status", "results list", "backend status qemu", "chipyard status gemmini_mx", "setup prebuilt --dry-run":
        machine.sh("ann", f"merlinfs {words}")
    assert not machine.path("/home/ann/work/.merlinfs").exists()
    assert "set-path" in machine.sh("ann", "merlinfs chipyard validate gemmini_mx", status=1)
    assert "awaiting_response" in machine.sh("ann", "cp -r /opt/example/target spec; merlinfs targetgen generate spec/capability.yaml; merlinfs targetgen execute spec/capability.yaml")
