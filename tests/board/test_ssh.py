"""SSH as people have it: keys, agents, their ssh configuration and known_hosts."""

import ctypes
import fcntl
import shutil
import socket
import subprocess

import manual
import pytest
from harness import DATA, eventually, pairs

from board.rig import LAYER, RUNTIME, USER, Board, artifacts, free_port, make_key, public, results, script

SECRET = "correct-horse-battery"
library = ctypes.CDLL("libssh2.so.1")
needs_old_libssh2 = pytest.mark.skipif(library.libssh2_version(0x010B00) != 0, reason="this system's libssh2 is 1.11 or later")


def works(board, **options):
    board.run(script(board.space, "true"), **options)


def ssh_config(space, text):
    space.put(space.home / ".ssh/config", text, 0o600)


def start_agent(space, *keys):
    path = space.base / "agent"
    space.spawn(["setpriv", "--no-new-privs", "--pdeathsig", "TERM", "ssh-agent", "-D", "-a", path])  # its environment is unreadable, so close() misses it
    space.env["SSH_AUTH_SOCK"] = str(path)
    eventually(path.exists)
    space.execute(["ssh-add", *keys])


@pytest.fixture(scope="session")
def new_libssh2():
    """The environment in which merlinfs loads conda-forge's libssh2 1.11."""
    prefix = DATA / "libssh2-1.11"
    with open(DATA / "libssh2.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "lib/libssh2.so.1").exists():
            if not shutil.which("micromamba"):
                pytest.skip("micromamba is needed to fetch libssh2 1.11")
            subprocess.run(["micromamba", "create", "-qy", "-r", DATA / "mamba", "-p", prefix, "-c", "conda-forge", "libssh2=1.11"], check=True)
        (prefix / "only").mkdir(exist_ok=True)
        for name in "libssh2.so.1", "libcrypto.so.3":
            shutil.copy(prefix / "lib" / name, prefix / "only") if not (prefix / "only" / name).exists() else None
    return {"LD_LIBRARY_PATH": str(prefix / "only")}


def test_there_is_no_default_host_and_status_stays_off_the_network(iree):
    assert "has no host" in iree.refused("backends/spacemit_x60/run", "/bin/true")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        iree.sh(f"printf 'host 127.0.0.1\\nport {listener.getsockname()[1]}\\n' > $M/backends/spacemit_x60/config; grep -r . $M/backends")
        assert pairs(iree.read("backends/spacemit_x60/status"))["device"] == "free"
        assert "+ /usr/bin/true" in iree.run("run", "spacemit_x60", "/bin/true", "--dry-run").stdout
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("line, reason", [
    ("host -oProxyCommand=x", "no name"), ("host a;b", "no name"), ("host a:22", "port 2222"), ("port 0", "1 to 65535"),
    ("identity gone", "names no file"), ("timeout 1s", "3s to"), ("store lots", "lots"), ("hots a", "did you mean 'host'"),
])
def test_a_bad_setting_is_refused(iree, line, reason):
    assert reason in iree.refused("backends/spacemit_x60/config", line)


def test_a_recipe_adds_a_board_and_an_alias_is_enough(space):
    board = Board(space)
    key = board.authorize(make_key(space.home / f"my keys/{USER}", "ecdsa"))
    board.key.unlink()
    space.put("build_tools/hardware/lab.yaml", "mode: board\nmerlin:\n  target: host\n")
    ssh_config(space, f'Host k1\n HostName 127.0.0.1\n Port {board.port}\n User {USER}\n IdentityFile "~/{key.parent.name}/%r"\n')
    space.mount().sh("echo 'host k1' > $M/backends/lab/config")
    assert space.wait(space.write("backends/lab/run", "/bin/true")) == "done"


def test_the_manual(space):
    board = Board(space.use_iree())
    ssh_config(space, f"Host k1\n HostName 127.0.0.1\n Port {board.port}\n User {USER}\n")
    (board.bin / "iree-benchmark-module").symlink_to(next(RUNTIME.glob("lib/*/site-packages/iree/_runtime_libs/iree-benchmark-module")))
    models = {"models/mlp/mlp.q.int8.mlir": LAYER, "models/dronet/dronet.q.int8.mlir --hw RVV,scalar": f"{LAYER} --target host"}
    shown = manual.follow(space.mount(), "docs/boards.md", models)
    assert "reachable yes" in shown and results(space)[1]["hardware"]["name"] in shown.rpartition("done\n")[2]


def test_jump_hosts_and_proxy_commands(board):
    space = board.space
    gate = Board(space, name="gate")
    common = f"Host *\n HostName 127.0.0.1\n User {USER}\n IdentityFile {board.key}\n UserKnownHostsFile {board.known_hosts}\n"
    board.configure(host="k1")
    for way in "ProxyJump gate", "ProxyJump gate,gate2", f"ProxyCommand ssh -F {space.home}/.ssh/config -W %h:%p gate":
        logins = (gate.top / "log").read_text().count("Accepted")
        ssh_config(space, f"Host k1\n {way}\nHost gate*\n Port {gate.port}\n{common}")
        works(board)
        assert (gate.top / "log").read_text().count("Accepted") == logins + 1 + way.count(",")
    board.known_hosts.write_text(f"[127.0.0.1]:{board.port} {board.host_key}\n")
    ssh_config(space, f"Host k1\n ProxyJump gate\nHost gate\n Port {gate.port}\n{common}")
    assert "Host key verification failed" in board.refuses()


def test_an_agent_with_many_keys(any_board):
    space = any_board.space
    start_agent(space, *(make_key(space.base / f"keys/{number}") for number in range(12)), any_board.key)
    any_board.key.unlink()
    works(any_board)


def test_a_key_that_only_the_agent_has(board):
    key = board.authorize(make_key(board.space.base / "keys/only"))
    start_agent(board.space, key)
    shutil.rmtree(key.parent)
    board.key.unlink()
    works(board)


def test_a_passphrase_is_used_and_never_shown(board):
    space = board.space
    board.configure(identity=board.authorize(make_key(space.base / "keys/locked", passphrase=SECRET)))
    assert "ssh-add" in board.refuses()
    space.put(".merlinfs/env", f"MERLINFS_SSH_PASSPHRASE={SECRET}\n", 0o600)
    for backend in "spacemit_x60", "host":
        space.run("run", backend, script(space, f"env; ! grep -l {SECRET[:-1]}[y] /proc/[0-9]*/cmdline 2>/dev/null | grep ."))
    assert not [path for path in space.state.rglob("*") if path.is_file() and path.name != "env" and SECRET.encode() in path.read_bytes()]


def test_a_wrong_key_and_a_closed_port(any_board):
    log = any_board.configure(identity=make_key(any_board.space.base / "keys/other")).refuses()
    assert "keys/other was refused" in log and "ssh-copy-id" in log
    assert "Connection refused" in any_board.configure(port=free_port()).refuses()


@pytest.mark.parametrize("form", [
    "[127.0.0.1]:{port} {key} a comment\r\n", "broken line\n|1|x ssh-rsa\n\n  other,[127.0.0.*]:*\t{key}\n", "127.0.0.1 {key}\n", "hashed",
])
def test_forms_of_known_hosts(board, form):
    if form == "hashed":
        board.space.execute(["ssh-keygen", "-H", "-f", board.known_hosts])
        assert "127.0.0.1" not in board.known_hosts.read_text()
    else:
        board.known_hosts.write_text(form.format(port=board.port, key=board.host_key))
    works(board)


def test_any_type_of_host_key_that_is_on_file(board):
    board.configure(known_hosts=board.space.put("my hosts", f"[127.0.0.1]:{board.port} {public(board.top / 'host_ecdsa')}\n"))
    works(board)


@pytest.mark.parametrize("form, cause, way_out", [
    ("", "is unknown", "add it: echo"),
    ("*,![127.0.0.1]:{port},!127.0.0.1 {key}\n", "is unknown", "add it: echo"),
    ("127.0.0.1 {other}\n", "is unknown", "add it: echo"),
    ("@cert-authority * {key}\n", "certificates are not supported", "add it: echo"),
    ("127.0.0.1 {key}\n[127.0.0.1]:{port} {other}\n", "has changed", "ssh-keygen -R"),
    ("[127.0.0.1]:{port} {key}\n@revoked * {key}\n", "is revoked at", "new key"),
])
def test_a_doubtful_host_key_is_refused(board, form, cause, way_out):
    text = form.format(port=board.port, key=board.host_key, other=public(board.key))
    board.known_hosts.write_text(text)
    log = board.refuses()
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", board.top / "host_ed25519"], text=True).split()[1]
    assert cause in log and way_out in log and fingerprint in log
    assert board.known_hosts.read_text() == text and "Accepted" not in (board.top / "log").read_text()


@pytest.mark.parametrize("make_list", ["cp KEY revoked", "ssh-keygen -kf revoked KEY"])
def test_a_list_of_revoked_host_keys(board, make_list):
    space = board.space
    ssh_config(space, f"RevokedHostKeys {space.root}/revoked\n")
    assert "cannot be read" in board.refuses()
    space.sh(make_list.replace("KEY", f"{board.key}.pub"))
    works(board)
    space.sh(make_list.replace("KEY", f"{board.top}/host_ed25519.pub"))
    assert "is revoked in" in board.refuses()


def test_a_variable_in_the_path_of_a_key(board):
    board.key.rename(board.space.home / "moved")
    ssh_config(board.space, "IdentityFile ${HOME}/moved\n")
    works(board)


@needs_old_libssh2
def test_old_libssh2_explains_rsa(board):
    space = board.space
    board.configure(identity=board.authorize(make_key(space.base / "keys/rsa", "rsa")))
    log = board.refuses()
    assert "SHA-1" in log and "ssh-keygen -t ed25519" in log and "libssh2 1.11" in log
    log = Board(space, name="old", host_keys=["rsa"]).configure(identity="").refuses()
    assert "only host key is RSA" in log and "libssh2 1.11" in log


@pytest.mark.slow
def test_new_libssh2_takes_rsa(space, new_libssh2):
    space.env.update(new_libssh2)
    board = Board(space, host_keys=["rsa"])
    key = board.authorize(make_key(space.base / "keys/rsa", "rsa"))
    board.key.unlink()
    space.put("big", bytes(range(256)) * 40000)
    board.configure(identity=key).run(script(space, "cp big back"), "--file", "big")
    assert (artifacts(space) / "back").read_bytes() == (space.root / "big").read_bytes()
    start_agent(space, key)
    works(board.configure(identity=""))
    assert len(results(space)) == 2


@pytest.mark.parametrize("kept, removed", [("locked.pub", "locked"), ("locked", "locked.pub")])
def test_either_file_of_a_key_picks_it_from_the_agent(board, kept, removed):
    space = board.space
    key = board.authorize(make_key(space.base / "keys/locked"))
    start_agent(space, make_key(space.base / "keys/other"), key)
    space.execute(["ssh-keygen", "-p", "-P", "", "-N", SECRET, "-f", key])
    public = key.with_suffix(".pub")
    public.write_text(public.read_text().replace(" ", "  "))  # which OpenSSH takes too
    key.with_name(removed).unlink()
    ssh_config(space, f"IdentitiesOnly yes\nIdentityFile {key.with_name(kept)}\n")
    works(board)
    space.execute(["ssh-add", "-D"])
    assert ("no agent has its private one" if removed == "locked" else "use ssh-add") in board.configure(keep="no").refuses()


@pytest.mark.parametrize("setting", ["HostKeyAlias k1", "UserKnownHostsFile /dev/null"])
def test_the_way_to_trust_a_host_key_works(board, setting):
    ssh_config(board.space, f"{setting}\n")
    log = board.refuses()
    board.space.sh(log.partition("add it: ")[2].splitlines()[0])
    if "name a FILE as `known_hosts`" in log:
        board.configure(known_hosts="FILE")
    works(board)


def test_what_a_login_prints_does_not_rename_the_board(board):
    for greeting in "", r"\033]0;title\007", r"host of the lab\nstore your files in /data\n":
        board.space.put(board.home / ".ssh/rc", f"printf '{greeting}'\n")
        works(board)
    first, *others = [result["hardware"] for result in results(board.space)]
    assert others == [first, first]
