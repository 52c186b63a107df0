"""`status` and `validate` on a tree of Chipyard's size, and reading a long uartlog."""

import json
import os
import subprocess
import time
from pathlib import Path

from harness import MERLINFS, Space
from measure import faster, medians, process, row, seconds, shown, under, workspace

SUBMODULES = 55
FILES = 200000
OLD_BUILDS = 500
MERLIN_STATUS_S = 0.197
READ_ONLY_S = 0.005
LOG_BYTES = 1 << 30
BUILD: dict[str, object] = {"PLATFORM": "u250", "TARGET_CONFIG": "A", "PLATFORM_CONFIG": "B", "platform_config_args": {"fpga_frequency": 60, "build_strategy": "TIMING"}}


def git(space: Space, directory: Path, *words: str) -> str:
    identity = ["-c", "user.name=T", "-c", "user.email=t@example.org", "-c", "gc.auto=0"]
    return subprocess.run(["git", *identity, "-C", directory, *words], env=space.env, check=True, capture_output=True, text=True).stdout.strip()


def commit_all(space: Space, directory: Path) -> str:
    for words in ("init", "-q"), ("add", "."), ("commit", "-qm", "all"), ("checkout", "-q", "--detach"):
        git(space, directory, *words)
    return git(space, directory, "rev-parse", "HEAD")


def make_chipyard(space: Space) -> Path:
    """As in Chipyard, two thirds of the submodules are hardware."""
    root = Path(space.base, "chipyard")
    paths = ["sims/firesim"] + [f"{'generators' if number % 3 else 'software'}/s{number}" for number in range(1, SUBMODULES)]
    commits = {}
    for path in paths:
        for number in range(FILES // SUBMODULES):
            directory = f"{root}/{path}/src/d{number // 20}"
            if number % 20 == 0:
                os.makedirs(directory)
            os.mknod(f"{directory}/f{number}.scala")
        commits[path] = commit_all(space, root / path)
    (root / ".gitmodules").write_text("".join(f'[submodule "{path}"]\npath = {path}\nurl = ./{path}\n' for path in paths))
    top = commit_all(space, root)
    git(space, root, "submodule", "init")
    (root / ".conda-env/riscv-tools/riscv64-unknown-elf").mkdir(parents=True)
    pins = {path: {"sha": commits[path]} for path in paths[:3]}
    recipe = {"mode": "firesim", "chipyard": {"sha": top}, "submodules": pins, "firesim": {"build_recipe": BUILD}}
    space.put("build_tools/hardware/big.yaml", json.dumps(recipe))
    space.run("chipyard", "set-path", root)
    settings: dict[str, object] = {**BUILD, "TARGET_PROJECT": "firesim", "DESIGN": "FireSim", "bit_builder_recipe": "bit-builder-recipes/u250.yaml"}
    settings["TARGET_PROJECT_MAKEFRAG"] = "generators/firechip/chip/src/main/makefrag/firesim"
    record = {"settings": settings, "commits": {"chipyard": top, **{path: sha for path, sha in commits.items() if "software" not in path}}}
    for number in range(OLD_BUILDS):
        built = root / f"sims/firesim/deploy/results-build/{2000 + number}-01-01--00-00-00-big/cl_u250-firesim-FireSim-A-B"
        built.mkdir(parents=True)
        (built / "firesim.tar.gz").write_text("bits")
        (built / "merlinfs.json").write_text(json.dumps(record))
    for step in "configure-firesim", "register-hwdb":
        space.run("chipyard", step, "big")
    return root


def time_status(space: Space) -> None:
    status = space.mount().mnt / "chipyard/big/status"
    assert "build-bitstream done" in status.read_text()
    mounted, command = medians(400, process(space.env, "cat", status), process(space.env, MERLINFS, "chipyard", "status", "big"))
    size = f"{SUBMODULES} submodules and {OLD_BUILDS} builds"
    under(f"`cat chipyard/R/status`, {size}", mounted, READ_ONLY_S)
    under(f"`chipyard status R`, {size}", command, READ_ONLY_S)
    faster(f"`cat chipyard/R/status`, {size}", mounted, "Merlin's `chipyard status`, as recorded", MERLIN_STATUS_S, 40)


def time_validate(space: Space, root: Path) -> None:
    time.sleep(1)  # git reads the content of files that are as young as its index
    git(space, root, "status")
    status = "git status --porcelain -uno"
    ours, all_three, status_alone = medians(
        5,
        process(space.env, MERLINFS, "chipyard", "validate", "big"),
        process(space.env, "sh", "-c", f"cd {root} && git rev-parse HEAD && git submodule status && {status}"),
        process(space.env, "sh", "-c", f"cd {root} && {status}"),
    )
    work = f"`chipyard validate`, {FILES} files"
    faster(work, ours, "`git rev-parse`, `submodule status` and `status -uno`", all_three, 2)
    faster(work, ours, "`git status -uno` alone", status_alone, None)


def time_long_log(space: Space) -> None:
    log = space.root / "uartlog"
    block = b"[dn] o=1 sym=main_dispatch_1_matmul wg_count=16,1,1\r\n[dc] o=1 wg=0,0,0 cyc=41360 ret=0\r\n" * 10000
    with open(log, "wb") as file:
        file.write(b"Script started on today\n")
        for _ in range(LOG_BYTES // len(block)):
            file.write(block)
    peaks = [0]

    def read() -> None:
        importing = space.spawn([MERLINFS, "results", "import", log])
        while importing.poll() is None:
            for pid in space.processes("merlinfs-job"):
                peaks.extend(int(line.split()[1]) for line in open(f"/proc/{pid}/status") if line.startswith("VmHWM"))
            time.sleep(0.3)
        assert importing.returncode == 0

    taken = seconds(read)
    row("`results import` of a 1 GiB uartlog", f"{shown(taken)}, {shown(max(peaks) / 1024, 'MiB')}", "", "", "", "", None)


def run() -> None:
    with workspace() as space:
        root = make_chipyard(space)
        time_status(space)
        time_validate(space, root)
        time_long_log(space)
