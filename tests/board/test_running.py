"""What runs, alike on host and on boards."""

import json
import re
import struct

import pytest
from harness import RELEASE, pairs
from results.samples import table

from board.rig import LAYER, QUICK, RUNTIME, Board, artifacts, results, said, script

TWO_DISPATCHES = """
func.func @main(%a: tensor<128x128xf32>, %v: tensor<7xf32>) -> (tensor<128x128xf32>, tensor<7xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<128x128xf32>
  %small = arith.addf %v, %v : tensor<7xf32>
  %big = linalg.matmul ins(%a, %a : tensor<128x128xf32>, tensor<128x128xf32>) outs(%zeros : tensor<128x128xf32>) -> tensor<128x128xf32>
  return %big, %small : tensor<128x128xf32>, tensor<7xf32>
}
"""
SQUARE = """
func.func @square(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = arith.mulf %x, %x : tensor<3xf32>
  return %y : tensor<3xf32>
}
"""
HOSTILE = ["a b", "", "it's", '"q"', "$(touch pwned)", "`id`", "a;b", "*", "two\nlines", "back\\slash", "--label", "--", "é", "#", "~"]


def npy(values):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({len(values)},), }}".ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + struct.pack(f"<{len(values)}f", *values)


def variant(backend, *parts):
    """Of a model's result. The tests' boards have a `runtime`."""
    return ",".join([*([] if backend == "host" else [f"runtime={RUNTIME.resolve()}"]), *parts]) or "default"


def test_a_model_through_the_tree(space, backend):
    space.mount()
    space.sh(f"echo '{LAYER} --repetitions 3 --min-time 0.01' > $M/backends/{backend}/run && cat $M/backends/{backend}/last/wait")
    [result] = results(space)
    [measurement] = result["measurements"]
    assert (result["verdict"], result["backend"], result["model"], result["variant"]) == ("passed", backend, "layer", variant(backend))
    assert (measurement["name"], measurement["unit"], len(measurement["samples"])) == ("layer", "ns", 3)
    assert result["hardware"]["name"] and result["hardware"]["cpu"] and result["hardware"]["cores"] > 0
    assert result["tools"]["iree-benchmark-module"]["version"] == RELEASE


def test_a_program_gets_words_and_files_and_gives_files_back(space, backend):
    space.put("data/in put.txt", "one\n")
    space.put("data/set/deep/x.bin", b"\0\1\2")
    body = """printf '%s\\0' "$@" "$ODD" >words; mkdir out; cp set/deep/x.bin "out/a 'b'"; echo two >>'in put.txt'; : >empty; echo to out; echo to err >&2"""
    options = ["--file", "data/in put.txt", "--file", "data/set", "--env", "ODD=$HOME 'x'\ny"]
    for _ in range(2):  # the second must not see what the first wrote into its input
        log = said(space.run("run", backend, script(space, body), *options, "--", *HOSTILE))
        kept = artifacts(space)
        assert "\nto out\n" in log and "\nto err\n" in log
        assert (kept / "words").read_text().split("\0") == [*HOSTILE, "$HOME 'x'\ny", ""]
        assert (kept / "out/a 'b'").read_bytes() == b"\0\1\2"
        assert (kept / "in put.txt").read_text() == "one\ntwo\n"
        assert sorted(path.name for path in kept.iterdir()) == ["empty", "in put.txt", "out", "program", "words"]
    assert (space.root / "data/in put.txt").read_text() == "one\n"


def test_a_directory_arrives_with_its_links_and_empty_directories(space, backend):
    space.put("built/m.vmfb", "module")
    (space.root / "set/-out").mkdir(parents=True)
    (space.root / "set/vmfbs").symlink_to("../built")
    space.run("run", backend, script(space, "cp set/vmfbs/m.vmfb set/-out/"), "--file", "set")
    assert (artifacts(space) / "set/-out/m.vmfb").read_text() == "module"
    (space.root / "set/loop").symlink_to(".")
    assert "symbolic links" in said(space.run("run", backend, "program", "--file", "set", status=1))


