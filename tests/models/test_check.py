"""Which reference a run has, and that it fails what is wrong and passes what is right."""

import pytest
from board.rig import artifacts, results
from harness import OLD_RELEASE, RELEASE, STOCK, minilm

from models.making import function, last_result, make, run, saved

RELU = "%zeros = arith.constant dense<0.0> : tensor<40xf32>\n%r = arith.maximumf %a, %zeros : tensor<40xf32>"
WIDE = "tensor<1x30000xf32>"
SOFTMAX = f"%e = tensor.empty() : {WIDE}\n%r = linalg.softmax dimension(1) ins(%a : {WIDE}) outs(%e : {WIDE}) -> {WIDE}"


@pytest.fixture
def space(space):
    return space.use_iree()


def test_onnx_is_checked_unasked_and_a_wrong_module_fails(space):
    make(space, """
        model("relu.onnx", "g (float[40] x) => (float[40] y) { y = Relu(x) }")
        model("abs.onnx", "g (float[40] x) => (float[40] y) { y = Abs(x) }")
    """)
    space.mount()
    assert space.wait(space.write("backends/host/run", "relu.onnx --min-time 0.001")) == "done"
    assert "all 40 values agree with ONNX Runtime's" in space.status()["check"]
    result, module = last_result(space), artifacts(space) / "relu.vmfb"
    assert {key: result["check"][key] for key in ("reference", "values", "non_finite", "largest_error")} == {"reference": "onnxruntime", "values": 40, "non_finite": 0, "largest_error": 0}
    assert result["check"]["cosine"] == pytest.approx(1)
    assert (result["shapes"], result["made_up_inputs"], result["module_size"]) == (["40xf32"], True, module.stat().st_size)

    executed = [line.split()[1].rpartition("/")[2] for line in run(space, "relu.onnx").splitlines() if line.startswith("+ ")]
    assert executed == ["iree-run-module", "iree-benchmark-module"]
    run(space, "relu.onnx", "--no-check")
    assert "check" not in last_result(space) and "unchecked" not in last_result(space)

    assert "values differ in output 'y'" in run(space, module, "--reference", "abs.onnx", status=1)
    assert last_result(space)["verdict"] == "failed" and last_result(space)["measurements"]
    [(_, _, given)], [(_, _, expected)], [(_, _, actual)] = (saved(space, folder) for folder in ("inputs", "expected", "outputs"))
    assert expected == [abs(value) for value in given] and actual == [max(value, 0) for value in given]


@pytest.mark.parametrize("tensor, right, wrong", [
    ("tensor<40xf32>", RELU, "%r = tensor.cast %a : tensor<40xf32> to tensor<40xf32>"),
    (WIDE, SOFTMAX, f"%r = arith.subf %a, %a : {WIDE}"),
    ("tensor<f32>", "%r = arith.mulf %a, %a : tensor<f32>", "%r = math.sqrt %a : tensor<f32>"),
    ("tensor<64xi8>", "%r = math.absi %a : tensor<64xi8>", "%r = arith.ori %a, %a : tensor<64xi8>"),
], ids=["identity for relu", "zeros for softmax", "a lone float", "the sign of i8"])
def test_made_up_inputs_show_a_wrong_module(space, tensor, right, wrong):
    reference = function(space, "right.mlir", [tensor], right, "%r")
    assert "values differ" in run(space, function(space, "wrong.mlir", [tensor], wrong, "%r"), "--reference", reference, status=1)
    assert "shares the compiler" in run(space, reference, "--check")
    assert [(result["verdict"], result["check"]["reference"]) for result in results(space)] == [("failed", "iree"), ("passed", "iree")]


