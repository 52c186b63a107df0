"""Timing, and the rows of the table. Both sides of a row are timed in turns, in the same run."""

import contextlib
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harness import SHARED, Space

Action = Callable[[], object]


class Unavailable(Exception):
    """What an area needs is not on this machine."""


def need_shared() -> None:
    if not SHARED.is_dir():
        raise Unavailable("Merlin's sample data is not in MERLINFS_TEST_SHARED")


@contextlib.contextmanager
def workspace() -> Iterator[Space]:
    base = Path(tempfile.mkdtemp(prefix="merlinfs-bench-")).resolve()
    space = Space(base)
    for name in "G_SLICE", "G_DEBUG":
        del space.env[name]
    try:
        yield space
    finally:
        space.close()
        shutil.rmtree(base, ignore_errors=True)


def process(env: Mapping[str, str], *argv: object) -> Action:
    """Runs a whole process that must succeed, with as little of Python around it as can be."""
    words = [str(word) for word in argv]
    program = shutil.which(words[0], path=env["PATH"]) or words[0]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

    def action() -> None:
        _, status = os.waitpid(os.posix_spawn(program, words, dict(env), file_actions=quiet), 0)
        assert status == 0, words

    return action


def seconds(action: Action) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(rounds: int, *actions: Action, prepare: Action = lambda: None) -> list[float]:
    """The median time of each action. `prepare` runs before every one, and is not timed."""
    times: list[list[float]] = [[] for _ in actions]
    for _ in range(rounds):
        for action, taken in zip(actions, times):
            prepare()
            taken.append(seconds(action))
    return [statistics.median(taken) for taken in times]


def shown(value: float, unit: str = "s") -> str:
    if unit == "s" and abs(value) < 1:
        value, unit = (value * 1e6, "µs") if abs(value) < 1e-4 else (value * 1000, "ms")
    return f"{value:.3g} {unit}" if abs(value) < 100 else f"{value:.0f} {unit}"


def row(work: str, ours: str, peer: str, theirs: str, result: str, goal: str, met: bool | None) -> None:
    verdict = "" if met is None else "yes" if met else "**no**"
    print(f"| {work} | {ours} | {peer} | {theirs} | {result} | {goal} | {verdict} |", flush=True)


def faster(work: str, ours: float, peer: str, theirs: float, goal: float | None) -> None:
    """We should be at least `goal` times as fast."""
    ratio = theirs / ours
    row(work, shown(ours), peer, shown(theirs), f"{ratio:.3g}x as fast", f"{goal:g}x" if goal else "", ratio >= goal if goal else None)


def within(work: str, ours: float, peer: str, theirs: float, goal: float) -> None:
    """We should take at most `goal` times as long."""
    row(work, shown(ours), peer, shown(theirs), f"{ours / theirs:.3g}x the time", f"at most {goal:g}x", ours <= goal * theirs)


def under(work: str, ours: float, limit: float, unit: str = "s") -> None:
    row(work, shown(ours, unit), "", "", "", f"under {shown(limit, unit)}", ours < limit)
