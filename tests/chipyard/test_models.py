"""Models that stock IREE compiles, packed with the player, on the stand-ins that run the real Spike."""

import json
import re
import struct
import subprocess

import pytest
from chipyard.rig import write
from chipyard.test_linux import artifacts
from harness import STOCK
from player.rig import JUMP_TO_ITSELF, ROCC

# Three dispatches. Without its `loc`, IREE gives each of them the function's line.
NET = """func.func @net(%x: tensor<4x16xf32>, %w: tensor<16x16xf32>) -> tensor<4x16xf32> {
  %doubled = arith.addf %x, %x : tensor<4x16xf32>
  %first = util.optimization_barrier %doubled : tensor<4x16xf32>
  %less = arith.subf %first, %x : tensor<4x16xf32>
  %second = util.optimization_barrier %less : tensor<4x16xf32>
  %zero = arith.constant dense<0.0> : tensor<4x16xf32>
  %y = linalg.matmul ins(%second, %w : tensor<4x16xf32>, tensor<16x16xf32>) outs(%zero : tensor<4x16xf32>) -> tensor<4x16xf32>
  return %y : tensor<4x16xf32>
} loc(unknown)
"""
QUANTIZE = """func.func @quantize(%x: tensor<64xf32>) -> tensor<64xi8> {
  %y = arith.fptosi %x : tensor<64xf32> to tensor<64xi8>
  return %y : tensor<64xi8>
}
"""
LARGE = """func.func @large(%x: tensor<1xf32>) -> tensor<1xf32> {
  %one = arith.constant 1.0 : f32
  %ones = flow.tensor.splat %one : tensor<786432xf32>
  %kept = util.optimization_barrier %ones : tensor<786432xf32>
  %last = tensor.extract_slice %kept[786431] [1] [1] : tensor<786432xf32> to tensor<1xf32>
  %y = arith.addf %last, %x : tensor<1xf32>
  return %y : tensor<1xf32>
}
"""
BRANCHING = """func.func @branching(%x: tensor<1xf32>) -> tensor<1xf32> {
  %first = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %square = arith.mulf %x, %x : tensor<1xf32>
  %value = tensor.extract %square[%first] : tensor<1xf32>
  %is_small = arith.cmpf olt, %value, %one : f32
  %y = scf.if %is_small -> tensor<1xf32> {
    %doubled = arith.addf %x, %x : tensor<1xf32>
    scf.yield %doubled : tensor<1xf32>
  } else {
    scf.yield %square : tensor<1xf32>
  }
  return %y : tensor<1xf32>
}
"""
SCALAR = "+m,+a,+f,+d,+c"
FEATURES = {"scalar": SCALAR, "v128": f"{SCALAR},+v,+zvl128b", "v256": f"{SCALAR},+v,+zvl256b"}
FLAGS = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-triple=riscv64-unknown-linux-gnu", "--iree-llvmcpu-target-abi=lp64d"]
TARGET = f"generic: {FLAGS}\ntargets:\n" + "".join(f"  {hw}: ['--iree-llvmcpu-target-cpu-features={features}']\n" for hw, features in FEATURES.items())
SOURCES = {"net": NET, "quantize": QUANTIZE, "large": LARGE, "branching": BRANCHING}
CHECKED = ("--input", "4x16xf32=3", "--input", "16x16xf32=0.5", "--expect", "4x16xf32=24")
SIMULATORS = {"vcs": ("gem",), "verilator": ("gem", "--sim", "verilator"), "firesim": ("opu",)}
SUBTRACTION = "dispatch_1_elementwise_64_f32, line 4 of net.mlir"

VFSUB = (0xFE00707F, 0x0A001057)  # a mask, and the bits under it
ROUNDS_TO_ZERO = (0xFC03707F, 0x48031057)  # the conversions on which an old qemu aborts
MAKES_IT_VFADD = 0x08000000


