import json
import random

import pytest
from results.samples import around, checked, columns, compare, store, table, timing


def test_speedup_spread_and_noise(space):
    store(space, 1, "RVV", [1900, 2000, 2100])
    store(space, 2, "scalar", [7900, 8000, 8100])
    store(space, 3, "close", [7700, 7900, 8100])
    store(space, 4, "once", [16000])
    assert columns(compare(space), "variant", "mean", "unit", "spread", "speedup", "notes") == [
        ("scalar", "8.000", "us", "1.2%", "1.00x", "baseline"),
        ("RVV", "2.000", "us", "5.0%", "4.00x", "-"),
        ("close", "7.900", "us", "2.5%", "~1.01x", "within noise"),
        ("once", "16.00", "us", "-", "0.50x", "noise unknown"),
    ]


@pytest.mark.parametrize("gap, noise", [(2.28, True), (2.33, False)])
def test_the_threshold_is_students(space, gap, noise):
    """The difference has a standard error of 1, and t(8) is 2.306."""
    store(space, 1, "default", [98, 99, 100, 101, 102])
    store(space, 2, "other", [value + gap for value in (98, 99, 100, 101, 102)])
    assert (compare(space)[1]["notes"] == "within noise") == noise


def test_one_distribution_is_mostly_called_noise(space):
    draw = random.Random(6)
    for job in range(1, 801):
        samples = [draw.gauss(1000, 10 + job % 2 * 20) for _ in range(draw.randint(3, 12))]
        store(space, job, "ab"[job % 2], samples, model=f"m{(job + 1) // 2}")
    alarms = [row for row in compare(space) if row["notes"] == "-"]
    assert 5 <= len(alarms) <= 32  # 5% of 400 is 20


def test_reruns_of_one_artifact_widen_the_noise(space):
    store(space, 1, "default", around(1000))
    store(space, 4, "other", around(940), artifact_sha256="a")
    store(space, 2, "other", around(1080), artifact_sha256="older code")
    assert compare(space)[1]["speedup"] == "1.06x"
    store(space, 3, "other", around(1020), artifact_sha256="a")
    assert columns(compare(space), "mean", "speedup")[1] == ("940", "~1.06x")


@pytest.mark.parametrize(
    "difference",
    [
        {"hardware": {"name": "other"}},
        {"hardware": {"name": "desk", "cpu": "newer"}},
        {"backend": "board"},
        {"model": "other"},
        {"traced": True},
        {"shapes": ["1x11xf32"]},
        {"shapes": ["10x1xf32"]},
        {"shapes": ["1x10xf32", "f32"]},
        {"shapes": []},
        {"measurements": [timing(around(10), unit="cycles")]},
        {"measurements": [timing(around(10), name="other")]},
    ],
)
@pytest.mark.parametrize("variant", ["scalar", "RVV"])
def test_unlike_results_are_neither_compared_nor_pooled(space, difference, variant):
    store(space, 1, "scalar", around(100))
    store(space, 2, variant, around(10), **difference)
    assert sorted(columns(compare(space), "job", "mean", "speedup")) == [("1", "100", "1.00x"), ("2", "10", "1.00x")]


def test_a_name_gets_its_directory_only_for_different_models(space):
    store(space, 1, "default", around(100), source="a/mlp.mlir", model_sha256="first")
    store(space, 2, "edited", around(100), source="a/mlp.mlir", model_sha256="second")
    store(space, 3, "copied", around(100), source="copy/mlp.mlir", model_sha256="first")
    assert {row["model"] for row in compare(space)} == {"mlp"}
    store(space, 4, "default", around(10), source="b/mlp.mlir", model_sha256="other")
    assert columns(compare(space, "mlp"), "model", "job") == [("mlp@a", "1"), ("mlp@a", "2"), ("mlp@a", "3"), ("mlp@b", "4")]
    assert columns(compare(space, "mlp@b"), "job", "speedup") == [("4", "1.00x")]


def test_doubtful_comparisons_say_so(space):
    store(space, 1, "default", around(100), model_sha256="a", artifact_sha256="x")
    store(space, 2, "edited", around(10), model_sha256="b")
    store(space, 3, "default", around(20), target="tuned")
    store(space, 4, "cpus=0", around(60), artifact_sha256="x")
    store(space, 5, "rushed", around(40), hardware={"name": "desk", "cores": 2}, load=2.5)
    store(space, 6, "calm", around(50), hardware={"name": "desk", "cores": 2}, load=1.5)
    assert [row["notes"] for row in compare(space)] == ["baseline", "another model file", "target tuned", "busy machine", "-", "same artifact"]


def test_failures_are_shown_and_win_nothing(space):
    store(space, 1, "scalar", around(100))
    store(space, 2, "wrong", around(1), verdict="failed")
    store(space, 3, "broke", around(10))
    store(space, 4, "broke", verdict="timeout")
    store(space, 5, "flaky", verdict="killed")
    store(space, 6, "flaky", around(50))
    store(space, 7, "RVV", backend="qemu")
    assert columns(compare(space), "job", "mean", "speedup", "verdict", "notes") == [
        ("1", "100", "1.00x", "passed", "baseline"),
        ("6", "50", "2.00x", "passed", "1 of 2 runs failed"),
        ("2", "1", "-", "failed", "-"),
        ("3", "10", "-", "passed", "since then job 4: timeout"),
        ("4", "-", "-", "timeout", "-"),
        ("7", "-", "-", "passed", "-"),
    ]
    assert {row["speedup"] for row in compare(space, "--baseline", "wrong")} == {"-"}
    assert compare(space, "--baseline", "wrong")[1]["notes"].startswith("the baseline failed")


