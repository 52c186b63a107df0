"""What the answers about a model cost: its check, `inspect`, and comparing large outputs.

Timings take one short sample, so that what is left is the work around them."""

import itertools
import json
import shutil

import measure
from harness import STOCK, Space, minilm

BRIEF = ["--repetitions", "1", "--min-time", "0.001"]
NAMES = ["input_ids", "attention_mask", "token_type_ids"]
NEW_INPUTS = """
import sys, numpy as np
ids = np.random.default_rng(int(sys.argv[1])).integers(1000, 30000, (1, 128))
arrays = {"input_ids": ids, "attention_mask": ids.clip(0, 1), "token_type_ids": 0 * ids}
np.savez("ids.npz", **arrays)
for name, array in arrays.items():
    np.save(name, array)
"""
CHECK_BY_HAND = """
import numpy as np, onnxruntime
[expected] = onnxruntime.InferenceSession("minilm.onnx").run(None, dict(np.load("ids.npz")))
assert np.allclose(np.load("out.npy"), expected, atol=1e-4)
"""
LARGE = """func.func @f(%x: tensor<f32>) -> tensor<25000000xf32> {
  %y = stablehlo.broadcast_in_dim %x, dims = [] : (tensor<f32>) -> tensor<25000000xf32>
  %steps = stablehlo.iota dim = 0 : tensor<25000000xf32>
  %sums = arith.addf %y, %steps : tensor<25000000xf32>
  return %sums : tensor<25000000xf32>
}
"""


def quietly(space: Space, *argv: object) -> measure.Action:
    action: measure.Action = measure.process(space.env, "sh", "-c", 'cd "$MERLIN_ROOT"; exec "$@" 2>&1', "sh", *argv)
    return action


def check(space: Space) -> None:
    seeds = itertools.count()
    line = ["merlinfs", "run", "host", "minilm.onnx", "--input", "ids.npz", *BRIEF]
    checked, unchecked = quietly(space, *line), quietly(space, *line, "--no-check")
    space.python(NEW_INPUTS, next(seeds))
    unchecked()
    with_check, without = measure.medians(5, checked, unchecked, prepare=lambda: space.python(NEW_INPUTS, next(seeds)))
    measure.under("What the check adds to a first run of MiniLM", with_check - without, 1)

    [tools] = STOCK.glob("lib/*/site-packages/iree/_runtime_libs")
    [module] = space.root.glob("build/compiled_models/*/*/minilm.vmfb")
    [function] = json.loads(space.run("inspect", module, "--json").stdout)["functions"]
    call = [f"--module={module}", "--device=local-task", f"--function={function['name']}", *(f"--input=@{space.root}/{name}.npy" for name in NAMES)]
    once = measure.process(space.env, tools / "iree-run-module", *call, f"--output=@{space.root}/out.npy")
    checked()
    with_check, without, one_call = measure.medians(15, checked, unchecked, once)
    measure.within("What it adds to a repeat", with_check - without, "one call by `iree-run-module`", one_call, 1)

    timing = quietly(space, tools / "iree-benchmark-module", *call, "--benchmark_min_time=0.001s")
    ours, by_hand = measure.medians(5, checked, lambda: (once(), space.python(CHECK_BY_HAND), timing()))
    measure.faster("A checked repeat of MiniLM", ours, "IREE's tools and ONNX Runtime by hand, with no compile", by_hand, 2)


def inspect(space: Space) -> None:
    ours = measure.process(space.env, "merlinfs", "inspect", space.root / "minilm.onnx")
    measure.under("`inspect` of MiniLM, 90 MB", measure.seconds(ours), 1)
    again, with_onnx = measure.medians(5, ours, lambda: space.python("import onnx; print(onnx.load('minilm.onnx').graph.input)"))
    measure.under("The same again", again, 0.01)
    measure.faster("The same again", again, "`onnx.load`", with_onnx, 2)


def large_outputs(space: Space) -> None:
    space.python("import numpy as np; np.save('sums.npy', np.arange(25_000_000).astype('f') + 2)")
    line = ["run", "host", space.put("large.mlir", LARGE), "--input", "f32=2", *BRIEF]
    space.run(*line)
    with_check, without = measure.medians(3, lambda: space.run(*line, "--expect", "sums.npy"), lambda: space.run(*line))
    measure.under("Computing, fetching and comparing 100 MB of outputs", with_check - without, 1)


def run() -> None:
    with measure.workspace() as space:
        shutil.copyfile(minilm(), space.use_iree().root / "minilm.onnx")
        inspect(space)
        check(space)
        large_outputs(space)
