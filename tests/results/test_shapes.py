"""Only runs on inputs of one shape are compared, and a run is no faster than itself."""

import json
import random

import pytest
from harness import MERLINFS, SOURCE
from results.samples import around, columns, compare, store, table, timing
from test_upgrade import SQUARE, released  # noqa: F401

SHORT, LONG = ["1x16x32xf32"], ["1x4096x32xf32"]


def test_one_variant_keeps_a_row_and_a_history_for_each_shape(space):
    for job, shapes, mean in (1, LONG, 2600), (2, SHORT, 100), (3, LONG, 2500):
        store(space, job, "input=@x.npy", around(mean), shapes=shapes)
    store(space, 4, "input=@x.npy", shapes=["1x1x32xf32"], verdict="failed")
    assert columns(compare(space), "job", "shapes", "notes") == [("4", "1x1x32", "-"), ("2", "1x16x32", "baseline"), ("3", "1x4096x32", "baseline")]
    tables = json.loads(space.run("results", "compare", "--json").stdout)["tables"]
    assert [[run[0] for run in found["rows"][0]["history"]] for found in tables] == [[4], [2], [1, 3]]
    assert [row["speedup"] for row in compare(space, "--baseline", "1")] == ["-", "1.00x", "1.00x", "1.04x"]


def test_runs_share_a_table_exactly_if_they_share_their_dimensions(space):
    draw, expected = random.Random(16), {}
    for job in range(1, 301):
        dimensions = ((1, 12, 128, 64), (7,)) * draw.choice([0, 5]) + tuple(draw.choice([(), (0,), (1,), (1, 1), (11,)]) for _ in range(draw.randrange(3)))
        shapes = ["x".join([*map(str, dims), draw.choice(["f32", "i8", "complex<f32>", "f8E4M3FN"])]) for dims in dimensions]
        store(space, job, f"v{job}", around(job), shapes=shapes)
        expected.setdefault(dimensions, set()).add(job)
    tables = json.loads(space.run("results", "compare", "--json").stdout)["tables"]
    assert sorted(sorted(row["job"] for row in found["rows"]) for found in tables) == sorted(map(sorted, expected.values()))
    assert max(len(row["shapes"]) for row in compare(space)) <= 28


def test_one_given_name_compares_a_quantized_model_from_another_directory(space):
    for job, (kind, mean) in enumerate([("f32", 300), ("i8", 100)], 1):
        source = f"{kind}/net.onnx"
        store(space, job, kind, around(mean), shapes=[f"1x8x{kind}"], source=source, model_sha256=kind, command=f"run host {source} --name mlp")
    assert columns(compare(space), "model", "speedup") == [("mlp", "1.00x"), ("mlp", "3.00x")]


@pytest.mark.parametrize("part", ["length={}", "dim=length={}", "input='{}xf32=1,2'"])
@pytest.mark.parametrize("slow, asked", [("scalar", []), ("default", []), ("opt=O0", ["--baseline", "opt=O0"]), ("default", ["--baseline", "default"])])
def test_each_shape_has_its_own_baseline(space, part, slow, asked):
    for job, (length, variant, mean) in enumerate([(16, "fast", 10), (16, slow, 20), (128, "fast", 100), (128, slow, 400)], 1):
        name = f"{variant},{part.format(length)}".removeprefix("default,")
        store(space, job, name, around(mean), shapes=[f"{length}xf32"], command=f"run host mlp.onnx --dim length={length}")
    assert columns(compare(space, *asked), "job", "speedup") == [("2", "1.00x"), ("1", "2.00x"), ("4", "1.00x"), ("3", "4.00x")]


def test_a_result_without_shapes_is_compared_only_while_it_may_have_had_the_others(space):
    store(space, 1, "default", around(100), shapes=None)
    store(space, 2, "a", around(50), shapes=SHORT)
    store(space, 3, "a", measurements=[timing(around(5), "other_function")], shapes=LONG)
    shown = lambda: columns(compare(space), "job", "shapes", "speedup", "notes")
    assert shown()[:2] == [("1", "unknown", "1.00x", "baseline"), ("2", "1x16x32", "2.00x", "shapes unknown")]
    store(space, 3, "b", around(25), shapes=SHORT)
    assert shown() == [("2", "1x16x32", "1.00x", "baseline"), ("3", "1x16x32", "2.00x", "-"), ("1", "unknown", "0.50x", "shapes unknown")]
    store(space, 4, "default", around(900), shapes=LONG)
    assert [(job, notes) for job, _, _, notes in shown()] == [("1", "baseline"), ("2", "baseline"), ("3", "-"), ("4", "baseline")]


@pytest.mark.parametrize("fields, shapes, notes", [
    ({"shapes": []}, "none", "-"),
    ({"shapes": None, "command": "run host bench --file m.vmfb", "inputs": {"/m.vmfb": "other"}}, "-", "-"),
    ({"shapes": None, "command": "results import"}, "-", "-"),
    ({"shapes": None, "command": "run board m.vmfb", "inputs": {"/m.vmfb": "new"}}, "unknown", "shapes unknown"),
])
def test_only_models_can_lack_shapes(space, fields, shapes, notes):
    store(space, 1, "default", around(100), **fields)
    store(space, 2, "other", around(50), artifact_sha256="new", **fields)
    assert columns(compare(space), "shapes", "speedup", "notes")[1] == (shapes, "2.00x", notes)


