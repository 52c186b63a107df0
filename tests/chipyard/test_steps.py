"""From configuration to a staged workload, `status` and `all`."""

import json
import os
import shutil
import signal
import tarfile

import pytest
import yaml
from chipyard.rig import HARDWARE, MODULE, NAME, QUINTUPLET, write
from harness import eventually, needs_shared

STEPS = ["build-firemarshal", "configure-firesim", "build-bitstream", "register-hwdb", "stage-workload", "run-workload"]
KINDS = ["build", "build_recipes", "hwdb", "runtime"]


def texts(lab):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in lab.deploy.glob("config_*.yaml")}


def comments(text):
    return [line[line.index("#") :] for line in text.splitlines() if "#" in line]


def children(lab, job="last"):
    return [lab.space.job(child)["command"].split()[1] for child in lab.space.job(job).get("children", [])]


def test_each_step_in_turn_and_then_plain_firesim(lab):
    lab.with_model()
    for step in STEPS[:-1]:
        assert lab.status()["next"].split()[2] == step
        lab.do(step, *([] if step == "build-firemarshal" else ["opu"]))
    assert (lab.deploy / "workloads/merlin-iree/overlay/opt/merlin/bin/iree-benchmark-module").exists()
    lab.by_hand("infrasetup", "runworkload")
    assert lab.standing()["run-workload"] == "done"
    (log,) = lab.deploy.glob("results-workload/*/*/uartlog")
    lab.space.run("results", "import", log)
    (result,) = lab.results()
    assert (result["model"], result["variant"], result["measurements"][0]["mean"], result["hardware"]["name"]) == ("mlp.q.int8", "OPU", 4, NAME)


def test_all_does_only_what_is_missing_or_stale(lab):
    space = lab.with_model().space.mount()
    space.sh("touch $M/chipyard/opu/all && cat $M/chipyard/opu/last/wait")
    assert children(lab) == STEPS and {lab.standing()[step] for step in STEPS} == {"done"}
    assert lab.results(space.job()["children"][-1])[0]["measurements"][0]["mean"] == 4
    lab.do("all", "opu")
    assert children(lab) == []
    space.put(MODULE, "123456")
    assert lab.status()["stage-workload"] == f"stale: {MODULE} has changed"
    lab.do("all", "opu")
    assert children(lab) == STEPS[-2:]
    write(lab.root, {"README": "no source", "generators/saturn/New.scala": "class New "})
    lab.do("all", "opu")
    assert children(lab) == ["build-bitstream", "register-hwdb", "run-workload"]
    write(lab.root, {"generators/saturn/New.scala": "class Newer "})
    assert lab.status()["build-bitstream"] == "stale: generators/saturn/New.scala has been edited"
    assert lab.calls().count("buildbitstream") == 2
    space.sh("grep -r . $M/chipyard $M/hwdb >/dev/null")


def test_the_steps_after_a_failed_one_are_still_to_do(lab):
    lab.with_model().habits("miss-timing")
    lab.fails("all", "opu")
    standing = lab.standing()
    assert [standing[step] for step in STEPS] == ["done", "done", "failed", "to do", "to do", "to do"]


def test_a_watcher_of_status_hears_a_step_end(lab):
    space = lab.space.mount()
    watcher = space.spawn(["inotifywait", "-e", "close_write", "--format", "%e", space.mnt / "chipyard/opu/status"])
    assert "Watches established" in watcher.stderr.readline() + watcher.stderr.readline()
    lab.do("configure-firesim", "opu")
    assert "CLOSE_WRITE" in watcher.communicate(timeout=30)[0]


def test_a_directory_that_is_open_when_the_mount_ends_is_no_leak(space):
    with os.scandir(space.mount().mnt / "hwdb"):
        space.unmount()
    assert not list((space.base / "reports").iterdir())  # the sanitizer's


