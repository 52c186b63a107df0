"""The options of `run` under Linux on FireSim. IREE's tools for this machine stand in for those of
RISC-V, so the models are built for VMVX."""

import re

import pytest
from board.test_memory import HUNGRY, MIB
from board.test_outputs import WEIGHTED, safetensors
from board.test_runtimes import native
from chipyard.rig import write
from harness import STOCK

SQUARE = """func.func @square(%x: tensor<300xf32>) -> tensor<300xf32> {
  %y = arith.mulf %x, %x : tensor<300xf32>
  return %y : tensor<300xf32>
}
"""
# Its input is the size of two of its outputs.
GROWING = """func.func @main(%x: tensor<1xi32>) -> (tensor<0xbf16>, tensor<?xi8>, tensor<?xi8>) {
  %first = arith.constant 0 : index
  %seven = arith.constant 7 : i8
  %count = tensor.extract %x[%first] : tensor<1xi32>
  %size = arith.index_cast %count : i32 to index
  %y = flow.tensor.splat %seven : tensor<?xi8>{%size}
  %none = tensor.empty() : tensor<0xbf16>
  return %none, %y, %y : tensor<0xbf16>, tensor<?xi8>, tensor<?xi8>
}
"""
QUICK = ("--target", "portable", "--repetitions", "2", "--min-time", "0.01")
BIN = "build/firesim-merlin-release/install/bin"


@pytest.fixture
def linux(fpga):
    space = fpga.with_runtime().space.use_iree()
    write(space.root, {f"{BIN}/iree-run-module": fpga.upstream.runtime})
    for tool in "iree-benchmark-module", "iree-run-module":
        (space.home / tool).symlink_to(native(STOCK, tool))
    space.put("models/portable.yaml", "generic: [--iree-hal-target-backends=vmvx]\n")
    space.put("square.mlir", SQUARE)
    space.put("double.mlir", SQUARE.replace("mulf", "addf"))
    return fpga


def artifacts(lab):
    return lab.space.state / f"jobs/{lab.space.job()['id']}/artifacts"


def wrap_tool(lab, tool, body):
    """In the guest, the body runs in place of IREE's tool, which it has as $real."""
    link = lab.space.home / tool
    real = link.resolve()
    link.unlink()
    lab.space.put(link, f"#!/bin/sh\nreal={real}\n{body}\n", 0o755)


def test_each_run_of_a_boot_is_checked_by_itself(linux):
    linux.habits("chatty-kernel")
    said = linux.fails("run", "opu", "double.mlir", "square.mlir", "--check", "--reference", "square.mlir", "--save-outputs", *QUICK)
    assert "the check failed" in said and linux.calls()[1:] == ["infrasetup", "runworkload"]
    wrong, right = linux.results()
    assert (wrong["model"], wrong["verdict"], right["model"], right["verdict"]) == ("double", "failed", "square", "passed")
    assert "of 300 values differ" in wrong["check"]["difference"] and wrong["measurements"]
    assert [right["check"][key] for key in ("reference", "values", "largest_error")] == ["iree", 300, 0]
    assert "values differ" in linux.space.status()["check"]
    kept = artifacts(linux)
    assert b"random: crng" in (kept / "uartlog").read_bytes()
    assert (kept / "2/outputs/0.npy").read_bytes() == (kept / "2/expected/0.npy").read_bytes() != (kept / "1/outputs/0.npy").read_bytes()


def test_outputs_that_the_console_damaged_are_neither_right_nor_wrong(linux):
    linux.habits("lossy-console")
    assert "did not arrive whole" in linux.fails("run", "opu", "square.mlir", "--check", *QUICK)
    (result,) = linux.results()
    assert result["verdict"] == "unknown" and "check" not in result


@pytest.mark.slow
def test_an_earlier_runs_output_never_stands_in(linux):
    wrap_tool(linux, "iree-run-module", '[ -e ran ] || { touch ran; exec $real "$@"; }')
    linux.space.put("same.mlir", SQUARE)
    assert "did not arrive whole" in linux.fails("run", "opu", "square.mlir", "same.mlir", "--check", *QUICK)
    assert [result["verdict"] for result in linux.results()] == ["passed", "unknown"]


@pytest.mark.slow
def test_outputs_may_be_empty_but_not_too_large_together(linux):
    run = ("run", "opu", linux.space.put("growing.mlir", GROWING), "--save-outputs", *QUICK)
    linux.do(*run, "--input", "1xi32=5")
    assert (artifacts(linux) / "outputs/2.npy").read_bytes().endswith(b"\n" + b"\7" * 5)
    assert "the outputs have 6.0 MiB, and only 4 MiB can come over the console" in linux.fails(*run, "--input", f"1xi32={3 * MIB}")
    (result,) = linux.results()
    assert result["verdict"] == "unknown" and result["measurements"]
    assert (artifacts(linux) / "uartlog").stat().st_size < 10000


