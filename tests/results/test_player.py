"""What reports make of the player's results, and jobs/ID/profile."""

import csv
import io
import json

import pytest
from harness import SOURCE
from results.samples import PLAYED, around, columns, compare, counted, step, store, table, timing

APART = [PLAYED, {"only_dispatch": "*matmul*"}, {"processor_word": 17}]
STEPS = [
    step("once", 300, 1, vector=False, accelerator=False, line=3, file="layer.mlir"),
    step("often", 1600, 16, vector=True, accelerator=True, line=12, file="layer.mlir"),
    step("fill", 100, 2),
]


def test_counts_of_instructions_have_no_noise(space):
    busy = {"hardware": {"name": "desk", "cores": 2}, "load": 9}
    store(space, 1, "RVV", **counted(2454), **busy)
    store(space, 2, "scalar", **counted(21562))
    store(space, 3, "equal", **counted(21562), accelerator=False)
    store(space, 4, "close", **counted(21563), dispatches=STEPS, workaround="conversions were replaced")
    text = space.run("results", "compare").stdout
    assert columns(table(text), "variant", "mean", "unit", "spread", "speedup", "notes") == [
        ("scalar", "21562", "instructions", "-", "1.00x", "baseline; by the player"),
        ("RVV", "2454", "instructions", "-", "8.79x", "by the player"),
        ("equal", "21562", "instructions", "-", "1.00x", "same count; no accelerator instruction; by the player"),
        ("close", "21563", "instructions", "-", "1.00x", "changed for an old qemu; by the player"),
    ]
    assert "\n# instructions are not time" in text


def test_a_profile_costs_time_under_linux(space):
    store(space, 1, "default", around(1000), **PLAYED)
    store(space, 2, "O3", around(500), **PLAYED, dispatches=[step("hot", 400, 1, "ns")], profile="in-call")
    assert compare(space)[1]["notes"] == "only one was profiled; by the player"


@pytest.mark.parametrize("setup, note", zip(APART, ["by the player", "only dispatch *matmul*", "processor word 0x11"], strict=True))
def test_what_is_never_compared(space, setup, note):
    store(space, 1, "default", around(1000))
    store(space, 2, "default", around(10), **setup)
    store(space, 3, "O3", around(500), runtime="iree", processor_word=0)
    store(space, 4, "O3", verdict="failed", **setup)
    assert columns(compare(space), "job", "speedup", "notes") == [("1", "1.00x", "baseline"), ("3", "2.00x", "-"), ("2", "1.00x", f"baseline; {note}"), ("4", "-", note)]
    assert [row["notes"] for row in table(space.run("results", "list").stdout)] == ["-", note, "-", note]


def test_the_spreadsheet_has_the_players_columns(space):
    store(space, 1, **counted(5), memory=4096, start_up=557, processor_word=17, vector=True, accelerator=False, fault="=a, b")
    rows = csv.DictReader(io.StringIO(space.run("results", "list", "--csv").stdout))
    assert columns(rows, "runtime", "memory", "start_up", "processor_word", "vector", "accelerator", "fault") == [("player", "4096", "557", "0x11", "true", "false", "'=a, b")]


@pytest.mark.parametrize("setup", [{"runtime": "iree"}, *APART])
def test_regressions_are_sought_among_the_like(tree, setup):
    tree.run("run", "host", "/usr/bin/true")
    first = json.loads((tree.state / "results/1.json").read_text())
    for job, mean, fields in (-1, 100, {}), (1000, 200, setup):
        tree.put(f".merlinfs/results/net{job}.json", json.dumps({**first, "job": job, "model": "net", "measurements": [timing([mean])], **fields}))
    said = tree.sh(f"{SOURCE}/contrib/check-regressions $M host /usr/bin/true 2>&1; true").stdout
    assert ("net from=/usr/bin is 100% slower" in said) == (setup not in APART)


def profile_of(space, **fields):
    space.run("run", "host", "/usr/bin/true")
    store(space, 1, **fields)
    return space.run("jobs", "profile").stdout


def test_a_profile(tree):
    text = profile_of(tree, **counted(2100), dispatches=STEPS, profile="in-call", memory=4096)
    assert text.splitlines() == [
        "# in instructions, measured inside a whole call through the player; needs 4096 bytes of memory",
        "share  total  calls  code                line           name",
        "80.0%   1600     16  vector,accelerator  layer.mlir:12  often",
        "15.0%    300      1  scalar              layer.mlir:3   once",
        " 5.0%    100      2  -                   -              fill",
    ]
    assert (tree.mnt / "jobs/1/profile").read_text() == text


@pytest.mark.parametrize(
    "unit, fields, how, row",
    [
        ("ns", {}, "in us, measured by separate benchmarks", "3.000  hot"),
        ("ns", {"profile": "separate"}, "by separate benchmarks", "3.000  hot"),
        ("ns", {"profile": "own-pass"}, "in a pass of its own through the player, on one thread", "75.0%  3.000  hot"),
        ("cycles", {}, "in cycles, measured inside a whole call", "75.0%   3000  hot"),
        ("cycles", {"truncated": True}, "inside a whole call", " 3000  hot"),
        ("cycles", {**PLAYED, "only_dispatch": "*o*"}, "for *o* alone", "75.0%   3000  hot"),
    ],
)
def test_shares_are_shown_only_where_they_are_true(space, unit, fields, how, row):
    lines = profile_of(space, dispatches=[timing([3000], "hot", unit), timing([1000], "cold", unit)], **fields).splitlines()
    assert how in lines[0] and lines[2] == row


def test_each_result_of_a_job_is_shown_under_its_name(space):
    space.run("suite", space.put("both", "run host /usr/bin/true\nrun host /usr/bin/true\n"))
    store(space, 2, "RVV", **counted(2100), dispatches=STEPS, profile="in-call")
    store(space, 3, "scalar", **counted(9000))
    first, second = (part.splitlines() for part in space.run("jobs", "profile", "1").stdout.split("\n\n"))
    assert first[0] == "mlp RVV (results/2.json)" and first[-1].endswith("fill")
    assert second[0] == "mlp scalar (results/3.json)" and "--dispatches" in second[1]
    (space.state / "results/2.json").unlink()
    assert space.run("jobs", "profile", "2").stdout == "# results/2.json is gone, or cannot be read\n"


def test_a_job_without_results_says_how_to_get_a_profile(space):
    space.use_standin().run("compile", space.model(), "--target", "host")
    assert "--dispatches" in space.run("jobs", "profile").stdout