def test_a_step_under_way_is_shown_and_not_started_again(lab):
    space = lab.with_model().space.mount()
    lab.habits("wait-place_design wait-bitstream")
    build = space.write("chipyard/opu/build-bitstream", "--label night")
    eventually(lambda: lab.status()["build-bitstream"].startswith("running: place_design, "), 90)
    chain = lab.start("all", "opu")
    assert lab.start("all", "opu") == chain and lab.status()["next"].startswith("merlinfs jobs wait")
    lab.do("build-sim", "gem")
    lab.habits("wait-bitstream")
    eventually(lambda: lab.log(build).count("phys_opt_design") == 2)
    assert space.status(build)["stage"] == "route_design"
    lab.habits()
    assert space.finish(chain) == "done" and lab.calls() == ["buildbitstream", "infrasetup", "runworkload"]


def test_all_does_not_repeat_a_build_that_is_about_to_end(lab):
    space = lab.with_model().space
    lab.habits("wait-exit")
    lab.await_log(lab.start("build-bitstream", "opu", "--label", "night"), "Build Completed")
    chain = lab.start("all", "opu")
    eventually(lambda: "build-bitstream" in children(lab, chain), 90)
    lab.habits()
    assert space.finish(chain) == "done" and lab.calls().count("buildbitstream") == 1
    space.run("suite", space.put("again.txt", "chipyard build-bitstream opu\n"))
    assert lab.calls().count("buildbitstream") == 2


def test_models_of_a_target_with_a_longer_name_are_not_staged(lab):
    lab.with_model().space.put("models/saturn_opu_big.yaml", "generic: []\n")
    lab.space.put("build/compiled_models/mlp/saturn_opu_big_mlp/mlp.vmfb", "1234")
    lab.do("stage-workload", "opu")
    assert [path.name for path in lab.deploy.glob("workloads/merlin-iree-opu/overlay/**/*.vmfb")] == ["1-mlp.q.int8.vmfb"]


def test_a_module_added_deep_in_the_overlay_makes_it_stale(lab):
    first = lab.with_model().space.put("build/firesim-merlin-release/install/models/a.vmfb", "1")
    os.utime(first.parent, (1, 1))
    lab.do("stage-workload", "opu")
    first.with_name("b.vmfb").write_text("2")
    assert lab.status()["stage-workload"] == "stale: build/firesim-merlin-release/install/models has changed"


def test_cancelling_all_spares_a_build_that_it_only_shared(lab):
    space = lab.with_model().space
    lab.habits("wait-place_design")
    build = lab.start("build-bitstream", "opu")
    chain = lab.start("all", "opu")
    eventually(lambda: build in space.job(chain).get("children", []), 90)
    space.run("jobs", "cancel", chain)
    assert space.finish(chain) == "cancelled"
    lab.habits()
    assert space.finish(build) == "done"


def test_all_finds_what_staging_lacks_before_it_starts_anything(lab):
    space = lab.space.mount()
    assert "runtime=PATH" in space.refused("chipyard/opu/all", "--label x")
    lab.program("build/firesim-merlin-release/install/bin/iree-benchmark-module")
    assert "no model is compiled" in lab.fails("all", "opu")
    space.put(MODULE, (space.root / lab.program(march="rv64gcv_zvl256b")).read_bytes())
    assert "256 bits" in lab.fails("all", "opu")
    space.put(MODULE, "1234")
    assert "is for bare metal" in space.refused("chipyard/opu/all", "--label x")
    assert "is for bare metal" in lab.do("all", "opu", "--dry-run").stdout
    assert "is for bare metal" in lab.fails("all", "opu", "--after", lab.start("validate", "opu"))
    assert not space.calls()


def test_status_shows_the_edits_that_the_last_scan_found(fpga):
    fpga.space.mount()
    saturn = fpga.root / "generators/saturn"
    assert "edits as of 20" in fpga.status()["checkout"]
    write(saturn, {"Saturn.scala": "class Faster "})
    assert "# build-bitstream" in fpga.do("all", "opu", "--dry-run").stdout
    fpga.do("validate", "opu")
    assert fpga.status()["build-bitstream"] == "stale: generators/saturn/Saturn.scala has been edited"
    fpga.git(saturn, "checkout", ".")
    assert "has changed again" in fpga.status()["build-bitstream"]
    fpga.do("validate", "opu")
    assert fpga.standing()["build-bitstream"] == "done"


