"""Real Ray, kept to itself: a private home, and network and pid namespaces with no way out.

One cluster serves a whole test run, one test at a time, and goes when it has been idle. Each node
has its own directories, and sees no test's workspace."""

import contextlib
import ctypes
import http.client
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest
from harness import ASAN_OPTIONS, BUILD, COMPILER, DATA, eventually, fetched, locked
from ray.standin import Server

VERSION = "2.61.0"
OLDEST = "2.35.0"
TOKEN = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
HEAD = "127.0.0.2"
ADDRESS = f"http://{HEAD}:8265"
NODES = {
    "head": ["--head", "--num-cpus", "0", "--dashboard-host", HEAD, "--system-config",
             json.dumps({"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_failure_threshold": 3})],
    "a": ["--address", f"{HEAD}:6379", "--num-cpus", "1", "--resources", '{"merlin": 1}'],
    "b": ["--address", f"{HEAD}:6379", "--num-cpus", "1", "--resources", '{"spacemit_x60": 1, "chipyard": 1}'],
}
CLONE_NEWNET = 0x40000000


def ray_bin(version=VERSION):
    return fetched(f"ray-{version}", [sys.executable, "-m", "venv", "{}"], ["{}/bin/pip", "install", "-q", f"ray[default]=={version}"]) / "bin"


def private_home(home, version=VERSION):
    """With this file Ray does not ask the clouds' metadata services where it runs."""
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "PATH": f"{BUILD}:{ray_bin(version)}:/usr/bin:/bin",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9999",  # the keeper's
    }


class Sandbox:
    """Namespaces that last while `directory/lock` is held or was lately. Of the temporary directory,
    they see only `directory`."""

    def __init__(self, directory):
        if os.geteuid() != 0:
            pytest.skip("Ray's namespaces need root")
        self.directory = directory
        self.keeper = None

    def start(self, idle_s):
        keeper = [sys.executable, Path(__file__).with_name("keeper.py"), idle_s, self.directory, DATA, BUILD]
        argv = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child", *map(str, keeper)]
        self.keeper = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.keeper.stdout.readline() == b"ready\n"
        (self.directory / "pid").write_text(str(self.keeper.pid))

    def namespace(self, kind):
        return f"/proc/{(self.directory / 'pid').read_text()}/ns/{kind}"

    def inside(self, *argv):
        spaces = [f"--net={self.namespace('net')}", f"--mount={self.namespace('mnt')}", f"--pid={self.namespace('pid_for_children')}"]
        return ["nsenter", *spaces, *map(str, argv)]

    def network(self):
        return on_network(self.namespace("net"))


