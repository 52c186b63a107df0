"""With the real compiler and run-time."""

import json
import os

import pytest
from harness import DATA, OLD_RELEASE, RELEASE, SHARED, SOURCE, STOCK, minilm, needs_shared, pairs

LAYER = "models/example/layer.mlir"
RISCV_ELF = b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x03\x00\xf3\x00"
SAMPLES = sorted(str(path.relative_to(SHARED / "data/merlin")) for path in SHARED.glob("data/merlin/models/*/*.mlir"))

ONNX = """
import numpy, onnx, sys
from onnx import helper, numpy_helper, TensorProto
value = lambda name: helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 64])
weights = numpy_helper.from_array(numpy.full((64, 64), float(sys.argv[1]), numpy.float32), "w")
graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "net", [value("x")], [value("y")], [weights])
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
onnx.save(model, "net/net.onnx", save_as_external_data=True, location="weights.bin")
"""

CONVOLUTION = """
func.func @main(%image: tensor<1x8x34x34xf32>, %filter: tensor<8x8x3x3xf32>) -> tensor<1x8x32x32xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x8x32x32xf32>
  %out = linalg.conv_2d_nchw_fchw ins(%image, %filter : tensor<1x8x34x34xf32>, tensor<8x8x3x3xf32>)
                                  outs(%zeros : tensor<1x8x32x32xf32>) -> tensor<1x8x32x32xf32>
  return %out : tensor<1x8x32x32xf32>
}
"""


def measured(space, job):
    assert space.wait(job) == "done", space.read(f"jobs/{job}/status")
    result = json.loads(space.read(f"results/{job}.json"))
    assert result["verdict"] == "passed" and result["measurements"][0]["mean"] > 0
    return result


def test_compiles_for_risc_v_with_the_native_program(iree):
    status = pairs(iree.read("targets/spacemit_x60/status"))
    assert status["compiler_version"] == RELEASE and open(status["compiler"], "rb").read(4) == b"\x7fELF"
    iree.put(LAYER, (iree.root / LAYER).read_text().replace("?", "4").replace("empty(%batch)", "empty()"))
    assert iree.wait(iree.write("compile/spacemit_x60/in", f"{LAYER} --dump-phases --dump-graph --build-benchmarks")) == "done"
    artifacts = iree.mnt / "compile/spacemit_x60/last/artifacts"
    assert RISCV_ELF in (artifacts / "layer.vmfb").read_bytes()
    assert {"phases", "benchmarks", "layer_dispatch_graph.dot", "layer_spacemit_x60_RVV_benchmarks.zip"} < set(os.listdir(artifacts))
    first = iree.job()["outputs"].keys()
    iree.run("compile", LAYER, "--target", "spacemit_x60", "--dump-phases", "--dump-graph", "--build-benchmarks")
    assert iree.job()["cache"] == "hit" and iree.job()["outputs"].keys() == first


def mnemonics(space, module):
    content = module.read_bytes()
    code = space.put("code.elf", content[content.index(b"\x7fELF") :])
    listing = space.execute(["objdump", "--disassemble", "--no-show-raw-insn", code]).stdout
    return [line.split()[1] for line in listing.splitlines() if ":\t" in line]


@pytest.mark.parametrize("release", [RELEASE, OLD_RELEASE])
def test_a_dispatchs_benchmark_has_the_code_that_the_model_has(iree, release):
    iree.use_plain_host().put("conv.mlir", CONVOLUTION)
    assert iree.wait(iree.write("compile/host/in", f"conv.mlir --build-benchmarks --build-dir iree-{release}")) == "done"
    artifacts = iree.mnt / "compile/host/last/artifacts"
    [benchmark] = (artifacts / "benchmarks/vmfb").iterdir()
    in_the_model = mnemonics(iree, artifacts / "conv.vmfb")
    assert len(in_the_model) > 20 and mnemonics(iree, benchmark) == in_the_model
    assert "to keep the model's tile sizes" in iree.read("last/log")


def test_pips_wrapper_on_path_is_seen_through(space):
    shown = pairs(space.run("targets", "status", "host", env={"PATH": f"{STOCK}/bin"}).stdout)
    assert shown["compiler_from"] == "PATH" and shown["compiler"].endswith("_mlir_libs/iree-compile")


def test_measures_and_never_caches_the_measurement(iree):
    iree.put(LAYER, b"\xef\xbb\xbf" + (iree.root / LAYER).read_bytes().replace(b"\n", b"\r\n"))
    first, second = (measured(iree, iree.write("backends/host/run", f"{LAYER} --repetitions 2")) for _ in range(2))
    assert {key: first[key] for key in ("backend", "target", "hw", "label", "model", "variant")} == {"backend": "host", "target": "host", "hw": None, "label": None, "model": "layer", "variant": "default"}
    assert first["artifact_sha256"] == second["artifact_sha256"] and first["measurements"] != second["measurements"]
    assert len(first["measurements"][0]["samples"]) == 2 and iree.job()["cache"] == "hit"
    measured(iree, iree.write("backends/host/run", f"{iree.mnt}/compile/host/out/host_layer@example/layer.vmfb"))
    iree.run("jobs", "remove", "1")
    iree.run("jobs", "prune", "--older-than", "0s", "--results")
    assert os.listdir(iree.mnt / "results") == ["1.json"]


