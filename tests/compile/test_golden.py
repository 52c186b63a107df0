"""What Merlin's own `compile` did on recorded cases, or for a fault of its own, what is right."""

import json
import os
import re
import shlex
import zipfile
from pathlib import Path

import pytest
from harness import needs_shared, recorded_cases

CASES = recorded_cases("compile")

RECORDER = """#!/bin/sh
printf '%s\\037' "$0" "$@" >"$CALLS.$$" && echo >>"$CALLS.$$" && cat "$CALLS.$$" >>"$CALLS"
[ -z "$FAIL_ON" ] || case "${0##*/} $*" in *"$FAIL_ON"*) exit 3 ;; esac
for word; do
    [ "$previous" != -o ] || echo "$0" >"$word"
    case $word in --iree-hal-dump-executable-benchmarks-to=*)
        mkdir -p "${word#*=}" && echo 0 >"${word#*=}/d0_benchmark.mlir" && echo 1 >"${word#*=}/d1_benchmark.mlir" ;;
    esac
    previous=$word
done
"""

REFUSED = {"exit": 1, "commands": [], "files_written": [], "dirs_created": [], "source": None}
PHASES_FLAG = "--dump-compilation-phases-to="
MLP = "$ROOT/build/compiled_models/mlp/spacemit_x60_RVV_mlp"


def replaced(value, old, new):
    return json.loads(json.dumps(value).replace(old, new))


def default_case(tool="host-vanilla-release/tools"):
    case = next(case for case in CASES if case["id"] == "spacemit-default")
    return replaced({key: case[key] for key in ("exit", "commands", "files_written")}, "host-vanilla-release/tools", tool)


def corrected(case):
    """The fields in which a case that records a fault must differ."""
    name = case["id"]
    if name in ("tool-explicit-dir-missing", "hw-unchecked-without-targets") or name.startswith("err-"):
        return REFUSED
    if name.startswith("dry-run"):
        commands = default_case()["commands"] if name == "dry-run-no-tool" else case["commands"]
        return {"exit": 0, "dirs_created": [], "commands": commands, **({"printed": None} if "tool" in name else {})}
    bare = replaced(default_case(), "spacemit_x60_RVV_mlp", "t_mlp")
    return {
        "dir-stale-staged": {**default_case(), "source": {"action": "copy", "from": "$ROOT/models/mlp/mlp.mlir"}},
        "tool-explicit-vanilla-overridden": replaced({"commands": case["commands"]}, "host-merlin", "host-vanilla"),
        "tool-after-profile-vanilla": {**default_case("host-vanilla-debug/install/bin"), "dirs_created": None},
        "suffix-removed-mid-name": replaced({key: case[key] for key in ("commands", "files_written")}, "a.v2", "a.onnx.v2"),
        "relative-phases-dir": replaced({"commands": case["commands"]}, "phases-to=ph/x", "phases-to=$ROOT/models/ph/x"),
        "dispatch-failure-ignored": {"exit": 1},
        "yaml-null-section": {**bare, "commands": [bare["commands"][0][:4] + ["--g"]], "dirs_created": None},
    }[name]


def as_merlin_names_it(word, out, case):
    """Tools work in a private directory, which takes the place of the output directories."""
    if word.startswith(PHASES_FLAG) and word.endswith("/phases"):
        return next(other for other in case["commands"][-1] if other.startswith(PHASES_FLAG))
    return re.sub(r"/[^=]*/work-[0-9a-f]{12}", lambda _: out, word)


def snapshot(root):
    paths = [path for path in root.rglob("*") if not {".merlinfs", ".cache"} & set(path.parts) and not path.name.startswith("calls")]
    return {str(path): path.is_file() and path.read_bytes() for path in paths}


@needs_shared
@pytest.mark.parametrize("targets", ["workspace", "built-in"])
@pytest.mark.parametrize("case", [pytest.param(case, id=case["id"]) for case in CASES])
def test_case(space, case, targets):
    case = {**case, **corrected(case)} if "fault" in case else case
    case = replaced(replaced(case, "$ROOT", str(space.root)), "$HOME", str(space.home))
    fixture = case["fixture"]
    space.use_merlin()
    for path in space.root.glob("models/*.yaml") if targets == "built-in" else []:
        path.unlink()
    for path in fixture.get("dirs", []):
        (space.root / path).mkdir(parents=True, exist_ok=True)
    for path, content in fixture.get("files", {}).items():
        space.put(path, content)
    for path in fixture.get("tools", []):
        space.put(path, RECORDER, 0o755)
    before = snapshot(space.base)

    env = {**case["env"], "FAIL_ON": fixture.get("fail_on", "")}
    ran = space.run("compile", *case["args"], cwd=case["cwd"], env=env, status=case["exit"])

    commands = [line.split("\x1f")[:-1] for line in Path(space.env["CALLS"]).read_text().split("\n")[:-1]] if space.calls() else []
    if "--dry-run" in case["args"]:
        printed = [line for line in ran.stdout.splitlines() if line.startswith("+ ")]
        assert not commands and not space.state.exists()
        assert case.get("printed") in (None, printed)
        commands = [shlex.split(line)[1:] for line in printed]
    elif commands:
        last = case["commands"][-1]
        out = os.path.dirname(last[last.index("-o") + 1]).removesuffix("/vmfb").removesuffix("/benchmarks")
        commands = [[as_merlin_names_it(word, out, case) for word in command] for command in commands]
        assert sorted(space.job()["commands"]) == sorted(commands)
        assert sorted(shlex.split(line)[1:] for line in space.run("jobs", "log").stdout.splitlines() if line.startswith("+ ")) == sorted(commands)
    is_dispatch = lambda command: "/benchmarks/" in command[1]  # noqa: E731
    assert [c for c in commands if not is_dispatch(c)] + sorted(filter(is_dispatch, commands)) == case["commands"]
    after = snapshot(space.base)
    changed = {path: content for path, content in after.items() if before.get(path) != content}
    kept = [path for path, content in changed.items() if content is not False and "/merlinfs-kept/" in path]
    assert all(changed.pop(path) == before[path.replace("merlinfs-kept/1/", "")] for path in kept)
    assert sorted(path for path, content in changed.items() if content is not False) == sorted(case.get("files_written", []))
    if case.get("dirs_created") == []:
        assert not [path for path, content in changed.items() if content is False]
    if (case.get("source") or {}).get("action") == "copy" and commands and "--dry-run" not in case["args"]:
        assert Path(commands[0][1]).read_bytes() == Path(case["source"]["from"]).read_bytes()
    if "archive_members" in case:
        [archive] = [path for path in changed if path.endswith(".zip")]
        assert sorted(zipfile.ZipFile(archive).namelist()) == sorted(case["archive_members"])


@pytest.mark.parametrize("text, reason", [
    ("quantised_int8: [--b]", "did you mean 'quantized_int8'"),
    ("quantized-int8: [--b]", "did you mean 'quantized_int8'"),
    ("quantized_INT8: [--b]", "did you mean 'quantized_int8'"),
    ("default_hw: RVV\ntargets:\nRVV: [--b]", "indented under `targets:`"),
])
def test_flags_that_no_compile_would_get(space, text, reason):
    space.put("models/mine.yaml", f"generic: [--a]\n{text}\n")
    assert reason in space.run("compile", space.model(), "--target", "mine", "--dry-run", status=1).stderr
