"""Runs on FireSim and on Chipyard's simulators."""

import hashlib
import json
import os
import signal

import pytest
from board.test_runtimes import native
from chipyard.rig import GOOD_ROWS, HANG, NAME, write
from harness import SOURCE, STOCK, eventually

OTHER = {"recipe_name": "other", "TARGET_CONFIG": "OtherV256D64Config"}


def test_a_bare_metal_program_gives_a_result_that_names_its_hardware(fpga):
    space = fpga.space.mount()
    program = fpga.program("my bench; $x")
    job = space.write("backends/opu/run", program)
    assert space.wait(job) == "done", space.read(f"jobs/{job}/status")
    result = json.loads(space.read(f"results/{job}.json"))
    assert (result["backend"], result["verdict"], result["target_cycles"]) == ("opu", "passed", 5000000000)
    assert result["measurements"] == [{"name": "mlp", "unit": "cycles", "mean": 200, "samples": [100, 300]}]
    assert [row["name"] for row in result["dispatches"]] == ["hot", "cold"]
    hardware = result["hardware"]
    assert hardware["name"] == NAME and hardware["bitstream_sha256"] == hashlib.sha256(fpga.tarballs()[0].read_bytes()).hexdigest()
    assert (hardware["commits"]["chipyard"], hardware["commits"]["generators/saturn"]) == (fpga.upstream.pinned, fpga.upstream.saturn)
    assert GOOD_ROWS in space.read(f"jobs/{job}/log") and "\033" not in space.read(f"jobs/{job}/log")
    assert fpga.calls()[1:] == ["infrasetup", "runworkload"]
    assert not list(fpga.deploy.glob("workloads/*")) and not (fpga.deploy / "config_runtime.yaml").exists()
    assert "hot" in space.read("reports/index.html")


def test_good_numbers_and_a_bad_exit_are_kept_apart(fpga):
    program = fpga.program(code=1)
    assert "accept_exit=1" in fpga.fails("run", "opu", program)
    assert fpga.results()[0]["measurements"][0]["mean"] == 200
    fpga.space.run("backend", "config", "opu", "accept_exit", "1")
    fpga.do("run", "opu", program)
    assert "*** FAILED *** (code = 1)" in fpga.space.status()["verdict"]
    assert (fpga.results()[0]["verdict"], fpga.results()[0]["accepted"]) == ("failed", True)
    assert "code = 5" in fpga.fails("run", "opu", fpga.program(code=5))
    assert "code = 1" in fpga.fails("run", "opu", fpga.program(text="no numbers\n", code=1))


def test_a_run_that_never_starts_does_not_take_the_last_log(fpga):
    fpga.do("run", "opu", fpga.program())
    fpga.habits("never-start")
    assert "no fresh uartlog" in fpga.fails("run", "opu", "bench")
    assert not fpga.results()


def test_cancel_kills_the_simulation_and_keeps_its_log(fpga):
    hung = fpga.start("run", "opu", fpga.program("hang", HANG, -1))
    fpga.await_log(hung, "stuck_matmul")
    fpga.recipe("twin")
    waiting = fpga.space.neighbour()
    waiting.env["PATH"] = fpga.space.env["PATH"]
    write(waiting.root, {"build_tools/hardware/twin.yaml": fpga.space.root / "build_tools/hardware/twin.yaml"})
    second = waiting.detach("chipyard", "--chipyard-root", fpga.root, "run", "twin", fpga.space.root / fpga.program())
    eventually(lambda: "firesim-fpga" in waiting.status(second).get("waiting", ""))
    fpga.space.run("jobs", "cancel", hung)
    assert fpga.space.finish(hung) == "cancelled" and waiting.finish(second) == "done"
    assert fpga.calls()[1:] == ["infrasetup", "runworkload", "kill", "infrasetup", "runworkload"]
    assert 'COMMAND_EXIT_CODE="137"' in (fpga.space.state / f"jobs/{hung}/artifacts/uartlog").read_text()
    assert fpga.results(hung)[0]["verdict"] == "killed"


def test_a_timeout_counts_from_the_start_of_the_simulation(fpga):
    fpga.habits("wait-infrasetup")
    job = fpga.start("run", "opu", fpga.program("hang", HANG, -1), "--timeout", "4s")
    eventually(lambda: float(fpga.space.status(job).get("elapsed_s", 0)) > 4.5)
    fpga.habits()
    fpga.space.run("jobs", "wait", job, status=124)
    assert "the last dispatch entered was stuck_matmul" in fpga.space.status(job)["error"]
    assert not fpga.simulating() and fpga.results(job)[0]["verdict"] == "timeout"