@contextlib.contextmanager
def on_network(namespace):
    """Moves this thread, and so all that it starts."""
    setns = ctypes.CDLL(None).setns
    with open("/proc/thread-self/ns/net") as own, open(namespace) as other:
        assert setns(other.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            setns(own.fileno(), CLONE_NEWNET)


def outside():
    """Back on the machine's network, for a download."""
    return on_network(f"/proc/{os.getppid()}/ns/net")


class Proxy(Server):
    """Passes requests to the real head. `change` gives each reply's body, or None to lose it."""

    def __init__(self, change):
        self.change = change
        super().__init__()

    def answer(self, method, path, headers, body):
        with contextlib.closing(http.client.HTTPConnection(HEAD, 8265)) as head:
            head.request(method, path, body, dict(headers))
            reply = head.getresponse()
            changed = self.change(method, path, reply.read())
        return None if changed is None else (reply.status, changed)


class Cluster(Sandbox):
    @property
    def client_env(self):
        """The stand-in compiler reads CALLS, so that must be the same everywhere; each node mounts its own there."""
        return {"RAY_ADDRESS": ADDRESS, "RAY_AUTH_TOKEN": TOKEN, "CALLS": str(self.directory / "calls")}

    def node(self, name):
        """Its directory, with `home`, `ws` (its own workspace), `tmp` and the stand-in compiler's `calls`."""
        return self.directory / name

    def node_env(self, name):
        node = self.node(name)
        return {
            **private_home(node / "home"),
            "MERLIN_ROOT": str(node / "ws"),
            "MERLINFS_LOCKS": str(node / "locks"),
            "XDG_DATA_HOME": str(DATA),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": TOKEN,
            "CALLS": self.client_env["CALLS"],
            "NODE": name,
            "ASAN_OPTIONS": f"log_path={self.directory}/report:{ASAN_OPTIONS}",
            "UBSAN_OPTIONS": f"log_path={self.directory}/report:halt_on_error=1",
        }

    def launch(self, name):
        """A node is a pid namespace of its own, which ends when its `plug` is pulled. Node b has another CPU."""
        node, number = self.node(name), list(NODES).index(name)
        env = self.node_env(name)
        os.mkfifo(node / "plug")
        (node / "cpuinfo").write_text(Path("/proc/cpuinfo").read_text().replace("stepping\t:", "stepping\t: 9" if name == "b" else "stepping\t:"))
        ray = ["ray", "start", *NODES[name], "--node-ip-address", f"127.0.0.{2 + number}", "--temp-dir", str(node / "tmp"),
               "--dashboard-agent-listen-port", str(52365 + number), "--min-worker-port", str(20000 + 1000 * number),
               "--max-worker-port", str(20999 + 1000 * number), "--object-store-memory", "80000000", "--disable-usage-stats"]
        script = f"cd {node}; touch calls; mount --bind calls ../calls && mount --bind cpuinfo /proc/cpuinfo && {shlex.join(ray)} && : >up && cat plug; : >down"
        with open(node / "log", "w") as log:
            argv = self.inside("setsid", "-f", "unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c", script)
            subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)

    def bring_up(self, *names):
        missing = [name for name in names if not (self.node(name) / "up").exists()]
        for name in missing:
            self.launch(name)
        for node in map(self.node, missing):
            eventually(lambda: (node / "up").exists() or (node / "down").exists(), 200)
            assert (node / "up").exists(), (node / "log").read_text()

    def kill(self, *names):
        """As a power cut would."""
        for node in map(self.node, names):
            (node / "plug").write_text("")
            eventually((node / "down").exists)
            for name in "plug", "up", "down":
                (node / name).unlink()

    def reset(self):
        for name in "a", "b":
            node = self.node(name)
            for part in "ws", "home/.cache", "home/.local":
                shutil.rmtree(node / part, ignore_errors=True)
            (node / "ws/build/host-vanilla-release/tools").mkdir(parents=True)
            shutil.copy(COMPILER, node / "ws/build/host-vanilla-release/tools")
            (node / "calls").write_text("")
        shutil.rmtree(self.directory / "gates", ignore_errors=True)
        (self.directory / "gates").mkdir()
        (self.directory / "calls").write_text("")
        self.bring_up("head")
        self.bring_up("a", "b")
        self.earlier = set()
        self.earlier = {job["submission_id"] for job in self.all_jobs()}

    def get(self, path, data=None):
        request = urllib.request.Request(ADDRESS + path, data, {"Authorization": f"Bearer {TOKEN}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def all_jobs(self):
        """Ray's records of the jobs that this test has submitted."""
        return [job for job in self.get("/api/jobs/") if job["submission_id"] not in self.earlier]

    def jobs(self):
        """Without those that only remove outputs."""
        return [job for job in self.all_jobs() if not job["submission_id"].startswith("discard-")]

    def wait_until_idle(self):
        eventually(lambda: time.sleep(0.2) or not {job["status"] for job in self.all_jobs()} & {"PENDING", "RUNNING"}, 120)

    def node_of(self, job):
        [address] = [node["node_ip"] for node in self.get("/api/v0/nodes")["data"]["result"]["result"] if node["node_id"] == job["driver_node_id"]]
        return list(NODES)[int(address.split(".")[3]) - 2]

    @contextlib.contextmanager
    def occupied(self, resource):
        """Takes the one CPU of the node that has that resource."""
        job = {"entrypoint": "sleep 1000", "entrypoint_num_cpus": 1, "entrypoint_resources": {resource: 0.01}}
        name = self.get("/api/jobs/", json.dumps(job).encode())["submission_id"]
        self.earlier.add(name)
        try:
            eventually(lambda: time.sleep(0.2) or self.get(f"/api/jobs/{name}")["status"] == "RUNNING", 120)
            yield
        finally:
            self.get(f"/api/jobs/{name}/stop", b"")

    @contextlib.contextmanager
    def proxy(self, space, change=lambda method, path, body: body):
        with Proxy(change) as proxy:
            space.env["RAY_ADDRESS"] = proxy.address
            yield proxy
        space.env["RAY_ADDRESS"] = ADDRESS

    def compilers(self):
        """The command lines of the stand-in compilers that are running on the nodes."""
        listed = subprocess.run(self.inside("sh", "-c", "cat /proc/[0-9]*/cmdline"), capture_output=True).stdout
        return [word for word in listed.split(b"\0") if word.endswith(b"tools/iree-compile")]

    def calls(self):
        return {name: (self.node(name) / "calls").read_text().splitlines() for name in ("a", "b")}

    def gated(self, space, name="m", then=""):
        """A model whose compile says `at the gate`, and goes on after open_gate(NAME)."""
        gate = self.directory / "gates" / name
        return space.model(name, f"echo at the gate; echo $NODE >{gate}.started; until [ -e {gate}.go ] || [ ! -e {gate}.started ]; do sleep 0.05; done\n{then}")

    def started(self, name="m"):
        """Waits for a gated compile, and gives its node."""
        path = self.directory / "gates" / f"{name}.started"
        return eventually(lambda: path.exists() and path.read_text().strip(), 120)

    def open_gate(self, name="m"):
        (self.directory / "gates" / f"{name}.go").touch()


kept = []  # a keeper also leaves, once nobody holds its lock, when the process that started it has


@contextlib.contextmanager
def shared_cluster():
    run = os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid()
    cluster = Cluster(Path(tempfile.gettempdir()).resolve() / f"ray-{run}")
    ray_bin()
    with locked(DATA / f"ray-{run % 64}.turn"):
        with contextlib.ExitStack() as stack:
            while True:  # the keeper may have removed the directory while we waited
                cluster.directory.mkdir(exist_ok=True)
                stack.enter_context(locked(cluster.directory / "lock"))
                if (cluster.directory / "lock").exists():
                    break
            if not (cluster.directory / "pid").exists():
                cluster.start(idle_s=20)
                kept.append(cluster.keeper)
            stack.enter_context(cluster.network())
            cluster.reset()
            try:
                yield cluster
            finally:
                shutil.rmtree(cluster.directory / "gates")
                with contextlib.suppress(OSError):
                    for job in cluster.jobs():
                        cluster.get(f"/api/jobs/{job['submission_id']}/stop", b"")
            assert not (reports := [path.read_text() for path in cluster.directory.glob("report*")]), reports