def test_all_sees_nested_submodules_and_takes_no_failed_scan_for_clean(lab):
    saturn = lab.root / "generators/saturn"
    lab.git(saturn, "submodule", "update", "--init")
    lab.do("build-sim", "gem")
    assert "nothing to do" in lab.do("all", "gem", "--dry-run").stdout
    write(saturn, {"nested/src/main/scala/output/Port.scala": "class Port "})
    lab.do("all", "gem")
    assert children(lab) == ["build-sim"]
    write(lab.root, {".git/index": "junk"})
    assert "git status failed" in lab.fails("all", "gem")


def test_a_chain_and_a_touch_share_one_build(lab):
    lab.with_model().habits("wait-chisel")
    chain = lab.start("all", "opu")
    eventually(lambda: lab.status()["build-bitstream"].startswith("running: chisel"), 90)
    assert lab.start("build-bitstream", "opu") in lab.space.job(chain)["children"]


def test_status_follows_every_change_at_once(lab):
    lab.with_bitstream().space.mount()
    hwdb = lab.deploy / "config_hwdb.yaml"
    good = hwdb.read_text()

    def becomes(step, standing, change):
        lab.status()
        change()
        assert lab.standing()[step] == standing, lab.status()

    becomes("register-hwdb", "failed", lambda: hwdb.write_text("a: [b"))
    becomes("register-hwdb", "stale", lambda: hwdb.write_text(good.replace("firesim.tar", "gone.tar")))
    becomes("register-hwdb", "done", lambda: hwdb.write_text(good))
    becomes("build-firemarshal", "to do", lambda: write(lab.root, {"software/firemarshal/images/firechip/br-base/br-base.img": ""}))
    becomes("build-firemarshal", "done", lambda: write(lab.root, {"software/firemarshal/images/firechip/br-base/br-base-bin": ""}))
    becomes("build-firemarshal", "to do", lambda: (lab.root / "software/firemarshal/images").rename(lab.root / "software/firemarshal/old"))
    becomes("build-bitstream", "stale", lambda: lab.upstream.commit(lab.root / "sims/firesim", {"x": "y"}))
    becomes("build-bitstream", "done", lambda: lab.git(lab.root / "sims/firesim", "checkout", "-q", "HEAD^"))
    becomes("checkout", "done", lambda: lab.git(lab.root / "generators/saturn", "checkout", "-q", "main"))
    becomes("checkout", "to do", lambda: lab.upstream.commit(lab.root / "generators/saturn", {"x": "y"}))
    becomes("build-bitstream", "to do", lambda: lab.tarballs()[0].unlink())
    becomes("configure-firesim", "failed", lambda: lab.recipe("opu", firesim={"runtime": {"a": 1}}))
    becomes("set-path", "to do", lambda: (lab.space.root / ".chipyard_config.json").unlink())


def test_work_by_hand_counts(lab):
    lab.do("configure-firesim", "opu")
    lab.habits("miss-timing")
    assert "missed timing at 60 MHz" in lab.fails("build-bitstream", "opu")
    assert lab.space.status()["outcome"] == "missed timing" and lab.status()["build-bitstream"].startswith("failed: missed timing")
    lab.habits()
    lab.by_hand("buildbitstream -t 2099-01-01--00-00-00")
    shutil.copy(lab.deploy / "built-hwdb-entries" / NAME, lab.deploy / "config_hwdb.yaml")
    assert "by hand" in lab.status()["build-bitstream"] and lab.standing()["register-hwdb"] == "done"
    lab.space.sh("RISCV=x make CONFIG=GemminiConfig", cwd=lab.root / "sims/verilator")
    assert lab.standing("gem")["build-sim"] == "done"