@pytest.mark.slow
def test_the_runs_of_a_boot_share_one_copy_of_their_weights(linux):
    models = [linux.space.put(name, WEIGHTED) for name in ("a.mlir", "b.mlir")]
    weights = linux.space.put("w=x@y.safetensors", safetensors(1, 2, 3, 4))
    linux.do("run", "opu", *models, "--parameters", weights, "--input", "4xf32=2", "--expect", "4xf32=2 4 6 8", *QUICK)
    assert [result["check"]["values"] for result in linux.results()] == [4, 4]
    assert len(set(re.findall(r"\S+\.safetensors", (artifacts(linux) / "run.sh").read_text()))) == 1


@pytest.mark.slow
def test_each_module_of_a_staged_workload_has_its_timings_and_its_peak_memory(linux):
    linux.space.put("hungry.mlir", HUNGRY)
    for model in "hungry", "square":
        linux.space.run("compile", f"{model}.mlir", "--target", "portable", "--output-dir", f"modules/{model}")
    wrap_tool(linux, "iree-benchmark-module", 'exec $real "$@" --benchmark_min_time=0.01s')
    write(linux.space.root, {"modules/iree-benchmark-module": linux.upstream.runtime})
    linux.do("stage-workload", "opu", "modules")
    linux.do("run-workload", "opu")
    hungry, square = linux.results()
    assert [(result["model"], result["measurements"][0]["name"]) for result in (hungry, square)] == [("hungry", "main"), ("square", "square")]
    assert MIB < square["peak_memory"] < 16 * MIB and 64 * MIB < hungry["peak_memory"] < 80 * MIB


@pytest.mark.slow
def test_the_console_tells_an_illegal_instruction_from_a_crash(linux):
    signal = linux.space.put("signal", "ILL")
    wrap_tool(linux, "iree-benchmark-module", f"kill -$(cat {signal}) $$")
    said = linux.fails("run", "opu", "square.mlir", *QUICK)
    assert "square was ended by signal 4" in said and "built for features that this CPU lacks; choose another --hw" in said
    (result,) = linux.results()
    assert result["verdict"] == "failed" and "peak_memory" not in result
    signal.write_text("SEGV")
    assert "made up" in linux.fails("run", "opu", "square.mlir", *QUICK) and not linux.results()


def test_an_accepted_exit_does_not_excuse_wrong_outputs(linux):
    wrap_tool(linux, "iree-benchmark-module", '$real "$@"; exit 1')
    linux.space.run("backend", "config", "opu", "accept_exit=1")
    linux.do("run", "opu", "square.mlir", "--check", *QUICK)
    assert linux.results()[0]["accepted"] and linux.results()[0]["peak_memory"]
    assert "the check failed" in linux.fails("run", "opu", "double.mlir", "--check", "--reference", "square.mlir", *QUICK)
    assert "accepted" not in linux.results()[0]


def test_a_boot_that_fails_does_not_show_the_check_of_an_earlier_run(linux):
    wrap_tool(linux, "iree-run-module", 'case "$*" in *double*) kill -SEGV $$ ;; esac; exec $real "$@"')
    assert "double crashed" in linux.fails("run", "opu", "square.mlir", "double.mlir", "--check", *QUICK)
    assert not {"check", "verdict"} & set(linux.space.status())


def test_what_a_check_cannot_do_is_refused_before_the_boot(linux):
    linux.space.put("large.mlir", SQUARE.replace("300", "600000"))
    assert "come over its console" in linux.fails("run", "opu", "large.mlir", "--check", *QUICK)
    (linux.space.root / BIN / "iree-run-module").unlink()
    assert "outputs needs an iree-run-module" in linux.fails("run", "opu", "square.mlir", "--check", *QUICK)
    assert linux.calls() == ["buildbitstream"] and not linux.results()


def test_dispatches_are_timed_and_an_import_does_not_take_them_for_the_model(linux):
    linux.do("run", "opu", "square.mlir", "--dispatches", "--check", *QUICK)
    (result,) = linux.results()
    assert [row["name"] for row in result["measurements"]] == ["square"]
    assert [(row["name"][:10], len(row["samples"])) for row in result["dispatches"]] == [("dispatch_0", 2)]
    linux.space.run("results", "import", artifacts(linux) / "uartlog")
    (imported,) = linux.results()
    assert (imported["model"], imported["measurements"], imported["peak_memory"]) == ("square", result["measurements"], result["peak_memory"])


