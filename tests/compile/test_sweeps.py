import os

import pytest

BOARD = ["--target", "spacemit_x60"]


def table(space, job="last"):
    return [line.split() for line in space.run("jobs", "status", job).stdout.split("\n\n")[1].splitlines()[1:]]


def outputs(space):
    return sorted(str(path.parent.relative_to(space.root)).removeprefix("build/compiled_models/") for path in space.root.rglob("*.vmfb") if ".merlinfs" not in path.parts)


def test_every_combination_has_its_own_job_and_directory(tree):
    tree.use_standin("host-b")
    job = tree.write("compile/spacemit_x60/in", rf"{tree.model()} --hw all --build-dir host-vanilla-release,host-b --sweep 'level=O1,a\,b'")
    assert tree.wait(job) == "done" and os.readlink(tree.mnt / "compile/spacemit_x60/last").endswith(f"/{job}")
    assert outputs(tree) == sorted(f"m/spacemit_x60_{hw}_m_{build}_level-{level}" for hw in ("RVV", "scalar") for build in ("host-vanilla-release", "host-b") for level in ("O1", "a-b"))
    assert [row[1] for row in table(tree)] == ["done"] * 8 and tree.job(job + 1)["parent"] == job
    assert tree.read("compile/spacemit_x60/out/spacemit_x60_scalar_m_host-b_level-a-b/m.vmfb").endswith("--level=a,b\n")


def test_variants_run_side_by_side(space):
    space.use_standin().run("jobs", "slots", "2")
    space.detach("compile", space.gated("a"), space.gated("b"), *BOARD)
    assert space.started("a") != space.started("b")
    space.run("jobs", "cancel", "1")
    assert [space.finish(job) for job in (1, 2, 3)] == ["cancelled"] * 3


def test_names_that_would_collide(space):
    space.use_standin()
    models = [space.put(f"{top}/m/m.mlir", f"// {top}\n") for top in "ab"]
    space.run("compile", *models, "--target", "host")
    space.run("compile", *models, "--target", "host", "--sweep", "x=1 2,1-2", "--output-dir", "out")
    assert len(outputs(space)) == 6 and len({path.read_text() for path in space.root.glob("out/*/m.vmfb")}) == 4


def test_one_failure_spares_the_others_and_retry_reruns_only_it(space):
    models = [space.use_standin().model("a"), space.model("bad", "[ -e fixed ] || { echo 'error: broken'; exit 1; }"), space.model("c")]
    assert "1 of 3" in space.run("compile", *models, *BOARD, "--no-cache", status=1).stderr
    assert [row[1] for row in table(space)] == ["done", "failed", "done"] and "broken" in table(space)[1]
    space.put("fixed", "")
    assert space.finish(space.run("jobs", "retry", "last").stdout.strip()) == "done" and len(space.calls()) == 4


def test_after_an_edit_only_that_model_compiles(space):
    models = [space.use_standin().model(name) for name in "abc"]
    space.run("compile", *models, *BOARD)
    space.model("b", ": edited")
    space.run("compile", *models, *BOARD)
    assert [row[3] for row in table(space)] == ["hit", "miss", "hit"]


@pytest.mark.parametrize(
    "words, reason",
    [("--hw RVV,nope", "unknown --hw 'nope'"), ("--hw RVV,", "empty value"), ("--sweep level", "FLAG=A,B"), ("absent.mlir", "does not exist"), (" ".join(f"--sweep {name}=1,2" for name in "abcdefghijk"), "limit of 2000")],
)
def test_a_bad_sweep_starts_nothing(tree, words, reason):
    assert reason in tree.refused("compile/spacemit_x60/in", f"{tree.model()} {words}")
    assert not os.listdir(tree.state / "jobs")


def test_dispatches_compile_side_by_side(space):
    space.run("jobs", "slots", "2")
    meet = "// sh: touch $$.here; until [ $(ls *.here | wc -l) = 2 ]; do sleep 0.02; done"
    space.use_standin().model(script=f"mkdir -p ${{output%/*}}/benchmarks; for n in x y; do echo '{meet}' >${{output%/*}}/benchmarks/$n.mlir; done; : >$output; exit")
    space.run("compile", "models/m", *BOARD, "--build-benchmarks", "--timeout", "60s")
    assert {"benchmarks/vmfb/x.vmfb", "benchmarks/vmfb/y.vmfb", "m_spacemit_x60_RVV_benchmarks.zip"} < space.job()["outputs"].keys()


def test_a_suite(space):
    space.use_standin().model("a", "echo '// made' >>made.mlir")
    lines = ["\ufeff# experiments", "compile models/a --target host", "", "merlin compile made.mlir --target host --after previous", "compile models/a --target spacemit_x60 --hw all"]
    space.put("suite.txt", "\r\n".join(lines))
    space.run("suite", "suite.txt")
    assert [row[1] for row in table(space)] == ["done"] * 3 and len(outputs(space)) == 4
    space.put("suite.txt", "compile models/a --target host\ncompile models/a --target hots\n")
    assert "suite.txt:2: unknown target 'hots'; did you mean 'host'" in space.run("suite", "suite.txt", status=1).stderr


def test_lines_of_a_suite_do_not_overwrite_each_other(space):
    line = f"compile {space.use_standin().model()} --target host"
    lines = [line, "", f"{line} --iree-compile-arg=--n=1", f"{line} --timeout 1h", f"{line} --sweep n=1", f"{line} --sweep n=1 --tracy"]
    space.put("suite.txt", "\n".join([*lines, f"{line} --iree-compile-arg=--n=2 --after previous"]))
    assert "host_m_line3/" in space.run("suite", "suite.txt", "--dry-run").stdout
    space.run("suite", "suite.txt")
    made = space.root / "build/compiled_models/m"
    assert {path.name for path in made.iterdir()} == {"host_m", "host_m_line3", "host_m_n-1"}
    space.put("suite.txt", "\n".join(lines))
    space.run("suite", "suite.txt")
    assert (made / "host_m_line6_n-1/m.vmfb").exists()


def test_each_line_of_a_suite_may_reuse_the_edited_mlir(space):
    line = f"compile {space.use_standin().model()} --target host --reuse-imported-mlir"
    space.put("build/compiled_models/m/host_m/m.mlir", "// by hand\n")
    space.run("suite", space.put("suite.txt", f"{line}\n{line} --iree-compile-arg=--n=1\n"))
    assert ["by hand" in (space.state / f"jobs/{job}/artifacts/m.vmfb").read_text() for job in (2, 3)] == [True, True]


@pytest.mark.parametrize("removal", ["prune --state failed", "remove 1"])
def test_removing_a_failed_sweep_keeps_what_its_retry_took_over(space, removal):
    space.use_standin().run("compile", space.model("a"), space.model("bad", "[ -e fixed ] || exit 1"), *BOARD, status=1)
    space.put("fixed", "")
    again = space.run("jobs", "retry", "1").stdout.strip()
    space.finish(again)
    space.run("jobs", *removal.split())
    assert [row[1] for row in table(space, again)] == ["done", "done"] and not (space.state / "jobs/3").exists()
