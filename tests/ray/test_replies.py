"""--on ray and the ray commands, with replies that only a stand-in gives on demand."""

import base64
import json
import os
import random
import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from harness import MERLINFS, eventually
from ray.standin import Dashboard, labels, sha256

COMPILE = ["compile", "m.mlir", "--target", "spacemit_x60", "--no-cache", "--on", "ray"]
SOURCE = "// m\n"


def file(content):
    return {"hash": sha256(content), "data": base64.b64encode(content.encode()).decode()}


class Pretender(Dashboard):
    """Has a node, which gives these events for any batch, after which the job ends as `endings` say."""

    def __init__(self):
        super().__init__()
        self.files = {"m.mlir": file(SOURCE), "m.vmfb": file("code")}
        result = {"verdict": "passed", "measurements": [{"name": "f", "unit": "ns", "mean": 1, "samples": [1]}]}
        end = {"exit": 0, "files": self.files, "commands": [["x"]], "tools": {"x": {}}, "results": {"1.json": result}, "cpu": "c"}
        self.events = [{"task": 0, "begin": "n"}, {"task": 0, "activity": "a"}, {"task": 0, "log": "l\n"}, {"task": 0, "end": end}, {"last": True}]
        self.beside = {}
        self.endings = []
        self.at_last = "SUCCEEDED"
        self.cpus = lambda: 1
        self.damage = lambda value: value
        self.spoil = lambda sealed: sealed

    def answer(self, method, path, headers, body):
        status, value = self.truth(method, path, headers, body)
        return status, value if isinstance(value, bytes) else self.damage(json.loads(json.dumps(value)))

    def truth(self, method, path, headers, body):
        if path.startswith("/api/v0/nodes"):
            return 200, {"data": {"result": {"result": [{"state": "ALIVE", "node_id": "n", "node_ip": "n", "resources_total": {"CPU": self.cpus(), "chipyard": 1}}]}}}
        if path.startswith("/api/v0/logs?"):
            return 200, {"data": {"result": {"internal": [f"{batch}.{name}" for batch in self.jobs for name in ("0.0", *self.beside)]}}}
        if path.startswith("/api/v0/logs/file"):
            batch, _, name = parse_qs(urlsplit(path).query)["filename"][0].partition(".")
            if batch not in self.jobs or name not in ("0.0", *self.beside):
                return 500, b"A file is not found"
            events = json.dumps(self.damage(self.events)).replace("BATCH", batch).encode()
            return self.log_file(path, self.spoil(self.sealed(self.jobs[batch], f"{batch}.{name}", self.beside.get(name, events))))
        if method == "GET" and path.removeprefix("/api/jobs/") in self.jobs:
            return 200, self.endings.pop(0) if self.endings else {"status": self.at_last, "driver_node_id": "n"}
        return super().answer(method, path, headers, body)


@pytest.fixture
def pretender(space):
    space.use_standin().put("m.mlir", SOURCE)
    with Pretender() as server:
        space.env.update(RAY_ADDRESS=server.address, MERLINFS_RAY_PATIENCE="0.01s")
        yield server


@pytest.mark.parametrize("version", ["2.35.0", "2.44.1", "2.100.0"])
def test_other_releases_of_ray_serve(space, pretender, version):
    pretender.version = version
    space.run(*COMPILE)


@pytest.mark.parametrize("version", ["2.9.3", "2.32.0"])
def test_a_ray_that_cannot_return_files_is_refused_before_any_work(space, pretender, version):
    pretender.version = version
    assert f"runs Ray {version}, and --on ray needs 2.35" in space.run(*COMPILE, status=1).stderr and not pretender.jobs


def test_a_job_that_waited_too_long_for_a_node_is_sent_again(space, pretender):
    pretender.endings = [{"status": "FAILED", "error_type": "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"}]
    space.run(*COMPILE)
    assert len(pretender.jobs) == 2


def test_a_job_is_not_sent_again_for_a_node_that_has_gone(space, pretender):
    pretender.endings = [{"status": "FAILED", "error_type": "JOB_SUPERVISOR_ACTOR_START_TIMEOUT"}]
    pretender.cpus = lambda: 0 if pretender.jobs else 1
    assert "no node of the Ray cluster has a CPU" in space.run(*COMPILE, status=1).stderr and len(pretender.jobs) == 1


