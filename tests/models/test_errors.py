"""A compile or an import that fails names a way out. These tests follow it, with the real tools."""

import os
import re

import pytest
from compile.caching import flag
from harness import OLD_RELEASE, OLD_STOCK, RELEASE, SHARED

BOTH = pytest.mark.parametrize("release", [RELEASE, OLD_RELEASE])

# The scan's input has to be kept on the stack.
SCAN = """
func.func @scan(%x: tensor<3xLENGTHxf32>) -> tensor<3xLENGTHxf32> {
  %sums = tensor.empty() : tensor<3xLENGTHxf32>
  %last = tensor.empty() : tensor<3xf32>
  %y = flow.dispatch.region -> (tensor<3xLENGTHxf32>) {
    %sizes = math.absf %x : tensor<3xLENGTHxf32>
    %both:2 = iree_linalg_ext.scan dimension(1) inclusive(true) ins(%sizes : tensor<3xLENGTHxf32>)
        outs(%sums, %last : tensor<3xLENGTHxf32>, tensor<3xf32>) {
    ^bb0(%sum: f32, %next: f32):
      %new = arith.addf %sum, %next : f32
      iree_linalg_ext.yield %new : f32
    } -> tensor<3xLENGTHxf32>, tensor<3xf32>
    flow.return %both#0 : tensor<3xLENGTHxf32>
  }
  return %y : tensor<3xLENGTHxf32>
}
"""

TILED = """
#tiles = #iree_codegen.compilation_info<
  lowering_config = #iree_cpu.lowering_config<distribution = [512, 512], vector_common_parallel = [TILE, TILE]>,
  translation_info = #iree_codegen.translation_info<pipeline = PIPELINE>>
func.func @turn(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %empty = tensor.empty() : tensor<512x512xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<512x512xf32>) outs(%empty : tensor<512x512xf32>) attrs = {compilation_info = #tiles} {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  } -> tensor<512x512xf32>
  return %y : tensor<512x512xf32>
}
"""

WEIGHTED = """
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>
func.func @weights() -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  return %w : tensor<4xf32>
}
"""

SAVE = """
import numpy, onnx
from onnx.helper import *
def save(path, nodes, shape, out_shape=None, constants={}, inputs=[], opset=17, **options):
    x, y = (make_tensor_value_info(name, 1, size) for name, size in (("x", shape), ("y", out_shape or shape)))
    weights = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    opsets = [make_opsetid("", opset), make_opsetid("com.example", 1)]
    onnx.save(make_model(make_graph(nodes, "g", [x, *inputs], [y], weights), opset_imports=opsets, ir_version=8), path, **options)
"""


@pytest.fixture
def ws(space):
    return space.use_iree()


def compile_it(ws, model, *options, release=RELEASE, target="host", status=0):
    return ws.run("compile", model, "--target", target, "--build-dir", f"iree-{release}", *options, status=status)


def error_of(ws, model, *options, **settings):
    compile_it(ws, model, *options, **settings, status=1)
    return ws.status()["error"]


def advised_flags(text):
    return re.findall(r"--iree-compile-arg=[^\s,;]+", text)


def imported(operations, opset=17, definitions=""):
    return f"""func.func @f(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> attributes {{torch.onnx_meta.opset_version = {opset} : si64}} {{
      {operations.replace("TYPE", ": (!torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>")}
      return %y : !torch.vtensor<[4],f32>\n}}\n{definitions}"""


@BOTH
def test_the_stack_limit(ws, release):
    ws.put("small.mlir", SCAN.replace("LENGTH", "10000"))
    said = error_of(ws, "small.mlir", release=release)
    assert advised_flags(said) == [flag("--iree-llvmcpu-stack-allocation-limit=65536")] and "--device" not in said
    compile_it(ws, "small.mlir", *advised_flags(said), release=release)
    ws.put("large.mlir", SCAN.replace("LENGTH", "100000"))
    assert "limit=524288, and run it with --device local-sync" in error_of(ws, "large.mlir", release=release)
    ws.put("vast.mlir", SCAN.replace("LENGTH", "10000000"))
    assert "a higher limit is no cure" in error_of(ws, "vast.mlir", release=release)


def test_tile_sizes(ws):
    ws.put("m.mlir", TILED.replace("TILE", "512").replace("PIPELINE", "CPUDoubleTilingExpert"))
    assert "make the tile sizes of that operation smaller" in error_of(ws, "m.mlir", release=OLD_RELEASE)
    renamed = TILED.replace("PIPELINE", re.search(r"#iree_cpu\.pipeline<\w+>", error_of(ws, "m.mlir"))[0])
    ws.put("m.mlir", renamed.replace("TILE", "512"))
    assert "make the tile sizes of that operation smaller" in error_of(ws, "m.mlir")
    ws.put("m.mlir", renamed.replace("TILE", "8"))
    compile_it(ws, "m.mlir")


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.is_dir(), reason="needs Merlin's sample models")
def test_a_sample_that_data_tiling_breaks(ws):
    model = SHARED / "data/merlin/models/opu_bench_suite/opu_bench_hybrid.q.int8.mlir"
    said = error_of(ws, model, target="spacemit_x60")
    untiled, *microkernels = advised_flags(said)
    assert "the ONNX operator" in said and len(microkernels) == 2
    compile_it(ws, model, untiled, target="spacemit_x60")
    compile_it(ws, model, *microkernels, target="spacemit_x60")


