"""--on ray, on a real cluster whose nodes cannot see the workspace."""

import hashlib
import json
import random
import re
import shutil

import pytest
from board.rig import LAYER, QUICK, RUNTIME, Board, results
from board.test_running import SQUARE
from chipyard.rig import Lab, Upstream
from compile.test_iree import ONNX, STOCK
from harness import RELEASE, Space, eventually, fetched
from ray.rig import ADDRESS, TOKEN, outside

ON = ["--target", "npu_ucb", "--build-dir", "host-vanilla-release", "--on", "ray"]


@pytest.fixture
def lab(space, cluster):
    space.use_standin()
    return cluster


def output(space, job):
    return space.root / space.status(job)["output"]


def children(space, job="last"):
    return [space.job(child) for child in space.job(job)["children"]]


def all_calls(cluster):
    return [call for calls in cluster.calls().values() for call in calls]


def test_a_compile_is_a_job_like_any_other_and_fills_the_cache(space, lab):
    model = lab.gated(space, then="echo warning: in $input")
    space.mount()
    job = space.write("compile/npu_ucb/in", f"{model} {' '.join(ON[2:])} --dump-artifacts")
    eventually(lambda: "at the gate" in space.read(f"jobs/{job}/log"), 120)
    assert space.read(f"jobs/{job}/state") == "running\n"
    space.unmount()
    lab.open_gate()
    assert space.mount().wait(job) == "done"
    assert f"warning: in {space.root}/build/compiled_models/m/" in space.read(f"jobs/{job}/log")
    remote = space.job(job)
    assert remote["cache"] == "miss" and not space.calls() and len(all_calls(lab)) == 1
    for name, digest in remote["outputs"].items():
        assert hashlib.sha256((space.mnt / f"jobs/{job}/artifacts" / name).read_bytes()).hexdigest() == digest
        assert hashlib.sha256((output(space, job).parent / name).read_bytes()).hexdigest() == digest
    assert "benchmarks/d0_benchmark.mlir" in remote["outputs"]

    for where in ON, ON[:-2]:
        said = space.run("compile", model, *where, "--dump-artifacts", env={"RAY_ADDRESS": "http://127.0.0.1:1"})
        assert space.job()["cache"] == "hit" and space.job()["outputs"] == remote["outputs"] and "warning: in" in said.stdout
    assert f"warning: in {space.root}/build/compiled_models/m/" in space.run("compile", model, *ON, "--no-cache").stdout
    assert space.execute(["grep", "-r", TOKEN, f"{space.mnt}/", space.root], status=1)


def test_a_sweep_goes_in_batches_and_only_its_misses(space, lab):
    model = space.model(script='case "$*" in *n=7*) echo "error: not seven"; exit 1;; esac')
    space.put(model, "\ufeff" + (space.root / model).read_text())
    space.run("compile", model, *ON[:-2], "--sweep", "n=1,2")
    said = space.run("compile", model, *ON, "--sweep", "n=" + ",".join(map(str, range(1, 21))), status=1)
    assert "error: not seven" in said.stdout
    assert [(child["state"], child["cache"]) for child in children(space)] == (
        [("done", "hit")] * 2 + [("done", "miss")] * 4 + [("failed", None)] + [("done", "miss")] * 13
    )
    assert len(lab.jobs()) == 2 and len(all_calls(lab)) == 18 and len(space.calls()) == 2
    for number, child in enumerate(children(space), 1):
        assert number == 7 or output(space, child["id"]).read_text().endswith(f"--n={number}\n")
    space.finish(space.run("jobs", "retry", "last").stdout.strip())
    assert len(all_calls(lab)) == 19