def sweep_under_way(space, pretender, *events):
    """Starts one of two variants, whose batch gives these events and then runs on. Gives the parent."""
    pretender.events, pretender.at_last = list(events), "RUNNING"
    parent = space.detach(*COMPILE, "--sweep", "n=1,2", env={"MERLINFS_RAY_PATIENCE": "10m"})
    last = parent + 1 + events[-1]["task"]
    eventually(lambda: (space.state / f"jobs/{last}/record").exists() and space.status(last)["state"] == "running")
    return parent


def test_a_child_whose_news_cannot_be_stored_is_lost(space, pretender):
    child = sweep_under_way(space, pretender, {"task": 0, "begin": "n"}) + 1
    (space.state / f"jobs/{child}/ray-events").unlink()  # as its parent does when a write fails
    assert space.finish(child) == "lost" and "could not be stored" in space.status(child)["error"]


@pytest.mark.parametrize("edited", [False, True])
def test_a_retry_takes_from_an_earlier_batch_only_what_was_lost_and_is_the_same(space, pretender, edited):
    parent = sweep_under_way(space, pretender, {"task": 0, "end": {"exit": 1, "error": "bad luck"}}, {"task": 1, "begin": "n"})
    assert space.finish(parent + 1) == "failed"
    space.kill("merlinfs-job")
    assert [space.finish(job) for job in (parent, parent + 2)] == ["lost"] * 2
    [earlier] = pretender.jobs
    space.put("m.mlir", SOURCE + "// more\n" * edited)
    pretender.events, pretender.at_last = [{"task": task, "end": {"exit": 1}} for task in (0, 1)], "SUCCEEDED"
    again = int(space.run("jobs", "retry", parent).stdout)
    assert space.finish(again) == "failed"
    assert [space.status(again + n)["ray_job"] == earlier for n in (1, 2)] == [False, not edited]
    assert (("POST", f"/api/jobs/{earlier}/stop") in pretender.requests) == edited


def test_a_suite_does_not_send_a_build_that_is_under_way(space, pretender):
    pretender.events, pretender.at_last = [{"task": 0, "begin": "n"}], "RUNNING"
    line = "chipyard build-bitstream saturn_opu_u250 --on ray"
    build = space.detach(*line.split())
    eventually(lambda: space.status(build)["state"] == "running")
    suite = space.detach("suite", space.put("suite.txt", line), "--on", "ray")
    eventually(lambda: "ended" in space.status(suite).get("progress", "") or len(pretender.jobs) > 1)
    assert space.job(suite)["children"] == [build] and len(pretender.jobs) == 1


def test_state_is_not_sent_from_a_workspace_below_a_directory_named_artifacts(space, pretender):
    other = space.neighbour("artifacts/ws")
    other.put(".merlinfs/env", "SECRET=1\n")
    other.run("run", "host", other.put("p.sh", "#!/bin/sh\n", 0o755), "--file", ".merlinfs", "--on", "ray", env={"RAY_ADDRESS": pretender.address})
    [job] = pretender.jobs.values()
    assert pretender.sent(job, sha256("#!/bin/sh\n")) == b"#!/bin/sh\n" and not pretender.sent(job, sha256("SECRET=1\n"))
    said = other.run("run", "host", "./p.sh", "--file", ".merlinfs/env", "--on", "ray", env={"RAY_ADDRESS": pretender.address}, status=1)
    assert "never sent to Ray" in said.stderr and len(pretender.jobs) == 1


def test_a_node_without_merlinfs_is_named(space, pretender):
    pretender.endings = [{"status": "FAILED", "driver_exit_code": 127}]
    assert "cannot run merlinfs" in space.run(*COMPILE, status=1).stderr


def test_success_without_outputs_is_not_done(space, pretender):
    del pretender.files["m.vmfb"]["data"]
    assert "m.vmfb did not come back" in space.run(*COMPILE, status=1).stderr
    del pretender.files["m.vmfb"]
    assert "sent no m.vmfb" in space.run(*COMPILE, status=1).stderr
    pretender.events = []
    assert "no longer on its node" in space.run(*COMPILE, status=125).stderr