@pytest.mark.parametrize("state", [".merlinfs", "state"])
def test_a_directory_arrives_without_the_state_of_jobs(space, state):
    space.env["MERLINFS_STATE"] = str(space.root / state)
    board = Board(space.use_iree()).configure()
    for path in f"{state}/env", "other/.merlinfs/env":
        space.put(path, "TOKEN=hunter2\n", 0o600)
    space.put("other/data", "wanted\n")
    board.run(script(space, "cp ws/other/data ."), "--file", ".")
    assert (space.root / state / "jobs/1/artifacts/data").read_text() == "wanted\n"
    assert not [path for path in board.store.iterdir() if b"hunter2" in path.read_bytes()]


def test_a_linked_state_directory_stays_but_a_named_part_of_one_arrives(space, backend):
    space.put(space.base / "elsewhere/env", "TOKEN=hunter2\n", 0o600)
    space.put("other/data", "")
    (space.root / "other/.merlinfs").symlink_to(space.base / "elsewhere")
    program = script(space, "find . -type f | sort >../found; mv ../found .")
    space.run("run", backend, program)
    space.run("run", backend, program, "--file", "other", "--file", ".merlinfs/results")
    assert (artifacts(space) / "found").read_text().split() == ["./other/data", "./program", "./results/1.json"]


def test_a_link_arrives_under_its_own_name(space, backend):
    space.put("v2/graph-2.json", "graph\n")
    space.put("built/m.vmfb", "module\n")
    (space.root / "graph.json").symlink_to("v2/graph-2.json")
    (space.root / "vmfbs").symlink_to("built")
    space.run("run", backend, script(space, "cat graph.json vmfbs/m.vmfb >both"), "--file", "graph.json", "--file", "vmfbs/", cwd=space.home)
    assert (artifacts(space) / "both").read_text() == "graph\nmodule\n"


def test_a_model_that_is_a_link_to_a_nameless_file(space):
    (space.use_iree().root / "models/example/net.mlir").symlink_to(space.put("blobs/0a1b", SQUARE))
    space.run("compile", "models/example/net.mlir", "--target", "host")
    assert (artifacts(space) / "net.vmfb").exists()
    space.run("run", "host", "models/example/net.mlir", *QUICK)
    assert results(space)[0]["model"] == "net"


def test_a_program_is_timed_as_often_as_asked(space, backend):
    space.run("run", backend, script(space, "sleep 0.1; echo x >>count"), "--repetitions", "3")
    [elapsed] = results(space)[0]["measurements"]
    assert (artifacts(space) / "count").read_text() == "x\n" * 3
    assert len(elapsed["samples"]) == 3 and min(elapsed["samples"]) >= 0.09e9


@pytest.mark.parametrize("body, verdict, cause", [("exit 255", "failed", "status 255"), ("kill -SEGV $$", "killed", "signal 11")])
def test_a_failed_program_fails_and_leaves_its_files(space, backend, body, verdict, cause):
    log = said(space.run("run", backend, script(space, f"ulimit -c 0; echo why >note; {body}"), status=1))
    assert cause in log
    assert (artifacts(space) / "note").read_text() == "why\n"
    assert [(result["verdict"], result["measurements"]) for result in results(space)] == [(verdict, [])]


def test_much_output_on_both_streams_arrives_whole(space, backend):
    space.run("run", backend, script(space, "yes @ | head -n 3000000 >&2; yes % | head -n 3000000; head -c 9000000 /dev/zero | tr '\\0' '\\036' >big"))
    log = (artifacts(space).parent / "log").read_text()
    # Over SSH they are two streams, so one may arrive within a line of the other.
    assert log.count("@") == log.count("%") == 3000000 and log.count("\n") >= 6000000
    assert (artifacts(space) / "big").read_bytes() == b"\x1e" * 9000000


