"""Models as they come: opsets, weights in other files, f64, bytecode, and --dim."""

import os
import re
import shutil
import textwrap

import pytest
from harness import SOURCE, STOCK

BUILDER = """
import os, numpy as np, onnx
from onnx import helper, numpy_helper, TensorProto as T
node = helper.make_node
def value(name, *shape, of=T.FLOAT):
    return helper.make_tensor_value_info(name, of, shape)
def save(path, nodes, inputs, outputs, constants={}, opsets={"": 17}, **options):
    graph = helper.make_graph(nodes, "main", inputs, outputs, [numpy_helper.from_array(np.array(v), k) for k, v in constants.items()])
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid(*pair) for pair in opsets.items()]), path, **options)
def save_with_weights(path, opset=17):
    save(path, [node("Mul", ["x", "w"], ["y"])], [value("x", 512)], [value("y", 512)], {"w": np.arange(512, dtype="f")}, {"": opset},
         save_as_external_data=True, location="w.data")
"""
SCALED = "512xf32=0 2 4 6 8 "
KEEP_F64 = "--iree-input-demote-f64-to-f32=false"
DOUBLE = "func.func @main(%a: tensor<2xf64>) -> tensor<2xf64> {\n  %r = arith.addf %a, %a : tensor<2xf64>\n  return %r : tensor<2xf64>\n}\n"
TWO_DIMS = 'save("m.onnx", [node("Relu", ["x"], ["y"])], [value("x", "batch", None)], [value("y", "batch", None)])'

needs_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86")


@pytest.fixture
def ws(space):
    space.make = lambda script: space.python(BUILDER + textwrap.dedent(script))
    return space.use_iree()


def compile_(ws, model, *words, **options):
    return ws.run("compile", model, "--target", "host", *words, **options)


def planned(ws, model, *words):
    return compile_(ws, model, "--dry-run", *words).stdout


def refusal(ws, model, *words):
    """Of a submission, which leaves no job."""
    ran = compile_(ws, model, *words, status=None)
    assert ran.returncode and not list(ws.state.glob("jobs/[0-9]*"))
    return ran.stderr


def output(ws, given):
    """Of the last compile's module, by IREE's own tool."""
    return ws.execute([STOCK / "bin/iree-run-module", f"--module={ws.status()['output']}", f"--input={given}"]).stdout


def imported(ws):
    return (ws.root / ws.status()["output"]).with_suffix(".mlir").read_text()


def test_merlins_arguments_change_only_where_the_model_needs_it(ws):
    ws.make("""
        for name, opsets in {"old": {"": 13}, "same": {"": 17}, "old_second": {"ai.onnx.ml": 3, "": 13}, "new": {"": 20}, "same_second": {"ai.onnx.ml": 3, "": 17}, "none": {"ai.onnx.ml": 3}}.items():
            save(f"{name}.onnx", [node("Relu", ["x"], ["y"])], [value("x", 2)], [value("y", 2)], opsets=opsets)
        save_with_weights("external.onnx")
    """)
    ws.put("unknown.onnx", "no model that we can read")
    for name in "old", "same", "old_second", "external", "unknown":
        plan = planned(ws, f"{name}.onnx")
        assert f"{name}.onnx --opset-version 17 -o " in plan and "importer gets" not in plan
    for name in "new", "same_second", "none":
        plan = planned(ws, f"{name}.onnx")
        assert f"{name}.onnx -o " in plan and "so the importer gets no --opset-version" in plan


def test_a_new_opset_that_is_listed_second(ws):
    ws.make('save("m.onnx", [node("Gelu", ["x"], ["y"])], [value("x", 1)], [value("y", 1)], opsets={"ai.onnx.ml": 3, "": 20})')
    compile_(ws, "m.onnx")
    assert "1xf32=0.84134" in output(ws, "1xf32=1")


def test_an_old_opset_behind_a_high_version_is_converted(ws):
    ws.make('save("m.onnx", [node("Softmax", ["x"], ["y"], axis=0)], [value("x", 2, 2)], [value("y", 2, 2)], opsets={"com.microsoft": 1000, "": 11})')
    compile_(ws, "m.onnx")
    assert "[0.25 0.25][0.25 0.25]" in output(ws, "2x2xf32=1")


@pytest.mark.slow
def test_a_model_that_cannot_be_converted_is_imported_as_it_is(ws):
    ws.make('save("m.onnx", [node("Pow", ["x", "x"], ["y"])], [value("x", "n")], [value("y", "n")], opsets={"": 6})')
    for _ in "miss", "hit":
        compile_(ws, "m.onnx")
        assert "cannot be converted to opset 17" in ws.run("jobs", "log").stdout
    assert ws.status()["cache"] == "hit" and "Traceback" not in ws.run("jobs", "log").stdout
    assert "2xf32=4 27" in output(ws, "2xf32=2,3")


