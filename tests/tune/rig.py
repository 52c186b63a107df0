"""Searches with the real compiler over small spaces, and a wrapper that decides how long candidates take."""

import json

from board.rig import said
from models.making import make

BRIEF = ("--repetitions", "2", "--min-time", "0.001")
LAYER = "models/example/layer.mlir"

# Each of these changes the example's code.
TILED = "--iree-opt-data-tiling=true"
UNROLLED = "--iree-llvmcpu-loop-unrolling"
WHOLE = "--iree-llvmcpu-disable-distribution"
# This makes the products those of bf16, which the check of an f32 model refuses.
COARSE = ["--iree-global-opt-demote-contraction-inputs-operations=all", "--iree-global-opt-demote-contraction-inputs-type=bf16"]
IDLE = "--iree-llvmcpu-disable-arm-sme-tiling"

# The module and the check are real. Only the timing is replaced, by what `rules` makes of the job's
# command, so that no test depends on this machine's pace.
WRAPPER = """#!/usr/bin/python3
import json, os, pathlib, signal, sys, time
[module] = [word[9:] for word in sys.argv if word.startswith("--module=")]
command = " ".join(json.loads((pathlib.Path(module).parent.parent / "record").open().readline())["words"])
if "benchmark" not in sys.argv[1]:
    os.execv(sys.argv[1], sys.argv[1:])
calls = pathlib.Path(os.environ["CALLS"])
with calls.open("a") as log:
    print(command, file=log)
turn = calls.read_text().splitlines().count(command)
ns = 1000
{rules}
rows = [dict(name="BM_layer/process_time/real_time", run_type="iteration", real_time=ns + i, cpu_time=ns, time_unit="ns", iterations=1) for i in range(3)]
print(json.dumps(dict(benchmarks=rows)))
"""


def paced(space, *rules):
    """Options under which the Python lines of `rules` set each timing's `ns`."""
    return "--wrapper", space.put("pace", WRAPPER.format(rules="\n".join(rules)), 0o755)


def slower_without(flag, factor):
    return f"ns *= 1 if {flag!r} in command else {factor}"


def choices(space, starts=(), **by_name):
    """Options for a space in which each choice has the one value `on`."""
    text = json.dumps({"choices": {name: {"on": flags} for name, flags in by_name.items()}, "starts": list(starts)})
    return "--space", space.put("space.yaml", text)


def tune(space, *words, backend="host", model=LAYER, status=0):
    return said(space.run("tune", backend, model, *words, status=status))


def search_of(space, job):
    """The winner's result, and the fate of each candidate by its name."""
    result = json.loads((space.state / f"results/{job}.json").read_text())
    return result, {candidate["name"]: candidate["fate"] for candidate in result["search"]["candidates"]}


def last_search(space):
    return search_of(space, space.job()["id"])


def convolution(space, name="net.onnx"):
    """A small convolution whose height is not fixed."""
    graph = 'net (float[1, 4, height, 12] x) => (float[1, 8, height, 12] y) { y = Conv <pads = [1, 1, 1, 1]> (x, w) }'
    make(space, f"model({name!r}, {graph!r}, w=np.random.default_rng(1).normal(size=(8, 4, 3, 3)).astype('f'))")
    return name


def save_winner(space, name="layer_host", model=LAYER, **fields):
    flags = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"]
    winner = {"format": 1, "model": model, "dims": ["x.0=1"], "target": "host", "backend": "host", "compiler": "iree-3.14.0", "flags": flags, **fields}
    return space.put(f"tuned/{name}.yaml", "".join(f"{key}: {json.dumps(value)}\n" for key, value in winner.items()))