def test_what_flags_and_targets_name_is_sent_but_no_state_or_variable(space, lab):
    spec = space.put(space.base / "else where/spec.mlir", "outside\n")
    space.put("objects/a.o", "inside\n")
    space.put(".merlinfs/env", "SECRET=1\n")
    space.put("models/mine.yaml", f"generic:\n  - --iree-codegen-tuning-spec-path={spec}\n")
    model = space.model(script='cat "${1#*=}" objects/a.o; echo "[$SECRET$RAY_AUTH_TOKEN$COLOUR]"; find "$PWD" -type f | xargs -d "\\n" grep -l "SECRE[T]=1" || true')
    said = space.run("compile", model, "--target", "mine", *ON[2:], "--iree-compile-arg=--iree-hal-executable-object-search-path=objects",
                     env={"COLOUR": "red", "MERLINFS_RAY_ENV": "COLOUR"})
    assert "outside\ninside\n[red]\n#" in said.stdout
    [job] = lab.jobs()
    assert "COLOUR" not in json.dumps(job) and TOKEN not in json.dumps(job)


def test_a_directory_that_a_flag_names_goes_without_the_artifacts_of_jobs(space, lab):
    space.put("objects/a.o", "inside\n")
    space.put("objects/.merlinfs/jobs/1/artifacts/weights", "of another job\n")
    words = ("compile", space.model(), *ON, "--iree-compile-arg=--iree-hal-executable-object-search-path=objects")
    assert "/objects differs" in space.run(*words, status=1).stderr


@pytest.mark.slow
def test_a_model_past_the_upload_limit_goes_once_and_its_output_comes_back(space, lab):
    model = space.model(script='cp "$input" "$output"; echo "$*" >>"$output"; exit')
    with open(space.root / model, "ab") as file:
        file.write(random.Random(1).randbytes(1 << 20).hex().encode() * 55)
    with lab.proxy(space) as proxy:
        space.run("compile", model, *ON)
        assert output(space, "last").read_bytes().startswith((space.root / model).read_bytes())
        proxy.requests.clear()
        space.run("compile", model, *ON, "--compile-to", "flow")
    assert [method for method, _ in proxy.requests].count("PUT") == 1  # the orders


def test_cancel_ends_the_remote_compile(space, lab):
    job = space.detach("compile", lab.gated(space), *ON)
    lab.started()
    space.run("jobs", "cancel", job)
    assert space.finish(job) == "cancelled"
    eventually(lambda: [job["status"] for job in lab.jobs()] == ["STOPPED"] and not lab.compilers(), 60)


def test_cancelling_one_child_spares_the_rest_of_its_batch(space, lab):
    models = [lab.gated(space), *(space.model(f"other{n}") for n in range(5))]
    parent = space.detach("compile", *models, *ON)
    lab.started()
    eventually(lambda: space.status(parent + 1)["state"] == "running", 60)
    space.run("jobs", "cancel", parent + 1)
    assert space.finish(parent) == "failed"
    assert [child["state"] for child in children(space)] == ["cancelled"] + ["done"] * 5
    assert len(all_calls(lab)) == 6 and not lab.compilers()


def test_cancelling_a_sweep_stops_its_batches(space, lab):
    parent = space.detach("compile", lab.gated(space), *ON, "--sweep", "n=1,2,3,4,5,6")
    eventually(lambda: len(all_calls(lab)) == 2, 120)
    space.run("jobs", "cancel", parent)
    assert space.finish(parent) == "cancelled" and {child["state"] for child in children(space)} == {"cancelled"}
    eventually(lambda: {job["status"] for job in lab.jobs()} == {"STOPPED"} and not lab.compilers(), 60)


def test_timeouts_are_retried(space, lab):
    said = space.run("compile", lab.gated(space), *ON, "--timeout", "0.5s", "--retries", "1", status=124)
    assert "timed out after 0.5s" in said.stderr and "trying again" in said.stdout and len(lab.jobs()) == 2


