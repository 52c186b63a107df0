"""Which compiler a run takes, with the real run-times of two releases that refuse each other's modules."""

import shutil

import pytest
from harness import OLD_RELEASE, OLD_STOCK, RELEASE, STOCK, eventually, pairs

from board.rig import LAYER, QUICK, Board, results, said, script
from models.making import make

INSTALL_OLD = f"run `merlinfs setup iree --iree-version {OLD_RELEASE}`"
TOOLS = "iree-benchmark-module", "iree-run-module"


def native(release, name):
    [path] = release.glob(f"lib/*/site-packages/iree/**/_*_libs/{name}")
    return path


def copy_tools(release, directory):
    """As users bring them from a build: with nothing beside them that tells the version."""
    directory.mkdir(parents=True, exist_ok=True)
    for name in TOOLS:
        shutil.copy(native(release, name), directory)
    return directory


def put_on_path(board, release):
    """Behind scripts, which note each call."""
    for name in TOOLS:
        board.space.put(board.bin / name, f'#!/bin/sh\necho "$*" >>{board.top}/calls\nexec {native(release, name)} "$@"\n', 0o755)


def questions(board):
    """How often the run-time has been asked, which takes two calls."""
    return (board.top / "calls").read_text().count(".probe-") // 2


def compilers(space):
    return [result["compiler"] for result in results(space)]


def compile_with(space, release):
    space.run("compile", LAYER, "--target", "host", "--build-dir", f"iree-{release}", "--output-dir", release)
    return f"{release}/layer.vmfb"


def refused(space, backend, *words):
    """At submission, since a job that is made is not waited for."""
    return said(space.run("run", backend, *words, "--detach", status=1))


def has_compiled(space):
    return (space.root / "build/compiled_models").exists()


def test_a_directory_of_tools_decides_the_compiler(board):
    space = board.space
    board.configure(runtime=copy_tools(OLD_STOCK, space.root / "tools"))
    why = f"# taking the compiler of iree-{OLD_RELEASE} instead of iree-{RELEASE}, since the run-time of spacemit_x60 loads only modules of IREE {OLD_RELEASE}"
    assert why in board.run(LAYER, "--dry-run") and why in board.run(LAYER, *QUICK)
    copy_tools(STOCK, space.root / "tools")
    assert "# taking" not in board.run(LAYER, *QUICK)
    assert compilers(space) == [OLD_RELEASE, RELEASE]
    assert len({result["variant"] for result in results(space)}) == 1


@pytest.mark.parametrize("backend", ["spacemit_x60", "qemu"])
@pytest.mark.parametrize("is_bare", [False, True])
def test_what_a_directory_cannot_load_is_refused_at_submission(space, backend, is_bare):
    space.use_releases(RELEASE)
    runtime = copy_tools(OLD_STOCK, space.root / "tools") if is_bare else OLD_STOCK
    Board(space).configure(target="")
    space.run("backend", "config", backend, f"runtime={runtime}")
    assert INSTALL_OLD in refused(space, backend, LAYER)
    assert INSTALL_OLD in refused(space, backend, LAYER, "--hw", "RVV,scalar")
    assert f"warning: the run-time of {backend}" in said(space.run("run", backend, LAYER, "--dry-run"))
    space.use_releases(OLD_RELEASE)
    assert f"give --build-dir iree-{OLD_RELEASE}" in refused(space, backend, LAYER, "--build-dir", f"iree-{RELEASE}")


@pytest.mark.slow
def test_a_runtime_on_the_path_is_asked_once_and_again_when_it_is_replaced(any_board):
    board, space = any_board.configure(runtime="PATH"), any_board.space
    put_on_path(board, OLD_STOCK)
    assert "would first be asked" in board.run(LAYER, "--dry-run") and not (board.top / "calls").exists()
    for _ in range(2):
        assert f"taking the compiler of iree-{OLD_RELEASE}" in board.run(LAYER, *QUICK)
    assert questions(board) == 1 and "attempt" not in space.status("last")
    put_on_path(board, STOCK)
    assert "has been replaced" in board.run(LAYER, "--check", *QUICK)
    board.run(LAYER, *QUICK)
    assert questions(board) == 2
    assert compilers(space) == [OLD_RELEASE, OLD_RELEASE, RELEASE, RELEASE]
    assert {result["verdict"] for result in results(space)} == {"passed"}
    assert pairs(space.run("backend", "check", "spacemit_x60").stdout)["runtime_loads"] == f"IREE 3.12.0, 3.13.0 or {RELEASE}"
    eventually(board.is_tidy)


def test_an_old_answer_is_never_the_reason_of_a_refusal(space):
    board = Board(space.use_releases(RELEASE)).configure(runtime="PATH")
    put_on_path(board, OLD_STOCK)
    assert INSTALL_OLD in board.refuses(LAYER) and INSTALL_OLD in board.refuses(LAYER, "--build-dir", f"iree-{RELEASE}")
    assert not has_compiled(space) and not results(space)
    put_on_path(board, STOCK)
    board.run(LAYER, *QUICK)
    put_on_path(board, OLD_STOCK)
    assert INSTALL_OLD in board.refuses(LAYER, *QUICK)
    assert compilers(space) == [RELEASE]


def test_an_answer_is_for_one_environment_and_lasts_until_a_compile_fails(board):
    space = board.configure(runtime="PATH").space
    put_on_path(board, OLD_STOCK)
    board.run(LAYER, *QUICK)
    put_on_path(board, STOCK)
    broken = space.put("broken.mlir", "func.func @f() { nonsense }")
    assert "taking the compiler" in board.refuses(broken)
    assert "taking the compiler" not in board.refuses(broken)
    log = board.run(LAYER, "--env", f"PATH={copy_tools(OLD_STOCK, board.top / 'old')}", *QUICK)
    assert "taking the compiler" in log and "has been replaced" not in log