def test_pinning(space, backend):
    space.run("run", backend, script(space, "grep Cpus_allowed_list /proc/self/status >cpus"), "--cpus", "0")
    assert (artifacts(space) / "cpus").read_text().split()[1] == "0"
    assert "--task_topology_cpu_ids=0" in said(space.run("run", backend, LAYER, "--cpus", "0", *QUICK))
    assert [result["variant"] for result in results(space)] == ["cpus=0", variant(backend, "cpus=0")]
    assert "has no CPU 1000" in said(space.run("run", backend, "program", "--cpus", "0,1000", status=1))


def test_builds_of_one_name_are_compared_and_not_replaced(space):
    space.use_iree()
    for level in "O0", "O3":
        space.run("compile", LAYER, "--target", "host", f"--iree-compile-arg=--iree-opt-level={level}")
        space.put(f"{level}/layer.vmfb", (artifacts(space) / "layer.vmfb").read_bytes())
        space.put(f"{level}/layer.mlir", (space.root / LAYER).read_text())
    for level in "O0", "O3":
        space.run("run", "host", f"{level}/layer.vmfb", *QUICK)
        space.run("run", "host", script(space, "true"), "--file", f"{level}/layer.vmfb")
    space.run("run", "host", "O0/layer.vmfb", "--label", "old", *QUICK)
    rows = [line.split()[1] for line in space.run("results", "compare").stdout.splitlines()[1:] if line]
    assert sorted(rows) == ["file=O0/layer.vmfb", "file=O3/layer.vmfb", "from=O0", "iree-opt-level=O3", "old"]


def test_two_networks_called_model_are_not_compared(space):
    for name, text in ("square", SQUARE), ("double", SQUARE.replace("mulf", "addf")):
        space.use_iree().run("run", "host", space.put(f"{name}/model.mlir", text), *QUICK)
    assert [result["model"] for result in results(space)] == ["model@square", "model@double"]


def test_a_boards_runtime_and_wrapper_make_variants(board):
    space = board.space
    [tool] = RUNTIME.glob("lib/*/site-packages/iree/_runtime_libs/iree-benchmark-module")
    for name in "old", "new":
        space.put(f"{name}/{tool.name}", tool.read_bytes() + name.encode(), 0o755)
        board.configure(runtime=name).run(LAYER, *QUICK)
    board.configure(runtime="new", wrapper="nice -n 1").run(LAYER, *QUICK)
    rows = table(space.run("results", "compare").stdout)
    assert {row["variant"]: "another run-time" in row["notes"] for row in rows} == {"runtime=old": False, "runtime=new": True, "runtime=new,wrapper='nice -n 1'": True}


def test_models_of_one_name_in_two_directories_are_not_compared(space):
    for name, text in ("a", SQUARE), ("b", SQUARE.replace("mulf", "addf")):
        space.use_iree().run("run", "host", space.put(f"{name}/net/net.mlir", text), *QUICK)
    space.run("run", "host", artifacts(space) / "net.vmfb", *QUICK)
    rows = table(space.run("results", "compare", "net").stdout)
    assert [(row["model"], row["job"]) for row in rows] == [("net@a/net", "1"), ("net@b/net", "3")]


def test_inputs_that_do_not_fit_are_no_verdict(space, backend):
    refusal = lambda model, *inputs: said(space.run("run", backend, model, *(f"--input={one}" for one in inputs), *QUICK, status=1))
    space.put("large.mlir", SQUARE + "// padding\n" * 500_000)
    assert "square takes 1 input, not 2" in refusal("large.mlir", "3xf32=1", "3xf32=1")
    assert "does not fit the function: square takes 3xf32 as its input x, not 4xf32" in refusal("large.mlir", "4xf32=1")
    assert "does not fit the function" in refusal(LAYER, "nonsense", "1")
    assert not results(space)


def test_a_module_that_does_not_load_says_why(space, backend):
    assert "FlatBuffer data is not present" in said(space.run("run", backend, space.put("m.vmfb", "junk"), status=1))