def test_expect_is_compared_by_bytes_and_with_a_given_tolerance(space):
    model = function(space, "m.mlir", ["tensor<2xf32>", "tensor<2xi64>"])
    inputs = (model, "--input", "2xf32=1,nan", "--input", "2xi64=9007199254740993")
    expect = lambda floats, integers, *more, status: run(space, *inputs, "--expect", f"2xf32={floats}", "--expect", f"2xi64={integers}", *more, status=status)
    expect("1,nan", 9007199254740993, "--tolerance", "0", status=0)
    assert (last_result(space)["check"]["reference"], last_result(space)["check"]["non_finite"]) == ("expect", 1)
    expect("1.0000002,nan", 9007199254740993, "--tolerance", "0", status=1)
    expect("1.0000002,nan", 9007199254740993, status=0)
    expect("1.19,nan", 9007199254740993, "--tolerance", "0.1", status=0)
    expect("1,2", 9007199254740993, status=1)
    expect("1,nan", 9007199254740992, status=1)
    expect("7,7", 7, "--no-check", status=0)
    assert "all 2 values agree" in run(space, *inputs, "--expect", "1=2xi64=9007199254740993")
    assert "gives 2 outputs, not 1" in run(space, *inputs, "--expect", "2xf32=1", status=1)
    assert "the inputs were made up" in run(space, model, "--expect", "0=2xf32=5", status=1)


def test_an_output_with_no_finite_value_proves_nothing(space):
    make(space, """model("m.onnx", "g (float[8] x) => (float[8] y) { zero = Sub(x, x)  y = Div(zero, zero) }")""")
    assert "no finite value" in run(space, "m.onnx", status=1)
    assert last_result(space)["verdict"] == "unknown" and "--input" in last_result(space)["unchecked"]
    assert "unchecked: the output y has no finite value" in run(space, "m.onnx", "--input", "8xf32=1")
    run(space, "m.onnx", "--expect", "8xf32=nan")
    assert "unchecked" not in last_result(space)


def test_an_expected_file_that_is_written_again_during_the_job_counts_as_it_was(space):
    make(space, """np.save("wrong.npy", np.zeros(4096, "f")); np.save("right.npy", np.ones(4096, "f"))""")
    wrapper = space.put("overwrite", f'#!/bin/sh\ncat {space.root}/right.npy 1<>{space.root}/wrong.npy\nexec "$@"\n')
    wrapper.chmod(0o755)
    line = (function(space, "m.mlir", ["tensor<4096xf32>"]), "--input", "4096xf32=1", "--expect", "wrong.npy")
    assert "4096 of 4096 values differ" in run(space, *line, "--wrapper", wrapper, status=1)
    run(space, *line)


def test_a_reference_with_the_same_names_in_another_order_is_refused(space):
    make(space, """
        model("m.onnx", "g (float[N, 4] a, float[N, 4] b) => (float[N, 4] y) { y = Sub(a, b) }")
        model("swapped.onnx", "g (float[N, 4] b, float[N, 4] a) => (float[N, 4] y) { y = Sub(b, a) }")
    """)
    assert "it has b where the model has a" in run(space, "m.onnx", "--reference", "swapped.onnx", status=1)
    run(space, "m.onnx", "--dim", "N=3")
    assert "all 12 values agree" in run(space, artifacts(space) / "m.vmfb", "--reference", "m.onnx")


def test_a_pass_within_the_noise_says_how_far_off_it_is(space):
    line = (function(space, "m.mlir", ["tensor<4xf16>"]), "--input", "4xf16=1,2,3,4", "--expect")
    assert "all 4 values agree" in run(space, *line, "4xf16=1,2,3,4")
    said = run(space, *line, "4xf16=1.01,1.98,3,4")
    assert "agree, but for roundings," in said and "off as a whole, where roundings explain 3%" in said
    assert last_result(space)["check"]["tolerated"] == 2 and 0 < last_result(space)["check"]["noise"] < 0.01


def test_failures_that_may_be_none_name_a_way_out(space):
    line = (function(space, "m.mlir", ["tensor<2xf32>", "tensor<2xi64>"]), "--input", "2xf32=1e-7", "--input", "2xi64=0,1")
    assert "indices of equal values" in run(space, *line, "--expect", "2xf32=1e-7", "--expect", "2xi64=1,0", status=1)
    said = run(space, *line, "--expect", "2xf32=-2e-7", "--expect", "2xi64=0,1", status=1)
    assert "--tolerance 1e-4" in said and "indices" not in said
    run(space, *line, "--expect", "2xf32=-2e-7", "--expect", "2xi64=0,1", "--tolerance", "1e-4")


def test_onnxruntime_gets_types_that_numpy_lacks(space):
    make(space, """model("m.onnx", "g (bfloat16[9] x) => (float[9] y) { y = Cast<to=1>(x) }")""")
    assert "all 9 values agree with ONNX Runtime's (largest error 0," in run(space, "m.onnx")