@pytest.mark.slow
@pytest.mark.parametrize("stored, link", [("blobs/aa", os.symlink), ("blobs/aa.onnx", os.symlink), ("blobs/aa", os.link)])
def test_linked_weights(ws, stored, link):
    ws.make('save_with_weights("blobs/m.onnx")')
    os.rename(ws.root / "blobs/m.onnx", ws.root / stored)
    ws.put("elsewhere/bb", (ws.root / "blobs/w.data").read_bytes())
    os.unlink(ws.root / "blobs/w.data")
    (ws.root / "snapshot").mkdir()
    link(ws.root / stored, ws.root / "snapshot/m.onnx")
    link(ws.root / "elsewhere/bb", ws.root / "snapshot/w.data")
    ws.run("run", "host", "snapshot/m.onnx", "--input", "512xf32=2", "--check")
    assert SCALED in output(ws, "512xf32=2") and sorted(os.listdir(ws.root / "snapshot")) == ["m.onnx", "w.data"]


def test_weights_that_are_missing_short_or_outside(ws):
    ws.make("""
        save_with_weights("a/m.onnx")
        for name, place in dict(above={"location": "../short"}, absolute={"location": os.path.abspath("short")}, folder={"location": "sub"},
                                unmeasured={"location": "w.data", "offset": "8"}).items():
            model = onnx.load("a/m.onnx", load_external_data=False)
            del model.graph.initializer[0].external_data[:]
            for key, text in place.items():
                model.graph.initializer[0].external_data.add(key=key, value=text)
            open(f"a/{name}.onnx", "wb").write(model.SerializeToString())
        os.mkdir("a/sub")
    """)
    assert "w.data is cut short: the model needs 2056 bytes of it, and it has 2048" in refusal(ws, "a/unmeasured.onnx")
    os.unlink(ws.root / "a/w.data")
    os.symlink("../short", ws.root / "a/w.data")
    assert "a/w.data, which does not exist; download" in refusal(ws, "a/m.onnx")
    ws.put("short", "1234")
    assert "w.data is cut short: the model needs 2048 bytes of it, and it has 4" in refusal(ws, "a/m.onnx")
    ws.put("short", "version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(ws, "a/m.onnx")
    for name in "above", "absolute":
        assert "short, which are outside its directory" in refusal(ws, f"a/{name}.onnx")
    assert "a/sub: " in refusal(ws, "a/folder.onnx")


def test_what_only_looks_like_a_file_of_weights(ws):
    ws.make("""
        save_with_weights("m.onnx")
        model = onnx.load("m.onnx", load_external_data=False)
        helper.set_model_props(model, {"location": "Berkeley"})
        open("noted.onnx", "wb").write(model.SerializeToString())
        model = onnx.load("m.onnx")
        model.graph.initializer[0].external_data.add(key="location", value="former.data")
        open("loaded.onnx", "wb").write(model.SerializeToString())
    """)
    for name in "noted", "loaded":
        assert "warning" not in planned(ws, f"{name}.onnx")


@pytest.mark.slow
def test_weights_past_the_limit_of_protobuf(ws):
    """The file has that size, but the model uses only its start."""
    ws.make('save_with_weights("m.onnx", opset=13)')
    os.truncate(ws.root / "w.data", 2 << 30)
    compile_(ws, "m.onnx", "--no-cache")
    assert "m.onnx --large-model -o " in ws.run("jobs", "log").stdout and "opset_version = 17" in imported(ws)
    assert SCALED in output(ws, "512xf32=2")


def test_f64_in_a_signature_is_kept(ws):
    ws.make("""
        save("m.onnx", [node("Cast", ["x"], ["y"], to=T.FLOAT)], [value("x", 4, of=T.DOUBLE)], [value("y", 4)])
        save("inside.onnx", [node("Cast", ["x"], ["d"], to=T.DOUBLE), node("Cast", ["d"], ["y"], to=T.FLOAT)], [value("x", 4)], [value("y", 4)])
    """)
    assert f"f64, so the compiler gets {KEEP_F64}" in compile_(ws, "m.onnx").stdout
    assert "4xf32=1 2 3 4" in output(ws, "4xf64=1,2,3,4")
    assert "f64-to-f32" not in planned(ws, "inside.onnx")

    ws.put("double.mlir", DOUBLE)
    ws.put("models/mine.yaml", "generic: [--iree-input-demote-f64-to-f32]\n")
    assert KEEP_F64 in planned(ws, "double.mlir").splitlines()[-1]
    assert KEEP_F64 not in planned(ws, "double.mlir", "--iree-compile-arg=--iree-input-demote-f64-to-f32=true")
    assert KEEP_F64 not in ws.run("compile", "double.mlir", "--target", "mine", "--dry-run").stdout


@pytest.mark.slow
def test_a_reference_that_needs_the_users_flags_fails_to_compile_only_once(ws):
    """IREE's own linker has no tanh for f64."""
    ws.put("m.mlir", DOUBLE.replace("arith.addf %a, %a", "math.tanh %a"))
    for compiles in 3, 0:
        log = ws.run("run", "host", "m.mlir", "--check", "--iree-compile-arg=--iree-llvmcpu-link-embedded=false").stdout
        assert "so it gets other flags" in log and len(re.findall(r"^\+ \S+/iree-compile ", log, re.M)) == compiles


@pytest.mark.parametrize("name", ["m.mlirbc", "m.mlir"])
def test_bytecode(ws, name):
    ws.execute([STOCK / "bin/iree-opt", "--emit-bytecode", ws.put("text.mlir", DOUBLE), "-o", name])
    compile_(ws, name, "--output-dir", "out")
    assert "2xf64=2 4" in output(ws, "2xf64=1,2")
    assert (ws.root / "out" / name).read_bytes() == (ws.root / name).read_bytes()


@pytest.mark.slow
def test_dim_makes_the_import_static(ws):
    """The output's `length` is twice the input's, and its first size is that of the exporter's example."""
    ws.make('save("m.onnx", [node("Concat", ["x", "x"], ["y"], axis=1)], [value("x", None, "length")], [value("y", 8, "length")])')
    assert "with length=3, x.0=1" in compile_(ws, "m.onnx", "--dim", "x.0=1", "--dim", "length=3").stdout
    assert "?" not in imported(ws) and "1x6xf32=[1 2 3 1 2 3]" in output(ws, "1x3xf32=1,2,3")
    compile_(ws, "m.onnx", "--dim", " length = 03, x.0=1", "--dim", "length=3")
    assert ws.status()["cache"] == "hit"
    compile_(ws, "m.onnx")
    assert "--dim is gone" in ws.status()["cache_miss"] and "(%arg0: !torch.vtensor<[?,?],f32>)" in imported(ws)


def test_dim_is_checked_at_submission(ws):
    ws.make(TWO_DIMS)
    assert "did you mean 'batch'" in refusal(ws, "m.onnx", "--dim", "bacth=1")
    assert "write --dim batch=1,2" in refusal(ws, "m.onnx", "--dim", "batch=1", "--dim", "batch=2")
    for text in "batch", "batch=", "=1", "batch=-1", "batch=1,", "batch=1.5", "4", ",":
        assert "--dim takes a name and a whole number" in refusal(ws, "m.onnx", "--dim", text)
    assert "more than the limit of 2000 sizes" in refusal(ws, "m.onnx", "--dim", "batch=" + ",".join(map(str, range(20000))))
    assert "leave out one of them" in refusal(ws, "m.onnx", "--dim", "batch=1", "--reuse-imported-mlir")
    assert "is MLIR; name the .onnx" in refusal(ws, "models/example/layer.mlir", "--dim", "batch=1")
    assert "--dim needs the model's inputs" in refusal(ws, ws.put("bad.onnx", "no model"), "--dim", "batch=1")


@pytest.mark.slow
def test_a_model_with_an_empty_input(ws):
    ws.make('save("m.onnx", [node("Concat", ["past", "x"], ["y"], axis=0)], [value("past", "seen", 2), value("x", 1, 2)], [value("y", "all", 2)])')
    assert "all 2 values agree" in ws.run("run", "host", "m.onnx", "--dim", "seen=0", "--check").stdout


def test_dim_sweeps(ws):
    ws.make(TWO_DIMS)
    plan = planned(ws, "m.onnx", "--dim", "batch=1, 2,1", "--dim", "x.1=4")
    assert re.findall("copy of the model with (.*)", plan) == ["batch=1, x.1=4", "batch=2, x.1=4"]
    assert re.findall(r"/(\w+_m_[\w-]+)/m\.vmfb", plan) == ["host_m_batch-1", "host_m_batch-2"]


def test_output_is_not_taken_for_a_directory(ws):
    model = "models/example/layer.mlir"
    for more in [], ["--sweep", "iree-opt-level=O0,O1"]:
        assert "--save-outputs" in ws.run("run", "host", model, "--output", "out.npy", *more, status=1).stderr
    assert "name a directory" in refusal(ws, model, "--output", "out.vmfb")
    assert not list(ws.root.glob("out.*"))


# ONNX Runtime's reference


def reference_log(ws, *words, **options):
    ran = ws.run("run", "host", "m.onnx", *words, **options)
    return ran.stdout + ran.stderr


def times_computed(ws):
    return sum(len(re.findall(r"^\+ .*onnx_models.py reference", log.read_text(), re.M)) for log in ws.state.glob("jobs/*/log"))


@pytest.mark.slow
def test_one_reference_serves_a_sweep_until_the_weights_change(ws):
    ws.make('save_with_weights("m.onnx")')
    ws.run("jobs", "slots", "2")
    reference_log(ws, "--check", "--sweep", "iree-opt-level=O0,O1")
    assert times_computed(ws) == 1
    ws.put("w.data", (ws.root / "w.data").read_bytes()[4:] + bytes(4))
    reference_log(ws, "--check")
    assert times_computed(ws) == 2


@pytest.mark.slow
def test_a_refusal_is_remembered(ws):
    ws.make('save("m.onnx", [node("Neg", ["x"], ["y"])], [value("x", 2)], [value("y", 2)], opsets={"": 17, "ai.onnx.ml": 99})')
    for _ in range(2):
        assert re.search("ONNX Runtime refuses the model: ONNX Runtime only .* Opset 99", reference_log(ws))
    assert times_computed(ws) == 1


@pytest.mark.slow
@needs_x86
def test_a_crash_is_a_refusal(ws):
    """The division of the least integer by -1 traps."""
    ws.make('save("m.onnx", [node("Div", ["x", "d"], ["y"])], [value("x", 2, of=T.INT32), value("d", 2, of=T.INT32)], [value("y", 2, of=T.INT32)])')
    assert "ONNX Runtime refuses the model: it crashed" in reference_log(ws, "--input", "2xi32=-2147483648", "--input", "2xi32=-1", status=None)


@pytest.mark.slow
@needs_x86
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64")
def test_the_reference_does_not_saturate_without_vnni(ws):
    ws.make("""
        nodes = [node("MatMulInteger", ["a", "b"], ["p"]), node("MatMulInteger", ["a", "w"], ["q"]), node("Add", ["p", "q"], ["y"])]
        inputs = [value("a", 4, 64, of=T.UINT8), value("b", 64, 16, of=T.INT8)]
        save("m.onnx", nodes, inputs, [value("y", 4, 16, of=T.INT32)], {"w": np.full((64, 16), 127, np.int8)})
        np.save("a.npy", np.full((4, 64), 255, np.uint8))
        np.save("b.npy", np.full((64, 16), 127, np.int8))
    """)
    script = SOURCE / "targets/compile/onnx_models.py"
    ws.execute(["qemu-x86_64", "-cpu", "Haswell", STOCK / "bin/python", "-I", script, "reference", "m.onnx", ".", "a.npy", "b.npy", "--"])
    assert ws.python("import numpy; print(*set(numpy.load('0.npy').flat))") == f"{2 * 64 * 255 * 127}\n"


@pytest.mark.slow
def test_what_the_machine_lacks_is_not_remembered_as_a_refusal(ws):
    """The script's statuses 3 and 4 are cached. Here it cannot map the weights."""
    ws.make('save_with_weights("m/m.onnx"); np.save("x.npy", np.ones(512, "f"))')
    os.rename(ws.root / "m/w.data", ws.root / "blob")
    os.truncate(ws.root / "blob", 8 << 30)
    os.symlink("../blob", ws.root / "m/w.data")
    script = [STOCK / "bin/python", "-I", SOURCE / "targets/compile/onnx_models.py"]
    ran = ws.execute(["prlimit", f"--as={4 << 30}", *script, "reference", "m/m.onnx", ".", "x.npy", "--", "w.data"], status=1)
    assert "Cannot allocate memory" in ran.stdout


@pytest.mark.slow
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_reference_of_linked_weights_in_a_subgraph(ws, link):
    ws.make("""
        ramp = np.arange(512, dtype="f")
        branch = lambda name: helper.make_graph([node("Mul", ["x", name + "w"], [name])], name, [], [value(name, 512)], [numpy_helper.from_array(ramp, name + "w")])
        nodes = [node("If", ["b"], ["p"], then_branch=branch("t"), else_branch=branch("e")), node("Add", ["p", "w"], ["y"])]
        save("m/m.onnx", nodes, [value("x", 512), value("b", of=T.BOOL)], [value("y", 512)], {"w": ramp}, save_as_external_data=True, location="w.data")
        np.save("x.npy", np.full(512, 2, "f"))
        np.save("b.npy", True)
    """)
    os.rename(ws.root / "m/w.data", ws.root / "blob")
    link(ws.root / "blob", ws.root / "m/w.data")
    ws.execute([STOCK / "bin/python", "-I", SOURCE / "targets/compile/onnx_models.py", "reference", ws.root / "m/m.onnx", ".", "x.npy", "b.npy", "--", "w.data"])
    ws.python("import numpy as np; assert (np.load('0.npy') == 3 * np.arange(512)).all()")
