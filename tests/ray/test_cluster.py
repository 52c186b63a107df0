"""`merlinfs ray ...` against real Ray."""

import json

import pytest
from harness import MERLINFS, eventually, is_alive, locked
from ray.rig import TOKEN, Sandbox, private_home
from ray.standin import labels

SUBMIT = ["ray", "jobs", "submit", "--target", "t", "--workflow", "w", "--target-dir", "out", "--command"]


def status(run, name):
    return labels(run("ray", "jobs", "status", name).stdout)["Status"]


@pytest.mark.slow
def test_start_local_stays_on_loopback_and_stop_ends_only_its_own(space):
    sandbox = Sandbox(space.base)
    space.env.update(private_home(space.home))

    def inside(*argv, **options):
        return space.execute(sandbox.inside(*argv), **options)

    def run(*words, **options):
        return inside(MERLINFS, *words, **options)

    def names():
        return inside("sh", "-c", "cat /proc/[0-9]*/comm", status=None).stdout.split("\n")

    with locked(space.base / "lock"):
        sandbox.start(idle_s=300)
        try:
            inside("ip", "address", "add", "192.0.2.1/32", "dev", "lo")  # an address that Ray could prefer
            bystander = space.spawn(sandbox.inside(space.put("raylet", "#!/bin/sh\nread _\n", 0o755)), stdin=-1)
            assert labels(run("ray", "cluster", "start-local").stdout)["Status"] == "active"
            assert (space.home / ".ray/auth_token").stat().st_mode & 0o777 == 0o600
            assert "up already" in run("ray", "cluster", "start-local").stdout
            assert labels(run("ray", "cluster", "status").stdout)["Node"].startswith("127.0.0.1 CPU=")
            name = labels(run(*SUBMIT, "echo hello").stdout)["Run ID"]
            eventually(lambda: status(run, name) == "completed", 120)
            listening = [line.split()[3] for line in inside("ss", "-Hltn").stdout.splitlines()]
            assert "127.0.0.1:8265" in listening and all("127.0.0.1" in address for address in listening), listening
            reports = eventually(lambda: (space.base / "usage").exists() and (space.base / "usage").read_text())
            assert json.loads(reports).get("session_id") is None
            assert labels(run("ray", "cluster", "stop").stdout)["Status"] == "stopped"
            assert inside("ss", "-Hltn").stdout.count("\n") == 1  # the keeper
            assert [name for name in names() if "ray" in name or "gcs" in name] == ["raylet"] and is_alive(bystander.pid)
        finally:
            sandbox.keeper.kill()
            sandbox.keeper.wait()


def test_a_run_sees_a_copy_of_the_workspace(space, cluster):
    space.put("script.sh", f'test ! -e {space.root} && echo "in a copy with $RAY_AUTH_TOKEN and $COLOUR"\n')
    space.put("out/a.vmfb", "abc")
    name = labels(space.run(*SUBMIT, "sh script.sh", "--env", "COLOUR", env={"COLOUR": "red"}).stdout)["Run ID"]
    eventually(lambda: status(space.run, name) in ("completed", "failed"), 120)
    assert "in a copy with [token] and red\n" in space.run("ray", "jobs", "logs", name).stdout
    assert space.run("ray", "artifacts", "list", name).stdout == "a.vmfb vmfb 3B\n"
    assert space.execute(["grep", "-r", TOKEN, space.root], status=1)


def test_runs_fail_and_are_cancelled(space, cluster):
    failing, endless = (labels(space.run(*SUBMIT, command).stdout)["Run ID"] for command in ("false", "sleep 1000"))
    eventually(lambda: (status(space.run, failing), status(space.run, endless)) == ("failed", "running"), 120)
    assert labels(space.run("ray", "jobs", "cancel", endless).stdout)["Status"] == "cancelled"
    eventually(lambda: cluster.get(f"/api/jobs/{endless}")["status"] == "STOPPED", 60)


def test_the_status_shows_nodes_or_a_bad_token(space, cluster):
    assert "Node: 127.0.0.3 CPU=1 merlin=1\n" in space.run("ray", "cluster", "status").stdout
    said = labels(space.run("ray", "cluster", "status", env={"RAY_AUTH_TOKEN": "wrong"}).stdout)
    assert said["Status"] == "unauthorized" and "refuses the token" in said["Message"]
