"""What Merlin's own `build` and `setup` did on recorded cases, or for a fault of its own, what is right."""

import io
import json
import shlex
import tarfile
from pathlib import Path

import pytest
from harness import needs_shared, recorded_cases

VARIABLES = "CCACHE_DIR CCACHE_TEMPDIR RISCV RISCV_TOOLCHAIN_ROOT LD_PRELOAD CONDA_NO_PLUGINS".split()
RECORDER = f"""#!/bin/sh
case $1 in --version) exit ;; -print-resource-dir) echo "$RESOURCE_DIR"; exit ;; esac
printf '%s\\037' {" ".join(f'"${name}"' for name in VARIABLES)} "$0" "$@" >>"$CALLS" && echo >>"$CALLS"
[ -z "$FAIL_ON" ] || case "${{0##*/}} $*" in *"$FAIL_ON"*) exit 3 ;; esac
"""
# Of Merlin's checkout, and not in the sample data.
CHECKOUT = "env_linux.yml env_macOS.yml build_tools/SpacemiT/setup_toolchain.sh build_tools/firesim/setup_toolchain.sh".split()
UNCHANGED = {"files_written": [], "files_removed": [], "dirs_created": [], "archive_members": None}
CASES = {family: {case["id"]: case for case in recorded_cases(family)} for family in ("build", "setup")}


def replaced(value, *pairs):
    text = json.dumps(value)
    for old, new in pairs:
        text = text.replace(old, new)
    return json.loads(text)


def corrected(family, case):
    """The fields in which a case that records a fault must differ."""
    name, commands, cases = case["id"], case["commands"], CASES[family]
    if family == "setup":
        return {
            "submodules-offline": lambda: {"commands": [commands[0][:-2] + ["--no-fetch"] + commands[0][-2:]]},
            "no-dry-run-option": lambda: {"exit": 0, "printed": None, "commands": cases["default-all"]["commands"][:2]},
            "prebuilt-force-offline": lambda: {"exit": 0, "files_written": cases["prebuilt-host"]["files_written"], "dirs_created": None},
            "prebuilt-tag-ignored": lambda: {"exit": 1, **UNCHANGED},
        }[name]()
    if case["fault"].startswith(("B1", "B2")):
        return {**UNCHANGED, "exit": 0 if name.startswith("dry-run") else 1}
    off = lambda *names: [(f"{name}=ON", f"{name}=OFF") for name in names]  # noqa: E731
    return {
        "profile-radiance": lambda: {"commands": commands[:2], "command_env": [{}, {}]},
        "offline-friendly-with-profile": lambda: {"commands": replaced(commands, *off("BUILD_COMPILER", "LIBBACKTRACE"))},
        "with-plugin-with-profile": lambda: {"commands": replaced(cases["with-plugin"]["commands"], *off("PYTHON_BINDINGS", "IREE_BUILD_TESTS"))},
        "no-runtime-with-profile": lambda: {
            "commands": [
                [word for word in command if not word.startswith(("-DMERLIN_RUNTIME", "-DMERLIN_ENABLE", "-DMERLIN_HAL", "-DIREE_CMAKE_PLUGIN"))]
                for command in replaced(commands, ("firesim-merlin", "firesim-vanilla"))
            ]
        },
        "host-tools-only-perf": lambda: {
            "exit": 0,
            "dirs_created": None,
            "command_env": [{}, {}],
            "commands": replaced(cases["profile-spacemit"]["commands"], ("host-vanilla-release", "host-merlin-perf")),
        },
    }[name]()


def furnish(space, family, case):
    fixture = case["fixture"]
    directories = list(fixture.get("dirs", []))
    if family == "build":  # Merlin does not check these
        space.put("third_party/iree_bar/CMakeLists.txt", "")
        directories += [space.home / "tc", "build_tools/riscv-tools-iree/toolchain/clang/linux/RISCV"]
    for path in directories:
        (space.root / path).mkdir(parents=True, exist_ok=True)
    for path, content in {**dict.fromkeys(CHECKOUT, ""), **fixture.get("files", {})}.items():
        space.put(path, content)
    for path in fixture["tools"]:
        space.put(path, RECORDER, 0o755)
    for path, members in fixture.get("tarballs", {}).items():
        with tarfile.open(space.put(path, ""), "w:gz") as archive:
            for member in members:
                archive.addfile(tarfile.TarInfo(member), io.BytesIO())


def snapshot(root):
    return {str(path): path.is_file() and path.read_bytes() for path in root.rglob("*") if not any(part.startswith(".") and "merlinfs" in part for part in path.parts)}


@needs_shared
@pytest.mark.parametrize("family, name", [(family, name) for family in CASES for name in CASES[family]])
def test_case(space, family, name):
    case = CASES[family][name]
    case = {**case, **corrected(family, case)} if "fault" in case else case
    bin = f"{space.base}/bin"
    case = replaced(case, ("$ROOT", str(space.root)), ("$HOME", str(space.home)), ("$BIN", bin), ("$PYTHON", "/usr/bin/python3"))
    furnish(space, family, case)
    before = snapshot(space.root)

    env = {**case["env"], "PATH": bin, "FAIL_ON": case["fixture"].get("fail_on", ""), "RESOURCE_DIR": case["fixture"].get("clang_resource_dir", "")}
    ran = space.run(family, *case["args"], env=env, status=case["exit"])

    calls = [line.split("\x1f")[:-1] for line in Path(space.env["CALLS"]).read_text().split("\n")[:-1]] if space.calls() else []
    commands = [call[len(VARIABLES) :] for call in calls]
    if "--dry-run" in case["args"]:
        printed = [line for line in ran.stdout.splitlines() if line.startswith("+ ")]
        assert not calls and not space.state.exists() and snapshot(space.root) == before
        assert case["printed"] in (None, printed)
        commands = [shlex.split(line)[1:] for line in printed]
    else:
        added = [{key: value for key, value in zip(VARIABLES, call) if value and value != env.get(key)} for call in calls]
        assert added == case.get("command_env", [])
    if family == "setup":
        commands = [[Path(command[0]).name, *command[1:]] for command in commands]
    assert commands == case["commands"]
    after = snapshot(space.root)
    assert sorted(path for path, content in after.items() if content is not False and before.get(path) != content) == sorted(case.get("files_written", []))
    assert sorted(set(before) - set(after)) == case.get("files_removed", [])
    if case["exit"] and case.get("dirs_created", []) is not None:
        assert set(after) - set(before) <= set(case.get("dirs_created", []))
    if case.get("archive_members"):
        with tarfile.open(case["files_written"][0]) as archive:
            assert sorted(member.name for member in archive if member.isfile()) == case["archive_members"]
