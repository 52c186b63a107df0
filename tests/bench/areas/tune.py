"""How fast `tune` makes real models, and how well it searches. Every output is checked.

MERLINFS_BENCH_BUDGET, such as 10m, replaces each model's own budget."""

import itertools
import json
import os
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import yaml
from harness import OLD_RELEASE, RELEASE, Space, fetched, minilm
from measure import need_shared, row, shown, workspace

TURNS = 5
ONE_THREAD = ("--device", "local-sync")
PLAIN = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"]


class Model(NamedTuple):
    path: str
    budget: str
    options: tuple[str, ...] = ()


def sample(name: str, budget: str, *options: str) -> Model:
    family = "opu_bench_suite" if name.startswith("opu_") else name.split(".")[0]
    return Model(f"models/{family}/{name}.mlir", budget, options)


RESNET = Model("resnet18.onnx", "4m")
MINILM = Model("minilm.onnx", "3m", ("--dim", "batch_size=1", "--dim", "sequence_length=128"))
DRONET = sample("dronet", "90s")
WIDE = sample("mlp_wide.q.int8", "45s")
ON_BOTH = [DRONET, sample("dronet.q.int8", "90s"), *(sample(f"opu_bench_{name}.q.int8", "90s") for name in ("convnet", "large_mlp", "vit_small")), WIDE]
ON_HOST = [*ON_BOTH, RESNET, MINILM]
ON_QEMU = [*ON_BOTH, sample("opu_bench_hybrid.q.int8", "90s"), sample("mlp", "30s", "--input", "3x10xf32=0.5"), sample("mlp.q.int8", "30s")]

# Batch normalization is folded into the convolutions, as exporters do.
BUILD_RESNET = """
import json, sys, numpy as np, onnx
from onnx import helper, numpy_helper
data = open(sys.argv[1], "rb").read()
start = 8 + int.from_bytes(data[:8], "little")
stored = {name: np.frombuffer(data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]], "f").reshape(entry["shape"])
          for name, entry in json.loads(data[8:start]).items() if entry.get("dtype") == "F32"}
nodes, weights = [], []
def node(kind, *inputs, **attributes):
    nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes)}"], **attributes))
    return nodes[-1].output[0]
def weight(array):
    weights.append(numpy_helper.from_array(array.astype("f"), f"w{len(weights)}"))
    return weights[-1].name
def conv(x, name, norm, stride):
    kernel = stored[f"{name}.weight"]
    scale = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + 1e-5)
    bias = stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * scale
    return node("Conv", x, weight(kernel * scale[:, None, None, None]), weight(bias), strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)
x = node("MaxPool", node("Relu", conv("x", "conv1", "bn1", 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
for block in (f"layer{layer}.{number}" for layer in range(1, 5) for number in range(2)):
    shrinks = f"{block}.downsample.0.weight" in stored
    y = conv(node("Relu", conv(x, f"{block}.conv1", f"{block}.bn1", 1 + shrinks)), f"{block}.conv2", f"{block}.bn2", 1)
    x = node("Relu", node("Add", y, conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x))
x = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), weight(stored["fc.weight"]), weight(stored["fc.bias"]), transB=1)
port = lambda name, shape: [helper.make_tensor_value_info(name, 1, shape)]
graph = helper.make_graph(nodes, "resnet18", port("x", [1, 3, 224, 224]), port(x, [1, 1000]), weights)
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "resnet18.onnx")
"""

# As IREE's tool does: the median of five samples of a tenth of a second, on the run's own inputs.
TIME_ONNXRUNTIME = """
import pathlib, statistics, sys, time, numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
inputs = {port.name: np.load(path) for port, path in zip(session.get_inputs(), sorted(pathlib.Path(sys.argv[2]).iterdir()))}
def sample():
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < 0.1:
        session.run(None, inputs)
        calls += 1
    return (time.perf_counter() - began) / calls
sample()
print(1e9 * statistics.median(sample() for _ in range(5)))
"""


def add_models(space: Space) -> None:
    url = "https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors"
    weights = fetched("resnet18", ["curl", "-fsSL", "--retry", "3", "--create-dirs", "-o", "{}/model.safetensors", url])
    space.python(BUILD_RESNET, weights / "model.safetensors")
    shutil.copyfile(minilm(), space.root / MINILM.path)


def artifacts(space: Space) -> Path:
    return Path(space.state, "jobs", str(space.job()["id"]), "artifacts")


def cost(space: Space, backend: str, model: Model, *options: object) -> float:
    """The median sample of a checked run."""
    space.run("run", backend, model.path, *model.options, *options, "--check", "--trial")
    return float(statistics.median(json.loads((artifacts(space) / "result.json").read_text())["measurements"][0]["samples"]))


def tune(space: Space, backend: str, model: Model, *options: object) -> str:
    budget = os.environ.get("MERLINFS_BENCH_BUDGET", model.budget)
    log: str = space.run("tune", backend, model.path, *model.options, *options, "--budget", budget).stdout
    Path(os.environ.get("MERLINFS_BENCH_LOGS", space.base), f"{backend}-{Path(model.path).stem}.log").write_text(log)
    return budget