def test_work_under_way_by_hand_is_shown_and_left_alone(lab):
    lab.with_model().space.mount()
    lab.do("configure-firesim", "opu")
    lab.habits("wait-place_design")
    manager = lab.begin_by_hand("buildbitstream")
    eventually(lambda: lab.status()["build-bitstream"].startswith("running: place_design"))
    assert "is being built" in lab.fails("all", "opu")
    lab.habits()
    assert manager.wait() == 0 and lab.standing()["build-bitstream"] == "done"
    lab.do("register-hwdb", "opu")
    lab.do("stage-workload", "opu", lab.program("hang", "", -1))
    lab.begin_by_hand("infrasetup", "runworkload")
    eventually((lab.space.home / "driver.pid").exists)
    assert lab.standing()["run-workload"] == "running"
    assert "started by hand" in lab.fails("run", "opu", lab.program()) and lab.simulating()


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda lab: lab.recipe("opu", build={"TARGET_CONFIG": "FireSimOPUV128D64Confg"}), "the nearest is FireSimOPUV128D64Config"),
        (lambda lab: lab.recipe("opu", build={"PLATFORM_CONFIG": "BaseU250Config_WithMore"}), "the class WithMore"),
        (lambda lab: (lab.space.home / "login-bin/vivado").unlink(), "vivado is not on the PATH"),
        (lambda lab: write(lab.root, {"env.sh": "return 1"}), "RISCV"),
        (lambda lab: (lab.root / "sims/firesim/env.sh").unlink(), "firesim-setup.sh"),
    ],
)
def test_what_would_fail_hours_later_fails_first(lab, damage, why):
    damage(lab)
    assert why in lab.fails("build-bitstream", "opu") and not lab.calls()


def test_a_bitstream_has_a_record_and_only_its_own_recipe_registers_it(lab):
    assert "build-bitstream opu" in lab.fails("register-hwdb", "opu")
    lab.do("build-bitstream", "opu")
    (tarball,) = lab.tarballs()
    record = json.loads(tarball.with_name("merlinfs.json").read_text())
    assert record["settings"]["platform_config_args"]["fpga_frequency"] == 60 and record["commits"]["generators/saturn"] == lab.upstream.saturn
    decoys = [f"2099-01-01--00-00-00-{NAME}-2/cl_{QUINTUPLET}/firesim.tar.gz", f"2099-01-01--00-00-00-x-{NAME}/cl_{QUINTUPLET}/firesim.tar.gz"]
    decoys += [f"2099-01-02--00-00-00-{NAME}/cl_{QUINTUPLET.replace('u250', 'u280')}/firesim.tar.gz", f"2099-01-03--00-00-00-{NAME}/cl_{QUINTUPLET}/vivado.log"]
    write(lab.deploy / "results-build", dict.fromkeys(decoys, "decoy"))
    lab.do("register-hwdb", "opu")
    assert lab.config("hwdb")[NAME]["bitstream_tar"] == f"file://{tarball}"
    lab.recipe("opu", build={"platform_config_args": {"fpga_frequency": 50, "build_strategy": "TIMING"}})
    assert lab.standing()["build-bitstream"] == "stale" and "present settings" in lab.fails("register-hwdb", "opu")


def test_hwdb_follows_outside_edits(lab):
    space = lab.space.mount()
    watcher = space.spawn(["inotifywait", "-e", "create", "--format", "%f", space.mnt / "hwdb"])
    assert "Watches established" in watcher.stderr.readline() + watcher.stderr.readline()
    write(lab.deploy, {"config_hwdb.yaml": "a: &a {bitstream_tar: 'file:///x y', custom_runtime_config: }\n"})
    assert watcher.communicate()[0] == "a\n"
    assert yaml.safe_load(space.read("hwdb/a")) == lab.config("hwdb")
    write(lab.deploy, {"config_hwdb.yaml": "b: {agfi: '010'}\n"})
    assert os.listdir(space.mnt / "hwdb") == ["b"] and yaml.safe_load(space.read("hwdb/b")) == {"b": {"agfi": "010"}}