def test_an_accepted_failure_is_compared_and_still_shown(space):
    store(space, 1, "RVV", around(100))
    store(space, 2, "OPU", around(10), verdict="failed", accepted=True)
    assert columns(compare(space), "speedup", "verdict", "notes")[1] == ("10.00x", "failed", "failed, but accepted")


@pytest.fixture
def three(space):
    store(space, 1, "scalar", around(400), hw="scalar")
    store(space, 2, "RVV,O3", around(200), hw="RVV")
    store(space, 3, "scalar,mine", around(100), hw="scalar", label="mine")
    return space


@pytest.mark.parametrize("name, job", [("RVV,O3", "2"), ("rvv", "2"), ("mine", "3"), ("scalar", "1"), ("3", "3")])
def test_naming_a_baseline(three, name, job):
    assert columns(compare(three, "--baseline", name), "job", "notes")[0] == (job, "baseline")


def test_a_job_as_baseline_compares_a_variant_with_its_past(three):
    store(three, 4, "scalar", around(800))
    rows = compare(three, "--baseline", "1", "--variant", "scalar")
    assert columns(rows, "job", "variant", "speedup") == [("1", "scalar", "1.00x"), ("4", "scalar", "0.50x")]


def test_the_baseline_is_one_setting_in_both_interfaces(three):
    three.mount()
    setting = three.mnt / "reports/baseline"
    assert setting.read_text() == "auto\n"
    setting.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\n OPU \r\nMine\r\n")
    assert three.run("results", "baseline").stdout == "OPU\nMine\n"
    assert three.read("reports/compare") == three.run("results", "compare").stdout
    assert table(three.read("reports/compare"))[0]["job"] == "3"
    assert three.read("reports/compare").endswith("# no result has the baseline 'OPU'\n")
    with pytest.raises(OSError):
        setting.write_bytes("RVV\n".encode("utf-16"))
    assert setting.read_text() == "OPU\nMine\n"
    three.run("results", "baseline", "auto")
    assert table(three.read("reports/compare"))[0]["job"] == "1"


def test_filters_and_mistakes(three):
    store(three, 4, "default", around(5), model="dronet")
    listed = lambda *words: [row["job"] for row in table(three.run("results", "list", *words).stdout)]
    assert listed() == ["1", "2", "3", "4"]
    assert listed("ml*", "--last", "2") == ["2", "3"]
    assert listed("--variant", "scalar*", "--backend", "host") == ["1", "3"]
    assert "from 1" in three.run("results", "list", "--last", "0", status=2).stderr
    assert "did you mean 'dronet'" in three.run("results", "compare", "dronte", status=1).stderr
    assert "did you mean 'scalar'" in three.run("results", "compare", "--baseline", "scalr", status=1).stderr


def test_json_says_what_the_table_says(three):
    (found,) = json.loads(three.run("results", "compare", "--json").stdout)["tables"]
    assert (found["model"], found["hardware"], found["unit"], found["traced"]) == ("mlp", "desk", "ns", False)
    assert columns(found["rows"], "job", "mean", "speedup", "within_noise") == [(1, 400, 1, None), (3, 100, 4, False), (2, 200, 2, False)]


def test_dispatches_of_other_code_are_not_shown_as_a_variants(space):
    store(space, 1, "RVV", around(1000), artifact_sha256="old", dispatches=[timing([500], "hot")])
    for job, artifact, shown in (2, "old", 1), (3, "new", None):
        store(space, job, "RVV", around(1000), artifact_sha256=artifact)
        [found] = json.loads(space.run("results", "compare", "--json").stdout)["tables"]
        assert found["rows"][0].get("dispatches_job") == shown


@pytest.mark.parametrize("rerun, expected", [
    ({"artifact_sha256": "bad"}, ("-", "wrong outputs in job 2")),
    ({"artifact_sha256": "bad", "check": checked()}, ("4.00x", "1 of 2 runs failed")),
    ({"artifact_sha256": "mended"}, ("4.00x", "1 of 2 runs failed")),
])
def test_an_unchecked_run_does_not_clear_a_failed_check(space, rerun, expected):
    store(space, 1, "scalar", around(4000))
    store(space, 2, "RVV", around(1000), artifact_sha256="bad", verdict="failed", check={"difference": "3 of 3 values differ"})
    store(space, 3, "RVV", around(1000), **rerun)
    assert columns(compare(space), "speedup", "notes")[1] == expected


@pytest.mark.parametrize("key", ["bitstream_sha256", "simulator_sha256"])
def test_hardware_that_was_built_again_is_not_passed_off_as_the_same(space, key):
    for job, (variant, cycles, build) in enumerate([("RVV", 200, "old"), ("OPU", 900, "old"), ("OPU", 100, "new")], 1):
        store(space, job, variant, around(cycles), hardware={"name": "fpga", key: build}, artifact_sha256=variant)
    _, row = table(space.run("results", "compare").stdout)
    assert (row["speedup"], row["notes"]) == ("2.00x", "another build of the hardware")