def test_check_sees_elements_in_the_wrong_place(space, backend):
    space.put("reversed.mlir", "func.func @square(%x: tensor<3xf32>) -> tensor<3xf32> {\n%y = stablehlo.reverse %x, dims = [0] : tensor<3xf32>\nreturn %y : tensor<3xf32>\n}")
    space.put("same.mlir", "func.func @square(%x: tensor<3xf32>) -> tensor<3xf32> { return %x : tensor<3xf32> }")
    assert "values differ" in said(space.run("run", backend, "reversed.mlir", "--check", "--reference", "same.mlir", *QUICK, status=1))


def test_a_function_named_as_an_onnx_graph_may_be(space):
    space.use_iree().run("run", "host", space.put("m.mlir", SQUARE.replace("@square", r'@"C:\\ad r\C3\A9seau"')), *QUICK)
    assert results(space)[0]["measurements"][0]["name"] == r"C:\ad réseau"


def test_check_passes_with_an_npy_and_fails_for_another_model(space, backend):
    space.put("square.mlir", SQUARE)
    space.put("double.mlir", SQUARE.replace("mulf", "addf"))
    space.put("my x.npy", npy([2, 2, 5]))
    space.run("run", backend, "square.mlir", "--check", "--input", "my x.npy", *QUICK)
    assert "3xf32=4 4 25" in (artifacts(space) / "outputs.txt").read_text()
    module = artifacts(space) / "square.vmfb"
    log = said(space.run("run", backend, module, "--check", "--reference", "double.mlir", "--input", "@my x.npy", *QUICK, status=1))
    assert "1 of 3 values differ" in log and "at [2], is 25 instead of 10" in log
    good, bad = results(space)
    assert (good["verdict"], good["check"]["values"], bad["verdict"]) == ("passed", 3, "failed")
    assert bad["measurements"] and str(space.root / "my x.npy") in good["inputs"]


def test_an_input_through_the_mount_is_fixed_when_it_is_written(space):
    space.use_iree().mount().run("run", "host", space.put("square.mlir", SQUARE), "--check", *QUICK)
    space.sh(f"cd $M/backends/host; echo 'square.mlir --input last/artifacts/inputs/0.npy {' '.join(QUICK)}' >run; cat last/wait")
    assert results(space)[1]["variant"] == "input='@.merlinfs/jobs/1/artifacts/inputs/0.npy'"


def test_inputs_of_one_name_are_different_variants(space):
    space.use_iree().put("square.mlir", SQUARE)
    for directory in "ab":
        space.run("run", "host", "square.mlir", "--input", "x.npy", *QUICK, cwd=space.put(f"{directory}/x.npy", npy([1, 2, 3])).parent)
    assert [result["variant"] for result in results(space)] == ["input='@a/x.npy'", "input='@b/x.npy'"]


def test_an_at_sign_in_the_workspace_or_the_model(space, backend):
    space.use_plain_host().run("run", backend, space.put("m@2.mlir", TWO_DISPATCHES), "--dispatches", *QUICK)
    home = space.neighbour("me@lab").use_iree().use_plain_host()
    home.run("run", "host", home.put("m.mlir", TWO_DISPATCHES), "--check", "--dispatches", *QUICK)
    for [result] in results(space), results(home):
        assert (result["verdict"], len(result["dispatches"])) == ("passed", 2)


def test_dispatches_come_hottest_first(space, backend):
    space.use_plain_host().put("two.mlir", TWO_DISPATCHES)
    space.run("run", backend, "two.mlir", "--dispatches", *QUICK)
    dispatches = results(space)[0]["dispatches"]
    means = [dispatch["mean"] for dispatch in dispatches]
    assert len(means) == 2 and means == sorted(means, reverse=True)
    assert sorted(dispatch["name"].split("_")[2] for dispatch in dispatches) == ["elementwise", "matmul"]


def test_tracy_brings_the_trace_back(space, backend):
    space.run("run", backend, LAYER, "--tracy", *QUICK)
    [result] = results(space)
    assert result["traced"] is True and result["measurements"]
    trace = (artifacts(space) / "trace.tracy").read_bytes()
    assert trace[:2] in (b"tr", b"tl", b"tZ") and len(trace) > 1000


