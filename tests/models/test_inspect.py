"""`inspect`, and the kinds of file that a model may be."""

import json
import os
import random

import pytest
from harness import BUILD, OLD_RELEASE, OLD_STOCK, RELEASE, STOCK, pairs

TWO = """
func.func @double(%x: tensor<?x8xf32> {iree.abi.name = "in"}, %n: i32) -> tensor<?x8xf32> {
  %y = arith.addf %x, %x : tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}
func.func @shift(%arg0: tensor<1024xi32>) -> tensor<1024xi32> {
  %w = arith.constant dense<"0xWEIGHTS"> : tensor<1024xi32>
  %y = arith.addi %arg0, %w : tensor<1024xi32>
  return %y : tensor<1024xi32>
}
""".replace("WEIGHTS", random.Random(1).randbytes(4096).hex())

TWO_SHOWN = """function double
  input   in  f32 [in.0, 8]
  input   n   i32 scalar
  output  0   f32 [?, 8]
function shift
  input   0  i32 [1024]
  output  0  i32 [1024]
"""

TORCH = """
func.func @main(%arg0: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32>
    attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Relu"(%arg0) : (!torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32>
  return %0 : !torch.vtensor<[2,3],f32>
}
"""

ONNX = r"""
    import numpy, onnx
    from onnx import TensorProto, helper, numpy_helper

    def value(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    name = "in\x1b[2J\x9b\n"
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])], "a net",
        [value("x", ["batch", None, 300]), value("w", [300, 5]), value(name, [-1])],
        [value("y", ["batch", None, 5])], [numpy_helper.from_array(numpy.ones((300, 5), "f"), "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 3), helper.make_opsetid("", 18)])
    onnx.save(model, "net.onnx", save_as_external_data=True)
"""


def functions(text):
    return text[text.index("function ") :]


def inspected(space, *words):
    return json.loads(space.run("inspect", *words, "--json").stdout)


def to_bytecode(space, text, name, release=STOCK):
    space.execute([release / "bin/iree-opt", "--emit-bytecode", space.put("text.mlir", text), "-o", name])


def test_onnx(space):
    space.python(ONNX)
    shown = space.run("inspect", "net.onnx").stdout
    assert shown.startswith("format onnx\nopset 18\nweights 6.0 kB\nfunction a net\n")
    assert "f32 [batch, x.1, 300]\n" in shown and "f32 [batch, ?, 5]\n" in shown
    assert shown.replace("\n", "").isprintable() and len(shown.splitlines()) == 7
    described = inspected(space, "net.onnx")
    assert (described["opset"], described["weights_size"]) == (18, 6000)
    x, odd = described["functions"][0]["inputs"]
    assert x == {"name": "x", "element": "f32", "shape": ["batch", "x.1", 300], "declared": "float[batch,?,300]"}
    assert odd["name"] == "in\x1b[2J\x9b\n"
    assert described["functions"][0]["outputs"][0]["shape"] == ["batch", None, 5]
    assert not (space.state / "jobs/1").exists()


def test_onnx_over_2_gb(space):
    def varint(number):
        return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])

    size = 5 << 30
    weights = b"\x08" + varint(size) + b"\x10\x02\x4a" + varint(size)
    graph = b"\x12\x01g\x2a" + varint(len(weights) + size) + weights
    path = space.put("big.onnx", b"\x08\x08\x42\x02\x10\x11\x3a" + varint(len(graph) + size) + graph)
    os.truncate(path, path.stat().st_size + size)
    assert inspected(space, path)["weights_size"] == size
    os.truncate(path, size)
    assert "cut short" in space.run("inspect", path, status=1).stderr


def test_tree(space):
    space.put("models/two/two.mlir", TWO)
    space.put("cut.mlir", TWO[:100])
    space.mount()
    assert space.wait(space.write("inspect/in", "models/two")) == "done"
    assert space.read("inspect/log") == "format mlir\nweights 4.1 kB\n" + TWO_SHOWN
    space.wait(space.write("inspect/in", "models/two/two.mlir --json"))
    assert json.loads(space.read("inspect/last/log"))["weights_size"] == 4096
    assert "does not exist" in space.refused("inspect/in", "none.onnx")
    assert "not whole MLIR" in space.refused("inspect/in", "cut.mlir")


def test_long_text_is_remembered_by_its_content(space):
    def described(element):
        text = f'func.func @"\\FF"(%a: tensor<2x{element}>) {{\n' + "  x.y : bf16\n" * 50000 + "}\n"
        return inspected(space, space.put("long.mlir", text))

    first = described("f64")
    (note,) = (path for path in (space.home / ".cache").rglob("*") if path.is_file() and b"tensor<2xf64>" in path.read_bytes())
    inode = note.stat().st_ino
    assert described("f32")["functions"][0]["inputs"][0]["element"] == "f32"
    assert described("f64") == first and note.stat().st_ino == inode