def test_host_code_is_for_this_cpu_whichever_node_compiles_it(space, cluster):
    command = ["compile", "models/example/layer.mlir", "--target", "host", "--compile-to", "preprocessing", "--no-cache"]
    space.use_iree().run(*command)
    local = output(space, "last").read_text()
    with cluster.occupied("merlin"):  # which leaves the node with the other CPU
        space.run(*command, "--on", "ray")
    # The compiler puts the usual features of a named CPU before those that are given, which override them.
    [features] = re.findall('cpu_features = "(.*?)"', local)
    assert re.sub(f'(?<=cpu_features = ")[^"]*?,(?={re.escape(features)}")', "", output(space, "last").read_text()) == local
    assert space.job()["commands"][0][-1].startswith("--iree-llvmcpu-target-cpu-features=")


def test_host_code_is_refused_where_the_cpu_cannot_be_named(space, lab):
    with lab.occupied("merlin"):
        said = space.run("compile", space.model(), "--target", "host", "--on", "ray", status=1)
    assert "this node has another CPU" in said.stderr and not all_calls(lab)


def test_an_onnx_model_with_weights_beside_it_and_its_dispatches(space, cluster):
    space.use_iree().put("net/README", "")
    space.execute([STOCK / "bin/python", "-c", ONNX, 1])
    command = ["compile", "net", "--target", "spacemit_x60", "--hw", "scalar,RVV", "--build-benchmarks", "--on", "ray"]
    space.run(*command)
    assert all(any(name.endswith("_benchmarks.zip") for name in child["outputs"]) for child in children(space))
    space.run(*command)
    assert [child["cache"] for child in children(space)] == ["hit", "hit"] and len(cluster.jobs()) == 2


def test_a_run_gives_its_result_and_its_compile(space, cluster):
    space.use_iree()
    with cluster.occupied("chipyard"):  # which leaves the node with this CPU
        space.run("run", "host", "models/example/layer.mlir", "--on", "ray", "--label", "far", "--repetitions", "2", "--min-time", "0.01")
    job = space.job()
    result = json.loads((space.state / f"results/{job['id']}.json").read_text())
    assert (result["job"], result["verdict"], result["variant"]) == (job["id"], "passed", "far")
    assert result["artifact_sha256"] == job["outputs"]["layer.vmfb"] and len(result["measurements"][0]["samples"]) == 2
    space.run("compile", "models/example/layer.mlir", "--target", "host")
    assert space.job()["cache"] == "hit"
    outer = shutil.copy(space.root / "models/example/layer.mlir", space.base)
    with cluster.occupied("merlin"):
        space.run("run", "host", outer, "--on", "ray", "--repetitions", "1", "--iree-compile-arg=--iree-opt-level=O2")
    assert [result["source"] for result in results(space)] == ["models/example/layer.mlir", str(outer)]
    space.run("compile", outer, "--target", "host", "--iree-compile-arg=--iree-opt-level=O2")
    assert space.job()["cache"] == "miss"  # that code was for the other CPU


def test_a_run_takes_along_what_has_been_compiled_here(space, cluster):
    space.use_iree().put("net/README", "")
    space.execute([STOCK / "bin/python", "-c", ONNX, 1])
    space.run("compile", "net", "--target", "host", "--dim", "batch=1")
    compiled = space.job()["outputs"]
    with cluster.occupied("chipyard"):  # which leaves the node with this CPU
        said = space.run("run", "host", "net", "--on", "ray", *QUICK).stdout
    assert [line for line in said.splitlines() if line.startswith("+ ") and ("iree-compile" in line or "import-onnx" in line)] == []
    assert compiled.items() <= space.job()["outputs"].items() and not any("objects" in name for name in space.job()["inputs"])
    [result] = results(space)
    assert str(cluster.directory) not in json.dumps(result)


def test_a_debug_build_from_a_node_is_not_cached(space, lab):
    command = ["compile", space.model(), "--iree-compile-arg=--iree-llvmcpu-debug-symbols=true"]
    assert "not cached: it holds the paths" in space.run(*command, *ON).stdout
    space.run(*command, *ON[:-2])
    space.run(*command, *ON)
    assert len(space.calls()) == len(all_calls(lab)) == 1


