"""What a model is run on: the user's tensors, made-up ones, their shapes, and weights in a file."""

import json
import struct

import pytest
from board.rig import artifacts, results
from harness import needs_small_heap

from models.making import function, last_result, make, run, saved

DIFFERENCE = """model("m.onnx", "g (float[batch, length] left, float[batch, length] i1) => (float[batch, length] y) { y = Sub(left, i1) }")"""
WEIGHTED = """util.global private @w = #flow.parameter.named<SCOPE"w"> : tensor<2xf32>
func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = util.global.load @w : tensor<2xf32>
  %y = arith.addf %x, %w : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""


@pytest.fixture
def space(space):
    return space.use_iree()


def test_each_type_is_made_up_and_saved(space):
    elements = ["f32", "f64", "f16", "bf16", "i8", "i16", "i32", "i64", "i1"]
    run(space, function(space, "m.mlir", [*(f"tensor<?x300x{element}>" for element in elements), "tensor<0x3xf32>"]), "--check", "--save-outputs")
    *outputs, empty = saved(space)
    assert [dtype for dtype, _, _ in outputs] == ["float32", "float64", "float16", "float32", "int8", "int16", "int32", "int64", "bool"]
    assert all(shape == [1, 300] for _, shape, _ in outputs) and empty == ["float32", [0, 3], []]
    values = dict(zip(elements, (values for _, _, values in outputs)))
    assert all(min(values[element]) < 0 < max(values[element]) and 0 in values[element] for element in elements[:4])
    assert min(values["i8"]) < -120 and max(values["i8"]) > 120 and max(values["i16"]) > 30000
    assert set(values["i32"] + values["i64"]) == {1} and set(values["i1"]) == {False, True}


def test_plain_numbers_go_in_and_come_out(space):
    model = function(space, "m.mlir", ["i32", "f32"])
    run(space, model, "--check", "--save-outputs")
    assert [values for _, _, values in saved(space)] == [[1], [0.75]]
    run(space, model, "--input", "7", "--input", "2.5", "--expect", "i32=7", "--expect", "f32=2.5")


def test_inputs_go_by_position_or_by_name_from_any_kind_of_file(space):
    make(space, DIFFERENCE + """
left, right = np.array([[5, 7]], "f"), np.array([[1, 2]], "f")
np.save("left.npy", left), np.save("a=b.npy", right), np.save("doubles.npy", right.astype("d")), np.save("thirds.npy", right.astype("d") / 3)
np.savez("named.npz", i1=right, unused=right, left=left), np.savez_compressed("plain.npz", left, right), np.savez("misspelt.npz", left=left, i2=right)
for name, array in ("i1", right), ("left", left), ("y", left - right):
    onnx.save_tensor(onnx.numpy_helper.from_array(array, name), f"{name}.pb")