def test_the_board_is_free_while_the_model_compiles(board):
    space = board.configure(runtime="PATH").space
    put_on_path(board, STOCK)
    begun, go = space.root / "begun", space.root / "go"
    waits = f'#!/bin/sh\n: >{begun}\nuntil [ -e {go} ]; do sleep 0.05; done\nexec {native(STOCK, "iree-compile")} "$@"\n'
    space.put("build/host-vanilla-release/tools/iree-compile", waits, 0o755)
    job = space.detach("run", "spacemit_x60", LAYER, *QUICK)
    eventually(begun.exists)
    assert questions(board) == 1
    board.run(script(space, "true"))
    go.touch()
    space.run("jobs", "wait", str(job))


def test_a_build_tree_goes_first_where_it_fits(board):
    space = board.configure(runtime=OLD_STOCK).space
    tools = copy_tools(OLD_STOCK, space.use_standin("host-merlin-release").root / "build/host-merlin-release/tools")
    assert f"+ {tools}/iree-compile " in board.run(LAYER, "--dry-run")
    copy_tools(STOCK, tools)
    assert f"taking the compiler of iree-{OLD_RELEASE} instead of host-merlin-release" in board.run(LAYER, "--dry-run")
    assert "needs the plugins of host-merlin-release" in board.refuses(LAYER, "--target", "gemmini_mx", "--dry-run")
    for name in TOOLS:
        (tools / name).unlink()
    assert f"+ {tools}/iree-compile " in board.run(LAYER, "--dry-run")


def test_merlins_sources_tell_of_a_runtime_that_does_not(space):
    space.use_releases(RELEASE).put("build/spacemit-merlin-perf/tools/iree-run-module", "#!/bin/sh\n", 0o755)
    space.put("build/spacemit-merlin-perf/tools/iree-benchmark-module", "#!/bin/sh\n", 0o755)
    space.put("third_party/iree_bar/runtime/version.json", '{"package-version": "3.11.0.dev"}')
    assert "setup iree --iree-version 3.11.0" in refused(space, "qemu", LAYER, "--runtime", "build/spacemit-merlin-perf")


def test_a_mismatch_that_nothing_foretold_names_the_release_and_is_no_verdict(board):
    space = board.configure(runtime=OLD_STOCK).space
    space.put("build/host-vanilla-release/tools/iree-compile", f'#!/bin/sh\nexec {native(STOCK, "iree-compile")} "$@"\n', 0o755)
    assert INSTALL_OLD in board.refuses(LAYER, *QUICK)
    assert not results(space)


@pytest.mark.slow
def test_a_ready_module(board):
    space = board.configure(runtime=STOCK).space
    old = compile_with(space, OLD_RELEASE)
    call = ["--function", "layer", *QUICK]
    assert f"taking the run-time of iree-{OLD_RELEASE} instead of iree-{RELEASE}" in said(space.run("run", "host", old, *call))
    assert results(space)[0]["tools"]["iree-benchmark-module"]["version"] == OLD_RELEASE
    assert f"give --build-dir iree-{OLD_RELEASE}" in refused(space, "host", old, "--build-dir", f"iree-{RELEASE}")
    assert f"compile it again with --build-dir iree-{RELEASE}" in refused(space, "spacemit_x60", old)
    put_on_path(board.configure(runtime="PATH"), STOCK)
    assert f"is a module of IREE {OLD_RELEASE}" in board.refuses(old, *call)
    dual = ["--binary", native(STOCK, "iree-run-module"), "--dronet-vmfb", old, "--mlp-vmfb", old]
    assert f"is a module of IREE {OLD_RELEASE}" in said(space.run("benchmark", "spacemitx60", "run-dual-remote", *dual, status=1))
    space.use_releases(RELEASE)
    assert INSTALL_OLD in refused(space, "host", old)
    assert len(results(space)) == 1


def test_merlins_benchmark_compiles_for_the_boards_runtime(board):
    space = board.configure(runtime=OLD_STOCK).space
    words = ["benchmark", "--dry-run", "spacemitx60", "compile-dual-vmfb", "--dronet-mlir", LAYER, "--mlp-mlir", LAYER]
    assert f"taking the compiler of iree-{OLD_RELEASE}" in said(space.run(*words))
    assert "taking the compiler" not in said(space.run(*words, "--target", "host"))


@pytest.mark.slow
@pytest.mark.parametrize("is_on_path", [False, True])
def test_a_run_time_that_can_only_time_goes_unchecked(board, is_on_path):
    space = board.space
    make(space, 'model("relu.onnx", "relu (float[4] x) => (float[4] y) { y = Relu(x) }")')
    tools = copy_tools(STOCK, board.bin if is_on_path else space.root / "tools")
    (tools / "iree-run-module").unlink()
    board.configure(runtime="PATH" if is_on_path else tools)
    board.run("relu.onnx", *QUICK)
    [result] = results(space)
    assert result["measurements"] and "check" not in result and "has no iree-run-module" in result["unchecked"]
    assert "nowhere.onnx does not exist" in refused(space, "spacemit_x60", "relu.onnx", "--reference", "nowhere.onnx")
    for demand in "--check", "--save-outputs":
        assert "iree-run-module" in said(space.run("run", "spacemit_x60", "relu.onnx", demand, status=1))