def test_a_sweep_of_runs(iree):
    iree.run("run", "host", LAYER, "--sweep", "iree-opt-level=O0,O1", "--label", "x", "--repetitions", "1")
    assert sorted(json.loads(path.read_text())["variant"] for path in (iree.mnt / "results").iterdir()) == ["iree-opt-level=O0,x", "iree-opt-level=O1,x"]


def test_a_broken_model_shows_its_line(iree):
    source = iree.put("bad.mlir", 'func.func @f() {\n  %0 = no.such "' + "0" * 2_000_000 + '"\n}\n')
    assert iree.wait(iree.write("compile/host/in", "bad.mlir")) == "failed"
    assert f"{source}:2:" in iree.read("compile/host/status") and len(iree.read("compile/host/status")) + len(iree.read("compile/host/log")) < 10_000


@pytest.mark.parametrize(
    "target, more, reason",
    [("saturn_opu", "", "+xopu"), ("host", "'--iree-compile-arg=--iree-preprocessing-pass-pipeline=builtin.module(no-such-pass)'", "pass of the pipeline"), ("gemmini_mx", "", "Unknown command line argument")],
)
def test_what_the_compiler_ignores_fails_the_job(iree, target, more, reason):
    assert iree.wait(iree.write(f"compile/{target}/in", f"{LAYER} {more}")) == "failed"
    assert reason in iree.status()["error"] and "Merlin's own compiler" in iree.status()["error"]
    assert not list(iree.root.rglob("*.vmfb"))


def test_onnx_with_weights_beside_it(iree):
    def export(weight):
        iree.sh("rm -rf net; mkdir net")
        iree.python(ONNX, weight)

    export(1)
    assert measured(iree, iree.write("backends/host/run", "net --repetitions 1"))["measurements"][0]["name"] == "net"
    iree.run("compile", "net", "--target", "host", "--dim", "batch=1", "--compile-to", "input")
    assert iree.job()["cache"] == "partial"
    export(2)
    iree.run("compile", "net", "--target", "host", "--dim", "batch=1", "--compile-to", "input")
    assert "import: the model's weights.bin changed" in iree.status()["cache_miss"]

    iree.put("alone/net.vmfb", (iree.state / "jobs/1/artifacts/net.vmfb").read_bytes())
    assert "give each with --input" in iree.run("run", "host", "alone/net.vmfb", status=1).stderr
    iree.put("cut.onnx", (iree.root / "net/net.onnx").read_bytes()[:40])
    assert "cannot import" in iree.run("compile", "cut.onnx", "--target", "host", status=1).stderr
    assert os.listdir(iree.mnt / "results") == ["1.json"]


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("model", SAMPLES)
def test_merlins_samples_run_with_no_options(iree, model):
    measured(iree.use_merlin(), iree.write("backends/host/run", model))


@pytest.mark.slow
def test_minilm_runs_once_its_length_is_given(iree):
    assert measured(iree, iree.write("backends/host/run", f"{minilm()} --dim sequence_length=8"))["measurements"][0]["name"] == "torch_jit"


@pytest.mark.slow
def test_the_quick_start_twice(space):
    for _ in range(2):
        shown = space.execute([SOURCE / "contrib/quickstart", space.base / "demo"], env={"XDG_DATA_HOME": str(DATA)}).stdout
        assert '"verdict": "passed"' in shown and "qemu-vlen256" in shown and "dispatch_0_matmul" in shown


def test_a_compiler_whose_path_has_a_space(space):
    tools = next(STOCK.glob("lib/*/site-packages/iree/compiler/_mlir_libs"))
    spaced = space.use_iree().root / "build/my tree/tools"
    spaced.mkdir(parents=True)
    space.sh(f"cp '{tools}'/{{iree-compile,iree-lld,*.so*}} '{spaced}'")
    space.run("compile", "models/example/layer.mlir", "--target", "host", "--build-dir", "my tree")


@pytest.mark.parametrize("target, flag, advice", [("spacemit_x60", "abi=lp64x", "features allow"), ("host", "cpu-features=+avx2", "target-cpu=generic")])
def test_a_mistake_that_no_other_compiler_would_mend(space, target, flag, advice):
    space.use_iree().run("compile", LAYER, "--target", target, f"--iree-compile-arg=--iree-llvmcpu-target-{flag}", status=1)
    assert advice in space.status()["error"] and "own compiler" not in space.status()["error"]
