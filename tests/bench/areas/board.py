"""The time around a measurement on a board, beside scp with ssh, and rsync with a ControlMaster.

The board is an OpenSSH server on loopback. Every side gets the same compiled module and IREE's
benchmark tool there, and runs the same command, whose shortest time alone is subtracted."""

import random
import shlex
import shutil
import subprocess
from pathlib import Path

import measure
from board.rig import LAYER, RUNTIME, USER, Board, Link
from harness import Space, eventually

TIMING = ["--benchmark_format=json", "--benchmark_repetitions=1", "--benchmark_min_time=0.001s"]
LARGE = """
func.func @main(%index: tensor<i32>) -> tensor<f32> {
  %table = arith.constant dense<"0xWEIGHTS"> : tensor<22500000xf32>
  %number = tensor.extract %index[] : tensor<i32>
  %at = arith.index_cast %number : i32 to index
  %value = tensor.extract %table[%at] : tensor<22500000xf32>
  %result = tensor.from_elements %value : tensor<f32>
  return %result : tensor<f32>
}
"""


def compiled(space: Space, model: str) -> Path:
    space.run("compile", model, "--target", "host", "--output-dir", "out")
    return Path(space.root / "out" / f"{Path(model).stem}.vmfb")


def compare(board: Board, port: int, work: str, module: Path, call: list[str], first: bool, goal: float) -> None:
    space, there = board.space, board.home / "peer"
    [tool] = RUNTIME.glob("lib/*/site-packages/iree/_runtime_libs/iree-benchmark-module")
    flags = ["--device=local-task", *call, *TIMING]
    host = f"{USER}@127.0.0.1"
    options = ["-F", "none", "-i", str(board.key), f"-oUserKnownHostsFile={board.known_hosts}", f"-oPort={port}"]
    shared = [*options, f"-oControlPath={space.base}/master"]
    remote = f"cd {there} && chmod +x {tool.name} && ./{tool.name} --module={module.name} {shlex.join(flags)} 2>&1"

    def steps(*commands: list[object]) -> measure.Action:
        actions = [measure.process(space.env, *command) for command in commands]
        return lambda: [action() for action in actions]

    def prepare() -> None:
        eventually(lambda: not board.dir.exists() or board.is_tidy())
        for directory in (board.dir, there) if first else ():
            shutil.rmtree(directory, ignore_errors=True)

    ours = steps(["merlinfs", "run", "spacemit_x60", module, "--repetitions", "1", "--min-time", "0.001"])
    scp = steps(["ssh", *options, host, f"mkdir -p {there}"], ["scp", "-q", *options, tool, module, f"{host}:{there}"], ["ssh", *options, host, remote])
    rsync = steps(["rsync", "-t", "-e", shlex.join(["ssh", *shared]), tool, module, f"{host}:{there}/"], ["ssh", *shared, host, remote])
    alone = steps(["sh", "-c", f"exec {tool} --module={module} {shlex.join(flags)} 2>&1"])
    master = space.spawn(["ssh", *shared, "-MN", host], stdout=subprocess.DEVNULL)
    eventually((space.base / "master").exists)
    board.configure(port=port, keep="no")
    ours()
    [logging_in] = measure.medians(5, ours, prepare=prepare)
    board.configure(port=port, keep="")
    ours()
    [with_scp] = measure.medians(3 if first else 1, scp, prepare=prepare)
    [opening] = measure.medians(1, steps(["ssh", *options, host, "true"]))
    rsync()
    with_ours, with_rsync = measure.medians(7, ours, rsync, prepare=prepare)
    measuring = min(measure.seconds(alone) for _ in range(7))
    master.terminate()
    master.wait()
    cold, warm = f"{work}, logging in", f"{work}, connection open"
    measure.faster(cold, logging_in - measuring, "ssh, scp, ssh", with_scp - measuring, goal)
    measure.faster(warm, with_ours - measuring, "ssh, scp, ssh", with_scp - measuring, goal)
    measure.faster(cold, logging_in - measuring, "opening a ControlMaster, rsync, ssh", opening + with_rsync - measuring, 1)
    measure.faster(warm, with_ours - measuring, "rsync, ssh, through an open ControlMaster", with_rsync - measuring, 1)


def run() -> None:
    with measure.workspace() as space:
        board = Board(space.use_iree(), settings="Subsystem sftp internal-sftp")
        space.put("large.mlir", LARGE.replace("WEIGHTS", random.Random(0).randbytes(90_000_000).hex()))
        small, large = compiled(space, LAYER), compiled(space, "large.mlir")
        assert large.stat().st_size > 90_000_000
        link = Link(board, delay=0.01)
        for port, where in (board.port, "loopback"), (link.port, "20 ms round trip"):
            compare(board, port, f"First run of a small model, {where}", small, ["--function=layer", "--input=1x256xf32=1", "--input=256x128xf32=1"], True, 3)
            compare(board, port, f"Repeat of a 90 MB model, {where}", large, ["--function=main", "--input=i32=1"], False, 10)
        link.close()