def test_a_simulation_that_outlives_the_manager_is_killed(fpga):
    fpga.habits("crash")
    assert "runworkload failed" in fpga.fails("run", "opu", fpga.program("hang", HANG, -1))
    assert not fpga.simulating()


def test_the_next_job_cleans_up_after_a_dead_one(fpga):
    job = fpga.start("run", "opu", fpga.program("hang", HANG, -1))
    fpga.await_log(job, "stuck_matmul")
    for pid in fpga.space.processes("merlinfs-job"):
        os.kill(pid, signal.SIGKILL)
    assert fpga.space.finish(job) == "lost" and fpga.simulating()
    assert "dirty" in fpga.space.run("backend", "status", "opu").stdout
    fpga.habits("unkillable")
    assert "dirty" in fpga.fails("run", "opu", fpga.program())
    fpga.habits()
    fpga.do("run", "opu", "bench")
    assert fpga.calls()[-3:] == ["kill", "infrasetup", "runworkload"]


def test_max_cycles_and_another_entry(fpga):
    fpga.recipe("other", build=OTHER)
    fpga.with_bitstream("other")
    assert "timed out after 500000" in fpga.fails("run", "opu", fpga.program("hang", "", -1), "--max-cycles", "500000", "--hw-config", "other", status=124)
    assert "OtherV256D64Config" in (fpga.space.home / "fpga").read_text() and fpga.results()[0]["hardware"]["name"] == "other"
    assert "use --timeout" in fpga.fails("run", "opu", "hang", "--max-cycles", str(2**31))
    assert "did you mean 'other'" in fpga.fails("run", "opu", "hang", "--hw-config", "othr")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda lab: write(lab.root, {"generators/saturn/Saturn.scala": "class Faster "}), "Saturn.scala has been edited"),
        (lambda lab: lab.recipe("opu", build={"platform_config_args": {"fpga_frequency": 50, "build_strategy": "AREA"}}), "build settings have changed"),
    ],
)
def test_a_stale_bitstream_runs_only_by_name(fpga, change, why):
    change(fpga)
    assert why in fpga.fails("run", "opu", fpga.program()) and fpga.calls() == ["buildbitstream"]
    fpga.do("run", "opu", "bench", "--hw-config", NAME)
    assert why in fpga.space.status()["warning"] and fpga.standing()["build-bitstream"] == "stale"


def test_a_bitstream_by_hand_of_another_design_runs_only_by_name(fpga):
    fpga.tarballs()[0].with_name("merlinfs.json").unlink()
    fpga.recipe("opu", build={"TARGET_CONFIG": "OtherV256D64Config"})
    assert "another design" in fpga.fails("run", "opu", fpga.program()) and fpga.calls() == ["buildbitstream"]
    fpga.do("run", "opu", "bench", "--hw-config", NAME)


def test_a_recipe_s_vector_length_is_not_another_entry_s(fpga):
    fpga.recipe("other", build=OTHER, vlen=256)
    assert "+zvl128b" in fpga.fails("run", "other", fpga.program(march="rv64gcv_zvl256b"), "--hw-config", NAME)


def test_mistakes_are_refused_before_the_fpga_is_flashed(fpga):
    module = fpga.space.put("m.vmfb", "module")
    assert "no Linux run-time" in fpga.fails("run", "opu", module, "--runtime", ".")
    write(fpga.space.root, {"build/firesim-merlin-release/install/bin/iree-benchmark-module": fpga.space.root / fpga.program()})
    assert "is for bare metal" in fpga.fails("run", "opu", module, "--runtime", "build/firesim-merlin-release")
    assert "is not a module of IREE's" in fpga.fails("run", "opu", module, "--no-check")
    assert "not a 64-bit RISC-V program" in fpga.fails("run", "opu", "/bin/true")
    assert "does not exist" in fpga.fails("run", "opu", "nothing")
    assert "no bare_metal.config" in fpga.fails("run", "opu", "bench", "--sim", "vcs")
    assert "--trace needs VCS" in fpga.fails("run", "opu", "bench", "--trace", status=2)
    assert "needs FireSim" in fpga.fails("run", "gem", module, "--runtime", ".")
    assert "is for Chipyard recipes" in fpga.space.run("run", "host", "bench", "--sim", "vcs", status=2).stderr
    said = fpga.fails("run", "opu", fpga.program(march="rv64gcv_zvl256b"))
    assert "+zvl128b" in said and "RVV_BASELINE" in said
    assert fpga.calls() == ["buildbitstream"]