def test_a_program_runs_with_its_files(space, cluster):
    program = space.put(space.base / "show.sh", '#!/bin/sh\necho "on $NODE: $(cat data/x) $1 $2"\n', 0o755)
    space.put("data/x", "here")
    wrapper = space.put("wrap", '#!/bin/sh\nexec "$@" wrapped\n', 0o755)
    assert ": here a b wrapped\n" in space.run("run", "host", program, "--file", "data", "--wrapper", wrapper, "--on", "ray", "--", "a b").stdout


def test_a_program_finds_on_a_node_just_what_it_finds_here(space, cluster):
    program = space.put(space.base / "list.sh", "#!/bin/sh\nfind set ws | sort >found\n", 0o755)
    space.put("real/deep/file", "linked\n")
    space.put(".merlinfs/env", "SECRET=1\n")
    (space.root / "set/empty").mkdir(parents=True)
    (space.root / "set/link").symlink_to("../real")
    for node in "ab":
        space.put(cluster.node(node) / "ws/set/of-the-node", "")
    for where in [], ["--on", "ray"]:
        space.run("run", "host", program, "--file", "set", "--file", ".", *where)
    here, there = ((space.state / f"jobs/{job}/artifacts/found").read_text() for job in (1, 2))
    assert there == here and "set/link/deep/file\n" in here
    assert not [name for name in space.job()["inputs"] if ".merlinfs" in name]


def test_a_result_has_the_same_names_wherever_it_was_measured(space, cluster):
    space.use_iree().put("model.mlir", SQUARE)
    data = space.put(space.base / "x.bin", bytes(12))
    space.run("compile", "model.mlir", "--target", "host", "--iree-compile-arg=--iree-opt-level=O2")
    for what in ["model.mlir", "--input", f"3xf32=@{data}"], [".merlinfs/jobs/1/artifacts/model.vmfb"]:
        for where in [], ["--on", "ray"]:
            space.run("run", "host", *what, *QUICK, *where)
        here, there = ({key: result[key] for key in ("model", "variant", "source", "model_sha256", "compiler")} for result in results(space)[-2:])
        assert there == here


def test_one_label_for_several_files_hides_none_of_them(space, cluster):
    programs = [space.put(f"{name}/p", "#!/bin/sh\n", 0o755) for name in "ab"]
    space.run("run", "host", *programs, "--label", "night", "--on", "ray")
    assert sorted(result["variant"] for result in results(space)) == ["from=a,night", "from=b,night"]


def test_a_boards_runs_go_to_the_node_that_has_it(space, cluster):
    node = Space(cluster.node("b"))
    board = Board(node, name=f"board-{space.base.name}")
    try:
        board.configure()
        space.use_iree().run("run", "spacemit_x60", LAYER, "--target", "host", "--sweep", "iree-opt-level=O1,O2", *QUICK, "--on", "ray")
    finally:
        board.server.terminate()
        board.server.wait()
    assert [(result["backend"], result["variant"]) for result in results(space)] == [("spacemit_x60", f"iree-opt-level=O{n},runtime={RUNTIME.resolve()}") for n in (1, 2)]
    assert [cluster.node_of(job) for job in cluster.jobs()] == ["b"]


def test_chipyard_goes_to_the_node_that_has_one(space, cluster):
    said = space.run("chipyard", "build-bitstream", "saturn_opu_u250", "--on", "ray", status=1)
    assert "chipyard set-path" in said.stderr and [cluster.node_of(job) for job in cluster.jobs()] == ["b"]