@needs_shared
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff# é\r\n" + text.replace("\n", "\r\n").rstrip()], ids=["clean", "windows"])
def test_real_files_keep_every_comment_and_entry(lab, save):
    lab.use_real_files()
    before = {}
    for kind in KINDS:
        sample = HARDWARE / ("chipyard" if kind == "hwdb" else "firesim/deploy/sample-backup-configs") / f"sample_config_{kind}.yaml"
        before[kind] = save(sample.read_text())
        (lab.deploy / f"config_{kind}.yaml").write_bytes(before[kind].encode())
    lab.do("configure-firesim", "opu")
    lab.by_hand("buildbitstream")
    lab.do("register-hwdb", "opu")
    for kind in KINDS:
        after = (lab.deploy / f"config_{kind}.yaml").read_bytes().decode()
        assert comments(after) == comments(before[kind]) and ("\r" in after) == (after.count("\r\n") == after.count("\n"))
        assert kind in ("build", "runtime") or after.startswith(before[kind])
    once = texts(lab)
    lab.do("configure-firesim", "opu")
    lab.do("register-hwdb", "opu")
    assert texts(lab) == once
    lab.do("stage-workload", "opu", lab.program())
    lab.by_hand("infrasetup", "runworkload")
    assert lab.standing()["run-workload"] == "done"


@needs_shared
@pytest.mark.parametrize("name", ["saturn_opu_u250", "gemmini_u250", "gemmini_mx"])
def test_the_built_in_recipes_load_in_firesim(lab, name):
    lab.use_real_files()
    lab.do("configure-firesim", name)
    lab.by_hand("buildbitstream")
    lab.do("register-hwdb", name)
    assert lab.config("runtime")["target_config"]["default_hw_config"] in lab.config("hwdb")


def test_the_site_s_settings_and_recipes_are_kept(lab):
    site = lab.space.base / "site.yaml"
    site.write_text(f"run_farm:\n  recipe_arg_overrides:\n    default_simulation_dir: {lab.space.base}/runs # ours\n")
    site.chmod(0o664)
    (lab.deploy / "config_runtime.yaml").symlink_to(site)
    theirs = f"{NAME}:\n  TARGET_CONFIG: Mine\n"
    write(lab.deploy, {"config_build_recipes.yaml": theirs, "config_build.yaml": "builds_to_run:\n- a # first\n# between\n- b\n"})
    assert "left alone" in lab.do("configure-firesim", "opu").stdout
    assert (lab.deploy / "config_build_recipes.yaml").read_text() == theirs
    assert (lab.deploy / "config_build.yaml").read_text().startswith(f"builds_to_run:\n# - a # first\n# between\n# - b\n- {NAME}\n")
    assert (lab.deploy / "config_runtime.yaml").is_symlink() and site.stat().st_mode & 0o777 == 0o664
    lab.with_bitstream().do("run", "opu", lab.program())
    assert (lab.space.base / "runs/sim_slot_0/uartlog").exists()


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("workload: [\n", "not valid YAML"),
        ("- a\n", "must be a mapping"),
        ("target_config: 3\n", "must be a mapping"),
        ("run_farm: {recipe_arg_overrides: {default_simulation_dir: /a b}}\n", "unquoted"),
        ("target_config: {default_hw_config: &x old}\nother: *x\n", "by hand"),
    ],
)
def test_a_damaged_file_is_refused_before_any_is_changed(lab, text, why):
    write(lab.deploy, {"config_runtime.yaml": text})
    before = texts(lab)
    assert why in lab.fails("configure-firesim", "opu") and texts(lab) == before


def test_two_recipes_do_not_share_a_workload(fpga):
    space = fpga.space
    fpga.recipe("twin", workload={"command": "/opt/merlin/run.sh \"it's\" && poweroff -f"})
    write(fpga.deploy, {"workloads/merlin-iree/overlay/precious": "x"})
    space.put("one/old", "")
    space.put("one/run.sh", "#!/bin/sh\nls $(dirname $0); echo CSV, one, v, 1, 0, 0, 0, 0, 1\n")
    space.put("two/run.sh", '#!/bin/sh\necho "got $1"; exit 7\n')
    fpga.do("stage-workload", "opu", "one")
    (space.root / "one/old").unlink()
    assert fpga.standing()["stage-workload"] == "stale"
    fpga.do("stage-workload", "opu", "one")
    fpga.do("stage-workload", "twin", "two")
    assert "\nold\n" not in fpga.do("run-workload", "opu").stdout and fpga.results()[0]["model"] == "one"
    said = fpga.fails("run-workload", "twin")
    assert "got it's" in said and "exited with status 7" in said and fpga.standing("twin")["run-workload"] == "failed"
    assert list(fpga.deploy.glob("workloads/merlin-iree/overlay.before*/precious"))
    assert "overlaps" in fpga.fails("stage-workload", "twin", fpga.deploy / "workloads/merlin-iree/overlay")


