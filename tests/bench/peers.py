"""What several areas compare with."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, STOCK, Space
from measure import Action, process

NATIVE = next(STOCK.glob("lib/*/site-packages/iree/compiler/_mlir_libs/iree-compile"))
JOBS = 1000


def shell(space: Space, script: str) -> Action:
    """A bash script in the workspace, with the mount in $M."""
    return process({**space.env, "M": str(space.mnt)}, "bash", "-ec", f'cd "$MERLIN_ROOT"; {script}')


def command(space: Space, *words: object) -> Action:
    return process(space.env, "merlinfs", *words)


def use_instant(space: Space) -> Path:
    tool = space.root / "build/host-vanilla-release/tools/iree-compile"
    tool.parent.mkdir(parents=True)
    return Path(shutil.copy(BUILD / "tests/instant", tool))


def mount_processes(space: Space) -> list[int]:
    """The mount, its workers and its notifier."""
    mount = space.daemons[space.mnt].pid
    return [pid for pid in space.processes() if pid == mount or f"\nPPid:\t{mount}\n" in read_status(pid)]


def read_status(pid: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/status").read_text()
    return ""


def settle(space: Space) -> None:
    """Waits until the runner has flushed its jobs and left, and their launcher too."""
    while space.processes("merlinfs-runner") or space.processes("merlinfs-launch"):
        time.sleep(0.1)


@contextlib.contextmanager
def queues(space: Space) -> Iterator[None]:
    """Gives tsp, with a slot for each core, and nq queues of their own."""
    space.env |= {"TS_SOCKET": str(space.base / "tsp"), "TMPDIR": str(space.base), "NQDIR": str(space.base / "nq"), "TS_MAXFINISHED": "5000"}
    shell(space, 'tsp -S "$(nproc)"')()
    try:
        yield
    finally:
        shell(space, "tsp -K")()


def nq_all(space: Space, line: str) -> Action:
    return shell(space, f"for i in $(seq {JOBS}); do nq -q {line}; done; nq -w")


def tsp_all(space: Space, line: str) -> Action:
    return shell(space, f"for i in $(seq {JOBS}); do tsp {line}; done; tsp -w")


def mount_all(space: Space, line: str) -> Action:
    return shell(space, f"for i in $(seq {JOBS}); do echo {line} >$M/compile/host/in; done; cat $M/last/wait; until grep -q 'unfinished 0' $M/status; do :; done")
