"""What the player costs: packing, a run under qemu, and the instructions that are its own."""

import bisect
import collections
import json
import shutil
from pathlib import Path

from harness import OLD_RELEASE, RELEASE, Space, minilm, real_spike
from measure import faster, medians, need_shared, row, shown, under, workspace
from peers import command

MLP = "models/mlp/mlp.q.int8.mlir"
DRONET = "models/dronet/dronet.q.int8.mlir"
# Spike counts by address at five million instructions a second, which rules the other samples out.
SMALL = [MLP, "models/mlp/mlp.mlir", "models/mlp_wide/mlp_wide.q.int8.mlir", "models/opu_bench_suite/opu_bench_vit_small.q.int8.mlir"]
RVV = ["--target", "spacemit_x60", "--hw", "RVV"]
WAITING = ("platform_print", "platform_exit")  # whose only loops wait for the simulator's host
REPORTING = ("say_", "report", "platform_print")
MODEL = "the model's code"
START_UP_STEP = 4  # among the flags of a `step` line


def count_under(work: str, ours: float, limit: int) -> None:
    row(work, f"{ours:,.0f}", "", "", "", f"under {limit:,}", ours < limit)


def packing(space: Space, name: str, model: str, limit: float, *options: str) -> None:
    """The compile is cached, so what `pack` takes beyond `compile` is the packing."""
    line = [space.root / model, *RVV, *options]
    space.run("pack", *line)
    whole, cached = medians(15, command(space, "pack", *line), command(space, "compile", *line))
    under(f"Packing {name}: what it adds to a cached compile", whole - cached, limit)
    row("The whole command", shown(whole), "", "", "", "", None)


def run_in_qemu(space: Space) -> None:
    def through_mount() -> None:
        (space.mnt / "backends/qemu/run").write_text(f"{MLP} --hw RVV\n")
        (space.mnt / "backends/qemu/last/wait").read_text()

    through_mount()
    [taken] = medians(25, through_mount)
    assert "agree" in space.status()["check"]
    under("`run qemu` of a compiled mlp, checked, from `echo` to `wait`", taken, 0.1)


def pack(space: Space, model: str, *options: object) -> Path:
    job = space.detach("pack", model, *RVV, *options)
    space.run("jobs", "wait", job)
    [program] = space.state.glob(f"jobs/{job}/artifacts/*.elf")
    return Path(program)


def instructions(space: Space, program: Path) -> collections.Counter[str]:
    """What Spike executes in each of the player's functions. A loop that waits counts once."""
    listed = [line.split() for line in space.execute(["nm", "-n", program]).stdout.splitlines()]
    symbols = [(int(address, 16), name if kind in "tT" else MODEL) for address, kind, name in listed if not name.startswith("$")]
    symbols.insert(0, (0, "the boot ROM"))
    histogram = space.execute([real_spike(), "-g", "--isa=rv64gcv_zicntr_zvl256b", program]).stderr
    counts: collections.Counter[str] = collections.Counter()
    for address, times in map(str.split, histogram.splitlines()[1:]):
        _, name = symbols[bisect.bisect(symbols, int(address, 16), key=lambda symbol: symbol[0]) - 1]
        counts[name] += 1 if name in WAITING else int(times)
    return counts


def own_work(space: Space, model: str, calls: int) -> int:
    counts = instructions(space, pack(space, model, "--no-outputs", "--repetitions", calls))
    return sum(count for name, count in counts.items() if name != MODEL and not name.startswith(REPORTING))


def dispatches_in_call(space: Space, model: str) -> int:
    """The head of the report, with its `step` lines, is text in the program."""
    text = pack(space, model, "--dispatches").read_bytes().decode("latin-1")
    steps = [line.split() for line in text.split("\n") if line.startswith("player: step ")]
    return sum(int(calls, 16) for _, _, _, calls, flags, *_ in steps if not int(flags, 16) & START_UP_STEP)


def outside_dispatches(space: Space, model: str) -> None:
    once, twice = own_work(space, model, 1), own_work(space, model, 2)
    call = twice - once
    name = Path(model).stem
    count_under(f"Instructions outside dispatches, {name}: start-up", once - call, 1000)
    count_under("The same, for each dispatch of a call", call / dispatches_in_call(space, model), 100)


def whole_program(space: Space, release: str) -> None:
    counts = instructions(space, pack(space, MLP, "--build-dir", f"iree-{release}"))
    total = counts.total()
    work = f"All instructions of mlp.q.int8 on bare metal, IREE {release}"
    row(work, f"{total:,}", "the model's own", f"{counts[MODEL]:,}", "", "under 10,000", total < 10_000)


def call_time(space: Space, model: Path, *options: str) -> float:
    space.run("run", "host", model, "--no-check", *options)
    [call] = json.loads(Path(space.status()["result"]).read_text())["measurements"]
    assert call["unit"] == "ns"
    return float(call["mean"]) / 1e9


def beside_iree(space: Space, model: Path) -> None:
    ours, theirs = call_time(space, model, "--runtime", "player"), call_time(space, model, "--device", "local-sync")
    faster(f"A call of {model.stem} on this machine", ours, "`iree-benchmark-module`, `local-sync`", theirs, None)


def run() -> None:
    need_shared()
    with workspace() as space:
        shutil.copyfile(minilm(), space.use_iree().use_merlin().use_plain_host().mount().root / "minilm.onnx")
        packing(space, "mlp.q.int8", MLP, 0.01)
        packing(space, "dronet.q.int8", DRONET, 0.01)
        packing(space, "MiniLM", "minilm.onnx", 0.3, "--dim", "batch_size=1", "--dim", "sequence_length=8")
        run_in_qemu(space)
        for model in SMALL:
            outside_dispatches(space, model)
        for release in RELEASE, OLD_RELEASE:
            whole_program(space, release)
        for sample in sorted(space.root.glob("models/*/*.mlir")):
            if sample.parent.name != "example":
                beside_iree(space, sample)
