"""What reports say of how a result was checked."""

import csv
import io
import json

import pytest
from results.samples import around, checked, columns, compare, store, table

WRONG = checked(cosine=-0.02, largest_error=5.9, non_finite=3, difference="output 0: 7 of 10 values differ")
MISSING = "ONNX Runtime is not installed; run `merlinfs setup iree`"
FIRST_COLUMNS = (
    "job,time,model,variant,backend,hardware,verdict,measurement,unit,mean,stdev,min,max,samples,traced,accepted,busy,cpu,target,hw,label,"
    "compiler,workspace_commit,source,model_sha256,artifact_sha256,runtime_sha256,hardware_sha256,flags,"
)


@pytest.fixture
def six(space):
    store(space, 1, "scalar", around(10), check=WRONG, verdict="failed")
    store(space, 2, "b", around(20), check=checked(), peak_memory=5_000_000_000, module_size=900, made_up_inputs=True, device="local-sync")
    store(space, 3, "c", around(30), check={"values": 8, "largest_error": 1.25e-7})
    store(space, 4, "d", around(40), unchecked=MISSING)
    store(space, 5, "e", around(50), check=checked(non_finite=10, cosine=None, largest_error=0), unchecked="no value is finite", verdict="unknown")
    store(space, 6, "f", around(60))
    return space


def test_the_text_reports(six):
    assert columns(compare(six), "job", "check", "error", "cosine", "notes") == [
        ("2", "onnxruntime", "0.12", "0.9992", "baseline"),
        ("3", "iree", "1.2e-07", "-", "check shares the compiler"),
        ("4", "unchecked:1", "-", "-", "-"),
        ("5", "unchecked:2", "0", "-", "10 non-finite"),
        ("6", "unchecked", "-", "-", "-"),
        ("1", "onnxruntime", "5.9", "-0.0200", "wrong outputs; 3 non-finite"),
    ]
    store(six, 7, "g", around(70), unchecked=MISSING)
    for report in "compare", "list":
        shown = six.run("results", report).stdout
        assert shown.endswith(f"\n# unchecked:1 {MISSING}\n# unchecked:2 no value is finite\n")
        assert [row["job"] for row in table(shown) if row["check"] == "unchecked:1"] == ["4", "7"]


def test_the_reports_for_programs(six):
    text = six.run("results", "list", "--csv").stdout
    assert text.startswith(FIRST_COLUMNS)
    assert columns(csv.DictReader(io.StringIO(text)), "shapes", "reference", "cosine", "non_finite", "unchecked", "peak_memory", "module_size")[:4] == [
        ("1x10xf32", "onnxruntime", "-0.02", "3", "", "", ""),
        ("1x10xf32", "onnxruntime", "0.99921", "0", "", "5000000000", "900"),
        ("1x10xf32", "iree", "", "", "", "", ""),
        ("1x10xf32", "", "", "", MISSING, "", ""),
    ]
    (found,) = json.loads(six.run("results", "compare", "--json").stdout)["tables"]
    rows = {row["job"]: row for row in found["rows"]}
    assert [job for job in sorted(rows) if rows[job]["checked"]] == [1, 2, 3]
    assert rows[1]["check"] == {key: value for key, value in WRONG.items() if key != "values"}
    assert columns([rows[2]], "shapes", "made_up_inputs", "device", "peak_memory", "module_size") == [(["1x10xf32"], True, "local-sync", 5_000_000_000, 900)]
    assert (rows[4]["check"], rows[4]["unchecked"]) == (None, MISSING)


@pytest.mark.parametrize("fields", [{"verdict": "failed"}, {"verdict": "passed"}, {"verdict": "failed", "accepted": True}])
def test_wrong_outputs_are_no_baseline_even_by_choice(space, fields):
    store(space, 1, "scalar", around(10), check=WRONG, **fields)
    store(space, 2, "RVV", around(20))
    assert columns(compare(space), "job", "speedup") == [("2", "1.00x"), ("1", "-")]
    (found,) = json.loads(space.run("results", "compare", "--json", "--baseline", "scalar").stdout)["tables"]
    assert columns(found["rows"], "baseline", "speedup", "notes") == [(False, None, ["wrong outputs"]), (False, None, ["the baseline failed"])]


@pytest.mark.parametrize("variant", ["RVV", "RVV,relabelled"])
@pytest.mark.parametrize("fields, speedup", [
    ({}, "-"),
    ({"check": checked("iree")}, "-"),
    ({"check": checked(), "unchecked": "no value is finite"}, "-"),
    ({"check": checked("expect")}, "4.00x"),
])
def test_only_an_independent_check_clears_an_artifact_that_failed_one(space, variant, fields, speedup):
    store(space, 1, "scalar", around(400))
    store(space, 2, "RVV", around(100), artifact_sha256="bad", verdict="failed", check=WRONG)
    store(space, 3, variant, around(100), artifact_sha256="bad", **fields)
    (row,) = [row for row in compare(space) if row["job"] == "3"]
    assert row["speedup"] == speedup and ("wrong outputs in job 2" in row["notes"]) == (speedup == "-")
