"""`results compare --fail-over`."""

import json

import pytest
from results.samples import around, checked, counted, store

FPGA = lambda build: {"hardware": {"name": "saturn", "bitstream_sha256": build}}


def findings(space, *words, limit="5%"):
    done = space.run("results", "compare", "--fail-over", limit, *words, status=None)
    assert done.returncode == bool(done.stderr) and done.stdout.startswith("model ")
    return done.stderr.removeprefix("merlinfs: ").splitlines()


def history(space, *runs):
    for job, run in enumerate(runs, 1):
        store(space, job, **(run if isinstance(run, dict) else {"samples": around(run)}))


@pytest.mark.parametrize(
    "runs, found",
    [
        ([100], None),
        ([100, 104], None),
        ([100, 50], None),
        ([100, 108], "job 2: mlp default is 8.0% slower than job 1, on host"),
        ([100, 100, 100, 150, 150], "job 5: mlp default is 50% slower than job"),  # running it again does not help
        ([100, 200, 200], "is 100% slower than job 1"),
        ([{"samples": around(mean), "artifact_sha256": str(mean)} for mean in (100, *[200] * 9)], "is 100% slower than job 1"),
        ([100, 150, 100], None),
        ([{"samples": [50, 100, 150]}, {"samples": [60, 120, 180]}], None),  # within the noise
        ([{"samples": around(mean), "artifact_sha256": "a"} for mean in (80, 120, 100, 110)], None),  # and that of reruns
        ([{"samples": around(mean), "artifact_sha256": str(mean)} for mean in (600, 600, 600, 30, 40)], "is 33% slower than job 4"),
        ([{"samples": around(mean), "artifact_sha256": "a"} for mean in (99, 101, 100, 130)], "is 30% slower"),
        ([{"samples": [100]}, {"samples": [110]}], "is 10% slower"),  # unknown noise excuses nothing
        ([counted(1000), counted(1051)], "is 5.1% slower"),
        ([counted(1000), counted(1049)], None),
        ([100, {"verdict": "failed"}], "job 2: mlp default fails, unlike job 1"),
        ([100, {"verdict": "timeout"}, {"verdict": "killed"}], "job 3: mlp default fails, unlike job 1"),
        ([100, {"samples": around(10), "check": checked(difference="value 3")}], "has wrong outputs, unlike job 1"),
        ([{"verdict": "failed"}, {"verdict": "failed"}], None),
        ([100, {"verdict": "failed"}, 100], None),
        ([100, {"samples": around(100), "verdict": "failed", "accepted": True}], None),
        ([{"samples": around(10), "verdict": "failed"}, 100], None),
        ([{"samples": around(100), **FPGA("a")}, {"samples": around(200), **FPGA("a")}], "is 100% slower"),
        ([{"samples": around(100), **FPGA("a")}, {"samples": around(200), **FPGA("b")}], None),
        ([{"samples": around(100), **FPGA("a")}, {"verdict": "failed", **FPGA("b")}], None),
    ],
)
def test_each_variant_is_held_against_its_past(space, runs, found):
    history(space, *runs)
    lines = findings(space)
    assert len(lines) == bool(found) and (not found or found in lines[0])


def test_a_chosen_baseline_gates_a_change_of_compiler(space):
    store(space, 1, "new", around(120))
    store(space, 2, "old", around(100))
    store(space, 3, "old", around(100), model="net")
    store(space, 4, "new", verdict="failed", model="net")
    assert findings(space) == []
    assert "0 of 4 variants were compared; the others have no baseline" in space.run("results", "compare", "--fail-over", "5%").stdout
    expected = ["job 1: mlp new is 20% slower than job 2, on host", "job 4: net new fails, unlike job 3, on host"]
    assert findings(space, "--baseline", "old") == expected
    assert findings(space, "--baseline", "old", limit="25%") == expected[1:]
    assert findings(space, "--baseline", "old", "mlp") == expected[:1]
    space.run("results", "baseline", "old")
    assert findings(space) == []
    store(space, 5, "old", around(300))
    assert findings(space, "--baseline", "old", "mlp") == ["job 5: mlp old is 200% slower than job 2, on host"]
    done = space.run("results", "compare", "--fail-over", "5%", "--json", status=1)
    assert json.loads(done.stdout)["results"] == 5


def test_since_leaves_out_what_is_older(space):
    history(space, 100, 200)
    store(space, 3, samples=around(100), model="net")
    assert len(findings(space)) == 1 and findings(space, "--since", "3") == []
    assert findings(space, "--since", "4") == ["--fail-over has no result to judge since that job; run the models first"]


@pytest.mark.parametrize("words", [["--fail-over", "5"], ["--fail-over=-5%"], ["--fail-over", "nan%"], ["--since", "1"]])
def test_a_limit_needs_its_sign(space, words):
    history(space, 100)
    assert "--fail-over" in space.run("results", "compare", *words, status=2).stderr


def test_a_gate_without_results_does_not_pass(space):
    assert "no result to judge" in space.run("results", "compare", "--fail-over", "5%", status=1).stderr
