"""Tensors' files as the real NumPy and ONNX write them, and their text as the real IREE reads it."""

import random

import pytest
from harness import STOCK

TYPES = {
    "bool": "i1", "int8": "i8", "uint8": "ui8", "int16": "i16", "uint16": "ui16", "int32": "i32", "uint32": "ui32", "int64": "i64", "uint64": "ui64",
    "float16": "f16", "float32": "f32", "float64": "f64", "complex64": "complex<f32>", "complex128": "complex<f64>",
    "bfloat16": "bf16", "float8_e4m3fn": "f8E4M3FN", "float8_e4m3fnuz": "f8E4M3FNUZ", "float8_e5m2": "f8E5M2", "float8_e5m2fnuz": "f8E5M2FNUZ",
}  # fmt: skip
QUICK = "--save-outputs", "--no-check", "--repetitions", "1", "--min-time", "0.001"


def put_identity(space, types):
    """A model that returns its inputs."""
    tensors = [f"tensor<{type}>" for type in types]
    arguments = ", ".join(f"%a{i}: {tensor}" for i, tensor in enumerate(tensors))
    names = ", ".join(f"%a{i}" for i in range(len(types)))
    space.use_iree().put("same.mlir", f"func.func @main({arguments}) -> ({', '.join(tensors)}) {{ return {names} : {', '.join(tensors)} }}")


def inputs(values):
    return [word for value in values for word in ("--input", value)]


MAKE = """
import sys, zipfile
import ml_dtypes, numpy as np, onnx
from onnx import helper, numpy_helper

def array(name):
    values = np.arange(24).reshape(2, 3, 4) - (0 if name[0] == "u" else 5)
    return (values * (1 - 2j) if name.startswith("complex") else values).astype(name)

arrays = [array(name) for name in sys.argv[1:]]
plain = [a.astype("f4") if a.dtype.type.__module__ == "ml_dtypes" else a for a in arrays]
"""


@pytest.mark.slow
def test_every_type_in_every_kind_of_file(space):
    put_identity(space, [f"2x3x4x{type}" for type in TYPES.values()])
    script = """
np.savez("stored.npz", *plain)
np.savez_compressed("turned.npz", *[np.asfortranarray(a.astype(a.dtype.newbyteorder(">"))) for a in plain])
zipfile.ZIP64_LIMIT = 100
np.savez("zip64.npz", *plain)
for i, a in enumerate(arrays):
    with open(f"{i}.NPY", "wb") as file:
        np.lib.format.write_array(file, plain[i], version=(1 + i % 3, 0))
    onnx.save_tensor(numpy_helper.from_array(a), f"raw{i}.pb")
    onnx.save_tensor(helper.make_tensor("", helper.np_dtype_to_tensor_dtype(a.dtype), a.shape, plain[i].flatten()), f"typed{i}.pb")
"""
    space.python(MAKE + script, *TYPES)
    kinds = [["stored.npz"], ["turned.npz"], ["zip64.npz"]]
    kinds += [[pattern.format(i) for i in range(len(TYPES))] for pattern in ("{}.NPY", "raw{}.pb", "typed{}.pb")]
    for files in kinds:
        space.run("run", "host", "same.mlir", *inputs(files), *QUICK)
    script = """
for job in range(1, 7):
    for i, a in enumerate(plain):
        saved = np.load(f".merlinfs/jobs/{job}/artifacts/outputs/{i}.npy")
        assert saved.shape == a.shape and (saved == a).all(), (job, a.dtype)
"""
    space.python(MAKE + script, *TYPES)


