"""The path, `info`, `validate` and `checkout`, on real repositories."""

import json
import shutil
import subprocess

import pytest
from chipyard.rig import write


def head(lab, path="."):
    return lab.git(lab.root / path, "rev-parse", "HEAD")


def pin_fork(lab, sha=None):
    fork = {"sha": sha or lab.upstream.forked, "branch": "main", "repo": f"file://{lab.upstream.base}/fork"}
    lab.recipe("fork", chipyard={"branch": "main", "sha": lab.upstream.old}, submodules={"saturn": fork, "gemmini": {}})


def test_the_path_comes_from_the_option_the_variable_or_the_file(lab):
    space = lab.space.mount()
    other = lab.upstream.clone(space.base / "other")
    space.put(".chipyard_config.json", '{"mine": 1}')
    assert space.read("chipyard/path") == "" and lab.status()["next"].startswith("merlinfs chipyard set-path")
    assert lab.standing()["build-bitstream"] == "to do" and not list((space.mnt / "hwdb").iterdir())
    assert "set-path" in space.refused("chipyard/opu/validate", "--label x")
    space.sh(f"printf '\\xef\\xbb\\xbf {lab.root} \\r\\n\\r\\n' > $M/chipyard/path")
    assert json.loads((space.root / ".chipyard_config.json").read_text()) == {"mine": 1, "chipyard_root": str(lab.root)}
    assert lab.upstream.pinned in space.read("chipyard/info") and lab.standing()["checkout"] == "done"
    assert lab.upstream.tip in lab.do("info", env={"CHIPYARD_ROOT": str(other)}).stdout
    assert lab.upstream.pinned in lab.do("--chipyard-root", lab.root, "info", env={"CHIPYARD_ROOT": str(other)}).stdout


@pytest.mark.parametrize(("name", "why"), [("missing", "does not exist"), ("home", "not a Chipyard"), ("with space", "unquoted"), ("a$(b)", "unquoted")])
def test_a_wrong_path_is_refused(lab, name, why):
    if "unquoted" in why:
        (lab.space.base / name / "sims").mkdir(parents=True)
    assert why in lab.fails("set-path", lab.space.base / name)
    assert lab.status()["set-path"] == f"done: {lab.root}"


def test_validate(lab):
    assert f"ok generators/saturn {lab.upstream.saturn}" in lab.do("validate", "opu").stdout
    assert "board" in lab.do("validate", "spacemit_x60").stdout
    write(lab.root, {"generators/saturn/Saturn.scala": "edited"})
    assert "modified generators/saturn: Saturn.scala" in lab.do("validate", "opu-board").stdout
    lab.upstream.commit(lab.root / "sims/firesim", {"x": "y"})
    write(lab.root, {"software/firemarshal/linux/leaf.txt": "edited"})
    said = lab.do("validate", "opu").stdout
    assert "moved sims/firesim" in said and "modified software/firemarshal/linux: leaf.txt" in said
    pin_fork(lab)
    shutil.rmtree(lab.root / ".conda-env")
    said = lab.fails("validate", "fork")
    for problem in "chipyard is at", "generators/saturn is at", "generators/gemmini is not initialised", "missing sysroot":
        assert problem in said


def test_packed_refs_and_sparse_checkouts_are_read(lab):
    lab.git(lab.root, "checkout", "-q", "-b", "mine")
    lab.git(lab.root, "pack-refs", "--all")
    lab.git(lab.root, "sparse-checkout", "set", "sims", "generators")
    assert f"branch mine\ncommit {lab.upstream.pinned}" in lab.do("info").stdout
    lab.do("validate", "opu")


@pytest.mark.parametrize("options", [(), ("--depth=1",)])
def test_checkout_of_a_fresh_clone(lab, options):
    shutil.rmtree(lab.root)
    lab.upstream.clone(lab.root, *options)
    lab.git(lab.root, "config", "submodule.generators/gemmini.update", "none")
    pin_fork(lab)
    lab.do("checkout", "fork")
    assert (head(lab), head(lab, "generators/saturn")) == (lab.upstream.old, lab.upstream.forked)
    assert lab.git(lab.root, "remote", "get-url", "origin").endswith("/chipyard")
    trees = {str(path.parent.relative_to(lab.root)) for path in lab.root.glob("*/**/.git")}
    assert trees == {"generators/saturn", "generators/saturn/nested", "generators/gemmini", "generators/gemmini/software/gemmini-rocc-tests"}
    assert lab.standing("fork")["checkout"] == "done"


def test_checkout_there_and_back_keeps_results_and_commits(lab):
    lab.with_bitstream()
    write(lab.root, {"notes.txt": "mine"})
    mine = lab.upstream.commit(lab.root / "generators/saturn", {"Mine.scala": "on no branch"})
    pin_fork(lab, lab.upstream.forked[:9])
    lab.do("checkout", "fork")
    assert lab.git(lab.root / "generators/saturn", "branch", "--contains", mine).startswith("merlinfs/kept-")
    assert lab.standing()["checkout"] == "to do" and "checkout opu" in lab.fails("all", "opu")
    lab.do("checkout", "opu")
    assert lab.standing()["build-bitstream"] == lab.standing()["register-hwdb"] == "done"
    assert (lab.root / "notes.txt").read_text() == "mine" and not lab.git(lab.root, "stash", "list")