@pytest.fixture(scope="session")
def compiled():
    """Gives the bytes of a module, which is compiled once for all tests."""
    modules = {}

    def module(name, hw, directory):
        if (name, hw) not in modules:
            (directory / f"{name}.mlir").write_text(SOURCES[name])
            argv = [STOCK / "bin/iree-compile", f"{name}.mlir", *FLAGS, f"--iree-llvmcpu-target-cpu-features={FEATURES[hw]}"]
            modules[name, hw] = subprocess.run(argv, cwd=directory, stdout=subprocess.PIPE, check=True).stdout
        return modules[name, hw]

    return module


@pytest.fixture
def module(lab, compiled):
    """Puts a module into the workspace. Both recipes then have vectors of 128 bits."""
    design(lab, "VectorUnit(128)")

    def put(name="net", hw="v128"):
        return lab.space.put(f"{name}.vmfb", compiled(name, hw, lab.space.base))

    return put


def design(lab, parts):
    classes = "".join(f"class {name} extends Config({parts})\n" for name in ("GemminiConfig", "FireSimOPUV128D64Config"))
    write(lab.root, {"generators/chipyard/Configs.scala": classes})


def run_on(lab, simulator):
    """The words that begin a run there."""
    if simulator == "firesim":
        lab.with_bitstream()
    return ("run", *SIMULATORS[simulator])


def simulations(lab):
    return len(lab.calls("simulate ")) + lab.calls().count("runworkload")


def instructions(path, kind):
    mask, bits = kind
    code = path.read_bytes()
    words = (struct.unpack_from("<I", code, offset)[0] for offset in range(0, len(code) - 3, 2))
    return [word for word in words if word & mask == bits]


def encoded(word):
    return struct.pack("<I", word)


def replace_subtraction(path, word):
    (old,) = set(instructions(path, VFSUB))
    path.write_bytes(path.read_bytes().replace(encoded(old), encoded(word)))
    return path


def mistake_subtraction(lab, path, word=None):
    """From now on the hardware adds where it should subtract, or does what the word says."""
    (old,) = set(instructions(path, VFSUB))
    lab.habits(f"mistakes:{encoded(old).hex()}:{encoded(word or old ^ MAKES_IT_VFADD).hex()}")


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_model_runs_on_bare_metal_and_is_checked(lab, module, simulator):
    run = run_on(lab, simulator)
    cycles = {}
    for hw in "v128", "scalar":
        lab.do(*run, module(hw=hw), *CHECKED)
        (result,) = lab.results()
        assert (result["verdict"], result["runtime"], result["hardware"]["simulator"]) == ("passed", "player", simulator)
        assert (result["vector"], result["accelerator"], result["check"]["values"]) == (hw == "v128", False, 64)
        assert result.get("processor_word") == (0x11 if simulator == "firesim" else None)
        (call,) = result["measurements"]
        assert (call["name"], call["unit"], len(call["samples"])) == ("net", "cycles", 1)
        cycles[hw] = call["mean"]
        # Spike takes a cycle for each instruction, so it must agree with the count of qemu.
        status = lab.space.status()
        assert status["expect"].startswith(f"{call['mean']} instructions in a call")
        before, _ = re.split("UART0 is here|Commencing simulation", lab.log(status["job"]))
        assert f"# expect {status['expect']}\n" in before
    assert 0 < 2 * cycles["v128"] < cycles["scalar"]
    assert "64 of 64 values differ" in lab.fails(*run, module(), *CHECKED[:-1], "4x16xf32=25")


@pytest.mark.slow
def test_a_sweep_compiles_checks_and_compares_each_variant(lab, module):
    space = lab.space.use_iree()
    space.put("models/core.yaml", TARGET)
    lab.do(*run_on(lab, "firesim"), space.put("net.mlir", NET), "--target", "core", "--hw", "v128,scalar")
    results = {result["hw"]: result for result in (json.loads(path.read_text()) for path in space.state.glob("results/*.json"))}
    assert {hw: (result["vector"], result["check"]["reference"]) for hw, result in results.items()} == {"v128": (True, "iree"), "scalar": (False, "iree")}
    assert simulations(lab) == 2
    table = space.mount().read("reports/compare")
    assert "v128" in table and "scalar" in table and "cycles" in table


