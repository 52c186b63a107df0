"""The peak memory in results, and what a signal says."""

import subprocess

import pytest
from harness import DATA, OLD_RELEASE, RELEASE, needs_small_heap

from board.rig import QUICK, results, said, script

MIB = 1 << 20
# It fills 64 MiB and returns 16 bytes, without code of its own, so that any target runs it quickly.
HUNGRY = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %first = arith.constant 0 : index
  %four = arith.constant 4 : index
  %one = arith.constant 1.0 : f32
  %filled = flow.tensor.splat %one : tensor<16777216xf32>
  %big = flow.tensor.update %x, %filled[%first] : tensor<4xf32> -> %filled as tensor<16777216xf32>
  %kept = util.optimization_barrier %big : tensor<16777216xf32>
  %y = flow.tensor.slice %kept[%first for %four] : tensor<16777216xf32> -> tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
FILL = "exec dd if=/dev/zero of=/dev/null bs=$((${1:-1} * 1024))k count=1 2>/dev/null"
# Stands in for qemu, since IREE's tools for RISC-V take too long to build: it starts this machine's.
EMULATOR = 'shift 2; tool=${1##*/}; shift; exec %s/"$tool" "$@"'


def peak(space):
    return results(space)[-1]["peak_memory"] / MIB


def test_a_models_peak_has_its_intermediates(space, backend):
    space.run("run", backend, space.put("hungry.mlir", HUNGRY), *QUICK)
    assert 64 < peak(space) < 80


def test_a_programs_peak_is_that_of_its_largest_repetition(space, backend):
    program = script(space, f"[ -e again ] || set -- 48; touch again; {FILL}")
    space.run("run", backend, program, "--repetitions", "2")
    assert 48 < peak(space) < 54


@needs_small_heap
def test_a_small_program_is_not_charged_for_merlinfs(space):
    space.run("run", "host", "/bin/true")
    assert 0 < peak(space) < 3


def test_a_board_without_a_working_time_runs_all_the_same(board):
    board.space.put(board.bin / "time", "#!/bin/sh\necho 'unknown option -f' >&2; exit 1\n", 0o755)
    assert "no peak memory: the board needs `time`" in board.run(script(board.space, "true"))
    assert "peak_memory" not in results(board.space)[0]


@pytest.mark.slow
@pytest.mark.parametrize("release", [OLD_RELEASE, RELEASE])
def test_an_emulator_gives_irees_figure_only_where_that_is_whole(space, release):
    space.use_releases(release).put("models/portable.yaml", "generic: [--iree-hal-target-backends=vmvx]\n")
    tools = next(DATA.glob(f"merlinfs/iree-{release}/lib/*/site-packages/iree/_runtime_libs"))
    (space.root / "riscv").mkdir()
    subprocess.run(["riscv64-linux-gnu-gcc", "-static", "-xc", "-", "-o", space.root / "riscv/iree-run-module"], input=b"int main() {}", check=True)
    space.run("backend", "config", "qemu", "runtime=riscv", f"qemu={script(space, EMULATOR % tools, 'emulator')}")
    run = ("run", "qemu", space.put("hungry.mlir", HUNGRY), "--target", "portable", "--no-check")
    assert "B peak" not in said(space.run(*run, "--device", "local-sync"))
    assert 64 < peak(space) < 65
    log = said(space.run(*run, "--device", "local-task"))
    if release == OLD_RELEASE:
        assert 64 < peak(space) < 65
    else:
        assert "peak_memory" not in results(space)[-1] and "only with --device local-sync" in log


def test_an_illegal_instruction_has_a_way_out(space, backend):
    log = said(space.run("run", backend, script(space, "kill -ILL $$"), status=1))
    assert "signal 4" in log and "program was probably built for features that this CPU lacks" in log and "-march" in log
    wrapper = script(space, "kill -ILL $$", "older-cpu")
    log = said(space.run("run", backend, space.put("hungry.mlir", HUNGRY), "--wrapper", wrapper, status=1))
    assert "module was probably built for features that this CPU lacks" in log and "--iree-llvmcpu-target-cpu-features" in log
    assert [(result["verdict"], result["exit"]) for result in results(space)] == [("killed", 132)] * 2


def test_a_program_may_end_its_own_process_group(any_board):
    """As scripts do to be rid of their background jobs. What measures the program must outlive that."""
    any_board.run(script(any_board.space, "trap '' TERM; kill 0; sleep 0.2"))
    [result] = results(any_board.space)
    assert result["verdict"] == "passed" and result["peak_memory"]