@pytest.mark.parametrize("variant, fields, speedup", [
    ("again", {"label": "again"}, "-"),
    ("RVV,iree-opt-level=O3", {}, "-"),
    ("from=copy", {}, "-"),
    ("function=main", {}, "-"),
    ("input='2xf32=1,cpus=2'", {}, "-"),
    ("device=local-task", {"device": "local-task"}, "-"),
    ("device=local-sync", {"device": "local-sync"}, "4.00x"),
    ("cpus=0", {}, "4.00x"),
    ("mine,env=A=1", {}, "4.00x"),
    ("wrapper='nice -n 1'", {}, "4.00x"),
    ("arg=--fast", {}, "4.00x"),
    ("runtime=new", {"settings": {"runtime": "new"}}, "4.00x"),
    ("upgraded", {"tools": {"iree-benchmark-module": {"sha256": "new"}}}, "4.00x"),
    ("rebuilt", {"hardware": {"name": "desk", "bitstream_sha256": "new"}}, "4.00x"),
])
def test_one_artifact_is_faster_only_if_it_ran_in_another_way(space, variant, fields, speedup):
    store(space, 1, "default", around(400), artifact_sha256="a", hardware={"name": "desk", "bitstream_sha256": "old"})
    store(space, 2, variant, around(100), artifact_sha256="a", **fields)
    row = compare(space)[1]
    assert row["speedup"] == speedup and "same artifact" in row["notes"]


def test_a_module_that_was_compiled_again_is_no_faster(space):
    model = space.use_iree().put("square.mlir", SQUARE)
    for words in [], ["--no-cache", "--label", "again"]:
        space.run("run", "host", model, "--repetitions", "2", "--min-time", "0.001", *words)
    assert columns(compare(space), "shapes", "speedup") == [("64", "1.00x"), ("64", "-")]
    assert space.status(2)["summary"].endswith("s on 64 (unchecked)")

    # Each of these can give other code from the same model and flags.
    stored = {path: json.loads(path.read_text()) for path in (space.state / "results").iterdir()}
    for change in {"compiler": "3.15.0.dev"}, {"flags": ["--tuning-spec=mine.mlir"]}, {"command": "run host square.onnx --reuse-imported-mlir"}:
        for path, result in stored.items():
            path.write_text(json.dumps(result | change))
        assert compare(space)[1]["speedup"] != "-"


def test_a_programs_file_counts_by_its_content(space):
    for job, (label, content) in enumerate([("before", "old"), ("again", "old"), ("after", "new")], 1):
        store(space, job, f"{label},file=m.vmfb", around(60 / job), shapes=None, command="run", artifact_sha256="a", inputs={"/m.vmfb": content})
    assert columns(compare(space), "job", "speedup") == [("1", "1.00x"), ("3", "3.00x"), ("2", "-")]


def test_results_and_the_index_of_the_first_release(space, released):  # noqa: F811
    space.program = released
    model = space.use_iree().put("square.mlir", SQUARE)
    for words in ["--check"], ["--label", "again"], ["--env", "A=1"]:
        space.run("run", "host", model, "--repetitions", "2", "--min-time", "0.001", *words)
    for words in [], ["--label", "again"], ["--", "word"]:
        space.run("run", "host", "/usr/bin/true", *words)
    store(space, 7, samples=[5], model="copied")
    space.run("results", "list")
    space.program = MERLINFS
    rows = {int(row["job"]): row for row in compare(space)}
    assert [job for job, row in sorted(rows.items()) if row["speedup"] == "-"] == [2, 5]
    assert [job for job, row in rows.items() if "shapes unknown" in row["notes"]] == [3]
    assert "check shares the compiler" in rows[1]["notes"]
    listed = {int(row["job"]): (row["shapes"], row["check"]) for row in table(space.run("results", "list").stdout)}
    assert [listed[job] for job in (1, 2, 4, 7)] == [("unknown", "iree"), ("unknown", "unchecked"), ("-", "-"), ("1x10", "unchecked")]


def test_a_regression_is_against_runs_of_the_same_shapes(tree):
    """The script times a real program, and finds made-up results beside that one."""
    tree.run("run", "host", "/usr/bin/true")
    first = json.loads((tree.state / "results/1.json").read_text())

    def complaint(*runs):
        """Each run is its shapes and its time; the last is newer than the job that the script starts."""
        for path in (tree.state / "results").iterdir():
            path.unlink()
        for index, (shapes, mean) in enumerate(runs):
            job = 1000 if index == len(runs) - 1 else -10 + index
            result = {**first, "job": job, "model": "net", "flags": [], "shapes": shapes, "measurements": [timing([mean])]}
            tree.put(f".merlinfs/results/net{index}.json", json.dumps(result))
        return tree.sh(f"{SOURCE}/contrib/check-regressions $M host /usr/bin/true 2>&1; true").stdout

    assert complaint((SHORT, 10), (LONG, 260)) == ""
    assert complaint((["1x4096x32xi8"], 130), (SHORT, 10), (SHORT, 10), (LONG, 260)).endswith(" is 100% slower than job -10, on host\n")
    assert complaint((None, 130), (LONG, 260)).endswith(" is 100% slower than job -10, on host (shapes unknown)\n")
    assert complaint((None, 10), (SHORT, 10), (LONG, 260)) == ""