def test_the_baseline_fits_the_hardware_and_rvv_does_not(fpga):
    space = fpga.with_runtime().space.use_iree()
    assert "--iree-llvmcpu-target-vector-width-in-bytes=16" in fpga.fails("run", "opu", "models/example/layer.mlir", "--hw", "RVV")
    space.run("compile", "models/example/layer.mlir", "--target", "saturn_opu", "--hw", "RVV")
    assert "256 bits" in fpga.fails("run", "opu", "build/compiled_models/example/saturn_opu_RVV_layer/layer.vmfb")
    assert fpga.calls() == ["buildbitstream"]
    fpga.do("run", "opu", "models/example/layer.mlir", "--hw", "RVV_BASELINE,OPU_IM2COL")
    assert fpga.calls()[1:] == ["infrasetup", "runworkload"]
    for result, hw in zip(fpga.results(), ["RVV_BASELINE", "OPU_IM2COL"], strict=True):
        module = (space.root / f"build/compiled_models/example/saturn_opu_{hw}_layer/layer.vmfb").read_bytes()
        assert (result["hw"], result["measurements"][0]["mean"]) == (hw, len(module))
        assert result["artifact_sha256"] == hashlib.sha256(module).hexdigest()


def test_modules_share_a_boot_and_each_has_its_verdict(fpga):
    space = fpga.with_runtime().space
    modules = [space.put("a/it's.vmfb", "123"), space.put("bad.vmfb", "!"), space.put("b/it's.vmfb", "12345")]
    assert "bad is failed: the program exited with status 3" in fpga.fails("run", "opu", *modules)
    found = [(result["model"], result["verdict"], [row["samples"] for row in result["measurements"]]) for result in fpga.results()]
    assert found == [("it's", "passed", [[3]]), ("bad", "failed", []), ("it's", "passed", [[5]])]
    assert fpga.calls()[1:] == ["infrasetup", "runworkload"]
    assert [path.name for path in fpga.root.glob("software/firemarshal/images/firechip/*")] == ["br-base"]


def test_iree_s_own_tool_takes_the_script_and_its_rows_are_read(fpga):
    space = fpga.with_runtime().space.use_iree()
    (space.home / "iree-benchmark-module").symlink_to(native(STOCK, "iree-benchmark-module"))
    space.put("models/portable.yaml", "generic: [--iree-hal-target-backends=vmvx]\n")
    fpga.do("run", "opu", "models/example/layer.mlir", "--target", "portable", "--repetitions", "3", "--min-time", "0.01")
    (measurement,) = fpga.results()[0]["measurements"]
    assert measurement["unit"] == "ns" and len(measurement["samples"]) == 3 and measurement["mean"] > 100


@pytest.mark.parametrize(("words", "binary"), [((), "vcs/simv"), (("--sim", "verilator"), "verilator/simulator")])
def test_rtl_simulators(lab, words, binary):
    lab.do("build-sim", "gem", *words)
    assert lab.status("gem")["build-sim"] == f"done: sims/{binary}-chipyard.harness-GemminiConfig"
    lab.do("run", "gem", lab.program("a 100%: b.elf"), *words)
    (result,) = lab.results()
    assert (result["verdict"], result["measurements"][0]["mean"], result["model"]) == ("passed", 200, "a 100%: b")
    assert result["hardware"]["commits"]["chipyard"] == lab.upstream.pinned
    assert "TIMEOUT_CYCLES=0" in lab.log(lab.space.job()["id"]) and len(lab.calls("make ")) == 1


def test_rtl_verdicts(lab):
    lab.do("run", "gem", lab.program(), "--trace")
    assert lab.results()[0]["target_cycles"] == 4711
    assert "tohost = 1" in lab.fails("run", "gem", lab.program(code=1))
    lab.space.run("backend", "config", "gem", "accept_exit=1")
    lab.do("run", "gem", "bench")
    lab.program("hang", HANG, -1)
    assert "(timeout)" in lab.fails("run", "gem", "hang", "--max-cycles", "1000000", status=124)
    assert "stuck_matmul" in lab.fails("run", "gem", "hang", "--timeout", "3s", status=124)
    assert not lab.space.processes("spike")


@pytest.mark.parametrize("merlin", [None, {"target": "missing"}])
def test_programs_need_no_target(lab, merlin):
    lab.recipe("gem", mode="bare-metal", firesim=None, bare_metal={"config": "GemminiConfig"}, merlin=merlin)
    lab.do("run", "gem", lab.program("a"), lab.program("b"))
    assert [lab.results(child)[0]["model"] for child in lab.space.job()["children"]] == ["a", "b"]


