"""`ci`, with the real shellcheck, Python and git."""

import json

import pytest
from harness import needs_shared, pairs
from toolchain.rig import commit, git

TRACKING = ".github/upstream_tracking.yaml"
REFERENCE = """# CLI Reference

#### Subcommand `build`

```text
usage: uv run tools/merlin.py build [-h] [--config {debug,release}]
                                    [--use-ccache | --no-use-ccache] USAGE
```

| Argument | Required | Default | Choices | Help |
| --- | --- | --- | --- | --- |
| `--cmake-arg`, `--configure-custom-arg` | no | `[]` | - | Like --other. |
ROW

```text
usage: uv run tools/ci.py [-h] {lint,patch-gateCOMMAND} ...
```
"""


def test_lint(space):
    space.put("tools/a b/ok.py", "x = 1\n")
    script = space.put("build_tools/x/ok.sh", '#!/bin/sh\necho "$1"\n')
    space.put("build_tools/riscv-tools-iree/theirs.sh", "#!/bin/sh\necho $1\n")
    assert f"+ shellcheck {script}\n" in space.run("ci", "--dry-run", "lint").stdout
    space.mount().sh("touch $M/ci/lint && cat $M/ci/last/wait")
    space.put("scripts/bad.sh", "#!/bin/sh\necho $1\n")
    assert "SC2086" in space.run("ci", "lint", status=1).stdout
    (space.root / "bin").mkdir()
    (space.root / "bin/python3").symlink_to("/usr/bin/python3")
    assert "warning: the scripts are not checked" in space.run("ci", "lint", env={"PATH": f"{space.root}/bin"}).stdout
    space.put("tools/bad.py", "def\n")
    assert "SyntaxError" in space.run("ci", "lint", status=1).stdout


def drift(space, status, usage="", row="", command=""):
    space.put("docs/reference/cli.md", REFERENCE.replace("USAGE", usage).replace("ROW", row).replace("COMMAND", command).replace("\n", "\r\n"))
    return pairs(space.run("ci", "cli-docs-drift", status=status).stdout).get("missing", "").splitlines()


def test_drift_names_each_thing_that_we_lack(space):
    assert "does not exist" in space.run("ci", "cli-docs-drift", status=1).stderr
    assert drift(space, 0) == []
    row = "| `--target`, `--board` | no | - | `host` | |\n| `--config` | no | - | `debug, tiny` | |"
    assert drift(space, 1, "[--turbo N] [--no-clean]", row, ",fuzz") == ["build --turbo", "build --no-clean", "build --board", "build --config tiny", "ci fuzz"]


@pytest.fixture
def upstream(space):
    """GitHub is a directory here."""
    commit(space, "iree", at="../github/iree-org/iree.git")
    for tag in "v3.9.0", "v3.10.0", "v3.11.0-rc1", "v4", "iree-9.0.0":
        git(space, "tag", tag, at="../github/iree-org/iree.git")
    space.put(space.home / ".gitconfig", f'[url "{space.base}/github/"]\ninsteadOf = https://github.com/\n')
    return space


@pytest.mark.parametrize("tracked, update", [("v3.9.0", True), ("v3.10.0", False), ("v3.12.0", False), ("v3.10.0-rc2", True)])
def test_release_status_compares_versions(upstream, tracked, update):
    upstream.put(TRACKING, f"\ufeffllvm: {{upstream_repo: x/y}}\r\niree:\r\n    tracked_release_tag: '{tracked}'  # c\r\n")
    expected = {"tracked": tracked, "latest": "v3.10.0", "tracked_release_tag": tracked, "latest_upstream_release_tag": "v3.10.0"}
    expected |= {"upstream_repo": "iree-org/iree", "update_available": update}
    assert upstream.run("ci", "release-status", "--json").stdout == json.dumps(expected) + "\n"


def test_release_status_offline_and_failing(upstream):
    upstream.put("config/upstream_tracking.yaml", "iree: {tracked_release_tag: v3.9.0, upstream_repo: no/such}")
    assert pairs(upstream.run("ci", "release-status", "--offline").stdout)["latest"] == "offline"
    upstream.run("ci", "--dry-run", "release-status")
    assert json.loads(upstream.run("ci", "release-status", "--json", status=1).stdout)["latest"].startswith("error: ")
    assert upstream.mount().wait(upstream.write("ci/release-status", "--json")) == "failed"
    for text, why in ("iree: {}", "tracked_release_tag"), ("iree: [", TRACKING), ("iree: {tracked_release_tag: v1.0.0, upstream_repo: ../x}", "OWNER/NAME"):
        upstream.put(TRACKING, text)
        assert why in upstream.run("ci", "release-status", "--offline", status=1).stderr


@needs_shared
def test_merlins_own_tracking_file(space):
    assert pairs(space.use_merlin().run("ci", "release-status", "--offline").stdout)["tracked"] == "v3.9.0"