def test_staging_again_keeps_what_was_added_by_hand(lab):
    lab.space.put("one/run.sh", "#!/bin/sh\n")
    for _ in range(2):
        lab.do("stage-workload", "opu", "one")
    assert not list(lab.deploy.glob("workloads/*before*"))
    write(lab.deploy, {"workloads/merlin-iree/overlay/opt/merlin/mine": "precious"})
    assert "edited by hand" in lab.do("stage-workload", "opu", "one").stdout
    assert [path.read_text() for path in lab.deploy.glob("workloads/*before*/overlay/opt/merlin/mine")] == ["precious"]


def test_all_stages_a_large_overlay_afresh_after_any_change(fpga):
    write(fpga.space.root / "one", {"run.sh": "#!/bin/sh\n", **{f"data/{number:03}": "" for number in range(100)}})
    fpga.do("stage-workload", "opu", "one")
    fpga.do("all", "opu")
    assert "stage-workload" not in children(fpga)
    (fpga.space.root / "one/data/099").rename(fpga.space.root / "one/data/new")
    fpga.do("all", "opu")
    with tarfile.open(next(fpga.root.rglob("merlin-iree-opu.img"))) as image:
        assert {"new", "099"} & {os.path.basename(name) for name in image.getnames()} == {"new"}


def test_a_wrong_overlay_leaves_the_staged_workload(fpga):
    fpga.do("stage-workload", "opu", fpga.program())
    assert "has nothing to run" in fpga.fails("stage-workload", "opu", fpga.space.put("notes.txt", ""))
    assert "no Linux run-time" in fpga.fails("stage-workload", "opu", fpga.space.put("m.vmfb", ""))
    assert "+zvl128b" in fpga.fails("stage-workload", "opu", fpga.program("wide", march="rv64gcv_zvl256b"))
    fpga.do("run-workload", "opu")
    assert fpga.results()[0]["measurements"][0]["mean"] == 200


@pytest.mark.parametrize("mishap", ["marshal fails", "copying fails", "cancelled", "killed"])
def test_a_failed_staging_leaves_the_last_workload(fpga, mishap):
    space = fpga.with_model().space
    fpga.do("stage-workload", "opu")
    space.put("new/run.sh", "#!/bin/sh\n")
    if mishap == "copying fails":
        (space.root / "new/link").symlink_to("nowhere")
    fpga.habits("bad-marshal" if mishap == "marshal fails" else "wait-marshal")
    job = fpga.start("stage-workload", "opu", "new")
    if "fails" not in mishap:
        eventually(lambda: len(fpga.calls("marshal build")) == 2)
    if mishap == "cancelled":
        space.run("jobs", "cancel", job)
    if mishap == "killed":
        for pid in space.processes("merlinfs-job"):
            os.kill(pid, signal.SIGKILL)
        assert space.finish(job) == "lost"
        fpga.habits("bad-marshal")
        job = fpga.start("stage-workload", "opu", "new")
    assert space.finish(job) != "done"
    fpga.do("run-workload", "opu")
    assert fpga.results()[0]["measurements"][0]["mean"] == 4 and not list(fpga.root.rglob(".merlinfs-previous"))


def test_a_workload_whose_module_was_compiled_again_does_not_run(fpga):
    fpga.with_model().habits("wait-marshal")
    job = fpga.start("stage-workload", "opu")
    eventually(lambda: fpga.calls("marshal build"))
    fpga.space.put(MODULE, "123456")
    fpga.habits()
    assert fpga.space.finish(job) == "done"
    advice = fpga.fails("run-workload", "opu")
    assert f"{MODULE} has changed" in advice
    fpga.space.sh(advice.split("`")[1])
    (fpga.space.root / MODULE).unlink()
    fpga.do("run-workload", "opu")
    assert fpga.results()[0]["measurements"][0]["mean"] == 6


