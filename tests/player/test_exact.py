"""The player for this machine beside IREE's own run-time, on the same module. A release that changed
the meaning of its bytecode or its imports would show here."""

import pytest
from harness import DATA, RELEASES
from models.making import make

from board.rig import LAYER, artifacts
from player.rig import chain, compiled

WEIGHTED = """util.global private @w = #flow.parameter.named<"net"::"w"> : tensor<8x4xf32>
func.func @main(%x: tensor<?x8xf32>, %scale: f32) -> (tensor<?x4xf32>, tensor<?x8xf32>) {
  %first = arith.constant 0 : index
  %rows = tensor.dim %x, %first : tensor<?x8xf32>
  %w = util.global.load @w : tensor<8x4xf32>
  %empty = tensor.empty(%rows) : tensor<?x4xf32>
  %start = linalg.fill ins(%scale : f32) outs(%empty : tensor<?x4xf32>) -> tensor<?x4xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x8xf32>, tensor<8x4xf32>) outs(%start : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %y, %x : tensor<?x4xf32>, tensor<?x8xf32>
}
"""
FILES = """
import iree.runtime as rt
random = np.random.default_rng(1)
def values(*shape):
    return random.standard_normal(shape).astype("f")
for name, shape in dict(x=(16, 32), y=(16, 16), rows=(5, 256), w=(256, 128), few=(3, 8), image=(1, 2, 6, 6)).items():
    np.save(name, values(*shape))
index = rt.ParameterIndex()
index.add_buffer("w", values(8, 4))
index.create_archive_file("w.irpa")
model("net.onnx", '''net (float[1,2,6,6] image) => (float[1,6,6,6] both, int64[1,1,6,6] best) {
    c = Conv<pads = [1, 1, 1, 1]>(image, kernel)  s = Softmax<axis = 1>(c)  both = Concat<axis = 1>(s, image)  best = ArgMax<axis = 1>(c) }''', kernel=values(4, 2, 3, 3))
"""


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_the_outputs_are_irees_bit_for_bit(space, release):
    make(space.use_iree(), FILES)
    [runner] = DATA.glob(f"merlinfs/iree-{release}/lib/*/site-packages/iree/_runtime_libs/iree-run-module")
    tiled = ["--iree-compile-arg=--iree-opt-data-tiling=true"]
    for model, flags, function, inputs, parameters, outputs in [
        (chain(space), tiled, "main", ["@x.npy", "@y.npy"], [], 2),
        (LAYER, [], "layer", ["@rows.npy", "@w.npy"], [], 1),
        (space.put("weighted.mlir", WEIGHTED), [], "main", ["@few.npy", "1.5"], ["--parameters=net=w.irpa"], 2),
        ("net.onnx", [], "net", ["@image.npy"], [], 2),
    ]:
        module = compiled(space, model, "--target", "host", "--build-dir", f"iree-{release}", *flags)
        call = [f"--function={function}", *(f"--input={value}" for value in inputs), *parameters]
        space.execute([runner, "--device=local-sync", f"--module={module}", *call, *(f"--output=@{number}.bin" for number in range(outputs))])
        expected = b"".join((space.root / f"{number}.bin").read_bytes() for number in range(outputs))
        space.run("pack", module, *call, "--min-time", "0.001")
        space.execute([artifacts(space) / f"{module.stem}.elf", "played.bin"])
        assert len(set(expected)) > 10 and (space.root / "played.bin").read_bytes() == expected, model