def test_repetitions_and_the_profile(lab, module):
    lab.do("run", "gem", module(), *CHECKED, "--repetitions", "3", "--dispatches")
    (result,) = lab.results()
    (call,) = result["measurements"]
    assert call["samples"] == [call["mean"]] * 3 and simulations(lab) == 1
    rows = result["dispatches"]
    assert sorted((row["line"], row["unit"], row["calls"]) for row in rows) == [(2, "cycles", 1), (4, "cycles", 1), (7, "cycles", 1)]
    assert "matmul" in rows[0]["name"] and call["mean"] / 2 < sum(row["total"] for row in rows) < call["mean"]


def test_the_processor_word_is_the_recipe_s_unless_the_run_has_one(lab, module):
    lab.recipe("opu", processor_word="0x5")
    run = (*run_on(lab, "firesim"), module(), *CHECKED)
    for options, word in ((), 5), (("--processor-word", "0x13"), 0x13):
        lab.do(*run, *options)
        assert lab.results()[0]["processor_word"] == word
        assert f"player: processor {word:x}" in (artifacts(lab) / "uartlog").read_text()


def test_hardware_gets_the_compiler_s_code_and_not_that_for_an_old_qemu(lab, module):
    quantize = module("quantize")
    run = (quantize, "--input", "64xf32=-2.75", "--expect", "64xi8=-2")
    lab.do("run", "gem", *run)
    assert "workaround" not in lab.results()[0] and "expect" in lab.space.status()
    assert instructions(lab.space.home / "loaded.elf", ROUNDS_TO_ZERO) == instructions(quantize, ROUNDS_TO_ZERO) != []


def test_every_segment_is_whole_beats_of_firesim_s_loader(lab, module):
    lab.do("run", "gem", module(), *CHECKED)
    headers = lab.space.execute(["riscv64-linux-gnu-readelf", "-lW", lab.space.home / "loaded.elf"]).stdout
    segments = [line.split()[3:6] for line in headers.splitlines() if "LOAD" in line]
    assert segments and not [number for segment in segments for number in segment if int(number, 16) % 64]


@pytest.mark.parametrize("simulator", ["vcs", "firesim"])
def test_the_memory_is_that_of_the_design_as_it_is_now(lab, module, simulator):
    design(lab, "Memory(2)")
    run = (*run_on(lab, simulator), module("large", "scalar"), "--input", "1xf32=2", "--expect", "1xf32=3")
    for tree in lab.root.glob("sims/firesim-staging/generated-src/*/*.dts"):
        tree.unlink()
    assert "has 2.0" in lab.fails(*run) and not simulations(lab)
    design(lab, "Memory(6)")
    run_on(lab, simulator)
    lab.do(*run)


def test_a_setting_overrules_the_design_s_memory_and_the_recipe_stands_in_for_it(lab, module):
    lab.recipe("opu", memory="3M")
    run = (*run_on(lab, "firesim"), module("large", "scalar"), "--no-check")
    lab.do(*run)
    lab.tarballs()[0].with_name("merlinfs.json").unlink()
    lab.do(*run)
    next(lab.root.glob("sims/firesim-staging/generated-src/*/*.dts")).unlink()
    advice = lab.fails(*run)
    assert "opu has 3.0" in advice and simulations(lab) == 2
    lab.space.sh(advice.split("`")[-2].replace("SIZE", "1G"))
    lab.do(*run)
    lab.space.run("backend", "config", "gem", "memory=2M")
    assert "gem has 2.0" in lab.fails("run", "gem", *run[2:]) and not lab.calls("make ")