def test_a_bitstream_is_built_and_used_on_its_node(space, cluster):
    base = cluster.node("b") / "lab"
    base.mkdir()
    node = Space(base)
    node.root, node.state = cluster.node("b") / "ws", cluster.node("b") / "ws/.merlinfs"
    try:
        (base / "upstream").mkdir()
        fpga = Lab(node, Upstream(base / "upstream"))
        node.put(".merlinfs/env", "".join(f"{name}={node.env[name]}\n" for name in ("HOME", "PATH", "CALLS", "GIT_CONFIG_NOSYSTEM")))
        shutil.copytree(node.root / "build_tools", space.root / "build_tools")
        shutil.copy(node.root / fpga.program(), space.root)
        for step in "build-bitstream", "register-hwdb":
            space.run("chipyard", step, "opu", "--on", "ray")
        space.run("run", "opu", "bench", "--on", "ray")
        [result] = results(space)
        assert result["hardware"]["bitstream_sha256"] == hashlib.sha256(fpga.tarballs()[0].read_bytes()).hexdigest()
        assert result["measurements"][0]["mean"] == 200 and {cluster.node_of(job) for job in cluster.jobs()} == {"b"}
        programs = [space.put(f"{name}/bench", (space.root / "bench").read_bytes(), 0o755) for name in "ab"]
        space.run("run", "opu", *programs, "--label", "night", "--on", "ray")
        variants = [json.loads(path.read_text())["variant"] for path in space.state.glob("results/*.json")]
        assert sorted(variants) == ["default", "from=a,night", "from=b,night"]
    finally:
        node.close()
        shutil.rmtree(base)


def test_a_cluster_that_was_connected_to_serves(space, lab):
    del space.env["RAY_ADDRESS"]
    space.run("ray", "cluster", "connect", ADDRESS)
    space.run("compile", space.model(), *ON)
    assert len(all_calls(lab)) == 1


def test_a_build_runs_in_the_checkout_of_a_node(space, cluster):
    node = cluster.node("a") / "ws"
    cmake = space.put(cluster.node("a") / "home/.local/bin/cmake", '#!/bin/sh\necho "cmake in $PWD on $NODE"\n', 0o755)
    space.put(node / ".merlinfs/env", f"PATH={cmake.parent}:/usr/bin:/bin\n")
    space.put(node / "third_party/iree_bar/CMakeLists.txt", "")
    with cluster.occupied("merlin"):  # as by a compile that holds the build tree
        assert f"cmake in {node} on a" in space.run("build", "--profile", "vanilla", "--on", "ray").stdout
    assert not (space.root / "build").exists()


def test_a_suite_shares_batches_and_keeps_the_rest_here(space, lab):
    lines = [f"compile {space.model(name)} {' '.join(ON[:-2])}" for name in "wxyz"]
    space.run("suite", space.put("suite.txt", "\n".join([*lines, "cache status"])), "--on", "ray")
    assert len(lab.jobs()) == 2 and len(all_calls(lab)) == 4


@pytest.mark.slow
def test_a_bare_node_sets_itself_up_even_without_onnx_runtime(space, cluster):
    packages = [f"iree-base-compiler[onnx]=={RELEASE}", f"iree-base-runtime=={RELEASE}", "onnx==1.24.0"]
    with outside():
        wheels = fetched(f"wheels-{RELEASE}", [STOCK / "bin/pip", "download", "-q", "-d", "{}", *packages])
        more = fetched("wheels-onnxruntime", [STOCK / "bin/pip", "download", "-q", "-d", "{}", "onnxruntime==1.32.0"])
    home = cluster.node("a") / "home/.local"
    env = space.put(cluster.node("a") / "ws/.merlinfs/env", f"XDG_DATA_HOME={home}\nPIP_NO_INDEX=1\nPIP_FIND_LINKS={wheels}\n")
    space.use_iree().put("net/README", "")
    space.execute([STOCK / "bin/python", "-c", ONNX, 1])
    with cluster.occupied("chipyard"):
        said = space.run("run", "host", "net", *QUICK, "--on", "ray").stdout
        assert f"iree-{RELEASE} is installed in {home}" in said and "ONNX Runtime could not be added" in said
        assert "ONNX Runtime is not installed" in results(space)[-1]["unchecked"] and "unchecked" in space.status()["check"]
        env.write_text(env.read_text().replace(str(wheels), str(more)))
        space.run("run", "host", "net", *QUICK, "--on", "ray")
    assert results(space)[-1]["check"]["reference"] == "onnxruntime"
