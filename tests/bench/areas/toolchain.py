"""Dry runs, `patches` on 100,000 commits beside git, and packaging beside Python's tarfile."""

import os
import subprocess
import tarfile
from pathlib import Path

from harness import MERLINFS, Space
from measure import faster, medians, process, row, seconds, under, within, workspace

IREE = "third_party/iree_bar"
COMMITS = 100_000
# Python takes minutes for a whole gigabyte.
PACKAGE_MB = int(os.environ.get("MERLINFS_BENCH_PACKAGE_MB", "128"))


def answers(space: Space) -> None:
    space.put(".github/upstream_tracking.yaml", "iree:\n  tracked_release_tag: v3.9.0\n")
    for command in "build --profile full-plugin --dry-run", "setup --dry-run", "ci release-status --offline":
        under(f"`{command}`", medians(100, process(space.env, MERLINFS, *command.split()))[0], 0.005)


def patches(space: Space) -> None:
    git = ["git", "-C", str(space.root / IREE)]
    stream = "".join(
        f"commit refs/heads/main\ncommitter a <a@b> {1_600_000_000 + n} +0000\ndata <<.\nChange {n}\n.\n"
        + (f"M 644 inline d{n % 50}/f{n}\ndata 1\nx\n" if n < 5000 else "")
        for n in range(COMMITS)
    )
    subprocess.run([*git, "init", "-qb", "main"], check=True)
    subprocess.run([*git, "fast-import", "--quiet"], input=stream.encode(), check=True)
    subprocess.run([*git, "reset", "-q", "--hard"], check=True)
    for ahead, rounds in (30, 40), (COMMITS - 1, 3):
        base = space.execute([*git, "rev-parse", f"HEAD~{ahead}"]).stdout.strip()
        space.put("build_tools/patches/manifest.env", f"IREE_UPSTREAM_BASE={base}\n")
        theirs = {
            "verify": ["rev-parse --short HEAD", f"merge-base --is-ancestor {base} HEAD", f"rev-list --count {base}..HEAD", "status --porcelain"],
            "log": [f"log --oneline --reverse {base}..HEAD"],
        }
        for name, commands in theirs.items():
            ours, *times = medians(rounds, process(space.env, MERLINFS, "patches", name), *(process(space.env, *git, *c.split()) for c in commands))
            within(f"`patches {name}`, {ahead:,} of {COMMITS:,} commits", ours, "the same git commands", sum(times), 1)


def fill(install: Path) -> None:
    """With this machine's own programs and libraries, which is what an install tree holds."""
    install.mkdir(parents=True)
    left = PACKAGE_MB * 10**6
    for n, path in enumerate(sorted(path for top in ("/usr/bin", "/usr/lib") for path in Path(top).rglob("*"))):
        if left and not path.is_symlink() and path.is_file() and os.access(path, os.R_OK):
            left -= (install / f"{n}-{path.name}").write_bytes(path.read_bytes()[:left])


def peak_mib(space: Space, job: int) -> float:
    """Of the job's supervisor, which does the packing."""
    peak = 0
    with space.spawn([MERLINFS, "jobs", "wait", job]) as waiter:
        while waiter.poll() is None:
            found = space.execute(["grep", "-h", "VmHWM", *(f"/proc/{pid}/status" for pid in space.processes())], status=None).stdout
            peak = max([peak, *(int(line.split()[1]) for line in found.splitlines())])
    return peak / 1024


def packaging(space: Space) -> None:
    install = space.root / "build/host-merlin-perf/install"
    fill(install)
    os.sync()

    def python() -> None:
        with tarfile.open(space.root / "python.tar.gz", "w:gz") as archive:
            archive.add(install, "host-merlin-perf")

    command = "build", "--profile", "package-host", "--cmake-bin", "true"
    work = f"Packaging {PACKAGE_MB} MB"
    faster(work, seconds(process(space.env, MERLINFS, *command)), "Python's tarfile", seconds(python), 2)
    ours, theirs = ((space.root / name).stat().st_size / 1e6 for name in ("dist/host-merlin-perf.tar.gz", "python.tar.gz"))
    row(f"{work}: size", f"{ours:.1f} MB", "Python's tarfile", f"{theirs:.1f} MB", f"{ours / theirs:.3f}x the size", "at most 1.1x", ours <= 1.1 * theirs)
    under(f"{work}: peak memory", peak_mib(space, space.detach(*command)), 100, "MiB")


def run() -> None:
    with workspace() as space:
        space.put(f"{IREE}/CMakeLists.txt", "")
        answers(space)
        packaging(space)
        (space.root / IREE / "CMakeLists.txt").unlink()
        patches(space)