@BOTH
def test_old_tosa(ws, release):
    def tosa(operation):
        ws.put("m.mlir", f"func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {{\n%y = {operation} -> tensor<4xf32>\nreturn %y : tensor<4xf32>\n}}")
        return error_of(ws, "m.mlir", release=release)

    for old in ('"tosa.const"() <{value = dense<1.0> : tensor<4xf32>}> : ()',
                "tosa.reshape %x {new_shape = array<i64: 4>} : (tensor<4xf32>)",
                "tosa.clamp %x {min_int = 0, max_int = 6, min_fp = 0.0 : f32, max_fp = 6.0 : f32} : (tensor<4xf32>)",
                "tosa.fully_connected %x, %x, %x : (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)"):
        assert "TOSA from before 1.0" in tosa(old)
    assert "before 1.0" not in tosa('"tosa.reverse"(%x) <{axis = 3 : i32}> : (tensor<4xf32>)')


def test_tosa_that_is_only_spelt_otherwise(ws):
    ws.put("m.mlir", "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {\n%y = tosa.reverse %x {axis = 0 : i32} : (tensor<4xf32>) -> tensor<4xf32>\nreturn %y : tensor<4xf32>\n}")
    said = error_of(ws, "m.mlir")
    assert "this spelling of TOSA" in said
    compile_it(ws, "m.mlir", release=re.search(r"--build-dir iree-([\d.]+)", said)[1])


def test_bytecode_of_another_release(ws):
    ws.put("m.mlir", "func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {\n%y = arith.addf %x, %x : tensor<4xf32>\nreturn %y : tensor<4xf32>\n}")
    ws.execute([OLD_STOCK / "bin/iree-opt", "m.mlir", "--emit-bytecode", "-o", "old.mlirbc"])
    said = error_of(ws, "old.mlirbc")
    compile_it(ws, "old.mlirbc", release=re.search(r"add --build-dir iree-([\d.]+)", said)[1])


@BOTH
def test_an_old_opset(ws, release):
    ws.put("m.mlir", imported('%y = torch.operator "onnx.Unsqueeze"(%x) {torch.onnx.axes = [0 : si64]} TYPE', opset=9))
    said = error_of(ws, "m.mlir", release=release)
    assert "imported at opset 9" in said and "give the .onnx" in said and "the ONNX operator Unsqueeze" in said


@pytest.mark.parametrize("location, definitions, node", [
    ("", "", ""),
    ('loc("/block/odd")', "", "/block/odd"),
    ("loc(#loc12)", '#loc1 = loc("other")\n#loc12 = loc("/block/odd")', "/block/odd"),
    ("loc(#loc2)", '#loc1 = loc("inner")\n#loc2 = loc(callsite(#loc1 at "outer"))', "inner"),
    ('loc(fused["first", "second"])', "", "first"),
    ('loc(callsite("net.py":7:1 at "main.py":2:2))', "", ""),
])
def test_the_operator_at_any_location(ws, location, definitions, node):
    """The compiler's error names only what Compress has become, and its line is two megabytes long."""
    ws.put("m.mlir", imported(f"""%a = torch.operator "onnx.Relu"(%x) TYPE
      %keep = torch.operator "onnx.IsNaN"(%a) : (!torch.vtensor<[4],f32>) -> !torch.vtensor<[4],i1>
      %y = torch.operator "onnx.Compress"(%a, %keep) {{torch.onnx.axis = 0 : si64, note = "{"x" * 2_000_000}"}} : (!torch.vtensor<[4],f32>, !torch.vtensor<[4],i1>) -> !torch.vtensor<[4],f32> {location}""", definitions=definitions))
    said = error_of(ws, "m.mlir")
    assert "that is the ONNX operator Compress" + (f", in the node {node}" if node else "") in said.splitlines()
    assert len(said) < 2000 and "opset" not in said


@pytest.mark.slow
def test_an_operator_that_is_lacking(ws):
    ws.python(SAVE + """
relu = make_node("Relu", ["x"], ["a"])
save("custom.onnx", [relu, make_node("Magic", ["a"], ["y"], name="/head/magic", domain="com.example")], [4])
save("untyped.onnx", [make_node("Magic", ["x"], ["a"], name="cause", domain="com.example"), make_node("Relu", ["a"], ["y"])], [4])
sums = [make_node("ReduceMin", ["x", "fixed"], ["a"], name="first"), make_node("ReduceMin", ["a", "axes"], ["y"], name="second", keepdims=0)]
fixed = {"fixed": numpy.array([0])}
save("variable.onnx", sums, [3, 2, 2], [1, 2], fixed, [make_tensor_value_info("axes", 7, [1])], opset=18)
save("constant.onnx", sums, [3, 2, 2], [1, 2], {**fixed, "axes": numpy.array([1])}, opset=18)
""")
    assert "operator com.example.Magic, in the node /head/magic" in error_of(ws, "custom.onnx")
    said = error_of(ws, "untyped.onnx")
    assert "operator com.example.Magic, in the node cause" in said and "standard operators" in said
    said = error_of(ws, "variable.onnx")
    assert "'torch.constant." in said and "operator ReduceMin, in the node second" in said and "constants for its axes" in said
    compile_it(ws, "constant.onnx")