def test_a_program_gets_its_files_variables_and_repetitions(fpga):
    space = fpga.space
    space.put("data/it's here/x.txt", "7")
    (space.root / "data/empty").mkdir()
    script = """#!/bin/sh
echo "early_ms=1"; test -d data/empty && echo "Run complete:"
echo "total_ms=$(cat "data/it's here/x.txt")"; echo "said=$WORDS/$1/$WRAPPED"
"""
    words = "a 'b' $(c) `d` \\"
    options = ("--file", "data", f"--env=WORDS={words}", "--wrapper", "env WRAPPED=yes", "--repetitions", "2")
    fpga.do("run", "opu", space.put("my program.sh", script, 0o755), *options, "--", "$x")
    (result,) = fpga.results()
    assert result["measurements"] == [{"name": "total", "unit": "ns", "mean": 7e6, "samples": [7e6, 7e6]}]
    assert result["reported"]["said"] == f"{words}/$x/yes"
    assert str(space.root / "data/it's here/x.txt") in result["inputs"]


@pytest.mark.parametrize("option", ["--check", "--file=bench", "--env=A=b", "--wrapper=time", "--arg=x", "--repetitions=2", "--min-time=1"])
def test_bare_metal_refuses_what_cannot_reach_it(fpga, option):
    for recipe in "opu", "gem":
        assert "cannot reach a bare-metal program" in fpga.fails("run", recipe, fpga.program(), option, status=2)


def test_linux_refuses_what_a_simulation_cannot_do(fpga):
    module = fpga.with_runtime().space.put("m.vmfb", "1")
    for option in "--cpus=0", "--tracy":
        assert "does not work in a simulation" in fpga.fails("run", "opu", module, option, status=2)
    assert "add --check" in fpga.fails("run", "opu", module, "--tolerance=1", status=2)
    assert "is for programs" in fpga.fails("run", "opu", module, "--file=m.vmfb", status=2)


def test_a_run_time_that_cannot_start_is_no_verdict(linux):
    (linux.space.home / "iree-benchmark-module").unlink()
    linux.space.put(linux.space.home / "iree-benchmark-module", "#!/bin/sh\nexit 127\n", 0o755)
    assert "one of its libraries is missing" in linux.fails("run", "opu", "square.mlir", *QUICK)
    assert not linux.results()


ROWS = """#!/bin/sh
echo x >>count; n=$(wc -l <count)
echo "CSV, net, default, ${n}00, 0, 0, 0, 0, ${n}00"; echo "CYC, 0, d0, ${n}0, 1"
"""


def test_rows_that_repetitions_repeat_are_samples_on_every_backend(fpga):
    program = fpga.space.put("rows.sh", ROWS, 0o755)
    for backend in "host", "opu":
        fpga.space.run("run", backend, program, "--repetitions", "3")
        (result,) = fpga.results()
        in_cycles = [row for row in result["measurements"] if row["unit"] == "cycles"]
        assert in_cycles == [{"name": "net", "unit": "cycles", "mean": 200, "samples": [100, 200, 300]}]
        assert [(row["mean"], row["samples"]) for row in result["dispatches"]] == [(20, [10, 20, 30])]


def test_an_accepted_exit_ends_no_repetitions_and_hides_no_other(fpga):
    fpga.space.run("backend", "config", "opu", "accept_exit=1,5")
    fpga.do("run", "opu", fpga.space.put("one.sh", ROWS + "exit 1\n", 0o755), "--repetitions", "3")
    (result,) = fpga.results()
    assert (result["verdict"], result["accepted"], result["measurements"][0]["samples"]) == ("failed", True, [100, 200, 300])
    assert "status 2" in fpga.fails("run", "opu", fpga.space.put("each.sh", ROWS + "exit $n\n", 0o755), "--repetitions", "5")


def test_a_wrapper_is_a_program_and_no_command_of_the_shell(fpga):
    program = fpga.space.put("rows.sh", ROWS, 0o755)
    assert "status 127" in fpga.fails("run", "opu", program, "--wrapper", "exit 0")
    assert "\nRAN" not in fpga.fails("run", "opu", program, "--wrapper", "eval", "--", ";echo RAN")


def test_an_input_that_does_not_fit_is_no_verdict(linux):
    assert "does not fit the function" in linux.fails("run", "opu", "square.mlir", "--input", "5xf32=1", *QUICK)
    assert not linux.results()


def test_a_model_and_a_program_in_one_boot_each_take_their_own_options(linux):
    program = linux.space.put("p.sh", '#!/bin/sh\n[ "$1" = word ]\n', 0o755)
    linux.do("run", "opu", "square.mlir", program, "--input", "300xf32=2", "--check", *QUICK, "--", "word")
    assert [(result["verdict"], "check" in result) for result in linux.results()] == [("passed", True), ("passed", False)]