@pytest.mark.parametrize("simulator", ["vcs", "firesim"])
def test_what_cannot_run_is_refused_before_any_simulation(lab, module, simulator):
    run = run_on(lab, simulator)
    assert "have 128" in lab.fails(*run, module(hw="v256"), *CHECKED)
    assert "a tensor's value" in lab.fails(*run, module("branching", "scalar"), "--no-check")
    assert "matches none of the dispatches: dispatch_0" in lab.fails(*run, module(), "--only-dispatch", "*conv*")
    assert not simulations(lab) and not lab.results()


def test_the_player_finds_vectors_that_are_shorter_than_the_setting(lab, module):
    lab.space.run("backend", "config", "gem", "vlen=256")
    said = lab.fails("run", "gem", module(hw="v256"), *CHECKED)
    (result,) = lab.results()
    assert re.findall(r"\d+", result["fault"]) in (["128", "256"], ["256", "128"]) and result["fault"] in said
    assert result["verdict"] == "failed" and not result["measurements"]


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_trap_is_named(lab, module, simulator):
    run = run_on(lab, simulator)
    lab.space.run("backend", "config", run[1], "accept_exit=1")
    said = lab.fails(*run, replace_subtraction(module(), ROCC), *CHECKED)
    (result,) = lab.results()
    assert result["fault"].startswith(f"illegal instruction 0x0000000b (an accelerator's) in {SUBTRACTION}")
    assert result["fault"] == lab.space.status()["fault"] and result["fault"] in said.splitlines()[-1]
    assert (result["verdict"], result["accelerator"], result["measurements"]) == ("failed", True, [])


@pytest.mark.parametrize("simulator", ["verilator", "firesim"])
def test_hardware_that_loops_for_ever_is_stopped_and_named(lab, module, simulator):
    mistake_subtraction(lab, module(), JUMP_TO_ITSELF)
    said = lab.fails(*run_on(lab, simulator), module(), *CHECKED)
    (result,) = lab.results()
    assert SUBTRACTION in result["fault"] and result["fault"] in said and result["verdict"] == "failed"


@pytest.mark.slow
def test_code_that_loops_for_ever_is_named_before_the_simulation(lab, module):
    said = lab.fails("run", "gem", replace_subtraction(module(), JUMP_TO_ITSELF), *CHECKED, "--timeout", "5", status=124)
    assert "in the emulator" in said and SUBTRACTION in said and not simulations(lab)


def test_rtl_soon_names_a_hang_in_code_that_no_emulator_runs(lab, module):
    (subtraction,) = set(instructions(module(), VFSUB))
    accelerated = subtraction & ~0x7F | ROCC
    lab.habits(f"mistakes:{encoded(accelerated).hex()}:{encoded(JUMP_TO_ITSELF).hex()}")
    said = lab.fails("run", "gem", replace_subtraction(module(), accelerated), *CHECKED, "--max-cycles", "1500000", status=124)
    assert "to expect are not known" in said and f"busy in {SUBTRACTION}" in said


def test_hardware_that_computes_wrongly_is_found_out_and_located(lab, module):
    run = ("run", "gem", module(), *CHECKED)
    lab.do(*run, "--locate")
    assert lab.results()[0]["located"].startswith("all 3 dispatches agree")
    mistake_subtraction(lab, module())
    said = lab.fails(*run)
    assert "the check failed" in said and "--locate finds" in said and lab.results()[0]["verdict"] == "failed"
    assert f"differs from the emulator's is {SUBTRACTION}; the 1 before it agree" in lab.fails(*run, "--locate")
    assert not lab.results()[0]["measurements"]