def in_turns(*timings: Callable[[], float]) -> list[float]:
    turns = [[timing() for timing in timings] for _ in range(TURNS)]
    return [statistics.median(own) / 1e9 for own in zip(*turns)]


def gain_row(work: str, gains: list[float], unit: str, goal: float) -> None:
    mean = statistics.geometric_mean(gains)
    row(work, "", "", "", f"{mean:.3g}x {unit}", f"{goal:g}x", mean >= goal)


def on_host(space: Space, model: Model) -> float:
    name = Path(model.path).stem
    budget = tune(space, "host", model, *ONE_THREAD)
    plain = [f"--base-flag={flag}" for flag in PLAIN]
    timings = [
        lambda: cost(space, "host", model, *ONE_THREAD, *plain, "--build-dir", f"iree-{OLD_RELEASE}"),
        lambda: cost(space, "host", model, *ONE_THREAD, *plain),
        lambda: cost(space, "host", model, *ONE_THREAD),
        lambda: cost(space, "host", model, "--tuned"),
    ]
    goal = {RESNET: 1.3, MINILM: 0.9}.get(model)
    if goal:
        timings.append(lambda: float(space.python(TIME_ONNXRUNTIME, model.path, artifacts(space) / "inputs")))
    old, without_flags, usual, tuned, *peer = in_turns(*timings)
    row(f"{name}, tuned for {budget}", shown(tuned), "0.1.0's defaults", shown(old), f"{old / tuned:.3g}x as fast", "", None)
    row("The same, not tuned", shown(usual), f"{RELEASE} without the flags for speed", shown(without_flags), f"{without_flags / usual:.3g}x as fast", "1x", usual <= without_flags)
    if goal:
        row("The same, tuned", shown(tuned), "ONNX Runtime", shown(peer[0]), f"{tuned / peer[0]:.3g}x the time", f"at most {goal:g}x", tuned <= goal * peer[0])
    return old / tuned


def on_qemu(space: Space, model: Model) -> float:
    budget = tune(space, "qemu", model)
    tuned, merlins = cost(space, "qemu", model, "--tuned"), cost(space, "qemu", model, "--build-dir", f"iree-{OLD_RELEASE}")
    row(f"{Path(model.path).stem} on `qemu`, tuned for {budget}", f"{tuned:,.0f}", f"Merlin's RVV flags on {OLD_RELEASE}", f"{merlins:,.0f}", f"{merlins / tuned:.3g}x fewer", "", None)
    return merlins / tuned


def against_every_combination(space: Space) -> None:
    """Six switches of the built-in space. The search is given no start, and then one."""
    switches = {
        "im2col": "--iree-global-opt-use-im2col-for-convs",
        "tiling": "--iree-opt-data-tiling=true",
        "ukernels": "--iree-llvmcpu-enable-ukernels=all",
        "loops": "--iree-llvmcpu-loop-vectorization=true",
        "level": "--iree-opt-level=O3",
        "unrolling": "--iree-llvmcpu-loop-unrolling=true",
    }
    base = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-triple=riscv64-unknown-linux-gnu", "--iree-llvmcpu-target-abi=lp64d", "--iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl256b"]
    space.put("models/rvv.yaml", yaml.safe_dump({"generic": base}))
    line = [DRONET.path, "--target", "rvv", "--build-dir", f"iree-{RELEASE}"]
    combinations = [flags for count in range(len(switches) + 1) for flags in itertools.combinations(switches.values(), count)]
    jobs = [space.detach("run", "qemu", *line, *(f"--base-flag={flag}" for flag in [*base, *flags]), "--trial", "--timeout", "60s") for flags in combinations]
    results = [json.loads((space.state / f"jobs/{job}/artifacts/result.json").read_text()) for job in jobs if space.finish(job) == "done"]
    best = min(result["measurements"][0]["mean"] for result in results)

    for name, starts in ("no start", []), ("the start `im2col tiling`", ["im2col=yes tiling=yes"]):
        shutil.rmtree(space.state / "searches", ignore_errors=True)
        shutil.rmtree(space.root / "tuned", ignore_errors=True)
        reduced = space.put("reduced.yaml", yaml.safe_dump({"choices": {choice: {"yes": flag} for choice, flag in switches.items()}, "starts": starts}, sort_keys=False))
        space.run("tune", "qemu", *line, "--space", reduced, "--candidates", len(combinations) // 4)
        found = cost(space, "qemu", DRONET, "--target", "rvv", "--tuned")
        row(f"dronet on `qemu`, {len(combinations) // 4} candidates from {name}", f"{found:,.0f}", f"all {len(combinations)} combinations", f"{best:,.0f}", f"{found / best - 1:.1%} more", "at most 5%", found <= 1.05 * best)


def run() -> None:
    need_shared()
    with workspace() as space:
        add_models(space.use_merlin().use_iree())
        gain_row("`host`, one thread: the geometric mean", [on_host(space, model) for model in ON_HOST], "as fast", 10)
        gain_row("`qemu`: the geometric mean", [on_qemu(space, model) for model in ON_QEMU], "fewer", 6)
        against_every_combination(space)