def test_without_onnxruntime_a_run_is_marked_and_a_demanded_check_fails(space):
    make(space, """model("m.onnx", "g (float[4] x) => (float[4] y) { y = Relu(x) }")""")
    space.env.update(XDG_DATA_HOME=str(space.home), PATH=f"{space.env['PATH']}:{space.root}/bin")
    (space.root / "bin").mkdir()
    for tool in "iree-compile", "iree-import-onnx", "iree-benchmark-module", "iree-run-module":
        (space.root / "bin" / tool).symlink_to(STOCK / "bin" / tool)
    assert "unchecked: " in run(space, "m.onnx")
    result = last_result(space)
    assert result["verdict"] == "passed" and "check" not in result and "setup iree" in result["unchecked"]
    assert "setup iree" in run(space, "m.onnx", "--check", status=1) and space.status()["job"] == "1"


def test_a_model_that_onnxruntime_refuses_is_marked(space):
    make(space, """model("m.onnx", "g (int16[4] x, int16[4] y, bool[4] c) => (int16[4] z) { z = Where(c, x, y) }")""")
    run(space, "m.onnx")
    assert "ONNX Runtime" in last_result(space)["unchecked"] and "--expect" in last_result(space)["unchecked"]
    assert "cannot be checked" in run(space, "m.onnx", "--check", status=1) and len(results(space)) == 1


def test_the_reference_gets_the_flags_that_the_model_needs_and_no_others(space):
    model = function(space, "m.mlir", ["tensor<3xf64>"], "%r = arith.addf %a, %a : tensor<3xf64>", "%r")
    limit, choice = "--iree-llvmcpu-stack-allocation-limit=131072", "--iree-opt-level=O3"
    run(space, model, "--check", "--input", "3xf64=1e200,2,3", f"--iree-compile-arg={limit}", f"--iree-compile-arg={choice}")
    [flags] = [argv[4:] for argv in space.job()["commands"] if argv[1].endswith("reference.mlir")]
    assert sorted(flags[3:]) == ["--iree-input-demote-f64-to-f32=false", limit]
    assert saved(space, "expected") == [["float64", [3], [2e200, 4, 6]]]


def test_a_sweep_over_compilers_has_one_reference(space):
    run(space, function(space, "m.mlir", ["tensor<40xf32>"], RELU, "%r"), "--check", "--build-dir", f"iree-{OLD_RELEASE},iree-{RELEASE}")
    logs = [space.run("jobs", "log", child).stdout for child in space.job(1)["children"]]
    compilers = [line for log in logs for line in log.splitlines() if "reference.mlir -o" in line]
    assert len(compilers) == 2 and all(RELEASE in line for line in compilers)
    assert [result["compiler"][:6] for result in sorted(results(space), key=lambda result: result["job"])] == [OLD_RELEASE, RELEASE]


def test_expectations_inside_a_model_are_not_taken_for_checked(space):
    model = space.put("m.mlir", "func.func @f() {\n%a = util.unfoldable_constant dense<1> : tensor<2xi32>\ncheck.expect_eq_const(%a, dense<2> : tensor<2xi32>) : tensor<2xi32>\nreturn\n}")
    assert "check.expect_* are not evaluated" in run(space, model)
    assert "the function has no outputs" in run(space, model, "--check", status=1)


@pytest.mark.slow
def test_quantized_minilm_fails_on_the_old_release_and_passes_on_the_default(space):
    make(space, """
        ids = np.random.default_rng(3).integers(1000, 30000, (1, 128))
        np.savez("ids.npz", token_type_ids=0 * ids, attention_mask=ids.clip(0, 1), input_ids=ids)
    """)
    line = (minilm(quantized=True), "--dim", "sequence_length=128", "--input", "ids.npz", "--save-outputs")
    run(space, *line)
    check = last_result(space)["check"]
    assert check["values"] == 128 * 384 and 0.99 < check["cosine"] < 1 and saved(space)[0][:2] == ["float32", [1, 128, 384]]
    space.use_releases(OLD_RELEASE)
    assert f"`merlinfs setup iree` installs {RELEASE}" in run(space, *line, status=1)
    assert last_result(space)["verdict"] == "failed" and last_result(space)["check"]["cosine"] < 0.5