def test_a_stash_does_not_count_as_keeping_a_commit(lab):
    mine = lab.upstream.commit(lab.root, {"Mine.scala": "on no branch"})
    write(lab.root, {"README": "edited"})
    lab.git(lab.root, "stash")
    lab.do("checkout", "opu")
    lab.git(lab.root, "stash", "pop")
    assert lab.git(lab.root, "branch", "--contains", mine).startswith("merlinfs/kept-")


@pytest.mark.parametrize("path", ["README", "generators/saturn/Saturn.scala", "software/firemarshal/linux/leaf.txt"])
def test_checkout_refuses_changes(lab, path):
    write(lab.root, {path: "edited"})
    pin_fork(lab)
    assert f"{path} has uncommitted changes" in lab.fails("checkout", "fork")
    assert head(lab) == lab.upstream.pinned and (lab.root / path).read_text() == "edited"


def test_checkout_spares_an_ignored_file_that_the_commit_has(lab):
    lab.git(lab.root, "checkout", "-q", "-b", "side")
    lab.recipe("side", chipyard={"sha": lab.upstream.commit(lab.root, {"ignored.txt": "theirs"})})
    lab.git(lab.root, "checkout", "-q", lab.upstream.pinned)
    write(lab.root, {"ignored.txt": "a result"})
    assert "ignored.txt" in lab.fails("checkout", "side")
    assert (lab.root / "ignored.txt").read_text() == "a result"


def test_a_commit_that_cannot_be_fetched_fails(lab):
    pin_fork(lab, "1" * 40)
    assert "cannot get the commit" in lab.fails("checkout", "fork")


def test_a_step_that_waited_checks_the_pins_again(lab):
    lab.habits("wait-route_design")
    pin_fork(lab)
    build = lab.start("build-bitstream", "opu")
    lab.await_log(build, "route_design")
    checkout = lab.start("checkout", "fork")
    late = lab.start("build-sim", "gem", "--after", checkout)
    assert lab.space.status(checkout)["state"] == "queued" and head(lab) == lab.upstream.pinned
    lab.habits()
    assert [lab.space.finish(job) for job in (build, checkout, late)] == ["done", "done", "failed"]
    assert "checkout gem" in lab.space.status(late)["error"] and not lab.calls("make ")


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"firesim": None}, "no firesim.build_recipe"),
        ({"build": {"TARGET_CONFIG": "A-B"}}, "without dashes"),
        ({"build": {"recipe_name": "a;b"}}, "unquoted"),
        ({"build": {"platform_config_args": {"fpga_frequency": 301, "build_strategy": "TIMING"}}}, "up to 300"),
        ({"build": {"platform_config_args": {"fpga_frequency": 30, "build_strategy": "TIMNG"}}}, "did you mean 'TIMING'"),
        ({"build": {"TARGET_PROJECT_MAKEFRAG": "nowhere"}}, "TARGET_PROJECT_MAKEFRAG"),
        ({"chipyard": {"sha": "--upload-pack=x"}}, "hexadecimal"),
    ],
)
def test_a_bad_recipe_is_refused_at_once(lab, changes, why):
    lab.recipe("bad", **changes)
    assert why in lab.fails("build-bitstream", "bad") and not lab.space.calls()


@pytest.mark.parametrize("path", ["generators/saturn", "software/firemarshal/linux"])
def test_checkout_finishes_a_clone_that_stopped_before_its_files(lab, path):
    module = lab.root / path
    files = [file for file in module.iterdir() if file.name != ".git"]
    subprocess.run(["rm", "-r", *files, lab.git(module, "rev-parse", "--absolute-git-dir") + "/index"], check=True)
    lab.git(lab.root, "status")
    if path == "generators/saturn":
        assert lab.status()["checkout"] == "to do: generators/saturn is cloned but not checked out"
        assert "modified" not in lab.fails("validate", "opu")
    lab.do("checkout", "opu")
    assert all(file.exists() for file in files) and lab.standing()["checkout"] == "done"


@pytest.mark.parametrize("command", ["mv", "cp -a"])
def test_the_config_files_follow_a_chipyard_to_its_new_place(lab, command):
    lab.do("configure-firesim", "opu")
    lab.with_bitstream()
    old, lab.root = lab.root, lab.space.base / "new"
    lab.deploy = lab.root / "sims/firesim/deploy"
    subprocess.run([*command.split(), old, lab.root], check=True)
    lab.do("set-path", lab.root)
    assert lab.standing()["configure-firesim"] == "to do"
    for step in "configure-firesim", "register-hwdb":
        lab.do(step, "opu")
    assert [path.name for path in lab.deploy.glob("config_*.yaml") if f"{old}/" in path.read_text()] == []
    lab.space.run("run", "opu", lab.program())
    assert old.exists() == (command != "mv") and not (old / "sims/firesim/deploy/run-dir").exists()
