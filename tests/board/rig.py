"""Real SSH servers on loopback that play a board, and a link to them that can be slow, frozen or cut."""

import contextlib
import json
import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

from harness import STOCK, eventually

USER = "tester"
RUNTIME = STOCK
LAYER = "models/example/layer.mlir"
# sshd overwrites its environment, by which a test's processes are found. It dies with this shell.
TETHER = ("sh", "-c", 'setpriv --pdeathsig KILL "$@"; exit', "sh")
QUICK = ("--repetitions", "2", "--min-time", "0.01")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def make_key(path, kind="ed25519", passphrase=""):
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    size = ["-b", "2048"] if kind == "rsa" else []
    subprocess.run(["ssh-keygen", "-q", "-t", kind, *size, "-N", passphrase, "-f", path], check=True)
    return path


def public(key):
    return " ".join(Path(f"{key}.pub").read_text().split()[:2])


def script(space, text, name="program"):
    return space.put(name, f"#!/bin/sh\n{text}\n", 0o755)


def results(space):
    paths = sorted((space.state / "results").glob("*.json"), key=lambda path: [int(number) for number in path.stem.split("-")])
    return [json.loads(path.read_text()) for path in paths]


def artifacts(space, job="last"):
    return space.state / "jobs" / space.status(job)["job"] / "artifacts"


def said(process):
    return process.stdout + process.stderr


