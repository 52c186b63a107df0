"""A search on the FireSim stand-in, which runs the real Spike, behind the real qemu."""

import re

from chipyard.test_models import FEATURES, FLAGS, design
from tune.rig import COARSE, choices, last_search, tune

MATMUL = """func.func @net(%x: tensor<16x32xf32>, %w: tensor<32x32xf32>) -> tensor<16x32xf32> {
  %sines = math.sin %x : tensor<16x32xf32>
  %zero = arith.constant dense<0.0> : tensor<16x32xf32>
  %y = linalg.matmul ins(%sines, %w : tensor<16x32xf32>, tensor<32x32xf32>) outs(%zero : tensor<16x32xf32>) -> tensor<16x32xf32>
  return %y : tensor<16x32xf32>
}
"""


def test_the_emulator_weeds_out_candidates_before_the_fpga_gets_them(lab):
    design(lab, "VectorUnit(128)")
    space = lab.with_bitstream().space.use_iree()
    space.put("models/plain.yaml", f"generic: {[*FLAGS, '--iree-llvmcpu-target-cpu-features=' + FEATURES['v128']]}\n")
    options = choices(space, wrong=COARSE, slow="--iree-llvmcpu-target-vector-width-in-bytes=4", unrolled="--iree-llvmcpu-loop-unrolling")
    log = tune(space, *options, "--target", "plain", "--build-dir", "iree-3.14.0", backend="opu", model=space.put("net.mlir", MATMUL))
    result, fates = last_search(space)
    assert result["measurements"][0]["unit"] == "cycles" and "emulated" not in next((space.root / "tuned").iterdir()).read_text()
    assert {fate for name, fate in fates.items() if "wrong" in name} == {"wrong"}
    assert {fate for name, fate in fates.items() if "slow" in name and "wrong" not in name} == {"far behind"}
    assert re.search(r"^ +\d+  wrong .*: on the emulator, the check failed", log, re.M)
    simulations = len([call for call in lab.calls() if call.startswith("runworkload")])
    assert 2 <= simulations <= 2 + 4  # two candidates, and two turns of each