def test_modules(space):
    space.use_iree().put("two.mlir", TWO)
    space.put("torch.mlir", TORCH)
    space.run("compile", "two.mlir", "--target", "spacemit_x60", "--hw", "RVV", "--output-dir", "new")
    space.run("compile", "torch.mlir", "--target", "host", "--output-dir", "old", "--build-dir", f"iree-{OLD_RELEASE}")

    shown = space.run("inspect", "new/two.vmfb").stdout
    facts = pairs(shown)
    assert functions(shown) == TWO_SHOWN.replace("n   i32", "1   i32")
    assert (facts["architecture"], facts["vectors"], facts["weights"]) == ("riscv64", "256 bits or more", "4.1 kB")
    assert RELEASE in facts["releases"] and OLD_RELEASE not in facts["releases"]

    old = inspected(space, "old/torch.vmfb")
    assert (old["architecture"], old["vector_bits"], old["types_from"]) == (os.uname().machine, 0, "torch.mlir")
    assert OLD_RELEASE in old["releases"] and RELEASE not in old["releases"]
    assert old["functions"][0]["inputs"][0]["shape"] == [2, 3]
    (space.root / "old/torch.mlir").unlink()
    assert functions(space.run("inspect", "old/torch.vmfb").stdout) == "function main\n  input   0  (the module omits its type)\n  output  0  (the module omits its type)\n"

    seed = "--seed=R02S00000001000000020000000300000004"
    assert "ok 1 /module/damaged" in space.execute([BUILD / "tests/unit-interfaces", seed, "-p", "/module", "new/two.vmfb"]).stdout


def test_bytecode(space):
    space.use_iree()
    (space.root / "two").mkdir()
    to_bytecode(space, TWO, "two/two.mlirbc")
    to_bytecode(space, TORCH, "torch.mlir")
    shown = "format mlirbc\nweights 4.1 kB\n" + TWO_SHOWN.replace("n   i32", "1   i32")
    assert space.run("inspect", "two").stdout == shown
    assert inspected(space, "torch.mlir")["opset"] == 17

    cut = space.put("cut.mlirbc", (space.root / "torch.mlir").read_bytes()[:-20])
    assert "can read the bytecode" in space.run("inspect", cut, status=1).stderr
    without_iree = {"XDG_DATA_HOME": str(space.home)}
    assert "setup iree" in space.run("inspect", cut, status=1, env=without_iree).stderr
    assert space.run("inspect", "two", env=without_iree).stdout == shown


def test_bytecode_of_another_release(space):
    to_bytecode(space.use_releases(RELEASE), TWO, "old.mlirbc", OLD_STOCK)
    assert "install the release that wrote it" in space.run("inspect", "old.mlirbc", status=1).stderr
    assert "function double" in space.use_iree().run("inspect", "old.mlirbc").stdout


@pytest.mark.slow
def test_bytecode_runs(space):
    to_bytecode(space.use_iree(), TWO, "two.mlirbc")
    to_bytecode(space, TORCH, "torch.mlir")
    assert "double, shift" in space.run("run", "host", "two.mlirbc", status=1).stderr
    space.run("run", "host", "two.mlirbc", "--function", "shift")
    space.run("run", "host", "torch.mlir")


TFLITE = b"\x1c\0\0\0TFL3" + bytes(40)
WRONG_FILES = {
    "m.tflite": (TFLITE, "tf2onnx.convert"),
    "lite.onnx": (TFLITE, "tosa-converter-for-tflite"),
    "m.PTH": (b"PK\3\4", "torch.onnx.export"),
    "m.safetensors": (b"\2\0\0\0\0\0\0\0{}", "--parameters"),
    "weights": (b"GGUF\3\0\0\0", "--parameters"),
    "empty.onnx": (b"", "is empty"),
    "m.txt": (b"text", "is not a model"),
}
UNREADABLE_FILES = {
    "page.onnx": (b"<!DOCTYPE html>", "is not an ONNX model"),
    "cut.onnx": (b"\x08\x08\x3a\x7f\x0a", "cut short"),
    "text.vmfb": (b"module {}", "is not a module"),
    "words.mlir": (b"hello", "no public function"),
}


def test_wrong_files(space):
    for name, (content, words) in WRONG_FILES.items():
        for command in ["inspect"], ["compile", "--target", "host"], ["run", "host"]:
            assert words in space.use_iree().run(*command, space.put(name, content), status=1).stderr, (command, name)
    for name, (content, words) in UNREADABLE_FILES.items():
        assert words in space.run("inspect", space.put(name, content), status=1).stderr
    (space.root / "link.pt").symlink_to(space.put("blobs/1f2e", b"PK\3\4"))
    assert "torch.onnx.export" in space.run("inspect", "link.pt", status=1).stderr
    os.mkfifo(space.root / "pipe.onnx")
    assert "FIFO" in space.run("inspect", "pipe.onnx", status=1).stderr


def test_a_comment_ends_at_a_lone_carriage_return(space):
    path = space.put("m.mlir", b"// as for MLIR's own parser\rfunc.func @main() {\r  return\r}\r")
    assert "function main" in space.run("inspect", path).stdout