def test_single_dispatches_are_checked_against_the_emulator(lab, module):
    run = ("run", "gem", module(), "--only-dispatch")
    mistake_subtraction(lab, module())
    lab.do(*run, "*matmul*")
    (result,) = lab.results()
    (row,) = result["dispatches"]
    assert (row["line"], result["check"]["reference"], result["measurements"][0]["mean"]) == (7, "emulator", row["total"])
    assert SUBTRACTION in lab.fails(*run, "*elementwise*") and lab.results()[0]["verdict"] == "failed"
    lab.habits()
    lab.do(*run, "*elementwise*")
    assert len(lab.results()[0]["dispatches"]) == 2


def test_a_dispatch_after_an_accelerator_s_gets_zeros_and_no_check(lab, module):
    done = lab.do("run", "gem", replace_subtraction(module(), ROCC), "--only-dispatch", "*matmul*")
    assert "1 of the 1 dispatches get zeros as inputs" in done.stdout + done.stderr
    (result,) = lab.results()
    assert "check" not in result and "an emulator did not run" in result["unchecked"] and result["measurements"][0]["mean"] > 0


def test_an_import_of_the_uartlog_gives_what_the_run_gave(lab, module):
    run = run_on(lab, "firesim")
    same = ("model", "verdict", "measurements", "dispatches", "runtime", "processor_word", "shapes", "fault", "target_cycles")
    for is_sound in True, False:
        lab.do(*run, module() if is_sound else replace_subtraction(module(), ROCC), *CHECKED, "--dispatches", status=int(not is_sound))
        (result,) = lab.results()
        lab.space.run("results", "import", artifacts(lab) / "uartlog")
        (imported,) = lab.results()
        assert imported["job"] != result["job"] and ("fault" in imported) != is_sound and "check" not in imported
        assert {key: imported.get(key) for key in same} == {key: result.get(key) for key in same}


def test_with_iree_s_run_time_a_model_boots_linux_and_the_player_only_profiles(lab, module):
    run = (*run_on(lab, "firesim"), module(), *CHECKED[:4], "--dispatches", "--repetitions", "2")
    lab.with_runtime().do(*run, "--min-time", "0.01")
    (result,) = lab.results()
    assert result.get("runtime") != "player" and result["measurements"][0]["unit"] == "ns"
    assert sorted(row["line"] for row in result["dispatches"]) == [2, 4, 7] and result["profile"] == "own-pass"
    assert "Linux version" in (artifacts(lab) / "uartlog").read_text()
    lab.do(*run, "--runtime", "player", "--no-check")
    assert lab.results()[0]["runtime"] == "player" and "Linux version" not in (artifacts(lab) / "uartlog").read_text()


def test_a_recipe_s_target_that_does_not_exist_is_told_from_the_user_s(lab):
    lab.recipe("gem", mode="bare-metal", firesim=None, bare_metal={"config": "GemminiConfig"}, merlin={"target": "gemmini"})
    assert "gem needs a --target in place of its own: unknown target 'gemmini'" in lab.fails("run", "gem", lab.space.use_standin().model())


def test_a_dispatch_alone_is_checked_also_where_its_output_is_zero(lab, module):
    path = module()
    mistake_subtraction(lab, path)
    zeros_at_the_ends = "4x16xf32=" + ",".join(["0"] * 30 + ["1"] * 4 + ["0"] * 30)
    words = ("run", "gem", path, "--input", zeros_at_the_ends, "--input", "16x16xf32=0", "--only-dispatch")
    assert "is not the emulator's" in lab.fails(*words, "dispatch_1_*")
    assert "are the emulator's" in lab.do(*words, "*matmul*").stdout  # all of whose outputs are 0


def test_the_simulator_s_log_is_as_private_as_the_inputs(lab, module):
    secret = lab.space.put("x.bin", struct.pack("<64f", *[3] * 64), 0o600)
    lab.do("run", "gem", module(), "--input", f"4x16xf32=@{secret}", *CHECKED[2:])
    [log] = lab.root.glob("sims/vcs/output/**/merlinfs-*.log")
    assert "player: data" in log.read_text() and not log.stat().st_mode & 0o077