""")
    for inputs in ["left.npy", "a=b.npy"], ["i1=a=b.npy", "left=1x2xf32=5,7"], ["named.npz"], ["plain.npz"], ["i1.pb", "left.pb"], ["left=named.npz", "i1=doubles.npy"]:
        run(space, "m.onnx", *(f"--input={one}" for one in inputs), "--expect", "y.pb")
    assert all(result["shapes"] == ["1x2xf32"] * 2 and "made_up_inputs" not in result for result in results(space))
    assert "the input i1 is made up, as 1x2xf32" in run(space, "m.onnx", "--input", "left=left.npy")

    space.mount()
    jobs = space.status()["job"]
    for words, reason in [
        ("--input misspelt.npz", "unknown input 'i2'"),
        ("--input lfet=left.npy", "did you mean 'left'"),
        ("--input left=left.npy --input left.npy", "each --input as NAME="),
        ("--input left=left.npy --input left=left.npy", "given twice"),
        ("--input left.npy --input 1x3xf32=1", "takes 1x2xf32 as its input i1, not 1x3xf32"),
        ("--input named.npz --dim length=128", "length=128"),
        ("--input left.npy --input thirds.npy", "its input i1 is of f32"),
        ("--input left=m.onnx.npy", "does not exist"),
        ("--input named.npz --expect 9", "--expect takes"),
        ("--reference left.npy", "give --expect"),
        ("", "give --dim length=N"),
        ("--dim lenght=2", "did you mean 'length'"),
        ("--dim length=2 --output out.npy", "--save-outputs"),
    ]:
        assert reason in space.refused("backends/host/run", f"m.onnx {words}"), words
    assert space.status()["job"] == jobs


def test_shapes_are_fixed_before_the_compile_and_swept(space):
    make(space, DIFFERENCE)
    run(space, "m.onnx", "--input", "left=3x5xf32=1")
    assert "[3,5]" in (artifacts(space) / "m.mlir").read_text() and "?" not in (artifacts(space) / "m.mlir").read_text()
    run(space, "m.onnx", "--dim", "length=2,4")
    assert sorted(result["shapes"][0] for result in results(space)) == ["1x2xf32", "1x4xf32", "3x5xf32"]


def test_dim_shapes_the_made_up_inputs_of_mlir_and_of_a_module(space):
    model = function(space, "m.mlir", ["tensor<?x?xf32>"])
    assert "give --dim a.1=N" in run(space, model, status=1)
    run(space, model, "--dim", "a.1=6")
    run(space, artifacts(space) / "m.vmfb", "--dim", "0.1=7", "--dim", "0.0=2")
    assert [result["shapes"] for result in results(space)] == [["1x6xf32"], ["2x7xf32"]]


def test_made_up_sizes_that_do_not_suit_the_model_are_no_verdict(space):
    make(space, """model("m.onnx", "g (float[2] x, int64[2] pads) => (float[30] y) { y = Pad(x, pads) }")""")
    assert "made up, and do not suit the model" in run(space, "m.onnx", status=1) and not results(space)
    run(space, "m.onnx", "--input", "pads=2xi64=0,28")


@pytest.mark.parametrize("check", ["--no-check", "--check"])
def test_a_crash_on_made_up_inputs_is_no_verdict(space, check):
    model = function(space, "m.mlir", ["tensor<2xf32>"])
    crash = ("--wrapper", space.put("crash", "#!/bin/sh\nkill -SEGV $$\n", 0o755), check)
    assert "the inputs were made up" in run(space, model, *crash, status=1) and not results(space)
    assert "made up" not in run(space, model, *crash, "--input", "2xf32=1", status=1)
    assert (last_result(space)["verdict"], last_result(space)["shapes"]) == ("killed", ["2xf32"])


@needs_small_heap
def test_a_large_file_of_inputs_does_not_hide_the_peak_memory(space):
    make(space, 'np.savez_compressed("x.npz", np.ones(4_000_000))')
    run(space, function(space, "m.mlir", ["tensor<4000000xf32>"]), "--input", "x.npz", "--check")
    assert 16e6 < last_result(space)["peak_memory"] < 48e6


def safetensors(name, values):
    header = json.dumps({name: {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).ljust(120).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack("<2f", *values)


def gguf(name, values):
    start = b"GGUF" + struct.pack("<IQQQ", 3, 1, 0, len(name)) + name.encode() + struct.pack("<IQIQ", 1, 2, 0, 0)
    return start.ljust(64, b"\0") + struct.pack("<2f", *values).ljust(32, b"\0")


def test_parameters_reach_the_run_and_its_reference(space):
    space.python("import iree.runtime as rt, numpy as np\nindex = rt.ParameterIndex()\nindex.add_buffer('w', np.array([1, 2], 'f'))\nindex.create_archive_file('w=1.irpa')")
    space.put("blobs/0a1b", safetensors("w", [3, 4]))
    (space.root / "w.safetensors").symlink_to("blobs/0a1b")
    space.put("w.gguf", gguf("w", [5, 6]))
    plain, scoped = space.put("plain.mlir", WEIGHTED.replace("SCOPE", "")), space.put("scoped.mlir", WEIGHTED.replace("SCOPE", '"net"::'))
    for model, value, sums in (plain, "w=1.irpa", [11, 12]), (scoped, "net=w.safetensors", [13, 14]), (scoped, "net=w.gguf", [15, 16]):
        run(space, model, "--parameters", value, "--input", "2xf32=10", "--check", "--save-outputs")
        assert saved(space)[0][2] == sums
    module = artifacts(space) / "scoped.vmfb"
    assert last_result(space)["variant"].endswith("parameters=net=w.gguf") and str(space.root / "w.gguf") in last_result(space)["inputs"]

    space.put("other.safetensors", safetensors("v", [0, 0]))
    space.put("cut.gguf", gguf("w", [5, 6])[:20])
    space.put("lfs.irpa", "version https://git-lfs.github.com/spec/v1\n")
    for words, reason in [
        ([scoped], "--parameters net=FILE"),
        ([scoped, "--parameters", "w.gguf"], "--parameters net=FILE"),
        ([module], "--parameters"),
        ([plain, "--parameters", "other.safetensors"], "could not take its weights"),
        ([plain, "--parameters", "cut.gguf"], "could not take its weights"),
        ([plain, "--parameters", "lfs.irpa"], "git lfs pull"),
        ([plain, "--parameters", "blobs/0a1b"], ".irpa, .safetensors or .gguf"),
    ]:
        assert reason in run(space, *words, status=1), words
    assert len(results(space)) == 3


def test_the_device_and_the_name_are_in_the_result(space):
    model = function(space, "m.mlir", ["tensor<2xf32>"])
    assert "--device=local-sync" in run(space, model, "--device", "local-sync", "--cpus", "0")
    run(space, model, "--name", "tiny")
    assert [(result["model"], result["variant"], result["device"]) for result in results(space)] == [("m", "cpus=0,device=local-sync", "local-sync"), ("tiny", "model=m", "local-task")]
    assert "local-task" in run(space, model, "--device", "cuda", status=2)
    assert "names one model" in run(space, model, function(space, "n.mlir", ["i32"]), "--name", "both", status=2)