def test_only_the_overlay_s_own_script_counts_however_it_was_saved(fpga):
    script = "\ufeff#!/bin/sh\r\necho CSV, one, v, 7, 0, 0, 0, 0, 7\r\nexit 0\r\n"
    fpga.space.put("one/scripts/run.sh", script)
    assert "has nothing to run" in fpga.fails("stage-workload", "opu", "one")
    fpga.do("stage-workload", "opu", "one/scripts/run.sh")
    fpga.do("run-workload", "opu")
    assert fpga.results()[0]["measurements"][0]["mean"] == 7


def test_all_refuses_a_simulator_that_the_recipe_lacks(lab):
    assert "no steps for firesim" in lab.fails("all", "gem", "--sim", "firesim")
    assert "no steps for vcs" in lab.fails("all", "opu", "--sim", "vcs")


def test_staging_says_what_is_missing(lab):
    assert "build --profile firesim" in lab.fails("stage-workload", "opu")
    assert "stage-workload opu" in lab.fails("run-workload", "opu")
    lab.program("build/firesim-merlin-release/install/bin/iree-benchmark-module")
    assert "is for bare metal" in lab.fails("stage-workload", "opu")
    lab.space.run("backend", "config", "opu", "runtime", lab.upstream.runtime)
    assert "nothing to run" in lab.fails("stage-workload", "opu")
    assert not lab.calls("marshal ") and not (lab.deploy / "workloads").exists()


def test_firemarshal_gets_its_submodules(lab):
    lab.git(lab.root / "software/firemarshal", "submodule", "deinit", "--all")
    lab.do("build-firemarshal")
    assert lab.calls("marshal ") == ["build br-base.json", "install br-base.json"]


def test_merlin_s_benchmarks_are_built_and_swept(fpga):
    space = fpga.space
    samples = "runtime/plugins/merlin-samples/SaturnOPU/simple_embedding_ukernel"
    names = {"bench_model_a_opu": 1, "bench_model_a_rvv": 2, "bench_model_b_opu": 3, "bench_mm_other_opu": 4}
    rules = "".join(f"add_custom_command(OUTPUT {name} COMMAND cp {space.root}/{name}.elf {name})\n" for name in names)
    rules += f"add_custom_target(benchmark_models DEPENDS {' '.join(list(names)[:3])})\nadd_custom_target(others DEPENDS bench_mm_other_opu)\n"
    for name, cycles in names.items():
        fpga.program(f"{name}.elf", f"CSV, m, v, {cycles}, 0, 0, 0, 0, {cycles}\n")
    write(space.root / "third_party/iree_bar", {"CMakeLists.txt": f"cmake_minimum_required(VERSION 3.20)\nproject(x NONE)\nadd_subdirectory(s {samples})\n", "s/CMakeLists.txt": rules})
    write(space.root, {"build_tools/firesim/riscv_firesim.toolchain.cmake": "", "build/host-vanilla-release/install/bin/iree-compile": "#!/bin/sh\n"})
    write(space.root, {"toolchain/bin/clang": "#!/bin/sh\n"})
    space.env["RISCV_TOOLCHAIN_ROOT"] = str(space.root / "toolchain")
    space.run("build", "--profile", "firesim", "--config", "release", "--cmake-target", "others")
    fpga.do("run", "opu", "--cmake-target", "benchmark_models", "--only", "*_opu")
    results = [json.loads(path.read_text()) for path in (space.state / "results").iterdir()]
    assert {result["model"]: result["measurements"][0]["mean"] for result in results} == {"bench_model_a_opu": 1, "bench_model_b_opu": 3}
    assert "none matches" in fpga.fails("run", "opu", "--cmake-target", "benchmark_models", "--no-build", "--only", "x")
    assert "--cmake-target" in fpga.fails("run", "opu", status=2)