def test_a_recipe_with_both_takes_vcs_unless_told(fpga):
    fpga.recipe("opu", bare_metal={"config": "GemminiConfig"})
    simulators = []
    for words in (), ("--sim", "firesim"):
        fpga.do("run", "opu-board", fpga.program(), *words)
        simulators.append(fpga.results()[0]["hardware"]["simulator"])
    assert simulators == ["vcs", "firesim"]


def test_a_dry_run_changes_nothing(fpga):
    before = sorted(fpga.root.rglob("*"))
    for words in ("run", "opu", fpga.program()), ("run", "gem", "bench"), ("build-bitstream", "opu"), ("checkout", "opu"), ("all", "opu"):
        assert "\n+ " in "\n" + fpga.do("--dry-run", *words).stdout
    assert sorted(fpga.root.rglob("*")) == before and fpga.calls() == ["buildbitstream"]


def test_check_regressions_compares_runs_whose_exit_is_accepted(fpga):
    space = fpga.space.mount()
    space.run("backend", "config", "opu", "accept_exit=1")
    for cycles, status in (100, 0), (100, 0), (200, 1):
        program = fpga.program(text=f"CSV, mlp, OPU, {cycles}, 0, 0, 0, 0, {cycles}\n", code=1)
        done = space.execute([SOURCE / "contrib/check-regressions", space.mnt, "opu", program], status=status)
    assert "100% slower" in done.stderr


def variants(results):
    return [result["variant"] for result in results]


def test_modules_of_one_name_in_one_boot_keep_their_own_variants(fpga):
    space = fpga.with_runtime().space.use_iree()
    space.run("compile", "models/example/layer.mlir", "--target", "saturn_opu", "--hw", "RVV_BASELINE,OPU_IM2COL")
    fpga.do("run", "opu", *(f"build/compiled_models/example/saturn_opu_{hw}_layer/layer.vmfb" for hw in ("RVV_BASELINE", "OPU_IM2COL")))
    assert variants(fpga.results()) == ["RVV_BASELINE", "OPU_IM2COL"]


def test_one_label_for_several_files_hides_none_of_them(fpga):
    space = fpga.with_runtime().space
    fpga.fails("run", "opu", space.put("a/m.vmfb", "!"), space.put("b/m.vmfb", "12"), "--label", "night")
    assert variants(fpga.results()) == ["from=a,night", "from=b,night"]
    fpga.do("run", "gem", fpga.program("a/p"), fpga.program("b/p"), "--label", "night")
    assert variants(fpga.results(child)[0] for child in space.job()["children"]) == ["from=a,night", "from=b,night"]
    fpga.do("run", "gem", "a/p", "--label", "night")
    assert variants(fpga.results()) == ["night"]


def test_modules_of_one_name_in_an_overlay_are_kept_apart(fpga):
    space = fpga.with_runtime().space
    write(space.root, {"staged/a/m.vmfb": "1", "staged/b/m.vmfb": "12", "staged/n.vmfb": "123", "staged/iree-benchmark-module": fpga.upstream.runtime})
    fpga.do("stage-workload", "opu", "staged")
    fpga.do("run-workload", "opu")
    assert sorted(variants(fpga.results())) == ["default", "from=staged/a", "from=staged/b"]


def test_the_run_time_setting_is_part_of_the_variant(fpga):
    runtime = fpga.space.put("mine/iree-benchmark-module", fpga.upstream.runtime.read_bytes(), 0o755)
    fpga.space.run("backend", "config", "opu", f"runtime={runtime}")
    fpga.do("run", "opu", fpga.space.put("m.vmfb", "1"))
    (result,) = fpga.results()
    assert result["variant"] == f"runtime={result['settings']['runtime']}" == "runtime=mine/iree-benchmark-module"


def test_one_file_is_not_passed_off_as_several_builds(fpga):
    module = fpga.with_runtime().space.put("m.vmfb", "1")
    for path in module, fpga.program():
        assert "a list in --hw is for compiling" in fpga.fails("run", "opu", path, "--hw", "OPU,RVV_BASELINE", status=2)
    assert "did you mean 'saturn_opu'" in fpga.fails("run", "opu", module, "--target", "saturn_op")


def test_a_timeout_in_a_shared_boot_spares_the_staging_and_names_what_hung(fpga):
    space = fpga.with_runtime().space
    space.execute(["riscv64-linux-gnu-gcc", "-static", "-o", "stuck", space.put("stuck.c", "int main(void) { for (;;); }")])
    assert "in stage 'simulate stuck'" in fpga.fails("run", "opu", "stuck", space.put("m.vmfb", "1"), "--timeout", "0.000001s", status=124)
