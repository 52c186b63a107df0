"""Merlin's recorded `ray` commands, with HTTP where it starts `ray job ...`, and without its faults."""

import json
import re
import shlex

import pytest
from harness import needs_shared, recorded_cases
from ray.standin import Dashboard, labels

CASES = recorded_cases("ray")
RAY = '#!/bin/sh\necho "$0 $*" >>"$CALLS"\n[ "$1" = start ] && [ -z "$FAIL" ]\n'
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00"
VERBS = {"submit": "POST /api/jobs/", "status": "GET /api/jobs/$RUN", "logs": "GET /api/jobs/$RUN/logs", "stop": "POST /api/jobs/$RUN/stop"}


def correct(case, step):
    """The step as it should have gone."""
    record = step["state_written"].get("runs/$RUN/run_record.json")
    step["commands"] = [command for command in step["commands"] if command[1] != "stop"]
    if step["status"] in ("blocked", "unavailable", "error") and step["args"][1] != "status":
        step["exit"] = 1
    if step.get("ray_reports") == "SUCCEEDED":
        step.update(exit=0, status="completed", commands=step["commands"][:1])
        step["state_written"]["runs/$RUN/artifacts.json"] = []
    if step["status"] == "dry_run":
        step.update(state_written={}, status=None if "--dry-run" in step["args"] else "active")
    if step.get("ray_reports") == "RUNNING":
        step["status"] = record["status"] = "running"
    return step


def read_state(space):
    root = space.root / "build/generated/ray"
    return {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}


def comparable(files, names):
    found = {}
    for name, text in files.items():
        value = json.loads(text)
        assert text == json.dumps(value, indent=2, sort_keys=True) + "\n"
        if isinstance(value, dict):
            value.pop("message", None)
        found[name] = value
    text = re.sub(TIME, "$TIME", json.dumps(found))
    for placeholder, value in names.items():
        text = text.replace(value, placeholder)
    return json.loads(text)


@needs_shared
@pytest.mark.parametrize("case", [pytest.param(case, id=case["id"]) for case in CASES])
def test_golden(space, case):
    for path, content in case["fixture"].get("files", {}).items():
        space.put(path, content)
    if case["fixture"]["tools"]:
        space.put(space.base / "bin/ray", RAY, 0o755)
    space.env["PATH"] = str(space.base / "bin")
    names = {"$ROOT": str(space.root), "$BIN": str(space.base / "bin")}
    with Dashboard() as server:
        for step in case["steps"]:
            if case["fixture"]["tools"] and case["id"] != "not-started":  # move the dashboard to our port
                step = json.loads(re.sub("7001|8265", str(server.port), json.dumps(step)))
                step["args"] += ["--dashboard-port", str(server.port)] * ("start-local" in step["args"])
            step = correct(case, step)
            server.reports = step.get("ray_reports", server.reports)
            server.mishaps = ["refused"] * (step.get("fail_on") == "submit")
            before, called, asked = read_state(space), len(space.calls()), len(server.requests)
            words = [names.get(word, word) for word in step["args"]]
            said = labels(space.run("ray", *words, status=step["exit"], env={"FAIL": step.get("fail_on", "")}).stdout)
            names.update({key: said[label] for key, label in (("$RUN", "Run ID"), ("$LEASE", "Lease ID")) if label in said})

            assert said.get("Status") == step["status"], step["args"]
            written = {name: text for name, text in read_state(space).items() if before.get(name) != text}
            assert comparable(written, names) == step["state_written"], step["args"]
            starts = [" ".join(command).replace("$BIN", names["$BIN"]) for command in step["commands"] if command[1] == "start"]
            assert space.calls()[called:] == starts
            wanted = [VERBS[command[2]].replace("$RUN", names["$RUN"]) for command in step["commands"] if command[1] == "job"]
            wanted += [f"GET /api/jobs/{names['$RUN']}" for _ in range(step.get("fail_on") == "submit")]
            assert [" ".join(request) for request in server.requests[asked:] if "/jobs/" in request[1]] == wanted
            if step["status"] == "submitted" and "submit" in words:
                assert re.fullmatch(r"\w+-\d{14}-[0-9a-f]{8}", names["$RUN"])
                assert shlex.split(server.jobs[names["$RUN"]]["entrypoint"]) == ["echo", "a b", "c"]
