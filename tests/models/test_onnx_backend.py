"""On ONNX's backend tests, merlinfs gets right what IREE by hand does, and passes nothing wrong.
The player does too, unless it refuses the module by name.

A seeded sample is run, unless MERLINFS_TEST_ONNX_CASES is another number or `all`.
MERLINFS_TEST_ONNX_TABLES names a directory that keeps the verdicts, in a file for each backend. A run
that was stopped goes on from it, and a case is tried again if its line is deleted.
MERLINFS_TEST_ONNX_WORKERS cases run at once.
"""

import csv
import os
import random
from pathlib import Path

import pytest
from harness import SHARED, STOCK, needs_shared

CASES = os.environ.get("MERLINFS_TEST_ONNX_CASES")


def is_fault(row):
    if row["merlinfs"] == "pass":
        return row["numpy"] not in ("right", "near")
    was_refused = row["error"].startswith("the player cannot run ")
    return not was_refused and "right" in (row["numpy"], row["by hand"])


@needs_shared
@pytest.mark.slow
@pytest.mark.timeout(0 if CASES else 300)
@pytest.mark.parametrize("backend, options, usual_cases", [("host", "", 30), ("qemu", "--hw RVV", 10)], ids=["iree", "player"])
def test_onnx_backend_cases(space, backend, options, usual_cases):
    space.use_iree().execute(["tar", "-xf", SHARED / "data/onnx/backend-tests.tar.xz"])
    cases = sorted(model.parent for model in space.root.glob("*/test_*/model.onnx"))
    random.Random(1).shuffle(cases)
    cases = cases if CASES == "all" else cases[: int(CASES or usual_cases)]
    table = Path(os.environ.get("MERLINFS_TEST_ONNX_TABLES", space.base)).resolve() / f"{backend}.tsv"
    workers = os.environ.get("MERLINFS_TEST_ONNX_WORKERS", "1")
    space.execute([STOCK / "bin/python", Path(__file__).with_name("onnx_backend.py"), table, workers, f"{backend} {options}", *cases])

    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(rows) >= len(cases)
    assert [row for row in rows if is_fault(row)] == []
    assert sum(row["merlinfs"] == "pass" for row in rows) > len(rows) / 3, "IREE itself does not work"
