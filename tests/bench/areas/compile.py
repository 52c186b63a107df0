"""Compiles with real IREE, beside the commands that Merlin runs and beside the bare compiler."""

import shlex
import shutil
from pathlib import Path

from harness import STOCK, Space, minilm
from measure import Action, faster, medians, need_shared, process, row, seconds, shown, under, within, workspace
from peers import NATIVE, command, mount_all, nq_all, queues, settle, shell, tsp_all, use_instant

MLP = "models/mlp/mlp.q.int8.mlir"
DRONET = "models/dronet/dronet.q.int8.mlir"
BOARD = "spacemit_x60"


def commands(space: Space, line: str, target: str, compiler: Path = STOCK / "bin/iree-compile") -> list[str]:
    """What Merlin runs for that line: our dry run, with pip's programs and a directory of its own."""
    out = space.base / "theirs"
    printed = space.run("compile", *shlex.split(line), "--target", target, "--dry-run", "--output-dir", out).stdout
    lines = [text[2:].replace(str(NATIVE), str(compiler)) for text in printed.splitlines() if text.startswith("+ ")]
    model = shlex.split(line)[0]
    out.mkdir(exist_ok=True)
    return lines if model.endswith(".onnx") else [f"cp {model} {out}/", *lines]


def merlin(space: Space, line: str, target: str) -> Action:
    return shell(space, "; ".join(commands(space, line, target)))


def through_mount(space: Space, line: str, target: str) -> Action:
    def action() -> None:
        (space.mnt / f"compile/{target}/in").write_text(line + "\n")
        (space.mnt / f"compile/{target}/last/wait").read_text()

    return action


def through_command(space: Space, line: str, target: str) -> Action:
    return command(space, "compile", *(space.root / word if word.startswith("models/") else word for word in line.split()), "--target", target)


def clear(space: Space) -> None:
    space.run("cache", "clear")
    shutil.rmtree(space.root / "build/compiled_models", ignore_errors=True)
    settle(space)


def overhead() -> None:
    """IREE's own time varies by more than the goal, so the compiler here is the instant one."""
    with workspace() as space:
        tool = use_instant(space.use_merlin().mount())
        bare = process(space.env, tool, space.root / MLP, "-o", space.base / "out")
        text = (space.root / MLP).read_text()
        edits = iter(range(1000))
        tree, line, alone = medians(40, through_mount(space, MLP, BOARD), through_command(space, MLP, BOARD), bare, prepare=lambda: space.put(MLP, f"{text}// {next(edits)}\n"))
        under("A cold compile's cost above the compiler's: mount", tree - alone, 0.01)
        under("A cold compile's cost above the compiler's: command", line - alone, 0.01)


def cold(space: Space) -> None:
    native = shell(space, commands(space, MLP, BOARD, NATIVE)[-1])
    shutil.copy(space.root / MLP, space.base / "theirs")
    through_mount(space, MLP, BOARD)()
    ours, theirs = medians(5, through_mount(space, MLP, BOARD), native, prepare=lambda: clear(space))
    row("A cold compile of mlp", shown(ours), "native `iree-compile`", shown(theirs), f"{(ours - theirs) * 1000:+.0f} ms", "within its noise", None)


def unchanged(space: Space, name: str, model: str, target: str) -> None:
    theirs = seconds(merlin(space, model, target))
    for _ in range(2):
        through_mount(space, model, target)()
    settle(space)
    tree, line = medians(30, through_mount(space, model, target), through_command(space, model, target))
    for how, ours in ("mount", tree), ("command", line):
        row(f"{name} again: {how}", shown(ours), "Merlin's commands", shown(theirs), f"{theirs / ours:.0f}x as fast", "100x, and under 10 ms", theirs >= 100 * ours < 1)
    new = space.neighbour(f"new-{name}")
    new.env = {**space.env, "MERLIN_ROOT": str(new.root)}
    new.put(model, (space.root / model).read_bytes())
    faster(f"{name} in a new workspace", seconds(through_command(new, model, target)), "Merlin's commands", theirs, 20)
    assert new.status()["cache"] == "hit"


def changed_flag(space: Space, model: str) -> None:
    line = f"{model} --iree-compile-arg=--iree-opt-strip-assertions"
    ours, theirs = medians(1, through_mount(space, line, "host"), merlin(space, line, "host"), prepare=lambda: settle(space))
    faster("MiniLM with one flag changed", ours, "Merlin's commands", theirs, 2)


def dispatches(space: Space) -> None:
    line = f"{DRONET} --build-benchmarks"
    flags = commands(space, DRONET, BOARD)[-1].split(".vmfb ", 1)[1]
    flags += " --compile-from=executable-configurations"  # which the default release needs
    each = f"for f in {space.base}/theirs/benchmarks/*.mlir; do {STOCK}/bin/iree-compile $f -o $f.vmfb {flags}; done"
    ours, theirs = medians(3, through_mount(space, line, BOARD), shell(space, "; ".join([*commands(space, line, BOARD), each])), prepare=lambda: clear(space))
    faster("`--build-benchmarks` on dronet, cold", ours, "Merlin's commands", theirs, 1.6)


def sweep(space: Space) -> None:
    # With Merlin's flags, the default release does not compile opu_bench_hybrid for RVV.
    samples = [path for path in space.root.glob("models/*/*.mlir") if path.parent.name != "example" and "hybrid" not in path.name]
    models = sorted(str(path.relative_to(space.root)) for path in samples)
    serial = "; ".join(text for model in models for text in commands(space, model, BOARD))
    space.put("lines", "".join("; ".join(commands(space, model, BOARD, NATIVE)) + "\n" for model in models))
    ours = through_mount(space, " ".join(models), BOARD)
    theirs, xargs, cold = medians(3, shell(space, serial), shell(space, "xargs -d '\\n' -n 1 -P $(nproc) sh -c <lines"), ours, prepare=lambda: clear(space))
    faster(f"{len(models)} sample models for RVV, cold", cold, "Merlin's commands", theirs, 1.5)
    within("The same", cold, "`xargs -P`, native compiler", xargs, 1.03)
    space.put(MLP, (space.root / MLP).read_text() + "// edited\n")
    taken = seconds(ours)
    misses = space.read("last/status").count(" miss ")
    row("That sweep after editing one model", shown(taken), "", "", f"{misses} compiled", "1 compiled", misses == 1)


def many_hits(space: Space) -> None:
    through_mount(space, MLP, "host")()
    with queues(space):

        def start_afresh() -> None:
            settle(space)
            shell(space, 'rm -rf "$NQDIR"; tsp -C')()  # they slow down with their history

        ours, nq, tsp = medians(3, mount_all(space, MLP), nq_all(space, "true"), tsp_all(space, "true"), prepare=start_afresh)
    faster("1,000 cached compiles, submitted and finished", ours, "nq, running `true`", nq, 3)
    faster("The same", ours, "tsp, running `true`", tsp, 1)


def run() -> None:
    need_shared()
    overhead()
    with workspace() as space:
        space.use_iree().use_merlin().mount()
        large = "models/minilm/model.onnx"
        space.put(large, minilm().read_bytes())
        cold(space)
        unchanged(space, "mlp", MLP, BOARD)
        unchanged(space, "dronet", DRONET, BOARD)
        unchanged(space, "MiniLM", large, "host")
        changed_flag(space, large)
        many_hits(space)
        dispatches(space)
        sweep(space)
