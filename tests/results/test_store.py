import csv
import io
import json
import random
import subprocess

from harness import RELEASE, eventually
from results.samples import around, checked, fill, store, table, timing

REPORTS = "compare", "results.csv", "index.html"


def test_a_real_run_records_what_produced_it(iree):
    iree.sh("git init -q && git add models && git -c user.name=a -c user.email=a@b commit -qm one && git pack-refs --all")
    model = "models/example/layer.mlir"
    assert iree.wait(iree.write("backends/host/run", f"{model} --repetitions 2 --min-time 0.01 --label first")) == "done"
    result = json.loads(iree.read("results/1.json"))
    assert result["workspace_commit"] == iree.sh("git rev-parse HEAD").stdout.strip()
    assert result["model_sha256"] == iree.sh(f"sha256sum {model}").stdout.split()[0]
    assert result["compiler"] == RELEASE and "--iree-llvmcpu-target-cpu=host" in result["flags"]
    assert result["command"].startswith(f"run host {model}") and result["hardware"]["name"]

    iree.sh("cp $M/jobs/1/artifacts/layer.* .")
    iree.run("run", "host", "layer.vmfb", "--check", "--repetitions", "2", "--min-time", "0.01")
    again = json.loads(iree.read("results/2.json"))
    assert again["compiled_by"] == 1
    assert all(again[key] == result[key] for key in ("model_sha256", "compiler", "flags", "artifact_sha256"))

    iree.run("jobs", "remove", "1")
    rows = list(csv.DictReader(io.StringIO(iree.read("reports/results.csv"))))
    assert [(row["job"], row["label"], row["workspace_commit"]) for row in rows] == [
        ("1", "first", result["workspace_commit"]),
        ("2", "", result["workspace_commit"]),
    ]


def test_an_empty_workspace(space):
    assert "no results" in space.run("results", "list").stdout
    assert not space.state.exists()
    space.mount()
    assert "no results" in space.read("reports/compare")
    assert space.read("reports/results.csv").count("\n") == 1


def test_csv_has_exact_numbers_and_no_formulas(space):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r\n=1", 'a,"b"', "x;=1", 'x;"=1', "größe"]
    for job, text in enumerate(texts, 1):
        store(space, job, text, measurements=[timing([123456789011, 123456789013], "=name", "cycles")], flags=["--a", "b c"])
    rows = list(csv.DictReader(io.StringIO(space.run("results", "list", "--csv").stdout)))
    assert [row["variant"] for row in rows] == ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'=1", "'=1", 'a,"b"', "x;'=1", "x;'\"=1", "größe"]
    assert [rows[0][key] for key in ("measurement", "mean", "min", "samples", "flags")] == ["'=name", "123456789012", "123456789011", "2", "'--a 'b c'"]
    assert abs(float(rows[0]["stdev"]) - 2**0.5) < 1e-6


def test_report_writes_files(space):
    store(space, 1, samples=around(5))
    space.run("results", "report", "-o", "out/a.html", "--dry-run")
    assert not (space.root / "out").exists()
    for name in "a.html", "a.csv":
        space.run("results", "report", "-o", f"out/{name}")
    assert (space.root / "out/a.html").read_text() == space.run("results", "report").stdout
    assert (space.root / "out/a.csv").read_text() == space.run("results", "list", "--csv").stdout
    assert "not a regular file" in space.run("results", "report", "-o", "out", status=1).stderr


def test_a_report_replaces_only_a_report_and_is_no_more_readable(space):
    path = space.put("a.csv", "my own numbers", 0o600)
    for job in 1, 2:
        store(space, job, samples=[100])
        assert ("merlinfs-kept/1/a.csv" in space.run("results", "report", "-o", path).stdout) == (job == 1)
        assert len(path.read_text().splitlines()) == 1 + job and path.stat().st_mode & 0o777 == 0o600
    assert [kept.read_text() for kept in space.root.glob("merlinfs-kept/*/*")] == ["my own numbers"]


def test_reports_follow_the_files(space):
    means = lambda: [row["mean"] for row in table(space.run("results", "list").stdout)]
    first = store(space, 1, samples=[100])
    store(space, 2, samples=[200])
    assert means() == ["100", "200"]
    store(space, 2, samples=[300])
    first.write_bytes(b"\xef\xbb\xbf" + first.read_bytes().replace(b"\n", b"\r\n"))
    assert means() == ["100", "300"]
    first.unlink()
    assert means() == ["300"]


