"""A model's inputs and weights reach a machine, and its outputs come back as bytes."""

import json
import struct

import pytest

from board.rig import QUICK, artifacts, results, said, script

# Several of a link's packets, a type that NumPy lacks, and nothing at all.
THREE = """func.func @main(%x: tensor<3000000xf32>, %b: tensor<5xbf16>, %e: tensor<0xbf16>) -> (tensor<3000000xf32>, tensor<5xbf16>, tensor<0xbf16>) {
  %y = arith.negf %x : tensor<3000000xf32>
  %c = arith.negf %b : tensor<5xbf16>
  return %y, %c, %e : tensor<3000000xf32>, tensor<5xbf16>, tensor<0xbf16>
}
"""
WEIGHTED = """util.global private @w = #flow.parameter.named<"w"> : tensor<4xf32>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  %y = arith.mulf %x, %w : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""


def safetensors(*values):
    header = json.dumps({"w": {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, 4 * len(values)]}}).ljust(120)
    return struct.pack("<Q", len(header)) + header.encode() + struct.pack(f"<{len(values)}f", *values)


@pytest.mark.slow
def test_outputs_come_back_and_inputs_go_once(any_board):
    space = any_board.space
    run = (space.put("three.mlir", THREE), "--check", "--save-outputs", *QUICK)
    assert "# sending 0.npy" in any_board.run(*run)
    assert (results(space)[0]["check"]["values"], results(space)[0]["check"]["largest_error"]) == (3000005, 0)
    assert (artifacts(space) / "outputs/0.npy").stat().st_size > 12000000
    assert "# sending" not in any_board.run(*run)
    assert not [path for path in any_board.dir.rglob("output*")]


def test_an_output_that_was_not_written_is_no_pass(space, backend):
    loses = script(space, '"$@" && rm -f output0.npy', "loses")
    log = said(space.run("run", backend, "models/example/layer.mlir", "--check", "--wrapper", loses, *QUICK, status=1))
    assert "did not arrive whole" in log and results(space)[0]["verdict"] == "unknown"


def test_weights_may_have_the_signs_that_iree_splits_at(space, backend):
    weights = space.put("lr=0.1@2/w=x@y.safetensors", safetensors(1, 2, 3, 4))
    space.run("run", backend, space.put("weighted.mlir", WEIGHTED), "--parameters", weights, "--input", "4xf32=2", "--expect", "4xf32=2 4 6 8", *QUICK)
    assert results(space)[0]["check"]["values"] == 4