def test_text_means_what_it_means_to_iree(space):
    texts = ["2x2xf32=[1 -2.5e1][nan,-inf]", "3xf16=0.1", "4xbf16=0.3,1e-3,70000,-0", "3xf8E4M3FN=0.3 17 0.002", "4xi8=200,-3,0x1f,010", "2xi1=01 00", "2xi64", "f64=0.1", "2xi16=@raw"]
    put_identity(space, [text.partition("=")[0] for text in texts])
    space.put("raw", b"\x01\x02\x03\xff")
    space.run("run", "host", "same.mlir", *inputs(texts), *QUICK)
    artifacts = space.state / "jobs/1/artifacts"
    printed = space.execute([STOCK / "bin/iree-run-module", f"--module={artifacts}/same.vmfb", *(f"--input={text}" for text in texts)]).stdout
    results = [line for line in printed.splitlines() if "=" in line]
    expected = [word for result in results for word in ("--expect", result)]
    assert "all 25 values agree" in space.run("run", "host", "same.mlir", *inputs(texts), *expected, "--tolerance", "1e-6", *QUICK[2:]).stdout


def test_files_that_iree_cannot_take_are_refused_with_the_reason(space):
    put_identity(space, ["2xf32"])
    space.python("""
        import pathlib, ml_dtypes, numpy as np, onnx
        from onnx import helper, numpy_helper
        x = np.ones(2, "f4")
        np.save("bf16.npy", x.astype(ml_dtypes.bfloat16))
        np.save("f8.npy", x.astype(ml_dtypes.float8_e5m2))
        np.save("dict.npy", {"x": x})
        np.save("records.npy", np.zeros(2, [("a", "f4")]))
        np.save("dates.npy", np.zeros(2, "M8[s]"))
        np.savez("strings.npz", größe=np.array(["a", "b"]))
        np.savez("none.npz")
        np.savez("x.npz", x)
        whole = pathlib.Path("x.npz").read_bytes()
        pathlib.Path("cut.npz").write_bytes(whole[:-30])
        pathlib.Path("changed.npz").write_bytes(whole.replace(x.tobytes(), bytes(8)))
        pathlib.Path("text.npy").write_text("1 2")
        onnx.save_tensor(numpy_helper.from_array(np.array(["a", "b"], object)), "strings.pb")
        onnx.save_tensor(helper.make_tensor("x", onnx.TensorProto.INT4, [2], [1, 2]), "int4.pb")
        pathlib.Path("sequence.pb").write_bytes(numpy_helper.from_list([x], "x").SerializeToString())
        pathlib.Path("optional.pb").write_bytes(numpy_helper.from_optional(None, "x", onnx.OptionalProto.TENSOR).SerializeToString())
        onnx.save(helper.make_model(helper.make_graph([], "g", [], [])), "model.pb")
    """)
    reasons = {
        "bf16.npy": "astype('float32')",
        "f8.npy": "astype('float32')",
        "dict.npy": "Python objects",
        "records.npy": "records",
        "dates.npy": "'<M8[s]'",
        "strings.npz": "größe.npy: it holds strings",
        "none.npz": "no arrays",
        "cut.npz": "not a whole zip archive",
        "changed.npz": "CRC",
        "text.npy": "not in NumPy's format",
        "strings.pb": "strings",
        "int4.pb": "4 bits",
        "sequence.pb": "a sequence or an optional",
        "optional.pb": "a sequence or an optional",
        "model.pb": "not a whole .npy, .npz or ONNX TensorProto",
    }
    for file, reason in reasons.items():
        said = space.run("run", "host", "same.mlir", "--input", file, status=None)
        assert said.returncode and f"{file}: " in said.stderr and reason in said.stderr


def test_a_damaged_npz_is_no_crash(space):
    put_identity(space, ["2xf32"])
    space.python("import numpy as np; np.savez_compressed('x.npz', np.ones(2, 'f4'))")
    whole = (space.root / "x.npz").read_bytes()
    chance = random.Random(1)
    statuses = set()
    for _ in range(60):
        at = chance.randrange(len(whole))
        space.put("y.npz", whole[:at] + chance.choice([b"", b"\xff" * 8, chance.randbytes(1)]) + whole[at + chance.choice([1, 8, 1000]) :])
        statuses.add(space.run("run", "host", "same.mlir", "--input", "y.npz", "--dry-run", status=None).returncode)
    assert 1 in statuses and statuses <= {0, 1, 2}