def test_a_large_output_is_fetched_by_itself_or_missed(space, pretender):
    pretender.files["m.vmfb"] = {"hash": sha256("large"), "beside": "BATCH.file-0"}
    assert "m.vmfb did not come back" in space.run(*COMPILE, status=1).stderr
    pretender.beside["file-0"] = b"other"
    assert "does not have the hash" in space.run(*COMPILE, status=1).stderr
    pretender.beside["file-0"] = b"large"
    space.run(*COMPILE)
    assert (space.root / space.status()["output"]).read_text() == "large"
    assert not [path for pattern in ("received", "merlinfs-*") for path in space.state.glob(f"jobs/*/{pattern}")]


def test_a_file_that_is_spoiled_anywhere_is_not_opened(space, pretender):
    chance = random.Random(3)

    def flipped(sealed):
        at = chance.randrange(len(sealed))
        return sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]

    unsealed = json.dumps(pretender.events).encode()
    for pretender.spoil in flipped, flipped, lambda sealed: sealed[:-1], lambda sealed: sealed[:40], lambda _: b"", lambda _: unsealed:
        assert "was damaged on its way" in space.run(*COMPILE, status=1).stderr
    mishaps = [b"[get_logs] Fetch log error: the agent is busy"]
    pretender.spoil = lambda sealed: mishaps.pop() if mishaps else sealed
    space.run(*COMPILE)


def test_a_result_that_the_node_published_in_this_workspace_is_not_published_again(space, pretender):
    command = ["chipyard", "build-bitstream", "saturn_opu_u250", "--on", "ray"]
    space.run(*command)
    published = json.loads((space.state / "results/1.json").read_text())
    pretender.events[3]["end"]["results"] = {"1.json": published}
    space.run(*command)
    assert [path.name for path in space.state.glob("results/*")] == ["1.json"] and space.status()["result"].endswith("/1.json")


@pytest.mark.parametrize("mode", [0o600, 0o644])
def test_outputs_are_as_readable_as_their_model(space, pretender, mode):
    (space.root / "m.mlir").chmod(mode)
    space.run(*COMPILE, umask=0o022)
    assert (space.root / space.status()["output"]).stat().st_mode & 0o777 == mode


def test_a_sweep_without_the_cache_reads_its_compiler_once(space, pretender):
    compiler = space.root / "build/host-vanilla-release/tools/iree-compile"
    os.truncate(compiler, 8 << 20)
    eventually(lambda: time.time() - compiler.stat().st_ctime > 2.1)  # a file that was just written is never remembered
    end = pretender.events[3]["end"]
    pretender.events = [*({"task": task, "end": end} for task in range(10)), {"last": True}]
    trace = space.base / "trace"
    space.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # which cannot work under strace
    space.execute(["strace", "-f", "-P", compiler, "-e", "read,pread64", "-o", trace, MERLINFS, *COMPILE, "--sweep", "n=0,1,2,3,4,5,6,7,8,9"])
    assert 8 << 20 <= sum(map(int, re.findall(r"= (\d+)$", trace.read_text(), re.MULTILINE))) < 16 << 20
    assert not list(space.state.glob("jobs/*/ray-hashes"))


def test_a_name_cannot_lead_out_of_the_artifacts(space, pretender):
    pretender.files["../../../../escaped"] = file("x")
    assert "bad name" in space.run("run", "host", *COMPILE[1:], status=1).stderr
    assert not list(space.base.rglob("escaped"))


def test_damaged_replies_never_crash_or_give_wrong_code(space, pretender):
    chance = random.Random(7)

    def damage(value):
        if chance.random() < 0.04:
            return chance.choice([None, -1, 1 << 40, 0.5, "", "../x", [], [None], {}, {"": 1}, True])
        if isinstance(value, dict):
            return {key: damage(item) for key, item in value.items() if chance.random() > 0.02}
        return [damage(item) for item in value] if isinstance(value, list) else value

    run = labels(space.run("ray", "jobs", "submit", "--target=t", "--workflow=w", "--target-dir=.", "--command=true").stdout)["Run ID"]
    pretender.damage = damage
    for number in range(40):
        space.run(*(COMPILE if number % 2 else ["run", "host", *COMPILE[1:]]), status=None)
        status = space.status()
        assert "supervisor died" not in status.get("error", "")
        if status["state"] == "done" and number % 2:
            assert (space.root / status["output"]).read_text() == "code"
        for words in ["cluster", "status"], ["jobs", "logs", run]:
            assert space.run("ray", *words, status=None).returncode in (0, 1)