@pytest.mark.slow
def test_a_dynamic_model(ws):
    ws.python(SAVE + """
heads = [make_node("Reshape", ["x", "split"], ["r"]), make_node("Transpose", ["r"], ["v"], perm=[0, 2, 1, 3]),
         make_node("MatMul", ["p", "v"], ["m"], name="attend"), make_node("Transpose", ["m"], ["y"], perm=[0, 2, 1, 3])]
save("m.onnx", heads, ["batch", "length", 128], ["batch", "length", 4, 32], {"split": numpy.array([0, 0, 4, 32])},
     [make_tensor_value_info("p", 1, ["batch", 4, "length", "length"])])
""")
    said = error_of(ws, "m.onnx", target="spacemit_x60")
    assert "try --dim batch=N --dim length=N" in said and "MatMul, in the node attend" in said
    compile_it(ws, "m.onnx", *advised_flags(said), target="spacemit_x60")
    compile_it(ws, "m.onnx", "--dim", "batch=1", "--dim", "length=16", target="spacemit_x60")


@pytest.mark.slow
def test_sizes_that_do_not_suit_the_model(ws):
    ws.python(SAVE + """
save("m.onnx", [make_node("Conv", ["x", "w"], ["y"])], [1, 1, "side", "side"], [1, 1, "a", "a"], {"w": numpy.ones((1, 1, 5, 5), "f")})
""")
    for side in 2, 3:  # the importer refuses the first, and the compiler the second
        assert f"the sizes side={side}, which may not suit it" in error_of(ws, "m.onnx", "--dim", f"side={side}")


@pytest.mark.slow
def test_the_importer_gives_its_reason(ws):
    ws.python(SAVE + """
add = [make_node("Add", ["x", "w"], ["y"])]
for name in "short", "missing", "locked":
    save(f"{name}.onnx", add, [400], constants={"w": numpy.ones(400, "f")}, save_as_external_data=True, location=f"{name}.data")
save("cut.onnx", add, [400], constants={"w": numpy.ones(400, "f")})
save("invalid.onnx", [make_node("Relu", ["x"], ["y"], name="first", slope=2)], [4])
""")
    ws.sh("truncate -s 1000 short.data cut.onnx; rm missing.data; chmod 0 locked.data")
    said = {name: compile_it(ws, f"{name}.onnx", status=1).stderr for name in ("short", "missing", "cut", "invalid")}
    assert [name for name in said if "is it a whole ONNX model?" in said[name]] == ["cut"]
    assert "short.data" in said["short"] and "missing.data" in said["missing"]
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    other = ws.neighbour().use_iree()  # whose runner is yet to start
    locked = other.execute([*unprivileged, other.program, "compile", ws.root / "locked.onnx", "--target", "host"], status=1)
    assert "locked.data: Permission denied; make it readable" in locked.stderr
    assert "Unrecognized attribute: slope" in said["invalid"] and "Name: first" in said["invalid"]


@pytest.mark.parametrize("release, option", [(RELEASE, "--iree-parameter-import"), (OLD_RELEASE, "--iree-opt-import-parameters")])
def test_an_archive_of_weights(ws, release, option):
    ws.put("m.mlir", WEIGHTED)
    for name in "w.safetensors", "w.bin":
        ws.put(name, "version https://git-lfs.github.com/spec/v1\n")
    for name, advice in ("w.safetensors", "w.safetensors is cut short"), ("w.bin", "must end in .irpa"), ("none.irpa", f"starts at {ws.root}"):
        assert advice in error_of(ws, "m.mlir", flag(f"{option}=model={name}"), release=release)


def test_a_flag_that_is_unknown(ws):
    ws.put("m.mlir", WEIGHTED)
    renamed = error_of(ws, "m.mlir", flag("--iree-opt-import-parameters=w.irpa"))
    assert "is called --iree-parameter-import" in renamed and "export" not in renamed
    assert "did you mean --iree-opt-level?" in error_of(ws, "m.mlir", flag("--iree-opt-levl=O3"))
    pipeline = "--iree-preprocessing-pass-pipeline=builtin.module(util.func(iree-preprocessing-convert-conv2d-to-img2col))"
    assert "--iree-global-opt-use-im2col-for-convs" in error_of(ws, "m.mlir", flag(pipeline))


def test_a_function_of_the_c_library(ws):
    ws.put("m.mlir", "func.func @f(%x: tensor<4xf64>) -> tensor<4xf64> {\n%y = math.tanh %x : tensor<4xf64>\nreturn %y : tensor<4xf64>\n}")
    compile_it(ws, "m.mlir", *advised_flags(error_of(ws, "m.mlir")))
