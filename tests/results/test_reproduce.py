"""`results show` and `results reproduce`."""

import json
import shutil

from board.rig import results, said, script
from harness import OLD_RELEASE, RELEASE, pairs
from models.making import make
from results.samples import around, checked, step, store
from tune.rig import BRIEF, LAYER, UNROLLED, TILED, choices, paced, save_winner, slower_without, tune

LINKED = """
model("net.onnx", "net (float[2, 32] x) => (float[2, 32] y) { y = MatMul(x, w) }", w=np.eye(32, dtype="f"))
onnx.save(onnx.load("net.onnx"), "net.onnx", save_as_external_data=True, location="weights")
np.save("x.npy", np.ones((2, 32), "f"))
"""
SAME = "flags", "compiler", "device", "shapes", "model_sha256", "artifact_sha256"


def reproduce(space, result, status=0):
    return said(space.run("results", "reproduce", result, status=status))


def assert_same(one, other, keys=SAME):
    assert one["job"] != other["job"] and [one.get(key) for key in keys] == [other.get(key) for key in keys]


def test_a_result_in_words(tree):
    fields = {"check": checked(), "compiler": "3.14.0", "flags": ["--a", "--b\nverdict x"], "load": 9, "hardware": {"name": "desk", "cores": 2}}
    store(tree, 7, "RVV", around(2e6), made_up_inputs=True, dispatches=[step("hot", 900, 3)], **fields)
    text = tree.read("reports/show/7")
    assert text == tree.run("results", "show", "7").stdout == tree.run("results", "show", "7.json").stdout
    shown = pairs(text)
    assert shown["measured"] == "main: 2.000 ms, the mean of 5 samples from 1.980 ms to 2.020 ms" and shown["verdict"] == "passed"
    assert shown["check"] == "the outputs agree with ONNX Runtime's; the largest error is 0.117"
    assert shown["inputs"] == "1x10xf32 (made up)" and "busy" in shown["caution"] and "hot" in text.split("\n\n")[1]
    assert [path.name for path in (tree.mnt / "reports/show").iterdir() if path.name != "README"] == ["7"]

    store(tree, 8, verdict="failed", check=checked(difference="value 3 is 1, not 2"))
    assert "the outputs differ from" in (text := tree.read("reports/show/8")) and "value 3 is 1, not 2" in text
    store(tree, 9)
    assert pairs(tree.read("reports/show/9"))["check"] == "none: --check makes one"
    assert "there is no result ../9" in said(tree.run("results", "show", "../9", status=1))
    assert "no known command" in reproduce(tree, 9, status=1)


def test_the_same_run_through_the_mount_after_its_job_is_gone(iree):
    make(iree, LINKED)
    iree.run("run", "host", "net.onnx", "--input", "x.npy", "--threads", "1", *BRIEF)
    iree.run("jobs", "remove", "1")
    assert iree.wait(iree.write("reports/reproduce", "1")) == "done"
    assert_same(*results(iree), (*SAME, "variant", "threads"))
    assert "\nthen passed, " in (log := iree.read("reports/log")) and "\nnow passed, " in log and "differs" not in log

    for name in "weights", "x.npy", "net.onnx":
        with open(iree.root / name, "ab") as file:
            file.write(b"\0")
    assert sorted(reproduce(iree, 1, status=1).split("reproduced:\n")[1].splitlines()) == ["net.onnx has changed", "weights has changed", "x.npy has changed"]
    (iree.root / "weights").unlink()
    assert "weights is missing" in iree.refused("reports/reproduce", "1") and len(results(iree)) == 2


def test_the_compiler_and_flags_are_those_of_then(space):
    space.use_releases(OLD_RELEASE).use_plain_host().run("run", "host", LAYER, f"--iree-compile-arg={UNROLLED}", *BRIEF)
    space.use_releases(RELEASE)
    target = space.root / "models/host.yaml"
    target.write_text(target.read_text() + f"  - {TILED}\n")
    assert "it is given the result's" in reproduce(space, 1)
    assert_same(*results(space))
    (space.home / f".local/share/merlinfs/iree-{OLD_RELEASE}").unlink()
    assert f"the compiler iree-{OLD_RELEASE} is missing" in reproduce(space, 1, status=1)


def test_a_winner_that_has_been_replaced(space):
    save_winner(space.use_iree(), device="local-sync")
    space.run("run", "host", LAYER, "--tuned", *BRIEF)
    reproduce(space, 1)
    assert_same(*results(space), (*SAME, "variant"))
    tune(space.use_plain_host(), *choices(space, tiled=TILED), *paced(space, slower_without(TILED, 2)), "--build-dir", f"iree-{RELEASE}", "--threads", "1")
    search = space.job()["id"]
    assert "winner tiled=on" in space.run("results", "show", "last").stdout
    for result in 1, search:
        reproduce(space, result)
        assert_same(json.loads((space.state / f"results/{result}.json").read_text()), results(space)[-1], (*SAME, "threads"))


def test_a_compiler_that_was_built_again(space):
    [real] = space.use_iree().use_releases(RELEASE).home.glob(".local/share/merlinfs/iree-*/bin")
    for name in "iree-compile", "iree-benchmark-module":
        space.put(f"build/host-mine/tools/{name}", f'#!/bin/sh\nexec {real}/{name} "$@"\n', 0o755)
    space.run("run", "host", LAYER, *BRIEF)
    reproduce(space, 1)
    with open(space.root / "build/host-mine/tools/iree-compile", "a") as compiler:
        compiler.write("# built again\n")
    assert "the compiler host-mine has been built again" in reproduce(space, 1, status=1)


def test_a_colleague_repeats_it_on_another_machine(space):
    space.run("run", "host", script(space, "true"))
    other = space.neighbour()
    shutil.copy(space.root / "program", other.root)
    other.run("run", "host", "/usr/bin/true")
    result = json.loads((space.state / "results/1.json").read_text())
    other.put(".merlinfs/results/theirs.json", json.dumps({**result, "hardware": {"name": "desk", "cpu": "Z80"}}))
    (space.root / "program").unlink()
    assert "differs: the CPU was Z80, and is " in reproduce(other, "theirs")
    script(other, "false")
    assert "program has changed" in reproduce(other, "theirs", status=1)
