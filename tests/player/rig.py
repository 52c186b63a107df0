"""Small models for the player, and ways to spoil their machine code."""

import re
import subprocess

from harness import OLD_RELEASE

from board.rig import artifacts, results, said

# Later releases keep the lines only of models from ONNX and Torch.
SCALAR_WITH_LINES = ("--target", "spacemit_x60", "--hw", "scalar", "--build-dir", f"iree-{OLD_RELEASE}")
SHORT_VECTORS = ("--target", "saturn_opu", "--hw", "RVV_BASELINE")

# Three dispatches, on lines 6, 9 and 11. Only the second divides floats, and it rounds to integers
# as quantized models do. The weights are packed at start-up where the target tiles data.
CHAIN = """func.func @main(%x: tensor<16x32xf32>, %y: tensor<16x16xf32>) -> (tensor<16x16xi32>, tensor<16x16xi1>) {
  %w = arith.constant dense<WEIGHTS> : tensor<32x16xf32>
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %hundreds = arith.constant dense<100.0> : tensor<16x16xf32>
  %threes = arith.constant dense<3.0> : tensor<16x16xf32>
  %sums = linalg.matmul ins(%x, %w : tensor<16x32xf32>, tensor<32x16xf32>) outs(%zeros : tensor<16x16xf32>) -> tensor<16x16xf32>
  %first = util.optimization_barrier %sums : tensor<16x16xf32>
  %scaled = arith.mulf %first, %hundreds : tensor<16x16xf32>
  %below = arith.addf %y, %threes : tensor<16x16xf32> %ratio = arith.divf %scaled, %below : tensor<16x16xf32> %whole = arith.fptosi %ratio : tensor<16x16xf32> to tensor<16x16xi32>
  %second = util.optimization_barrier %whole : tensor<16x16xi32>
  %none = arith.constant dense<0> : tensor<16x16xi32> %signs = arith.cmpi sgt, %second, %none : tensor<16x16xi32>
  return %second, %signs : tensor<16x16xi32>, tensor<16x16xi1>
}
""".replace("WEIGHTS", str([[(row * 7 + column * 3) % 11 / 4 - 1.25 for column in range(16)] for row in range(32)]))

# It doubles until the value passes 100, which only IREE's run-time can do.
LOOP = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %first = arith.constant 0 : index
  %limit = arith.constant 100.0 : f32
  %ones = arith.constant dense<1.0> : tensor<4xf32>
  %y = scf.while (%now = %x) : (tensor<4xf32>) -> tensor<4xf32> {
    %value = tensor.extract %now[%first] : tensor<4xf32>
    %goes_on = arith.cmpf olt, %value, %limit : f32
    scf.condition(%goes_on) %now : tensor<4xf32>
  } do {
  ^bb0(%now: tensor<4xf32>):
    %next = arith.addf %now, %ones : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}
"""

ROCC = 0x0000000B
JUMP_TO_ITSELF = 0x0000006F


def chain(space):
    return space.put("chain.mlir", CHAIN)


def compiled(space, model, *options):
    """A copy of the module that may be changed, with its source beside it."""
    space.run("compile", model, *options)
    [module] = artifacts(space).glob("*.vmfb")
    space.put(f"made/{module.stem}.mlir", module.with_suffix(".mlir").read_bytes())
    return space.put(f"made/{module.name}", module.read_bytes())


def spoil(module, change):
    """Replaces each `fdiv.s` of a scalar RISC-V module by change(word), in a copy beside the module."""
    data = bytearray(module.read_bytes())
    start = data.index(b"\x7fELF")
    elf = module.with_suffix(".so")
    elf.write_bytes(data[start:])
    listing = subprocess.check_output(["riscv64-linux-gnu-objdump", "-d", "-h", elf], text=True)
    address, offset = (int(number, 16) for number in re.search(r"\.text +\w+ +(\w+) +\w+ +(\w+)", listing).groups())
    found = re.findall(r"^ *(\w+):\s+(\w{8})\s+fdiv\.s", listing, re.MULTILINE)
    assert found
    for place, word in found:
        at = start + int(place, 16) - address + offset
        data[at : at + 4] = change(int(word, 16)).to_bytes(4, "little")
    copy = module.parent / "spoilt" / module.name
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(data)
    copy.with_suffix(".mlir").write_bytes(module.with_suffix(".mlir").read_bytes())
    return copy


def multiply_instead(word):
    return word & ~(1 << 27)


def run(space, *words, status=0):
    return said(space.run("run", *words, status=status))


def last(space):
    return results(space)[-1]


def count(result):
    [measurement] = result["measurements"]
    assert measurement["unit"] == "instructions"
    return measurement["mean"]
