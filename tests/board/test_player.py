"""The player on this machine and on boards, and the profile beside IREE's timings."""

import pytest
from harness import STOCK, pairs
from player.rig import LOOP, ROCC, SCALAR_WITH_LINES, chain, compiled, last, multiply_instead, run, spoil

from board.rig import LAYER, QUICK, results
from board.test_runtimes import put_on_path

# Stands in for a CPU that multiplies where it should divide: it runs the program with that change.
FAULTY_CPU = """#!/usr/bin/python3
import os, sys
program = open(sys.argv[1], "rb").read()
open("faulty", "wb").write(program.replace(%r, %r))
os.chmod("faulty", 0o700)
os.execvp("qemu-riscv64", ["qemu-riscv64", "faulty", *sys.argv[2:]])
"""


def test_a_board_needs_nothing_installed_and_uses_iree_once_it_has_it(any_board):
    space = any_board.configure(runtime="").space
    assert pairs(space.run("backend", "check", "spacemit_x60").stdout)["runtime"] == "player"
    assert "all 128 values agree" in any_board.run(LAYER, *QUICK)
    assert len(last(space)["measurements"][0]["samples"]) == 2 and last(space)["measurements"][0]["unit"] == "ns"
    put_on_path(any_board, STOCK)
    any_board.run(LAYER, *QUICK)
    any_board.run(LAYER, *QUICK, "--runtime", "Player")
    for tool in any_board.bin.glob("iree-*"):
        tool.unlink()
    any_board.run(LAYER, *QUICK)
    assert [result["runtime"] for result in results(space)] == ["player", "iree", "player", "player"]
    assert "iree-benchmark-module" in any_board.refuses(LAYER, *QUICK, "--runtime", "PATH")


def test_riscv_vectors_on_a_board_without_iree(board):
    board.configure(runtime="", target="", wrapper="qemu-riscv64 -cpu rv64,v=true,vlen=256,vext_spec=v1.0")
    assert "all 128 values agree" in board.run(LAYER, "--hw", "RVV", "--dispatches", *QUICK)
    assert last(board.space)["dispatches"][0]["vector"] and "accelerator" not in last(board.space)


@pytest.mark.slow
def test_locate_names_the_dispatch_that_a_board_gets_wrong(board):
    space = board.configure(runtime="player", target="", wrapper="qemu-riscv64").space
    module = compiled(space, chain(space), *SCALAR_WITH_LINES)
    assert "dispatches agree with the emulator" in board.run(module, "--locate") and not last(space)["measurements"]
    assert "are the emulator's" in board.run(module, "--only-dispatch", "dispatch_1_*")
    assert "not from this machine" in board.refuses(spoil(module, multiply_instead), "--locate")
    shown = board.refuses(spoil(module, lambda word: ROCC), "--locate")
    assert "SIGILL" in shown or "llegal instruction" in shown
    assert "no emulator runs dispatch_1_" in last(space)["located"]

    right = module.read_bytes()
    wrong = spoil(module, multiply_instead).read_bytes()
    differing = [at for at in range(len(right)) if right[at] != wrong[at]]
    around = slice(differing[0] - 8, differing[-1] + 8)
    board.configure(runtime="player", target="", wrapper=space.put("cpu", FAULTY_CPU % (right[around], wrong[around]), 0o755))
    assert "--locate finds" in board.refuses(module, *QUICK)
    board.refuses(module, "--locate")
    assert "differs from the emulator's is dispatch_1_" in last(space)["located"] and "line 9 of chain.mlir" in last(space)["located"]
    assert "differs from the emulator's" in board.refuses(module, "--locate", "--no-check", "--dispatches") and "dispatches" not in last(space)
    assert "is not the emulator's" in board.refuses(module, "--only-dispatch", "dispatch_1_*")
    assert "are the emulator's" in board.run(module, "--only-dispatch", "dispatch_2_*")


def test_the_profile_beside_irees_timings_is_a_pass_of_its_own(space, backend):
    run(space, backend, LAYER, "--dim", "x.0=4", "--dispatches", *QUICK)
    result = last(space)
    assert (result["runtime"], result["profile"], result["dispatches"][0]["calls"]) == ("iree", "own-pass", 1)
    shown = space.run("jobs", "profile", "last").stdout
    assert "layer.mlir:8" in shown
    assert "a pass of its own" in shown and "%" in shown and "matmul" in shown


def test_a_module_that_cannot_be_packed_keeps_its_separate_benchmarks(space):
    model = space.use_iree().put("loop.mlir", LOOP)
    assert "timed by itself" in run(space, "host", model, "--dispatches", *QUICK)
    assert last(space)["profile"] == "separate" and last(space)["dispatches"]
    assert "%" not in space.run("jobs", "profile", "last").stdout
    module = compiled(space, model, "--target", "host")
    assert "needs the model's source" in run(space, "host", module, "--dispatches", *QUICK, status=1)


def test_the_two_runtimes_are_never_compared(space):
    space.use_iree()
    for words in [], ["--runtime", "player"], ["--runtime", STOCK]:
        run(space, "host", LAYER, *QUICK, *words)
    assert [(result["runtime"], "check" in result) for result in results(space)] == [("iree", False), ("player", True), ("iree", False)]
    assert "no emulator runs code for" in run(space, "host", LAYER, "--locate", status=1)
    assert "needs IREE's run-time" in run(space, "host", LAYER, "--runtime", "player", "--tracy", status=2)
    [row] = [line for line in space.run("results", "compare").stdout.splitlines() if "by the player" in line]
    assert " 1.00x " in row or "x " not in row.replace("1x256,256x128", "")