class Board:
    """The server's one account is the user who runs the tests, with a home of its own. Neither server has SFTP."""

    def __init__(self, space, server="sshd", name="board", host_keys=("ed25519", "ecdsa"), settings=""):
        self.space = space
        self.top = space.base / name
        self.home = self.top / "home"
        self.dir = self.home / ".cache/merlinfs"
        self.store = self.dir / "merlinfs-store"
        self.bin = self.top / "bin"
        self.port = free_port()
        for directory in self.home / ".ssh", self.bin:
            directory.mkdir(mode=0o700, parents=True)
        self.env = {"MERLINFS_LOCKS": self.top, "MERLINFS_TEST": space.base, "PATH": f"{self.bin}:/usr/bin:/bin"}
        self.key_options = ""
        (self.top / "passwd").write_text(f"{USER}:*:{os.getuid()}:{os.getgid()}::{self.home}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n")
        (self.top / "group").write_text(f"{USER}:x:{os.getgid()}:\n")
        argv = self.openssh(host_keys, settings) if server == "sshd" else self.dropbear()
        accounts = {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_PASSWD": self.top / "passwd", "NSS_WRAPPER_GROUP": self.top / "group"}
        with open(self.top / "log", "w") as log:
            self.server = space.spawn([*TETHER, "env", *(f"{key}={value}" for key, value in accounts.items()), *argv], stdout=log, stderr=log, start_new_session=True)
        eventually(self.listens)
        self.key = space.home / ".ssh/id_ed25519"
        self.authorize(self.key if self.key.exists() else make_key(self.key))
        self.known_hosts = space.home / ".ssh/known_hosts"
        self.trust(self.port)

    def openssh(self, host_keys, settings):
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        keys = [make_key(self.top / f"host_{kind}", kind) for kind in host_keys]
        self.host_key = public(keys[0])
        variables = " ".join(f"{key}={value}" for key, value in self.env.items())
        lines = [settings, f"ListenAddress 127.0.0.1:{self.port}", "PidFile none", "StrictModes no", "PasswordAuthentication no", f"SetEnv {variables}"]
        (self.top / "sshd_config").write_text("\n".join([*lines, *(f"HostKey {key}" for key in keys), ""]))
        return ["/usr/sbin/sshd", "-D", "-e", "-f", self.top / "sshd_config"]

    def dropbear(self):
        """A small board: busybox's shell and tools, as far as it has them."""
        applets = subprocess.check_output(["busybox", "--list"], text=True).split()
        for applet in applets:
            (self.bin / applet).symlink_to(shutil.which("busybox"))
        variables = " ".join(f"{key}={value}" for key, value in self.env.items())
        (self.top / "login").write_text(f'export {variables}; eval "$SSH_ORIGINAL_COMMAND"\n')
        self.key_options = f'command=". {self.top}/login" '
        printed = subprocess.run(["dropbearkey", "-t", "ed25519", "-f", self.top / "host"], capture_output=True, text=True, check=True).stdout
        self.host_key = next(" ".join(line.split()[:2]) for line in printed.splitlines() if line.startswith("ssh-ed25519"))
        return ["/usr/sbin/dropbear", "-F", "-E", "-s", "-r", self.top / "host", "-P", self.top / "pid", "-p", f"127.0.0.1:{self.port}"]

    def listens(self):
        assert self.server.poll() is None, (self.top / "log").read_text()
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def authorize(self, key):
        with open(self.home / ".ssh/authorized_keys", "a") as keys:
            keys.write(f"{self.key_options}{public(key)}\n")
        return key

    def trust(self, port):
        with open(self.known_hosts, "a") as hosts:
            hosts.write(f"[127.0.0.1]:{port} {self.host_key}\n")

    def configure(self, backend="spacemit_x60", space=None, **settings):
        settings = {"host": "127.0.0.1", "port": self.port, "user": USER, "target": "host", "runtime": RUNTIME, **settings}
        (space or self.space).run("backend", "config", backend, *(f"{key}={value}" for key, value in settings.items()))
        return self

    def run(self, *words, **options):
        return said(self.space.run("run", "spacemit_x60", *words, **options))

    def refuses(self, *words, **options):
        return self.run(*(words or [script(self.space, "true")]), status=1, **options)

    def start_sleeper(self, before=""):
        """Gives the job, and the process id of its program on the board."""
        mark = self.top / "sleeper"
        mark.unlink(missing_ok=True)
        job = self.space.detach("run", "spacemit_x60", script(self.space, f"{before}\necho $$ >{mark}; while :; do sleep 1; done", "sleeper"))
        return job, int(eventually(lambda: mark.exists() and mark.read_text()))

    def stored(self):
        return sorted(path.stat().st_size for path in self.store.iterdir())

    def is_tidy(self):
        return [path.name for path in self.dir.iterdir()] == [self.store.name]


class Link:
    """Relays a port to a board, each way `delay` seconds late. After `limit` bytes towards it, calls `then`."""

    def __init__(self, board, delay=0.0):
        self.board, self.delay = board, delay
        self.limit, self.then = None, None
        self.sent = 0
        self.sockets = []
        self.epoch = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        board.trust(self.port)
        self.threads = []
        self.start(self.accept)

    def start(self, work, *arguments):
        self.threads.append(threading.Thread(target=work, args=arguments, daemon=True))
        self.threads[-1].start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self.board.port))
                self.sockets += [near, far]
                # TCP's own handshake costs a round trip, which a relay would hide.
                opens = time.monotonic() + 2 * self.delay
                for source, sink in (near, far), (far, near):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.SimpleQueue()
                    self.start(self.read, source, line, source is near, opens, self.epoch)
                    self.start(self.write, sink, line)

    def read(self, source, line, counts, opens, epoch):
        data = b"?"
        while data:
            try:
                data = source.recv(1 << 20)
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            except OSError:
                data = b""
            self.sent += len(data) * counts
            if self.limit and self.sent > self.limit:
                self.limit = None
                self.then()
            if epoch != self.epoch:
                return line.put(None)
            line.put((max(time.monotonic(), opens) + self.delay, data))

    def write(self, sink, line):
        with contextlib.suppress(OSError):
            for due, data in iter(line.get, None):
                time.sleep(max(0, due - time.monotonic()))
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(data)

    def freeze(self):
        """The present connections pass nothing more, not even their end."""
        self.epoch += 1

    def cut(self):
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.threads[0].join()
        self.cut()
        for thread in self.threads:
            thread.join()
        for end in self.listener, *self.sockets:
            end.close()