def test_a_broken_file_is_named_and_spoils_nothing(space):
    store(space, 1, samples=[100])
    space.put(".merlinfs/results/2.json", '{"job": 2,\n"mod')
    space.put(".merlinfs/results/3.json", "[]")
    space.sh("mkfifo .merlinfs/results/4.json")
    shown = space.run("results", "compare").stdout
    assert len(table(shown)) == 1
    for reason in "2.json is left out: line 2: not valid JSON", "3.json is left out: it names no `model`", "4.json is left out: is not a regular file":
        assert reason in shown


def test_any_json_gives_well_formed_reports(space):
    draw = random.Random(11)
    atoms = [None, True, 0, -1, 1e-320, 1e29, 1e308, 2**62, "", "ns", "passed", '\t\n"\\</script>', "é" * 9000, "9999-12-31T23:59:59-23:00", [], {}]

    def spoil(value):
        if draw.random() < 0.1:
            return draw.choice(atoms)
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items()}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    newer = {"check": checked(difference="all"), "unchecked": "why", "peak_memory": 5, "command": "run --dim n=1 --name '", "inputs": {"a": "b"}}
    for job in range(1, 601):
        path = store(space, job, f"v{job % 7}", around(job), dispatches=[timing([1, 2])] * 2, flags=["-a"], traced=False, **newer)
        path.write_text(json.dumps(spoil(json.loads(path.read_text()))))
    found = json.loads(space.run("results", "compare", "--json").stdout)
    assert found["results"] + len(found["warnings"]) == 600
    assert len({len(row) for row in csv.reader(io.StringIO(space.run("results", "list", "--csv").stdout))}) == 1
    assert space.run("results", "report").stdout.count("</script>") == 2


def test_a_torn_index_changes_no_answer(space):
    fill(space, 40)
    report = lambda: space.run("results", "compare", "--json").stdout
    expected, index, draw = report(), space.state / "results.index", random.Random(3)
    whole = index.read_bytes()
    for _ in range(30):
        cut = draw.randrange(len(whole))
        index.write_bytes(whole[:cut] + draw.choice([b"", b"\0" * 4096, b"\0" * 9 + whole[cut + 9 :]]))
        assert report() == expected == report()


def test_the_index_does_not_outgrow_the_results(space):
    fill(space, 150)
    space.run("results", "list")
    size = (space.state / "results.index").stat().st_size
    space.run("results", "list")
    assert (space.state / "results.index").stat().st_size == size
    for _ in range(8):
        space.sh("touch .merlinfs/results/* && merlinfs results list")
    assert sum(path.stat().st_size for path in space.state.glob("results.index")) < 4.1 * size


def test_a_new_index_keeps_the_results_that_remain(space):
    fill(space, 150)
    space.run("results", "list")
    space.sh("rm .merlinfs/results/???.json .merlinfs/results/??.json && merlinfs results list")
    assert len((space.state / "results.index").read_text().strip().splitlines()) == 9


def test_watchers_hear_of_results_and_baselines_only(tree):
    log = tree.base / "heard"
    with open(log, "w") as out:
        watcher = tree.spawn(["inotifywait", "-m", "-e", "close_write", "--format", "%f", tree.mnt / "reports", tree.mnt], stdout=out)
    while "established" not in (line := watcher.stderr.readline()):
        assert line
    heard = lambda name: log.read_text().splitlines().count(name)

    assert tree.wait(tree.write("compile/host/in", tree.model())) == "done"
    eventually(lambda: heard("events"))
    tree.run("results", "baseline", "RVV")
    eventually(lambda: heard("compare") and heard("index.html"))
    assert not heard("results.csv")

    before = heard("compare")
    tree.run("run", "host", "/usr/bin/true")
    eventually(lambda: heard("results.csv") and heard("compare") > before)
    watcher.terminate()
    watcher.communicate()


def test_sizes_are_true_for_walkers(space):
    fill(space, 300)
    space.mount()
    subprocess.run(["cp", "-r", space.mnt / "reports", space.base / "copy"], check=True)
    for name in REPORTS:
        assert (space.base / "copy" / name).stat().st_size == (space.mnt / "reports" / name).stat().st_size > 1000


def test_a_spreadsheets_name_may_be_in_capitals(space):
    space.run("results", "report", "-o", "RESULTS.CSV")
    assert (space.root / "RESULTS.CSV").read_text().startswith("job,time,")


def test_labels_keep_imported_logs_apart(space):
    for label, header in ("before", ""), ("after", ""), ("O", "Model: m, Variant: OPU\n"):
        space.run("results", "import", space.put(f"{label}/m.log", f"{header}*** PASSED *** after 1000 cycles\n"), "--label", label)
    assert sorted(row["variant"] for row in table(space.run("results", "compare").stdout)) == ["OPU,O", "after", "before"]
