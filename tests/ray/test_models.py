"""Models as they come, and their checks, on a real cluster with the real tools."""

import platform
import re
import shutil

import pytest
from board.rig import LAYER, QUICK, Board, results
from board.test_runtimes import copy_tools
from harness import OLD_RELEASE, OLD_STOCK, Space
from tune.rig import TILED, choices, paced, slower_without, tune

ON = ["--on", "ray"]

# Its weights are linked, as in Hugging Face's cache, and its inputs lie outside the workspace.
FILES = """
import numpy, onnx, os
from onnx.helper import *
value = lambda name: make_tensor_value_info(name, 1, ["batch", "length", 32])
w = numpy.arange(1024, dtype="f").reshape(32, 32) / 512 - 1
graph = make_graph([make_node("MatMul", ["x", "w"], ["y"])], "net", [value("x")], [value("y")], [onnx.numpy_helper.from_array(w, "w")])
os.mkdir("net")
onnx.save(make_model(graph, opset_imports=[make_opsetid("", 17)], ir_version=8), "net/net.onnx", save_as_external_data=True, location="weights")
os.rename("net/weights", "../blob")
os.symlink("../../blob", "net/weights")
x = numpy.linspace(-1, 1, 192, dtype="f").reshape(2, 3, 32)
numpy.savez("../my inputs.npz", x=x)
onnx.save_tensor(onnx.numpy_helper.from_array(x), "x.pb")
numpy.save("../wrong.npy", x)
"""

WEIGHTED = """
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @scale(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  %y = arith.mulf %x, %w : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""

ARCHIVE = """
import iree.runtime, numpy
index = iree.runtime.ParameterIndex()
index.add_buffer("w", numpy.full(4, 2, "f"))
index.create_archive_file("../w.irpa")
"""


@pytest.fixture
def ws(space, cluster):
    """All work goes to the node that has this machine's CPU."""
    with cluster.occupied("chipyard"):
        yield space.use_iree()


def run(ws, *words, status=0):
    said = ws.run("run", "host", *words, *QUICK, *ON, status=status)
    return said.stdout + said.stderr


@pytest.mark.slow
def test_inputs_go_and_the_check_and_outputs_come_back(ws):
    ws.python(FILES)
    run(ws, "net/net.onnx", "--input", "../my inputs.npz", "--save-outputs", "--name", "mine", "--device", "local-sync")
    assert "agree with ONNX Runtime's" in ws.status()["check"]
    [there] = results(ws)
    assert (there["model"], there["shapes"], there["check"]["reference"]) == ("mine", ["2x3x32xf32"], "onnxruntime")
    assert there["peak_memory"] and there["module_size"] and there["device"] == "local-sync"
    saved = ws.state / "jobs/1/artifacts/outputs/0.npy"

    ws.run("run", "host", "net/net.onnx", "--input", "../my inputs.npz", "--expect", saved, "--name", "mine", "--device", "local-sync", *QUICK)
    assert ws.job()["cache"] == "hit" and results(ws)[-1]["variant"] == there["variant"]

    assert "differ from those of --expect" in run(ws, "net/net.onnx", "--input", "x=x.pb", "--expect", "y=../wrong.npy", status=1)
    assert results(ws)[-1]["verdict"] == "failed"

    module = shutil.copy(ws.state / "jobs/1/artifacts/net.vmfb", ws.base)
    run(ws, module, "--reference", "net/net.onnx", "--input", "x.pb")
    assert results(ws)[-1]["check"]["reference"] == "onnxruntime"


@pytest.mark.slow
def test_a_sweep_of_dimensions_and_mlir_that_is_reused(ws):
    ws.python(FILES)
    sweep = ["compile", "net/net.onnx", "--target", "host", "--dim", "batch=1", "--dim", "length=2,5"]
    ws.run(*sweep, *ON)
    ws.run(*sweep)
    children = [ws.job(child) for child in ws.job()["children"]]
    assert [child["cache"] for child in children] == ["hit", "hit"]
    kept = ws.root / ws.status(children[1]["id"])["output"]
    run(ws, "net/net.onnx", "--output-dir", kept.parent, "--reuse-imported-mlir")
    [result] = results(ws)
    assert (result["shapes"], result["check"]["reference"]) == (["1x5x32xf32"], "onnxruntime")


@pytest.mark.slow
def test_parameters_and_a_module_of_another_release(ws):
    ws.put("m.mlir", WEIGHTED)
    ws.python(ARCHIVE)
    ws.run("compile", "m.mlir", "--target", "host", "--build-dir", f"iree-{OLD_RELEASE}", "--output-dir", "out")
    assert "all 4 values agree" in run(ws, "out/m.vmfb", "--parameters", "model=../w.irpa", "--check", "--build-dir", f"iree-{OLD_RELEASE}")
    run(ws, "out/m.vmfb", "--parameters", "model=../w.irpa", "--input", "4xf32=3", "--expect", "4xf32=6")
    assert results(ws)[-1]["tools"]["iree-benchmark-module"]["version"] == OLD_RELEASE


def test_large_mlir_that_needs_a_flag(ws):
    """Only a job reads so much, so the plans that are compared lack the flag."""
    ws.put("m.mlir", "// a line\n" * 1_000_000 + "func.func @f(%x: tensor<4xf64>) -> tensor<4xf64> { return %x : tensor<4xf64> }")
    ws.run("compile", "m.mlir", "--target", "host", *ON)
    assert "--iree-input-demote-f64-to-f32=false" in ws.job()["commands"][0]


@pytest.mark.slow
def test_a_node_takes_the_compiler_that_its_board_needs(space, cluster):
    node = Space(cluster.node("b"))
    board = Board(node, name=f"board-{space.base.name}")
    try:
        shutil.rmtree(node.root / "build")
        board.configure(runtime=copy_tools(OLD_STOCK, node.root / "tools"))
        flags = "--iree-hal-target-backends=llvm-cpu, --iree-llvmcpu-target-cpu=generic, --iree-llvmcpu-target-triple="
        space.use_iree().put("models/plain.yaml", f"generic: [{flags}{platform.machine()}-linux-gnu]")
        space.run("run", "spacemit_x60", LAYER, "--target", "plain", *QUICK, *ON)
    finally:
        board.server.terminate()
        board.server.wait()
    assert [result["compiler"] for result in results(space)] == [OLD_RELEASE]
    space.run("compile", LAYER, "--target", "plain")
    assert space.job()["cache"] == "miss"


@pytest.mark.slow
def test_a_search_compiles_on_the_cluster_and_its_winner_goes_there(ws):
    log = tune(ws.use_plain_host(), *choices(ws, tiled=TILED), *paced(ws, slower_without(TILED, 2)), "--build-dir", "iree-3.14.0", "--device", "local-sync", *ON)
    assert "winner tiled=on\n" in log
    assert re.search(r" queued compile .*--on ray", (ws.state / "journal").read_text())
    run(ws, LAYER, "--tuned")
    assert ws.status()["node"] and (results(ws)[-1]["variant"], results(ws)[-1]["device"]) == ("tuned", "local-sync")
    assert TILED in results(ws)[-1]["flags"]