def test_a_failed_capture_does_not_leave_the_program_waiting(space, backend):
    script(space, "echo incompatible protocol; exit 1", "build/host-vanilla-release/tools/iree-tracy-capture")
    log = said(space.run("run", backend, script(space, "# TRACY_NO_EXIT\nsleep 1000"), "--tracy", status=1))
    assert "iree-tracy-capture failed" in log and "incompatible protocol" in log
    assert "built without Tracy" in said(space.run("run", backend, "/bin/true", "--tracy", status=1))


def test_what_merlins_samples_print_becomes_the_result(space):
    space.put("baseline", "warm=1\r\nRun complete:\r\n  total_wall_ms=12.500\r\n  graph_iters_per_s=80.000\r\n"
              "  dispatch_0: count=4 avg=0.250ms p50=0.2ms p90=0.3ms p99=0.3ms min=0.1ms max=0.3ms\r\n"
              "  dronet:1 target=CPU_P plan=9.000ms run_avg=2.000ms p50=2ms p90=2ms p99=2ms min=2ms max=2ms\r\nDone.\r\n"
              "CSV_HEADER,mlp_hz,mask\nCSV_ROW,20.5,0xf\n")
    space.run("run", "host", script(space, "cat baseline"), "--file", "baseline")
    [result] = results(space)
    assert [(found["name"], found["mean"]) for found in result["measurements"]][0] == ("total_wall", 12.5e6)
    assert [(found["name"], found["mean"]) for found in result["dispatches"]] == [("dronet:1", 2e6), ("dispatch_0", 0.25e6)]
    assert result["reported"] == {"total_wall_ms": 12.5, "graph_iters_per_s": 80, "mlp_hz": 20.5, "mask": "0xf"}


@pytest.mark.parametrize("line, reason", [
    (f"{LAYER} --env NOVALUE", "KEY=VALUE"),
    (f"{LAYER} --env 'A;B=1'", "KEY=VALUE"),
    (f"{LAYER} --cpus 3-1", "ranges such as"),
    (f"{LAYER} --input gone.npy", "does not exist"),
    (f"{LAYER} --check --tolerance nan", "takes a number"),
    (f"{LAYER} --tolerance 0.1", "add --check"),
    (f"{LAYER} -- word", "is for programs"),
    (f"{LAYER} --target spacemit_x60", "built for riscv64"),
    ("/bin/true --check", "is for models"),
    ("/bin/true --file gone", "does not exist"),
    ("/bin/true --file /usr/bin/true", "two files"),
    (f"{LAYER} --input 1x256xf32=2", "layer takes 2 inputs, not 1; give one --input for each, or some as NAME=FILE: x (?x256xf32), w (256x128xf32)"),
    (f"{LAYER} --function layr", "did you mean 'layer'"),
    ("/bin/true --min-time 1", "is for models"),
    ("crlf", "CRLF"),
    ("m.vmfb --sweep iree-opt-level=O0,O3", "--sweep is for compiling"),
    ("m.vmfb --hw RVV,scalar --target spacemit_x60", "a list in --hw is for compiling"),
    ("m.vmfb --iree-compile-arg=--x", "is for compiling"),
    ("m.vmfb --target hots", "did you mean 'host'"),
    ("m.vmfb --check", "--reference"),
])
def test_mistakes_fail_the_write(iree, line, reason):
    iree.put("m.vmfb", "x")
    iree.put("crlf", "#!/bin/sh\r\ntrue\r\n")
    assert reason in iree.refused("backends/host/run", line)


@pytest.mark.parametrize("home", ["~", "$HOME", "${HOME}"])
def test_dir_may_start_at_the_boards_home(board, home):
    board.configure(dir=f"{home}/runs").run(script(board.space, "true"))
    assert (board.home / "runs/merlinfs-store").is_dir()


def test_check_describes_the_board(any_board):
    space = any_board.space.mount()
    space.sh("touch $M/backends/spacemit_x60/check && cat $M/backends/spacemit_x60/last/wait")
    facts = pairs(space.read("backends/spacemit_x60/log"))
    assert (facts["reachable"], facts["vectors"], facts["runtime_version"]) == ("yes", "no RVV", RELEASE)
    assert int(facts["free_mib"]) > 0 and int(facts["cores"]) > 0 and facts["cpu"]
    assert json.loads(space.read("jobs/last/job.json"))["state"] == "done"


# The player refuses such a module, so that each dispatch gets a benchmark of its own.
SEPARATELY = ("--dispatches", "--iree-compile-arg=--iree-llvmcpu-link-embedded=false")


def test_dispatches_are_compiled_with_their_variants_flags(space):
    flags = ["--iree-llvmcpu-reassociate-fp-reductions=false", "--iree-vm-bytecode-source-listing", "listing.mlir"]
    space.use_iree().use_plain_host().run("run", "host", space.put("m.mlir", TWO_DISPATCHES), *SEPARATELY, *QUICK, *(f"--iree-compile-arg={flag}" for flag in flags))
    compiles = [argv for argv in space.job()["commands"] if argv[1].endswith("_benchmark.mlir")]
    assert [argv[-2:] for argv in compiles] == [[flags[0], "--compile-from=executable-configurations"]] * 2
    assert [[flag for flag in flags if flag in argv] for argv in compiles] == [flags[:1]] * 2
    assert "vm.export @main" in (space.root / "listing.mlir").read_text()


def test_dispatches_that_are_another_functions_or_missing_are_told_apart(space):
    dynamic = "func.func @any(%x: tensor<?xf32>) -> tensor<?xf32> {\n %y = arith.negf %x : tensor<?xf32>\n return %y : tensor<?xf32>\n}\n"
    model = space.use_iree().put("m.mlir", TWO_DISPATCHES + SQUARE + dynamic)
    log = said(space.run("run", "host", model, "--function", "square", *SEPARATELY, *QUICK))
    names = sorted(re.sub(r"_\d.*", "", dispatch["name"]) for dispatch in results(space)[0]["dispatches"])
    assert names == ["dispatch", "main_dispatch", "main_dispatch"]
    assert "1 of 4 dispatches were not measured" in log


def test_programs_that_differ_in_their_ending_are_compared(space):
    for name in "bench.rvv", "bench.scalar":
        space.run("run", "host", script(space, f"echo {name}", name))
    rows = table(space.run("results", "compare").stdout)
    assert sorted((row["model"], row["variant"]) for row in rows) == [("bench", "from=bench.rvv"), ("bench", "from=bench.scalar")]


def test_a_failure_of_the_reference_is_not_taken_for_the_models(space):
    weights = 'util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<3xf32>\n'
    needy = SQUARE.replace("%y = arith.mulf %x, %x", "%w = util.global.load @w : tensor<3xf32>\n%y = arith.mulf %x, %w")
    space.use_iree().put("needy.mlir", weights + needy)
    space.run("compile", space.put("m.mlir", SQUARE), "--target", "host")
    log = said(space.run("run", "host", artifacts(space) / "m.vmfb", "--check", "--reference", "needy.mlir", status=1))
    assert "the check has nothing to compare with" in log and "NOT_FOUND" in log and results(space) == []


def test_one_functions_pass_does_not_hide_anothers_failure(space):
    model = space.use_iree().put("m.mlir", TWO_DISPATCHES + SQUARE)
    wrapper = ("--wrapper", script(space, 'case $* in *=square*) exit 1 ;; esac; exec "$@"'))
    space.run("run", "host", model, "--function", "square", *wrapper, *QUICK, status=1)
    space.run("run", "host", model, "--function", "main", *wrapper, *QUICK)
    rows = table(space.run("results", "compare").stdout)
    assert sorted((row["variant"].partition(",")[0], row["verdict"]) for row in rows) == [("function=main", "passed"), ("function=square", "failed")]
